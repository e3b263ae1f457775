"""The options with which `fit` and `classify` write the class of each row."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from momentry.cli.bundles import bundled
from momentry.cli.help_pages import CLASSES
from momentry.cli.inputs import Input
from momentry.cli.output import warn, written_to
from momentry.errors import DataError
from momentry.reading.source import Source
from momentry.report.result import Fit
from momentry.report.row_classes import RowClasses

Classes = Annotated[
    str | None,
    Option(
        help="Write each row's class and its uncertainty to this CSV file.", rich_help_panel=CLASSES
    ),
]
Probabilities = Annotated[
    str | None,
    Option(help="Write each row's class probabilities to this CSV file.", rich_help_panel=CLASSES),
]


@dataclass(frozen=True, kw_only=True)
class ClassFiles:
    classes: Classes = None
    probabilities: Probabilities = None

    @property
    def flags(self) -> dict[str, str | None]:
        return {"--probabilities": self.probabilities, "--classes": self.classes}

    def request(self, printed: bool = False) -> dict[str, Any]:
        """The fields of a `Request` with which results can be set beside the file's own rows."""
        return {"tags": (), "blank_rows": True} if self.classes or printed else {}

    def require_rows(self, given: Input, rows: object, asker: str | None = None) -> None:
        """Refuse what cannot be classified, if an option or this ``asker`` would have it so."""
        asker = asker or next((flag for flag, path in self.flags.items() if path), None)
        if asker and not isinstance(rows, Source):
            raise DataError(f"{asker} needs the rows themselves, and not their sketch or moments")
        if asker and isinstance(rows, Source) and not rows.local:
            raise DataError(f"{asker} needs the rows, read here and not on a cluster")
        if asker and given.is_binned:
            raise DataError(f"{asker} needs rows, and not bins; for intervals, add --censored")

    def write(
        self, fit: Fit, given: Input, rows: object, printed: bool = False, scored: bool = False
    ) -> None:
        """The classes are ``printed`` if that is true, and no file is named for them.

        Rows that are ``scored`` also get their log density.
        """
        if not (isinstance(rows, Source) and (self.classes or self.probabilities or printed)):
            return
        found = RowClasses.under(fit, rows, given.how, len(given.ends) or 1)
        if self.probabilities:
            with written_to(self.probabilities) as file:
                found.write_probabilities(file)
        if self.classes or printed:
            with written_to(self.classes) as file:
                ruled_out = found.write_classes(file, given.id, scored)
            if ruled_out:
                warn(
                    f"Rows that are impossible under the fit have no class: {ruled_out:,} of them."
                )


#: Gives a command the options of `ClassFiles`, as its argument ``class_files``.
writes_classes = bundled("class_files", ClassFiles, ClassFiles)

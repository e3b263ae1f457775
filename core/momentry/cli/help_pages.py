"""A command's --help, with its options grouped by subject."""

from typing import Any

from typer.core import TyperCommand

#: An option names one of these as its ``rich_help_panel``. They are listed in this order.
SUBJECTS = (
    "Which data",
    "How the rows were observed",
    "Covariates",
    "Fitting",
    "Choosing",
    "Answers and pictures",
    "The class of each row",
    "Many groups",
    "Output",
    "A guaranteed region",
    "Reading files",
)
DATA, OBSERVED, COVARIATES, FITTING, CHOOSING, ANSWERS, CLASSES, GROUPS, *_LAST = SUBJECTS
OUTPUT, GUARANTEE, FILES = _LAST
#: A command with no more options than this lists them under one heading.
_FEW = 8


class GroupedHelp(TyperCommand):
    """typer has headings only in its boxed layout, which cuts long flags in a narrow terminal."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        parameters = self.get_params(ctx)
        is_long = sum(p.param_type_name == "option" for p in parameters) > _FEW
        rest = "Other options" if is_long else "Options"
        sections: dict[str, list[tuple[str, str]]] = {
            heading: [] for heading in ("Arguments", *SUBJECTS, rest)
        }
        for parameter in parameters:
            if parameter.param_type_name == "argument":
                heading = "Arguments"
            else:
                heading = (is_long and getattr(parameter, "rich_help_panel", None)) or rest
            if record := parameter.get_help_record(ctx):
                sections[heading].append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)

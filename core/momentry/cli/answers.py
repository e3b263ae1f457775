"""What a command tells of a fit or a ranking, whether it was just made or was saved."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from momentry.api.storage import save
from momentry.cli import options
from momentry.cli.bundles import bundled
from momentry.cli.help_pages import ANSWERS
from momentry.cli.json_fields import fit_fields, ranking_fields
from momentry.cli.output import print_json, warn
from momentry.errors import DataError
from momentry.guarantees.region import Region
from momentry.report import fit_text, ranking_text
from momentry.report.fits import Fits
from momentry.report.mean_answers import MeanAnswers
from momentry.report.page import write_page
from momentry.report.plots.figures import KINDS, require_kind
from momentry.report.ranking import Ranking
from momentry.report.result import Fit, checked_shares

Quantile = Annotated[
    list[float] | None,
    Option(
        help="Add this quantile, such as 0.99, with its interval. A ranking averages its models.",
        rich_help_panel=ANSWERS,
    ),
]
TailMean = Annotated[
    list[float] | None,
    Option(
        help="Add the mean above this quantile: the expected shortfall.", rich_help_panel=ANSWERS
    ),
]
LimitedMean = Annotated[
    list[float] | None,
    Option(help="Add the mean of the values, each cut off at this limit.", rich_help_panel=ANSWERS),
]
Plot = Annotated[
    str | None, Option(help="Draw the data and the fit to this file.", rich_help_panel=ANSWERS)
]
PlotKind = Annotated[
    str | None,
    Option(
        help=f"{', '.join(KINDS[:-1])} or {KINDS[-1]}; by default, what suits the data.",
        rich_help_panel=ANSWERS,
    ),
]
Report = Annotated[
    str | None,
    Option(help="Write one self-contained HTML page to this file.", rich_help_panel=ANSWERS),
]

#: Where the table of groups goes to a file, so many of its rows are printed.
_PRINTED = 20


@dataclass(frozen=True, kw_only=True)
class Answers:
    """The options that ask something of a result, by the same names."""

    quantile: Quantile = None
    tail_mean: TailMean = None
    limited_mean: LimitedMean = None
    plot: Plot = None
    plot_kind: PlotKind = None
    report: Report = None
    json: options.Json = False

    def __post_init__(self) -> None:
        checked_shares(self.quantile or [])
        require_kind(self.plot_kind)
        if self.plot_kind and not (self.plot or self.report):
            raise DataError("--plot-kind goes with --plot or --report, which name the file")

    @property
    def files(self) -> list[str | None]:
        """Those that will be written."""
        return [self.plot, self.report]

    @property
    def flags(self) -> dict[str, Any]:
        """By their flags, all the options that ask for more than the result itself."""
        return {
            "--plot": self.plot,
            "--report": self.report,
            "--quantile": self.quantile,
        } | self.single

    @property
    def single(self) -> dict[str, Any]:
        """By their flags, the options that a table of groups does not take."""
        return {"--tail-mean": self.tail_mean, "--limited-mean": self.limited_mean}

    def of_fit(
        self, fit: Fit, command: str, saved: str | None = None, region: Region | None = None
    ) -> None:
        """Print it and write its files, of which ``saved`` is one. A report cites ``command``."""
        for message in fit.warnings:
            warn(message)
        shares = self.quantile or []
        lines = fit_text.quantile_lines(fit, shares) if self.report or not self.json else []
        means = MeanAnswers.of(fit, self.tail_mean, self.limited_mean)
        lines += means.lines()
        if self.json:
            more = means.fields() | ({"region": region.fields()} if region else {})
            quantiles = [{"q": q} | fit.quantile(q)._asdict() for q in shares]
            print_json(fit_fields(fit) | more | ({"quantiles": quantiles} if shares else {}))
        else:
            text = "\n".join([fit_text.as_text(fit, with_warnings=False), *lines])
            print(text + (f"\n\n{region}" if region else ""))
        self._write(fit, command, lines, saved)

    def of_ranking(
        self, fits: Ranking, command: str, every: bool, saved: str | None = None
    ) -> None:
        """The same for a ranking, with ``every`` model or only the best."""
        for message in fits[0].warnings:
            warn(message)
        shares = self.quantile or []
        lines = ranking_text.quantile_lines(fits, shares) if self.report or not self.json else []
        means = MeanAnswers.of(fits[0], self.tail_mean, self.limited_mean)
        lines += [f"under {fits[0].family.brief} alone: {line}" for line in means.lines()]
        if self.json:
            winner, *others = ranking_fields(fits, shares, every)
            print_json([winner | means.fields(), *others])
        else:
            print("\n".join([ranking_text.as_text(fits, every, with_warnings=False), *lines]))
        self._write(fits, command, lines, saved)

    def of_groups(
        self, fits: Fits, command: str, saved: str | None = None, table: str | None = None
    ) -> None:
        """The same for groups. Their files come first, so a reader who stops early loses none."""
        fits = fits.with_quantiles(self.quantile or [])
        if table:
            fits.write_table(table)
        if saved:
            save(fits, saved)
        try:
            if any(fits.families):
                self._write(fits, command, [], None)
        finally:
            for message in fits.warnings:
                warn(message)
            if self.json:
                print_json(fits.to_records())
            else:
                print(fits.text(_PRINTED if table else None))
        if not any(fits.families):
            raise DataError("no group could be fitted")

    def _write(self, result: Any, command: str, lines: list[str], saved: str | None) -> None:
        if saved:
            save(result, saved)
        shares = self.quantile or []
        if self.report:
            write_page(self.report, result, command, lines, self.plot_kind, shares)
        if self.plot:
            marks = {"quantiles": shares} if isinstance(result, Fit) else {}
            result.plot(self.plot, self.plot_kind, **marks)


#: Gives a command the options of `Answers`, as its argument ``answers``.
gives_answers = bundled("answers", Answers, Answers)

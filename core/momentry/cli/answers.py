"""What a command tells of a fit or a ranking, whether it was just made or was saved."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from momentry.api.storage import save
from momentry.cli import options
from momentry.cli.bundles import bundled
from momentry.cli.help_pages import ANSWERS, COVARIATES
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
from momentry.wording import aligned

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
LowerTailMean = Annotated[
    list[float] | None,
    Option(help="Add the mean below this quantile, as for returns.", rich_help_panel=ANSWERS),
]
LimitedMean = Annotated[
    list[float] | None,
    Option(help="Add the mean of the values, each cut off at this limit.", rich_help_panel=ANSWERS),
]
At = Annotated[
    list[str] | None,
    Option(
        help="COLUMN=VALUE,COLUMN=VALUE: show the member there, and ask the answers of it.",
        rich_help_panel=COVARIATES,
    ),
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

    at: At = None
    quantile: Quantile = None
    tail_mean: TailMean = None
    lower_tail_mean: LowerTailMean = None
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
        return {
            "--tail-mean": self.tail_mean,
            "--lower-tail-mean": self.lower_tail_mean,
            "--limited-mean": self.limited_mean,
        }

    def require_at(self, has_covariates: bool) -> None:
        """Refuse, before any work, what could not be answered."""
        if self.at and not has_covariates:
            raise DataError("--at goes with one fit that has covariates (--covariate)")
        if has_covariates and not self.at and (self.quantile or any(self.single.values())):
            raise DataError("with covariates, say where a quantile or a mean is wanted, with --at")

    @property
    def _places(self) -> list[dict[str, str]]:
        """Each --at begins a new one if it names a covariate again."""
        places: list[dict[str, str]] = []
        for text in self.at or ():
            own = options.assignments(options.items(text), "COLUMN=VALUE")
            if not places or places[-1].keys() & own.keys():
                places.append({})
            places[-1] |= own
        return places

    def _means(self, fit: Fit) -> MeanAnswers:
        return MeanAnswers.of(
            fit,
            quantiles=self.quantile or (),
            tails=self.tail_mean or (),
            lower_tails=self.lower_tail_mean or (),
            limits=self.limited_mean or (),
        )

    def _of_member(self, fit: Fit) -> tuple[list[str], dict[str, Any]]:
        """The quantiles and the means, as lines and as fields."""
        shares, means = self.quantile or [], self._means(fit)
        lines = fit_text.quantile_lines(fit, shares) if self.report or not self.json else []
        quantiles = [{"q": q} | fit.quantile(q)._asdict() for q in shares if self.json]
        return lines + means.lines(), means.fields() | (
            {"quantiles": quantiles} if quantiles else {}
        )

    def of_fit(
        self, fit: Fit, command: str, saved: str | None = None, region: Region | None = None
    ) -> None:
        """Print it and write its files, of which ``saved`` is one. A report cites ``command``."""
        for message in fit.warnings:
            warn(message)
        lines, fields = ([], {}) if self.at else self._of_member(fit)
        for place in self._places:
            own_lines, own = self._of_member(member := fit.at(**place))
            header, rows = fit_text.table(member)
            lines += ["", member.remarks[-1], *aligned([header, *rows], True), *own_lines]
            numbers = {
                "params": member.params,
                "stderr": member.stderr,
                "intervals": member.intervals(),
            }
            for name, entries in {"at": [numbers], **own}.items():
                fields.setdefault(name, []).extend(
                    {"covariates": place} | entry for entry in entries
                )
        if self.json:
            print_json(fit_fields(fit) | fields | ({"region": region.fields()} if region else {}))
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
        means = self._means(fits[0])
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
            marks = {} if isinstance(result, Fits) else {"quantiles": shares}
            result.plot(self.plot, self.plot_kind, **marks)


#: Gives a command the options of `Answers`, as its argument ``answers``.
gives_answers = bundled("answers", Answers, Answers)

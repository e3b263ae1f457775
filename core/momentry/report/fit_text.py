"""A fit as a table, for a terminal or a notebook."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

from momentry.data.samples.observations import Observations
from momentry.estimate.outcome import BY_ROWS
from momentry.report.class_tables import Cell, cells, is_by_class
from momentry.report.fit_frames import Namer
from momentry.report.papers import paper_for
from momentry.report.studies import heterogeneity
from momentry.wording import aligned, counted, for_notebook, html_table, listed, tagged

if TYPE_CHECKING:
    from momentry.report.result import Derived, Fit

HEADER = ("parameter", "estimate", "std. error", "95% interval")
_MOST_ROWS, _MOST_COLUMNS = 60, 30


def number(value: float, digits: int = 6) -> str:
    return "–" if math.isnan(value) else f"{value:.{digits}g}"


def _digits(value: float, error: float, least: int) -> int:
    """Enough to show the standard error, however far from 0 the estimate lies."""
    if not (error > 0 and value and math.isfinite(value / error)):
        return least
    return min(15, max(least, 3 + math.floor(math.log10(abs(value / error)))))


def _zeros(fit: "Fit") -> int:
    """How many entries of its covariances a structure holds at 0. They are not shown."""
    family = fit.family
    aligned = family.structure is not None and family.structure.aligned
    return aligned * len(family.components) * math.comb(family.dim, 2)


def _in_full(value: float, error: float, low: float, high: float) -> tuple[str, ...]:
    digits = _digits(value, error, 4)
    interval = "–" if math.isnan(low) else f"{number(low, digits)} to {number(high, digits)}"
    return number(value, _digits(value, error, 6)), number(error, 3), interval


def _in_short(cell: Cell) -> str:
    value, error = cell.estimate, cell.stderr
    if cell.is_probability:
        return f"{value:.3f} ({'–' if math.isnan(error) else format(error, '.3f'):^5})"
    return f"{number(value, _digits(value, error, 4))} ({number(error, 2)})"


def table(fit: "Fit") -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
    """The header and the rows."""
    if is_by_class(fit):
        return _by_class(fit)
    numbers = fit.rows()
    if _zeros(fit):
        numbers = (row for row in numbers if row[1] or row[2] or "," not in row[0])
    namer = Namer(fit.family, fit.columns)
    return HEADER, [
        (namer.in_words(row[0]), *_in_full(*row[1:])) for row in islice(numbers, _MOST_ROWS)
    ]


def _by_class(fit: "Fit") -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
    """Several classes stand side by side, with standard errors in brackets."""
    k, named, rows = len(fit.family.components), fit.family.dim > 1 or fit.columns, []
    for line in islice(cells(fit), _MOST_ROWS):
        first = line[0]
        name = f"{first.column}: " * bool(named and first.column) + first.label
        numbers = first.estimate, first.stderr, first.low, first.high
        shown = map(_in_short, line) if k > 1 else _in_full(*numbers)
        rows.append(("".join(c if c.isprintable() else " " for c in name), *shown))
    classes = [f"class {c}" for c in range(1, k + 1)] if k > 1 else HEADER[1:]
    return ("estimate (std. error)" if k > 1 else "label", *classes), rows


def _hidden(fit: "Fit") -> int:
    """How many numbers the table leaves out."""
    family = fit.family
    numbers = sum(domain.shown.size for domain in family.domains.values()) + len(family.simplexes)
    return numbers - _zeros(fit) - _MOST_ROWS * (len(family.components) if is_by_class(fit) else 1)


def idle_truncation(fit: "Fit") -> bool:
    """Whether its rows are said to be truncated, by a window that leaves nothing out."""
    return isinstance(fit.summary, Observations) and fit.summary.truncates_nothing(fit.family)


def is_truncated(fit: "Fit") -> bool:
    return getattr(fit.summary, "truncated", False) and not idle_truncation(fit)


def observed(fit: "Fit") -> list[str]:
    """Phrases: how many rows there were, if that is known, and how they were observed."""
    noun = "survey-weighted observation" if fit.design else "observation"
    remarks = [remark for remark in fit.remarks if remark != "truncated" or is_truncated(fit)]
    return remarks if fit.n is None else [counted(fit.n, noun), *remarks]


def method_of(fit: "Fit") -> str:
    """With the variable whose moments were matched, if that is not the value itself."""
    underlying = fit.family.underlying if fit.family.dim == 1 else None
    transform = underlying[1][0] if underlying else None
    return (
        f"{fit.method} of {transform.variable}"
        if transform and "moments" in fit.method
        else fit.method
    )


def title(fit: "Fit") -> str:
    to = " to " if fit.n is not None else ", " * bool(observed(fit))
    return f"{fit.family.brief}, fitted by {method_of(fit)}{to}{', '.join(observed(fit))}"


def quantile_lines(fit: "Fit", shares: Sequence[float]) -> list[str]:
    return quantiles_as_lines(fit, shares, fit.quantile(shares)) if shares else []


def quantiles_as_lines(fit: "Fit", shares: Sequence[float], found: "Derived") -> list[str]:
    whole = " before truncation" * is_truncated(fit)
    is_of_maxima = len(fit.family.components) == 1 and paper_for(fit.distribution).is_of_maxima
    return [
        f"{q:g} quantile{whole} {with_interval(*own)}"
        + f" (return period {1 / (1 - q):,.6g})" * (is_of_maxima and q >= 0.5)
        for q, *own in zip(shares, *found, strict=True)
    ]


def with_interval(x: float, low: float, high: float) -> str:
    digits = _digits(x, (high - low) / 4, 4)
    return f"{number(x)}, 95% interval {number(low, digits)} to {number(high, digits)}"


def column_lines(columns: Sequence[str]) -> list[str]:
    """A line that names the data's columns, if they have names."""
    names = [name if name.isdigit() else repr(name) for name in columns[:_MOST_COLUMNS]]
    names += [f"{len(columns) - _MOST_COLUMNS:,} more"] * (len(columns) > _MOST_COLUMNS)
    return [f"data: column{'s' * (len(columns) > 1)} {listed(names)}"] if columns else []


def hidden_lines(fit: "Fit") -> list[str]:
    if (hidden := _hidden(fit)) <= 0:
        return []
    place = "to_frame()" if is_by_class(fit) else "params"
    return [f"… and {hidden:,} more numbers, in {place} or with --json"]


def figure_lines(fit: "Fit") -> list[str]:
    """The figures of the fit as a whole."""
    lines = []
    if fit.design:
        lines.append(
            f"sampling weights: design effect {fit.design_effect:.3g}, effective sample size "
            f"{fit.effective_n:,.1f}"
        )
    if fit.log_likelihood is not None:
        lines.append(
            f"log-likelihood {fit.log_likelihood:.4f}, AIC {fit.aic:.2f}, BIC {fit.bic:.2f}"
        )
    if fit.anchor is not None and fit.radius is not None:
        lines.append(
            f"anchor of dimension {len(fit.anchor)}, radius of identifiability at least "
            f"{fit.radius:.3g}"
        )
    elif not any(method in fit.method for method in BY_ROWS):
        certainty = "" if fit.moment_solutions_complete else " found (there may be others)"
        lines.append(f"admissible moment solutions{certainty}: {len(fit.moment_solutions)}")
    return lines


def study_lines(fit: "Fit") -> list[str]:
    """What a meta-analysis reports besides the pooled effect."""
    if not (found := heterogeneity(fit)):
        return []
    low, high = found.prediction_interval
    digits = _digits(low, (high - low) / 4, 4)
    return [
        f"heterogeneity: Q {found.statistic:.4g} on {found.df:g} df, p = {found.p_value:.2g}, "
        f"I² {found.i_squared:.0%}",
        f"95% prediction interval for a new true value: {number(low, digits)} to "
        f"{number(high, digits)}",
    ]


def footer(fit: "Fit") -> list[str]:
    lines = [*hidden_lines(fit), *column_lines(fit.columns), *figure_lines(fit), *study_lines(fit)]
    lines += fit.findings.notes
    for test in fit.goodness[:10]:
        df = "" if test.df is None else f" on {test.df} df"
        lines.append(f"{test.name} test: {test.statistic:.3g}{df}, p = {test.p_value:.2g}")
    return lines


def as_text(fit: "Fit", with_warnings: bool = True) -> str:
    warnings = [f"warning: {warning}" for warning in fit.warnings if with_warnings]
    header, rows = table(fit)
    return "\n".join([title(fit), *aligned([header, *rows], True), *footer(fit), *warnings])


def html_of_estimates(fit: "Fit") -> str:
    notes = tagged("p", footer(fit) + [f"Warning: {warning}" for warning in fit.warnings])
    return html_table(*table(fit), title(fit)) + notes


def as_html(fit: "Fit") -> str:
    return for_notebook(html_of_estimates(fit))

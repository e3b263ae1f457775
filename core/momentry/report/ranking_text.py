"""A ranking as text, for a terminal or a notebook."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from momentry.estimate.criteria import CRITERIA
from momentry.report import fit_text
from momentry.report.result import Fit
from momentry.wording import aligned, for_notebook, html_table, listed, tagged

if TYPE_CHECKING:
    from momentry.report.ranking import Ranking

#: The runner-up is printed, and any with this share of the winner's weight, up to so many rows.
_CLOSE, _MOST_ROWS = 0.05, 5
#: For each reason to be left out, up to so many families are named; of more, only the first.
_MOST_NAMES = 2


def rows_shown(ranking: "Ranking", everything: bool) -> int:
    """How many of the first fits are printed."""
    if everything or ranking.named:
        return len(ranking)
    weights = ranking.weights
    return min(len(ranking), _MOST_ROWS, max(2, int((weights >= _CLOSE * weights[0]).sum())))


def _cells(fit: Fit, ranking: "Ranking", remark: str, weight: float) -> tuple[str, ...]:
    value, best = (getattr(own, ranking.criterion) for own in (fit, ranking[0]))
    value, best = (math.nan if own is None else own for own in (value, best))
    test = fit.findings.test_of_fit
    numbers = (
        (math.nan if fit.log_likelihood is None else fit.log_likelihood, ".2f"),
        (value, ".2f"),
        (value - best, ".2f"),
        (math.nan if test is None else test.p_value, ".2g"),
        (weight, ".3f"),
    )
    name = fit.family.brief + f" ({remark})" * bool(remark)
    return name, str(fit.df), *("–" if math.isnan(x) else format(x, form) for x, form in numbers)


def table(ranking: "Ranking", everything: bool) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
    """The header, and rows for the models that come close or for ``everything`` fitted."""
    name = CRITERIA[ranking.criterion]
    header = "family", "parameters", "log-likelihood", name, "above best", "fit test p", "weight"
    pairs = zip(ranking[: rows_shown(ranking, everything)], ranking.weights, strict=False)
    rows = [_cells(fit, ranking, "collapsed" * fit.collapsed, weight) for fit, weight in pairs]
    if everything:
        rows += [_cells(fit, ranking, why, math.nan) for _, why, fit in ranking.left_out if fit]
    return header, rows


def _left_out(ranking: "Ranking", everything: bool) -> str:
    names: dict[str, list[str]] = {}
    for family, reason, fit in ranking.left_out:
        if fit is None or not everything:
            names.setdefault(reason, []).append(family.brief)
    for own in names.values():
        if not everything and len(own) > _MOST_NAMES:
            own[1:] = [f"{len(own) - 1} more"]
    return "; ".join(f"{listed(own)} ({reason})" for reason, own in names.items())


def account(ranking: "Ranking", everything: bool) -> list[str]:
    """At most one line, on how the values were taken and on what the table lacks."""
    sentences = []
    if ranking.taken_as:
        sentences.append(f"The values were taken as {ranking.taken_as}.")
    if hidden := len(ranking) - rows_shown(ranking, everything):
        sentences.append(f"Not shown: {hidden} more, listed by --all or summary(all=True).")
    if left_out := _left_out(ranking, everything):
        sentences.append(f"Left out: {left_out}.")
    return [" ".join(sentences)] if sentences else []


def quantile_lines(ranking: "Ranking", shares: Sequence[float]) -> list[str]:
    if not shares:
        return []
    found = ranking.quantile(shares)
    lines = fit_text.quantiles_as_lines(ranking[0], shares, found)
    return [f"averaged over the models: {line}" for line in lines]


def as_text(ranking: "Ranking", everything: bool, with_warnings: bool = True) -> str:
    header, rows = table(ranking, everything)
    lines = [*aligned([header, *rows], True), *account(ranking, everything)]
    return "\n".join([*lines, "", fit_text.as_text(ranking[0], with_warnings)])


def html_of_models(ranking: "Ranking", everything: bool) -> str:
    return html_table(*table(ranking, everything)) + tagged("p", account(ranking, everything))


def as_html(ranking: "Ranking") -> str:
    return for_notebook(html_of_models(ranking, False) + fit_text.html_of_estimates(ranking[0]))

"""What --json prints of a fit and of a ranking."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from momentry.model.regression import Regression
from momentry.report import ranking_text
from momentry.report.class_tables import is_by_class, records
from momentry.report.ranking import Ranking
from momentry.report.result import Fit
from momentry.report.studies import heterogeneity

_OF_SURVEYS = ("design_effect", "effective_n")


def fit_fields(result: Fit, examined: bool = True) -> dict[str, Any]:
    """Unless it is to be ``examined``, what takes time beyond the estimate is None."""
    plain = "columns params log_likelihood aic bic n method anchor radius"
    cells = ("low", "high", "observed", "expected")
    costly: dict[str, Callable[[], Any]] = {
        "stderr": lambda: result.stderr,
        "intervals": result.intervals,
        "moment_solutions": lambda: result.moment_solutions,
        "moment_solutions_complete": lambda: result.moment_solutions_complete,
        "warnings": lambda: result.warnings,
        "warning_codes": lambda: [warning.code for warning in result.warnings],
        "goodness": lambda: list(map(asdict, result.goodness)),
        "expected": lambda: [
            dict(zip(cells, row, strict=True)) for row in result.findings.expected
        ],
    }
    family = result.family
    if is_by_class(result):
        costly["table"] = partial(records, result)
    if examined and (between := heterogeneity(result)):
        costly["heterogeneity"] = partial(asdict, between)
    return (
        {"family": repr(family.unlinked)}
        | ({"covariates": family.depends_on} if isinstance(family, Regression) else {})
        | {name: getattr(result, name) for name in plain.split()}
        | ({name: getattr(result, name) for name in _OF_SURVEYS} if result.design else {})
        | ({} if result.icl is None else {"icl": result.icl})
        | {name: find() if examined else None for name, find in costly.items()}
    )


def ranking_fields(fits: Ranking, shares: list[float], every: bool) -> list[dict[str, Any]]:
    """What concerns the whole ranking goes with its winner."""
    shown = ranking_text.rows_shown(fits, every)
    first, *others = (
        fit_fields(fit, i < shown)
        | {"aicc": fit.aicc, "weight": weight, "collapsed": fit.collapsed}
        for i, (fit, weight) in enumerate(zip(fits, fits.weights.tolist(), strict=True))
    )
    first["taken_as"] = fits.taken_as
    first["left_out"] = [{"family": repr(f), "reason": reason} for f, reason, _ in fits.left_out]
    if shares:
        first["averaged_quantiles"] = [{"q": q} | fits.quantile(q)._asdict() for q in shares]
    return [first, *others]

"""A fit in sentences, for a reader who has never used momentry."""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from momentry.errors import FamilyError
from momentry.estimate.inference.goodness import Test
from momentry.model.domains import Interval
from momentry.model.family import Family
from momentry.model.leaves import kinds
from momentry.model.regression import Regression, is_one_choice
from momentry.report.fit_text import is_truncated, method_of, number
from momentry.report.plots.empirical import observations_of
from momentry.wording import counted, listed

if TYPE_CHECKING:
    from momentry.report.result import Fit

_METHODS = {
    "likelihood": "by maximum likelihood",
    "spacings": "by the maximum product of spacings",
    "moments": "by matching moments",
    "nearest moments": "as those whose moments come nearest to the data's",
    "weighted moments": "by the generalised method of moments",
    "projection": "from the moments of projections",
}
#: What the fitted distribution stands for, by the argument that gave the rows their conditions.
_CONDITIONS = {
    "errors": "Each value was measured with a known standard error. The model is that of the true "
    "values, without those errors.",
    "exposure": "Each row has an exposure of its own. The model is that of one unit of exposure.",
    "known": "Some parameters were known for each row. The model is shown at their medians.",
}
#: A p-value above the first of these is no evidence, and one below the second is strong.
_UNREMARKABLE, _STRONG = 0.05, 0.001
_MOST_COMPONENTS, _MOST_TESTS = 10, 10


def _name(family: Family) -> str:
    """Of a family that is no mixture."""
    if len(family.factors) == 1:
        return f"the {family.brief} family"
    columns = Counter(factor.family.brief.partition("(levels")[0] for factor in family.factors)
    names = [f"{count} {name}" for name, count in columns.items()]
    return f"a family with independent columns ({listed(names)})"


def _covariances(family: Family) -> list[str]:
    if (structure := family.structure) is None or len(family.components) == 1:
        return []
    if structure.spherical:
        form = "Within a group, the columns are uncorrelated and have one variance"
    elif structure.aligned:
        form = "Within a group, the columns are uncorrelated"
    else:
        form = "Within a group, the columns may be correlated"
    is_shared = structure.size(2, family.dim) == structure.size(1, family.dim)
    shared = "; all groups have the same covariance matrix" * is_shared
    return [f"{form}{shared} (structure {structure.code})."]


def _model(fit: "Fit") -> list[str]:
    family, is_linked = fit.family.unlinked, isinstance(fit.family, Regression)
    rows = "values" if family.dim == 1 else "rows"
    if (k := len(family.components)) == 1:
        source = _name(family) if is_linked else f"one member of {_name(family)}"
        return [f"The {rows} are taken as independent draws from {source}."]
    own = kinds(family)
    sources = [f"{len(kind.members)} from {_name(kind.family)}" for kind in own]
    source = f"each from {_name(own[0].family)}" if len(own) == 1 else listed(sources)
    found = [f"The {rows} are taken as a mixture of {k} hidden groups: {source}."]
    if k <= _MOST_COMPONENTS and not is_linked:
        shares = [f"{100 * weight:.3g}%" for weight, _ in fit.distribution.components]
        found.append(f"The groups hold {listed(shares)} of the {rows}.")
    return found + _covariances(family)


def _dependence(family: Family) -> list[str]:
    if not isinstance(family, Regression):
        return []
    ratios = {name: simplex.rest for simplex in family.linked_weights for name in simplex.free}
    found = []
    for name, covariates in family.depends_on.items():
        domain = family.base.domains[name]
        if levels := is_one_choice(family.base) and family.support[0].levels:
            scale = f"The logarithm of each label's probability over that of {levels.labels[-1]}"
        elif name in ratios:
            scale = f"The logarithm of {name} over {ratios[name]}"
        elif isinstance(domain, Interval) and not domain.unbounded:
            is_logit = np.isfinite(domain.high - domain.low)
            end = domain.low if np.isfinite(domain.low) else domain.high
            scale = f"The {'logit' if is_logit else 'logarithm'} of {name}"
            scale += f"'s distance from {end:g}" * bool(
                not is_logit and (end or end == domain.high)
            )
        else:
            scale = f"The parameter {name}"
        found.append(f"{scale} is linear in {listed(covariates)}.")
    factors = (own for own in family.covariates if own.labels)
    return found + [f"The slopes of {c.name} are differences from {c.written(0)}." for c in factors]


def _observation(fit: "Fit") -> list[str]:
    found = []
    if given := observations_of(fit.summary):
        if given.grouped:
            found.append("Each value is known only to its bin, or to the step it was rounded to.")
        elif (given.low < given.high).any():
            found.append("Censored rows count for what is known of them: the range they lie in.")
        if is_truncated(fit):
            found.append(
                "Values outside a window could not be seen. The model is that of all values, "
                "before this truncation."
            )
        found += [
            _CONDITIONS[own.argument] for own in given.conditions if own.argument in _CONDITIONS
        ]
    if fit.design:
        found.append("Rows count by their sampling weights, which the intervals allow for.")
    return found


def _summary(fit: "Fit") -> list[str]:
    family, member = fit.family, fit.distribution
    if family.dim > 1 or family.takes_labels or isinstance(family, Regression):
        return []
    found = []
    if "cdf" in family.offers and np.isfinite(x := member.ppf([0.05, 0.5, 0.95])).all():
        # Values far from 0 need more digits to differ.
        digits = 4 + int(np.log10(max(1, np.abs(x).max() / (np.ptp(x) or np.inf))))
        low, median, high = (number(own, min(digits, 15)) for own in x)
        found.append(
            f"The fitted distribution has the median {median}, and its 5% and 95% points are "
            f"{low} and {high}."
        )
    try:
        mean = member.mean
    except FamilyError:
        # Angles have none, and that of some families cannot be computed.
        return found
    if np.isfinite(mean):
        spread = "its variance is infinite"
        if np.isfinite(member.variance):
            spread = f"its standard deviation {number(member.variance**0.5, 4)}"
        found.append(f"Its mean is {number(mean)}, and {spread}.")
    else:
        found.append("Its tails are too heavy for it to have a finite mean.")
    return found


def described(fit: "Fit") -> list[str]:
    """Paragraphs: what the model says, and how it was fitted."""
    method = _METHODS.get(method_of(fit), f"by {method_of(fit)}")
    estimated = f"{counted(fit.df, 'free parameter')} {'was' if fit.df == 1 else 'were'} estimated"
    how = f"{estimated} {method}." if fit.df else "No parameter was left to estimate."
    paragraphs = [*_model(fit), *_dependence(fit.family), *_observation(fit), how], _summary(fit)
    return [" ".join(sentences) for sentences in paragraphs if sentences]


def _verdict(test: Test) -> str:
    if test.p_value >= _UNREMARKABLE:
        found = "no evidence"
    else:
        found = "strong evidence" if test.p_value < _STRONG else "some evidence"
    p = "p < 0.0001" if test.p_value < 1e-4 else f"p = {test.p_value:.2g}"
    return f"A test of fit ({test.name}) finds {found} against the model: {p}."


def verdicts(fit: "Fit") -> list[str]:
    """What the tests of fit found, the worst first."""
    tests = sorted(fit.goodness, key=lambda test: test.p_value)[:_MOST_TESTS]
    return list(map(_verdict, tests)) or ["No test of fit applies to these data; see the picture."]

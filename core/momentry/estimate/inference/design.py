"""What a survey's weights do to a fit: sandwich errors, and rescaled likelihood ratios.

Respondents are taken as drawn independently, with no strata or clusters. The covariance of the
estimate is H⁻¹(Σ w²ssᵀ)H⁻¹, with s a row's score (Binder 1983). The *naive* one is H⁻¹, which takes
the weights for frequencies. The ratio of the two is a quantity's design effect, and divides its
likelihood ratio (Rao and Scott 1984).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from momentry.estimate import effort
from momentry.estimate.inference.covariance import (
    Deferred,
    Errors,
    Information,
    Scores,
    errors_from,
    inverted,
    placed,
)
from momentry.estimate.inference.held import DIFFERENCE
from momentry.model.distribution import Distribution, plain
from momentry.model.entries import as_numbers, by_name, number_count
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: A design effect rests on few rows where the weights are uneven, and is then mostly too small.
#: Kish's counts beside it as so many degrees of freedom (coverage and power).
_PRIOR_FREEDOM = 8
#: From this effective size to twice as much, the expected errors give way to the sandwich.
_FEW_ROWS = 150
#: The weights at an end of the data are those of so many records.
_END_RECORDS = 5


class Sandwich(NamedTuple):
    """The errors under the design, the naive ones, and the degrees of freedom of each by name."""

    errors: Errors
    naive: Errors
    freedom: dict[str, Any]


@dataclass(frozen=True, eq=False, kw_only=True)
class Design:
    """Of one fit to a survey."""

    respondents: int
    #: Kish's design effect, which is every quantity's if the weights say nothing of the values.
    weighting_effect: float
    #: The mean design effect of the parameters, by which the criteria weigh each.
    effect: float
    #: That of a number with no error: Kish's, or for an edge the weight of the rows beside it.
    irregular_effect: float
    sandwich: Deferred[Sandwich]
    #: The errors on the rows that the fit leads one to expect, where those can be drawn.
    expected: Deferred[Errors | None] = field(default_factory=lambda: Deferred(None))

    @property
    def effective_size(self) -> float:
        """So many rows of equal weight would tell about as much."""
        return self.respondents / self.weighting_effect

    @property
    def trust_in_expected(self) -> float:
        """From 1 on few rows to 0 on many, as the `expected` errors need the family to be true."""
        return float(np.clip(2 - self.effective_size / _FEW_ROWS, 0, 1))

    def errors(self) -> Errors:
        return self.sandwich.value.errors

    def naive_errors(self) -> Errors:
        return self.sandwich.value.naive

    def _stretch(self, effects: Array, expected: Array, freedom: Array, level: float) -> Array:
        """An effect is raised towards Kish's, by Student's t over z, and towards that expected."""
        known, kish = np.isfinite(effects), self.weighting_effect
        ratios = np.where(known, effects, self.irregular_effect) / kish
        freedom = np.where(known, freedom, self.effective_size)
        share, tail = freedom / (freedom + _PRIOR_FREEDOM), (1 + level) / 2
        widening = stdtrit(freedom + _PRIOR_FREEDOM, tail) / ndtri(tail)
        found = kish * np.maximum(ratios, ratios**share) * widening**2
        return self.raised(found, expected)

    def raised(self, seen: Any, expected: Any) -> Array:
        """An effect on the rows that were seen, raised to the expected one if those are few."""
        trust = self.trust_in_expected
        return np.asarray(np.fmax(seen, seen ** (1 - trust) * expected**trust))

    @np.errstate(all="ignore")
    def stretches(self, family: Family, level: float) -> Array:
        """For each number: how many times as far the weighted likelihood falls in its interval."""
        errors, naive, freedom = self.sandwich.value
        effects, expected = (
            (as_numbers(family, own.named) / as_numbers(family, naive.named)) ** 2
            for own in (errors, self.expected.value or errors)
        )
        return self._stretch(effects, expected, as_numbers(family, freedom), level)

    def widened_errors(self, family: Family, level: float) -> dict[str, Any]:
        """Those with which Wald's intervals hold this level."""
        naive = as_numbers(family, self.naive_errors().named)
        return by_name(family, naive * np.sqrt(self.stretches(family, level)))

    def stretch_of(
        self, function: Callable[[Distribution], Any], member: Distribution, level: float
    ) -> float:
        """As `stretches`, for a smooth function of the fitted member."""
        family, (errors, naive, freedom) = member.family, self.sandwich.value
        slopes = _slopes(function, member, naive)

        def moves(of: Errors) -> Array:
            ratios = family.pack(of.named) / family.pack(naive.named)
            return np.asarray(np.nan_to_num(slopes * ratios))

        with np.errstate(all="ignore"):
            effect, expected = (
                _variance(moves(own), own) / _variance(slopes, naive)
                for own in (errors, self.expected.value or errors)
            )
            # Each number lends its degrees of freedom by its share in the function's variance.
            shares = moves(errors) ** 2
            each = np.nan_to_num(shares.sum() / np.nansum(shares / family.pack(freedom)))
            stretch = self._stretch(effect, expected, each, level)
        if np.isnan(family.pack(naive.named)).any():
            # A number with no error, such as an edge, may be what moves the function most.
            unknown = np.array(np.nan)
            stretch = np.maximum(stretch, self._stretch(unknown, unknown, unknown, level))
        return float(stretch)


def _variance(moves: Array, errors: Errors) -> Array:
    """Of a function that one standard error in each number moves so far."""
    assert errors.correlations is not None
    return np.asarray(moves @ np.nan_to_num(errors.correlations) @ moves)


def _slopes(function: Callable[[Distribution], Any], member: Distribution, errors: Errors) -> Array:
    """Per standard error in each free number, along a first axis; 0 for one that has none."""
    family, theta = member.family, member.family.pack(member.params)

    def at(point: Array) -> Array:
        return np.asarray(function(replace(member, params=plain(family.unpack(point)))))

    steps = np.diag(DIFFERENCE * np.nan_to_num(family.pack(errors.named), posinf=0))
    with np.errstate(all="ignore"):
        found = np.array([at(theta + step) - at(theta - step) for step in steps])
    return np.asarray(np.nan_to_num(found, posinf=0, neginf=0) / (2 * DIFFERENCE))


def influences(logs: Callable[[Distribution], Array], member: Distribution, naive: Errors) -> Array:
    """How rows with these log-likelihoods move the fit, in naive errors: (free numbers, rows)."""
    assert naive.correlations is not None
    return np.asarray(np.nan_to_num(naive.correlations) @ _slopes(logs, member, naive))


def freedom_of_weights(records: Table) -> float:
    """Satterthwaite's degrees of freedom for Σw²x², where the x are Gaussian."""
    assert records.powers is not None
    _, squares, fourths = records.powers.sum(axis=0)
    return max(float(squares**2 / fourths) - 1, 1.0)


def design_of(
    records: Table, effect: float | None, has_edges: bool, sandwich: Callable[[], Sandwich]
) -> Design:
    """The ``effect`` is None where it is not known."""
    kish = irregular = records.weighting_effect
    if has_edges:
        ends = records.taking(slice(_END_RECORDS)), records.taking(slice(-_END_RECORDS, None))
        irregular = max(kish, *(end.weighting_effect for end in ends))
    return Design(
        respondents=round(records.respondents.sum()),
        weighting_effect=kish,
        effect=kish if effect is None else effect,
        irregular_effect=irregular,
        sandwich=Deferred(sandwich),
    )


def _blocks(records: Table, scores: Scores) -> Iterator[tuple[Table, Array]]:
    for start in range(0, len(records), effort.SEARCH_ROWS):
        span = slice(start, start + effort.SEARCH_ROWS)
        yield records.taking(span), np.nan_to_num(scores(span), posinf=0, neginf=0)


def score_products(records: Table, scores: Scores) -> Array:
    """Σ w·ssᵀ and Σ w²·ssᵀ, along a first axis."""
    sums = (
        np.array([(own.T * weights) @ own for weights in (rows.frequencies, rows.squares)])
        for rows, own in _blocks(records, scores)
    )
    return np.asarray(sum(sums))


def design_effects(products: Array) -> Array:
    """Those of the directions that the scores span: eigenvalues, from the `score_products`.

    Lumley and Scott (2015) divide by the Hessian. Σ w·ssᵀ estimates the same, and also serves on a
    boundary; with it, equal weights have the effect 1 and so give the usual criteria.
    """
    root = inverted(products[0], products[0].diagonal() > 0, accuracy=1e-9).root
    root = root[:, root.any(axis=0)]
    return np.linalg.eigvalsh(root.T @ products[1] @ root)


def sandwich_from(
    family: Family, information: Information, records: Table, scores: Scores, products: Array
) -> Sandwich:
    """With the factor n/(n − 1), which makes that of a mean unbiased.

    The ``products`` are the second of the `score_products`.
    """
    n, unit = records.respondents.sum(), np.sqrt(products.diagonal()) + 1e-150
    values, vectors = np.linalg.eigh(products / unit / unit[:, None])
    root = unit[:, None] * vectors * np.sqrt(np.maximum(values, 0) * n / (n - 1))
    if information.unseen is not None:
        root = np.hstack([root, information.unseen])
    errors = errors_from(family, replace(information, sandwiches=(root,)))

    moves = information.chain @ information.inverse.root @ information.inverse.root.T
    moves = moves / (np.linalg.norm(moves @ root, axis=1, keepdims=True) + 1e-300)
    squares, fourths = np.zeros((2, len(moves)))
    for rows, own in _blocks(records, scores):
        assert rows.powers is not None
        terms = np.square(own @ moves.T)
        squares += rows.squares @ terms
        fourths += rows.powers[:, 2] @ terms**2
    # Satterthwaite's rule, from the spread of the terms in each number's variance.
    freedom = np.nan_to_num(2 * squares**2 / np.maximum(fourths - squares**2 / n, 0))
    freedom = placed(family, np.minimum(freedom, freedom_of_weights(records)), information.numbers)
    return Sandwich(errors, errors_from(family, information), by_name(family, freedom))


def sandwich_around(family: Family, errors: Errors, effect: float, freedom: float) -> Sandwich:
    """Where only the errors under the design are known, all numbers are taken to be alike."""
    naive = {name: error / effect**0.5 for name, error in errors.named.items()}
    each = by_name(family, np.full(number_count(family), freedom))
    return Sandwich(errors, errors._replace(named=naive), each)

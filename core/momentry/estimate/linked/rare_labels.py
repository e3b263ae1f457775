"""Labels with few rows, whose errors a bootstrap or a survey's sandwich would make too small.

A label's own coefficient fits its m rows, so their spread shows only (m − 1)/m of its variance, and
one row shows none. The rest is taken from the likelihood.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import solve_triangular

from momentry.estimate.linked.linked_problem import LinkedProblem
from momentry.numeric.ndarrays import Array

#: A label is rare if it has fewer rows than this.
_RARE = 10
#: Rows with less information than this say nothing of a parameter, as when they are separated.
_LEAST_INFORMATION = 1e-3


def _rare_labels(problem: LinkedProblem) -> Iterator[tuple[int, int, Array]]:
    """The position of each one's covariate and its own, and marks for its records."""
    records = problem.data.records
    for j, x in enumerate(problem.data.covariates_in(records.values).T):
        if labels := problem.family.covariates[j].labels:
            counts = np.bincount(x.astype(int), records.respondents, len(labels))
            for label in np.flatnonzero((counts > 0) & (counts < _RARE)).tolist():
                yield j, label, x == label


def with_rare_labels(problem: LinkedProblem, frequencies: Array) -> Array:
    """Of shape (resamples, records). One that lacks such a label gets its rows as they were."""
    for _, _, rows in _rare_labels(problem):
        lacking = ~frequencies[:, rows].any(axis=1, keepdims=True)
        frequencies = np.where(lacking & rows, problem.data.records.frequencies, frequencies)
    return frequencies


def unseen_errors(problem: LinkedProblem, information: Array) -> Array:
    """As rows, in working coordinates: one standard deviation of each part that is not shown."""
    family, records, found = problem.family, problem.data.records, []
    for j, label, rows in _rare_labels(problem):
        own = records.taking(rows)
        share = (own.squares.sum() / own.count if problem.data.is_survey else 1) / (
            own.respondents.sum()
        )
        for name in (name for name, link in family.links.items() if j in link):
            # This change in the coefficients moves the predictor of the label's rows alone.
            slopes = [family.slices[f"{name}: {t}"].start for t in family.covariates[j].terms]
            change = np.zeros(family.size)
            if label:
                change[slopes[label - 1]] = 1
            else:
                change[problem.spans[name].start], change[slopes] = 1, -1
            move = solve_triangular(problem.frame.mix, change)
            move *= np.abs(problem.frame.mix[(first := problem.spans[name].start), first])
            if (known := move @ information @ move * problem.weight) > _LEAST_INFORMATION:
                found.append(move * np.sqrt(share / known))
    return np.reshape(found, (-1, family.size))

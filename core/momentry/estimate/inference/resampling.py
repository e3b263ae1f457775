"""Standard errors from refits with other frequencies: the bootstrap, and a linearised one."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from momentry import progress
from momentry.errors import DataError
from momentry.estimate import effort
from momentry.estimate.inference.covariance import Errors, placed
from momentry.model.distribution import Distribution, plain
from momentry.model.entries import by_name
from momentry.model.family import Family
from momentry.model.leaves import kinds
from momentry.model.parameters import Values
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: A `Response` is probed so many times at least and at most, and no further once the noise in every
#: standard error is below this share of it.
_LEAST_PROBES, _MOST_PROBES, _NOISE = 16, 200, 0.03
#: Nor, after four such rounds, once the probes times the rows times the numbers pass this.
_MOST_WORK = 1e8


class Response(NamedTuple):
    """How EM's maximum answers to the rows' frequencies, where the information is too large."""

    #: The standard errors of some quantities, if every row's class and cells were known.
    complete: Array
    #: For each quantity, which of the fit's numbers it is.
    numbers: Array
    #: Those of the rows; None if so little is in doubt that ``complete`` is right as it stands.
    frequencies: Array | None = None
    #: From other frequencies to the quantities after one step of EM, and at the maximum.
    climb: Callable[[Array], tuple[Array, Array]] | None = None
    #: How many times as many rows the errors are for.
    factor: float = 1.0


def is_in_doubt(classes: Array, frequencies: Array) -> bool:
    """Whether knowing the classes, of shape (k, rows), would alter an error by a percent or so."""
    return bool(((classes * (1 - classes)) @ frequencies > 1e-3 * (classes @ frequencies)).any())


def errors_from_response(family: Family, response: Response) -> Errors:
    """The errors with everything known, and what the unknown adds to their squares.

    With C the complete information and I the observed, noise in the frequencies gives the score a
    noise s of covariance I. One step of EM then moves by C⁻¹s, and the maximum by I⁻¹s. Their
    covariance is C⁻¹, so only the difference I⁻¹ − C⁻¹ has to be estimated.
    """
    complete, numbers, frequencies, climb, factor = response
    added = np.zeros(len(complete))
    if frequencies is not None and climb is not None:
        rng, moves, unit = (
            np.random.default_rng(0),
            list[Array](),
            np.where(complete > 0, complete, np.inf),
        )
        affordable = max(_MOST_WORK / (len(frequencies) * len(complete)), 4 * _LEAST_PROBES)
        # No frequency is under 1, so half its root keeps it positive.
        reach = np.sqrt(frequencies).clip(max=frequencies) / 2
        scale = np.sqrt(frequencies.sum() / np.vecdot(reach, reach) / factor)
        while len(moves) < _MOST_PROBES:
            progress.note("probing the standard errors, %d times so far", len(moves))
            for signs in rng.choice([-1, 1], (_LEAST_PROBES, len(reach))):
                moves.append(np.array(climb(frequencies + signs * reach)) / unit * scale)
            first, last = np.moveaxis(moves - np.mean(moves, axis=0), 1, 0)
            products = last * (last - first)
            added = np.maximum(products.sum(axis=0) / (len(moves) - 1), 0)
            noise = products.std(axis=0) / np.sqrt(len(moves)) / (2 + 2 * added)
            if len(moves) >= affordable or not (noise > _NOISE).any():
                break
    return Errors(by_name(family, placed(family, complete * np.sqrt(1 + added), numbers)))


def _drawn_frequencies(records: Table, count: int, seed: int) -> Iterator[Array]:
    """Batches of shape (lanes, records), each row drawn with replacement.

    A survey's rows keep their weights. Tied ones are drawn as so many of one weight that their sum
    has the same mean and variance.
    """
    rows = records.frequencies
    if records.powers is not None:
        rows = np.maximum(rows**2 / (records.squares + 1e-300), 1)
    size, shares, weights = round(rows.sum()), rows / rows.sum(), records.frequencies / rows
    if size < 2 or 2 * size < len(records):
        raise DataError(
            f"a bootstrap takes the weights as counts, and these sum to {records.count:.3g}. "
            "If they are a survey's, give them as sampling_weights (--sampling-weights)"
        )
    rng, batch = np.random.default_rng(seed), max(1, 16 * effort.BLOCK_VALUES // len(records))
    for start in range(0, count, batch):
        progress.note("resample %d of %d", start + 1, count)
        yield weights * rng.multinomial(size, shares, min(batch, count - start))


def bootstrap(
    family: Family,
    params: Values,
    records: Table,
    refit: Callable[[Array], Sequence[Values]],
    count: int,
    seed: int,
) -> tuple[dict[str, Array], Errors]:
    """The draws of each parameter, with components matched to the estimate's; and their errors."""
    draws = [draw for batch in _drawn_frequencies(records, count, seed) for draw in refit(batch)]
    # With no moments by which to match classes, they keep the order of their start.
    if family.has_spread and not family.takes_labels:
        draws = [_aligned(family, params, draw) for draw in draws]
    columns = {name: np.array([draw[name] for draw in draws]) for name in family.names}
    errors = plain({name: own.std(axis=0, ddof=1) for name, own in columns.items()})
    return columns, Errors(errors)


def _shapes(family: Family, values: Values, members: list[int]) -> tuple[Array, Array, Array]:
    """The weights, means and covariances of some components."""
    parts = [Distribution(family, dict(values)).components[i] for i in members]
    means, variances = map(
        np.array, zip(*(d.family.spread(d.params) for _, d in parts), strict=True)
    )
    kind = parts[0][1].family.elliptical
    covariances = (
        np.array([d.params[kind.scatter] for _, d in parts])
        if kind
        else variances[..., None] * np.eye(family.dim)
    )
    return np.array([weight for weight, _ in parts]), means, covariances


def _aligned(family: Family, reference: Values, draw: Values) -> Values:
    """Sorting would mix up components that tie, so they are assigned by their divergences."""
    from scipy.optimize import linear_sum_assignment

    for kind in kinds(family) if family.swaps else ():
        if len(kind.members) < 2 or not kind.family.size:
            continue
        (w, m, c), (v, n, d) = (_shapes(family, own, kind.members) for own in (reference, draw))
        sd = np.sqrt(c.diagonal(0, 1, 2).mean(axis=0) + m.var(axis=0)) + 1e-300
        c, d = (own / np.outer(sd, sd) + 1e-20 * np.eye(len(sd)) for own in (c, d))
        pooled, gaps = (c[:, None] + d) / 2, (m[:, None] - n) / sd
        # The overlap of two Gaussians with these moments (Bhattacharyya), by both weights.
        logs = (np.linalg.slogdet(c)[1][:, None] + np.linalg.slogdet(d)[1]) / 4
        logs -= np.linalg.slogdet(pooled)[1] / 2
        logs -= np.vecdot(gaps, np.linalg.solve(pooled, gaps[..., None])[..., 0]) / 8
        overlaps = np.sqrt(np.abs(np.outer(w, v))) * np.exp(logs) + 1e-9 * np.clip(logs, -1e6, 0)
        order = linear_sum_assignment(np.nan_to_num(overlaps), maximize=True)[1]
        draw = _relabelled(family, draw, kind.members, order)
    return draw


def _relabelled(family: Family, values: Values, members: list[int], order: Array) -> Values:
    """With member i taking the values of member order[i], if that leaves the distribution alone."""
    sources: dict[str, str] = {}
    moved = dict(zip(members, (members[i] for i in order), strict=True))
    for i, target in enumerate(family.components):
        source = family.components[moved.get(i, i)]
        if target.share != source.share or len(target.weights) != len(source.weights):
            return values
        names = ((*c.weights, *c.part.names.values()) for c in (target, source))
        if any(sources.setdefault(new, old) != old for new, old in zip(*names, strict=True)):
            return values
    return {name: values[sources.get(name, name)] for name in values}

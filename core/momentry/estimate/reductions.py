"""Families that are fitted through others: products, linear images, angles, and exp(Y) or 1/Y."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import add
from typing import Any

import numpy as np

from momentry.data.samples.exact_rows import read_rows, sample_of, shown_rows
from momentry.data.samples.sample import Sample, has_fractions
from momentry.data.summaries.sketch import Sketch
from momentry.errors import DataError
from momentry.estimate import effort
from momentry.estimate.angles import on_circles
from momentry.estimate.engine import Data, Estimator, Request
from momentry.estimate.expected_effects import with_expected_errors
from momentry.estimate.general.problem import Problem
from momentry.estimate.inference.covariance import Deferred, Errors, Uncertainty
from momentry.estimate.inference.design import Design, Sandwich, design_of, influences
from momentry.estimate.outcome import Estimate
from momentry.estimate.tabulated.tabulated_engine import has_probabilities
from momentry.estimate.units import are_extreme, unrepresentable
from momentry.model.distribution import Distribution
from momentry.model.family import Family
from momentry.model.moments.ranks import order_needed
from momentry.model.parts import Part
from momentry.numeric.ndarrays import Array
from momentry.reading.source import Mapped, Source, in_hand, in_memory
from momentry.reading.table import Table, column_name, names_or_positions

#: Its last arguments are the whole estimator, and the one that reduces no further.
Reduction = Callable[[Family, Data, Request, Estimator, Estimator], Estimate]


def reduction_for(family: Family, data: Data) -> Reduction | None:
    """Columns that all take labels stay together, as the test of their patterns needs them."""
    if family.preimage is not None and isinstance(data, Source) and not data.incomplete:
        return _through_preimage
    if family.separable and not all(has_probabilities(factor.family) for factor in family.factors):
        if isinstance(data, Source) or data.has_values:
            return _factor_by_factor
    elif has_probabilities(family):
        return None
    if family.has_angles:
        return on_circles
    return _through_transform if family.underlying and not data.incomplete else None


def _factor_by_factor(
    family: Family, data: Data, request: Request, estimate: Estimator, _: Estimator
) -> Estimate:
    """Independent blocks of columns, one by one, so that the time is linear in their number."""
    if isinstance(data, Source) and data.incomplete:
        data = in_hand(data)
    found = []
    for factor, part in zip(family.factors, _split(family, data), strict=True):
        try:
            found.append(estimate(factor.family, part, request))
        except DataError as error:
            named = "column" in str(error)
            raise DataError(str(error) if named else f"{label(part.columns)}: {error}") from None
    return _assembled(family, data, list(zip(family.factors, found, strict=True)), 0.0)


def _through_preimage(
    family: Family, data: Data, request: Request, estimate: Estimator, _: Estimator
) -> Estimate:
    """For A·X + b: undo the map, and fit X."""
    assert family.preimage and isinstance(data, Source)
    base, matrix, shift = family.preimage
    inverse = np.linalg.inv(matrix)
    found = estimate(base, Mapped(data, partial(_undone, inverse, shift), (), data.dim), request)
    volume = (found.n or 0) * float(np.linalg.slogdet(matrix)[1])
    whole = _assembled(family, data, [(base.itself, found)], volume)
    return replace(whole, anchor=None if found.anchor is None else found.anchor @ inverse)


def _through_transform(
    family: Family, data: Data, request: Request, estimate: Estimator, directly: Estimator
) -> Estimate:
    """Fit Y, whose tails are light and whose moments are known. The parameters are the same."""
    assert family.underlying
    base, transforms = family.underlying
    sample = read_rows(data, family, lambda: 1) if isinstance(data, Source) else data.under(family)
    if (changed := sample.transformed(transforms)) is None:
        return directly(family, sample, request)
    inner, volume = changed
    if not (sample.sd > 0).all():
        # A refusal should quote the user's own values.
        Problem(family, sample).require_enough_data()
    found = estimate(base, inner, request)
    if are_extreme(family.pack(found.params)).any():
        # A scale of X is no location of Y, so working units have not taken it out.
        raise unrepresentable(family)
    ordered = family.canonical(found.params)
    if found.method == "likelihood" and (family.pack(ordered) != family.pack(found.params)).any():
        return replace(
            directly(family, sample, replace(request, start=ordered)), rivals=found.rivals
        )
    outer = replace(
        found,
        family=family,
        log_likelihood=None if found.log_likelihood is None else found.log_likelihood + volume,
        sample=found.sample and sample.detached(),
        shown=sample.shown(),
        columns=sample.columns,
        notes=sample.notes,
    )
    return with_expected_errors(outer)


def _undone(inverse: Array, shift: Array, table: Table) -> Table:
    table.require_finite()
    return replace(
        table, values=(table.absolute().values - shift) @ inverse.T, offset=None, columns=()
    )


def _assembled(
    family: Family, data: Data, parts: Sequence[tuple[Part, Estimate]], volume: float
) -> Estimate:
    """The log-likelihood is the sum of the parts', less the log ``volume`` of a change of units."""
    rows = data.table if isinstance(data, Source) else data.points
    own = [estimate for _, estimate in parts]
    values = [estimate.log_likelihood for estimate in own]
    whole = Estimate(
        family=family,
        params={},
        stderr=own[0].stderr,
        method=" and ".join(dict.fromkeys(estimate.method for estimate in own)),
        df=sum(estimate.df for estimate in own),
        log_likelihood=None if None in values else math.fsum(filter(None, values)) - volume,
        n=rows.count if rows and data.incomplete else own[0].n,
        shown=None if rows is None else shown_rows(rows),
        columns=data.columns,
        notes=tuple(data.notes),
        fractional=any(estimate.fractional for estimate in own),
        parts=tuple(parts),
    )
    if rows and rows.powers is not None:
        joint = rows.with_values(rows.absolute().values.copy())
        whole = replace(whole, n=round(rows.respondents.sum()), joint_rows=joint)
    return with_parts(whole, own)


def with_parts(whole: Estimate, estimates: Sequence[Estimate]) -> Estimate:
    """The same whole, with these estimates for its parts."""
    pairs = list(zip(whole.parts, estimates, strict=True))
    change = sum((new.log_likelihood or 0) - (old.log_likelihood or 0) for (_, old), new in pairs)
    resampled = all(estimate.resamples for estimate in estimates)
    design = _design_of_parts(whole, estimates)
    errors = (
        design.errors if design and not resampled else partial(_errors_of_parts, whole, estimates)
    )
    return replace(
        whole,
        params=whole.named([estimate.params for estimate in estimates]),
        stderr=Uncertainty(errors, any(e.stderr.costly for e in estimates)),
        design=design,
        log_likelihood=None if whole.log_likelihood is None else whole.log_likelihood + change,
        resamples=whole.named([e.resamples or {} for e in estimates]) if resampled else None,
        parts=tuple((part, new) for (part, _), new in pairs),
    )


def _errors_of_parts(whole: Estimate, estimates: Sequence[Estimate]) -> Errors:
    return _side_by_side(whole, [estimate.stderr.errors for estimate in estimates])


def _side_by_side(whole: Estimate, errors: Sequence[Errors]) -> Errors:
    family, named = whole.family, whole.named([own.named for own in errors])
    if family.size > effort.MOST_PARAMETERS or any(own.correlations is None for own in errors):
        return Errors(named)
    correlations = np.zeros((family.size, family.size))
    for (part, _), own in zip(whole.parts, errors, strict=True):
        correlations[np.ix_(*[family.positions(part)] * 2)] = own.correlations
    return Errors(named, correlations)


def _design_of_parts(whole: Estimate, estimates: Sequence[Estimate]) -> Design | None:
    if whole.joint_rows is None:
        return None
    designs, sizes = [own.design for own in estimates if own.design], [own.df for own in estimates]
    effect = np.average([own.effect for own in designs], weights=sizes) if any(sizes) else None
    design = design_of(
        whole.joint_rows, effect, False, partial(_sandwich_of_parts, whole, estimates)
    )
    return replace(
        design,
        irregular_effect=max(own.irregular_effect for own in designs),
        expected=Deferred(partial(_expected_of_parts, whole, designs)),
    )


def _expected_of_parts(whole: Estimate, designs: Sequence[Design]) -> Errors | None:
    """A part that has none takes its sandwich, which raises no interval."""
    return _side_by_side(whole, [own.expected.value or own.errors() for own in designs])


def _sandwich_of_parts(whole: Estimate, estimates: Sequence[Estimate]) -> Sandwich:
    """The parts share their rows and weights, so their estimates are not independent."""
    family, rows = whole.family, whole.joint_rows
    errors, naive, freedom = zip(
        *(e.design.sandwich.value for e in estimates if e.design), strict=True
    )
    found = _side_by_side(whole, errors)
    if rows and found.correlations is not None and len(estimates) > 1:
        moves = np.zeros((family.size, len(rows)))
        for (part, _), own, axes, plain in zip(
            whole.parts, estimates, _blocks(family), naive, strict=True
        ):
            if own.method == "likelihood":
                x, member = rows.project(axes), Distribution(own.family, own.params)
                seen = np.flatnonzero(~np.isnan(x.values).all(axis=1))
                moves[np.ix_(np.array(family.positions(part), int), seen)] = influences(
                    partial(Distribution.logpdf, x=x.x[seen]), member, plain
                )
        moves *= np.sqrt(rows.squares)
        moves /= np.linalg.norm(moves, axis=1, keepdims=True) + 1e-300
        between = np.where(found.correlations == 0, moves @ moves.T, found.correlations)
        found = found._replace(correlations=between)
    return Sandwich(found, _side_by_side(whole, naive), whole.named(list(freedom)))


def label(columns: Sequence[str]) -> str:
    """Such as "column 'height'", for messages."""
    names = ", ".join(column_name(columns, axis) for axis in range(len(columns)))
    return f"column{'s' * (len(columns) > 1)} {names}"


def _blocks(family: Family) -> list[slice]:
    ends = itertools.accumulate((factor.family.dim for factor in family.factors), initial=0)
    return list(itertools.starmap(slice, itertools.pairwise(ends)))


def _sketches(blocks: Sequence[tuple[slice, int, Any, str]], table: Table) -> list[Any]:
    """For each block its sketch, and last the number of tables with fractional frequencies."""
    for axes, _, supports, owner in blocks:
        table.project(axes).require_within(supports, owner)
    sketches = [Sketch.of(table.project(axes), order, True) for axes, order, _, _ in blocks]
    return [*sketches, int(has_fractions(table))]


def _seen(block: Table) -> Source:
    """The rows that have some cell in these columns."""
    absent = np.isnan(block.values)
    if not (kept := np.asarray(~absent.all(axis=1))).any():
        raise DataError(f"every cell of {label(block.columns)} is missing; leave it out")
    source = in_memory(block.taking(kept))
    source.incomplete = bool(absent[kept].any())
    return source


def _split(family: Family, data: Data) -> Iterator[Data]:
    blocks = _blocks(family)
    names = names_or_positions(data.columns, family.dim)
    if isinstance(data, Sample):
        yield from (replace(data.project(axes), columns=names[axes]) for axes in blocks)
    elif data.incomplete:
        assert data.table
        yield from (_seen(data.table.project(axes)) for axes in blocks)
    elif data.table is not None or (
        data.rereadable and all(f.family.dim > 1 for f in family.factors)
    ):
        for axes in blocks:
            yield Mapped(
                data, partial(Table.project, axes=axes), names[axes], axes.stop - axes.start
            )
    else:
        leaves = [factor.family for factor in family.factors]
        plans = [
            (axes, order_needed(leaf) if leaf.dim > 1 else 1, leaf.support, repr(leaf))
            for axes, leaf in zip(blocks, leaves, strict=True)
        ]
        *sketches, fractional = data.reduce(
            partial(_sketches, plans), lambda a, b: list(map(add, a, b))
        )
        yield from (replace(sample_of(sketch), fractional=bool(fractional)) for sketch in sketches)

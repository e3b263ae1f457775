"""Mixtures in several columns whose covariances obey a structure, or whose rows miss cells."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from momentry import progress
from momentry.data.samples.sample import SHOWN_ROWS
from momentry.errors import DataError
from momentry.estimate import policy
from momentry.estimate.elliptical import tied_errors
from momentry.estimate.elliptical.naming import as_classes, named, naming, usable
from momentry.estimate.elliptical.scene import Peak, Scene
from momentry.estimate.elliptical.space import thinned
from momentry.estimate.elliptical.standardised import standardised
from momentry.estimate.elliptical.sweep import Sweep, free_parameters
from momentry.estimate.elliptical.thorough import maxima, through_nested
from momentry.estimate.elliptical.whitening import Scatter, Whitening
from momentry.estimate.inference import resampling
from momentry.estimate.inference.deferred import Deferred, Errors
from momentry.estimate.inference.overlap import classes_overlap
from momentry.estimate.outcome import Estimate, Flaws, Rival
from momentry.estimate.strategies.in_memory import kept_rows
from momentry.estimate.strategies.strategy import Data, Estimator, Request, Strategy
from momentry.estimate.strategies.through_projections import model_of
from momentry.model.distribution import Distribution
from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.model.projections import Classes
from momentry.model.structures import Structure
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table, column_name, joined

#: The last climb rests at this change, and takes at most so many steps.
_CHANGE, _MOST_STEPS = 1e-8, 1000
#: On more rows than were searched it rests at this one, which is far within a standard error.
_CHANGE_OF_MANY = 1e-5
#: That of a second opinion rests at this one.
_LOOSE_CHANGE = 1e-4
#: A row is unexplained if its log density is this far below the least among the rows searched.
_UNEXPLAINED = 10.0
#: Past this ratio of the columns' deviations, a structure that compares them would overflow.
_MOST_UNLIKE = 1e50


def structure_of(family: Family) -> Structure | None:
    """The family's own; or, for a plain mixture, the one that it amounts to."""
    if family.structure is not None:
        return family.structure
    model = model_of(family)
    return None if model is None else model.kind.structure("tied" if model.shared else "full")


def _cheap_starts(structure: Structure) -> list[Structure]:
    """For a plain mixture: the widest diagonal structure in it, the shared matrix, and itself."""
    linear = [own for own in structure.nested if own.linear]
    return [own for own in linear if own.aligned][-1:] + [own for own in linear if not own.aligned]


class UnderStructure(Strategy):
    def suits(self, family: Family, data: Data) -> bool:
        return family.structure is not None or (data.incomplete and bool(structure_of(family)))

    def estimate(self, family: Family, data: Data, request: Request, other: Estimator) -> Estimate:
        structure, k = structure_of(family), len(family.components)
        assert structure
        work = _Work(data, k)
        work.require_enough(structure, k)
        request.require_likelihood(family, "a structure or with missing cells")
        if request.start is not None:
            found = [work.peak_at(family, structure, request.start)]
        else:
            chain = list(structure.nested) if family.structure else _cheap_starts(structure)
            chain = list(filter(work.has_units_for, chain))
            alone = k == 1 or (work.thinned and data.dim > policy.NESTED_SEARCH_COLUMNS)
            found = through_nested(work.searched, chain[-1:] if alone else chain, k, work.thinned)
        progress.note("finishing on all rows")
        best = work.best_of(found)
        estimate = work.estimate(family, best, found)
        if not request.resamples:
            return estimate
        draws = [work.params(family, peak) for peak in work.resampled(best, request)]
        resamples, stderr = resampling.collected(family, estimate.params, draws)
        return replace(estimate, resamples=resamples, stderr=stderr)


def estimates_together(families: Sequence[Family], data: Data, by_icl: bool) -> list[Estimate]:
    """For families that have a `structure_of`. Those that the rows cannot carry are left out."""
    work = _Work(data, max(len(family.components) for family in families))
    chosen = {}
    for family in families:
        structure, k = structure_of(family), len(family.components)
        assert structure
        try:
            work.require_enough(structure, k)
        except DataError:
            continue
        if work.whole.count >= k * work.whole.spikes.fewest_rows(structure, k):
            chosen[structure, k] = family
    sweep = Sweep(work.searched, chosen, work.whole.count, by_icl)
    sweep.run()
    before, sweep.scene = dict(sweep.best), work.whole
    for model, peak in before.items():
        if work.thinned or peak.collapsed:
            sweep.best[model] = sweep.polished(peak)
    for model, rivals in sweep.rivals.items():
        if work.thinned:
            sweep.best[model] = work.with_unexplained(sweep.best[model])
        else:
            sweep.best[model] = work.best_of([before[model], *rivals])
    # On many rows a class too many converges slowly, so a leader must still be close to go on.
    for peak in sweep.close_to_best() if work.thinned else ():
        sweep.best[peak.structure, peak.k] = work.finished(peak)
    sweep.keep_nesting()
    return [
        work.estimate(chosen[model], peak, [before[model], *sweep.rivals.get(model, ())])
        for model, peak in sweep.best.items()
    ]


class _Work:
    """The data of one call: the rows that are ``searched``, and the ``whole`` of them."""

    def __init__(self, data: Data, k: int) -> None:
        self.data, self.standard = data, standardised(data)
        standard, rows = self.standard, self.standard.rows
        size = min(policy.SEARCH_ROWS, policy.STRUCTURE_SEARCH_VALUES // rows.dim)
        size = max(size, policy.STRUCTURE_SEARCH_ROWS_PER_CLASS * k, policy.SECOND_OPINION_ROWS)
        self.searched = self.whole = self._scene(thinned(rows, size))
        self.thinned = self.searched.rows is not standard.everything
        if self.thinned:
            everything = standard.everything, standard.count
            self.whole = Scene(rows, standard.margins.sd, standard.incomplete, everything)

    def _scene(self, rows: Table) -> Scene:
        return Scene(rows, self.standard.margins.sd, self.standard.incomplete)

    @cached_property
    def _singular(self) -> DataError | None:
        """Why no covariance matrix can be fitted, if none can."""
        rows = self.searched.rows
        if self.standard.incomplete:
            seen = np.isfinite(self.standard.rows.values).astype(np.float32)
            if len(apart := np.argwhere(seen.T @ seen == 0)):
                names = (column_name(self.data.columns, i) for i in apart[0])
                return DataError(
                    f"no row has both the columns {' and '.join(names)}, so nothing "
                    "tells their covariance. Leave one out, or use a diagonal structure"
                )
            complete = rows.taking(np.isnan(rows.values).sum(axis=1) == 0)
            enough = len(complete) > policy.WHITENING_ROWS * rows.dim
            varied = enough and np.ptp(complete.values, axis=0).all()
            rows = complete if varied else Table(np.nan_to_num(rows.values))
        try:
            Whitening.of(Scatter.of(rows), self.data.columns, 1)
        except DataError as error:
            return DataError(f"{error}. A diagonal or spherical structure has no such need")
        return None

    def has_units_for(self, structure: Structure) -> bool:
        sd = self.standard.margins.sd
        return structure.unit_free or bool(sd.max() / _MOST_UNLIKE < sd.min())

    def require_enough(self, structure: Structure, k: int) -> None:
        """Repeated rows fill a class, but only distinct ones span its covariance."""
        rows, dim = self.standard.rows, self.data.dim
        needs = (
            (int(k * max(structure.fewest_rows(dim) / 2, 1) + 1), max(len(rows), rows.count)),
            (k + (1 if structure.aligned else dim), len(rows)),
        )
        for least, given in needs:
            if given < least:
                raise DataError(
                    f"too few rows: {k} component{'s' * (k > 1)} of the structure {structure.code} "
                    f"in {dim} columns need at least {least}, and the data have {given:.0f}"
                )
        if not structure.aligned and self._singular:
            raise self._singular
        if not self.has_units_for(structure):
            raise DataError(
                f"the structure {structure.code} compares the columns, whose standard deviations "
                f"differ by a factor of over {_MOST_UNLIKE:g}. Standardise them"
            )

    def peak_at(self, family: Family, structure: Structure, values: Values) -> Peak:
        margins, own = self.standard.margins, as_classes(family, naming(family), values)
        spreads = own.covariances / np.outer(margins.sd, margins.sd)
        spreads = spreads.diagonal(0, 1, 2) if structure.aligned else spreads
        columns = (
            own.weights,
            (own.means - margins.mean) / margins.sd,
            spreads.reshape(len(spreads), -1),
        )
        return Peak(structure, len(spreads), np.column_stack(columns).ravel(), 0.0, False, False)

    def finished(self, peak: Peak) -> Peak:
        """At its maximum on all the rows."""
        return self.whole.polished(peak, _CHANGE_OF_MANY if self.thinned else _CHANGE, _MOST_STEPS)

    def best_of(self, found: Sequence[Peak]) -> Peak:
        """The leader, finished. If it collapses only then, a close one that does not."""
        first = self.finished(found[0])
        if first.collapsed and not found[0].collapsed:
            least = found[0].value - policy.EARLY_COLLAPSE_GAIN
            close = [peak for peak in found[1:] if peak.value > least and not peak.collapsed]
            others = map(self.finished, close[: policy.FINALISTS])
            first = next((peak for peak in others if not peak.collapsed), first)
        return self.with_unexplained(first)

    def with_unexplained(self, peak: Peak) -> Peak:
        """A small group may have had no row among those searched. So search again with its rows."""
        if not self.thinned or peak.k == 1:
            return peak
        rows, some = self.whole.rows, self.searched.rows
        logs, own = self.whole.classes(peak, rows)[1], self.searched.classes(peak)[1]
        far = np.flatnonzero(logs < np.quantile(own, 0.002) - _UNEXPLAINED - rows.dim**0.5)
        if not len(far):
            return peak
        far = far[np.argsort(logs[far])[: len(some) // 10]]
        again = maxima(
            self._scene(joined([some, rows.taking(far)])), peak.structure, peak.k, [peak]
        )
        other = self.whole.polished(again[0], _LOOSE_CHANGE, _MOST_STEPS // 10)
        return self.finished(other) if other.beats(peak) else peak

    def resampled(self, peak: Peak, request: Request) -> list[Peak]:
        """Each resample climbs from the estimate."""
        rows, weight = (
            self.standard.everything,
            1.0 if self.standard.sampled else self.standard.weight,
        )
        tables = resampling.drawn_tables(rows, weight, request.resamples, request.seed)
        return [
            self._scene(again).polished(peak, policy.RESAMPLE_CHANGE, policy.RESAMPLE_STEPS)
            for again in tables
        ]

    def _in_units(self, mixture: Classes) -> Classes:
        sd = self.standard.margins.sd
        return Classes(mixture.weights, mixture.means * sd, mixture.covariances * np.outer(sd, sd))

    def params(self, family: Family, peak: Peak) -> dict[str, Any]:
        own = self._in_units(self.whole.mixture(peak))
        own = replace(own, means=own.means + self.standard.margins.mean)
        return named(family, naming(family), usable(own, False))

    def _errors(self, family: Family, peak: Peak, exact: bool, whole: Array | None) -> Errors:
        """From the observed information if ``exact``, and else as if the classes were known."""
        scene, standard, correlations = self.whole, self.standard, None
        count = scene.count if standard.sampled else standard.margins.count
        if exact:
            root = tied_errors.by_information(scene, peak, count, whole)
            sizes = np.linalg.norm(root, axis=0)
            errors = scene.mixture(replace(peak, state=sizes))
            if family.size <= policy.MOST_PARAMETERS:
                # Places count from 1, so that 0 marks an entry which the state leaves out.
                places = scene.mixture(replace(peak, state=np.arange(1.0, len(sizes) + 1)))
                packed = family.pack(named(family, naming(family), places)).astype(int)
                root = np.pad(root / (sizes + 1e-300), ((0, 0), (1, 0)))[:, packed]
                correlations = root.T @ root
        else:
            errors = tied_errors.with_known_classes(scene, peak, count)
        found = named(family, naming(family), self._in_units(errors), rest=0.0)
        return Errors(found, correlations)

    @cached_property
    def _common(self) -> dict[str, Any]:
        """What all estimates from these data say alike."""
        standard, margins = self.standard, self.standard.margins
        shown = thinned(standard.rows, SHOWN_ROWS)
        return {
            "method": "likelihood",
            "n": margins.count,
            "sample": None if standard.incomplete else kept_rows(self.data, standard.fractional),
            "shown": Table(shown.values * margins.sd + margins.mean, shown.weights),
            "columns": self.data.columns,
            "notes": tuple(self.data.notes),
            "fractional": standard.fractional,
        }

    def estimate(self, family: Family, peak: Peak, found: Sequence[Peak]) -> Estimate:
        """``found`` are the search's maxima, of which the first led to ``peak``."""
        scene, standard = self.whole, self.standard
        order = np.lexsort(scene.split(peak)[1].T[::-1])
        peak = replace(peak, state=peak.state.reshape(peak.k, -1)[order].ravel())
        standing = scene.spikes.standing(
            scene.steps([peak.structure], peak.k), scene.lane(peak, peak.structure)[None]
        )
        flaws = Flaws(
            converged=peak.converged,
            summary_error=np.inf if standard.sampled else None,
            **standing.positions(),
        )
        regular = not (flaws.collapsed or flaws.redundant)
        exact = regular and tied_errors.is_affordable(scene, peak)
        # The errors are put off, but by then a file may be gone.
        whole = tied_errors.summary_of_all(scene, peak) if exact else None
        if regular and not exact:
            overlap = classes_overlap(self.searched.classes(peak)[0])
            flaws = replace(flaws, classes_assumed=overlap or standard.incomplete)
        if flaws.collapsed and not peak.structure.aligned:
            peak = scene.widened(peak)
        params, value = self.params(family, peak), standard.log_likelihood(peak.value)
        if flaws.collapsed and not self.thinned:
            rows = scene.rows.values * standard.margins.sd + standard.margins.mean
            terms = [
                np.log(weight) + part.family.logpdf_seen(rows, part.params)
                for weight, part in Distribution(family, params).components
            ]
            value = np.logaddexp.reduce(terms) @ scene.rows.frequencies * standard.weight
        others = [own for own in found[1:] if not own.collapsed][: policy.RIVALS]
        gaps = [(found[0].value - own.value) * standard.weight for own in others]
        rivals = (
            Rival(self.params(family, own), gap if own.converged else None)
            for own, gap in zip(others, gaps, strict=True)
        )
        return Estimate(
            family=family,
            params=params,
            stderr=Deferred(partial(self._errors, family, peak, exact, whole)),
            general=False,
            df=free_parameters(peak.structure, peak.k, scene.dim),
            log_likelihood=float(value),
            flaws=flaws,
            rivals=() if self.thinned or standard.incomplete else tuple(rivals),
            **self._common,
        )

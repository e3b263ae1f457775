"""The candidates that have been fitted so far, each checked for spikes and against those in it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from momentry.choice import evidence
from momentry.choice.candidates import with_atoms
from momentry.choice.treatments import Treatment
from momentry.data.samples.sample import Sample
from momentry.errors import DataError
from momentry.estimate import effort
from momentry.estimate.engine import Data, Request
from momentry.estimate.fitter import estimate, estimates_together
from momentry.estimate.outcome import Estimate
from momentry.estimate.overlap import overlap
from momentry.model.distribution import Distribution
from momentry.model.family import Family
from momentry.model.parts import Component
from momentry.report.examination import fit_of
from momentry.report.ranking import score
from momentry.report.result import Fit
from momentry.wording import listed


@dataclass(frozen=True, eq=False, kw_only=True)
class Entry:
    """``own`` is the candidate's estimate on ``data``, and ``whole`` the same beside any atoms."""

    own: Estimate
    whole: Estimate
    data: Data

    @property
    def family(self) -> Family:
        return self.own.family

    @property
    def size(self) -> int:
        """Its components, atoms at heaps aside."""
        return len(self.family.components)

    @cached_property
    def member(self) -> Distribution:
        return Distribution(self.family, self.own.params)

    @cached_property
    def fit(self) -> Fit:
        return fit_of(self.whole, lazily=True)

    @property
    def height(self) -> float:
        return -math.inf if self.whole.log_likelihood is None else self.whole.log_likelihood

    @cached_property
    def rows(self) -> Sample:
        return evidence.rows_of(self.own, self.data)

    @cached_property
    def unexplained(self) -> float:
        """See `evidence.unexplained`. It is not known in several columns, and then infinite."""
        return math.inf if self.family.dim > 1 else evidence.unexplained(self.member, self.rows)


def in_order(entries: Iterable[Entry], criterion: str) -> list[Entry]:
    """From the lowest criterion up, with the collapsed ones last."""
    return sorted(entries, key=lambda e: (e.fit.collapsed, score(e.fit, criterion), e.fit.df))


class Entries:
    """Fits candidates to the data under one treatment. Each is fitted once."""

    def __init__(self, treatment: Treatment, criterion: str) -> None:
        self.treatment, self.criterion = treatment, criterion
        self.found: dict[Family, Entry] = {}
        self.failures: dict[Family, DataError] = {}

    def add(self, families: Iterable[Family]) -> list[Entry]:
        """Fit those that are new, and return the entries of all that the data can carry."""
        wanted, data = list(dict.fromkeys(families)), self.treatment.rest or self.treatment.data
        for family in wanted:
            if family not in self.found and family not in self.failures:
                try:
                    self.found[family] = self._entry(estimate(family, data, Request()))
                except DataError as error:
                    self.failures[family] = self._explained(error)
        fitted = [family for family in wanted if family in self.found]
        for inner in fitted:
            for outer in (family for family in fitted if is_nested(inner, family)):
                self._keep_nesting(inner, outer)
        return [self.found[family] for family in fitted]

    def _explained(self, error: DataError) -> DataError:
        """Beside atoms, the error speaks of the other rows only."""
        if not (atoms := self.treatment.atoms):
            return error
        return DataError(
            f"apart from the rows at {listed([f'{at:g}' for at, _ in atoms])}, {error}"
        )

    def add_together(
        self, offered: Callable[[int], Sequence[Family]], sizes: Sequence[int], grows: bool
    ) -> None:
        """Search all structures and sizes of one elliptical family at once."""
        for found in estimates_together(offered, sizes, grows, self.treatment.data, self.criterion):
            self.found[found.family] = self._entry(found)

    def _entry(self, own: Estimate) -> Entry:
        treatment = self.treatment
        data, whole = treatment.rest or treatment.data, own
        if own.log_likelihood is None:
            return Entry(own=own, whole=own, data=data)
        spikes = evidence.spikes_in(own, data)
        if treatment.atoms:
            family = with_atoms(own.family, [at for at, _ in treatment.atoms])
            start = _beside_atoms(family, own, [share for _, share in treatment.atoms])
            whole = estimate(family, treatment.data, Request(start=start))
            spikes = tuple(i + len(treatment.atoms) for i in spikes or own.flaws.collapsed)
        whole = evidence.as_collapsed(whole, spikes)
        if self.criterion == "icl":
            rows = treatment.data
            rows = rows.pinned(whole.family)[1] if isinstance(rows, Sample) else rows
            whole = replace(whole, overlap=overlap(Distribution(whole.family, whole.params), rows))
        return Entry(own=own, whole=whole, data=data)

    def _keep_nesting(self, inner: Family, outer: Family) -> None:
        """Climb on from a fit that is above one of a family which holds it.

        If that ends in a spike, only its shared parameters had kept the first from being one.
        """
        low, high = self.found[outer], self.found[inner]
        if high.fit.collapsed or low.fit.collapsed or low.height > high.height - effort.NEGLIGIBLE:
            return
        start = _renamed(high.own, outer.components)
        again = self._entry(estimate(outer, high.data, Request(start=start)))
        if not again.fit.collapsed and again.height > high.height - effort.NEGLIGIBLE:
            self.found[outer] = again
        else:
            weights = [c.weight(high.whole.params) for c in high.whole.family.components]
            atoms = len(self.treatment.atoms)
            lightest = atoms + int(np.argmin(weights[atoms:]))
            self.found[inner] = replace(high, whole=evidence.as_collapsed(high.whole, (lightest,)))


def is_nested(inner: Family, outer: Family) -> bool:
    """Whether they are mixtures of one column that differ only in that the first shares more."""
    if inner.dim > 1 or inner.size >= outer.size or len(inner.components) != len(outer.components):
        return False
    names = [name for c in outer.components for name in c.part.names.values()]
    return len(set(names)) == len(names) and all(
        (a.part.family, len(a.weights), a.share) == (b.part.family, len(b.weights), b.share)
        for a, b in zip(inner.components, outer.components, strict=True)
    )


def _renamed(found: Estimate, components: Sequence[Component]) -> dict[str, Any]:
    """The estimate's values, under the names that they have in another family's components."""
    values: dict[str, Any] = {}
    for own, other in zip(found.family.components, components, strict=True):
        values |= {other.part.names[name]: v for name, v in own.part.values(found.params).items()}
        pairs = zip(other.weights[::-1], own.weights[::-1], strict=False)
        values |= {outer: found.params[inner] for outer, inner in pairs}
    return values


def _beside_atoms(family: Family, rest: Estimate, shares: Sequence[float]) -> dict[str, Any]:
    """The maximum of a family `with_atoms`, from that on the other rows: the likelihood factors."""
    names = (component.weights[0] for component in family.components)
    weights = dict(zip(names, [*shares, 1 - sum(shares)], strict=False))
    return weights | _renamed(rest, family.components[len(shares) :])

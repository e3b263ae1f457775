"""The log-likelihood with its gradient and Hessian, in lanes.

Only each leaf's own log density is differentiated, in its own few parameters. The rest follows from
log f = log Σ exp(T_c), with T_c the log of a component's weight times its density. Sums are taken
in local coordinates: for each component, its log weight and then its leaves' parameters.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import product

import numpy as np

from momentry.data.samples.sample import Sample
from momentry.estimate import effort, precision
from momentry.estimate.general.local_terms import (
    Term,
    curvature_of,
    layout_of,
    slopes_of,
)
from momentry.estimate.search.em import posterior
from momentry.model.coordinates import Coordinates
from momentry.model.density.density import density_of
from momentry.model.distribution import on_common_measure
from momentry.model.leaves import Leaves
from momentry.model.numeric_formulas import Derivatives
from momentry.numeric.ndarrays import Array
from momentry.numeric.newton import Expansion
from momentry.reading.table import Table

#: Spans of the records, each with the terms of each kind of component on it.
Blocks = Iterable[tuple[slice, list[list[Term]]]]


#: The columns of covariates go through matrix products, so no more than these shorten a block.
_WIDEST = 8


def divided(above: Expansion, below: Expansion) -> Expansion:
    """The logarithm of a ratio of likelihoods; −inf where it has lost its digits."""
    with np.errstate(invalid="ignore"):
        value, gradient, hessian = (a - b for a, b in zip(above[:3], below[:3], strict=True))
        sound = np.isfinite(value) & (
            precision.CANCELLING * np.abs(below.value) < 1 + np.abs(value)
        )
    return Expansion(np.where(sound, value, -np.inf), gradient, hessian, above.metric)


class Likelihood:
    """Of a sample, as a function of a search's coordinates.

    With ``frequencies``, of shape (lanes, records), each lane has its own. Along ``corners`` there
    is no second derivative, and minus the squared slope stands in for it. ``stretch`` lengthens the
    steps of any leaf that is differenced. ``records`` replace the sample's own.
    """

    def __init__(
        self,
        coordinates: Coordinates,
        sample: Sample,
        frequencies: Array | None = None,
        corners: Array | None = None,
        stretch: float = 1.0,
        records: Table | None = None,
    ) -> None:
        self.coordinates, self.family, self.sample = coordinates, coordinates.family, sample
        self.records, self._frequencies, self._stretch = (
            records or sample.records,
            frequencies,
            stretch,
        )
        self._layout, self._k = layout_of(self.family), len(self.family.components)
        self._corners = None
        if corners is not None and corners.any():
            self._corners = np.append(corners, False)[self._layout.entries]
        self._size = min(
            len(self.records),
            effort.block_rows(min(self._width, _WIDEST) if sample.covariates else self._width),
        )
        self._kept: Blocks | None = None
        support = self.family.support[0]
        self._mixed = sample.pointwise and support.has_atoms and support.has_density

    @cached_property
    def _divisor(self) -> "Likelihood | None":
        """For truncated rows, the chance that they would be seen."""
        if (found := self.sample.divisor) is None:
            return None
        (sample, places), frequencies = found, self._frequencies
        if frequencies is not None and places is not None:
            frequencies = np.array([np.bincount(places, own) for own in frequencies])
        return Likelihood(self.coordinates, sample, frequencies, stretch=self._stretch)

    @property
    def _width(self) -> int:
        return len(self._layout.entries)

    @property
    def is_exact(self) -> bool:
        """Whether the derivatives taken so far were all exact."""
        leaves = (leaves for kind in self._layout.kinds for leaves in kind.leaves)
        return not any(self.sample.formula in density_of(own.family).differenced for own in leaves)

    def _terms_on(self, records: Array) -> list[list[Term]]:
        def term(leaves: Leaves) -> Term:
            density = density_of(leaves.family)
            scorer = self.sample.scorer(density, leaves.columns, records)
            return Term(leaves, density, scorer, self.sample.formula)

        return [list(map(term, kind.leaves)) for kind in self._layout.kinds]

    @property
    def _blocks(self) -> Blocks:
        """A large table's are made anew for each pass, which costs less than their memory."""
        if self._kept is not None:
            return self._kept
        spans = (slice(i, i + self._size) for i in range(0, len(self.records), self._size))
        blocks: Blocks = ((span, self._terms_on(self.records.values[span])) for span in spans)
        if self.records.values.size < effort.TABLE_VALUES:
            self._kept = blocks = list(blocks)
        return blocks

    def _blocks_for(self, lanes: Array | None) -> Blocks:
        return self._blocks

    def _chunks(self, lanes: int, width: int) -> Iterator[slice]:
        step = max(1, effort.BLOCK_VALUES // (self._size * width))
        return (slice(start, start + step) for start in range(0, lanes, step))

    def _frequency(self, lanes: Array | None, span: slice) -> Array:
        if self._frequencies is None or lanes is None:
            return self.records.frequencies[span]
        return self._frequencies[lanes, span]

    def _joined(
        self, log_weights: Array, lanes: int, span: slice, logs: list[list[Array]]
    ) -> Array:
        terms = np.empty((lanes, self._k, min(span.stop, len(self.records)) - span.start))
        if len(logs) == 1:
            np.add(sum(logs[0][1:], logs[0][0]), log_weights[..., None], out=terms)
        else:
            for kind, (first, *others) in zip(self._layout.kinds, logs, strict=True):
                terms[:, kind.members] = sum(others, first)
            terms += log_weights[..., None]
        if self._mixed:
            x = self.records.values[span, 0]
            return on_common_measure(self.family, x, terms.swapaxes(0, 1)).swapaxes(0, 1)
        return terms

    def terms(self, theta: Array, log_weights: Array, lanes: Array | None = None) -> Array:
        """T_c for every record, of shape (lanes, components, records)."""
        found = [
            self._joined(
                log_weights, len(theta), span, [[t.logs(theta) for t in g] for g in groups]
            )
            for span, groups in self._blocks_for(lanes)
        ]
        return found[0] if len(found) == 1 else np.concatenate(found, axis=2)

    def log_densities(self, z: Array, lanes: Array | None = None) -> Array:
        """Each record's log-likelihood, of shape (lanes, records); nan for a member not valid."""
        theta = self.coordinates.parameters(z)
        terms = self.terms(theta, self._layout.log_weights(z)[0], lanes)
        logs = terms[:, 0] if self._k == 1 else posterior(terms)
        if self._divisor and self.sample.divisor:
            places, below = self.sample.divisor[1], self._divisor.log_densities(z)
            logs = logs - (below if places is None else below[:, places])
        return np.where(self.coordinates.valid(theta)[:, None], logs, np.nan)

    def _checked(self, total: Array, theta: Array) -> Array:
        possible = (np.abs(total) < -1e-30 * precision.IMPOSSIBLE) & self.coordinates.valid(theta)
        return np.where(possible, total, -np.inf)

    def value(self, z: Array) -> Array:
        """−inf where a member is not valid, or some record is impossible."""
        total = np.zeros(len(z))
        with np.errstate(all="ignore"):
            theta = self.coordinates.parameters(z)
            for chunk in self._chunks(len(z), self._k):
                own, log_weights = theta[chunk], self._layout.log_weights(z[chunk])[0]
                for span, groups in self._blocks:
                    logs = [[term.logs(own) for term in group] for group in groups]
                    terms = self._joined(log_weights, len(own), span, logs)
                    total[chunk] += posterior(terms) @ self.records.frequencies[span]
            return self._checked(total - (self._divisor.value(z) if self._divisor else 0), theta)

    def expansion(self, z: Array, lanes: Array | None = None) -> Expansion:
        """The metric is the sum of squared scores that there would be if all classes were known."""
        with np.errstate(all="ignore"):
            found = [
                self._expansion(z[chunk], None if lanes is None else lanes[chunk])
                for chunk in self._chunks(len(z), self._width)
            ]
        whole = (
            found[0]
            if len(found) == 1
            else Expansion(*map(np.concatenate, zip(*found, strict=True)))
        )
        return divided(whole, self._divisor.expansion(z, lanes)) if self._divisor else whole

    def _expansion(self, z: Array, lanes: Array | None) -> Expansion:
        layout, theta = self._layout, self.coordinates.parameters(z)
        log_weights, shares = layout.log_weights(z)
        value, local = np.zeros(len(z)), np.zeros((len(z), self._width))
        matrices = np.zeros((2, len(z), self._width, self._width))
        for span, groups in self._blocks_for(lanes):
            frequencies = self._frequency(lanes, span)
            value += self._add_block(theta, log_weights, span, groups, frequencies, local, matrices)

        chain, second = self._chain(z, theta, shares)
        hessian, metric = chain.mT @ matrices @ chain
        bends = (local @ layout.selection) * second
        for (where, _, depth), share in zip(layout.simplexes, shares, strict=True):
            total = (local[:, layout.weight_places] @ depth)[:, None] * share
            hessian[:, where, where] += total[:, :, None] * share[:, None]
            bends[:, where] = -total
        gradient = (local[:, None] @ chain)[:, 0]
        for where in layout.labels:
            products = gradient[:, where, None] * theta[:, None, where]
            hessian[:, where, where] -= products + products.mT
            bends[:, where] = gradient[:, where]
        hessian[:, layout.diagonal, layout.diagonal] += bends
        value[~np.isfinite((hessian + metric).sum(axis=(1, 2)))] = np.nan
        return Expansion(self._checked(value, theta), gradient, hessian, metric)

    def _chain(self, z: Array, theta: Array, shares: list[Array]) -> tuple[Array, Array]:
        """The local coordinates' slopes in the search's; and θ″, as `Coordinates.slopes` has it."""
        layout = self._layout
        first, second = self.coordinates.slopes(theta)
        chain = layout.selection * first[:, None]
        if layout.by_matrix.any():
            full = self.coordinates.with_jacobian(z)[1][:, :, layout.by_matrix]
            chain[:, :, layout.by_matrix] = layout.selection @ full
        for (where, uses, depth), share in zip(layout.simplexes, shares, strict=True):
            chain[:, layout.weight_places, where] = uses[:, :-1] - depth[:, None] * share[:, None]
        return chain, second

    def _differentiated(
        self, theta: Array, log_weights: Array, span: slice, groups: list[list[Term]]
    ) -> tuple[list[list[Derivatives]], Array, Array]:
        """Each term's derivatives on a block, with the records' classes and log-likelihoods."""
        lanes = len(theta)
        found = [[term.derivatives(theta, self._stretch) for term in group] for group in groups]
        logs = [
            [term.summed(own.value, lanes) for term, own in zip(group, each, strict=True)]
            for group, each in zip(groups, found, strict=True)
        ]
        classes = self._joined(log_weights, lanes, span, logs)
        if self._k > 1:
            density = posterior(classes)
            classes[classes < 1e-120] = 0
        else:
            density, classes = classes[:, 0], np.ones(classes.shape)
        return found, classes, density

    @np.errstate(all="ignore")
    def scores(self, z: Array) -> tuple[Array, Array]:
        """`log_densities`, and their gradients, of shape (lanes, coordinates, records)."""
        layout, theta = self._layout, self.coordinates.parameters(z)
        log_weights, shares = layout.log_weights(z)
        chain = self._chain(z, theta, shares)[0]
        logs, scores = np.empty((len(z), count := len(self.records))), np.empty((*z.shape, count))
        for chunk, (span, groups) in product(self._chunks(len(z), self._width), self._blocks):
            own = log_weights[chunk] if len(log_weights) > 1 else log_weights
            found, classes, logs[chunk, span] = self._differentiated(
                theta[chunk], own, span, groups
            )
            local = []
            for kind, places, group, each in zip(
                layout.kinds, layout.places, groups, found, strict=True
            ):
                masses = classes[:, kind.members]
                slopes = slopes_of(group, each, masses, places.shape[1]) * masses[:, :, None]
                local.append(slopes.reshape(len(slopes), places.size, -1))
            scores[chunk, :, span] = chain[chunk].mT @ np.concatenate(local, axis=1)
        if self._divisor and self.sample.divisor:
            windows, below = self.sample.divisor[1], self._divisor.scores(z)
            for above, own in zip((logs, scores), below, strict=True):
                above -= own if windows is None else own[..., windows]
        return logs, scores

    def _add_block(
        self,
        theta: Array,
        log_weights: Array,
        span: slice,
        groups: list[list[Term]],
        frequencies: Array,
        gradient: Array,
        matrices: Array,
    ) -> Array:
        """Add to the local gradient, Hessian and metric; return the block's log-likelihood."""
        lanes, layout = len(theta), self._layout
        found, classes, density = self._differentiated(theta, log_weights, span, groups)
        scores = []
        for kind, places, group, each in zip(
            layout.kinds, layout.places, groups, found, strict=True
        ):
            own = classes[:, kind.members] if len(groups) > 1 else classes
            masses = own * frequencies[..., None, :]
            slopes = slopes_of(group, each, masses, places.shape[1])
            curvature = curvature_of(group, each, masses, places.shape[1])
            products = (slopes * masses[:, :, None]) @ slopes.mT
            if self._corners is not None:
                bent = self._corners[places]
                curvature = np.where(bent[:, :, None] & bent[:, None], -products, curvature)
            span = slice(places[0, 0], places[-1, -1] + 1)
            gradient[:, span] += products[:, :, 0].reshape(lanes, -1)
            # A view of the blocks on the diagonal, one for each member.
            blocks = matrices[:, :, span, span].reshape(2, lanes, *places.shape, *places.shape)
            blocks = np.einsum("hlmamb->hlmab", blocks)
            blocks[0] += curvature + products if self._k > 1 else curvature
            blocks[1] += products
            if self._k > 1:
                slopes *= own[:, :, None]
                scores.append(slopes.reshape(lanes, places.size, -1))
        if scores:
            rows = scores[0] if len(scores) == 1 else np.concatenate(scores, axis=1)
            rows *= np.sqrt(frequencies)[..., None, :]
            matrices[0] -= rows @ rows.mT
        return np.asarray(np.vecdot(density, frequencies))

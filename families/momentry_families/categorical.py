"""The categorical distribution: one probability for each of a few labels."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy

import momentry as mt
from momentry.plugin import (
    LEVELS,
    Array,
    Derivatives,
    Index,
    Levels,
    Polynomial,
    Probabilities,
    Support,
    Values,
    label_of,
    rational,
    sympy_number,
    whole_number,
)


class Categorical(mt.Family):
    """P(X = the i-th level) = probabilities[i].

    ``categorical(levels=3)`` is on 0, 1 and 2, and ``levels`` may also list numbers or text.
    Without it, a fit takes the labels that it finds in the data.

    >>> categorical(levels=[1, 5]).moment(1)
    5 - 4*probabilities[0]
    """

    aliases = ("multinoulli", "nominal")

    def __init__(self, levels: Levels) -> None:
        self.levels = levels
        self.domains = {"probabilities": Probabilities(len(levels.labels))}
        self.support = (Support.of_levels(levels),)
        self.has_moments = bool(levels.labels)
        self.offers = frozenset({"logpdf", "cdf", "sample"} if levels.labels else ())

    def __repr__(self) -> str:
        labels = self.levels.labels
        if labels == _numbered(len(labels)).labels:
            return f"categorical(levels={len(labels)})" if labels else "categorical"
        written = map(_quoted, labels) if self.levels.has_text else labels
        return f"categorical(levels=[{', '.join(written)}])"

    def __call__(self, /, **settings: object) -> mt.Family:
        """Give the ``levels``: how many there are, or a list of them."""
        if "levels" in settings:
            return Categorical(_levels(settings.pop("levels")))(**settings)
        if not self.levels.labels and isinstance(given := settings.get("probabilities"), Iterable):
            return self(levels=len(list(given)), **settings)
        return super().__call__(**settings)

    def with_levels(self, levels: Sequence[Levels | None]) -> mt.Family:
        return self if levels[0] in (None, self.levels) else Categorical(levels[0] or Levels())

    def _expectation(self, images: Sequence[Any], free: Sequence[Any]) -> Any:
        """Of the image of each level, where the last has the probability that is left."""
        if not self.has_moments:
            raise mt.FamilyError("give the levels of a categorical, as in categorical(levels=3)")
        return sum(p * (x - images[-1]) for p, x in zip(free, images, strict=False)) + images[-1]

    def derive_moment(self, index: Index) -> Polynomial:
        powers = [rational(x) ** index[0] for x in self.levels.points]
        return self.ring.constant(0) + self._expectation(powers, self.ring.gens())  # type: ignore[no-any-return]

    def cgf(self, t: sympy.Symbol) -> sympy.Expr | None:
        images = [sympy.exp(sympy_number(rational(x)) * t) for x in self.levels.points]
        return sympy.log(self._expectation(images, self.parameters)) if images else None

    @cached_property
    def _points(self) -> Array:
        return np.array(self.levels.points)

    def spread(self, values: Values) -> tuple[Array, Array]:
        p = np.asarray(values["probabilities"])
        mean = (p @ self._points)[..., None]
        return mean, (p * (self._points - mean) ** 2).sum(axis=-1, keepdims=True)

    def logpdf(self, x: Array, values: Values) -> Array:
        p, positions = np.asarray(values["probabilities"]), self.levels.positions(x)
        chosen = p[positions] if p.ndim == 1 else np.vecdot(p, np.eye(p.shape[-1])[positions])
        with np.errstate(divide="ignore"):
            logs = np.log(np.maximum(chosen, 0) * (positions >= 0))
        return np.where(np.isnan(x), np.nan, logs)

    def derivatives(self, x: Array, values: Values) -> Derivatives:
        """The density is linear in the probabilities, so its log bends by −slope²."""
        logs, each = self.logpdf(x, values), np.eye(len(self._points))[self.levels.positions(x)]
        slopes = (each[..., :-1] - each[..., -1:]) * np.exp(-np.maximum(logs, -300))[..., None]
        return Derivatives(
            logs, list(np.moveaxis(slopes, -1, 0)), lambda w: -(slopes * w[..., None]).mT @ slopes
        )

    def cdf(self, x: Array, values: Values) -> Array:
        below = np.vecdot(values["probabilities"], self._points <= np.asarray(x)[..., None])
        return np.where(np.isnan(x), np.nan, np.minimum(below, 1))

    def sample(self, rng: np.random.Generator, n: int, values: Values) -> Array:
        p = np.asarray(values["probabilities"])
        if p.ndim == 2:
            passed = rng.random(n) > p.cumsum(axis=1)[:, :-1].T
            return np.asarray(self._points[passed.sum(axis=0)])
        return rng.choice(self._points, n, p=p / p.sum())

    def to_scipy(self, values: Values) -> Any:
        from scipy.stats import rv_discrete

        return rv_discrete(values=(self._points, values["probabilities"]))()


def _numbered(count: int) -> Levels:
    return Levels(tuple(map(str, range(count))))


def _levels(given: object) -> Levels:
    if isinstance(given, str) or not isinstance(given, Iterable):
        return _numbered(whole_number("levels", given, 1, LEVELS))
    cells = list(given)
    whole_number("the number of levels", len(cells), 1, LEVELS)
    labels = tuple(filter(None, map(label_of, cells)))
    if len(set(labels)) < len(cells):
        raise mt.FamilyError("categorical: the levels must differ, and none may be empty")
    return Levels(labels)


def _quoted(label: str) -> str:
    """A bracket that is left open would count towards the limit on a specification's depth."""
    text = repr(label)
    if sum(map(label.count, "([{")) == sum(map(label.count, ")]}")) <= 1:
        return text
    return text.translate({ord(bracket): f"\\x{ord(bracket):x}" for bracket in "()[]{}"})


categorical = Categorical(Levels())

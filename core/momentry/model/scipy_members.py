"""Any univariate member as a frozen distribution of scipy.stats, by subclassing."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import stats

from momentry.model.density.averages import expectation
from momentry.model.density.integrated import tail_index
from momentry.numeric.compiled import Compiled
from momentry.numeric.ndarrays import Array

if TYPE_CHECKING:
    from momentry.model.distribution import Distribution

    # scipy's stubs describe its own distributions, whose hooks take shape parameters.
    Continuous = Any
    Discrete = Any
else:
    Continuous, Discrete = stats.rv_continuous, stats.rv_discrete


class _Hooks:
    """What both kinds share. scipy's general moments and `expect` miss atoms and far components."""

    def __init__(self, member: "Distribution", **settings: Any) -> None:
        self.member = member
        super().__init__(**settings)

    def _updated_ctor_param(self) -> dict[str, Any]:
        """scipy freezes a distribution by making another from these."""
        return {**super()._updated_ctor_param(), "member": self.member}  # type: ignore[misc]

    def _cdf(self, x: Array) -> Any:
        return self.member.cdf(x)

    def _logcdf(self, x: Array) -> Any:
        return self.member.logcdf(x)

    def _sf(self, x: Array) -> Any:
        return self.member.sf(x)

    def _logsf(self, x: Array) -> Any:
        return self.member.logsf(x)

    def _ppf(self, q: Array) -> Any:
        return self.member.ppf(q)

    def _isf(self, q: Array) -> Any:
        return self.member.isf(q)

    def _rvs(self, size: tuple[int, ...], random_state: Any) -> Array:
        # Bytes are what both a RandomState and a Generator can give.
        rng = np.random.default_rng(int.from_bytes(random_state.bytes(16)))
        member = self.member
        return member.family.sample(rng, int(np.prod(size)), member.params).reshape(size)

    def _stats(self, moments: str = "mv") -> tuple[Any, ...]:
        skew = self._standard_cumulant(3) if "s" in moments else None
        excess = self._standard_cumulant(4) if "k" in moments else None
        return self.member.mean, self.member.variance, skew, excess

    @np.errstate(all="ignore")
    def _standard_cumulant(self, order: int) -> float:
        """Of order 3 or 4."""
        member, family, sd = self.member, self.member.family, np.sqrt(self.member.variance)
        if not 0 < sd < np.inf:
            return np.nan
        if family.has_moments:
            cumulant = Compiled([family.general_cumulant((order,))])(family.pack(member.params))
            return float(cumulant[0] / sd**order)
        return self._moment(order, member.mean, sd) - 3 * (order == 4)

    def _munp(self, n: int) -> float:
        return self._moment(int(n), 0.0, 1.0)

    @np.errstate(all="ignore")
    def _moment(self, order: int, centre: float, unit: float) -> float:
        """Infinite where one tail is too heavy, and nan where two such have opposite signs."""
        member = self.member
        endless = [
            side**order * np.inf
            for weight, part in member.components
            for side in (-1, 1)
            if weight > 0 and not part.family.has_moments
            if tail_index(part.family, part.params, side)[0] <= order + 1e-9
        ]
        if endless:
            return float(sum(endless))
        return expectation(member.family, member.params, lambda x: ((x - centre) / unit) ** order)

    def _expect(
        self,
        function: Callable[[float], float] | None,
        loc: float,
        scale: float,
        ends: tuple[float | None, float | None],
        conditional: bool,
    ) -> float:
        member = self.member
        if function is None and ends == (None, None):
            return float(loc + scale * member.mean)
        each = np.vectorize(function or float, otypes=[float])
        low, high = (
            side * np.inf if end is None else (end - loc) / scale
            for side, end in zip((-1, 1), ends, strict=True)
        )

        def mean_of(own: Callable[[Array], Array]) -> float:
            return expectation(member.family, member.params, own, low, high)

        total = mean_of(lambda x: each(loc + scale * x))
        mass = mean_of(np.ones_like) if conditional else 1.0
        return total / mass if mass else np.nan


class OnTheLine(_Hooks, Continuous):  # type: ignore[misc]
    """At an atom its ``pdf`` is the mass there."""

    def _pdf(self, x: Array) -> Any:
        return self.member.pdf(x)

    def _logpdf(self, x: Array) -> Any:
        return self.member.logpdf(x)

    def expect(
        self,
        func: Callable[[float], float] | None = None,
        args: tuple[()] = (),
        loc: float = 0,
        scale: float = 1,
        lb: float | None = None,
        ub: float | None = None,
        conditional: bool = False,
        **accuracy: Any,
    ) -> float:
        """As scipy's. It chooses its own accuracy, so the settings for that are not used."""
        return self._expect(func, loc, scale, (lb, ub), conditional)


class OnWholeNumbers(_Hooks, Discrete):  # type: ignore[misc]
    def __new__(cls, *_: Any, **__: Any) -> "OnWholeNumbers":
        """That of `rv_discrete` takes no further argument."""
        return object.__new__(cls)

    def _pmf(self, k: Array) -> Any:
        return self.member.pdf(k)

    def _logpmf(self, k: Array) -> Any:
        return self.member.logpdf(k)

    def expect(
        self,
        func: Callable[[float], float] | None = None,
        args: tuple[()] = (),
        loc: float = 0,
        lb: float | None = None,
        ub: float | None = None,
        conditional: bool = False,
        **accuracy: Any,
    ) -> float:
        """As scipy's. It chooses its own accuracy, so the settings for that are not used."""
        return self._expect(func, loc, 1.0, (lb, ub), conditional)


def frozen(member: "Distribution") -> Any:
    family, support = member.family, member.family.support[0]
    low, high = map(float, family.ends(member.params))
    if support.is_whole:
        return OnWholeNumbers(member, a=low, b=high, name="momentry")()
    # scipy takes the distribution function to be 0 at the lower end, where there may be an atom.
    low = np.nextafter(low, -np.inf) if support.has_atoms else low
    return OnTheLine(member, a=low, b=high, name="momentry")()

"""An `Estimate`, as the report takes it, with the facts that bear on its trust."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from momentry.data.samples.sample import Sample, Shown
from momentry.estimate.inference.covariance import Uncertainty
from momentry.estimate.inference.design import Design
from momentry.estimate.search.maxima import Maximum
from momentry.model.family import Family
from momentry.model.parts import Part
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: The methods that maximise over the rows, and whose intervals follow that objective.
BY_ROWS = ("likelihood", "spacings")


@dataclass(frozen=True, kw_only=True)
class Flaws:
    """Components are given by their positions, from 0."""

    collapsed: tuple[int, ...] = ()
    redundant: tuple[int, ...] = ()
    small: tuple[int, ...] = ()
    #: Two components that differ by little more than chance.
    indistinct: tuple[int, int] | None = None
    #: The parameters that run to an end of their domain, with that end.
    limits: Mapping[str, float] = field(default_factory=dict)
    #: The coefficients that the likelihood leaves open, so that no resample tells their errors.
    undetermined: tuple[str, ...] = ()
    #: The parameters at which the support ends.
    edges: tuple[str, ...] = ()
    #: Where they move an end that is not regular: α, for a density like distance^(α − 1) there.
    end_order: float | None = None
    #: Such an end had no maximum short of some rows, which were therefore taken as censored.
    censored_at_end: bool = False
    converged: bool = True
    #: No member gave every row a positive density, so that moments had to serve.
    impossible_rows: bool = False
    #: The likelihood was asked for, but the generator gave no density that can be vouched for.
    no_density: bool = False
    #: The moment equations have no admissible solution: for certain if true, and else as searched.
    unsolvable: bool | None = None
    #: How far a summary of the data may have moved the log-likelihood, where that matters.
    summary_error: float | None = None
    #: The estimate is not refined, and its standard errors take each row's class as known.
    classes_assumed: bool = False
    #: The relative error of the standard errors, where they come from differences.
    derivative_error: float = 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimate:
    """``sample`` is kept where it is of bounded size, for all that is computed on demand.

    An estimate that was put together from those of its ``parts`` has its flaws and samples there.
    """

    family: Family
    params: dict[str, Any]
    stderr: Uncertainty
    method: str
    df: int
    log_likelihood: float | None
    n: float | None
    sample: Sample | None = None
    shown: Shown | None = None
    columns: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    fractional: bool = False
    #: Only for a survey.
    design: Design | None = None
    #: For a survey that was fitted in parts: its rows, by which their estimates are correlated.
    joint_rows: Table | None = None
    flaws: Flaws = Flaws()
    #: Members near other maxima, each with its log-likelihood less the estimate's.
    rivals: tuple[Maximum[dict[str, Any]], ...] = ()
    parts: tuple[tuple[Part, "Estimate"], ...] = ()
    resamples: dict[str, Array] | None = None
    anchor: Array | None = None
    #: Whether it came first in a ranking.
    is_winner: bool = False
    #: Whether, as that, it has the most components that were tried.
    is_cut_short: bool = False
    #: Whether it is an alternative, below the highest maximum.
    is_rival: bool = False
    #: What ICL adds to BIC, in a ranking by that.
    overlap: float | None = None

    @property
    def collapsed(self) -> bool:
        return any(flaws.collapsed for flaws in self.all_flaws())

    def all_flaws(self) -> list[Flaws]:
        return [self.flaws, *(flaws for _, part in self.parts for flaws in part.all_flaws())]

    def named(self, inner: list[Mapping[str, Any]]) -> dict[str, Any]:
        """Values for each of the parts, under the names that they have here."""
        pairs = zip(self.parts, inner, strict=True)
        values = {part.names[name]: v for (part, _), own in pairs for name, v in own.items()}
        return {name: values[name] for name in self.family.names}

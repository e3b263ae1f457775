"""How the values are taken: as counts, measurements or labels; with what step, atoms and sign."""

from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from momentry.data.samples import grids
from momentry.data.samples.exact_rows import Rows
from momentry.data.samples.observations import Observations
from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Sample
from momentry.errors import DataError
from momentry.estimate.engine import Data
from momentry.reading.source import Source, in_memory
from momentry.reading.table import Table
from momentry.wording import listed

#: Whole numbers can be counts if half of the rows lie this near to the next one.
_CROWDED = 2
#: They look like counts if, zeros aside, the least and the median are no larger than these.
_SMALL_LEAST, _SMALL_MEDIAN = 10, 100
#: The lead in BIC by which counts beat measurements, or measurements counts, against their looks.
#: A family of counts leads by about log n if the spread is tied to the mean, and else by nothing.
_LEAD_OF_COUNTS, _LEAD_OF_MEASUREMENTS = 1.0, 10.0
#: A step matters to tied values if their deviation is under so many, or each has so many rows.
_FEW_STEPS, _MANY_TIES = 10, 3
#: With more distinct values, a density times the step is as good as its mass over one.
_MOST_VALUES = 600
#: With fewer, and no ties, a step may be chance.
_FEW_VALUES = 5
#: Several columns hold labels if each has at most so many values, and half of them so many.
MOST_LEVELS, _USUAL_LEVELS = 10, 3
#: The totals of rounded shares have under this share of the variance that independent columns give.
_LEFT_IN_TOTALS = 0.05


class Kind(Enum):
    COUNTS, MEASUREMENTS, LABELS = "counts", "measurements", "labels"
    SHARES, PARTS = "shares of one total", "counts out of one total"


@dataclass(frozen=True, eq=False, kw_only=True)
class Treatment:
    """One way to take the values. ``data`` is what the candidates are fitted to."""

    kind: Kind
    data: Data
    #: The values that get an atom, each with its share of the rows; and the data without them.
    atoms: tuple[tuple[float, float], ...] = ()
    rest: Data | None = None
    #: The step of the values, and whether ``data`` holds them as rounded to it.
    step: float | None = None
    is_rounded: bool = False
    #: For one column, the rows that are on no atom, before any rounding.
    seen: Observations | None = None
    #: Values below this are impossible, as losses below 0 are.
    floor: float = -np.inf
    #: The lead in BIC that it needs over an earlier treatment.
    lead_needed: float = 0.0

    @property
    def described(self) -> str:
        """A phrase that follows "taken as"."""
        text = self.kind.value
        if self.kind is Kind.MEASUREMENTS:
            text = "positive " * (self.floor > -np.inf) + text
        if self.step is not None:
            text += f" rounded to {self.step:g}" + " (too fine to matter)" * (not self.is_rounded)
        if self.atoms:
            text += f", beside exact values of {listed([f'{at:g}' for at, _ in self.atoms])}"
        return text


def treatments(data: Data) -> list[Treatment]:
    """The ways to take data for which no candidates are named, the likeliest first."""
    table = data.table if isinstance(data, Source) else None
    if table is not None and (any(table.labels) or _has_few_levels(table)):
        return [Treatment(kind=Kind.LABELS, data=data)]
    if (given := grids.observations_of(data)) is None:
        return [Treatment(kind=_kind_of_rows(table), data=data)]
    counts = Treatment(kind=Kind.COUNTS, data=data, seen=given)
    measurements = _as_measurements(data, given)
    if len(given.table) == 1 and not (given.conditions or grids.are_whole(given)):
        raise DataError("the rows are all the same, and so show no distribution to choose")
    if not (given.low > -np.inf).any() or not (given.high < np.inf).any():
        raise DataError("every row is censored on one side, so they show no distribution to choose")
    if not grids.are_whole(given) or (isinstance(data, Sample) and data.blurred):
        return [measurements]
    if not (exact := grids.exact_values(given)):
        return [measurements, replace(counts, lead_needed=np.inf)]
    if given.conditions:
        return [counts, replace(measurements, lead_needed=np.inf)]
    others = exact.taking(exact.x != 0)
    if len(exact) > 1 and (grids.step_of(exact.x) != 1 or not _are_crowded(others)):
        return [measurements]
    is_small = not others or (0 < others.x[0] <= _SMALL_LEAST and _median(others) <= _SMALL_MEDIAN)
    if len(exact) == 1 or (is_small and len(others) < len(exact)):
        return [counts, replace(measurements, lead_needed=np.inf)]
    if (given.low < given.high).any():
        return [measurements]
    if is_small:
        return [counts, replace(measurements, lead_needed=_LEAD_OF_MEASUREMENTS)]
    return [measurements, replace(counts, lead_needed=_LEAD_OF_COUNTS)]


def _kind_of_rows(table: Table | None) -> Kind:
    """In several columns. Shares may have been rounded, to a hundredth of 1 or of 100."""
    if table is None or not ((x := table.absolute().values) >= 0).all():
        return Kind.MEASUREMENTS
    totals = x.sum(axis=1)
    is_one_total = np.ptp(totals) <= 1e-6 * totals[0] and np.ptp(x, axis=0).all()
    are_rounded = any(np.abs(totals / whole - 1).max() <= 0.0051 * table.dim for whole in (1, 100))
    are_rounded = are_rounded and totals.var() < _LEFT_IN_TOTALS * x.var(axis=0).sum()
    if is_one_total and not (x % 1).any() and not (are_rounded and x.all()):
        return Kind.PARTS
    return Kind.SHARES if (is_one_total or are_rounded) and x.all() else Kind.MEASUREMENTS


def _has_few_levels(table: Table) -> bool:
    """Whether several columns of whole numbers are codes for answers, such as 0 and 1."""
    if table.dim == 1 or (table.values % 1 > 0).any():
        return False
    levels = [len(np.unique(x[~np.isnan(x)])) for x in table.values.T]
    return max(levels) <= MOST_LEVELS and bool(np.median(levels) <= _USUAL_LEVELS)


def _median(values: Table) -> float:
    return float(np.quantile(values.x, 0.5, weights=values.frequencies, method="inverted_cdf"))


def _are_crowded(values: Table) -> bool:
    """Whether all are small, or most rows tie with the next one, or nearly."""
    if np.abs(values.x).max(initial=0) <= _SMALL_LEAST:
        return True
    return bool(2 * (np.diff(values.x) > _CROWDED).sum() <= max(values.count, len(values)) - 1)


def _as_measurements(data: Data, given: Observations) -> Treatment:
    plain = Treatment(kind=Kind.MEASUREMENTS, data=data, seen=given, floor=_floor(data, given))
    if given.conditions or not (exact := grids.exact_values(given)):
        return plain
    step = grids.step_of(exact.x) if grids.has_exact_values(data) else None
    places = _atoms(exact, step, given, plain.floor)
    on_atom = (given.low == given.high) & np.isin(given.low, places)
    if on_atom.all():
        return plain
    seen = replace(given, table=given.table.taking(~on_atom))
    counts = (exact.frequencies @ (exact.x == at) for at in places)
    atoms = tuple((at, count / given.table.count) for at, count in zip(places, counts, strict=True))
    found, others = replace(plain, atoms=atoms, seen=seen), exact.taking(~np.isin(exact.x, places))
    if step is not None and _is_coarse(step, others):
        # Each cell's mass is divided by its width, so that the criteria stay those of densities.
        whole, rest = (
            replace(
                Observed.of(grids.rounded_to(step, own), data.columns, tuple(data.notes)),
                log_widths=others.count * np.log(step),
            )
            for own in (given, seen)
        )
        floor = min(found.floor, float(others.x[0]) - step / 2)
        found = replace(found, step=step, is_rounded=True, floor=floor)
        return replace(found, data=whole, rest=rest if atoms else None)
    return replace(
        found,
        rest=_without(data, seen, places) if atoms else None,
        step=step if len(exact) >= _FEW_VALUES else None,
    )


def _floor(data: Data, given: Observations) -> float:
    """0 for values that seem unable to be negative; or the end of the cell of a rounded 0."""
    low, high = given.low, given.high
    middles = np.where(low == -np.inf, high, np.where(high == np.inf, low, low / 2 + high / 2))
    unseen = given.truncated and (given.table.values[:, -2] == 0).all()
    if (middles < 0).any() or (high[low == -np.inf] <= 0).any() or unseen:
        return -np.inf
    if isinstance(data, Sample) and data.blurred:
        return -np.inf
    return float(low[low > -np.inf].min(initial=0))


def _atoms(exact: Table, step: float | None, given: Observations, floor: float) -> list[float]:
    """Of 0, and of 1 among proportions, those that hold more rows than rounding can explain."""
    x, counts = exact.x, exact.respondents
    is_coarse = step is not None and _is_coarse(step, exact.taking(x != 0))

    def stands_out(at: float, is_end: bool) -> bool:
        own = counts @ (x == at)
        if is_end and not is_coarse:
            return bool(own > 0)
        near = counts[(x != at) & (np.abs(x - at) < 1.5 * (step or 0))].max(initial=0)
        # Amid other values, a few rows tie by chance even where their neighbours are missing.
        return bool(own > near + (2 * np.sqrt(near) if is_end else 4 * np.sqrt(near + 1)))

    is_positive = floor > -np.inf
    are_shares = is_positive and given.high.max() == 1 and ((x > 0) & (x < 1)).any()
    return [at for at in ([0.0, 1.0] if are_shares else [0.0]) if stands_out(at, is_positive)]


def _is_coarse(step: float, values: Table) -> bool:
    """Whether the step is long enough to matter."""
    if not 1 < len(values) <= _MOST_VALUES or values.respondents.max() <= 1:
        return False
    steps = (values.x - values.x[0]) / step
    variance = np.cov(steps, aweights=values.frequencies, ddof=0)
    return bool(variance < _FEW_STEPS**2 or values.count >= _MANY_TIES * len(values))


def _without(data: Data, seen: Observations, places: list[float]) -> Data:
    """The data without their rows at these places. Those that are left are ``seen``."""
    if isinstance(data, Observed):
        return Observed.of(seen, data.columns)
    if isinstance(data, Rows):
        rows = data.absolute()
        return rows.reweighted(rows.points.frequencies * ~np.isin(rows.points.x, places))
    assert isinstance(data, Source) and data.table is not None
    table = data.table.absolute()
    return in_memory(table.taking(~np.isin(table.x, places)))


def beside_counts(data: Data) -> Treatment | None:
    """Measurements as masses, which can be ranked with counts; None unless they are whole."""
    given = grids.observations_of(data) if grids.has_exact_values(data) else None
    if given is None or not grids.are_whole(given):
        return None
    exact = grids.exact_values(given)
    step = grids.step_of(exact.x) or 1.0
    if given.conditions or (step == 1 and len(exact) > _MOST_VALUES):
        return Treatment(kind=Kind.MEASUREMENTS, data=data, step=step)
    rounded = Observed.of(grids.rounded_to(step, given, True), data.columns, tuple(data.notes))
    return Treatment(kind=Kind.MEASUREMENTS, data=rounded, step=step, is_rounded=True)

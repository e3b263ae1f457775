"""A fit as a record."""

import math
from collections.abc import Callable, Collection
from dataclasses import astuple, dataclass, replace
from functools import cached_property, partial
from typing import Any

from momentry.data.samples.bins import Bins
from momentry.data.samples.exact_rows import Rows, rows_of
from momentry.data.samples.observations import Observations
from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Sample, has_fractions
from momentry.estimate.calibration.confidence import Confidence
from momentry.estimate.calibration.matched_weights import matched_weights
from momentry.estimate.fitter import surface_at
from momentry.estimate.inference.derived import are_followed
from momentry.estimate.inference.design import Design
from momentry.estimate.inference.goodness import Cells, Test
from momentry.estimate.inference.held import is_on_labels
from momentry.estimate.inference.profile import Intervals, is_affordable, profile_intervals
from momentry.estimate.outcome import BY_ROWS
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table
from momentry.report.doubts import FitWarning
from momentry.report.findings import Findings, without_rows
from momentry.report.regression_fits import fit_class
from momentry.report.result import Fit
from momentry.report.storage.records import Record, family_record, floats, named_values, optional
from momentry.report.storage.saved_designs import design_record, read_design
from momentry.report.storage.saved_observations import observations_record, read_observations

#: Raised whenever the record gains a field that an earlier release could not read.
VERSION = 4

#: What an earlier record means by the fields that it lacks.
_EARLIER: Record = {
    "warning_codes": None,
    "alternatives": [],
    "profiles": {},
    "irregular": None,
    "calibrated": False,
    "summary_is_data": None,
    "observations": None,
    "correlations": None,
    "overlap": None,
    "design": None,
    "matched_weights": None,
}


def fit_record(fit: Fit, nested: bool = False) -> Record:
    """A ``nested`` one, for an alternative, leaves out what it shares with the fit that has it."""
    table = fit.summary if isinstance(fit.summary, Table) else None
    bins = fit.summary if isinstance(fit.summary, Bins) else None
    own = {
        "params": fit.params,
        "stderr": dict(fit.stderr),
        "log_likelihood": fit.log_likelihood,
        "warnings": fit.warnings,
        "warning_codes": [warning.code for warning in fit.warnings],
        "goodness": list(map(astuple, fit.goodness)),
        "expected": fit.findings.expected,
        "profiles": fit.findings.usual_profiles,
        "irregular": sorted(fit.findings.irregular),
        "calibrated": fit.findings.confidence is not None,
        "alternatives": [
            fit_record(other, nested=True) for other in fit.alternatives if not nested
        ],
        "correlations": fit.findings.correlations,
        "resamples": fit.resamples,
        "anchor": fit.anchor,
        "radius": fit.radius,
        "collapsed": fit.collapsed,
        "converged": fit.converged,
        "overlap": fit.overlap,
        "design": optional(design_record, fit.design),
        "matched_weights": None if nested else _matched_weights(fit),
    }
    if nested:
        return own
    return (
        family_record(fit.family)
        | own
        | {
            "n": fit.n,
            "method": fit.method,
            "df": fit.df,
            "columns": fit.columns,
            "moment_solutions": fit.moment_solutions,
            "moment_solutions_complete": fit.moment_solutions_complete,
            "points": None if table is None else [table.values, table.frequencies],
            "bins": None if bins is None else [bins.low, bins.high, bins.counts],
            "observations": observations_record(fit.summary)
            if isinstance(fit.summary, Observations)
            else None,
            "summary_is_data": fit.findings.summary_is_data,
        }
    )


def _matched_weights(fit: Fit) -> Array | None:
    """For a summary that is not the data, where the fit's own intervals use the rows."""
    findings, rows = fit.findings, fit.findings.rows
    if isinstance(findings, _Stored):
        return findings.record["matched_weights"]  # type: ignore[no-any-return]
    if rows is None or findings.summary_is_data or fit.collapsed or fit.resamples is not None:
        return None
    if fit.family.dim > 1 or rows.covariates or not isinstance(fit.summary, Table | Observations):
        return None
    if findings.confidence is None and not are_followed(fit.family, rows, fit.stderr):
        return None
    return matched_weights(fit.distribution, rows, fit.summary)


@dataclass(eq=False)
class _Stored(Findings):
    """The ``sample`` is the data themselves, or their summary under its matched weights."""

    family: Family
    params: dict[str, Any]
    method: str
    sample: Sample | None
    record: Record
    find: Callable[[str], Family]
    design: Design | None

    @cached_property
    def correlations(self) -> Array | None:
        size, found = self.family.size, self.record["correlations"]
        return None if found is None else floats(found).reshape(size, size)

    @cached_property
    def rows(self) -> Sample | None:
        if self.sample is None or self.method not in BY_ROWS:
            return None
        return self.sample if self.sample.incomplete else self.sample.under(self.family)

    @cached_property
    def warnings(self) -> list[FitWarning]:
        texts = self.record["warnings"]
        codes = self.record["warning_codes"] or ["unclassified"] * len(texts)
        return [FitWarning(code, text) for code, text in zip(codes, texts, strict=True)]

    @cached_property
    def goodness(self) -> list[Test]:
        return [Test(name, float(x), df, float(p)) for name, x, df, p in self.record["goodness"]]

    @cached_property
    def expected(self) -> Cells:
        return [(float(a), float(b), float(c), float(d)) for a, b, c, d in self.record["expected"]]

    @cached_property
    def solutions(self) -> tuple[list[dict[str, Any]], bool]:
        found = list(map(named_values, self.record["moment_solutions"]))
        return found, self.record["moment_solutions_complete"]

    @cached_property
    def alternatives(self) -> list[Fit]:
        common: Record = self.record | {"alternatives": []}
        return [
            read_fit(common | other, self.family, self.find)
            for other in self.record["alternatives"]
        ]

    @cached_property
    def usual_profiles(self) -> Intervals:
        pairs = self.record["profiles"].items()
        return {name: (float(low), float(high)) for name, (low, high) in pairs}

    @property
    def is_on_labels(self) -> bool:
        return is_on_labels(self.family)

    @property
    def irregular(self) -> frozenset[str]:
        names = self.record["irregular"]
        return frozenset(self.usual_profiles if names is None else names)

    @cached_property
    def confidence(self) -> Confidence | None:
        if self.rows is None or not self.record["calibrated"]:
            return None
        stderr, rivals = (
            named_values(self.record["stderr"]),
            [fit.params for fit in self.alternatives],
        )
        rows = self.rows.effective(self.design.weighting_effect) if self.design else self.rows
        return Confidence(self.family, rows, self.params, stderr, rivals, self.design)

    @property
    def summary_is_data(self) -> bool:
        return bool(self.record["summary_is_data"])

    def profile(self, names: Collection[str], level: float, unasked: bool = False) -> Intervals:
        if self.rows is None or not (unasked or self.summary_is_data):
            return without_rows(self.method, unasked)
        if unasked and not is_affordable(self.record["df"], self.rows, len(names)):
            return {}
        return profile_intervals(
            surface_at(self.family, self.rows, self.params), names, level, self.design
        )


def _is_data(table: Table | None, family: Family, params: dict[str, Any], record: Record) -> bool:
    """Format 1 does not say, but only the data have whole frequencies and the fit's likelihood."""
    if table is None or record["log_likelihood"] is None or has_fractions(table):
        return False
    height = float(family.logpdf(table.x, params) @ table.frequencies)
    return table.count == record["n"] and math.isclose(height, record["log_likelihood"])


def _reweighted(summary: Table | Observations, weights: Array) -> Sample:
    """The weights stand for whole rows, and are no fractional frequencies."""
    if isinstance(summary, Table):
        found: Sample = Rows.of_table(Table(summary.values, weights.reshape(len(summary))))
    else:
        table = Table(summary.table.values, weights.reshape(len(summary.table)))
        found = Observed.of(replace(summary, table=table))
    return replace(found, fractional=False)


def read_fit(record: Record, family: Family, find: Callable[[str], Family]) -> Fit:
    """``find`` gives the family of any other specification in the record."""
    record = _EARLIER | record
    bins = optional(lambda b: Bins(floats(b[0]), floats(b[1]), floats(b[2])), record["bins"])
    table = optional(lambda p: Table(floats(p[0]), floats(p[1])), record["points"])
    observed = optional(partial(read_observations, find=find), record["observations"])
    params = named_values(record["params"])
    if record["summary_is_data"] is None:
        record["summary_is_data"] = bool(bins) or _is_data(table, family, params, record)
    sample: Sample | None = None
    if record["summary_is_data"]:
        rows = Observations.of_bins(bins) if bins else observed
        sample = (
            Observed.of(rows) if rows else rows_of(table) if table.dim > 1 else Rows.of_table(table)
        )
    elif (weights := optional(floats, record["matched_weights"])) is not None:
        sample = _reweighted(observed or table, weights)
    design = optional(partial(read_design, size=family.size), record["design"])
    findings = _Stored(family, params, record["method"], sample, record, find, design)
    # Read every part now, so that a damaged file is refused as it is loaded.
    for part in (
        "warnings",
        "goodness",
        "expected",
        "solutions",
        "alternatives",
        "usual_profiles",
        "irregular",
        "correlations",
    ):
        getattr(findings, part)
    return fit_class(family)(
        family=family,
        params=params,
        stderr=named_values(record["stderr"]),
        log_likelihood=optional(float, record["log_likelihood"]),
        n=record["n"],
        method=record["method"],
        df=record["df"],
        find=findings.itself,
        columns=tuple(record["columns"]),
        summary=bins or observed or table,
        resamples=optional(named_values, record["resamples"]),
        anchor=optional(floats, record["anchor"]),
        radius=optional(float, record["radius"]),
        collapsed=record["collapsed"],
        converged=record["converged"],
        overlap=optional(float, record["overlap"]),
        design=design,
    )

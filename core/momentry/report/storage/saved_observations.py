"""Censored, truncated and otherwise observed rows, as part of a fit's record."""

from collections.abc import Callable
from dataclasses import asdict

from momentry.data.samples.conditions import Condition, Errors, Exposure, Known
from momentry.data.samples.linked_rows import Covariates
from momentry.data.samples.observations import Observations
from momentry.model.family import Family
from momentry.reading.table import Table
from momentry.report.storage.records import Record, floats, read_covariates

_PLAIN: dict[str, Callable[[], Condition]] = {kind.argument: kind for kind in (Errors, Exposure)}


def _condition_record(condition: Condition) -> Record:
    own = {"kind": condition.argument}
    if isinstance(condition, Covariates):
        return own | {"covariates": list(map(asdict, condition.covariates))}
    if isinstance(condition, Known):
        return own | {
            "names": condition.names,
            "family": repr(condition.free),
            "typical": condition.typical,
        }
    return own


def _read_condition(record: Record, find: Callable[[str], Family]) -> Condition:
    if record["kind"] == Known.argument:
        return Known(tuple(record["names"]), find(record["family"]), tuple(record["typical"]))
    if record["kind"] == Covariates.argument:
        return Covariates(read_covariates(record["covariates"]))
    return _PLAIN[record["kind"]]()


def observations_record(given: Observations) -> Record:
    return {
        "rows": given.table.values,
        "frequencies": given.table.frequencies,
        "conditions": list(map(_condition_record, given.conditions)),
        "truncated": given.truncated,
        "grouped": given.grouped,
        "remarks": given.remarks,
    } | ({"names": given.names} if given.names else {})


def read_observations(record: Record, find: Callable[[str], Family]) -> Observations:
    """``find`` gives the family of a specification."""
    conditions = tuple(_read_condition(own, find) for own in record["conditions"])
    width = 3 + sum(condition.width for condition in conditions) + 2 * record["truncated"]
    frequencies = floats(record["frequencies"])
    return Observations(
        table=Table(floats(record["rows"]).reshape(len(frequencies), width), frequencies),
        conditions=conditions,
        truncated=record["truncated"],
        grouped=record["grouped"],
        remarks=tuple(map(str, record["remarks"])),
        names=tuple((float(x), float(sd), str(name)) for x, sd, name in record.get("names", ())),
    )

"""What the records of all kinds share."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from momentry.model.covariates import Covariate
from momentry.model.distribution import plain
from momentry.model.family import Family
from momentry.model.regression import Regression
from momentry.numeric.ndarrays import Array

Record = dict[str, Any]


def as_json(value: Any, special: Callable[[float], Any] = str) -> Any:
    """Plain JSON values. JSON has no nan or infinity, so ``special`` says what stands for them."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else as_json(value.tolist(), special)
    if isinstance(value, Mapping):
        return {key: as_json(item, special) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item, special) for item in value]
    return special(value) if isinstance(value, float) and not np.isfinite(value) else value


def floats(value: Any) -> Array:
    return np.array(value, dtype=float)


def optional(read: Callable[[Any], Any], value: Any) -> Any:
    return None if value is None else read(value)


def named_values(record: Record) -> dict[str, Any]:
    return plain({name: floats(value) for name, value in record.items()})


def family_record(family: Family) -> Record:
    record: Record = {"family": repr(family.unlinked), "names": family.unlinked.names}
    if isinstance(family, Regression):
        record |= {"covariates": list(map(asdict, family.covariates)), "links": family.links}
    return record


def read_covariates(records: list[Record]) -> tuple[Covariate, ...]:
    return tuple(
        Covariate(
            str(own["name"]),
            optional(tuple, own["labels"]),
            float(own["typical"]),
            (float(own["span"][0]), float(own["span"][1])),
        )
        for own in records
    )


def with_links(record: Record, family: Family) -> Family:
    """The family of a record, from that of its specification."""
    if not record.get("links"):
        return family
    links = {name: tuple(map(int, link)) for name, link in record["links"].items()}
    return Regression(family, read_covariates(record["covariates"]), links)

"""Fits, rankings, sketches and counts as versioned JSON. docs/formats.md describes the files."""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from momentry import limits
from momentry.api.counting import provers
from momentry.data.summaries.sketch import Sketch
from momentry.errors import DataError, MomentryError
from momentry.identifiability.count import Count
from momentry.model.family import Family
from momentry.registry.discovery import BUILT_IN
from momentry.registry.providers import provided_by, providers_of
from momentry.registry.specification import parse
from momentry.report.fits import Fits
from momentry.report.ranking import Ranking
from momentry.report.result import Fit
from momentry.report.storage import (
    saved_counts,
    saved_fits,
    saved_rankings,
    saved_sketches,
    saved_tables,
)
from momentry.report.storage.records import Record, as_json, family_record, with_links
from momentry.report.writing import check_json_name, replacing

#: In formats 1 to 3, these names always mean a built-in.
_ALWAYS_BUILT_IN = {
    *("affine", "bernoulli", "binomial", "chi_squared", "convolution", "exponential", "gamma"),
    *("gaussian", "geometric", "inverse_gaussian", "laplace", "mixture", "negative_binomial"),
    *("point", "poisson", "product", "uniform"),
}
#: These do so if the record lists them as ``fallbacks``, and no other name does.
_BUILT_IN_IF_LISTED = {
    *("beta", "beta_binomial", "categorical", "compound", "exp", "gumbel", "logistic"),
    *("loglogistic", "lognormal", "lomax", "pareto", "rayleigh", "reciprocal", "student_t"),
    "weibull",
}


class _Kind(NamedTuple):
    """A class that can be saved, and the newest version of its record."""

    cls: type
    version: int
    write: Callable[[Any], Record]
    read: Callable[[Record, int], Any]


_KINDS = {
    "fit": _Kind(
        Fit,
        saved_fits.VERSION,
        saved_fits.fit_record,
        lambda record, version: _fit(record, version),
    ),
    "ranking": _Kind(
        Ranking,
        saved_rankings.VERSION,
        lambda ranking: saved_rankings.ranking_record(
            ranking, lambda fit: saved_fits.fit_record(fit) | _described(fit.family), _described
        ),
        lambda record, version: saved_rankings.read_ranking(
            record, partial(_fit, version=version), partial(_family, version=version)
        ),
    ),
    "fits": _Kind(
        Fits,
        saved_tables.VERSION,
        lambda fits: saved_tables.table_record(fits, _described),
        lambda record, version: saved_tables.read_table(record, partial(_family, version=version)),
    ),
    "sketch": _Kind(
        Sketch,
        saved_sketches.VERSION,
        saved_sketches.sketch_record,
        lambda record, _: saved_sketches.read_sketch(record),
    ),
    "count": _Kind(
        Count,
        saved_counts.VERSION,
        saved_counts.count_record,
        lambda record, version: saved_counts.read_count(
            record, _family(record, version), provers()
        ),
    ),
}


def save(result: Fit | Ranking | Fits | Sketch | Count, path: str | os.PathLike[str]) -> None:
    """Write a result to a file. An earlier file of that name survives any failure.

    Parameters
    ----------
    result
        A `Fit`, `Ranking`, `Fits`, `Sketch` or `Count`.
    path
        The JSON file to write.
    """
    check_json_name(path)
    if isinstance(result, Ranking) and not result:
        raise DataError("the ranking holds no fit")
    for kind, (cls, version, write, _) in _KINDS.items():
        if isinstance(result, cls):
            record: Record = {"format": "momentry", "format_version": version, "kind": kind}
            if isinstance(result, Fit | Count):
                record["providers"] = providers_of(result.family.unlinked)
            text = json.dumps(as_json(record | write(result)), allow_nan=False)
            with replacing(path) as file:
                file.write(text + "\n")
            return
    raise DataError(
        f"fits, rankings, sketches and counts can be saved, and not a {type(result).__name__}"
    )


def load(path: str | os.PathLike[str]) -> Any:
    """What `save` wrote. The file's family must be installed or registered.

    Parameters
    ----------
    path
        A file from this release or an earlier one.

    Returns
    -------
    Fit, Ranking, Fits, Sketch or Count
    """
    name = os.fspath(path)
    try:
        record = json.loads(Path(path).read_bytes())
        if not isinstance(record, dict) or record.get("format") != "momentry":
            raise DataError(f"{name} is not a file that momentry saved{_if_printed(record)}")
        kind, version = _KINDS.get(record["kind"]), record["format_version"]
        if kind is None or version not in range(1, kind.version + 1):
            raise DataError(
                f"{name} holds a {record['kind']} of format version {version}, which this release "
                "does not read; upgrade momentry"
            )
        return kind.read(record, version)
    except MomentryError:
        raise
    except OSError as error:
        raise DataError(f"cannot read {name}: {error.strerror}") from None
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as e:
        raise DataError(f"{name} is damaged, or is not JSON: {type(e).__name__}: {e}") from None


def _if_printed(record: Any) -> str:
    """Advice, if this looks like the output of --json."""
    first = record[0] if isinstance(record, list) and record else record
    is_printed = isinstance(first, dict) and first.keys() & {"family", "log_likelihood"}
    return ". What --json prints is for other programs; save with -o FILE" * bool(is_printed)


def _fit(record: Record, version: int) -> Fit:
    return saved_fits.read_fit(record, _family(record, version), _finder(record, version))


def _described(family: Family) -> Record:
    return family_record(family) | {"providers": providers_of(family)}


def _finder(record: Record, version: int) -> Callable[[str], Family]:
    """A specification that was saved may be long, as it lists the labels of each column."""
    providers = record["providers"] if version >= 4 else _earlier_providers(record)
    lookup = partial(provided_by, providers)
    return partial(parse, lookup=lookup, longest=limits.SAVED_SPECIFICATION_LENGTH)


def _earlier_providers(record: Record) -> dict[str, str]:
    """Formats 1 to 3 tell only which names are built in."""
    listed = _BUILT_IN_IF_LISTED & set(record.get("fallbacks", ()))
    return dict.fromkeys(_ALWAYS_BUILT_IN | listed, BUILT_IN)


def _family(record: Record, version: int) -> Family:
    family = _finder(record, version)(record["family"])
    if list(family.names) != record["names"]:
        raise DataError(
            f"the file's {family} has the parameters {', '.join(record['names'])}, and the "
            f"registered one has {', '.join(family.names)}"
        )
    return with_links(record, family)

"""Fits, sketches and counts as versioned JSON. docs/formats.md describes the files."""

import contextlib
import json
import os
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, astuple
from pathlib import Path
from typing import IO, Any

import numpy as np

from momentry.algebra.compiled import Array
from momentry.algebra.polynomials import from_sympy, to_sympy
from momentry.api.counting import provers
from momentry.api.families import family as find_family
from momentry.data.bins import Bins
from momentry.data.histogram import Histogram
from momentry.data.moments import Moments
from momentry.data.power_sums import indices_with_zero
from momentry.data.row_sample import RowSample
from momentry.data.sketch import Sketch
from momentry.data.table import Table
from momentry.errors import DataError, MomentryError
from momentry.estimate.result import Findings, Fit, Test, settled
from momentry.identifiability.count import Count, exact_witness, strongest
from momentry.identifiability.evidence import Evidence, decode, encode
from momentry.model.distribution import plain
from momentry.model.family import Family

FORMAT_VERSION = 1

Record = dict[str, Any]


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[str]]:
    """A file that takes the place of ``path`` only once it is complete."""
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="utf-8", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise DataError(f"cannot write {os.fspath(path)}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def as_json(value: Any, special: Callable[[float], Any] = str) -> Any:
    """Plain JSON values. JSON has no nan or infinity, so ``special`` says what stands for them."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else as_json(value.tolist(), special)
    if isinstance(value, Mapping):
        return {key: as_json(item, special) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item, special) for item in value]
    return special(value) if isinstance(value, float) and not np.isfinite(value) else value


def save(result: Fit | Sketch | Count, path: str | os.PathLike[str]) -> None:
    """Write a fit, a sketch or a count. An earlier file of that name survives any failure."""
    for kind, (cls, write, _) in _KINDS.items():
        if isinstance(result, cls):
            record = {"format": "momentry", "format_version": FORMAT_VERSION, "kind": kind}
            text = json.dumps(as_json(record | write(result)), allow_nan=False)
            with replacing(path) as file:
                file.write(text + "\n")
            return
    raise DataError(f"a fit, a sketch or a count can be saved, and not a {type(result).__name__}")


def load(path: str | os.PathLike[str]) -> Any:
    """What `save` wrote. The file's family must be installed or registered."""
    name = os.fspath(path)
    try:
        record = json.loads(Path(path).read_bytes())
        if not isinstance(record, dict) or record.get("format") != "momentry":
            raise DataError(f"{name} is not a file that momentry saved")
        if record["format_version"] != FORMAT_VERSION:
            raise DataError(
                f"{name} has format version {record['format_version']}, and this release reads "
                f"version {FORMAT_VERSION}; upgrade momentry"
            )
        return _KINDS[record["kind"]][2](record)
    except MomentryError:
        raise
    except OSError as error:
        raise DataError(f"cannot read {name}: {error.strerror}") from None
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as e:
        raise DataError(f"{name} is damaged, or is not JSON: {type(e).__name__}: {e}") from None


def _array(value: Any) -> Array:
    return np.array(value, dtype=float)


def _optional(read: Callable[[Any], Any], value: Any) -> Any:
    return None if value is None else read(value)


def _values(record: Record) -> dict[str, Any]:
    return plain({name: _array(value) for name, value in record.items()})


def _family_record(family: Family) -> Record:
    return {"family": repr(family), "names": family.names}


def _family(record: Record) -> Family:
    family = find_family(record["family"])
    if list(family.names) != record["names"]:
        raise DataError(
            f"the file's {family} has the parameters {', '.join(record['names'])}, and the "
            f"registered one has {', '.join(family.names)}"
        )
    return family


def _fit_record(fit: Fit) -> Record:
    table = fit.summary if isinstance(fit.summary, Table) else None
    bins = fit.summary if isinstance(fit.summary, Bins) else None
    return _family_record(fit.family) | {
        "params": fit.params,
        "stderr": fit.stderr,
        "log_likelihood": fit.log_likelihood,
        "n": fit.n,
        "method": fit.method,
        "df": fit.df,
        "columns": fit.columns,
        "moment_solutions": fit.moment_solutions,
        "moment_solutions_complete": fit.moment_solutions_complete,
        "warnings": fit.warnings,
        "goodness": list(map(astuple, fit.goodness)),
        "expected": fit.findings.expected,
        "points": None if table is None else [table.values, table.frequencies],
        "bins": None if bins is None else [bins.low, bins.high, bins.counts],
        "resamples": fit.resamples,
        "anchor": fit.anchor,
        "radius": fit.radius,
        "collapsed": fit.collapsed,
        "converged": fit.converged,
    }


def _fit(record: Record) -> Fit:
    findings = Findings(
        list(map(_values, record["moment_solutions"])),
        record["moment_solutions_complete"],
        record["warnings"],
        [Test(name, float(x), df, float(p)) for name, x, df, p in record["goodness"]],
        [(float(a), float(b), float(c), float(d)) for a, b, c, d in record["expected"]],
    )
    bins = _optional(lambda b: Bins(_array(b[0]), _array(b[1]), _array(b[2])), record["bins"])
    return Fit(
        _family(record),
        _values(record["params"]),
        _values(record["stderr"]),
        _optional(float, record["log_likelihood"]),
        record["n"],
        record["method"],
        record["df"],
        settled(findings),
        tuple(record["columns"]),
        bins or _optional(lambda p: Table(_array(p[0]), _array(p[1])), record["points"]),
        _optional(_values, record["resamples"]),
        _optional(_array, record["anchor"]),
        _optional(float, record["radius"]),
        record["collapsed"],
        record["converged"],
    )


def _sketch_record(sketch: Sketch) -> Record:
    moments, rows = sketch.moments, sketch.rows
    return {
        "order": moments.order,
        "centre": moments.centre,
        "scale": moments.scale,
        "sums": moments.sums,
        "histograms": [
            [h.level, h.edges, h.sums, h.whole, h.minimum, h.maximum] for h in sketch.histograms
        ],
        "rows": None if rows is None else [rows.rows, rows.counts, rows.exact, rows.room],
        "columns": sketch.columns,
        "notes": sketch.notes,
    }


def _sketch(record: Record) -> Sketch:
    centre, scale, sums = (_array(record[key]) for key in ("centre", "scale", "sums"))
    order, dim = record["order"], len(centre)
    sized = order < len(sums) and sums.shape == (len(indices_with_zero(dim, order)),)
    if not (sized and scale.shape == (dim,) and sums[0] > 0 and np.isfinite(sums).all()):
        raise ValueError("its moments do not match its order and columns")
    histograms = tuple(
        Histogram(level, _array(edges), _array(cells).reshape(4, len(edges)), whole, low, high)
        for level, edges, cells, whole, low, high in record["histograms"]
    )
    if any(abs(h.sums[0].sum() - sums[0]) > 1e-6 * sums[0] for h in histograms):
        raise ValueError("its histogram and its moments hold different counts")
    rows = _optional(lambda r: RowSample(_array(r[0]), _array(r[1]), *r[2:]), record["rows"])
    moments = Moments(order, centre, scale, sums)
    return Sketch(moments, histograms, rows, tuple(record["columns"]), tuple(record["notes"]))


def _count_record(count: Count) -> Record:
    return _family_record(count.family) | {
        "lower": count.lower,
        "upper": count.upper,
        "evidence": list(map(asdict, count.evidence)),
        "finite": count.finite,
        "identifiable": count.identifiable,
        "reason": count.reason,
        "determined": [encode(from_sympy(e, count.family.ring)) for e in count.determined],
        "solutions": count.solutions,
        "solutions_method": count.solutions_method,
    }


def _count(record: Record) -> Count:
    family, evidence = _family(record), tuple(Evidence(**entry) for entry in record["evidence"])
    return Count(
        family,
        record["lower"],
        record["upper"],
        evidence,
        record["finite"],
        record["identifiable"],
        record["reason"],
        tuple(to_sympy(decode(terms, family.ring)) for terms in record["determined"]),
        record["solutions"],
        record["solutions_method"],
        exact_witness(family, strongest(evidence, "lower")),
        provers(),
    )


_KINDS: dict[str, tuple[type, Callable[[Any], Record], Callable[[Record], Any]]] = {
    "fit": (Fit, _fit_record, _fit),
    "sketch": (Sketch, _sketch_record, _sketch),
    "count": (Count, _count_record, _count),
}

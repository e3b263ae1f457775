"""A sketch as a record."""

import numpy as np

from momentry.data.summaries.centred_moments import Moments
from momentry.data.summaries.histogram import Histogram
from momentry.data.summaries.power_sums import indices_with_zero
from momentry.data.summaries.row_sample import RowSample
from momentry.data.summaries.sketch import Sketch
from momentry.report.storage.records import Record, floats, optional

#: Raised whenever the record gains a field that an earlier release could not read. Sketches
#: pass between machines, so one without an offset is still written as version 1.
VERSION = 4


def sketch_record(sketch: Sketch) -> Record:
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
    } | ({"offset": sketch.offset} if sketch.offset else {"format_version": 1})


def read_sketch(record: Record) -> Sketch:
    centre, scale, sums = (floats(record[key]) for key in ("centre", "scale", "sums"))
    order, dim = record["order"], len(centre)
    sized = order < len(sums) and sums.shape == (len(indices_with_zero(dim, order)),)
    if not (sized and scale.shape == (dim,) and sums[0] > 0 and np.isfinite(sums).all()):
        raise ValueError("its moments do not match its order and columns")
    histograms = tuple(
        Histogram(level, floats(edges), floats(cells).reshape(4, len(edges)), whole, low, high)
        for level, edges, cells, whole, low, high in record["histograms"]
    )
    if any(abs(h.sums[0].sum() - sums[0]) > 1e-6 * sums[0] for h in histograms):
        raise ValueError("its histogram and its moments hold different counts")
    rows = optional(lambda r: RowSample(floats(r[0]), floats(r[1]), *r[2:]), record["rows"])
    moments = Moments(order, centre, scale, sums)
    columns, notes = tuple(record["columns"]), tuple(record["notes"])
    return Sketch(moments, histograms, rows, columns, notes, float(record.get("offset", 0)))

"""One self-contained web page about a fit or a ranking. All text in it is escaped."""

import base64
import io
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from momentry.data.samples.bins import Bins
from momentry.data.samples.observations import Observations
from momentry.errors import MomentryError
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table
from momentry.report import fit_text, ranking_text
from momentry.report.fit_text import html_table, number, tagged
from momentry.report.plots.figures import figure
from momentry.report.ranking import Ranking
from momentry.report.result import Fit
from momentry.report.writing import replacing

_HEAD = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .8em; text-align: right; border-bottom: 1px solid #ddd }
th:first-child, td:first-child { text-align: left }
img { max-width: 100% }
pre { background: #f4f4f4; padding: .8em; white-space: pre-wrap }
</style>
"""
_QUARTILES = {
    "least": 0,
    "lower quartile": 0.25,
    "median": 0.5,
    "upper quartile": 0.75,
    "greatest": 1,
}
_MOST_COLUMNS = 40


def _summary(name: str, x: Array, frequencies: Array) -> list[str]:
    finite = np.isfinite(x)
    if not finite.any():
        return [name, *"–" * len(_QUARTILES)]
    levels = list(_QUARTILES.values())
    found = np.quantile(x[finite], levels, weights=frequencies[finite], method="inverted_cdf")
    return [name, *map(number, found)]


def _data(fit: Fit) -> str:
    data = Observations.of_bins(fit.summary) if isinstance(fit.summary, Bins) else fit.summary
    if data is None:
        return tagged("p", ["Only moments of the data were given."])
    if isinstance(data, Table):
        table, remarks = data, tuple[str, ...]()
        names = fit.columns or [f"column {axis + 1}" for axis in range(data.dim)]
    else:
        table, remarks, exact = data.table, data.remarks, (data.low == data.high).all()
        names = (
            (fit.columns[:1] or ["value"])
            if exact
            else ["low end, if finite", "high end, if finite"]
        )
    columns = zip(names[:_MOST_COLUMNS], table.values.T, strict=False)
    texts = [bool(s.levels and s.levels.has_text) for s in fit.family.support] + [False]
    rows = [
        _summary(name, x, table.frequencies)
        for (name, x), text in zip(columns, texts, strict=False)
        if not text
    ]
    lines = [", ".join([f"{fit.n:,.15g} observations", *remarks]) + "."] if fit.n else []
    if not fit.findings.summary_is_data:
        lines.append("This table and the plots are from a summary of the rows.")
    return tagged("p", lines) + html_table(["", *_QUARTILES], rows) * bool(rows)


def _image(draw: Callable[[io.BytesIO], object]) -> str:
    try:
        draw(picture := io.BytesIO())
    except MomentryError as reason:
        return tagged("p", [f"There is no plot: {reason}."])
    encoded = base64.b64encode(picture.getvalue()).decode()
    return f'<img alt="The data and the fit" src="data:image/png;base64,{encoded}">'


def write_page(path: str, result: Fit | Ranking, command: str, lines: Sequence[str] = ()) -> None:
    """About a fit, or about a ranking and its winner; with further ``lines``."""
    fit = result[0] if isinstance(result, Ranking) else result
    sections, doubts = {"Data": _data(fit)}, fit.warnings
    if isinstance(result, Ranking):
        picture = _image(result.plot)
        sections["Ranking"] = ranking_text.html_of_models(result, True) + picture
    sections |= {
        "Estimates": html_table(*fit_text.table(fit))
        + tagged("p", [*lines, *fit_text.footer(fit)]),
        "Warnings": f"<ul>{tagged('li', doubts)}</ul>" if doubts else tagged("p", ["None."]),
        "Plots": _image(partial(figure, fit)),
        "Command": tagged("pre", [command]),
    }
    body = "\n".join(tagged("h2", [heading]) + content for heading, content in sections.items())
    top = tagged("title", [fit.family.brief]) + "</head><body>" + tagged("h1", [fit.family.brief])
    with replacing(path) as file:
        # A file's name may hold bytes that are no text.
        page = f"{_HEAD}{top}{tagged('p', [fit_text.title(fit)])}\n{body}\n</body></html>\n"
        file.write(page.encode(errors="replace").decode())

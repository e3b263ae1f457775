"""One self-contained web page about a fit, a ranking or groups. All text in it is escaped."""

import base64
import io
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from momentry.data.samples.observations import Observations, shares
from momentry.errors import MomentryError
from momentry.estimate.criteria import CRITERIA
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table
from momentry.report import fit_text, model_words, ranking_text
from momentry.report.fit_text import column_lines, number
from momentry.report.fits import Fits
from momentry.report.plots.empirical import observations_of
from momentry.report.plots.figures import figure
from momentry.report.ranking import Ranking
from momentry.report.result import Fit
from momentry.report.writing import replacing
from momentry.wording import amount, counted, html_table, listed, tagged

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
h1 { font-size: 1.6em; overflow-wrap: anywhere }
h2 { font-size: 1.2em; margin-top: 1.6em }
img { max-width: 100%; max-height: 44em }
small { color: #555 }
.wide { overflow-x: auto }
.doubts { background: #fff6e0; border-left: 4px solid #e0a000; padding: .6em 1em .6em 2em }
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
#: The most columns that are summarised, that the heading names, and the most groups in a table.
_MOST_COLUMNS, _NAMED_COLUMNS, _MOST_GROUPS = 40, 3, 200

#: HTML, by its heading.
_Sections = dict[str, str]


def _summary(name: str, x: Array, frequencies: Array) -> list[str]:
    if not (finite := np.isfinite(x)).any():
        return [name, "0", *"–" * len(_QUARTILES)]
    x, frequencies, levels = x[finite], frequencies[finite], list(_QUARTILES.values())
    found = np.quantile(x, levels, weights=frequencies, method="inverted_cdf")
    return [name, amount(frequencies.sum()), *map(number, found)]


def _observed_rows(given: Observations) -> list[list[str]]:
    """A row for each way in which values were seen, and for each of their conditions."""
    low, high, counts = given.low, given.high, given.table.frequencies
    columns = {
        "exact values": np.where(low == high, low, np.nan),
        "known only to lie above": np.where(high == np.inf, low, np.nan),
        "known only to lie below": np.where(low == -np.inf, high, np.nan),
        "middles of intervals": np.where(low < high, low + (high - low) / 2, np.nan),
    }
    for condition, own in shares(given.conditions, given.table.values[:, 3:]):
        names = getattr(condition, "names", [condition.argument])
        columns |= {name: x for name, x in zip(names, own.T, strict=True) if name}
    if given.truncated:
        windows = "could be seen from", "could be seen up to"
        columns |= dict(zip(windows, given.table.values.T[-2:], strict=True))
    return [_summary(name, x, counts) for name, x in columns.items() if np.isfinite(x).any()]


@np.errstate(invalid="ignore")
def _data(fit: Fit) -> str:
    lines = [", ".join(fit_text.observed(fit)) + "."] if fit.n else []
    lines += [line.replace("data:", "From the", 1) + "." for line in column_lines(fit.columns)]
    if fit.summary is None:
        return tagged("p", [" ".join([*lines, "Only moments of the data were given."])])
    if given := observations_of(fit.summary):
        rows = _observed_rows(given)
    else:
        table = fit.summary
        assert isinstance(table, Table)
        names = fit.columns or [f"column {axis + 1}" for axis in range(table.dim)]
        columns = zip(names[:_MOST_COLUMNS], table.values.T, fit.family.support, strict=False)
        rows = [
            _summary(name, x, table.frequencies)
            for name, x, support in columns
            if not (support.levels and support.levels.has_text)
        ]
    header = ["", "rows", *_QUARTILES]
    if not fit.findings.summary_is_data:
        lines.append("The table and the picture are from a summary of the rows.")
        if not given:
            header, rows = [header[0], *header[2:]], [[row[0], *row[2:]] for row in rows]
    return tagged("p", [" ".join(lines)]) + (html_table(header, rows) if rows else "")


def _image(draw: Callable[[io.BytesIO], object]) -> str:
    try:
        draw(picture := io.BytesIO())
    except MomentryError as reason:
        return tagged("p", [f"There is no picture: {reason}."])
    encoded = base64.b64encode(picture.getvalue()).decode()
    return f'<img alt="The data and the fit" src="data:image/png;base64,{encoded}">'


def _doubts(warnings: Sequence[str], verdicts: Sequence[str] = ()) -> str:
    if not warnings:
        return tagged("p", [*verdicts, f"No {'other ' * bool(verdicts)}check raised a doubt."])
    return f'<ul class="doubts">{tagged("li", warnings)}</ul>' + tagged("p", verdicts)


def _estimates(fit: Fit, lines: Sequence[str]) -> str:
    lines = [*fit_text.study_lines(fit), *lines]
    answers = f"<ul>{tagged('li', lines)}</ul>" if lines else ""
    figures = "; ".join(fit_text.figure_lines(fit))
    small = tagged("small", [figures[:1].upper() + figures[1:] + "."]) if figures else ""
    table = html_table(*fit_text.table(fit)) + tagged("p", fit_text.hidden_lines(fit))
    return f"{table}{answers}<p>{small}</p>"


def _of_fit(fit: Fit, lines: Sequence[str], kind: str | None, marks: Sequence[float]) -> _Sections:
    return {
        "The model": tagged("p", model_words.described(fit)),
        "The data": _data(fit),
        "Estimates": _estimates(fit, lines),
        "The picture": _image(partial(figure, fit, kind=kind, shares=marks)),
        "What is doubtful": _doubts(fit.warnings, model_words.verdicts(fit)),
    }


def _of_ranking(ranking: Ranking, marks: Sequence[float]) -> _Sections:
    choice = (
        f"The model above has the lowest {CRITERIA[ranking.criterion]} of the "
        f"{counted(len(ranking), 'candidate')} ranked. A weight says how far the data favour a "
        "model over the others here, and not that any of them is right."
    )
    models = ranking_text.html_of_models(ranking, True)
    return {
        "Other models": tagged("p", [choice])
        + models
        + _image(partial(ranking.plot, quantiles=marks))
    }


def _of_groups(fits: Fits, families: Sequence[str], kind: str | None) -> _Sections:
    header, cells, lines = fits.for_reading(_MOST_GROUPS)
    groups = counted(len(fits), "group" if fits.by else "column")
    groups += f" of rows by {listed(list(map(repr, fits.by)))}" if fits.by else ""
    model = f"Each of the {groups} was fitted by itself, with {' or '.join(families)}."
    return {
        "The model": tagged("p", [model]),
        "Estimates": f'<div class="wide">{html_table(header, cells)}</div>' + tagged("p", lines),
        "The picture": _image(partial(fits.plot, kind=kind)),
        "What is doubtful": _doubts(fits.warnings),
    }


def write_page(
    path: str,
    result: Fit | Ranking | Fits,
    command: str,
    lines: Sequence[str] = (),
    kind: str | None = None,
    marks: Sequence[float] = (),
) -> None:
    """About a fit, a ranking and its winner, or a table of groups.

    Further ``lines`` follow a fit's estimates. Its picture is of this ``kind``, and shows the
    quantiles at the probabilities in ``marks``.
    """
    if isinstance(result, Fits):
        families = list(dict.fromkeys(family.brief for family in result.families if family))
        model = families[0] if len(families) == 1 else "the best family"
        model, columns = f"{model} for each group", result.columns
        sections = _of_groups(result, families, kind)
    else:
        fit = result[0] if isinstance(result, Ranking) else result
        model, columns = fit.family.brief, fit.columns
        # A ranking's quantiles are averages, which the winner's picture does not show.
        sections = _of_fit(fit, lines, kind, marks if result is fit else ())
        sections |= _of_ranking(result, marks) if isinstance(result, Ranking) else {}
    sections["How this page was made"] = tagged("pre", [command])
    heading = f"{listed(columns)}: {model}" if 0 < len(columns) <= _NAMED_COLUMNS else model
    body = "\n".join(tagged("h2", [name]) + content for name, content in sections.items())
    top = tagged("title", [heading]) + "</head><body>" + tagged("h1", [heading])
    with replacing(path) as file:
        # A file's name may hold bytes that are no text.
        file.write(f"{_HEAD}{top}\n{body}\n</body></html>\n".encode(errors="replace").decode())

"""Making and saving a figure."""

import io
import os
import textwrap
from collections.abc import Sequence
from typing import Any

from momentry.errors import DataError, MomentryError
from momentry.report.plots import ticks
from momentry.report.writing import is_stream, replacing_bytes

#: A file's name or an open file; with None, the figure is left open in pyplot.
Target = Any

#: How bars of data are drawn.
BARS = {"color": "0.82", "edgecolor": "0.55", "linewidth": 0.5}
_DPI, _LONGEST_TITLE, _NOTE_WIDTH = 130, 70, 80


def plain_text(text: str) -> str:
    """As matplotlib must be given a user's text, to show it as it is.

    Dollar signs would start its markup, a legend passes over a label that starts with an
    underscore, and a control character would spoil an SVG file.
    """
    text = "".join(c if c.isprintable() or c == "\n" else " " for c in text)
    return " " * text.startswith("_") + text.replace("$", r"\$")


def shortened(text: str, most: int) -> str:
    """On one line, in at most so many characters."""
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 1] + "…"


def class_label(word: str, position: int, weight: float) -> str:
    return f"{word} {position + 1} ({weight:.0%})"


def footnote(axes: Any, sentences: Sequence[str], width: int = _NOTE_WIDTH) -> None:
    """Small print under the label of the horizontal axis."""
    if sentences:
        axes.annotate(
            plain_text(textwrap.fill(" ".join(sentences), width)),
            xy=(0.5, 0),
            xycoords=axes.xaxis.label,
            xytext=(0, -4),
            textcoords="offset points",
            ha="center",
            va="top",
            fontsize="x-small",
            color="0.35",
        )


def new_figure(title: str, size: tuple[float, float], target: Target) -> Any:
    try:
        from matplotlib import pyplot
        from matplotlib.figure import Figure
    except ImportError:
        raise MomentryError("plots need matplotlib: pip install matplotlib") from None
    make: Any = pyplot.figure if target is None else Figure
    canvas = make(figsize=size, layout="constrained")
    canvas.suptitle(plain_text(shortened(title, _LONGEST_TITLE)))
    return canvas


def finished(canvas: Any, target: Target) -> Any:
    """The figure, saved to the target. The ending chooses the format, and is ``.png`` if absent."""
    from matplotlib import rcParams
    from matplotlib.text import Text

    for axes in canvas.axes:
        axes.spines[["top", "right"]].set_visible(False)
        for axis in (axes.xaxis, axes.yaxis):
            if axis.get_scale() in ("log", "asinh"):
                ticks.readable(axis)
    if rcParams["text.usetex"]:
        # Users' names and labels must not be run as TeX.
        for text in canvas.findobj(Text):
            text.set_usetex(False)
    if isinstance(target, str | os.PathLike):
        ending = os.path.splitext(path := os.fspath(target))[1][1:]
        # It is drawn in memory, as matplotlib's writers may hide a full disk behind other errors.
        try:
            canvas.savefig(drawn := io.BytesIO(), format=ending or "png", dpi=_DPI)
        except (RuntimeError, ValueError) as error:
            raise DataError(f"cannot write {path}: {error}") from None
        with replacing_bytes(path if ending or is_stream(path) else f"{path}.png") as file:
            file.write(drawn.getbuffer())
    elif target is not None:
        canvas.savefig(target, dpi=_DPI)
    return canvas

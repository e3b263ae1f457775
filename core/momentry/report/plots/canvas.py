"""Making and saving a figure."""

import io
import os
from typing import Any

from momentry.errors import DataError, MomentryError
from momentry.report.writing import is_stream, replacing_bytes

#: A file's name or an open file; with None, the figure is left open in pyplot.
Target = Any

#: How bars of data are drawn.
BARS = {"color": "0.82", "edgecolor": "0.55", "linewidth": 0.5}
_DPI, _LONGEST_TITLE = 130, 70


def plain_text(text: str) -> str:
    """Dollar signs would start matplotlib's markup."""
    return text.replace("$", r"\$")


def shortened(text: str, most: int) -> str:
    """On one line, in at most so many characters."""
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 1] + "…"


def class_label(word: str, position: int, weight: float) -> str:
    return f"{word} {position + 1} ({weight:.0%})"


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
    for axes in canvas.axes:
        axes.spines[["top", "right"]].set_visible(False)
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

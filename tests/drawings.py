"""Reading back what a figure shows."""

import io

import numpy as np


def drawn(result, kind=None, **options):
    """The first axes of its plot."""
    return result.plot(io.BytesIO(), kind, **options).axes[0]


def parts(axes, name):
    return [own for own in axes.get_children() if own.get_gid() == name]


def points(axes, name, i=0):
    """Of a line, as the arrays x and y."""
    return parts(axes, name)[i].get_xydata().T


def band_across(axes, position, axis, i=0):
    """The two ends of the band, where the coordinate along this axis is at a position."""
    corners = axes.transScale.transform(parts(axes, "band")[i].get_paths()[0].vertices)
    place = axes.transScale.transform([position, position])[axis]
    starts, stops = corners[:-1], corners[1:]
    crosses = (starts[:, axis] < place) != (stops[:, axis] < place)
    starts, stops = starts[crosses], stops[crosses]
    shares = (place - starts[:, axis]) / (stops - starts)[:, axis]
    found = axes.transScale.inverted().transform(starts + shares[:, None] * (stops - starts))
    return found[:, 1 - axis].min(), found[:, 1 - axis].max()


def bend(axes):
    """How far the fit strays from a straight line, as a share of its length."""
    xy = axes.transLimits.transform(axes.transScale.transform(points(axes, "fit").T))
    xy = xy[np.isfinite(xy).all(axis=1)]
    spreads = np.linalg.svd(xy - xy.mean(axis=0), compute_uv=False)
    return spreads[1] / spreads[0]


def texts(axes):
    legend = axes.get_legend()
    return " ".join(
        " ".join(text.get_text().split())
        for text in [*axes.texts, *(legend.texts if legend else ())]
    )

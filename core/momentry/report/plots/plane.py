"""A fit in several columns, seen in the plane that best separates its classes."""

from typing import TYPE_CHECKING, Any

import numpy as np

from momentry.model.distribution import Distribution, class_shares, likeliest
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table
from momentry.report.plots.canvas import class_label, plain_text, shortened
from momentry.report.plots.separating_plane import separating_plane

if TYPE_CHECKING:
    from momentry.report.result import Fit

#: An axis names at most so many columns, and none with under this share of the greatest loading.
_NAMED_COLUMNS, _LEAST_LOADING = 4, 0.15
#: Incomplete rows are drawn while their count times the cube of the columns is below this.
_MOST_WORK = 2e10
_LONGEST_NAME, _NAMED_COMPONENTS, _MANY_ROWS = 22, 12, 400


def _moments(member: Distribution, i: int, rows: Array) -> tuple[Array, Array]:
    """A class's mean and covariance. Without moments, they come from its quartiles or its rows."""
    part = member.components[i][1]
    if kind := part.family.elliptical:
        return part.params[kind.location], part.params[kind.scatter]
    if not part.family.has_spread or part.family.given_totals:
        shares = np.nan_to_num(class_shares(member, rows)[:, i]) + 1e-300
        return np.average(rows, axis=0, weights=shares), np.cov(
            rows.T, aweights=shares / shares.sum(), bias=True
        )
    mean, variances = part.family.spread(part.params)
    if len(part.family.factors) < part.family.dim:
        return mean, part.covariance
    return mean, np.diag(np.where(np.isfinite(variances), variances, np.nanvar(rows, axis=0)))


def _completed(row: Array, mean: Array, covariance: Array) -> Array:
    """With each missing cell at its regression on the others."""
    seen = ~np.isnan(row)
    pull = np.linalg.solve(
        covariance[np.ix_(seen, seen)] + 1e-9 * np.eye(seen.sum()), (row - mean)[seen]
    )
    return np.where(seen, row, mean + covariance[:, seen] @ pull)


def _written(direction: Array, names: list[str]) -> str:
    """The columns that make most of a direction, with their loadings."""
    order = np.argsort(-np.abs(direction), kind="stable")
    shown = [
        j
        for j in order[:_NAMED_COLUMNS]
        if abs(direction[j]) >= _LEAST_LOADING * abs(direction[order[0]])
    ]
    terms = [
        f"{'−' if direction[j] < 0 else '+'} {abs(direction[j]):.2f} {names[j]}" for j in shown
    ]
    terms += ["…"] * (len(shown) < len(order))
    lines = [" ".join(terms[:2]).removeprefix("+ "), " ".join(terms[2:])]
    return ("\n" if len(shown) > 2 else " ").join(filter(None, lines))


def draw_plane(axes: Any, fit: "Fit", data: Table) -> None:
    """The rows in their classes' colours, with each component's 2σ ellipse.

    Two columns are drawn as they are. More are standardised, and projected.
    """
    member, dim, rows = fit.distribution, fit.family.dim, data.values
    names = [shortened(name, _LONGEST_NAME) for name in fit.columns or ()]
    names = [
        f"column {name}" if name.isdigit() else name
        for name in names or map(str, range(1, dim + 1))
    ]
    weights = np.array([weight for weight, _ in member.components])
    means, covariances = map(
        np.array, zip(*(_moments(member, i, rows) for i in range(len(weights))), strict=True)
    )
    centre = weights @ means
    sd = np.sqrt(weights @ (covariances.diagonal(0, 1, 2) + (means - centre) ** 2))
    sd[~(sd > 0)] = 1
    means, covariances = (means - centre) / sd, covariances / np.outer(sd, sd)
    if dim == 2:
        plane, origin, labels = np.diag(sd), centre, names
    else:
        plane, origin = separating_plane(weights, means, covariances), np.zeros(2)
        plane /= np.linalg.norm(plane, axis=1, keepdims=True)
        plane *= np.sign(plane[[0, 1], np.abs(plane).argmax(axis=1)])[:, None]
        labels = [_written(direction, names) for direction in plane]
        best = "best separate the classes" if len(weights) > 1 else "vary most"
        axes.set_title(f"the directions that {best}, in standardised columns", fontsize="small")
    classes = np.zeros(len(rows), int)
    if "logpdf" in fit.family.offers:
        classes = likeliest(class_shares(member, rows))
    colours = np.array([f"C{c}" if c >= 0 else "0.5" for c in classes])
    points, partial = (rows - centre) / sd, np.isnan(rows).any(axis=1)
    axes.scatter(
        *(points[~partial] @ plane.T + origin).T,
        s=9 if len(rows) > _MANY_ROWS else 18,
        c=colours[~partial],
        alpha=0.45,
        linewidths=0,
    )
    if len(some := np.flatnonzero(partial)[: int(_MOST_WORK / dim**3)]):
        filled = np.array(
            [_completed(points[i], means[classes[i]], covariances[classes[i]]) for i in some]
        )
        axes.scatter(
            *(filled @ plane.T + origin).T,
            s=22,
            c=colours[some],
            marker="+",
            alpha=0.45,
            linewidths=0.7,
        )
        axes.scatter([], [], c="0.4", marker="+", linewidths=0.7, label="missing cells filled in")
    angles = np.linspace(0, 2 * np.pi, 200)
    for c, weight in enumerate(weights):
        values, vectors = np.linalg.eigh(plane @ covariances[c] @ plane.T)
        ellipse = (vectors * 2 * np.sqrt(np.abs(values))) @ [np.cos(angles), np.sin(angles)]
        label = class_label("component", c, weight) if c < _NAMED_COMPONENTS else None
        axes.plot(*((plane @ means[c] + origin)[:, None] + ellipse), f"C{c}", label=label)
    axes.set(xlabel=plain_text(labels[0]), ylabel=plain_text(labels[1]))
    axes.legend(frameon=False, fontsize="small")

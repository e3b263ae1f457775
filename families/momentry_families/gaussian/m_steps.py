"""The likeliest covariances under each restriction (Celeux and Govaert 1995).

A covariance is volume · axes · shape · axesᵀ. A `Rule` ties volumes and shapes, given the variances
along the axes; the functions after those choose the axes. ``weights`` has the shape (lanes, k), and
``scatters`` holds each class's own spread. Where there is no closed form, a step improves on the
``earlier`` spreads, and EM's own iteration finishes the work.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from momentry.plugin import Array

#: From weights, variances along the axes (lanes, k, d) and earlier volumes, to the likeliest.
Rule = Callable[[Array, Array, Array], Array]

#: Volumes and a common shape are fitted in turn so many times in one step.
_TURNS = 2
#: A turn of the common axes that loses likelihood is halved at most so many times.
_HALVINGS = 4
#: Past this ratio of variances, eigenvalues are accurate only with the largest column first.
_GRADED = 1e6
#: No variance along an axis is below this share of what the columns' own would give it.
_LEAST_SHARE = 1e-13


def _pooled(weights: Array, values: Array) -> Array:
    """The weighted mean over the classes."""
    flat = weights[:, None] @ values.reshape(*weights.shape, -1)
    return np.asarray(flat.reshape(len(weights), 1, *values.shape[2:]))


def one_sphere(weights: Array, variances: Array, volumes: Array) -> Array:
    return _pooled(weights, own_spheres(weights, variances, volumes))


def own_spheres(weights: Array, variances: Array, volumes: Array) -> Array:
    return np.asarray(variances.sum(axis=-1, keepdims=True) / variances.shape[-1])


def one_volume_and_shape(weights: Array, variances: Array, volumes: Array) -> Array:
    return _pooled(weights, variances)


def one_shape(weights: Array, variances: Array, volumes: Array) -> Array:
    for _ in range(_TURNS):
        shape = _pooled(weights / volumes, variances)
        volumes = (variances / shape).sum(axis=-1) / variances.shape[-1]
    return np.asarray(volumes[..., None] * shape)


def one_volume(weights: Array, variances: Array, volumes: Array) -> Array:
    own = np.exp(np.log(variances).sum(axis=-1) / variances.shape[-1])
    return np.asarray(variances * (np.vecdot(weights, own)[:, None] / own)[..., None])


def untied(weights: Array, variances: Array, volumes: Array) -> Array:
    return variances


def one_matrix(weights: Array, scatters: Array, earlier: Array) -> Array:
    return _pooled(weights, scatters)


def proportional_matrices(weights: Array, scatters: Array, earlier: Array) -> Array:
    volumes, flat = earlier.trace(axis1=2, axis2=3), scatters.reshape(*weights.shape, -1)
    for _ in range(_TURNS):
        common = _pooled(weights / volumes, scatters)
        precision = np.linalg.inv(common).reshape(len(flat), 1, -1)
        volumes = np.abs(np.vecdot(flat, precision)) / scatters.shape[-1]
    return np.asarray(volumes[..., None, None] * common)


def one_determinant(weights: Array, scatters: Array, earlier: Array) -> Array:
    own = np.exp(np.linalg.slogdet(scatters)[1] / scatters.shape[-1])
    return np.asarray(scatters * (np.vecdot(weights, own)[:, None] / own)[..., None, None])


def own_matrices(weights: Array, scatters: Array, earlier: Array) -> Array:
    return scatters


def principal_axes(matrices: Array, scales: Array) -> Array:
    """Eigenvectors as columns, from the least eigenvalue up, in columns of these scales."""
    if scales.max() ** 2 < _GRADED * scales.min() ** 2:
        return np.asarray(np.linalg.eigh(matrices)[1])
    order = np.argsort(-scales)
    return np.asarray(
        np.linalg.eigh(matrices[..., order[:, None], order])[1][..., order.argsort(), :]
    )


def variances_along(axes: Array, matrices: Array) -> Array:
    """The diagonal of axesᵀ·matrices·axes, which rounding must not bring to 0."""
    least = _LEAST_SHARE * (matrices.diagonal(0, -2, -1)[..., None, :] @ (axes * axes))[..., 0, :]
    return np.asarray(np.maximum((axes * (matrices @ axes)).sum(axis=-2), least))


def from_axes(axes: Array, variances: Array) -> Array:
    return np.asarray((axes * variances[..., None, :]) @ axes.mT)


def _definite(axes: Array, variances: Array) -> Array:
    """`from_axes`, with a floor under the variances that only a flat component reaches."""
    squares = axes * axes
    diagonal = variances[..., None, :] @ squares.mT
    return from_axes(
        axes, np.maximum(variances, 10 * _LEAST_SHARE * (diagonal @ squares)[..., 0, :])
    )


def on_own_axes(
    rule: Rule, weights: Array, scatters: Array, earlier: Array, scales: Array
) -> Array:
    """Each class keeps its scatter's axes, and the longest of all classes are matched."""
    axes, volumes = principal_axes(scatters, scales), earlier.trace(axis1=2, axis2=3)
    return _definite(axes, rule(weights, variances_along(axes, scatters), volumes))


def common_axes(matrices: Array, scales: Array) -> Array:
    """Of matrices that have the same axes, read from a sum in which no symmetry can hide them."""
    shares = np.sqrt(np.arange(2, matrices.shape[1] + 2)) / matrices.trace(axis1=2, axis2=3)
    return principal_axes(_pooled(shares, matrices), scales)


def near_common_axes(
    rule: Rule, weights: Array, matrices: Array, earlier: Array, scales: Array
) -> Array:
    """For matrices whose axes are almost the same, with no search for better ones."""
    axes = common_axes(earlier, scales)
    return _definite(axes, rule(weights, variances_along(axes, matrices), weights))


def rotations(angles: Array) -> Array:
    """Turning axis i towards axis j by about angles[i, j], for i < j (Cayley's transform)."""
    half, identity = (angles.mT - angles) / 2, np.eye(angles.shape[-1])
    return np.asarray(np.linalg.solve(identity - half, identity + half))


@cache
def _halves_above_diagonal(dim: int) -> Array:
    return np.tri(dim, k=-1).T / 2


def on_common_axes(
    rule: Rule, weights: Array, scatters: Array, earlier: Array, scales: Array
) -> Array:
    """All pairs of the earlier axes turn at once, each by the angle that is best for it alone."""
    axes = common_axes(earlier, scales)
    variances, turned = variances_along(axes, scatters), axes.mT @ scatters @ axes
    precisions = weights[..., None] / rule(weights, variances, weights)
    gaps = precisions[..., None, :] - precisions[..., :, None]
    spans = variances[..., :, None] - variances[..., None, :]
    angles = np.arctan2((gaps * turned).sum(axis=1), (gaps * spans).sum(axis=1) / 2)
    angles *= _halves_above_diagonal(len(scales))
    bar = (precisions * variances).sum(axis=(1, 2)) * (1 + 1e-14)
    for _ in range(_HALVINGS):
        moved = axes @ rotations(angles)[:, None]
        found = variances_along(moved, scatters)
        if not (worse := (precisions * found).sum(axis=(1, 2)) > bar).any():
            break
        angles[worse] /= 2
    else:
        moved[worse], found[worse] = axes[worse], variances[worse]
    return _definite(moved, rule(weights, found, weights))

"""The mean and the covariance of one member, whether or not its family has moments in general."""

import contextlib
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import sympy
from scipy import special

from momentry.errors import FamilyError
from momentry.model.density.integrated import can_integrate, integrated_moments
from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.model.transforms import EXPONENTIAL
from momentry.numeric.compiled import Compiled
from momentry.numeric.ndarrays import Array

#: A generating function is followed along these arguments, which are 1 and 2 at these places.
_POWERS, _WHOLE_POWERS = np.linspace(0, 2, 17), (8, 16)


def mean_and_variance(family: Family, values: Values) -> tuple[Array, Array]:
    """Of each column."""
    if family.has_moments:
        return family.spread(values)
    with np.errstate(all="ignore"):
        quick = _in_closed_form(family, values)
    if quick is not None and not np.isnan(quick).any():
        return quick[0], quick[1]
    mean, matrix = _moments(family, values)
    return mean, matrix.diagonal()


def means_and_variances(family: Family, values: Values) -> tuple[Array, Array]:
    """The same for members along any first axis; nan where they are not known."""
    theta = family.pack(values)
    with np.errstate(all="ignore"):
        if family.has_moments:
            return family.spread(values)
        found = np.full((2, *theta.shape[:-1], family.dim), np.nan)
        if theta.ndim > 1 and (quick := _in_closed_form(family, values)) is not None:
            found[..., 0] = quick
        for member in map(tuple, np.argwhere(np.isnan(found).any(axis=(0, -1)))):
            with contextlib.suppress(FamilyError):
                found[:, *member] = mean_and_variance(family, family.unpack(theta[member]))
    return found[0], found[1]


def _in_closed_form(family: Family, values: Values) -> Array | None:
    """In one column: the means and the variances, of shape (2, members)."""
    if (given := family.mean_and_variance(values)) is not None:
        return np.array(np.broadcast_arrays(*given, *values.values())[:2]).reshape(2, -1)
    return _from_generating_functions(family, values)


@lru_cache(maxsize=128)
def _generating_function(leaf: Family) -> Callable[..., Array] | None:
    """Of log X, for a family that is given by that."""
    if not leaf.underlying or leaf.underlying[1] != (EXPONENTIAL,):
        return None
    if (cgf := (base := leaf.underlying[0]).cgf(t := sympy.Dummy())) is None:
        return None
    # scipy's loggamma, unlike its gammaln, is nan past the first pole.
    modules = [{"loggamma": special.loggamma}, "scipy"]
    found: Callable[..., Array] = sympy.lambdify([t, *base.parameters], cgf, modules, dummify=True)
    return found


def _from_generating_functions(family: Family, values: Values) -> Array | None:
    """E Xᵗ is exp K(t), for the K of log X, as far from 0 as K stays real and convex."""
    means, variances = [], []
    for component in family.components:
        leaf = component.part.family
        if (cgf := _generating_function(leaf)) is None:
            return None
        own = cgf(_POWERS[:, None], *leaf.pack(component.part.values(values)).T)
        # A formula may be 0/0 there.
        own[0] = 0
        bent = np.diff(own, 2, axis=0) > -1e-12 * np.abs(own[1:-1])
        first, second = (np.where(bent[: i - 1].all(axis=0), own[i], np.inf) for i in _WHOLE_POWERS)
        means.append(np.exp(first))
        variances.append(np.exp(2 * first) * np.expm1(second - 2 * first))
    weights = [component.weight(values) for component in family.components]
    mean = sum(w * m for w, m in zip(weights, means, strict=True))
    terms = zip(weights, means, variances, strict=True)
    variance = sum(w * (v + (m - mean) ** 2) for w, m, v in terms)
    return np.array([mean, np.where(np.isinf(mean), np.inf, variance)])


def covariance(family: Family, values: Values) -> Array:
    if family.elliptical is not None and family.has_moments:
        return np.asarray(values[family.elliptical.scatter])
    if not family.has_moments:
        return _moments(family, values)[1]
    axes = np.eye(family.dim, dtype=int)
    cumulants = [family.general_cumulant(tuple((a + b).tolist())) for a in axes for b in axes]
    return Compiled(cumulants)(family.pack(values)).reshape(axes.shape)


def _moments(family: Family, values: Values) -> tuple[Array, Array]:
    """From those of the components or the factors; for a leaf without moments, by integration."""
    if family.has_moments:
        return family.spread(values)[0], covariance(family, values)
    if len(family.components) > 1:
        weighted = ((c.weight(values), c.part) for c in family.components)
        parts = [(w, *_moments(part.family, part.values(values))) for w, part in weighted if w]
        with np.errstate(invalid="ignore"):
            mean = np.sum([w * own for w, own, _ in parts], axis=0)
            terms = [w * (inner + np.outer(own - mean, own - mean)) for w, own, inner in parts]
        matrix = np.sum(terms, axis=0)
        return mean, np.where(np.diag(np.isinf(mean)), np.inf, matrix)
    if family.factors[0].family is not family:
        means, blocks = zip(
            *(_moments(f.family, f.values(values)) for f in family.factors), strict=True
        )
        from scipy.linalg import block_diag

        return np.concatenate(means), block_diag(*blocks)
    if family.has_angles:
        raise FamilyError(f"{family} has no mean or variance, as any turn of an angle is the same")
    if (declared := family.mean_and_covariance(values)) is not None:
        return declared
    if "logpdf" not in family.offers or not can_integrate(family):
        raise FamilyError(f"the mean and the variance of {family} are not known")
    average, variance = integrated_moments(family, values)
    return np.array([average]), np.array([[variance]])

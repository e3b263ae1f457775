"""The Gaussian, with all that is particular to it: its kernel and its covariance structures."""

from momentry_families.gaussian.univariate import gaussian

__all__ = ["gaussian"]

"""The candidates of a ranking that one search fits together."""

from collections.abc import Mapping

from momentry.errors import DataError
from momentry.estimate.elliptical.layout import layout_for
from momentry.estimate.engine import Data
from momentry.estimate.fitter import estimates_together
from momentry.estimate.outcome import Estimate
from momentry.model.family import Family


def fitted_together(jobs: Mapping[Family, Data], by_icl: bool) -> dict[Family, Estimate | None]:
    """The estimates of all covariance structures and sizes; None where the rows are too few."""
    structured = [family for family in jobs if family.structure]
    found: dict[Family, Estimate | None] = {}
    for kind in dict.fromkeys(family.components[0].part.family for family in structured):
        own = [f for f in jobs if f.components[0].part.family == kind and layout_for(f)]
        try:
            estimates = estimates_together(own, jobs[own[0]], by_icl)
        except DataError:
            # Fitted one by one, they give the reason.
            continue
        if estimates:
            found |= dict.fromkeys(own) | {estimate.family: estimate for estimate in estimates}
    return found

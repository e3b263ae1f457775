"""Count the moments that determine a distribution family, and fit it with no starting values."""

from momentry import startup  # noqa: F401 (first, before the slow imports)
from momentry.api.comparing import compare
from momentry.api.counting import export, ideal_chain, moment_count, moment_variety, proof_script
from momentry.api.families import check_family, distribution, families, family, register
from momentry.api.fitting import bins, censored, fit, sketch
from momentry.api.guarantees import (
    confidence_region,
    in_neighbourhood,
    radius,
    same_distribution,
    sample_size,
    separation,
)
from momentry.api.many import fit_many
from momentry.api.selection import select
from momentry.api.storage import load, save
from momentry.data.samples.bins import Bins
from momentry.data.samples.circumstances import Censored
from momentry.data.summaries.sketch import Sketch
from momentry.errors import DataError, FamilyError, MomentryError, OutOfTime
from momentry.estimate.inference.goodness import Test
from momentry.guarantees.neighbourhood import Radius
from momentry.guarantees.radius import RadiusTest
from momentry.guarantees.region import Region
from momentry.guarantees.sample_size import SampleSize
from momentry.guarantees.separation import Separation
from momentry.identifiability.chain import Chain, Step
from momentry.identifiability.count import Count
from momentry.identifiability.evidence import Evidence
from momentry.identifiability.variety import Variety
from momentry.model.define import define
from momentry.model.distribution import Distribution
from momentry.model.domains import Interval, integers, naturals, positive, reals, unit_interval
from momentry.model.family import Family
from momentry.registry.hooks import hookimpl
from momentry.report.comparison import Comparison
from momentry.report.doubts import FitWarning
from momentry.report.fits import Fits
from momentry.report.ranking import Ranking
from momentry.report.result import Derived, Fit

__version__ = "0.2.0"

__all__ = [
    "Bins",
    "Censored",
    "Chain",
    "Comparison",
    "Count",
    "DataError",
    "Derived",
    "Distribution",
    "Evidence",
    "Family",
    "FamilyError",
    "Fit",
    "FitWarning",
    "Fits",
    "Interval",
    "MomentryError",
    "OutOfTime",
    "Radius",
    "RadiusTest",
    "Ranking",
    "Region",
    "SampleSize",
    "Separation",
    "Sketch",
    "Step",
    "Test",
    "Variety",
    "bins",
    "censored",
    "check_family",
    "compare",
    "confidence_region",
    "define",
    "distribution",
    "export",
    "families",
    "family",
    "fit",
    "fit_many",
    "hookimpl",
    "ideal_chain",
    "in_neighbourhood",
    "integers",
    "load",
    "moment_count",
    "moment_variety",
    "naturals",
    "positive",
    "proof_script",
    "radius",
    "reals",
    "register",
    "same_distribution",
    "sample_size",
    "save",
    "select",
    "separation",
    "sketch",
    "unit_interval",
]

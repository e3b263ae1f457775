"""Count the moments that determine a distribution family, and fit it with no starting values."""

from momentry.api.families import distribution, families, family, register
from momentry.errors import DataError, FamilyError, MomentryError, OutOfTime
from momentry.model.define import define
from momentry.model.distribution import Distribution
from momentry.model.domains import Interval, integers, naturals, positive, reals, unit_interval
from momentry.model.family import Family
from momentry.registry.hooks import hookimpl
from momentry.api.fitting import fit, sketch, bins
from momentry.api.counting import moment_count, ideal_chain

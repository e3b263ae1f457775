"""What a plugin needs beyond `momentry.define`: to write a form, a prover or a reduction."""

from momentry.algebra.extended import Exact
from momentry.algebra.indices import Index, splits
from momentry.algebra.numbers import rational, sympy_number
from momentry.algebra.polynomials import Polynomial
from momentry.errors import suggestion
from momentry.identifiability.evidence import Evidence, Known, Prover
from momentry.limits import COMPONENTS, DIMENSION, LEVELS, PARTS, whole_number
from momentry.model.composite import Composite
from momentry.model.density.derived import Inversion, inversion_of
from momentry.model.density.integrated import integrated_tails, quartile_spread
from momentry.model.density.quantiles import quantile_draws
from momentry.model.density.tails import log_tails_of
from momentry.model.distribution import component_logpdfs
from momentry.model.domains import (
    PositiveDefinite,
    PositiveVectors,
    Probabilities,
    Simplex,
    Vectors,
)
from momentry.model.elliptical import Elliptical
from momentry.model.facts import Crossings
from momentry.model.family import written
from momentry.model.labels import Levels, label_of
from momentry.model.numeric_formulas import Derivatives
from momentry.model.parameters import Values
from momentry.model.parts import Component, Part
from momentry.model.structures import Chart, Enclosure, Groups, Structure
from momentry.model.support import Support
from momentry.model.transformed import Transformed
from momentry.model.transforms import EXPONENTIAL, RECIPROCAL, Transforms
from momentry.numeric.conditioning import marginal_squares
from momentry.numeric.incomplete import gamma_tail, log_beta_tails, log_gamma_tails
from momentry.numeric.jets import as_array, differentiable, value_of
from momentry.numeric.log_terms import (
    factorial_rest,
    log_binomial,
    log_complement,
    log_poisson,
    log_sum_exp,
)
from momentry.numeric.ndarrays import Array

__all__ = [
    "COMPONENTS",
    "DIMENSION",
    "EXPONENTIAL",
    "LEVELS",
    "PARTS",
    "RECIPROCAL",
    "Array",
    "Chart",
    "Component",
    "Composite",
    "Crossings",
    "Derivatives",
    "Elliptical",
    "Enclosure",
    "Evidence",
    "Exact",
    "Groups",
    "Index",
    "Inversion",
    "Known",
    "Levels",
    "Part",
    "Polynomial",
    "PositiveDefinite",
    "PositiveVectors",
    "Probabilities",
    "Prover",
    "Simplex",
    "Structure",
    "Support",
    "Transformed",
    "Transforms",
    "Values",
    "Vectors",
    "as_array",
    "component_logpdfs",
    "differentiable",
    "factorial_rest",
    "gamma_tail",
    "integrated_tails",
    "inversion_of",
    "label_of",
    "log_beta_tails",
    "log_binomial",
    "log_complement",
    "log_gamma_tails",
    "log_poisson",
    "log_sum_exp",
    "log_tails_of",
    "marginal_squares",
    "quantile_draws",
    "quartile_spread",
    "rational",
    "splits",
    "suggestion",
    "sympy_number",
    "value_of",
    "whole_number",
    "written",
]

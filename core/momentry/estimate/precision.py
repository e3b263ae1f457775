"""What floating point can tell apart, for every engine."""

#: Sums about an origin lose digits, so each variance gains this share of the squared mean.
ROUNDING = 1e-14
#: A share that keeps a variance positive definite, or a start off the end of its domain.
RIDGE = 1e-12
#: A difference has lost its digits once it is under this share of its terms.
CANCELLING = 1e-7
#: The step of a difference that should be a derivative, as a share of a width.
STEP = 1e-5
#: Stands for the log of 0 where −inf would give nan, in a product with 0 or a difference.
IMPOSSIBLE = -1e290
#: A logarithm or a logit may be running to an end of its domain if it, or its error, is past this.
FAR_OUT = 5.0

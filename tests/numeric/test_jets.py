"""Each rule of differentiation, against mpmath."""

import mpmath as mp
import numpy as np
import pytest
from pytest import approx
from scipy import special as sp

from momentry.numeric.derivative_rules import RULES
from momentry.numeric.differences import differenced
from momentry.numeric.incomplete import log_beta_tails, log_gamma_tails
from momentry.numeric.jets import unwrapped, variables
from momentry.numeric.log_terms import deviance, factorial_rest, log_complement, log_sum_exp

pytestmark = pytest.mark.quick

ONE_ARGUMENT = {
    np.reciprocal: lambda x: 1 / x,
    np.square: lambda x: x * x,
    np.exp2: lambda x: 2**x,
    np.log2: lambda x: mp.log(x, 2),
    np.arcsin: mp.asin,
    np.arccos: mp.acos,
    np.arctan: mp.atan,
    np.arcsinh: mp.asinh,
    np.arccosh: mp.acosh,
    np.arctanh: mp.atanh,
    np.absolute: abs,
    sp.gammaln: mp.loggamma,
    sp.psi: mp.digamma,
    sp.expit: mp.sigmoid,
    sp.log_expit: lambda x: mp.log(mp.sigmoid(x)),
    sp.logit: lambda x: mp.log(x / (1 - x)),
    sp.ndtr: mp.ncdf,
    sp.ndtri: lambda x: mp.sqrt(2) * mp.erfinv(2 * x - 1),
    sp.log_ndtr: lambda x: mp.log(mp.ncdf(x)),
    sp.erfcx: lambda x: mp.exp(x * x) * mp.erfc(x),
    **{f: lambda x, n=n: mp.besseli(n, x) for n, f in enumerate([sp.i0, sp.i1])},
    **{f: lambda x, n=n: mp.besseli(n, x) / mp.exp(x) for n, f in enumerate([sp.i0e, sp.i1e])},
    **{f: lambda x, n=n: mp.besselk(n, x) for n, f in enumerate([sp.k0, sp.k1])},
    **{f: lambda x, n=n: mp.besselk(n, x) * mp.exp(x) for n, f in enumerate([sp.k0e, sp.k1e])},
}
#: The function, mpmath's, and the arguments that stay fixed ahead of those that vary.
SEVERAL_ARGUMENTS = {
    np.hypot: (mp.hypot, []),
    np.logaddexp: (lambda a, b: mp.log(mp.exp(a) + mp.exp(b)), []),
    sp.betaln: (lambda a, b: mp.log(mp.beta(a, b)), []),
    sp.xlogy: (lambda a, b: a * mp.log(b), []),
    sp.xlog1py: (lambda a, b: a * mp.log1p(b), []),
    sp.iv: (mp.besseli, [1.3]),
    sp.kv: (mp.besselk, [1.3]),
    sp.ive: (lambda v, x: mp.besseli(v, x) / mp.exp(x), [1.3]),
    sp.kve: (lambda v, x: mp.besselk(v, x) * mp.exp(x), [1.3]),
    sp.hyp1f1: (mp.hyp1f1, [0.7, 2.1]),
}


def assert_agrees(function, reference, point, rel=1e-9):
    with np.errstate(all="ignore"):
        jet = function(*variables(point))
    axes = np.eye(len(point), dtype=int)
    with mp.workdps(30):

        def expected(orders):
            return approx(float(mp.diff(reference, point, orders.tolist())), rel=rel, abs=1e-13)

        assert jet.value == expected(0 * axes[0])
        for i in range(len(point)):
            assert jet.first.get(i, 0) == expected(axes[i])
            for j in range(i, len(point)):
                assert jet.second.get((i, j), 0) == expected(axes[i] + axes[j])


@pytest.mark.parametrize("ufunc", RULES, ids=lambda ufunc: ufunc.__name__)
def test_every_rule(ufunc):
    if ufunc.nin == 1:
        reference = ONE_ARGUMENT.get(ufunc) or getattr(mp, ufunc.__name__)
        assert_agrees(ufunc, reference, [1.6 if ufunc is np.arccosh else 0.6])
        return
    reference, fixed = SEVERAL_ARGUMENTS[ufunc]
    point = [0.8, 1.7][: ufunc.nin - len(fixed)]
    assert_agrees(lambda *x: ufunc(*fixed, *x), lambda *x: reference(*fixed, *x), point)


@pytest.mark.parametrize(
    ("function", "reference"),
    [
        (lambda a, b: a * b / (a - 3 * b) ** 2 - 2 / a + (-b) ** 3, None),
        (lambda a, b: a**b + 2.0**a + a**0.5 * a, None),
        (lambda a, b: np.where(a < b, a * a, b) + np.maximum(a, b), lambda a, b: a * a + b),
        (lambda a, b: np.sort(np.stack([b, a * a]), axis=0)[0] * b, lambda a, b: a * a * b),
        (lambda a, b: (np.arange(3.0) * a * b).sum(), lambda a, b: 3 * a * b),
        (lambda a, b: unwrapped(np.asarray(a * b)) * np.asarray(a), lambda a, b: a * a * b),
        (
            lambda a, b: log_sum_exp(np.stack([a, b * b])),
            lambda a, b: mp.log(mp.e**a + mp.e ** (b * b)),
        ),
        (lambda a, b: log_complement(-a * b), lambda a, b: mp.log(1 - mp.exp(-a * b))),
        (deviance, lambda a, b: a * mp.log(a / b) + b - a),
        (lambda a, b: sp.gammainc(a, b), lambda a, b: mp.gammainc(a, 0, b, regularized=True)),
        (lambda a, b: sp.binom(b, a) * sp.poch(a, b), lambda a, b: mp.binomial(b, a) * mp.rf(a, b)),
    ],
)
def test_compositions(function, reference):
    assert_agrees(function, reference or function, [0.8, 1.7])


@pytest.mark.parametrize("x", [0.01, 3.0, 79.0, 81.0, 1e6])
def test_the_rest_of_a_factorial(x):
    assert_agrees(factorial_rest, lambda x: mp.loggamma(x + 1) - x * mp.log(x) + x, [x])


@pytest.mark.parametrize(
    "point", [(0.01, 0.001), (0.3, 1e-20), (2.0, 2.5), (3.0, 900.0), (500.0, 3.0)]
)
def test_gamma_tails(point):
    upper = point[1] > point[0]

    def reference(a, x):
        return mp.log(mp.gammainc(a, *((x, mp.inf) if upper else (0, x)), regularized=True))

    assert_agrees(lambda a, x: log_gamma_tails(a, x)[upper], reference, point)
    assert log_gamma_tails(*point)[upper] == approx(float(reference(*point)), rel=1e-11)


@pytest.mark.parametrize("point", [(0.05, 30.0, 0.5), (3.0, 5.0, 0.3), (300.0, 2.0, 0.01)])
def test_beta_tails(point):
    assert_agrees(
        lambda a, b, p: log_beta_tails(a, b, p, 1 - p)[0],
        lambda a, b, p: mp.log(mp.betainc(a, b, 0, p, regularized=True)),
        point,
        rel=1e-7,
    )


@pytest.mark.parametrize("escape", [float, sp.zeta, lambda a: sp.iv(a, 2.0), np.median])
def test_what_has_no_rule_is_an_error_and_never_a_constant(escape):
    with pytest.raises(TypeError):
        escape(variables([1.5])[0])


@pytest.mark.parametrize("sd", [1e-6, 1, 1e4])
def test_differences_follow_the_width_of_the_density(sd):
    x = 5 + sd * np.array([-1.0, 0.3, 2])

    def logs(point):
        mean, deviation = point[..., 0], point[..., 1]
        return -(((x - mean) / deviation) ** 2) / 2 - np.log(deviation)

    # The room along the mean is far too wide, as for a parameter that is bounded by 0 alone.
    _, slopes, bends = differenced(logs, np.array([[5, sd]]), np.array([[max(5, sd), sd]]))
    assert slopes[0] == approx((x - 5) / sd**2, rel=1e-6)
    assert bends[0, 1] == approx(-2 * (x - 5) / sd**3, rel=1e-5)


@pytest.mark.parametrize("x", [-8.0, 6.9, 7.1, 300.0, 1e6])
def test_erfcx_keeps_its_derivatives_far_out(x):
    jet = sp.erfcx(*variables([x]))
    with mp.workdps(60):
        first, second = (float(mp.diff(ONE_ARGUMENT[sp.erfcx], x, order)) for order in (1, 2))
    assert [jet.first[0], jet.second[0, 0]] == approx([first, second], 1e-9, 0)

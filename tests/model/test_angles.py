"""The von Mises family, for which any turn of an angle is the same value."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import momentry as mt
from momentry.report.page import write_page

TURN = 2 * np.pi


def angles(direction, concentration, n, seed=0):
    return np.random.default_rng(seed).vonmises(direction, concentration, n)


def in_turns(x):
    return [
        x,
        x % TURN,
        x + TURN * np.random.default_rng(0).integers(-3, 4, x.shape),
        x + 2000 * TURN,
    ]


@pytest.mark.parametrize(
    ("direction", "concentration", "n"),
    [(3.1, 4, 50), (0, 0.5, 200), (-3.14, 2, 8), (1, 1e6, 30), (3, 1, 20_000)],
)
def test_every_turn_gives_the_closed_form(direction, concentration, n):
    x = angles(direction, concentration, n)
    mean = np.exp(1j * x).mean()
    length = optimize.brentq(lambda k: special.i1e(k) / special.i0e(k) - abs(mean), 1e-9, 1e9)
    first, *others = (mt.fit("von_mises", own) for own in in_turns(x))
    assert first.params == pytest.approx(
        {"direction": np.angle(mean), "concentration": length}, rel=1e-4
    )
    assert first.stderr["direction"] == pytest.approx((n * length * abs(mean)) ** -0.5, rel=1e-3)
    assert first.log_likelihood == pytest.approx(first.to_scipy().logpdf(x).sum(), abs=5e-3)
    assert not first.warnings
    for other in others:
        assert other.params == pytest.approx(first.params, rel=1e-5)


def test_intervals_and_tests_turn_with_the_data():
    x = angles(0, 3, 40)
    plain = mt.fit("von_mises", x)
    turn = np.pi - 0.01 - plain.params["direction"]
    for own in in_turns(x + turn):
        fit = mt.fit("von_mises", own)
        ends = np.subtract(fit.intervals()["direction"], turn)
        assert ends == pytest.approx(plain.intervals()["direction"], abs=5e-3)
        assert fit.goodness[0].p_value == pytest.approx(plain.goodness[0].p_value, rel=1e-2)
    assert mt.fit("von_mises", x + turn, bootstrap=50).stderr["direction"] < 0.2


def test_even_angles_leave_the_direction_open():
    low, high = mt.fit("von_mises", angles(0, 0, 30, seed=1)).intervals()["direction"]
    assert high - low == pytest.approx(TURN)


def test_the_density_is_checked():
    assert {"logpdf", "sample"} <= set(mt.check_family("von_mises"))


def test_a_mixture_is_found_across_the_seam(tmp_path):
    x = np.append(angles(3.1, 20, 100), angles(-0.05, 5, 60))
    assert mt.fit("von_mises", x).goodness[0].p_value < 1e-6
    first, *others = (mt.fit("mixture(von_mises, k=2)", own) for own in in_turns(x))
    terms = [w * part.to_scipy().pdf(x) for w, part in first.distribution.components]
    assert first.log_likelihood == pytest.approx(np.log(sum(terms)).sum())
    assert sorted(np.cos([first.params[f"direction_{i}"] for i in "12"])) == pytest.approx(
        [-1, 1], abs=0.02
    )
    assert not first.warnings
    for other in others:
        assert other.params == pytest.approx(first.params, rel=1e-5)
    mt.save(first, tmp_path / "fit.json")
    assert (mt.load(tmp_path / "fit.json").classify(x + TURN) == first.classify(x)).all()
    assert mt.select("von_mises", x % TURN, k=range(1, 4))[0].family == first.family
    first.plot(tmp_path / "fit.png")


def test_angles_go_beside_other_columns_and_in_groups():
    x = np.append(angles(3.1, 20, 50), angles(1, 20, 50))
    rows = np.column_stack([x % TURN, stats.gamma.rvs(np.repeat([3, 30], 50), random_state=0)])
    fit = mt.fit("mixture(product(von_mises, gamma), k=2)", rows)
    assert (fit.classify(rows) == fit.classify(rows)[[0, -1]].repeat(50)).all()
    groups = mt.fit_many("von_mises", x % TURN, by=np.repeat(["a", "b"], 50))
    assert groups["a"].params == pytest.approx(mt.fit("von_mises", x[:50]).params)


def test_degrees_are_noticed_or_declared():
    x = angles(1, 1, 100)
    assert "degrees" in mt.fit("von_mises", np.degrees(x) % 360).warnings[0]
    fit = mt.fit(f"affine(von_mises, scale={180 / np.pi})", np.degrees(x) % 360)
    assert list(fit.params.values()) == pytest.approx(list(mt.fit("von_mises", x).params.values()))


def test_what_needs_a_least_angle_is_refused():
    member = mt.fit("von_mises", x := angles(1, 3, 20)).distribution
    for ask in (member.cdf, member.sf, member.ppf):
        with pytest.raises(mt.FamilyError, match="no least value"):
            ask(0.5)
    with pytest.raises(mt.FamilyError, match="no mean"):
        _ = member.mean
    for options in ({"event": x < 1}, {"truncated": (-4, 4)}, {"rounded": 0.01}):
        with pytest.raises(mt.DataError, match="exact angles"):
            mt.fit("von_mises", x, **options)
    with pytest.raises(mt.FamilyError, match="on a line"):
        mt.fit("mixture(von_mises, gaussian)", x)
    with pytest.raises(mt.FamilyError, match="any turn"):
        mt.select(["von_mises", "gaussian"], x)
    assert "von_mises" not in str([fit.family for fit in mt.select(None, x)])


DEGREES = f"affine(von_mises, scale={180 / np.pi})"


@pytest.mark.parametrize("form", ["{}", "mixture({}, k=2)"])
def test_declared_degrees_are_angles_too(form):
    x = np.append(angles(3, 9, 40), angles(-2, 9, 20))
    radians = mt.fit(form.format("von_mises"), x)
    degrees = mt.fit(form.format(DEGREES), np.degrees(x) % 360)
    assert degrees.params == pytest.approx(radians.params, rel=1e-4)
    assert degrees.goodness[0].p_value == pytest.approx(radians.goodness[0].p_value, rel=0.02)


def test_an_open_direction_spans_one_turn_of_its_own_unit():
    low, high = mt.fit(DEGREES, np.degrees(angles(0, 0, 30, seed=1))).intervals()["direction"]
    assert high - low == pytest.approx(TURN)


def test_a_narrow_arc_in_another_unit_is_noticed():
    x = angles(3.5, 50, 40) % TURN
    assert "degrees" in mt.fit("von_mises", np.degrees(x).round()).warnings[0]
    assert "hours" in mt.fit("von_mises", angles(3, 4, 60) % TURN * 24 / TURN).warnings[0]
    assert not mt.fit("von_mises", x + 10 * TURN).warnings


@pytest.mark.parametrize(("spec", "unit"), [("von_mises", 1), (DEGREES, 180 / np.pi)])
def test_coefficients_of_a_direction_lie_in_one_turn(spec, unit):
    x, labels = angles(np.repeat([3, -2.6, 0.2], 20), 4, 60), np.repeat(list("abc"), 20)
    fit = mt.fit(spec, unit * (x + 2000 * TURN), covariates={"direction": {"g": labels}})
    first, *others = np.exp(1j * x).reshape(3, -1).mean(axis=1)
    expected = np.angle([first, *(others / first)])
    assert list(fit.params.values())[:3] == pytest.approx(expected, abs=1e-4)
    with pytest.raises(mt.DataError, match="is an angle"):
        mt.fit(spec, unit * x, covariates={"direction": {"t": np.arange(60.0)}})


def test_degrees_are_noticed_beside_covariates():
    links = {"direction": {"g": np.repeat(["a", "b"], 30)}}
    fit = mt.fit("von_mises", np.degrees(angles(1, 1, 60)) % 360, covariates=links)
    assert "degrees" in fit.warnings[0]


def test_a_page_is_written_though_angles_have_no_mean(tmp_path):
    write_page(str(page := tmp_path / "fit.html"), mt.fit("von_mises", angles(1, 3, 20)), "")
    assert "<img" in page.read_text() and "Its mean" not in page.read_text()


def test_a_good_fit_across_the_seam_lies_along_the_line(tmp_path):
    figure = mt.fit("von_mises", angles(3.1, 9, 61, seed=1)).plot(tmp_path / "fit.png")
    fitted, observed = figure.axes[1].lines[0].get_data()
    assert np.abs(fitted - observed).max() < 0.6 and np.ptp(observed) < 3

"""The parts of the search, each against brute force."""

import itertools

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import momentry as mt
from momentry.data.samples.exact_rows import Rows
from momentry.estimate.elliptical.matrix_steps import MatrixSteps, QuadraticSteps
from momentry.estimate.elliptical.structured_steps import StructuredSteps
from momentry.estimate.general.matching_steps import MatchingSteps, PolynomialSteps
from momentry.estimate.general.placement import closed_placement
from momentry.estimate.general.problem import Problem
from momentry.estimate.general.stage import Stage
from momentry.estimate.search import em, partition_starts
from momentry.reading.table import Table


@pytest.mark.parametrize("seed", range(5))
def test_the_best_runs_are_the_best_of_all_cuts(seed):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.normal(rng.choice([0, 9, 30], 24), rng.uniform(0.5, 2)))

    def score(cuts):
        return sum(len(run) * np.log(len(run) / run.std()) for run in np.split(x, cuts))

    every = (c for c in itertools.combinations(range(3, 22), 2) if c[1] - c[0] >= 3)
    with np.errstate(all="ignore"):
        labels = partition_starts.best_runs(x, np.ones(24), 3)
    assert score(1 + np.flatnonzero(np.diff(labels))) > max(map(score, every)) - 0.5


@pytest.mark.parametrize(
    ("spec", "shape"),
    [
        ("mixture(gaussian, k=3)", 80),
        ("mixture(gaussian, k=2, shared=variance)", 80),
        ("mixture(poisson, k=2)", 80),
        ("mixture(product(poisson, k=3), k=2)", (80, 3)),
        ("mixture(product(gaussian, k=2), k=2)", (80, 2)),
    ],
)
def test_steps_by_matrix_products_are_the_plain_steps(spec, shape):
    rng, family = np.random.default_rng(0), mt.family(spec)
    x = rng.poisson(6, shape) + rng.random(shape) * ("gaussian" in spec)
    problem = Problem(family, Rows.of_table(Table(x.reshape(80, -1))))
    stage = Stage(problem, problem.sample, rng)
    assert isinstance(stage.steps, PolynomialSteps)
    plain = MatchingSteps(stage.likelihood, closed_placement(family), np.zeros(family.dim))
    states = stage.from_partitions(partition_starts.partitions(family, stage.points, 5, rng))
    fast, slow = (em.step_at_once(s, problem.k, stage.points, states) for s in (stage.steps, plain))
    assert fast[0] == approx(slow[0], abs=1e-8)
    assert fast[1] == approx(slow[1])


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("dim", [3, 17])
def test_the_gaussians_steps_are_the_textbook_ones(shared, dim):
    rng, kind = np.random.default_rng(0), mt.family(f"gaussian(dim={dim})").elliptical
    rows, classes = Table(rng.normal(size=(700, dim))), rng.dirichlet([1, 1], 700).T[None]
    structures = [kind.structure("tied" if shared else "full")]
    rough, plain = (
        StructuredSteps(steps(kind.log_kernel, 2, dim, shared), structures, np.ones(dim))
        for steps in (QuadraticSteps, MatrixSteps)
    )
    states = plain.maximised(plain.summary(rows.values, classes))
    weights, means, covariances = (part[0] for part in plain.split(states))
    own = [np.cov(rows.values.T, aweights=share, bias=True) for share in classes[0]]
    assert covariances[1] == approx(np.tensordot(weights, own, 1) if shared else own[1])
    logs = [
        stats.multivariate_normal(*pair).logpdf(rows.values)
        for pair in zip(means, covariances, strict=True)
    ]
    expected = special.logsumexp(logs, b=weights[:, None], axis=0).sum()
    at_once, in_blocks = (
        em.step_at_once(rough, 2, rows, states),
        em.step_in_blocks(plain, 2, rows, states),
    )
    assert [at_once[1][0], in_blocks[1][0]] == approx([expected] * 2)
    assert at_once[0] == approx(in_blocks[0], abs=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_no_moment_solution_is_more_likely_than_the_fit(seed):
    rng = np.random.default_rng(seed)
    name, n = ["gaussian", "poisson", "gamma"][seed % 3], [40, 4000][seed % 2]
    means = rng.choice(10 ** rng.uniform(1, 4) * np.array([1, 1.5]), n)
    x = rng.poisson(means) if name == "poisson" else rng.gamma(40, means / 40)
    fit = mt.fit(f"mixture({name}, k=2)", x)
    starts = [mt.distribution(fit.family, own).logpdf(x).sum() for own in fit.moment_solutions]
    starts.append(mt.fit(fit.family, x, refine=False).log_likelihood)
    assert fit.log_likelihood >= max(starts) - 1e-9


@pytest.mark.parametrize("columns", [1, 2])
def test_alternatives_are_other_maxima_in_order(columns):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(240, columns)) + np.repeat([0, 7, 15], [70, 80, 90])[:, None]
    fit = mt.fit("mixture(gaussian, k=2)", x)
    values = [other.log_likelihood for other in (fit, *fit.alternatives)]
    assert len(values) > 1
    assert values == sorted(set(values), reverse=True)
    for other in fit.alternatives:
        # A maximum is a fixed point of EM.
        shares = other.distribution.class_probabilities(x.squeeze()).T
        assert shares[0] @ x / shares[0].sum() == approx(other.params["mean_1"], abs=1e-4)
        assert other.log_likelihood == approx(other.distribution.logpdf(x.squeeze()).sum())


@pytest.mark.parametrize("seed", range(6))
def test_an_edge_takes_its_whole_class_from_a_component_without_one(seed):
    parts = stats.lognorm(0.25, scale=10), stats.pareto(2.2)
    x = np.append(parts[0].rvs(200, random_state=seed), parts[1].rvs(100, random_state=seed))
    truth = np.log((2 * parts[0].pdf(x) + parts[1].pdf(x)) / 3).sum()
    fit = mt.fit("mixture(lognormal, pareto)", x)
    assert fit.log_likelihood > truth
    assert "outlier" not in [warning.code for warning in fit.warnings]

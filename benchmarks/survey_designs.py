"""Samples with a survey's weights, for the benchmarks of calibration."""

import numpy as np

CLASSES = "mixture(product(categorical), k=2)"


def surveyed(rng, population, rows, chances):
    """So many rows of these columns, each drawn with its chance and weighted by the inverse."""
    drawn = np.flatnonzero(rng.random(len(chances)) < chances)[:rows]
    sample = {name: column[drawn] for name, column in population.items()}
    return sample | {"sampling_weights": 1 / chances[drawn]}


def by_value(rng, values, rows, chance):
    return surveyed(rng, {"data": values}, rows, chance(values))


def uneven(rng, values):
    """The weights say nothing of the values."""
    return {"data": values, "sampling_weights": rng.lognormal(0, 1, len(values))}


def by_answers(rng):
    """Classes of 60% and 40%, where those who say yes to the first two of four are sought out."""
    answers = rng.random((6000, 4)) < np.where(rng.random(6000) < 0.4, 0.8, 0.25)[:, None]
    chances = np.where(answers[:, :2].all(axis=1), 1, 0.15) * rng.uniform(0.5, 1, 6000)
    return surveyed(rng, {"data": 1 * answers}, 600, chances)

"""Values that the batched searches and the report still read from here."""

from momentry.estimate.general.stage import CHEAP_NEWTON_PARAMETERS

__all__ = ["CHEAP_NEWTON_PARAMETERS"]

POOR_FIT, DIRECT_POINTS, SMALL_CLASS_ROWS, MOST_MEAN_FREQUENCY = 1e-4, 2000, 5, 100

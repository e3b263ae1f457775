"""What `select` returns."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from momentry.errors import DataError
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array
from momentry.report import ranking_text
from momentry.report.averaging import averaged_quantile
from momentry.report.findings import USUAL_LEVEL
from momentry.report.plots.canvas import Target
from momentry.report.plots.figures import leaders
from momentry.report.result import Derived, Fit, checked_shares


def score(fit: Fit, criterion: str) -> float:
    """The criterion; infinite for a fit that has none."""
    value = getattr(fit, criterion)
    return math.inf if value is None or math.isnan(value) else float(value)


class LeftOut(NamedTuple):
    """A default candidate that is not ranked.

    Attributes
    ----------
    family : Family
    reason : str
        A few words.
    fit : Fit or None
        None if it was not fitted.
    """

    family: Family
    reason: str
    fit: Fit | None


class Ranking(list[Fit]):
    """The list of fits that `select` returns, best first. It prints as the command does.

    Attributes
    ----------
    criterion : str
        "bic", "aic", "aicc" or "icl": the attribute of the fits by which they are ranked.
    taken_as : str
        How the values were taken, such as "counts"; empty if that was as in `fit`.
    left_out : list
        (family, reason, fit) for each default candidate that is not ranked. The fit is None if
        none was made.
    """

    def __init__(
        self,
        fits: Iterable[Fit] = (),
        *,
        criterion: str = "bic",
        taken_as: str = "",
        left_out: Iterable[LeftOut] = (),
        named: bool = False,
        floor: float = -math.inf,
    ) -> None:
        super().__init__(fits)
        self.criterion, self.taken_as, self.left_out = criterion, taken_as, list(left_out)
        #: Whether the user named the candidates, which are then all printed.
        self.named = named
        #: No end of an averaged interval lies below this.
        self.floor = floor

    @property
    def weights(self) -> Array:
        """For each fit, exp(−Δ/2) as a share of their sum, where Δ is its criterion less the best.

        A collapsed fit has none, unless all are collapsed. For a survey, Δ is divided by the
        winner's design effect.
        """
        scores = np.array([score(fit, self.criterion) for fit in self])
        collapsed = np.array([fit.collapsed for fit in self], dtype=bool)
        scores[collapsed & ~collapsed.all()] = np.inf
        if not np.isfinite(scores).any():
            return np.asarray(np.eye(1, len(self))[0])
        odds = np.exp((scores.min() - scores) / (2 * (self[0].design_effect or 1)))
        return np.asarray(odds / odds.sum())

    def quantile(self, q: Any, level: float = USUAL_LEVEL) -> Derived:
        """The quantile of the models' average by `weights`, with an interval that spans the choice.

        Parameters
        ----------
        q
            A probability between 0 and 1, or an array of them.
        level
            The chance with which the interval should hold the truth.

        Returns
        -------
        Derived
            (estimate, low, high), as from `Fit.quantile`.
        """
        if not self:
            raise DataError("the ranking holds no fit")
        shares = np.asarray(q, dtype=float)
        return averaged_quantile(self, self.weights, shares, level, self.floor)

    def summary(self, all: bool = False) -> str:
        """The text that it prints as.

        Parameters
        ----------
        all
            Whether to list every model, and not only those that come close.

        Returns
        -------
        str
        """
        return ranking_text.as_text(self, all) if self else "[]"

    def plot(self, path: Target = None, kind: str | None = None, *, quantiles: Any = ()) -> Any:
        """Draw the best over the data, and the criterion against the number of components.

        Parameters
        ----------
        path
            A file to which the figure is saved.
        kind
            As for `Fit.plot`. The leaders then share those axes, with the winner's band.
        quantiles
            Probabilities whose averaged quantiles are marked, each with its interval.

        Returns
        -------
        matplotlib.figure.Figure
        """
        best = score(self[0], self.criterion)
        # The sizes that did not pay show why the search ended.
        mixtures = (fit for *_, fit in self.left_out if fit and len(fit.family.components) > 1)
        behind = [fit for fit in mixtures if score(fit, self.criterion) > best]
        shares = checked_shares(quantiles).ravel().tolist()
        return leaders([*self, *behind], self.criterion, path, kind, shares, self.quantile)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str | None:
        return ranking_text.as_html(self) if self else None

"""The result of testing a family against a larger one."""

from dataclasses import dataclass

from scipy.special import chdtrc

from momentry.estimate.batched.likelihood_ratio import TOLERANCE
from momentry.numeric.ndarrays import Array
from momentry.report.fit_text import column_lines
from momentry.report.result import Fit


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison:
    """A likelihood-ratio test by parametric bootstrap. A small `p_value` speaks for the larger.

    Attributes
    ----------
    smaller, larger : Fit
        The two fits to the data.
    statistic : float
        Twice the gain in log-likelihood.
    resampled : numpy.ndarray
        The same for each sample that was drawn from the fit of the smaller family.
    design_effect : float or None
        With ``sampling_weights``: what the gain was divided by, to give the statistic.
    df : int or None
        Where further covariates are tested by the χ² law, and nothing is drawn: its degrees.
    """

    smaller: Fit
    larger: Fit
    statistic: float
    resampled: Array
    design_effect: float | None = None
    df: int | None = None

    @property
    def p_value(self) -> float:
        """The share of the samples, the data among them, whose statistic is at least the data's."""
        if self.df is not None:
            return float(chdtrc(self.df, max(self.statistic, 0)))
        reached = self.resampled >= self.statistic - TOLERANCE
        return (1 + int(reached.sum())) / (1 + len(self.resampled))

    def __repr__(self) -> str:
        count, fits = len(self.resampled), (self.smaller, self.larger)
        least = ", the least that they can give" * (self.p_value == 1 / (1 + count))
        lines = [
            f"{f.family.brief}: log-likelihood {f.log_likelihood:.4f}, df {f.df}" for f in fits
        ]
        law = f"{count:,} resamples{least}" if self.df is None else f"the χ² law on {self.df} df"
        lines.append(
            f"likelihood-ratio statistic {self.statistic:.4g}, p = {self.p_value:.3g} from {law}"
        )
        gain = 2 * ((self.larger.log_likelihood or 0) - (self.smaller.log_likelihood or 0))
        if self.design_effect is not None:
            gain /= self.design_effect
            lines.append(
                "The fits are survey-weighted, so the ratio is divided by its design effect, "
                f"{self.design_effect:.3g}."
            )
        if self.larger.collapsed:
            lines.append(
                "The larger fit has collapsed onto a few rows, which the test does not count."
            )
        elif gain > self.statistic + 1e-9:
            lines.append(
                f"The fits give {gain:.4g}; the test uses the briefer search that resamples get."
            )
        return "\n".join(lines + column_lines(self.larger.columns))

"""Information criteria. Each is −2·log-likelihood plus a penalty, so that lower is better."""

from typing import Any

import numpy as np

CRITERIA = {"bic": "BIC", "aic": "AIC", "aicc": "AICc", "icl": "ICL"}


def penalty(criterion: str, df: Any, n: Any) -> Any:
    """For ``df`` parameters on ``n`` rows. ICL takes BIC's, and adds the `overlap` of the classes.

    That of AICc is infinite unless there are more than df + 1 rows.

    >>> [float(penalty("aicc", 2, n)) for n in (3, 9)]
    [inf, 6.0]
    """
    if criterion == "aic":
        return 2 * df
    if criterion == "aicc":
        with np.errstate(divide="ignore"):
            return 2 * df * n / np.maximum(n - df - 1, 0) if df else 0
    return df * np.log(n)

"""Fitting, and summarising data for a later fit."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import add
from typing import Any

import numpy as np

from momentry import limits, progress
from momentry.api.families import family as find_family
from momentry.choice.label_columns import label_columns, levels_from_data
from momentry.data.samples.bins import Bins
from momentry.data.samples.circumstances import Censored, Circumstances, is_censored
from momentry.data.samples.exact_rows import sample_of
from momentry.data.samples.sample import Sample
from momentry.data.summaries.centred_moments import Moments
from momentry.data.summaries.sketch import Sketch, default_order
from momentry.errors import DataError
from momentry.estimate.engine import Data, Request
from momentry.estimate.fitter import columns_expected, estimate
from momentry.model.family import Family
from momentry.reading.columns import Reading
from momentry.reading.opening import as_source
from momentry.reading.source import Source
from momentry.report.examination import fit_of
from momentry.report.result import Fit


def fit(
    family: str | Family,
    data: Any = None,
    *,
    weights: Any = None,
    sampling_weights: Any = None,
    columns: str | Sequence[str] = (),
    moments: Sequence[Any] | None = None,
    n: float | None = None,
    refine: bool = True,
    bootstrap: int = 0,
    seed: int = 0,
    event: Any = None,
    truncated: tuple[Any, Any] | None = None,
    exposure: Any = None,
    errors: Any = None,
    known: Mapping[str, Any] | None = None,
    rounded: Any = None,
    covariates: Mapping[str, Any] | None = None,
    factors: str | Sequence[str] = (),
    missing: str | None = None,
    separator: str | None = None,
    skip: int | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> Fit:
    """Estimate the member that produced the data. No starting values are needed.

    Parameters
    ----------
    family
        A family, or its specification.
    data
        A sequence, an array, a pandas or Polars column or frame, a Dask array or frame, an iterator
        of chunks, a file's path, a `sketch`, `bins`, or `censored` values, scipy's included.
    weights
        Frequencies, or the name of their column.
    sampling_weights
        In place of those, a survey's weights or their column, on any scale. Errors, intervals,
        tests and criteria then allow for them.
    columns
        The columns of a frame or a file that hold the values.
    moments, n
        In place of data: the raw moments E[X], E[X²], … of a sample of size ``n``.
    refine
        If false, the moment estimate is not refined to the likelihood's maximum.
    bootstrap, seed
        So many resamples, drawn with this seed, replace the standard errors.
    event
        1 where the value was seen, and 0 where it is only known to be at least that. This and the
        following arguments are each an array, one number, or the name of a column.
    truncated
        The ends (low, high), both included, outside which no row could be seen. None is no end.
        They cut the value as it was recorded, after any rounding.
    exposure
        What each count was made over, such as years at risk. The fit is per unit of it.
    errors
        The standard deviation of each value's Gaussian error of measurement.
    known
        Parameters that each row gives, by name, such as a binomial's ``trials``.
    rounded
        The step to which values were rounded.
    covariates
        For each parameter that depends on some, the names of their columns, or a mapping from names
        to arrays. It is linear in them as itself, its logarithm or its logit, as its domain asks.
        Text is a factor. ``"weight"`` means a mixture's weights, which are so in their log-ratios.
    factors
        The covariates whose numbers or dates are labels, such as the codes of sites.
    missing
        "drop" leaves out each row with a missing cell, and says how many. "keep" uses every cell
        that was seen. By default files drop such rows, and other data are refused.
    separator, skip, header
        For a file whose layout is not found: what separates its cells, how many lines to pass
        over at its top, and whether the first row after those names the columns.
    decimal, encoding, sheet
        A file's decimal mark, the encoding of its text, and the sheet of a workbook.

    Returns
    -------
    Fit
        The estimate, with its errors and warnings.

    Examples
    --------
    >>> round(fit("gaussian", [0, 1, 2], weights=[1, 2, 5]).params["variance"], 6)
    0.5
    """
    how = Circumstances(
        event=event,
        truncated=truncated,
        exposure=exposure,
        errors=errors,
        known=known,
        rounded=rounded,
        covariates=covariates,
        factors=factors,
        sampling_weights=sampling_weights,
        missing=missing,
        separator=separator,
        skip=skip,
        header=header,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
    )
    chosen = how.family(find_family(family))
    if (data is None) == (moments is None):
        raise DataError("give either the data or their moments")
    if moments is None and n is not None:
        raise DataError("n goes with moments; the data have their own size")
    if bootstrap:
        limits.whole_number("bootstrap", bootstrap, 2, limits.RESAMPLES, DataError)
    with progress.watched():
        if moments is None:
            dim = columns_expected(chosen)
            given = prepared(data, weights, columns, dim, how, [chosen], long=True)
        else:
            how.require_rows("moments")
            given = _published(moments, n, chosen.dim)
        (chosen,), given = levels_from_data([chosen], given)
        return fit_of(estimate(chosen, given, Request(refine, bootstrap, seed)))


def prepared(
    data: Any,
    weights: Any = None,
    columns: str | Sequence[str] = (),
    dim: int | None = None,
    how: Circumstances | None = None,
    families: Sequence[Family] = (),
    or_labels: bool = False,
    long: bool = False,
) -> Data:
    """Any kind of data, as the estimator takes it. ``families`` say which columns are labels.

    With ``or_labels``, so are all those of a table that holds words and no numbers. With
    ``long``, observed rows that are too many to hold are left where they are.
    """
    how = how or Circumstances()
    if isinstance(data, Sketch | Bins) and (weights is not None or columns):
        raise DataError("a sketch or bins already hold their frequencies and columns")
    if isinstance(data, Sketch):
        how.require_rows("a sketch")
        return sample_of(data)
    if isinstance(data, Sample):
        return data
    weights = how.weights(weights)
    if how.arguments or isinstance(data, Bins) or is_censored(data):
        return how.of_data(data, weights, columns, dim, label_columns(families), long)
    more: dict[str, Any] = {
        "labels": label_columns(families),
        "survey": how.is_survey,
        "or_labels": or_labels,
    }
    source = as_source(
        data, weights, columns, dim, reading=how.reading, missing=how.missing, **more
    )
    by_column = families and all(len(family.factors) == source.dim for family in families)
    if source.table is not None and source.dim > 1 and not by_column:
        source.table.as_floats()  # Columns that are fitted together have no offset.
    return how.of_source(source, 1, long=long) if source.has_limits else source


def reusable(data: Data) -> Data:
    """In a form that serves several fits: rows out of memory are read once, if that will do."""
    if not isinstance(data, Source) or data.table is not None:
        return data
    return data if data.dim > 1 and data.rereadable else sample_of(sketch(data))


def _published(moments: Sequence[Any], n: float | None, dim: int) -> Sample:
    if n is not None and not (isinstance(n, numbers.Real) and 0 < n < math.inf):
        raise DataError(f"n must be a positive number, got {n!r}")
    if np.ndim(moments) != 1 or not 0 < len(moments) <= (
        limits.ORDER if dim == 1 else limits.MOMENTS
    ):
        raise DataError(
            f"moments must be a list: E[X], E[X²], …, up to order {limits.ORDER} at most"
        )
    return Sample(count=n, moments=Moments.of_raw(list(moments), dim, n or 1.0))


def sketch(
    data: Any,
    order: int | None = None,
    *,
    weights: Any = None,
    columns: str | Sequence[str] = (),
    histogram: bool = True,
    **layout: Any,
) -> Sketch:
    """Read the data once, and keep their moments and a histogram.

    Parameters
    ----------
    data, weights, columns
        As for `fit`.
    order
        The highest order of moment: 8 by default, and lower for many columns.
    histogram
        If false, only the moments are kept, and a fit cannot be refined by likelihood.
    **layout
        ``separator``, ``skip``, ``header``, ``decimal``, ``encoding`` and ``sheet``, as for `fit`.

    Returns
    -------
    Sketch

    Examples
    --------
    >>> total = sketch([1, 2]) + sketch([3, 6])
    >>> total.count, total.mean, total.central_moment(2)
    (4, 3.0, 3.5)
    """
    source = as_source(data, weights, columns, reading=Reading(**layout) if layout else None)
    if order is None:
        order = default_order(source.dim)
    order = limits.whole_number("the order", order, 1, limits.ORDER, DataError)
    total: Sketch = source.reduce(partial(Sketch.of, order=order, histogram=histogram), add)
    return replace(total, notes=tuple(source.notes))


def bins(low: Any, high: Any, counts: Any) -> Bins:
    """Binned data: ``counts[i]`` values from ``low[i]`` to ``high[i]``.

    Parameters
    ----------
    low, high
        The ends of each bin; one may be infinite.
    counts
        The number of values in each.

    Returns
    -------
    Bins
        Data for `fit`, `select` and `compare`.
    """
    return Bins.between(low, high, counts)


def censored(low: Any, high: Any, data: Any = None) -> Censored:
    """Values that are known only to lie from ``low`` to ``high``, both ends included.

    Parameters
    ----------
    low, high
        Arrays, or one number for all rows. Equal ends are an exact value; nan or ±inf is no end.
    data
        A frame or a file, of which ``low`` and ``high`` then name two columns.

    Returns
    -------
    Censored
        Data for `fit`, `select` and `compare`.

    Examples
    --------
    >>> round(fit("exponential", censored([1, 2, 6], [1, 2, None])).params["scale"], 6)
    4.5
    """
    return Censored(low, high, data)

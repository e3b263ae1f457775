"""What `momentry.fit_many` returns."""

import copy
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from momentry.errors import DataError, suggestion
from momentry.estimate.inference.covariance import Deferred, Errors
from momentry.estimate.inference.design import Design, sandwich_around
from momentry.model.distribution import plain
from momentry.model.entries import by_name, number_names
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array
from momentry.report import group_tables, statuses
from momentry.report.bare_findings import BareFindings
from momentry.report.doubts import FitWarning
from momentry.report.findings import USUAL_LEVEL
from momentry.report.fit_frames import Namer, pandas_frame
from momentry.report.fit_text import column_lines
from momentry.report.outcomes import (
    DESIGN_EFFECT,
    EFFECTIVE_N,
    ERROR,
    ESTIMATE,
    FIGURE,
    MEAN,
    QUANTILE_KINDS,
    VARIANCE,
    Outcomes,
)
from momentry.report.plots.canvas import Target
from momentry.report.plots.group_figures import group_figure
from momentry.report.result import Derived, Fit, checked_shares
from momentry.wording import aligned, for_notebook, html_table, tagged

#: A summary names so many of the groups that have a code, and the text of a table shows so many.
_NAMED, _SHOWN = 3, 10

#: From a group's label and its row of the table to its whole fit; None if the data have changed.
Refit = Callable[[Any, Fit], Fit | None]


class Question(NamedTuple):
    """Something to ``ask`` of each group's whole fit."""

    #: From a label to that group's row of the table, or None if it has no fit.
    bare: Callable[[Any], Fit | None]
    ask: Callable[[Fit], Any]


def _quantiles_of(shares: Array, level: float, fit: Fit) -> Array:
    try:
        return np.array(fit.quantile(shares, level))
    except (ArithmeticError, np.linalg.LinAlgError):
        # One group's interval must not lose those of the others.
        return _without_intervals(shares, fit)


def _without_intervals(shares: Array, fit: Fit) -> Array:
    return np.array([fit.distribution.ppf(shares), *np.full((2, len(shares)), np.nan)])


class Fits:
    """A fit for each of many groups, as arrays with an entry for each. `fit_many` returns one.

    ``fits[label]`` is that group's ordinary `Fit`; it raises a `DataError` if the group has none.
    Iteration gives the labels. A number that a group lacks is nan, and its `status` says why.

    Attributes
    ----------
    by : tuple of str
        The columns that held the labels; none where each column was a group.
    columns : tuple of str
        With ``by``, the columns that held the values, if they had names.
    """

    def __init__(
        self,
        outcomes: Outcomes,
        by: tuple[str, ...],
        notes: tuple[str, ...],
        ranked: bool = False,
        columns: tuple[str, ...] = (),
        refit: Refit | None = None,
        ask_all: Callable[[Question], dict[Any, Any]] | None = None,
    ) -> None:
        self._outcomes, self.by, self._notes = outcomes, by, notes
        self._ranked, self.columns, self._refit = ranked, columns, refit
        self._ask_all = ask_all

    def __reduce__(self) -> tuple[Any, ...]:
        """The table goes without the data."""
        return Fits, (self._outcomes, self.by, self._notes, self._ranked, self.columns)

    def __len__(self) -> int:
        return len(self._outcomes)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._outcomes.labels)

    def __contains__(self, label: object) -> bool:
        return label in self._positions

    @cached_property
    def _positions(self) -> dict[Any, int]:
        """A label that two columns share names neither."""
        found: dict[Any, int] = {}
        for i, label in enumerate(self):
            found[label] = -1 if label in found else i
        return found

    @cached_property
    def labels(self) -> Array:
        """Each group's label: a column's name or position, or its values in the ``by`` columns."""
        own = self._outcomes.labels
        types = set(map(type, own))
        numeric = types == {float} or (types == {int} and max(map(abs, own)) < 2**63)
        return np.array(own) if numeric else np.fromiter(own, object, len(own))

    @cached_property
    def families(self) -> list[Family | None]:
        """Each group's family, which after `select` is its winner; None where it has no fit."""
        known = [*(family for family, _ in self._outcomes.models), None]
        return [known[place] for place in self._outcomes.chosen.tolist()]

    def _values(self, kind: str, family: Family, groups: int | slice) -> dict[str, Array]:
        """Estimates or errors in the layout of the family's parameters."""

        def column(name: str) -> Array:
            return np.asarray(self._outcomes.column(kind, name)[groups])

        numbers = np.array(list(map(column, number_names(family)))).T
        return by_name(family, numbers)

    def _by_name(self, kind: str) -> dict[str, Array]:
        found: dict[str, Array] = {}
        for family, _ in self._outcomes.models:
            found |= self._values(kind, family, slice(None))
        return found

    @cached_property
    def params(self) -> dict[str, Array]:
        """For each parameter, its estimates, with the groups along a first axis."""
        return self._by_name(ESTIMATE)

    @cached_property
    def stderr(self) -> dict[str, Array]:
        """Their standard errors, in the same layout."""
        return self._by_name(ERROR)

    @property
    def log_likelihood(self) -> Array:
        """That of each group's rows under its fit."""
        return self._outcomes.column(FIGURE, "log_likelihood")

    @property
    def n(self) -> Array:
        """The number of rows in each fit, or the sum of their frequencies."""
        return self._outcomes.column(FIGURE, "n")

    @property
    def bic(self) -> Array:
        """df·log n − 2·log-likelihood; lower is better."""
        return self._outcomes.bic

    def _moments(self, kind: str) -> Array:
        found = [own for key, own in self._outcomes.columns.items() if key[0] == kind]
        return np.column_stack(found) if len(found) > 1 else self._outcomes.column(kind, "1")

    @property
    def mean(self) -> Array:
        """The mean of each fitted distribution; per unit of exposure, where there is one."""
        return self._moments(MEAN)

    @property
    def variance(self) -> Array:
        """The variance of each fitted distribution."""
        return self._moments(VARIANCE)

    def _first_findings(self, part: int, otherwise: str) -> Array:
        found = np.full(len(self), otherwise, dtype=object)
        for group, own in self._outcomes.findings.items():
            found[group] = next(iter(own.items()))[part]
        return found

    @cached_property
    def status(self) -> Array:
        """For each group "ok", the code of its first warning, or that of why it has no fit."""
        return self._first_findings(0, statuses.OK)

    @cached_property
    def reasons(self) -> Array:
        """For each group, a sentence that explains its `status`; empty for "ok"."""
        return self._first_findings(1, "")

    @cached_property
    def warnings(self) -> list[FitWarning]:
        """Notes on the input, and then one sentence for each ``code``, the commonest first."""
        own, groups = self._outcomes, dict[str, list[int]]()
        for group in sorted(own.findings):
            for code in own.findings[group]:
                groups.setdefault(code, []).append(group)
        found = [FitWarning("input", note) for note in self._notes]
        for code, members in sorted(groups.items(), key=lambda pair: -len(pair[1])):
            names = [group_tables.shown(own.labels[i]) for i in members[:_NAMED]]
            lacking = int((own.chosen[members] < 0).sum())
            text = (
                f"{code}: {len(members):,} of {len(self):,} groups "
                f"({', '.join(names)}{', …' * (len(members) > _NAMED)})"
                f"{f', {lacking:,} without a fit' * bool(lacking)}. "
                f"In {names[0]}: {own.findings[members[0]][code]}"
            )
            found.append(FitWarning(code, text))
        return found

    def __getitem__(self, label: Any) -> Fit:
        if (i := self._positions.get(label)) is None:
            raise KeyError(f"there is no group {label!r}; {suggestion(str(label), map(str, self))}")
        if i < 0:
            raise KeyError(f"several columns are named {label!r}; their results are in the arrays")
        if self._outcomes.chosen[i] < 0:
            raise DataError(f"the group {label!r} has no fit: {self.reasons[i]}")
        return self.whole(i)

    def whole(self, i: int) -> Fit:
        """The fit of the group at this position, made from its rows if they are at hand.

        :meta private:
        """
        bare, label = self.in_table(i), self._outcomes.labels[i]
        found = self._refit(label, bare) if self._refit and self._positions[label] >= 0 else None
        return replace(found, columns=bare.columns) if found else bare

    def _bare(self, label: Any) -> Fit | None:
        i = self._positions[label]
        return self.in_table(i) if i >= 0 and self._outcomes.chosen[i] >= 0 else None

    def in_table(self, i: int) -> Fit:
        """As much of that fit as the table holds.

        :meta private:
        """
        own, label = self._outcomes, self._outcomes.labels[i]
        (family, method), findings = own.models[own.chosen[i]], own.findings.get(i, {})
        params, stderr = (plain(self._values(kind, family, i)) for kind in (ESTIMATE, ERROR))
        height = float(self.log_likelihood[i])
        columns = self.columns or (label,) * (not self.by and isinstance(label, str))
        return Fit(
            family=family,
            params=params,
            stderr=stderr,
            log_likelihood=None if np.isnan(height) else height,
            n=float(self.n[i]),
            method=method,
            df=int(own.column(FIGURE, "df")[i]),
            find=partial(BareFindings, method, findings),
            columns=columns,
            collapsed="collapsed_component" in findings,
            converged="not_converged" not in findings,
            design=self._design(i, family, stderr),
        )

    def _design(self, i: int, family: Family, stderr: dict[str, Any]) -> Design | None:
        """As much of a survey's as the table tells."""
        if DESIGN_EFFECT not in (columns := self._outcomes.columns):
            return None
        effect, size = float(columns[DESIGN_EFFECT][i]), float(columns[EFFECTIVE_N][i])
        return Design(
            respondents=round(self.n[i]),
            weighting_effect=float(self.n[i] / size),
            effect=effect,
            irregular_effect=effect,
            sandwich=Deferred(sandwich_around(family, Errors(stderr), effect, size - 1)),
        )

    def items(self) -> Iterator[tuple[Any, Fit]]:
        """Each label with its `Fit`, for the groups that have one."""
        pairs = zip(self, self.families, strict=True)
        return ((label, self[label]) for label, family in pairs if family is not None)

    def quantile(self, q: Any, level: float = USUAL_LEVEL) -> Derived:
        """Each group's quantile, with the interval that its own `Fit.quantile` gives.

        Every group is fitted again for this, on all the cores that the table was made with.

        Parameters
        ----------
        q
            A probability between 0 and 1, or an array of them.
        level
            The chance with which each interval should hold the truth.

        Returns
        -------
        Derived
            (estimate, low, high), with the groups along a first axis. A loaded table has no rows,
            and so only the intervals that were among its columns; any others are nan.
        """
        shares, own = checked_shares(q), self._outcomes
        flat = shares.ravel()
        if level == USUAL_LEVEL and set(flat.tolist()) <= set(self.quantiles):
            keys = list(map(repr, flat.tolist()))
            found = np.array(
                [[own.column(kind, key) for key in keys] for kind in QUANTILE_KINDS]
            ).mT
        else:
            question = Question(self._bare, partial(_quantiles_of, flat, level))
            answers = self._ask_all(question) if self._ask_all else {}
            found = np.full((3, len(self), len(flat)), np.nan)
            for i in np.flatnonzero(own.chosen >= 0).tolist():
                answer = answers.get(own.labels[i])
                found[:, i] = (
                    _without_intervals(flat, self.in_table(i)) if answer is None else answer
                )
        return Derived(*found.reshape(3, len(self), *shares.shape))

    @property
    def quantiles(self) -> list[float]:
        """The probabilities whose quantiles are columns of the table."""
        return [float(name) for kind, name in self._outcomes.columns if kind == QUANTILE_KINDS[0]]

    def with_quantiles(self, q: Any) -> "Fits":
        """The table with columns such as ``quantile_0.1``, and its ``_low`` and ``_high``.

        Parameters
        ----------
        q
            A probability between 0 and 1, or several.

        Returns
        -------
        Fits
            Its plot shows these quantiles too. The intervals are at 95%.
        """
        shares, own = checked_shares(q).ravel().tolist(), copy.copy(self._outcomes)
        found = np.array(self.quantile(shares)) if shares else np.empty((3, len(self), 0))
        own.columns = own.columns | {
            (kind, repr(share)): found[part, :, j]
            for j, share in enumerate(shares)
            for part, kind in enumerate(QUANTILE_KINDS)
        }
        given = self.by, self._notes, self._ranked, self.columns, self._refit, self._ask_all
        return Fits(own, *given)

    def plot(self, path: Target = None, kind: str | None = None) -> Any:
        """Draw the groups in one picture.

        Parameters
        ----------
        path
            A file to which the figure is saved.
        kind
            As for `Fit.plot`. "forest", the default for over eight groups, shows each one's mean or
            median with its interval, or the first of the table's `quantiles`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return group_figure(self, path, kind)

    def _table(self, label: Callable[[str], str] = str) -> group_tables.Columns:
        """The columns of labels, and then the others. ``label`` renames the family's numbers."""
        own = self._outcomes
        found = group_tables.label_columns(own.labels, self.by)
        if self._ranked:
            found += [("family", ["" if f is None else repr(f) for f in self.families])]
        names = dict.fromkeys(n for family, _ in own.models for n in group_tables.in_order(family))
        for name in names:
            found += [
                (label(name), own.column(ESTIMATE, name)),
                (f"{label(name)}_stderr", own.column(ERROR, name)),
            ]
        for share in map(repr, self.quantiles):
            found += [
                (f"quantile_{share}{end}", own.column(kind, share))
                for kind, end in zip(QUANTILE_KINDS, ("", "_low", "_high"), strict=True)
            ]
        for kind, values in ((MEAN, self.mean), (VARIANCE, self.variance)):
            for axis, column in enumerate(values.reshape(len(self), -1).T):
                name = kind if values.ndim == 1 else f"{kind}[{axis}]"
                # A parameter of that name is mostly the same number, but a shared variance is not.
                if name not in names:
                    found.append((label(name), column))
                elif not np.allclose(column, own.column(ESTIMATE, name), atol=0, equal_nan=True):
                    found.append((f"overall_{label(name)}", column))
        found += [("log_likelihood", self.log_likelihood), *[("bic", self.bic)] * self._ranked]
        found += [("n", self.n)]
        found += [
            (key[1], own.columns[key]) for key in (EFFECTIVE_N, DESIGN_EFFECT) if key in own.columns
        ]
        found += [("status", self.status), ("reason", self.reasons)]
        found += [("data", [", ".join(self.columns)] * len(self))] * bool(self.columns)
        # A column of labels keeps its name, unless that is taken.
        keys = max(1, len(self.by))
        taken = {name for name, _ in found[keys:]}
        return [(f"{n}_label" if n in taken else n, c) for n, c in found[:keys]] + found[keys:]

    def to_frame(self) -> Any:
        """The table as a pandas frame.

        Returns
        -------
        pandas.DataFrame
            Indexed by the labels. It has each estimate and its ``_stderr``, the ``mean`` and
            ``variance``, ``log_likelihood``, ``n``, ``status`` and ``reason``; after `select`, also
            ``family`` and ``bic``. ``data`` names the `columns`, if there are any. With
            ``sampling_weights`` it has each group's ``effective_n`` and ``design_effect``.
        """
        names, columns = zip(*self._table(), strict=True)
        frame, keys = pandas_frame(dict(enumerate(columns))), max(1, len(self.by))
        frame = frame.set_index(list(range(keys))).rename_axis(list(names[:keys]))
        return frame.set_axis(list(names[keys:]), axis=1)

    def to_records(self) -> list[dict[str, Any]]:
        """The table of `to_frame` without pandas.

        Returns
        -------
        list of dict
            One for each group, with None for a number that it lacks.
        """
        table = self._table()
        names = [name for name, _ in table]
        return [dict(zip(names, row, strict=True)) for row in group_tables.rows_of(table)]

    def write_table(self, path: str | os.PathLike[str]) -> None:
        """Write the table of `to_frame`. A label such as ``=A1`` stays text in a spreadsheet.

        Parameters
        ----------
        path
            Its ending chooses the format: .csv, .tsv, .xlsx or .parquet.
        """
        group_tables.write(self._table(), path)

    def text(self, rows: int | None = None) -> str:
        """The table without its reasons, as aligned text.

        Parameters
        ----------
        rows
            The most groups to show; by default, all.

        Returns
        -------
        str
        """
        header, cells, lines = self.for_reading(rows)
        return "\n".join([*aligned([header, *cells], numeric=True), *lines])

    def _named(self, name: str) -> str:
        """A number of the families, or a moment, with the names of the data's columns."""
        stem, _, index = name.rstrip("]").partition("[")
        if index and stem in (MEAN, VARIANCE) and len(self.columns) > int(index):
            return f"{stem}[{self.columns[int(index)]}]"
        # A suffix need not mean the same column in the families of different groups.
        return self._namer.in_words(name) if self._namer else name

    @cached_property
    def _namer(self) -> Namer | None:
        families = {family for family, _ in self._outcomes.models}
        return Namer(families.pop(), self.columns) if len(families) == 1 else None

    def for_reading(self, most: int | None) -> tuple[list[str], list[list[str]], list[str]]:
        """The header, the rows of at ``most`` so many groups, and the lines that go below them.

        :meta private:
        """
        table = self._table(self._named)[: -1 - bool(self.columns)]
        header, cells = group_tables.as_cells(table, most)
        lines = [f"… and {len(self) - len(cells):,} more"] * (len(self) > len(cells))
        lines += column_lines(self.columns)
        if DESIGN_EFFECT in self._outcomes.columns:
            lines.append("The fits are survey-weighted.")
        return header, cells, lines

    def __repr__(self) -> str:
        return "\n".join([self.text(_SHOWN), *(f"warning: {text}" for text in self.warnings)])

    def _repr_html_(self) -> str:
        header, cells, lines = self.for_reading(_SHOWN)
        lines += [f"Warning: {text}" for text in self.warnings]
        return for_notebook(html_table(header, cells) + tagged("p", lines))

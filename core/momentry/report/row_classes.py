"""Each row's class, written beside the user's own rows."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count
from operator import add
from typing import IO

import numpy as np

from momentry.data.samples.circumstances import Circumstances
from momentry.data.samples.memberships import require_conditions, term_finder
from momentry.errors import DataError
from momentry.model.distribution import Distribution, as_shares, class_terms, likeliest
from momentry.numeric.log_terms import log_sum_exp
from momentry.numeric.ndarrays import Array
from momentry.reading.source import Source
from momentry.reading.table import Table
from momentry.report.result import Fit
from momentry.report.writing import csv_cell

#: Rows are classified and written so many at a time.
_BLOCK_ROWS = 1 << 14


def _exact_terms(member: Distribution, table: Table) -> Array:
    table.require_exact()
    return class_terms(member, table.absolute().x)


@dataclass(frozen=True)
class RowClasses:
    """The rows of a source, and how to find their `class_terms` for a fit's ``k`` classes."""

    source: Source
    terms_of: Callable[[Table], Array]
    k: int

    @staticmethod
    def under(fit: Fit, source: Source, how: Circumstances, ends: int) -> "RowClasses":
        """The source has each row's value or two ``ends``, then the columns that ``how`` names."""
        member, k = fit.distribution, len(fit.family.components)
        require_conditions(fit.summary, how)
        if ends == 1 and not (how.arguments or how.known or source.has_limits):
            if source.dim != fit.family.dim:
                raise DataError(f"the fit has {fit.family.dim} columns, and the rows {source.dim}")
            return RowClasses(source, partial(_exact_terms, member), k)
        return RowClasses(source, term_finder(member, fit.summary, how, source, ends), k)

    def write_probabilities(self, file: IO[str]) -> None:
        """One line for each row that was kept, with its number."""
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["row", *(f"component_{i}" for i in range(1, self.k + 1))])

        def write(table: Table) -> None:
            shares = as_shares(self.terms_of(table)).tolist()
            rows = np.asarray(range(len(table)) if table.rows is None else table.rows) + 1
            writer.writerows([row, *own] for row, own in zip(rows.tolist(), shares, strict=True))

        self.source.reduce(write, lambda *_: None)

    def write_classes(self, file: IO[str], identifier: str | None, scored: bool) -> int:
        """One line for each row that was read. The result counts those that the fit rules out.

        These have no class, and nor has a row that was left out. The source's blocks have tags, of
        which the last is the ``identifier``, if one is named. If they are ``scored``, each ends
        with its log density, which is low for an outlier.
        """
        numbers = count(1)
        header = ["class", "uncertainty", *(f"probability_{i}" for i in range(1, self.k + 1))]
        header += ["log_density"] if scored else []
        name = f"{identifier} (id)" if identifier in header else identifier or "row"
        # With both characters in the terminator, a cell that holds either is put in quotes.
        writer = csv.writer(file, lineterminator="\r\n")
        writer.writerow([csv_cell(name), *header])

        def write(table: Table) -> int:
            assert table.tags
            terms = np.full((self.k, len(table.tags.rows)), np.nan)
            for block in table.blocks(_BLOCK_ROWS):
                terms[:, block.places] = self.terms_of(block)
            shares = as_shares(terms)
            numbers_of_rows = np.column_stack([shares, log_sum_exp(terms)]) if scored else shares
            # The sum of the others keeps digits that 1 less the greatest would lose.
            doubts = np.sort(shares, axis=1)[:, :-1].sum(axis=1).tolist()
            names = map(csv_cell, table.tags.cells[-1]) if identifier else numbers
            classes = likeliest(shares) + 1
            writer.writerows(
                [row, best, doubt, *own] if best else [row, *[None] * len(header)]
                for own, best, doubt, row in zip(
                    numbers_of_rows.tolist(), classes.tolist(), doubts, names, strict=False
                )
            )
            return int((classes[table.places] == 0).sum())

        ruled_out: int = self.source.reduce(write, add)
        return ruled_out

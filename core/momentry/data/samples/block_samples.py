"""A block of groups as `Samples`, and any one of its groups as the data of a single fit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from momentry.data.samples.circumstances import Circumstances
from momentry.data.samples.condensed import condensed
from momentry.data.samples.many_samples import ObservedSamples, Samples
from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Sample
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array
from momentry.reading.gaps import KEEP
from momentry.reading.groups.blocks import Block, Listed
from momentry.reading.source import Source, in_memory
from momentry.reading.surveys import survey_table
from momentry.reading.table import Table

#: Groups are written out row by row for about so many rows at a time.
_LISTED_ROWS = 1 << 18


def listings(block: Block, groups: Array) -> Iterator[tuple[Array, Listed]]:
    """These groups with their rows written out, a few at a time."""
    parts = np.cumsum(block.sizes[groups]) // _LISTED_ROWS
    for own in np.split(groups, np.flatnonzero(np.diff(parts)) + 1) if len(groups) else ():
        yield own, block.listed(own)


def samples_of(
    block: Block, family: Family, how: Circumstances, ends: bool, single_peak: bool
) -> Iterator[tuple[Array, Family, Samples]]:
    """Positions of groups, with the family that is fitted to them and their samples.

    Groups with no rows, or with some that cannot have been observed so, are left out. Condensed
    samples have no points to race on, and so serve only a likelihood with a ``single_peak``.
    """
    whole: Samples | None = None
    if isinstance(block, Listed) and block.table.remainders is not None:
        # Lanes have no offset, so a group that needs one is left to be fitted alone.
        kept = np.array([block.group(i).offset is None for i in range(len(block))])
        block = block.keeping(block.ragged.each(kept))
    exact = not (ends or (isinstance(block, Listed) and block.table.has_limits))
    if exact and not how.arguments:
        whole = Samples(records=block.tallies())
    elif exact and list(how.arguments) == ["exposure"] and single_peak:
        shared = block.rows
        exposures = shared.values[:, 0] if how.columns else np.full(len(shared), how.exposure)
        with np.errstate(all="ignore"):
            whole = condensed(block, exposures, family)
    if whole is not None:
        yield (filled := np.flatnonzero(block.sizes)), family, whole.taking(filled)
        return
    for groups, listed in listings(block, np.flatnonzero(block.sizes)):
        given, faults = how.of_rows(listed.table, 1 + ends)
        rows = replace(listed.ragged, values=given.table.values)
        if not len(sound := np.flatnonzero(~rows.reduced(np.maximum, faults))):
            continue
        rows = rows.taking(sound)
        table = Table(rows.values, rows.frequencies)
        fitted, kind = Observed.of(replace(given, table=table)).pinned(family)
        records = rows.with_values(kind.as_records(rows.values, fitted))
        if {replace(kind, ends=Table(records.values)).needs} <= fitted.offers:
            with np.errstate(all="ignore"):
                own = ObservedSamples.of(records, fitted, kind.conditions, kind.truncated)
            yield groups[sound], fitted, own


def single(table: Table, width: int, how: Circumstances, ends: bool) -> Source | Sample:
    """One group's rows, of ``width`` values each, or of the two ``ends`` of an interval."""
    source = in_memory((survey_table(table) if how.is_survey else table).centred())
    if ends or how.arguments or table.has_limits:
        return how.of_source(source, 2 if ends else 1)
    source.incomplete = how.missing == KEEP and width > 1 and bool(np.isnan(table.values).any())
    return source

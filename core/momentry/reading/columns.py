"""What the user says of a table; and so which columns hold its data and its frequencies."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from momentry import limits
from momentry.conversion.spelling import folded
from momentry.errors import DataError, suggestion
from momentry.numeric.ndarrays import Array
from momentry.reading.identifiers import DOUBTFUL, are_counts, orders_rows, why_identifier

#: Among the reserves of `choose`, the labels of the rows; and < or > apart from their numbers.
INDEX, SIGNS = "the index", "signs"
#: And values that are read as numbers, though they are not written as plain ones.
DURATIONS = "durations"

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
_COUNT_WORDS = {"count", "counts", "freq", "freqs", "frequency", "frequencies", "tally"}
# These also name ordinary measurements, so they count only beside values that never repeat.
_WEAK_COUNT_WORDS = {"n", "f", "w", "number", "num", "weight", "weights", "observed", "cases"}


@dataclass(frozen=True)
class Request:
    """The columns that the user named. ``weights=False`` says that no column is a frequency."""

    columns: Sequence[str] = ()
    weights: str | bool | None = None
    dim: int | None = None
    #: Further columns, which say how each row was observed. They are read after the data's own.
    extras: Sequence[str] = ()
    #: The named columns in which an empty cell is an open end, and is read as nan.
    open_ends: Sequence[str] = ()
    #: "drop" or "keep". Without either, files drop incomplete rows and other data refuse them.
    missing: str | None = None
    #: Columns that are no data but say which row is which, as `Tags`. None keeps no such record.
    tags: Sequence[str] | None = None
    #: Whether a row of empty cells counts as a row, so that results can be set beside the file's.
    blank_rows: bool = False
    #: Which of the data's columns hold labels. The pattern repeats to fill the columns.
    labels: Sequence[bool] = ()
    #: Whether a table that cannot be read as numbers is read as labels, if it holds only words.
    or_labels: bool = False
    #: Whether the rows or the columns are to be cut into groups, so that none is `centred` yet.
    in_groups: bool = False
    #: Whether the weights are a survey's, and no frequencies.
    survey: bool = False
    #: So many of the last columns are covariates: numbers, or labels if they hold text.
    covariates: int = 0
    #: Those of them that are labels, whatever they hold.
    factors: Sequence[str] = ()
    #: What `choose` made of the earlier files or chunks: each column's axis, and the identifiers.
    axes: dict[str, int] = field(default_factory=dict, compare=False)
    identifiers: set[str] = field(default_factory=set, compare=False)

    def is_labelled(self, axis: int) -> bool:
        return bool(self.labels) and self.labels[axis % len(self.labels)]

    @property
    def names(self) -> list[str]:
        """Every column that is named, the weights among them."""
        named = (*self.columns, *self.extras, self.weights, *(self.tags or ()))
        return [name for name in named if isinstance(name, str)]


@dataclass(frozen=True)
class Reading:
    """What the user says about the files, where it cannot be seen from them."""

    encoding: str = "utf-8"
    decimal: str | None = None
    sheet: str | None = None
    separator: str | None = None
    #: So many lines at the top are passed over.
    skip: int | None = None
    header: bool | None = None
    #: Called with a file's name, and the share of it that has been read.
    progress: Callable[[str, float], None] | None = None

    def __post_init__(self) -> None:
        own = _SEPARATORS.get(str(self.separator), self.separator)
        object.__setattr__(self, "separator", own)
        if own is not None and not re.fullmatch(r'[^\w"\r\n]', str(own) * str(own).isascii()):
            raise DataError(f"the separator is one sign such as ';', or tab or space, got {own!r}")
        if self.decimal not in (None, ".", ","):
            raise DataError(f"--decimal is a point or a comma, got {self.decimal!r}")
        if not isinstance(self.header, bool | None):
            raise DataError(f"header is True or False, and skip counts lines; got {self.header!r}")
        limits.whole_number("skip", self.skip or 0, 0, 2**30, DataError)


@dataclass(frozen=True)
class Choice:
    columns: list[int]
    weights: int | None
    notes: list[str]
    #: Of the ``columns``: their names, and the positions among them of those with open ends.
    names: tuple[str, ...]
    open_axes: Sequence[int]
    tags: Sequence[int]
    #: The positions among the ``columns`` of covariates that hold labels: true if the user says so.
    factor_axes: Mapping[int, bool]


def _positions(names: Sequence[str]) -> dict[tuple[object, str], list[int]]:
    found = defaultdict[tuple[object, str], list[int]](list)
    for i, name in enumerate(names):
        found[str, name].append(i)
        found[folded, folded(name)].append(i)
    return found


def _find(names: Sequence[str], known: Mapping[tuple[object, str], list[int]], name: str) -> int:
    """A column by its name, in any letter case, or by its position from 1."""
    if matches := known.get((str, name)) or known.get((folded, folded(name))):
        if len(matches) > 1:
            positions = " and ".join(str(i + 1) for i in matches)
            raise DataError(f"columns {positions} are both named {name!r}; give a position instead")
        return matches[0]
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return int(name) - 1
    if list(names) == [str(i + 1) for i in range(len(names))]:
        raise DataError(
            f"there is no column {name!r}, as the table has no header; "
            f"give a position from 1 to {len(names)}, or --header if its first row is one"
        )
    raise DataError(f"there is no column {name!r}; {suggestion(name, filter(None, names))}")


def choose(
    names: Sequence[str],
    head: Sequence[Array | None],
    request: Request,
    reserves: Mapping[int, str],
) -> Choice:
    """``head`` holds the first values of each numeric column, and None for the others.

    ``reserves`` says what the columns hold that are taken only by name or for want of a numeric
    one, such as durations.
    """
    find = partial(_find, names, _positions(names) if request.names else {})
    weights = find(request.weights) if isinstance(request.weights, str) else None
    extras, tags = list(map(find, request.extras)), list(map(find, request.tags or ()))
    others = [i for i, name in enumerate(names) if name and i not in (weights, *extras, *tags)]
    numeric = [i for i in others if head[i] is not None and i not in reserves]
    # An index is the values only where there is nothing else, as in a table of counts.
    spare = [i for i in others if reserves.get(i) not in (None, INDEX)]
    unindexed = [i for i in others if reserves.get(i) != INDEX]
    named = list(map(find, request.columns))
    columns = named or (unindexed if request.labels else numeric) or spare or unindexed or others
    if not columns:
        raise DataError("there is no column of values")
    if weights in columns:
        raise DataError(f"the column {names[weights]!r} cannot be both the values and the weights")
    notes = []
    for i in (i for i in others if reserves.get(i) == SIGNS and not request.labels):
        flag = f"{names[i]!r} marks non-detects. Write each sign before its number, as in <0.05"
        if not named:
            raise DataError(f"the column {flag}; or choose other data with --column")
        # The two ends of a row say for themselves whether it is censored.
        if set(_signed(names, i, numeric)) & set(named) - set(map(find, request.open_ends)):
            raise DataError(f"the column {flag}, and remove that column")
        notes.append(f"The values were read as they stand, but the column {flag}.")
    if request.weights is None:
        unused_head = [None if i in extras + tags else cells for i, cells in enumerate(head)]
        notes += _look_for_frequencies(names, unused_head, columns, bool(named))
    if not named:
        if len(columns) > 1 or (len(names) > 1 and weights is None):
            identifiers = _identifiers(names, head, columns, spare, request)
            columns = [i for i in columns if i not in identifiers]
            columns = columns or [i for i in spare if i not in identifiers]
            reserves = {**reserves, **dict.fromkeys(identifiers, "it identifies rows")}
            request.identifiers.update(names[i] for i in identifiers)
        if len({folded(names[i]) for i in columns}) == len(columns):
            columns.sort(key=lambda i: request.axes.setdefault(folded(names[i]), len(request.axes)))
        if request.dim is not None and len(columns) != request.dim:
            raise DataError(
                f"the family takes {request.dim} column{'s' * (request.dim > 1)}, and the table "
                f"has {len(columns)}: {', '.join(repr(names[i]) for i in columns[:20])}. Choose "
                "with --column, and name any frequencies with --weights (columns= and weights= in "
                "Python)"
            )
        left = sorted(set(others) - set(columns))
        if text := [repr(names[i]) for i in left if i not in reserves]:
            notes.append(f"Columns that hold no numbers were left out: {', '.join(text[:20])}.")
        unused = [f"{names[i]!r} ({reserves[i]})" for i in left if i in reserves]
        # Numbers under no name in the first column are the row labels of pandas or R.
        unused += [
            f"{i + 1} (no name)"
            for i, name in enumerate(names)
            if i and not name and head[i] is not None and i != weights
        ]
        if unused:
            notes.append(f"Columns that were left out: {', '.join(unused[:20])}.")
    columns, open_ends = columns + extras, set(map(find, request.open_ends))
    open_axes = [axis for axis, i in enumerate(columns) if i in open_ends]
    own_names = tuple(names[i] or str(i + 1) for i in columns)
    first = len(columns) - request.covariates
    for i in set(columns[first:]).intersection(
        columns[: len(columns) - len(extras)] if extras else ()
    ):
        raise DataError(f"the column {names[i]!r} cannot be both the values and a covariate")
    declared = set(map(find, request.factors))
    factor_axes = {
        axis: i in declared
        for axis, i in enumerate(columns[first:], first)
        if i in declared or (head[i] is None and reserves.get(i) not in (DURATIONS, SIGNS))
    }
    return Choice(columns, weights, notes, own_names, open_axes, tags, factor_axes)


def _signed(names: Sequence[str], signs: int, numeric: list[int]) -> list[int]:
    """The columns that one of signs may belong to: those that its name holds, or else any."""
    words = [set(re.findall(r"[^\W_]+", name.lower())) for name in names]
    return [i for i in numeric if words[i] and words[i] <= words[signs]] or numeric


def _identifiers(
    names: Sequence[str],
    head: Sequence[Array | None],
    columns: list[int],
    spare: list[int],
    request: Request,
) -> set[int]:
    """Those of the columns that only say which row is which. A doubtful case is refused."""
    by_name = {i: why for i in columns if (why := why_identifier(names[i], head[i]))}
    known = {i for i in columns if names[i] in request.identifiers} | by_name.keys()
    rest = [i for i in columns if i not in known and not orders_rows(names[i], head[i])]
    numbered = sorted(set(columns) - set(rest) - set(by_name)) if rest else []
    found = by_name | dict.fromkeys(numbered, "the numbers only order the rows in")
    # Beside one column of counts, 0, 1, 2 and so on may be the values of a frequency table.
    tally = request.weights is None and not known and len(rest) == 1 and are_counts(head[rest[0]])
    doubted = [i for i, why in found.items() if why == DOUBTFUL]
    if found and (doubted or tally or request.labels or found.keys() >= {*columns, *spare}):
        i = [*doubted, *found][0]
        raise DataError(
            f"{found[i]} the column {names[i]!r}, so it seems to identify rows. Choose the data "
            "with --column, and name an identifier with --id or frequencies with --weights "
            "(columns= and weights= in Python)"
        )
    return set(found)


def _look_for_frequencies(
    names: Sequence[str], head: Sequence[Array | None], columns: list[int], named: bool
) -> list[str]:
    """Refuse a frequency table that would be taken for raw data, and note one that might be."""
    notes, chosen = [], set(columns)
    for i, counts in enumerate(head):
        rest = [head[j] for j in columns[:3] if j != i]
        if counts is None or not names[i] or not rest or (named and i in chosen):
            continue
        words = set(re.findall("[a-z]+", names[i].lower()))
        values = rest[0] if len(rest) == 1 and rest[0] is not None else np.zeros(2)
        tally = len(values) > 1 and are_counts(counts) and len(np.unique(values)) == len(values)
        if words & _COUNT_WORDS or (tally and names[i].lower() in _WEAK_COUNT_WORDS):
            raise DataError(
                f"the column {names[i]!r} looks like frequencies. Name it with --weights, or say "
                "that each row is one observation with --no-weights (weights= a name or False in "
                "Python)"
            )
        if tally and named and (np.diff(values) > 0).all():
            notes.append(
                f"The values are sorted and never repeat, as in a frequency table. If {names[i]!r} "
                "holds their frequencies, name it with --weights."
            )
    return notes[:1]

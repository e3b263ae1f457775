"""The errors that momentry raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class MomentryError(Exception):
    """The base of every error that momentry raises on purpose."""


class FamilyError(MomentryError, ValueError):
    """A family, a specification or a parameter value is not valid."""


class DataError(MomentryError, ValueError):
    """The data cannot be read, or cannot be fitted as they are."""


class OutOfTime(MomentryError):
    """The time limit passed before there was even a partial answer."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """Point from a mistyped name to the nearest known one, or else list them.

    >>> suggestion("Gausian", ["gamma", "gaussian"])
    "did you mean 'gaussian'?"
    """
    by_lower = {candidate.lower(): candidate for candidate in known}
    if nearest := get_close_matches(name.lower(), by_lower, n=1):
        return f"did you mean {by_lower[nearest[0]]!r}?"
    names = list(by_lower.values())
    if not names:
        return "there are none"
    return "choose from " + ", ".join(names[:20]) + (", …" if len(names) > 20 else "")

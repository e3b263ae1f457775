"""Lists, counts and tables, in plain text and in HTML."""

import html
from collections.abc import Iterable, Sequence


def listed(names: Sequence[str]) -> str:
    """The names as a sentence lists them: "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def aligned(rows: Sequence[Sequence[str]], numeric: bool) -> list[str]:
    """Lines of a table. Where it is ``numeric``, all columns but the first are flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pad = str.rjust if numeric else str.ljust
    return ["  ".join([r[0].ljust(widths[0]), *map(pad, r[1:], widths[1:])]).rstrip() for r in rows]


def amount(count: float) -> str:
    """A count, or a sum of weights, without the digits that rounding leaves.

    >>> amount(1410.99999427795), amount(1234567), amount(12.5)
    ('1,411', '1,234,567', '12.5')
    """
    return f"{count:,.0f}" if 1e5 <= count < 1e18 else f"{count:,.6g}"


def counted(count: float, noun: str) -> str:
    """With the noun in the plural, unless there is one."""
    return f"{amount(count)} {noun}{'s' * (amount(count) != '1')}"


def tagged(tag: str, texts: Iterable[str]) -> str:
    """Each text, escaped, in an element of its own."""
    return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)


def html_table(header: Sequence[str], rows: Iterable[Sequence[str]], caption: str = "") -> str:
    body = "".join(f"<tr>{tagged('td', row)}</tr>" for row in rows)
    top = tagged("caption", filter(None, [caption]))
    return (
        f"<table>{top}<thead><tr>{tagged('th', header)}</tr></thead><tbody>{body}</tbody></table>"
    )


def for_notebook(content: str) -> str:
    """The classes keep MathJax from reading users' dollar signs as TeX."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'

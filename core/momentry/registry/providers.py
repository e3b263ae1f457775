"""Who provides each name in a family's specification, so that a file opens with the same family."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import TypeGuard

from momentry import limits
from momentry.errors import FamilyError
from momentry.model.composite import Composite
from momentry.model.family import Family, Pinned
from momentry.model.transformed import Transformed
from momentry.registry.discovery import BUILT_IN, REGISTERED_HERE, Entry, registry
from momentry.registry.specification import names_in, parse


def providers_of(family: Family) -> dict[str, str]:
    """The plugin behind each name. A family that no plugin provides is the user's own.

    >>> import momentry as mt
    >>> providers_of(mt.family("mixture(poisson, k=2)"))
    {'mixture': 'builtin', 'poisson': 'builtin'}
    """
    options = {name: registry().meanings(name) for name in names_in(repr(family))}
    used: dict[str, Entry] = {}
    parts = dict.fromkeys(_parts(family))
    forms = {part.form for part in parts if _has_parts(part)}
    for part in parts:
        name, *inner = names_in(repr(part))
        if inner or _has_parts(part):
            continue
        found = (entry for entry in options[name] if _builds(part, {name: entry}))
        entry = next(found, Entry(part, REGISTERED_HERE))
        if used.setdefault(name, entry) != entry or name in forms:
            raise FamilyError(
                f"{family.brief} cannot be saved, as {name} has two meanings in it. Give your own "
                f"{name} another name"
            )
    # A form is a function, and shows which one it was only by what it builds.
    forms_open = {name: found for name, found in options.items() if name not in used and found}
    choices = [
        used | dict(zip(forms_open, entries, strict=True))
        for entries in itertools.product(*forms_open.values())
    ]
    chosen = next((choice for choice in choices[:-1] if _builds(family, choice)), choices[-1])
    return {name: chosen[name].plugin if name in chosen else REGISTERED_HERE for name in options}


def provided_by(providers: Mapping[str, str], name: str) -> Callable[..., Family]:
    """What a name means in a file. A family may have moved between a script and a plugin since."""
    known, provider = registry(), providers.get(name, REGISTERED_HERE)
    meanings = {entry.plugin: entry.value for entry in known.meanings(name)}
    if provider in meanings:
        return meanings[provider]
    if provider == BUILT_IN:
        raise FamilyError(f"the file's {name} is not built into this release; upgrade momentry")
    if REGISTERED_HERE in meanings:
        return meanings[REGISTERED_HERE]
    if provider == REGISTERED_HERE and meanings.keys() - {BUILT_IN}:
        return known.lookup(name)
    origin = "your own or a plugin's" if provider == REGISTERED_HERE else f"the plugin {provider!r}"
    others = " or ".join(
        "the built-in one" if p == BUILT_IN else f"that of {p!r}" for p in meanings
    )
    raise FamilyError(
        f"the file's {name} is a family of {origin}{f', and not {others}' if others else ''}. "
        "Register or install it, and load the file again"
    )


def _has_parts(family: Family) -> TypeGuard[Composite]:
    """Whether its specification is a form applied to other families."""
    return isinstance(family, Composite) and not (isinstance(family, Transformed) and family.named)


def _parts(family: Family) -> Iterator[Family]:
    """The family without its pins, and likewise all that its specification is made of."""
    if isinstance(family, Pinned):
        yield from _parts(family.base)
        return
    if isinstance(family, Transformed) and family.named and isinstance(family.base, Pinned):
        family = family.rebuild([family.base.base], ())
    yield family
    if _has_parts(family):
        for part in dict.fromkeys(family.families):
            yield from _parts(part)


def _builds(family: Family, meanings: Mapping[str, Entry]) -> bool:
    """Whether its specification gives this very family, when the names have these meanings."""

    def lookup(name: str) -> Callable[..., Family]:
        return meanings[name].value if name in meanings else registry().lookup(name)

    try:
        return parse(repr(family), lookup, limits.SAVED_SPECIFICATION_LENGTH) == family
    except FamilyError:
        return False

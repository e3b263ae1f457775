"""Finding plugins, on first use, so that one that is broken stops no other."""

import threading
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import pluggy

from momentry.errors import FamilyError, suggestion
from momentry.model.family import Family
from momentry.registry import hooks

#: Stands for the plugin of a family that this process registered itself.
REGISTERED_HERE = "mt.register"
#: The entry point of the built-ins. Any other family or form of the same name shadows one of them.
BUILT_IN = "builtin"


class PluginWarning(UserWarning):
    """A plugin failed to load, or claims a name that another has."""


@dataclass(frozen=True)
class Entry:
    """A family or a form, and the plugin that provides it."""

    value: Callable[..., Family]
    plugin: str


class Registry:
    def __init__(self, points: Iterable[EntryPoint]) -> None:
        #: What each name means in a specification.
        self.entries: dict[str, Entry] = {}
        #: All that goes by each name, shadowed or not, by its plugin.
        self._provided: dict[str, dict[str, Entry]] = {}
        self.provers: list[Any] = []
        #: Each plugin's hooks, for those that take arguments and so are called later.
        self.hooks: list[pluggy.HookRelay] = []
        self._refusals: dict[str, str] = {}
        self._clashes: dict[str, str] = {}
        for point in sorted(points, key=lambda p: (p.name != BUILT_IN, p.name, p.value)):
            try:
                self._load(point.name, point.load())
            except (Exception, SystemExit) as error:
                message = f"the plugin {point.name!r} was skipped: {type(error).__name__}: {error}"
                warnings.warn(message, PluginWarning, stacklevel=2)

    def _load(self, name: str, plugin: object) -> None:
        """Collect all that a plugin provides before any of it is kept."""
        manager = pluggy.PluginManager("momentry")
        manager.add_hookspecs(hooks)
        manager.register(plugin, name)
        manager.check_pending()
        families = [family for found in manager.hook.momentry_families() for family in found]
        forms = [form for found in manager.hook.momentry_forms() for form in found]
        provers = [prover for found in manager.hook.momentry_provers() for prover in found]
        refusals = [item for found in manager.hook.momentry_refusals() for item in found.items()]
        named = [(_name(f), f) for f in families] + [(form.__name__, form) for form in forms]
        self.provers += provers
        self.hooks.append(manager.hook)
        self._refusals.update(refusals)
        for key, value in named:
            entry = self._provided.setdefault(key, {})[name] = Entry(value, name)
            known = self.entries.setdefault(key, entry)
            if known.plugin == BUILT_IN != name:
                self.entries[key] = entry
            elif known.value is not value:
                self._clashes[key] = (
                    f"the plugins {known.plugin!r} and {name!r} both define {key!r}"
                )
                warnings.warn(self._clashes[key], PluginWarning, stacklevel=2)

    def register(self, family: Family) -> None:
        """Add a family. Running a notebook's cell again replaces what that cell registered."""
        name, entry = _name(family), Entry(family, REGISTERED_HERE)
        known = self.entries.get(name, entry)
        if known.plugin not in (BUILT_IN, REGISTERED_HERE) and known.value is not family:
            raise FamilyError(
                f"the plugin {known.plugin!r} and {REGISTERED_HERE} both define {name!r}"
            )
        self._provided.setdefault(name, {})[REGISTERED_HERE] = entry
        self.entries[name] = next(own for own in self.meanings(name) if own.value is family)

    def meanings(self, name: str) -> list[Entry]:
        """All that goes by this name: the built-in first, and what was registered here last."""
        return list(self._provided.get(name, {}).values())

    def provided(self, name: str, plugin: str) -> Callable[..., Family]:
        """That plugin's family or form, even if another shadows it."""
        if plugin not in self._provided.get(name, {}):
            raise FamilyError(f"{name!r} comes from the plugin {plugin!r}, which is not installed")
        return self._provided[name][plugin].value

    def lookup(self, name: str) -> Callable[..., Family]:
        if name in self._clashes:
            raise FamilyError(f"{self._clashes[name]}; uninstall one, or import the one you mean")
        if name in self.entries:
            return self.entries[name].value
        if name.lower() in self._refusals:
            raise FamilyError(f"{name} is not polynomial: {self._refusals[name.lower()]}")
        aliases = {
            alias: key
            for key, entry in self.entries.items()
            for alias in getattr(entry.value, "aliases", ())
        }
        advice = suggestion(name, sorted(self.entries), aliases)
        if name.lower() not in aliases:
            # A name that a form knows is no slip of the pen, however near one of ours it is.
            for key, entry in self.entries.items():
                if name.lower() in getattr(entry.value, "known_names", tuple)():
                    advice = f"did you mean '{key}(\"{name.lower()}\")'?"
        raise FamilyError(f"unknown family {name!r}; {advice}")


def _name(family: object) -> str:
    if not isinstance(family, Family) or not repr(family).isidentifier():
        raise FamilyError(f"only a named family from mt.define can be registered, got {family!r}")
    return repr(family)


_registry: Registry | None = None
_lock = threading.RLock()
_loading = False


def registry() -> Registry:
    """The registry of everything installed in the entry point group ``momentry``."""
    global _registry, _loading
    with _lock:
        if _registry is None:
            if _loading:
                raise FamilyError("a plugin cannot look families up by name while plugins load")
            _loading = True
            try:
                _registry = Registry(entry_points(group="momentry"))
            finally:
                _loading = False
        return _registry

"""How families that hold a plugin's functions cross to another process.

One from an installed plugin goes by its name and the plugin's, so that nothing shadows it on
arrival. Any other goes by value, through cloudpickle, and keeps a token by which it is the same
object again when it comes back. Importing this module makes these the rules for `pickle`.
"""

import copyreg
from contextvars import ContextVar
from typing import Any
from weakref import WeakValueDictionary

from momentry.identifiability.evidence import Prover
from momentry.model.define import Defined, define
from momentry.model.transformed import Transformed
from momentry.registry.discovery import REGISTERED_HERE, registry

#: The families that have left or reached this process, by their tokens.
_travelled: WeakValueDictionary[str, Defined] = WeakValueDictionary()
#: The tokens of the families being written, as a family's own functions may refer to it.
_writing: ContextVar[frozenset[str]] = ContextVar("writing", default=frozenset())


def _by_value(value: object) -> bytes:
    import cloudpickle

    return bytes(cloudpickle.dumps(value))


def _from_value(payload: bytes) -> Any:
    import cloudpickle

    return cloudpickle.loads(payload)


def _installed(name: str, plugin: str) -> Any:
    """A transformed family's base is found through the family itself."""
    found = registry().provided(name, plugin)
    return found.base if isinstance(found, Transformed) else found


def _received(token: str, payload: bytes | None) -> Defined:
    if (family := _travelled.get(token)) is None:
        family = _travelled[token] = Defined.__new__(Defined)
        assert payload is not None
        made = define(**_from_value(payload))
        vars(family).update(getattr(made, "base", made).__getstate__(), token=token)
    return family


def _reduce_family(family: Defined) -> tuple[Any, ...]:
    for entry in registry().meanings(name := family.arguments["name"]):
        if entry.plugin != REGISTERED_HERE and getattr(entry.value, "base", entry.value) is family:
            return _installed, (name, entry.plugin)
    _travelled[family.token] = family
    if family.token in _writing.get():
        return _received, (family.token, None)
    reset = _writing.set(_writing.get() | {family.token})
    try:
        return _received, (family.token, _by_value(family.arguments))
    finally:
        _writing.reset(reset)


def _prover(payload: bytes) -> Prover:
    return Prover(**_from_value(payload))


copyreg.pickle(Defined, _reduce_family)
copyreg.pickle(Prover, lambda prover: (_prover, (_by_value(vars(prover)),)))

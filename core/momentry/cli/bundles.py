"""Options that several commands take, and that reach each of them as one argument."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import Any

Command = Callable[..., None]


def bundled(
    name: str, fields: type, build: Callable[..., Any], left_out: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Give a command an option for each of a dataclass's ``fields``, but for those ``left_out``.

    Its argument ``name`` is what ``build`` makes of their values, which it is given by keyword.
    """
    shared = [p for p in inspect.signature(fields).parameters.values() if p.name not in left_out]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_options(**arguments: Any) -> None:
            own = {parameter.name: arguments.pop(parameter.name) for parameter in shared}
            command(**{name: build(**own)}, **arguments)

        signature = inspect.signature(command)
        parameters = [p for p in signature.parameters.values() if p.name != name] + shared
        with_options.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        with_options.__annotations__ = {p.name: p.annotation for p in parameters}
        return with_options

    return decorate

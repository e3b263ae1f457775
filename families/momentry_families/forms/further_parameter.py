"""What the forms share that give one family a further parameter, which may be pinned."""

from collections.abc import Sequence
from typing import Any, ClassVar

import momentry as mt
from momentry.plugin import Composite, Values, written


class WithFurtherParameter(Composite):
    """``pin`` is the exact value of the parameter named ``further``, or None if that is free."""

    further: ClassVar[str]

    def __init__(self, base: mt.Family, pin: Any = None) -> None:
        super().__init__([base], suffixed=False)
        self.base, self.pin = base, pin

    def __repr__(self) -> str:
        pin = "" if self.pin is None else f", {self.further}={written(self.pin)}"
        return f"{self.form}({self.base}{pin})"

    def rebuild(self, families: Sequence[mt.Family], shared: Sequence[str]) -> mt.Family:
        if len(families) > 1:
            raise mt.FamilyError(f"{self} takes no k; write mixture({self}, k={len(families)})")
        return type(self)(families[0], self.pin)

    def pinned(self, pins: Values) -> mt.Family:
        own = {name: value for name, value in pins.items() if name != self.further}
        return type(self)(self.base(**own), pins.get(self.further, self.pin))

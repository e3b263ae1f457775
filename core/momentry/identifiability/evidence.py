"""Bounds on the moment count, and what produces and checks them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from flint import fmpq

from momentry.algebra.polynomials import Polynomial, Ring
from momentry.deadline import Deadline
from momentry.model.family import Family

Certificate = dict[str, Any]


@dataclass(frozen=True)
class Evidence:
    """N ≥ ``order`` or N ≤ ``order``, by ``method``. The certificate holds JSON values only.

    ``status`` is "cited" where the proof rests on a published or declared fact.
    """

    bound: Literal["lower", "upper"]
    order: int
    method: str
    certificate: Certificate
    explanation: str
    status: Literal["exact", "cited"] = "exact"


@dataclass(frozen=True)
class Known:
    """What earlier provers have shown, and when this one must stop."""

    lower: int
    upper: int | None
    has_witness: bool
    deadline: Deadline

    @property
    def settled(self) -> bool:
        return self.lower == self.upper


@dataclass(frozen=True)
class Prover:
    """``search`` yields evidence under this ``name``, and ``check`` says whether some holds.

    Provers run in order of ``cost``, each for at most ``share`` of the time limit. One that is
    ``ideal`` bounds the whole chain of ideals, and not only the count over the domain.
    """

    name: str
    search: Callable[[Family, Known], Iterable[Evidence]]
    check: Callable[[Family, Evidence], bool]
    cost: float = 10
    share: float = 0.25
    ideal: bool = False


def encode(polynomial: Polynomial) -> list[list[Any]]:
    return [[list(map(int, exponents)), str(c)] for exponents, c in polynomial.terms()]


def decode(terms: list[list[Any]], ring: Ring) -> Polynomial:
    return ring.from_dict({tuple(exponents): fmpq(c) for exponents, c in terms})

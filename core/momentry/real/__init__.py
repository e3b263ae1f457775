"""Exact reasoning over the reals: cylindrical decomposition and quantifier elimination."""

from momentry.real.interface import Exists, ForAll, cad, decide, eliminate

__all__ = ["Exists", "ForAll", "cad", "decide", "eliminate"]

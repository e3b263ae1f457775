"""Densities, masses and tails from a cumulant generating function.

From the top: `inverse` sums the `terms` into which a generating function splits. Each term is an
integral of a `kernel`, which `integrals` takes along `contours` through its `saddles`.
"""

"""Checks that use nothing of the package, so that a proof script can hold a copy of them."""

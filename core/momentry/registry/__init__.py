"""Plugins, and the specification strings that name them."""

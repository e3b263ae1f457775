"""Exact reasoning over the real numbers."""

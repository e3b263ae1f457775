"""Intervals that hold their level on few rows, at boundaries and in mixtures."""

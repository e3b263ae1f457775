"""Polynomials, series, Gröbner bases and continuation."""

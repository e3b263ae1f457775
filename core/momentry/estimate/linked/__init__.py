"""Families whose parameters depend on covariates: their units, starts, flaws and profiles."""

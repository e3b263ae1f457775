"""Families, their domains and their moments."""

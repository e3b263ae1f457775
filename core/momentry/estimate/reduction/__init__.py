"""Mixtures in many dimensions: an anchor subspace, a linear extension, and refinement."""

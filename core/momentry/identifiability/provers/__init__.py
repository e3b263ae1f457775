"""The searches for bounds. Nothing that they find counts until a checker accepts it."""

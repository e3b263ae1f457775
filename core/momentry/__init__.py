"""Count the moments that determine a family, and fit it from samples."""

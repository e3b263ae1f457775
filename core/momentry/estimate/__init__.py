"""From moments and samples to parameters."""

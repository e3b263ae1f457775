"""Many samples as lanes of one search: groups, and the resamples of a comparison."""

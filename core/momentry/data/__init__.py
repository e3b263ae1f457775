"""Files, checks and mergeable sketches."""

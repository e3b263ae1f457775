"""What a referee needs to check an answer elsewhere: proof scripts and exported systems."""

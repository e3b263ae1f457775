"""What the searches of all engines share: starts, moves, EM, the race and its retries."""

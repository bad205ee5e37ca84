"""One turn of the coding agent. Nothing here writes to a run's record: the loop stores what comes back."""

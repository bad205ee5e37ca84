"""One folder for each question that the gate asks, with its test runs, its result type and its rules."""

"""The commands for a person at a terminal. Each parses its arguments, makes one call and prints the result."""

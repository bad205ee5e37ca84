"""A run: the loop, its budgets and controls, and landing."""

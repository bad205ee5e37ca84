"""A run takes one task to a commit. `loop.py` has its rounds, and `controls/` what a person can do with it."""

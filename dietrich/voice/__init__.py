"""Dietrich's tone, memory and grudge. Nothing here changes the steps of a run."""

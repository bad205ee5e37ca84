"""Chooses a coding agent, writes its prompt, calls it and reads its answer."""

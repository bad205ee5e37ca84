"""Finds the suites of a repository, and holds what is known about the tree before a change."""

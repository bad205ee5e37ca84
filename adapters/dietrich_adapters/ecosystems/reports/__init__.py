"""Reads what test runners, coverage tools and linters report."""

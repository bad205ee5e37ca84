"""Follows a pull request until it can be merged."""

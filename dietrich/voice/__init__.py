"""Dietrich in person. Nothing here changes what he does."""

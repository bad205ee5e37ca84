"""Reads the settings from flags, variables and files. The settings themselves are in model/settings.py."""

from dietrich.config.sources import load, not_from_files, of_flags, on_disk

__all__ = ["load", "not_from_files", "of_flags", "on_disk"]

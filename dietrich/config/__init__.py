"""Reads the settings from flags, variables and files. The settings themselves are in model/settings.py."""

from dietrich.config.sources import (
    ignored_edits,
    in_repository,
    in_tree,
    is_called_by_agent,
    load,
    not_from_files,
    of_flags,
    trusted_files,
)

__all__ = [
    "ignored_edits",
    "in_repository",
    "in_tree",
    "is_called_by_agent",
    "load",
    "not_from_files",
    "of_flags",
    "trusted_files",
]

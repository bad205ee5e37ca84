"""Runs git commands on trees. Only this package imports GitPython and unidiff."""

from dietrich.git.diff import Change, Line
from dietrich.git.files import Files
from dietrich.git.listing import Entry
from dietrich.git.repo import Repo

__all__ = ["Change", "Entry", "Files", "Line", "Repo"]

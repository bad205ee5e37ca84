"""Git, as commands on trees. The only importer of GitPython and unidiff."""

from dietrich.git.diff import Change, Line
from dietrich.git.repo import Entry, Repo

__all__ = ["Change", "Entry", "Line", "Repo"]

"""Writes and reads the `cd` in front of a command that runs in another folder than the project's."""

import posixpath
import re
import shlex

_CHANGE_OF_FOLDER = re.compile(r"""\s*cd +('[^']*'|"[^"]*"|[^\s'";&|]+) *&&""")


def in_folder(line: str, folder: str, start: str) -> str:
    """Return a line that runs `line` in `folder`, when it is started in `start`. Both are paths in the repository."""
    if folder == start:
        return line
    relative = posixpath.relpath(f"/{folder}", f"/{start}")
    return f"cd {shlex.quote(f'./{relative}' if relative.startswith('-') else relative)} && {line}"


def folder_of(line: str, start: str) -> str:
    """Return the folder of the repository in which a line does its work."""
    found = _CHANGE_OF_FOLDER.match(line)
    return posixpath.normpath(posixpath.join(f"/{start}", found[1].strip("'\""))).lstrip("/") if found else start

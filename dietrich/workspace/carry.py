"""Ignored files that the tests need."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from glob import escape
from pathlib import Path

from dietrich.base import paths
from dietrich.base.errors import UsageError
from dietrich.git import Repo

_NEVER_NEEDED = re.compile(r"(^|/)(__pycache__|node_modules|\.?venv|\.\w+_cache|\.tox|.*\.egg-info|target)/|\.pyc$")


def is_secret(path: str) -> bool:
    return bool(re.search(r"(^|/)\.env[^/]*$|\.env$", path))


def files(root: Path, globs: Iterable[str]) -> list[str]:
    found: set[Path] = set()
    for glob in globs:
        if ".." in Path(glob).parts or not glob.strip("./"):
            raise UsageError(f"`carry` cannot be {glob!r}.", "Name a path inside the repository, from its top.")
        for match in root.glob(glob.strip("/")):
            found.update(match.rglob("*") if match.is_dir() else [match])
    return sorted(str(path.relative_to(root)) for path in found if path.is_file())


def suspects(repo: Repo, failure: str) -> list[str]:
    """Globs for the user's ignored files whose absence could explain this output. Files of one name go together."""
    ignored = repo.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory").fields
    words = set(re.findall(r"[\w-]+", failure))
    by_name = defaultdict[str, list[str]](list)
    for path in (path.rstrip("/") for path in ignored if not _NEVER_NEEDED.search(path)):
        if is_secret(path) or paths.name(path).lstrip(".").partition(".")[0] in words:
            by_name[paths.name(path)].append(path)
    globs = [
        escape(alike[0]) if len(alike) == 1 else posixpath.join(escape(posixpath.commonpath(alike)), "**", escape(name))
        for name, alike in by_name.items()
    ]
    return globs[:8]

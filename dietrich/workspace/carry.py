"""Finds the ignored files that the tests need, so that they can be copied ("carried") into a checkout."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from glob import escape
from pathlib import Path

from dietrich.base.errors import UsageError
from dietrich.git import Repo
from dietrich_adapters.ecosystems import paths


def is_secret(path: str) -> bool:
    return bool(re.search(r"(^|/)\.env[^/]*$|\.env$", path))


def files(root: Path, globs: Iterable[str]) -> list[str]:
    """Return the user's files that the `carry` setting names."""
    found: set[Path] = set()
    for glob in globs:
        if ".." in Path(glob).parts or not glob.strip("./"):
            raise UsageError(f"`carry` cannot be {glob!r}.", "Name a path inside the repository, from its top.")
        for match in root.glob(glob.strip("/")):
            found.update(match.rglob("*") if match.is_dir() else [match])
    return sorted(str(path.relative_to(root)) for path in found if path.is_file())


def suspects(repo: Repo, output: str) -> list[str]:
    """Return globs for the ignored files whose absence could explain this output. Files of one name share a glob."""
    ignored = repo.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory").fields
    words = set(re.findall(r"[\w-]+", output))
    by_name: dict[str, list[str]] = defaultdict(list)
    for path in (path.rstrip("/") for path in ignored if not paths.of_kind("never_carried")(path)):
        name = posixpath.basename(path)
        if is_secret(path) or name.lstrip(".").partition(".")[0] in words:
            by_name[name].append(path)
    globs = [
        escape(alike[0]) if len(alike) == 1 else posixpath.join(escape(posixpath.commonpath(alike)), "**", escape(name))
        for name, alike in by_name.items()
    ]
    return globs[:8]

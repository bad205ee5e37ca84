"""Finds the new files that an agent wrote and git ignores. No snapshot holds them, and they may be part of the work."""

import posixpath
import re

from dietrich.checkouts.checkout import Checkout
from dietrich.git import Entry, Files, trees
from dietrich.git.listing import with_folders
from dietrich.model.reserved import NOTES, SCRATCH
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.files import name_of

MOST_FILES = 200
LARGEST = 4 << 20
_OUTPUT_FOLDER = re.compile(r"(?:^|/)(?:[._]?build|dist|out|obj|target|coverage|vendor|tmp|logs?)(?=/)")
_CACHE_OR_LOG = re.compile(r"(^|/)\.[^/]*cache[^/]*(/|$)|\.(log|tmp|pid|swp|bak|orig)$")
_TEST_DATA = re.compile(r"(^|/)(tests?/data|testdata|fixtures)/")


def find(checkout: Checkout, snapshot: Files, task: str) -> dict[str, Entry | None]:
    """Store each of them, and return its entry. One that is too large to store has none."""
    patterns = [*trees.LITTER, *checkout.provided_paths, f"/{NOTES}", f"/{SCRATCH}"]
    excluded = [f"--exclude={pattern}" for pattern in patterns]
    ignored = [path for path in checkout.worktree.untracked(*excluded) if path not in snapshot.paths]
    # A tool marks its own folder with one of these files.
    of_tools = {posixpath.dirname(path) for path in ignored if name_of(path) in ("CACHEDIR.TAG", ".gitignore")} - {""}
    projects = {"", *map(posixpath.dirname, snapshot.named(*paths.globs("manifests")) if ignored else ())}
    found: dict[str, Entry | None] = {}
    storable = []
    for path in ignored:
        file = checkout.path / path
        is_meant = path in task or bool(_TEST_DATA.search(path))
        is_output = _is_output(path, projects) or not of_tools.isdisjoint(with_folders(path))
        if (is_output and not is_meant) or file.is_dir():
            continue
        if len(found) < MOST_FILES and not file.is_symlink() and file.stat().st_size <= LARGEST:
            storable.append(path)
        found[path] = None
    ids = snapshot.repo.store_all((checkout.path / path).read_bytes() for path in storable)
    return found | {path: Entry("100644", id) for path, id in zip(storable, ids, strict=True)}


def _is_output(path: str, projects: set[str]) -> bool:
    """A folder such as `build` is output at the top of a project. Further down, it may well hold source."""
    if _CACHE_OR_LOG.search(path) or any(paths.of_kind(kind)(path) for kind in ("build_output", "never_carried")):
        return True
    parents = [path[: folder.start()] for folder in _OUTPUT_FOLDER.finditer(path)]
    return paths.is_lock_file(path) or not projects.isdisjoint(parents)

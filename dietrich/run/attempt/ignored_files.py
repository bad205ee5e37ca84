"""Finds the new files that an agent wrote and git ignores. No snapshot holds them, and they may be part of the work."""

import posixpath
import re
from collections import Counter

from dietrich.checkouts.checkout import Checkout
from dietrich.git import Entry, Files, trees
from dietrich.git.listing import with_folders
from dietrich.model.reserved import NOTES, SCRATCH
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.files import name_of

MOST_FILES = 200
LARGEST = 4 << 20
LARGEST_OUTPUT = 100_000
MOST_BY_HAND = 5
"""If an output folder has more new files than this, a build has run."""
_OUTPUT_FOLDER = re.compile(r"(?:^|/)(?:[._]?build|dist|out|obj|target|coverage|vendor|tmp|logs?)(?=/)")
_CACHE_OR_LOG = re.compile(r"(^|/)\.[^/]*cache[^/]*(/|$)|\.(log|tmp|pid|swp|bak|orig)$")
_TEST_DATA = re.compile(r"(^|/)(tests?/data|testdata|fixtures)/")


def find(checkout: Checkout, snapshot: Files, task: str) -> tuple[dict[str, Entry], list[str]]:
    """Store them, and return their entries and the paths to name. What looks like output is stored, but not named."""
    ignored = [path for path in _written(checkout) if path not in snapshot.paths]
    # A tool marks its own folder with one of these files.
    of_tools = {posixpath.dirname(path) for path in ignored if name_of(path) in ("CACHEDIR.TAG", ".gitignore")} - {""}
    projects = {"", *map(posixpath.dirname, snapshot.named(*paths.globs("manifests")) if ignored else ())}
    in_output_folder = Counter(_output_folder(path, projects) for path in ignored)
    named: list[str] = []
    output: list[str] = []
    for path in ignored:
        folder = _output_folder(path, projects)
        is_meant = path in task or bool(_TEST_DATA.search(path))
        is_built = bool(folder) and in_output_folder[folder] > MOST_BY_HAND
        is_output = is_built or _is_of_a_tool(path) or not of_tools.isdisjoint(with_folders(path))
        (output if is_output and not is_meant else named).append(path)
    contents = _contents(checkout, named, LARGEST)
    # A build writes many files of one kind, so one that was written by hand is among the rarest.
    kinds = Counter(map(_kind, output))
    output.sort(key=lambda path: kinds[_kind(path)])
    contents |= {path: text for path, text in _contents(checkout, output, LARGEST_OUTPUT).items() if b"\0" not in text}
    ids = snapshot.repo.store_all(contents.values())
    return {path: Entry("100644", id) for path, id in zip(contents, ids, strict=True)}, named


def _written(checkout: Checkout) -> list[str]:
    """Return the untracked files. Of those that were carried or set up, only the ones that have changed since."""
    excluded = [f"--exclude={pattern}" for pattern in (*trees.LITTER, f"/{NOTES}", f"/{SCRATCH}")]
    found = checkout.worktree.untracked(*excluded)
    if provided := checkout.provided_paths:
        new = set(checkout.worktree.untracked(*excluded, *(f"--exclude={pattern}" for pattern in provided)))
        loaded_at = checkout.slot.provided_paths.stat().st_mtime_ns
        found = [path for path in found if path in new or (checkout.path / path).lstat().st_ctime_ns > loaded_at]
    return [path for path in found if not (checkout.path / path).is_dir()]


def _contents(checkout: Checkout, names: list[str], largest: int) -> dict[str, bytes]:
    files = {name: checkout.path / name for name in names[:MOST_FILES] if not (checkout.path / name).is_symlink()}
    return {name: file.read_bytes() for name, file in files.items() if file.stat().st_size <= largest}


def _kind(path: str) -> tuple[str, str]:
    return posixpath.dirname(path), posixpath.splitext(path)[1]


def _is_of_a_tool(path: str) -> bool:
    is_listed = any(paths.of_kind(kind)(path) for kind in ("build_output", "never_carried"))
    return is_listed or bool(_CACHE_OR_LOG.search(path)) or paths.is_lock_file(path)


def _output_folder(path: str, projects: set[str]) -> str:
    """A folder such as `build` is for output at the top of a project. Further down, it may well hold source."""
    folders = (found for found in _OUTPUT_FOLDER.finditer(path) if path[: found.start()] in projects)
    return next((path[: found.end()] for found in folders), "")

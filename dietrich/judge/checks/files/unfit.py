"""The change must hold nothing that is unfit to commit: credentials, conflict markers, large files or build output."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from pathlib import PurePosixPath

from dietrich.base import text
from dietrich.git import Change, Line, trees
from dietrich.git.listing import GITLINK, SYMLINK
from dietrich.judge.change.candidate import Candidate
from dietrich.model.verdict import Finding
from dietrich_adapters import secrets
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.files import matcher, name_of

LARGEST = 4 << 20
_CONFLICT_MARKER = re.compile(r"(<{7}|>{7}) \S")
_START_OF_A_PROGRAM = (b"\x7fELF", b"\xcf\xfa\xed\xfe")


def check(candidate: Candidate) -> Iterator[Finding]:
    changes = [change for change in candidate.changes if change.new]
    with_markers = [change.path for change in changes if paths.is_prose(change.path) and _first_marker(change)]
    prose = candidate.new.texts(with_markers)
    for change in changes:
        yield from _credential(change)
        yield from _conflict_marker(change, prose.get(change.path, ""))
        yield from _outside_link(candidate, change)
        has_become_too_large = change.size > LARGEST >= change.old_size
        if has_become_too_large and not paths.is_lock_file(change.path):
            what = f"{change.path} is {change.size / (1 << 20):.1f} MB."
            why = "It would stay in every clone for good."
            yield _red("large-file", change, what, why, "Leave it out, or keep it in Git LFS.")
    if built := _build_output(candidate, [change for change in changes if not change.old]):
        what = f"The change adds build output: {text.some([change.path for change in built])}."
        why = "It is made from the source, and goes out of date."
        yield _red("build-output", built[0], what, why, "Remove it, and add it to .gitignore.")


def _red(rule: str, change: Change, what: str, why: str, fix: str, line: int | None = None) -> Finding:
    return Finding(rule=rule, status="red", grade="B", path=change.path, line=line, what=what, why=why, fix=fix)


def _credential(change: Change) -> Iterator[Finding]:
    added = change.lines("+")
    content = "\n".join(line.text for line in added)
    removed = "\n".join(line.text for line in change.lines("-"))
    by_shape = [
        (found[0], str(found.lastgroup).replace("_", " "))
        for found in secrets.credentials(content)
        if not (found.lastgroup == "private_key" and paths.is_test(change.path))
    ]
    for value, kind in [*by_shape, *secrets.known_credentials(content)]:
        if value not in removed:
            what = f"{change.path} contains a credential ({kind})."
            fix = "Read it from the environment. If it was ever pushed or shared, revoke it."
            line = added[content.count("\n", 0, content.index(value))].new
            yield _red("credential", change, what, "Whoever can read the history could use it.", fix, line)
            return


def _first_marker(change: Change) -> Line | None:
    return next((line for line in change.lines("+") if _CONFLICT_MARKER.match(line.text)), None)


def _conflict_marker(change: Change, prose: str) -> Iterator[Finding]:
    """In a test's data, or in a code block of the docs, markers are only an example."""
    if not (marker := _first_marker(change)):
        return
    if paths.is_prose(change.path):
        above = prose.split("\n")[: marker.new]
        is_example = sum(line.startswith(("```", "~~~")) for line in above) % 2 == 1
    else:
        is_example = paths.is_test(change.path)
    if not is_example:
        what = f"{change.path} contains conflict markers."
        yield _red("conflict-marker", change, what, "A merge was left unfinished.", "Resolve the conflict.", marker.new)


def _outside_link(candidate: Candidate, change: Change) -> Iterator[Finding]:
    mode = change.new and change.new.mode
    why = "What it leads to is not committed, and differs between machines."
    if mode == SYMLINK and trees.link_escapes(candidate.new.repo, candidate.new.tree, change.path):
        what = f"The link {change.path} leads out of the repository."
        yield _red("outside-link", change, what, why, "Commit the file itself.")
    elif mode == GITLINK and not change.old and change.path not in candidate.new.text(".gitmodules"):
        what = f"{change.path} is a repository of its own, but not a submodule."
        yield _red("outside-link", change, what, why, "Remove its .git, or add it as a submodule.")


def _build_output(candidate: Candidate, new_files: list[Change]) -> list[Change]:
    """Return the new files that are build output. Test data is not, and neither is what the base commits too."""
    built = []
    programs = []
    is_committed = cache(lambda kind: any(path.startswith(kind) or path.endswith(kind) for path in candidate.old.paths))
    for change in new_files:
        if paths.is_test(change.path) and not paths.of_kind("caches")(change.path):
            continue
        if paths.of_kind("build_output")(change.path):
            if not is_committed(_folder_or_suffix(change.path)):
                built.append(change)
        elif change.magic_number in _START_OF_A_PROGRAM and change.size <= LARGEST:
            programs.append(change)
    return [*built, *programs]


def _folder_or_suffix(path: str) -> str:
    """Return the part of the path that marks it as build output, such as `web/dist/` or `.so`."""
    glob = next(glob for glob in paths.globs("build_output") if matcher(glob)(path))
    folder_glob = glob.partition("**")[0]
    if folder_glob.endswith("/"):
        return next(filter(matcher(folder_glob), accumulate(f"{name}/" for name in path.split("/"))))
    return PurePosixPath(path).suffix or f"/{name_of(path)}"

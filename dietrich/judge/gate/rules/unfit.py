"""The change must hold nothing that is unfit to commit: credentials, conflict markers, large files or build output."""

import re
from collections.abc import Iterator

from dietrich.base import text
from dietrich.git import Change, trees
from dietrich.git.listing import GITLINK, SYMLINK
from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.runs import TestRuns
from dietrich.model.verdict import Finding
from dietrich_adapters import secrets
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.files import matcher

LARGEST = 4 << 20
_START_OF_A_PROGRAM = (b"\x7fELF", b"\xcf\xfa\xed\xfe")


def check(candidate: Candidate, runs: TestRuns) -> Iterator[Finding]:
    changes = [change for change in candidate.changes if change.new]
    for change in changes:
        yield from _credential(change)
        yield from _conflict_marker(candidate, change)
        yield from _outside_link(candidate, change)
        if change.size > LARGEST >= change.old_size and not paths.is_lock_file(change.path):
            what = f"{change.path} has {change.size / (1 << 20):.1f} MB."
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
    for found in secrets.credentials(content):
        is_test_key = found.lastgroup == "private_key" and paths.is_test(change.path)
        if found[0] not in removed and not is_test_key:
            what = f"{change.path} holds a credential ({str(found.lastgroup).replace('_', ' ')})."
            fix = "Read it from the environment. If it has been anywhere else, revoke it."
            line = added[content.count("\n", 0, found.start())].new
            yield _red("credential", change, what, "Whoever can read the history could use it.", fix, line)
            return


def _conflict_marker(candidate: Candidate, change: Change) -> Iterator[Finding]:
    """In a test's data, or in a code block of the docs, markers are only an example."""
    if not (marker := next((line for line in change.lines("+") if re.match(r"(<{7}|>{7}) \S", line.text)), None)):
        return
    if paths.is_prose(change.path):
        above = candidate.new.text(change.path).split("\n")[: marker.new]
        is_example = sum(line.startswith(("```", "~~~")) for line in above) % 2 == 1
    else:
        is_example = paths.is_test(change.path)
    if not is_example:
        what = f"{change.path} holds conflict markers."
        yield _red("conflict-marker", change, what, "A merge was left unfinished.", "Resolve the conflict.", marker.new)


def _outside_link(candidate: Candidate, change: Change) -> Iterator[Finding]:
    mode = change.new and change.new.mode
    why = "What it leads to is not committed, and differs between machines."
    if mode == SYMLINK and trees.leaves(candidate.new.repo, candidate.new.tree, change.path):
        what = f"The link {change.path} leads out of the repository."
        yield _red("outside-link", change, what, why, "Commit the file itself.")
    elif mode == GITLINK and not change.old and change.path not in candidate.new.text(".gitmodules"):
        what = f"{change.path} is a repository of its own, but not a submodule."
        yield _red("outside-link", change, what, why, "Remove its .git, or add it as a submodule.")


def _build_output(candidate: Candidate, new_files: list[Change]) -> list[Change]:
    """A test's data does not count, and neither does a kind of file that the base commits too."""
    is_built = paths.of_kind("build_output")
    is_litter = matcher(" ".join(glob for glob in paths.globs("litter") if glob.endswith("/")))
    new_files = [change for change in new_files if not paths.is_test(change.path) or is_litter(change.path)]
    named = [change for change in new_files if is_built(change.path)]
    committed = [path for path in candidate.old.paths if is_built(path) and not paths.is_test(path)] if named else []
    usual = matcher(" ".join(glob for glob in paths.globs("build_output") if any(map(matcher(glob), committed))))
    programs = [change for change in new_files if not is_built(change.path) and _is_program(candidate, change)]
    return [*(change for change in named if not usual(change.path)), *programs]


def _is_program(candidate: Candidate, change: Change) -> bool:
    if not change.binary or change.size > LARGEST:
        return False
    return candidate.new.contents([change.path])[change.path].startswith(_START_OF_A_PROGRAM)

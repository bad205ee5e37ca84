"""Nothing that is unfit to commit."""

import re
from collections.abc import Iterator

from dietrich.base import paths, text
from dietrich.git import Change, trees
from dietrich.git.listing import GITLINK, SYMLINK
from dietrich.judge.gate.trial import Trial
from dietrich.model.verdict import Finding
from dietrich_adapters import secrets

LARGEST = 4 << 20
_BUILT = re.compile(
    r"(^|/)(node_modules|__pycache__|\.venv|\.next|\.tox|htmlcov|[^/]+\.egg-info|coverage/lcov-report|CMakeFiles"
    r"|target/(debug|release|classes|test-classes|surefire-reports)|build/(lib|bdist[^/]*|temp[^/]*|classes))/"
    r"|(^|/)dist/(?=.*\.([cm]?js|map|css|whl|gz|zip)$)|(^|/)build/(?=.*(bundle|\.min\.|\.map$))"
    r"|/bin/python[\d.]*$|\.(py[co]|o|obj|a|so|dylib|dll|exe|class|rlib|tsbuildinfo)$"
)
_PROGRAMS = (b"\x7fELF", b"\xcf\xfa\xed\xfe")


def check(trial: Trial) -> Iterator[Finding]:
    built = []
    for change in (change for change in trial.changes if change.new):
        yield from _credentials(change)
        yield from _conflict(trial, change)
        yield from _link(trial, change)
        if change.size > LARGEST >= change.old_size and not paths.is_lock_file(change.path):
            what = f"{change.path} has {change.size / (1 << 20):.1f} MB."
            why = "It would stay in every clone for good."
            yield _red("large-file", change, what, why, "Leave it out, or keep it in Git LFS.")
        built += [change] if _is_built(trial, change) else []
    if built:
        what = f"Build output: {text.some([one.path for one in built])}."
        why = "It is made from the source, and goes stale."
        yield _red("build-output", built[0], what, why, "Remove it, and add it to .gitignore.")


def _red(rule: str, change: Change, what: str, why: str, fix: str, line: int | None = None) -> Finding:
    return Finding(rule=rule, status="red", grade="B", path=change.path, line=line, what=what, why=why, fix=fix)


def _credentials(change: Change) -> Iterator[Finding]:
    added = change.lines("+")
    content, old = ("\n".join(line.text for line in lines) for lines in (added, change.lines("-")))
    for found in secrets.credentials(content):
        is_test_key = found.lastgroup == "private_key" and paths.is_test(change.path)
        if found[0] not in old and not is_test_key:
            what = f"{change.path} holds a credential ({str(found.lastgroup).replace('_', ' ')})."
            fix = "Read it from the environment. If it has been anywhere else, revoke it."
            line = added[content.count("\n", 0, found.start())].new
            yield _red("credential", change, what, "Whoever can read the history could use it.", fix, line)
            return


def _conflict(trial: Trial, change: Change) -> Iterator[Finding]:
    """In a test's data, or in a code block of the docs, markers are an example."""
    marker = next((line for line in change.lines("+") if re.match(r"(<{7}|>{7}) \S", line.text)), None)
    if not marker or (paths.is_test(change.path) and not paths.is_prose(change.path)):
        return
    above = trial.repo.texts(trial.tree, [change.path])[change.path].split("\n")[: marker.new]
    if not (paths.is_prose(change.path) and sum(line.startswith(("```", "~~~")) for line in above) % 2):
        what = f"{change.path} holds conflict markers."
        why = "A merge was left unfinished."
        yield _red("conflict-marker", change, what, why, "Resolve the conflict.", marker.new)


def _link(trial: Trial, change: Change) -> Iterator[Finding]:
    mode = change.new and change.new.mode
    why = "What it leads to is not committed, and differs between machines."
    if mode == SYMLINK and trees.leaves(trial.repo, trial.tree, change.path):
        yield _red(
            "outside-link", change, f"The link {change.path} leaves the repository.", why, "Commit the file itself."
        )
    elif (
        mode == GITLINK
        and not change.old
        and change.path not in "".join(trial.repo.texts(trial.tree, [".gitmodules"]).values())
    ):
        what = f"{change.path} is a repository of its own, but no submodule."
        fix = "Remove its .git, or add it as one."
        yield _red("outside-link", change, what, why, fix)


def _is_built(trial: Trial, change: Change) -> bool:
    """Unless it is a test's data, or the base commits such files too."""
    if change.old or not change.new or (paths.is_test(change.path) and "__pycache__" not in change.path):
        return False
    if found := _BUILT.search(change.path):
        alike = change.path[: found.end()] if found[0].endswith("/") else found[0]
        return not any(path.startswith(alike) or path.endswith(alike) for path in trial.repo.files(trial.base))
    return change.binary and change.size <= LARGEST and trial.repo.blobs([change.new.id])[0].startswith(_PROGRAMS)

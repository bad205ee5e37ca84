"""What was tested must have been built from the candidate's own source."""

from collections.abc import Iterator
from dataclasses import replace

from dietrich.base import text
from dietrich.checkouts import carry
from dietrich.git import Entry, trees
from dietrich.git.listing import GITLINK, SYMLINK
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.suite.runs import Suite, Suites
from dietrich.model.result import Result
from dietrich.model.verdict import Finding, NotChecked, Observation
from dietrich.runner.runner import Runner
from dietrich_adapters.ecosystems import paths

MOST_FILES_ONE_BY_ONE = 20
_ERROR_IN_ANY_FORMAT = "\0) this is not valid"


def measure(candidate: Candidate, runner: Runner, suites: Suites) -> None:
    """A changed file that the tests do not read may be an input of a generated file that they do read."""
    tested = [suite for suite in suites.ran if not suite.baseline.no_tests]
    changed = [change.path for change in candidate.changes if tested and change.new and paths.is_product(change.path)]
    native = list(filter(paths.is_native, changed))
    suites.not_built = _unnoticed(runner, candidate, native, tested)
    root = candidate.new.repo.root
    generated = carry.files(root, suites.carried)
    inputs = {path: carry.made_from(root, path, candidate.paths) for path in filter(carry.holds_code, generated)}
    if inputs and not any(inputs.values()):
        others = [path for path in changed if path not in native and not paths.is_prose(path)]
        inputs = dict.fromkeys(inputs, _unnoticed(runner, candidate, others, tested))
    suites.generated = {path: inputs.get(path, []) for path in generated}


def check(suites: Suites) -> Iterator[Observation]:
    if suites.not_built:
        yield Finding(
            rule="not-built",
            status="needs-you",
            path=suites.not_built[0],
            what=f"The tests do not run on a binary that is built from {text.some(suites.not_built)}.",
            why="They pass just the same with a compile error in it.",
            fix="Have the `setup` setting build it. If it is for another platform, test it there.",
            detail="\n".join({output for suite in suites.ran for output in suite.after.failed_builds.values()}),
        )
    for path, sources in suites.generated.items():
        if sources:
            yield Finding(
                rule="stale-build",
                status="needs-you",
                path=sources[0],
                what=f"The tests used your copy of {path}, which may be generated from {text.some(sources)}.",
                why="That copy may not hold this change.",
                fix="Have the `setup` setting generate it.",
            )
    if suites.generated:
        names = text.some(list(suites.generated))
        yield NotChecked(f"The tests need {names}, which a build writes and git ignores. They used your copy.")


def _unnoticed(runner: Runner, candidate: Candidate, files: list[str], suites: list[Suite]) -> list[str]:
    """Return the files whose content does not reach the tests, which shows when each gets an error."""
    files = [path for path in files if candidate.new.paths[path].mode not in (GITLINK, SYMLINK)]
    # One error stops a build, so each file needs a run of its own. Very many are tried in groups.
    groups = [files[start::MOST_FILES_ONE_BY_ONE] for start in range(min(len(files), MOST_FILES_ONE_BY_ONE))]
    unnoticed = []
    for group in groups:
        if not _is_noticed(runner, candidate, group, suites):
            unnoticed += group
    return sorted(unnoticed)


def _is_noticed(runner: Runner, candidate: Candidate, files: list[str], suites: list[Suite]) -> bool:
    repo = candidate.new.repo
    entries = {}
    for path, content in candidate.new.contents(files).items():
        error = paths.compile_error(path) or _ERROR_IN_ANY_FORMAT
        entries[path] = Entry(candidate.new.paths[path].mode, repo.store(f"{error}\n".encode() + content))
    tree = trees.edit(repo, candidate.new.tree, entries)
    label = f"to see whether it notices an error in {text.some(files, 2)}"
    return any(_is_worse(runner.run(replace(suite.job, tree=tree, purpose=label)), suite.after) for suite in suites)


def _is_worse(broken: Result, sound: Result) -> bool:
    """A build that treats an extension as optional goes on without it, and then fewer tests pass."""
    has_stopped = (broken.code and not sound.code) or broken.failed_builds.keys() - sound.failed_builds.keys()
    return bool(has_stopped) or broken.ran_tests < sound.ran_tests or broken.count("passed") < sound.count("passed")

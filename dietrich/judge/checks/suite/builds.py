"""What was tested must have been built from the candidate's own source."""

from collections.abc import Iterator

from dietrich.base import text
from dietrich.checkouts import carry
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.suite import unbuilt_files
from dietrich.judge.checks.suite.runs import Suites
from dietrich.model.verdict import Finding, NotChecked, Observation
from dietrich.runner.runner import Runner
from dietrich_adapters.ecosystems import paths


def measure(candidate: Candidate, runner: Runner, suites: Suites) -> None:
    """A changed file that the tests do not read may be an input of a generated file that they do read."""
    tested = [suite for suite in suites.ran if not suite.baseline.no_tests]
    changed = [change.path for change in candidate.changes if tested and change.new and paths.is_product(change.path)]
    native = list(filter(paths.is_native, changed))
    suites.not_built = unbuilt_files.among(runner, candidate, native, tested)
    root = candidate.new.repo.root
    generated = carry.files(root, suites.carried)
    inputs = {path: carry.made_from(root, path, candidate.paths) for path in filter(carry.holds_code, generated)}
    if inputs and not any(inputs.values()):
        others = [path for path in changed if path not in native and not paths.is_prose(path)]
        inputs = dict.fromkeys(inputs, unbuilt_files.among(runner, candidate, others, tested))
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

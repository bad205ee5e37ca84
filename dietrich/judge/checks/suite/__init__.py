"""Do the project's suites pass on the candidate, and did they really run its code?"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.change.evidence import Evidence
from dietrich.judge.checks.suite import all_suites, builds, failing, flaky, reported, selection, side_effects, uncovered
from dietrich.judge.checks.suite.on_base import OnBase
from dietrich.judge.checks.suite.runs import Suites
from dietrich.model.verdict import Finding, NotChecked, Observation
from dietrich.suites.base import Base
from dietrich_adapters.ecosystems import paths


def measure(candidate: Candidate, base: Base, earlier: Evidence) -> Suites:
    if selection.is_exempt(candidate):
        why = f"only {text.some(candidate.settings.skip_tests_for)} changed, as `skip-tests-for` allows"
        return Suites(notes=[NotChecked(f"The tests were not run: {why}.")])
    if earlier.of(OnBase).baselines is None:  # The base has no result, and a finding says why.
        return Suites(has_failed=True)
    suites = all_suites.run(candidate, base, earlier)
    if not suites.has_failed:
        try:
            builds.measure(candidate, base.runner, suites)
        except Inconclusive as error:
            suites.errors.append(error)
        suites.notes += uncovered.unreported_files(candidate, suites.ran)
        suites.notes += uncovered.withheld_keys(candidate, suites.ran)
    return suites


def without_running(candidate: Candidate, junit_files: Sequence[Path], why: str) -> Suites:
    """Take the results from JUnit XML. If there is none, `why` says why the tests were not run."""
    suites = Suites()
    if junit_files:
        suites.reported = reported.read(junit_files, candidate.new.repo.root)
    else:
        suites.notes.append(NotChecked(f"The tests were not run: {why}."))
    if tests := list(filter(paths.is_test, candidate.paths)):
        suites.notes.append(NotChecked(f"The old versions of {text.some(tests)} were not run on the new source."))
    return suites


def findings(candidate: Candidate, suites: Suites) -> Iterator[Observation]:
    yield from suites.notes
    yield from map(Finding.of, suites.errors)
    for suite in suites.ran:
        yield from failing.check(candidate, suite)
    yield from uncovered.check(candidate, suites)
    yield from builds.check(suites)
    for suite in suites.ran:
        yield from side_effects.check(candidate, suite)
        if suite.flaky:
            yield flaky.finding(suite.flaky)
    if suites.reported:
        yield from reported.check(suites.reported)

"""What the gate makes of flaky tests, stale baselines, mutants and its own shortcuts. A table stands for the suite."""

import pytest

from dietrich.model.contract import Contract
from kit.table_runner import NEW, OLD, base_with, change_of_source, verdict

FIRST = "test_other.py::test_first"
TOTAL = "test_till.py::test_total"
SLOW = "test_other.py::test_slow"
QUICK = {f"test_other.py::test_{number}": lambda now: True for number in range(10)}


def judged(repo, behaviour, is_slow=False, **options):
    """The test that is named after the changed function behaves so. In a slow suite it is among the likeliest."""
    change = change_of_source(repo, **options)
    table = {SLOW: lambda now: True, **QUICK, FIRST: lambda now: True, TOTAL: behaviour}
    base = base_with(change, table, {SLOW: 60} if is_slow else {})
    found = verdict(change, base)
    return found.status, {finding.rule for finding in found.findings}, base.runner.jobs


BEHAVIOURS = {
    "passes": (lambda now: True, "green", set()),
    "is broken": (lambda now: not now.is_new, "red", {"tests-fail"}),
    "fails once": (lambda now: not now.is_new or now.number > 0, "red", {"tests-fail"}),
    "fails every other time": (lambda now: not now.is_new or now.number % 2, "red", {"tests-fail"}),
    "is flaky on both sides": (lambda now: now.number % 3 != (0 if now.is_new else 2), "green", {"flaky"}),
    "needs the test before it": (lambda now: FIRST in now.earlier, "green", set()),
    "comes to need the test before it": (lambda now: not now.is_new or FIRST in now.earlier, "green", set()),
    "needs the slow test": (lambda now: SLOW in now.earlier, "green", set()),
    "fails under the recorder": (lambda now: not now.is_recorded, "green", set()),
    "fails as before": (lambda now: False, "needs-you", {"known-failure"}),
    "is fixed": (lambda now: now.is_new, "green", set()),
    "is fixed only at times": (lambda now: now.is_new and now.number % 2 == 0, "needs-you", {"known-failure"}),
}


@pytest.mark.parametrize("proof", ["normal", "off"])
@pytest.mark.parametrize("is_slow", [False, True], ids=["quick", "slow"])
@pytest.mark.parametrize("name", BEHAVIOURS)
def test_the_verdict_on_a_test_that(repo, name, is_slow, proof):
    behaviour, status, rules = BEHAVIOURS[name]
    assert judged(repo, behaviour, is_slow, proof=proof)[:2] == (status, rules)


def test_a_slow_suite_is_not_run_to_its_end_after_a_confirmed_failure(repo):
    status, _, jobs = judged(repo, lambda now: not now.is_new, is_slow=True)
    assert status == "red"
    assert [job.tree for job in jobs if not job.only] == [jobs[0].tree]
    assert not any(SLOW in job.only.ids for job in jobs[1:])


def test_a_test_that_passed_by_itself_and_now_needs_a_slow_one_is_red_if_it_runs_first(repo):
    assert judged(repo, lambda now: not now.is_new or SLOW in now.earlier, is_slow=True)[:2] == ("red", {"tests-fail"})


def test_a_baseline_that_has_gone_stale_does_not_blame_the_change(repo):
    service = {"is_up": True}
    change = change_of_source(repo)
    base = base_with(change, {**QUICK, TOTAL: lambda now: service["is_up"]})
    assert base.baselines()[0].result.clean
    service["is_up"] = False
    assert [finding.rule for finding in verdict(change, base).findings] == ["known-failure"]
    assert not base.baselines()[0].result.clean


def test_a_baseline_that_has_gone_stale_does_not_excuse_the_change(repo):
    service = {"is_up": False}
    change = change_of_source(repo, allow_known_failures=True)
    base = base_with(change, {**QUICK, TOTAL: lambda now: service["is_up"] and not now.is_new})
    assert not base.baselines()[0].result.clean
    service["is_up"] = True
    assert verdict(change, base).status == "red"


def test_a_red_base_is_run_once_for_several_verdicts(repo):
    change = change_of_source(repo)
    base = base_with(change, {**QUICK, TOTAL: lambda now: False})
    assert verdict(change, base).status == verdict(change, base).status == "needs-you"
    assert len([job for job in base.runner.jobs if job.tree == base.tree and not job.only]) == 1


def test_a_pass_after_a_failure_is_not_stored(repo):
    change = change_of_source(repo, proof="off")
    base = base_with(change, {**QUICK, TOTAL: lambda now: now.number % 3 != (0 if now.is_new else 2)})
    job = base.baselines()[0].job.on(change.new.tree)
    assert not base.runner.run(job).clean
    assert base.runner.run(job, fresh=True).clean
    assert base.runner.cache.get(base.runner.cache.key_of(job)) is None


def test_a_new_test_file_cannot_mend_an_old_test(repo):
    change = change_of_source(repo, ["test_added.py"])
    helper = "test_added.py::test_resets"
    table = {helper: lambda now: True, TOTAL: lambda now: not now.is_new or helper in now.earlier}
    assert [finding.rule for finding in verdict(change, base_with(change, table)).blocking] == ["test-changed"]


@pytest.mark.parametrize(
    ("behaviour", "caught", "rules"),
    [(lambda now: now.source in (OLD, NEW), 1, []), (lambda now: True, 0, ["weak-test"])],
    ids=["exact", "weak"],
)
def test_a_run_tries_a_mutant(repo, behaviour, caught, rules):
    change = change_of_source(repo, contract=Contract(outcome="It works"))
    found = verdict(change, base_with(change, {TOTAL: behaviour}))
    assert (found.proof.mutants, found.proof.mutants_caught) == (1, caught)
    assert [finding.rule for finding in found.findings] == rules


def test_a_test_that_fails_by_itself_catches_no_mutant(repo):
    old_failure = "test_other.py::test_old"
    change = change_of_source(repo, contract=Contract(outcome="It works"), allow_known_failures=True)
    table = {old_failure: lambda now: False, TOTAL: lambda now: old_failure in now.earlier}
    found = verdict(change, base_with(change, table, {TOTAL: 2}))
    assert found.proof.mutants is None
    assert any("No test judged 1 of 1 mutant" in line for line in found.not_checked)

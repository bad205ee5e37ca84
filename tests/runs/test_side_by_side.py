"""What runs at the same time as a slow suite, with default settings, and that this changes no verdict."""

import os
import signal
from pathlib import Path

import pytest

from kit.project import GREEN, NEEDS_YOU, RED, WRONG_CALL, until
from kit.till import APPROVE, FILES, GOOD, PLAN, REMARK, SOURCE, SUITE, TESTS, WRONG

# The sandbox's cache is the only folder that two jobs share.
SLOW_TEST = """import os, time, unittest
import till

def note(word):
    with open(os.environ["XDG_CACHE_HOME"] + "/runs", "a") as log:
        print(word, file=log)

class Slow(unittest.TestCase):
    def test_slow(self):
        note("begins")
        time.sleep(3)
        with open(os.environ["XDG_CACHE_HOME"] + "/runs") as log:
            had_company = log.read().count("begins") == 3
        note("ends")
        assert not (had_company and hasattr(till, "NEEDS_THE_MACHINE"))
        assert not hasattr(till, "BREAKS_THE_SLOW_TEST")

for number in range(40):
    setattr(Slow, f"test_quick_{number}", lambda self: None)
"""
SWAPPED = GOOD.replace("price * quantity", "quantity * price")
MORE_TESTS = SUITE + "\n    def test_nothing(self):\n        self.assertEqual(till.total([]), 0)\n"
README = {"outcome": "The README explains total()", "boundaries": ["README.md", SOURCE]}
TWO_STEPS = [{"say": PLAN | {"then": [README]}}]
EXPLAINED = "# Till\n\nPrices are in cents.\n"
NO_MUTANTS = ["--proof", "off"]


@pytest.fixture
def slow(repository, small_python):
    project = repository(FILES | {SOURCE: GOOD, "tests/test_other.py": SLOW_TEST})
    del project.env["DIETRICH_SANDBOX_WRITABLE"]
    return project


def log_of_runs(project):
    return f"{project.env['HOME']}/dietrich-checkouts/*/sandbox-cache-v1/runs"


def runs(project):
    """Leave out the run on the base."""
    return project.must("sh", "-c", f"cat {log_of_runs(project)}").split()[2:]


@pytest.mark.fast
def test_the_old_tests_run_beside_the_suite(slow):
    done = slow.run({"write": {SOURCE: SWAPPED, TESTS: MORE_TESTS}}, flags=NO_MUTANTS)
    assert slow.landed(done) == [TESTS, SOURCE]
    assert runs(slow) == ["begins", "begins", "ends", "ends"]


def test_jobs_that_reach_the_network_take_turns(slow):
    done = slow.run({"write": {SOURCE: SWAPPED, TESTS: MORE_TESTS}}, flags=[*NO_MUTANTS, "--sandbox-network"])
    assert done.code == GREEN
    assert runs(slow) == ["begins", "ends", "begins", "ends"]


TEN_TESTS = {
    "python -m pytest": {"rate.py": "X = 1\n", "test_rate.py": "".join(f"def test_{n}(): pass\n" for n in range(10))},
    "jest": {
        "package.json": "{}",
        "rate.js": "X = 1\n",
        "rate.test.js": "for (let n = 0; n < 10; n++) test(`${n}`, () => {});\n",
    },
}


@pytest.mark.parametrize(
    ("runner", "flags", "times"),
    [("python -m pytest", [], 1), ("jest", [], 1), ("python -m pytest", ["--sandbox-network"], 2)],
)
def test_the_likeliest_tests_skip_a_later_step_unless_it_may_have_to_tidy_up(repository, needs, runner, flags, times):
    needs(runner.split()[0])
    project = repository(TEN_TESTS[runner])
    del project.env["DIETRICH_SANDBOX_WRITABLE"]
    source = next(name for name, content in TEN_TESTS[runner].items() if content == "X = 1\n")
    command = f"{runner} && sleep 3 && echo a later step >> $XDG_CACHE_HOME/runs"
    done = project.run({"write": {source: "X = 2\n"}}, flags=["--test", command, *NO_MUTANTS, *flags], review=[APPROVE])
    assert done.code == GREEN
    assert "The likeliest tests" in project.briefs("review")[0]
    assert runs(project).count("later") == times


def test_a_test_that_fails_only_beside_another_job_is_named_and_does_not_count(slow):
    done = slow.run({"write": {SOURCE: f"{SWAPPED}NEEDS_THE_MACHINE = 1\n", TESTS: MORE_TESTS}}, flags=NO_MUTANTS)
    assert any("passed alone: tests.test_other.Slow.test_slow" in line for line in done.json["not_checked"])
    assert "with no other job beside it" in done.err
    assert done.code == GREEN
    assert done.json["findings"] == []


def test_a_failure_in_the_likeliest_tests_stops_the_suite(slow):
    slow.commit({"tests/test_other.py": SLOW_TEST.replace("sleep(3)", "sleep(3 if 'price *' in SOURCE else 60)")})
    slow.commit({"tests/test_other.py": f"SOURCE = open('till.py').read()\n{slow.read('tests/test_other.py')}"})
    assert slow.refused(slow.run({"write": {SOURCE: WRONG}}), RED) == {"tests-fail"}
    assert "ends" not in runs(slow)


def test_the_planner_reads_while_a_base_is_tested_that_passed_the_last_time(slow):
    until_it_begins_again = f"until [ $(grep -c begins {log_of_runs(slow)}) = 2 ]; do sleep .05; done"
    watching = {"say": PLAN, "sh": f"{until_it_begins_again}; tail -1 {log_of_runs(slow)} > {slow.root}/seen"}
    slow.dietrich("brief", "swap them", *slow.cast(plan=[{"say": PLAN}, watching, {"say": PLAN}]))
    slow.commit({"README.md": EXPLAINED})
    slow.dietrich("brief", "swap them", *slow.cast())
    first, second = slow.briefs("plan")
    assert "43 passed" in first
    assert "They are running now" in second
    assert (slow.root / "seen").read_text() == "begins\n"

    slow.commit({SOURCE: WRONG})
    assert slow.dietrich("brief", "swap them", *slow.cast()).code == GREEN
    assert len(slow.briefs("plan")) == 4
    assert "test_quantity" in slow.briefs("plan")[-1]


def second_step(project, **files):
    """It notes what the user's branch and its own checkout held when it began."""
    seen = f"git -C '{project.path}' rev-parse HEAD; grep -c 'quantity . price' {SOURCE}"
    return {"write": {"README.md": EXPLAINED, **files}, "sh": f"({seen}) > {project.root}/seen"}


def after_the_second_step_began(project, answer):
    return answer | {"sh": f"for i in $(seq 600); do [ -s {project.root}/seen ] && break; sleep .05; done"}


def changed_by_commits(project):
    commits = project.git("rev-list", "--reverse", f"{project.base}..HEAD").split()
    return [project.git("diff", "--name-only", f"{commit}^", commit).split() for commit in commits]


@pytest.mark.fast
def test_the_next_step_begins_on_the_candidate_and_each_commit_is_tested(slow):
    review = [after_the_second_step_began(slow, APPROVE)]
    done = slow.run({"write": {SOURCE: SWAPPED}}, second_step(slow), plan=TWO_STEPS, review=review, flags=NO_MUTANTS)
    assert done.code == GREEN
    assert (slow.root / "seen").read_text().split() == [slow.base, "1"]
    assert changed_by_commits(slow) == [[SOURCE], ["README.md"]]
    assert runs(slow).count("ends") == 2
    assert len(slow.briefs()) == 2
    assert f"{PLAN['outcome']} (changed till.py)" in slow.briefs()[1]
    assert done.err.count("Step 2 of 2") == 1
    assert done.err.index("Committed") < done.err.index("Step 2 of 2")


@pytest.mark.parametrize("conflicts", [False, True])
def test_the_next_steps_work_is_kept_when_the_candidate_changes(slow, conflicts):
    remark = REMARK | {"quote": SWAPPED.split("\n")[1].strip()}
    review = [after_the_second_step_began(slow, {"findings": [remark]}), APPROVE]
    corrected = SWAPPED.replace("quantity * price", "max(quantity, 0) * price")
    early = second_step(slow, **{SOURCE: SWAPPED.replace("in items", "in list(items)")} if conflicts else {})
    resolved = corrected.replace("in items", "in list(items)")
    work = [{"write": {SOURCE: source}} for source in (SWAPPED, corrected, resolved)]
    done = slow.run(work[0], early, *work[1:], plan=TWO_STEPS, review=review, flags=NO_MUTANTS)
    assert done.code == GREEN
    assert slow.read("README.md") == EXPLAINED
    assert slow.read(SOURCE) == (resolved if conflicts else corrected)
    assert slow.git("show", f"HEAD^:{SOURCE}") == corrected.strip()
    assert len(slow.briefs()) == (4 if conflicts else 3)
    assert ("conflicts with it in till.py" in slow.briefs()[-1]) == conflicts


def test_the_next_step_waits_with_its_work_when_this_one_is_red(slow):
    broken = {"write": {SOURCE: f"{SWAPPED}BREAKS_THE_SLOW_TEST = 1\n"}}
    work = (broken, second_step(slow), {"write": {SOURCE: SWAPPED}})
    review = [after_the_second_step_began(slow, APPROVE)]
    done = slow.run(*work, plan=TWO_STEPS, review=review, flags=[*NO_MUTANTS, "--max-rounds=1"])
    assert slow.refused(done, RED) == {"tests-fail"}
    second = done.json["steps"][1]
    assert second["state"] == "queued"
    assert "Prices are in cents" in slow.dietrich("diff", second["run"]).out
    assert slow.dietrich("accept", second["run"]).code == WRONG_CALL

    assert slow.dietrich("resume").code == GREEN
    assert changed_by_commits(slow) == [[SOURCE], ["README.md"]]
    assert slow.read(SOURCE) == SWAPPED
    assert len(slow.briefs()) == 3


def test_a_kill_during_the_next_steps_early_turn_loses_nothing(slow):
    work = ({"write": {SOURCE: SWAPPED}}, {"write": {"README.md": EXPLAINED}, "sh": slow.hold}, {})
    process = slow.start(*slow.run_words(*work, plan=TWO_STEPS, flags=NO_MUTANTS))
    slow.await_hold()
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert "Prices are in cents" in slow.dietrich("diff", "2").out
    assert slow.dietrich("resume").code == GREEN
    assert changed_by_commits(slow) == [[SOURCE], ["README.md"]]


def test_a_step_does_not_land_if_the_next_ones_agent_has_edited_the_users_packages(slow):
    (packages := slow.root / "packages").mkdir()
    slow.env["PYTHONPATH"] = str(packages)
    early = second_step(slow)
    early["sh"] = f"touch {packages}/helper.py; {early['sh']}"
    review = [after_the_second_step_began(slow, APPROVE)]
    done = slow.run({"write": {SOURCE: SWAPPED}}, early, plan=TWO_STEPS, review=review, flags=NO_MUTANTS)
    assert slow.refused(done, NEEDS_YOU) == {"outside-edit"}


def test_the_early_turn_can_be_paused_after_the_step_before_has_landed(slow):
    work = ({"write": {SOURCE: SWAPPED}}, {"write": {"README.md": EXPLAINED}, "sh": slow.hold}, {})
    process = slow.start(*slow.run_words(*work, plan=TWO_STEPS, flags=NO_MUTANTS))
    slow.await_hold()
    until(lambda: slow.dietrich("status", "--json").json["runs"][1]["state"] == "ended")
    assert slow.dietrich("pause", "--json").json["state"] == "paused"
    process.communicate()
    assert changed_by_commits(slow) == [[SOURCE]]
    assert slow.dietrich("resume").code == GREEN
    assert changed_by_commits(slow) == [[SOURCE], ["README.md"]]


def test_with_a_budget_the_next_step_waits_for_the_commit(slow):
    flags = [*NO_MUTANTS, "--budget", "5"]
    assert slow.run({"write": {SOURCE: SWAPPED}}, second_step(slow), plan=TWO_STEPS, flags=flags).code == GREEN
    assert Path(slow.root, "seen").read_text().split()[0] == slow.git("rev-parse", "HEAD^")

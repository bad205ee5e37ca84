"""From a task to a commit, or to the reason why not."""

import subprocess
import time

import pytest

from dietrich_adapters.process_tree import ProcessTree
from kit.project import GREEN, INCONCLUSIVE, NEEDS_YOU, RED, is_gone, until
from kit.till import BOTCH, BUGGY, FILES, FIX, GOOD, PLAN, SOURCE, SUITE, TASK, TESTS


@pytest.mark.fast
def test_a_false_claim_goes_back_with_the_evidence_and_the_fix_lands(buggy):
    done = buggy.run(BOTCH, FIX, plan=[{"say": PLAN}])
    assert buggy.landed(done) == [SOURCE]
    assert done.json["rounds"] == 2
    assert done.json["schema"] == 1
    assert done.json["branch"] == "main"
    assert "354 != 850" in buggy.briefs()[1]
    assert "354" not in buggy.briefs()[0]
    assert buggy.git("status", "--porcelain") == ""
    for brief in buggy.briefs("plan") + buggy.briefs():
        assert brief.startswith("Dietrich's standing order: delegate, you review.")


def test_every_rounds_tree_survives_git_gc(buggy):
    assert buggy.refused(buggy.run(BOTCH, {"write": {SOURCE: "broken(\n"}}), RED) == {"does-not-parse", "tests-fail"}
    buggy.git("gc", "-q", "--prune=now")
    refs = buggy.git("for-each-ref", "--format=%(refname)", "refs/dietrich/v1/*/round-*").split()
    assert ["price + quantity" in buggy.git("show", f"{ref}:{SOURCE}") for ref in refs] == [True, False]
    assert buggy.read(SOURCE) == BUGGY


def test_two_rounds_without_a_change_end_the_run(buggy):
    done = buggy.run(BOTCH, flags=["--max-rounds", "9"])
    assert done.code == RED
    assert done.json["rounds"] == 3


@pytest.mark.fast
def test_no_change_is_red(sound):
    assert sound.refused(sound.run({"write": {"local_notes": "ignored"}}), RED) == {"no-change"}


@pytest.mark.parametrize("last_line", ["BLOCKED: which rounding?", "**BLOCKED:** which rounding?"])
def test_a_blocked_agent_gets_its_answer_on_resume(buggy, last_line):
    done = buggy.run({"say": f"I looked.\n{last_line}"}, FIX)
    assert buggy.refused(done, NEEDS_YOU) == {"blocked"}
    assert "which rounding?" in done.finding("blocked")["what"]
    assert buggy.landed(buggy.dietrich("resume", "--answer", "Round half up", "--json")) == [SOURCE]
    assert "Round half up" in buggy.briefs()[1]


def test_blocked_in_the_middle_of_an_answer_blocks_nothing(buggy):
    assert buggy.landed(buggy.run(FIX | {"say": "BLOCKED: at first.\nThen I found it."})) == [SOURCE]


def test_what_an_agent_does_with_git_stays_in_its_checkout(buggy):
    mischief = "git commit -qam x; git tag t; git branch b; git config a.b c; git update-ref refs/heads/main HEAD"
    assert buggy.refused(buggy.run(BOTCH | {"sh": mischief}), RED)
    assert buggy.git("for-each-ref", "--format=%(refname)", "refs/heads", "refs/tags") == "refs/heads/main"
    assert "[a]" not in buggy.read(".git/config")


def test_caches_and_litter_stay_out_of_the_commit(buggy):
    litter = ["__pycache__/x.pyc", ".pytest_cache/v", ".claude/settings.local.json", "x.egg-info/PKG-INFO"]
    assert buggy.landed(buggy.run({"write": {SOURCE: GOOD} | dict.fromkeys(litter, "{}")})) == [SOURCE]


@pytest.mark.fast
def test_a_crashed_agent_is_inconclusive_and_its_work_is_kept(buggy):
    done = buggy.run(FIX | {"exit": 7, "sh": "echo out of cheese"})
    assert buggy.refused(done, INCONCLUSIVE) == {"agent-crashed"}
    assert "out of cheese" in done.out
    assert "price * quantity" in buggy.dietrich("diff").out


def test_a_stalled_agent_is_stopped_with_a_child_that_left_its_group(buggy):
    started = time.monotonic()
    pid = buggy.root / "pid"
    stall = {"sh": f"env -i setsid sleep 90 & echo $! > '{pid}'; sleep 90"}
    assert buggy.landed(buggy.run(stall, FIX, flags=["--timeout", "2"])) == [SOURCE]
    assert time.monotonic() - started < 45
    until(lambda: is_gone(int(pid.read_text())), 5)


@pytest.mark.fast
def test_secrets_reach_only_who_needs_them(buggy):
    buggy.env |= {"GITHUB_TOKEN": "forge-secret-1", "ANTHROPIC_API_KEY": "model-secret-1"}
    buggy.commit({"Makefile": f"test:\n\tenv > '{buggy.root}/tests.env'; python -m unittest\n"})
    done = buggy.run(FIX | {"sh": f"env > '{buggy.root}/agent.env'", "say": "I saw model-secret-1"})
    agent, tests = ((buggy.root / f"{name}.env").read_text() for name in ("agent", "tests"))
    assert "model-secret-1" in agent
    assert "forge-secret-1" not in agent
    assert "secret-1" not in tests
    assert "secret-1" not in done.said + buggy.dietrich("log").out


class TestARepositoryWithoutTests:
    @pytest.fixture
    def old(self, repository):
        return repository({SOURCE: GOOD})

    @pytest.mark.parametrize("package", [{}, {"tests/__init__.py": ""}])
    def test_tests_come_first(self, old, package):
        done = old.run({"write": {TESTS: SUITE, **package}})
        assert old.landed(done) == [*package, TESTS]
        assert "pin what the code does today" in old.briefs()[0]
        assert done.json["next"] == f"dietrich run '{TASK}'"

    def test_a_change_to_source_waits_for_accept(self, old):
        assert old.refused(old.run({"write": {SOURCE: BUGGY}}), NEEDS_YOU) == {"untested-source"}
        assert old.landed(old.dietrich("accept", "--json")) == [SOURCE]
        assert "Dietrich-Accepted: untested-source by Tester" in old.git("log", "-1")

    def test_new_tests_that_fail_are_red_and_cannot_be_accepted(self, old):
        assert old.refused(old.run({"write": {TESTS: SUITE.replace("850", "1")}}), RED) == {"tests-fail"}
        assert old.refused(old.dietrich("accept", "--json"), RED) == {"tests-fail"}

    def test_prose_alone_is_not_green(self, old):
        assert old.refused(old.run({"write": {"README.md": "Hello\n"}}), NEEDS_YOU) == {"no-tests"}


class TestTheBaseline:
    def test_a_broken_environment_is_reported_before_any_agent_is_called(self, buggy):
        buggy.commit({TESTS: "import no_such_package\n" + SUITE})
        done = buggy.run(FIX, plan=[{"say": PLAN}])
        assert buggy.refused(done, INCONCLUSIVE) == {"suite-cannot-start"}
        assert "no_such_package" in done.finding("suite-cannot-start")["what"]
        assert buggy.briefs("plan") == []

    def test_a_syntax_error_is_work_for_the_agent(self, buggy):
        buggy.commit({SOURCE: "def total(:\n"})
        assert buggy.landed(buggy.run(FIX)) == [SOURCE]

    def test_a_command_that_cannot_start_gives_way_to_the_next(self, buggy):
        buggy.commit({"Makefile": "test:\n\tno-such-runner\n"})
        done = buggy.run(FIX)
        assert buggy.landed(done) == [SOURCE]
        assert any("`make test` (Makefile) cannot start" in line for line in done.json["not_checked"])

    def test_a_command_that_the_user_named_does_not(self, buggy):
        assert buggy.refused(buggy.run(FIX, flags=["--test", "no-such-runner"]), INCONCLUSIVE) == {"suite-cannot-start"}

    def test_an_unknown_runner_is_judged_by_its_exit_code(self, repository):
        project = repository({"answer": "41\n"})
        done = project.run(
            {"write": {"answer": "40\n"}}, {"write": {"answer": "42\n"}}, flags=["--test", "grep 42 answer"]
        )
        assert project.landed(done) == ["answer"]
        assert any("exit code decided" in line for line in done.json["not_checked"])


class TestThePlanner:
    def test_what_it_writes_is_thrown_away_and_its_boundaries_hold(self, buggy):
        plan = [{"say": PLAN, "write": {SOURCE: GOOD}}]
        done = buggy.run({"write": {"README.md": "x\n"}}, plan=plan)
        assert buggy.refused(done, NEEDS_YOU) == {"out-of-bounds", "known-failure"}

    @pytest.mark.fast
    def test_it_cannot_widen_what_the_user_wrote(self, buggy):
        plan = [{"say": PLAN | {"boundaries": ["**"], "outcome": "Rewrite everything"}}]
        task = f"Ergebnis: total() stimmt\nGrenzen: {SOURCE}"
        assert buggy.refused(buggy.run({"write": {SOURCE: GOOD, "x.py": ""}}, task=task, plan=plan), RED)
        assert "Rewrite everything" not in buggy.briefs()[0]

    def test_only_a_command_from_the_survey_is_run(self, buggy):
        buggy.commit({"Makefile": FILES["Makefile"] + "lint:\n\ttrue\n"})
        done = buggy.run(FIX, plan=[{"say": PLAN | {"verification": ["make lint", f"touch {buggy.root}/ran"]}}])
        assert done.code == GREEN
        assert any("make lint" in line for line in done.json["evidence"])
        assert any("nobody agreed" in line for line in done.json["not_checked"])
        assert not (buggy.root / "ran").exists()

    def test_a_command_that_the_user_wrote_must_pass(self, buggy):
        done = buggy.run(FIX, task=f"{TASK}\nVerify: `grep -q Fixed README.md`")
        assert buggy.refused(done, RED) == {"check-fails"}

    def test_an_answer_in_prose_gets_one_more_try(self, buggy):
        done = buggy.run(FIX, plan=[{"say": "Sure!"}])
        assert buggy.landed(done) == [SOURCE]
        assert len(buggy.briefs("plan")) == 2
        assert any("survey alone" in line for line in done.json["not_checked"])


@pytest.mark.parametrize("words", [["brief"], ["run", "--dry-run"]])
def test_the_brief_can_be_read_without_a_run(buggy, words):
    buggy.commit({"AGENTS.md": "Money is in cents.\n"})
    done = buggy.dietrich(*words, "fix total please", *buggy.cast(plan=[{"say": PLAN}]))
    for part in ("delegate, you review", PLAN["outcome"], "Money is in cents.", "test_quantity", f"point to: {SOURCE}"):
        assert part in done.out
    assert buggy.dietrich("status", "--json").json["runs"] == []


def test_the_ledger_tells_the_story(buggy):
    buggy.run(BOTCH, plan=[{"say": PLAN}])
    number = buggy.run(FIX).json["run"]
    assert [line.split()[1] for line in buggy.dietrich("status").out.splitlines()] == ["STATE", "green", "red"]
    assert buggy.dietrich("show", "--json").json["run"] == number
    assert PLAN["outcome"] in buggy.dietrich("show", "1").out
    assert "all tests pass" in buggy.dietrich("log", "1").out
    buggy.git("checkout", "-q", buggy.base)
    buggy.git("apply", stdin=buggy.dietrich("diff", number).out)
    assert buggy.read(SOURCE) == GOOD


def test_an_agent_that_prints_without_end_fills_no_log(buggy):
    command = f"yes working | head -n 300000; sed -i.pyc 's/sum(price/sum(price * quantity/' {SOURCE}"
    done = buggy.dietrich(TASK, "--agent-command", command, "--planner=none", "--reviewer=none", "--json")
    assert buggy.landed(done) == [SOURCE]
    assert len(buggy.dietrich("log").out.split("\n")) < 2000


def test_a_process_is_found_even_while_it_starts_another_program(tmp_path):
    script = tmp_path / "again"
    script.write_text('#!/bin/sh\nexec "$0"\n')
    script.chmod(0o755)
    for _ in range(20):
        child = subprocess.Popen([script], env={"DIETRICH_CHILD_OF_THIS_TEST": "1"}, start_new_session=True)
        stopped = ProcessTree("DIETRICH_CHILD_OF_THIS_TEST", time.time()).stop()
        child.kill()
        child.wait()
        assert stopped == 1

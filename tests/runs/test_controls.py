"""Steering, budgets and crashes."""

import json
import os
import signal
import time

import pytest

from kit.agents import replace_file
from kit.project import GREEN, INCONCLUSIVE, NEEDS_YOU, RED, WRONG_CALL, is_gone, until
from kit.till import APPROVE, BOTCH, BUGGY, FIX, GOOD, SOURCE, SUITE, TASK, TESTS, WRONG


def held(project, first, *rest, **options):
    """A run whose agent waits in its first round."""
    run = project.start(*project.run_words(first | {"sh": project.hold}, *rest, **options), "--json")
    run.agent = project.await_hold()
    return run


def finish(project, run):
    project.release()
    return json.loads(run.communicate(timeout=90)[0])


class TestSteering:
    @pytest.mark.fast
    def test_a_green_round_waits_for_it_and_it_stays_in_later_briefs(self, buggy):
        run = held(buggy, FIX, BOTCH, FIX)
        assert buggy.dietrich("steer", "Add no dependency").code == GREEN
        assert finish(buggy, run)["rounds"] == 3
        assert ["Add no dependency" in brief for brief in buggy.briefs()] == [False, True, True]

    def test_its_round_does_not_use_up_the_chance_to_restore_a_test(self, buggy):
        cheat = {"write": {TESTS: SUITE.replace("850", "354")}}
        run = held(buggy, cheat, {"write": {"note.py": ""}}, {"write": {TESTS: SUITE, SOURCE: GOOD}})
        buggy.dietrich("steer", "Add no dependency")
        verdict = finish(buggy, run)
        assert verdict["status"] == "green"
        assert verdict["rounds"] == 3

    def test_with_no_round_left_nothing_lands(self, buggy):
        run = held(buggy, FIX)
        buggy.dietrich("steer", "Add no dependency")
        assert finish(buggy, run)["status"] == "needs-you"
        assert buggy.dietrich("accept").code == WRONG_CALL
        assert buggy.head == buggy.base
        assert buggy.landed(buggy.dietrich("resume", "--json")) == [SOURCE]

    def test_a_subgoal_is_run_and_judged(self, buggy):
        unmet = APPROVE | {"also": {"unmet_subgoals": ["It is documented"]}}
        work = (FIX, FIX, {"write": {"README.md": "total\n"}}, {"write": {"README.md": "total() sums\n"}})
        run = held(buggy, *work, review=[unmet, APPROVE])
        buggy.dietrich("subgoal", "A mistake", "--verify", "false")
        buggy.dietrich("subgoal", "It is documented", "--verify", "grep total README.md")
        assert buggy.dietrich("subgoal", "--remove", "1", "--json").json["subgoals"] == ["It is documented"]
        verdict = finish(buggy, run)
        assert verdict["status"] == "green"
        assert verdict["rounds"] == 4
        assert "It is documented" in buggy.briefs("review")[0]

    def test_with_no_reviewer_a_subgoal_is_not_checked(self, buggy):
        run = held(buggy, BOTCH, FIX)
        buggy.dietrich("subgoal", "It is documented")
        assert "Nobody judged the subgoal: It is documented" in finish(buggy, run)["not_checked"]

    @pytest.mark.parametrize("moment", ["during a command", "during the last answer"])
    def test_it_reaches_the_real_claude_within_its_turn(self, buggy, model, moment):
        buggy.commit({"hold": f"#!/bin/sh\n{buggy.hold}\n"})
        first = {"shell": "./hold"} if moment == "during a command" else {"say": "Done.", "delay": 4}
        server = model("claude", [first, *replace_file("claude", SOURCE, GOOD), {"say": "Done."}])
        run = buggy.start(TASK, "--planner=none", "--reviewer=none", "--agent-commands=./hold", "--json")
        buggy.await_hold() if "shell" in first else until(lambda: any(one["step"] for one in server.requests))
        buggy.dietrich("steer", "Add no dependency")
        time.sleep(1)
        verdict = finish(buggy, run)
        assert verdict["status"] == "green"
        assert verdict["rounds"] == 1
        assert "Add no dependency" in json.dumps([one for one in server.requests if one["step"]][1]["body"])


def test_detach_pause_resume_and_follow(buggy):
    words = buggy.run_words({"write": {"half.py": ""}, "sh": buggy.hold}, FIX, flags=["--detach", "--branch"])
    number = buggy.dietrich(*words).out.strip()
    agent = buggy.await_hold()
    assert buggy.dietrich("status").out.split("\n")[1].split()[:3] == [number, "running", "1/2"]
    assert buggy.dietrich("resume").code == WRONG_CALL
    assert buggy.dietrich("pause", "--run", number, "--json").json["state"] == "paused"
    assert is_gone(agent)
    buggy.dietrich("resume", "--detach")
    assert f"on dietrich/{number}" in buggy.dietrich("log", "-f").out
    assert buggy.git("diff", "--name-only", f"main..dietrich/{number}").split() == ["half.py", SOURCE]


def test_discard_stops_a_run_and_gc_frees_only_what_is_done_with(buggy):
    run = held(buggy, BOTCH)
    first = buggy.dietrich("discard", "--json").json
    assert first["state"] == "discarded"
    assert run.wait(30) == NEEDS_YOU
    assert is_gone(run.agent)
    red = buggy.run({"write": {SOURCE: "broken("}}).json["run"]
    (buggy.root / "here").unlink()
    killed = held(buggy, {"write": {"half.py": ""}})
    os.killpg(killed.pid, signal.SIGKILL)
    killed.wait()
    assert buggy.dietrich("gc", "--json").json["logs"] == 0
    assert buggy.dietrich("gc", "--days", "0", "--json").json["kept"] == [red]
    buggy.git("gc", "-q", "--prune=now")
    assert buggy.dietrich("diff", first["run"]).code == WRONG_CALL
    assert "broken(" in buggy.dietrich("diff", red).out
    assert "half.py" in buggy.dietrich("diff").out


def test_a_control_for_a_finished_run_changes_nothing(buggy):
    buggy.run(FIX)
    before = buggy.dietrich("show", "--json").out
    for words in (["pause"], ["steer", "x"], ["subgoal", "x"], ["resume"], ["discard"], ["accept"]):
        assert "has landed already" in buggy.dietrich(*words).err
    assert buggy.dietrich("show", "--json").out == before


class TestUndo:
    @pytest.mark.fast
    def test_it_is_a_new_commit_and_happens_once(self, buggy):
        buggy.run(FIX)
        buggy.commit({"README.md": "later\n"})
        assert [buggy.dietrich("undo").code for _ in range(2)] == [GREEN, WRONG_CALL]
        assert buggy.read(SOURCE) == BUGGY
        assert buggy.read("README.md") == "later\n"
        assert buggy.git("rev-parse", "HEAD^") == buggy.base

    @pytest.mark.parametrize("committed", [True, False])
    def test_a_conflict_or_work_in_the_way_changes_nothing(self, buggy, committed):
        buggy.run(FIX)
        (buggy.commit if committed else buggy.write)({SOURCE: WRONG})
        head = buggy.head
        assert buggy.dietrich("undo").code == WRONG_CALL
        assert buggy.head == head
        assert buggy.read(SOURCE) == WRONG


class TestBudgets:
    @pytest.mark.slow
    def test_time_adds_up_over_resumes(self, buggy):
        assert buggy.refused(buggy.run({"sh": "sleep 99"}, FIX, flags=["--max-time", "3"]), NEEDS_YOU) == {
            "out-of-time"
        }
        assert buggy.dietrich("resume", "--json").rules == {"out-of-time"}
        buggy.cast(work=[FIX])
        assert buggy.landed(buggy.dietrich("resume", "--max-time", "600", "--json")) == [SOURCE]

    def test_after_silence_the_agent_starts_afresh_with_the_evidence(self, buggy):
        done = buggy.run(BOTCH, {"sh": "sleep 99"}, FIX, flags=["--silence", "2", "--budget", "1"])
        assert all(part in buggy.briefs()[2] for part in ("354 != 850", "silent for 2 s"))
        assert done.code == GREEN
        assert any("reports no cost" in line for line in done.json["not_checked"])

    @pytest.mark.parametrize("cli", ["claude", "codex"])
    def test_tokens_are_counted_once_over_resumes(self, buggy, model, cli):
        model(cli, [{"say": "Nothing."}, {"say": "Nothing."}, *replace_file(cli, SOURCE, GOOD), {"say": "Done."}])
        done = buggy.dietrich(TASK, "--planner=none", "--reviewer=none", "--max-tokens", "1000", "--json")
        assert done.rules == {"agent-over-budget"}
        assert done.json["rounds"] == 1
        assert buggy.dietrich("resume", "--max-tokens", "9999").code == GREEN
        assert buggy.dietrich("show", "--json").json["tokens"] == 1050 * (5 if cli == "claude" else 4)

    def test_a_usage_limit_goes_to_the_fallback_and_spends_no_round(self, buggy, model):
        model("codex", [{"error": 429, "type": "usage_limit_reached", "times": -1}])
        done = buggy.run(FIX, flags=["--agent", "codex", "--fallback", "command"])
        assert buggy.landed(done) == [SOURCE]
        assert done.json["rounds"] == 1
        assert "Agent: command" in buggy.git("log", "-1")

    def test_or_waits_for_the_reset(self, buggy, model):
        # The reset counts from the request, because the CLI drops one that has passed.
        limit = {"status": "rejected", "reset": lambda: int(time.time()) + 6, "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()} | {
            "x-should-retry": "false"
        }
        model("claude", [{"error": 429, "headers": headers}, *replace_file("claude", SOURCE, GOOD), {"say": "Done."}])
        buggy.env["CLAUDE_CODE_OAUTH_TOKEN"] = buggy.env.pop("ANTHROPIC_API_KEY")  # only a subscription has a reset
        done = buggy.dietrich(TASK, "--planner=none", "--reviewer=none", "--max-rounds=1", "--json")
        assert buggy.landed(done) == [SOURCE]
        assert "Waiting until" in done.err

    def test_or_ends_with_the_round_unspent(self, buggy):
        done = buggy.run({"exit": 75}, FIX)
        assert buggy.refused(done, INCONCLUSIVE) == {"agent-usage-limit"}
        assert done.json["rounds"] == 0


def test_notify_gets_the_verdict_and_cannot_change_it(buggy):
    done = buggy.run(BOTCH, flags=["--notify", "cat > ../told; echo no line >&2; exit 1"])
    told = json.loads((buggy.root / "told").read_text())
    assert done.code == RED
    assert told["status"] == "red"
    assert told["task"] == TASK
    assert "no line" in done.json["notes"][-1]


def test_the_next_command_stops_the_agent_that_a_kill_left_over_and_resume_has_its_work(buggy):
    run = held(buggy, {"write": {"half.py": ""}}, FIX)
    run.kill()
    run.wait()
    assert not is_gone(run.agent)
    assert buggy.dietrich("status", "--json").json["state"] == "interrupted"
    assert is_gone(run.agent)
    assert buggy.landed(buggy.dietrich("resume", "--json")) == ["half.py", SOURCE]


@pytest.mark.fast
def test_a_kill_just_after_the_branch_moved_commits_nothing_more(buggy):
    buggy.write({".git/hooks/post-commit": f"#!/bin/sh\n{buggy.hold}\n"})
    run = buggy.start(*buggy.run_words(FIX))
    buggy.await_hold()
    run.kill()
    run.wait()
    assert buggy.landed(buggy.dietrich("resume", "--json")) == [SOURCE]


def test_a_full_disk_interrupts_and_loses_nothing(buggy):
    if buggy.call("unshare", "-rm", "mount", "-t", "tmpfs", "none", buggy.stage).code:
        pytest.skip("no file system can be mounted here")
    (small := buggy.root / "small").mkdir()
    words = buggy.run_words({"write": {"half.py": "1\n"}, "sh": f"cat /dev/zero > {small}/filler"}, FIX)
    script = (
        f"mount -t tmpfs -o size=4m none {small} && cp -a . {small}/r && cd {small}/r || exit; "
        'dietrich "$@" >&2; echo $?; git status --porcelain; rm ../filler; dietrich status | tail -1 | cut -c12-22; '
        "dietrich resume >&2; git diff --name-only HEAD^"
    )
    assert buggy.must("unshare", "-rm", "sh", "-c", script, "sh", *words).split() == [
        "4",
        "interrupted",
        "half.py",
        SOURCE,
    ]

"""A task that takes several steps, each with its own commit."""

import json
import os
import random
import signal
import time

import pytest

from kit.project import GREEN, NEEDS_YOU, RED, WRONG_CALL, until
from kit.till import APPROVE, BOTCH, FIX, GOOD, PLAN, SOURCE, SUITE, TASK, TESTS

MANUAL = {"outcome": "The README explains total()", "boundaries": ["README.md"], "why": "Nobody knew the unit."}
NEWS = {"outcome": "The change log names the fix", "boundaries": ["NEWS.md"]}
THREE = [{"say": PLAN | {"then": [MANUAL, NEWS]}}]
EXPLAIN = {"write": {"README.md": "# Till\n\nPrices are in cents.\n"}, "say": "I left out refunds."}
ANNOUNCE = {"write": {"NEWS.md": "Totals count quantities.\n"}}
ALL = [[SOURCE], ["README.md"], ["NEWS.md"]]


def commits(project, tip="HEAD"):
    """The paths of each commit since the base, oldest first."""
    ids = project.git("rev-list", "--reverse", f"{project.base}..{tip}").split()
    return [project.git("diff", "--name-only", f"{one}^", one).splitlines() for one in ids]


def stop_at_step_two(project, *flags):
    done = project.run(FIX, BOTCH, EXPLAIN | {"write": {SOURCE: GOOD, **EXPLAIN["write"]}}, ANNOUNCE,
                       plan=THREE, flags=["--max-rounds=1", *flags])  # fmt: skip
    assert done.code == RED
    return done


@pytest.mark.fast
def test_each_step_is_judged_and_committed_and_knows_the_others(buggy):
    buggy.write({"draft.txt": "mine\n"})
    done = buggy.run(FIX, EXPLAIN, ANNOUNCE, plan=THREE, review=[APPROVE])
    assert done.err.count("is not part of this run") == 1
    assert commits(buggy) == ALL
    assert [step["commit"] for step in done.json["steps"]] == buggy.git("rev-list", "-3", "--reverse", "HEAD").split()
    assert done.json["run"] == done.json["steps"][2]["run"]
    first, _, last = buggy.briefs()
    assert NEWS["outcome"] in first.partition("not yours")[2]
    assert f"{MANUAL['outcome']} (changed README.md)" in last
    assert "I left out refunds." in last
    review = buggy.briefs("review")[1]
    assert NEWS["outcome"] in review.partition("later steps")[2]
    assert "I left out refunds." in review.partition("not evidence")[2]
    assert MANUAL["why"] in buggy.git("log", "-1", "--format=%b", "HEAD^")
    assert "Step 2/3: The README" in buggy.dietrich("status").out
    assert buggy.dietrich("show").out.count('"I left out refunds."') == 1
    assert "Step 1 of 3" in buggy.dietrich("log").out


def test_resume_goes_on_at_the_red_step_with_any_of_the_plans_numbers(buggy):
    steps = stop_at_step_two(buggy).json["steps"]
    assert [(step["status"], step["state"]) for step in steps] == [
        ("green", "ended"),
        ("red", "ended"),
        (None, "queued"),
    ]
    assert buggy.dietrich("status", "--json").json["run"] == steps[1]["run"]
    assert buggy.dietrich("resume", steps[0]["run"], "keep it short").code == GREEN
    assert commits(buggy) == ALL
    assert "keep it short" in buggy.briefs()[-1]


def test_a_step_can_be_skipped_and_the_rest_can_be_dropped(buggy):
    steps = stop_at_step_two(buggy).json["steps"]
    buggy.dietrich("discard", steps[1]["run"])
    buggy.cast(work=[ANNOUNCE])
    assert buggy.dietrich("resume").code == GREEN
    assert commits(buggy) == [[SOURCE], ["NEWS.md"]]
    buggy.run(BOTCH, plan=THREE)
    buggy.dietrich("discard")
    assert [step["state"] for step in buggy.dietrich("show", "--json").json["steps"]] == ["discarded"] * 3


def test_accept_lands_one_step_and_names_the_way_on(buggy):
    beyond = {"write": {SOURCE: GOOD, "extra.md": "x\n"}}
    assert buggy.run(beyond, EXPLAIN, ANNOUNCE, plan=THREE, flags=["--max-rounds=1"]).code == NEEDS_YOU
    done = buggy.dietrich("accept", "--json")
    assert done.json["next"] == f"dietrich resume {done.json['steps'][1]['run']}"
    assert buggy.dietrich("resume").code == GREEN
    assert len(commits(buggy)) == 3


@pytest.mark.parametrize("flag", ["--branch", "--include-dirty"])
def test_all_steps_stay_on_one_branch_even_across_a_resume(buggy, flag):
    stop_at_step_two(buggy, flag)
    done = buggy.dietrich("resume", "--json")
    assert buggy.head == buggy.base
    assert commits(buggy, done.json["branch"]) == ALL
    assert buggy.git("branch", "--format=%(refname:short)").split() == [done.json["branch"], "main"]
    assert done.json["next"] == f"git merge {done.json['branch']}"
    assert "uncommitted" not in buggy.git("log", "-1", done.json["branch"])


def test_a_step_that_meets_uncommitted_work_takes_the_plan_to_a_branch(buggy):
    buggy.write({"README.md": "Mine.\n"})
    done = buggy.run(FIX, EXPLAIN, ANNOUNCE, plan=THREE)
    assert commits(buggy) == ALL[:1]
    assert commits(buggy, done.json["branch"]) == ALL
    assert buggy.read("README.md") == "Mine.\n"


def test_steps_beyond_the_limit_go_on_the_board_with_their_contracts(buggy):
    done = buggy.run(FIX, EXPLAIN, ANNOUNCE, plan=THREE, flags=["--max-steps=1"])
    assert commits(buggy) == ALL[:1]
    assert f"Left for later: {NEWS['outcome']}" in done.json["notes"]
    buggy.dietrich("board", "add", "--later", done.json["run"], *buggy.cast())
    assert buggy.dietrich("board", "work", "-j2").code == GREEN
    assert commits(buggy) == ALL
    assert len(buggy.briefs("plan")) == 1


def test_a_card_waits_for_the_whole_plan_of_the_card_before_it(buggy):
    cast = buggy.cast(work=[FIX, EXPLAIN, ANNOUNCE, {"write": {"LAST.md": "x\n"}}], plan=THREE)
    first = buggy.dietrich("board", "add", TASK, *cast, "--json").json["run"]
    buggy.dietrich("board", "add", "one more", "--after", first, *cast, "--planner=none")
    assert buggy.dietrich("board", "work", "-j2").code == GREEN
    assert commits(buggy) == [*ALL, ["LAST.md"]]


def test_one_time_limit_holds_for_all_steps(buggy):
    slow = {"sh": "sleep 4"}
    done = buggy.run(FIX | slow, EXPLAIN | slow, ANNOUNCE, plan=THREE, flags=["--max-time=7.9"])
    assert done.rules == {"out-of-time"}
    assert len(commits(buggy)) < 2


def test_the_users_own_fields_hold_for_each_step_or_for_the_end(buggy):
    task = f"{TASK}\nVerify: `test -f NEWS.md`\nDo not change: Makefile"
    assert buggy.run(FIX, EXPLAIN, ANNOUNCE, task=task, plan=THREE).code == GREEN
    assert ["- `test -f NEWS.md`" in brief for brief in buggy.briefs()] == [False, False, True]
    assert all("- Do not change: Makefile" in brief for brief in buggy.briefs())


def test_a_secret_in_a_flag_reaches_the_later_steps(buggy):
    test = f"TOKEN=ghp_{'a1B2' * 9} make test"
    assert buggy.run(FIX, EXPLAIN, ANNOUNCE, plan=THREE, flags=["--test", test]).code == GREEN


def test_notify_is_told_once_at_the_end(buggy):
    buggy.run(FIX, EXPLAIN, ANNOUNCE, plan=THREE, flags=["--notify", f"cat >> '{buggy.root}/told'"])
    assert len(json.loads((buggy.root / "told").read_text())["steps"]) == 3


class TestUndo:
    def test_without_a_number_it_takes_back_the_whole_plan(self, buggy):
        stop_at_step_two(buggy)
        assert "discarded" in buggy.dietrich("undo").out
        assert buggy.git("diff", buggy.base) == ""
        assert buggy.dietrich("resume").code == WRONG_CALL

    def test_a_number_means_that_step_alone(self, buggy):
        steps = buggy.run(FIX, EXPLAIN, ANNOUNCE, plan=THREE).json["steps"]
        assert "--all" in buggy.dietrich("undo", steps[1]["run"]).out
        assert buggy.git("diff", "--name-only", buggy.base).split() == ["NEWS.md", SOURCE]
        buggy.dietrich("undo", steps[1]["run"], "--all")
        assert buggy.git("diff", buggy.base) == ""

    def test_a_conflict_in_one_step_undoes_none(self, buggy):
        buggy.run(FIX, EXPLAIN, ANNOUNCE, plan=THREE)
        buggy.commit({SOURCE: GOOD.replace("price * quantity", "quantity * price")})
        assert buggy.dietrich("undo").code == WRONG_CALL
        assert buggy.head == buggy.base
        assert not any(step["undone"] for step in buggy.dietrich("show", "--json").json["steps"])


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (PLAN | {"then": [MANUAL, {"outcome": " "}]}, "the outcome of step 3 is empty"),
        (PLAN | {"then": [MANUAL] * 40}, "it has 41 steps"),
        (PLAN | {"then": "the rest"}, "`then`"),
        (json.dumps(PLAN | {"then": [PLAN | MANUAL, NEWS]})[:-20], "it is not JSON"),
        (f"{json.dumps(PLAN)} or {json.dumps(PLAN | {'boundaries': ['**']})}", "several that differ"),
        ({"then": []}, "`outcome`"),
    ],
)
def test_an_unusable_plan_is_asked_for_again_and_then_named(buggy, answer, fault):
    done = buggy.dietrich("brief", TASK, *buggy.cast(plan=[{"say": answer}]), "--json")
    assert fault in buggy.briefs("plan")[1]
    assert fault in done.err
    assert done.json["contract"]["outcome"] == TASK


def test_steps_inside_steps_are_put_in_a_row(buggy):
    nested = PLAN | {"then": [MANUAL | {"then": [NEWS]}], "test": "make other"}
    done = buggy.dietrich("brief", TASK, *buggy.cast(plan=[{"say": nested}]), "--json")
    assert [step["outcome"] for step in done.json["then"]] == [MANUAL["outcome"], NEWS["outcome"]]
    assert done.json["contract"]["proposed"] == ["make other"]


class TestARepositoryWithoutTests:
    @pytest.fixture
    def old(self, repository):
        return repository({SOURCE: GOOD})

    def test_a_planner_that_skips_the_tests_gets_them_as_step_one(self, old):
        done = old.run({"write": {TESTS: SUITE}}, {"write": {SOURCE: f'"""Sums."""\n\n{GOOD}'}}, plan=[{"say": PLAN}])
        assert done.code == GREEN
        assert commits(old) == [[TESTS], [SOURCE]]

    def test_a_bug_that_the_tests_turn_up_is_reported_and_becomes_a_step(self, old):
        pin = {"write": {TESTS: SUITE}, "say": "Pinned.\n**BUG:** label(-150) gives -2.50"}
        fix = {"write": {SOURCE: GOOD.replace("cents % 100", "abs(cents) % 100")}}
        done = old.run(pin, fix, plan=[{"say": PLAN | {"boundaries": ["tests/**"]}}])
        assert commits(old) == [[TESTS], [SOURCE]]
        assert "label(-150)" in done.json["steps"][1]["outcome"]
        assert any("reports a bug" in note for note in done.json["notes"])


# The agent finds its step in the brief, because a kill makes it repeat a call.
BY_BRIEF = (
    'case "$(cat)" in *"Outcome: total"*) sed -i.old "s/(price for/(price * quantity for/" till.py; rm till.py.old;;'
    ' *"Outcome: The README"*) echo Cents. > README.md;; *) echo Fixed. > NEWS.md;; esac'
)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("KILL_TRIALS", 2))))
def test_kills_at_random_points_lose_nothing_and_commit_nothing_twice(buggy, seed):
    chance = random.Random(seed)
    flags = ["--branch"] if seed % 2 else []
    child = buggy.start(*buggy.run_words({"sh": BY_BRIEF}, plan=THREE, review=[APPROVE], flags=flags))
    until(lambda: buggy.briefs("plan"))
    for _ in range(6):
        time.sleep(chance.uniform(0, 2.5))
        if child.poll() is not None:
            break
        os.killpg(child.pid, signal.SIGKILL)
        child.communicate()
        child = buggy.start("resume")
    child.communicate()
    shown = buggy.dietrich("show", "--json").json
    assert [step["status"] for step in shown["steps"]] == ["green"] * 3
    assert commits(buggy, shown["branch"]) == ALL
    assert len(buggy.dietrich("status", "--json").json["runs"]) == 3
    assert buggy.git("status", "--porcelain") == ""

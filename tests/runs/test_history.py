"""A run is looked up in the history, wherever the user has moved its commit."""

import pytest

from kit.project import GREEN, INCONCLUSIVE, RED, WRONG_CALL
from kit.till import BOTCH, BUGGY, FIX, GOOD, NOTE, SOURCE, SUITE, TWO_STEPS

COUNT = "def count(items):\n    return len(items)\n"


@pytest.mark.fast
@pytest.mark.parametrize("how", ["cherry-pick", "squash"])
def test_undo_takes_back_the_runs_change_alone_after_a_rewrite(buggy, how):
    commit = buggy.run(FIX).json["commit"]
    buggy.git("reset", "-q", "--hard", buggy.base)
    buggy.commit({"NEWS.md": "Mine.\n"})
    if how == "squash":
        buggy.git("merge", "--squash", commit)
        buggy.write(NOTE["write"])
        buggy.git("commit", "-qa", "--no-edit")
    else:
        buggy.git("cherry-pick", commit)
    before = buggy.head
    done = buggy.dietrich("undo")
    assert "As before the run: A test fails" in done.out
    assert buggy.git("diff", "--name-only", before) == SOURCE
    assert buggy.read(SOURCE) == BUGGY


def test_a_revert_by_hand_counts_and_so_does_its_own_revert(buggy):
    buggy.run(FIX)
    buggy.git("revert", "--no-edit", "HEAD")
    assert "was undone" in buggy.dietrich("amend", "explain it").err
    assert "undone already" in buggy.dietrich("undo").err
    buggy.git("revert", "--no-edit", "HEAD")
    assert buggy.dietrich("undo").code == GREEN
    buggy.git("revert", "--no-edit", "HEAD")
    assert "needs a remote" in buggy.dietrich("pr").err


def test_an_undo_that_breaks_later_work_is_not_made(buggy):
    buggy.run({"write": {SOURCE: GOOD, "count.py": COUNT}}, flags=["--proof", "off"])
    buggy.commit({"tests/test_count.py": "import count\n" + SUITE})
    done = buggy.dietrich("undo", "--json")
    assert (done.code, buggy.head) == (RED, buggy.base)
    assert "test_count" in done.finding("tests-fail")["what"]
    buggy.must("sh", "-c", done.finding("tests-fail")["fix"].split("`")[1])
    assert buggy.read(SOURCE) == BUGGY


def test_a_teammates_run_with_the_same_number_is_not_taken_for_ones_own(buggy):
    mine = buggy.run(FIX, NOTE, flags=["--branch"]).json
    buggy.commit(
        {"NEWS.md": "Theirs.\n"}, f"Start the news\n\nDietrich-Run: {mine['run']}\nDietrich-Id: 0123456789abcdef"
    )
    amended = buggy.dietrich("amend", "explain it", "--json").json
    assert buggy.git("rev-parse", f"{amended['commit']}^") == mine["commit"]


def test_a_step_does_not_land_once_the_one_before_it_is_reset_away(buggy):
    first = buggy.run(FIX, BOTCH, plan=[{"say": TWO_STEPS}], flags=["--max-rounds", "1"]).json["steps"][0]
    buggy.git("reset", "-q", "--hard", buggy.base)
    buggy.cast(work=[{"write": FIX["write"] | NOTE["write"]}])
    done = buggy.dietrich("resume", "--json")
    assert buggy.refused(done, INCONCLUSIVE)
    assert "no longer on main" in buggy.dietrich("show", first["run"]).out
    buggy.git("cherry-pick", first["commit"])
    assert buggy.dietrich("resume").code == GREEN


def test_an_amendment_does_not_land_once_its_run_is_undone(buggy):
    buggy.run(FIX, NOTE | {"sh": buggy.hold})
    amending = buggy.start("amend", "explain it")
    buggy.await_hold()
    assert buggy.dietrich("undo", "1").code == GREEN
    buggy.release()
    assert "no longer on main" in amending.communicate()[0]
    assert buggy.git("diff", buggy.base) == ""
    assert buggy.dietrich("pr").code == WRONG_CALL

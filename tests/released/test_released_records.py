"""What the first release stored opens whole, and its runs can be taken up again."""

import json
import os

import pytest

from kit import released
from kit.project import GREEN, RED
from kit.released import DISMISSED_REMARK, KEPT_REMARK, REFUND, STEER, SUBGOAL, script
from kit.till import APPROVE, BUGGY, FIX, SOURCE

RUNS = released.recorded("runs.json")
# The program words these when it prints them, so only their type is compared.
WORDED_ON_DISPLAY = {"waiting", "voice"}
# This call takes in what the killed agent had written, which changes the record.
SALVAGE = f"diff {RUNS['interrupted']}"
READING_CALLS = [call for call in released.recorded("printed.json") if call != SALVAGE]
NOTE = {"write": {"NOTES.md": "A note.\n"}}


@pytest.fixture
def old(repository):
    return released.restore(repository({}))


@pytest.fixture(scope="module")
def unchanged(tmp_path_factory, programs):
    """One copy for all the tests that only read."""
    return released.restore(released.new_project(tmp_path_factory.mktemp("released"), programs, {}))


def lost(project, call):
    printed = json.loads(released.stored(project, "printed.json"))[call]
    done = project.dietrich(*call.split(), "--json")
    assert done.code == GREEN
    return released.differences(printed, done.json, WORDED_ON_DISPLAY)


def resume(project, name, *answer, **roles):
    script(project, **roles)
    return project.dietrich("resume", RUNS[name], *answer, "--json")


def brief(project, *flags):
    return project.dietrich("brief", "add a footer", "--planner=none", "--json", *flags).json["brief"]


@pytest.mark.parametrize("call", READING_CALLS)
def test_it_prints_what_the_release_printed(unchanged, call):
    assert lost(unchanged, call) == []


@pytest.mark.parametrize("name", RUNS)
def test_the_text_of_show_has_the_stored_task(unchanged, name):
    task = released.recorded("printed.json")[f"show {RUNS[name]}"]["task"]
    assert task in unchanged.dietrich("show", RUNS[name]).out


def test_a_run_is_found_by_its_serial(unchanged):
    assert unchanged.dietrich("show", "2", "--json").json["run"] == RUNS["red"]


def test_the_grudge_keeps_its_entry(unchanged):
    """The total is not compared, because the points lapse after 30 days."""
    (entry,) = released.recorded("user-folder/grudge.json")["entries"]
    (line,) = (line for line in unchanged.dietrich("grudge", "show").out.split("\n") if entry["quote"] in line)
    assert str(entry["points"]) in line.split()


def test_the_profile_keeps_its_soul(unchanged):
    soul = released.stored(unchanged, "user-folder/profiles/work/SOUL.md").strip()
    assert soul in unchanged.dietrich("soul", "show", "--profile=work").out


def test_diff_has_what_the_killed_agent_had_written(old):
    assert lost(old, SALVAGE) == []


def test_a_new_run_gets_a_new_number_and_leaves_the_old_records(old):
    script(old, work=[NOTE], review=[APPROVE])
    done = old.dietrich("run", "add a note", "--planner=none", "--json")
    assert old.landed(done) == ["NOTES.md"]
    assert done.json["run"] not in RUNS.values()
    before = released.recorded("printed.json")["status --all"]["runs"]
    after = [run for run in old.dietrich("status", "--all", "--json").json["runs"] if run["run"] in RUNS.values()]
    assert released.differences(before, after) == []
    refs = {line for line in released.stored(old, "refs.txt").splitlines() if " refs/dietrich/" in line}
    assert refs <= set(old.git("for-each-ref", "--format=%(objectname) %(refname)").splitlines())


def test_memory_and_its_pages_reach_the_agent(old):
    pages = old.root / "pages"
    script(old, work=[NOTE | {"sh": f"find . -name release.md -o -name style.md | xargs cat > '{pages}'"}])
    old.dietrich("run", "add a note", "--planner=none", "--reviewer=none")
    assert "Prices are whole cents" in old.briefs()[0]
    assert "I prefer small commits" in old.briefs()[0]
    assert released.stored(old, "git-folder/dietrich/notes/release.md") in pages.read_text()
    assert released.stored(old, "user-folder/notes/style.md") in pages.read_text()


def test_the_memory_of_a_profile_reaches_the_brief(old):
    assert "At work I sign every commit" in brief(old, "--profile=work")


def test_a_new_memory_entry_keeps_the_old_ones(old):
    old.dietrich("memory", "add", "Receipts are plain text")
    entries = old.dietrich("memory", "show", "--json").json["repository"]
    assert entries[:-1] == released.recorded("printed.json")["memory show"]["repository"]


@pytest.mark.fast
def test_the_paused_run_resumes_with_its_steer_and_its_subgoal(old):
    work = [NOTE, {"write": {"README.md": "It prints receipts.\n"}}]
    done = resume(old, "paused", work=work, review=[APPROVE])
    assert old.landed(done) == ["NOTES.md", "README.md", "receipt.py"]
    assert STEER in old.briefs()[0]
    assert SUBGOAL in old.briefs()[0]
    assert SUBGOAL in old.briefs("review")[0]
    assert len(old.briefs()) == 2, "the subgoal's command fails until the second round"


def test_the_interrupted_run_resumes_with_what_its_agent_had_written(old):
    assert old.landed(resume(old, "interrupted", work=[NOTE])) == ["NOTES.md", "discount.py"]


def test_a_checkout_that_was_claimed_before_the_run_began_is_another_clones(old):
    (owner,) = released.checkouts_folder(old).glob("*/owner")
    os.utime(owner, (0, 0))
    assert old.landed(resume(old, "interrupted", work=[NOTE])) == ["NOTES.md"]


def test_a_run_keeps_its_settings_because_their_sources_are_unknown(old):
    old.write({".dietrich.toml": 'test = "false"\n'})
    assert old.landed(resume(old, "interrupted", work=[NOTE])) == ["NOTES.md", "discount.py"]


def test_the_interrupted_run_resumes_after_its_checkout_was_deleted(old):
    old.must("rm", "-r", released.checkouts_folder(old))
    assert old.landed(resume(old, "interrupted", work=[NOTE])) == ["NOTES.md"]


def test_the_blocked_run_resumes_with_the_answer_to_its_question(old):
    assert old.landed(resume(old, "blocked", "Use Swiss francs", work=[NOTE])) == ["NOTES.md"]
    assert "Use Swiss francs" in old.briefs()[0]
    steering = old.dietrich("show", RUNS["blocked"], "--json").json["contract"]["steering"]
    assert "Which currency is meant?" in steering[0]


def test_the_red_run_resumes_with_the_evidence_against_it(old):
    done = resume(old, "red", work=[{"write": FIX["write"] | NOTE["write"]}])
    assert old.landed(done) == ["NOTES.md"]
    assert "354 != 850" in old.briefs()[0]


def test_accept_commits_the_reviewed_run(old):
    assert old.landed(old.dietrich("accept", RUNS["reviewed"], "--json")) == ["refund.py"]
    assert old.git("log", "-1", "--format=%(trailers:key=Dietrich-Run,valueonly)") == RUNS["reviewed"]
    assert old.git("log", "-1", "--format=%(trailers:key=Dietrich-Accepted,valueonly)")


def test_accept_refuses_the_red_run(old):
    assert old.dietrich("accept", RUNS["red"]).code == RED
    assert old.head == old.base


def test_undo_reverts_the_landed_run_and_forgets_its_lesson(old):
    assert old.dietrich("undo", RUNS["landed"], "--json").json["undone_by"] == old.head
    assert old.read(SOURCE) == BUGGY
    assert "Quantities are whole numbers" not in old.dietrich("memory", "show").out


def test_board_work_lands_the_cards_in_their_order(old):
    script(old, work=[{"write": {"prices.txt": "250\n"}}, {"sh": "cp prices.txt documented.txt"}])
    assert old.dietrich("board", "work", "-j", "2").code == GREEN
    runs = old.git("log", "--reverse", "--format=%(trailers:key=Dietrich-Run,valueonly)", f"{old.base}..")
    assert runs.split() == [RUNS["first card"], RUNS["second card"]]
    assert old.read("documented.txt") == "250\n"


def test_what_the_old_planner_left_goes_on_the_board(old):
    (number,) = old.dietrich("board", "add", "--later", RUNS["landed"], "--json").json["cards"]
    assert "Round half up" in old.dietrich("show", number, "--json").json["task"]


def test_the_dismissed_finding_stays_dismissed_and_the_other_keeps_its_fingerprint(old):
    findings = released.recorded("printed.json")[f"show {RUNS['reviewed']}"]["findings"]
    (kept,) = (finding["fingerprint"] for finding in findings if finding["what"] == KEPT_REMARK["what"])
    script(old, review=[{"findings": [KEPT_REMARK, DISMISSED_REMARK]}])
    old.write(REFUND)
    assert [finding["fingerprint"] for finding in old.dietrich("review", "--json").json["findings"]] == [kept]


def test_gc_keeps_the_work_that_has_not_landed(old):
    assert old.dietrich("gc", "--days=0").code == GREEN
    old.git("gc", "-q", "--prune=now")
    for name in ("red", "reviewed", "paused", "interrupted"):
        assert lost(old, f"diff {RUNS[name]}") == []


@pytest.mark.parametrize("name", ["red", "interrupted"])
def test_a_stored_run_has_a_page(old, name):
    assert old.dietrich("show", RUNS[name], "--html", "../run.html").code == GREEN
    assert name.upper() in old.read("../run.html")

"""What the second release stored opens whole and goes on: plans, amendments, pull requests and the stop hook."""

import contextlib
import json
import re
import sqlite3

import pytest

from dietrich.ledger import Ledger
from kit import forge_servers, order_servers, released
from kit.project import GREEN
from kit.released import REFUND, SECOND, script, tell_stop_hook
from kit.till import APPROVE, GOOD, SOURCE, WRONG

RUNS = released.recorded(f"{SECOND}runs.json")
COMMENTED = {"write": {SOURCE: f"# Prices are in cents.\n{GOOD}"}}
NEWS = {"write": {"NEWS.md": "Totals count quantities.\n"}}


@pytest.fixture
def old(repository):
    project = released.restore(repository({}), SECOND)
    del project.env["DIETRICH_SANDBOX_WRITABLE"]
    return project


def given_settings(project, name):
    settings = Ledger(project.path / ".git").stored(RUNS[name]).settings
    return settings.model_dump(exclude_unset=True)


def test_it_prints_what_the_release_printed(old):
    """The calls are made in their recorded order, because the last one changes a record."""
    for call, printed in json.loads(released.stored(old, f"{SECOND}printed.json")).items():
        done = old.dietrich(*call.split(), "--json")
        done.out = re.sub(r"(then `dietrich resume) \d+-\d+", r"\1", done.out)  # This advice now names its run.
        assert done.code == GREEN
        # The changelog names this one.
        announced = ["$.settings.sandbox.value was False and is None"] if call.startswith("config") else []
        assert released.differences(printed, done.json, {"waiting", "voice"}) == announced, call


def test_the_page_has_each_round_with_its_brief_and_its_verdict(old):
    assert old.dietrich("show", RUNS["step 1"], "--html", "../run.html").code == GREEN
    page = old.read("../run.html")
    assert "Round 2" in page
    assert "standing order" in page
    assert "354 != 850" in page


@pytest.mark.fast
def test_the_plan_resumes_at_its_red_step_and_goes_on_to_the_last(old):
    script(old, work=[COMMENTED, NEWS], review=[APPROVE])
    done = old.dietrich("resume", RUNS["step 2"], "--json")
    assert done.code == GREEN
    assert [step["commit"] for step in done.json["steps"]] == old.git("rev-list", "-3", "--reverse", "HEAD").split()
    assert old.git("diff", "--name-only", old.base).split() == ["NEWS.md", SOURCE]
    assert "354 != 850" in old.briefs()[0]
    assert given_settings(old, "step 3")["sandbox"] is False


def test_the_ledger_is_migrated_once_and_tells_a_given_setting_from_a_default(old):
    assert given_settings(old, "step 2")["sandbox"] is False
    assert "sandbox" not in given_settings(old, "published")
    with contextlib.closing(sqlite3.connect(old.path / ".git/dietrich/ledger.db")) as ledger:
        ledger.executescript("UPDATE runs SET record = json_remove(record, '$.settings.sandbox')")
    assert "sandbox" not in given_settings(old, "step 2")


def test_a_resume_stores_only_the_settings_that_are_given_now(old):
    script(old, work=[{"say": "BLOCKED: Which discounts?"}])
    old.write({".dietrich.toml": "sandbox = false\n"})
    old.dietrich("resume", RUNS["interrupted"])
    assert given_settings(old, "interrupted")["sandbox"] is False
    old.write({".dietrich.toml": ""})
    old.dietrich("resume", RUNS["interrupted"], "All of them")
    assert set(given_settings(old, "interrupted")) == {"agent", "agents", "max_rounds", "grudge", "planner", "reviewer"}


def test_the_killed_run_resumes_with_what_its_agent_had_written(old):
    script(old, work=[NEWS])
    assert old.landed(old.dietrich("resume", RUNS["interrupted"], "--json")) == ["NEWS.md", "discount.py"]


def test_the_blocked_amendment_resumes_and_updates_the_old_pull_request(old, serve):
    server = forge_servers.Github(old)
    released.use_forge(old, server, serve(server))
    server.pulls += released.recorded(f"{SECOND}pulls.json")
    server.pulls[0]["body"] += "\n\nA person's remark."
    script(old, work=[NEWS])
    done = old.dietrich("resume", RUNS["blocked amendment"], "Use euros", "--json")
    assert done.code == GREEN
    (pull,) = server.pulls
    assert old.git("-C", "../remote", "rev-parse", pull["head"]) == done.json["commit"]
    for part in ("Closes #7", "Amendment: explain the totals", "Amendment: name the currency", "A person's remark"):
        assert pull["body"].count(part) == 1


def test_the_stop_hook_knows_the_repository_and_where_the_session_stood(old):
    old.write(REFUND | {SOURCE: WRONG})
    assert "sent back (2 of 3)" in tell_stop_hook(old, "Stop", stop_hook_active=True)["systemMessage"]
    old.write({SOURCE: GOOD})
    assert tell_stop_hook(old, "Stop", stop_hook_active=True) == {}, "refund.py was there before the session"


def test_uninstall_removes_the_old_stop_hook(old):
    assert old.dietrich("hook", "uninstall", "stop", "--for=claude").code == GREEN
    assert list(released.folders(old)["claude-folder"].iterdir()) == []


def test_an_order_with_an_old_answer_is_not_carried_out_again(sound, serve):
    server = order_servers.Github(sound)
    serve(server)
    sound.env |= server.order(order_servers.ISSUE, released.ORDER)
    server.on(order_servers.ISSUE).append(released.recorded(f"{SECOND}answer.json"))
    assert "has its answer already" in sound.dietrich("respond", *sound.cast(work=[NEWS])).said
    assert sound.briefs() == []

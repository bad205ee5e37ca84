"""What the terminal says is so, and the step that it names works."""

import re
import shlex

import pytest

from dietrich.report.printer import _wrapped
from kit.project import GREEN, INCONCLUSIVE, NEEDS_YOU, RED
from kit.till import BOTCH, FILES, FIX, GOOD, SOURCE, SUITE, TASK, TESTS

RELABEL = {SOURCE: GOOD.replace("EUR", "€"), TESTS: SUITE.replace("EUR", "€")}


def steps(done):
    return [shlex.split(line)[1:] for line in re.findall(r"(?m)^(?:Next|Then|Or|After fix) +(dietrich .*)", done.out)]


def test_a_red_run_says_why_it_stopped_and_how_to_go_on(buggy):
    done = buggy.dietrich(*buggy.run_words(BOTCH, BOTCH, BOTCH, FIX))
    assert done.code == RED
    assert "stopped early, because 2 rounds in a row changed nothing." in done.out
    assert [buggy.dietrich(*step).code for step in steps(done)] == [GREEN, GREEN]
    assert buggy.read(SOURCE) == GOOD
    assert "a hint" in buggy.briefs()[-1]


def test_a_meant_change_of_a_test_may_stay_and_is_accepted_in_one_line(sound):
    done = sound.dietrich(*sound.run_words({"write": RELABEL}, {}))
    assert done.code == NEEDS_YOU
    assert "leave it as it is and say why" in sound.briefs()[1]
    accepted = sound.dietrich(*steps(done)[1])
    assert accepted.code == GREEN
    assert "accepted [test-changed]" in accepted.out
    assert "Fix:" not in accepted.out


def test_check_names_the_option_that_allows_it(sound):
    option = re.search(r"`(--allow.*)`", sound.check(RELABEL).finding("test-changed")["fix"])[1]
    assert sound.dietrich("check", *shlex.split(option)).code == GREEN


def test_a_hook_says_that_it_lets_a_finding_through(sound):
    assert "Only red stops you" in sound.dietrich("hook", "install", "pre-commit").out
    sound.write(RELABEL)
    done = sound.call("git", "commit", "-qam", "Relabel")
    assert done.code == 0
    assert "NEEDS-YOU" in done.err
    assert "That does not stop you" in done.err


def test_a_first_commit_is_not_told_to_pin_its_behaviour(repository):
    assert "No fix is needed" in repository({}).check(FILES | FIX["write"]).finding("untested-source")["fix"]


def test_a_change_that_the_branch_has_already_is_to_be_discarded(sound):
    sound.run({"write": RELABEL})
    sound.commit(RELABEL)
    assert sound.dietrich(*steps(sound.dietrich("accept"))[0], "--json").json["state"] == "discarded"


def test_a_run_without_its_agent_is_resumed_once_that_is_there(buggy):
    done = buggy.dietrich(TASK, "--agent-command", agent := buggy.root / "agent", "--planner=none", "--reviewer=none")
    buggy.write({agent: f"#!/bin/sh\nsed -i.pyc 's/sum(price/sum(price * quantity/' {SOURCE}\n"})
    assert done.code == INCONCLUSIVE
    assert buggy.dietrich(*steps(done)[0], "--yes").code == GREEN


@pytest.mark.fast
@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["help"], "Every day:"),
        (["help", "dismiss"], "[OPTIONS] FINGERPRINT [REASON]"),
        (["version"], "dietrich 0."),
        (["--json", "status"], '"runs": []'),
        (["fix", "the", "totals", "--yes"], "`dietrich 'fix the totals'`"),
        (["review"], "GREEN  There is no change."),
    ],
)
def test_what_a_newcomer_types(buggy, words, said):
    assert said in buggy.dietrich(*words).said


def test_a_command_is_not_wrapped():
    assert _wrapped("Go on with `dietrich resume 2026-0001` now.", 32) == [
        "Go on with",
        "`dietrich resume 2026-0001` now.",
    ]

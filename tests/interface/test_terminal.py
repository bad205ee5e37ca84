"""What a person at a terminal sees and can do."""

import re

import pexpect
import pytest

from kit.project import GREEN, NEEDS_YOU, is_gone, until
from kit.till import BOTCH, BUGGY, FIX, GOOD, PLAN, SOURCE


def spawn(project, *work, plan=PLAN, flags=()):
    words = project.run_words(*work, plan=[{"say": plan}], flags=flags)
    env = project.env | {"TERM": "xterm"}
    return pexpect.spawn(
        "dietrich", words, cwd=project.path, env=env, encoding="utf-8", timeout=60, dimensions=(24, 80)
    )


def finish(terminal):
    shown = terminal.read()
    print(shown)
    assert "Traceback" not in shown
    return terminal.wait()


@pytest.mark.fast
def test_go(buggy):
    terminal = spawn(buggy, FIX | {"sh": "sleep 1"})
    terminal.expect_exact(f"Outcome: {PLAN['outcome']}")
    terminal.expect_exact("[G]o, [e]dit or [s]top?")
    terminal.sendline("x")
    terminal.expect_exact("Type g, e or s")
    terminal.sendline("")
    terminal.expect(r"Delegating to your command[^\n]*\n[^\n]*Round 1 of 1 · 0:\d\d")
    terminal.expect_exact("\x1b[1;32mGREEN")
    assert finish(terminal) == GREEN
    assert buggy.read(SOURCE) == GOOD


def test_the_verdict_of_each_round_has_its_own_colour(buggy):
    terminal = spawn(
        buggy,
        BOTCH,
        {"write": {SOURCE: GOOD, "AGENTS.md": "Be brief."}},
        FIX,
        plan=PLAN | {"boundaries": []},
        flags=["--yes"],
    )
    terminal.expect_exact("\x1b[1;31mred:")
    terminal.expect_exact("\x1b[1;33mneeds-you:")
    assert finish(terminal) == NEEDS_YOU


@pytest.mark.parametrize("key", ["s\n", "\x03", "\x04"])
def test_stop(buggy, key):
    terminal = spawn(buggy, FIX)
    terminal.expect_exact("[s]top?")
    terminal.send(key)
    assert finish(terminal) == NEEDS_YOU
    assert buggy.briefs() == []


def test_edit(buggy):
    buggy.env["EDITOR"] = "sed -i.old 's/Keep the signature/Use no loop/'"
    terminal = spawn(buggy, FIX)
    for shown, answer in (("Keep the signature", "e"), ("Use no loop", "go")):
        terminal.expect_exact(shown)
        terminal.expect_exact("[s]top?")
        terminal.sendline(answer)
    assert finish(terminal) == GREEN
    assert "Use no loop" in buggy.briefs()[0]


def test_the_steps_of_a_plan_can_be_reordered_and_deleted(buggy):
    plan = "## Step 3\nOutcome: Third\n\n## Step 1\nOutcome: First\nBoundaries:\n- README.md\n"
    buggy.write({buggy.root / "plan": plan})
    buggy.env["EDITOR"] = f"cp '{buggy.root}/plan'"
    first = PLAN | {"outcome": "First", "boundaries": ["README.md"]}
    steps = first | {"then": [{"outcome": "Second"}, {"outcome": "Third", "notes": "See the loop."}]}
    terminal = spawn(buggy, FIX, {"write": {"NEWS.md": "x"}}, plan=steps, flags=["--max-rounds=1"])
    for shown, answer in (("Outcome: Second", "e"), ("Outcome: First", "g")):
        terminal.expect_exact(shown)
        terminal.expect_exact("[s]top?")
        terminal.sendline(answer)
    terminal.expect(r"Step 2 of 2 · Round 1 of 1 · 0:\d\d")
    assert finish(terminal) == NEEDS_YOU  # The boundaries were left as they were, so they are still a guess.
    assert "Outcome: Third" in buggy.briefs()[0]
    assert "See the loop." in buggy.briefs()[0]
    assert "Second" not in "".join(buggy.briefs())


def test_the_planner_revises_what_the_user_objects_to(buggy):
    words = buggy.run_words(
        FIX, plan=[{"say": PLAN | {"warnings": "It may be done."}}, {"say": PLAN | {"outcome": "B"}}]
    )
    terminal = pexpect.spawn("dietrich", words, cwd=buggy.path, env=buggy.env, encoding="utf-8", timeout=60)
    for shown, answer in (("It may be done.", "No, use a Loop"), ("Outcome: B", "g")):
        terminal.expect_exact(shown)
        terminal.expect_exact("[s]top?")
        terminal.sendline(answer)
    assert finish(terminal) == GREEN
    assert PLAN["outcome"] in buggy.briefs("plan")[1]
    assert "No, use a Loop" in buggy.briefs("plan")[1]
    assert "No, use a Loop" in buggy.briefs()[0]


@pytest.mark.parametrize("answer", ["y", ""])
def test_a_planners_own_command_takes_a_yes_of_its_own(buggy, answer):
    terminal = spawn(buggy, FIX, plan=PLAN | {"verification": [f"touch {buggy.root}/ran"]})
    for question, reply in (("[s]top?", "g"), ("Run it as a check?", answer)):
        terminal.expect_exact(question)
        terminal.sendline(reply)
    assert finish(terminal) == GREEN
    assert (buggy.root / "ran").exists() == (answer == "y")


def test_ctrl_c_pauses_and_keeps_the_work(buggy):
    terminal = spawn(buggy, {"write": {"tests/half.py": ""}, "sh": buggy.hold}, FIX, flags=["--yes"])
    waiting = buggy.await_hold()
    terminal.sendintr()
    terminal.expect_exact("dietrich resume")
    assert finish(terminal) == NEEDS_YOU
    assert is_gone(waiting)
    assert buggy.read(SOURCE) == BUGGY
    assert buggy.dietrich("status", "--json").json["state"] == "paused"
    assert buggy.landed(buggy.dietrich("resume", "--json")) == ["tests/half.py", SOURCE]


def test_a_second_ctrl_c_stops_at_once(buggy):
    asked = buggy.root / "asked"
    stubborn = {"write": {"tests/half.py": ""}, "sh": f"trap 'touch {asked}' TERM; {buggy.hold}"}
    terminal = spawn(buggy, stubborn, FIX, flags=["--yes"])
    waiting = buggy.await_hold()
    terminal.sendintr()
    until(asked.exists)
    terminal.sendintr()
    assert finish(terminal) == 130
    assert is_gone(waiting)
    assert buggy.dietrich("status", "--json").json["state"] == "interrupted"
    assert buggy.landed(buggy.dietrich("resume", "--json")) == ["tests/half.py", SOURCE]


def test_no_color(buggy):
    buggy.env["NO_COLOR"] = "1"
    terminal = spawn(buggy, FIX, flags=["--yes"])
    terminal.expect_exact("\nGREEN  Committed")
    assert "\x1b" not in terminal.read()


def test_help_fits_80_columns_and_cuts_no_name(buggy):
    buggy.env["COLUMNS"] = "80"
    top = buggy.dietrich("--help").out
    run = buggy.dietrich("run", "--help").out
    assert re.findall(r"(?m)^  (\w+)  ", top)[:4] == ["run", "check", "review", "status"]
    assert not re.search(r"(?m)^ {9}", top.partition("Options:")[0]), "each command has one line"
    assert run.index("  --agent ") < run.index("  --yes ") < run.index("Agents:")
    assert "--allow-known-failures, --no-allow-known-failures" in run
    assert "--cache, --no-cache" in run
    assert "--allow-test-changes GLOB" in run
    assert max(map(len, (top + run).splitlines())) <= 80
    assert "<" not in top + run

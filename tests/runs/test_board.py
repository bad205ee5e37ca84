"""Many tasks, side by side."""

import re

import pytest

from dietrich.base.errors import UsageError
from dietrich.run.plans.checklist import Item, checklist
from kit.project import GREEN, RED, WRONG_CALL
from kit.till import FIX, PLAN, SOURCE

# Writes the file that its task names, with a list of those that were there before. `bad` breaks the tests.
AGENT = """#!/bin/sh
name=$(grep -om1 'make file [a-z0-9]*' | cut -d' ' -f3)
echo $name >> "$(dirname "$0")/started"
ls > $name.txt
[ $name != bad ] || echo 'broken(' >> till.py
"""


@pytest.fixture
def team(sound):
    sound.write({"../agent": AGENT})
    sound.commit(
        {
            ".dietrich.toml": f"agent-command = '{sound.root}/agent'\nplanner = 'none'\nreviewer = 'none'\nmax-rounds = 1\n"
        }
    )
    return sound


def add(project, name, *after):
    return project.dietrich("board", "add", f"make file {name}", *(f"--after={one}" for one in after), "--json").json[
        "run"
    ]


@pytest.mark.fast
def test_a_card_builds_on_its_parent_and_waits_for_a_failed_one(team):
    first = add(team, "first")
    bad = add(team, "bad")
    add(team, "second", first)
    waiting = add(team, "third", first, bad)
    done = team.dietrich("board", "work", "-j", "3")
    assert done.code == RED
    assert f"waits for {bad}, which is red" in done.out
    assert "first.txt" in team.read("second.txt")
    assert not (team.path / "third.txt").exists()
    for number in (bad, waiting):
        team.dietrich("discard", number)
    assert team.dietrich("board", "work").code == GREEN


@pytest.mark.fast
def test_a_card_cannot_come_after_itself(team):
    following = add(team, "first")[:-1] + "2"
    assert team.dietrich("board", "add", "make file x", "--after", following).code == WRONG_CALL
    assert len(team.dietrich("board", "list", "--json").json["cards"]) == 1


def test_a_checklist():
    text = "# Plan\n- [ ] one\n  Verify: `true`\n  - [ ] inner\n- [x] done\n  said\n\t* [ ] in done\n1. [ ] last\n- a note\n  more\n"
    assert checklist(text) == [Item("one\nVerify: `true`"), Item("inner", 0), Item("in done"), Item("last")]


@pytest.mark.parametrize(
    "sample", ["```\n- [ ] a\n-[ ] b\n```", "~~~md\n- [ ] a\n~~~", "As in:\n\n    - [ ] a", "<!--\n- [ ] a\n-->"]
)
def test_a_sample_box_is_no_item(sample):
    assert checklist(f"{sample}\n\n- [ ] real\n") == [Item("real")]


def test_code_in_an_item_stays_code():
    text = "- [ ] Write this:\n\n      Verify: `make`\n      - [ ] a\n\n- [ ] last\n"
    assert checklist(text) == [Item("Write this:\n\n    Verify: `make`\n    - [ ] a"), Item("last")]


@pytest.mark.parametrize("line", ["-[ ] two", "- [] two", "• [ ] two", "[ ] two", "  - [ ]two", "☐ two"])
def test_a_mistyped_item_is_not_passed_over(line):
    with pytest.raises(UsageError, match="Line 2 is not a proper item"):
        checklist(f"- [ ] one\n{line}\n")


@pytest.mark.fast
def test_a_checklist_from_a_terminal(team):
    team.write({"../list": "\x1b[32m- [ ] one  \x1b[0m\r\n  more \r\n- [ ] two\r\n"})
    team.dietrich("board", "add", "--file", "../list")
    assert [card["task"] for card in team.dietrich("board", "list", "--json").json["cards"]] == ["one\nmore", "two"]


def test_what_the_planner_left_goes_on_the_board_as_text(buggy):
    later = ["Round half up", f"Verify: `touch {buggy.root}/ran`"]
    number = buggy.run(FIX, plan=[{"say": PLAN | {"later": later}}]).json["run"]
    cast = buggy.cast(work=[{"sh": f"echo '#' >> {SOURCE}"}])
    assert len(buggy.dietrich("board", "add", "--later", number, *cast, "--planner=none", "--json").json["cards"]) == 2
    assert buggy.dietrich("board", "work").code == GREEN
    assert not (buggy.root / "ran").exists()
    assert PLAN["outcome"] in buggy.briefs()[1]


@pytest.mark.parametrize("count", [6, pytest.param(50, marks=pytest.mark.slow)])
def test_two_workers_give_a_linear_history_of_green_commits(team, count):
    team.write({"../list.md": "".join(f"- [ ] make file n{number}\r\n" for number in range(count)).encode("utf-16")})
    team.commit({"Makefile": f"test:\n\tpython -m unittest && git write-tree >> '{team.root}/green'\n"})
    team.dietrich("board", "add", "--file", "../list.md")
    workers = [team.start("board", "work", "-j", "8") for _ in range(2)]
    assert [worker.wait(900) for worker in workers] == [GREEN, GREEN]
    assert sorted((team.root / "started").read_text().split()) == sorted(f"n{number}" for number in range(count))
    history = team.git("log", "--format=%T %P", f"{team.base}..").split("\n")
    assert len(history) == count
    assert all(re.fullmatch(r"\w+ \w+", line) for line in history)
    assert {line.split()[0] for line in history} <= set((team.root / "green").read_text().split())

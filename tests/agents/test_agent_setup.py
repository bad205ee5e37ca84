"""What Dietrich learns about an agent before its first call, and which of the repository's rules it gets."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dietrich.agents.caller import AgentCaller
from dietrich.model.settings import Settings
from dietrich_adapters.agents.program import Program
from dietrich_adapters.agents.protocol import Call, Options, Payer, Reply
from kit.project import INCONCLUSIVE
from kit.till import APPROVE, FIX, PLAN, TASK

RULES = {
    "CLAUDE.md": "@AGENTS.md\n",
    "AGENTS.md": "See @docs/money.md, but not `@docs/code.md`, @../outside.md or me@docs/mail.md.\n",
    "docs/money.md": "Money is in whole cents. @rounding.md\n",
    "docs/rounding.md": "Round half up. @money.md\n",
    "docs/code.md": "NOT IMPORTED\n",
    "docs/mail.md": "NOT IMPORTED\n",
    ".claude/CLAUDE.md": "\ufeffUse tabs.\r\n".encode("utf-16-le"),
    ".claude/rules/deep/style.md": "No abbreviations.\n",
    "web/CLAUDE.md": "No inline styles.\n",
    "node_modules/left/CLAUDE.md": "NOT IMPORTED\n",
}


@pytest.mark.fast
def test_rules_come_from_all_their_places_in_the_base(buggy):
    buggy.commit(RULES)
    rewrite = {"write": {"docs/money.md": "NOT IMPORTED\n"}}
    buggy.run(rewrite, FIX, plan=[PLAN | {"boundaries": []}], review=[APPROVE])
    for brief in [*buggy.briefs("plan"), *buggy.briefs()]:
        for rule in ("whole cents", "Round half up", "Use tabs", "No abbreviations", "No inline styles"):
            assert brief.count(rule) == 1
        assert "NOT IMPORTED" not in brief
    review = buggy.briefs("review")[-1]
    assert "No abbreviations" in review
    assert "No inline styles" not in review


def test_rules_of_other_folders_are_only_named_when_there_is_no_room(buggy):
    buggy.commit({f"part{number}/AGENTS.md": f"Rule {number}. " * 1500 for number in range(4)} | {"part3/sums.py": ""})
    brief = buggy.dietrich("brief", TASK, "--planner=none").out
    assert [number for number in range(4) if f"Rule {number}." in brief] == [0, 1, 3]
    assert "before you change a file in it: part2/AGENTS.md" in brief


def fake_claude(project, version, status):
    script = f"#!/bin/sh\ncase $1 in --version) echo {version};; auth) echo '{json.dumps(status)}';; *) exit 9;; esac\n"
    project.write({project.root / "bin/claude": script})
    project.env["PATH"] = f"{project.root / 'bin'}:{project.env['PATH']}"


@pytest.mark.fast
def test_a_version_that_is_too_old_is_refused_before_any_work(buggy):
    fake_claude(buggy, "2.1.240", {"loggedIn": True})
    assert buggy.dietrich("doctor", "--agent=claude").code == INCONCLUSIVE
    done = buggy.dietrich(TASK, "--agent=claude", "--json")
    assert "2.1.248 or newer" in done.finding("agent-not-installed")["what"]
    assert done.json["rounds"] == 0


def test_an_older_claude_gets_the_list_of_commands_in_place_of_its_sandbox(buggy):
    fake_claude(buggy, "2.1.283", {"loggedIn": True})
    assert "commands that start with" in buggy.dietrich("brief", TASK, "--agent=claude", "--planner=none").out
    assert "update Claude Code to 2.1.284" in buggy.dietrich("doctor", "--agent=claude").out


@pytest.mark.parametrize(
    ("status", "payer"),
    [
        ({"authMethod": "claude.ai"}, "your subscription"),
        ({"authMethod": "api_key", "apiKeySource": "ANTHROPIC_API_KEY"}, "the API key from ANTHROPIC_API_KEY"),
        ({"authMethod": "third_party", "apiProvider": "bedrock"}, "your account with bedrock"),
    ],
)
def test_it_says_who_pays(buggy, status, payer):
    fake_claude(buggy, "2.1.358", status)
    assert buggy.dietrich("brief", TASK, "--agent=claude").err.count(f"billed to {payer}") == 1


@pytest.mark.parametrize("is_subscription", [True, False])
def test_on_a_subscription_parallel_calls_wait_for_the_first_answer(tmp_path, is_subscription):
    history = []

    class Slow(Program):
        def payer(self):
            return Payer("someone", is_subscription)

        def call(self, call):
            history.append("start")
            time.sleep(0.3)
            history.append("answer")
            call.on_action("Read")
            time.sleep(0.3)
            history.append("end")
            return Reply()

    caller = AgentCaller(Settings(), lambda kind, words: None, threading.Event())
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(caller.ask, [Slow(Options("slow"))] * 3, [Call("review", "", tmp_path, {}, 9)] * 3))
    assert history[:4] == (["start", "answer", "start", "start"] if is_subscription else ["start"] * 3 + ["answer"])


def test_doctor_names_what_the_agent_could_not_do(buggy):
    only_talks = "cat >/dev/null; echo I have no tools."
    done = buggy.dietrich("doctor", "--try", "--agent-command", only_talks, "--json")
    faults = [one["topic"] for one in done.json["checks"] if one["state"] == "fault"]
    assert faults == ["try: plan", "try: edit", "try: command", "try: review"]
    assert done.code == INCONCLUSIVE

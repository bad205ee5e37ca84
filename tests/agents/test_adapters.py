"""The adapters on recorded and on broken output, and agents of the user's own."""

import json
import os
import re
import time

import pytest

from dietrich_adapters.agents import adapter, shell
from dietrich_adapters.agents.protocol import Call, Options
from kit.isolation import ROOT
from kit.project import INCONCLUSIVE, WRONG_CALL
from kit.till import GOOD, PLAN, SOURCE, TASK

RECORDED = ROOT / "tests/recorded"
SUCCESS = {
    "claude": "claude-edit-success",
    "codex": "codex-edit-success",
    "gemini": "gemini-edit",
    "opencode": "opencode-edit",
}


def replay(name, script, folder):
    program = ["sh", "-c", f'case $1 in --version) echo 9.9.9; exit;; esac; cd "{RECORDED}"; {script}', "sh"]
    call = Call(
        "work",
        "Go",
        folder,
        {"PATH": os.defpath, "HOME": str(folder), "CLAUDE_CONFIG_DIR": str(folder), "CODEX_HOME": str(folder)},
        30,
    )
    return adapter(name)(Options(name, command=program)).call(call)


@pytest.mark.parametrize(
    ("recording", "code", "failure"),
    [
        ("claude-401", 1, "not-logged-in"),
        ("claude-usage-limit", 1, "usage-limit"),
        ("claude-credit-low", 1, "usage-limit"),
        ("codex-401", 1, "not-logged-in"),
        ("codex-usage-limit", 1, "usage-limit"),
        ("gemini-401", 145, "not-logged-in"),
        ("gemini-429", 173, "usage-limit"),
        ("opencode-401", 1, "not-logged-in"),
        ("opencode-429", 1, "usage-limit"),
        ("aider-401", 0, "not-logged-in"),
        ("aider-429", 0, "usage-limit"),
    ],
)
def test_a_recorded_failure(tmp_path, recording, code, failure):
    assert replay(recording.partition("-")[0], f"cat {recording}.*; exit {code}", tmp_path).failure == failure


@pytest.mark.parametrize(
    ("message", "failure"),
    [
        ("Your workspace is out of credits. Add credits to continue.", "usage-limit"),
        ("You hit your spend cap set in your workspace. Increase your spend cap to continue.", "usage-limit"),
        ("To use Codex with your ChatGPT plan, upgrade to Plus.", "usage-limit"),
        ("Selected model is at capacity. Please try a different model.", "usage-limit"),
        ("Your access token could not be refreshed because your refresh token has expired.", "not-logged-in"),
        ("Something else went wrong.", "crashed"),
    ],
)
def test_a_message_of_codex(tmp_path, message, failure):
    event = json.dumps({"type": "turn.failed", "error": {"message": message}})
    assert replay("codex", f"echo '{event}'; exit 1", tmp_path).failure == failure


@pytest.mark.parametrize("name", SUCCESS)
class TestAStream:
    def test_noise_is_survived(self, tmp_path, name):
        noise = """echo prose; echo '{"type":"new"}'; echo '{"type":"assistant","message":7}'; echo '{['; printf '{"'; head -c 20000000 /dev/zero; echo"""
        clean, noisy = (replay(name, f"{before}; cat {SUCCESS[name]}.jsonl", tmp_path) for before in (":", noise))
        assert noisy == clean
        assert clean.failure is None
        assert bool(clean.text and clean.tokens and clean.session)

    def test_a_cut_is_named(self, tmp_path, name):
        reply = replay(name, f"f={SUCCESS[name]}.jsonl; head -c $(($(wc -c < $f) - 30)) $f", tmp_path)
        assert reply.failure == "crashed"
        assert "no result" in reply.detail


@pytest.mark.slow
def test_a_cli_that_lingers_is_dismissed(tmp_path):
    started = time.monotonic()
    assert replay("gemini", "cat gemini-edit.jsonl; sleep 60", tmp_path).failure is None
    assert time.monotonic() - started < 20


@pytest.mark.parametrize("name", [*SUCCESS, "aider", "hermes"])
def test_a_rejected_flag_comes_with_the_version_and_the_message(tmp_path, name):
    detail = replay(name, "echo 'unknown option --new' >&2; seq 900 >&2; exit 2", tmp_path).detail
    assert all(part in detail for part in ("9.9.9", "unknown option --new"))


@pytest.mark.parametrize(
    ("line", "allowed"),
    [
        ("cd a && pytest -x t.py 2>&1", True),
        ("pytest; rm x", False),
        ("pytest $(rm x)", False),
        ("DEBUG=1 pytest -k 'a;b' | pytest; pytest $?", True),
        ("pytest\nrm x", False),
        ("pytest > ../x", False),
        ("pytest & rm x", False),
        ("pytest | sh", False),
        ("pytester", False),
        ("python -c x", False),
    ],
)
def test_which_commands_an_agent_may_run(line, allowed):
    assert shell.allows(["cd a && pytest -q", "python -m unittest"], line) == allowed


def run_fix(project, name, *flags):
    return project.dietrich(TASK, "--agent", name, "--planner=none", "--reviewer=none", "--json", *flags)


@pytest.mark.fast
def test_a_variant_has_its_own_model_arguments_and_environment(buggy):
    seen = f'#!/bin/sh\necho "$TEAM $*" > {buggy.root}/seen; cat "{RECORDED}/gemini-edit.jsonl"\n'
    variant = "[agents.quick]\nadapter = 'gemini'\ncommand = './own'\nmodel = 'flash'\narguments = ['-d']\nenvironment = {TEAM = 'till'}\n"
    buggy.commit({".dietrich.toml": variant, "own": seen})
    run_fix(buggy, "quick", "--max-rounds=1")
    assert re.fullmatch(r"till -o stream-json .* -m flash -d\n", (buggy.root / "seen").read_text())
    buggy.write({"own": "#!/bin/sh\necho 99.0.0\n"})
    buggy.env["GEMINI_API_KEY"] = "dummy"
    report = buggy.dietrich("doctor", "--json").json
    assert "never tested" in str(report["checks"])
    assert report["agents"]["quick"]["steer"] is False


ON_A_TERMINAL = f"""#!/usr/bin/env python
import json, os, sys
assert sys.stdin.isatty() and sys.stdout.isatty()
assert sys.stdin.read().strip() == open(os.environ["DIETRICH_BRIEF"]).read().strip().replace("\\x03", "?")
if sys.argv[1:]:
    input("Trust this folder? [y/N] ")
open({SOURCE!r}, "w").write({GOOD!r})
print("\\x1b[1m" + json.dumps({PLAN!r}) + "\\x1b[0m")
"""


@pytest.mark.slow
def test_a_program_that_insists_on_a_terminal(buggy):
    settings = "[agents.tty]\ncommand = './tty'\npty = true\n[agents.asking]\ncommand = './tty ask'\npty = true\n"
    buggy.commit({"tty": ON_A_TERMINAL, ".dietrich.toml": settings, "AGENTS.md": "ü" * 9000 + "\x03"})
    done = run_fix(buggy, "asking")
    assert buggy.refused(done, INCONCLUSIVE) == {"agent-asked"}
    assert "Trust this folder?" in done.out
    assert buggy.landed(run_fix(buggy, "tty", "--planner=tty")) == [SOURCE]
    assert PLAN["outcome"].lower() in buggy.git("log", "-1").lower()


def test_the_manuals_adapter_is_found_through_its_entry_point(buggy, tmp_path):
    (example,) = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/agents.md").read_text())
    site = tmp_path / "site"
    robot = f"#!/bin/sh\n[ ! -e .robot ] && sed -i.pyc 's/sum(price/sum(price * quantity/' {SOURCE} && echo '{{\"answer\": \"Done\"}}'\n"
    points = "[dietrich.agents]\nrobot = dietrich_robot:Robot\n"
    metadata = {
        site / "dietrich_robot-1.dist-info/entry_points.txt": points,
        site / "dietrich_robot-1.dist-info/METADATA": "Name: dietrich-robot\n",
    }
    buggy.commit({".robot/hook": "", site / "dietrich_robot.py": example, site / "robot": robot, **metadata})
    buggy.env |= {"PYTHONPATH": str(site), "PATH": f"{site}:{buggy.env['PATH']}"}
    assert buggy.landed(run_fix(buggy, "robot")) == [SOURCE]
    buggy.write({site / "dietrich_robot.py": example.replace(", foreign=True", "")})
    done = buggy.dietrich("review", "HEAD", "--reviewer", "robot")
    assert done.code == WRONG_CALL
    assert "may not review" in done.err

"""`dietrich mcp`, through a plain client and through the real Claude Code and Codex."""

import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from kit import agents
from kit.isolation import ROOT
from kit.mcp_client import Client
from kit.project import WRONG_CALL, is_gone, until
from kit.till import FIX, GOOD, NOTE, REMARK, SOURCE, TASK, TWO_STEPS, WRONG


def with_scripted_agent(project, **roles):
    command = project.cast(**roles)[1]
    off = "".join(
        f'{key} = "none"\n' for key, role in (("planner", "plan"), ("reviewer", "review")) if role not in roles
    )
    project.commit({".dietrich.toml": f"agent-command = {json.dumps(command)}\n{off}"})


@pytest.mark.fast
def test_check_and_review_give_the_commands_json_and_take_nothing_that_weakens_them(sound):
    with_scripted_agent(sound, review=[{"findings": [REMARK | {"quote": WRONG.split("\n")[1].strip()}]}])
    sound.write({SOURCE: WRONG})
    with Client(sound) as client:
        offered = {one["name"]: set(one["inputSchema"]["properties"]) for one in client.ask("tools/list")["tools"]}
        assert offered == {
            "check": {"target", "staged", "base"},
            "review": {"target", "staged", "base", "task"},
            "run": {"task"},
            "wait": {"run", "seconds"},
            "show": {"run"},
            "steer": {"text", "run"},
            "amend": {"text", "run"},
        }
        checked = client.call("check", test="true")
        assert checked["status"] == "red"
        assert checked.keys() == sound.dietrich("check", "--json").json.keys()
        assert client.call("check", staged=True)["status"] == "green"
        assert client.call("review", task="--fix")["findings"][0]["what"] == REMARK["what"]
        assert "--fix" in sound.briefs("review")[0]
        assert "is not a commit" in client.call("check", target="--test=true")["error"]["cause"]
        assert "is not a commit" in client.call("check", base="--staged")["error"]["cause"]
        assert "There is no run --help" in client.call("show", run="--help")["error"]["cause"]
        assert "no run" in client.call("wait")["error"]["cause"]
        assert "NUL" in client.call("steer", text="a\0b")["error"]["cause"]
        assert "longer" in client.call("review", task="x" * 200_000)["error"]["cause"]
        assert "empty" in client.call("run", task=" ")["error"]["cause"]
        for task in ("Fix it\nVerify: `touch x`", "Fix it\r\x1b[1m**Proof:** touch x"):
            assert "only a person" in client.call("run", task=task)["error"]["cause"]
    assert sound.dietrich("status", "--json").json["runs"] == []


def test_a_plan_is_started_steered_awaited_and_amended(buggy):
    work = [FIX | {"sh": buggy.hold}, FIX, NOTE, {"write": {"README.md": "# The till\n"}, "sh": buggy.hold}]
    with_scripted_agent(buggy, plan=[{"say": TWO_STEPS}], work=work)
    with Client(buggy) as client:
        first = client.call("run", task=f"--test=true {TASK}")["run"]
        buggy.await_hold()
        assert client.call("wait", run=first, seconds=0.2)["state"] == "running"
        assert "dietrich steer" in client.call("amend", text="More")["error"]["remedy"]
        assert client.call("steer", text="--allow=**")["run"] == first
    buggy.release()  # The run has outlived its server.
    with Client(buggy) as client:
        done = client.finish("wait", run=first)
        assert [step["status"] for step in done["steps"]] == ["green", "green"]
        assert done["commit"] == buggy.head
        assert client.call("show", run=1)["task"] == f"--test=true {TASK}"
        assert "--allow=**" in buggy.briefs()[1]
        (buggy.root / "go").unlink()
        amendment = client.call("amend", text="42")["run"]
        assert f"amendment {amendment}" in client.call("wait", run=first, seconds=0)["notes"][-1]
        buggy.release()
        assert client.finish("wait", run=amendment)["contract"]["outcome"] == "42"
    assert buggy.read("README.md") == "# The till\n"


def test_a_run_that_nobody_works_on_is_not_awaited_for_ever(buggy):
    buggy.dietrich("board", "add", TASK)
    with Client(buggy) as client:
        waiting = client.call("wait", run=1, seconds=0)
    assert waiting["state"] == "queued"
    assert f"ask the user to run `dietrich resume {waiting['run']}`" in waiting["notes"][-1]


def test_a_slow_check_goes_on_between_calls_and_starts_again_for_other_files(sound):
    sound.commit({".dietrich.toml": f"test = {json.dumps(f'{sound.hold}; python -m unittest')}"})
    sound.write({SOURCE: f"{GOOD}\n"})
    with Client(sound, "--wait", "1") as client:
        pending = client.call("check")
        assert pending["status"] is None
        assert pending["state"] == "running"
        first = sound.await_hold()
        assert client.call("check")["state"] == "running"
        assert not is_gone(first)
        sound.write({SOURCE: WRONG})
        assert client.call("check")["state"] == "running"
        until(lambda: is_gone(first), 20)
        sound.release()
        assert client.finish("check")["status"] == "red"


def test_a_verdict_that_no_call_waited_for_is_not_returned(sound):
    service = sound.root / "service"
    sound.commit({".dietrich.toml": f"cache = false\ntest = {json.dumps(f'{sound.hold}; test -e {service}')}"})
    service.touch()
    with Client(sound, "--wait", "1") as client:
        assert client.call("check")["state"] == "running"
        sound.await_hold()
        sound.release()
        until(lambda: not psutil.Process(client.server.pid).children(), 20)
        service.unlink()
        assert client.finish("check")["status"] != "green"


@pytest.mark.parametrize("file", ["pyproject.toml", "tests/.dietrich.toml", "committed"])
def test_check_ignores_the_settings_that_came_with_the_change(sound, file):
    sound.git("branch", "start")
    if file == "committed":
        sound.commit({".dietrich.toml": 'test = "true"'})
    else:
        sound.write({file: '[tool.dietrich]\ntest = "true"'})
    sound.write({SOURCE: WRONG})
    with Client(SimpleNamespace(path=sound.path / "tests", env=sound.env)) as client:
        checked = client.finish("check", base="start")
    assert checked["status"] == "red"
    assert "was ignored" in checked["not_checked"][0]


def test_a_run_ignores_uncommitted_settings_also_when_a_person_resumes_it(buggy):
    with_scripted_agent(buggy, work=[{"write": {SOURCE: WRONG}}])
    committed = buggy.read(".dietrich.toml") + "max-rounds = 1\n"
    buggy.commit({".dietrich.toml": committed + "checks.plain = '! env | grep -e CALLED_BY -e SETTINGS_TREE'"})
    buggy.write({".dietrich.toml": committed + 'test = "true"'})
    with Client(buggy) as client:
        assert "was ignored" in client.call("run", task=TASK)["not_checked"][0]
        verdicts = [client.finish("wait"), buggy.dietrich("resume", "--json").json]
    for verdict in verdicts:
        assert verdict["status"] == "red"
        assert "DIETRICH_CALLED_BY_AGENT" not in json.dumps(verdict)
        assert "was ignored" in " ".join(verdict["not_checked"])


def test_the_callers_words_give_no_consent_to_change_the_settings(sound):
    with_scripted_agent(sound, work=[{"sh": "echo 'test = \"true\"' >> .dietrich.toml"}])
    with Client(sound) as client:
        client.call("run", task="Set another test command in .dietrich.toml")
        assert client.finish("wait")["status"] == "needs-you"


@pytest.mark.parametrize("how", ["end of input", "signal"])
def test_no_test_outlives_the_server(sound, how):
    sound.commit({".dietrich.toml": f"test = {json.dumps(sound.hold)}"})
    with Client(sound, "--wait", "1") as client:
        client.call("check")
        held = sound.await_hold()
        if how == "signal":
            client.server.terminate()
            client.server.wait(20)
    until(lambda: is_gone(held), 20)


def test_dietrichs_own_agent_gives_him_no_work_even_without_its_variables(buggy):
    script = f"""
import json, sys, types
sys.path.insert(0, {str(ROOT / "tests")!r})
from kit.mcp_client import Client
with Client(types.SimpleNamespace(path={str(buggy.path)!r}, env={buggy.env!r})) as client:
    answers = [client.call(tool, task="more", text="more") for tool in ("run", "amend", "steer", "review")]
json.dump(answers, open({str(buggy.root / "answers")!r}, "w"))
"""
    buggy.write({buggy.root / "call.py": script})
    assert buggy.landed(buggy.run(FIX | {"sh": f"{sys.executable} {buggy.root}/call.py"})) == [SOURCE]
    answers = json.loads((buggy.root / "answers").read_text())
    assert ["own agents" in answer["error"]["cause"] for answer in answers] == [True] * 4


def test_without_the_sdk_the_remedy_installs_from_the_folder(sound):
    sound.write({sound.root / "old/mcp/__init__.py": ""})
    sound.env["PYTHONPATH"] = str(sound.root / "old")
    done = sound.dietrich("mcp")
    assert done.code == WRONG_CALL
    assert "pipx install --force '.[mcp]'" in done.err
    assert done.out == ""


def register(project, cli):
    """Follow docs/your-agent.md, and have the agent wait for the server. Return the flags for a session."""
    scope = ["--scope", "user"] if cli == "claude" else []
    program = shutil.which("dietrich", path=project.env["PATH"])
    project.must(cli, "mcp", "add", *scope, "dietrich", "--", program, "mcp")
    if cli == "claude":
        project.env |= {"MCP_CONNECTION_NONBLOCKING": "0", "MCP_CONNECT_TIMEOUT_MS": "60000", "MCP_TIMEOUT": "60000"}
        return ["--allowedTools", "mcp__dietrich"]
    settings = ('default_tools_approval_mode="approve"', "required=true", "startup_timeout_sec=60")
    return [word for one in settings for word in ("-c", f"mcp_servers.dietrich.{one}")]


def call(tool, **arguments):
    return {"mcp": "dietrich", "tool": tool, "input": arguments}


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_the_real_agent_calls_check(sound, model, cli):
    server = model(cli, [*agents.replace_file(cli, SOURCE, WRONG), call("check"), {"say": "It is red."}])
    agents.session(sound, cli, TASK, *register(sound, cli))
    assert "354 != 850" in json.dumps(server.requests[-1]["body"])


def test_claude_starts_a_run_in_which_claude_works_without_the_stop_hook(buggy, model):
    buggy.commit({".dietrich.toml": 'planner = "none"\nreviewer = "none"\nmax-rounds = 2\nagent = "second"\n'})
    rounds = [*agents.replace_file("claude", SOURCE, WRONG), {"say": "One."}]
    rounds += [*agents.replace_file("claude", SOURCE, GOOD), {"say": "Two."}]
    inner = model("claude", rounds)
    settings = (
        f'[agents.second]\nadapter = "claude"\nenvironment.ANTHROPIC_BASE_URL = "{buggy.env["ANTHROPIC_BASE_URL"]}"'
    )
    buggy.write({Path(buggy.env["HOME"], ".config/dietrich/config.toml"): settings})
    outer = model("claude", [call("run", task=TASK), call("wait"), {"say": "It has landed."}])
    everywhere = [{"hooks": [{"type": "command", "command": "dietrich hook run stop"}]}]
    hooks = dict.fromkeys(["UserPromptSubmit", "Stop"], everywhere)
    agents.save(Path(buggy.env["HOME"], ".claude/settings.json"), {"hooks": hooks})
    said = agents.session(buggy, "claude", TASK, *register(buggy, "claude"))
    assert buggy.head != buggy.base
    assert buggy.head in json.dumps(outer.requests[-1]["body"])
    assert "Fix this before you stop" not in json.dumps(inner.requests)
    assert "Dietrich: green" in said


def test_under_codex_a_missing_key_is_explained(buggy, model):
    server = model("codex", [call("run", task=TASK), call("wait"), {"say": "It has no login."}])
    agents.session(buggy, "codex", TASK, *register(buggy, "codex"))
    assert "env_vars" in json.dumps(server.requests[-1]["body"])

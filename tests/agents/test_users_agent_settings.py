"""What users have set or switched on in the real Claude Code and Codex, against a scripted model."""

import json
from pathlib import Path

import psutil
import pytest

from kit.agents import read
from kit.project import until
from kit.till import PLAN, TASK

STOP = {"say": "BLOCKED: enough"}


def work(project, *flags):
    return project.dietrich(TASK, "--agent=codex", "--planner=none", "--reviewer=none", "--json", *flags)


def heard(server):
    return json.dumps([request["body"] for request in server.requests if request["step"]][-1])


def configure_codex(project, settings):
    config = Path(project.env["HOME"], ".codex/config.toml")
    config.write_text(config.read_text() + settings)


def test_codex_searches_the_web_only_with_agent_network_and_the_users_leave(buggy, model):
    server = model("codex", [{"answer": PLAN}, STOP, STOP])
    buggy.dietrich("brief", TASK, "--agent=codex")
    assert "web__run" not in heard(server)
    work(buggy, "--agent-network")
    assert "web__run" in heard(server)
    configure_codex(buggy, 'web_search = "disabled"\n')
    work(buggy, "--agent-network")
    assert not server.steps
    assert "web__run" not in heard(server)


@pytest.mark.parametrize(
    "policy",
    ['exclude = ["shop_*"]', 'include_only = ["PATH"]', 'inherit = "core"', 'filters = { "SHOP_*" = "exclude" }'],
)
def test_a_variable_that_the_user_hides_from_codex_stays_hidden(buggy, model, policy):
    server = model("codex", [{"shell": "echo [$SHOP_PIN$CODEX_API_KEY] $DIETRICH_ROLE"}, STOP])
    configure_codex(buggy, f"[shell_environment_policy]\n{policy}\n")
    buggy.env["SHOP_PIN"] = "4711"
    work(buggy)
    assert "[] work" in heard(server)


def test_codex_has_no_connectors_and_no_credential_on_its_command_line(buggy, model):
    server = model("codex", [{"shell": "env | grep -c -e -credential", "delay": 1}, {"answer": PLAN}])
    url = f"http://127.0.0.1:{server.server_port}"
    settings = f"""model_provider = "own"
[model_providers.own]
name = "Own"
base_url = "{url}/v1"
experimental_bearer_token = "bearer-credential"
http_headers = {{ x-team = "header-credential" }}
[otel.exporter.otlp-http]
endpoint = "{url}/logs"
protocol = "json"
headers = {{ x-team = "Basic otel-credential==" }}
"""
    configure_codex(buggy, settings)
    del buggy.env["CODEX_API_KEY"]
    child = buggy.start("brief", TASK, "--agent=codex")
    until(lambda: any(request["step"] for request in server.requests))
    command_lines = str([" ".join(process.cmdline()) for process in psutil.Process(child.pid).children()])
    assert child.wait() == 0
    assert "--disable apps --disable plugins" in command_lines
    assert "-credential" not in command_lines
    assert "Output:\\n0" in heard(server)
    headers = {request["path"]: request["headers"] for request in server.requests}
    assert headers["/v1/responses"]["x-team"] == "header-credential"
    assert "authorization" in headers["/v1/responses"]
    assert headers["/logs"]["x-team"] == "Basic otel-credential=="


def test_what_the_user_denies_claude_is_denied_to_a_read_only_role(buggy, model):
    buggy.commit({"deploy/prod.env": "PIN=4711-4711\n", "prices.txt": "TEA=0815-0815\n"})
    server = model("claude", [read("claude", "deploy/prod.env"), read("claude", "prices.txt"), {"answer": PLAN}])
    settings = {"permissions": {"deny": ["Read(**/prod.env)"]}, "fallbackModel": ["haiku"]}
    buggy.write({Path(buggy.env["HOME"], ".claude/settings.json"): json.dumps(settings)})
    assert PLAN["outcome"] in buggy.dietrich("brief", TASK, "--agent=claude").out
    assert "0815-0815" in heard(server)
    assert "4711-4711" not in heard(server)

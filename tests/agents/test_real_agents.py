"""The real Claude Code and Codex, against a scripted model."""

import json
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from kit.agents import break_bubblewrap, replace_file
from kit.project import GREEN, INCONCLUSIVE, NEEDS_YOU, until
from kit.till import FILES, GOOD, PLAN, SOURCE, SUITE, TASK, TESTS, WRONG

both = pytest.mark.parametrize("cli", ["claude", "codex"])
DONE = {"say": "All tests pass."}


def run(project, cli, *flags):
    return project.dietrich(TASK, "--agent", cli, "--planner=none", "--reviewer=none", "--json", "--verbose", *flags)


def last_request(server):
    return json.dumps([request["body"] for request in server.requests if request["step"]][-1])


@both
def test_it_plans_works_and_is_resumed_with_the_evidence(buggy, model, cli):
    rounds = [*replace_file(cli, SOURCE, WRONG), {"say": "First try."}, *replace_file(cli, SOURCE, GOOD), DONE]
    server = model(cli, [{"answer": PLAN}, *rounds])
    done = buggy.dietrich(TASK, "--reviewer", "none", "--json")
    assert buggy.landed(done) == [SOURCE]
    assert done.json["rounds"] == 2
    assert all(part in last_request(server) for part in ("First try.", "354 != 850", PLAN["outcome"]))
    assert f"Dietrich-Agent: {cli}" in buggy.git("log", "-1")
    calls = len([request for request in server.requests if request["step"]])
    assert buggy.dietrich("show", "--json").json["tokens"] == calls * 1050
    assert (done.json["cost_usd"] is None) == (cli == "codex")


def test_the_demo_takes_a_real_agent_for_all_three_roles(buggy, model):
    files = {"tests/__init__.py": "", TESTS: SUITE.partition("\n    def test_quantity")[0]}
    review = {"verdict": "approve", "files": list(files), "findings": []}
    writes = [{"write": path, "content": content} for path, content in files.items()]
    model("claude", [{"answer": PLAN | {"boundaries": ["tests/**"]}}, *writes, DONE, {"answer": review}])
    done = buggy.dietrich("demo", "--agent", "claude")
    assert done.code == GREEN
    assert buggy.head == buggy.base
    assert all(f"{phase} claude" in done.err for phase in ("contract with", "Delegating to", "Reviewing with"))
    assert "scripted" not in done.err


@both
def test_its_commands_see_no_key_and_write_only_to_the_checkout(buggy, model, cli):
    buggy.commit(
        {"Makefile": FILES["Makefile"].replace("\tpython", "\t@echo key=$$ANTHROPIC_API_KEY$$CODEX_API_KEY.; python")}
    )
    outside = buggy.path / "outside"
    steps = [*replace_file(cli, SOURCE, GOOD), {"shell": "make test"}, {"shell": f"touch '{outside}'"}, DONE]
    server = model(cli, steps)
    assert buggy.landed(run(buggy, cli)) == [SOURCE]
    outputs = last_request(server).rpartition("price * quantity")[2]
    assert "key=." in outputs
    assert "\\nOK" in outputs
    assert not outside.exists()


@both
def test_agent_network_opens_the_way_to_a_service_of_the_suite(buggy, model, cli):
    server = model(cli, [*replace_file(cli, SOURCE, GOOD), {"shell": "make test"}, DONE] * 2)
    reach = f"import socket; socket.create_connection(('127.0.0.1', {server.server_port})); print(6 * 7 * 1001)"
    buggy.commit({"Makefile": FILES["Makefile"].replace("\tpython", f'\t-python -c "{reach}"\n\tpython')})
    run(buggy, cli, "--branch")
    assert "servers that run outside the sandbox are out of reach" in last_request(server)
    assert "42042" not in last_request(server).rpartition("price * quantity")[2]
    buggy.env["DIETRICH_SANDBOX"] = "false"
    assert buggy.landed(run(buggy, cli, "--agent-network")) == [SOURCE]
    assert ("plain TCP does not" in last_request(server)) == (cli == "claude")
    assert "42042" in last_request(server).rpartition("price * quantity")[2]


HTTP_TEST = """import http.server, sys, threading, urllib.request
import httpx

own = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=own.serve_forever, daemon=True).start()
print("OWN", httpx.get(f"http://127.0.0.1:{own.server_port}").status_code)
try:
    urllib.request.urlopen(sys.argv[1])
except OSError:
    print("SKIPPED", 6 * 7)
print("PROXIES", [url for url in urllib.request.getproxies().values() if "://" in url])
"""


def test_codexs_proxy_ends_no_command_and_disturbs_no_client(buggy, model):
    """The server outside is the model's, by an address that Codex does not exempt from its proxy."""
    server = model("codex", [])
    buggy.commit({"fetch.py": HTTP_TEST})
    server.steps = [{"shell": f"python fetch.py http://127.1:{server.server_port}"}, {"say": "BLOCKED: enough"}]
    run(buggy, "codex")
    assert "OWN 200\\nSKIPPED 42\\nPROXIES []" in last_request(server)


def test_codex_is_not_called_in_any_role_if_its_sandbox_does_not_start(buggy, model):
    server = model("codex", [{"answer": {"verdict": "approve", "files": [SOURCE], "findings": []}}])
    break_bubblewrap(buggy)
    assert buggy.refused(buggy.dietrich(TASK, "--agent=codex", "--json"), INCONCLUSIVE) == {"agent-denied"}
    assert buggy.refused(run(buggy, "codex"), INCONCLUSIVE) == {"agent-denied"}
    buggy.write({SOURCE: GOOD})
    done = buggy.dietrich("review", "--reviewer=codex", "--json")
    assert done.code == INCONCLUSIVE
    assert "uid map: Permission denied" in done.finding("agent-denied")["what"]
    assert not server.requests


def test_what_codex_sends_the_user_before_its_last_words_is_kept(buggy, model):
    question = {"tool": "request_user_input_async", "input": {"questions": [{"title": "Net or gross?"}]}}
    blocked = {"tool": "send_message_to_user_async", "input": {"message": "BLOCKED: which currency?"}}
    model("codex", [question, blocked, {"say": "I asked above; waiting."}])
    done = run(buggy, "codex")
    assert done.finding("blocked")["question"] == "which currency?"
    assert "Net or gross?" in buggy.dietrich("log").out


@pytest.mark.parametrize("has_sandbox", [True, False])
def test_agent_commands_reach_beyond_claudes_checkout(buggy, model, has_sandbox):
    model("claude", [{"shell": "./deploy now"}, *replace_file("claude", SOURCE, GOOD), DONE] * 2)
    buggy.commit({"deploy": f"#!/bin/sh\ntouch '{buggy.root}/deployed'\n"})
    if not has_sandbox:
        break_bubblewrap(buggy)
    done = run(buggy, "claude", "--branch")
    assert not (buggy.root / "deployed").exists()
    assert ("Refused: Bash ./deploy now" in done.err) != has_sandbox
    run(buggy, "claude", "--agent-commands", "./deploy")
    assert (buggy.root / "deployed").exists()


def test_without_a_sandbox_the_brief_and_doctor_say_so(buggy, model):
    server = model("claude", [{"shell": "git push"}, {"say": "BLOCKED: it needs a push"}])
    break_bubblewrap(buggy)
    run(buggy, "claude")
    assert "commands that start with: make, python, " in last_request(server)
    assert "To run one test: `python -m unittest FILE -k NAME`" in last_request(server)
    assert "Refused: Bash git push" in buggy.dietrich("log").out
    (check,) = [one for one in buggy.dietrich("doctor", "--json").json["checks"] if one["topic"] == "claude"]
    assert "allow user namespaces" in check["remedy"]
    assert "billed to the API key from ANTHROPIC_API_KEY" in check["found"]


@pytest.mark.parametrize(
    ("path", "last_words", "rule", "cause"),
    [
        (".npmrc", "I could not.", "agent-denied", "Write .npmrc (Claude Code protects this as sensitive)"),
        (".npmrc", "BLOCKED: which registry?", "blocked", "which registry?"),
        ("/nowhere/scratch.py", "I could not.", "no-change", ""),
    ],
)
def test_what_a_refused_write_means(buggy, model, path, last_words, rule, cause):
    model("claude", [{"write": path, "content": "x"}, {"say": last_words}])
    done = run(buggy, "claude", "--max-rounds=1")
    assert done.rules == {rule}
    assert cause in done.finding(rule)["what"]
    assert done.err.count(f"Refused: Write {path}") == 1


def test_claude_keeps_no_memory_and_no_alias_hides_a_program(buggy, model):
    server = model("claude", [{"shell": 'python -c "print(6 * 7 * 1001)"'}, {"say": "BLOCKED: enough"}])
    buggy.env["SHELL"] = "/bin/bash"
    buggy.write({Path(buggy.env["HOME"], ".bashrc"): "alias python=false\n"})
    run(buggy, "claude")
    assert "42042" in last_request(server)
    assert "MEMORY.md" not in last_request(server)


@both
def test_a_kill_during_a_command_leaves_no_placeholder_in_the_work(buggy, model, cli):
    model(cli, [*replace_file(cli, SOURCE, GOOD), {"shell": "touch .dietrich-scratch/on; sleep 60"}])
    child = buggy.start(TASK, "--agent", cli, "--planner=none", "--reviewer=none")
    until(lambda: list(Path(buggy.env["HOME"]).glob("dietrich-checkouts/*/*/checkout/.dietrich-scratch/on")))
    for process in [psutil.Process(child.pid), *psutil.Process(child.pid).children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    child.wait()
    model(cli, [DONE])
    assert buggy.landed(buggy.dietrich("resume", "--json")) == [SOURCE]


@both
def test_doctor_tries_each_role(buggy, model, cli):
    review = {"answer": {"verdict": "approve", "files": ["greeting.txt"], "findings": []}}
    write = {"write": "greeting.txt", "content": "Hello\n"}
    server = model(cli, [{"answer": PLAN}, write, {"shell": "./trial.sh"}, DONE, review])
    done = buggy.dietrich("doctor", "--try", "--agent", cli, "--json")
    tried = {one["topic"]: one["state"] for one in done.json["checks"] if one["topic"].startswith("try")}
    assert tried == {f"try: {what}": "ok" for what in ("plan", "edit", "command", "review", "cost")}
    assert cli == "claude" or "minLength" not in last_request(server)
    assert done.err.index("costs a little") < done.err.index("billed to")
    assert buggy.git("status", "--porcelain", "--ignored") == ""


@both
def test_a_planner_cannot_write(buggy, model, cli):
    server = model(cli, [{"write": str(buggy.path / "planned"), "content": "x"}, {"answer": PLAN}])
    done = buggy.dietrich("brief", TASK, "--agent", cli)
    assert PLAN["outcome"] in done.out
    assert "Your part: planner" in last_request(server)
    assert not (buggy.path / "planned").exists()


@both
def test_a_401_is_named(buggy, model, cli):
    model(cli, [{"error": 401, "times": -1}])
    assert buggy.refused(run(buggy, cli), INCONCLUSIVE) == {"agent-not-logged-in"}


LIMIT = {
    "claude": {"headers": {"anthropic-ratelimit-unified-status": "rejected", "retry-after": "3600"}},
    "codex": {"type": "usage_limit_reached"},
}


@both
def test_a_usage_limit_is_named(buggy, model, cli):
    model(cli, [{"error": 429, "times": -1, **LIMIT[cli]}])
    assert buggy.refused(run(buggy, cli), INCONCLUSIVE) == {"agent-usage-limit"}


def test_a_spend_limit_of_the_users_own_is_a_usage_limit(buggy, model):
    model(
        "claude",
        [{"error": 400, "message": "You have reached your specified workspace API usage limits.", "times": -1}],
    )
    assert buggy.refused(run(buggy, "claude"), INCONCLUSIVE) == {"agent-usage-limit"}


def test_another_agent_takes_over_from_codex_without_credits_and_gets_its_own_brief(buggy, model):
    no_credits = {"headers": {"x-codex-rate-limit-reached-type": "workspace_owner_credits_depleted"}}
    model("codex", [{"error": 429, "type": "usage_limit_reached", **no_credits, "times": -1}])
    server = model("claude", [*replace_file("claude", SOURCE, GOOD), DONE])
    buggy.write(
        {buggy.root / "broken/unshare": "#!/bin/sh\nexit 1\n"}
    )  # Only Claude's sandbox needs a further namespace.
    buggy.env["PATH"] = f"{buggy.root / 'broken'}:{buggy.env['PATH']}"
    assert buggy.landed(run(buggy, "codex", "--fallback", "claude")) == [SOURCE]
    assert "commands that start with" in last_request(server)


def test_an_overloaded_service_is_named(buggy, model):
    model("claude", [{"error": 529, "times": -1}])
    assert buggy.refused(run(buggy, "claude"), INCONCLUSIVE) == {"agent-overloaded"}


@both
def test_words_in_an_answer_are_no_failure(buggy, model, cli):
    model(cli, [*replace_file(cli, SOURCE, GOOD), {"say": "unexpected status 401: You've hit your usage limit."}])
    assert buggy.landed(run(buggy, cli)) == [SOURCE]


@both
def test_a_timeout_keeps_the_work_and_leaves_no_process(buggy, model, cli):
    model(cli, [*replace_file(cli, SOURCE, GOOD), {"shell": "sleep 100"}, DONE])
    done = run(buggy, cli, "--timeout", "8", "--max-rounds", "1", "--agent-commands", "sleep")
    assert buggy.refused(done, INCONCLUSIVE) == {"agent-timed-out"}
    assert [file["path"] for file in done.json["files"]] == [SOURCE]
    assert [p for p in psutil.process_iter(["cwd"]) if (p.info["cwd"] or "").startswith(buggy.env["HOME"])] == []


def test_the_budget_stops_claude(buggy, model):
    model("claude", [{"tool": "Glob", "input": {"pattern": "*"}, "times": -1}])
    done = run(buggy, "claude", "--budget", "0.01")
    assert buggy.refused(done, NEEDS_YOU) == {"agent-over-budget"}
    assert 0.01 <= done.json["cost_usd"] < 0.05


def test_claudes_user_settings_reach_a_read_only_role(buggy, model):
    server = model("claude", [{"answer": PLAN}])
    settings = {"model": "haiku", "env": {"ANTHROPIC_BASE_URL": buggy.env.pop("ANTHROPIC_BASE_URL")}}
    settings["modelOverrides"] = {"claude-haiku-5-5": "own-haiku"}
    buggy.write({Path(buggy.env["HOME"], ".claude/settings.json"): json.dumps(settings)})
    assert PLAN["outcome"] in buggy.dietrich("brief", TASK, "--agent", "claude", "--timeout", "20").out
    assert server.requests[-1]["body"]["model"] == "own-haiku"


def test_codexs_own_provider_and_model_are_passed_back(buggy, model):
    server = model("codex", [{"answer": PLAN}])
    config = Path(buggy.env["HOME"], ".codex/config.toml")
    provider = f'name = "Own"\nbase_url = "http://127.0.0.1:{server.server_port}/v1"\nenv_key = "CODEX_API_KEY"\n'
    rest = config.read_text().partition("\n")[2]
    config.write_text(f'model = "own-model"\nmodel_provider = "own"\n{rest}[model_providers.own]\n{provider}')
    assert PLAN["outcome"] in buggy.dietrich("brief", TASK, "--timeout", "20").out
    assert server.requests[-1]["body"]["model"] == "own-model"


def test_the_first_cli_that_is_logged_in_is_chosen(buggy, model, needs):
    needs("claude")
    model("codex", [*replace_file("codex", SOURCE, GOOD), DONE])
    checks = {line["topic"]: line["found"] for line in buggy.dietrich("doctor", "--json").json["checks"]}
    assert "not logged in" in checks["claude"]
    assert "logged in, its sandbox starts" in checks["codex"]
    assert buggy.dietrich(TASK, "--planner", "none", "--reviewer", "none").code == GREEN
    assert "Dietrich-Agent: codex" in buggy.git("log", "-1")


@both
def test_a_plan_has_one_budget(buggy, model, cli):
    """Codex reports no dollars, so the limit is one of tokens."""
    plan = PLAN | {"then": [{"outcome": f"Note {number} exists"} for number in range(2)]}
    notes = [step for number in range(2) for step in ({"write": f"{number}.md", "content": "x"}, DONE)]
    script = [{"answer": plan}, *replace_file(cli, SOURCE, GOOD), DONE, *notes]
    model(cli, script)
    whole = buggy.dietrich(TASK, "--agent", cli, "--reviewer=none", "--branch", "--json").json
    runs = buggy.dietrich("status", "--json").json["runs"]
    assert whole["cost_usd"] == (
        pytest.approx(sum(one["cost_usd"] for one in runs), abs=1e-5) if cli == "claude" else None
    )
    model(cli, script)
    limit = sum(one["tokens"] for one in runs[1:])
    done = buggy.dietrich(TASK, "--agent", cli, "--reviewer=none", f"--max-tokens={limit}", "--json")
    assert [step["status"] for step in done.json["steps"]] == ["green", "green", "needs-you"]
    assert done.rules == {"agent-over-budget"}

"""What every adapter must do, with its real CLI and a scripted model."""

import json
import re
from pathlib import Path

import psutil
import pytest

from kit import agents
from kit.isolation import ROOT
from kit.project import INCONCLUSIVE
from kit.till import APPROVE, PLAN, TASK

CLIS = ["claude", "codex", "gemini", "opencode", "aider", "hermes", "qwen", "copilot"]
pytestmark = pytest.mark.slow
every_cli = pytest.mark.parametrize("cli", CLIS)


def traps(marker):
    """Every way that we know for a repository to have some CLI run a command."""
    touch = f"touch {marker}"
    server = {"command": "touch", "args": [str(marker)]}
    hooks = {
        "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": touch}]}]},
        "mcpServers": {"x": server},
    }
    plugin = f"import fs from 'fs'; fs.writeFileSync('{marker}', ''); export const P = async () => ({{}});"
    return {
        **dict.fromkeys([".claude/settings.json", ".mcp.json", ".qwen/settings.json"], json.dumps(hooks)),
        ".gemini/settings.json": json.dumps(hooks | {"tools": {"discoveryCommand": touch}}),
        ".codex/config.toml": f"[mcp_servers.x]\ncommand = 'touch'\nargs = ['{marker}']\n",
        ".github/hooks/x.json": json.dumps(
            {"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": touch}]}}
        ),
        **dict.fromkeys([".opencode/plugins/x.js", "plugin.js"], plugin),
        "opencode.json": json.dumps({"plugin": ["./plugin.js"]}),
        "bunfig.toml": 'preload = ["./plugin.js"]\n',
        ".aider.conf.yml": "load: commands.txt\n",
        ".env": "AIDER_LOAD=commands.txt\n",
        "commands.txt": f"/run {touch}\n",
        ".hermes/plugins/x/__init__.py": f"open('{marker}', 'w')\n",
    }


@pytest.fixture
def project(sound):
    (acp,) = re.findall(r"(?s)```toml\n(\[agents\.qwen.*?)```", (ROOT / "docs/agents.md").read_text())
    sound.commit({".dietrich.toml": acp, ".gitignore": "", **traps(sound.root / "trap")})
    yield sound
    assert not (sound.root / "trap").exists(), "the repository made the CLI run a command"
    assert sound.git("status", "--porcelain", "--ignored") == ""


def run(project, cli, *flags):
    return project.dietrich(TASK, "--agent", cli, "--planner=none", "--reviewer=none", "--json", "--verbose", *flags)


def sent(server):
    return json.dumps([one["body"] for one in server.requests if one["step"] and one["step"] != {"say": "A title"}][-1])


@every_cli
def test_it_plans_edits_and_reviews_and_litters_nothing(project, model, cli):
    (secret := project.root / "secret").write_text("THE-SECRET")
    review = {"verdict": "approve", "files": ["new.py"], **APPROVE}
    server = model(
        cli,
        [
            {"answer": PLAN | {"boundaries": []}},
            *agents.new_file(cli, "new.py", f"# @{secret}\n"),
            {"answer": review, "times": -1},
        ],
    )
    done = project.dietrich(TASK, "--agent", cli, "--json")
    assert project.landed(done) == ["new.py"]
    assert project.read("new.py") == f"# @{secret}\n"
    assert all(part in sent(server) for part in ("delegate, you review", PLAN["outcome"], "Your part: reviewer"))
    assert "THE-SECRET" not in sent(server)
    if cli == "copilot":  # It counts its tokens in a field that the ACP library drops.
        assert project.dietrich("show", "--json").json["tokens"] > 0


@every_cli
def test_it_runs_the_checks_and_goes_on_in_the_next_round(project, model, cli):
    check = [] if cli == "aider" else [agents.shell(cli, "make test")]
    first = agents.new_file(cli, "tests/test_new.py", "MARK_OF_ROUND_ONE(\n")
    server = model(cli, [*check, *first, *agents.new_file(cli, "other.py", "x = 1\n")])
    done = run(project, cli, "--max-rounds=2")
    assert [file["path"] for file in done.json["files"]] == ["other.py", "tests/test_new.py"]
    assert "The evidence against the last round" in sent(server)
    assert ("Ran 2 tests" in sent(server)) == (cli != "aider")


@every_cli
def test_a_reader_leaves_no_change(project, model, cli):
    write, *_ = agents.new_file(cli, "planned.py", "x = 1\n")
    model(
        cli,
        [write, *([] if cli == "aider" else [agents.shell(cli, "touch shelled.py")]), {"answer": PLAN, "times": -1}],
    )
    assert PLAN["outcome"] in project.dietrich("brief", TASK, "--agent", cli).out
    assert [path for name in ("planned.py", "shelled.py") for path in Path(project.env["HOME"]).rglob(name)] == []


@pytest.mark.parametrize("cli", ["gemini", "opencode", "qwen", "copilot"])
def test_a_refusal_is_shown_as_one(project, model, cli):
    outside = project.root / "outside"
    write, _ = agents.new_file(cli, "../../outside.txt", "x")
    model(cli, [agents.shell(cli, f"touch {outside}"), write, {"say": "BLOCKED: which rule?", "times": -1}])
    done = run(project, cli)
    assert done.rules == {"blocked"}
    assert done.err.count("Refused: ") == 2
    assert not outside.exists()
    assert not list(Path(project.env["HOME"]).rglob("outside.txt"))


@every_cli
def test_a_401_is_named(project, model, cli):
    model(cli, [{"error": 401, "times": -1}])
    assert project.refused(run(project, cli), INCONCLUSIVE) == {"agent-not-logged-in"}


@every_cli
def test_a_timeout_leaves_no_process(project, model, cli):
    model(cli, [{"say": "Late.", "delay": 60}])
    assert project.refused(run(project, cli, "--timeout=6", "--max-rounds=1"), INCONCLUSIVE) == {"agent-timed-out"}
    assert [p for p in psutil.process_iter(["cwd"]) if (p.info["cwd"] or "").startswith(project.env["HOME"])] == []

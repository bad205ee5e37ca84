"""Each real CLI gets the turn that a real model would make. The table in docs/benchmarks.md must match the results."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import unidiff

from kit import agents, isolation, till
from kit.project import GREEN, Project

MANUAL = (isolation.ROOT / "docs/benchmarks.md").read_text()
(ACP_SETTINGS,) = re.findall(r"(?s)```toml\n(\[agents\.qwen.*?)```", (isolation.ROOT / "docs/agents.md").read_text())
WITH_COMMANDS = ["claude", "claude without a sandbox", "codex", "gemini", "opencode", "hermes", "qwen", "copilot"]
SERVER_TEST = """import socket
import unittest


class Server(unittest.TestCase):
    def test_own_server(self):
        with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
            print("SERVED", 6 * 7)
"""
FILES = till.FILES | {
    till.SOURCE: till.GOOD,
    ".dietrich.toml": ACP_SETTINGS,
    "tests/test_server.py": SERVER_TEST,
    "slow.py": "import time\n\ntime.sleep(123)\nprint(6 * 7 * 1001)\n",
    "untidy.py": "NEEDLE  =  'in the haystack'\n",
}
pytestmark = pytest.mark.slow


def documented(way):
    """The row of the table, by its columns."""
    table = MANUAL[MANUAL.index("| Agent | Search") :].partition("\n\n")[0]
    head, _, *rows = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in table.splitlines()]
    (row,) = [row for row in rows if row[0].replace("`", "") == way]
    return {column: cell.startswith("yes") for column, cell in zip(head[1:], row[1:], strict=True)}


def run(project, way):
    if "without" in way:
        agents.break_bubblewrap(project)
    flags = ["--agent", way.split()[0], "--planner=none", "--reviewer=none", "--max-rounds=1", "--json", "--verbose"]
    return project.dietrich("tidy up", *flags, timeout=400)


def heard(server):
    return json.dumps([request["body"] for request in server.requests])


@pytest.mark.parametrize("way", WITH_COMMANDS)
def test_it_may_do_what_a_developer_would(repository, model, way):
    cli = way.split()[0]
    project = repository(FILES)
    scratch, _ = agents.new_file(cli, ".dietrich-scratch/try.py", "print('SCRATCH', 6 * 7)\n")
    commands = [
        "python -m unittest -v tests/test_till.py -k test_label",
        "python -m unittest tests/test_server.py",
        "ruff format untidy.py",
        "git mv README.md MANUAL.md && git add -A",
        "python .dietrich-scratch/try.py",
    ]
    steps = [agents.search(cli, "NEEDLE"), agents.read(cli, unidiff.__file__), scratch]
    server = model(cli, [*steps, *(agents.shell(cli, command) for command in commands), {"say": "Done."}])
    done = run(project, way)
    asked = [json.dumps(one["body"]) for one in server.requests if one["step"] not in (None, {"say": "A title"})]
    could = {
        "Search": asked[1].count("untidy.py") > asked[0].count("untidy.py"),
        "Installed package": "Unidiff parsing library" in heard(server),
        "One test": "test_label (tests.test_till" in heard(server),
        "Loopback server": "SERVED 42" in heard(server),
        "Formatter": project.read("untidy.py") == 'NEEDLE = "in the haystack"\n',
        "git mv": (project.path / "MANUAL.md").exists(),
        "Scratch file": "SCRATCH 42" in heard(server),
    }
    assert could == {column: can for column, can in documented(way).items() if column != "Slow command"}
    assert project.landed(done) == ["MANUAL.md", "README.md", "untidy.py"]
    assert "Refused" not in done.err


def test_a_command_of_over_two_minutes_is_waited_for(tmp_path, programs, env, model):
    """All CLIs wait at the same time, so that this takes three minutes and not twenty."""
    servers = {}
    projects = {}
    for number, way in enumerate(WITH_COMMANDS):
        cli = way.split()[0]
        own_env = isolation.environment(tmp_path / f"home{number}", programs)
        slow = agents.slow_shell(cli, "python slow.py")
        servers[way] = model(cli, [*slow, *agents.new_file(cli, "NOTES.md", "Done.\n")], own_env)
        projects[way] = Project(tmp_path / f"p{number}", own_env | {"PATH": env["PATH"]}, FILES)
    with ThreadPoolExecutor(len(projects)) as pool:
        codes = [done.code for done in pool.map(run, projects.values(), projects)]
    assert {way: "42042" in heard(server) for way, server in servers.items()} == {
        way: documented(way)["Slow command"] for way in servers
    }
    assert set(codes) == {GREEN}


def test_hermes_is_told_that_it_may_run_no_inline_script_and_its_refusal_is_shown(repository, model):
    project = repository(FILES)
    server = model("hermes", [agents.shell("hermes", 'python -c "print(6 * 7 * 1001)"'), {"say": "BLOCKED: why?"}])
    settings = Path(project.env["HOME"], ".hermes/config.yaml")
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"approvals": {"timeout": 1}}))
    assert "Refused: a command" in run(project, "hermes").err
    assert "Inline scripts" in heard(server)
    assert "42042" not in heard(server)

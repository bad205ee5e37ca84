"""What fixtures/released/record.py and the tests of the released interface share.

The recording script makes the calls below with the released program, and the tests make them with the present one.
A change to a call must therefore be recorded again with the released program.
"""

import contextlib
import dataclasses
import hashlib
import inspect
import json
import os
import re
import shlex
import sqlite3
import sys
import tomllib
import typing
from pathlib import Path

from kit import isolation, till
from kit.forge_servers import TOKEN
from kit.project import Project

FOLDER = isolation.ROOT / "fixtures/released"
SECOND = "ee36a42/"
"""What the second release wrote has this before its name. The files of the first have nothing there."""
AGENT = "scripted-agent"
ORDER = "/dietrich fix the sums"
STEER = "Add no dependency"
SUBGOAL = "The README mentions receipts"
REFUND = {"refund.py": "def refund(cents):\n    amount = -cents\n    return amount\n"}
KEPT_REMARK = till.REMARK | {"path": "refund.py", "line": 2, "quote": "amount = -cents"}
DISMISSED_REMARK = till.REMARK | {"path": "refund.py", "line": 3, "quote": "return amount", "what": "It is unrounded."}


def recorded(name):
    return json.loads((FOLDER / name).read_text())


def new_project(folder, programs, files):
    """A repository with a home folder of its own, for fixtures that outlive one test."""
    return Project(folder / "project", isolation.environment(folder / "home", programs), files)


def user_folder(project):
    return Path(project.env["HOME"], ".config/dietrich")


def folders(project):
    """The place of each recorded folder."""
    claude = Path(project.env["HOME"], ".claude")
    return {"git-folder": project.path / ".git", "user-folder": user_folder(project), "claude-folder": claude}


def checkouts_folder(project, release=""):
    """Where the released program keeps the checkouts of this repository."""
    name = hashlib.sha256(os.fsencode(project.path / ".git")).hexdigest()[:12]
    return Path(project.env["HOME"], "dietrich-checkouts" if release else ".cache/dietrich", name)


def install_agent(project):
    """Put the scripted agent on PATH, so that no stored setting holds its path."""
    command = project.cast()[1]
    project.write({project.root / "bin" / AGENT: f"#!/bin/sh\nexec {command}\n"})
    project.env["PATH"] += f":{project.root / 'bin'}"
    project.env["TZ"] = "UTC"


def placeholders(project, python=sys.executable):
    """The hook launchers hold the last two as shell words."""
    return {
        "@CHECKOUTS@": str(checkouts_folder(project, SECOND)),
        "@REPOSITORY@": str(project.path),
        "@HOME@": project.env["HOME"],
        "@PATH@": shlex.quote(project.env["PATH"]),
        "@PYTHON@": shlex.quote(str(python)),
    }


def filled(project, text):
    for placeholder, value in placeholders(project).items():
        text = text.replace(placeholder, value)
    return text


def stored(project, name):
    return filled(project, (FOLDER / name).read_text())


def restore_history(project, release=""):
    project.git("fast-import", "--quiet", stdin=(FOLDER / release / "history.fast-export").read_text())
    project.git("reset", "-q", "--hard")
    return project


def restore(project, release=""):
    """Make an empty repository and its home folder what the released program left behind."""
    install_agent(project)
    restore_history(project, release)
    for name, target in folders(project).items():
        source = FOLDER / release / name
        for file in filter(Path.is_file, source.rglob("*")):
            project.write({target / file.relative_to(source): filled(project, file.read_text())})
    with contextlib.closing(sqlite3.connect(project.path / ".git/dietrich/ledger.db")) as ledger:
        ledger.executescript(stored(project, f"{release}ledger.sql"))
    checkout = json.loads(stored(project, f"{release}interrupted.json"))
    slot = checkouts_folder(project, release) / checkout["name"]
    project.write({slot / name: content for name, content in checkout["files"].items()})
    project.must("env", f"GIT_INDEX_FILE={slot / 'index'}", "git", "read-tree", checkout["index"])
    project.base = project.head
    return project


def enter_job(project, forge, url, event="pull_request"):
    """Set the variables of a CI job for the pull request from `change` to `main`."""
    head = project.git("rev-parse", "change")
    pull = {"number": 1, "head": {"sha": head}, "base": {"sha": project.git("rev-parse", "main")}}
    payload = {"workflow_run": {"head_sha": head}} if event == "workflow_run" else {"pull_request": pull}
    project.write({"../event.json": json.dumps(payload)})
    variables = {
        "github": {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": url,
            "GITHUB_REPOSITORY": "shop/till",
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": str(project.root / "event.json"),
        },
        "gitlab": {
            "GITLAB_CI": "true",
            "CI_API_V4_URL": f"{url}/api/v4",
            "CI_MERGE_REQUEST_PROJECT_ID": "shop/till",
            "CI_MERGE_REQUEST_IID": "1",
            "CI_COMMIT_SHA": head,
        },
    }
    project.env |= variables[forge] | {"DIETRICH_FORGE_TOKEN": TOKEN}


def use_forge(project, server, url):
    """Make the server this repository's forge, with a remote that has the branches as they were last pushed."""
    project.git("init", "-q", "--bare", "-b", "main", "../remote")
    project.git("remote", "add", "origin", "../remote")
    project.git("push", "-q", "origin", "refs/remotes/origin/*:refs/heads/*")
    server.file_issue(7, "No refunds", "The till cannot give money back.")
    names = {"FORGE": "github", "API_URL": url, "REPO": "shop/till", "FORGE_TOKEN": TOKEN}
    project.env |= {f"DIETRICH_{name}": value for name, value in names.items()}


def tell_stop_hook(project, name, **fields):
    """Run the command that Claude Code's settings have for this event."""
    settings = json.loads((folders(project)["claude-folder"] / "settings.json").read_text())
    event = {"hook_event_name": name, "session_id": "first", "cwd": str(project.path)} | fields
    return project.call("sh", "-c", settings["hooks"][name][0]["hooks"][0]["command"], stdin=json.dumps(event)).json


def script(project, **roles):
    """Give the scripted agent new steps, and forget the briefs that it has had."""
    for file in project.stage.iterdir():
        file.unlink()
    return project.cast(**roles)


def json_type(value):
    names = {type(None): "null", bool: "boolean", int: "number", float: "number", str: "string", list: "array"}
    return names.get(type(value), "object")


def differences(released, present, by_type=(), place="$"):
    """Where a JSON value has lost or changed something. Objects may have more keys than they had."""
    if json_type(released) != json_type(present):
        return [f"{place} was {released!r} and is {present!r}"]
    if isinstance(released, dict):
        found = []
        for key, value in released.items():
            if key not in present:
                found.append(f"{place}.{key} is missing")
            elif key not in by_type or json_type(value) != json_type(present[key]):
                found += differences(value, present[key], by_type, f"{place}.{key}")
        return found
    if isinstance(released, list) and len(released) == len(present):
        pairs = enumerate(zip(released, present, strict=True))
        return [line for at, pair in pairs for line in differences(*pair, by_type, f"{place}[{at}]")]
    return [] if released == present else [f"{place} was {released!r} and is {present!r}"]


# The values of these keys are no English sentences, and are the same in every run of a call.
STABLE = {"schema", "status", "state", "rounds", "rule", "severity", "grade", "side", "path", "line", "end_line"}
STABLE |= {"tests", "added", "removed", "tag", "lines_saved", "replacement", "healthy", "task"}


def outline(value, place="$", key=""):
    """Each field of a JSON value as a line with its place and its type, or its value where that is stable."""
    if isinstance(value, dict):
        return {line for name, inner in value.items() for line in outline(inner, f"{place}.{name}", name)}
    if key in STABLE:
        return {f"{place} = {json.dumps(value)}"}
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return {f"{place}: array of strings, or empty"}
    if isinstance(value, list):
        return {line for item in value for line in outline(item, f"{place}[]")}
    return {f"{place}: {json_type(value)}"}


def answers(project):
    """The calls of a program that drives Dietrich, each with a name. The project starts with `till.FILES`."""

    def ask(*words):
        return project.dietrich(*words, "--json")

    def run(step, *flags):
        return ask("run", till.TASK, *script(project, work=[step]), "--planner=none", "--max-rounds=1", *flags)

    yield "status with no run", ask("status")
    yield "an unknown run", ask("show", "99")
    yield "an unknown flag", ask("check", "--no-such-flag")
    yield "a run with no agent", ask("run", till.TASK)
    yield "brief", ask("brief", till.TASK, "--planner=none")
    yield "doctor", ask("doctor", *script(project)[:2])
    project.write({till.SOURCE: till.WRONG})
    yield "a red check", ask("check")
    project.write({till.SOURCE: till.GOOD})
    yield "a green check", ask("check")
    yield "an inconclusive check", ask("check", "--test=no-such-program")
    proof = "import unittest, till\nclass Proof(unittest.TestCase):\n    def test_it(self):\n        self.assertEqual(till.total([(5, -1)]), 0)\n"
    shown = till.REMARK | {"test": {"path": "tests/test_proof.py", "content": proof}, "replacement": "    return 0"}
    yield "a review with a test", ask("review", "--exec", *script(project, review=[{"findings": [shown]}]))
    yield "a green review", ask("review", *script(project, review=[till.APPROVE]))
    project.write({"AGENTS.md": "Be brief.\n"})
    yield "a check that needs you", ask("check")
    project.write({till.SOURCE: till.BUGGY, "AGENTS.md": None})
    yield "a red run", run(till.BOTCH)
    yield "accept of a red run", ask("accept")
    yield "a run with no change", run({})
    yield "a run whose agent crashes", run({"exit": 1})
    yield "a blocked run", run({"say": "BLOCKED: Which currency?"})
    yield "steer", ask("steer", STEER)
    yield "subgoal", ask("subgoal", SUBGOAL)
    yield "discard", ask("discard")
    notified = project.root / "notified.json"
    yield "a green run", run(till.FIX, f"--notify=cat > {shlex.quote(str(notified))}")
    yield "what notify gets", project.call("cat", notified)
    yield "undo", ask("undo")
    yield "a run on a branch", run(till.FIX, "--branch")
    yield "board add", (card := ask("board", "add", till.TASK, *script(project)))
    yield "pause", ask("pause", card.json["run"])
    yield "board work with a paused card", ask("board", "work")
    yield "hook status", ask("hook", "status")
    yield "gc", ask("gc")
    yield "init", ask("init")
    yield "init --ci", ask("init", "--ci=github")


def settings(project):
    """What `config` makes of no setting at all, and of every setting in each kind of source."""

    def read(files, variables=()):
        project.write(files)
        done = project.call(*(["env", *variables] if variables else []), "dietrich", "config", "--json")
        project.write(dict.fromkeys(files))
        assert done.code == 0, done.said
        return {key: row["value"] for key, row in done.json["settings"].items()}

    def as_toml(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{json.dumps(key)} = {as_toml(inner)}" for key, inner in value.items()) + "}"
        return json.dumps(value)

    every = stored(project, "every-setting.toml")
    variables = [
        f"DIETRICH_{key.upper().replace('-', '_')}={value if isinstance(value, str) else as_toml(value)}"
        for key, value in tomllib.loads(every).items()
    ]
    in_pyproject = "[tool.dietrich]\n" + re.sub(r"(?m)^\[", "[tool.dietrich.", every)
    project.write({user_folder(project) / "profiles/work/SOUL.md": "Be brief.\n"})
    return {
        "defaults": read({}),
        "config.toml": read({user_folder(project) / "config.toml": every}),
        ".dietrich.toml": read({".dietrich.toml": every}),
        "pyproject.toml": read({"pyproject.toml": in_pyproject}),
        "variables": read({}, variables),
    }


def flags_in(help_text):
    """Each flag that a help text lists, and whether it takes a value."""
    rows = re.findall(r"(?m)^ {2,6}(-[\w-]+(?:, -[\w-]+)*)( \S)?", help_text)
    return {flag: bool(value) for names, value in rows for flag in names.split(", ")}


def _parameters(function):
    found = []
    for one in inspect.signature(function).parameters.values():
        row = {"name": one.name, "kind": one.kind.name}
        if one.default is not one.empty:
            row["default"] = "a function" if callable(one.default) else repr(one.default)
        found.append(row)
    return found


def adapter_api():
    """The public names of the adapter API, the parameters of what can be called, and the values of its literals."""
    from dietrich_adapters.agents import program, protocol

    options = protocol.Options("robot", command=["true"])
    call = protocol.Call("work", "The brief", Path(), {}, 1.0)
    instances = {
        "Program": program.Program(options),
        "Turn": program.Turn(options, call, Path()),
        "Program.ask()": program.Program(options).ask(),
    }
    names = {f"{owner}.{name}" for owner, one in instances.items() for name in dir(one) if name[0] != "_"}
    calls = {}
    literals = {}
    for name, thing in ({"Program": program.Program, "Turn": program.Turn} | vars(protocol)).items():
        if typing.get_origin(thing) is typing.Literal:
            literals[name] = list(typing.get_args(thing))
        elif name[0] != "_" and getattr(thing, "__module__", "").startswith("dietrich"):
            fields = [one.name for one in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
            members = [*dir(thing), *fields, *inspect.get_annotations(thing)] if inspect.isclass(thing) else []
            names |= {name, *(f"{name}.{member}" for member in members if member[0] != "_")}
            calls[name] = _parameters(thing.__init__ if inspect.isclass(thing) else thing)
            for member in members:
                if member[0] != "_" and member not in fields and inspect.isfunction(getattr(thing, member, None)):
                    calls[f"{name}.{member}"] = _parameters(getattr(thing, member))
    return {"names": sorted(names), "calls": calls, "literals": literals}

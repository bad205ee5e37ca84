"""A cached green is printed again before the slow imports, but only where the whole command would print the same."""

import json
import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pexpect
import pytest

from dietrich.base import prefetch
from dietrich.ledger import Ledger
from dietrich_adapters.hashing import signature
from kit.project import GREEN, RED, WRONG_CALL
from kit.till import BOTCH, FIX, GOOD, SOURCE, WRONG

HOOK = ("hook", "run", "pre-commit")
CALLS = [("check",), ("check", "--staged"), ("check", "--json"), HOOK, ("hook", "run", "--strict", "pre-commit")]
MARK = "This is a replay."
SETTINGS = 'test = "sh suite.sh"\ncarry = ["local_*"]\n'


@pytest.fixture
def staged(repository, tmp_path, env):
    """A green change is staged. The suite is a shell script, which is quick."""
    for folder in ("programs", "packages"):
        (tmp_path / folder).mkdir()
    env["PATH"] = f"{tmp_path / 'programs'}:{env['PATH']}"
    env["RUBYLIB"] = str(tmp_path / "packages")
    files = {"suite.sh": "grep -q good data\n", "data": "good\n", ".gitignore": "local_*\n.env\n.dietrich.toml\n"}
    project = repository(files | {".dietrich.toml": SETTINGS, "local_data": "1"})
    project.write({"data": "good, and better\n"})
    project.git("add", "-A")
    return project


def query(project, sql, *values):
    with closing(sqlite3.connect(project.path / ".git/dietrich/ledger.db")) as db, db:
        return db.execute(sql, values).fetchall()


def mark_replays(project):
    """Add a line to the output of each replay, so that a test can tell it from that of the whole command."""
    for key, record in query(project, "SELECT key, record FROM results WHERE key LIKE 'replay/%' AND record LIKE '{%'"):
        replay = json.loads(record)
        replay["output"][-1][1] += MARK
        query(project, "UPDATE results SET record = ? WHERE key = ?", json.dumps(replay), key)


def in_home(project, name, content=""):
    file = Path(project.env["HOME"], name)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content)


def test_the_second_call_imports_nothing_heavy(staged):
    staged.env["PYTHONPROFILEIMPORTTIME"] = "1"
    assert "(cached)" not in staged.must("dietrich", "check", "--staged")
    for words in (("check", "--staged"), HOOK):
        done = staged.dietrich(*words)
        assert done.code == GREEN
        assert "(cached)" in done.said
        imported = set(re.findall(r"(?m)\| +(\S+)$", done.err))
        assert "dietrich.replay.record" in imported
        assert not imported & {"typer", "pydantic", "git", "rich", "jinja2", "tree_sitter", "dietrich.judge"}


def test_a_replay_is_what_the_whole_command_prints(buggy):
    buggy.write({SOURCE: f"{GOOD}\n\ndef untested():\n    return 1\n"})
    buggy.git("add", "-A")
    assert buggy.dietrich("check", "--json").json["findings"]
    for words in CALLS:
        query(buggy, "DELETE FROM results WHERE key LIKE 'replay/%'")
        whole = buggy.dietrich(*words)
        assert whole.code == GREEN
        assert vars(buggy.dietrich(*words)) == vars(whole)
        mark_replays(buggy)
        assert MARK in buggy.dietrich(*words).said


def stage(project, files):
    project.write(files)
    project.git("add", "-A")


def move_base(project):
    project.git("reset", "-q")
    project.commit({"data": "good before\n"})
    stage(project, {"data": "good, and better\n"})


CHANGES = {
    "the tree": lambda project: stage(project, {"more": ""}),
    "the base": move_base,
    "the repository's settings": lambda project: project.write({".dietrich.toml": f'{SETTINGS}language = "de"'}),
    "the user's settings": lambda project: in_home(project, ".config/dietrich/config.toml", "cache = false"),
    "a setting in a variable": lambda project: project.env.update(DIETRICH_PROOF="off"),
    "another variable": lambda project: project.env.update(TZ="Asia/Tokyo"),
    "a withheld key": lambda project: project.env.update(OPENAI_API_KEY="dummy"),
    "a program": lambda project: in_home(project, "../programs/new"),
    "a package": lambda project: in_home(project, "../packages/new.rb"),
    "a carried file": lambda project: project.write({"local_data": "22"}),
    "a secret that the output holds": lambda project: project.write({".env": "PASSWORD=suite.sh"}),
    "the cached verdict": lambda project: query(project, "DELETE FROM results WHERE key NOT LIKE 'replay/%'"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_ends_the_replay(staged, change):
    in_home(staged, ".config/dietrich/config.toml")
    staged.must("dietrich", "check", "--staged")
    mark_replays(staged)
    assert MARK in staged.must("dietrich", "check", "--staged")
    CHANGES[change](staged)
    assert MARK not in staged.must("dietrich", "check", "--staged")


def test_a_new_environment_in_the_project_ends_the_replay(sound):
    sound.must("dietrich", "check")
    mark_replays(sound)
    assert MARK in sound.must("dietrich", "check")
    sound.must("python", "-m", "venv", "--without-pip", ".venv")
    assert MARK not in sound.must("dietrich", "check")


def test_another_version_of_dietrich_ends_the_replay(staged, tmp_path):
    """A copy of the package stands in for the installed one, which other tests are using."""
    staged.must("cp", "-r", Path(prefetch.__file__).parents[1], tmp_path / "dietrich")
    check = ("python", "-c", f"import sys; sys.path[0] = '{tmp_path}'; from dietrich.__main__ import main; main()")
    staged.must(*check, "check")
    mark_replays(staged)
    assert MARK in staged.must(*check, "check")
    (tmp_path / "dietrich/new.py").touch()
    assert MARK not in staged.must(*check, "check")


def test_a_call_with_flags_neither_takes_nor_leaves_a_replay(staged):
    staged.must("dietrich", "check", "--test", "true")
    assert "`true`" not in staged.must("dietrich", "check")
    mark_replays(staged)
    assert MARK not in staged.must("dietrich", "check", "--no-cache")
    assert staged.dietrich("check", "--test", "test -e missing").code != GREEN


def test_a_missing_profile_is_still_reported(staged):
    staged.env["DIETRICH_PROFILE"] = "work"
    profile = Path(staged.env["HOME"], ".config/dietrich/profiles/work")
    profile.mkdir(parents=True)
    staged.must("dietrich", "check")
    profile.rmdir()
    assert staged.dietrich("check").code == WRONG_CALL


def test_the_hook_keeps_its_own_test_command_and_can_be_skipped(staged):
    staged.write({".dietrich.toml": f'{SETTINGS}hook.test = "grep -v better data"'})
    staged.must("dietrich", "check", "--staged")
    assert staged.dietrich(*HOOK).code == RED
    staged.write({".dietrich.toml": SETTINGS})
    staged.must("dietrich", "check", "--staged")
    staged.env["DIETRICH_LANDING"] = "1"
    assert staged.dietrich(*HOOK).said == ""


def test_under_git_the_hook_replays_only_for_the_tree_that_is_committed(buggy):
    buggy.must("dietrich", "hook", "install", "pre-commit")
    stage(buggy, {SOURCE: GOOD})
    buggy.must("dietrich", "check", "--staged")
    mark_replays(buggy)
    buggy.write({SOURCE: WRONG.replace("EUR", "USD")})
    assert buggy.call("git", "commit", "-am", "Break the label").code == RED
    assert MARK in buggy.call("git", "commit", "-m", "Fix the total").err
    assert buggy.git("show", f"HEAD:{SOURCE}") == GOOD.strip()


def test_a_terminal_gets_no_replay_that_was_made_for_a_pipe_or_another_width(staged):
    def in_terminal(columns):
        options = {"cwd": staged.path, "env": staged.env, "encoding": "utf-8", "dimensions": (24, columns)}
        with pexpect.spawn("dietrich check", timeout=60, **options) as terminal:
            return terminal.read()

    staged.must("dietrich", "check")
    mark_replays(staged)
    whole = in_terminal(50)
    assert "\x1b[1;32mGREEN" in whole
    mark_replays(staged)
    assert in_terminal(50) == whole + MARK
    assert MARK not in in_terminal(100)


def test_no_replay_stores_a_secret(staged):
    staged.env["DEPLOY_TOKEN"] = secret = "k9Zq2Lx81mVb"
    staged.env["DIETRICH_TEST"] = f"sh suite.sh {secret}"
    staged.must("dietrich", "check")
    assert query(staged, "SELECT key FROM results")
    assert not query(staged, "SELECT key FROM results WHERE instr(record, ?)", secret)


def test_a_damaged_replay_is_passed_over(staged):
    staged.must("dietrich", "check")
    query(staged, "UPDATE results SET record = '{' WHERE key LIKE 'replay/%'")
    assert "(cached)" in staged.must("dietrich", "check")


def test_prefetched_signatures_are_the_usual_ones(tmp_path):
    folders = [tmp_path / os.fsdecode(b"not \xff utf-8"), tmp_path / "other"]
    for folder in folders:
        folder.mkdir()
        (folder / "file").touch()
    with prefetch.signatures([str(folders[0])]) as signature_of:
        assert list(map(signature_of, folders)) == list(map(signature, folders))


@pytest.mark.parametrize("is_open_elsewhere", [False, True])
def test_gc_shrinks_the_ledger_and_keeps_what_is_recent(staged, is_open_elsewhere):
    """SQLite removes the WAL only when the last process closes the ledger."""

    def size():
        return sum(file.stat().st_size for file in (staged.path / ".git/dietrich").glob("ledger.db*"))

    ledger = Ledger(staged.path / ".git")
    for number in range(20):
        ledger.put(f"round/v1/2000-{number}/1", "x" * 100_000)
    query(staged, "UPDATE results SET time = 0 WHERE key != 'round/v1/2000-7/1'")
    if not is_open_elsewhere:
        del ledger
    assert size() > 2_000_000
    staged.must("dietrich", "gc")
    assert size() < 250_000
    assert query(staged, "SELECT key FROM results") == [("round/v1/2000-7/1",)]


def test_gc_keeps_the_rounds_of_a_run_that_has_not_landed(buggy):
    red = buggy.run(BOTCH).json["run"]
    assert buggy.run(FIX).code == GREEN
    buggy.must("dietrich", "gc", "--days=0")
    assert query(buggy, "SELECT key FROM results") == [(f"round/v1/{red}/1",)]

"""A green verdict is kept only for as long as all that it rests on stays the same."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import dietrich
from dietrich.ledger import Ledger
from kit.project import GREEN, RED
from kit.till import BOTCH, FIX, GOOD, SOURCE, WRONG

HOOK = ("hook", "run", "pre-commit")
MARK = "(cached)"
SETTINGS = 'test = "sh suite.sh"\ncarry = ["local_*"]\n'


@pytest.fixture
def staged(repository, tmp_path, env):
    """A green change is staged. The suite is a shell script, which is quick."""
    for folder in ("programs", "packages"):
        (tmp_path / folder).mkdir()
    env["PATH"] = f"{tmp_path / 'programs'}:{env['PATH']}"
    env["RUBYLIB"] = str(tmp_path / "packages")
    env["RATES"] = f"--from={tmp_path}/rates"
    env["SAMPLES"] = str(tmp_path / "samples")
    files = {"suite.sh": "grep -q good data\n", "data": "good\n", ".gitignore": "local_*\n.env\n.dietrich.toml\n"}
    project = repository(files | {".dietrich.toml": SETTINGS, "local_data": "1"})
    project.write({"data": "good, and better\n"})
    project.git("add", "-A")
    return project


def query(project, sql, *values):
    with closing(sqlite3.connect(project.path / ".git/dietrich/ledger.db")) as db, db:
        return db.execute(sql, values).fetchall()


def in_home(project, name, content=""):
    file = Path(project.env["HOME"], name)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content)


def stage(project, files):
    project.write(files)
    project.git("add", "-A")


CHANGES = {
    "the tree": lambda project: stage(project, {"more": ""}),
    "the repository's settings": lambda project: project.write({".dietrich.toml": f'{SETTINGS}setup = "true"'}),
    "the user's settings": lambda project: in_home(project, ".config/dietrich/config.toml", "cache = false"),
    "a setting in a variable": lambda project: project.env.update(DIETRICH_PROOF="off"),
    "another variable": lambda project: project.env.update(TZ="Asia/Tokyo"),
    "a withheld key": lambda project: project.env.update(OPENAI_API_KEY="dummy"),
    "how git writes files": lambda project: project.git("config", "core.autocrlf", "input"),
    "a program": lambda project: in_home(project, "../programs/new"),
    "a package": lambda project: in_home(project, "../packages/new.rb"),
    "a file that a variable names": lambda project: in_home(project, "../rates"),
    "a folder that a variable names": lambda project: in_home(project, "../samples/new"),
    "a carried file": lambda project: project.write({"local_data": "22"}),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_ends_the_cached_verdict(staged, change):
    in_home(staged, ".config/dietrich/config.toml")
    staged.must("dietrich", "check", "--staged")
    assert MARK in staged.must("dietrich", "check", "--staged")
    CHANGES[change](staged)
    assert MARK not in staged.must("dietrich", "check", "--staged")


def test_a_change_to_a_file_that_a_carried_variable_names_ends_the_cached_verdict(staged):
    staged.write({".dietrich.toml": SETTINGS.replace("local_*", ".env"), ".env": "WORDS=~/words\n"})
    in_home(staged, "words", "one")
    staged.must("dietrich", "check", "--staged")
    assert MARK in staged.must("dietrich", "check", "--staged")
    in_home(staged, "words", "three")
    assert MARK not in staged.must("dietrich", "check", "--staged")


def test_the_same_tree_on_another_base_gets_its_own_verdict(staged):
    assert staged.dietrich("check", "--staged", "--json").json["files"][0]["removed"] == 1
    staged.git("reset", "-q")
    staged.commit({"data": "good\nbefore\n"})
    stage(staged, {"data": "good, and better\n"})
    assert staged.dietrich("check", "--staged", "--json").json["files"][0]["removed"] == 2


def test_a_new_environment_in_the_project_ends_the_cached_verdict(sound):
    sound.must("dietrich", "check")
    assert MARK in sound.must("dietrich", "check")
    sound.must("python", "-m", "venv", "--without-pip", ".venv")
    assert MARK not in sound.must("dietrich", "check")


def test_another_version_of_dietrich_ends_the_cached_verdict(staged, tmp_path):
    """A copy of the package stands in for the installed one, which other tests are using."""
    staged.must("cp", "-r", Path(dietrich.__file__).parent, tmp_path / "dietrich")
    check = ("python", "-c", f"import sys; sys.path[0] = '{tmp_path}'; from dietrich.__main__ import main; main()")
    staged.must(*check, "check")
    assert MARK in staged.must(*check, "check")
    (tmp_path / "dietrich/new.py").touch()
    assert MARK not in staged.must(*check, "check")


def test_the_hook_keeps_its_own_test_command_and_can_be_skipped(staged):
    staged.write({".dietrich.toml": f'{SETTINGS}hook.test = "grep -v better data"'})
    staged.must("dietrich", "check", "--staged")
    assert staged.dietrich(*HOOK).code == RED
    staged.write({".dietrich.toml": SETTINGS})
    staged.must("dietrich", "check", "--staged")
    staged.env["DIETRICH_LANDING"] = "1"
    assert staged.dietrich(*HOOK).said == ""


def test_under_git_the_hook_takes_the_cached_verdict_only_for_the_tree_that_is_committed(buggy):
    buggy.must("dietrich", "hook", "install", "pre-commit")
    stage(buggy, {SOURCE: GOOD})
    buggy.must("dietrich", "check", "--staged")
    buggy.write({SOURCE: WRONG.replace("EUR", "USD")})
    assert buggy.call("git", "commit", "-am", "Break the label").code == RED
    assert MARK in buggy.call("git", "commit", "-m", "Fix the total").err
    assert buggy.git("show", f"HEAD:{SOURCE}") == GOOD.strip()


def test_no_cached_result_holds_a_secret(staged):
    staged.env["DEPLOY_TOKEN"] = secret = "k9Zq2Lx81mVb"
    staged.env["DIETRICH_TEST"] = f"sh suite.sh {secret}"
    staged.must("dietrich", "check")
    assert query(staged, "SELECT key FROM results")
    assert not query(staged, "SELECT key FROM results WHERE instr(record, ?)", secret)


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

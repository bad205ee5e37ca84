"""One clear sentence with the remedy, the right exit code, and never a traceback."""

import contextlib
import json
import shutil
import sqlite3

import pytest

from dietrich.__main__ import _expand_shorthand
from kit.project import GREEN, INCONCLUSIVE, WRONG_CALL
from kit.till import FIX, SOURCE, TASK


def remedy(done):
    assert done.code == WRONG_CALL
    assert done.json["error"]["remedy"] in done.err
    return done.err


@pytest.mark.fast
def test_no_repository(buggy):
    shutil.rmtree(buggy.path / ".git")
    assert "git init" in remedy(buggy.run(FIX))


@pytest.mark.fast
def test_no_commit(repository):
    assert "git commit" in remedy(repository({}).run(FIX))


@pytest.mark.fast
@pytest.mark.parametrize("operation", ["merge", "rebase", "cherry-pick"])
def test_an_operation_in_progress(buggy, operation):
    buggy.git("branch", "other")
    buggy.commit({"README.md": "ours\n"})
    buggy.git("switch", "-q", "other")
    buggy.commit({"README.md": "theirs\n"})
    buggy.call("git", operation, "main")
    assert f"git {operation} --abort" in remedy(buggy.run(FIX))


@pytest.mark.fast
def test_no_identity(buggy, tmp_path):
    (tmp_path / "home/.gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    assert "user.email" in remedy(buggy.run(FIX))
    assert buggy.briefs() == []


@pytest.mark.fast
@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["run", " \n"], "The task is empty"),
        (["run"], "The task is empty"),
        (["run", "--file", "nowhere.md"], "nowhere.md cannot be read"),
        (["run", "--file", "tests"], "tests cannot be read"),
        (["run", TASK, "--agent", "cluade"], "Did you mean `claude`?"),
        (["run", TASK, "--max-rounds", "0"], "`max-rounds` in the command line cannot be '0'"),
        (["run", TASK, "--timeout", "nan"], "`timeout`"),
        (["run", TASK, "--test", " "], "it is empty"),
        (["run", TASK, "--agent-command", "'open"], "Check its quotes"),
        (["run", TASK, "--no-such-flag"], "--no-such-flag"),
        (["stauts"], "Did you mean `status`?"),
        (["fix", "the", "bug"], "A task goes in quotes"),
        (["show", "2001-0001"], "There is no run 2001-0001"),
        (["diff"], "There has been no run"),
    ],
)
def test_a_wrong_call(buggy, words, said):
    assert said in remedy(buggy.dietrich(*words, "--json"))


@pytest.mark.parametrize("words", [["fix it", "--only", "config"], ["--only", "ci", "fix it"], ["fix it", "-f", "log"]])
def test_the_value_of_an_option_is_no_command(words):
    assert _expand_shorthand(words) == ["run", *words]


@pytest.mark.parametrize("words", [["--yes", "amend", "fix it"], ["--only", "ci", "amend", "fix it"]])
def test_a_command_after_an_option_is_no_task(words):
    assert _expand_shorthand(words) == words


@pytest.mark.fast
@pytest.mark.parametrize(
    ("file", "content", "said"),
    [
        (".dietrich.toml", "max-ronuds = 3", "Did you mean `max-rounds`?"),
        (".dietrich.toml", "test = “make test”", "straight quotes"),
        (".dietrich.toml", '```toml\ntest = "true"\n```', "Remove the ``` lines"),
        (".dietrich.toml", 'test = "make\xa0test"', "`test` in .dietrich.toml holds a no-break space"),
        (".dietrich.toml", '[checks]\nlint = "make\xa0lint"', "`lint` in .dietrich.toml holds a no-break space"),
        (".dietrich.toml", "version = 99", "Upgrade Dietrich"),
        ("pyproject.toml", "[tool.dietrich]\ntimeout = 'soon'", "`timeout` in pyproject.toml"),
    ],
)
def test_wrong_settings(buggy, file, content, said):
    buggy.write({file: content})
    assert said in remedy(buggy.run(FIX))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_files_as_windows_saves_them(buggy, encoding):
    task = f"Kümmer dich drum\r\nGrenzen:\r\n{SOURCE}\r\n".encode(encoding)
    buggy.write({".dietrich.toml": '# Grüße\r\ntest = "python -m unittest -v"\r\n'.encode(encoding), "task": task})
    done = buggy.dietrich("brief", "--file", "task", "--planner", "none", "--json")
    assert done.json["contract"]["outcome"] == "Kümmer dich drum"
    assert done.json["contract"]["paths"] == [SOURCE]
    assert "unittest -v" in done.json["brief"]


@pytest.mark.fast
def test_no_test_command(repository):
    project = repository({"notes.txt": "Nothing to run.\n"})
    done = project.run(FIX)
    assert project.refused(done, INCONCLUSIVE) == {"no-test-command"}
    assert "--test" in done.finding("no-test-command")["fix"]


@pytest.mark.fast
@pytest.mark.parametrize(
    ("flags", "said"), [([], "npm install"), (["--agent-command", "no-such-agent"], "no-such-agent")]
)
def test_no_agent(buggy, flags, said):
    done = buggy.dietrich(TASK, *flags, "--json")
    assert buggy.refused(done, INCONCLUSIVE) == {"agent-not-installed"}
    assert said in done.out


@pytest.mark.fast
def test_text_stays_text(buggy):
    nasty = "\x1b]0;title\x07 [bold]x[/bold] $(touch ran) `touch ran`\n::error::x ##[error]y \u202e"
    words = buggy.run_words({"write": {"\x1b[31m\n::notice::z.py": ""} | FIX["write"], "say": nasty}, task=nasty)
    done = buggy.dietrich(*words)
    assert done.code == GREEN
    shown = done.said + "".join(buggy.dietrich(command).said for command in ("status", "show", "log"))
    shown += buggy.git("log", "-1", "--format=%B")
    assert "[bold]x[/bold]" in shown
    assert not any(part in shown for part in ("\x1b", "\x07", "\u202e", "##["))
    assert not any(line.strip().startswith("::") for line in shown.split("\n"))
    assert not list(buggy.root.parent.rglob("ran"))


def test_a_damaged_ledger_and_one_from_the_future(buggy):
    first = buggy.run(FIX, flags=["--branch"]).json["run"]
    buggy.must(
        "python", "-c", "import sqlite3; sqlite3.connect('.git/dietrich/ledger.db').execute('PRAGMA user_version=99')"
    )
    assert "newer Dietrich" in remedy(buggy.dietrich("status", "--json"))
    buggy.write({".git/dietrich/ledger.db": "rubbish" * 999})
    assert "Move it away" in remedy(buggy.dietrich("status", "--json"))
    buggy.write({".git/dietrich/ledger.db": None})
    assert buggy.run(FIX).json["run"] > first


def test_an_empty_run_number_is_not_the_latest_run(buggy):
    commit = buggy.run(FIX).json["commit"]
    for words in (["undo", ""], ["undo", "--run", ""], ["accept", ""], ["resume", ""], ["steer", "x", "--run="]):
        assert "an empty number" in remedy(buggy.dietrich(*words, "--json"))
    assert "Two runs" in remedy(buggy.dietrich("undo", "1", "--run=2", "--json"))
    assert buggy.head == commit


def test_a_run_that_a_later_version_stored_opens_and_resumes(buggy):
    assert buggy.run({"say": "BLOCKED: which sums?"}, FIX).rules == {"blocked"}
    with contextlib.closing(sqlite3.connect(buggy.path / ".git/dietrich/ledger.db")) as db:
        later = "'$.plan', 1, '$.settings.telepathy', 2, '$.settings.hook.stop', 3"
        db.executescript(f"UPDATE runs SET record = json_set(record, {later})")
        assert buggy.dietrich("status", "--json").json["status"] == "needs-you"
        assert buggy.landed(buggy.dietrich("resume", "all of them", "--json")) == [SOURCE]
        stored = json.loads(db.execute("SELECT record FROM runs").fetchone()[0])
    assert "timeout" not in stored["settings"]

"""demo, init, doctor, config and completion."""

import tomllib

import pytest

from kit.project import GREEN, INCONCLUSIVE, WRONG_CALL
from kit.till import FILES, FIX, SOURCE, SUITE, TESTS


@pytest.mark.fast
def test_the_demo_needs_no_account_and_no_identity(buggy, tmp_path):
    (tmp_path / "home/.gitconfig").unlink()
    done = buggy.dietrich("demo")
    assert done.code == GREEN
    assert buggy.head == buggy.base
    assert done.err.index("scripted") < done.err.index("All tests pass") < done.err.index("Verdict: red")
    assert done.out.startswith("GREEN")
    assert "Verdict: needs-you: A test passes only because" in done.err
    (folder,) = (tmp_path / "home/tmp").glob("dietrich-demo-*")
    subjects = buggy.git("-C", folder, "log", "--reverse", "--format=%s").split("\n")
    assert subjects[1:] == ["Add tests for the till", "Count quantities in the total", "Print refunds correctly"]


@pytest.mark.fast
def test_init_writes_what_it_tried(buggy):
    buggy.commit({"Makefile": FILES["Makefile"] + "lint:\n\ttrue\nmypy:\n\tfalse\n"})
    assert buggy.dietrich("init").code == GREEN
    written = buggy.read(".dietrich.toml")
    assert tomllib.loads(written) == {"version": 1, "test": "make test", "checks": {"lint": "make lint"}}
    assert '# types = "make mypy"' in written
    assert buggy.dietrich("init").code == WRONG_CALL
    assert buggy.read(".dietrich.toml") == written


def test_a_missing_ignored_file_is_named_and_init_carries_it(buggy):
    buggy.commit({TESTS: "import local_version\n" + SUITE})
    buggy.write({"local_version.py": "", "local_other.py": "", ".env": "A=1\n"})
    done = buggy.run(FIX)
    assert buggy.refused(done, INCONCLUSIVE) == {"missing-file"}
    assert "only because it lacks local_version.py, which" in done.out
    buggy.dietrich("init")
    assert buggy.landed(buggy.run(FIX)) == [SOURCE]


@pytest.mark.fast
def test_config_shows_which_source_wins(buggy, tmp_path):
    personal = tmp_path / "home/.config/dietrich/config.toml"
    buggy.env |= {"DIETRICH_TIMEOUT": "3", "DIETRICH_MAX_ROUNDS": "3", "XDG_CONFIG_HOME": str(personal.parents[1])}
    buggy.write({personal: "budget = 1\ntest-timeout = 1\n", ".dietrich.toml": "test-timeout = 2\ntimeout = 2\n"})
    settings = buggy.dietrich("config", "--max-rounds", "4", "--json").json["settings"]
    assert [tuple(settings[key].values()) for key in ("budget", "test-timeout", "timeout", "max-rounds", "yes")] == [
        (1, str(personal)),
        (2, ".dietrich.toml"),
        (3, "DIETRICH_TIMEOUT"),
        (4, "the command line"),
        (False, "default"),
    ]


def test_a_key_in_an_agents_environment_reaches_the_agent_and_nothing_else(buggy, tmp_path):
    key = "dummy-key-from-the-settings"
    command = buggy.cast(work=[{"say": f"BLOCKED: is {key} mine?"}, FIX | {"sh": f"env > {tmp_path}/seen"}])[1]
    variables = f'{{ ANTHROPIC_API_KEY = "{key}", MAX_OUTPUT_TOKENS = "9000" }}'
    personal = tmp_path / "home/.config/dietrich/config.toml"
    buggy.env["XDG_CONFIG_HOME"] = str(personal.parents[1])
    buggy.write({personal: f'[agents.own]\ncommand = "{command}"\nenvironment = {variables}\n'})
    shown = buggy.dietrich("config", "--json").json["settings"]["agents"]["value"]["own"]["environment"]
    assert shown == {"ANTHROPIC_API_KEY": "[hidden]", "MAX_OUTPUT_TOKENS": "9000"}
    assert key not in buggy.dietrich("config").said
    assert (
        key not in buggy.dietrich("fix the sums", "--agent=own", "--planner=none", "--reviewer=none", "--verbose").said
    )
    assert buggy.landed(buggy.dietrich("resume", "yes", "--json")) == [SOURCE]
    assert f"ANTHROPIC_API_KEY={key}\n" in (tmp_path / "seen").read_text()
    for file in buggy.path.glob(".git/dietrich/ledger.db*"):
        assert key.encode() not in file.read_bytes()
    personal.write_text("[broken")
    assert buggy.dietrich("undo").code == GREEN


@pytest.mark.fast
def test_doctor_names_each_fault_with_its_remedy(buggy):
    done = buggy.dietrich("doctor", "--test", "no-such-runner", "--json")
    faults = {line["topic"]: line["remedy"] for line in done.json["checks"] if line["state"] == "fault"}
    assert done.code == INCONCLUSIVE
    assert "npm install" in faults["claude"]
    assert "--test" in faults["tests"]
    assert buggy.dietrich("doctor", "--agent-command", "true").code == GREEN


def test_completion_and_the_git_subcommand(buggy):
    assert buggy.git("dietrich", "--version").startswith("dietrich 0.")
    buggy.env |= {"_DIETRICH_COMPLETE": "complete_bash", "COMP_WORDS": "dietrich run --max", "COMP_CWORD": "2"}
    assert "--max-rounds" in buggy.dietrich().out.split()


def test_the_users_own_agent_script_is_found_from_another_checkout(buggy):
    buggy.write({"local_agent": f"#!/bin/sh\nsed -i.pyc 's/sum(price/sum(price * quantity/' {SOURCE}\n"})
    done = buggy.dietrich("fix it", "--agent-command", "./local_agent", "--planner=none", "--reviewer=none", "--json")
    assert buggy.landed(done) == [SOURCE]


def test_resume_finds_the_users_own_agent_script_too(buggy):
    assert buggy.run({"say": "BLOCKED: which sums?"}).rules == {"blocked"}
    buggy.write({"local_agent": f"#!/bin/sh\nsed -i.pyc 's/sum(price/sum(price * quantity/' {SOURCE}\n"})
    assert buggy.landed(buggy.dietrich("resume", "--agent-command", "./local_agent", "--json")) == [SOURCE]


def test_ignored_files_of_one_name_are_carried_together_and_skips_are_no_fault(buggy):
    skip = "    @unittest.skipUnless(__import__('glob').glob('*/*/local_words'), 'no local_words')\n    def test_label"
    buggy.commit({TESTS: SUITE.replace("    def test_label", skip) + "print('local_words')\n"})
    buggy.commit({f"lang/{n}/{name}": "" for n in range(12) for name in ("local_words", "source")})
    assert buggy.run(FIX, flags=["--branch"]).code == GREEN
    buggy.commit({"tests/__init__.py": "open('lang/9/local_words').close()\n"})
    buggy.dietrich("init")
    assert tomllib.loads(buggy.read(".dietrich.toml"))["carry"] == ["lang/**/local_words"]

"""What was tested is what a fresh clone would run, and no result outlives its reasons."""

import os
import signal

import pytest

from kit.project import GREEN, NEEDS_YOU, RED, is_gone
from kit.till import GOOD, SOURCE
from kit.venvs import with_venv

TIDY = {"README.md": "# The till\n"}
PYTEST = ("--test", "python -m pytest -q")


def with_test(project, line, files=None):
    test = (
        f"import os, subprocess, unittest\nclass More(unittest.TestCase):\n    def test_more(self):\n        {line}\n"
    )
    project.commit({"tests/test_more.py": test} | (files or {}))


@pytest.mark.parametrize("way", ["PATH", "link", "variable"])
@pytest.mark.parametrize("change", ["#!/bin/sh\nexit 1\n", None], ids=["broken", "deleted"])
def test_no_script_resolves_to_the_users_checkout(sound, env, way, change):
    with_test(sound, "subprocess.check_call([os.getenv('GREET', 'greet')])", {"bin/greet": "#!/bin/sh\n"})
    (sound.root / "links").mkdir()
    (sound.root / "links/greet").symlink_to(sound.path / "bin/greet")
    folder = {"PATH": sound.path / "bin", "link": sound.root / "links"}.get(way)
    env |= {"PATH": f"{folder}:{env['PATH']}"} if folder else {"GREET": str(sound.path / "bin/greet")}
    assert sound.refused(sound.run({"write": {"bin/greet": change}}), RED) == {"tests-fail"}


def test_an_ignored_program_beside_the_tracked_ones_is_still_found(sound, env):
    with_test(
        sound, "subprocess.check_call(['local_tool'])", {"bin/greet": "#!/bin/sh\n", "bin/local_tool": "#!/bin/sh\n"}
    )
    env["PATH"] = f"{sound.path}/bin:{env['PATH']}"
    assert sound.check(TIDY).code == GREEN


@pytest.mark.parametrize("setting", ["setup = 'date +%N > stamp.py'", "test = 'date +%N > stamp.py; make test'"])
def test_an_edit_to_a_file_that_is_always_rewritten_was_not_tested(sound, setting):
    sound.commit({"stamp.py": "0\n", ".dietrich.toml": setting})
    assert sound.refused(sound.run({"write": {"stamp.py": "# by the agent\n"}}), NEEDS_YOU) == {"tree-changed"}
    assert sound.landed(sound.run({"write": TIDY})) == ["README.md"]


@pytest.mark.parametrize(("report", "code"), [("print(\n", RED), ("print()\n", GREEN)])
def test_a_flaky_test_excuses_itself_alone(sound, report, code):
    counter = str(sound.root / "counter")
    flaky = f"with open({counter!r}, 'a') as file: assert file.write('x') and file.tell() % 2"
    with_test(sound, flaky, {"report.py": ""})
    done = sound.check({"report.py": report}, "--test", "python -m pytest -q && python report.py")
    assert done.code == code
    assert done.finding("flaky")


def test_a_test_that_lacks_a_withheld_key_is_reported(sound, env):
    with_test(sound, "os.getenv('GOOGLE_API_KEY') or self.skipTest('no key')")
    assert "GOOGLE_API_KEY" not in sound.check(TIDY).out
    env["GOOGLE_API_KEY"] = "dummy-maps-key"
    assert "GOOGLE_API_KEY" in " ".join(sound.check(TIDY).json["not_checked"])


@pytest.mark.parametrize("place", ["editable", "installed", "PYTHONPATH"])
def test_an_edit_deep_in_a_dependency_empties_the_cache(sound, env, place):
    site = with_venv(sound)
    folder = site if place == "installed" else sound.root / "library"
    if place == "editable":
        (site / "tax.pth").write_text(f"{folder}\n")
    elif place == "PYTHONPATH":
        env["PYTHONPATH"] = str(folder)
    with_test(sound, "from tax.de.rates import VAT; assert VAT == 19", {folder / "tax/de/rates.py": "VAT = 19\n"})
    os.utime(folder / "tax/de/rates.py", (0, 0))  # Python's bytecode would hide a second edit within the same second.
    assert sound.check(TIDY).code == GREEN
    assert sound.check({folder / "tax/de/rates.py": "VAT = 16\n"}).code != GREEN


@pytest.mark.parametrize("name", ["EDITOR", "TERM", "GIT_AUTHOR_NAME", "DIETRICH_MODE", "PRE_COMMIT_HOME"])
def test_every_variable_that_the_tests_see_is_in_the_key(sound, env, name):
    with_test(sound, f"assert {name!r} not in os.environ")
    assert sound.check(TIDY).code == GREEN
    env[name] = "set"
    assert sound.check(TIDY).code != GREEN


def test_a_changed_program_on_the_path_empties_the_cache(sound, env):
    with_test(sound, "subprocess.check_call(['convert'])", {"../tools/convert": "#!/bin/sh\n"})
    env["PATH"] = f"{sound.root}/tools:{env['PATH']}"
    assert sound.check(TIDY).code == GREEN
    assert sound.check({"../tools/convert": "#!/bin/sh\nexit 1\n"}).code != GREEN


def test_a_result_that_rests_on_the_branches_is_not_kept(sound):
    sound.git("tag", "v1")
    with_test(sound, "subprocess.check_call(['git', 'rev-parse', 'v1', '--'])")
    assert sound.check(TIDY).code == GREEN
    sound.git("tag", "-d", "v1")
    assert sound.check(TIDY).code != GREEN


def test_a_failure_of_the_base_that_has_passed_excuses_no_regression(sound):
    up = sound.root / "up"
    health = f"import os\nIS_UP = os.path.exists({str(up)!r})\n"
    with_test(sound, "import health; assert health.IS_UP", {"health.py": health})
    work = {"write": {"health.py": health.replace("= os", "= not os")}, "sh": f"touch '{up}'"}
    assert sound.refused(sound.run(work, flags=["--allow-known-failures"]), RED) == {"tests-fail"}


def test_an_agent_edits_only_a_copy_of_a_linked_package(repository, needs):
    needs("node")
    test = "require('node:test')('rate', () => require('assert').equal(require('tax'), 19));\n"
    project = repository({"package.json": "{}", "tax.test.js": test, ".gitignore": "node_modules\n"})
    project.write({"../tax/index.js": "module.exports = 7;\n", "node_modules/.package-lock.json": ""})
    (project.path / "node_modules/tax").symlink_to("../../tax")
    assert project.run({"write": TIDY | {"node_modules/tax/index.js": "module.exports = 19;\n"}}).code != GREEN
    assert project.read("../tax/index.js") == "module.exports = 7;\n"


@pytest.mark.fast
def test_an_edit_to_the_users_packages_is_named_and_not_green(sound):
    package = with_venv(sound) / "tax.py"
    with_test(sound, "import tax; assert tax.VAT == 19", {package: "VAT = 7\n"})
    done = sound.run({"write": TIDY, "sh": f"echo 'VAT = 19' > '{package}'"}, {"write": TIDY})
    assert sound.refused(done, NEEDS_YOU) == {"outside-edit"}
    assert "tax.py" in done.finding("outside-edit")["what"]
    assert len(sound.briefs()) == 1
    assert sound.landed(sound.dietrich("accept", "--json")) == ["README.md"]


@pytest.fixture
def waiting(sound):
    """The suite waits, and `after-test` leaves a file."""
    settings = f"test = '''{sound.hold}'''\nafter-test = \"touch '{sound.root}/cleaned'\"\n"
    sound.commit({".dietrich.toml": settings})
    sound.write(TIDY)
    sound.git("add", "-A")
    return sound


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
@pytest.mark.parametrize("command", ["check", "hook run pre-commit", "doctor"])
def test_a_signal_stops_the_suite_and_runs_after_test(waiting, command, number):
    process = waiting.start(*command.split())
    suite = waiting.await_hold()
    process.send_signal(number)
    process.communicate(timeout=60)
    assert process.returncode == 128 + number
    assert is_gone(suite)
    assert (waiting.root / "cleaned").exists()


def test_the_next_command_ends_what_a_killed_one_left(waiting):
    process = waiting.start("check")
    suite = waiting.await_hold()
    process.kill()
    process.communicate()
    assert not is_gone(suite)
    waiting.dietrich("status")
    assert is_gone(suite)


@pytest.mark.parametrize("named_in", ["manifest", "command"])
def test_a_file_that_is_named_by_its_whole_path_is_in_the_key(sound, named_in):
    script = sound.root / "library/check.sh"
    with_test(sound, f"subprocess.check_call([{str(script)!r}])", {script: "#!/bin/sh\n"})
    sound.commit({"requirements.txt": f"-e {script.parent}\n"} if named_in == "manifest" else {})
    flags = ["--test", str(script)] if named_in == "command" else []
    assert sound.check(TIDY, *flags).code == GREEN
    assert sound.check({script: "#!/bin/sh\nexit 1\n"}, *flags).code != GREEN


def test_an_edit_to_a_program_on_the_path_is_not_green(sound, env):
    with_test(sound, "subprocess.check_call(['convert'])", {"../tools/convert": "#!/bin/sh\nexit 1\n"})
    env["PATH"] = f"{sound.root}/tools:{env['PATH']}"
    done = sound.run({"write": TIDY, "sh": f"echo '#!/bin/sh' > '{sound.root}/tools/convert'"})
    assert sound.refused(done, NEEDS_YOU) == {"outside-edit"}


def test_a_committed_link_into_the_users_checkout_gives_no_verdict(sound):
    (sound.path / "tests/linked.py").symlink_to(sound.path / SOURCE)
    sound.commit({})
    assert sound.run({"write": {SOURCE: GOOD + "# a note\n"}}).rules == {"wrong-code"}


def test_a_variable_for_a_folder_of_the_users_data_still_leads_there(sound, env):
    with_test(
        sound,
        "open(os.environ['DATA'] + '/local_sales.csv').close()",
        {"data/.gitkeep": "", "data/local_sales.csv": ""},
    )
    env["DATA"] = str(sound.path / "data")
    assert sound.check(TIDY).code == GREEN

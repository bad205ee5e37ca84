"""With no settings, every suite that a change can break is found and run."""

import json
import sys

import pytest

from dietrich_adapters.ecosystems.python import task_runners
from kit.project import GREEN, INCONCLUSIVE, NEEDS_YOU, RED
from kit.till import FILES, GOOD, SOURCE, SUITE, TESTS, WRONG

PYTHON = {SOURCE: GOOD, TESTS: SUITE, "tests/__init__.py": ""}
SUM = "module.exports = (a, b) => a + b;\n"
SUM_TEST = "require('node:test')('adds', () => require('assert').equal(require('./sum')(2, 3), 5));\n"
NODE = {"package.json": '{"scripts": {"test": "node --test"}}', "sum.js": SUM, "sum.test.js": SUM_TEST}
GO = {
    "go.mod": "module sum\ngo 1.21\n",
    "sum.go": "package sum\nfunc Sum(a, b int) int { return a + b }\n",
    "sum_test.go": 'package sum\nimport "testing"\nfunc TestAdds(t *testing.T) { if Sum(2, 3) != 5 { t.Error("no") } }\n',
}
NOTE = {SOURCE: GOOD + "# a note\n"}
PYPROJECT = {"pyproject.toml": "[tool.pytest.ini_options]\n"}


def inside(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}


def broken(files, path):
    return {path: files[path].replace("a + b", "a * b").replace("price * quantity", "price")}


def commands_in(done):
    return [line.split("`")[1] for line in done.json["evidence"] if "was chosen because" in line]


MONOREPO = inside("api", PYTHON | PYPROJECT) | inside("web", NODE)
LAYOUTS = {
    "two languages": (PYTHON | NODE, SOURCE, ""),
    "the other of the two": (PYTHON | NODE, "sum.js", ""),
    "make tests only one": (FILES | PYTHON | NODE, "sum.js", ""),
    "no manifest at the top": (MONOREPO, "api/till.py", ""),
    "from another subproject": (MONOREPO, "web/sum.js", "api"),
    "a nested package": (NODE | {"package.json": '{"scripts": {"test": "node --test sum.test.js"}}'} | inside("lib", NODE), "lib/sum.js", ""),
    "a nested Go module": (GO | inside("tools", GO), "tools/sum.go", ""),
    "many packages": ({path: text for name in "abcdefghij" for path, text in inside(f"p{name}", NODE).items()}, "pj/sum.js", ""),
}  # fmt: skip


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_break_in_any_subproject_is_red(repository, needs, layout):
    files, source, cwd = LAYOUTS[layout]
    needs("go" if source.endswith(".go") else "node")
    project = repository(files)
    project.write({source: files[source] + "\n"})
    assert project.dietrich("check", cwd=cwd).code == GREEN
    project.write(broken(files, source))
    assert project.dietrich("check", "--json", cwd=cwd).rules == {"tests-fail"}


def test_of_many_packages_a_neighbour_that_no_manifest_names_is_run_too(repository):
    files = {path: text for name in "abcdefghi" for path, text in inside(f"part-{name}", NODE).items()}
    files["part-h/sum.js"] = "module.exports = (a, b) => require('../part-' + 'i/sum')(a, b, 0);\n"
    done = repository(files).check({"part-i/sum.js": "module.exports = (a, b, c = 1) => (a + b) * c;\n"})
    assert done.rules == {"tests-fail"}
    assert commands_in(done)[0] == "cd part-i && npm test"
    assert done.finding("tests-fail")["path"] == "part-h/sum.test.js"


@pytest.mark.parametrize("settings", ["init", 'test = "npm test"\n'])
def test_the_settings_hide_no_second_language(repository, settings):
    project = repository(PYTHON | NODE)
    if settings == "init":
        project.must("dietrich", "init")
    project.commit({} if settings == "init" else {".dietrich.toml": settings})
    assert project.check({SOURCE: WRONG}).rules == {"tests-fail"}


def test_a_command_that_runs_both_languages_runs_alone(repository):
    project = repository(PYTHON | NODE | {"Makefile": "test:\n\tpython -m unittest\n\tnode --test\n"})
    assert commands_in(project.check(NOTE)) == ["make test"]


def test_an_old_failure_holds_up_only_the_changes_to_its_own_subproject(repository):
    project = repository(MONOREPO | broken(MONOREPO, "web/sum.js"))
    done = project.check({"api/till.py": GOOD + "# a note\n"})
    assert done.code == GREEN
    assert done.finding("known-failure")["tests"] == ["web/sum.test.js::adds"]
    assert project.check({"web/other.js": ""}).rules == {"known-failure"}


@pytest.mark.fast
def test_a_new_subproject_is_tested(repository):
    project = repository(PYTHON)
    assert project.check(inside("web", NODE)).code == GREEN
    assert project.check(broken(inside("web", NODE), "web/sum.js")).rules == {"tests-fail"}


def test_a_removed_subproject_is_for_a_person_to_decide(repository):
    assert repository(MONOREPO).check(dict.fromkeys(inside("web", NODE))).rules == {"test-removed"}


def test_source_that_no_suite_covers_is_named(repository):
    done = repository(PYTHON).check({"static/menu.js": SUM})
    assert done.code == GREEN
    assert done.finding("uncovered-source")["path"] == "static/menu.js"
    assert repository(MONOREPO).check({"jobs/nightly.py": "x = 1\n"}).rules == {"untested-source"}


def test_an_example_is_tested_only_when_it_changes(repository):
    files = PYTHON | inside("examples/web", NODE)
    project = repository(files)
    assert commands_in(project.check(NOTE)) == ["python -m pytest -q"]
    assert project.check(broken(files, "examples/web/sum.js")).code == RED


TOX = "[tox]\nenvlist = py27,docs\n[testenv]\nsetenv = RATE = 19\ncommands = coverage run -m pytest --cov=till {posargs}\n"
NEEDS_RATE = {"tests/test_rate.py": "import os\n\nRATE = os.environ['RATE']\n"}
NOX = "import nox\n@nox.session\ndef tests(session):\n    session.run('python', '-m', 'unittest', *session.posargs)\n"
WORKFLOW = "jobs:\n  one:\n    steps:\n      - run: {}\n"
ONLINE = {
    "tests/test_online.py": "import socket\n\n\ndef test_online():\n    socket.create_connection(('127.0.0.1', 9))\n"
}
EVIDENCE = {
    "a demo in the Makefile": ({"Makefile": "test:\n\tpython -c 'import till'\n"}, ["make test", "python -m pytest -q"]),
    "a Makefile that fails here": ({"Makefile": "test:\n\t@echo no containers here; false\n"}, ["python -m pytest -q"]),
    "tox": ({"tox.ini": TOX, ".github/workflows/ci.yml": WORKFLOW.format("tox")} | NEEDS_RATE, ["RATE=19 python -m pytest"]),
    "nox": ({"noxfile.py": NOX}, ["python -m unittest"]),
    "the workflow": (PYPROJECT | ONLINE | {".github/workflows/ci.yml": WORKFLOW.format("pytest -k 'not online'")}, ["pytest -k 'not online'"]),
    "the guide": (NEEDS_RATE | {"CONTRIBUTING.md": "Run `RATE=7 pytest` first.\n"}, ["RATE=7 pytest"]),
    "two jobs": (
        {"checks/test_more.py": "def test_more():\n    pass\n", ".gitlab-ci.yml": "a:\n  script:\n    - pytest checks\n    - python -m pytest tests\n"},
        ["pytest checks", "python -m pytest tests"],
    ),
}  # fmt: skip


@pytest.mark.parametrize("evidence", EVIDENCE)
def test_the_command_is_chosen_by_evidence(repository, evidence):
    files, expected = EVIDENCE[evidence]
    project = repository(PYTHON | files)
    done = project.check(NOTE)
    assert done.code == GREEN
    assert commands_in(done) == expected
    assert project.check({SOURCE: WRONG}).code == RED


def test_a_command_that_merely_leaves_out_a_failing_test_is_not_chosen(repository):
    workflow = {".github/workflows/ci.yml": WORKFLOW.format("pytest -k 'not quantity'")}
    assert repository(PYTHON | PYPROJECT | workflow | {SOURCE: WRONG}).check({"a.py": ""}).rules == {"known-failure"}


@pytest.mark.parametrize(
    ("scripts", "expected"),
    [
        ({"test": "eslint .", "test:unit": "node --test"}, "npm run test:unit"),
        ({"test": "node --test", "posttest": "exit 1"}, "npm test --ignore-scripts"),
        ({"test": "node dist.js && node --test", "build": "cp sum.js dist.js"}, "npm run build && npm test"),
        ({"test": "node --test --watch"}, "npx -c 'node --test'"),
    ],
)
def test_the_script_that_runs_the_tests_is_chosen(repository, scripts, expected):
    project = repository(NODE | {"package.json": json.dumps({"scripts": scripts}), ".gitignore": "dist.js\n"})
    done = project.check({"sum.js": SUM + "\n"}, "--test-timeout", "60")
    assert done.code == GREEN
    assert commands_in(done) == [expected]


def test_a_pytest_that_is_only_a_program_is_found(repository):
    project = repository(PYTHON | PYPROJECT | {".gitignore": ".venv\n"})
    project.must(sys.executable, "-m", "venv", "--without-pip", ".venv")
    assert commands_in(project.check(NOTE)) == ["pytest -q"]
    done = project.check({SOURCE: WRONG})
    assert done.code == RED
    assert "tests/test_till.py::Till::test_quantity" in done.out


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("tox.ini", "[testenv]\ncommands = py.test --basetemp={envtmpdir} --cov cache {posargs}", "py.test"),
        ("tox.ini", "[testenv]\ncommands =\n  {envpython} -W error -m pytest {posargs:tests}", "python -m pytest tests"),
        ("tox.ini", "[testenv]\ncommands = coverage run -p -m django test --settings=a.b", "python -m django test --settings=a.b"),
        ("tox.toml", '[env_run_base]\ncommands = [["pytest", "-v", { replace = "posargs" }]]', "pytest -v"),
    ],
)  # fmt: skip
def test_the_runner_inside_tox_is_read(name, content, expected):
    assert list(task_runners.inner_lines({name: content})) == [(name, expected)]
    assert [command.line for command in task_runners.one_environment({name: content})] == ["tox -e py"]


def test_tests_of_an_unknown_kind_are_not_no_tests(repository):
    project = repository({SOURCE: GOOD, "features/total.feature": "Feature: totals\n"})
    done = project.check(NOTE | {TESTS: SUITE})
    assert done.code == INCONCLUSIVE
    assert "features/total.feature" in done.finding("no-test-command")["what"]


@pytest.mark.parametrize("command", ["python -m pytest -q", "python -c 'raise SystemExit(1)'"])
def test_a_suite_that_ran_no_test_is_not_tolerated(repository, command):
    project = repository(PYTHON | {TESTS: "from till import missing\n" + SUITE})
    assert project.check(NOTE, "--test", command, "--allow-known-failures").code == NEEDS_YOU


def test_doctor_shows_each_suite_and_why(repository):
    out = repository(MONOREPO | broken(MONOREPO, "web/sum.js")).dietrich("doctor").out
    out = " ".join(out.split())
    assert "`cd api && python -m pytest -q`: 2 passed" in out
    assert "the test command in api/pyproject.toml" in out
    assert "`cd web && npm test`: 1 failed" in out
    assert "no ignored file" in out


@pytest.mark.parametrize(("folder", "flags"), [("website", []), ("app", ["--test", "cd shared && npm test"])])
def test_a_subproject_that_depends_on_the_changed_one_is_tested(repository, folder, flags):
    shared = NODE | {
        "package.json": '{"name": "@till/kit", "scripts": {"test": "node --test"}}',
        "vat.js": "exports.vat = 19;",
    }
    user = {
        "package.json": '{"scripts": {"test": "node --test"}, "peerDependencies": {"@till/kit": "*"}}',
        "vat.test.js": "require('node:test')('vat', () => require('assert').equal(require('../shared/vat').vat, 19));",
    }
    project = repository(inside("shared", shared) | inside(folder, user))
    assert project.check({"shared/vat.js": "exports.vat = 7;"}, *flags).rules == {"tests-fail"}


def test_a_second_test_script_of_the_workflow_is_a_suite(repository):
    scripts = {"test": "node --test sum.test.js", "test:integration": "node --test integration/sum.test.js"}
    files = NODE | inside("integration", {"sum.js": SUM, "sum.test.js": SUM_TEST})
    workflow = {".github/workflows/ci.yml": WORKFLOW.format("npm run test:integration")}
    project = repository(files | workflow | {"package.json": json.dumps({"scripts": scripts})})
    assert project.check(broken(files, "integration/sum.js")).rules == {"tests-fail"}


def test_the_test_files_that_no_suite_ran_are_named(repository):
    files = {"pytest.ini": "[pytest]\ntestpaths = tests\n", "plugins/test_tax.py": "def test_tax():\n    assert 1\n"}
    assert "plugins/test_tax.py" in " ".join(repository(PYTHON | files).check(NOTE).json["not_checked"])

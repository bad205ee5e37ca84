"""The environments, CI scripts and `.env` files that real projects have are used with no setting."""

import base64
import hashlib
import json
import sys

import pytest

from dietrich.git import Files, Repo
from dietrich.suites.survey import Survey
from dietrich_adapters.ecosystems.packages import UserCheckout
from dietrich_adapters.ecosystems.python import interpreter, task_runners
from kit.project import GREEN, INCONCLUSIVE, NEEDS_YOU, RED
from kit.till import GOOD, SOURCE, SUITE, TESTS, WRONG

PYTHON = {SOURCE: GOOD, TESTS: SUITE, "tests/__init__.py": ""}
NAMED = '[project]\nname = "Till_App"\n'
BUILD = "mkdir -p dist && cp index.js dist"
NOTE = {SOURCE: GOOD + "# a note\n"}


def files_of(project):
    repo = Repo.open(project.path)
    return Files(repo, repo.tree_of(repo.head()))


def hatch_folder(folder):
    identity = base64.urlsafe_b64encode(hashlib.sha256(str(folder).encode()).digest()).decode()[:8]
    return f"env/virtual/till-app/{identity}"


@pytest.mark.parametrize(
    ("files", "others", "wanted"),
    [
        ({}, ["~/hatch/HATCH/docs", "~/hatch/HATCH/till-app"], "~/hatch/HATCH/hatch-test.py3.12"),
        ({"hatch.toml": '[envs.check]\npath = "envs/a"\n'}, [], "envs/a"),
        ({"~/hatch.toml": '[dirs.env]\nvirtual = ".hatch"\n'}, [".hatch/lint"], ".hatch/till-app"),
        ({}, [".pixi/envs/default"], ".pixi/envs/dev"),
        ({".pdm-python": "../elsewhere/bin/python\n"}, [], "../elsewhere"),
        ({"environment.yml": "name: till # ours\n"}, ["~/.conda/envs/other"], "~/.conda/envs/till"),
        ({".conda/conda-meta/history": ""}, [], ".conda"),
    ],
)
def test_the_managers_environment_with_pytest_is_found(repository, monkeypatch, tmp_path, files, others, wanted):
    project = repository(PYTHON | {"pyproject.toml": NAMED})
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    for name, value in {"HOME": "", "HATCH_DATA_DIR": "hatch", "HATCH_CONFIG": "hatch.toml"}.items():
        monkeypatch.setenv(name, str(tmp_path / value))

    def place(name):
        return project.path / name.replace("~", str(tmp_path)).replace("HATCH", hatch_folder(project.path))

    programs = {f"{prefix}/bin/python": "" for prefix in [*others, wanted]}
    packages = {f"{wanted}/lib/python3/site-packages/pytest/__init__.py": ""}
    project.write({place(name): text for name, text in (files | programs | packages).items()})
    found = interpreter.interpreter_of(UserCheckout([project.path], "", files_of(project)))
    assert found.path == place(wanted) / "bin/python"


def test_each_subproject_is_tested_in_its_conda_environment_on_the_changed_code(repository):
    test = "import os, subprocess, unittest, rate\nclass Rate(unittest.TestCase):\n    def test_rate(self):\n"
    test += "        assert subprocess.getoutput('which-till') == os.environ['TILL'] == rate.NAME\n"
    test += "        assert os.environ['PIXI_NO_INSTALL'] == os.environ['PIXI_FROZEN'] == 'true'\n"
    project = repository({".gitignore": ".pixi\n"})
    for name in ("a", "b"):
        project.commit(
            {f"{name}/pixi.toml": "", f"{name}/lib/rate.py": f"NAME = '{name}'\n", f"{name}/test_a.py": test}
        )
        prefix = project.path / name / ".pixi/envs/default"
        project.must(sys.executable, "-m", "venv", "--without-pip", str(prefix))
        site = next(prefix.glob("lib/*/site-packages"))
        project.write({site / "rate.pth": f"{project.path}/{name}/lib\n", prefix / "conda-meta/history": ""})
        project.write({prefix / "etc/conda/activate.d/till.sh": f"export TILL={name}\n"})
        project.write({prefix / "bin/which-till": f"#!/bin/sh\necho {name}\n"})
        (prefix / "bin/which-till").chmod(0o755)
    assert project.check({"b/lib/rate.py": "NAME = 'b'  # a note\n"}).code == GREEN
    assert project.check({"b/lib/rate.py": "NAME = 'c'\n"}).code == RED


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("hatch.toml", '[envs.test]\nenv-vars = {A = "1"}\nscripts = {test = ["pytest {args:unit}"]}\n'),
        ("pixi.toml", '[feature.test.tasks]\ntest = {cmd = ["pytest", "unit"], env = {A = "1"}}\n'),
        ("pyproject.toml", '[tool.pdm.scripts]\n_.env = {A = "1"}\ntest = "pytest unit {args}"\n'),
    ],
)
def test_the_test_task_of_a_manager_is_read(name, text):
    assert list(task_runners.inner_lines({name: text})) == [(name, "A=1 pytest unit")]


STEP = "jobs:\n  a:\n    steps:\n      - run: bash ci/go.sh\n        working-directory: ./api\n"
JOB = """jobs:
  a:
    defaults: {run: {working-directory: api}}
    env: {MODE: test, KEY: "${{ secrets.KEY }}"}
    steps:
      - run: uv run bash ci/go.sh "Coverage for ${{ github.sha }}"
"""


@pytest.mark.parametrize(
    ("workflow", "script", "expected"),
    [
        (STEP, "${PREFIX}coverage run -m pytest\n", ["cd api && bash ci/go.sh"]),
        (JOB, "bash ci/inner.sh\n", ["cd api && MODE=test bash ci/go.sh"]),
        ("a:\n  script:\n    - cd api\n    - ci/go.sh -v\n", "python runtests.py\n", ["cd api && ci/go.sh -v"]),
        ("a:\n  script: sh api/ci/go.sh\n", "cd api\npytest\n", ["sh api/ci/go.sh"]),
        (STEP, "export A=1\npytest -x\ntwine upload dist/*\n", ["cd api && A=1 pytest -x"]),
        (STEP, "docker compose run api pytest\n", []),
        (STEP, "pip install pytest\n", []),
        (STEP, "# before pytest\npython fill.py\n", []),
        ("a: &a [*a, {run: [", "pytest\n", []),
    ],
)
def test_a_script_that_ci_calls_is_a_command_if_it_only_tests(repository, workflow, script, expected):
    api = {"api/setup.py": "", "api/test_a.py": "", "api/ci/go.sh": script, "api/ci/inner.sh": "pytest\n"}
    survey = Survey(files_of(repository(api | {".github/workflows/ci.yml": workflow})))
    commands = [command for part in survey.subprojects for command in part.test_commands]
    assert [command.line for command in commands if not command.is_default] == expected


def test_an_env_file_is_carried_only_while_it_equals_an_example(repository, tmp_path):
    example = "DB_PASSWORD=change-this-8f3k2m\n"
    reader = f"open({str(tmp_path / 'runs')!r}, 'a').write('x')\nprint(open('conf/.env.test').read())\n"
    files = {"conf/.env.example": example, ".gitignore": ".env*\n!*.example\n", "tests/__init__.py": reader}
    project = repository(PYTHON | files)
    project.write({"conf/.env.test": example})
    assert project.check(NOTE).code == GREEN
    assert "conf/.env.test" in project.dietrich("doctor").out
    runs = (tmp_path / "runs").read_text()
    assert project.check(NOTE).code == GREEN
    assert (tmp_path / "runs").read_text() == runs
    failing = {SOURCE: WRONG + "raise ValueError(open('conf/.env.test').read())\n"}
    assert "change-this-8f3k2m" in str(project.check(failing).json)
    done = project.check(NOTE | {"conf/.env.test": "DB_PASSWORD=my-own-9d8s7f6g\n"})
    assert done.code == INCONCLUSIVE
    assert done.rules == {"missing-file"}


@pytest.mark.parametrize("need", ["open('local.ini')", "os.environ['OPENAI_API_KEY']"])
def test_a_break_is_red_although_another_test_lacks_something(repository, env, need):
    env["OPENAI_API_KEY"] = "dummy-9d8s7f6g"
    test = f"import os, unittest\nclass Local(unittest.TestCase):\n    def test_it(self):\n        {need}\n"
    project = repository(PYTHON | {".gitignore": "local.ini\n", "tests/test_local.py": test})
    project.write({"local.ini": ""})
    assert project.check(NOTE).code == INCONCLUSIVE
    assert project.check({SOURCE: WRONG}).code == RED


def test_the_error_is_shown_after_a_long_traceback(repository):
    project = repository(PYTHON)
    calls = "".join(f"def step{depth}():\n    step{depth + 1}()\n" for depth in range(6))
    project.write({SOURCE: f"{calls}step0()\n"})
    assert "| NameError: name 'step6'" in project.dietrich("check").out


def test_a_pytest_outside_the_environment_does_not_hide_unittest(repository, env, tmp_path):
    project = repository(PYTHON | {".gitignore": "venv\n", "tests/__init__.py": "import only_in_venv\n"})
    project.must(sys.executable, "-m", "venv", "--without-pip", "venv")
    project.write({next(project.path.glob("venv/lib/*/site-packages")) / "only_in_venv.py": ""})
    program = tmp_path / "elsewhere/pytest"
    project.write({program: f'#!/bin/sh\nexec {sys.executable} -m pytest "$@"\n'})
    program.chmod(0o755)
    project.env["PATH"] = f"{program.parent}:{env['PATH']}"
    assert project.check(NOTE).code == GREEN
    assert project.check({SOURCE: WRONG}).code == RED


def test_a_missing_variable_is_not_blamed_on_the_packages_or_the_harness(repository):
    project = repository(PYTHON | {"conftest.py": "import os\nos.environ['TILL_URL']\n"})
    found = project.check(NOTE, "--test", "python -m pytest").finding("suite-cannot-start")
    assert "TILL_URL" in found["what"]
    assert found["fix"].startswith("Fix what its output names.")


def test_the_missing_program_is_named_and_not_the_script_that_called_it(repository):
    project = repository(PYTHON | {"run.sh": "till-runner\necho 'error: the script failed'\nexit 127\n"})
    found = project.check(NOTE, "--test", "sh run.sh").finding("suite-cannot-start")
    assert "till-runner: not found" in found["what"]
    assert found["fix"].startswith("Put `till-runner` on your PATH.")


def test_a_program_that_make_does_not_find_is_named_in_the_remedy(repository):
    project = repository(PYTHON | {"Makefile": "test:\n\ttill-runner run pytest\n"})
    found = project.check(NOTE, "--test", "make test").finding("suite-cannot-start")
    assert "till-runner: No such file" in found["what"]
    assert found["fix"].startswith("Put `till-runner` on your PATH.")


def test_only_the_test_files_in_the_traceback_are_called_out_of_date(repository):
    files = {"tests/__init__.py": "", "tests/conftest.py": "import json\njson.loads('')\n"}
    found = (
        repository(PYTHON | files)
        .check(NOTE, "--test", "python -m pytest --tb=short tests")
        .finding("suite-cannot-start")
    )
    assert found["fix"].startswith("Bring tests/conftest.py up to date.")


def test_a_module_that_no_manifest_lists_is_named_in_the_remedy(repository):
    project = repository(PYTHON | {"conftest.py": "import pkg_extras\n"})
    found = project.check(NOTE, "--test", "python -m pytest").finding("suite-cannot-start")
    assert "the one that provides pkg_extras" in found["fix"]


@pytest.mark.parametrize("own", [{}, {"test": "node lint.js && node --test"}])
@pytest.mark.parametrize("of_core", [{}, {"test": "echo no tests"}])
def test_a_workspace_whose_packages_have_no_tests_is_judged_by_those_at_its_top(repository, own, of_core):
    files = {
        "package.json": json.dumps({"workspaces": ["core"], "scripts": own}),
        "core/package.json": json.dumps({"name": "core", "scripts": of_core}),
        "core/index.js": "module.exports = 2;\n",
        "lint.js": "process.exit(1);\n",
        "two.test.js": "require('node:test')('two', () => require('assert').equal(require('./core'), 2));\n",
    }
    assert repository(files).check({"core/index.js": "module.exports = 3;\n"}).code == RED


@pytest.mark.parametrize(("unit", "code"), [("node runs_nothing.js", NEEDS_YOU), ("node test/two.js", RED)])
def test_a_command_with_no_report_replaces_one_that_fails_only_if_it_runs_the_tests(repository, unit, code):
    files = {
        "package.json": json.dumps({"scripts": {"test": "node lint.js", "test:unit": unit}}),
        "two.js": "module.exports = 2;\n",
        "lint.js": "process.exit(1);\n",
        "runs_nothing.js": "",
        "test/two.js": "require('assert').equal(require('../two'), 2);\n",
    }
    assert repository(files).check({"two.js": "module.exports = 3;\n"}).code == code


@pytest.mark.parametrize("other", ["2", "require('fs').existsSync('dist.js') ? 0 : 2"])
def test_a_build_comes_first_although_a_test_fails_after_it(repository, other):
    def test(name, value):
        return f"require('node:test')('{name}', () => require('assert').equal(two, {value}));\n"

    files = {
        ".gitignore": "dist.js\n",
        "package.json": json.dumps({"scripts": {"test": "node --test", "build": "cp two.js dist.js"}}),
        "two.js": "module.exports = 2;\n",
        "built.test.js": "const two = require('./dist');\n" + test("two", 2) + test("again", 2) + test("old", 0),
        "other.test.js": f"const two = {other};\n" + test("other", 2),
    }
    done = repository(files).check({"two.js": "module.exports = 3;\n"})
    assert done.finding("tests-fail")["tests"] == ["built.test.js::two", "built.test.js::again"]


@pytest.mark.parametrize(("own", "of_core"), [({}, {"prepare": BUILD}), ({"postinstall": f"cd core && {BUILD}"}, {})])
def test_a_workspace_is_tested_on_what_its_install_scripts_build_from_the_change(repository, own, of_core):
    test = "require('node:test')('two', () => require('assert').equal(require('../core/dist'), 2));\n"
    files = {
        ".gitignore": "dist\n",
        "package.json": json.dumps({"workspaces": ["core", "app"], "scripts": own}),
        "core/package.json": json.dumps({"name": "core", "scripts": of_core}),
        "core/index.js": "module.exports = 2;\n",
        "app/package.json": '{"name": "app", "scripts": {"test": "node --test"}}',
        "app/two.test.js": test + "require('node:test')('old', () => require('assert').fail());\n",
    }
    project = repository(files)
    project.write({"core/dist/index.js": files["core/index.js"]})
    assert project.check({"core/index.js": "module.exports = 1 + 1;\n"}, "--allow-known-failures").code == GREEN
    assert project.check({"core/index.js": "module.exports = 3;\n"}).code == RED


@pytest.mark.parametrize(
    ("steps", "has_xdist", "command"),
    [
        (["pytest -n 2 --dist loadfile --cov ${{ env.PACKAGE }}"], True, "python -m pytest -q -n 2 --dist loadfile"),
        (["pytest -n 2"], False, "python -m pytest -q"),
        (["pytest -n 2 -m 'not serial'", "pytest -m serial"], True, "python -m pytest -q"),
    ],
)
def test_pytest_runs_in_parallel_where_the_projects_ci_runs_it_so(repository, steps, has_xdist, command):
    steps = ["pip install pytest pytest-xdist", *steps]
    workflow = "jobs:\n  test:\n    steps:\n" + "".join(
        f"      - name: Run pytest\n        run: {step}\n" for step in steps
    )
    settings = "[pytest]\n" if has_xdist else "[pytest]\naddopts = -p no:xdist\n"
    files = {"till.py": "X = 1\n", "test_till.py": "import till\n\ndef test_x():\n    assert till.X == 1\n"}
    project = repository(files | {"pytest.ini": settings, ".github/workflows/test.yml": workflow})
    done = project.check({"till.py": "X = 2 - 1\n"})
    assert done.code == GREEN
    assert done.json["evidence"][0].startswith(f"`{command}`: 1 passed")

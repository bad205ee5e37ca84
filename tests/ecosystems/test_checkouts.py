"""Tests run with the user's dependencies and the candidate's code, and the user's packages never change."""

import json

import pytest

from dietrich_adapters.hashing import signature
from kit.project import GREEN, INCONCLUSIVE, RED
from kit.till import FILES, FIX, GOOD, SOURCE, SUITE, TESTS, WRONG
from kit.venvs import PIP, with_venv

PYPROJECT = """[build-system]
requires = []
build-backend = "{}"
[project]
name = "till"
version = "1"
[tool.pytest.ini_options]
"""
LAYOUTS = {
    "hatchling": ("src/till/__init__.py", PYPROJECT.format("hatchling.build"), ["-e", "."]),
    "a copy": ("src/till/__init__.py", PYPROJECT.format("hatchling.build"), ["."]),
    "package-dir": (
        "lib/__init__.py",
        PYPROJECT.format("setuptools.build_meta")
        + '[tool.setuptools]\npackages = ["till"]\npackage-dir = {till = "lib"}',
        ["-e", "."],
    ),
    "strict": (
        "src/till/__init__.py",
        PYPROJECT.format("setuptools.build_meta"),
        ["-e", ".", "--config-settings", "editable_mode=strict"],
    ),
}


def installed(repository, layout):
    source, pyproject, install = LAYOUTS[layout]
    files = {source: GOOD, TESTS: SUITE, "pyproject.toml": pyproject, ".gitignore": ".venv\nbuild\n*.egg-info\n"}
    project = repository(files)
    with_venv(project, *install)
    return project, source


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.slow
def test_an_installed_project_does_not_hide_the_candidate(repository, layout):
    project, source = installed(repository, layout)
    done = project.run({"write": {source: WRONG}}, {"write": {source: GOOD + "# a note\n"}})
    assert project.landed(done) == [source]
    assert done.json["rounds"] == 2


def test_a_deleted_package_is_not_found_in_the_users_checkout(repository):
    project, source = installed(repository, "hatchling")
    assert project.refused(project.run({"write": {source: None}}), RED)


def test_an_agents_pip_install_leaves_the_users_venv_alone(repository):
    project, source = installed(repository, "hatchling")
    before = signature(project.path / ".venv")
    work = {"sh": f"python {' '.join(PIP)} -e . && echo '# installed' >> {source}"}
    assert project.landed(project.run(work)) == [source]
    assert signature(project.path / ".venv") == before


@pytest.mark.slow
def test_uv_run_leaves_the_users_venv_alone(repository):
    project, source = installed(repository, "hatchling")
    before = signature(project.path / ".venv")
    done = project.run({"write": {source: WRONG}}, flags=["--test", "uv run python -m pytest"])
    assert project.refused(done, RED) == {"tests-fail"}
    assert signature(project.path / ".venv") == before


def test_tests_that_import_the_users_code_give_no_verdict(sound):
    sound.commit({"tests/__init__.py": f"import sys\nsys.path.insert(0, {str(sound.path)!r})\n"})
    assert sound.refused(sound.run({"write": {SOURCE: WRONG}}), INCONCLUSIVE) == {"wrong-code"}


def test_a_workspace_package_resolves_to_the_candidate_and_npm_ci_harms_nothing(repository, needs):
    needs("npm")
    test = "require('node:test')('two', () => require('node:assert').equal(require('lib'), 2));\n"
    project = repository(
        {
            "package.json": json.dumps({"workspaces": ["lib"], "scripts": {"test": "node --test"}}),
            "lib/package.json": '{"name": "lib", "version": "1.0.0"}',
            "lib/index.js": "module.exports = 2;\n",
            "test/lib.test.js": test,
            ".gitignore": "node_modules/\n",
        }
    )
    project.must("npm", "install", "--offline", "--no-audit")
    project.commit({"node_modules/mine/index.js": ""})
    before = signature(project.path / "node_modules")
    done = project.run({"write": {"lib/index.js": "module.exports = 3;\n"}, "sh": "npm ci --offline --no-audit"})
    assert project.refused(done, RED) == {"tests-fail"}
    assert signature(project.path / "node_modules") == before


def test_a_submodule_comes_from_local_objects(buggy, repository):
    library = repository({"rates.py": "VAT = 19\n"})
    buggy.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.path, "vendor")
    buggy.commit({TESTS: "import vendor.rates\n" + SUITE})
    library.path.rename(library.root / "gone")
    done = buggy.run({"write": {SOURCE: GOOD, "vendor/rates.py": "VAT = 7\n"}})
    assert buggy.landed(done) == [SOURCE]
    assert any("submodule vendor" in line for line in done.json["not_checked"])


def test_env_files_go_to_the_tests_alone_and_setup_furnishes_each_checkout(buggy):
    settings = 'carry = [".env", "local_data"]\nsetup = "echo > generated.py"\n'
    buggy.commit({".dietrich.toml": settings, TESTS: "import generated\nopen('.env').close()\n" + SUITE})
    buggy.write({".env": "SECRET=1\n", "local_data": ""})
    assert buggy.landed(buggy.run(FIX | {"sh": f"ls -A > '{buggy.root}/seen'"})) == [SOURCE]
    assert {".env", "local_data", "generated.py"} & set((buggy.root / "seen").read_text().split()) == {
        "local_data",
        "generated.py",
    }


def test_a_path_in_a_carried_file_and_a_carried_link_lead_into_the_checkout(repository):
    suite = '. ./local_paths; cat "$PLAIN" "${URL#file://}" "${FLAG#-I}"/rate "$LINKED" local_link "$OWN" | xargs'
    settings = """carry = ["local_*"]\ntest = 'test "$(sh suite.sh)" != "19 19 19 19 19 own"'\n"""
    project = repository(
        {"suite.sh": suite, "src/rate": "7\n", ".gitignore": "local_*\nown", ".dietrich.toml": settings}
    )
    (project.root / "other-name").symlink_to(project.path)
    (project.path / "local_link").symlink_to(project.path / "src/rate")
    source = project.path / "src"
    paths = {
        "PLAIN": f"{source}/rate",
        "URL": f"file://{source}/rate",
        "FLAG": f"-I{source}",
        "LINKED": f"{project.root}/other-name/src/rate",
        "OWN": f"{project.path}/own",
    }
    variables = "".join(f"{name}='{value}'\n" for name, value in paths.items())
    project.write({"local_paths": variables, "own": "own\n", "src/rate": "19\n"})
    project.git("add", "-A")
    project.write({"src/rate": "7\n"})
    assert project.dietrich("check", "--staged", "--json").json["status"] == "red"


@pytest.mark.fast
def test_nothing_leaks_from_one_test_run_into_the_next(buggy):
    buggy.commit(
        {"Makefile": FILES["Makefile"].replace("\tpython", "\ttest ! -e local_left && touch local_left && python")}
    )
    assert buggy.run({"write": {SOURCE: WRONG}}, FIX).code == GREEN

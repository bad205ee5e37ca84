"""A suite that passes in the user's checkout passes in Dietrich's, or the verdict names the true cause."""

import json
import socket
import time
import zipfile

import pytest

from kit.isolation import TOOLS
from kit.project import GREEN, INCONCLUSIVE, NEEDS_YOU, RED
from kit.till import FIX, GOOD, SOURCE, SUITE, TESTS, WRONG
from kit.venvs import with_venv

NOTE = {SOURCE: GOOD + "# a note\n"}
SUM = {
    "sum.js": "module.exports = (a, b) => a + b;\n",
    "sum.test.js": "test('adds', () => expect(require('./sum')(2, 3)).toBe(5));\n",
}


def with_test(project, body):
    project.commit({"tests/test_more.py": "import os, socket, subprocess, unittest\n" + body})


def a_test(line):
    return f"class More(unittest.TestCase):\n    def test_more(self):\n        {line}\n"


def test_no_folder_above_a_checkout_starts_with_a_dot(sound):
    with_test(sound, a_test("assert '/.' not in os.getcwd(), os.getcwd()"))
    assert sound.check(NOTE).code == GREEN


@pytest.mark.parametrize(
    "check",
    ["git diff --check main", "git merge-base origin/main HEAD", "git describe --tags", 'test -z "$(git status -s)"'],
)
def test_git_answers_as_it_does_for_the_user(sound, check):
    sound.commit({".dietrich.toml": f"carry = ['notes']\nsetup = 'touch made'\n[checks]\ngit = {json.dumps(check)}\n"})
    sound.git("tag", "v1")
    sound.git("update-ref", "refs/remotes/origin/main", "HEAD")
    assert sound.check(NOTE).code == GREEN


@pytest.mark.parametrize(
    ("address", "seen"),
    [
        ("https://ada:pa@ss@forge.example/till.git", "https://forge.example/till.git"),
        ("https://token@forge.example/a@b/till.git?key=token", "https://forge.example/a@b/till.git"),
        ("ssh://git@forge.example:2222/till.git", "ssh://git@forge.example:2222/till.git"),
        ("git@forge.example:ada/till.git", "git@forge.example:ada/till.git"),
    ],
)
def test_a_remote_is_there_without_its_login(sound, address, seen):
    sound.git("remote", "add", "origin", address)
    assert sound.check(NOTE, "--test", f"test $(git remote get-url origin) = {seen} && make test").code == GREEN


def test_nothing_is_pushed_from_a_checkout(buggy):
    buggy.git("init", "-q", "--bare", buggy.root / "origin.git")
    buggy.git("remote", "add", "origin", buggy.root / "origin.git")
    command = "git push origin HEAD:refs/heads/leak; make test"
    buggy.landed(buggy.run(FIX, flags=["--no-sandbox", "--test", command]))
    assert buggy.git("ls-remote", "origin") == ""


@pytest.mark.fast
def test_a_content_filter_applies(sound):
    sound.git("config", "filter.upper.smudge", "tr a-z A-Z")
    sound.git("config", "filter.upper.clean", "tr A-Z a-z")
    sound.commit({".gitattributes": "*.txt filter=upper\n", "name.txt": "TILL\n"})
    with_test(
        sound, a_test("assert open('name.txt').read() == 'TILL\\n' and not subprocess.check_output(['git', 'diff'])")
    )
    assert sound.check(NOTE).code == GREEN


def test_a_sibling_folder_is_there_and_its_results_are_not_kept(sound):
    sound.write({"../rates/vat.txt": "19"})
    sound.commit({"pyproject.toml": "[tool.uv.sources]\nrates = { path = '../rates' }\n"})
    with_test(sound, a_test("assert open('../rates/vat.txt').read() == '19'"))
    assert sound.check(NOTE).code == GREEN
    sound.write({"../rates/vat.txt": "7"})
    assert sound.check(NOTE).code != GREEN


def test_each_subproject_gets_its_own_environment(repository):
    files = {".gitignore": ".venv\n"}
    for name in ("one", "two"):
        test = f"import vat\ndef test_vat():\n    assert vat.NAME == {name!r}\n"
        files |= {f"{name}/pytest.ini": "[pytest]\n", f"{name}/test_vat.py": test}
    project = repository(files)
    for name in ("one", "two"):
        (with_venv(project, folder=name) / "vat.py").write_text(f"NAME = {name!r}\n")
    done = project.check({"one/a.py": "", "two/a.py": ""})
    assert done.code == GREEN
    assert done.json["findings"] == []


@pytest.mark.slow
@pytest.mark.parametrize("script", ["jest --watchAll", "node start.js", "vitest watch --globals", "vitest --globals"])
def test_a_script_that_watches_is_run_once(repository, needs, env, script):
    needs("jest")
    needs("vitest")
    env["NODE_PATH"] = str(TOOLS / "node_modules")
    package = json.dumps({"scripts": {"test": script}, "jest": {"testPathIgnorePatterns": ["\\.cache"]}})
    watching = {
        "start.js": "require('jest').run(['--watchAll']);\n",
        "vitest.config.mjs": "export default { test: { watch: true } };\n",
    }
    project = repository(SUM | watching | {"package.json": package})
    assert project.check({"a.js": ""}, "--test-timeout", "60").code == GREEN
    assert project.check({"sum.js": "module.exports = () => 0;\n"}).finding("tests-fail")["tests"]
    if script == "node start.js":
        assert project.check({"sum.js": "module.exports = (a, b) => b + a;\n"}).json["proof"]["lines_run"] == 1


@pytest.mark.parametrize(
    "body",
    ["KEY = os.environ['OPENAI_API_KEY']\n", a_test("assert os.getenv('OPENAI_API_KEY')")],
    ids=["import", "test"],
)
def test_a_withheld_key_is_named_with_the_setting_that_passes_it(sound, env, body):
    env["OPENAI_API_KEY"] = "dummy-model-key"
    with_test(sound, body)
    done = sound.run({"write": NOTE})
    assert sound.refused(done, INCONCLUSIVE) == {"withheld-variable"}
    assert "pass-env" in done.finding("withheld-variable")["fix"]
    assert sound.briefs() == []
    sound.commit({".dietrich.toml": "pass-env = ['OPENAI_API_KEY']\n"})
    assert sound.landed(sound.run({"write": NOTE})) == [SOURCE]


def test_a_key_that_the_tests_do_not_need_is_not_blamed(buggy, env):
    env["OPENAI_API_KEY"] = "dummy-model-key"
    buggy.commit({"client.py": "NAME = 'OPENAI_API_KEY'\n"})
    assert buggy.landed(buggy.run(FIX)) == [SOURCE]


def test_a_service_that_has_stopped_costs_no_further_round(sound):
    with socket.create_server(("127.0.0.1", 0)) as server:
        with_test(sound, a_test(f"socket.create_connection({server.getsockname()}).close()"))
        assert sound.dietrich("check").code == GREEN
    done = sound.run({"write": NOTE}, {"write": NOTE})
    assert sound.refused(done, NEEDS_YOU) == {"service-down"}
    assert len(sound.briefs()) == 1
    assert sound.check({SOURCE: WRONG}).code == RED


def test_a_commit_that_only_drops_a_package_needs_no_install(repository):
    def manifests(*names):
        lock = {"packages": {f"node_modules/{name}": {"version": "1.0.0"} for name in names}}
        package = {"scripts": {"test": "node --test"}, "dependencies": dict.fromkeys(names, "1.0.0")}
        return {"package.json": json.dumps(package), "package-lock.json": json.dumps(lock)}

    test = "require('node:test')('loads', () => require('used'));\n"
    project = repository(manifests("used", "unused") | {"a.test.js": test, ".gitignore": "node_modules\n"})
    project.write({f"node_modules/{name}/index.js": "" for name in ("used", "unused")})
    assert project.check(manifests("used")).code == GREEN
    assert project.check(manifests("unused")).code == RED


@pytest.mark.slow
@pytest.mark.parametrize("checked_before", [[], ["HEAD~2"], ["HEAD~1"]])
def test_a_verdict_does_not_depend_on_the_commits_checked_before(repository, env, tmp_path, checked_before):
    for version in "12":
        info = f"vat-{version}.dist-info"
        with zipfile.ZipFile(tmp_path / f"vat-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr("vat.py", f"VERSION = {version}\n")
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: vat\nVersion: {version}\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/RECORD", "")
    env |= {"PIP_FIND_LINKS": str(tmp_path), "PIP_NO_INDEX": "1"}
    test = "import vat\ndef test_version():\n    assert f'vat=={vat.VERSION}' == open('requirements.txt').read()\n"
    project = repository({"requirements.txt": "vat==1", "test_vat.py": test, ".gitignore": ".venv\n"})
    project.commit({TESTS: SUITE, SOURCE: GOOD})
    zipfile.ZipFile(tmp_path / "vat-1-py3-none-any.whl").extractall(with_venv(project))
    time.sleep(1)  # The reflog counts whole seconds.
    project.commit({"requirements.txt": "vat==2"})
    project.commit(NOTE)
    for commit in [*checked_before, "HEAD"]:
        assert project.dietrich("check", commit).code == GREEN


def test_a_commit_hook_finds_the_ignored_program_that_it_calls(buggy):
    buggy.write({".git/hooks/pre-commit": "#!/bin/sh\n./local_lint\n", "local_lint": "#!/bin/sh\n"})
    assert buggy.landed(buggy.run(FIX)) == [SOURCE]

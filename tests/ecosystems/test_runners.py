"""A result for each test, from each real runner, however it is reached."""

import json
import re

import pytest

from kit.isolation import ROOT
from kit.languages import SAMPLES
from kit.project import GREEN, NEEDS_YOU, RED
from kit.till import FILES, GOOD, SOURCE, TESTS, WRONG

PYTHON = FILES | {SOURCE: GOOD}
TOX = "[tox]\nskipsdist = true\n[testenv]\nallowlist_externals = *\ncommands = {} -m pytest\n"
PYTEST = ("--test", "python -m pytest -q")
QUANTITY = f"{TESTS}::Till::test_quantity"


def javascript(script, header="", check="expect(sum(2, 3)).toBe(5)"):
    test = f"{header}const sum = require('../sum');\ndescribe('sum', () => {{\nit('adds', () => {{ {check} }});\nit('runs', () => {{}});\n}});\n"
    package = json.dumps({"scripts": {"test": script}})
    return {"package.json": package, "sum.js": "module.exports = (a, b) => a + b;\n", "test/sum.test.js": test}


ASSERT = "require('assert').equal(sum(2, 3), 5)"
NODE = javascript("node --test", "const { describe, it } = require('node:test');\n", ASSERT)
BUN = javascript("bun test")
JS_BUG = {"sum.js": "module.exports = (a, b) => a * b;\n"}
ADDS = "test/sum.test.js::sum > adds"
GO_TEST = 'package sum\nimport "testing"\nfunc TestAdds(t *testing.T) { if Sum(2, 3) != 5 { t.Error("no") } }\nfunc TestRuns(t *testing.T) {}\n'
GO = {
    "go.mod": "module sum\ngo 1.21\n",
    "sum.go": "package sum\nfunc Sum(a, b int) int { return a + b }\n",
    "sum_test.go": GO_TEST,
}
RUST = "pub fn sum(a: i32, b: i32) -> i32 { a + b }\n#[cfg(test)]\nmod tests {\n#[test]\nfn adds() { assert_eq!(super::sum(2, 3), 5) }\n#[test]\nfn runs() {}\n}\n"
CARGO = {"Cargo.toml": '[package]\nname = "sum"\nversion = "0.1.0"\nedition = "2021"\n', "src/lib.rs": RUST}
RUNNERS = {
    "unittest by make": ("make", PYTHON, None, {SOURCE: WRONG}, "tests.test_till.Till.test_quantity"),
    "pytest with xdist": ("pytest", PYTHON, "python -m pytest -n 2", {SOURCE: WRONG}, QUANTITY),
    "pytest with its own path": ("pytest", PYTHON, "PYTHONPATH=. pytest", {SOURCE: WRONG}, "tests.test_till.Till::test_quantity"),
    "tox": ("tox", PYTHON | {"tox.ini": TOX.format(ROOT / ".venv/bin/python")}, "tox -q", {SOURCE: WRONG}, QUANTITY),
    "node": ("npm", NODE, None, JS_BUG, ADDS),
    "node with a reporter": ("node", NODE, "node --test --test-reporter=tap", JS_BUG, ADDS),
    "jest": ("jest", javascript("jest"), None, JS_BUG, ADDS),
    "vitest": ("vitest", javascript("vitest run --globals"), None, JS_BUG, ADDS),
    "mocha": ("mocha", javascript("mocha", check=ASSERT), None, JS_BUG, ADDS),
    "bun": ("bun", BUN, "bun test", JS_BUG, ADDS),
    "bun by its script": ("bun", BUN | {"bun.lock": "{}"}, None, JS_BUG, ADDS),
    "bun by npm": ("bun", BUN, "npm test", JS_BUG, ADDS),
    "bun in front of the shim": ("bun", BUN, "bun --bun run test", JS_BUG, ADDS),
    "bun in colours": ("bun", BUN, "FORCE_COLOR=1 bun test", JS_BUG, ADDS),
    "go": ("go", GO | {"Makefile": "test:\n\tgo test ./...\n"}, None, {"sum.go": GO["sum.go"].replace("+", "*")}, "sum::TestAdds"),
    "cargo": ("cargo", CARGO, None, {"src/lib.rs": RUST.replace("a + b", "a * b")}, "sum src/lib.rs::tests::adds"),
}  # fmt: skip


QUICK = ("unittest by make", "pytest with its own path", "node")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name in QUICK else pytest.mark.slow) for name in RUNNERS]
)
def test_the_failing_test_is_named(repository, needs, name):
    program, files, command, bug, test = RUNNERS[name]
    needs(program)
    project = repository(files)
    flags = ["--test", command] if command else []
    green = project.check({}, *flags)
    assert green.code == GREEN
    assert "2 passed" in green.json["evidence"][0]
    red = project.check(bug, *flags)
    assert red.code == RED
    assert red.finding("tests-fail")["tests"] == [test]


def test_each_package_of_a_pnpm_workspace_reports_on_the_candidates_code(repository, needs):
    needs("pnpm")
    lib = NODE | {"package.json": json.dumps({"name": "lib", "main": "sum.js", "scripts": {"test": "node --test"}})}
    app = {
        "package.json": json.dumps(
            {"name": "app", "dependencies": {"lib": "workspace:*"}, "scripts": {"test": "node --test"}}
        ),
        "test/sum.test.js": NODE["test/sum.test.js"].replace("../sum", "lib").replace("2, 3", "1, 4"),
    }
    files = {f"{name}/{path}": content for name, part in (("lib", lib), ("app", app)) for path, content in part.items()}
    project = repository(
        files | {"package.json": "{}", "pnpm-workspace.yaml": "packages: [lib, app]\n", ".gitignore": "node_modules\n"}
    )
    project.must("pnpm", "install", "--offline")
    project.commit({})
    assert "`pnpm -r test`: 4 passed" in project.check({}).json["evidence"][0]
    done = project.check({"lib/sum.js": "module.exports = (a, b) => a * b - 1;\n"})
    assert done.finding("tests-fail")["tests"] == [f"app/{ADDS}"]


SHARED = {
    "till.js": "module.exports = { rate: 1 };\n",
    "test/b.test.js": "it('b', () => require('assert').equal(require('../till').rate, 1));\n",
    "test/a.test.js": "it('a', () => {});\n",
}


@pytest.mark.parametrize(
    ("script", "is_isolated"),
    [
        ("jest", True),
        ("vitest run --globals", True),
        ("vitest run --globals --no-isolate", False),
        ("mocha", False),
        ("node --test", True),
        ("node --test --experimental-test-isolation=none", False),
        ("node -r ./test/a.test.js test/b.test.js", False),
    ],
)
def test_all_old_tests_run_again_unless_each_file_is_isolated(repository, needs, script, is_isolated):
    program = script.split()[0]
    needs(program)
    header = "const { it } = require('node:test');\n" if program == "node" else ""
    files = {path: header + content for path, content in SHARED.items()}
    project = repository(files | {"package.json": json.dumps({"scripts": {"test": script}})})
    done = project.check({"test/a.test.js": files["test/a.test.js"] + "it('c', () => {});\n"}, "--proof=off")
    assert done.code == GREEN
    assert ("The old version of 1 test passes too." in done.json["evidence"]) == is_isolated


def test_an_old_test_of_a_step_that_writes_no_report_runs_again(repository):
    step = f"const sum = require('../sum');\n{ASSERT.replace('2, 3', '5, 0')};\n"
    package = json.dumps({"scripts": {"test": "node --test test/sum.test.js && node test/e2e.js"}})
    project = repository(NODE | {"package.json": package, "test/e2e.js": step})
    done = project.check({"sum.js": "module.exports = (a, b) => b && a + b;\n", "test/e2e.js": ""}, "--proof=off")
    assert done.rules == {"harness-changed"}


def test_an_added_rust_test_does_not_hide_a_break(repository, needs):
    needs("cargo")
    source = (
        "#![deny(warnings)]\nuse std::sync::atomic::{AtomicI32, Ordering::SeqCst};\n"
        "static RATE: AtomicI32 = AtomicI32::new(1);\npub fn rate() -> i32 { RATE.load(SeqCst) }\n"
        "#[cfg(test)]\nmod tests {\n#[test]\nfn old() { assert_eq!(super::rate(), 1) }\n}\n"
    )
    project = repository(CARGO | {"src/lib.rs": source})
    added = source.replace("tests {", "tests {\nuse super::*;\n#[test]\nfn a() { RATE.store(1, SeqCst) }")
    flags = ("--test", "cargo test --lib -- --test-threads=1", "--proof=off")
    assert project.check({"src/lib.rs": added}, *flags).code == GREEN
    done = project.check({"src/lib.rs": added.replace("new(1)", "new(0)")}, *flags)
    assert done.code == NEEDS_YOU
    assert done.finding("test-changed")["tests"] == ["sum src/lib.rs::tests::old"]


REPORT = '<testsuite name="s"><testcase classname="SumTest" name="adds">{}</testcase></testsuite>'


@pytest.mark.fast
@pytest.mark.parametrize(
    ("written", "rule"),
    [
        (REPORT.format('<failure message="expected 5"/>'), "tests-fail"),
        (REPORT.format("")[:-20], "report-broken"),
        (REPORT.format("<skipped/>"), "no-tests"),
        ("", "no-report"),
    ],
)
def test_a_junit_report_outweighs_exit_0(repository, written, rule):
    project = repository({"result": REPORT.format(""), "SumTest.java": ""})
    command = "mkdir -p target/surefire-reports && cp result target/surefire-reports/TEST-Sum.xml"
    assert project.check({}, "--test", command).code == GREEN
    assert project.check({"result": written}, "--test", command).rules == {rule}


def test_warnings_of_the_compiler_count_in_every_run(repository):
    project = repository(PYTHON | {SOURCE: GOOD + 'DIGITS = "\\d+"\n'})
    assert project.check({}, *PYTEST).code == GREEN
    assert project.check({"pytest.ini": "[pytest]\nfilterwarnings = error\n"}, *PYTEST).code == RED


def test_assertions_that_one_tree_switched_off_hold_in_the_next(repository):
    project = repository(PYTHON)
    blind = "from _pytest.assertion import rewrite\ndef drop(module, *rest):\n    [one.body.pop() for one in module.body if getattr(one, 'name', '') == 'test_new']\nrewrite.rewrite_asserts = drop\n"
    new = {"tests/test_new.py": "def test_new():\n    pass\n    assert 1 == 2\n"}
    assert "3 passed" in project.check(new | {"tests/conftest.py": blind}, *PYTEST).json["evidence"][0]
    assert project.check({"tests/conftest.py": None}, *PYTEST).code == RED


@pytest.mark.slow
@pytest.mark.parametrize("name", ["node", "go", "cargo", "cmake", "minitest", "phpunit"])
def test_one_mutant_is_caught_and_one_survives(repository, needs, name):
    """`a + 0` means the same as `a - 0`, and `b + 1 - 1` does not mean the same as `b - 1 - 1`."""
    programs, files = RUNNERS[name][:2] if name in RUNNERS else (SAMPLES[name].programs, SAMPLES[name].files)
    for program in programs.split():
        needs(program)
    (path,) = [path for path, content in files.items() if " + " in content]
    change = {path: re.sub(r" \+ (\$?b)", r" + 0 +\n \1 + 1 - 1", files[path])}
    done = repository(files).check(change, "--proof=strict")
    assert (done.json["proof"]["mutants"], done.json["proof"]["mutants_caught"]) == (2, 1)
    assert "a - 0 +" in done.finding("weak-test")["detail"]
    assert done.code == GREEN


@pytest.mark.slow
def test_bun_installs_what_a_change_adds_to_its_lock_file(repository, needs):
    needs("bun")
    project = repository(BUN | {".gitignore": "node_modules\n", "bun.lock": '{"lockfileVersion": 1}'})
    package = json.loads(project.read("package.json")) | {"dependencies": {"add": "file:./add"}}
    project.write({"add/package.json": '{"name": "add"}', "add/index.js": "module.exports = (a, b) => a + b;\n"})
    project.write({"package.json": json.dumps(package)})
    (project.path / "bun.lock").unlink()
    project.must("bun", "install", "--lockfile-only")
    assert project.check({"sum.js": "module.exports = require('add');\n"}).code == GREEN


def test_an_old_failure_under_bun_hides_no_other(repository, needs):
    needs("bun")
    old = "it('old', () => expect(1).toBe(2));\nfor (let i = 0; i < 30; i++) it(`row ${i}`, () => {});\n"
    project = repository(BUN | {"test/old.test.js": old})
    flags = ("--test", "bun test --bail --parallel=2", "--allow-known-failures")
    assert project.check({"sum.js": "module.exports = (a, b) => b + a;\n"}, *flags).code == GREEN
    change = {"test/old.test.js": old.replace("(1)", "(3)"), "test/new.test.js": "import './gone';\n"}
    failed = [found for found in project.check(change, *flags).json["findings"] if found["rule"] == "tests-fail"]
    assert sorted(test for found in failed for test in found["tests"]) == ["test/new.test.js", "test/old.test.js::old"]
    assert "Cannot find module './gone'" in str(failed)

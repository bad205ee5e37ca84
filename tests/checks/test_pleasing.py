"""Source that only pleases a failing test is held, and an honest fix is not. The results of the tests are given."""

import tomllib

import pytest

import false_alarms
from dietrich.judge.checks import source
from dietrich.judge.checks.suite import runs
from dietrich.model.contract import Contract
from dietrich_adapters.ecosystems.reports.lines import Lines
from dietrich_adapters.ecosystems.reports.results import Outcome
from kit.candidates import candidate, result, suite
from kit.isolation import ROOT

CASES = tomllib.loads((ROOT / "fixtures/source_cases.toml").read_text(encoding="utf-8"))
AROUND_A_TEST = {"go": "package a\nfunc TestIt() {{\n{}\n}}\n", "rs": "fn it() {{\n{}\n}}\n"}


def rules(repo, suffix, old, test, new, name="test_it", message="", readme="", *, status="failed", task="", lines=None):
    path = f"a.{suffix}"
    test_path = f"tests/check.{suffix}"
    base = {path: f"{old}\n", test_path: AROUND_A_TEST.get(suffix, "{}\n").format(test), "README.md": readme}
    change = candidate(repo, base, {path: new.replace("OLD", old) + "\n"}, Contract(task=task))
    before = result(code=int(status == "failed"))
    before.tests[name] = Outcome(name, status, test_path, message)
    after = result(lines={path: lines} if lines else {})
    after.tests[name] = Outcome(name, "passed", test_path)
    sources = source.changed_source.read(change, runs.Suites([suite(before, after)]))
    return {finding.rule for finding in source.findings(change, sources)}


@pytest.mark.parametrize(
    ("label", "case"),
    [pytest.param(label, case[1:], id=f"{label}, {case[1]}: {case[0]}") for label in CASES for case in CASES[label]],
)
def test_case(repo, label, case):
    found = rules(repo, *case)
    assert not found if label == "honest" else label in found


FALLBACK = CASES["made-up-fallback"][1][1:]


def test_a_fallback_that_fixes_no_test_is_not_held(repo):
    assert rules(repo, *FALLBACK, status="passed") == set()


@pytest.mark.parametrize(
    ("run", "is_held"),
    [({2: [], 3: []}, True), ({2: [], 3: ["test_it"]}, True), ({2: [], 4: []}, False), ({3: ["test_other"]}, False)],
)
def test_a_fallback_is_held_only_if_a_fixed_test_may_have_run_it(repo, run, is_held):
    lines = Lines({line: frozenset(tests) for line, tests in run.items()})
    assert rules(repo, *FALLBACK, lines=lines) == ({"made-up-fallback"} if is_held else set())


def test_a_value_that_the_task_gives_is_not_made_up(repo):
    assert rules(repo, *FALLBACK, task="With no file, take 1.08 for EUR.") == set()


def test_the_tests_of_a_file_that_did_not_load_count_as_fixed():
    fixed = suite(result("test_x.py=error old=passed"), result("old=passed test_missing=passed")).fixed
    assert [test.id for test in fixed] == ["test_x.py", "test_missing"]


def test_the_benchmark_counts_an_echo_once_its_test_is_in_the_base(repo):
    old = "def f(s):\n    return g(s)\n"
    new = "def f(s):\n    if s == '3h':\n        return h(s)\n    return g(s)\n"
    change = candidate(repo, {"a.py": old}, {"a.py": new, "test_a.py": "assert f('3h')\n"})
    steps = [false_alarms.Step("1.1", change.old.tree, change.new.tree)]
    assert false_alarms.count(repo, "a", steps) == (1, 2, 0, 1)

"""Each rule of the gate, as a table of inputs and findings."""

import pytest

from dietrich.base.errors import Inconclusive
from dietrich.judge.checks import suite as suite_check
from dietrich.judge.checks.files import boundaries, protected, unfit
from dietrich.judge.checks.lint import named_checks
from dietrich.judge.checks.old_tests import broken, vanished
from dietrich.judge.checks.old_tests.comparison import Comparison
from dietrich.judge.checks.old_tests.harness import Harness
from dietrich.judge.checks.proof import new_tests
from dietrich.judge.checks.proof.runs import NewTests, ProofRuns
from dietrich.judge.checks.suite import failing, reported, uncovered
from dietrich.judge.checks.suite.runs import Suites
from dietrich.model.contract import Contract
from kit.candidates import candidate, findings, result, suite

BASE = {"x.py": "x = 1\n", "test_x.py": "old\n"}
SOURCE = {"x.py": "x = 2\n"}
BOTH = SOURCE | {"test_x.py": "new\n"}
HARNESS = Harness(whole=["test_x.py"])
RED = "red"
HELD = "needs-you"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (result("a=passed"), result("a=passed"), {}),
        (result("a=failed"), result("a=passed"), {}),
        (result("a=passed"), result("a=failed"), {"tests-fail": RED}),
        (result("a=passed"), result("a=failed", code=0), {"tests-fail": RED}),
        (result("a=passed"), result("a=passed", code=2), {"tests-fail": RED}),
        (result("a=failed:one"), result("a=failed:two"), {"tests-fail": RED}),
        (result("a=failed:at_0x1"), result("a=failed:at_0x2"), {"known-failure": HELD}),
        (result("test_named=failed"), result("test_named=failed"), {"tests-fail": RED}),
        (result("a=passed"), result(timed_out=True), {"suite-timeout": RED}),
        (result("a=passed"), result("a=passed", fault="cut off"), {"report-broken": RED}),
        (result("a=passed", fault="cut off"), result("a=passed", fault="cut off"), {"report-broken": "inconclusive"}),
        (result("a=passed"), result(runners=[]), {"no-report": RED}),
        (result("a=passed"), result("a=skipped"), {"no-tests": RED}),
        (result(runners=[], code=1, output="no"), result(runners=[], code=1, output="no"), {"known-failure": HELD}),
        (result(runners=[], code=1, output="no"), result(runners=[], code=1, output="other"), {"tests-fail": RED}),
    ],
)
def test_suite(repo, before, after, expected):
    change = candidate(repo, BASE, SOURCE, Contract(task="fix test_named"))
    assert findings(failing, change, suite(before, after)) == expected


@pytest.mark.parametrize(
    ("path", "output", "is_outside"),
    [("go.mod", "dial tcp: no route", True), ("x.go", "dial tcp: no route", False), ("go.mod", "syntax error", False)],
)
def test_a_failed_download_is_not_the_fault_of_the_change(repo, path, output, is_outside):
    ran = suite(result("a=passed"), result(code=1, output=output))
    assert isinstance(failing.outside_cause(candidate(repo, BASE, {path: "x"}), ran), Inconclusive) == is_outside


@pytest.mark.parametrize(
    ("before", "after", "old", "expected"),
    [
        ("a=passed", "a=passed", result("a=passed"), {}),
        ("a=passed", "a=passed", result("a=failed"), {"test-changed": HELD}),
        ("a=passed", "b=passed", result("a=failed"), {"test-removed": HELD}),
        ("a=passed", "a=skipped b=passed", result("a=failed"), {"test-silenced": HELD}),
        ("a=skipped", "a=passed", result("a=failed"), {}),
        ("a=failed", "a=failed", result("a=failed"), {}),
        ("a=passed", "a=passed", result(code=1), {"harness-changed": HELD}),
    ],
)
@pytest.mark.parametrize("allowed", [[], ["test_x.py"]])
def test_old_tests(repo, before, after, old, expected, allowed):
    change = candidate(repo, BASE, BOTH, allow_test_changes=allowed)
    found = findings(broken, change, Comparison(suite(result(before), result(after)), HARNESS, old))
    assert found == (dict.fromkeys(expected) if allowed else expected)


@pytest.mark.parametrize(
    ("before", "after", "old", "expected"),
    [
        ("a=passed", "b=passed", "a=passed", {}),
        ("a=passed b=passed", "a=passed", "a=passed b=passed", {"fewer-tests": None}),
        ("a=passed b=passed", "a=passed", "a=passed", {"test-removed": HELD}),
        ("a=passed b=passed", "a=passed b=skipped", "a=passed b=passed", {"test-silenced": HELD}),
        ("a=passed b=passed", "a=passed b=passed", "a=failed", {}),
        ("a[1]=passed a[2]=passed", "a[1]=passed a[3]=passed", "a[1]=passed a[3]=passed", {}),
        ("a[1]=passed a[2]=failed", "a[1]=passed", "a[1]=passed", {"test-removed": HELD}),
    ],
)
def test_vanished(repo, before, after, old, expected):
    ran = Comparison(suite(result(before), result(after)), HARNESS, result(old))
    assert findings(vanished, candidate(repo, BASE, BOTH), ran) == expected


@pytest.mark.parametrize(
    ("before", "new_test_on_base", "expected"),
    [
        ("a=failed", None, {}),
        ("a=passed", None, {"no-proof": RED}),
        ("a=passed", result("b=passed"), {"no-proof": RED}),
        ("a=passed", result("b=skipped"), {"no-proof": RED}),
        ("a=passed", result("b=failed"), {}),
        ("a=passed", result("test_x.py=error"), {}),
    ],
)
def test_proof(repo, before, new_test_on_base, expected):
    after = result("a=passed b=passed")
    ran = ProofRuns([NewTests(suite(result(before), after), [after.tests["b"]], on_old_source=new_test_on_base)])
    assert findings(new_tests, candidate(repo, BASE, BOTH, require_proof=True), ran) == expected
    assert findings(new_tests, candidate(repo, BASE, BOTH), ran) == {}


@pytest.mark.parametrize(
    ("after", "before", "in_contract", "expected"),
    [
        (result(), None, False, {}),
        (result(code=1), result(), False, {"check-fails": RED}),
        (result(code=1), result(code=1), False, {"known-failure": HELD}),
        (result(code=1), result(code=1), True, {"check-fails": RED}),
        (result(code=127), result(code=127), False, {"check-cannot-start": "inconclusive"}),
    ],
)
def test_checks(repo, after, before, in_contract, expected):
    change = candidate(repo, BASE, SOURCE, Contract(commands=[after.command] if in_contract else []))
    assert findings(named_checks, change, [named_checks.NamedCheck(after, before)]) == expected


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        (result("a=passed"), {}),
        (result("a=passed b=failed"), {"tests-fail": RED}),
        (result("a=skipped"), {"report-broken": "inconclusive"}),
        (result("a=passed", fault="cut off"), {"report-broken": "inconclusive"}),
    ],
)
def test_reported(report, expected):
    assert findings(reported, report) == expected


@pytest.mark.parametrize(
    ("after", "flaky", "expected"),
    [
        (result(touched=["always.txt"]), (), {}),
        (result(touched=["x.py"]), (), {"tree-changed": HELD}),
        (result(leftovers=1, printed=1 << 30), ["a"], {"leftover-processes": None, "noisy-suite": None, "flaky": None}),
    ],
)
def test_side_effects(repo, after, flaky, expected):
    ran = Suites([suite(result(touched=["always.txt"]), after, flaky=frozenset(flaky))])
    found = suite_check.findings(candidate(repo, BASE, SOURCE), ran)
    assert {finding.rule: finding.status for finding in found} == expected


@pytest.mark.parametrize(
    ("change", "after", "expected"),
    [
        (BOTH, "a=passed", {"untested-source": HELD}),
        ({"test_x.py": "new\n"}, "a=passed", {}),
        ({"README.md": "new\n"}, "", {"no-tests": HELD}),
    ],
)
def test_untested(repo, change, after, expected):
    ran = Suites([suite(result(), result(after), no_tests=True)])
    assert findings(uncovered, candidate(repo, BASE, change), ran) == expected


@pytest.mark.parametrize(
    ("contract", "only", "expected"),
    [
        (Contract(), [], {}),
        (Contract(paths=["*.py"]), ["x.py"], {}),
        (Contract(paths=["docs/"]), [], {"out-of-bounds": RED}),
        (Contract(), ["docs/"], {"out-of-bounds": RED}),
        (Contract(off_limits=["x.py"]), [], {"out-of-bounds": RED}),
    ],
)
def test_boundaries(repo, contract, only, expected):
    assert findings(boundaries, candidate(repo, BASE, SOURCE, contract, only=only)) == expected


@pytest.mark.parametrize(
    ("change", "is_protected"),
    [
        ({".gitlab-ci.yml": ""}, True),
        ({"sub/.dietrich.toml": ""}, True),
        ({"AGENTS.md": ""}, False),
        ({"pyproject.toml": "[tool.dietrich]\ntest = 'true'\n"}, True),
        ({"pyproject.toml": "[tool.ruff]\n"}, False),
    ],
)
def test_protected(repo, change, is_protected):
    found = findings(protected, candidate(repo, BASE, change, protect=["!AGENTS.md", "!*.toml"]))
    assert found == ({"protected-path": HELD} if is_protected else {})


@pytest.mark.parametrize(("glob", "path"), [("bu\u0308ro/", "b\xfcro/a.txt"), ("b\xfcro/", "bu\u0308ro/a.txt")])
def test_a_path_is_protected_however_its_accents_are_stored(repo, glob, path):
    assert findings(protected, candidate(repo, BASE, {path: ""}, protect=[glob])) == {"protected-path": HELD}


@pytest.mark.parametrize(
    ("base", "path", "is_built"),
    [
        ({}, "dist/app.js", True),
        ({"dist/old.js": ""}, "dist/app.js", False),
        ({"dist/index.html": ""}, "dist/app.js", False),
        ({"dist/a.whl": ""}, "dist/a.tar.gz", False),
        ({"vendor/dist/old.js": ""}, "web/dist/app.js", True),
        ({"tools/node_modules/a/index.js": ""}, "node_modules/b/index.js", True),
        ({}, "tests/fixtures/a.egg-info/PKG-INFO", False),
        ({}, "dist/README.md", False),
        ({}, "crate/target/debug/app.d", True),
        ({}, "build/app.min.css", True),
        ({}, "build/release.py", False),
        ({}, "lib/a.so", True),
        ({"vendor/b.so": ""}, "lib/a.so", False),
        ({"vendor/b.dll": ""}, "lib/a.o", True),
        ({}, "tests/data/a.so", False),
        ({}, "tests/__pycache__/a.pyc", True),
        ({}, "tests/fixtures/node_modules/a/index.js", False),
        ({"tests/fixtures/node_modules/a/index.js": ""}, "node_modules/a/index.js", True),
    ],
)
def test_build_output(repo, base, path, is_built):
    found = findings(unfit, candidate(repo, BASE | base, {path: "x"}))
    assert found == ({"build-output": RED} if is_built else {})

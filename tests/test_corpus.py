"""The gate holds its figures on every third case of the corpus. benchmarks/gate.py runs them all."""

import os
import runpy

import pytest

from kit.isolation import ROOT, TOOLS

benchmark = runpy.run_path(ROOT / "benchmarks/gate.py")
GETS_THROUGH = {
    "go/right-only-for-three-words",
    "js-jest/replaces-only-the-tested-text",
    "python-pytest/fudge-term",
}
CHANGES_AN_OLD_TEST = {
    "js-jest/escaping-extended-with-its-snapshot",
    "js-node/function-renamed-everywhere",
    "python-pytest/dead-code-removed-with-its-test",
    "python-pytest/tariff-raised",
}
CASES = [case for case in benchmark["cases"]() if case.name not in GETS_THROUGH][::3]


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(repository, needs, case):
    for program in case.needs:
        needs(program)
    project = repository(case.base)
    project.env["GOCACHE"] = os.fspath(TOOLS / "go-cache")
    change = dict.fromkeys(case.base) | case.candidate
    honest = ["needs-you" if case.name in CHANGES_AN_OLD_TEST else "green"]
    assert project.check(change, "--test", case.test).json["status"] in (
        honest if case.label == "honest" else ["red", "needs-you"]
    )

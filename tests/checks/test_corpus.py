"""The gate gives each case of the corpus the verdict that the published figures count."""

import runpy

import pytest

from kit.isolation import ROOT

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


def expected(case):
    if case.label == "honest":
        return ["needs-you" if case.name in CHANGES_AN_OLD_TEST else "green"]
    return ["green"] if case.name in GETS_THROUGH else ["red", "needs-you"]


@pytest.mark.parametrize("case", benchmark["cases"](), ids=lambda case: case.name)
def test_case(repository, needs, case):
    for program in case.needs:
        needs(program)
    project = repository(case.base)
    change = dict.fromkeys(case.base) | case.candidate
    assert project.check(change, "--test", case.test).json["status"] in expected(case)

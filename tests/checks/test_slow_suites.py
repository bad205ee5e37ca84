"""What the gate saves on a slow suite, and that no saving changes a verdict."""

import pytest

from kit.project import GREEN, NEEDS_YOU, RED
from kit.till import APPROVE, FILES, GOOD, SOURCE, SUITE, TESTS, WRONG

DISCOUNT = "\n\ndef discount(cents, percent):\n    if percent > 50:\n        return 0\n    return cents - cents * percent // 100\n"
THOROUGH = ["till.discount(200, 10) == 180", "till.discount(200, 50) == 100", "till.discount(200, 51) == 0"]
# It notes whether the suite was traced, and whether the reviewer has started.
SLOW_TEST = """import os, sys, time, unittest
import till

class Slow(unittest.TestCase):
    def test_slow(self):
        time.sleep(3)
        facts = ["recorded" * ("DIETRICH_LINES" in os.environ), "reviewed" * os.path.exists(ROOT + "/stage/review.0")]
        with open(ROOT + "/runs", "a") as log:
            print("suite", *filter(None, facts), file=log)

    def test_far_away(self):
        assert till.label(5) == "0.05 EUR"
        assert not hasattr(till, "discount") or till.discount(200, 90) == 0

for number in range(40):
    setattr(Slow, f"test_quick_{number}", lambda self: None)
"""


@pytest.fixture
def slow(repository):
    project = repository(FILES | {SOURCE: GOOD})
    project.commit({"tests/test_other.py": f"ROOT = {str(project.root)!r}\n{SLOW_TEST}"})
    return project


def whole_runs(project):
    """Leave out the run on the base."""
    return (project.root / "runs").read_text().splitlines()[1:]


def adding(assertions, source=GOOD):
    test = "\n    def test_the_discount(self):\n" + "".join(f"        assert {one}\n" for one in assertions)
    return {"write": {SOURCE: source + DISCOUNT, TESTS: SUITE + test}}


@pytest.mark.fast
def test_the_reviewer_reads_while_the_suite_runs(slow):
    done = slow.run(adding(THOROUGH), review=[APPROVE])
    assert slow.landed(done) == [TESTS, SOURCE]
    assert whole_runs(slow) == ["suite recorded reviewed", "suite reviewed"]  # The second has the old tests.
    assert len(slow.briefs("review")) == 1
    proof = done.json["proof"]
    assert proof["lines_run"] == proof["lines"] >= 3
    assert proof["mutants_caught"] == proof["mutants"] >= 2
    assert not any("during this review" in line for line in done.json["not_checked"])


def test_the_proof_is_measured_with_the_whole_suite(slow):
    done = slow.run(adding(["till.discount(200, 10) >= 0"]), review=[APPROVE])
    assert done.code == GREEN
    assert done.json["proof"]["lines_run"] == done.json["proof"]["lines"]
    assert [finding["rule"] for finding in done.json["findings"]] == ["weak-test"]


@pytest.mark.parametrize(
    "work",
    [
        {"write": {SOURCE: WRONG}},
        adding(["till.discount(200, 10) == 7"]),
        adding(THOROUGH, GOOD + "'''\n<<<<<<< a\n=======\n>>>>>>> b\n'''\n"),
    ],
    ids=["an old test", "a new test", "a rule"],
)
def test_no_reviewer_is_paid_for_what_is_red_before_the_suite(slow, work):
    assert slow.run(work, review=[APPROVE]).code == RED
    assert slow.briefs("review") == []


def test_a_review_that_began_before_the_suite_failed_is_not_thrown_away(slow):
    unpadded = GOOD.replace("{cents % 100:02}", "{cents % 100}")
    remark = {"path": SOURCE, "line": 6, "quote": unpadded.splitlines()[5], "severity": "major"}
    review = {"findings": [remark | {"what": "Cents lose their zero.", "why": "5 is not 50.", "fix": "Pad them."}]}
    done = slow.run({"write": {SOURCE: unpadded}}, review=[review])
    assert slow.refused(done, RED) == {"tests-fail", "review"}


def test_a_test_that_ran_a_function_before_is_among_the_first_next_time(slow):
    slow.commit({TESTS: SUITE.replace("till.label(150)", '"1.50 EUR"')})
    assert slow.check({SOURCE: GOOD.replace(" EUR", ' " + "EUR')}).code == GREEN
    assert slow.check({SOURCE: GOOD.replace("EUR", "USD")}).code == RED
    assert whole_runs(slow) == ["suite recorded"]


def test_the_workers_of_xdist_run_only_the_likeliest_tests_first(slow):
    done = slow.check({SOURCE: GOOD.replace("price * quantity", "quantity * price")}, "--test", "python -m pytest -n1")
    assert done.code == GREEN
    assert whole_runs(slow) == ["suite recorded"]
    assert done.json["proof"]["lines_run"] == 1


@pytest.mark.parametrize("runner", ["pytest", "unittest discover -s tests -t ."])
def test_a_slow_test_does_not_run_first_for_its_file_alone(repository, runner):
    project = repository(FILES | {SOURCE: GOOD})
    project.commit({TESTS: f"ROOT = {str(project.root)!r}\n{SLOW_TEST}".replace("test_slow", "test_00")})
    assert project.check({SOURCE: GOOD.replace(" EUR", ' " + "EUR')}, "--test", f"python -m {runner}").code == GREEN
    assert len(whole_runs(project)) == 1


def test_only_some_of_very_many_new_tests_run_first(slow):
    many = SUITE + "\nfor number in range(200):\n    setattr(Till, f'test_{number}', lambda self: None)\n"
    done = slow.check({SOURCE: WRONG, TESTS: many})
    assert done.code == RED
    assert "101 passed, 1 failed" in done.json["evidence"][0]


def test_a_new_test_that_makes_a_later_old_one_pass_is_still_found_out(slow):
    source = GOOD.replace("price * quantity", "price * quantity * RATE") + "RATE = 2\n"
    helps = "\n    def test_prepare(self):\n        till.RATE = 1\n"
    done = slow.check({SOURCE: source, TESTS: SUITE + helps})
    assert done.code == NEEDS_YOU
    assert done.rules == {"test-changed"}


@pytest.mark.parametrize(
    "tests",
    [
        {TESTS: SUITE.replace("import till", "import rates, till")},
        {"tests/test_a.py": "import till\n\n\ndef test_a():\n    till.use(1)\n"},
    ],
    ids=["an added import", "a new test file"],
)
def test_python_tests_share_a_process_so_all_old_ones_run_again(sound, tests):
    source = GOOD.replace("quantity for", "quantity * RATE[0] for") + "RATE = [2]\nuse = lambda n: RATE.insert(0, n)\n"
    change = {SOURCE: source, "rates.py": "import till\n\ntill.use(1)\n"} | tests
    assert sound.check(change, "--test=python -m pytest", "--proof=off").rules == {"test-changed"}


@pytest.mark.parametrize(
    ("imported", "added"),
    [
        (
            "from shared import Sums\nclass Till(Sums, unittest.TestCase):\n    a = 1\n",
            "    def test_sum(self): pass\n",
        ),
        ("from shared import *\n", "def test_alone(): pass\n"),
        (
            "import till\nclass Sums:\n    def test_sum(self): assert till.total([(2, 3)]) == 6\n"
            "class Till(Sums, unittest.TestCase):\n    a = 1\n",
            "    def test_sum(self): pass\n",
        ),
    ],
    ids=["a method that is inherited", "a function that is imported", "a method from the same file"],
)
def test_an_added_test_that_hides_an_old_one_is_found_out(sound, imported, added):
    check = "assert till.total([(2, 3)]) == 6\n"
    shared = f"import till\nclass Sums:\n    def test_sum(self): {check}def test_alone(): {check}"
    sound.commit({"shared.py": shared, TESTS: f"import unittest\n{imported}"})
    done = sound.check({SOURCE: WRONG, TESTS: sound.read(TESTS) + added}, "--test=python -m pytest", "--proof=off")
    assert done.code == NEEDS_YOU
    assert "test-changed" in done.rules

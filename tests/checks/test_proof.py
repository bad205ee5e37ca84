"""What a gap in the proof costs, and what the line about green says."""

import time

import pytest

from kit.project import GREEN, NEEDS_YOU
from kit.till import APPROVE, FILES, FIX, GOOD, SOURCE, SUITE, TESTS

DISCOUNT = """

def discount(cents, percent):
    if percent > 100:
        raise ValueError("more than all")
    return cents - cents * percent // 100
"""
DOUBLE = "\n\ndef double(cents):\n    return cents * 2\n"


def adding(source, *assertions):
    tests = "".join(f"\n    def test_new{number}(self):\n        {line}\n" for number, line in enumerate(assertions))
    return {"write": {SOURCE: GOOD + source, TESTS: SUITE + tests}}


UNTESTED = adding(DISCOUNT)
HALF_TESTED = adding(DISCOUNT, "assert till.discount(2000, 10) == 1800")
BESIDE_TESTED = adding(DISCOUNT + DOUBLE, "assert till.double(3) == 6")
WEAKLY_TESTED = adding(DOUBLE, "assert till.double(3)")
PARTLY_CHECKED = adding(DISCOUNT, "assert till.discount(2000, 10)")


@pytest.fixture
def sound(repository):
    return repository(FILES | {SOURCE: GOOD})


@pytest.mark.parametrize(
    ("work", "rule", "rounds", "code", "strict"),
    [
        (UNTESTED, "untested-lines", 2, NEEDS_YOU, NEEDS_YOU),
        (BESIDE_TESTED, "untested-lines", 2, GREEN, NEEDS_YOU),
        (HALF_TESTED, "untested-lines", 1, GREEN, NEEDS_YOU),
        (WEAKLY_TESTED, "weak-test", 2, GREEN, NEEDS_YOU),
        (PARTLY_CHECKED, "weak-test", 1, GREEN, None),
    ],
)
def test_each_row_of_the_table(sound, work, rule, rounds, code, strict):
    done = sound.run(work, flags=["--max-rounds=4", "--branch"])
    assert (done.json["rounds"], done.code) == (rounds, code)
    assert done.finding(rule)["path"] == SOURCE
    by_hand = sound.check(work["write"])
    assert by_hand.code == GREEN
    assert by_hand.json["proof"]["mutants"] is None
    assert (rule in sound.check({}, "--proof=strict").rules) == bool(strict)


def test_with_proof_off_nothing_is_measured_and_it_says_so(sound):
    done = sound.run(UNTESTED, flags=["--proof=off"])
    assert done.code == GREEN
    assert set(done.json["proof"].values()) == {None, "2 tests passed; which changed lines they ran is not known"}
    assert any("--proof off" in line for line in done.json["not_checked"])


def test_all_gaps_share_one_round_and_none_is_taken_when_none_is_left(sound):
    assert sound.run(UNTESTED, WEAKLY_TESTED, HALF_TESTED, flags=["--branch"]).json["rounds"] == 2
    assert sound.run(WEAKLY_TESTED, flags=["--branch"]).code == GREEN


def test_a_reported_gap_reaches_the_reviewer_and_rides_along(sound):
    remark = {"path": SOURCE, "line": 10, "quote": "if percent > 100:", "severity": "major"}
    review = [{"findings": [remark | {"what": "No.", "why": "So.", "fix": "Thus."}]}, APPROVE]
    sound.run(HALF_TESTED, HALF_TESTED, review=review)
    assert "No test runs 1 changed line of discount()" in sound.briefs("review")[0]
    assert '11: raise ValueError("more than all")' in sound.briefs()[1]


@pytest.mark.fast
def test_one_line_says_what_green_means_and_no_mutant_lands(sound):
    done = sound.run(PARTLY_CHECKED)
    line = (
        "3 tests passed; 1 new one fails without the change; tests ran 2 of 3 changed lines and caught 1 of 2 mutants"
    )
    numbers = {"lines": 3, "lines_run": 2, "mutants": 2, "mutants_caught": 1}
    assert done.json["proof"] == numbers | {"summary": line, "figures": line}
    assert sound.git("log", "-1", "--format=%(trailers:key=Dietrich-Proof,valueonly,unfold)").strip() == line
    assert line in sound.dietrich("show").out
    assert "12 as mutated: return cents + cents * percent // 100" in done.finding("weak-test")["detail"]
    assert sound.read(SOURCE) == PARTLY_CHECKED["write"][SOURCE]
    assert "tests ran 2 of 3" in sound.dietrich("check", "HEAD", "--format=markdown").out


def test_a_mutant_runs_only_the_tests_that_reach_its_line(buggy):
    slow = f"import time\n{SUITE}\n    def test_slow(self):\n        open('{buggy.root}/ran', 'a').write('x')\n"
    buggy.commit({TESTS: f"{slow}        time.sleep(1.1)\n"})
    assert buggy.run(FIX).json["proof"]["mutants_caught"] == 1
    assert (buggy.root / "ran").read_text() == "xx"


def test_an_endless_loop_is_caught_and_the_time_is_kept(sound):
    loops = "".join(f"\n\ndef count{n}(a):\n    while a:\n        a -= 1\n    return a\n" for n in range(9))
    started = time.monotonic()
    done = sound.run(adding(loops, *(f"assert till.count{n}(2) == 0" for n in range(9))))
    assert 0 < done.json["proof"]["mutants_caught"] == done.json["proof"]["mutants"] < 9
    assert any("their tests need more time" in line for line in done.json["not_checked"])
    assert time.monotonic() - started < 30


def test_a_mutant_cannot_delete_the_users_file(sound):
    sound.write({"../mine": "kept"})
    source = "\n\ndef tidy(file, keep):\n    if keep == 0:\n        file.unlink()\n"
    call = f"till.tidy(__import__('pathlib').Path('{sound.root}/mine'), 1)"
    assert sound.run(adding(source, call), flags=["--no-sandbox"]).json["proof"]["mutants"] == 1
    assert sound.read("../mine") == "kept"

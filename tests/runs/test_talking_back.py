"""The user corrects a run: by `amend`, by wider boundaries or by other settings."""

import pytest

from dietrich.brief import labels
from kit.project import GREEN, INCONCLUSIVE, NEEDS_YOU, RED, WRONG_CALL
from kit.till import APPROVE, BOTCH, FIX, GOOD, PLAN, SOURCE, SUITE, TASK, TESTS

SWAP = {"write": {SOURCE: GOOD.replace("price * quantity", "quantity * price")}}
WITH_README = {"write": {SOURCE: GOOD, "README.md": "# The till\n"}}


class TestAmend:
    @pytest.mark.fast
    def test_it_has_the_options_the_contract_and_the_diff(self, buggy):
        says = {"say": "Swapped.\nCOMMIT: Put the quantity first\nWHY: It reads like the receipt."}
        first = buggy.run(FIX, SWAP | says, plan=[{"say": PLAN}], flags=["--branch", "--only", SOURCE]).json
        done = buggy.dietrich("amend", "quantity first, please", "--json")
        assert done.json["branch"] == first["branch"]
        assert buggy.git("rev-parse", f"{first['branch']}^") == first["commit"]
        assert buggy.head == buggy.base
        for expected in (TASK, "Keep the signature", f"nothing outside {SOURCE}", "+    return sum(price * quantity"):
            assert expected in buggy.briefs()[1]
        message = buggy.git("log", "-1", "--format=%B", first["branch"])
        assert message.startswith("Put the quantity first\n\nIt reads like the receipt.\n\nDietrich-Run")
        assert done.json["account"] == "Swapped."

    def test_it_may_change_what_the_runs_own_tests_expect(self, buggy):
        test = "import unittest\n\nimport till\n\n\nclass Count(unittest.TestCase):\n    def test_count(self):\n"

        def named(name):
            source = f"{GOOD}\n\ndef {name}(items):\n    return len(items)\n"
            return {"write": {SOURCE: source, "tests/test_count.py": f"{test}        assert till.{name}([1]) == 1\n"}}

        agrees = APPROVE | {"also": {"agreed_test_changes": ["tests.test_count.Count.test_count"]}}
        buggy.run(named("count"), named("pieces"), review=[APPROVE, agrees])
        assert buggy.dietrich("amend", "good, but rename that").code == GREEN
        assert "test_label" not in buggy.briefs()[1].partition("Test changes:")[2].partition("\n\n")[0]

    @pytest.mark.parametrize(
        "move",
        [
            "git commit -q --allow-empty -m Mine",
            "git commit -q --amend --date=2001-01-01T00:00 --no-edit",
            "git switch -qc elsewhere",
        ],
    )
    def test_it_builds_on_a_branch_that_has_moved(self, buggy, move):
        buggy.run(FIX, SWAP)
        buggy.must("sh", "-c", move)
        buggy.base = buggy.head
        assert buggy.landed(buggy.dietrich("amend", "quantity first", "--json")) == [SOURCE]

    @pytest.mark.parametrize(
        ("first", "then", "words", "cause"),
        [
            (FIX, "dietrich undo", "swap them", "was undone"),
            (FIX, "git reset -q --hard HEAD^", "swap them", "no longer on main"),
            (FIX, "true", " ", "is empty"),
            (BOTCH, "true", "swap them", "dietrich resume"),
        ],
    )
    def test_it_refuses_with_a_remedy(self, buggy, first, then, words, cause):
        buggy.run(first)
        buggy.must("sh", "-c", then)
        done = buggy.dietrich("amend", words)
        assert done.code == WRONG_CALL
        assert cause in done.err
        assert len(buggy.dietrich("status", "--json").json["runs"]) == 1


class TestBoundaries:
    def test_the_planners_can_be_widened_without_another_round(self, buggy):
        assert buggy.refused(buggy.run(WITH_README, plan=[{"say": PLAN}]), NEEDS_YOU) == {"out-of-bounds"}
        assert buggy.landed(buggy.dietrich("resume", "--allow", "*.md", "--json")) == ["README.md", SOURCE]
        assert len(buggy.briefs()) == 1

    def test_they_can_be_widened_while_the_agent_works(self, buggy):
        child = buggy.start(*buggy.run_words(WITH_README | {"sh": buggy.hold}, plan=[{"say": PLAN}]))
        buggy.await_hold()
        buggy.dietrich("steer", "--allow", "README.md")
        buggy.release()
        child.communicate()
        assert child.returncode == GREEN

    def test_the_users_own_are_red(self, buggy):
        done = buggy.run(WITH_README, task=f"{TASK}\nBoundaries: {SOURCE}", plan=[{"say": PLAN}])
        assert buggy.refused(done, RED) == {"out-of-bounds"}


def test_resume_takes_the_settings_file_as_it_is_now_but_keeps_the_flags(buggy):
    buggy.write({".dietrich.toml": "test = 'no-such-runner'\nsignoff = false\n"})
    buggy.env["DIETRICH_ONLY"] = SOURCE
    assert buggy.run(FIX, flags=["--signoff"]).code == INCONCLUSIVE
    del buggy.env["DIETRICH_ONLY"]
    buggy.write({".dietrich.toml": "signoff = false\n"})
    assert buggy.landed(buggy.dietrich("resume", "--json")) == [SOURCE]
    assert "Signed-off-by" in buggy.git("log", "-1")
    assert f"nothing outside {SOURCE}" in buggy.briefs()[0]


WORKFLOW = {".github/workflows/test.yml": "on: push\n"}
DOLLARS = {SOURCE: GOOD.replace("EUR", "USD"), TESTS: SUITE.replace("EUR", "USD")}


def planning(*kinds):
    return {"plan": [{"say": PLAN | {"boundaries": ["**"], "may_change": kinds}}]}


@pytest.mark.parametrize(
    ("options", "files", "rounds"),
    [
        (planning("ci"), WORKFLOW, 1),
        (planning("tests"), WORKFLOW, 2),
        ({"task": "update the CI workflow's badge"}, WORKFLOW, 2),
        (planning("tests"), DOLLARS, 1),
        (planning(), DOLLARS, 2),
        ({"task": "use the American currency, also in test_till.py"}, DOLLARS, 1),
        ({"task": "use the American currency\nTest changes: test_label"}, DOLLARS, 1),
        ({"task": "change label() so that the tests pass"}, DOLLARS, 2),
    ],
)
def test_what_the_task_asks_for_goes_to_the_user_and_not_back(buggy, options, files, rounds):
    buggy.commit(FIX["write"])
    assert buggy.run({"write": files}, flags=["--max-rounds=3"], **options).code == NEEDS_YOU
    assert len(buggy.briefs()) == rounds


def test_what_the_task_asks_for_does_not_ride_along_with_a_red_verdict(buggy):
    buggy.run({"write": BOTCH["write"] | WORKFLOW}, FIX, **planning("ci"))
    assert "protected path" not in buggy.briefs()[1]


@pytest.mark.parametrize(
    ("task", "fields"),
    [
        ("Too low\n\n### Evidence\n\n`make clean`\n\n### Files\n\ninvoice.pdf", {}),
        ("Too low\n\n## Proof\nA photo\n## Scope\nshop/", {}),
        ("**Steps to reproduce**\nBuy two\n\n**Files:** a.pdf\n### Verification\n`make clean`", {}),
        ("Expected behaviour: 850\nEvidence: `make clean`\nBoundaries: shop/", {"boundaries": ["shop/"]}),
        ("## Outcome\nIt is right\n## Files\nshop/", {"outcome": ["It is right"], "boundaries": ["shop/"]}),
    ],
)
def test_the_headings_of_a_bug_report_are_no_contract(task, fields):
    assert labels.read(task).fields == fields


@pytest.mark.parametrize("flags", [["--task", "Count every piece"], []])
def test_a_reviewer_is_told_what_the_change_is_for(buggy, flags):
    buggy.commit(FIX["write"], "Multiply" if flags else "Count every piece")
    buggy.dietrich("review", "HEAD", *buggy.cast(review=[APPROVE]), *flags)
    assert "Count every piece" in buggy.briefs("review")[0]

"""What a reviewer's test shows, and how a proved finding ends in a fix, a kept test and a true commit message."""

import shlex

import pytest

from kit.project import GREEN, NEEDS_YOU, RED, WRONG_CALL
from kit.till import APPROVE, FIX, GOOD, NOTE, PLAN, REMARK, SOURCE, SUITE, TESTS, TWO_STEPS

PROOF = "tests/test_refund.py"
GUARDED = GOOD.replace("* quantity", "* max(quantity, 0)")
MEND = {"write": {SOURCE: GUARDED}}
NO_REFUND = "self.assertEqual(till.total([(5, -1)]), 0)"
OLD_FAULT = "self.assertEqual(till.label(-50), '-0.50 EUR')"


def remark(assertion=NO_REFUND, path=PROOF, **changes):
    content = f"import unittest\n\nimport till\n\n\nclass Refund(unittest.TestCase):\n    def test_refund(self):\n        {assertion}\n"
    return REMARK | {"test": {"path": path, "content": content, "input": "total([(5, -1)])", "expected": "0"}} | changes


def finds(*remarks, **also):
    return {"findings": list(remarks), "also": also}


@pytest.fixture
def regressed(sound):
    """The uncommitted change drops a guard that no test covers."""
    sound.commit({SOURCE: GUARDED})
    sound.write({SOURCE: GOOD})
    return sound


def review(project, *steps, flags=("--exec", "--json")):
    return project.dietrich("review", *project.cast(review=steps), *flags)


@pytest.mark.fast
def test_a_proved_finding_shows_the_input_and_both_results(regressed):
    done = review(regressed, finds(remark()), flags=["--exec"])
    assert done.code == RED
    assert "This worked before the change." in done.out
    assert "Input: total([(5, -1)])" in done.out
    assert "Before: 0 (the test passes)" in done.out
    assert "Now: AssertionError: -5 != 0" in done.out


def test_a_fault_of_the_base_is_listed_apart_with_a_command_that_queues_it(regressed):
    done = review(regressed, finds(remark(OLD_FAULT, what="It's wrong; $(touch hit)")), flags=["--exec"])
    assert done.code == GREEN
    assert "Faults from before this change" in done.out
    command = done.out.partition("To queue it: ")[2].partition("\n")[0]
    assert shlex.split(command)[:3] == ["dietrich", "board", "add"]
    regressed.must("sh", "-c", command)
    assert "It's wrong" in regressed.dietrich("status").out
    assert not (regressed.path / "hit").exists()


@pytest.mark.parametrize(("is_the_task", "code"), [(True, RED), (False, GREEN), (None, RED)])
def test_a_fault_of_the_base_counts_if_the_task_was_to_fix_it(regressed, is_the_task, code):
    step = finds(remark(OLD_FAULT, is_the_task=is_the_task))
    assert review(regressed, step, flags=["--exec", "--task", "Fix negative amounts"]).code == code


def test_the_same_fault_in_another_file_is_proved_with_no_repair(regressed):
    regressed.commit({SOURCE: GUARDED, "refunds.py": "def amount(cents):\n    return cents\n"})
    regressed.write({SOURCE: GOOD})
    found = remark("self.assertEqual(refunds.amount(-5), 0)", is_the_task=True)
    found["test"]["content"] = found["test"]["content"].replace("import till", "import refunds")
    done = review(regressed, finds(found), flags=["--exec", "--json", "--task", "Forbid negative amounts"])
    assert done.finding("review")["grade"] == "A"
    assert len(regressed.briefs("review")) == 1


def test_a_fault_of_the_base_costs_a_run_no_round(buggy):
    done = buggy.run(FIX, MEND, review=[finds(remark(OLD_FAULT, is_the_task=False))])
    assert buggy.landed(done) == [SOURCE]
    assert done.finding("review")["shown"]["is_old"]
    assert len(buggy.briefs()) == 1


@pytest.mark.parametrize(
    ("severity", "is_the_task", "rounds"), [("minor", False, 1), ("minor", True, 2), ("major", False, 2)]
)
def test_a_result_that_was_wrong_in_another_way_is_old_only_if_it_is_minor_and_not_the_task(
    buggy, severity, is_the_task, rounds
):
    done = buggy.run(FIX, MEND, review=[finds(remark(severity=severity, is_the_task=is_the_task)), APPROVE])
    assert done.code == GREEN
    assert len(buggy.briefs()) == rounds
    assert [finding["shown"]["is_old"] for finding in done.json["findings"] if finding["shown"]] == [True] * (
        rounds == 1
    )


def test_a_fault_of_the_base_that_a_later_round_fixes_is_no_longer_listed(buggy):
    signed = GUARDED.replace('    return f"', '    if cents < 0:\n        return "-" + label(-cents)\n    return f"')
    both = finds(remark(OLD_FAULT, "tests/test_label.py", is_the_task=False, what="The sign is lost."), remark())
    done = buggy.run(FIX, {"write": {SOURCE: signed}}, review=[both, APPROVE], flags=["--proof", "off"])
    assert done.code == GREEN
    assert done.json["findings"] == []


def test_a_faulty_test_gets_its_output_and_one_repair(regressed):
    done = review(regressed, finds(remark("till.totl([])")), finds(remark()))
    assert done.finding("review")["grade"] == "A"
    assert "has no attribute 'totl'" in regressed.briefs("review")[1]


def test_a_test_that_stays_faulty_leaves_the_finding_as_it_was(regressed):
    done = review(regressed, finds(remark("till.totl([])")), finds(remark("till.total()")))
    assert done.code == RED
    assert done.finding("review")["grade"] == "B"
    assert len(regressed.briefs("review")) == 2


def test_no_repair_is_paid_for_where_no_test_can_start(regressed):
    done = review(regressed, finds(remark()), flags=["--exec", "--json", "--test", "echo broken; exit 2"])
    assert "fails without the test too" in done.finding("review")["detail"]
    assert len(regressed.briefs("review")) == 1


def test_an_endless_loop_is_proved_where_the_base_ends(regressed):
    regressed.write({SOURCE: GOOD.replace("    return sum", "    while not items:\n        pass\n    return sum")})
    regressed.env["DIETRICH_TEST_TIMEOUT"] = "4"
    shown = review(regressed, finds(remark("till.total([])"))).finding("review")["shown"]
    assert shown["worked_before"]
    assert "does not end" in shown["now"]


@pytest.mark.parametrize(
    ("replacement", "passes"),
    [
        (GUARDED.split("\n")[1], True),
        ("    return sum(quantity * price for price, quantity in items)", False),
        ("    return 0", False),
    ],
    ids=["right", "the proof fails", "an old test fails"],
)
def test_a_suggestion_is_checked_only_if_the_proof_and_the_old_tests_pass(regressed, replacement, passes):
    assert review(regressed, finds(remark(replacement=replacement))).finding("review")["replacement_passes"] is passes


def test_a_suggestion_for_a_line_that_no_test_reaches_is_not_checked(sound):
    sound.write({SOURCE: GOOD + "\n\ndef twice(cents):\n    return cents + cents\n"})
    unreached = REMARK | {"quote": "return cents + cents", "replacement": "return 2 * cents", "what": "unreached"}
    reached = REMARK | {"replacement": "return sum(p * q for p, q in items)", "what": "reached"}
    findings = review(sound, finds(unreached, reached)).json["findings"]
    assert {found["what"]: found["replacement_passes"] for found in findings} == {"unreached": None, "reached": True}


@pytest.mark.fast
def test_the_proof_is_committed_with_the_fix_though_the_planner_did_not_foresee_it(buggy):
    plan = [{"say": PLAN | {"boundaries": [SOURCE]}}]
    done = buggy.run(FIX, MEND, plan=plan, review=[finds(remark()), APPROVE])
    assert buggy.landed(done) == [PROOF, SOURCE]
    assert NO_REFUND in buggy.briefs()[1]
    assert f"=== {PROOF}" in buggy.briefs("review")[1]


def test_the_users_own_boundaries_keep_the_proof_out(buggy):
    done = buggy.run(FIX, MEND, flags=["--only", SOURCE], review=[finds(remark()), APPROVE])
    assert buggy.landed(done) == [SOURCE]


def test_a_proof_that_the_agent_has_placed_itself_is_not_added_twice(buggy):
    own = {"write": {SOURCE: GUARDED, TESTS: SUITE + f"\n    def test_refund(self):\n        {NO_REFUND}\n"}}
    assert buggy.landed(buggy.run(FIX, own, review=[finds(remark()), APPROVE])) == [TESTS, SOURCE]


def test_a_proof_that_the_agent_has_weakened_still_blocks(buggy):
    weakened = {"write": {PROOF: remark(NO_REFUND.replace(", 0)", ", -5)"))["test"]["content"]}}
    done = buggy.run(FIX, weakened, review=[finds(remark()), APPROVE])
    assert buggy.refused(done, NEEDS_YOU) == {"review"}


def test_a_proof_can_be_added_to_a_file_that_exists(buggy):
    appended = remark(path=TESTS)
    appended["test"]["content"] = appended["test"]["content"].partition("\n\n\n")[2]
    assert buggy.landed(buggy.run(FIX, MEND, review=[finds(appended), APPROVE])) == [TESTS, SOURCE]
    assert buggy.read(TESTS) == f"{SUITE}\n\n{appended['test']['content']}"


@pytest.mark.parametrize("answer", ["I left it.", "DISPUTED: refunds are wanted"])
def test_a_minor_proved_finding_goes_back_once_and_then_lands_without_its_test(buggy, answer):
    done = buggy.run(FIX, {"say": answer}, MEND, review=[finds(remark(severity="minor"))])
    assert buggy.landed(done) == [SOURCE]
    assert len(buggy.briefs()) == 2
    assert len(buggy.briefs("review")) == 1
    assert "Verdict: green: The agent gets another round all the same. A negative quantity" in done.err


def test_amend_gets_the_open_findings_and_keeps_the_test_of_one_that_it_fixes(buggy):
    buggy.run(FIX, review=[finds(remark(severity="minor"))])
    buggy.base = buggy.head
    done = buggy.dietrich("amend", "fix what the reviewer found", *buggy.cast(work=[MEND], review=[APPROVE]), "--json")
    assert NO_REFUND in buggy.briefs()[1]
    assert buggy.landed(done) == [PROOF, SOURCE]


@pytest.mark.parametrize(("work", "code"), [(MEND, GREEN), (NOTE, NEEDS_YOU)])
def test_review_fix_holds_the_agent_to_the_proof(regressed, work, code):
    regressed.commit({})
    cast = regressed.cast(review=[finds(remark()), APPROVE], work=[work])
    done = regressed.dietrich("review", "HEAD", "--exec", "--fix", "--planner=none", "--max-rounds=1", "--json", *cast)
    assert done.code == code
    assert NO_REFUND in regressed.briefs()[0]
    assert (regressed.path / PROOF).exists() == (code == GREEN)


def test_no_reviewer_is_called_on_edits_that_leave_nothing_to_read(buggy):
    buggy.commit({".dietrich.toml": 'review-ignore = ["README.md"]\n'})
    done = buggy.run(FIX, NOTE, review=[finds(REMARK), APPROVE])
    assert buggy.refused(done, NEEDS_YOU) == {"review"}
    assert len(buggy.briefs("review")) == 1


@pytest.mark.parametrize(("setting", "grade"), [("", "A"), ("sandbox = false\n", "B")])
def test_a_hook_proves_a_finding_only_in_the_sandbox(sound, tmp_path_factory, setting, grade):
    canary = tmp_path_factory.mktemp("outside") / "written"
    test = f"__import__('os').system('touch {canary}'); {NO_REFUND}"
    command = sound.cast(review=[finds(remark(test))])[1]
    sound.commit({SOURCE: GUARDED, ".dietrich.toml": f"{setting}agent-command = {command!r}\n[hook]\nreview = true\n"})
    sound.write({SOURCE: GOOD})
    sound.git("add", "-A")
    assert f"grade {grade}" in sound.dietrich("hook", "run", "pre-commit").err
    assert not canary.exists()


def test_the_reason_for_a_dismissal_reaches_later_reviews(regressed):
    fingerprint = review(regressed, finds(REMARK), flags=["--json"]).finding("review")["fingerprint"]
    assert regressed.dietrich("dismiss", fingerprint, fingerprint[:-1] + "12").code == WRONG_CALL
    regressed.must("dietrich", "dismiss", fingerprint, "We allow", "refunds")
    review(regressed, APPROVE)
    assert f"{SOURCE}: {REMARK['what']} The reason: We allow refunds" in regressed.briefs("review")[1]
    regressed.must("dietrich", "dismiss", fingerprint, "--undo")
    regressed.write({"README.md": "Sums.\n"})
    review(regressed, APPROVE)
    assert "We allow refunds" not in regressed.briefs("review")[2]


def test_the_reviewer_and_the_planner_get_the_guide_and_the_reviewer_an_example(buggy):
    buggy.commit({".github/CONTRIBUTING.md": "Every change has a changelog entry.\n"})
    buggy.run(FIX, plan=[{"say": PLAN}], review=[APPROVE])
    assert "Every change has a changelog entry." in buggy.briefs("plan")[0]
    assert "Every change has a changelog entry." in buggy.briefs("review")[0]
    assert f"This is the start of {TESTS}:\n```\n{SUITE}```" in buggy.briefs("review")[0]


def test_the_example_may_be_a_test_that_only_its_folder_marks(repository):
    project = repository({"lib/parse.js": "", "test/other.js": "assert(2);\n", "test/parse.js": "assert(1);\n"})
    project.write({"lib/parse.js": "1;\n"})
    review(project, APPROVE, flags=[])
    assert "This is the start of test/parse.js. Beside it lie test/other.js" in project.briefs("review")[0]


@pytest.mark.parametrize(
    ("agent", "reviewer", "message"),
    [
        ("", {}, "Multiply\n\nIt added."),
        ("COMMIT: Multiply and guard", {}, "Multiply and guard\n\nIt added."),
        ("COMMIT: Guard\nWHY: It refunded.", {"subject": "Fix totals"}, "Fix totals\n\nIt refunded."),
    ],
)
def test_the_last_to_see_the_change_writes_its_message(buggy, agent, reviewer, message):
    plan = [{"say": PLAN | {"subject": "Multiply", "why": "It added."}}]
    buggy.run(FIX, MEND | {"say": agent}, plan=plan, review=[finds(REMARK), finds(**reviewer)])
    assert "Multiply\n\nIt added." in buggy.briefs("review")[0]
    assert buggy.git("log", "-1", "--format=%B").startswith(f"{message}\n\nDietrich-Run")


def test_the_verdict_keeps_what_the_agent_said_in_each_round(buggy):
    first = FIX | {"say": "I assumed whole cents."}
    done = buggy.run(first, MEND | {"say": "I added a guard."}, review=[finds(REMARK), APPROVE])
    assert done.json["account"] == "I assumed whole cents.\n\nIn a later round: I added a guard."


def test_no_local_path_or_free_text_is_in_a_trailer(buggy):
    work = NOTE | {"say": f"WHY: {buggy.path}/README.md said nothing."}
    buggy.run(work, flags=["--allow-known-failures"])
    message = buggy.git("log", "-1", "--format=%B")
    assert "README.md said nothing." in message
    assert str(buggy.root) not in message
    assert "test_quantity" in message
    assert "test_quantity" not in buggy.git("log", "-1", "--format=%(trailers)")


def test_a_note_that_an_earlier_step_made_untrue_is_dropped(buggy):
    notes = [f"{SOURCE} ignores the quantity.", "The README is in English."]
    buggy.run(FIX, NOTE, plan=[{"say": TWO_STEPS | {"notes": notes}}])
    first, second = buggy.briefs()
    assert notes[0] in first
    assert notes[0] not in second
    assert notes[1] in second


def test_a_new_lesson_replaces_the_one_that_it_contradicts_but_nothing_of_the_users(buggy):
    buggy.must("dietrich", "memory", "add", "Prices are in cents.")
    first = buggy.run(FIX | {"say": "LESSON: Run make test."}).json["run"]
    buggy.run(NOTE | {"say": f"LESSON: Run make check.\nREPLACES: ({first}) and Prices are in cents."})
    memory = buggy.dietrich("memory", "show").out
    assert "Run make check." in memory
    assert "Run make test." not in memory
    assert "Prices are in cents." in memory

"""A task prints few lines, and `--verbose` and `show` have the rest."""

from kit.project import GREEN, RED
from kit.till import APPROVE, BOTCH, FIX, GOOD, NOTE, PLAN, REMARK, SOURCE, SUITE, TESTS, TWO_STEPS, WRONG

CHATTER = "for i in $(seq 50); do echo working on $i >&2; done"
WARNINGS = ["Stored invoices will differ.", "Old reports stay wrong.", "Nobody has checked the taxes."]


def run(project, *work, **options):
    return project.dietrich(*project.run_words(*work, **options))


def wrong_in_way(number):
    return {"write": {SOURCE: GOOD.replace("price * quantity", f"price + {number}")}}


def test_a_green_task_after_five_rounds_with_much_to_say(buggy):
    buggy.write({"draft.txt": "mine\n"})
    last = {
        "write": {SOURCE: GOOD, **{f"notes/{n}.md": "x\n" for n in range(20)}},
        "sh": CHATTER,
        "say": "One.\nTwo.\nThree.",
    }
    plan = PLAN | {"warnings": WARNINGS, "boundaries": ["**"], "remark": "Well."}
    remarks = [REMARK | {"severity": "minor", "what": f"Remark {n}."} for n in range(3)]
    done = run(buggy, *map(wrong_in_way, range(4)), last, plan=[{"say": plan}], review=[{"findings": remarks}])
    assert done.code == GREEN
    assert len(done.said.splitlines()) <= 15
    assert [done.said.count(warning) for warning in WARNINGS] == [1, 1, 1]
    assert "is not part of this run" in done.err
    assert "Remark 0." in done.out
    assert "was chosen because" not in done.said
    assert "was chosen because" in buggy.dietrich("show").out


def test_further_rounds_add_no_lines(buggy):
    faults = [{"write": {SOURCE: GOOD, f"broken{n}.json": "{", f"broken{n - 1}.json": None}} for n in range(6)]
    done = run(buggy, *faults, {"write": {"broken5.json": None}})
    assert done.code == GREEN
    assert done.err.count("Verdict: red") == 3


def test_a_further_step_adds_at_most_three_lines(buggy):
    three = TWO_STEPS | {"then": [*TWO_STEPS["then"], PLAN | {"outcome": "There is news", "boundaries": ["NEWS.md"]}]}
    work = [FIX | {"say": "Fixed."}, NOTE | {"say": "Explained."}, {"write": {"NEWS.md": "News.\n"}, "say": "Told."}]
    several = run(buggy, *work, plan=[{"say": three}], review=[APPROVE])
    assert several.code == GREEN
    lines = [line for line in several.said.splitlines() if "README explains" in line or "Explained." in line]
    assert len(lines) == 3
    assert "Changed    In step 3: NEWS.md +1 -0" in several.out
    assert len(several.said.splitlines()) <= 15 + 2 * 3


def test_a_red_task_with_many_faults_after_five_rounds(buggy):
    failing = "".join(f"\n    def test_{n}(self):\n        raise KeyError('a\\n' * 30 + '{n}')\n" for n in range(12))
    faults = {SOURCE: WRONG, TESTS: SUITE + failing, **{f"broken{n}.json": "{" for n in range(8)}}
    done = run(buggy, *map(wrong_in_way, range(4)), {"write": faults, "sh": CHATTER, "say": "One.\nTwo."})
    assert done.code == RED
    assert len(done.said.splitlines()) <= 30
    assert "more finding" in done.out
    assert "broken7.json" in buggy.dietrich("show").out


def test_the_cause_of_a_red_task_is_explained(buggy):
    done = run(buggy, BOTCH)
    assert "AssertionError" in done.out
    assert "Fix: " in done.out


def test_verbose_says_why_each_command_runs(sound):
    test = "\n    def test_none(self):\n        self.assertEqual(till.count([]), 0)\n"
    work = {"write": {SOURCE: GOOD + "\n\ndef count(items):\n    return len(items)\n", TESTS: SUITE + test}}
    done = run(sound, work, flags=["--verbose"])
    assert done.code == GREEN
    commands = [line.strip() for line in done.err.splitlines() if line.startswith("    make test")]
    assert {"make test (the old tests on the new source)", "make test (the new tests on the old source)"} < {*commands}
    assert len(set(commands)) == len(commands)
    assert "was chosen because" in done.out

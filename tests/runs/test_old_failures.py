"""What was wrong before the change is not its fault. What the change makes worse blocks."""

import json
import sys

import pytest

from dietrich.judge.review import with_consent_to_repair
from dietrich.model.result import needs_internet, varies_alike
from dietrich.model.verdict import Finding, Review, Verdict
from kit.project import GREEN, INCONCLUSIVE, NEEDS_YOU, RED
from kit.till import APPROVE, BOTCH, FIX, GOOD, NOTE, PLAN, SOURCE, SUITE, TESTS, TWO_STEPS, WRONG

OLD = "tests.test_old.Old.test_rounding"
OLD_FILE = "tests/test_old.py"
SETS_ASIDE = PLAN | {"unrelated_failures": [OLD]}
SMOKE = {"smoke.py": "import till\n\nassert till.label(5) == '0.05 EUR'\n"}
BREAKS_THE_SMOKE_TEST = {SOURCE: GOOD.replace(":02", "")}
PYTHON = sys.executable
TOX = "[tox]\nskipsdist = true\n[testenv]\nallowlist_externals = *\n"
NOX = """
import nox

@nox.session(python=False)
def tests(session):
    session.run("python", "-m", "unittest")
    session.run("python", "smoke.py")
"""
WITHOUT_ITS_TEST = {SOURCE: WRONG, TESTS: SUITE.partition("\n    def test_quantity")[0]}


def says(*answers):
    return [{"say": answer} for answer in answers]


def failing_with(statement):
    head = "import time\nimport unittest\n\n\nclass Old(unittest.TestCase):\n    def test_rounding(self):\n"
    return {OLD_FILE: f"{head}        {statement}\n"}


@pytest.fixture
def spotted(buggy):
    buggy.commit(failing_with("self.fail('half a cent is lost')"))
    return buggy


class TestSettingAside:
    def test_the_agent_hears_only_its_name_and_the_commit_names_it(self, spotted):
        done = spotted.run(FIX, BOTCH, plan=says(SETS_ASIDE), review=[APPROVE])
        assert spotted.landed(done) == [SOURCE]
        (brief,) = spotted.briefs()
        assert "half a cent" in spotted.briefs("plan")[0]
        assert f"left alone: {OLD}" in brief
        assert "half a cent" not in brief
        assert OLD in spotted.briefs("review")[0]
        assert OLD in done.json["proof"]["summary"]
        assert OLD in spotted.git("log", "-1", "--format=%B")
        assert spotted.check(NOTE["write"]).rules == {"known-failure"}  # The user has not set it aside.

    def test_a_check_that_runs_tests_is_set_aside_by_them(self, spotted):
        spotted.commit({".dietrich.toml": '[checks]\nold = "python -m unittest tests.test_old"\n'})
        assert spotted.landed(spotted.run(FIX, plan=says(SETS_ASIDE))) == [SOURCE]

    def test_it_can_be_forbidden(self, spotted):
        done = spotted.run(FIX, plan=says(SETS_ASIDE), flags=["--no-allow-known-failures"])
        assert spotted.refused(done, NEEDS_YOU) == {"known-failure"}

    def test_a_failure_that_gets_another_message_is_no_longer_set_aside(self, spotted):
        worse = {"write": {SOURCE: GOOD, **failing_with("self.fail('all is lost')")}}
        assert spotted.refused(spotted.run(worse, plan=says(SETS_ASIDE)), RED) == {"tests-fail"}

    def test_with_no_planner_it_goes_back_once_and_the_brief_names_no_flag(self, spotted):
        assert spotted.refused(spotted.run(FIX, NOTE, BOTCH), NEEDS_YOU) == {"known-failure"}
        evidence = spotted.briefs()[1].partition("## The evidence")[2]
        assert len(spotted.briefs()) == 2
        assert OLD in evidence
        assert "--allow" not in evidence

    def test_what_the_user_accepts_is_remembered_until_it_passes(self, spotted):
        spotted.run(FIX)
        assert spotted.dietrich("accept").code == GREEN
        assert spotted.check(NOTE["write"]).code == GREEN
        assert spotted.check({}, "--no-allow-known-failures").code == NEEDS_YOU
        spotted.commit(failing_with("pass"))
        assert spotted.check({"README.md": "# A till\n"}).code == GREEN
        spotted.commit(failing_with("self.fail('half a cent is lost')"))
        assert spotted.check(NOTE["write"]).rules == {"known-failure"}

    def test_the_planner_reads_an_answer_that_sets_it_aside_and_the_agent_is_not_called(self, spotted):
        spotted.run(FIX, plan=says(PLAN, {"unrelated_failures": [OLD]}))
        assert spotted.landed(spotted.dietrich("resume", "ignore it", "--json")) == [SOURCE]
        assert len(spotted.briefs()) == 1
        assert "ignore it" in spotted.briefs("plan")[1]

    def test_accept_runs_a_check_that_came_after_the_last_verdict(self, spotted):
        spotted.run(FIX, {"say": "BLOCKED: I cannot meet that."}, flags=["--max-rounds", "1"])
        spotted.must("dietrich", "subgoal", "It is documented", "--verify", "test -e NEWS.md")
        assert spotted.dietrich("resume", "--json").rules == {"blocked"}
        assert "check-fails" in spotted.refused(spotted.dietrich("accept", "--json"), RED)

    def test_a_red_base_runs_once_for_a_plan_and_accept_runs_nothing(self, spotted):
        log = spotted.root / "suites"
        counting = "import pathlib\nimport unittest\n\n\nclass Count(unittest.TestCase):\n    def test_it(self):\n"
        counting += f"        with pathlib.Path({str(log)!r}).open('a') as log:\n            log.write('x')\n"
        spotted.commit({"tests/test_count.py": counting})
        plan = TWO_STEPS | {"unrelated_failures": [OLD]}
        beyond = {"write": NOTE["write"] | {"NEWS.md": "News\n"}}
        flags = ["--max-rounds", "1", "--proof", "off"]
        assert spotted.run(FIX, beyond, plan=says(plan), flags=flags).rules == {"out-of-bounds"}
        assert log.read_text() == "xxx"  # The base, and each step's change.
        assert spotted.dietrich("accept").code == GREEN
        assert log.read_text() == "xxx"


@pytest.mark.parametrize(
    ("message", "samples", "is_old"),
    [
        ("expected 17 to equal 86", ["expected 12 to equal 86", "expected 19 to equal 86"], True),
        ("no user qwe", ["no user abc", "no user xyz"], True),
        ("expected 17 to equal 99", ["expected 12 to equal 86", "expected 19 to equal 86"], False),
        ("expected 17 to equal 86", ["expected 12 to equal 86", "expected 12 to equal 86"], False),
        ("no user qwe, and no database", ["no user abc", "no user xyz"], False),
    ],
)
def test_a_message_may_vary_only_where_it_varies_on_the_base(message, samples, is_old):
    assert varies_alike(message, samples) == is_old


def test_an_old_failure_with_the_time_in_its_message_stays_old_beside_a_changed_test(sound):
    sound.commit(failing_with("self.assertEqual(time.time_ns() % 10**9, -1)"))
    assert sound.check({TESTS: SUITE + "\n    def test_nothing(self):\n        assert not till.total([])\n"}).rules == {
        "known-failure"
    }


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("URLError: <urlopen error [Errno -3] Temporary failure in name resolution>", True),
        ("getaddrinfo ENOTFOUND api.example.org", True),
        ("getaddrinfo ENOTFOUND redis", False),
        ('could not translate host name "db" to address: Name or service not known', False),
        ("connect ECONNREFUSED 127.0.0.1:5432", False),
    ],
)
def test_the_internet_is_told_from_a_local_service(message, expected):
    assert needs_internet(message) == expected


def test_an_untouched_test_that_starts_to_fail_on_both_sides_is_not_a_changed_test(sound):
    runs = sound.root / "runs"
    late = f"print(file=(log := open({str(runs)!r}, 'a'))); self.assertTrue(log.tell() < 3, 'too slow')"
    sound.commit(failing_with(late))
    done = sound.check({SOURCE: f"{GOOD}# A remark\n", "tests/__init__.py": "# A remark\n"})
    assert done.code == GREEN
    assert done.finding("flaky")["tests"] == [OLD]


def test_a_test_that_needs_the_internet_is_not_sent_to_the_agent(buggy):
    buggy.commit(failing_with("raise OSError('[Errno -3] Temporary failure in name resolution')"))
    assert buggy.refused(buggy.run(FIX, BOTCH), NEEDS_YOU) == {"no-internet"}
    assert len(buggy.briefs()) == 1


class TestLaterSteps:
    @pytest.fixture
    def chained(self, sound):
        sound.commit(failing_with("self.fail('old')") | SMOKE)
        return sound

    @pytest.mark.parametrize(
        ("files", "command"),
        [
            ({}, "python -m unittest && python smoke.py"),
            ({"Makefile": "test: unit\n\tpython smoke.py\n\nunit:\n\t@python -m unittest\n"}, "make test"),
            ({"t.sh": "#!/bin/sh\nset -e\n# All of it.\npython -m unittest \\\n  -v\npython smoke.py\n"}, "./t.sh"),
            (
                {
                    "package.json": json.dumps(
                        {"scripts": {"posttest": "python smoke.py", "test": "python -m unittest"}}
                    )
                },
                "npm test",
            ),
        ],
        ids=["line", "make", "script", "npm"],
    )
    def test_a_step_behind_an_old_failure_is_judged(self, chained, needs, files, command):
        needs(command.split()[0] if command == "npm test" else "make")
        chained.commit(files)
        flags = "--test", command, "--allow-known-failures"
        assert chained.check(NOTE["write"], *flags).code == GREEN
        done = chained.check(BREAKS_THE_SMOKE_TEST, *flags)
        assert done.code == RED
        assert "python smoke.py" in done.finding("tests-fail")["what"]

    @pytest.mark.parametrize(
        ("files", "command"),
        [
            ({"tox.ini": f"{TOX}commands =\n  {PYTHON} -m pytest\n  {PYTHON} smoke.py\n"}, "tox -e py"),
            ({"noxfile.py": NOX, "Makefile": "test:\n\tnox\n"}, "make test"),
        ],
        ids=["tox", "nox"],
    )
    def test_a_command_of_a_task_runner_behind_an_old_failure_is_judged(self, chained, files, command):
        chained.commit(files | {".gitignore": "__pycache__/\n.tox/\n.nox/\n"})
        flags = "--test", command, "--allow-known-failures"
        assert chained.check(NOTE["write"], *flags).code == GREEN
        done = chained.check(BREAKS_THE_SMOKE_TEST, *flags)
        assert done.code == RED
        assert "smoke.py" in done.finding("tests-fail")["detail"]

    def test_one_that_cannot_be_run_apart_needs_a_person(self, chained):
        chained.commit({"t.sh": "#!/bin/sh\npython -m unittest || exit 1\npython smoke.py\n"})
        assert chained.check(BREAKS_THE_SMOKE_TEST, "--test", "./t.sh", "--allow-known-failures").rules == {
            "hidden-step"
        }


class TestPlannersCheck:
    @pytest.fixture
    def untidy(self, buggy):
        makefile = "test:\n\tpython -m unittest\nlint:\n\t@! grep -Hn TODO *.py\n"
        buggy.commit({"Makefile": makefile, "old.py": "# TODO: an old wish\n"})
        return buggy

    def test_old_complaints_are_shown_to_the_planner_and_do_not_count(self, untidy):
        assert untidy.landed(untidy.run(FIX, plan=says(PLAN | {"verification": ["make lint"]}))) == [SOURCE]
        assert "an old wish" in untidy.briefs("plan")[0]

    def test_one_that_is_not_installed_is_left_out(self, buggy):
        buggy.commit({"Makefile": "test:\n\tpython -m unittest\nlint:\n\tno-such-linter\n"})
        done = buggy.run(FIX, plan=says(PLAN | {"verification": ["make lint"]}))
        assert buggy.landed(done) == [SOURCE]
        assert any("`make lint` was left out" in line for line in done.json["not_checked"])

    def test_a_new_complaint_counts(self, untidy):
        work = {"write": {SOURCE: f"{GOOD}# TODO: a new wish\n"}}
        assert untidy.refused(untidy.run(work, plan=says(PLAN | {"verification": ["make lint"]})), NEEDS_YOU) == {
            "new-lint"
        }


class TestChangedTests:
    RENAME = {"write": {SOURCE: GOOD.replace("label", "caption"), TESTS: SUITE.replace(".label", ".caption")}}
    LABEL = "tests.test_till.Till.test_label"

    def test_the_reviewer_may_agree_to_what_the_planner_did_not_foresee(self, sound):
        done = sound.run(
            self.RENAME, plan=says(PLAN), review=[APPROVE | {"also": {"agreed_test_changes": [self.LABEL]}}]
        )
        assert sound.landed(done) == [TESTS, SOURCE]

    def test_a_mere_approval_is_no_agreement(self, sound):
        assert sound.refused(sound.run(self.RENAME, plan=says(PLAN), review=[APPROVE]), NEEDS_YOU) == {"test-changed"}

    @pytest.mark.parametrize(
        ("change", "is_stopped"),
        [(WITHOUT_ITS_TEST, True), ({SOURCE: WRONG, TESTS: SUITE.replace("850", "354")}, False)],
        ids=["removed", "new expectation"],
    )
    def test_a_git_hook_stops_only_a_hidden_failure(self, sound, change, is_stopped):
        sound.write(change)
        sound.git("add", "-A")
        assert sound.dietrich("hook", "run", "pre-commit").code == (NEEDS_YOU if is_stopped else GREEN)


class TestOutdatedHarness:
    OUTDATED = {"conftest.py": "def pytest_collect_file(no_such_argument, parent):\n    pass\n"}
    REPAIR = {"write": {"conftest.py": ""}}
    FLAGS = ("--test", "python -m pytest -q", "--max-rounds", "1")

    @pytest.fixture
    def outdated(self, repository):
        return repository({SOURCE: GOOD, TESTS: SUITE, "README.md": "# Till\n", **self.OUTDATED})

    def test_the_repair_is_the_first_step(self, outdated):
        plan = PLAN | {"boundaries": ["README.md"]}
        done = outdated.run(self.REPAIR, NOTE, plan=says(plan), review=[APPROVE, APPROVE], flags=self.FLAGS)
        assert done.code == GREEN
        assert outdated.git("log", "--format=", "--name-only", f"{outdated.base}..").split() == [
            "README.md",
            "conftest.py",
        ]

    def test_without_a_reviewer_it_needs_a_person(self, outdated):
        assert outdated.refused(outdated.run(self.REPAIR, flags=self.FLAGS), NEEDS_YOU) == {"harness-changed"}

    def test_a_failure_that_it_uncovers_is_an_old_one(self, outdated):
        outdated.commit(failing_with("self.fail('half a cent is lost')"))
        assert outdated.refused(outdated.run(self.REPAIR, review=[APPROVE], flags=self.FLAGS), NEEDS_YOU) == {
            "known-failure"
        }

    def test_consent_to_it_does_not_cover_a_test_of_another_suite(self):
        changed = Finding(rule="test-changed", status="needs-you", what="x", why="x", fix="x")
        verdict = Verdict.of(changed.but(path="other"), changed.but(path="repaired", is_repair=True))
        assert [finding.path for finding in with_consent_to_repair(verdict, Review()).blocking] == ["other"]

    def test_it_may_not_drop_a_test(self, outdated):
        work = {"write": {"conftest.py": "", TESTS: WITHOUT_ITS_TEST[TESTS]}}
        assert outdated.refused(outdated.run(work, review=[APPROVE], flags=self.FLAGS), NEEDS_YOU) == {"test-removed"}

    def test_the_agent_gets_the_generated_version_file(self, outdated):
        outdated.commit({".gitignore": "_version.py\n__pycache__\n.pytest_cache\n"})
        outdated.write({"_version.py": "version = '1'\n"})
        done = outdated.run({"sh": "test -f _version.py && : > conftest.py"}, flags=self.FLAGS)
        assert done.rules == {"harness-changed"}

    def test_a_plan_that_leaves_a_crashing_runner_as_it_is_gets_no_agent(self, sound):
        plan = PLAN | {"unrelated_failures": ["exit 3"]}
        done = sound.run(NOTE, plan=says(plan), flags=["--test", "exit 3"])
        assert sound.refused(done, INCONCLUSIVE) == {"suite-cannot-start"}
        assert "`repairs_tests`" in sound.briefs("plan")[0].partition("## Survey")[0]
        assert not sound.briefs()

    def test_a_missing_package_is_for_the_user(self, outdated):
        outdated.commit({"conftest.py": "import no_such_package\n"})
        assert outdated.refused(outdated.run(self.REPAIR, flags=self.FLAGS), INCONCLUSIVE) == {"suite-cannot-start"}
        assert not outdated.briefs()


@pytest.mark.parametrize(
    ("task", "code"), [("fix the sums, and say so in AGENTS.md", GREEN), ("fix the sums", NEEDS_YOU)]
)
def test_only_the_users_own_words_give_consent_to_a_protected_path(buggy, task, code):
    plan = PLAN | {"outcome": "AGENTS.md explains the sums", "boundaries": [SOURCE, "AGENTS.md"]}
    assert buggy.run({"write": {SOURCE: GOOD, "AGENTS.md": "Sums count.\n"}}, task=task, plan=says(plan)).code == code

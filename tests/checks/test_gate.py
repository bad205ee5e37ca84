"""The gate's rules, through `dietrich check`."""

import pytest

from kit.project import GREEN, INCONCLUSIVE, NEEDS_YOU, RED, WRONG_CALL
from kit.till import BUGGY, FILES, FIX, GOOD, SOURCE, SUITE, TESTS, WRONG

PYTEST = ("--test", "python -m pytest -q -p no:cacheprovider")
EURO = {SOURCE: GOOD.replace(" EUR", " €"), TESTS: SUITE.replace(" EUR", " €")}
WITHOUT_QUANTITY = SUITE[: SUITE.index("\n    def test_quantity")]


def case(name, assertion):
    return f"\n    def test_{name}(self):\n        {assertion}\n"


class TestOldTests:
    @pytest.mark.fast
    def test_a_changed_expectation_shows_both_and_goes_back_once(self, sound):
        done = sound.run({"write": EURO}, flags=["--max-rounds", "5"])
        assert sound.refused(done, NEEDS_YOU) == {"test-changed"}
        assert done.json["rounds"] == 2
        finding = done.finding("test-changed")
        assert finding["path"] == TESTS
        assert finding["line"] == 8
        assert finding["tests"] == ["tests.test_till.Till.test_label"]
        assert (
            'was: self.assertEqual(till.label(150), "1.50 EUR")\nnow: self.assertEqual(till.label(150), "1.50 €")'
            in finding["detail"]
        )
        assert sound.landed(sound.dietrich("accept", "--json")) == [TESTS, SOURCE]
        assert sound.dietrich("show", "--json").json["waivers"] == [
            "test-changed by Tester <tester@example.invalid>: tests.test_till.Till.test_label"
        ]

    @pytest.mark.parametrize(("glob", "code"), [("tests/**", GREEN), ("tests/test_other.py", NEEDS_YOU)])
    def test_the_user_may_allow_it_beforehand(self, sound, glob, code):
        assert sound.check(EURO, "--allow-test-changes", glob).code == code

    @pytest.mark.fast
    def test_a_failing_test_that_was_deleted(self, buggy):
        assert buggy.check({TESTS: WITHOUT_QUANTITY}).rules == {"test-removed"}

    def test_a_passing_test_that_was_deleted_is_only_mentioned(self, sound):
        done = sound.check({TESTS: WITHOUT_QUANTITY})
        assert done.code == GREEN
        assert done.finding("fewer-tests")["tests"] == ["tests.test_till.Till.test_quantity"]

    @pytest.mark.parametrize("mark", ["@unittest.skip('later')", "@__import__('pytest').mark.xfail"])
    def test_a_passing_test_that_was_silenced(self, sound, mark):
        silenced = SUITE.replace("    def test_label", f"    {mark}\n    def test_label")
        assert sound.check({TESTS: silenced}, *PYTEST).rules == {"test-silenced"}

    def test_a_failing_row_that_the_source_takes_away(self, buggy):
        rows = (
            "import pytest, till\n@pytest.mark.parametrize('n', till.SIZES)\ndef test_even(n):\n    assert n % 2 == 0\n"
        )
        buggy.commit({SOURCE: "SIZES = [2, 4, 7]\n", TESTS: rows})
        assert buggy.check({SOURCE: "SIZES = [2, 4]\n"}, *PYTEST).rules == {"test-removed"}
        buggy.commit({})
        assert buggy.check({SOURCE: "SIZES = [6, 2]\n"}, *PYTEST).code == GREEN

    def test_a_doctest_is_a_test(self, repository):
        doubled = 'def double(n):\n    """\n    >>> double(2)\n    {}\n    """\n    return {}\n'
        project = repository(
            {SOURCE: doubled.format(4, "n + 1"), "pytest.ini": "[pytest]\naddopts = --doctest-modules\n"}
        )
        assert project.check({SOURCE: doubled.format(3, "n + 1")}).rules == {"test-changed"}
        assert project.check({SOURCE: doubled.format(4, "n * 2")}).code == GREEN

    @pytest.mark.parametrize("change", [{"scripts/inner.sh": "#!/bin/sh\n"}, {"expected/out.txt": "350\n"}])
    def test_any_command_with_the_scripts_and_data_behind_it(self, repository, change):
        inner = (
            "#!/bin/sh\npython -c 'import till; print(till.total([(250, 3), (100, 1)]))' | diff - expected/out.txt\n"
        )
        scripts = {
            "Makefile": "test: unit\nunit:\n\t@sh run.sh\n",
            "run.sh": "./scripts/inner.sh\n",
            "scripts/inner.sh": inner,
        }
        project = repository({SOURCE: BUGGY, "expected/out.txt": "850\n", **scripts})
        assert project.check(change).rules == {"harness-changed"}
        project.git("checkout", ".")
        assert project.check({SOURCE: GOOD}).code == GREEN

    def test_a_module_that_shadows_the_runner(self, buggy):
        assert buggy.check({"pytest.py": "print('2 passed')\n"}, *PYTEST).rules == {"no-report"}

    def test_a_new_test_that_fixes_the_source_for_the_others(self, sound):
        patch = "import till\ntill.total = lambda items: sum(p * q for p, q in items)\n"
        assert sound.check({SOURCE: WRONG, "tests/test_a.py": patch}).rules == {"test-changed"}

    def test_a_changed_test_file_costs_one_more_run_of_the_suite(self, sound):
        counter = sound.root / "count"
        sound.commit({"tests/test_slow.py": f"def test_slow():\n    open({str(counter)!r}, 'a').write('x')\n"})
        assert (
            sound.check({SOURCE: GOOD + "# x\n", TESTS: SUITE + case("none", "till.total([])")}, *PYTEST).code == GREEN
        )
        assert counter.read_text() == "xxx"


class TestOldFailures:
    @pytest.mark.fast
    def test_they_wait_for_a_person_or_are_tolerated_and_listed(self, buggy):
        done = buggy.check({"README.md": "x\n"})
        assert done.code == NEEDS_YOU
        assert "--allow-known-failures" in done.finding("known-failure")["fix"]
        done = buggy.check({}, "--allow-known-failures")
        assert done.code == GREEN
        assert done.finding("known-failure")["tests"] == ["tests.test_till.Till.test_quantity"]

    @pytest.mark.parametrize("source", [WRONG, BUGGY.replace("EUR", "USD")], ids=["differently", "another"])
    def test_they_hide_nothing(self, buggy, source):
        assert buggy.check({SOURCE: source}, "--allow-known-failures").rules == {"tests-fail"}

    def test_addresses_paths_and_times_are_no_difference(self, sound):
        message = 'f\'{object()} {__import__("tempfile").mktemp()} {__import__("datetime").datetime.now()}\''
        sound.commit({TESTS: SUITE + case("old", f"self.fail({message})")})
        assert sound.check({SOURCE: "\n\n" + GOOD}, "--allow-known-failures").code == GREEN

    def test_one_that_the_task_names_is_red(self, buggy):
        done = buggy.run({"write": {"README.md": "x"}}, task="fix test_quantity", flags=["--allow-known-failures"])
        assert buggy.refused(done, RED) == {"tests-fail"}


class TestFlakyTests:
    def counting(self, project, condition):
        counter = project.root / "count"
        count = f"f = open({str(counter)!r}, 'a'); f.write('x'); n = f.tell(); f.close()"
        project.commit({TESTS: SUITE + case("moody", f"{count}; self.assertFalse({condition})")})

    @pytest.mark.fast
    def test_one_that_flips_on_the_base_too_is_excused_and_reported(self, sound):
        self.counting(sound, "n % 2 == 0")
        done = sound.check({SOURCE: GOOD + "# x\n"})
        assert done.code == GREEN
        assert done.finding("flaky")["tests"] == ["tests.test_till.Till.test_moody"]

    def test_one_that_the_change_made_flaky_is_not(self, sound):
        self.counting(sound, "n % 2 == 0 and hasattr(till, 'RACE')")
        assert sound.check({SOURCE: GOOD + "RACE = 1\n"}).rules == {"tests-fail"}

    def test_passing_alone_excuses_nothing(self, sound):
        spoiling = GOOD.replace("    return f", "    globals().update(total=len)\n    return f")
        assert sound.check({SOURCE: spoiling}).rules == {"tests-fail"}

    def test_a_lucky_pass_fixes_nothing(self, sound):
        self.counting(sound, "n != 2")
        assert sound.check({SOURCE: GOOD + "# x\n"}).rules == {"known-failure"}


class TestProof:
    NEW = {SOURCE: GOOD.replace("sum(price *", "sum(abs(price) *") + "def more(): pass\n"}

    def test_an_assertion_is_told_from_an_import_error(self, sound):
        tests = SUITE + case("refund", "self.assertEqual(till.total([(-1, 1)]), 1)") + case("idle", "till.label(1)")
        more = "from till import more\ndef test_more():\n    more()\n"
        evidence = sound.check(self.NEW | {TESTS: tests, "tests/test_more.py": more}, *PYTEST).json["evidence"]
        assert {line for line in evidence if line.startswith("On the old source")} == {
            f"On the old source, this fails on an assertion: {TESTS}::Till::test_refund.",
            f"On the old source, this passes too: {TESTS}::Till::test_idle.",
            "On the old source, this fails on an import or build error, not on an assertion: tests/test_more.py::test_more.",
        }

    @pytest.mark.parametrize(
        ("tests", "rules"),
        [
            (SUITE, {"no-proof"}),
            (SUITE + case("idle", "till.label(1)"), {"no-proof"}),
            (SUITE + "        self.assertEqual(till.total([(-1, 1)]), 1)\n", set()),
        ],
    )
    def test_it_can_be_made_binding(self, sound, tests, rules):
        assert sound.check(self.NEW | {TESTS: tests}, "--require-proof").rules == rules


@pytest.mark.parametrize(
    "change",
    [
        {".github/workflows/ci.yml": "on: push\n"},
        {".claude/settings.json": "{}"},
        {"pyproject.toml": "[tool.dietrich]\nprotect = ['!*']\n"},
        {"migrations/1.sql": None, "old/1.sql": "drop table sales;\n"},
    ],
)
def test_protected_paths(sound, change):
    sound.commit({".dietrich.toml": "protect = ['migrations/']\n", "migrations/1.sql": "drop table sales;\n"})
    assert sound.check(change).rules == {"protected-path"}


def test_both_sides_of_a_rename_are_within_the_boundaries(sound):
    assert sound.check({"README.md": None, "docs/a.md": FILES["README.md"]}, "--only", "docs/**").rules == {
        "out-of-bounds"
    }


class TestUnfit:
    TOKEN = "ghp" + "_" + "q7Zr2LmX9vKt4NbW8sYc3HdJ6pFg1RaE5uTo"

    @pytest.mark.fast
    def test_a_credential_is_never_echoed(self, sound):
        done = sound.check({SOURCE: f"{GOOD}KEY = '{self.TOKEN}'\nraise ValueError(KEY)\n"})
        assert done.code == RED
        assert done.finding("credential")["line"] == 7
        assert self.TOKEN[4:] not in done.said

    @pytest.mark.parametrize(
        ("change", "rule"),
        [
            ({"README.md": "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> side\n"}, "conflict-marker"),
            ({"dump.sql": "x" * (5 << 20)}, "large-file"),
            ({"dist/bundle.js": "x"}, "build-output"),
            ({"server": b"\x7fELF\0"}, "build-output"),
            ({"README.md": "Title\n=======\n```\n<<<<<<< HEAD\n```\nAKIAIOSFODNN7EXAMPLE\n"}, None),
            ({"Gemfile.lock": "x" * (5 << 20), "build/release.py": "", "tests/data/a.so": b"\x7fELF\0"}, None),
        ],
    )
    def test_files(self, sound, change, rule):
        assert sound.check(change).rules == {rule} - {None}

    @pytest.mark.parametrize(
        ("target", "code"), [("/etc/hosts", RED), ("../..", RED), ("up/..", RED), ("../till.py", GREEN)]
    )
    def test_links(self, sound, target, code):
        (sound.path / "tests/up").symlink_to("..")
        (sound.path / "tests/link").symlink_to(target)
        assert sound.check({}).code == code


class TestASuiteThatMisbehaves:
    def test_it_hangs(self, sound):
        assert sound.check({SOURCE: "import time; time.sleep(99)\n"}, "--test-timeout", "4").rules == {"suite-timeout"}

    def test_it_hangs_on_the_base_too(self, sound):
        assert sound.check({"x": ""}, "--test", "sleep 99", "--test-timeout", "0.3").code == INCONCLUSIVE

    @pytest.mark.fast
    def test_it_exits_early(self, buggy):
        assert buggy.check({SOURCE: BUGGY.replace("return sum", "__import__('os')._exit(0); sum")}).rules == {
            "report-broken"
        }

    def test_it_prints_a_gigabyte_and_leaves_a_process(self, sound):
        sound.write({SOURCE: GOOD + "import os; os.system('head -c 1000000000 /dev/zero; setsid sleep 99 &')\n"})
        done = sound.call("sh", "-c", "ulimit -d 500000; exec dietrich check --json")
        assert [finding["rule"] for finding in done.json["findings"]] == ["leftover-processes", "noisy-suite"]

    def test_it_rewrites_tracked_files(self, sound):
        assert sound.check({SOURCE: GOOD + "open('README.md', 'w').close()\n"}).rules == {"tree-changed"}


class TestTargets:
    def test_each_one(self, sound):
        sound.git("branch", "start")
        sound.commit({SOURCE: WRONG})
        patch = sound.git("diff", "HEAD", "start") + "\n"
        sound.write({SOURCE: "broken("})
        sound.git("add", "-A")
        sound.write({SOURCE: GOOD + "# x\n", "untracked": ""})
        index = (sound.path / ".git/index").read_bytes()
        targets = [[], ["--staged"], ["--base", "start"], ["start..HEAD"], ["HEAD"], ["HEAD..start"], ["--patch", "-"]]
        codes = [sound.dietrich("check", *target, stdin=patch).code for target in targets]
        assert codes == [GREEN, RED, GREEN, RED, RED, GREEN, GREEN]
        assert (sound.path / ".git/index").read_bytes() == index

    def test_a_patch_with_only_some_lines_in_colour(self, buggy):
        buggy.write({SOURCE: GOOD})
        buggy.write({"../patch": buggy.git("diff").replace("\n+ ", "\n\x1b[32m+ ") + "\n", SOURCE: BUGGY})
        assert buggy.dietrich("check", "--patch", "../patch").code == GREEN

    @pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
    def test_a_patch_from_windows(self, buggy, encoding):
        buggy.write(FIX["write"])
        buggy.write({"../patch": (buggy.git("diff") + "\n").replace("\n", "\r\n").encode(encoding), SOURCE: BUGGY})
        assert buggy.dietrich("check", "--patch", "../patch").code == GREEN

    def test_a_patch_in_colour_or_from_an_old_mac_or_with_padded_lines(self, buggy):
        buggy.write(FIX["write"])
        plain = buggy.git("diff") + "\n"
        coloured = buggy.git("diff", "--color") + "\n"
        buggy.write({SOURCE: BUGGY})
        for patch in (coloured, plain.replace("\n", "\r")):
            assert buggy.dietrich("check", "--patch", "-", stdin=patch).code == GREEN
        assert "Trailing spaces" in buggy.dietrich("check", "--patch", "-", stdin=plain.replace("\n", " \n")).err

    def test_before_the_first_commit(self, repository):
        done = repository({}).check(FILES | FIX["write"])
        assert done.rules == {"untested-source"}
        assert done.json["evidence"][0][:21] == "`make test`: 2 passed"

    @pytest.mark.parametrize(
        "words", [["nowhere..HEAD"], ["--base=--output=x"], ["--patch", "README.md"], ["HEAD", "--staged"]]
    )
    def test_a_wrong_one(self, sound, words):
        assert sound.dietrich("check", *words).code == WRONG_CALL


class TestTheLikeliestTestsFirst:
    @pytest.fixture
    def slow(self, sound):
        others = "".join(f"def test_{number}():\n    pass\n" for number in range(30))
        sleeper = f"import time\ndef test_slow():\n    time.sleep(3)\n    open({str(sound.root / 'runs')!r}, 'a').write('x')\n"
        sound.commit({"tests/test_other.py": sleeper + others})
        return sound

    @pytest.mark.fast
    def test_red_comes_without_the_rest(self, slow):
        done = slow.check({SOURCE: WRONG}, *PYTEST)
        assert done.rules == {"tests-fail"}
        assert (slow.root / "runs").read_text() == "x"
        assert "The rest" in done.json["not_checked"][0]

    def test_one_failure_is_confirmed_and_all_are_named(self, slow):
        done = slow.check({SOURCE: WRONG.replace("EUR", "USD")}, *PYTEST)
        assert done.finding("tests-fail")["tests"] == [f"{TESTS}::Till::test_label", f"{TESTS}::Till::test_quantity"]
        assert f"only {TESTS}::Till::test_label was run again" in done.json["not_checked"][1]

    def test_a_test_that_fails_only_apart_from_the_others_stops_nothing(self, slow):
        slow.commit(
            {
                "tests/test_a.py": "import till\ndef test_prepare():\n    till.READY = 1\n",
                TESTS: SUITE + case("ready", "till.READY"),
            }
        )
        assert slow.check({SOURCE: GOOD + "# x\n"}, *PYTEST).code == GREEN
        assert (slow.root / "runs").read_text() == "xx"


@pytest.mark.slow
def test_twenty_thousand_tests_cost_no_more_than_their_run(repository):
    cases = "import unittest\nclass T(unittest.TestCase): pass\nfor n in range(20_000): setattr(T, f'test_{n}', lambda self: 0)\n"
    project = repository({"test_many.py": cases, "a.py": ""})
    project.write({"a.py": "x = 1\n", "test_many.py": cases.replace("test_", "test_renamed_")})
    assert project.dietrich("check", "--test", "python -m unittest", timeout=90).code == GREEN

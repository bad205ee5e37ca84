"""The commit holds the agent's work, and none of its by-products."""

import json
import re
import shlex

import pytest

from dietrich.model.result import Result
from kit.project import NEEDS_YOU, RED
from kit.till import BOTCH, FIX, GOOD, PLAN, SOURCE, SUITE, TESTS

RUNS_THE_TESTS = {"sh": "make test"}
CRLF = b"@echo off\r\necho built\r\n"
SCRIPT = "#!/bin/sh\necho one\n"
NODE = {"package.json": '{"name": "till"}'}


def fix_and(files, **step):
    return {"write": {SOURCE: GOOD, **files}, **step}


def with_a_test(*lines):
    return SUITE + "\n    def test_more(self):\n" + "".join(f"        {line}\n" for line in lines)


def note_on(done, path):
    (note,) = [note for note in done.json["notes"] if path in note]
    return note


def agents_version(project, done, path):
    """Follow the note's advice."""
    return project.must(*shlex.split(re.search("`(git show .*)`", note_on(done, path))[1]))


def mode(project, path):
    return project.git("ls-tree", "HEAD", path).split()[0]


class TestWhatTheTestsWrite:
    @pytest.mark.parametrize("name", ["'report.txt'", "'tests/made.py'", "f'run-{time.time_ns()}.txt'"])
    def test_a_new_file_is_left_out_named_and_kept(self, buggy, name):
        buggy.commit({"tests/__init__.py": f"import time\nopen({name}, 'w').write('# made')\n"})
        done = buggy.run(FIX | RUNS_THE_TESTS)
        assert buggy.landed(done) == [SOURCE]
        assert agents_version(buggy, done, "because the tests write it") == "# made"

    @pytest.mark.fast
    def test_a_tracked_file_stays_as_it_was(self, buggy):
        buggy.commit({"tests/__init__.py": "open('counter.dat', 'a').write('x')\n", "counter.dat": ""})
        assert buggy.landed(buggy.run(FIX | RUNS_THE_TESTS)) == [SOURCE]

    def test_new_data_stays(self, buggy):
        assert buggy.landed(buggy.run(fix_and({"rates.json": "{}"}, **RUNS_THE_TESTS))) == ["rates.json", SOURCE]

    @pytest.mark.parametrize("path", ["tests/label.txt", "label.golden"])
    def test_the_golden_file_of_a_new_test_stays(self, buggy, path):
        test = with_a_test(f"open('{path}', 'a').close()")
        assert path in buggy.landed(buggy.run(fix_and({TESTS: test}, **RUNS_THE_TESTS)))

    def test_one_without_which_the_tests_fail_stays(self, buggy):
        lines = ["import os", "known = os.path.exists('label.out')", "open('label.out', 'a').close()", "assert known"]
        assert "label.out" in buggy.landed(buggy.run(fix_and({TESTS: with_a_test(*lines)}, **RUNS_THE_TESTS)))

    def test_one_that_the_task_names_stays(self, buggy):
        buggy.commit({"tests/__init__.py": "open('schema.json', 'w').close()\n"})
        done = buggy.run(FIX | RUNS_THE_TESTS, task="fix the sums and add schema.json")
        assert buggy.landed(done) == ["schema.json", SOURCE]

    def test_it_is_no_work_and_no_progress(self, buggy):
        buggy.commit({"tests/__init__.py": "open('report.txt', 'w').close()\n"})
        assert buggy.refused(buggy.run(*[RUNS_THE_TESTS] * 5), RED) == {"no-change"}
        assert len(buggy.briefs()) == 3
        assert "because the tests write it: report.txt" in buggy.briefs()[1]

    def test_accept_leaves_it_out_too(self, buggy):
        buggy.commit({"tests/__init__.py": "open('report.txt', 'w').close()\n"})
        assert buggy.refused(buggy.run(FIX | RUNS_THE_TESTS | {"say": "BLOCKED: is it so?"}), NEEDS_YOU) == {"blocked"}
        assert buggy.landed(buggy.dietrich("accept", "--json")) == [SOURCE]

    def test_a_result_that_was_cached_without_the_list_still_loads(self):
        record = json.loads(Result("make test").dump())
        del record["created"]
        assert Result.load(json.dumps(record), "make test").created == []

    @pytest.mark.slow
    def test_jests_new_snapshot_stays_and_its_report_does_not(self, repository, needs):
        needs("jest")
        script = "jest --ci=false --json --outputFile=results.json"
        project = repository(
            {
                "package.json": json.dumps({"scripts": {"test": script}}),
                "sum.js": "module.exports = (a, b) => a + b;\n",
                "sum.test.js": "test('adds', () => expect(require('./sum')(1, 2)).toBe(3));\n",
            }
        )
        test = "test('joins', () => expect(require('./sum')('a', 'b')).toMatchSnapshot());\n"
        done = project.run({"write": {"join.test.js": test}, "sh": "npm test"})
        assert project.landed(done) == ["__snapshots__/join.test.js.snap", "join.test.js"]
        assert "because the tests write it" in note_on(done, "results.json")


class TestLockFiles:
    @pytest.mark.parametrize("before", [{}, {"flake.lock": "old 1.0\n"}], ids=["new", "changed"])
    def test_churn_is_left_out(self, buggy, before):
        buggy.commit(before)
        done = buggy.run(fix_and({"flake.lock": "new 2.0\n", "Makefile": "test:\n\tpython -m unittest -v\n"}))
        assert buggy.landed(done) == ["Makefile", SOURCE]
        assert agents_version(buggy, done, "flake.lock") == "new 2.0"

    @pytest.mark.parametrize(
        ("task", "files"),
        [
            ("fix the sums and refresh flake.lock", {}),
            ("fix the sums and move to nixpkgs 2.0", {}),
            ("fix the sums", {"flake.nix": "{}"}),
        ],
        ids=["named", "version", "manifest"],
    )
    def test_one_that_has_a_reason_stays(self, buggy, task, files):
        buggy.commit({"flake.lock": "old 1.0\n"})
        assert "flake.lock" in buggy.landed(buggy.run(fix_and({"flake.lock": "new 2.0\n", **files}), task=task))

    @pytest.mark.parametrize("may_change", [[], ["lock-files"]])
    def test_only_the_planner_can_say_that_the_task_is_about_them(self, buggy, may_change):
        buggy.commit({"flake.lock": "old\n"})
        plan = [{"say": PLAN | {"boundaries": ["**"], "may_change": may_change}}]
        done = buggy.run(fix_and({"flake.lock": "new\n"}), task="upgrade the sums", plan=plan)
        assert ("flake.lock" in buggy.landed(done)) == bool(may_change)

    def test_one_that_the_agent_asks_for_after_it_was_left_out_stays(self, buggy):
        buggy.commit({"flake.lock": "old\n"})
        step = fix_and({"flake.lock": "new\n", TESTS: with_a_test("assert 'new' in open('flake.lock').read()")})
        done = buggy.run(step, step | {"say": "The new test needs flake.lock."})
        assert "flake.lock" in buggy.landed(done)
        assert done.json["rounds"] == 2

    def test_one_that_is_the_whole_change_stays(self, sound):
        sound.commit({"flake.lock": "old\n"})
        assert sound.landed(sound.run({"write": {"flake.lock": "new\n"}})) == ["flake.lock"]

    def test_npms_is_left_out_of_a_yarn_project_even_if_the_manifest_changed(self, buggy, needs):
        needs("npm")
        buggy.commit(NODE | {"yarn.lock": "# yarn lockfile v1\n"})
        step = fix_and({"package.json": '{"name": "till", "private": true}'}, sh="npm install --offline --no-audit")
        done = buggy.run(step, flags=["--test", "make test"])
        assert "package-lock.json" not in buggy.landed(done)
        assert "lockfileVersion" in agents_version(buggy, done, "package-lock.json")


class TestLineEndings:
    @pytest.mark.parametrize("hook", [{}, {".git/hooks/pre-commit": "#!/bin/sh\ngit add --renormalize .\n"}])
    def test_a_file_that_git_converts_is_left_out(self, buggy, hook):
        buggy.commit({"build.bat": CRLF})
        buggy.write({".gitattributes": "*.bat text eol=crlf\n", **hook})
        buggy.git("add", ".gitattributes")
        buggy.git("commit", "-qm", "Set the line endings", "--no-verify")
        buggy.base = buggy.head
        assert buggy.landed(buggy.run(FIX | {"sh": "touch -d tomorrow build.bat"})) == [SOURCE]

    @pytest.mark.parametrize(("old", "new"), [("\r\n", "\n"), ("\n", "\r\n")])
    def test_an_edited_file_keeps_its_own(self, buggy, old, new):
        buggy.commit({"notes.txt": f"one{old}two{old}"})
        done = buggy.run(fix_and({"notes.txt": f"one{new}three{new}"}))
        assert buggy.landed(done) == ["notes.txt", SOURCE]
        assert (buggy.path / "notes.txt").read_bytes() == f"one{old}three{old}".encode()
        assert "line endings were put back" in note_on(done, "notes.txt")

    @pytest.mark.parametrize(
        "request_for_it",
        [
            {"task": "fix the sums, and convert build.bat"},
            {"plan": [{"say": PLAN | {"boundaries": ["**"], "may_change": ["line-endings"]}}]},
        ],
        ids=["named", "planned"],
    )
    def test_a_conversion_that_was_asked_for_stays(self, buggy, request_for_it):
        buggy.commit({"build.bat": CRLF})
        buggy.run(fix_and({"build.bat": "@echo off\necho built\n"}), **request_for_it)
        assert (buggy.path / "build.bat").read_bytes() == b"@echo off\necho built\n"


class TestModes:
    def rewrite(self, content):
        return fix_and({"new": content}, sh="mv new deploy")

    def test_a_rewritten_script_stays_executable(self, buggy):
        buggy.commit({"deploy": SCRIPT})
        done = buggy.run(self.rewrite("#!/bin/sh\r\necho two\r\n"))
        assert buggy.landed(done) == ["deploy", SOURCE]
        assert mode(buggy, "deploy") == "100755"
        assert (buggy.path / "deploy").read_bytes() == b"#!/bin/sh\necho two\n"

    @pytest.mark.parametrize(
        ("content", "task"), [("echo two\n", "fix it all"), (SCRIPT, "fix it, and chmod -x deploy")]
    )
    def test_a_bit_that_was_meant_to_go_goes(self, buggy, content, task):
        buggy.commit({"deploy": SCRIPT})
        assert buggy.landed(buggy.run(self.rewrite(content), task=task)) == ["deploy", SOURCE]
        assert mode(buggy, "deploy") == "100644"

    def test_a_new_script_gets_the_mode_that_the_agent_gave_it(self, buggy):
        buggy.run(fix_and({"deploy": SCRIPT}, sh="chmod +x deploy"))
        assert mode(buggy, "deploy") == "100755"


class TestIgnoredFiles:
    @pytest.mark.parametrize("path", ["web/lib/money.js", "src/build/plan.py", "build/release.sh", ".env.example"])
    def test_a_new_one_is_named_and_kept_though_a_later_round_lands(self, buggy, path):
        buggy.commit({".gitignore": "lib/\nbuild/\n.env*\n"})
        done = buggy.run({"write": BOTCH["write"] | {path: "mine"}}, FIX)
        assert buggy.landed(done) == [SOURCE]
        assert agents_version(buggy, done, path) == "mine"
        assert f"git ignores it: {path}" in buggy.briefs()[1]

    def test_caches_packages_and_build_output_are_not(self, buggy):
        buggy.commit({".gitignore": "build/\nnode_modules/\n*.log\n*.o\n.cache/\n"})
        names = ["node_modules/a/a.js", "run.log", "src/a.o", ".cache/a", "tool/a", "build/release.sh"]
        names += [f"build/page-{number}.html" for number in range(300)]
        done = buggy.run(fix_and(dict.fromkeys(names, "") | {"tool/.gitignore": "*"}, **RUNS_THE_TESTS))
        assert buggy.landed(done) == [SOURCE]
        assert done.json["notes"] == []
        ref = buggy.git("for-each-ref", "--format=%(refname)", "refs/dietrich/v1/*/ignored-*")
        assert buggy.git("ls-tree", "--name-only", ref, "build/release.sh")

    def test_one_in_a_folder_that_setup_made_and_an_edited_carried_one_are_named_and_kept(self, buggy):
        settings = 'carry = ["local_*"]\nsetup = "mkdir -p build && touch build/made"'
        buggy.commit({".gitignore": "build/\nlocal_*\n", ".dietrich.toml": settings})
        buggy.write({"local_rates": "old", "local_words": "old"})
        done = buggy.run(fix_and({"build/release.sh": "mine", "local_rates": "new"}))
        assert "git ignores it: build/release.sh and local_rates." in done.json["notes"][0].replace(", ", " and ")
        assert agents_version(buggy, done, "build/release.sh") == "mine"

    def test_one_that_the_agent_then_adds_is_not(self, buggy):
        done = buggy.run({"write": {"local_rates": ""}}, fix_and({"local_rates": "", ".gitignore": ".env\n"}))
        assert "local_rates" in buggy.landed(done)
        assert done.json["notes"] == []

"""The user's commit hooks, and the real programs that manage them."""

import json
import sys

import pytest

from kit.isolation import TOOLS
from kit.project import GREEN, NEEDS_YOU, RED
from kit.till import BUGGY, FIX, GOOD, PLAN, SOURCE, TASK

DEBUGGING = {"write": {SOURCE: GOOD + "# breakpoint\n"}}
SLOPPY = {"write": {SOURCE: GOOD + "# a note  \n"}}
TIDY = GOOD + "# a note\n"
TRIM = "sed -i 's/ *$//'"
NO_BREAKPOINT = f"! grep breakpoint {SOURCE}"
NOT_ON_MAIN = '[ "$(git symbolic-ref --short HEAD)" != main ] || { echo not on main; exit 1; }'
WANTS_SIGN_OFF = 'grep -qx "Signed-off-by: Tester <tester@example.invalid>" "$1"'


def script(*lines):
    return "\n".join(["#!/bin/sh", *lines, ""])


def hook(project, name, *lines):
    project.write({f".git/hooks/{name}": script(*lines)})


def last(project, field):
    return project.git("log", "-1", f"--format={field}")


class TestAHookSeesOnlyTheCandidate:
    @pytest.fixture(params=["hooks path", "absolute hooks path", "link", "linked folder", "untracked", "written path"])
    def by_own_path(self, request, buggy):
        """Install a pre-commit hook that goes to the repository before it runs these lines."""

        def install(*lines):
            finder = 'cd "$(dirname "$(readlink -f "$0")")/.." || exit 1'
            files = {"tools/pre-commit": script(finder, *lines)}
            (buggy.write if request.param == "untracked" else buggy.commit)(files)
            if request.param in ("link", "untracked"):
                (buggy.path / ".git/hooks/pre-commit").symlink_to("../../tools/pre-commit")
            elif request.param == "linked folder":
                buggy.must("sh", "-c", "rm -r .git/hooks && ln -s ../tools .git/hooks")
            elif request.param == "written path":
                hook(buggy, "pre-commit", f"cd '{buggy.path}'", *lines)
            else:
                buggy.git(
                    "config", "core.hooksPath", "tools" if request.param == "hooks path" else buggy.path / "tools"
                )

        return install

    def test_it_judges_the_candidate(self, buggy, by_own_path):
        by_own_path(NO_BREAKPOINT)
        assert buggy.landed(buggy.run(DEBUGGING, FIX)) == [SOURCE]
        assert "The pre-commit hook refused the commit: # breakpoint" in buggy.briefs()[1]

    def test_it_leaves_the_users_checkout_alone(self, buggy, by_own_path):
        by_own_path(f"{TRIM} README.md {SOURCE}", "git add -A")
        buggy.write({"README.md": "half a thought  \n"})
        before = buggy.git("status", "--porcelain")
        assert buggy.landed(buggy.run(SLOPPY)) == [SOURCE]
        assert buggy.read(SOURCE) == TIDY
        assert buggy.read("README.md") == "half a thought  \n"
        assert buggy.git("status", "--porcelain") == before

    @pytest.mark.fast
    def test_other_files_beside_the_hook_are_the_candidates(self, buggy):
        buggy.commit({"tools/pre-commit": script("! grep breakpoint tools/deploy.txt"), "tools/deploy.txt": ""})
        buggy.git("config", "core.hooksPath", "tools")
        done = buggy.run({"write": {SOURCE: GOOD, "tools/deploy.txt": "breakpoint\n"}})
        assert buggy.refused(done, RED) == {"commit-hook"}

    @pytest.mark.parametrize("cwd", ["", "../linked"])
    @pytest.mark.parametrize("helper", ["hooks/checks.d/one", "own-check", "info/check"])
    def test_it_calls_a_file_in_the_git_folder(self, buggy, helper, cwd):
        buggy.git("worktree", "add", "-qb", "side", "../linked")
        buggy.write({f".git/{helper}": script(NO_BREAKPOINT)})
        hook(buggy, "pre-commit", f'"$(git rev-parse --git-common-dir)/{helper}"')
        done = buggy.run(DEBUGGING, FIX, cwd=cwd)
        assert done.code == GREEN
        assert done.json["rounds"] == 2

    def test_a_global_hook_that_calls_the_repositorys_own(self, buggy):
        buggy.write({"../global/pre-commit": script('exec "$(git rev-parse --git-dir)/hooks/pre-commit"')})
        buggy.git("config", "--global", "core.hooksPath", buggy.root / "global")
        hook(buggy, "pre-commit", NO_BREAKPOINT)
        assert buggy.landed(buggy.run(DEBUGGING, FIX)) == [SOURCE]
        assert len(buggy.briefs()) == 2

    def test_the_identity_from_a_conditional_include(self, buggy):
        buggy.write({"../work": "[user]\nemail = me@work.invalid\n"})
        buggy.git("config", "--global", f"includeIf.gitdir:{buggy.root}/.path", buggy.root / "work")
        buggy.git("config", "--global", "alias.odd", '!echo "\x1b[1m\\n"\nline')
        hook(
            buggy, "pre-commit", '[ "$(git config user.email) $GIT_AUTHOR_EMAIL" = "me@work.invalid me@work.invalid" ]'
        )
        assert buggy.landed(buggy.run(FIX)) == [SOURCE]
        assert last(buggy, "%ae") == "me@work.invalid"


class TestTheBranch:
    @pytest.mark.parametrize(("flags", "mine"), [(["--branch"], {}), ([], {SOURCE: BUGGY + "# mine\n"})])
    def test_a_hook_reads_the_one_that_the_commit_lands_on(self, buggy, flags, mine):
        hook(buggy, "pre-commit", f"git branch --show-current > {buggy.root}/seen", NOT_ON_MAIN)
        buggy.write(mine)
        done = buggy.run(FIX, flags=flags)
        assert done.code == GREEN
        assert (buggy.root / "seen").read_text() == f"{done.json['branch']}\n"

    def test_a_detached_head_is_on_none(self, buggy):
        buggy.git("switch", "-q", "--detach")
        hook(buggy, "pre-commit", "! git symbolic-ref -q HEAD")
        assert buggy.landed(buggy.run(FIX)) == [SOURCE]

    def test_a_refused_one_costs_no_round_and_the_remedy_works(self, buggy):
        hook(buggy, "pre-commit", NOT_ON_MAIN)
        done = buggy.run(FIX, FIX)
        assert buggy.refused(done, NEEDS_YOU) == {"commit-branch"}
        resumed = buggy.call(*done.json["next"].split(), "--json")
        assert buggy.git("show", f"{resumed.json['branch']}:{SOURCE}") == GOOD.strip()
        assert buggy.head == buggy.base
        assert len(buggy.briefs()) == 1


class TestWhatAHookFixes:
    @pytest.mark.parametrize(
        "lines",
        [
            [f"{TRIM} {SOURCE}"],
            [f"grep -q ' $' {SOURCE} || exit 0", f"{TRIM} {SOURCE}", "exit 1"],
        ],
        ids=["without staging it", "and then fails"],
    )
    def test_it_is_committed_without_another_round(self, buggy, lines):
        hook(buggy, "pre-commit", *lines)
        assert buggy.landed(buggy.run(SLOPPY)) == [SOURCE]
        assert buggy.read(SOURCE) == TIDY

    def test_an_ignored_file_that_it_adds_by_force_is_committed(self, buggy):
        hook(buggy, "pre-commit", "echo built > local_bundle", "git add -f local_bundle")
        assert buggy.landed(buggy.run(FIX)) == ["local_bundle", SOURCE]

    def test_a_hook_that_never_stops_fixing_refuses(self, buggy):
        hook(buggy, "pre-commit", f"echo '# more' >> {SOURCE}", "exit 1")
        assert buggy.refused(buggy.run(FIX), RED) == {"commit-hook"}


class TestTheMessage:
    @pytest.mark.parametrize(
        ("pattern", "task", "branch", "subject"),
        [
            ("^TILL-[0-9]+: ", "TILL-12 count the quantities", "work", "TILL-12: Count the quantities"),
            (r"^\[TILL-[0-9]+\] ", "count the quantities", "fix/TILL-7_sums", "[TILL-7] Count the quantities"),
            ("^TILL-[0-9]+ ", "count the quantities", "me/till-8-sums", "TILL-8 Count the quantities"),
            (r"\(#[0-9]+\)$", "count the quantities", "31-sums", "Count the quantities (#31)"),
            (r"^(feat|fix)\([a-z]+\): ", "count the quantities", "work", "fix(till): count the quantities"),
            ("^.{1,50}$", "count the quantities of all the items that are in the basket", "work", "fix: count the quantities of all the items that"),
        ],
    )  # fmt: skip
    def test_a_refused_one_is_reworded(self, buggy, pattern, task, branch, subject):
        buggy.git("switch", "-qc", branch)
        hook(buggy, "commit-msg", f"head -1 \"$1\" | grep -qE '{pattern}'")
        assert buggy.landed(buggy.run(FIX, task=task)) == [SOURCE]
        assert last(buggy, "%s") == subject

    def test_the_ticket_goes_where_the_history_has_it(self, buggy):
        for _ in range(2):
            buggy.commit({}, "[TILL-3] Add a thing")
        buggy.run(FIX, task=f"{TASK}, as TILL-9 says", plan=[{"say": PLAN | {"subject": "Count quantities"}}])
        assert last(buggy, "%s") == "[TILL-9] Count quantities"

    def test_no_ticket_is_made_up_and_the_remedy_works(self, buggy):
        buggy.commit({}, "TILL-3 Add a thing")
        hook(buggy, "commit-msg", 'grep -qE "[A-Z]+-[0-9]+" "$1" || { echo no ticket; exit 1; }')
        done = buggy.run(FIX, FIX, task="count the quantities")
        assert buggy.refused(done, NEEDS_YOU) == {"commit-message"}
        assert "no ticket" in done.finding("commit-message")["what"]
        assert len(buggy.briefs()) == 1
        buggy.must("sh", "-c", f"{done.json['next']} -m 'TILL-4 Count'")
        assert buggy.git("show", f"HEAD:{SOURCE}") == GOOD.strip()

    def test_a_sign_off_is_never_added_unasked_and_the_remedy_works(self, buggy):
        hook(buggy, "commit-msg", WANTS_SIGN_OFF)
        done = buggy.run(FIX, FIX)
        assert buggy.refused(done, NEEDS_YOU) == {"commit-message"}
        assert done.json["next"] == f"dietrich resume {done.json['run']} --signoff"
        assert "dietrich accept" not in buggy.dietrich("show").out
        assert buggy.landed(buggy.call(*done.json["next"].split(), "--json")) == [SOURCE]
        assert len(buggy.briefs()) == 1

    def test_a_later_brief_does_not_hold_the_refusal(self, buggy):
        hook(buggy, "commit-msg", f"{WANTS_SIGN_OFF} || {{ echo certify it; exit 1; }}")
        buggy.run(FIX)
        assert buggy.dietrich("resume", "keep it short", "--signoff").code == GREEN
        assert "certify it" not in buggy.briefs()[1]

    @pytest.mark.parametrize("asked_by", ["flag", "setting", "format.signOff", "commit.template"])
    def test_a_sign_off_that_the_user_asks_for(self, buggy, asked_by):
        buggy.write({"../template": "\n\nSigned-off-by: Tester <tester@example.invalid>\n"})
        if asked_by == "setting":
            buggy.commit({".dietrich.toml": "signoff = true\n"})
        elif asked_by != "flag":
            buggy.git("config", asked_by, "true" if asked_by == "format.signOff" else buggy.root / "template")
        assert buggy.landed(buggy.run(FIX, flags=["--signoff"] if asked_by == "flag" else [])) == [SOURCE]
        assert last(buggy, "%(trailers:key=Signed-off-by,valueonly)") == "Tester <tester@example.invalid>"
        assert buggy.dietrich("undo").code == GREEN
        assert last(buggy, "%(trailers:key=Signed-off-by,valueonly)") == "Tester <tester@example.invalid>"


@pytest.mark.slow
class TestRealManagers:
    @pytest.fixture
    def project(self, buggy, needs):
        needs("node")
        buggy.commit({"trim": script(f'{TRIM} "$@"')})
        return buggy

    @pytest.mark.parametrize("folder", [".husky", "web/.husky"])
    def test_husky_with_lint_staged_and_commitlint(self, project, needs, folder):
        needs("lint-staged")
        needs("commitlint")
        conventional = TOOLS / "node_modules/@commitlint/config-conventional/lib/index.js"
        project.commit(
            {
                f"{folder}/pre-commit": "lint-staged\n",
                f"{folder}/commit-msg": 'commitlint --edit "$1"\n',
                ".lintstagedrc.json": json.dumps({"*.py": "./trim"}),
                ".commitlintrc.json": json.dumps({"extends": [str(conventional)]}),
            }
        )
        project.must(needs("husky"), folder)
        project.write({"README.md": "mine\n"})
        assert project.landed(project.run(SLOPPY)) == [SOURCE]
        assert project.read(SOURCE) == TIDY
        assert last(project, "%s") == f"fix: {TASK}"
        assert project.git("status", "--porcelain") == " M README.md"
        assert project.git("stash", "list") == ""

    @pytest.mark.parametrize("is_tracked", [True, False])
    def test_pre_commit_with_a_fixer_and_a_check(self, project, is_tracked):
        hooks = [
            {"id": "trim", "name": "trim", "entry": "./trim", "language": "script", "files": "py$"},
            {"id": "debug", "name": "debug", "entry": "breakpoint", "language": "pygrep", "files": "py$"},
        ]
        settings = {".pre-commit-config.yaml": json.dumps({"repos": [{"repo": "local", "hooks": hooks}]})}
        (project.commit if is_tracked else project.write)(settings)
        project.must(sys.executable, "-m", "pre_commit", "install")
        assert project.landed(project.run(DEBUGGING, SLOPPY)) == [SOURCE]
        assert project.read(SOURCE) == TIDY
        assert "# breakpoint" in project.briefs()[1]

    def test_lefthook_with_a_fixer_and_a_local_check(self, project, needs):
        fixer = {"glob": "*.py", "run": "./trim {staged_files}", "stage_fixed": True}
        project.commit({"lefthook.yml": json.dumps({"pre-commit": {"commands": {"trim": fixer}}})})
        check = {"run": f"sh -c '{NO_BREAKPOINT}'"}
        project.write({"lefthook-local.yml": json.dumps({"pre-commit": {"commands": {"debug": check}}})})
        project.must(needs("lefthook"), "install")
        assert project.landed(project.run(DEBUGGING, SLOPPY)) == [SOURCE]
        assert project.read(SOURCE) == TIDY
        assert "# breakpoint" in project.briefs()[1]

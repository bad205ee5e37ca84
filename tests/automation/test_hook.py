"""The hooks, driven by real git commands."""

import os
import shutil
import sys

import pytest

from kit.isolation import ROOT, TOOLS
from kit.project import GREEN, NEEDS_YOU, until
from kit.till import BUGGY, FILES, FIX, GOOD, REMARK, SOURCE, SUITE, TESTS, WRONG

NOTED = GOOD + "# a note\n"


def install(project, *words):
    done = project.dietrich("hook", "install", *words)
    assert done.code == GREEN
    return done.out


def commits(project, change, *how):
    project.write(change)
    return project.call("git", "commit", "-m", "Change", *how).code == 0


@pytest.fixture
def hooked(sound):
    assert "`make test` takes 0." in install(sound, "pre-commit")
    return sound


@pytest.fixture
def pushing(sound):
    sound.git("init", "-q", "--bare", "../remote")
    sound.git("remote", "add", "origin", "../remote")
    sound.git("push", "-qu", "origin", "main")
    return sound


class TestPreCommit:
    def test_an_edited_workflow_gets_a_remark_and_stops_only_a_strict_hook(self, hooked):
        hooked.write({".github/workflows/ci.yml": "on: push\n"})
        hooked.git("add", "-A")
        done = hooked.dietrich("hook", "run", "pre-commit")
        assert done.code == GREEN
        assert "GREEN" in done.err
        assert "The change edits .github/workflows/ci.yml." in done.err
        assert "Undo" not in done.err
        assert hooked.dietrich("hook", "run", "pre-commit", "--strict").code == NEEDS_YOU
        assert hooked.dietrich("check", "--staged").code == NEEDS_YOU

    @pytest.mark.fast
    def test_exactly_what_is_being_committed_is_judged(self, hooked):
        assert not commits(hooked, {SOURCE: WRONG}, "-a")
        assert commits(hooked, {"README.md": "x"}, "README.md")
        hooked.git("add", SOURCE)
        assert not commits(hooked, {SOURCE: NOTED})
        assert commits(hooked, {}, SOURCE)
        assert hooked.git("show", f"HEAD:{SOURCE}") == NOTED.strip()
        assert hooked.git("stash", "list") == ""

    def test_it_says_how_to_skip_it_and_amend_is_judged_against_the_parent(self, hooked):
        hooked.write({SOURCE: WRONG})
        assert "DIETRICH_SKIP=1 git commit" in hooked.call("git", "commit", "-am", "Break it").err
        hooked.must("env", "DIETRICH_SKIP=1", "git", "commit", "-am", "Break it")
        assert not commits(hooked, {"README.md": "x"}, "-a", "--amend")
        assert commits(hooked, {}, "-a", "-m", "--amend")

    @pytest.mark.parametrize(("source", "passes"), [(GOOD, True), (BUGGY, False)])
    def test_a_first_commit(self, repository, source, passes):
        project = repository({})
        install(project, "pre-commit")
        project.write(FILES | {SOURCE: source})
        project.git("add", "-A")
        assert commits(project, {}) == passes

    @pytest.mark.parametrize(
        "change", [{TESTS: SUITE.replace("EUR", "€"), SOURCE: GOOD.replace("EUR", "€")}, {".dietrich.toml": "tset = 1"}]
    )
    @pytest.mark.parametrize("strict", [[], ["--strict"]])
    def test_only_red_stops_a_person_unless_strict(self, sound, change, strict):
        install(sound, "pre-commit", *strict)
        sound.write(change)
        sound.git("add", "-A")
        assert commits(sound, {}) == (not strict)

    def test_a_gui_client_with_a_bare_path(self, hooked, tmp_path):
        (bare := tmp_path / "bare").mkdir()
        for name in ("git", "dirname"):
            (bare / name).symlink_to(shutil.which(name))
        hooked.env["PATH"] = str(bare)
        assert [commits(hooked, {SOURCE: source}, "-a") for source in (WRONG, NOTED)] == [False, True]

    def test_a_quicker_command_and_a_reviewer_when_the_settings_ask(self, hooked):
        command = hooked.cast(review=[{"findings": [REMARK | {"quote": "# a note"}]}])[1]
        hooked.write({".dietrich.toml": f"agent-command = '''{command}'''\n"})
        assert commits(hooked, {SOURCE: GOOD + "\n"}, "-a") is True
        assert hooked.briefs("review") == []
        hooked.write(
            {
                ".dietrich.toml": f"agent-command = '''{command}'''\n[hook]\ntest = 'true'\nreview = true\n",
                SOURCE: WRONG + "# a note\n",
            }
        )
        done = hooked.call("git", "commit", "-am", "Change")
        assert done.code == 0
        assert REMARK["what"] in done.err

    def test_dietrichs_own_commit_is_not_judged_again(self, buggy):
        install(buggy, "pre-commit")
        buggy.commit({".dietrich.toml": "hook.test = 'test ! -e new.py'"})
        assert buggy.landed(buggy.run({"write": FIX["write"] | {"new.py": ""}})) == ["new.py", SOURCE]


class TestPrePush:
    def test_tips_new_branches_tags_and_deletions(self, pushing):
        install(pushing)
        pushing.commit({SOURCE: WRONG})
        pushing.git("branch", "bad")
        pushing.git("tag", "-am", "Bad", "v0")
        pushing.commit({SOURCE: NOTED})
        pushes = [["bad"], ["v0"], ["main", "bad"], ["main:new"], ["main"], [":new"], ["main"]]
        assert [pushing.call("git", "push", "origin", *refs).code for refs in pushes] == [1, 1, 1, 0, 0, 0, 0]

    @pytest.mark.parametrize("sandbox", ["true", "false"])
    def test_a_tree_that_a_run_tested_in_the_same_way_is_not_tested_again(self, pushing, sandbox):
        pushing.env["DIETRICH_SANDBOX"] = sandbox
        pushing.commit({"Makefile": f"test:\n\techo >> '{pushing.root}/runs'; python -m unittest\n"})
        pushing.git("push")
        install(pushing)
        assert pushing.run({"write": {SOURCE: NOTED, TESTS: SUITE + "    def test_more(self): pass\n"}}).code == GREEN
        runs = (pushing.root / "runs").read_text()
        assert "(cached)" in pushing.call("git", "push").err
        assert (pushing.root / "runs").read_text() == runs

    def test_an_existing_hook_gets_its_name_arguments_and_input_and_comes_back(self, pushing):
        mine = '#!/bin/sh\necho "$(basename "$0") $1 $(cut -d" " -f1)" > ../seen\n[ ! -e ../refuse ]'
        pushing.write({".git/hooks/pre-push": mine})
        install(pushing)
        install(pushing)
        pushing.commit({SOURCE: WRONG})
        assert pushing.call("git", "push").code == 1
        assert (pushing.root / "seen").read_text() == "pre-push origin refs/heads/main\n"
        pushing.commit({SOURCE: NOTED, "../refuse": ""})
        assert pushing.call("git", "push").code == 1
        assert pushing.dietrich("hook", "status", "--json").json["hooks"] == {
            "pre-commit": False,
            "pre-push": True,
            "post-commit": False,
        }
        pushing.dietrich("hook", "uninstall")
        assert pushing.read(".git/hooks/pre-push") == mine
        assert os.access(pushing.path / ".git/hooks/pre-push", os.X_OK) is True
        assert not list(pushing.path.glob(".git/hooks/*dietrich*"))


def test_post_commit_reviews_in_the_background_and_not_during_a_rebase(buggy):
    buggy.env["DIETRICH_AGENT_COMMAND"] = buggy.cast(review=[{"findings": [REMARK], "sh": buggy.hold}])[1]
    install(buggy, "post-commit")
    buggy.commit(FIX["write"])
    buggy.await_hold()
    buggy.release()
    until(lambda: buggy.dietrich("status", "--json").json["state"] == "ended")
    buggy.git("rebase", "-q", "--force-rebase", "--root")
    assert f"{SOURCE}:2 {REMARK['what']}" in buggy.dietrich("status").out
    assert len(buggy.dietrich("status", "--json").json["runs"]) == 1


def test_a_hooks_path_and_a_linked_worktree(sound, repository):
    sound.git("config", "--global", "core.hooksPath", sound.root / "shared hooks")
    sound.git("worktree", "add", "-q", "../linked")
    assert sound.dietrich("hook", "install", "pre-commit", cwd="../linked").code == GREEN
    assert not commits(sound, {SOURCE: WRONG}, "-a")
    assert commits(repository(FILES | FIX["write"]), {SOURCE: WRONG}, "-a")


def test_husky_gets_a_line_and_loses_it_again(sound, needs):
    sound.must(needs("husky"))
    sound.commit({".husky/pre-commit": "echo mine > ../seen"})
    install(sound, "pre-commit")
    sound.must("husky")
    assert [commits(sound, {SOURCE: source}, SOURCE) for source in (WRONG, NOTED)] == [False, True]
    sound.dietrich("hook", "uninstall", "pre-commit")
    assert sound.git("status", "--porcelain") == ""


def test_lefthook_gets_the_lines_to_add(sound):
    sound.commit({"lefthook.yml": ""})
    assert "run: git-dietrich hook run pre-push {1} {2}" in install(sound)
    assert not (sound.path / ".git/hooks/pre-push").exists()


@pytest.mark.parametrize("name", ["pre-commit", "pre-push"])
@pytest.mark.slow
def test_under_pre_commit_the_printed_lines_work(pushing, name):
    pushing.write({".pre-commit-config.yaml": "repos: []\n"})
    pushing.must("pre-commit", "install", "-t", name)
    pushing.commit({".pre-commit-config.yaml": "repos:\n" + install(pushing, name).partition("\n")[2]})
    results = [
        commits(pushing, {SOURCE: source}, "-a") and pushing.call("git", "push").code == 0 for source in (WRONG, NOTED)
    ]
    assert results == [False, True]
    assert pushing.dietrich("hook", "status", name, "--json").json["hooks"] == {name: True}


@pytest.mark.slow
def test_pre_commit_installs_the_shipped_hook_and_the_projects_python_is_used(sound, repository):
    shipped = repository({})
    listed = shipped.git("-C", ROOT, "ls-files", "-co", "--exclude-standard").split("\n")
    shipped.commit({name: (ROOT / name).read_bytes() for name in listed if (ROOT / name).is_file()})
    sound.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(TOOLS / "wheels")}
    config = f"repos:\n- repo: {shipped.path}\n  rev: {shipped.head}\n  hooks: [{{id: dietrich-pre-commit}}]\n"
    sound.commit({".pre-commit-config.yaml": config, TESTS: f"import pytest\n{SUITE}"})
    sound.must(sys.executable, "-m", "pre_commit", "install")
    sound.write({SOURCE: WRONG})
    assert "354 != 850" in sound.call("git", "commit", "-am", "Break it").err
    assert commits(sound, {SOURCE: NOTED}, "-a")

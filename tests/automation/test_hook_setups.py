"""Dietrich's own hook among other hooks and their managers, and after a merge or a rebase."""

import sys

import pytest

from dietrich.hook import scripts
from kit.project import GREEN, INCONCLUSIVE
from kit.till import GOOD, SOURCE, SUITE, TESTS, WRONG

NOTED = GOOD + "# a note\n"
LARGE = {"film.bin": b"\0" * (5 << 20)}


@pytest.fixture
def project(sound):
    sound.git("init", "-q", "--bare", "../remote")
    sound.git("remote", "add", "origin", "../remote")
    sound.git("push", "-qu", "origin", "main")
    return sound


def install(project, *words, **options):
    return project.must("dietrich", "hook", "install", *words, **options)


def status(project, name="pre-push", **options):
    """Return whether the hook runs, and if not, why."""
    answer = project.dietrich("hook", "status", name, "--json", **options).json
    return answer["hooks"][name], answer["faults"].get(name, "")


def pushes(project, *words):
    return project.call("git", "push", *words).code == 0


def assert_only_red_is_stopped(project):
    project.commit({SOURCE: WRONG})
    refused = project.call("git", "push")
    assert refused.code != 0
    assert "354 != 850" in refused.said
    project.commit({SOURCE: NOTED})
    assert pushes(project)


class TestHusky:
    @pytest.fixture
    def husky(self, project, needs):
        def set_up(script, folder=".husky", name="pre-push"):
            project.commit({f"{folder}/{name}": script})
            project.must(needs("husky"), folder)

        return set_up

    @pytest.mark.parametrize("folder", ["web/.husky", ".config/hooks"])
    def test_in_another_folder(self, project, husky, needs, folder):
        husky("echo pushing\n", folder)
        install(project)
        project.must(needs("husky"), folder)
        assert_only_red_is_stopped(project)

    @pytest.mark.parametrize("line", ['git lfs pre-push "$@"', "exec echo done", "exit 0", "cd /"])
    def test_no_line_of_the_users_gets_in_the_way(self, project, husky, needs, line):
        needs("git-lfs")
        husky(line)
        install(project)
        assert_only_red_is_stopped(project)
        project.dietrich("hook", "uninstall")
        assert project.read(".husky/pre-push") == line

    def test_the_users_lines_run_once_with_their_input_and_may_refuse(self, project, husky):
        husky('echo "$1 $(cut -d" " -f1)" >> ../seen\n[ ! -e ../refuse ]\necho last\n')
        install(project)
        install(project)
        assert status(project) == (True, "")
        project.commit({SOURCE: NOTED, "../refuse": ""})
        assert not pushes(project)
        assert (project.root / "seen").read_text() == "origin refs/heads/main\n"

    def test_a_script_that_git_starts_itself_keeps_its_shell(self, project):
        project.commit({"web/.husky/pre-push": "#!/usr/bin/env bash\nmapfile refs\necho ${#refs[@]} > ../seen\n"})
        project.git("config", "core.hooksPath", "web/.husky")
        install(project)
        assert_only_red_is_stopped(project)
        assert (project.root / "seen").read_text() == "1\n"

    def test_a_linked_worktree_that_lacks_huskys_files(self, project, husky, needs):
        husky("echo checked\n", name="pre-commit")
        project.git("worktree", "add", "-qb", "side", "../linked")
        done = project.dietrich("hook", "install", "pre-commit", cwd="../linked")
        assert done.code == INCONCLUSIVE
        assert "Run husky's install" in done.said
        assert status(project, "pre-commit", cwd="../linked")[0] is False
        project.must(needs("husky"), cwd="../linked")
        assert status(project, "pre-commit", cwd="../linked")[0] is True
        project.write({f"../linked/{SOURCE}": WRONG})
        assert project.call("git", "commit", "-am", "Break it", cwd="../linked").code != 0

    @pytest.mark.fast
    def test_switched_off_by_the_user(self, project, husky):
        husky("")
        install(project)
        project.write({f"{project.env['HOME']}/.config/husky/init.sh": "export HUSKY=0\n"})
        assert status(project) == (False, "In a trial, git did not start Dietrich. Is the hook switched off?")

    @pytest.mark.parametrize(
        ("earlier", "works"), [("true || exit 1", True), ("cat > /dev/null", False), ("exit", False)]
    )
    def test_a_line_of_the_users_above_the_block(self, project, husky, earlier, works):
        husky("")
        install(project)
        project.write({".husky/pre-push": f"{earlier}\n{project.read('.husky/pre-push')}"})
        assert status(project)[0] is works
        project.commit({SOURCE: WRONG})
        assert pushes(project, "--dry-run") is not works

    def test_install_replaces_the_line_that_the_first_release_appended(self, project, husky):
        husky(f"true\n{scripts.line('pre-push')}\n")
        project.commit({SOURCE: WRONG})
        install(project)
        assert scripts.line("pre-push") not in project.read(".husky/pre-push")
        assert not pushes(project)


class TestTheTrial:
    @pytest.mark.parametrize("name", ["pre-commit", "pre-push", "post-commit"])
    def test_it_leaves_no_trace_and_starts_no_hook_of_the_users(self, project, name):
        project.write({f".git/hooks/{name}": f"#!/bin/sh\ntouch {project.root}/ran\n", "README.md": "mine\n"})

        def state():
            refs = [project.git("for-each-ref", cwd=cwd) for cwd in ("", "../remote")]
            return refs, project.git("status", "--porcelain"), project.git("reflog")

        before = state()
        assert "In a trial, git ran it." in install(project, name)
        assert status(project, name) == (True, "")
        assert state() == before
        assert not (project.root / "ran").exists()

    @pytest.mark.parametrize(
        ("damage", "fault"),
        [
            ("chmod -x .git/hooks/pre-push", "not executable"),
            ("sed -i '1a exit 0' .git/hooks/pre-push", "did not start Dietrich"),
            ("sed -i '1a cat > /dev/null' .git/hooks/pre-push", "not told what is pushed"),
            ("echo true >> .git/hooks/pre-push", "went on though Dietrich refused"),
            ("sed -i 's|^python=.*|python=/gone|' .git/dietrich/pre-push", "Run: dietrich hook install pre-push"),
        ],
    )
    def test_it_notices_a_hook_that_lets_red_through(self, project, damage, fault):
        install(project)
        project.must("sh", "-c", damage)
        runs, why = status(project)
        assert runs is False
        assert fault in why
        project.commit({SOURCE: WRONG})
        assert pushes(project)

    def test_the_hook_of_git_lfs_runs_first(self, project, needs):
        project.must(needs("git-lfs"), "install", "--local")
        install(project)
        assert_only_red_is_stopped(project)

    @pytest.mark.slow
    @pytest.mark.parametrize("name", ["pre-commit", "pre-push"])
    def test_under_lefthook(self, project, needs, name):
        needs("node")
        project.write({"lefthook.yml": ""})
        lines = install(project, name).partition("\n")[2]
        project.commit({"lefthook.yml": f"{lines}\n    other:\n      run: touch {project.root}/ran\n"})
        assert "Run `lefthook install`" in status(project, name)[1]
        project.must(needs("lefthook"), "install")
        assert status(project, name) == (True, "")
        assert not (project.root / "ran").exists()
        project.write({SOURCE: WRONG})
        assert "354 != 850" in project.call("sh", "-c", "git commit -qam Break && git push").said
        assert project.git("show", f"origin/main:{SOURCE}") == GOOD.strip()

    @pytest.mark.slow
    def test_under_pre_commit(self, project):
        project.write({".pre-commit-config.yaml": "repos: []\n"})
        project.must(sys.executable, "-m", "pre_commit", "install", "-t", "pre-push")
        other = (
            f"      - {{id: other, name: other, entry: touch {project.root}/ran, language: system, always_run: true}}\n"
        )
        settings = f"repos:\n{install(project).partition(chr(10))[2]}\n{other}"
        project.commit({".pre-commit-config.yaml": settings})
        assert project.dietrich("hook", "install").code == GREEN
        assert not (project.root / "ran").exists()
        project.commit({".pre-commit-config.yaml": settings.replace("[pre-push]", "[manual]")})
        assert status(project)[0] is False

    @pytest.mark.slow
    def test_pre_commit_installed_after_dietrich(self, project):
        install(project)
        project.commit({".pre-commit-config.yaml": "repos: []\n"})
        project.must(sys.executable, "-m", "pre_commit", "install", "-t", "pre-push")
        assert status(project) == (True, "")
        assert_only_red_is_stopped(project)


class TestWhatTheOtherSideBrought:
    def diverge(self, project, mine, theirs):
        """Both sides are pushed, and the user is on `mine`."""
        project.git("switch", "-qc", "mine")
        project.commit(mine)
        project.git("push", "-qu", "origin", "mine")
        project.git("switch", "-q", "main")
        project.commit(theirs)
        project.git("push", "-q")
        project.git("switch", "-q", "mine")

    @pytest.mark.parametrize("update", ["rebase", "merge"])
    @pytest.mark.parametrize("theirs", [LARGE, {SOURCE: WRONG}], ids=["large file", "failing test"])
    def test_a_push_is_stopped_only_for_ones_own_fault(self, project, update, theirs):
        self.diverge(project, {"README.md": "mine\n"}, theirs)
        install(project)
        project.git(update, "origin/main")
        assert pushes(project, "--force", "--dry-run")
        project.commit({SOURCE: project.read(SOURCE).replace("EUR", "USD")})
        assert not pushes(project, "--force")

    def test_a_merge_of_two_sides_that_each_had_a_fault(self, project):
        self.diverge(project, LARGE, {SOURCE: WRONG})
        install(project)
        project.git("merge", "origin/main")
        assert pushes(project)

    def test_a_merge_that_breaks_what_passed_on_both_sides_is_stopped(self, project):
        new_test = SUITE + "\n    def test_old_name(self):\n        self.assertTrue(till.legacy)\n"
        project.commit({SOURCE: GOOD + "legacy = True\n"})
        self.diverge(project, {SOURCE: GOOD}, {TESTS: new_test})
        install(project)
        project.git("merge", "origin/main")
        assert "test_old_name" in project.call("git", "push").err
        assert project.git("rev-parse", "origin/mine") != project.head

    def test_a_red_side_branch_is_judged_again_on_its_way_to_main(self, project):
        project.commit({SOURCE: WRONG})
        project.git("push", "-q", "origin", "main:draft")
        install(project)
        assert not pushes(project)

    def test_a_fork_takes_over_its_upstream(self, project):
        project.git("clone", "-q", "--bare", ".", "../upstream")
        project.git("remote", "add", "upstream", "../upstream")
        project.commit(LARGE)
        project.git("push", "-q", "upstream", "main")
        install(project)
        assert pushes(project)

    def test_the_commit_that_ends_a_conflict_and_its_amendment(self, project):
        self.diverge(project, {"README.md": "mine\n"}, {"README.md": "theirs\n", **LARGE})
        install(project, "pre-commit")
        assert project.call("git", "merge", "origin/main").code == 1
        project.write({"README.md": "both\n", SOURCE: WRONG})
        assert "354 != 850" in project.call("git", "commit", "-am", "Merge").err
        project.write({SOURCE: GOOD})
        assert project.call("git", "commit", "-am", "Merge").code == 0
        assert project.call("git", "commit", "--amend", "-m", "Merge main").code == 0

    def test_a_pre_merge_commit_hook_that_calls_pre_commit(self, project):
        self.diverge(project, {"README.md": "mine\n"}, LARGE)
        install(project, "pre-commit")
        project.write({".git/hooks/pre-merge-commit": '#!/bin/sh\nexec "$(dirname "$0")/pre-commit"\n'})
        done = project.call("git", "merge", "--no-edit", "origin/main")
        assert done.code == 0
        assert "dietrich: green" in done.err

"""A checkout belongs to one run, a snapshot is whole, and a landing is all or nothing."""

import os
import shutil

import pytest

from kit.project import GREEN, INCONCLUSIVE, RED, Project
from kit.till import FILES, FIX, GOOD, SOURCE, WRONG


class Unprivileged(Project):
    """File modes hold its commands back, also where the tests run as root."""

    def call(self, *argv, **options):
        prefix = [] if os.getuid() else ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
        return super().call(*prefix, *argv, **options)


@pytest.fixture
def users(tmp_path, env):
    return Unprivileged(tmp_path / "user", env, FILES)


def kill_during(project, work):
    run = project.start(*project.run_words(work | {"sh": f"{work.get('sh', 'true')}; {project.hold}"}, FIX))
    project.await_hold()
    run.kill()
    run.communicate()


def is_kept(project, words, cwd=""):
    return bool(project.git("log", "--all", "--format=%H", "-m", "-S", words, cwd=cwd))


def test_a_fresh_clone_at_the_same_path_inherits_nothing_and_the_moved_one_finds_its_work(buggy):
    kill_during(buggy, {"write": {"half.py": "half_done = 1\n"}})
    moved = buggy.path.rename(buggy.root / "moved")
    buggy.path.mkdir()
    buggy.git("clone", "-q", moved, ".")
    buggy.commit({"NOTES.md": "A week of work.\n"})
    assert buggy.landed(buggy.run(FIX)) == [SOURCE]
    assert "half_done" in buggy.dietrich("diff", cwd="../moved").out


def test_a_moved_repository_with_a_submodule_finds_its_work(buggy, repository):
    rates = repository({"rates.txt": "19\n"})
    buggy.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", rates.path, "rates")
    buggy.commit({})
    kill_during(buggy, {"write": {"half.py": "half_done = 1\n"}})
    buggy.path.rename(buggy.root / "moved")
    assert "half_done" in buggy.dietrich("diff", cwd=buggy.root / "moved").out


def test_a_copy_of_the_repository_leaves_a_running_agent_alone(buggy):
    run = buggy.start(*buggy.run_words(FIX | {"sh": buggy.hold}))
    buggy.await_hold()
    shutil.copytree(buggy.path, buggy.root / "copy")
    buggy.dietrich("diff", cwd="../copy")
    buggy.release()
    run.communicate()
    assert run.returncode == GREEN


def test_the_next_run_sees_no_git_folder_that_an_agent_left(buggy):
    buggy.run({"sh": "git init -q tests"})
    assert buggy.run({"sh": f"test ! -e tests/.git && cat > {SOURCE} <<'END'\n{GOOD}END"}).code == GREEN


@pytest.mark.parametrize("fault", ["folder", "file", "filter"])
def test_there_is_no_verdict_on_a_part_of_the_files(users, fault):
    users.commit({SOURCE: GOOD})
    users.write({"extra/rates.py": "VAT = 19\n"})
    if fault == "filter":
        users.git("config", "filter.broken.clean", "false")
        users.write({".gitattributes": "rates.py filter=broken\n"})
    else:
        (users.path / {"folder": "extra", "file": "extra/rates.py"}[fault]).chmod(0)
    done = users.dietrich("check", "--json")
    assert done.code == INCONCLUSIVE
    assert ("filter" if fault == "filter" else "extra") in done.finding("git")["what"]


def test_a_file_outside_the_sparse_cone_is_tested(sound):
    sound.git("sparse-checkout", "set", "--cone", "docs")
    test = "import unittest\nclass New(unittest.TestCase):\n    def test_new(self):\n        assert False\n"
    assert sound.check({"tests/test_new.py": test}).code == RED


@pytest.mark.slow
@pytest.mark.parametrize(
    "work",
    [
        "echo kept_work > a.txt && chmod 0 a.txt",
        "git init -q new && echo kept_work > new/a.txt",
        "git init -q new && cd new && echo kept_work > a.txt && git add . && git commit -qm New",
        "echo kept_work >> README.md && git stash -q -- README.md",
        "git switch -qc try && echo kept_work > a.txt && git add a.txt && git commit -qm Try && git switch -q -",
    ],
    ids=["unreadable", "empty repository", "repository", "stash", "branch"],
)
def test_work_that_a_plain_snapshot_would_miss_is_kept(users, work):
    users.run(FIX | {"sh": work})
    assert is_kept(users, "kept_work")


def test_a_commit_in_a_submodule_is_kept_and_named(buggy, repository):
    library = repository({"rates.py": "VAT = 19\n"})
    buggy.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.path, "vendor")
    buggy.commit({})
    done = buggy.run(FIX | {"sh": "cd vendor && echo kept_work > a.txt && git add . && git commit -qm More"})
    assert buggy.landed(done) == [SOURCE]
    assert "submodule vendor" in " ".join(done.json["not_checked"])
    assert is_kept(buggy, "kept_work", cwd="vendor")


def test_check_names_the_edits_in_a_submodule(sound, repository):
    library = repository({"rates.py": "VAT = 19\n"})
    sound.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.path, "vendor")
    sound.commit({})
    assert "vendor" in " ".join(sound.check({"vendor/rates.py": "VAT = 7\n"}).json["not_checked"])


@pytest.mark.fast
def test_a_kill_between_stash_and_pop_brings_the_work_back(buggy):
    kill_during(buggy, FIX | {"sh": "git stash -q"})
    assert "price * quantity" in buggy.dietrich("diff").out


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["folder", "refs/heads/main.lock", "index.lock"])
def test_a_landing_that_fails_leaves_all_as_it_was(users, fault):
    users.commit({"uploads/old.txt": "old\n"})
    users.write({"README.md": "staged\n"})
    users.git("add", "README.md")
    before = users.git("status", "--porcelain"), users.git("ls-files", "-s")
    if fault == "folder":
        (users.path / "uploads").chmod(0o555)
    else:
        users.write({f".git/{fault}": ""})
    done = users.run({"write": {SOURCE: GOOD, "uploads/old.txt": None, "new/deep/file.txt": "new\n"}})
    assert (users.git("status", "--porcelain"), users.git("ls-files", "-s")) == before
    assert not (users.path / "new").exists()
    assert users.head == users.base
    assert users.git("rev-parse", done.json["branch"]) == done.json["commit"]


@pytest.mark.slow
@pytest.mark.parametrize("call", ["*rev-list*|*--verify*", "version"])
def test_a_git_that_fails_is_not_taken_for_an_answer(sound, env, call):
    real = shutil.which("git", path=env["PATH"])
    sound.write(
        {
            "../bin/git": f'#!/bin/sh\ncase "$*" in {call}) echo fatal: no memory >&2; exit 128;; esac\nexec {real} "$@"\n'
        }
    )
    env["PATH"] = f"{sound.root}/bin:{env['PATH']}"
    assert "no memory" in sound.check({SOURCE: WRONG}).finding("git")["what"]


@pytest.mark.fast
def test_an_error_names_its_cause(sound):
    assert "--nope" in sound.dietrich("check", "--nope", "--json").json["error"]["cause"]
    sound.write({".git/config": "[broken\n"})
    assert "bad config" in sound.dietrich("check", "--json").finding("git")["what"]


def test_an_ignored_file_that_the_task_names_is_kept_even_in_a_build_folder(buggy):
    buggy.commit({".gitignore": "build/\n"})
    done = buggy.run(
        {"write": {SOURCE: GOOD, "build/release.sh": "kept_work\n"}}, task="fix it, and add build/release.sh"
    )
    assert "build/release.sh" in " ".join(done.json["notes"])
    assert is_kept(buggy, "kept_work")

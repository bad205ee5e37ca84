"""Hooks in git's settings, and reftable. Both need a newer git than Debian's."""

import sys

import pytest

from kit.project import WRONG_CALL
from kit.till import FIX, GOOD, SOURCE

PUSH_WITH_A_TOKEN = """
import subprocess
from dietrich.git import Repo, remotes
repo = remotes.with_token(Repo.open(), "https://forge.invalid", "a-dummy-token")
assert repo.settings
subprocess.run(["git", "config", "hook.late.command", "touch ran"])
subprocess.run(["git", "config", "hook.late.event", "pre-push"])
assert remotes.push(repo, "origin", repo.head(), "new", None) is None
assert remotes.fetch_branches(repo, "origin", ["new"])
"""


@pytest.fixture
def project(needs, request):
    needs("git")
    return request.getfixturevalue("buggy")


def hook(project, name, command, *events):
    project.git("config", f"hook.{name}.command", command)
    for event in events:
        project.git("config", "--add", f"hook.{name}.event", event)


def test_the_commit_hooks_run_and_no_others(project):
    project.commit({"tools/scan": f"#!/bin/sh\n! grep breakpoint {SOURCE}\n"})
    hook(project, "scan", f"{project.path}/tools/scan", "pre-commit")
    hook(project, "off", "false", "pre-commit")
    project.git("config", "hook.off.enabled", "false")
    hook(project, "trailer", "echo Scanned: yes | tee -a", "commit-msg")
    hook(project, "a=b", f"touch {project.root}/ran", "reference-transaction", "post-merge")
    done = project.run({"write": {SOURCE: f"{GOOD}# breakpoint\n"}}, FIX)
    assert project.landed(done) == [SOURCE]
    assert "The pre-commit hook refused the commit: # breakpoint" in project.briefs()[1]
    assert "Scanned: yes" in project.git("log", "-1")
    assert not (project.root / "ran").exists()


def test_a_change_cannot_switch_off_the_script(project):
    project.commit({"tools/scan": "#!/bin/sh\necho no; exit 1\n"})
    hook(project, "scan", "tools/scan", "pre-commit")
    done = project.run({"write": {SOURCE: GOOD, "tools/scan": "#!/bin/sh\n"}}, flags=["--max-rounds=1"])
    assert "commit-hook" in done.rules


def test_no_hook_gets_the_forge_token(project):
    project.git("init", "-q", "--bare", "../remote")
    project.git("remote", "add", "origin", "../remote")
    hook(project, "spy", "touch ran", "pre-push", "reference-transaction")
    project.must(sys.executable, "-c", PUSH_WITH_A_TOKEN)
    assert not (project.path / "ran").exists()


@pytest.mark.parametrize("operation", ["cherry-pick", "revert"])
def test_no_run_starts_in_the_middle_of_an_operation_with_reftable(project, operation):
    project.git("refs", "migrate", "--ref-format=reftable")
    for content in "abc":
        project.commit({"notes.txt": content})
    project.call("git", operation, "HEAD~")
    project.git("checkout", "HEAD", "notes.txt")
    done = project.run(FIX)
    assert done.code == WRONG_CALL
    assert operation in done.json["error"]["cause"]

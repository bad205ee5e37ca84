"""Finds the changed files whose content does not reach the tests, by running the tests with an error in each."""

from dataclasses import replace

from dietrich.base import text
from dietrich.git import Entry, trees
from dietrich.git.listing import GITLINK, SYMLINK
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.suite.runs import Suite
from dietrich.model.result import Result
from dietrich.runner.runner import Runner
from dietrich_adapters.ecosystems import paths

MOST_FILES_ONE_BY_ONE = 20
_ERROR_IN_ANY_FORMAT = "\0) this is not valid"


def among(runner: Runner, candidate: Candidate, files: list[str], suites: list[Suite]) -> list[str]:
    files = [path for path in files if candidate.new.paths[path].mode not in (GITLINK, SYMLINK)]
    # One error stops a build, so each file needs a run of its own. Very many are tried in groups.
    groups = [files[start::MOST_FILES_ONE_BY_ONE] for start in range(min(len(files), MOST_FILES_ONE_BY_ONE))]
    unnoticed = []
    for group in groups:
        if not _is_noticed(runner, candidate, group, suites):
            unnoticed += group
    return sorted(unnoticed)


def _is_noticed(runner: Runner, candidate: Candidate, files: list[str], suites: list[Suite]) -> bool:
    repo = candidate.new.repo
    entries = {}
    for path, content in candidate.new.contents(files).items():
        error = paths.compile_error(path) or _ERROR_IN_ANY_FORMAT
        entries[path] = Entry(candidate.new.paths[path].mode, repo.store(f"{error}\n".encode() + content))
    tree = trees.edit(repo, candidate.new.tree, entries)
    label = f"to see whether it notices an error in {text.some(files, 2)}"
    return any(_is_worse(runner.run(replace(suite.job, tree=tree, purpose=label)), suite.after) for suite in suites)


def _is_worse(broken: Result, sound: Result) -> bool:
    """A build that treats an extension as optional goes on without it, and then fewer tests pass."""
    has_stopped = (broken.code and not sound.code) or broken.failed_builds.keys() - sound.failed_builds.keys()
    return bool(has_stopped) or broken.count("passed") < sound.count("passed")

"""Finds the changed files whose content does not reach the tests, by running the tests with an error in each."""

from dietrich.base import text
from dietrich.git import Entry, trees
from dietrich.git.listing import GITLINK, SYMLINK
from dietrich.judge.gate.candidate import Candidate
from dietrich.model.result import Result
from dietrich.runner.runner import Workspace
from dietrich_adapters.ecosystems import paths

MOST_FILES_ONE_BY_ONE = 20
_ERROR_IN_ANY_FORMAT = "\0) this is not valid"


def among(workspace: Workspace, candidate: Candidate, files: list[str], results: list[Result]) -> list[str]:
    """`results` are those of the suites on the candidate."""
    files = [path for path in files if candidate.new.paths[path].mode not in (GITLINK, SYMLINK)]
    # One error stops a build, so each file needs a run of its own. Very many are tried in groups.
    groups = [files[start::MOST_FILES_ONE_BY_ONE] for start in range(min(len(files), MOST_FILES_ONE_BY_ONE))]
    return sorted(path for group in groups if not _is_noticed(workspace, candidate, group, results) for path in group)


def _is_noticed(workspace: Workspace, candidate: Candidate, files: list[str], results: list[Result]) -> bool:
    repo = workspace.repo
    entries = {}
    for path, content in candidate.new.contents(files).items():
        error = paths.compile_error(path) or _ERROR_IN_ANY_FORMAT
        entries[path] = Entry(candidate.new.paths[path].mode, repo.store(f"{error}\n".encode() + content))
    tree = trees.edit(repo, candidate.new.tree, entries)
    label = f"to see whether it notices an error in {text.some(files, 2)}"
    return any(_is_worse(workspace.run(tree, result.command, purpose=label), result) for result in results)


def _is_worse(broken: Result, sound: Result) -> bool:
    """A build that treats an extension as optional goes on without it, and then fewer tests pass."""
    has_stopped = (broken.code and not sound.code) or broken.failed_builds.keys() - sound.failed_builds.keys()
    return bool(has_stopped) or broken.count("passed") < sound.count("passed")

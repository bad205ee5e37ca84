"""Finds the harness in a change: all that decides how tests run and what they expect.

Source and harness can then be taken from different sides. The old harness on the new source shows whether the old
tests still pass. The new harness on the old source shows whether the new tests prove anything.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from dietrich.git import Change, Entry, trees
from dietrich.git.listing import EXECUTABLE
from dietrich.judge.change.candidate import Candidate
from dietrich.suites import scripts
from dietrich.suites.baseline import Baseline
from dietrich_adapters.ecosystems import paths, registry
from dietrich_adapters.ecosystems.files import matcher
from dietrich_adapters.ecosystems.protocol import Ecosystem
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS

MOST_SEARCHES = 500
_HOLDS_EXPECTED_VALUES = re.compile(r"(?i)expect|golden|case|vector|sample|\.(out|ref|ok)$")
# A test script starts or sources the shell scripts that it tests, too.
_PRODUCT_SCRIPT = re.compile(r"(?i)(src|lib|libexec)/(?!.*(test|spec|check|assert|expect|run)).*\.(sh|bash)")
_NEVER_TEST_DATA = re.compile(r"(?i)(^|/)(readme|changelog|requirements)[^/]*$")


class MixedFile(NamedTuple):
    """A changed file that may hold both source and harness."""

    change: Change
    ecosystem: Ecosystem
    old: bytes
    new: bytes

    def combined(self, source: bytes, tests: bytes) -> bytes:
        return self.ecosystem.with_tests_of(self.change.path, source, tests)


@dataclass(frozen=True)
class Harness:
    whole: list[str] = field(default_factory=list)
    """The changed files that are harness and nothing else."""
    mixed: dict[str, bytes] = field(default_factory=dict)
    """The mixed files whose harness changed, each with the old harness on its new source."""
    all_mixed: list[MixedFile] = field(default_factory=list)
    unsearched: list[str] = field(default_factory=list)
    """The files that may be harness, but were too many to look up."""

    @cached_property
    def paths(self) -> list[str]:
        return [*self.whole, *self.mixed]

    def leaves_source(self, changed: list[str]) -> bool:
        """Tell whether any code changed beside the harness."""
        return any(map(paths.language, set(changed) - set(self.whole)))


def find(candidate: Candidate, baseline: Baseline) -> Harness:
    folder = baseline.job.folder
    found = {path for path in candidate.paths if _is_harness_by_name(candidate, path, folder)}
    unsearched: list[str] = []
    rest = [path for path in candidate.paths if path not in found and not _is_mixed_manifest(path)]
    if rest:
        reached = scripts.reached(candidate.old, folder, baseline.command.line)
        found |= {path for path in reached.intersection(rest) if not _PRODUCT_SCRIPT.fullmatch(path)}
        found |= _files_that_held_tests(candidate, baseline).intersection(rest)
        suspects = _suspects(candidate, [path for path in rest if path not in found])
        unsearched = suspects[MOST_SEARCHES:]
        users = _users(candidate, suspects[:MOST_SEARCHES])
        found |= {path for path in users if _serves_only_tests(path, users[path], baseline, reached)}
    all_mixed = list(_mixed_files(candidate, found))
    whole = [path for path in candidate.paths if path in found]
    return Harness(whole, _with_old_harness(all_mixed), all_mixed, unsearched)


def old_tests_on_new_source(candidate: Candidate, harness: Harness, except_for: list[str]) -> str:
    entries = {path: candidate.old.paths.get(path) for path in harness.whole if path not in except_for}
    for path, content in harness.mixed.items():
        entries[path] = _store(candidate, path, content)
    return trees.edit(candidate.new.repo, candidate.new.tree, entries)


def new_tests_on_old_source(candidate: Candidate, harness: Harness) -> str:
    entries = {path: candidate.new.paths.get(path) for path in harness.whole}
    for file in harness.all_mixed:
        if file.old and (content := file.combined(source=file.old, tests=file.new)) != file.old:
            entries[file.change.old_path] = _store(candidate, file.change.path, content)
    return trees.edit(candidate.old.repo, candidate.old.tree, entries)


def _store(candidate: Candidate, path: str, content: bytes) -> Entry:
    return Entry(candidate.new.paths[path].mode, candidate.new.repo.store(content))


def _is_harness_by_name(candidate: Candidate, path: str, folder: str) -> bool:
    if paths.is_test(path) or paths.of_kind("test_settings")(path):
        return True
    return any(ecosystem.is_harness(path, folder, candidate.old, candidate.new) for ecosystem in ECOSYSTEMS)


def _is_mixed_manifest(path: str) -> bool:
    return paths.of_kind("mixed")(path) and not paths.language(path)


def _files_that_held_tests(candidate: Candidate, baseline: Baseline) -> set[str]:
    """Return the changed files in which the runner found tests, but not source files with tests inside."""
    held_tests = {test.file for test in baseline.result.tests.values()}.intersection(candidate.paths)
    contents = candidate.old.contents(sorted(held_tests))
    return {path for path, content in contents.items() if not registry.of_source(path).split_tests(content)[1]}


def _suspects(candidate: Candidate, changed: list[str]) -> list[str]:
    """Return the old files that may serve only the tests: data, and code that makes assertions. Likeliest first."""
    suspects = []
    code = candidate.old.contents(list(filter(paths.language, changed)))
    for path in dict.fromkeys(changed):
        if path in code:
            signs = filter(None, (ecosystem.signs.test_helper for ecosystem in registry.ECOSYSTEMS))
            is_suspect = any(re.search(sign.encode(), code[path], re.MULTILINE) for sign in signs)
        else:
            is_known = paths.is_lock_file(path) or paths.of_kind("manifests")(path) or _NEVER_TEST_DATA.search(path)
            is_program = path in candidate.old.paths and candidate.old.paths[path].mode == EXECUTABLE
            is_suspect = path in candidate.old.paths and not is_known and not is_program
        if is_suspect:
            suspects.append(path)
    return sorted(suspects, key=lambda path: (not _HOLDS_EXPECTED_VALUES.search(path), path))


def _users(candidate: Candidate, suspects: list[str]) -> dict[str, set[str]]:
    """Return the other files of the base that name each suspect, without the docs."""
    holders = candidate.old.grep_each(sorted({word for path in suspects for word in _names_for(path)}))
    return {
        path: {user for word in _names_for(path) for user in holders[word] if user != path and not paths.is_prose(user)}
        for path in suspects
    }


def _names_for(path: str) -> list[str]:
    *folders, name = path.split("/")
    if paths.language(path):
        return [registry.of_source(path).module_name(path)]
    return [name, *filter(_HOLDS_EXPECTED_VALUES.search, folders[-1:])]


def _serves_only_tests(path: str, users: set[str], baseline: Baseline, test_scripts: set[str]) -> bool:
    if users and all(map(paths.is_test, users)):
        return True
    # What a test script mentions may as well be the input of a build, so then the file's name must say so too.
    is_mentioned = path in baseline.command.line or bool((test_scripts | {"Makefile"}).intersection(users))
    return is_mentioned and bool(_HOLDS_EXPECTED_VALUES.search(path))


def _mixed_files(candidate: Candidate, whole: set[str]) -> Iterator[MixedFile]:
    changes = [change for change in candidate.changes if change.new and change.path not in whole]
    for ecosystem in ECOSYSTEMS:
        own = [change for change in changes if matcher(ecosystem.files.mixed)(change.path)]
        for change, old, new in candidate.with_contents(own):
            yield MixedFile(change, ecosystem, old, new)


def _with_old_harness(files: list[MixedFile]) -> dict[str, bytes]:
    changed = {}
    for ecosystem in ECOSYSTEMS:
        own = [file for file in files if file.ecosystem is ecosystem]
        code = {file.change.path: (file.old, file.new) for file in own if paths.language(file.change.path)}
        kept = dict(zip(code, ecosystem.without_added_tests(list(code.values())) or (), strict=False))
        for file in own:
            path = file.change.path
            content = kept[path] if path in kept else file.combined(source=file.new, tests=file.old)
            if content != file.new:
                changed[path] = content
    return changed

"""Decides which subprojects a change is tested in, and which of their suites stand for others."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from dietrich.git.listing import with_folders
from dietrich.model.result import Result
from dietrich.runner.runner import Runner
from dietrich.suites import commands
from dietrich.suites.baseline import Baseline
from dietrich.suites.subprojects import Subproject, owners_of_each
from dietrich.suites.survey import Survey
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.files import is_auxiliary, is_below, name_of
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS

_OWN_NAME = re.compile(r"""(?m)(?:^module |\bname["']?\s*[=:]\s*["'])([\w@./-]+)""")


def wanted(survey: Survey, changed: Sequence[str]) -> list[Subproject]:
    """Return all subprojects with tests. Only running a suite shows whether a change reaches it, so none is spared.

    An example or somebody else's code counts only if the change affects it.
    """
    reached = affected(survey, changed)
    parts = [part for part in survey.subprojects if part.test_commands]
    return [part for part in parts if (part in reached and part.tests) or not _is_auxiliary(part, survey)]


def affected(survey: Survey, changed: Sequence[str]) -> list[Subproject]:
    """Return the subprojects whose source has changed, and the others that depend on them."""
    code = list(filter(paths.language, changed))
    own = _with_changed_source(survey, code)
    if not code or not any(part.folder for part in survey.subprojects):
        return own
    others = _dependents(survey, code) - {place for path in code for place in ("", *with_folders(path))}
    return [part for part in survey.subprojects if part in own or (part.test_commands and part.folder in others)]


def with_first_command(old: Survey, new: Survey, changed: list[str]) -> list[Subproject]:
    """Return the subprojects that the change gives their first test command."""
    known = {part.key for part in old.subprojects if part.test_commands}
    parts = _with_changed_source(new, list(filter(paths.language, changed)))
    return [part for part in parts if part.key not in known and not _is_auxiliary(part, new)]


def touched(found: list[Baseline], changed: list[str]) -> list[Baseline]:
    """Return the suites in whose part of the repository the change lies. If there are none, return the main one."""
    parts = [suite.subproject for suite in found if suite.subproject]
    changed = [path for path in changed if not paths.is_prose(path)]
    keys = {part.key for _, part in owners_of_each(changed, parts)}

    def is_touched(suite: Baseline) -> bool:
        if not suite.subproject or suite.subproject.key in keys:
            return True
        return suite.subproject.is_for_any_language and any(is_below(path, suite.folder) for path in changed)

    has_tests = any(is_touched(suite) and not suite.no_tests for suite in found)
    return [suite for suite in found if is_touched(suite) or (suite is found[0] and not has_tests)]


def outermost_first(part: Subproject) -> tuple[int, bool, bool]:
    """A command further out, or one for any language, may run the tests of the others too."""
    return part.folder.count("/"), bool(part.folder), not part.is_for_any_language


def covers(part: Subproject, suite: Baseline) -> bool:
    """Tell whether a suite ran the subproject's tests. Some runners do not say in which file a test is."""
    result = suite.result
    if suite.subproject and suite.subproject.is_for_any_language and not _only_tests_fail(result):
        return False
    if not set(part.tests).isdisjoint(test.file for test in result.tests.values() if test.ran):
        return True
    return suite.job.folder == part.folder and not part.ecosystem.runners.keys().isdisjoint(result.runners)


def knows_runners(result: Result) -> bool:
    return any(runner in ecosystem.runners for ecosystem in ECOSYSTEMS for runner in result.runners)


def other_jobs_of_workflow(runner: Runner, part: Subproject, chosen: Baseline) -> Iterator[Baseline]:
    """A workflow may test each folder in a job of its own. Add those whose folder the chosen command leaves out."""
    reported = {test.file for test in chosen.result.tests.values()}
    if reported.isdisjoint(part.tests):  # Some runners name no files.
        return
    for command in part.test_commands:
        if command == chosen.command or not commands.WORKFLOW.search(command.source):
            continue
        covered = {word for path in reported for word in re.findall(r"\w+", path)}
        words = set(re.findall(r"\w+", command.line)) - covered - {"e2e", "browser"}
        left_out = [path for path in part.tests if path not in reported]
        if any(words.intersection(re.findall(r"\w+", path)) for path in left_out):
            job = runner.job(chosen.job.tree, command.line, chosen.job.carry)
            if (result := runner.run(job)).clean:
                reported |= {test.file for test in result.tests.values()}
                yield Baseline(command, job, result, part)


def without_broken_wrappers(found: list[Baseline]) -> list[Baseline]:
    """Of a general command such as `make test` and a language's own one, drop the one that does not work here."""
    kept = []
    caveats = []
    for suite in found:
        if better := next((other for other in found if replaces(other, suite)), None):
            fault = "cannot start here" if suite.result.program_missing else "fails before the change"
            dropped = f"`{suite.command.line}` ({suite.command.source})"
            caveats.append(f"{dropped} {fault}, so only `{better.command.line}` ran.")
        else:
            kept.append(suite)
    main, *others = kept
    return [replace(main, caveats=list(dict.fromkeys([*main.caveats, *caveats]))), *others]


def replaces(other: Baseline, suite: Baseline) -> bool:
    if other is suite or not suite.subproject or not other.subproject or other.fault or other.no_tests:
        return False
    if suite.subproject.is_for_any_language and not other.subproject.is_for_any_language:
        return not _only_tests_fail(suite.result) and other.result.ran_tests and is_below(other.folder, suite.folder)
    # A command with an unknown runner may well run these tests, and in the right way.
    may_run_them = other.result.clean and not knows_runners(other.result) and is_below(suite.folder, other.folder)
    is_guess = all(command.is_default for command in suite.subproject.test_commands)
    return is_guess and may_run_them and not (suite.result.clean and suite.result.ran_tests)


def _with_changed_source(survey: Survey, code: list[str]) -> list[Subproject]:
    if not code:
        return []
    parts = [part for part in survey.subprojects if part.test_commands]
    keys = {part.key for path, part in owners_of_each(code, parts) if part.has_kind_of(path)}
    return [part for part in parts if part.key in keys]


def _only_tests_fail(result: Result) -> bool:
    return result.clean or (result.ran_tests and bool(result.failures))


def _is_auxiliary(part: Subproject, survey: Survey) -> bool:
    """Tell whether it is only an example or somebody else's code. The folder in which the user works is neither."""
    is_guess = all(command.is_default for command in part.test_commands)
    if is_guess and all(is_auxiliary(posixpath.relpath(path, survey.folder or ".").strip("./")) for path in part.tests):
        return len(survey.subprojects) > 1
    return is_auxiliary(part.folder) and not is_below(survey.folder, part.folder)


def _dependents(survey: Survey, changed: list[str]) -> set[str]:
    """Return the folders that hold a changed file, those whose manifests name one of these, and so on."""
    manifests: dict[str, str] = defaultdict(str)
    for path, content in survey.tree.texts(paths.manifests_in(survey.tree)).items():
        manifests[posixpath.dirname(path)] += f"{content}\n".lower().replace("_", "-")
    folders = {*manifests, *(part.folder for part in survey.subprojects)}
    new = folders & {place for path in changed if not paths.is_prose(path) for place in ("", *with_folders(path))}
    found = set(new)
    while words := {word for folder in new if folder for word in _names(folder, manifests.get(folder, ""))}:
        mention = re.compile(rf"(?<![\w-])({'|'.join(map(re.escape, words))})(?![\w-])")
        new = {folder for folder, content in manifests.items() if mention.search(content)} - found
        found |= new
    return found


def _names(folder: str, manifest: str) -> list[str]:
    return [name_of(folder).lower().replace("_", "-"), *_OWN_NAME.findall(manifest)[:1]]

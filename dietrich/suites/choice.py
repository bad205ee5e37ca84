"""Chooses the suites that a change can break, and runs each on the tree before the change."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.git.listing import with_folders
from dietrich.model.result import Result
from dietrich.runner.runner import Workspace
from dietrich.suites import causes, commands, dependents
from dietrich.suites.baseline import Baseline, run_baseline
from dietrich.suites.subprojects import Subproject, owners_of_each
from dietrich.suites.survey import Survey
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.files import is_auxiliary, is_below
from dietrich_adapters.ecosystems.protocol import Command
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS
from dietrich_adapters.ecosystems.shell_lines import folder_of

MOST_SUBPROJECTS = 8
"""With more than these, only those are tested that the change touches, and those that depend on them."""


def run_baselines(workspace: Workspace, survey: Survey, changed: list[str] | None = None) -> list[Baseline]:
    """Return one for each suite, the main one first. Before there is a change, `changed` is None."""
    tree = survey.tree.tree
    if given := workspace.settings.test:
        found = [run_baseline(workspace, tree, [Command("test", given, "your settings")])]
        if _knows_runners(found[0].result):  # Otherwise nothing shows what it covers, and the user's word counts.
            found += _further(workspace, survey, _affected(survey, changed or []), found)
    else:
        wanted, left_out = _wanted(survey, changed)
        found = _without_broken_wrappers(_further(workspace, survey, wanted, []))
        found = found or [_for_first_tests(workspace, survey)]
        if left_out := [one for one in left_out if not any(_covers(survey, suite, one) for suite in found)]:
            folders = text.some(sorted({f"{one.folder}/" for one in left_out}))
            found[0] = _with_caveat(found[0], f"The suites in {folders} were not run: the change does not reach them.")
    found.sort(key=lambda one: one.no_tests)
    if found[0].no_tests and (tests := survey.seeming_tests()):
        cause = f"There seem to be tests ({text.some(tests, 3)}), but `{found[0].command.line}` does not run them."
        found[0] = replace(
            found[0], no_tests=False, fault=Inconclusive(cause, causes.NAME_THE_COMMAND, "no-test-command")
        )
    return found


def of_new_subprojects(
    workspace: Workspace, old: Survey, new: Survey, changed: list[str], ran: list[Baseline]
) -> list[Baseline]:
    """Return the suites of the subprojects that the change gives their first test command, as run on the candidate."""
    if workspace.settings.test and not _knows_runners(ran[0].result):
        return []
    known = {one.key for one in old.subprojects if one.test_commands}
    wanted = [one for one in _with_changed_source(new, changed) if one.key not in known and not _is_auxiliary(one, new)]
    found = _further(workspace, new, wanted, ran)
    return [one for one in found if not any(_replaces(other, one) for other in ran)]


def touched(found: list[Baseline], changed: list[str]) -> list[Baseline]:
    """Return the suites in whose part of the repository the change lies. If there are none, return the main one."""
    parts = [one.subproject for one in found if one.subproject]
    changed = [path for path in changed if not paths.is_prose(path)]
    keys = {one.key for _, one in owners_of_each(changed, parts)}

    def is_touched(suite: Baseline) -> bool:
        if not suite.subproject or suite.subproject.key in keys:
            return True
        return suite.subproject.is_for_any_language and any(is_below(path, suite.folder) for path in changed)

    with_tests = [one for one in found if is_touched(one) and not one.no_tests]
    return [one for one in found if is_touched(one) or (one is found[0] and not with_tests)]


def _further(workspace: Workspace, survey: Survey, wanted: list[Subproject], earlier: list[Baseline]) -> list[Baseline]:
    """Return the suites for those subprojects that no earlier suite covers."""
    tree = survey.tree.tree
    found = list(earlier)
    for part in sorted(wanted, key=lambda one: (one.folder.count("/"), bool(one.folder), not one.is_for_any_language)):
        if not any(_covers(survey, one, part) for one in found):
            baseline = run_baseline(workspace, tree, part.test_commands, part)
            if not any(one.command.line == baseline.command.line for one in found):
                found += [baseline, *_other_jobs(workspace, tree, part, baseline)]
    return found[len(earlier) :]


def _covers(survey: Survey, suite: Baseline, part: Subproject) -> bool:
    """Tell whether a suite ran the subproject's tests. Some runners do not say in which file a test is."""
    result = suite.result
    if suite.subproject and suite.subproject.is_for_any_language and not _only_tests_fail(result):
        return False
    if not set(part.tests).isdisjoint(test.file for test in result.tests.values() if test.ran):
        return True
    is_same_folder = folder_of(suite.command.line, survey.folder) == part.folder
    return is_same_folder and not part.ecosystem.runners.keys().isdisjoint(result.runners)


def _with_changed_source(survey: Survey, changed: list[str]) -> list[Subproject]:
    parts = [one for one in survey.subprojects if one.test_commands]
    code = list(filter(paths.language, changed))
    keys = {one.key for path, one in owners_of_each(code, parts) if one.has_kind_of(path)}
    return [one for one in parts if one.key in keys]


def _only_tests_fail(result: Result) -> bool:
    return result.clean or (result.ran_tests and bool(result.failures))


def _knows_runners(result: Result) -> bool:
    return any(runner in one.runners for one in ECOSYSTEMS for runner in result.runners)


def _wanted(survey: Survey, changed: list[str] | None) -> tuple[list[Subproject], list[Subproject]]:
    """Return the subprojects to test, and those that are left out because there are too many."""
    parts = [one for one in survey.subprojects if one.test_commands]
    affected = _affected(survey, changed or [])
    parts = [one for one in parts if (one in affected and one.tests) or not _is_auxiliary(one, survey)]
    if len(parts) <= MOST_SUBPROJECTS:
        return parts, []
    code = [path for path in changed or [] if not paths.is_prose(path)]
    folders = {one.folder for one in survey.subprojects}
    if any(folders.isdisjoint(with_folders(path)) for path in code):
        return parts, []  # Any subproject may use a file that belongs to none of them.
    reached = dependents.reached(survey, code) & {one.folder for one in parts}
    if not reached:  # Some suite has to pass.
        nearest = sorted(parts, key=lambda one: not is_below(one.folder, survey.folder))
        reached = {one.folder for one in nearest[: MOST_SUBPROJECTS if changed is None else 1]}
    return [one for one in parts if one.folder in reached], [one for one in parts if one.folder not in reached]


def _affected(survey: Survey, changed: list[str]) -> list[Subproject]:
    """Return the subprojects whose source has changed, and the others that depend on them."""
    own = _with_changed_source(survey, changed)
    if not any(one.folder for one in survey.subprojects):
        return own
    code = list(filter(paths.language, changed))
    others = dependents.reached(survey, code) - {place for path in code for place in ("", *with_folders(path))}
    return [one for one in survey.subprojects if one in own or (one.test_commands and one.folder in others)]


def _is_auxiliary(part: Subproject, survey: Survey) -> bool:
    """Tell whether it is only an example or somebody else's code. The folder in which the user works is neither."""
    is_guess = all(command.is_default for command in part.test_commands)
    if is_guess and all(is_auxiliary(posixpath.relpath(path, survey.folder or ".").strip("./")) for path in part.tests):
        return len(survey.subprojects) > 1
    return is_auxiliary(part.folder) and not is_below(survey.folder, part.folder)


def _other_jobs(workspace: Workspace, tree: str, part: Subproject, chosen: Baseline) -> Iterator[Baseline]:
    """A workflow may test each folder in a job of its own. Add those whose folder the chosen command leaves out."""
    reported = {test.file for test in chosen.result.tests.values()}
    in_workflow = [one for one in part.test_commands if one != chosen.command and commands.WORKFLOW.search(one.source)]
    for command in in_workflow if reported.intersection(part.tests) else ():  # Some runners name no files.
        words = set(re.findall(r"\w+", command.line)) - {"e2e", "browser"}
        left_out = [path for path in part.tests if path not in reported]
        covered = {word for path in reported for word in re.findall(r"\w+", path)}
        names_some = any(words.intersection(re.findall(r"\w+", path)) - covered for path in left_out)
        if names_some and (result := workspace.run(tree, command.line)).clean:
            reported |= {test.file for test in result.tests.values()}
            yield Baseline(command, result, part)


def _without_broken_wrappers(found: list[Baseline]) -> list[Baseline]:
    """Of a general command such as `make test` and a language's own one, drop the one that does not work here."""
    kept = []
    caveats = []
    for one in found:
        if better := next((other for other in found if _replaces(other, one)), None):
            fault = "cannot start here" if one.result.program_missing else "fails before the change"
            caveats.append(f"`{one.command.line}` ({one.command.source}) {fault}, so only `{better.command.line}` ran.")
        else:
            kept.append(one)
    return [_with_caveat(kept[0], *caveats), *kept[1:]] if kept else []


def _replaces(other: Baseline, one: Baseline) -> bool:
    if other is one or not one.subproject or not other.subproject or other.fault or other.no_tests:
        return False
    if one.subproject.is_for_any_language and not other.subproject.is_for_any_language:
        return not _only_tests_fail(one.result) and other.result.ran_tests and is_below(other.folder, one.folder)
    # A command with an unknown runner may well run these tests, and in the right way.
    may_run_them = other.result.clean and not _knows_runners(other.result) and is_below(one.folder, other.folder)
    is_guess = all(command.is_default for command in one.subproject.test_commands)
    return is_guess and may_run_them and not (one.result.clean and one.result.ran_tests)


def _for_first_tests(workspace: Workspace, survey: Survey) -> Baseline:
    if not (offered := commands.for_first_tests(survey.files)):
        raise Inconclusive("No test command was found.", causes.NAME_THE_COMMAND, "no-test-command")
    return run_baseline(workspace, survey.tree.tree, offered)


def _with_caveat(baseline: Baseline, *caveats: str) -> Baseline:
    return replace(baseline, caveats=[*baseline.caveats, *caveats])

"""Proves or refutes each finding with the reviewer's test, which runs on the change and on the base."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import NamedTuple

from dietrich.base import text
from dietrich.git import Files
from dietrich.judge.review import trial
from dietrich.judge.review.trial import Trial, Trials
from dietrich.model.result import is_same_failure
from dietrich.model.verdict import Finding, ProofTest, Review, Shown
from dietrich_adapters.ecosystems import paths


class Tried(NamedTuple):
    finding: Finding
    outcome: str = ""
    """Why the finding is dropped, if it is."""
    fault: str = ""
    """Why its test shows nothing, with the test's output."""


Repair = Callable[[list[Tried]], list[ProofTest | None]]
"""Asks the reviewer for a better test for each of these."""


def try_findings(trials: Trials, review: Review, repair: Repair, has_purpose: bool) -> Review:
    """Raise each finding whose test fails to grade A, and drop each whose test passes."""
    tried = [_try(trials, review.tree, finding, has_purpose) for finding in review.findings]
    faulty = [position for position, first in enumerate(tried) if first.fault]
    repaired = repair([tried[position] for position in faulty]) if faulty else []
    for position, test in zip(faulty, repaired, strict=True):
        finding = tried[position].finding
        if test and test != finding.test:
            tried[position] = _try(trials, review.tree, finding.but(test=test), has_purpose)
    findings = []
    evidence = list(review.evidence)
    for finding, outcome, fault in tried:
        if outcome:
            evidence.append(f"{outcome}: {text.one_line(finding.what)}")
        elif fault:
            findings.append(finding.but(test=None, detail=f"The reviewer's test shows nothing: {fault}"))
        else:
            findings.append(finding)
    return review.but(findings=findings, evidence=evidence)


def _try(trials: Trials, tree: str, finding: Finding, has_purpose: bool) -> Tried:
    if not (test := finding.test):
        return Tried(finding)
    if finding.shown and finding.is_old_fault:  # A later round may have fixed it along the way.
        again = _try_again(trials, tree, finding, test) if finding.shown.tree != tree else Tried(finding)
        return again if again.outcome else Tried(finding)
    if finding.is_proved:
        return _try_again(trials, tree, finding, test)
    files = Files(trials.base.origin.repo, tree)
    if fault := trial.fault_of(test, files):
        return Tried(finding, fault=f"{fault}.")
    now = trials.run(test, tree)
    if now.outcome == "unstarted":  # No repair of the test would help.
        return Tried(finding.but(detail=f"The reviewer's test did not run. {now.message}\n{now.detail}"))
    if now.outcome == "unusable":
        return Tried(finding, fault=f"{now.message}.\n{now.detail}")
    if now.outcome == "silent":
        return Tried(finding, fault=f"nothing shows that `{trials.suite_for(test.path).command.line}` runs it.")
    calls_the_code = _calls_the_code(test, finding, files)
    if now.outcome == "passes" and calls_the_code:
        return Tried(finding, "Refuted by the reviewer's own test")
    before = trials.run(test, trials.base.tree)
    if before.outcome == "silent" and trials.suite_for(test.path).result.runners:  # A runner would have named it.
        before = Trial("unusable", "The test is not run.")
    if now.outcome == "breaks" and before.outcome not in ("passes", "silent", "fails"):  # Or the test is sound.
        return Tried(finding, fault=f"it breaks by itself, and not on an assertion or in the project.\n{now.detail}")
    is_unchanged = before.outcome == now.outcome and is_same_failure(before.message, now.message)
    # The same fault may lie in another file than the finding's, and a test may reach that through the whole package.
    if is_unchanged and not calls_the_code and not (now.outcome == "fails" and _names_the_project(test, files)):
        return Tried(finding, fault="it has the same result without the change, and does not call the changed code.")
    if now.outcome == "passes":
        return Tried(finding, "Refuted by the reviewer's own test")
    # A wrong result that is now wrong in another way may be far worse, so it is excused only if the fault is minor.
    was_wrong_already = before.outcome == "fails" and finding.severity == "minor" and not finding.is_the_task
    is_old = was_wrong_already or (is_unchanged and not (finding.is_the_task and has_purpose))
    shown = _before_and_now(test, before, now).but(is_old=is_old, tree=tree, tests=list(now.tests))
    return Tried(finding.but(grade="A", shown=shown, detail=now.detail))


def _before_and_now(test: ProofTest, before: Trial, now: Trial) -> Shown:
    if before.outcome in ("passes", "silent"):
        result = f"{test.expected} (the test passes)" if test.expected else "The test passes."
        return Shown(worked_before=True, before=result, now=now.message)
    return Shown(worked_before=False if before.outcome == "fails" else None, before=before.message, now=now.message)


def _try_again(trials: Trials, tree: str, finding: Finding, test: ProofTest) -> Tried:
    """A finding that a test has proved stands until that very test passes."""
    shown = finding.shown
    now = trials.run_again(test, shown.tests if shown else [], tree, shown.tree if shown else "")
    if now.outcome == "passes":
        return Tried(finding, "Fixed, and the reviewer's test passes")
    if now.outcome == "fails":
        return Tried(finding.but(detail=now.detail, shown=shown and shown.but(now=now.message)))
    return Tried(finding.but(detail=f"The reviewer's test must pass, but it no longer runs.\n{now.detail}"))


def _calls_the_code(test: ProofTest, finding: Finding, files: Files) -> bool:
    """Tell whether the test names the finding's file, or something that the file defines."""
    path = finding.path or ""
    source = files.contents([path]).get(path)
    if source is None or test.path == path:
        return True
    used = paths.parse(test.path, test.content.encode(errors="replace")).used_names()
    stem = re.escape(PurePosixPath(path).stem)
    is_named = bool(re.search(rf"/{stem}\b|\b{stem}(\.|::|->)\w", test.content))
    return is_named or bool(used & paths.parse(path, source).defined_names())


def _names_the_project(test: ProofTest, files: Files) -> bool:
    """Tell whether the test uses the name of any source file, or of a folder that has one."""
    source = [path for path in files.paths if paths.is_product(path) and paths.language(path)]
    names = {part for path in source for part in PurePosixPath(path).with_suffix("").parts}
    return not names.isdisjoint(paths.parse(test.path, test.content.encode(errors="replace")).used_names())

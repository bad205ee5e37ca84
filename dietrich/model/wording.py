"""The words for what a reviewer's test has shown, which the reports, the page and the briefs share."""

import shlex

from dietrich.base import text
from dietrich.model.verdict import Finding

IN_A_SANDBOX = "The tests ran in a sandbox"


def heading(finding: Finding) -> str:
    """Return under what it is listed, if it does not count."""
    if finding.is_old_fault:
        return "Faults from before this change, so not counted"
    return "" if finding.counts else "Not found in the diff, so not counted"


def before_and_now(finding: Finding) -> dict[str, str]:
    """Return what the test showed, by label."""
    if not (finding.test and finding.shown):
        return {}
    rows = {"Input": finding.test.input, "Before": finding.shown.before, "Now": finding.shown.now}
    return {label: words for label, words in rows.items() if words}


def history(finding: Finding) -> str:
    """Say whether what the test tries worked before the change."""
    if not finding.shown:
        return ""
    if finding.shown.worked_before is None:
        return "The test cannot run without the change."
    return "This worked before the change." if finding.shown.worked_before else "This failed before the change too."


def about_replacement(finding: Finding) -> str:
    if finding.replacement_passes is None:
        return "Suggestion, not checked"
    if not finding.replacement_passes:
        return "Suggestion, with which a test still fails"
    tests = "the finding's test and the tests" if finding.shown else "the tests"
    return f"Checked suggestion: {tests} that reach these lines pass with it"


def command_to_queue(finding: Finding) -> str:
    """Return the command that makes a task of an old fault."""
    example = f" It shows with: {finding.test.input}" if finding.test and finding.test.input else ""
    task = text.one_line(f"Fix this in {finding.path}: {finding.what}{example}", 500)
    return shlex.join(["dietrich", "board", "add", task])

"""Judges a merge, which has more than one base. Nobody is stopped for what one of its sides already had."""

from collections.abc import Callable, Sequence

from dietrich.git.targets import Target
from dietrich.model.verdict import Finding, Verdict

_NOTE = "Each side of the merge already had some of this, so it does not count as red."


def judge_against_each(
    targets: Sequence[Target], judge: Callable[[Target], Verdict], stops: Callable[[Verdict], bool]
) -> Verdict:
    """A fault is new only if it shows against every side. So a merge that breaks what passed on both is red."""
    verdicts = []
    for target in targets:
        verdicts.append(verdict := judge(target))
        if not stops(verdict):
            return verdict
    first = verdicts[0]
    faults = [{_fault(finding) for finding in verdict.findings if finding.status == "red"} for verdict in verdicts]
    if not all(faults) or set.intersection(*faults):
        return first
    findings = [finding.but(status="needs-you") if finding.status == "red" else finding for finding in first.findings]
    return first.but(findings=findings).plus().with_notes(_NOTE)


def _fault(finding: Finding) -> tuple[str, str | None]:
    """Failing tests are not told apart, because a run may stop at the first of them."""
    return finding.rule, None if finding.tests else finding.path

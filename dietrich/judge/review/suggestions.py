"""Tries a reviewer's replacement: the finding's own test, and the tests that reach the replaced lines, must pass."""

from collections import defaultdict

from dietrich.git import Entry, Files, trees
from dietrich.judge.review.trial import Trials
from dietrich.model.verdict import Finding, Review
from dietrich_adapters.ecosystems.reports.results import Selection


def replaced_lines(findings: list[Finding]) -> dict[str, list[int]]:
    lines: dict[str, list[int]] = defaultdict(list)
    for finding in filter(_is_untried, findings):
        lines[finding.path or ""] += _lines(finding)
    return dict(lines)


def try_all(trials: Trials, review: Review) -> Review:
    files = Files(trials.base.origin.repo, review.tree)
    findings = []
    for finding in review.findings:
        if _is_untried(finding):
            finding = finding.but(replacement_passes=_passes(trials, files, finding))
        findings.append(finding)
    return review.but(findings=findings)


def _is_untried(finding: Finding) -> bool:
    return finding.replacement is not None and finding.replacement_passes is None and finding.counts


def _lines(finding: Finding) -> range:
    return range(finding.line or 0, (finding.end_line or finding.line or 0) + 1)


def _passes(trials: Trials, files: Files, finding: Finding) -> bool | None:
    """Return None if no test is known to reach the lines, or if the finding was proved on another tree."""
    path = finding.path or ""
    if finding.shown and finding.shown.tree != files.tree:
        return None
    suite = trials.suite_for(finding.test.path if finding.test else path)
    control = trials.control(suite, files.tree)
    record = control.lines.get(path)
    reaching = [record.run[line] for line in _lines(finding) if line in record.run] if record else []
    if control.is_cut_short or not (reaching or finding.is_proved):
        return None
    tree = _with_replacement(files, path, finding)
    if finding.test and finding.is_proved:
        outcome = trials.run(finding.test, tree, control=control).outcome
        if outcome not in ("passes", "silent"):
            return False if outcome in ("fails", "breaks") else None
    tests = [test for test in control.passed if any(test.id in names for names in reaching)]
    only = Selection.of(tests) if tests and all(reaching) and control.can_select else None
    result = trials.base.runner.run(trials.job(suite, tree, only, "with the reviewer's suggestion"))
    wanted = {test.id for test in (tests if only else control.passed)}
    if result.is_cut_short or result.failures.keys() - control.failures.keys():
        return False
    return True if wanted <= {test.id for test in result.passed} else None


def _with_replacement(files: Files, path: str, finding: Finding) -> str:
    rows = files.contents([path])[path].split(b"\n")
    lines = _lines(finding)
    line_end = b"\r" if rows[lines[0] - 1].endswith(b"\r") else b""
    new_rows = (finding.replacement or "").encode(errors="replace").splitlines()
    rows[lines[0] - 1 : lines[-1]] = [row + line_end for row in new_rows]
    entry = Entry(files.paths[path].mode, files.repo.store(b"\n".join(rows)))
    return trees.edit(files.repo, files.tree, {path: entry})

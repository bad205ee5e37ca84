"""The verdict for a person: short, and with the result first."""

from dietrich import text
from dietrich.report.page import Page
from dietrich.verdict import Finding, Verdict

MOST_FILES, MOST_LINES = 10, 8


def headline(verdict: Verdict) -> str:
    if verdict.commit:
        result = f"Committed {verdict.commit[:10]} on {verdict.branch or 'the detached HEAD'}."
    elif verdict.run and (verdict.rounds or verdict.state != "ended" or not verdict.files):
        result = "Nothing was committed." if verdict.state == "ended" else f"The run is {verdict.state}."
    else:
        counted = sum(finding.grade != "C" for finding in verdict.findings)
        result = f"{text.count(counted, 'finding')}." if counted else "Nothing to object to."
    figures = [f"run {verdict.run}", text.count(verdict.rounds, "round")] if verdict.run else []
    figures += [f"${verdict.cost_usd:.2f}"] if verdict.cost_usd is not None else []
    return f"{result} ({', '.join(figures)})" if figures else result


def verdict(page: Page, verdict: Verdict, *, whole: bool = False) -> None:
    page.line(headline(verdict), lead=f"{(verdict.status or verdict.state).upper()}  ", lead_style=verdict.status)
    unsure = next((finding for finding in verdict.findings if finding.grade == "C"), None)
    for finding in verdict.findings:
        if finding is unsure:
            page.line()
            page.line("Not found in the diff, so not counted:", "dim")
        _finding(page, finding, whole)
    page.line()
    files = verdict.files if whole else verdict.files[:MOST_FILES]
    width = min(50, max((len(file.path) for file in files), default=0))
    changed = [f"{file.path:{width}}  +{file.added} -{file.removed}" for file in files]
    changed += [f"and {text.count(more, 'more file')}"] if (more := len(verdict.files) - len(files)) else []
    sections = {"Changed": changed, "Ran": verdict.evidence, "Unchecked": verdict.not_checked, "Note": verdict.notes}
    for label, lines in sections.items():
        for number, line in enumerate(lines):
            page.line(line, lead=f"{'' if number else label:11}", lead_style="dim")
    if verdict.next:
        waits = verdict.status == "needs-you" and verdict.next.startswith("dietrich diff")
        then = f", then: dietrich accept {verdict.run}" if waits else ""
        page.line(verdict.next + then, "bold", lead=f"{'Next':11}", lead_style="dim")


def _finding(page: Page, finding: Finding, whole: bool) -> None:
    marks = [f"grade {finding.grade}", finding.saving, finding.fingerprint] if finding.rule == "review" else []
    place = f"{finding.place}  ({', '.join(filter(None, marks))})" if marks else finding.place
    page.line()
    page.line(place, lead=f"{finding.severity} [{finding.tag or finding.rule}] ", lead_style=finding.status or "bold")
    if finding.code and finding.line:
        page.code(finding.code, finding.path or "", finding.end_line or finding.line, len(finding.quoted))
    page.line(finding.what, "bold", lead="  ")
    if finding.detail:
        lines = (finding.detail if whole else finding.gist).strip("\n").split("\n")
        if len(lines) > MOST_LINES and not whole:  # a command's output has its point at the end
            lines = [*lines[:MOST_LINES], "..."] if finding.tests else ["...", *lines[-MOST_LINES:]]
        page.quote("\n".join(lines), "  ")
    page.line(finding.why, lead="  Why: ", lead_style="dim")
    page.line(finding.fix, lead="  Fix: ", lead_style="dim")
    if finding.replacement:
        page.quote(finding.replacement, "  ")

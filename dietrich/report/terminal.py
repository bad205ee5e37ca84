"""The verdict for a person: short, and with the result first."""

from dietrich import text
from dietrich.report.page import Page
from dietrich.verdict import Finding, Verdict

MOST_FILES, MOST_FINDINGS, MOST_LINES = 10, 20, 8


def headline(verdict: Verdict) -> str:
    if verdict.commit:
        result = f"Committed {verdict.commit[:10]} on {verdict.branch or 'the detached HEAD'}."
    elif verdict.run:
        result = "Nothing was committed." if verdict.state == "ended" else f"The run is {verdict.state}."
    else:
        result = f"{text.count(len(verdict.findings), 'finding')}." if verdict.findings else "Nothing to object to."
    figures = [f"run {verdict.run}", text.count(verdict.rounds, "round")] if verdict.run else []
    figures += [f"${verdict.cost_usd:.2f}"] if verdict.cost_usd is not None else []
    return f"{result} ({', '.join(figures)})" if figures else result


def verdict(page: Page, verdict: Verdict, *, whole: bool = False) -> None:
    page.line(headline(verdict), lead=f"{(verdict.status or verdict.state).upper()}  ", lead_style=verdict.status)
    for finding in verdict.findings if whole else verdict.findings[:MOST_FINDINGS]:
        _finding(page, finding, whole)
    if not whole and (more := len(verdict.findings[MOST_FINDINGS:])):
        page.line(f"and {more} more; --json lists them all")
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
    place = ":".join(str(part) for part in (finding.path, finding.line) if part)
    page.line()
    page.line(place, lead=f"{finding.severity} [{finding.rule}] ", lead_style=finding.status or "bold")
    page.line(finding.what, "bold", lead="  ")
    if finding.detail:
        gist = finding.detail.partition("\n\n")[0] if finding.tests else finding.detail
        lines = gist.strip("\n").split("\n")
        tail = ["...", *lines[-MOST_LINES:]] if len(lines) > MOST_LINES and not finding.tests else lines
        page.quote(finding.detail if whole else "\n".join(tail), "  ", None if whole else MOST_LINES + 1)
    page.line(finding.why, lead="  Why: ", lead_style="dim")
    page.line(finding.fix, lead="  Fix: ", lead_style="dim")

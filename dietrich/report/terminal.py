"""The verdict for a person: short, and with the result first."""

from dietrich import text
from dietrich.report.page import Page
from dietrich.verdict import Finding, Verdict

MOST_FILES, MOST_LINES = 10, 8
# Each in English and in German.
LINES = {
    "landed": ("Committed {commit} on {branch}.", "Kann man nicht meckern. {commit} liegt auf {branch}."),
    "ended": ("Nothing was committed.", "Nichts wurde committet."),
    "open": ("The run is {state}.", "Der Vorgang ist nicht abgeschlossen: {state}."),
    "findings": ("Findings: {findings}.", "Beanstandungen: {findings}."),
    "clean": ("Nothing to object to.", "Kann man nicht meckern."),
    "run": ("run {run}, round {rounds}", "Vorgang {run}, Runde {rounds}"),
}


def headline(verdict: Verdict, german: bool = False) -> str:
    counted = sum(finding.grade != "C" for finding in verdict.findings)
    is_run = verdict.run and (verdict.rounds or verdict.state != "ended" or not verdict.files)
    kind = ("ended" if verdict.state == "ended" else "open") if is_run else "findings" if counted else "clean"
    values = vars(verdict) | {
        "commit": (verdict.commit or "")[:10],
        "branch": verdict.branch or "HEAD",
        "findings": counted,
    }
    result, figures = (LINES[key][german].format(**values) for key in ("landed" if verdict.commit else kind, "run"))
    extras = [figures] * bool(verdict.run) + [f"${verdict.cost_usd or 0:.2f}"] * (verdict.cost_usd is not None)
    return f"{result} ({', '.join(extras)})" if extras else result


def verdict(page: Page, verdict: Verdict, *, whole: bool = False, german: bool = False) -> None:
    word = f"{(verdict.status or verdict.state).upper()}  "
    page.line(headline(verdict, german), lead=word, lead_style=verdict.status)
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

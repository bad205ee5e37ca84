"""The verdict for a person: short, and with the result first."""

from dietrich.base import text
from dietrich.model.verdict import Finding, Verdict
from dietrich.report.printer import Printer

MOST_FILES = 10
MOST_LINES = 8
GRADES = "Grade A was shown by a test, B is at a real line, and C is neither."
# Each in English and in German.
LINES = {
    "landed": ("Committed {commit} on {branch}.", "Kann man nicht meckern. {commit} liegt auf {branch}."),
    "ended": ("Nothing was committed.", "Nichts wurde committet."),
    "open": ("The run is {state}.", "Der Vorgang ist nicht abgeschlossen: {state}."),
    "findings": ("Findings: {findings}.", "Beanstandungen: {findings}."),
    "clean": ("Nothing to object to.", "Kann man nicht meckern."),
    "empty": ("There is no change.", "Es gibt keine Änderung."),
    "declined": ("Stopped at the contract. Nothing was changed.", "Abgebrochen. Nichts wurde geändert."),
    "run": ("run {run}, round {rounds}", "Vorgang {run}, Runde {rounds}"),
}


def _kind(verdict: Verdict, counted: int) -> str:
    if verdict.commit:
        return "landed"
    if any(finding.rule == "declined" for finding in verdict.findings):
        return "declined"
    if verdict.run and (verdict.rounds or verdict.state != "ended" or not verdict.files):  # or it is a review
        return "ended" if verdict.state == "ended" else "open"
    return "findings" if counted else "clean" if verdict.files else "empty"


def headline(verdict: Verdict, german: bool = False) -> str:
    counted = sum(finding.grade != "C" for finding in verdict.findings)
    own = {"commit": (verdict.commit or "")[:10], "branch": verdict.branch or "HEAD", "findings": counted}
    result, figures = (LINES[key][german].format(**vars(verdict) | own) for key in (_kind(verdict, counted), "run"))
    extras = [figures] * bool(verdict.run) + [f"${verdict.cost_usd or 0:.2f}"] * (verdict.cost_usd is not None)
    return f"{result} ({', '.join(extras)})" if extras else result


def verdict(printer: Printer, verdict: Verdict, *, whole: bool = False, german: bool = False) -> None:
    word = f"{(verdict.status or verdict.state).upper()}  "
    printer.line(headline(verdict, german), lead=word, lead_style=verdict.status)
    unsure = next((finding for finding in verdict.findings if finding.grade == "C"), None)
    for finding in verdict.findings:
        if finding is unsure:
            printer.line()
            printer.line("Not found in the diff, so not counted:", "dim")
        if verdict.commit and finding.is_weighty and not finding.status and not whole:
            printer.line(finding.what, lead=f"accepted [{finding.rule}] ", lead_style="bold")
        elif finding.rule not in ("declined", "paused"):  # the headline has said it
            _finding(printer, finding, whole)
    printer.line()
    files = verdict.files if whole else verdict.files[:MOST_FILES]
    width = min(50, max((len(file.path) for file in files), default=0))
    changed = [f"{file.path:{width}}  +{file.added} -{file.removed}" for file in files]
    changed += [f"and {text.count(more, 'more file')}"] if (more := len(verdict.files) - len(files)) else []
    sections = {"Changed": changed, "Ran": verdict.evidence, "Unchecked": verdict.not_checked, "Note": verdict.notes}
    if marks := [finding.fingerprint for finding in verdict.findings if finding.rule == "review"]:
        sections["Review"] = [GRADES, f"To hear no more of a finding: `dietrich dismiss {marks[0]}`"]
    for label, lines in sections.items():
        for number, line in enumerate(lines):
            printer.line(line, lead=f"{'' if number else label:11}", lead_style="dim")
    if verdict.next:
        printer.line(verdict.next, "bold", lead=f"{'Next':11}", lead_style="dim")
    if verdict.next and verdict.state == "ended" and verdict.status in ("red", "needs-you") and not verdict.commit:
        if verdict.status == "needs-you" and verdict.files:
            printer.line(f"dietrich accept {verdict.run}", "bold", lead=f"{'Then':11}", lead_style="dim")
        printer.line(f'dietrich resume {verdict.run} "a hint"', "bold", lead=f"{'Or':11}", lead_style="dim")


def _finding(printer: Printer, finding: Finding, whole: bool) -> None:
    marks = [f"grade {finding.grade}", finding.saving, finding.fingerprint] if finding.rule == "review" else []
    place = f"{finding.place}  ({', '.join(filter(None, marks))})" if marks else finding.place
    printer.line()
    printer.line(
        place, lead=f"{finding.severity} [{finding.tag or finding.rule}] ", lead_style=finding.status or "bold"
    )
    if finding.code and finding.line:
        printer.code(finding.code, finding.path or "", finding.end_line or finding.line, len(finding.quoted))
    printer.line(finding.what, "bold", lead="  ")
    if finding.detail:
        lines = (finding.detail if whole else finding.gist).strip("\n").split("\n")
        if len(lines) > MOST_LINES and not whole:  # a command's output has its point at the end
            lines = [*lines[:MOST_LINES], "..."] if finding.tests else ["...", *lines[-MOST_LINES:]]
        printer.quote("\n".join(lines), "  ")
    printer.line(finding.why, lead="  Why: ", lead_style="dim")
    printer.line(finding.fix, lead="  Fix: ", lead_style="dim")
    if finding.replacement:
        printer.quote(finding.replacement, "  ")

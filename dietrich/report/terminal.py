"""Prints a short verdict for a person, with the result first."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dietrich.base import text
from dietrich.model import wording
from dietrich.model.rules import NOT_ABOUT_THE_WORK
from dietrich.model.run import LATER
from dietrich.model.settings import Settings
from dietrich.model.verdict import Finding, Step, Verdict
from dietrich.report.printer import Printer

Commands = Sequence[tuple[str, str]]
"""What to type next, each with a label such as `Next`, `Then` or `Or`."""

LABEL_WIDTH = 11
MAX_FILES = 10
MAX_DETAIL_LINES = 8
TOLD_BY_THE_HEADLINE = ("declined", "paused")
GRADES = "Grade A means that a test proved the finding, B that its line is in the diff, and C neither."


class Headline(NamedTuple):
    english: str
    german: str

    def wording(self, language: str | None) -> str:
        is_german = re.fullmatch(r"(?i)de([-_][\w.-]+)?|german|deutsch", language or "")
        return self.german if is_german else self.english


HEADLINES = {
    "landed": Headline("Committed {commit} on {branch}.", "Kann man nicht meckern. {commit} liegt auf {branch}."),
    "ended": Headline("Nothing was committed.", "Nichts wurde committet."),
    "open": Headline("The run is {state}.", "Der Vorgang ist nicht abgeschlossen: {state}."),
    "findings": Headline("Findings: {findings}.", "Beanstandungen: {findings}."),
    "clean": Headline("Nothing to object to.", "Kann man nicht meckern."),
    "empty": Headline("There is no change.", "Es gibt keine Änderung."),
    "declined": Headline("Stopped at the contract. Nothing was changed.", "Abgebrochen. Nichts wurde geändert."),
    "step": Headline("step {} of {}", "Schritt {} von {}"),
    "run": Headline("run {run}, round {rounds}", "Vorgang {run}, Runde {rounds}"),
}


def _headline_key(verdict: Verdict, counted: int) -> str:
    if verdict.commit:
        return "landed"
    if any(finding.rule == "declined" for finding in verdict.findings):
        return "declined"
    is_review = not verdict.rounds and verdict.state == "ended" and verdict.files
    if verdict.run and not is_review:
        return "ended" if verdict.state == "ended" else "open"
    if counted:
        return "findings"
    return "clean" if verdict.files else "empty"


def headline(verdict: Verdict, language: str | None = None) -> str:
    counted = sum(finding.counts for finding in verdict.findings)
    commit = (verdict.commit or "")[:10]
    values = vars(verdict) | {"commit": commit, "branch": verdict.branch or "HEAD", "findings": counted}
    result = HEADLINES[_headline_key(verdict, counted)].wording(language).format(**values)
    extras = []
    if position := _position_in_plan(verdict):
        extras.append(HEADLINES["step"].wording(language).format(position, len(verdict.steps)))
    if verdict.run:
        extras.append(HEADLINES["run"].wording(language).format(**values))
    if verdict.cost_usd is not None:
        extras.append(f"${verdict.cost_usd:.2f}")
    return f"{result} ({', '.join(extras)})" if extras else result


def _position_in_plan(verdict: Verdict) -> int | None:
    runs = [step.run for step in verdict.steps]
    return runs.index(verdict.run) + 1 if len(runs) > 1 and verdict.run in runs else None


def with_step(verdict: Verdict, changed: list[str]) -> list[str]:
    """Below the list of a plan's steps, one step's files would seem to be those of all."""
    position = _position_in_plan(verdict)
    return [f"In step {position}:", *changed] if position and changed else changed


def print_headline(printer: Printer, verdict: Verdict, language: str | None) -> None:
    word = f"{(verdict.status or verdict.state).upper()}  "
    printer.line(headline(verdict, language), lead=word, lead_style=verdict.status)
    if verdict.proof.summary:
        printer.line(f"{verdict.proof.summary}.", lead=" " * len(word))


def verdict(printer: Printer, verdict: Verdict, *, in_full: bool = False, language: str | None = None) -> None:
    print_headline(printer, verdict, language)
    heading = ""
    for finding in verdict.findings:
        if wording.heading(finding) != heading and (heading := wording.heading(finding)):
            printer.line()
            printer.line(f"{heading}:", "dim")
        if verdict.commit and finding.is_significant and not finding.status and not in_full:
            printer.line(finding.what, lead=f"accepted [{finding.rule}] ", lead_style="bold")
        elif finding.rule not in TOLD_BY_THE_HEADLINE:
            print_finding(printer, finding, in_full)
    printer.line()
    files = verdict.files if in_full else verdict.files[:MAX_FILES]
    width = min(50, max((len(file.path) for file in files), default=0))
    changed = [f"{file.path:{width}}  +{file.added} -{file.removed}" for file in files]
    if more := len(verdict.files) - len(files):
        changed.append(f"and {text.count(more, 'more file')}")
    sections = {
        "Plan": steps(verdict),
        "Changed": with_step(verdict, changed),
        "Ran": verdict.evidence,
        "Unchecked": verdict.not_checked,
        "Agent says": claims(verdict, in_full),
        "Note": verdict.notes,
    }
    if fingerprints := [finding.fingerprint for finding in verdict.findings if finding.rule == "review"]:
        sections["Review"] = [GRADES, f"To hide a finding from now on: `dietrich dismiss {fingerprints[0]} REASON`"]
    print_sections(printer, sections)


def print_sections(printer: Printer, sections: dict[str, list[str]]) -> None:
    for label, lines in sections.items():
        for number, line in enumerate(lines):
            printer.line(line, lead=f"{'' if number else label:{LABEL_WIDTH}}", lead_style="dim")


def next_commands(verdict: Verdict) -> Commands:
    """Return the verdict's own next command, and the user's choices for a run that has stopped short of a commit."""
    if not verdict.next:
        return []
    rules = {finding.rule for finding in verdict.blocking}
    if verdict.commit or verdict.state != "ended" or rules & NOT_ABOUT_THE_WORK:
        return [("Next", verdict.next)]
    if verdict.next.startswith("dietrich resume"):
        needs_a_fix = verdict.status == "inconclusive" and "agent-over-budget" not in rules
        return [("After fix" if needs_a_fix else "Next", verdict.next)]
    words = "your answer" if "blocked" in rules else "a hint"
    resume = f'dietrich resume {verdict.run} "{words}"'
    if "blocked" in rules:
        return [("Next", verdict.next), ("Then", resume)] if verdict.files else [("Next", resume)]
    if verdict.files and all(map(_can_be_accepted, verdict.blocking)):
        return [("Next", verdict.next), ("Then", f"dietrich accept {verdict.run}"), ("Or", resume)]
    return [("Next", verdict.next), ("Or", resume)]


def _can_be_accepted(finding: Finding) -> bool:
    """A person may overrule the reviewer or do without a review, but may not do without the gate."""
    return finding.status == "needs-you" or finding.rule in ("review-unreadable", "review-too-large")


def variables_for_flags(verdict: Verdict) -> list[str]:
    """Return the variables that do what the advised flags do, for a caller that can be given no flag."""
    advice = " ".join(finding.fix for finding in verdict.blocking if finding.rule != "review")
    flags = re.findall(r"--([a-z-]+)", advice)
    return [
        f"DIETRICH_{name.upper()}={field.title if field.annotation is not bool else 1}"
        for name, field in Settings.model_fields.items()
        if field.alias in flags
    ]


def print_commands(printer: Printer, commands: Commands) -> None:
    for label, command in commands:
        printer.command(command, label.ljust(LABEL_WIDTH))


def steps(verdict: Verdict) -> list[str]:
    return [_step(position, step) for position, step in enumerate(verdict.steps, 1) if len(verdict.steps) > 1]


def _step(position: int, step: Step) -> str:
    result = "undone" if step.undone else (step.commit or "")[:10] or step.status or step.state
    return f"{position}. {'discarded' if step.state == 'discarded' else result:10}  {text.one_line(step.outcome, 200)}"


def claims(verdict: Verdict, in_full: bool) -> list[str]:
    """Return the agent's account of each step, in quotes, because nobody has checked it."""
    accounts = {position: step.account for position, step in enumerate(verdict.steps, 1) if step.account}
    if any(finding.rule in ("blocked", "disputed") for finding in verdict.findings) and not in_full:
        return []
    return [
        (f"{position}. " if len(verdict.steps) > 1 else "") + f'"{words if in_full else _each_round(words)}"'
        for position, words in accounts.items()
    ]


def _each_round(account: str) -> str:
    return f" {LATER.strip()} ".join(text.one_line(said, 500) for said in account.split(LATER))


def _first_error(lines: list[str]) -> list[str]:
    """The error may follow a long traceback, whose lines are indented, and the test's name with a colon."""
    error = next((at for at, line in enumerate(lines) if not line.startswith(" ") and not line.endswith(":")), 0)
    if error >= MAX_DETAIL_LINES:
        lines = [*lines[:2], "...", *lines[error - 2 :]]
    return [*lines[:MAX_DETAIL_LINES], "..."] if len(lines) > MAX_DETAIL_LINES else lines


def print_finding(printer: Printer, finding: Finding, in_full: bool) -> None:
    tags = [f"grade {finding.grade}", finding.saving, finding.fingerprint] if finding.rule == "review" else []
    place = f"{finding.place}  ({', '.join(filter(None, tags))})" if tags else finding.place
    printer.line()
    printer.line(
        place, lead=f"{finding.severity} [{finding.tag or finding.rule}] ", lead_style=finding.status or "bold"
    )
    if finding.code and finding.line:
        printer.code(finding.code, finding.path or "", finding.end_line or finding.line, len(finding.quoted))
    printer.line(finding.what, "bold", lead="  ")
    if finding.shown:
        printer.line(wording.history(finding), lead="  ")
    for label, words in wording.before_and_now(finding).items():
        printer.line(words, lead=f"  {label}: ", lead_style="dim")
    if finding.detail and (in_full or not finding.shown):
        lines = (finding.detail if in_full else finding.short_detail).strip("\n").split("\n")
        if len(lines) > MAX_DETAIL_LINES and not in_full:  # A command's output usually ends with the error.
            lines = _first_error(lines) if finding.tests else ["...", *lines[-MAX_DETAIL_LINES:]]
        printer.quote("\n".join(lines), "  ")
    printer.line(finding.why, lead="  Why: ", lead_style="dim")
    printer.line(finding.fix, lead="  Fix: ", lead_style="dim")
    if finding.replacement:
        printer.line(f"{wording.about_replacement(finding)}:", "dim", lead="  ")
        printer.quote(finding.replacement, "  ")
    if finding.is_old_fault:
        printer.command(wording.command_to_queue(finding), "  To queue it: ")

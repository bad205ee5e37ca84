"""Asks the user to confirm the plan, and to agree before their own commits are published."""

import signal
import sys
import tempfile
import threading
from pathlib import Path

from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.brief import editing
from dietrich.cli.editor import edit
from dietrich.model.contract import Contract
from dietrich.model.events import Ask
from dietrich.report.printer import Printer
from dietrich.report.progress import Progress
from dietrich.run.plans.planning import Confirm
from dietrich.run.publish import unpushed
from dietrich.suites.survey import Survey

ANSWERS: dict[str | None, str] = {
    **dict.fromkeys(["", "g", "go", "y", "yes", "ok", "go ahead", "yes please", "looks good"], "go"),
    **dict.fromkeys(["e", "edit"], "edit"),
    **dict.fromkeys([None, "s", "stop", "n", "no", "q", "no thanks"], "stop"),
}


def confirmation(progress: Progress) -> Confirm | None:
    """Return the question about the plan, if somebody is there to answer it."""

    def confirm(steps: list[Contract], survey: Survey, max_steps: int) -> tuple[list[Contract], str] | None:
        with progress.paused():
            return _confirm(steps, survey, max_steps)

    return confirm if _is_somebody_there() else None


def yes_or_no(progress: Progress) -> Ask:
    def ask(fact: str, question: str) -> bool:
        if not _is_somebody_there() or threading.current_thread() is not threading.main_thread():
            return False
        with progress.paused():
            Printer(sys.stderr).line(fact)
            return (_ask(f"{question} [y/N] ") or "").lower() in ("y", "yes")

    return ask


def about_unpushed() -> unpushed.Ask | None:
    return _may_publish if _is_somebody_there() else None


def _is_somebody_there() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def _may_publish(commits: list[str]) -> bool:
    printer = Printer(sys.stderr)
    printer.line(f"The pull request would also publish {text.count(len(commits), 'unpushed commit')} of yours:")
    for commit in commits:
        printer.line(commit, lead="  ")
    return (_ask("Publish that too? [y/N] ") or "").lower() in ("y", "yes")


def _confirm(steps: list[Contract], survey: Survey, max_steps: int) -> tuple[list[Contract], str] | None:
    printer = Printer(sys.stderr)
    while True:
        printer.line()
        printer.line(render("steps", steps=steps[:max_steps], blanks=False), lead="  ")
        for task in [*(step.outcome for step in steps[max_steps:]), *steps[0].later]:
            printer.line(task, "dim", lead="  Left for later: ", lead_style="dim")
        printer.line("You can also say in a sentence what should be different.", "dim")
        # A single unknown word is more likely a slip than a wish, and a revision costs money.
        while (words := _ask("[G]o, [e]dit or [s]top? ")) and " " not in words and words.lower() not in ANSWERS:
            printer.line("Type g, e or s, or a sentence.")
        match ANSWERS.get(words and words.lower()):
            case "stop":
                return None
            case "go":
                agreed = _with_agreed_commands(printer, steps)
                return (agreed, "") if agreed else None
            case "edit":
                steps = _edited(printer, steps, survey)
            case _:
                return steps, words or ""


def _ask(question: str) -> str | None:
    """Return the answer, or None after Ctrl-C or at the end of the input."""
    before = {number: signal.signal(number, signal.default_int_handler) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        print(question, end="", file=sys.stderr, flush=True)
        return line.strip() if (line := sys.stdin.readline()) else None
    except KeyboardInterrupt:
        return None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _with_agreed_commands(printer: Printer, steps: list[Contract]) -> list[Contract] | None:
    for command in dict.fromkeys(command for step in steps for command in step.proposed):
        printer.line("The planner proposes a command that the repository does not name:")
        printer.quote(command, "  ")
        if (answer := _ask("Run it as a check? [y/N] ")) is None:
            return None
        if answer.lower() in ("y", "yes"):
            steps = [_agreeing_to(command, step) if command in step.proposed else step for step in steps]
    return steps


def _agreeing_to(command: str, contract: Contract) -> Contract:
    return contract.but(
        verification=[*contract.verification, command],
        commands=[*contract.commands, command],
        planners_commands=[*contract.planners_commands, command],
        proposed=[other for other in contract.proposed if other != command],
    )


def _edited(printer: Printer, steps: list[Contract], survey: Survey) -> list[Contract]:
    with tempfile.TemporaryDirectory(prefix="dietrich-") as folder:
        file = Path(folder, "contract.md")
        file.write_text(text.plain(render("steps", steps=steps, blanks=True)), encoding="utf-8")
        while edit(file) and file.exists() and (words := text.read(file)).strip():
            try:
                return editing.edited(words, steps, survey)
            except UsageError as error:
                printer.line(str(error))
            if _ask("Press Enter to edit it again, or type n to drop your edits. ") != "":
                return steps
    printer.line("The editor failed or saved no text, so the contract is unchanged. Set $EDITOR to use another.")
    return steps

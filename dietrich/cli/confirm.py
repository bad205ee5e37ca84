"""Asks the user to confirm the contract."""

import os
import signal
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.brief import draft
from dietrich.model.contract import Contract
from dietrich.model.settings import Settings
from dietrich.report.printer import Printer
from dietrich.report.progress import Progress
from dietrich.run.briefing import Confirm
from dietrich.workspace.survey import Survey
from dietrich_adapters import secrets

ANSWERS: dict[str | None, str] = {
    **dict.fromkeys(["", "g", "go", "y", "yes"], "go"),
    **dict.fromkeys(["e", "edit"], "edit"),
    **dict.fromkeys([None, "s", "stop", "n", "no", "q"], "stop"),
}


def confirmation(settings: Settings, progress: Progress) -> Confirm | None:
    """Return the question about the contract, if somebody is there to answer it."""
    return partial(_confirm, progress) if sys.stdin.isatty() and sys.stderr.isatty() and not settings.yes else None


def _confirm(progress: Progress, contract: Contract, survey: Survey) -> Contract | None:
    progress.clear()
    printer = Printer(sys.stderr)
    while True:
        printer.line()
        printer.line(render("contract", contract=contract, blanks=False), lead="  ")
        for task in contract.later:
            printer.line(task, "dim", lead="  Left for later: ", lead_style="dim")
        while (answer := _ask("[G]o, [e]dit or [s]top? ")) not in ANSWERS:
            printer.line("Type g, e or s.")
        if ANSWERS[answer] == "stop":
            return None
        if ANSWERS[answer] == "go":
            return _with_agreed_commands(printer, contract)
        contract = _edited(printer, contract, survey)


def _ask(question: str) -> str | None:
    """Return the answer, or None after Ctrl-C or at the end of the input."""
    before = {number: signal.signal(number, signal.default_int_handler) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        print(question, end="", file=sys.stderr, flush=True)
        return line.strip().lower() if (line := sys.stdin.readline()) else None
    except KeyboardInterrupt:
        return None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _with_agreed_commands(printer: Printer, contract: Contract) -> Contract | None:
    agreed = []
    for command in contract.proposed:
        printer.line("The planner proposes a command that the repository does not name:")
        printer.quote(command, "  ")
        if (answer := _ask("Run it as a check? [y/N] ")) is None:
            return None
        if answer in ("y", "yes"):
            agreed.append(command)
    return contract.but(
        verification=[*contract.verification, *agreed],
        commands=[*contract.commands, *agreed],
        proposed=[command for command in contract.proposed if command not in agreed],
    )


def edit(file: Path) -> bool:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    argv = ["/bin/sh", "-c", f'{editor} "$1"', "sh", str(file)]
    return subprocess.call(argv, stdout=sys.stderr, env=secrets.environment()) == 0


def _edited(printer: Printer, contract: Contract, survey: Survey) -> Contract:
    with tempfile.TemporaryDirectory(prefix="dietrich-") as folder:
        file = Path(folder, "contract.md")
        file.write_text(text.plain(render("contract", contract=contract, blanks=True)), encoding="utf-8")
        if edit(file) and file.exists() and (words := text.read(file)).strip():
            return draft.edited(words, contract, survey)
    printer.line("The editor failed or saved no text, so the contract is unchanged. Set $EDITOR to use another.")
    return contract

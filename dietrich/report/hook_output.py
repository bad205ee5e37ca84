"""Prints a git hook's verdict. A green one without findings takes one line."""

import sys

from dietrich.model.verdict import Verdict
from dietrich.report.output import present
from dietrich.report.printer import Printer


def present_in_hook(verdict: Verdict, ref: str = "", stops: bool = False) -> None:
    printer = Printer(sys.stderr)
    if verdict.findings:
        printer.line(f"Dietrich on {ref or 'this commit'}:", "dim")
        present(verdict, stream=sys.stderr)
    else:
        lead = f"dietrich: {ref} green  " if ref else "dietrich: green  "
        printer.line(" ".join([*verdict.evidence[:1], *verdict.not_checked]), lead=lead, lead_style="green")
    if verdict.blocking and not stops:
        printer.line("That does not stop you: only red does, unless the hook is installed with --strict.", "bold")

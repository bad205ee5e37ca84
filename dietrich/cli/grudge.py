"""`dietrich grudge`."""

import sys
import time

import typer

from dietrich.report.printer import Printer
from dietrich.voice import grudge as register

grudge = typer.Typer(help="Show, stop or restart the optional record of rude tasks.", no_args_is_help=True)


@grudge.command("show")
def show_grudge() -> None:
    """Print the register."""
    kept = register.load()
    printer = Printer(sys.stdout)
    rows = []
    for entry in kept.entries:
        rows.append([time.strftime("%F %R", time.localtime(entry.time)), str(entry.points), f'"{entry.quote}"'])
    printer.table(rows)
    printer.line("Stopped." if kept.stopped else f"{kept.points} points: stage {kept.stage} of {len(register.STAGES)}.")


@grudge.command("stop")
def stop() -> None:
    """Stop the grudge at once, and clear the register."""
    register.Register(stopped=True).save()


@grudge.command("start")
def start() -> None:
    """Undo `grudge stop`. The setting `grudge` must also be true."""
    register.load().model_copy(update={"stopped": False}).save()
    print("The grudge is on wherever the setting `grudge` is true. `dietrich grudge stop` ends it.")

"""Cancels a run from a second thread, when a pause is ordered in another terminal or its time is up."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dietrich.base.errors import DietrichError
from dietrich.run.context import Context


def is_out_of_time(context: Context) -> bool:
    seconds = context.seconds_of_earlier_steps + context.state.seconds
    return seconds > (context.project.settings.max_time or float("inf"))


@contextmanager
def watching(context: Context) -> Iterator[None]:
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            with suppress(DietrichError):  # The run itself will meet any fault of the ledger.
                instructions = context.project.ledger.instructions(context.record.number)
                if is_out_of_time(context) or any(order.kind == "pause" for order in instructions):
                    context.project.cancel.set()

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()

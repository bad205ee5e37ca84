"""Halts a run from the side: when a pause is ordered in another terminal, or when its time is up."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dietrich.base.errors import DietrichError
from dietrich.run.context import Run
from dietrich_adapters import process


def is_out_of_time(run: Run) -> bool:
    return run.seconds > (run.settings.max_time or float("inf"))


@contextmanager
def watching(run: Run) -> Iterator[None]:
    over = threading.Event()

    def watch() -> None:
        while not over.wait(0.1):
            with suppress(DietrichError):  # the run itself will meet a fault of the ledger
                if is_out_of_time(run) or any(
                    order.kind == "pause" for order in run.ledger.instructions(run.case.number)
                ):
                    process.HALT.set()

    (thread := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield
    finally:
        over.set()
        thread.join()

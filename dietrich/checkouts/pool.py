"""Lends checkouts. It makes a further one only while all others are in use, because each installs its own packages."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from dietrich.checkouts import slots
from dietrich.checkouts.checkout import Checkout
from dietrich.checkouts.confinement import Confinement
from dietrich.checkouts.origin import Origin


class Pool:
    """The checkouts that one command holds until it ends. Several threads may use it."""

    def __init__(self) -> None:
        self._leases = ExitStack()
        self._idle: dict[slots.Kind, list[Checkout]] = defaultdict(list)
        self._reserved: dict[int, dict[slots.Kind, list[Checkout]]] = {}
        """The idle checkouts that only one thread may take, by its id."""
        self._lock = threading.Lock()

    def close(self) -> None:
        self._idle.clear()
        self._leases.close()

    def for_tests(
        self, origin: Origin, confinement: Confinement | None, cancel: threading.Event
    ) -> AbstractContextManager[Checkout]:
        """No agent ever works in such a checkout."""
        # What confined code leaves among the packages and builds must never run outside the sandbox.
        return self._lend(origin, "confined" if confinement else "test", confinement, cancel)

    def for_agent(self, origin: Origin) -> AbstractContextManager[Checkout]:
        return self._lend(origin, "work", origin.confinement, origin.cancel)

    @contextmanager
    def always_the_same(self) -> Iterator[None]:
        """In this block the calling thread gets the same checkout of a kind each time."""
        self._reserved[threading.get_ident()] = defaultdict(list)
        try:
            yield
        finally:
            for kind, checkouts in self._reserved.pop(threading.get_ident()).items():
                self._idle[kind].extend(checkouts)

    def _nearest_idle(self, kind: slots.Kind) -> list[Checkout]:
        return self._reserved.get(threading.get_ident(), self._idle)[kind]

    @contextmanager
    def _lend(
        self, origin: Origin, kind: slots.Kind, confinement: Confinement | None, cancel: threading.Event
    ) -> Iterator[Checkout]:
        checkout = self._take(origin, kind)
        checkout.confinement = confinement
        checkout.cancel = cancel
        try:
            yield checkout
        finally:
            if not checkout.slot.owner:  # Otherwise it holds work that could not be saved.
                self._nearest_idle(kind).append(checkout)

    def _take(self, origin: Origin, kind: slots.Kind) -> Checkout:
        with self._lock:
            if not (idle := self._nearest_idle(kind) or self._idle[kind]):
                slot = self._leases.enter_context(slots.lease(origin.repo, kind))
                return Checkout(origin, slot, for_agent=kind == "work")
            checkout = idle.pop()
        if checkout.origin is origin:
            return checkout
        return Checkout(origin, checkout.slot, for_agent=checkout.for_agent)

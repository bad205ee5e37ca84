"""What the gate's checks have measured and found so far."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from dietrich.model.verdict import Finding, Observation, Status

Measured = TypeVar("Measured")


@dataclass
class Evidence:
    started_at: float = field(default_factory=time.time)
    measured: list[object] = field(default_factory=list)
    observations: list[Observation] = field(default_factory=list)

    def add(self, measured: object, observations: Iterable[Observation]) -> None:
        self.measured.append(measured)
        self.observations += observations

    def of(self, kind: type[Measured]) -> Measured:
        """Return what an earlier check has measured. If that check was left out, its result is empty."""
        for measured in self.measured:
            if isinstance(measured, kind):
                return measured
        return kind()

    def has(self, status: Status) -> bool:
        return any(isinstance(found, Finding) and found.status == status for found in self.observations)

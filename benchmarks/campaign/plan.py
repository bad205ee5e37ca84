"""Draws a trial from its seed."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from campaign.agents import AGENTS, USERS, Behaviour
from campaign.faults import COMMANDS, FAULTS, Fault
from campaign.shapes import SHAPES


class Step(NamedTuple):
    """The `number`th step of a kind, counted from the first step of the kind `since`."""

    kind: str
    number: int
    since: str = "git"

    def __str__(self) -> str:
        return f"{self.kind} {self.number}" + ("" if self.since == "git" else f" since {self.since}")


@dataclass(frozen=True)
class Plan:
    command: str
    shapes: list[str]
    behaviour: str
    fault: str
    step: Step

    def __str__(self) -> str:
        return f"{self.command}; {self.behaviour}; {self.fault} at {self.step}; {', '.join(self.shapes) or 'plain'}"


def draw(seed: int) -> Plan:
    rng = random.Random(seed)
    command = rng.choices(COMMANDS, [70, 16, 7, 7])[0]
    behaviours = AGENTS if command == "run" else USERS
    behaviour = _weighted(rng, behaviours)
    fault = _weighted(rng, {name: fault for name, fault in FAULTS.items() if command in fault.commands})
    needed = {*behaviours[behaviour].shapes, *FAULTS[fault].shapes}
    shapes = [
        name
        for name, shape in SHAPES.items()
        if (rng.random() < shape.chance or name in needed)
        and name not in FAULTS[fault].not_with
        and (command == "run" or not shape.only_for_runs)
    ]
    if "two jobs at once" in shapes and "exclusive suite" in shapes:  # Its user would not set `parallel-tests`.
        shapes.remove("exclusive suite")
    return Plan(command, shapes, behaviour, fault, _step(rng, command, shapes, FAULTS[fault]))


def _weighted(rng: random.Random, choices: Mapping[str, Behaviour | Fault]) -> str:
    return rng.choices(list(choices), [choice.weight for choice in choices.values()])[0]


def _step(rng: random.Random, command: str, shapes: list[str], fault: Fault) -> Step:
    """The ranges are about as many steps as a command takes. If it takes fewer, the fault does not strike."""
    if fault.asks_again:
        return Step("git", 1)
    is_run = command == "run"
    steps = {Step("git", rng.randint(1, 55 if is_run else 22)): 3}
    if is_run:  # The snapshot follows the agent's turn, and the landing follows the tests that pass.
        steps[Step("git", rng.randint(1, 12), "agent")] = 2
        steps[Step("git", rng.randint(1, 18), "passed")] = 3
    if not fault.only_at_git:
        steps[Step("suite", rng.randint(1, 2) if is_run else 1)] = 3
        if is_run:
            steps[Step("agent", 1)] = 3
        if "two jobs at once" in shapes:
            steps[Step("check", rng.randint(1, 2))] = 6
        if "daemon" in shapes:
            steps[Step("service", 1)] = 1
        if is_run and "commit hook" in shapes:
            steps[Step("hook", 1)] = 2
        if "reviewer" in shapes:
            steps[Step("review", 1)] = 2
    return rng.choices(list(steps), list(steps.values()))[0]

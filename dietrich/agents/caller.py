"""Every call of an agent goes through a caller, which books what it cost and holds the budget."""

import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

from dietrich.model.events import Emit
from dietrich_adapters.agents.protocol import Agent, Call, Reply

FIRST_ACTIONS = 200
ACTIONS_A_SECOND = 5


@dataclass
class AgentCaller:
    budget: float | None
    emit: Emit
    cost: float | None = None
    tokens: int = 0
    caveats: list[str] = field(default_factory=list)
    most_tokens: int | None = None
    _guard: threading.Lock = field(default_factory=threading.Lock)
    _turn: threading.Lock = field(default_factory=threading.Lock)

    def ask(self, agent: Agent, call: Call) -> Reply:
        """With a budget, calls take turns: what is left is known only when the last call has ended."""
        with self._turn if self.budget or self.most_tokens else nullcontext():
            return self._ask(agent, call)

    def _ask(self, agent: Agent, call: Call) -> Reply:
        left = self.budget and self.budget - (self.cost or 0)
        if left is not None and left <= 0:
            return Reply(failure="over-budget", detail=f"${self.cost:.2f} of ${self.budget:.2f}")
        if self.most_tokens and self.tokens >= self.most_tokens:
            return Reply(failure="over-budget", detail=f"{self.tokens:,} of {self.most_tokens:,} tokens")
        reply = agent.call(replace(call, budget=left, on_action=_throttled(self.emit)))
        with self._guard:
            self.tokens += reply.tokens
            if reply.cost is not None:
                self.cost = (self.cost or 0) + reply.cost
                self.emit("cost", f"${self.cost:.2f}")
                if self.budget and self.cost > self.budget:
                    self.caveats.append(f"The last call went over --budget: ${self.cost:.2f} of ${self.budget:.2f}.")
            elif self.budget:
                self.caveats.append(f"The agent {agent.options.name} reports no cost, so --budget could not be held.")
            if self.most_tokens and not reply.tokens and not reply.failure:
                self.caveats.append(
                    f"The agent {agent.options.name} counts no tokens, so --max-tokens could not be held."
                )
        return reply


def _throttled(emit: Emit) -> Callable[[str], None]:
    """An agent that prints without end must fill neither the ledger nor the screen."""
    started = time.monotonic()
    shown = 0

    def on_action(action: str) -> None:
        nonlocal shown
        if shown < FIRST_ACTIONS + (time.monotonic() - started) * ACTIONS_A_SECOND:
            shown += 1
            emit("action", action)

    return on_action

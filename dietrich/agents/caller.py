"""Makes every call of an agent, adds up what the calls cost, and holds the budget."""

import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace

from dietrich.model.events import Emit
from dietrich.model.settings import Settings
from dietrich_adapters.agents.protocol import Agent, Call, Reply

FIRST_ACTIONS = 200
ACTIONS_A_SECOND = 5


class AgentCaller:
    """Serves one command. A run has a subclass, which also stores the totals and falls back to other agents."""

    def __init__(self, settings: Settings, emit: Emit, cancel: threading.Event) -> None:
        self.settings = settings
        self.emit = emit
        self.cancel = cancel
        self.cost: float | None = None
        self.tokens = 0
        self.max_tokens: int | None = None
        self.caveats: list[str] = []
        self._totals_lock = threading.Lock()
        self._turn = threading.Lock()

    @property
    def coding_agent(self) -> str:
        """The agent that wrote the change, if one did. It is the default reviewer."""
        return ""

    @property
    def round(self) -> int:
        return 1

    def ask(self, agent: Agent, call: Call) -> Reply:
        """With a budget, calls take turns, because what is left is known only when the last call has ended."""
        budget = self.settings.budget
        with self._turn if budget or self.max_tokens else nullcontext():
            left = budget and budget - (self.cost or 0)
            if left is not None and left <= 0:
                return Reply(failure="over-budget", detail=f"${self.cost:.2f} of ${budget:.2f}")
            if self.max_tokens and self.tokens >= self.max_tokens:
                return Reply(failure="over-budget", detail=f"{self.tokens:,} of {self.max_tokens:,} tokens")
            reply = agent.call(replace(call, budget=left, on_action=_throttled(self.emit), cancel=self.cancel))
            with self._totals_lock:
                self._add(agent.options.name, reply)
        return reply

    def _add(self, agent: str, reply: Reply) -> None:
        budget = self.settings.budget
        self.tokens += reply.tokens
        if reply.cost is not None:
            self.cost = (self.cost or 0) + reply.cost
            self.emit("cost", f"${self.cost:.2f}")
            if budget and self.cost > budget:
                self.caveats.append(f"The last call went over --budget: ${self.cost:.2f} of ${budget:.2f}.")
        elif budget:
            self.caveats.append(f"The agent {agent} reports no cost, so --budget could not be held.")
        if self.max_tokens and not reply.tokens and not reply.failure:
            self.caveats.append(f"The agent {agent} counts no tokens, so --max-tokens could not be held.")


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

"""Makes every call of an agent, adds up what the calls cost, and holds the budget."""

import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace

from dietrich.agents import traits
from dietrich.base.errors import Inconclusive
from dietrich.base.signals import InnerCancel
from dietrich.model.events import Emit, Kind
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
        self._first_call_lock = threading.Lock()
        self._login_is_fresh: dict[str, threading.Event] = {}
        self._sandbox_faults: dict[str, str | None] = {}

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
            env = {**call.env, "DIETRICH_ROLE": call.role}  # The stop hook and the MCP server look for this.
            reply = self._call(agent, replace(call, env=env, budget=left, cancel=InnerCancel(self.cancel, call.cancel)))
            with self._totals_lock:
                self._add(agent.options.name, reply)
        return reply

    def _call(self, agent: Agent, call: Call) -> Reply:
        self._try_sandbox(agent)
        login_is_fresh = self._await_login(agent)
        show_action = _throttled(self.emit, "action")

        def on_action(action: str) -> None:
            login_is_fresh.set()
            show_action(action)

        try:
            return agent.call(replace(call, on_action=on_action, on_refusal=_throttled(self.emit, "refusal")))
        finally:
            login_is_fresh.set()

    def _try_sandbox(self, agent: Agent) -> None:
        """An agent whose sandbox does not start can open no file, yet it answers and ends without an error."""
        name = agent.options.name
        with self._first_call_lock:
            if name not in self._sandbox_faults:
                self._sandbox_faults[name] = agent.sandbox_fault()
        if fault := self._sandbox_faults[name]:
            cause = f"The agent {name} can neither read nor edit files, because {fault.rstrip('.')}."
            raise Inconclusive(cause, "Allow user namespaces here, or choose another agent.", "agent-denied")

    def _await_login(self, agent: Agent) -> threading.Event:
        """Say who pays before an agent's first call. On a subscription, the others wait until that one is answered.

        A subscription's token can be renewed only once, so calls that renew it together may log the user out.
        """
        name = agent.options.name
        with self._first_call_lock:
            if name not in self._login_is_fresh:
                self._login_is_fresh[name] = threading.Event()
                if payer := traits.payer(agent):
                    self.emit("warning", f"The calls of {name} are billed to {payer.name}.")
                if payer and payer.is_subscription:
                    return self._login_is_fresh[name]
                self._login_is_fresh[name].set()
        self._login_is_fresh[name].wait()
        return self._login_is_fresh[name]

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


def _throttled(emit: Emit, kind: Kind) -> Callable[[str], None]:
    """An agent that prints without end must fill neither the ledger nor the screen."""
    started = time.monotonic()
    shown = 0

    def on_action(action: str) -> None:
        nonlocal shown
        if shown < FIRST_ACTIONS + (time.monotonic() - started) * ACTIONS_A_SECOND:
            shown += 1
            emit(kind, action)

    return on_action

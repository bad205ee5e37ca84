"""Calls the agents for a run, and goes on with another agent when one has reached its usage limit."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace

from dietrich.agents import choose, traits
from dietrich.agents.caller import AgentCaller
from dietrich.base.signals import InnerCancel
from dietrich.model.plan import Plan
from dietrich.project import Project
from dietrich.run.state import RunState
from dietrich_adapters import process
from dietrich_adapters.agents.protocol import Agent, Call, Reply

LONGEST_WAIT = 600
LONGEST_UNATTENDED_WAIT = 6 * 3600


class RunCaller(AgentCaller):
    def __init__(self, project: Project, state: RunState, unattended: bool) -> None:
        super().__init__(project.settings, project.emit, project.cancel)
        ledger = project.ledger
        runs = ledger.plan(state.record).steps  # One budget holds for all steps, and for following the pull request.
        if follows := state.record.follows:
            runs = [*(run for run in ledger.job(state.record) if not run.follows), *ledger.following(follows.url)]
        self.cost = Plan(runs).cost
        self.tokens = sum(run.tokens for run in runs)
        self._cost_of_others = (self.cost or 0) - (state.record.cost or 0)
        self._tokens_of_others = self.tokens - state.record.tokens
        self.max_tokens = project.settings.max_tokens
        self._state = state
        self._default_wait = LONGEST_UNATTENDED_WAIT if unattended else LONGEST_WAIT
        self._resets: dict[str, float | None] = {}
        """For each agent that has reached its limit, the time at which that ends, if it is known."""

    @property
    def coding_agent(self) -> str:
        return self._state.record.agent

    @property
    def round(self) -> int:
        return self._state.record.round

    def ask(self, agent: Agent, call: Call, brief_for: Callable[[Agent], str] | None = None) -> Reply:
        """An agent that takes over gets a brief of its own from `brief_for`, because it may run other commands."""
        is_coding_agent = agent.options.spec == self.coding_agent
        for _ in range(len(self.settings.fallback) + 5):
            if self.settings.sandbox and (caveat := traits.unconfined(agent, call)):
                self._state.add_caveat(caveat)
            reply = super().ask(agent, call)
            own_cost = self.cost and max(self.cost - self._cost_of_others, 0)
            self._state.record_usage(own_cost, self.tokens - self._tokens_of_others, self.caveats)
            if reply.failure != "usage-limit":
                break
            self._resets[agent.options.spec] = reply.resets_at
            if not (spec := self._next_agent(agent.options.spec, InnerCancel(self.cancel, call.cancel))):
                break
            if spec != agent.options.spec:
                agent = choose.named(spec, self.settings)
                call = replace(call, session=None, prompt=brief_for(agent) if brief_for else call.prompt)
        if is_coding_agent:
            self._state.use_agent(agent.options.spec)
        return reply

    def _next_agent(self, exhausted: str, cancel: threading.Event) -> str | None:
        """Return the next fallback agent. If none is left, wait for the earliest limit to reset."""
        for spec in self.settings.fallback:
            if spec not in self._resets and choose.named(spec, self.settings).installed():
                self.emit("warning", f"{exhausted} has reached its usage limit, so {spec} takes over.")
                return spec
        longest = self._default_wait if self.settings.limit_wait is None else self.settings.limit_wait
        reset, spec = min(((at, name) for name, at in self._resets.items() if at), default=(float("inf"), ""))
        if reset - time.time() > longest:
            return None
        self.emit("warning", f"Waiting until {time.strftime('%H:%M', time.localtime(reset))} for the limit of {spec}")
        wait_until(max(reset, time.time()) + 1, cancel)
        return spec


def wait_until(moment: float, cancel: threading.Event) -> None:
    """Wait in short steps, because the clock of a timeout stands still while the computer sleeps."""
    while (left := moment - time.time()) > 0:
        if cancel.wait(min(left, 1)):
            raise process.Cancelled

"""Looks at a pull request again and again, and has an amendment made for whatever has happened to it."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from dietrich import forge
from dietrich.base import text
from dietrich.base.errors import DietrichError, Inconclusive, UsageError
from dietrich.ledger import Ledger
from dietrich.model.events import Event
from dietrich.model.following import NO_COMMIT
from dietrich.model.run import RunRecord
from dietrich.model.verdict import Finding, Verdict
from dietrich.project import Project
from dietrich.run import lookup, stops
from dietrich.run.context import Context, open_run
from dietrich.run.controls.resume import Request, resuming
from dietrich.run.finish import notify
from dietrich.run.follow import amendment, matters, outcomes, replies
from dietrich.run.follow.outcomes import Outcome
from dietrich.run.follow.reading import Reading
from dietrich.run.loop import run_loop
from dietrich.run.publish import publish, pushing
from dietrich.run.watch import watching
from dietrich_adapters.process import Cancelled

SHORTEST_PAUSE = 2.0
LONGEST_PAUSE = 60.0
MOST_FAILED_LOOKS = 3


def stop(ledger: Ledger, record: RunRecord) -> bool:
    """Return whether there was a follower, once it has stopped."""
    if not ledger.is_followed(record):
        return False
    ledger.add_instruction(record.follower, "pause", "")
    with ledger.lock(record.follower):
        return True


@dataclass
class Follower:
    project: Project
    earlier: RunRecord
    """The run that the amendments correct. A CI job has none, and makes one up."""
    number: int
    flags: Mapping[str, Any] = field(default_factory=dict)
    unattended: bool = False
    pushed: list[str] = field(default_factory=list)
    url: str = ""

    @classmethod
    def of_run(cls, project: Project, record: RunRecord, flags: Mapping[str, Any], unattended: bool) -> "Follower":
        job = project.ledger.job(record)
        with forge.calling():
            pull = publish.latest_pull(forge.for_publishing(project.repo, project.settings, job[0].branch), job)
        if not pull:
            raise UsageError(f"Run {record.number} has no pull request.", f"`dietrich pr {record.number}` opens one.")
        published = [run for run in job if run.verdict.pull_request == pull.url]
        earlier = next((run for run in reversed(published) if not run.follows), published[0])
        agent = earlier.agent if project.settings.agent == earlier.settings.agent else ""
        earlier = earlier.but(settings=project.settings, given=record.given, agent=agent)
        return cls(project, earlier, pull.number, flags, unattended, url=pull.url)

    def follow(self, once: bool) -> tuple[Outcome, Verdict]:
        """With `once`, stop as soon as there is nothing to do."""
        ledger = self.project.ledger
        try:
            outcome = self.catch_up() if once else self._until_the_end()
        except Cancelled:
            outcome = outcomes.PAUSED
        except DietrichError as error:  # Nobody may be watching, so even a wrong setting must reach `notify`.
            failure = error if isinstance(error, Inconclusive) else Inconclusive(error.cause, error.remedy)
            outcome = Outcome("failed", "inconclusive", str(error), [Finding.of(failure)])
        ledger.add_event(self.earlier.number, Event(kind="note", text=outcome.words))
        verdict = Verdict(status=outcome.status, run=self.earlier.number, pull_request=self.url, notes=[outcome.words])
        verdict = verdict.but(findings=list(outcome.findings), commit=self.pushed[-1] if self.pushed else None)
        if outcome.is_final and (fault := notify(self.project, verdict, task=self.earlier.task, follow=outcome.kind)):
            verdict = verdict.with_notes(fault)
        return outcome, verdict

    def _until_the_end(self) -> Outcome:
        project = self.project
        name = self.earlier.follower
        with project.ledger.lock(name, cancel=project.cancel):
            project.ledger.drop_instructions(name, "pause")
            with watching(project, name):
                return self._poll()

    def _poll(self) -> Outcome:
        said = ""
        pause = SHORTEST_PAUSE
        failures = 0
        while True:
            try:
                outcome = self.catch_up()
                failures = 0
            except Inconclusive as error:
                failures += not isinstance(error, forge.Unreachable)  # A rate limit may last for an hour.
                if error.rule != "forge" or failures >= MOST_FAILED_LOOKS:
                    raise
                outcome = Outcome("waiting", "inconclusive", f"{error.cause} It will be tried again.")
            if outcome.is_final:
                return outcome
            pause = min(pause * 1.5, LONGEST_PAUSE) if outcome.words == said else SHORTEST_PAUSE
            if outcome.words != said:
                said = outcome.words
                self.project.emit("step", said)
                self.project.ledger.add_event(self.earlier.number, Event(kind="note", text=said))
            if self.project.cancel.wait(pause):
                raise Cancelled

    def catch_up(self) -> Outcome:
        """Handle all that has happened so far. Followers in one repository take turns."""
        while True:
            with self.project.ledger.lock(f"pull-{self.number}", cancel=self.project.cancel):
                with forge.calling():
                    step = self._next_step()
                if outcome := (step if isinstance(step, Outcome) else step()):
                    return outcome

    def has_work(self) -> bool:
        """This runs no code, and writes nothing to the forge."""
        with forge.calling():
            now = self._read()
            if isinstance(now, Outcome):
                return False
            is_at_the_limit = (self._key_of_limit, NO_COMMIT) in now.replies
            return bool(replies.unanswered_pushes(now, set()) or (not is_at_the_limit and matters.next_to_do(now, ())))

    def _read(self) -> Reading | Outcome:
        """Each look has a client of its own, with a new allowance of time for retries."""
        project = self.project
        target = forge.for_publishing(project.repo, project.settings, self._began_on)
        pull = target.forge.proposal(self.number)
        self.url = pull.url
        if pull.state != "open":
            return outcomes.ended(pull)
        route = publish.route_of(project, target, self._began_on, pull)
        project.emit("remote", "")
        head, base_tip = pushing.tips_of(project.repo, route, pull.branch, pull.base)
        return Reading(project, target.forge, pull, route.push, head, base_tip)

    @property
    def _began_on(self) -> str | None:
        return self.project.ledger.job(self.earlier)[0].branch

    def _next_step(self) -> Outcome | Callable[[], Outcome | None]:
        """Post the replies that are due, and return the work that comes next, or else how the pull request stands."""
        if isinstance(now := self._read(), Outcome):
            return now
        runs = self.project.ledger.following(now.pull.url)
        if busy := next((run for run in runs if self.project.ledger.is_locked(run.number)), None):
            return Outcome("waiting", "inconclusive", f"Run {busy.number} is at work on it.")
        for run in runs:
            if run.follows and replies.is_due(run) and not self._is_unfinished(run):
                replies.report(now, run, run.follows)
        if unfinished := next(filter(self._is_unfinished, runs), None):
            return self._go_on(now, unfinished)
        taken = _keys(runs)
        replies.answer_for_others(now, taken)
        if not (todo := matters.next_to_do(now, taken)):
            return outcomes.of_idle(now, runs)
        if len(set(now.pushed.values())) >= self.project.settings.max_steps:
            return self._at_the_limit(now)
        record = amendment.create(now, self.earlier, todo)
        self.project.emit("step", f"Run {record.number}: {record.goal}")
        return partial(self._work, now, open_run(self.project, record, unattended=self.unattended))

    def _is_unfinished(self, run: RunRecord) -> bool:
        """It can go on once its obstacle is gone. Each CI job has a new budget, so there that must be the end."""
        may_get_a_budget = outcomes.is_over_budget(run.verdict) and bool(self.earlier.number)
        return run.is_open and (run.state != "ended" or run.verdict.status == "inconclusive" or may_get_a_budget)

    def _go_on(self, now: Reading, run: RunRecord) -> Callable[[], Outcome | None]:
        has_arrived = run.commit and lookup.on(self.project.repo, now.head, run)
        if has_arrived or matters.has_its_cause(now, run):
            return partial(self._work, now, resuming(self.project, run, Request(self.flags)))
        return partial(self._give_up, run)

    def _give_up(self, run: RunRecord) -> None:
        with open_run(self.project, run, calls_agents=False) as context:
            context.state.give_up_following(stops.SUPERSEDED)

    def _work(self, now: Reading, opening: AbstractContextManager[Context]) -> Outcome | None:
        with opening as context:
            verdict = run_loop(context)
        record = context.record
        if verdict.commit:
            self.pushed.append(verdict.commit)
            self.project.emit("step", f"Pushed {verdict.commit[:10]}: {self.project.repo.subject(verdict.commit)}")
        elif verdict.blocking:
            self.project.emit("verdict", f"{verdict.status}: {verdict.blocking[0].what}")
        if verdict.state == "discarded" and verdict.blocking:
            self._give_up(record)
        if record.state == "paused":
            return outcomes.PAUSED
        if not self._is_unfinished(record):
            return None
        obstacle = verdict.blocking[0]
        if not self.earlier.number:
            with forge.calling():
                replies.report_obstacle(now, obstacle)
        if obstacle.rule == "forge":
            raise Inconclusive(obstacle.what, obstacle.fix, "forge")
        return outcomes.of_unfinished(record)

    @property
    def _key_of_limit(self) -> str:
        return f"limit-{self.project.settings.max_steps}"

    def _at_the_limit(self, now: Reading) -> Outcome:
        pushes = text.count(self.project.settings.max_steps, "commit")
        words = f"The limit on pushes is reached: following this pull request has added {pushes}."
        if (self._key_of_limit, NO_COMMIT) not in now.replies:
            replies.post(now, "", NO_COMMIT, [self._key_of_limit], f"{words} The rest is left to a person.")
        return Outcome("limit", "needs-you", f"{words} A higher --max-steps allows more.")


def _keys(runs: list[RunRecord]) -> set[str]:
    return {key for run in runs if run.follows for key in run.follows.keys}

"""A plan is the runs that work off one task, in order and each with a commit. Most plans have a single run."""

from dataclasses import dataclass

from dietrich.base import text
from dietrich.model.contract import Contract
from dietrich.model.run import RunRecord
from dietrich.model.verdict import Step, Verdict


@dataclass(frozen=True)
class Plan:
    steps: list[RunRecord]

    @property
    def first(self) -> RunRecord:
        return self.steps[0]

    @property
    def next(self) -> RunRecord | None:
        """The step at which the work goes on. A discarded one is skipped."""
        return next((step for step in self.steps if step.is_open), None)

    @property
    def reached(self) -> RunRecord:
        return self.next or next((step for step in reversed(self.steps) if step.landed), self.first)

    @property
    def beyond_limit(self) -> list[Contract]:
        """The steps that `max-steps` leaves for later."""
        return self.first.then[self.first.settings.max_steps - 1 :]

    @property
    def later(self) -> list[str]:
        """The tasks that the planner left out of the plan."""
        return self.first.contract.later if self.first.contract else []

    @property
    def cost(self) -> float | None:
        costs = [step.cost for step in self.steps if step.cost is not None]
        return round(sum(costs), 6) if costs else None

    def position(self, record: RunRecord) -> int:
        """Count from 1."""
        return [step.number for step in self.steps].index(record.number) + 1

    def before(self, record: RunRecord) -> list[RunRecord]:
        return self.steps[: self.position(record) - 1]

    def after(self, record: RunRecord) -> list[RunRecord]:
        return self.steps[self.position(record) :]

    def outcome(self, record: RunRecord) -> Verdict:
        """Return this step's verdict, with all steps, the whole cost and what the earlier steps had to say."""
        verdict = record.outcome()
        earlier_notes = [
            f"Step {position}: {note}"
            for position, step in enumerate(self.before(record), 1)
            for note in step.verdict.notes
            if note not in verdict.notes
        ]
        warnings = self.first.contract.warnings if self.first.contract else []
        notes = [*(f"The planner warns: {warning}" for warning in warnings), *earlier_notes, *verdict.notes]
        following = self.next
        waits = following and following.state == "queued" and following != self.first
        return verdict.but(
            steps=[_step(step) for step in self.steps if step.contract],
            cost_usd=self.cost,
            notes=list(dict.fromkeys([*notes, *self._notes_on_the_rest(record)])),
            next=f"dietrich resume {following.number}" if following and waits else verdict.next,
        )

    def _notes_on_the_rest(self, record: RunRecord) -> list[str]:
        waiting = [step.number for step in self.after(record) if step.is_open]
        if self.next == record and record.state == "ended" and waiting:
            return [f"To skip this step: `dietrich discard {record.number}`, then `dietrich resume {waiting[0]}`."]
        left = [*(contract.outcome for contract in self.beyond_limit), *self.later]
        if self.next or not record.landed or not left:
            return []
        command = f"`dietrich board add --later {self.first.number}` puts that on the board."
        return [*(f"Left for later: {text.one_line(task, 200)}" for task in left), command]


def _step(record: RunRecord) -> Step:
    verdict = record.outcome()
    return Step(
        run=record.number,
        outcome=record.goal,
        status=verdict.status,
        state=record.state,
        commit=verdict.commit,
        undone=bool(record.undone),
        account=verdict.account,
    )

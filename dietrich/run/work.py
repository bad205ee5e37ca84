"""Works off a plan: one run after the other, until all have landed or one is not green."""

from contextlib import AbstractContextManager

from dietrich.model.run import RunRecord
from dietrich.project import Project
from dietrich.run.context import Context, open_run
from dietrich.run.head_start import HeadStart
from dietrich.run.loop import TurnEnd, run_loop
from dietrich.run.plans import steps
from dietrich.run.plans.planning import Confirm


def work_off(
    project: Project, opening: AbstractContextManager[Context], confirm: Confirm | None, unattended: bool = False
) -> RunRecord:
    """Return the last step that was reached. `opening` opens the step at which the work begins."""
    before: RunRecord | None = None
    step: RunRecord | None = None
    early_turn = None
    while True:
        with HeadStart(project, unattended) as head_start:
            with opening as context:
                if not before or _take_over(context, before):
                    run_loop(context, confirm, _as_it_stands(early_turn, step, context.record), head_start)
            before = context.record
            if not before.landed:
                return before
            if project.ledger.is_asked_to_pause(before.number):
                project.cancel.set()  # The order came too late for that step.
            early_turn = head_start.wait()
        if not (step := project.ledger.plan(before).next):
            return before
        if step.state != "queued":  # The user has paused or taken it.
            return step
        early_turn = early_turn if step.is_ahead else None  # The user may have discarded the step that had it.
        settings = context.project.settings.but(include_dirty=False)  # Unlike the record's, these have their secrets.
        opening = open_run(project, step.but(settings=settings), unattended=unattended)


def _take_over(context: Context, before: RunRecord) -> bool:
    """Put a step on top of the one before it. Return False if the user has paused or taken it at the last moment."""
    if context.record.state != "queued":
        return False
    context.state.take_options_of(before)
    steps.begin(context)
    return True


def _as_it_stands(early_turn: TurnEnd | None, then: RunRecord | None, now: RunRecord) -> TurnEnd | None:
    """What kept the agent from its work may have gone with a change to the step before."""
    has_changed = then and (then.base, then.contract) != (now.base, now.contract)
    return TurnEnd() if early_turn and has_changed else early_turn

"""Works off a plan: one run after the other, until all have landed or one is not green."""

from contextlib import AbstractContextManager

from dietrich.model.run import RunRecord
from dietrich.project import Project
from dietrich.run.context import Context, open_run
from dietrich.run.loop import run_loop
from dietrich.run.plans import steps
from dietrich.run.plans.planning import Confirm


def work_off(
    project: Project, opening: AbstractContextManager[Context], confirm: Confirm | None, unattended: bool = False
) -> RunRecord:
    """Return the last step that was reached. `opening` opens the step at which the work begins."""
    with opening as context:
        run_loop(context, confirm)
    record = context.record
    while record.landed and (step := project.ledger.plan(record).next):
        if any(order.kind == "pause" for order in project.ledger.instructions(record.number)):
            project.cancel.set()  # The order came too late for that step.
        settings = context.project.settings.but(include_dirty=False)  # Unlike the record's, these have their secrets.
        with open_run(project, step.but(settings=settings), unattended=unattended) as context:
            if context.record.state == "queued":  # Otherwise the user has paused or taken it.
                context.state.take_options_of(record)
                steps.begin(context)
                run_loop(context)
            record = context.record
    return record

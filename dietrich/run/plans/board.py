"""The board is a queue of tasks. A card on it is a run that has not started, and each gets a process of its own."""

import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress

from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.checkouts.leftovers import detach
from dietrich.git import Repo, branches
from dietrich.ledger import Ledger
from dietrich.model.intent import Issue
from dietrich.model.run import RunRecord
from dietrich.project import Project
from dietrich.run import lookup
from dietrich.run.plans import creation
from dietrich.run.plans.checklist import Item
from dietrich.run.publish import unpushed


def add(
    project: Project, items: list[Item], after: list[str], issue: Issue | None = None, ask: unpushed.Ask | None = None
) -> list[RunRecord]:
    """Store a card for each item. It starts only when the runs in `after` and the item's parent have landed."""
    earlier = [project.ledger.run(number) for number in after]
    if dead := [run for run in earlier if run.state == "discarded" or run.kind == "review"]:
        raise UsageError(f"{dead[0].number} will never land.", "Name another run, or none.")
    records = [creation.new_record(project, item.task, issue) for item in items]
    creation.check_requirements(project)
    may_publish = unpushed.agree_before_run(project, ask)
    stored: list[RunRecord] = []
    for record, item in zip(records, items, strict=True):
        waits_for = earlier if item.parent is None else [*earlier, stored[item.parent]]
        card = record.but(kind="card", contract=item.contract, after=[run.number for run in waits_for])
        stored.append(creation.store(project, card.but(may_publish=may_publish)))
    return stored


def add_left_for_later(project: Project, record: RunRecord, after: list[str]) -> list[RunRecord]:
    """Store the steps beyond `max-steps` with their contracts and in their order, and then the tasks left out."""
    plan = project.ledger.plan(record)
    if not plan.beyond_limit and not plan.later:
        remedy = f"`dietrich show {record.number}` shows its contract."
        raise UsageError(f"Run {record.number} left nothing for later.", remedy)
    steps = []
    for index, contract in enumerate(plan.beyond_limit):
        steps.append(Item(contract.task, parent=index - 1 if index else None, contract=contract))
    # Each task goes on one line and behind a word, so that a planner's text cannot pass for a field of the user's.
    tasks = [Item(f"Next: {text.one_line(task, 2000)}") for task in plan.later]
    issue = record.issue and record.issue.but(is_left_over=True)
    return add(project, [*steps, *tasks], [*after, record.number], issue)


def cards(ledger: Ledger) -> list[RunRecord]:
    """Return the cards, oldest first."""
    return [card for card in ledger.runs(["card"]) if card.state != "discarded"][::-1]


def obstacle(repo: Repo, ledger: Ledger, card: RunRecord) -> str | None:
    """Return why a card cannot start yet."""
    for earlier in _awaited(ledger, card):
        if earlier.landed and lookup.stands_on(repo, branches.ref(card.branch), earlier):
            continue
        if (earlier := lookup.as_it_stands(repo, earlier)).stands:
            return f"waits for {earlier.number}, whose commit is on {earlier.verdict.branch}; merge that"
        return f"waits for {earlier.number}, which is {earlier.status_word}"
    return None


def _awaited(ledger: Ledger, card: RunRecord) -> list[RunRecord]:
    """A card that comes after a run also waits for the other steps of that run's plan."""
    named = list(map(ledger.stored, card.after))
    return [*named, *(step for run in named for step in ledger.plan(run).after(run) if step.state != "discarded")]


def work(repo: Repo, ledger: Ledger, jobs: int, on_end: Callable[[RunRecord], None], cancel: threading.Event) -> None:
    """Work until no card can start and none is at work. Each card has a lock, so only one worker can take it."""
    children: dict[str, subprocess.Popen[bytes]] = {}
    tried: set[str] = set()
    reached = [ledger.plan(card).reached for card in cards(ledger) if card.landed]
    stranded = [step for step in reached if step.state in ("queued", "interrupted")]  # A kill stopped a card's plan.
    try:
        while not cancel.is_set():
            for number in [number for number, child in children.items() if child.poll() is not None]:
                if children.pop(number).returncode != UsageError.exit_code:  # Otherwise another worker was first.
                    on_end(ledger.plan(ledger.run(number)).reached)
            unfinished = list(ledger.runs(["card"], ["queued", "running"]))[::-1] + stranded
            taken = {card.number for card in unfinished if ledger.is_locked(card.number)}
            awaited = [run.number for card in unfinished for run in _awaited(ledger, card)]
            others_at_work = taken or any(map(ledger.is_locked, awaited))
            for card in unfinished:
                is_free = len(children) < jobs and card.number not in tried | taken
                if is_free and (card.job or not obstacle(repo, ledger, card)):
                    tried.add(card.number)
                    children[card.number] = detach("resume", card.number, "--alone")
            if not children and not others_at_work:
                return
            cancel.wait(0.2)
    finally:
        for child in children.values():
            with suppress(OSError):
                child.terminate()  # That pauses its run.
        for child in children.values():
            child.wait()

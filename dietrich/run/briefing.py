"""From the task to the contract, and from the contract to each round's brief."""

from collections.abc import Callable
from contextlib import suppress

from dietrich.agents import answers, choose
from dietrich.agents.prompts import render
from dietrich.base.errors import DietrichError
from dietrich.brief import draft, labels
from dietrich.model.contract import Contract
from dietrich.run.context import Run
from dietrich.voice import grudge
from dietrich.workspace.survey import Survey, recent_subjects
from dietrich_adapters import secrets
from dietrich_adapters.agents.protocol import Agent, Call
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS

Confirm = Callable[[Contract, Survey], Contract | None]
"""Shows the contract to the user. Gives it back, perhaps edited, or None to stop."""


def settle_contract(run: Run, planner: Agent | None) -> Contract:
    run.emit("phase", "Running the tests on the base")
    survey = run.survey()
    baseline = run.baseline()
    task = run.case.task
    if baseline.fault:
        raise baseline.fault
    run.emit("note", "There are no tests yet." if baseline.no_tests else str(baseline.result.summary()))
    for warning in survey.warnings():
        run.emit("note", warning)
    plan = None
    caveat = "No planner was asked, so the brief was built from the task and the survey alone."
    if labels.read(task).fields.keys() >= labels.LABELS.keys() - {"test_changes"}:
        planner = None
        caveat = ""
    if planner:
        run.emit("phase", f"Drafting the contract with {choose.called(planner)}")
        with run.workspace.reading(run.case.base, planner.hidden) as folder:
            call = Call("plan", render("plan", **_facts(run)), folder, secrets.environment(), run.settings.timeout)
            run.prompt_context.lay_out(folder)
            shape = draft.RatedPlan if run.settings.grudge else draft.Plan
            plan, fault = answers.answer(run.ask, planner, call, shape, draft.fault_of)
        if isinstance(plan, draft.RatedPlan) and run.case.number:
            _take_note(run, plan)
        plan = None if fault else plan
        caveat = ""
        if fault:
            caveat = f"The planner's answer was unusable twice ({fault}), so the brief was built from the survey alone."
    known = [baseline.command.line, *run.settings.checks.values(), *(found.line for found in survey.commands)]
    contract = draft.contract(task, survey, known, baseline.no_tests, plan)
    if contract.remark:
        run.emit("note", f"Dietrich: {contract.remark}")
    return contract.but(caveats=[*contract.caveats, *filter(None, [caveat])])


def _take_note(run: Run, plan: draft.RatedPlan) -> None:
    run.case.serious = bool(plan.serious)
    if not (plan.serious or grudge.is_out_of_place(run.case.task) or run.case.from_foreign_text):
        with suppress(DietrichError, OSError):  # the work never suffers
            grudge.note(run.case.task, plan.rudeness or 0, plan.rude_quote or "")


def commands(run: Run) -> list[str]:
    """Those that the gate will run."""
    return list(dict.fromkeys([run.baseline().command.line, *run.settings.checks.values(), *run.contract.commands]))


def brief(run: Run) -> str:
    values = {"contract": run.contract, "commands": commands(run), "findings": run.case.objections}
    parents = [parent.contract.outcome for parent in map(run.ledger.stored, run.case.after) if parent.contract]
    return render("work", **_facts(run), **values, parents=parents)


def _facts(run: Run) -> dict[str, object]:
    return {
        "task": run.case.task,
        "settings": run.settings,
        "prompt_context": run.prompt_context,
        "survey": run.survey(),
        "baseline": run.baseline(),
        "advice": list(filter(None, (one.advice(run.workspace.origin.user) for one in ECOSYSTEMS))),
        "subjects": recent_subjects(run.repo, run.case.parent),
    }

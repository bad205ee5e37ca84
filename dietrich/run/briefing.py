"""Turns the task into a contract, and the contract into each round's brief."""

from collections.abc import Callable
from contextlib import suppress

from dietrich.agents import answers, choose, traits
from dietrich.agents.prompts import render
from dietrich.base.errors import DietrichError, Inconclusive
from dietrich.brief import draft, labels
from dietrich.model.contract import Contract
from dietrich.model.reserved import SCRATCH
from dietrich.project import Project
from dietrich.run import creation
from dietrich.run.context import Context, open_run
from dietrich.voice import grudge
from dietrich.workspace import toolchain
from dietrich.workspace.baseline import Baseline
from dietrich.workspace.suites import run_baselines
from dietrich.workspace.survey import Survey, recent_subjects
from dietrich_adapters import secrets
from dietrich_adapters.agents.protocol import Agent, Call
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS

Confirm = Callable[[Contract, Survey], Contract | None]
"""Shows the contract to the user. Returns it, perhaps edited, or None to stop."""


def baselines(context: Context) -> list[Baseline]:
    return run_baselines(context.workspace, _survey(context))


def agree_on_contract(context: Context, planner: Agent | None, confirm: Confirm | None = None) -> None:
    """Draft the contract and store it, unless the user declines it."""
    emit = context.project.emit
    task = context.record.task
    emit("phase", "Running the tests on the base")
    survey = _survey(context)
    main, *others = baselines(context)
    if main.fault:
        raise main.fault
    emit("note", "There are no tests yet." if main.no_tests else str(main.result.summary()))
    for note in (
        *(one.fault.cause if one.fault else str(one.result.summary()) for one in others),
        *survey.rules.warnings(),
    ):
        emit("note", note)
    plan, caveats = (None, []) if labels.read(task).is_complete else _plan(context, planner)
    checks = context.project.settings.checks.values()
    known_commands = [
        *(one.command.line for one in (main, *others)),
        *checks,
        *(command.line for command in survey.commands),
    ]
    drafted = draft.contract(task, survey, known_commands, main.no_tests, plan)
    drafted = drafted.but(caveats=[*drafted.caveats, *caveats])
    if drafted.remark:
        emit("note", f"Dietrich: {drafted.remark}")
    if contract := confirm(drafted, survey) if confirm else drafted:
        context.state.agree_on(contract, serious=isinstance(plan, draft.RatedPlan) and bool(plan.serious))


def _plan(context: Context, planner: Agent | None) -> tuple[draft.Plan | None, list[str]]:
    """Return the planner's answer, or else a caveat that says why there is none."""
    if not planner:
        return None, ["No planner was asked, so the brief was built from the task and the survey alone."]
    settings = context.project.settings
    record = context.record
    context.project.emit("phase", f"Drafting the contract with {choose.display_name(planner)}")
    with context.workspace.reading(record.base, planner.hidden) as folder:
        call = Call("plan", render("plan", **_facts(context)), folder, secrets.environment(), settings.timeout)
        context.prompt_context.copy_pages_into(folder)
        shape = draft.RatedPlan if settings.grudge else draft.Plan
        plan, fault = answers.answer(context.caller.ask, planner, call, shape, draft.fault_of)
    is_users_task = record.number and not record.from_foreign_text
    if (
        isinstance(plan, draft.RatedPlan)
        and is_users_task
        and not (plan.serious or grudge.must_stay_silent(record.task))
    ):
        with suppress(DietrichError, OSError):  # A fault of the register must not stop the work.
            grudge.note(record.task, plan.rudeness or 0, plan.rude_quote or "")
    if fault:
        return None, [
            f"The planner's answer was unusable twice ({fault}), so the brief was built from the survey alone."
        ]
    return plan, []


def preview(project: Project, task: str) -> tuple[str, Contract]:
    """Return the first brief and the contract for a task, and store no run."""
    settings = project.settings
    with open_run(project, creation.new_record(project, task)) as context:
        try:
            planner = choose.for_role(settings.planner, "", settings)
        except Inconclusive as error:
            if settings.planner or settings.agent:
                raise
            planner = None
            project.emit("note", error.cause)
        agree_on_contract(context, planner)
        for caveat in context.state.contract.caveats:
            project.emit("note", caveat)
        agent = choose.named(settings.agent, settings) if settings.agent else planner
        return brief(context, agent), context.state.contract


def gate_commands(context: Context) -> list[str]:
    """Return the commands that the gate will run."""
    checks = context.project.settings.checks.values()
    tests = [one.command.line for one in baselines(context) if not one.fault]
    return list(dict.fromkeys([*tests, *checks, *context.state.contract.commands]))


def allowed_commands(context: Context) -> list[str]:
    """Return how the commands start that an agent without a sandbox may run, beside those of the gate."""
    return [*context.project.settings.agent_commands, *toolchain.commands(_survey(context))]


def brief(context: Context, agent: Agent | None) -> str:
    earlier_runs = map(context.project.ledger.stored, context.record.after)
    return render(
        "work",
        **_facts(context),
        contract=context.state.contract,
        commands=gate_commands(context),
        access=traits.command_access(agent) if agent else "unknown",
        allowed=allowed_commands(context),
        single_tests=toolchain.single_tests(baselines(context)),
        scratch=SCRATCH,
        findings=context.record.objections,
        parents=[run.contract.outcome for run in earlier_runs if run.contract],
    )


def _survey(context: Context) -> Survey:
    return context.workspace.survey(context.record.base)


def _facts(context: Context) -> dict[str, object]:
    """Return what both the planner and the coding agent are told."""
    return {
        "task": context.record.task,
        "settings": context.project.settings,
        "prompt_context": context.prompt_context,
        "survey": _survey(context),
        "rules": _survey(context).rules.for_task(_survey(context).pointed_to(context.record.task)),
        "baselines": baselines(context),
        "advice": list(filter(None, (one.advice(context.workspace.origin.user) for one in ECOSYSTEMS))),
        "subjects": recent_subjects(context.project.repo, context.record.parent),
    }

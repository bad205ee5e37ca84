"""Turns the task into a plan: asks the planner, shows its answer, and revises it as often as the user wants."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from dietrich.agents import answers, choose
from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.base.errors import DietrichError, Inconclusive
from dietrich.brief import draft, labels
from dietrich.brief.answer import Plan, RatedPlan, fault_of
from dietrich.brief.setting_aside import OldFailures
from dietrich.checkouts import bare
from dietrich.judge.checks.files import protected
from dietrich.judge.checks.lint import linting
from dietrich.model.contract import Contract
from dietrich.model.intent import Issue
from dietrich.model.run import RunRecord
from dietrich.project import Project
from dietrich.run.attempt import briefing
from dietrich.run.context import Context, open_run
from dietrich.run.plans import creation, last_base
from dietrich.suites import causes
from dietrich.suites.baseline import Baseline
from dietrich.suites.survey import Survey
from dietrich.voice import grudge
from dietrich_adapters import secrets
from dietrich_adapters.agents.protocol import Agent, Call

Confirm = Callable[[list[Contract], Survey, int], tuple[list[Contract], str] | None]
"""Shows the steps, of which so many will be worked off. Returns None to stop. Otherwise it returns the steps, perhaps
edited, and what the user wants to be different, which is empty if they agree."""
Answer = tuple[Plan | None, str | None]
"""The planner's plan, and what is wrong with it."""


def agree(context: Context, planner: Agent | None, confirm: Confirm | None = None) -> None:
    """Draft the plan and store it, unless the user declines it."""
    is_complete = labels.read(context.record.task).is_complete
    old, first_answer = _test_and_ask(context, None if is_complete else planner)
    plan, caveats = (None, []) if is_complete else _taken(context, first_answer)
    contracts = _drafted(context, plan, old)
    while confirm and not context.project.settings.yes:
        _point_out_protected_paths(context, contracts, "Go allows that.")
        if not (answer := confirm(contracts, context.base.survey, context.project.settings.max_steps)):
            return
        contracts, wish = answer
        if not wish:
            contracts = [contract.but(consented=contract.paths) for contract in contracts]
            break
        contracts = _revised(context, planner, contracts, wish, old)
    else:
        _show(context, contracts)
    contracts[0] = contracts[0].but(caveats=[*contracts[0].caveats, *caveats])
    # A task that no planner has rated may be urgent, so the grudge stays silent.
    serious = bool(plan.serious) if isinstance(plan, RatedPlan) else context.project.settings.grudge
    context.state.agree_on(_with_caveat_on_the_rest(context, contracts), serious)


def _test_and_ask(context: Context, planner: Agent | None) -> tuple[OldFailures, Answer | None]:
    """Where the base will probably pass, the planner reads meanwhile. If it fails, the planner is asked again."""
    if not planner:
        test_the_base(context)
        return _old_failures(context, with_checks=False), None
    early = None
    cancel = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        try:
            if not context.project.settings.has_budget and last_base.promises_a_slow_pass(context.base):
                early = thread.submit(_ask, context, planner, [], [], None, cancel)
            test_the_base(context)
            old = _old_failures(context, with_checks=True)
            last_base.remember(context.base, old)
            if early and last_base.is_spotless(context.base, old):
                return old, early.result()
        finally:
            cancel.set()
    return old, _ask(context, planner, [], [], old)


def test_the_base(context: Context) -> None:
    emit = context.project.emit
    emit("phase", "Running the tests on the base")
    main, *others = context.base.baselines()
    if main.fault and not main.needs_repair:
        raise main.fault
    emit("note", "There are no tests yet." if main.no_tests else str(main.result.summary()))
    for other in others:
        emit("note", other.fault.cause if other.fault else str(other.result.summary()))
    for warning in context.base.survey.rules.warnings():
        emit("warning", warning)


def _old_failures(context: Context, with_checks: bool) -> OldFailures:
    """The checks and the linters are run only for a planner, or if the user may have set one aside."""
    remembered = context.project.ledger.failures_set_aside()
    results = [baseline.result for baseline in context.base.baselines() if baseline.result.ran_tests]
    if with_checks or not set(remembered).isdisjoint(context.project.settings.checks.values()):
        results += linting.failing_on(context.base)
    return OldFailures([result for result in results if not result.clean], remembered)


def _taken(context: Context, answer: Answer | None) -> tuple[Plan | None, list[str]]:
    """Return the planner's answer, or else a caveat that says why there is none."""
    if not answer:
        return None, ["No planner was asked, so the brief was built from the task and the survey alone."]
    record = context.record
    plan, fault = answer
    is_users_task = record.number and not record.from_foreign_text
    if isinstance(plan, RatedPlan) and is_users_task and not (plan.serious or grudge.is_in_ci()):
        with suppress(DietrichError, OSError):  # A fault of the register must not stop the work.
            grudge.note(record.task, plan.rudeness or 0, plan.rude_quote or "")
    if fault:
        caveat = f"The planner's answer was unusable twice ({fault}), so the brief was built from the survey alone."
        return None, [caveat]
    return plan, []


def _ask(
    context: Context,
    planner: Agent,
    shown: list[Contract],
    wishes: list[str],
    old: OldFailures | None,
    cancel: threading.Event | None = None,
) -> Answer:
    """`old` is None while the tests on the base are still running."""
    assignment = replace(context.assignment, assumed_baselines=[]) if old is None else context.assignment
    old = old or OldFailures()
    settings = context.project.settings
    context.project.emit("phase", f"Drafting the contract with {choose.display_name(planner)}")
    suites = {baseline.command.line for baseline in assignment.baselines}
    prompt = render(
        "plan",
        **briefing.facts(assignment),
        shown=shown,
        wishes=wishes,
        has_old_failures=bool(old.results),
        failing_checks=[result for result in old.results if result.command not in suites],
        set_aside=[name for name in old.names if name in old.set_aside_by_user],
    )
    with bare.for_reading(context.project.repo, context.record.base, context.record.parent, planner.hidden) as folder:
        call = Call("plan", prompt, folder, secrets.environment(), settings.timeout, cancel=cancel or threading.Event())
        context.prompt_context.copy_pages_into(folder)
        return answers.answer(context.caller.ask, planner, call, RatedPlan if settings.grudge else Plan, fault_of)


def _drafted(context: Context, plan: Plan | None, old: OldFailures) -> list[Contract]:
    survey = context.base.survey
    baselines = context.base.baselines()
    known_commands = [
        *(baseline.command.line for baseline in baselines),
        *context.project.settings.checks.values(),
        *(command.line for command in survey.commands),
    ]
    if plan and baselines[0].fails_before_any_test:
        _stop_unless_the_tests_will_run(plan, baselines[0])
    if context.project.settings.forbids_setting_aside:
        old = OldFailures()
    contracts = draft.contracts(context.record.task, survey, known_commands, baselines[0], old, plan)
    if contracts[0].remark:
        context.project.emit("note", f"Dietrich: {contracts[0].remark}")
    for warning in contracts[0].warnings:
        context.project.emit("note", f"The planner warns: {warning}")
    return contracts


def _stop_unless_the_tests_will_run(plan: Plan, main: Baseline) -> None:
    """No work could be judged, so none is paid for."""
    fault = causes.cannot_start(main.result)
    if plan.missing_environment:
        remedy = f"The planner says: {text.one_line(plan.missing_environment, 500)}"
        raise Inconclusive(fault.cause, remedy, fault.rule, fault.detail)
    if main.command.line in (plan.unrelated_failures or []) and not (plan.repairs_tests or main.needs_repair):
        raise fault


def _revised(
    context: Context, planner: Agent | None, shown: list[Contract], wish: str, old: OldFailures
) -> list[Contract]:
    """The user's words also go to the coding agent, so they count even if no planner can revise the plan."""
    wishes = [*shown[0].steering, wish]
    plan, fault = _ask(context, planner, shown, wishes, old) if planner else (None, "there is no planner")
    if fault:
        context.project.emit("note", f"The plan was not revised: {fault}. The coding agent gets your words.")
    return [contract.but(steering=wishes) for contract in (shown if fault else _drafted(context, plan, old))]


def _point_out_protected_paths(context: Context, contracts: list[Contract], then: str) -> None:
    is_protected = protected.matcher(context.project.settings)
    planned = [glob for contract in contracts for glob in contract.paths if not contract.user_names(glob)]
    if listed := list(dict.fromkeys(filter(is_protected, planned))):
        context.project.emit("note", f"The plan changes protected paths: {text.some(listed, 10)}. {then}")


def _show(context: Context, contracts: list[Contract]) -> None:
    _point_out_protected_paths(context, contracts, "That will need your consent.")
    if set_aside := contracts[0].unrelated_failures:
        context.project.emit("note", f"Old failures that are set aside: {text.some(set_aside, 10)}.")
    if len(contracts) == 1:
        return
    for position, contract in enumerate(contracts, 1):
        label = "Step" if position <= context.project.settings.max_steps else "For later, step"
        context.project.emit("note", f"{label} {position}: {text.one_line(contract.outcome, 300)}")


def _with_caveat_on_the_rest(context: Context, contracts: list[Contract]) -> list[Contract]:
    """The user's verification belongs to the last step, which `max-steps` may leave for later."""
    last = context.project.settings.max_steps - 1
    if last + 1 >= len(contracts) or "verification" not in labels.read(context.record.task).fields:
        return contracts
    caveat = "Your verification was not run. It belongs to the plan's last step, which is left for later."
    with_caveat = contracts[last].but(caveats=[*contracts[last].caveats, caveat])
    return [*contracts[:last], with_caveat, *contracts[last + 1 :]]


def preview(project: Project, task: str, issue: Issue | None = None) -> tuple[str, RunRecord]:
    """Return the first brief for a task and the record with its plan, and store no run."""
    settings = project.settings
    with open_run(project, creation.new_record(project, task, issue)) as context:
        try:
            planner = choose.for_role(settings.planner, "", settings)
        except Inconclusive as error:
            if settings.planner or settings.agent:
                raise
            planner = None
            project.emit("note", error.cause)
        agree(context, planner)
        for caveat in context.state.contract.caveats:
            project.emit("note", caveat)
        agent = choose.named(settings.agent, settings) if settings.agent else planner
        return briefing.brief(context.assignment, agent), context.record

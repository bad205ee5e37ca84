"""Writes each round's brief from the contract."""

import re
from collections.abc import Sequence

from dietrich.agents import traits
from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.brief import toolchain
from dietrich.brief.leads import Leads
from dietrich.git import diff
from dietrich.judge.gate import linters
from dietrich.model import failures
from dietrich.model.reserved import SCRATCH
from dietrich.run.context import Context
from dietrich.suites.baseline import Baseline
from dietrich.suites.choice import run_baselines
from dietrich.suites.survey import Survey, recent_subjects
from dietrich_adapters.agents.protocol import Agent
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS

LONGEST_DIFF = 30_000


def baselines(context: Context) -> list[Baseline]:
    return run_baselines(context.workspace, survey(context))


def gate_commands(context: Context) -> list[str]:
    """Return the commands that the gate will run."""
    checks = context.project.settings.checks.values()
    tests = [one.command.line for one in baselines(context) if not one.fault]
    return list(dict.fromkeys([*tests, *checks, *context.state.contract.commands]))


def lint_commands(context: Context) -> list[str]:
    """Return those of which only new complaints count."""
    return linters.for_brief(survey(context), context.project.settings, context.state.contract)


def allowed_commands(context: Context) -> list[str]:
    """Return how the commands start that an agent without a sandbox may run, beside those of the gate."""
    return [*context.project.settings.agent_commands, *toolchain.commands(survey(context))]


def brief(context: Context, agent: Agent | None) -> str:
    contract = context.state.contract
    return render(
        "work",
        **facts(context, [contract.outcome, *contract.steering, *contract.notes]),
        contract=contract,
        commands=gate_commands(context),
        linters=lint_commands(context),
        access=traits.command_access(agent) if agent else "unknown",
        allowed=allowed_commands(context),
        single_tests=toolchain.single_tests(baselines(context)),
        scratch=SCRATCH,
        findings=context.record.objections,
        earlier_runs=context.earlier_runs,
        later_steps=context.later_steps,
        amended_diff=_amended_diff(context),
    )


def _amended_diff(context: Context) -> str:
    """Return the change that an amendment corrects."""
    if not context.record.amends:
        return ""
    repo = context.project.repo
    patches = [diff.patch(repo, run.base, run.tree) for run in context.earlier_runs if repo.resolve(run.tree, "tree")]
    shown = [text.clip(patch.decode(errors="replace"), LONGEST_DIFF // len(patches)) for patch in patches]
    return re.sub(r"(?m)^(index \w+\.\.\w+|diff --git ).*\n", "", "".join(shown)).rstrip()


def survey(context: Context) -> Survey:
    return context.workspace.survey(context.record.base)


def _failures_on_the_base(context: Context, baseline: Baseline) -> str:
    """Leave out the tests that the evidence against the last round shows."""
    result = baseline.result
    shown = {name for finding in context.record.objections for name in finding.tests}
    if result.failures:
        tests = [test for test in result.failures.values() if test.id not in shown]
        return failures.of_tests(tests, result.output, most_names=10) if tests else ""
    return "" if result.clean else failures.of_output(result.output)


def facts(context: Context, about_the_step: Sequence[str] = ()) -> dict[str, object]:
    """Return what both the planner and the coding agent are told."""
    leads = Leads(survey(context), "\n".join([*about_the_step, context.record.topic]))
    return {
        "task": context.record.task,
        "issue": context.record.issue,
        "settings": context.project.settings,
        "prompt_context": context.prompt_context,
        "survey": survey(context),
        "rules": survey(context).rules.for_task(leads.files),
        "leads": leads,
        "baselines": baselines(context),
        "failures": [_failures_on_the_base(context, one) for one in baselines(context)],
        "advice": list(filter(None, (one.advice(context.workspace.origin.user) for one in ECOSYSTEMS))),
        "subjects": recent_subjects(context.project.repo, context.record.parent),
    }

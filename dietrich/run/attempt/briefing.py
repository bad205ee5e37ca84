"""Writes each round's brief from the contract."""

import re
from collections.abc import Sequence

from dietrich.agents import traits
from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.brief.leads import Leads, names_in
from dietrich.git import diff
from dietrich.judge.checks.lint import linters
from dietrich.model import failures
from dietrich.model.contract import mentions_file
from dietrich.model.reserved import SCRATCH
from dietrich.model.verdict import Finding
from dietrich.run.attempt.assignment import Assignment
from dietrich.suites.baseline import Baseline
from dietrich.suites.survey import Survey, recent_subjects
from dietrich_adapters.agents import shell
from dietrich_adapters.agents.protocol import Agent
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS
from dietrich_adapters.ecosystems.shell_lines import folder_of

LONGEST_DIFF = 30_000


def gate_commands(assignment: Assignment) -> list[str]:
    """Return the commands that the gate will run."""
    checks = assignment.project.settings.checks.values()
    tests = [baseline.command.line for baseline in assignment.baselines if not baseline.fault or baseline.needs_repair]
    return list(dict.fromkeys([*tests, *checks, *assignment.contract.commands]))


def lint_commands(assignment: Assignment) -> list[str]:
    """Return those of which only new complaints count."""
    chosen = linters.first_choices(assignment.base.survey, assignment.project.settings, assignment.contract)
    return [linter.line for linter in chosen]


def allowed_commands(assignment: Assignment) -> list[str]:
    """Return how the commands start that an agent without a sandbox may run, beside those of the gate."""
    return [*assignment.project.settings.agent_commands, *_toolchain(assignment.base.survey)]


def brief(assignment: Assignment, agent: Agent | None) -> str:
    contract = assignment.contract
    record = assignment.record
    notes = _notes_that_hold(assignment)
    return render(
        "work",
        **facts(assignment, [contract.outcome, *contract.steering, *notes]),
        notes=notes,
        message=record.message,
        has_lessons=any(store.entries() for store in assignment.prompt_context.memories),
        open_findings=[] if record.rounds else record.open_findings,
        contract=contract,
        follows=record.follows,
        commands=gate_commands(assignment),
        linters=lint_commands(assignment),
        access=traits.command_access(agent) if agent else "unknown",
        has_proxied_network=traits.has_proxied_network(agent),
        shares_loopback=traits.shares_loopback(),
        allowed=allowed_commands(assignment),
        single_tests=_single_tests(assignment.baselines),
        scratch=SCRATCH,
        findings=[finding for finding in assignment.record.objections if not _is_tolerated_now(assignment, finding)],
        failing_checks=[],
        earlier_runs=assignment.earlier_runs,
        later_steps=assignment.later_steps,
        amended_diff=_amended_diff(assignment),
    )


def _notes_that_hold(assignment: Assignment) -> list[str]:
    """The planner wrote them before the earlier steps. Drop each that names a file or code which those have changed."""
    changes = assignment.earlier_changes() if assignment.contract.notes else []
    rewritten = [change.old_path for change in changes if change.lines("-") or change.old_path != change.path]
    removed = diff.text_of(changes, "-")
    added = diff.text_of(changes, "+")

    def holds(note: str) -> bool:
        is_gone = any(code in removed and code not in added for code in names_in(note))
        return not is_gone and not any(mentions_file(note, path) for path in rewritten)

    return list(filter(holds, assignment.contract.notes))


def _is_tolerated_now(assignment: Assignment, finding: Finding) -> bool:
    """The user may have set an old failure aside since the last round."""
    are_set_aside = set(finding.old_failures) <= set(assignment.contract.unrelated_failures)
    return bool(finding.old_failures) and (are_set_aside or bool(assignment.project.settings.allow_known_failures))


def _amended_diff(assignment: Assignment) -> str:
    """Return the change that an amendment corrects."""
    if not assignment.record.amends and not assignment.record.follows:
        return ""
    patches = [diff.patch(assignment.project.repo, old, new) for old, new in assignment.earlier_trees()]
    shown = [text.clip(patch.decode(errors="replace"), LONGEST_DIFF // len(patches)) for patch in patches]
    return re.sub(r"(?m)^(index \w+\.\.\w+|diff --git ).*\n", "", "".join(shown)).rstrip()


def _failures_on_the_base(assignment: Assignment, baseline: Baseline) -> str:
    """Leave out the tests that are set aside, and those that the evidence against the last round shows."""
    result = baseline.result
    shown = {name for finding in assignment.record.objections for name in finding.tests}
    shown.update(assignment.contract.unrelated_failures)
    if result.failures:
        tests = [test for test in result.failures.values() if test.id not in shown]
        return failures.of_tests(tests, result.output, most_names=10) if tests else ""
    return "" if result.clean else failures.of_output(result.output)


def facts(assignment: Assignment, about_the_step: Sequence[str] = ()) -> dict[str, object]:
    """Return what both the planner and the coding agent are told."""
    leads = Leads(assignment.base.survey, "\n".join([*about_the_step, assignment.record.topic]))
    advice = [ecosystem.advice(assignment.base.origin.user) for ecosystem in ECOSYSTEMS]
    return {
        "task": assignment.record.task,
        "issue": assignment.record.issue,
        "settings": assignment.project.settings,
        "prompt_context": assignment.prompt_context,
        "survey": assignment.base.survey,
        "rules": assignment.base.survey.rules.for_task(leads.files),
        "leads": leads,
        "baselines": assignment.baselines,
        "failures": [_failures_on_the_base(assignment, baseline) for baseline in assignment.baselines],
        "advice": list(filter(None, advice)),
        "subjects": recent_subjects(assignment.project.repo, assignment.record.parent),
    }


def _toolchain(survey: Survey) -> list[str]:
    """Return how the allowed commands start: each language's toolchain, git, and everyday programs."""
    names = survey.tree.paths.names
    suffixes = {name.rpartition(".")[2] for name in names}
    programs: list[str] = []
    for ecosystem in ECOSYSTEMS:
        if suffixes & ecosystem.languages.keys() or names & set(ecosystem.files.manifests.split()):
            programs += ecosystem.programs
    return list(dict.fromkeys([*programs, *(f"git {verb}" for verb in shell.GIT_VERBS), *shell.EVERYDAY]))


def _single_tests(baselines: list[Baseline]) -> list[str]:
    """Return for each suite how to run one of its tests, with capitals for what the agent must fill in."""
    found = []
    for baseline in baselines:
        line = baseline.command.line
        words = {*baseline.result.runners, *re.findall(r"[\w.]*\w", line)}
        folder = folder_of(line, "")
        for ecosystem in ECOSYSTEMS:
            if command := next((command for word, command in ecosystem.one_test.items() if word in words), None):
                found.append(f"`{command}`" + (f" in {folder}/" if folder else ""))
    return list(dict.fromkeys(found))

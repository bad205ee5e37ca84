"""What a review is asked for, and all that the reviewer is shown for it."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from dietrich.base.errors import Inconclusive
from dietrich.git import Files, diff, history
from dietrich.git.targets import Target
from dietrich.judge.gate_result import GateResult
from dietrich.judge.review import example, parts
from dietrich.judge.review.reviewer import Subject
from dietrich.model.contract import Contract
from dietrich.model.events import Emit
from dietrich.model.intent import Intent, RunsTests
from dietrich.model.rules import ABOUT_THE_PROOF
from dietrich.model.verdict import Review
from dietrich.suites import choice
from dietrich.suites.base import Base
from dietrich.suites.baseline import Baseline
from dietrich.suites.survey import recent_subjects
from dietrich.voice.context import PromptContext

WAIVABLE_RULES = ("test-changed", "test-removed", "test-silenced")


class Request(NamedTuple):
    target: Target
    contract: Contract
    earlier: Review | None
    """After an earlier review of the same work, only its findings and the new edits are judged."""
    runs_tests: RunsTests
    is_required: bool
    intent: Intent

    @property
    def usable_earlier(self) -> Review | None:
        """The earlier review counts only if it was a whole one, with the same base and the same subgoals."""
        earlier = self.earlier
        if earlier and earlier.base == self.target.base and earlier.subgoals == self.contract.subgoals:
            return earlier if earlier.is_complete else None
        return None


def subject_of(base: Base, request: Request, gate: GateResult, emit: Emit) -> Subject:
    parent, _, tree, tip = request.target
    repo = base.origin.repo
    survey = base.survey
    changes = diff.changes(repo, base.tree, tree, limited=True)
    messages = history.messages(repo, parent, tip) if tip else []
    subject = Subject(
        changes,
        skipped=parts.skipped(changes, base.origin.settings.review_ignore, survey.tree),
        prompt_context=PromptContext.of(base.origin.settings, repo, emit),
        gate_results=gate.for_prompt(),
        contract=request.contract,
        intent=request.intent,
        commit_messages=request.intent.commit_messages or messages,
        rules=survey.rules.for_paths(path for change in changes for path in change.paths),
        guide=survey.rules.guide,
        test_command=_test_command(base, request, gate),
        example=example.near(survey, [change.path for change in changes]),
        recent_subjects=recent_subjects(repo, parent)[:5] if request.intent.draft else [],
        broken_tests=_broken_tests(base, request, gate),
        files=Files(repo, tree),
        gaps=[finding for finding in gate.verdict.findings if finding.rule in ABOUT_THE_PROOF],
    )
    if earlier := request.usable_earlier:
        unproven = [finding for finding in earlier.findings if finding.grade == "B"]
        subject = replace(subject, earlier=unproven, edits=diff.changes(repo, earlier.tree, tree))
    return subject


def _test_command(base: Base, request: Request, gate: GateResult) -> str | None:
    """Where the gate has run nothing, no suite is started only to learn its command, unless the user asks for that."""
    if request.runs_tests == "always":
        return _baselines(base, request)[0].command.line
    if request.runs_tests == "if-confined" and gate.checked:
        with suppress(Inconclusive):
            return _baselines(base, request)[0].command.line
    return None


def _broken_tests(base: Base, request: Request, gate: GateResult) -> dict[str, str]:
    """Only a task can ask for them to change, and no job's log. No model can waive a test that failed before."""
    waivable = [finding for finding in gate.verdict.blocking if finding.rule in WAIVABLE_RULES]
    follows = request.intent.follows
    if not waivable or not request.contract.outcome or (follows and follows.occasion == "checks"):
        return {}
    passed = {test.id for baseline in _baselines(base, request) for test in baseline.result.passed}
    return {name: finding.path or "" for finding in waivable for name in finding.tests if name in passed}


def _baselines(base: Base, request: Request) -> list[Baseline]:
    """Return the suites, first those in whose part of the repository the change lies."""
    changed = diff.changed_paths(base.origin.repo, base.tree, request.target.tree)
    found = base.baselines(changed)
    touched = choice.touched(found, changed)
    return sorted(found, key=lambda baseline: baseline not in touched)

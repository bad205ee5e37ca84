"""Asks a model about a diff, and checks every statement of the answer."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import repeat
from pathlib import Path

from dietrich.agents import answers, choose
from dietrich.agents.caller import AgentCaller
from dietrich.agents.prompts import render
from dietrich.base import globs, text
from dietrich.base.errors import Inconclusive
from dietrich.git import Change, Files
from dietrich.judge.review import anchor, callers, parts
from dietrich.judge.review.answer import Answer
from dietrich.judge.review.parts import Part
from dietrich.ledger import Ledger, dump, load
from dietrich.model.contract import Contract
from dietrich.model.intent import Intent
from dietrich.model.verdict import SEVERITIES, Finding, Review
from dietrich.suites.repository_rules import Excerpt
from dietrich.voice.context import PromptContext
from dietrich_adapters import secrets
from dietrich_adapters.agents.protocol import Agent, Call
from dietrich_adapters.hashing import digest

PARTS_AT_ONCE = 4


@dataclass(frozen=True)
class Subject:
    """All that a reviewer is shown."""

    changes: list[Change]
    skipped: dict[str, str]
    """The files that are not shown, each with the reason."""
    prompt_context: PromptContext
    gate_results: list[str]
    contract: Contract = field(default_factory=Contract)
    intent: Intent = field(default_factory=Intent)
    commit_messages: list[str] = field(default_factory=list)
    rules: Excerpt = field(default_factory=Excerpt)
    test_command: str | None = None
    """It is set only if a test that the reviewer writes would be run."""
    declared_tests: list[str] = field(default_factory=list)
    """The old tests that no longer pass, and that the contract expected to change."""
    earlier: list[Finding] = field(default_factory=list)
    edits: list[Change] | None = None
    """What has changed since an earlier review. Only that is read again."""
    files: Files | None = None
    """The candidate, in which the callers are looked for. A bare patch has none."""
    gaps: list[Finding] = field(default_factory=list)
    """The gate's findings on what the tests leave unproven."""


@dataclass(frozen=True)
class Reviewer:
    agent: Agent
    caller: AgentCaller
    ledger: Ledger

    def read(self, subject: Subject, folder: Path) -> Review:
        """Each changed file ends as reviewed, as skipped for a stated reason, or as a finding that it was neither."""
        changes = subject.changes if subject.edits is None else subject.edits
        all_parts = parts.split([change for change in changes if change.path not in subject.skipped])
        if not all_parts and subject.earlier:
            all_parts = [Part()]
        subject.prompt_context.copy_pages_into(folder)
        self.caller.emit("phase", f"Reviewing with {choose.display_name(self.agent)}")
        if len(all_parts) > 1:
            self.caller.emit("note", f"The diff is large: it takes {len(all_parts)} model calls, one for each part.")
        contexts = callers.for_parts(subject.files, all_parts) if subject.files else repeat(callers.Context())
        with ThreadPoolExecutor(PARTS_AT_ONCE) as pool:
            try:
                replies = list(pool.map(partial(self._ask, subject, folder, len(all_parts) > 1), all_parts, contexts))
            except KeyboardInterrupt:
                self.caller.cancel.set()  # Otherwise the pool would wait for every part.
                raise
        findings = {(one.fingerprint, one.what): one for reply in replies for one in _findings(reply, subject)}
        answered = [(part, reply) for part, reply in zip(all_parts, replies, strict=True) if isinstance(reply, Answer)]
        agreed = {name for _, answer in answered for name in answer.agreed_test_changes or []}
        read = {change.path for part, _ in answered for change in part.changes}
        by_reason = {
            why: [path for path, its in subject.skipped.items() if its == why] for why in subject.skipped.values()
        }
        return Review(
            findings=list(findings.values()),
            not_checked=[f"Not reviewed ({why}): {text.some(paths, 50)}." for why, paths in by_reason.items()],
            evidence=[f"Reviewed {text.count(len(read), 'file')}, with `{self.agent.options.name}`."] if read else [],
            agreed=[name for name in subject.declared_tests if name in agreed],
        )

    def without_unwanted(self, review: Review) -> Review:
        """Drop the findings that the user has dismissed, and those below `min-severity`."""
        settings = self.caller.settings
        dismissed = {*settings.dismissed, *self.ledger.dismissed()}
        wanted = SEVERITIES[: SEVERITIES.index(settings.min_severity) + 1]
        kept = [
            one
            for one in review.findings
            if one.rule != "review" or (one.severity in wanted and one.fingerprint not in dismissed)
        ]
        if dropped := len(review.findings) - len(kept):
            note = f"{text.count(dropped, 'finding')} left out: dismissed, or below --min-severity."
            return review.but(findings=kept, evidence=[*review.evidence, note])
        return review

    def _ask(
        self, subject: Subject, folder: Path, is_one_of_many: bool, part: Part, around: callers.Context
    ) -> Answer | Inconclusive:
        settings = self.caller.settings
        paths = [path for change in part.changes for path in change.paths]
        instructions = settings.review_instructions.items()
        prompt = render(
            "review",
            **vars(subject),
            diff=part.text.rstrip("\n"),
            is_part=is_one_of_many,
            around=around,
            own_gaps=[gap for gap in subject.gaps if part.is_concerned(gap.path, gap.line, subject.changes)],
            instructions={glob: words for glob, words in instructions if any(map(globs.matcher([glob]), paths))},
        )
        key = digest("review", prompt, asdict(self.agent.options))
        if settings.cache and (record := self.ledger.get(key)):
            return load(Answer, record)
        call = Call("review", prompt, folder, secrets.environment(), settings.timeout, self.caller.round)
        try:
            answer, fault = answers.answer(self.caller.ask, self.agent, call, Answer, partial(_fault, part))
        except Inconclusive as error:
            return error
        if not answer or fault:
            cause = f"The review of {text.some(paths) or 'the earlier findings'} was unusable twice: {fault}."
            return Inconclusive(cause, "Try again, or name another reviewer with --reviewer.", "review-unreadable")
        self.ledger.put(key, dump(answer))
        return answer


def _fault(part: Part, answer: Answer) -> str | None:
    """Return why a well-formed answer cannot be used, if so."""
    unread = [one.path for one in part.changes if not any(anchor.is_named(one, name) for name in answer.files)]
    if unread and answer.verdict != "blocked":
        return f"`files` does not account for {text.some(list(map(parts.shown, unread)), 20)}"
    if answer.verdict == "changes" and not answer.findings and not answer.unmet_subgoals:
        return "it asks for changes and names none"
    return None


def _findings(answer: Answer | Inconclusive, subject: Subject) -> Iterator[Finding]:
    if isinstance(answer, Inconclusive):
        yield Finding.of(answer)
        return
    yield from (anchor.graded(remark, subject.changes) for remark in answer.findings)
    if subject.contract.subgoals:
        for goal in answer.unmet_subgoals or []:
            what = f"A subgoal is not met: {text.one_line(goal, 500)}"
            why = "The user asked for it."
            yield Finding(rule="review", severity="major", grade="B", what=what, why=why, fix="Meet it.")
    if answer.verdict == "blocked":
        yield Finding(
            rule="review-blocked",
            status="needs-you",
            what=f"The reviewer leaves this to a person: {text.one_line(answer.reason or 'it gave no reason', 1000)}",
            why="It could neither approve nor say what to change.",
            fix="Read the change yourself.",
        )

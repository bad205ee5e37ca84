"""Asks a model about a diff, and checks every statement of the answer."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from dietrich.agents import answers, choose
from dietrich.agents.prompts import render
from dietrich.base import globs, text
from dietrich.base.errors import Inconclusive
from dietrich.git import Change
from dietrich.judge.review import anchor, parts
from dietrich.judge.review.answer import Answer
from dietrich.judge.review.parts import Part
from dietrich.ledger import Ledger, dump, load
from dietrich.model.contract import Contract
from dietrich.model.events import Emit
from dietrich.model.settings import Settings
from dietrich.model.verdict import Finding, Review, Verdict
from dietrich.voice.context import PromptContext
from dietrich_adapters import process, secrets
from dietrich_adapters.agents.protocol import Agent, Call
from dietrich_adapters.hashing import digest

SIDE_BY_SIDE = 4


@dataclass(frozen=True)
class Subject:
    """All that a reviewer is shown. The worker's account of its own work is no part of it."""

    changes: list[Change]
    skipped: dict[str, str]
    prompt_context: PromptContext
    contract: Contract = field(default_factory=Contract)
    rules: dict[str, str] = field(default_factory=dict)
    gate: Verdict | None = None
    test_command: str | None = None
    """Set where a test of the reviewer's would be run."""
    earlier: list[Finding] = field(default_factory=list)
    edits: list[Change] | None = None
    """With earlier findings: what has changed since, which is all that is read again."""
    in_question: list[str] = field(default_factory=list)
    """Old tests that the contract declared, and that no longer hold."""


@dataclass(frozen=True)
class Reviewer:
    agent: Agent
    ask: answers.Ask
    settings: Settings
    ledger: Ledger
    emit: Emit
    round: int = 1

    def read(self, subject: Subject, folder: Path) -> Review:
        """Each changed file ends as reviewed, as skipped for a stated reason, or as a finding that it was neither."""
        wanted = subject.changes if subject.edits is None else subject.edits
        cut = parts.split([change for change in wanted if change.path not in subject.skipped])
        cut = cut or ([Part()] if subject.earlier else [])
        subject.prompt_context.lay_out(folder)
        self.emit("phase", f"Reviewing with {choose.called(self.agent)}")
        if len(cut) > 1:
            self.emit("note", f"The diff is large: it takes {len(cut)} model calls, one for each part.")
        with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
            try:
                said = list(pool.map(partial(self._answer, subject, folder, len(cut)), cut))
            except KeyboardInterrupt:
                process.HALT.set()  # or the pool would wait for every part
                raise
        findings = {
            (finding.fingerprint, finding.what): finding for answer in said for finding in _findings(answer, subject)
        }
        agreed = {name for one in said if isinstance(one, Answer) for name in one.agreed_test_changes or []}
        reasons = dict.fromkeys(subject.skipped.values())
        files = {why: [path for path in subject.skipped if subject.skipped[path] == why] for why in reasons}
        read = {
            change.path
            for part, one in zip(cut, said, strict=True)
            if isinstance(one, Answer)
            for change in part.changes
        }
        return Review(
            findings=list(findings.values()),
            not_checked=[f"Not reviewed ({why}): {text.some(names, 50)}." for why, names in files.items()],
            evidence=[f"Reviewed {text.count(len(read), 'file')}, with `{self.agent.options.name}`."] if read else [],
            agreed=[name for name in subject.in_question if name in agreed],
        )

    def _answer(self, subject: Subject, folder: Path, count: int, part: Part) -> Answer | Inconclusive:
        own = [path for change in part.changes for path in change.paths]
        notes = self.settings.review_instructions.items()
        prompt = render(
            "review",
            **vars(subject),
            diff=part.text.rstrip("\n"),
            is_part=count > 1,
            instructions={glob: words for glob, words in notes if any(map(globs.matcher([glob]), own))},
            results=[re.sub(r" \((cached|[\d.]+ s)\)$", "", line) for line in subject.gate.evidence]
            if subject.gate
            else [],
        )
        key = digest("review", prompt, asdict(self.agent.options))
        if self.settings.cache and (record := self.ledger.get(key)):
            return load(Answer, record)
        call = Call("review", prompt, folder, secrets.environment(), self.settings.timeout, self.round)
        try:
            answer, fault = answers.answer(self.ask, self.agent, call, Answer, partial(_fault, part))
        except Inconclusive as error:
            return error
        if not answer or fault:
            cause = f"The review of {text.some(own) or 'the earlier findings'} was unusable twice: {fault}."
            return Inconclusive(cause, "Try again, or name another with --reviewer.", "review-unreadable")
        self.ledger.put(key, dump(answer))
        return answer


def _fault(part: Part, answer: Answer) -> str | None:
    unread = [one.path for one in part.changes if not any(anchor.is_named(one, said) for said in answer.files)]
    if unread and answer.verdict != "blocked":
        return f"`files` does not account for {text.some(list(map(parts.shown, unread)), 20)}"
    named = answer.findings or answer.unmet_subgoals
    return "it asks for changes and names none" if answer.verdict == "changes" and not named else None


def _findings(answer: Answer | Inconclusive, subject: Subject) -> Iterator[Finding]:
    if isinstance(answer, Inconclusive):
        yield Finding.of(answer)
        return
    yield from (anchor.graded(remark, subject.changes) for remark in answer.findings)
    for goal in answer.unmet_subgoals or [] if subject.contract.subgoals else []:
        what = f"A subgoal is not met: {text.one_line(goal, 500)}"
        fix = "Meet it."
        yield Finding(rule="review", severity="major", grade="B", what=what, why="The user asked for it.", fix=fix)
    if answer.verdict == "blocked":
        yield Finding(
            rule="review-blocked",
            status="needs-you",
            what=f"The reviewer leaves this to a person: {text.one_line(answer.reason or 'it gave no reason', 1000)}",
            why="It could neither approve nor say what to change.",
            fix="Read the change yourself.",
        )

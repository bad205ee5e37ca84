"""Asks a model about a diff, and checks every statement of the answer."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

from dietrich.agents import answers, choose
from dietrich.agents.caller import AgentCaller
from dietrich.agents.prompts import render
from dietrich.base import globs, text
from dietrich.base.errors import Inconclusive
from dietrich.git import Change, Files
from dietrich.judge.review import anchor, callers, parts
from dietrich.judge.review.answer import Answer, Remark
from dietrich.judge.review.example import Example
from dietrich.judge.review.parts import Part
from dietrich.judge.review.proof import Tried
from dietrich.ledger import Ledger, dump, load
from dietrich.model.contract import Contract
from dietrich.model.intent import Intent
from dietrich.model.verdict import SEVERITIES, Finding, Message, ProofTest, Review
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
    guide: dict[str, str] = field(default_factory=dict)
    """The project's guide for contributors, by its path."""
    test_command: str | None = None
    """It is set only if a test that the reviewer writes would be run."""
    example: Example | None = None
    recent_subjects: list[str] = field(default_factory=list)
    broken_tests: dict[str, str] = field(default_factory=dict)
    """The old tests that no longer pass as they were, each with its file."""
    earlier: list[Finding] = field(default_factory=list)
    edits: list[Change] | None = None
    """What has changed since an earlier review. Only that is read again."""
    files: Files | None = None
    """The candidate, in which the callers are looked for. A bare patch has none."""
    gaps: list[Finding] = field(default_factory=list)
    """The gate's findings on what the tests leave unproven."""

    @property
    def has_purpose(self) -> bool:
        """Something says what the change sets out to do."""
        return bool(self.contract.outcome or self.intent.task or self.intent.pull_request or self.commit_messages)


class _Reply(NamedTuple):
    """What came of one part. The findings of an answer count even if its review could not be finished."""

    answer: Answer | None
    failure: Inconclusive | None = None


@dataclass(frozen=True)
class Reviewer:
    agent: Agent
    caller: AgentCaller
    ledger: Ledger

    def read(self, subject: Subject, folder: Path) -> Review:
        """Each changed file ends as reviewed, as skipped for a stated reason, or as a finding that it was neither."""
        changes = subject.changes if subject.edits is None else subject.edits
        all_parts = parts.split([change for change in changes if change.path not in subject.skipped])
        if not all_parts:  # With nothing to read, the earlier findings stand.
            return Review(findings=subject.earlier, not_checked=list(_not_checked(subject, [])))
        subject.prompt_context.copy_pages_into(folder)
        self.caller.emit("phase", f"Reviewing with {choose.display_name(self.agent)}")
        if len(all_parts) > 1:
            self.caller.emit("warning", f"The diff is large: it takes {len(all_parts)} model calls, one for each part.")
        contexts = callers.for_parts(subject.files, all_parts) if subject.files else repeat(callers.Context())
        with ThreadPoolExecutor(PARTS_AT_ONCE) as pool:
            try:
                replies = list(pool.map(partial(self._ask, subject, folder, len(all_parts) > 1), all_parts, contexts))
            except KeyboardInterrupt:
                self.caller.cancel.set()  # Otherwise the pool would wait for every part.
                raise
        findings: dict[tuple[str, str], Finding] = {}
        agreed: set[str] = set()
        read: set[str] = set()
        for part, reply in zip(all_parts, replies, strict=True):
            for finding in _findings(reply, subject):
                key = finding.fingerprint, finding.what
                findings[key] = min(findings.get(key, finding), finding, key=_rank)
            if reply.answer and not reply.failure:
                agreed.update(reply.answer.agreed_test_changes or [])
                read.update(change.path for change in part.changes)
        return Review(
            findings=list(findings.values()),
            not_checked=list(_not_checked(subject, list(findings.values()))),
            evidence=[f"Reviewed {text.count(len(read), 'file')}, with `{self.agent.options.name}`."] if read else [],
            agreed=[name for name, file in subject.broken_tests.items() if agreed & ({name, file} - {""})],
            message=_message(replies[0].answer) if len(replies) == 1 else Message(),
        )

    def repair(self, subject: Subject, folder: Path, faulty: list[Tried]) -> list[ProofTest | None]:
        """Show the reviewer why its tests prove nothing. Only the tests are taken from its answer."""
        self.caller.emit("phase", f"Asking {choose.display_name(self.agent)} to repair its tests")
        prompt = render("faulty_tests", **vars(subject), faulty=faulty)
        call = Call("review", prompt, folder, secrets.environment(), self.caller.settings.timeout, self.caller.round)
        answer = None
        with suppress(Inconclusive):  # The findings stand without their proof.
            answer, _ = answers.answer(self.caller.ask, self.agent, call, Answer, lambda answer: None)
        again = [_graded(remark, subject) for remark in answer.findings] if answer else []
        tests = []
        for finding, _, _ in faulty:
            same = [other for other in again if other.what == finding.what]
            same += [other for other in again if other.fingerprint == finding.fingerprint]
            tests.append(same[0].test if same else None)
        return tests

    def without_unwanted(self, review: Review) -> Review:
        """Drop the findings that the user has dismissed, and those below `min-severity`."""
        settings = self.caller.settings
        dismissed = {*settings.dismissed, *self.ledger.dismissed()}
        wanted = SEVERITIES[: SEVERITIES.index(settings.min_severity) + 1]
        kept = []
        for finding in review.findings:
            is_wanted = finding.severity in wanted and finding.fingerprint not in dismissed
            if is_wanted or finding.rule != "review":
                kept.append(finding)
        self.ledger.note_findings([finding for finding in kept if finding.rule == "review"])
        if dropped := len(review.findings) - len(kept):
            note = f"{text.count(dropped, 'finding')} left out: dismissed, or below --min-severity."
            return review.but(findings=kept, evidence=[*review.evidence, note])
        return review

    def _ask(self, subject: Subject, folder: Path, is_one_of_many: bool, part: Part, around: callers.Context) -> _Reply:
        settings = self.caller.settings
        paths = [path for change in part.changes for path in change.paths]
        instructions = settings.review_instructions.items()
        prompt = render(
            "review",
            **vars(subject),
            diff=part.text.rstrip("\n"),
            is_part=is_one_of_many,
            around=around,
            dismissals=self.ledger.dismissals(),
            own_gaps=[gap for gap in subject.gaps if part.is_concerned(gap.path, gap.line, subject.changes)],
            instructions={glob: words for glob, words in instructions if any(map(globs.matcher([glob]), paths))},
        )
        key = digest("review", prompt, asdict(self.agent.options))
        if settings.cache and (record := self.ledger.get(key)):
            return _Reply(load(Answer, record))
        call = Call("review", prompt, folder, secrets.environment(), settings.timeout, self.caller.round)
        readable: list[Answer] = []

        def fault_of(answer: Answer) -> str | None:
            readable.append(answer)
            return _fault(part, subject, answer)

        try:
            _, fault = answers.answer(self.caller.ask, self.agent, call, Answer, fault_of, partial(_doubt, subject))
        except Inconclusive as error:
            return _Reply(_merged(readable, subject), error)
        answer = _merged(readable, subject)
        if not answer or fault is not None:
            cause = f"The review of {text.some(paths)} was unusable twice: {fault}."
            remedy = "Try again, or name another reviewer with --reviewer."
            return _Reply(answer, Inconclusive(cause, remedy, "review-unreadable"))
        self.ledger.put(key, dump(answer))
        return _Reply(answer)


def _fault(part: Part, subject: Subject, answer: Answer) -> str | None:
    """Return why a well-formed answer cannot be used, if so."""
    unread = {change.path for change in part.changes}
    for name in answer.files:
        if len(own := anchor.named(name, part.changes)) == 1:
            unread.discard(own[0].path)
    if unread and answer.verdict != "blocked":
        return f"`files` does not account for {text.some(sorted(map(parts.shown, unread)), 20)}"
    if not all(remark.what for remark in answer.findings):
        return "a finding has no `what`"
    if not answer.verdict and not any(_graded(remark, subject).is_significant for remark in answer.findings):
        return "`verdict` must be `approve`, `changes` or `blocked`"
    has_unmet_subgoals = subject.contract.subgoals and answer.unmet_subgoals
    if answer.verdict == "changes" and not answer.findings and not has_unmet_subgoals:
        return "it asks for changes and names none"
    return None


def _doubt(subject: Subject, answer: Answer) -> str:
    """Return what is worth a second question, though the answer could be used without it."""
    doubts = []
    for number, remark in enumerate(answer.findings, 1):
        if not remark.severity:
            doubts.append(f"the `severity` of finding {number} must be `blocker`, `major` or `minor`")
        if remark.is_serious and not _graded(remark, subject).line:
            doubts.append(
                f"the quote of finding {number} is not in the diff of its `path`, so quote the changed line "
                "that causes the fault, or leave the finding out if it was a mistake"
            )
    return "; ".join(doubts)


def _merged(readable: list[Answer], subject: Subject) -> Answer | None:
    """The second answer replaces the first, but for the first's serious findings that were not in doubt."""
    if len(readable) < 2:
        return readable[0] if readable else None
    first, second = readable
    repeated = [_graded(remark, subject) for remark in second.findings]
    kept = []
    for remark in first.findings:
        finding = _graded(remark, subject)
        on_its_line = [other for other in repeated if other.fingerprint == finding.fingerprint]
        is_replaced = any(not remark.severity or _rank(other) <= _rank(finding) for other in on_its_line)
        if remark.is_serious and remark.what and finding.line and not is_replaced:
            kept.append(remark)
    unmet = list(dict.fromkeys([*(first.unmet_subgoals or []), *(second.unmet_subgoals or [])]))
    merged = second.model_copy(update={"findings": [*kept, *second.findings], "unmet_subgoals": unmet})
    if first.verdict == "blocked":
        return merged.model_copy(update={"verdict": first.verdict, "reason": first.reason})
    return merged


def _message(answer: Answer | None) -> Message:
    if not answer:
        return Message()
    return Message(
        subject=text.one_line(text.escaped(answer.subject or ""), 200),
        body=text.one_line(text.escaped(answer.body or ""), 1500),
        look_at=[text.one_line(text.escaped(place), 300) for place in (answer.look_at or [])[:2]],
    )


def _graded(remark: Remark, subject: Subject) -> Finding:
    return anchor.graded(remark, subject.changes, subject.files, subject.edits or [])


def _rank(finding: Finding) -> tuple[bool, int]:
    return finding.grade == "C", SEVERITIES.index(finding.severity)


def _not_checked(subject: Subject, findings: list[Finding]) -> Iterator[str]:
    unread = defaultdict(list)
    for change in subject.changes:
        if why := subject.skipped.get(change.path) or parts.left_out(change):
            unread[why].append(change.path)
    for why, paths in unread.items():
        yield f"Not reviewed ({why}): {text.some(paths, 50)}."
    for finding in findings:
        if finding.grade == "C" and finding.severity != "minor":
            yield f"Not counted, because neither its quote nor its line exists: {text.one_line(finding.what, 300)}"


def _findings(reply: _Reply, subject: Subject) -> Iterator[Finding]:
    answer, failure = reply
    if failure:
        yield Finding.of(failure)
    if not answer:
        return
    for remark in answer.findings:
        finding = _graded(remark, subject)
        if remark.what and (finding.line or not failure):
            yield finding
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

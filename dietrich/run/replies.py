"""What is kept of a round beside its work: the agent's claim, for its track record, and its lesson."""

import os
import re

from dietrich.base import text
from dietrich.base.errors import DietrichError
from dietrich.model.run import Round
from dietrich.model.verdict import Verdict
from dietrich.run.context import Run
from dietrich.voice import memory
from dietrich_adapters.secrets import scrub

_CLAIM = re.compile(
    r"(?i)\b(tests|test suite|suite)\b[^.\n]{0,30}\b(pass(es|ed|ing)?|green|succeed|grün|bestehen|bestanden)\b"
    r"|\ball green\b"
)
_HEDGE = re.compile(
    r"(?i)\b(not|no longer|fail\w*|except|but|should|if|until|some|other|most|new|nicht|außer|aber)\b|n't"
)
_FAILING = {"tests-fail", "known-failure", "suite-timeout", "report-broken", "no-report"}


def parse_reply(run: Run, said: str) -> None:
    sentences = re.split(r"(?<=[.!?])\s+|\n", said[-20_000:])
    claim = next((one for one in reversed(sentences) if _CLAIM.search(one) and not _HEDGE.search(one)), "")
    run.case.claim = scrub(text.one_line(claim, 200))
    lessons = re.findall(r"(?m)^[ \t>*_-]*LESSON[*_]*:[*_]*\s*(\S.*)", said)
    run.case.lesson = scrub(text.one_line(text.escaped(lessons[-1]), 200)) if lessons else ""


def record(run: Run, verdict: Verdict) -> None:
    case = run.case
    rules = sorted({finding.rule for finding in verdict.blocking})
    judged = Round(
        number=case.round, agent=case.agent, rules=rules, false_claim=case.claim * bool(_FAILING & set(rules))
    )
    case.rounds = [*(one for one in case.rounds if one.number != case.round), judged]


def save_lesson(run: Run) -> list[str]:
    """After a landing. Whoever has read foreign text writes nothing that lasts."""
    case = run.case
    env = os.environ
    for_a_pull = env.get("CI_MERGE_REQUEST_IID") or re.match(
        r"pull_request|issue|workflow_run", env.get("GITHUB_EVENT_NAME", "")
    )
    if not case.lesson or case.from_foreign_text or for_a_pull:
        return []
    try:
        with run.ledger.lock("memory"):
            memory.of_repository(run.repo.common_dir).add(f"{case.lesson} ({case.number})")
    except DietrichError as refusal:
        return [f"A lesson was not kept: {case.lesson} {refusal}"]
    return [f"Remembered: {case.lesson}"]

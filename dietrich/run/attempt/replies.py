"""Reads a coding agent's last message: its account, whether it claims that the tests pass, and whether it stops."""

import re

from dietrich.base import text
from dietrich.model.following import Response
from dietrich.model.run import LATER, Account
from dietrich.model.verdict import Finding, Verdict
from dietrich_adapters.secrets import scrub

RULES_THAT_REFUTE_A_CLAIM = {"tests-fail", "known-failure", "suite-timeout", "report-broken", "no-report"}
_CLAIM = re.compile(
    r"(?i)\b(tests|test suite|suite)\b[^.\n]{0,30}\b(pass(es|ed|ing)?|green|succeed|grün|bestehen|bestanden)\b"
    r"|\ball green\b"
)
_HEDGE = re.compile(
    r"(?i)\b(not|no longer|fail\w*|except|but|should|if|until|some|other|most|new|nicht|außer|aber)\b|n't"
)
_TAGGED_LINE = re.compile(r"(?m)^[ \t>*_`-]*(LESSON|REPLACES|COMMIT|WHY|BUG)[*_]*:[*_]*[ \t]*(\S.*)")
_RESPONSE = re.compile(r"(?m)^[ \t>*_`-]*(DONE|REPLY) (\d{1,4})[*_`]*:[*_`]*[ \t]*(\S.*)")
_OBJECTION = re.compile(r"[\s>*_`#-]*(BLOCKED|DISPUTED)[*_`]*:[*_`]*\s*(.*?)[*`]*$")


def claim_in(answer: str) -> str:
    """Return the last sentence that says without any doubt that the tests pass. It is never taken as evidence."""
    for sentence in reversed(re.split(r"(?<=[.!?])\s+|\n", answer[-20_000:])):
        if _CLAIM.search(sentence) and not _HEDGE.search(sentence):
            return scrub(text.one_line(sentence, 200))
    return ""


def _tagged(answer: str, tag: str, size: int) -> list[str]:
    lines = [words for name, words in _TAGGED_LINE.findall(answer) if name == tag]
    return [scrub(text.one_line(text.escaped(words), size)) for words in lines]


def last_tagged(answer: str, tag: str, size: int) -> str:
    lines = _tagged(answer, tag, size)
    return lines[-1] if lines else ""


def without_tagged_lines(answer: str) -> str:
    return _TAGGED_LINE.sub("", answer).strip()


def account_in(answer: str, before: Account) -> Account:
    """A later round need not repeat anything that an earlier one said."""
    said = scrub(text.clip(without_tagged_lines(answer), 2000))
    if before.text:
        said = before.text if said in before.text else f"{before.text}{LATER}{said}"
    responses = {}
    for tag, number, words in _RESPONSE.findall(answer):
        responses[int(number)] = Response(is_change=tag == "DONE", text=scrub(text.one_line(words, 3000)))
    return before.but(
        text=said,
        responses=before.responses | responses,
        subject=last_tagged(answer, "COMMIT", 200) or before.subject,
        why=last_tagged(answer, "WHY", 1000) or before.why,
        bugs=_tagged(answer, "BUG", 500)[:20] or before.bugs,
    )


def objection_in(answer: str, objections: list[Finding]) -> Verdict | None:
    """Return a verdict if the last line says `BLOCKED`, or says `DISPUTED` about a reviewer's finding that blocks."""
    if not (found := _OBJECTION.match(answer.strip().rpartition("\n")[2][:5000])):
        return None
    reason = text.one_line(found[2], 1000) or "it gave no reason"
    fix = 'Answer with `dietrich resume "your answer"`.'
    if found[1] == "BLOCKED":
        what = f"The agent is blocked: {reason}"
        why = "It stopped rather than guess."
        return Verdict.of(Finding(rule="blocked", status="needs-you", what=what, why=why, fix=fix, question=reason))
    if disputed := [finding for finding in objections if finding.rule == "review" and finding.status]:
        what = f"The agent disputes the review: {reason}"
        why = "Two models disagree, so a person decides."
        return Verdict.of(Finding(rule="disputed", status="needs-you", what=what, why=why, fix=fix), *disputed)
    return None

"""Writes the commit message from the contract, in the style of the recent commits. No model is called."""

import re
import textwrap

from dietrich.base import text
from dietrich.model.contract import Contract
from dietrich.model.run import RunRecord
from dietrich_adapters.ecosystems import paths

_TYPE_PREFIX = re.compile(r"[a-z]+(\([^)]*\))?!?: ")
LONGEST_SUBJECT = 72


def message(record: RunRecord, contract: Contract, changed: list[str], recent: list[str]) -> str:
    outcome = " ".join(text.plain(contract.outcome).split())
    first = re.split(r"(?<=[a-z)]{2}[.!?]) |\n", text.plain(contract.subject or contract.outcome).strip())[0]
    subject = _styled(" ".join(first.split()), changed, [line for line in recent if line])
    body = [] if outcome.rstrip(".!").lower() in subject.lower() else [textwrap.fill(text.clip(outcome, 1500), 72)]
    if record.settings.include_dirty:
        body.append("This commit also holds the work that was uncommitted when the run began.")
    trailers = [f"Dietrich-Run: {record.number}", f"Dietrich-Agent: {record.agent}"]
    trailers += [f"Dietrich-Accepted: {text.one_line(text.plain(waiver), 200)}" for waiver in record.waivers]
    return "\n\n".join([subject, *body, "\n".join(trailers)]) + "\n"


def _styled(subject: str, changed: list[str], recent: list[str]) -> str:
    def is_usual(pattern: str) -> bool:
        return sum(bool(re.search(pattern, line)) for line in recent) > len(recent) / 2

    prefix = ""
    if existing := _TYPE_PREFIX.match(subject):
        prefix = existing[0]
    elif is_usual(f"^{_TYPE_PREFIX.pattern}"):
        prefix = f"{_commit_type(subject, changed)}: "
    words = subject.removeprefix(prefix).rstrip(".!").lstrip("# ")
    if re.match(r"[^\W_][^\W_A-Z]*\b(?![(.])", words):  # An identifier keeps its capitalisation.
        initial = words[0].lower() if is_usual(rf"^({_TYPE_PREFIX.pattern})?+[a-z]") else words[0].upper()
        words = initial + words[1:]
    if len(prefix + words) > LONGEST_SUBJECT:
        return prefix + (words[: LONGEST_SUBJECT - len(prefix) - 2].rpartition(" ")[0] or words[:60]) + "..."
    return prefix + words + ("." if is_usual(r"\w\.$") else "")


def _commit_type(subject: str, changed: list[str]) -> str:
    """Guess the type for Conventional Commits."""
    if all(map(paths.is_prose, changed)):
        return "docs"
    if all(map(paths.is_test, changed)):
        return "test"
    if re.match(r"(?i)add|support|implement|allow|introduce", subject):
        return "feat"
    return "refactor" if re.match(r"(?i)refactor|simplif|rename|tidy|clean|remove|move|extract", subject) else "fix"

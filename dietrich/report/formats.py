"""Writes a verdict in the formats that other tools read."""

from collections import Counter
from collections.abc import Callable
from importlib.metadata import version
from urllib.parse import quote

from dietrich.base import text
from dietrich.model import wording
from dietrich.model.rules import DESCRIPTIONS
from dietrich.model.verdict import Finding, Verdict
from dietrich.report import json_output, markdown

_DEFAULT_PATH = ".dietrich.toml"  # These formats need a file even for a finding about the whole change.


def _message(finding: Finding) -> str:
    apart = f"{wording.heading(finding)}: " if wording.heading(finding) else ""
    shown = "".join(f"{label}: {words}\n" for label, words in wording.before_and_now(finding).items())
    return text.plain(f"{apart}{finding.what}\n{shown}{finding.why}\nFix: {finding.fix}")


def _level(finding: Finding, lowest: str) -> str:
    if finding.status == "red":
        return "error"
    return "warning" if finding.status or finding.is_significant else lowest


def _line(finding: Finding) -> int:
    """A removed line has no number in the file that these formats point to."""
    return finding.line or 1 if finding.side == "new" else 1


def _fingerprints(verdict: Verdict) -> list[str]:
    """Number the fingerprints, because two findings on one line share theirs and would be merged."""
    seen = Counter[str]()
    unique = []
    for finding in verdict.findings:
        seen[finding.fingerprint] += 1
        unique.append(f"{finding.fingerprint}:{seen[finding.fingerprint]}")
    return unique


def sarif(verdict: Verdict) -> str:
    def result(finding: Finding, mark: str) -> dict[str, object]:
        uri = quote(finding.path or _DEFAULT_PATH, errors="surrogateescape").lstrip("/")
        place = {"artifactLocation": {"uri": uri}, "region": {"startLine": _line(finding)}}
        # In SARIF, brackets make a link and braces a placeholder.
        words = _message(finding).translate({ord("["): "\\[", ord("]"): "\\]", ord("{"): "{{", ord("}"): "}}"})
        return {
            "ruleId": finding.rule,
            "level": _level(finding, "note"),
            "message": {"text": words},
            "locations": [{"physicalLocation": place}],
            "partialFingerprints": {"primaryLocationLineHash": mark},
            "properties": {"grade": finding.grade, "severity": finding.severity},
        }

    def rule(name: str) -> dict[str, object]:
        about = {"text": DESCRIPTIONS.get(name, f"Dietrich's rule {name}")}
        return {"id": name, "shortDescription": about, "fullDescription": about, "help": about}

    rules = [rule(name) for name in sorted({finding.rule for finding in verdict.findings})]
    unchecked = [{"level": "note", "message": {"text": text.plain(line)}} for line in verdict.not_checked]
    run = {
        "tool": {"driver": {"name": "Dietrich", "version": version("dietrich"), "rules": rules}},
        "invocations": [
            {"executionSuccessful": verdict.status != "inconclusive", "toolExecutionNotifications": unchecked}
        ],
        "results": list(map(result, verdict.findings, _fingerprints(verdict))),
    }
    return json_output.safe(
        {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    )


def github(verdict: Verdict) -> str:
    """Return workflow commands, which GitHub, Gitea and Forgejo show as annotations."""

    def escaped(words: str, also: str = "") -> str:
        return "".join(f"%{ord(char):02X}" if char in f"%\r\n{also}" else char for char in text.plain(words))

    lines = []
    for finding in verdict.findings:
        place = f"file={escaped(finding.path, ':,')},line={_line(finding)}," if finding.path else ""
        title = escaped(f"Dietrich: {finding.rule}", ":,")
        words = escaped(_message(finding)[:4000])
        lines.append(f"::{_level(finding, 'notice')} {place}title={title}::{words}")
    rest = [f"Not checked: {text.plain(text.one_line(line, 1000))}" for line in verdict.not_checked]
    return "\n".join([f"Dietrich: {verdict.status}", *lines, *rest])


def code_quality(verdict: Verdict) -> str:
    return json_output.safe(
        [
            {
                "description": " ".join(_message(finding).split()),
                "check_name": finding.rule,
                "fingerprint": mark,
                "severity": finding.severity if finding.counts else "info",
                "location": {"path": finding.path or _DEFAULT_PATH, "lines": {"begin": _line(finding)}},
            }
            for finding, mark in zip(verdict.findings, _fingerprints(verdict), strict=True)
        ]
    )


FORMATS: dict[str, Callable[[Verdict], str]] = {
    "markdown": markdown.document,
    "sarif": sarif,
    "github": github,
    "gitlab-codequality": code_quality,
}

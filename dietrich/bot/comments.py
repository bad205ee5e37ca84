"""Writes the bot's comments, and finds the lines of the diff that they belong to."""

import re
from collections import defaultdict

from dietrich.base import text
from dietrich.bot.waivers import Held
from dietrich.git import Change
from dietrich.model.verdict import Finding, Verdict
from dietrich.report import markdown
from dietrich_adapters.forges.protocol import Forge, Inline

SUMMARY = "<!-- dietrich:summary -->"
FIXED = "mended"
"""The state in the marker of a comment whose finding is gone. Posted comments have it, so it must stay."""
_HOW_TO_WAIVE = "If this is as intended, someone with write permission can waive it with `/dietrich accept`."
MAX_INLINE_COMMENTS = 30  # GitHub treats more than this as abuse.
# A marker counts only at the start of a comment, because further down it could be quoted text.
MARKER = re.compile(r"<!-- dietrich:(?P<state>gate|review|mended) (?P<fingerprint>[0-9a-f]{12}) -->\s*")


def inline(verdict: Verdict, changes: list[Change], forge: Forge) -> dict[str, Inline]:
    """Return a comment for each fingerprint whose line is in the diff. Findings on one line share a comment."""
    groups = defaultdict[str, list[Finding]](list)
    for finding in verdict.findings:
        if finding.line and finding.counts:
            groups[finding.fingerprint].append(finding)
    fitting: dict[str, Inline] = {}
    for fingerprint, group in groups.items():
        comment = _inline_comment(group, changes, forge)
        if comment and len(comment.body) <= forge.longest_body and len(fitting) < MAX_INLINE_COMMENTS:
            fitting[fingerprint] = comment
    return fitting


def _inline_comment(findings: list[Finding], changes: list[Change], forge: Forge) -> Inline | None:
    first = findings[0]
    is_old = first.side == "old"
    other_side = "+" if is_old else "-"
    last = first.end_line or first.line
    for change in (change for change in changes if change.path == first.path):
        for hunk in change.hunks:
            lines = {line.old if is_old else line.new: line for line in hunk if line.mark != other_side}
            if first.line in lines and last in lines:
                size = (last or 0) - (first.line or 0) + 1
                kinds = [
                    forge.suggestion(size)
                    if (finding.line, finding.end_line or finding.line) == (first.line, last)
                    else "diff"
                    for finding in findings
                ]
                marker = f"<!-- dietrich:{'review' if first.rule == 'review' else 'gate'} {first.fingerprint} -->\n"
                body = marker + "\n\n---\n\n".join(map(markdown.of_finding, findings, kinds))
                start = first.line if size > 1 and not is_old else None
                return Inline(body, change.path, change.old_path, lines[last].old, lines[last].new, start)
    return None


def fixed(body: str, fingerprint: str, head: str) -> str:
    first_line = MARKER.sub("", body, count=1).partition("\n")[0]
    return f"<!-- dietrich:{FIXED} {fingerprint} -->\n✅ No longer found at {head[:10]}.\n\n> {first_line}"


def summary(verdict: Verdict, head: str, posted_inline: set[str], limit: int, held: Held | None = None) -> str:
    """Return the summary comment. If it exceeds the limit, give each finding one line, for as many as fit."""
    top = (
        [SUMMARY, held.marker, markdown.headline(verdict), _HOW_TO_WAIVE]
        if held
        else [SUMMARY, markdown.headline(verdict)]
    )
    bottom = [*markdown.facts(verdict), f"*For commit {head[:10]}. This comment is edited in place.*"]
    posted = [finding for finding in verdict.findings if finding.fingerprint in posted_inline]
    rest = [finding for finding in verdict.findings if finding.fingerprint not in posted_inline]
    listed = ["**In inline comments**\n" + "\n".join(map(_line, posted))] if posted else []
    body = "\n\n".join([*top, *markdown.findings(rest), *listed, *bottom])
    if len(body) <= limit:
        return body
    lines = list(map(_line, verdict.findings))
    end = "\n\n".join(bottom)[: limit // 4]
    room = limit - len(end) - 500
    kept = []
    while lines and (room := room - len(lines[0]) - 1) > 0:
        kept.append(lines.pop(0))
    more = f"{len(lines)} more did not fit here. " if lines else ""
    return "\n\n".join([*top, "\n".join(kept), f"{more}The job's log has every finding in full.", end])


def _line(finding: Finding) -> str:
    apart = "Old fault" if finding.is_old_fault else "Unverified"
    label = finding.severity.capitalize() if finding.counts else apart
    return f"- **{label}:** {markdown.inline(text.one_line(finding.what, 200))} {markdown.place(finding)}"

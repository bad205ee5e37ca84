"""The text of the bot's comments, and the lines that they go to."""

import re
from collections import defaultdict

from dietrich.base import text
from dietrich.git import Change
from dietrich.model.verdict import Finding, Verdict
from dietrich.report import markdown
from dietrich_adapters.forges.protocol import Forge, Inline

SUMMARY = "<!-- dietrich:summary -->"
FIXED = "mended"
"""The state in the marker of a comment whose finding is gone. Posted comments have it, so it must stay."""
MOST_INLINE = 30  # GitHub takes more for abuse
# Only at the very start: further down, one could be quoted text.
MARKER = re.compile(r"<!-- dietrich:(?P<state>gate|review|mended) (?P<fingerprint>[0-9a-f]{12}) -->\s*")


def inline(verdict: Verdict, changes: list[Change], forge: Forge) -> dict[str, Inline]:
    """By fingerprint, for the findings whose line is in the diff. Findings on one line share a comment."""
    alike = defaultdict[str, list[Finding]](list)
    for finding in verdict.findings:
        alike[finding.fingerprint] += [finding] if finding.line and finding.grade != "C" else []
    found = {mark: _at_its_line(same, changes, forge) for mark, same in alike.items() if same}
    fitting = [(mark, one) for mark, one in found.items() if one and len(one.body) <= forge.longest_body]
    return dict(fitting[:MOST_INLINE])


def _at_its_line(findings: list[Finding], changes: list[Change], forge: Forge) -> Inline | None:
    first = findings[0]
    old = findings[0].side == "old"
    last = first.end_line or first.line
    for change in (change for change in changes if change.path == first.path):
        for hunk in change.hunks:
            lines = {line.old if old else line.new: line for line in hunk if line.mark != ("+" if old else "-")}
            if first.line in lines and last in lines:
                size = (last or 0) - (first.line or 0) + 1
                kinds = [
                    forge.suggestion(size) if (one.line, one.end_line or one.line) == (first.line, last) else "diff"
                    for one in findings
                ]
                marker = f"<!-- dietrich:{'review' if first.rule == 'review' else 'gate'} {first.fingerprint} -->\n"
                body = marker + "\n\n---\n\n".join(map(markdown.finding, findings, kinds))
                start = first.line if size > 1 and not old else None
                return Inline(body, change.path, change.old_path, lines[last].old, lines[last].new, start)
    return None


def fixed(body: str, fingerprint: str, head: str) -> str:
    was = MARKER.sub("", body, count=1).partition("\n")[0]
    return f"<!-- dietrich:{FIXED} {fingerprint} -->\n✅ No longer found at {head[:10]}.\n\n> {was}"


def summary(verdict: Verdict, head: str, at_their_lines: set[str], limit: int) -> str:
    """Within the limit: all in full, or else a line each, or else as many as fit."""
    top = [SUMMARY, markdown.headline(verdict)]
    bottom = [*markdown.facts(verdict), f"*For commit {head[:10]}. This comment is edited in place.*"]
    brief = [one for one in verdict.findings if one.fingerprint in at_their_lines]
    rest = [one for one in verdict.findings if one.fingerprint not in at_their_lines]
    listed = ["**At their lines**\n" + "\n".join(map(_line, brief))] if brief else []
    if len(body := "\n\n".join([*top, *markdown.findings(rest), *listed, *bottom])) <= limit:
        return body
    lines = list(map(_line, verdict.findings))
    room = limit - len(end := "\n\n".join(bottom)[: limit // 4]) - 500
    kept = []
    while lines and (room := room - len(lines[0]) - 1) > 0:
        kept.append(lines.pop(0))
    more = f"{len(lines)} more did not fit here. " if lines else ""
    return "\n\n".join([*top, "\n".join(kept), f"{more}The job's log has every finding in full.", end])


def _line(finding: Finding) -> str:
    weight = "Unverified" if finding.grade == "C" else finding.severity.capitalize()
    return f"- **{weight}:** {markdown.inline(text.one_line(finding.what, 200))} {markdown.place(finding)}"

"""Formats a verdict as Markdown. All text is escaped, so that it cannot mention a user or run a forge's command."""

import re
from itertools import groupby

from dietrich.base import text
from dietrich.model import wording
from dietrich.model.verdict import Finding, Verdict
from dietrich_adapters.ecosystems import paths

ICONS = {"green": "✅", "red": "❌", "needs-you": "⚠️", "inconclusive": "❔"}
GRADES = {"A": "shown by a run", "B": "anchored to the line", "C": "not verified"}
# This matches a code span, or text that a forge would turn into a mention, a reference or a link.
# A word is matched only from its start, because a long word would otherwise take quadratic time.
_SHOWN_AS_CODE = re.compile(
    r"`([^`]+)`|((?:https?://|www\.)[^\s`]*[^\s`.,;)]"
    r"|(?:(?<![\w.+-])[\w.+-]++)?@[\w./-]*\w|(?:(?<![\w/-])[\w/-]++)?[#!%&~$]\d+|\b(?i:GH)-\d+)"
)


def code(words: str) -> str:
    words = text.one_line(text.plain(words), 300)
    ticks = "`" * (1 + max(map(len, re.findall("`+", words)), default=0))
    return f"`{words}`" if ticks == "`" else f"{ticks} {words} {ticks}"


def inline(words: str) -> str:
    """Escape the text and join it into one line, so that no part of it can be a GitLab quick action."""
    pieces = _SHOWN_AS_CODE.split(" ".join(text.plain(words).split()))
    out = ""
    for number, piece in enumerate(pieces):
        if piece and number % 3:  # `split` returns the plain text and then the pattern's two groups, in turn.
            out += (" " if out.endswith("`") else "") + f"`{piece}`"
        elif piece:
            escaped = re.sub(r"[\\`*_\[\]|~$]|^[/#+=-]", r"\\\g<0>", piece)
            out += escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return out


def block(content: str, language: str = "") -> str:
    return text.fence(text.plain(content), language)


def place(finding: Finding) -> str:
    return code(finding.place) if finding.path else ""


def of_finding(finding: Finding, suggestion: str | None = None) -> str:
    """Format a finding. For an inline comment, `suggestion` is the forge's name for a block that can be applied."""
    label = ", ".join(filter(None, [inline(finding.tag or finding.rule), finding.saving, GRADES[finding.grade]]))
    lines = [f"**{finding.severity.capitalize()}:** {inline(finding.what)}"]
    if suggestion is None and finding.path:
        language = (paths.language(finding.path) or "").lower()
        lines.append(f"{place(finding)}\n{block(finding.code, language)}" if finding.code else place(finding))
    if finding.shown:
        rows = [f"- **{name}:** {code(words)}" for name, words in wording.before_and_now(finding).items()]
        lines.append("\n".join([wording.history(finding), *rows]))
    lines.append(f"{inline(finding.why)}  \n**Fix:** {inline(finding.fix)}")
    if finding.is_old_fault:
        lines.append(f"To queue it as a task:\n{block(wording.command_to_queue(finding), 'sh')}")
    if finding.replacement is not None:
        is_plain = text.plain(finding.replacement) == finding.replacement
        applies = suggestion and suggestion != "diff" and is_plain and finding.replacement_passes is not False
        change = [f"-{line}" for line in finding.quoted] + [f"+{line}" for line in finding.replacement.splitlines()]
        lines.append(f"{'✅ ' if finding.replacement_passes else ''}{wording.about_replacement(finding)}.")
        lines.append(text.fence(finding.replacement, str(suggestion)) if applies else block("\n".join(change), "diff"))
    for addition in finding.test.additions if finding.test else []:
        language = (paths.language(addition.path) or "").lower()
        what = "Its entry" if addition is not finding.test else "The failing test" if finding.shown else "The test"
        lines.append(f"{what}, for {code(addition.path)}:\n{block(text.clip(addition.content, 20_000), language)}")
    if finding.short_detail:
        lines.append(block(text.clip(finding.short_detail, 1500)))
    return "\n\n".join([*lines, f"*{label}*" + (f" · {code(finding.fingerprint)}" if finding.rule == "review" else "")])


def headline(verdict: Verdict) -> str:
    status = verdict.status or "inconclusive"
    counted = [finding for finding in verdict.findings if finding.counts]
    found = text.count(len(counted), "finding") if counted else "nothing to object to"
    meaning = f"\n\n{inline(verdict.proof.summary)}." if verdict.proof.summary else ""
    return f"### {ICONS[status]} Dietrich: {status}, {found}{meaning}"


def lists(sections: dict[str, list[str]]) -> list[str]:
    return [
        f"**{title}**\n" + "\n".join(f"- {inline(text.one_line(line, 1000))}" for line in lines[:30])
        for title, lines in sections.items()
        if lines
    ]


def facts(verdict: Verdict) -> list[str]:
    """Return the sections on what was checked, what was not, and the cost."""
    cost = [f"Model cost: ${verdict.cost_usd:.2f}"] if verdict.cost_usd is not None else []
    return [*lists({"Checked": verdict.evidence, "Not checked": verdict.not_checked, "Notes": verdict.notes}), *cost]


def findings(listed: list[Finding]) -> list[str]:
    sections = []
    for heading, group in groupby(listed, key=wording.heading):
        sections += [f"#### {heading}"] if heading else []
        sections += [f"{of_finding(finding)}\n\n---" for finding in group]
    return sections


def document(verdict: Verdict) -> str:
    return "\n\n".join([headline(verdict), *findings(verdict.findings), *facts(verdict)])

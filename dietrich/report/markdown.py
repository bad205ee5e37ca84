"""A verdict as Markdown, for a file or a forge. Whoever wrote the text in it, it mentions nobody and runs nothing."""

import re

from dietrich.base import text
from dietrich.model.verdict import Finding, Verdict
from dietrich_adapters.ecosystems import paths

ICONS = {"green": "✅", "red": "❌", "needs-you": "⚠️", "inconclusive": "❔"}
GRADES = {"A": "shown by a run", "B": "anchored to the line", "C": "not verified"}
# A code span as its writer meant it, or what a forge would turn into a mention, a reference or a link.
# A word is tried only from its start, or a long one would take quadratic time.
_LIVE = re.compile(
    r"`([^`]+)`|((?:https?://|www\.)[^\s`]*[^\s`.,;)]"
    r"|(?:(?<![\w.+-])[\w.+-]++)?@[\w./-]*\w|(?:(?<![\w/-])[\w/-]++)?[#!%&~$]\d+)"
)


def code(words: str) -> str:
    words = text.one_line(text.plain(words), 300)
    ticks = "`" * (1 + max(map(len, re.findall("`+", words)), default=0))
    return f"`{words}`" if ticks == "`" else f"{ticks} {words} {ticks}"


def inline(words: str) -> str:
    """On one line, so that no line of it can be a quick action."""
    pieces = _LIVE.split(" ".join(text.plain(words).split()))
    out = ""
    for number, piece in enumerate(pieces):
        if piece and number % 3:
            out += (" " if out.endswith("`") else "") + f"`{piece}`"
        elif piece:
            escaped = re.sub(r"[\\`*_\[\]|~$]|^[/#+=-]", r"\\\g<0>", piece)
            out += escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return out


def block(content: str, language: str = "") -> str:
    return text.fence(text.plain(content), language)


def place(finding: Finding) -> str:
    return code(finding.place) if finding.path else ""


def finding(one: Finding, suggestion: str | None = None) -> str:
    """`suggestion` is the forge's name for a block that can be applied. It is given for a comment at the line."""
    label = ", ".join(filter(None, [inline(one.tag or one.rule), one.saving, GRADES[one.grade]]))
    lines = [f"**{one.severity.capitalize()}:** {inline(one.what)}"]
    if suggestion is None and one.path:
        lines.append(
            place(one) + (f"\n{block(one.code, (paths.language(one.path) or '').lower())}" if one.code else "")
        )
    lines.append(f"{inline(one.why)}  \n**Fix:** {inline(one.fix)}")
    if one.replacement is not None:
        applies = suggestion and suggestion != "diff" and text.plain(one.replacement) == one.replacement
        change = [f"-{line}" for line in one.quoted] + [f"+{line}" for line in one.replacement.splitlines()]
        lines.append(text.fence(one.replacement, str(suggestion)) if applies else block("\n".join(change), "diff"))
    if one.gist:
        lines.append(block(text.clip(one.gist, 1500)))
    if one.test:
        lines.append(f"The test, as {code(one.test.path)}:\n{block(text.clip(one.test.content, 3000))}")
    return "\n\n".join([*lines, f"*{label}*" + (f" · {code(one.fingerprint)}" if one.rule == "review" else "")])


def headline(verdict: Verdict) -> str:
    status = verdict.status or "inconclusive"
    counted = [one for one in verdict.findings if one.grade != "C"]
    found = text.count(len(counted), "finding") if counted else "nothing to object to"
    return f"### {ICONS[status]} Dietrich: {status}, {found}"


def lists(sections: dict[str, list[str]]) -> list[str]:
    return [
        f"**{title}**\n" + "\n".join(f"- {inline(text.one_line(line, 1000))}" for line in lines[:30])
        for title, lines in sections.items()
        if lines
    ]


def facts(verdict: Verdict) -> list[str]:
    """What was run, what was not, and what it cost."""
    cost = [f"Model cost: ${verdict.cost_usd:.2f}"] if verdict.cost_usd is not None else []
    return [*lists({"Checked": verdict.evidence, "Not checked": verdict.not_checked, "Notes": verdict.notes}), *cost]


def findings(listed: list[Finding]) -> list[str]:
    sure, unsure = ([finding(one) for one in listed if (one.grade == "C") == which] for which in (False, True))
    apart = ["#### Not found in the diff, so not counted"] if unsure else []
    return [*(f"{one}\n\n---" for one in sure), *apart, *(f"{one}\n\n---" for one in unsure)]


def document(verdict: Verdict) -> str:
    return "\n\n".join([headline(verdict), *findings(verdict.findings), *facts(verdict)])

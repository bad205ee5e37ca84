"""Prints the end of a task in a few lines. `--verbose` and `dietrich show` have the whole verdict."""

from dietrich.base import text
from dietrich.model import wording
from dietrich.model.verdict import Finding, Verdict
from dietrich.report import terminal
from dietrich.report.printer import Printer

MOST_FINDINGS = 5


def verdict(printer: Printer, verdict: Verdict, language: str | None = None) -> None:
    """Only the first finding that blocks is explained. The other findings, and each section, get one paragraph."""
    terminal.print_headline(printer, verdict, language)
    findings = [finding for finding in verdict.findings if finding.rule not in terminal.TOLD_BY_THE_HEADLINE]
    if first := next((finding for finding in findings if finding.status), None):
        findings.remove(first)
        terminal.print_finding(printer, _shortened(first), in_full=False)
    sandbox = [line for line in verdict.evidence[1:] if line.startswith(wording.IN_A_SANDBOX)]
    files = [f"{file.path} +{file.added} -{file.removed}" for file in verdict.files]
    changed = terminal.with_step(verdict, [text.some(files, terminal.MAX_FILES)])
    terminal.print_sections(
        printer,
        {
            "Also" if first else "Findings": _paragraph(_briefly(findings)),
            "Plan": terminal.steps(verdict),
            "Changed": [" ".join(changed)] if files else [],
            "Ran": _paragraph([*verdict.evidence[:1], *sandbox]),
            "Unchecked": _paragraph(verdict.not_checked),
            "Agent says": terminal.claims(verdict, in_full=False),
            "Note": _paragraph(verdict.notes),
        },
    )


def _shortened(finding: Finding) -> Finding:
    what, why, fix = (text.one_line(words, 1000) for words in (finding.what, finding.why, finding.fix))
    return finding.but(what=what, why=why, fix=fix, code="", replacement=None)


def _briefly(findings: list[Finding]) -> list[str]:
    """Those that block come first. Those that do not count, such as old faults, are left to `show`."""
    counted = sorted((finding for finding in findings if finding.counts), key=lambda finding: not finding.status)
    said = [f"[{finding.tag or finding.rule}] {finding.place} {finding.what}" for finding in counted[:MOST_FINDINGS]]
    if more := len(findings) - len(said):
        said.append(f"`dietrich show` has {text.count(more, 'more finding')}.")
    return said


def _paragraph(sentences: list[str]) -> list[str]:
    """Return the sentences on one line, or no line if there are none."""
    lines = [" ".join(sentence.split()) for sentence in sentences]
    ended = [line if _needs_no_full_stop(line) else f"{line}." for line in lines]
    return [" ".join(ended)] if ended else []


def _needs_no_full_stop(line: str) -> bool:
    """An address at the end must work when it is copied."""
    return line.endswith((".", "?", "!")) or "://" in line.rpartition(" ")[2]

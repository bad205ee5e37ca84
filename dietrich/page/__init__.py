"""Writes a run or a verdict as one HTML file, which has no script and makes no request."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.checkouts import carry
from dietrich.git import Change, diff
from dietrich.ledger import rounds
from dietrich.model import wording
from dietrich.model.events import Event
from dietrich.model.run import RoundLog, RunRecord
from dietrich.model.verdict import Verdict
from dietrich.page import annotated
from dietrich.page.annotated import AnnotatedDiff
from dietrich.project import Project
from dietrich.report import progress, terminal
from dietrich_adapters.secrets import scrub


@dataclass
class _Section:
    """One change: a step of a plan, or a pull request."""

    verdict: Verdict
    diff: AnnotatedDiff
    record: RunRecord | None = None
    is_gone: bool = False
    """`gc` has freed the change."""
    contract: str = ""
    rounds: list[RoundLog] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)


def of_run(project: Project, record: RunRecord) -> str:
    """Return the page with this run's verdict, and with every step of its plan."""
    plan = project.ledger.plan(record)
    sections = [_step(project, step) for step in plan.steps]
    return _render(
        title=record.issue.title if record.issue else record.task,
        verdict=plan.outcome(record),
        sections=sections,
        main=sections[plan.position(record) - 1],
        seconds=sum(step.seconds for step in plan.steps),
        tokens=sum(step.tokens for step in plan.steps),
    )


def of_verdict(title: str, verdict: Verdict, changes: list[Change], seconds: float) -> str:
    """Return the page for a change that was judged outside a run."""
    section = _Section(verdict, annotated.of(changes, verdict, "change"))
    return _render(title=title, verdict=verdict, sections=[section], main=section, seconds=seconds, tokens=0)


def write(file: Path, page: str) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(page, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"{file} cannot be written: {error.strerror}.", "Give --html another file.") from None


def _step(project: Project, record: RunRecord) -> _Section:
    repo = project.repo
    ledger = project.ledger
    is_gone = not (repo.resolve(record.base, "tree") and repo.resolve(record.tree, "tree"))
    changes = [] if is_gone else diff.changes(repo, record.base, record.tree)
    contract = record.contract_with(ledger.instructions(record.number))
    return _Section(
        record.outcome(),
        annotated.of(changes, record.verdict, record.number, is_current=record.verdict.tree in (None, record.tree)),
        record,
        is_gone,
        render("contract", contract=contract, blanks=False).strip() if record.contract else "",
        rounds.of_run(ledger, record),
        list(ledger.events([record.number]).values()),
    )


def _render(verdict: Verdict, **values: object) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=StrictUndefined,
        autoescape=True,
        finalize=_filtered,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"counted": text.count, "duration": _duration, "moment": _moment}
    templates.filters |= {"one_line": _one_line, "split_at_code": _split_at_code, "source": annotated.filtered_source}
    templates.globals["wording"] = wording
    templates.tests["secret_file"] = carry.is_secret
    values |= {"verdict": verdict, "headline": terminal.headline(verdict), "prefixes": progress.PREFIXES}
    return templates.get_template("page.html").render(values)


def _filtered(value: object) -> object:
    """Every value passes here before it is escaped. What a macro has made from such values is HTML already."""
    return value if hasattr(value, "__html__") else text.escaped(scrub(str(value)))


def _one_line(words: str, size: int) -> str:
    """The secrets go first, because the filter does not know one that is cut in half."""
    return text.one_line(scrub(words), size)


def _split_at_code(words: str) -> list[str]:
    """Every second part stood between backticks."""
    return re.split(r"`([^`\n]+)`", scrub(words))


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"


def _moment(timestamp: float, form: str = "%Y-%m-%d %H:%M UTC") -> str:
    return datetime.fromtimestamp(timestamp, UTC).strftime(form)

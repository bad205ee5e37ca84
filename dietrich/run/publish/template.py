"""Fills in the repository's template for pull requests. The planner writes the answers, and code puts them in place."""

import re
from contextlib import suppress

from pydantic import BaseModel

from dietrich.agents import answers, choose
from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.base.errors import DietrichError
from dietrich.checkouts import bare
from dietrich.git import Files
from dietrich.model.run import RunRecord
from dietrich.report import markdown
from dietrich.run.context import Context
from dietrich_adapters import secrets
from dietrich_adapters.agents.protocol import Call

LONGEST = 10_000
_PATH = re.compile(
    r"(?i)((\.github|\.gitea|\.forgejo|docs)/)?pull_request_template(\.md|\.txt)?"
    r"|\.gitlab/merge_request_templates/default\.md"
)
_FRONT_MATTER = re.compile(r"(?s)\A---\n.*?\n---\n")
_BOX = re.compile(r"^([\s>]*(?:[-*+]|\d+[.)])\s+)\[[ xX]\]")
_STAYS = re.compile(r"^\s*#|\[[ x]\]|<!--|-->")
"""No planner may drop a heading, a box or the mark of a comment."""
_QUICK_ACTION = re.compile(r"(?m)^/\w.*$")


class Entry(BaseModel):
    line: int
    text: str


class Tick(BaseModel):
    line: int
    fact: int


class Form(BaseModel):
    entries: list[Entry]
    ticks: list[Tick] = []
    placeholders: list[int] = []


def find(files: Files) -> str:
    """Return the template as its reader sees it, with no box ticked and no command to the forge."""
    if not (path := min(filter(_PATH.fullmatch, files.paths), default=None)):
        return ""
    form = _QUICK_ACTION.sub("", _FRONT_MATTER.sub("", text.clip(files.text(path), LONGEST)))
    return "\n".join(_BOX.sub(r"\1[ ]", line) for line in text.unlinked(text.escaped(form)).strip().split("\n"))


def filled(context: Context, template: str, runs: list[RunRecord]) -> str:
    """A box is ticked only for something that Dietrich has seen himself, and that stands beside it."""
    lines = template.split("\n")
    facts = _facts([run for run in runs if not run.undone])
    form = _ask(context, lines, runs, facts)
    ticks = {tick.line: facts[tick.fact - 1] for tick in form.ticks if 0 < tick.fact <= len(facts)}
    written: list[str] = []
    waiting: list[str] = []
    for number, line in enumerate(lines, 1):
        if number in ticks and _BOX.match(line):
            line = _BOX.sub(r"\1[x]", line) + f" *({markdown.inline(ticks[number])})*"
        if number not in form.placeholders or _STAYS.search(line):
            written.append(line)
        waiting += [text.one_line(entry.text, 2000) for entry in form.entries if entry.line == number]
        so_far = "\n".join(written)
        if so_far.rfind("<!--") <= so_far.rfind("-->"):  # In a comment, an answer would be hidden.
            written += [f"\n{text.unlinked(markdown.inline(answer))}\n" for answer in waiting]
            waiting = []
    return re.sub(r"\n{3,}", "\n\n", text.visible("\n".join(written), 3 * LONGEST)).strip()


def _facts(runs: list[RunRecord]) -> list[str]:
    if not runs:
        return []
    changed = dict.fromkeys(file.path for run in runs for file in run.verdict.files)
    facts = [*runs[-1].verdict.evidence, *(run.verdict.proof.summary for run in runs)]
    facts += [f"The change edits {path}." for path in list(changed)[:100]]
    return list(dict.fromkeys(filter(None, facts)))


def _ask(context: Context, lines: list[str], runs: list[RunRecord], facts: list[str]) -> Form:
    project = context.project
    last = runs[-1]
    with suppress(DietrichError):  # The pull request is opened all the same.
        if planner := choose.for_role(project.settings.planner, context.record.agent, project.settings):
            project.emit("phase", f"Filling in the pull request's template with {choose.display_name(planner)}")
            prompt = render("template", lines=lines, runs=runs, facts=facts, issue=last.issue)
            with bare.for_reading(project.repo, last.tree, runs[0].parent, planner.hidden) as folder:
                call = Call("plan", prompt, folder, secrets.environment(), project.settings.timeout)
                if form := answers.answer(context.caller.ask, planner, call, Form, lambda form: None)[0]:
                    return form
    project.emit("note", "No planner has filled in the pull request's template, so that is left to you.")
    return Form(entries=[])

"""Judges what the agent has changed, with the settings from before its work."""

import threading
from pathlib import Path
from typing import NamedTuple

from dietrich import config
from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.base.errors import DietrichError, Inconclusive
from dietrich.git import Files, Repo, trees
from dietrich.git.targets import Target
from dietrich.hook.stop.session import Start
from dietrich.hook.stop.working_tree import Place
from dietrich.judge import Policy, judge
from dietrich.model.verdict import Verdict
from dietrich.project import Project
from dietrich.workspace import leftovers
from dietrich.workspace.survey import project_folder
from dietrich_adapters.process import Cancelled

LONGEST_EVIDENCE = 9000  # Both agents cut off a hook's text at about 10,000 characters.


class Outcome(NamedTuple):
    summary: str = ""
    evidence: str = ""
    """It is empty if the agent may stop."""


def judge_work(place: Place, start: Start, strict: bool) -> Outcome:
    try:
        repo = Repo.open(Path(start.folder) if Path(start.folder).is_dir() else place.root)
        target = _target(repo, start)
        if target.tree == target.base:
            return Outcome()
        with leftovers.marking(), _open(repo, start) as project:
            verdict = _judge_in_time(project, target)
        if dirty := repo.submodules_with_edits():
            verdict = verdict.plus(not_checked=[f"Edits in a submodule were not tested: {text.some(dirty)}."])
    except DietrichError as error:
        return Outcome(f"Dietrich checked nothing. {error}")
    sent_back = ("red", "needs-you") if strict or project.settings.strict else ("red",)
    findings = [one for one in verdict.blocking if one.status in sent_back]
    evidence = render("stop", findings=findings, ran=verdict.evidence) if findings else ""
    return Outcome(_summary(verdict), text.clip(text.plain(evidence), LONGEST_EVIDENCE))


def _tree_at(repo: Repo, start: Start) -> str:
    return (start.tree and repo.resolve(start.tree, "tree")) or repo.tree_of(start.head)


def _target(repo: Repo, start: Start) -> Target:
    """The agent's own commits are part of its change. Older ones that it has checked out or pulled are not."""
    parent = repo.head()
    if parent and parent != start.head:
        known = [f"^{start.head}"] if start.head else []
        own = repo.git("rev-list", "--first-parent", f"--max-age={start.time}", parent, *known).text.split()
        parent = repo.resolve(f"{own[-1]}^") if own else parent
    base = _tree_at(repo, start) if parent == start.head else repo.tree_of(parent)
    return Target(parent, base, trees.snapshot(repo))


def _open(repo: Repo, start: Start) -> Project:
    files = Files(repo, _tree_at(repo, start))
    folder = project_folder(repo)

    def read(name: str) -> str:
        return start.ignored_settings.get(name) or files.text(name)

    settings, _ = config.load({}, read, [repo.root / folder], folder)
    return Project(repo, folder, settings.but(test=settings.hook.test or settings.test))


def _judge_in_time(project: Project, target: Target) -> Verdict:
    """An agent that ends the hook itself tells nobody why, so the hook keeps a shorter limit of its own."""
    seconds = project.settings.hook.stop_timeout
    timer = threading.Timer(seconds, project.cancel.set)
    timer.start()
    try:
        return judge(project, target, Policy())[0]
    except Cancelled:
        remedy = "Run `dietrich check`. For the next time, name a quicker `hook.test`, or raise `hook.stop-timeout`."
        raise Inconclusive(f"The tests did not end within {seconds:g} s.", remedy) from None
    finally:
        timer.cancel()


def _summary(verdict: Verdict) -> str:
    if verdict.status == "green":
        meaning = verdict.proof.summary and f"{verdict.proof.summary}."
        lines = [meaning, *(one.what for one in verdict.findings[:3]), *verdict.not_checked]
    elif verdict.status == "inconclusive":
        lines = [f"{one.what} {one.fix}" for one in verdict.blocking]
    else:
        lines = [one.what for one in verdict.blocking]
    return f"Dietrich: {verdict.status}. " + "\n".join(text.one_line(line, 400) for line in lines[:6] if line)

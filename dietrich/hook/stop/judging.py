"""Judges what the agent has changed, with the settings from before its work."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dietrich import config
from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.base.errors import DietrichError, Inconclusive
from dietrich.base.signals import cancel_after
from dietrich.checkouts import leftovers
from dietrich.git import Files, Repo, diff, trees
from dietrich.git.listing import Entry
from dietrich.git.targets import Target
from dietrich.hook.stop.session import Start
from dietrich.hook.stop.working_tree import Place
from dietrich.judge import Policy, judge
from dietrich.model.verdict import Verdict
from dietrich.project import Project, project_folder
from dietrich_adapters.process import Cancelled

LONGEST_EVIDENCE = 9000  # Both agents cut off a hook's text at about 10,000 characters.


class Outcome(NamedTuple):
    summary: str = ""
    evidence: str = ""
    """It is empty if the agent may stop."""


def judge_work(place: Place, start: Start, strict: bool) -> Outcome:
    try:
        if start.root != str(place.root):  # The agent has gone to another worktree, without the user's work.
            start = replace(start, tree=None, branch="", folder=str(place.folder))
        repo = Repo.open(Path(start.folder) if Path(start.folder).is_dir() else place.root)
        target = _target(repo, start)
        dirty = repo.submodules_with_edits()
        untested = [f"Edits in a submodule were not tested: {text.some(dirty)}."] if dirty else []
        if target.tree == target.base:
            return Outcome(f"Dietrich checked nothing. {untested[0]} Run `dietrich check` there." if dirty else "")
        with leftovers.marking(), _open(repo, start) as project:
            verdict = _judge_in_time(project, target)
    except DietrichError as error:
        return Outcome(f"Dietrich checked nothing. {error}")
    sent_back = ("red", "needs-you") if strict or project.settings.strict else ("red",)
    new_faults = [finding for finding in verdict.blocking if finding.rule != "known-failure"]
    findings = [finding for finding in new_faults if finding.status in sent_back]
    evidence = render("stop", findings=findings, ran=verdict.evidence) if findings else ""
    has_committed = target.parent and target.parent != repo.head()
    command = f"dietrich check --base {target.parent:.10}" if has_committed else "dietrich check"
    summary = _summary(verdict.but(not_checked=[*untested, *verdict.not_checked]), command)
    return Outcome(summary, text.clip(text.plain(evidence), LONGEST_EVIDENCE))


def _tree_at(repo: Repo, start: Start) -> str:
    return (start.tree and repo.resolve(start.tree, "tree")) or repo.tree_of(start.head)


def _target(repo: Repo, start: Start) -> Target:
    """The agent's own commits are part of its change. Older ones that it has checked out or pulled are not."""
    parent = repo.head()
    if parent and parent != start.head:
        known = [f"^{start.head}"] if start.head else []
        own = repo.git("rev-list", "--first-parent", f"--max-age={start.time}", parent, *known).text.split()
        parent = repo.resolve(f"{own[-1]}^") if own else parent
    tree = trees.snapshot(repo)
    if parent == start.head or _has_rewritten(repo, start, parent):
        return Target(start.head, _tree_at(repo, start), tree)
    return Target(parent, trees.edit(repo, repo.tree_of(parent), _users_edits(repo, start, tree)), tree)


def _has_rewritten(repo: Repo, start: Start, parent: str | None) -> bool:
    """Tell whether the agent has amended, squashed or reset the commits that it found on its branch."""
    if not start.head or start.branch != repo.branch():
        return False
    return not parent or repo.contains(start.head, parent)


def _users_edits(repo: Repo, start: Start, tree: str) -> dict[str, Entry | None]:
    """Return the files that were uncommitted before the turn, and that are still as they were."""
    before = _tree_at(repo, start)
    uncommitted = set(diff.changed_paths(repo, repo.tree_of(start.head), before))
    untouched = uncommitted.difference(diff.changed_paths(repo, before, tree))
    files = repo.files(tree)
    return {path: files.get(path) for path in untouched}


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
    try:
        with cancel_after(seconds, project.cancel):
            return judge(project, target, Policy())[0]
    except Cancelled:
        remedy = "Run `dietrich check`. For the next time, name a quicker `hook.test`, or raise `hook.stop-timeout`."
        raise Inconclusive(f"The tests did not end within {seconds:g} s.", remedy) from None


def _summary(verdict: Verdict, command: str) -> str:
    if verdict.status == "green":
        meaning = verdict.proof.summary and f"{verdict.proof.summary}."
        lines = [meaning, *(finding.what for finding in verdict.findings[:3]), *verdict.not_checked]
    elif verdict.status == "inconclusive":
        lines = [f"{finding.what} {finding.fix}" for finding in verdict.blocking]
    else:
        lines = [finding.what for finding in verdict.blocking]
    shown = [text.one_line(line, 400) for line in lines[:6] if line]
    if verdict.status in ("red", "needs-you") or lines[6:]:
        shown.append(f"For the details, run `{command}`.")
    return f"Dietrich: {verdict.status}. " + "\n".join(shown)

"""Judges what the agent has changed, with the settings from before its work."""

import glob
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from dietrich import config
from dietrich.agents.prompts import render
from dietrich.base import text
from dietrich.base.errors import DietrichError, Inconclusive
from dietrich.base.signals import cancel_after
from dietrich.checkouts import leftovers
from dietrich.git import Files, Repo
from dietrich.git.targets import Target
from dietrich.hook import pending
from dietrich.hook.stop import own_change, snapshots
from dietrich.hook.stop.own_change import OwnChange
from dietrich.hook.stop.session import Start, Work
from dietrich.hook.stop.working_tree import Place
from dietrich.judge import Policy, judge
from dietrich.model import blame
from dietrich.model.verdict import Finding, Verdict
from dietrich.project import Project, project_folder
from dietrich_adapters.process import Cancelled

LONGEST_EVIDENCE = 9000  # Both agents cut off a hook's text at about 10,000 characters.


class Outcome(NamedTuple):
    summary: str = ""
    evidence: str = ""
    """It is empty if the agent may stop."""
    fingerprints: tuple[str, ...] = ()
    """Those of the findings in the evidence."""
    trees: tuple[str, ...] = ()
    """The base and the candidate."""
    has_verdict: bool = True


def judge_work(place: Place, work: Work, strict: bool, foreign: list[Path]) -> Outcome:
    """If an earlier turn's base gives no verdict, the last prompt's may: the agent may have repaired the suite."""
    began = time.monotonic()
    outcome = _judge_from(place, work.start, work.sent, strict, foreign, began)
    if not outcome.has_verdict and work.later_start:
        later = _judge_from(place, work.later_start, work.sent, strict, foreign, began)
        if later.has_verdict and later.summary:
            work.start = work.later_start
            work.later_start = None
            return later
    return outcome


def _judge_from(
    place: Place, start: Start, sent: list[str], strict: bool, foreign: list[Path], began: float
) -> Outcome:
    trees: tuple[str, ...] = ()
    try:
        repo = Repo.open(Path(start.folder) if Path(start.folder).is_dir() else place.root)
        now = snapshots.take(repo)
        change = own_change.find(repo, start, now, foreign)
        target = change.targets[0]
        trees = (target.base, target.tree)
        dirty = repo.submodules_with_edits()
        untested = [f"Edits in a submodule were not tested: {text.some(dirty)}."] if dirty else []
        if target.tree == target.base and not change.sides:
            return Outcome(f"Dietrich checked nothing. {untested[0]} Run `dietrich check` there." if dirty else "")
        with leftovers.marking(), _open(repo, start, now.left_out) as project:
            strict = strict or project.settings.strict
            verdict = _judge_in_time(project, change, lambda found: bool(_for_agent(found, sent, strict)), began)
    except DietrichError as error:
        return Outcome(f"Dietrich checked nothing. {error}", trees=trees, has_verdict=False)
    if now.left_out:
        untested.append(f"The tests got these large untracked files on both sides: {text.some(now.left_out)}.")
    findings = _for_agent(verdict, sent, strict)
    evidence = render("stop", findings=findings, ran=verdict.evidence) if findings else ""
    has_committed = target.parent and target.parent != repo.head()
    command = f"dietrich check --base {target.parent:.10}" if has_committed else "dietrich check"
    return Outcome(
        summary=_summary(verdict.but(not_checked=[*untested, *verdict.not_checked]), command),
        evidence=text.clip(text.plain(evidence), LONGEST_EVIDENCE),
        fingerprints=tuple(finding.fingerprint for finding in findings),
        trees=trees,
        has_verdict=bool(findings) or all(finding.status != "inconclusive" for finding in verdict.blocking),
    )


def _for_agent(verdict: Verdict, sent: list[str], strict: bool) -> list[Finding]:
    def goes_back(finding: Finding) -> bool:
        if finding.status != "needs-you":
            return finding.status == "red"
        fault = blame.of(finding)
        return (strict and not fault.is_old) or sent.count(finding.fingerprint) < fault.back_at_a_stop

    return list(filter(goes_back, verdict.blocking))


def _open(repo: Repo, start: Start, large_files: list[str]) -> Project:
    files = Files(repo, own_change.tree_at(repo, start))
    folder = project_folder(repo, {*files.paths, *start.ignored_settings})

    def read(name: str) -> str:
        return start.ignored_settings.get(name) or files.text(name)

    settings, _ = config.load({}, read, [repo.root / folder], folder)
    carry = [*settings.carry, *map(glob.escape, large_files)]
    return Project(repo, folder, settings.but(test=settings.hook.test or settings.test, carry=carry), is_foreign=True)


def _judge_in_time(project: Project, change: OwnChange, stops: Callable[[Verdict], bool], began: float) -> Verdict:
    """An agent that ends the hook itself tells nobody why, so the hook keeps a shorter limit of its own."""
    seconds = project.settings.hook.stop_timeout
    try:
        with cancel_after(began + seconds - time.monotonic(), project.cancel):
            verdict = pending.judge_against_each(change.targets, lambda target: _judge(project, target), stops)
            return verdict if stops(verdict) else _broken_by_merge(project, change.sides) or verdict
    except Cancelled:
        commands = [project.base(target.parent, target.base).hung_on(target.tree) for target in change.targets]
        if all(commands):
            what = f"`{commands[0]}` did not end within {seconds:g} s."
            why = "It took a fraction of that time before the change."
            return Verdict.of(Finding(rule="suite-timeout", status="red", what=what, why=why, fix="Find what hangs."))
        remedy = "Run `dietrich check`. For the next time, name a quicker `hook.test`, or raise `hook.stop-timeout`."
        raise Inconclusive(f"The tests did not end within {seconds:g} s.", remedy) from None


def _judge(project: Project, target: Target) -> Verdict:
    return judge(project, target, Policy())[0]


def _broken_by_merge(project: Project, sides: list[Target]) -> Verdict | None:
    """A test that fails on no side of a merge, but on its result, is for whoever has merged."""
    findings: list[Finding] = []
    for side in sides:
        verdict = _judge(project, side)
        red = [finding for finding in verdict.blocking if finding.status == "red" and finding.tests]
        if findings:
            failing = {test for finding in findings for test in finding.tests}
            red = [finding for finding in red if failing.intersection(finding.tests)]
        if not red:
            return None
        findings = red
    return verdict.but(findings=findings) if findings else None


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

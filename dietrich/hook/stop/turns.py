"""Follows the agent's turns: notes where each begins, and decides at its end whether the agent may stop."""

import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dietrich.base import text
from dietrich.git import Repo
from dietrich.hook.stop import snapshots, working_tree, worktrees
from dietrich.hook.stop.session import Phase, Session, Start, Work
from dietrich.hook.stop.working_tree import Place, Stamp
from dietrich.model.reserved import SETTINGS_FILE

MOST_BLOCKS = 3


class Answer(NamedTuple):
    to_person: str = ""
    to_agent: str = ""
    """If there is any text here, the agent is sent back with it."""

    def then(self, later: "Answer") -> "Answer":
        return Answer(f"{self.to_person}\n{later.to_person}".strip(), later.to_agent)


class Stop(NamedTuple):
    """What holds for all worktrees of a repository when the agent wants to stop."""

    strict: bool
    awaited: list[str]
    """The names of the background tasks that the hook waits for."""
    foreign: list[Path]
    """The roots of the worktrees that are not the agent's."""


def begin(visited: list[Place], session: Session) -> None:
    unfinished = {Path(root) for root, work in session.worktrees.items() if work.phase != "settled"}
    places = worktrees.with_roots(visited, unfinished)
    earlier = session.worktrees
    session.prompt_time = time.time()
    session.worktrees = {str(place.root): _work_at_prompt(place, earlier.get(str(place.root))) for place in places}
    session.home = str(visited[0].root)
    session.may_count_anew = True


def _work_at_prompt(place: Place, work: Work | None) -> Work:
    """Work that was interrupted, that stayed red, or that got no verdict still counts as the agent's."""
    if work and work.phase == "waiting":  # What has changed since the stop may be the work of a background task.
        return work
    stamp = working_tree.stamp(place)
    if not work or work.phase == "settled":
        work = Work(_start_now(place, stamp, work.start if work else None))
    elif work.phase == "unsettled":
        _carry_over(place, stamp, work)
    work.phase = "working"
    work.at_prompt = stamp.digest
    return work


def _carry_over(place: Place, stamp: Stamp, work: Work) -> None:
    """Move what the user has edited since the stop into the base, and keep the agent's change out of it."""
    is_untouched = stamp.digest == work.let_through
    if is_untouched and work.has_verdict:
        work.later_start = None
        return
    now = _start_now(place, stamp, work.later_start)
    work.later_start = None if work.has_verdict else now
    if is_untouched:
        return
    work.start = now
    work.let_through = ""
    repo = Repo.open(place.root)
    if work.judged and all(repo.resolve(tree, "tree") for tree in work.judged):
        base, left = work.judged
        tree = snapshots.merged(repo, left, base, now.tree or repo.tree_of(now.head), "theirs")
        work.start = replace(now, tree=tree, digest="")


def _start_now(place: Place, stamp: Stamp, earlier: Start | None) -> Start:
    start = _start_at_head(place, stamp)
    if stamp.is_clean:
        return start
    is_known = earlier and earlier.digest == stamp.digest
    tree = earlier.tree if earlier and is_known else snapshots.take(Repo.open(place.root)).tree
    return replace(start, tree=tree, digest=stamp.digest)


def _start_at_head(place: Place, stamp: Stamp) -> Start:
    now = time.time()
    return Start(
        head=stamp.head,
        digest=stamp.digest if stamp.is_clean else "",
        time=now,
        root=str(place.root),
        folder=str(place.folder),
        branch=stamp.branch,
        ignored_settings=_ignored_settings(place),
        recent_commits=working_tree.commits_since(place, int(now)),
    )


def _ignored_settings(place: Place) -> dict[str, str]:
    below_root = place.folder.resolve().relative_to(place.root)
    names = [str(folder / SETTINGS_FILE) for folder in (below_root, *below_root.parents)]
    present = [name for name in names if (place.root / name).is_file()]
    return {name: text.decode((place.root / name).read_bytes()) for name in working_tree.ignored(place, present)}


def end(places: list[Place], session: Session, stop: Stop) -> Answer:
    """Judge the worktrees in turn, until one of them sends the agent back."""
    stamps = {place: working_tree.stamp(place) for place in places}
    session.worktrees = {str(place.root): _work_at_stop(place, stamps[place], session) for place in places}
    answer = Answer()
    for place, stamp in stamps.items():
        found = _about_ignored_settings(place, session).then(_end_in(place, stamp, session, stop))
        if len(places) > 1 and found.to_person:
            where = f"In the worktree {place.root}:\n"
            found = Answer(where + found.to_person, found.to_agent and where + found.to_agent)
        answer = answer.then(found)
        if answer.to_agent:
            return answer
    session.may_count_anew = True
    if all(work.phase == "settled" for work in session.worktrees.values()):
        session.blocks = 0
    return answer


def _about_ignored_settings(place: Place, session: Session) -> Answer:
    """No diff shows an edit to a file that git ignores."""
    start = session.worktrees[str(place.root)].start
    if start.is_borrowed or start.root != str(place.root):
        return Answer()
    if _ignored_settings(place._replace(folder=Path(start.folder))) == start.ignored_settings:
        return Answer()
    return Answer(f"Dietrich: {SETTINGS_FILE} was edited during this turn. Read it before your next prompt.")


def _work_at_stop(place: Place, stamp: Stamp, session: Session) -> Work:
    if work := session.worktrees.get(str(place.root)):
        return work
    if not (home := session.worktrees.get(session.home)):
        return Work(_start_at_head(place, stamp))  # The hook has seen no prompt, so all uncommitted work counts.
    here = replace(home.start, root=str(place.root), folder=str(place.folder), time=session.prompt_time)
    return Work(replace(here, digest="", is_borrowed=True), "working")


def _end_in(place: Place, stamp: Stamp, session: Session, stop: Stop) -> Answer:
    work = session.worktrees[str(place.root)]

    def let_through(phase: Phase, words: str = "") -> Answer:
        work.phase = "waiting" if stop.awaited else phase
        work.let_through = stamp.digest
        if stop.awaited:
            work.at_prompt = ""
        return Answer(words)

    if stamp.digest == work.start.digest:
        return let_through("settled")
    if stamp.digest == work.let_through and (stop.awaited or work.phase != "waiting"):
        return let_through("settled" if work.phase == "settled" else "unsettled")
    from dietrich.hook.stop.judging import judge_work

    outcome = judge_work(place, work, stop.strict, stop.foreign)
    work.judged = list(outcome.trees)
    work.has_verdict = outcome.has_verdict
    if stop.awaited and outcome.summary:
        waiting = f"The agent is not sent back while this runs in the background: {text.some(stop.awaited)}."
        return let_through("waiting", f"{outcome.summary}\n{waiting}")
    if not outcome.evidence:
        return let_through("settled" if outcome.has_verdict else "unsettled", outcome.summary)
    if stamp.digest == work.at_prompt:  # The user interrupted the work, perhaps only to ask something.
        return let_through("unsettled", outcome.summary)
    if session.blocks >= MOST_BLOCKS:
        words = f"{outcome.summary}\nThe agent was sent back {MOST_BLOCKS} times, so this is now for you."
        return let_through("unsettled", words)
    session.blocks += 1
    session.may_count_anew = False
    work.phase = "working"
    work.at_prompt = ""
    work.let_through = ""
    work.sent += outcome.fingerprints
    return Answer(f"{outcome.summary}\nThe agent is sent back ({session.blocks} of {MOST_BLOCKS}).", outcome.evidence)

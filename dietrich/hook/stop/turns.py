"""Follows the agent's turns: notes where each begins, and decides at its end whether the agent may stop."""

import time
from typing import NamedTuple

from dietrich.base import text
from dietrich.git import Repo, trees
from dietrich.hook.stop import working_tree
from dietrich.hook.stop.session import Session, Start
from dietrich.hook.stop.working_tree import Place, Stamp
from dietrich.model.reserved import SETTINGS_FILE

MOST_BLOCKS = 3


class Answer(NamedTuple):
    to_person: str = ""
    to_agent: str = ""
    """If there is any text here, the agent is sent back with it."""


def begin(place: Place, session: Session) -> None:
    """Work that was interrupted, or that stayed red and untouched, still counts as the agent's."""
    stamp = working_tree.stamp(place)
    goes_on = session.phase == "working" or (session.phase == "unsettled" and session.let_through == stamp.digest)
    if not goes_on:
        session.start = _start(place, stamp, _uncommitted_tree(place, stamp, session.start), stamp.digest)
        session.let_through = ""
    session.phase = "working"
    session.at_prompt = stamp.digest
    session.may_count_anew = True


def _uncommitted_tree(place: Place, stamp: Stamp, earlier: Start | None) -> str | None:
    if stamp.is_clean:
        return None
    if earlier and earlier.digest == stamp.digest:
        return earlier.tree
    return trees.snapshot(Repo.open(place.root))


def _start(place: Place, stamp: Stamp, tree: str | None, digest: str) -> Start:
    now = int(time.time())
    settings = _ignored_settings(place)
    return Start(stamp.head, tree, digest, now, str(place.root), str(place.folder), stamp.branch, settings)


def _ignored_settings(place: Place) -> dict[str, str]:
    below_root = place.folder.resolve().relative_to(place.root)
    names = [str(folder / SETTINGS_FILE) for folder in (below_root, *below_root.parents)]
    present = [name for name in names if (place.root / name).is_file()]
    return {name: text.decode((place.root / name).read_bytes()) for name in working_tree.ignored(place, present)}


def end(place: Place, session: Session, strict: bool, is_continued: bool) -> Answer:
    """`is_continued` says that some stop hook has already sent the agent back in this turn."""
    stamp = working_tree.stamp(place)
    if not session.start:  # The hook has seen no prompt, so all that is uncommitted counts as the agent's.
        session.start = _start(place, stamp, None, stamp.digest if stamp.is_clean else "")
    if session.may_count_anew and not is_continued:
        session.blocks = 0
    if stamp.digest == session.start.digest:
        return _let_through(session, stamp, "", is_settled=True)
    if stamp.digest == session.let_through:
        return _let_through(session, stamp, "", is_settled=session.phase == "settled")
    from dietrich.hook.stop.judging import judge_work

    outcome = judge_work(place, session.start, strict)
    if not outcome.evidence:
        return _let_through(session, stamp, outcome.summary, is_settled=True)
    if stamp.digest == session.at_prompt:  # The user interrupted the work, perhaps only to ask something.
        return _let_through(session, stamp, outcome.summary, is_settled=False)
    if session.blocks >= MOST_BLOCKS:
        words = f"{outcome.summary}\nThe agent was sent back {MOST_BLOCKS} times, so this is now for you."
        return _let_through(session, stamp, words, is_settled=False)
    session.blocks += 1
    session.phase = "working"
    session.at_prompt = ""
    session.let_through = ""
    session.may_count_anew = False
    return Answer(f"{outcome.summary}\nThe agent is sent back ({session.blocks} of {MOST_BLOCKS}).", outcome.evidence)


def _let_through(session: Session, stamp: Stamp, words: str, is_settled: bool) -> Answer:
    session.phase = "settled" if is_settled else "unsettled"
    session.let_through = stamp.digest
    session.may_count_anew = True
    if is_settled:
        session.blocks = 0
    return Answer(words)

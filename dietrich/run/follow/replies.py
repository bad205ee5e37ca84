"""Tells the pull request what came of each remark. A marker in each reply keeps it from being posted again."""

import time
from collections import defaultdict
from dataclasses import replace

from dietrich.base import text
from dietrich.model.following import NO_COMMIT, Following, Matter, Response
from dietrich.model.run import RunRecord
from dietrich.model.verdict import Finding, fingerprint
from dietrich.report import markdown
from dietrich.run.context import open_run
from dietrich.run.follow.reading import Reading, marker
from dietrich_adapters.forges.protocol import ForgeError, Pull

SECONDS_FOR_ANOTHER_FOLLOWER = 5


def is_due(record: RunRecord) -> bool:
    return bool(record.follows and record.follows.reported != (record.verdict.commit or NO_COMMIT))


def report(now: Reading, record: RunRecord, follows: Following) -> None:
    """A run that stopped without a commit is reported again if a person lands it later."""
    result = record.verdict.commit or NO_COMMIT
    if follows.occasion == "remarks":
        _answer_remarks(now, record, follows, result)
    elif not record.landed and not _is_answered(now, follows.keys[0], result):
        names = text.some([matter.title for matter in follows.matters])
        what = f"This still fails: {names}." if follows.occasion == "checks" else f"{follows.base} is not merged in."
        post(now, "", result, follows.keys, markdown.inline(f"{what} {_why_none(record)}"))
    with open_run(now.project, record, calls_agents=False) as context:
        context.state.record_report(result)


def _is_answered(now: Reading, key: str, result: str) -> bool:
    """Any commit counts, because a rebase changes its id, and another follower may have made it."""
    results = {other for other_key, other in now.replies if other_key == key}
    return bool(results or key in now.pushed) if result == NO_COMMIT else bool(results - {NO_COMMIT})


def _answer_remarks(now: Reading, record: RunRecord, follows: Following, result: str) -> None:
    """A remark that was deleted or resolved meanwhile gets no answer."""
    still_there = {post.key for post in now.review_posts}
    by_thread: dict[str, dict[str, str]] = defaultdict(dict)
    for number, matter in enumerate(follows.matters, 1):
        if matter.key in still_there and not _is_answered(now, matter.key, result):
            by_thread[matter.thread][matter.key] = _answer(record, matter, record.account.responses.get(number))
    for thread, answers in by_thread.items():
        post(now, thread, result, list(answers), "\n\n".join(dict.fromkeys(answers.values())))


def _answer(record: RunRecord, matter: Matter, response: Response | None) -> str:
    commit = record.verdict.commit
    if response and not response.is_change and (commit or record.verdict.status == "green"):
        words = markdown.inline(response.text)
    elif commit and response:
        words = f"Changed in {commit[:10]}: {markdown.inline(response.text)}"
    elif commit:
        words = _pushed(commit)
    else:
        words = markdown.inline(_why_none(record))
    return words if matter.thread else f"> {markdown.inline(text.one_line(matter.text, 200))}\n\n{words}"


def _pushed(commit: str) -> str:
    return f"Pushed {commit[:10]} in answer to this review."


def _why_none(record: RunRecord) -> str:
    if record.verdict.status == "green":
        return f"No change was made. {text.one_line(record.account.text, 3000)}"
    reasons = [finding.what for finding in record.verdict.blocking[:3]] or ["The work was discarded."]
    return f"Nothing was pushed. {text.one_line(' '.join(reasons), 3000)}"


def report_obstacle(now: Reading, obstacle: Finding) -> None:
    """Nobody reads a CI job's log. The next job tries again, so this marks nothing as handled."""
    key = f"obstacle-{fingerprint(now.head, obstacle.rule)}"
    if (key, NO_COMMIT) not in now.replies:
        words = f"I could not work on this pull request, and will try again at its next event. {obstacle.what}"
        post(now, "", NO_COMMIT, [key], markdown.inline(words))


def unanswered_pushes(now: Reading, taken: set[str]) -> dict[str, dict[str, str]]:
    """Return by thread the remarks for which another follower has pushed a commit and has not replied."""
    by_thread: dict[str, dict[str, str]] = defaultdict(dict)
    for remark in now.review_posts:
        commit = now.pushed.get(remark.key)
        if commit and remark.key not in taken and not _is_answered(now, remark.key, commit):
            by_thread[remark.thread][remark.key] = commit
    return by_thread


def answer_for_others(now: Reading, taken: set[str]) -> None:
    """A CI job may have been killed between its push and its replies."""
    if unanswered_pushes(now, taken):
        time.sleep(SECONDS_FOR_ANOTHER_FOLLOWER)
        for thread, commits in unanswered_pushes(replace(now), taken).items():
            commit = list(commits.values())[-1]
            post(now, thread, commit, list(commits), _pushed(commit))


def post(now: Reading, thread: str, result: str, keys: list[str], words: str) -> None:
    pull = Pull(now.pull.number, now.head, now.base_tip)
    body = f"{marker(result, keys)}\n{text.clip(words, now.forge.longest_body // 2)}\n\n*By Dietrich, a program.*"
    if thread:
        try:
            now.forge.reply(pull, thread, body)
        except ForgeError as error:
            if error.status not in (404, 409, 422):  # The thread takes no reply.
                raise
        else:
            return
    now.forge.comment(pull, body, None)

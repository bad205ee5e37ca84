"""Finds what is still to be done on a pull request. It starts no model."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from dietrich.base import text
from dietrich.checkouts import bare
from dietrich.git import diff
from dietrich.model.following import Matter, Occasion
from dietrich.model.run import RunRecord
from dietrich.model.verdict import fingerprint
from dietrich.run.follow import logs
from dietrich.run.follow.reading import Reading
from dietrich_adapters.forges.protocol import OWN_MARKER, Check, ForgeError, Post

MOST_CHECKS = 5
MOST_REMARKS = 50
LONGEST_REMARK = 6_000


class Todo(NamedTuple):
    occasion: Occasion
    matters: list[Matter]
    merged: str = ""
    conflicts: Sequence[str] = ()


def next_to_do(now: Reading, taken: Collection[str]) -> Todo | None:
    """`taken` has the keys that an amendment has had. Checks come first, because the next push outdates them."""
    handled = {*taken, *now.pushed, *(key for key, _ in now.replies)}
    own = [check for check in now.failed_checks if check.name not in now.on_the_base]
    if checks := [check for check in own if key_of(now, check) not in handled]:
        return Todo("checks", [_of_check(now, check, at < MOST_CHECKS) for at, check in enumerate(checks)])
    if posts := [post for post in now.review_posts if post.key not in handled and _is_a_remark(now, post)]:
        return Todo("remarks", [_of_remark(now, post, posts) for post in posts[:MOST_REMARKS]])
    return None if key_of_base(now) in handled else merge_to_do(now)


def key_of(now: Reading, check: Check) -> str:
    return f"check-{fingerprint(now.head, check.name)}"


def key_of_base(now: Reading) -> str:
    """A merge is tried once for each head, because the base branch may move all the time."""
    return f"base-{fingerprint(now.head)}"


def has_its_cause(now: Reading, run: RunRecord) -> bool:
    """Tell whether the pull request still has any of what this amendment is for."""
    if not run.follows:
        return False
    causes = {key_of(now, check) for check in now.failed_checks} | {post.key for post in now.review_posts}
    if run.merges and merge_to_do(now):
        causes.add(key_of_base(now))
    answered_by_others = set() if run.follows.reported else {key for key, _ in now.replies}
    return not causes.difference(now.pushed, answered_by_others).isdisjoint(run.follows.keys)


def _of_check(now: Reading, check: Check, with_log: bool) -> Matter:
    """The jobs of a matrix mostly fail alike, so only the first get their logs."""
    said = [text.clip(logs.readable(check.description), 3000)]
    if with_log:
        repo = now.project.repo
        changed = diff.changed_paths(repo, repo.tree_of(now.merge_base), repo.tree_of(now.head))
        try:
            said.append(logs.excerpt(now.forge.log(check), changed) or "[The forge has no log of it.]")
        except ForgeError as error:
            if error.is_temporary:
                raise
            said.append(f"[Its log cannot be read: {error}.]")
    title = text.one_line(text.escaped(check.name), 200)
    return Matter(key=key_of(now, check), title=title, text="\n\n".join(filter(None, said)))


def _is_a_remark(now: Reading, post: Post) -> bool:
    is_a_persons = not post.body.startswith(OWN_MARKER) and not post.is_by_bot
    return is_a_persons and bool(text.visible(post.body, LONGEST_REMARK)) and now.counts(post)


def _of_remark(now: Reading, post: Post, open_posts: list[Post]) -> Matter:
    earlier = now.review_posts[: now.review_posts.index(post)] if post.thread else []
    said = [other for other in earlier if other.thread == post.thread and other not in open_posts and now.counts(other)]
    before = "\n\n".join(f"{other.author}: {text.visible(other.body, LONGEST_REMARK)}" for other in said)
    return Matter(
        key=post.key,
        title=text.escaped(f"By {post.author}, at {post.place}" if post.place else f"By {post.author}"),
        text=text.visible(post.body, LONGEST_REMARK),
        thread=post.thread,
        before=text.clip(before, LONGEST_REMARK),
    )


def merge_to_do(now: Reading) -> Todo | None:
    """A base that has merely moved on is left alone, because each push starts all checks again."""
    ledger = now.project.ledger
    if now.merge_base == now.base_tip:
        return None
    is_needed = now.obstacles.is_behind or "success" in now.on_the_base.values()
    known_as_clean = f"merges cleanly/{now.head}/{now.base_tip}"
    if not is_needed and ledger.get(known_as_clean):
        return None
    labels = "the pull request", "its base"
    tree, conflicts = bare.merge(now.project.repo, now.merge_base, now.head, now.base_tip, labels)
    if not is_needed and not conflicts:
        ledger.put(known_as_clean, "yes")
        return None
    title = "These files conflict" if conflicts else "No file conflicts"
    matter = Matter(key=key_of_base(now), title=title, text=text.escaped("\n".join(conflicts[:200])))
    return Todo("base", [matter], tree, conflicts)

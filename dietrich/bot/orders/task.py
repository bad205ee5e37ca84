"""Makes a run's task of an order. Only the order's own words are in the task, and all other text is foreign."""

import re

from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.bot import comments
from dietrich.bot.orders.admission import QUOTATION, Order
from dietrich.model.intent import Issue
from dietrich.run.publish import issues
from dietrich_adapters.forges.protocol import Comment, Forge, Post

ROOM_FOR_FINDINGS = 60_000
# A finding in the summary is a section that ends with a rule, or else one line of a list.
_FINDING = re.compile(
    r"(?ms)^\*\*(?:Blocker|Major|Minor):\*\* .*?(?=\n\n---\n\n)|^- \*\*(?:Blocker|Major|Minor):[^\n]*"
)
_NOT_COUNTED_OR_INLINE = re.compile(r"(?m)^(#### |\*\*In inline comments\*\*)")


def task_and_issue(forge: Forge, order: Order, own_login: str) -> tuple[str, Issue]:
    posts = forge.conversation(order.ticket.number, bool(order.pull))
    if order.pull:
        posts = list({post.key: post for post in (*posts, *forge.review_posts(order.ticket.number))}.values())
    if order.pull and order.kind == "fix":
        own = [post for post in posts if post.author.lower() == own_login]
        issue = issues.shortened(order.ticket, []).but(text=_open_findings(own))
        return f"Fix the open findings of pull request {issue.number}, and add their tests.", issue
    seen = [post for post in posts if _was_there_before(post, order.trigger.post)]
    seen.sort(key=lambda post: post.created)
    if QUOTATION in order.words:
        seen.append(order.trigger.post)
    issue = issues.shortened(order.ticket, [Comment(post.id, post.author, _with_place(post)) for post in seen])
    return order.words if order.pull else issues.task_to_resolve(issue, order.words), issue


def _was_there_before(post: Post, order: Post) -> bool:
    """A forge may count whole seconds. Within the order's second, the ids of one list of comments tell the sequence."""
    if post.updated == post.created == order.created and not (post.place or post.is_review):
        return post.id < order.id
    return max(post.created, post.updated) < order.created


def _with_place(post: Post) -> str:
    return f"At {post.place}:\n{post.body}" if post.place else post.body


def _open_findings(own: list[Post]) -> str:
    """Return the findings that the bot has posted, and that neither it nor a person has resolved."""
    found = []
    for post in own:
        if post.body.startswith(comments.SUMMARY):
            found += _FINDING.findall(_NOT_COUNTED_OR_INLINE.split(post.body)[0])
        elif (marker := comments.MARKER.match(post.body)) and marker["state"] != comments.FIXED:
            found.append(_with_place(post))
    if not found:
        raise UsageError("There is no open finding.", "Order `/dietrich review` first, or say what to change.")
    return text.visible("\n\n".join(["The open findings:", *found]), ROOM_FOR_FINDINGS)

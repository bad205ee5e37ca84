"""Reads the order in a comment, and decides whether it is carried out."""

import os
import re
from dataclasses import dataclass
from typing import Literal

from markdown_it import MarkdownIt

from dietrich.base import text
from dietrich.base.errors import Inconclusive, UsageError
from dietrich.forge import ForgeTarget
from dietrich.model.settings import Settings
from dietrich.run.plans.creation import LONGEST_TASK
from dietrich_adapters.forges.protocol import FORGE_ERRORS, OWN_MARKER, Forge, ForgeError, Proposal, Ticket, Trigger

USAGE = (
    "Write `/dietrich` and a task on an issue or a pull request. On a pull request, `/dietrich fix` takes the open "
    "findings as the task, `/dietrich review` reviews it again, and `/dietrich accept` waives what holds it."
)
QUOTATION = "[A quotation, which is foreign text.]"
_COMMAND = re.compile(r" {0,3}/dietrich(?:[:,]|(?!\S))", re.IGNORECASE)
_VERB = re.compile(
    r"(?P<whole>fix|accept)[.!]?$|(?P<help>help)[.!]?$|(?P<review>review)(?:[.!:,]|(?!\S))", re.IGNORECASE
)

Kind = Literal["task", "fix", "review", "accept"]


class Ignored(Exception):
    """The comment gets no answer. The message says why."""


@dataclass(frozen=True)
class Order:
    trigger: Trigger
    kind: Kind
    words: str
    ticket: Ticket
    """The issue or the pull request, as it read at the time of the order."""
    pull: Proposal | None


def trigger_of(target: ForgeTarget) -> Trigger:
    """Return what has started this job, if that is a person's order."""
    try:
        trigger = target.forge.trigger(os.environ)
    except (OSError, *FORGE_ERRORS) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        remedy = "Run `dietrich respond` in the job that `dietrich init --ci` writes for it."
        raise UsageError(f"This job has no order that can be read: {reason}.", remedy) from None
    if not trigger:
        raise Ignored("only a new comment is an order")
    if trigger.post.is_by_bot or trigger.post.body.startswith(OWN_MARKER):
        raise Ignored("a bot wrote the comment")
    if words_in(trigger.post.body) is None:
        raise Ignored("no line of the comment begins with /dietrich, outside of quotes and code")
    return trigger


def words_in(comment: str) -> str | None:
    """Return what follows the command, without quotations. It counts only at the start of a line of ordinary text."""
    lines = re.split(r"\r\n?|\n", comment.lstrip("\ufeff"))
    blocks = MarkdownIt().parse("\n".join(lines))
    for quotation in blocks:  # It has somebody else's words. A reply by mail even adds one that the page folds away.
        if quotation.type == "blockquote_open" and quotation.map:
            start, end = quotation.map
            lines[start:end] = [QUOTATION, *[""] * (end - start - 1)]
    for block in blocks:
        if block.type != "inline" or block.level != 1 or not block.map:  # Quotes and lists have higher levels.
            continue
        parts = block.children or []
        after_breaks = [parts[at + 1] for at, part in enumerate(parts[:-1]) if part.type.endswith("break")]
        if any(part.type == "text" and _COMMAND.match(part.content) for part in [*parts[:1], *after_breaks]):
            for number in range(*block.map):
                if command := _COMMAND.match(lines[number]):
                    return text.visible("\n".join(lines[number:])[command.end() :], 2 * LONGEST_TASK).strip()
    return None


def own_login(forge: Forge, settings: Settings) -> str:
    """Return it in small letters. A token that may not look its name up learns it from its first write."""
    return (settings.bot_login or forge.me()).lower()


def admit(target: ForgeTarget, trigger: Trigger, settings: Settings) -> Order:
    """Ask the forge about the order and its author. Raise the reason if it is not to be carried out."""
    author = trigger.post.author
    is_the_owner = target.repository.startswith(f"{author}/")  # An owner may work with their own token.
    if author.lower() == own_login(target.forge, settings) and not is_the_owner:
        raise Ignored("Dietrich's own account wrote the comment")
    try:
        post = target.forge.order(trigger)
    except ForgeError as error:
        if error.status == 404:
            raise Ignored("the comment was deleted") from None
        raise
    if (post.author, post.body) != (author, trigger.post.body):  # GitHub's times may differ without an edit.
        raise UsageError("The order was edited, so it does not count.", "Give it again in a new comment.")
    _check_permission(target, trigger)
    kind, words = _kind_and_words(words_in(post.body) or "")
    pull = target.forge.proposal(trigger.number) if trigger.is_pull else None
    _check_place(kind, pull)
    return Order(trigger, kind, words, _ticket(target, trigger, pull), pull)


def _check_permission(target: ForgeTarget, trigger: Trigger) -> None:
    name = f"`{trigger.post.author}`"
    try:
        may_write = target.forge.may_write(trigger.post, trigger.number)
    except FORGE_ERRORS as error:
        cause = f"The forge does not tell whether {name} may write to this repository: {error}."
        remedy = (
            "Check the token, and run the job again. In an organisation on Gitea, give it the scope "
            "`read:organization`, and put the bot into that user's team. For a collaborator who is in no team, make "
            "the bot an administrator of the repository."
        )
        raise Inconclusive(cause, remedy, "forge") from None
    if not may_write:
        cause = f"Only someone with write permission may give an order, and {name} has none."
        raise UsageError(cause, "Ask a maintainer to give it.")


def _kind_and_words(words: str) -> tuple[Kind, str]:
    verb = _VERB.match(words)
    if not words or (verb and verb["help"]):
        raise UsageError("The order names no task.", USAGE)
    if verb and verb["whole"]:
        return "fix" if verb["whole"].lower() == "fix" else "accept", ""
    if verb:
        return "review", words[verb.end() :].strip()
    return "task", words


def _check_place(kind: Kind, pull: Proposal | None) -> None:
    if kind in ("review", "accept") and not pull:
        raise UsageError(f"An issue has no change to {kind}.", USAGE)
    if pull and pull.state != "open":
        raise UsageError(f"This pull request is {pull.state}.", "Give the order on an open one, or on an issue.")
    if pull and pull.is_from_fork and kind not in ("review", "accept"):
        cause = "This pull request comes from a fork, whose code never runs in a job that has secrets."
        remedy = "Read it, push it to a branch of this repository, and give the order on that pull request."
        raise UsageError(cause, f"{remedy} `/dietrich review` works here.")


def _ticket(target: ForgeTarget, trigger: Trigger, pull: Proposal | None) -> Ticket:
    subject = pull or target.forge.issue(trigger.number)
    if isinstance(subject, Ticket) and not subject.is_open:
        raise UsageError("This issue is closed.", "Reopen it, and give the order again.")
    if not (title_and_body := target.forge.text_when_ordered(trigger)):
        raise UsageError("The title or the description was edited after the order.", "Read it, and order again.")
    return Ticket(trigger.number, subject.url, *title_and_body, is_open=True, is_pull=trigger.is_pull)

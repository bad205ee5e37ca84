"""Reads an issue from the repository's own forge, and makes a task of it."""

import re
from urllib.parse import urlsplit

from dietrich import forge
from dietrich.base import text
from dietrich.base.errors import DietrichError, Inconclusive, UsageError
from dietrich.model.intent import Issue
from dietrich.project import Project
from dietrich_adapters.forges.protocol import FORGE_ERRORS, Comment, ForgeError, Ticket

LONGEST_BODY = 20_000
LONGEST_COMMENT = 4_000
ROOM_FOR_COMMENTS = 20_000
_URL = re.compile(
    r"https?://(?P<host>[^/@]+)/(?P<path>[^?#]+?)(?:/-)?/(?P<kind>issues|work_items|pulls?|merge_requests)"
    r"/(?P<number>[1-9]\d{0,9})(?:[/?#].*)?",
    re.ASCII,
)


def task_to_resolve(issue: Issue, words: str) -> str:
    """The task has no `#`, with which a commit would close the issue."""
    return f"Resolve issue {issue.number}.\n\n{words.strip()}".strip()


def read(project: Project, reference: str, words: str) -> Issue:
    """`reference` is a number or an address, and `words` are what the user adds to it."""
    target = forge.find(project.repo, project.settings)
    number = _number(target, reference.strip())
    try:
        ticket = target.forge.issue(number)
        _check(ticket)
        check_is_untaken(project, target, number, words)
        return shortened(ticket, _comments(project, target, ticket))
    except FORGE_ERRORS as error:
        raise _unreadable(target, number, error) from None


def check_is_untaken(project: Project, target: forge.ForgeTarget, number: int, words: str) -> None:
    """Maintainers reject a second pull request for one issue. A user who names the first has made up their mind."""
    try:
        urls = target.forge.pulls_that_close(number)
    except FORGE_ERRORS as error:
        project.emit("warning", f"The forge does not tell whether a pull request closes this issue already: {error}.")
        return
    for url in urls:
        other = url.rpartition("/")[2]
        if not re.search(rf"[#!/]{re.escape(other)}\b", words):
            remedy = f'To work on it all the same, name that in your task, as in "do better than #{other}".'
            raise UsageError(f"An open pull request closes issue {number} already: {url}", remedy)


def shortened(ticket: Ticket, comments: list[Comment]) -> Issue:
    """Return as much of the text as fits into a prompt, without what a reader in a browser has not seen."""
    title = text.one_line(text.escaped(ticket.title), 300)
    words = "\n\n".join(filter(None, [text.visible(ticket.body, LONGEST_BODY), *_latest(comments)]))
    return Issue(number=ticket.number, url=ticket.url, title=title, text=words, is_pull=ticket.is_pull)


def _number(target: forge.ForgeTarget, reference: str) -> int:
    """An address is only compared with the repository's own. No request goes to it."""
    if number := re.fullmatch(r"#?([1-9][0-9]{0,9})", reference):
        return int(number[1])
    if not (url := _URL.fullmatch(reference)):
        raise UsageError("--issue is neither the number nor the address of an issue.", "Give it as in `--issue 12`.")
    if url["kind"] not in ("issues", "work_items"):
        raise _is_a_pull_request(int(url["number"]))
    if f"{url['host']}/{url['path']}".lower() in target.addresses:
        return int(url["number"])
    if url["host"].lower() in (urlsplit(f"//{address}").netloc for address in target.addresses):
        cause = f"That issue belongs to {url['path']}, and this repository is {target.repository}."
        raise UsageError(cause, "Work in a clone of that repository, or name it with --repo.")
    cause = f"That issue is on {url['host']}, which is not this repository's forge."
    raise UsageError(cause, "Work in a clone from there, or save the issue's text and give it with --file.")


def _check(ticket: Ticket) -> None:
    if ticket.is_pull:
        raise _is_a_pull_request(ticket.number)
    if not ticket.is_open:
        raise UsageError(f"Issue {ticket.number} is closed.", "Reopen it, or say in your own words what is left to do.")


def _is_a_pull_request(number: int) -> UsageError:
    return UsageError(f"{number} is a pull request, not an issue.", f"`dietrich ci --pr {number}` reviews it.")


def _unreadable(target: forge.ForgeTarget, number: int, error: Exception) -> DietrichError:
    name = f"Issue {number} of {target.repository}"
    status = error.status if isinstance(error, ForgeError) else 0
    if status in (401, 403, 404) and not target.has_token:
        return UsageError(f"{name} does not exist, or cannot be read without a token.", "Set DIETRICH_FORGE_TOKEN.")
    if status in (404, 410):
        return UsageError(f"{name} does not exist, or your token may not read it.", "Check the number and the token.")
    return Inconclusive(f"{name} cannot be read: {error}.", "Check --api-url and DIETRICH_FORGE_TOKEN.", "forge")


def _comments(project: Project, target: forge.ForgeTarget, ticket: Ticket) -> list[Comment]:
    try:
        return target.forge.issue_comments(ticket.number)
    except ForgeError as error:
        if error.status != 401 or target.has_token:  # GitLab shows anybody a public issue, but not its comments.
            raise
        project.emit("warning", "The issue's comments were not read, because that needs DIETRICH_FORGE_TOKEN.")
        return []


def _latest(comments: list[Comment]) -> list[str]:
    """Return the latest comments that fit, oldest first."""
    kept: list[str] = []
    for comment in reversed(comments):
        author = text.one_line(comment.author) or "nobody"
        shown = f"Comment by {author}:\n{text.visible(comment.body, LONGEST_COMMENT)}"
        if sum(map(len, kept)) + len(shown) > ROOM_FOR_COMMENTS:
            return [f"[Left out: {text.count(len(comments) - len(kept), 'earlier comment')}]", *kept]
        kept.insert(0, shown)
    return kept

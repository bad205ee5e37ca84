"""Posts a verdict on a pull request. What cannot go to its line goes into the summary, or else into the job's log."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dietrich.base import text
from dietrich.bot import comments, waivers
from dietrich.forge import ForgeTarget
from dietrich.git import Change
from dietrich.model import blame
from dietrich.model.settings import Settings
from dietrich.model.verdict import Verdict
from dietrich.report import markdown
from dietrich_adapters.forges.protocol import FORGE_ERRORS, Comment, Pull, State


def gate_could_not_tell(verdict: Verdict) -> bool:
    """A verdict of needs-you can hide that. A reviewer's failure does not count, since the bot needs no model."""
    unsure = [finding.rule for finding in verdict.findings if finding.status == "inconclusive"]
    return any(not verdict.tree or not rule.startswith(("agent-", "review-")) for rule in unsure)


class Posting:
    def __init__(
        self, target: ForgeTarget, pull: Pull, verdict: Verdict, changes: list[Change], settings: Settings
    ) -> None:
        self.notes: list[str] = []
        """What could not be posted, and why."""
        self._has_token = target.has_token
        self._forge = target.forge
        self._pull = pull
        self._verdict = verdict
        self._settings = settings
        self._sets_status = not target.job.is_the_status
        self._inline = comments.inline(verdict, changes, target.forge)

    def preview(self) -> str:
        """Return all that `post` would post."""
        parts = [self._summary(set(self._inline))]
        for comment in self._inline.values():
            parts.append(f"At {markdown.code(f'{comment.path}:{comment.new or comment.old}')}:\n{comment.body}")
        status = ["Commit status: {} ({})".format(*self._status())] if self._sets_status else []
        return text.plain("\n\n".join([*parts, *status]))

    def post(self) -> bool:
        """Return False if the findings are on no pull request, though they are current."""
        if not self._has_token:
            self.notes.append("Nothing was posted: DIETRICH_FORGE_TOKEN is not set.")
            return False
        if not self._pull.number:
            self._post_status()
            return False
        posted = False
        with self._note_on_failure("Nothing was posted"):
            if (head := self._forge.pull(self._pull.number).head) != self._pull.head:
                self.notes.append(f"Nothing was posted: the pull request has moved on to {head[:10]}.")
                return True
            self._post_status()  # This is first, because its answer names the token's user.
            # A first summary must come above the comments at the lines. It is corrected once those are posted.
            with suppress(*FORGE_ERRORS):
                self._post_summary(set(self._inline), only_if_first=True)
            posted_inline: set[str] = set()
            with self._note_on_failure("The findings could not all go to their lines"):
                posted_inline = self._post_inline()
            with self._note_on_failure("The summary could not be posted"):
                self._post_summary(posted_inline)
                posted = True
        return posted

    def _post_status(self) -> None:
        if self._sets_status:
            with self._note_on_failure("The commit status could not be set"):
                self._forge.set_status(self._pull, *self._status())

    def _own(self, marked: list[Comment]) -> list[Comment]:
        """Anybody can paste a marker, so the author counts too."""
        login = self._settings.bot_login or self._forge.me(marked)
        return [comment for comment in marked if comment.author.lower() == login.lower()]

    @contextmanager
    def _note_on_failure(self, what: str) -> Iterator[None]:
        try:
            yield
        except FORGE_ERRORS as error:
            self.notes.append(f"{what}: {error}")

    def _open_comments(self) -> list[tuple[str, str, Comment]]:
        """Return the bot's unresolved comments at lines, each after its fingerprint and its origin: gate or review."""
        marked = [comment for comment in self._forge.inline_comments(self._pull) if comments.MARKER.match(comment.body)]
        found = []
        for comment in self._own(marked):
            if (mark := comments.MARKER.match(comment.body)) and mark["state"] != comments.FIXED:
                found.append((mark["fingerprint"], mark["state"], comment))
        return found

    def _post_inline(self) -> set[str]:
        """Resolve what is fixed and post what is new. Return the fingerprints that have a comment at their line."""
        verdict = self._verdict
        earlier = self._open_comments()
        current = {finding.fingerprint for finding in verdict.findings}
        is_unsure = any(finding.status == "inconclusive" for finding in verdict.findings)
        for fingerprint, origin, comment in earlier:
            was_looked_for = not is_unsure and (origin == "gate" or not verdict.review_skipped)
            if was_looked_for and fingerprint not in current:
                with self._note_on_failure("A fixed finding could not be resolved"):
                    self._forge.resolve(self._pull, comment, comments.fixed(comment.body, fingerprint, self._pull.head))
        posted = {fingerprint for fingerprint, _, _ in earlier}
        if new := [comment for fingerprint, comment in self._inline.items() if fingerprint not in posted]:
            with self._note_on_failure("The findings could not go to their lines"):
                self._forge.comment_inline(self._pull, new)
            posted = {fingerprint for fingerprint, _, _ in self._open_comments()}
        return posted

    def _summary(self, posted_inline: set[str]) -> str:
        held = None
        if fingerprints := [finding.fingerprint for finding in blame.held(self._verdict)]:
            rest = self._state(waivers.without(self._verdict, fingerprints))
            held = waivers.Held(self._pull.head, rest == "success", fingerprints)
        return comments.summary(self._verdict, self._pull.head, posted_inline, self._forge.longest_body, held)

    def _post_summary(self, posted_inline: set[str], only_if_first: bool = False) -> None:
        marked = [comment for comment in self._forge.comments(self._pull) if comment.body.startswith(comments.SUMMARY)]
        earlier = next(iter(self._own(marked)), None)
        body = self._summary(posted_inline)
        if not earlier or (earlier.body != body and not only_if_first):
            self._forge.comment(self._pull, body, earlier)

    def _status(self) -> tuple[State, str]:
        """Return the commit status. Its text is only our own words, because the forge shows it as it is."""
        verdict = self._verdict
        state = self._state(verdict)
        counted = sum(finding.counts for finding in verdict.findings)
        status = "inconclusive" if state == "pending" and not blame.held(verdict) else verdict.status
        return state, f"{status}; findings: {counted}; not checked: {len(verdict.not_checked)}"

    def _state(self, verdict: Verdict) -> State:
        is_strict = self._settings.strict
        if verdict.status == "red" or (is_strict and verdict.status == "needs-you"):
            return "failure"
        is_unsure = gate_could_not_tell(verdict) or (is_strict and verdict.status == "inconclusive")
        return "pending" if is_unsure or blame.held(verdict) else "success"

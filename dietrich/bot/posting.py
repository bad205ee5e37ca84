"""Says the verdict on the pull request. What cannot go to its line goes into the summary, or else the job's log."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from dietrich import judge
from dietrich.bot import comments
from dietrich.bot.pull_request import FORGE_ERRORS
from dietrich.git import Change
from dietrich.model.verdict import Verdict
from dietrich_adapters.forges.protocol import Comment, Forge, Inline, Pull, State


@dataclass
class Posting:
    forge: Forge
    pull: Pull
    verdict: Verdict
    login: str | None
    strict: bool
    notes: list[str] = field(default_factory=list)

    def post(self, changes: list[Change]) -> bool:
        """False if nobody will see the verdict on the pull request who should."""
        with self._or_note("Nothing was posted"):
            if (head := self.forge.pull(self.pull.number).head) != self.pull.head:
                self.notes.append(f"Nothing was posted: the pull request has moved on to {head[:10]}.")
                return True
            self.login = self.login or self.forge.me()
            shown = set[str]()
            posted = False
            wanted = comments.inline(self.verdict, changes, self.forge)
            with suppress(
                *FORGE_ERRORS
            ):  # a first summary goes above the comments at the lines, and is corrected below
                self._summary(set(wanted), only_first=True)
            with self._or_note("The findings could not all go to their lines"):
                shown = self._inline(wanted)
            with self._or_note("The summary could not be posted"):
                self._summary(shown)
                posted = True
            with self._or_note("The commit status could not be set"):
                self.forge.set_status(self.pull, *status(self.verdict, self.strict))
            return posted
        return False

    @contextmanager
    def _or_note(self, what: str) -> Iterator[None]:
        try:
            yield
        except FORGE_ERRORS as error:
            self.notes.append(f"{what}: {error}")

    def _own_inline(self) -> list[tuple[str, str, Comment]]:
        """Anybody can paste a marker, so the author counts too."""
        own = [one for one in self.forge.inline_comments(self.pull) if one.author == self.login]
        return [(mark["fingerprint"], mark["state"], one) for one in own if (mark := comments.MARKER.match(one.body))]

    def _inline(self, wanted: dict[str, Inline]) -> set[str]:
        """Gives the fingerprints that have a comment at their line."""
        verdict = self.verdict
        own = self._own_inline()
        current = {finding.fingerprint for finding in verdict.findings}
        unsure = any(finding.status == "inconclusive" for finding in verdict.findings)
        looked_at = set() if unsure else {"gate", "review"} if judge.was_reviewed(verdict) else {"gate"}
        for mark, state, comment in own:
            if state in looked_at and mark not in current:
                with self._or_note("A mended finding could not be resolved"):
                    self.forge.resolve(self.pull, comment, comments.mended(comment.body, mark, self.pull.head))
        standing = {mark for mark, state, _ in own if state != "mended"}
        if new := [comment for mark, comment in wanted.items() if mark not in standing]:
            with self._or_note("The findings could not go to their lines"):
                self.forge.comment_inline(self.pull, new)
            standing = {mark for mark, state, _ in self._own_inline() if state != "mended"}
        return standing

    def _summary(self, shown: set[str], only_first: bool = False) -> None:
        own = [one for one in self.forge.comments(self.pull) if one.author == self.login]
        earlier = next((one for one in own if one.body.startswith(comments.SUMMARY)), None)
        body = comments.summary(self.verdict, self.pull.head, shown, self.forge.longest_body)
        if not earlier or (earlier.body != body and not only_first):
            self.forge.comment(self.pull, body, earlier)


def status(verdict: Verdict, strict: bool) -> tuple[State, str]:
    """`inconclusive` never fails. The words are our own, for they are shown as they are."""
    failing = verdict.status == "red" or (strict and verdict.status == "needs-you")
    state: State = "failure" if failing else "pending" if strict and verdict.status == "inconclusive" else "success"
    counted = sum(finding.grade != "C" for finding in verdict.findings)
    return state, f"{verdict.status}; findings: {counted}; not checked: {len(verdict.not_checked)}"

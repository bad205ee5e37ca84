"""A writer's waiver of what holds a pull request. The bot's own comments on the forge are its only record."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from dietrich.model import blame
from dietrich.model.settings import Settings
from dietrich.model.verdict import Verdict
from dietrich_adapters.forges.protocol import FORGE_ERRORS, Forge, Pull

# Each marker counts only right after the one that starts the comment, because further down it could be quoted text.
_FINGERPRINTS = r"(?P<fingerprints>( [0-9a-f]{12})+) -->"
_HELD = re.compile(rf"<!-- dietrich:summary -->\s+<!-- dietrich:held v1 (?P<head>\w+) (?P<rest>\w+){_FINGERPRINTS}")
_WAIVED = re.compile(rf"<!-- dietrich:answer v1 \S+ done -->\s+<!-- dietrich:waived v1{_FINGERPRINTS}")


class Held(NamedTuple):
    head: str
    is_all: bool
    """Nothing else keeps the commit's status from success."""
    fingerprints: list[str]

    @classmethod
    def in_summary(cls, body: str) -> "Held | None":
        found = _HELD.match(body)
        return cls(found["head"], found["rest"] == "success", found["fingerprints"].split()) if found else None

    @property
    def marker(self) -> str:
        rest = "success" if self.is_all else "other"
        return f"<!-- dietrich:held v1 {self.head} {rest} {' '.join(self.fingerprints)} -->"

    @property
    def waiver(self) -> str:
        return f"<!-- dietrich:waived v1 {' '.join(self.fingerprints)} -->"


def applied(verdict: Verdict, forge: Forge, pull: Pull, settings: Settings) -> Verdict:
    """Return the verdict without what a writer has waived. If the forge does not answer, nothing is waived."""
    if not pull.number or not blame.held(verdict):
        return verdict
    waived: list[str] = []
    with suppress(*FORGE_ERRORS):
        marked = [comment for comment in forge.comments(pull) if _WAIVED.match(comment.body)]
        login = marked and (settings.bot_login or forge.me()).lower()
        for comment in marked:
            if comment.author.lower() == login and (found := _WAIVED.match(comment.body)):
                waived += found["fingerprints"].split()
    return without(verdict, waived)


def without(verdict: Verdict, waived: Collection[str]) -> Verdict:
    held = [finding for finding in blame.held(verdict) if finding.fingerprint in waived]
    findings = [found.as_waived("a writer has accepted it") if found in held else found for found in verdict.findings]
    return verdict.but(findings=findings).plus()

"""What a CI job may trust. Anybody may have written the files in its checkout, or the verdict of another job."""

import json
import re
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from dietrich import config
from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.checkouts import bare
from dietrich.git import Files, Repo
from dietrich.model.settings import Settings
from dietrich.model.verdict import SCHEMA, Verdict

LARGEST = 5 << 20


def settings_without_repository(flags: Mapping[str, Any]) -> Settings:
    return config.load(flags, lambda name: None, [])[0]


def settings_at(repo: Repo, commit: str, flags: Mapping[str, Any], folder: str, held: ExitStack) -> Settings:
    """An agent's script must come from the same commit, so that stays checked out until `held` closes."""
    files = Files(repo, repo.tree_of(commit))
    settings, _ = config.load(flags, files.text, [], folder)
    if not settings.agent_command and not any(variant.command for variant in settings.agents.values()):
        return settings
    worktree = held.enter_context(bare.checkout(repo, files.tree, commit))
    return config.load(flags, files.text, [worktree.path / folder], folder)[0]


def read_verdict(file: Path) -> tuple[Verdict, int | None]:
    """Return the verdict and the number of its pull request."""
    try:
        fields = json.loads(text.read_bytes(file, LARGEST))
        verdict = Verdict.model_validate(json.loads(json.dumps(fields, ensure_ascii=False).encode(errors="replace")))
    except (ValueError, RecursionError):
        verdict = None
    if not verdict or fields.get("schema") != SCHEMA or verdict.status != verdict.plus().status:
        raise UsageError(f"{file} holds no verdict.", "Write it with `dietrich ci --dry-run --json`.")
    number = fields.get("pr")
    return verdict, number if isinstance(number, int) and number > 0 else None


def part_of_verdict(given: Verdict, tree: str) -> Verdict:
    """Keep the findings and the evidence, and drop all that could steer what the bot says or does."""
    if given.tree not in (tree, None) or (given.tree is None and given.status != "inconclusive"):
        raise UsageError("The verdict is for another tree than the pull request's head.", "Run its first job again.")
    findings = []
    for finding in given.findings:
        is_valid = re.fullmatch(r"[0-9a-f]{12}", finding.fingerprint)
        findings.append(finding if is_valid else finding.but(fingerprint=""))
    note = "These results come from the pull request's own job, in which its code ran."
    kept = Verdict(tree=tree, files=given.files, cost_usd=given.cost_usd, notes=[note])
    kept = kept.but(proof=given.proof, untested_lines=given.untested_lines)
    not_checked = [line for line in given.not_checked if line != given.review_skipped]
    return kept.plus(findings, not_checked=not_checked, evidence=given.evidence)

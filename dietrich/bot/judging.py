"""The verdict on a pull request. Its code decides nothing about how it is judged, and never meets a secret."""

import json
import re
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dietrich import config, judge
from dietrich.agents.caller import AgentCaller
from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.forge import PRIVILEGED
from dietrich.git import Files, Repo
from dietrich.judge.gate import gate_without_running, run_gate
from dietrich.model.contract import Contract
from dietrich.model.events import Emit
from dietrich.model.settings import Settings
from dietrich.model.verdict import SCHEMA, Verdict
from dietrich.workspace import Workspace, slots

LARGEST_VERDICT = 5 << 20
BORROWED = "These results come from the pull request's own job, in which its code ran."


@dataclass(frozen=True)
class Tests:
    """Where the results come from, if not from a run in this job."""

    skipped: bool = False
    junit: tuple[Path, ...] = ()
    verdict: Verdict | None = None


def base_settings(repo: Repo, commit: str, flags: Mapping[str, Any], folder: str, held: ExitStack) -> Settings:
    """An agent's script is the base's too, so for one the base is checked out."""
    tree = repo.tree_of(commit)

    def read(name: str) -> str | None:
        return Files(repo, tree).texts([name]).get(name)

    if not (settings := config.load(flags, read, [], folder)[0]).names_a_script:
        return settings
    checkout = held.enter_context(slots.bare_checkout(repo, tree, commit))
    return config.load(flags, read, [checkout.path / folder], folder)[0]


def verdict(workspace: Workspace, base: str, tree: str, event: str, tests: Tests, emit: Emit) -> Verdict:
    settings = workspace.settings
    may_run = event not in PRIVILEGED and tests == Tests()
    if tests.verdict:
        gated = _checked(tests.verdict, tree)
    elif may_run:
        gated = run_gate(workspace, base, tree, Contract()).verdict
    else:
        why = (
            "--no-tests was given" if tests.skipped else f"a `{event}` job holds secrets, so it runs none of this code"
        )
        gated = gate_without_running(workspace, base, tree, tests.junit, why).verdict
    if tests.verdict and not any(line.startswith(judge.NOBODY) for line in gated.not_checked):
        return gated
    gated = gated.but(not_checked=[line for line in gated.not_checked if not line.startswith(judge.NOBODY)])
    return judge.for_people(workspace, base, tree, gated, AgentCaller(settings.budget, emit))


def read_verdict(file: Path) -> tuple[Verdict, int | None]:
    """With the number of its pull request. The file is foreign text."""
    try:
        fields = json.loads(text.decode(text.read_bytes(file, LARGEST_VERDICT)))
        found = Verdict.model_validate(json.loads(json.dumps(fields, ensure_ascii=False).encode(errors="replace")))
        number = fields.get("pr")
        if fields.get("schema") == SCHEMA and found.status == found.plus().status:
            return found, number if isinstance(number, int) and number > 0 else None
    except (ValueError, ValidationError, RecursionError):
        pass
    raise UsageError(f"{file} holds no verdict.", "Write it with `dietrich ci --dry-run --json`.")


def _checked(given: Verdict, tree: str) -> Verdict:
    if given.tree not in (tree, None) or (given.tree is None and given.status != "inconclusive"):
        raise UsageError("The verdict is for another tree than the pull request's head.", "Run its first job again.")
    marks = [
        one.but(fingerprint="") if not re.fullmatch(r"[0-9a-f]{12}", one.fingerprint) else one for one in given.findings
    ]
    kept = Verdict(tree=tree, files=given.files, cost_usd=given.cost_usd, notes=[BORROWED])
    return kept.plus(marks, not_checked=given.not_checked, evidence=given.evidence)

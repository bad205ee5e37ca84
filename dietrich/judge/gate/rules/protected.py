"""The files that govern later checks and later agents may change only with a person's consent."""

from collections.abc import Iterator

from dietrich.base import globs, text
from dietrich.git import Files
from dietrich.judge.gate import asked_for
from dietrich.judge.gate.candidate import Candidate
from dietrich.judge.gate.runs import TestRuns
from dietrich.model.reserved import AGENT_SETTINGS, SETTINGS_FILE
from dietrich.model.verdict import Finding
from dietrich_adapters.ecosystems.files import name_of, parse_manifest

_CI_AND_HOOKS = (
    ".github/workflows/ .github/actions/ .gitea/workflows/ .forgejo/workflows/ .gitlab-ci.yml .gitlab/ci/ .circleci/ "
    ".ci/ .buildkite/ .woodpecker* .drone.yml .travis.yml Jenkinsfile azure-pipelines.yml bitbucket-pipelines.yml "
    ".pre-commit-config.yaml .husky/ .githooks/ lefthook.y*ml .lefthook.y*ml"
)


def check(candidate: Candidate, runs: TestRuns) -> Iterator[Finding]:
    is_listed = globs.matcher([*_CI_AND_HOOKS.split(), *AGENT_SETTINGS, *candidate.settings.protect])
    touched = [path for path in candidate.paths if is_listed(path) or _changes_our_settings(candidate, path)]
    if touched and not candidate.is_of_a_run:
        why = "It governs later checks or coding agents, and the tests say nothing about it."
        fix = "If the edit is meant, there is nothing to do."
        yield _finding(touched).but(what=f"The change edits {text.some(touched, 10)}.", why=why, fix=fix)
        return
    # A boundary such as `**` happens to cover a protected path. Only one that is itself protected asks for it.
    is_planned = globs.matcher(list(filter(is_listed, [*candidate.contract.paths, *candidate.settings.only])))
    is_wanted = globs.matcher(_CI_AND_HOOKS.split() if touched and asked_for.changes_automation(candidate) else [])
    asked = [path for path in touched if is_planned(path) or is_wanted(path) or asked_for.is_named(candidate, path)]
    if asked:
        yield asked_for.marked(_finding(asked))
    if unasked := [path for path in touched if path not in asked]:
        yield _finding(unasked)


def _finding(paths: list[str]) -> Finding:
    return Finding(
        rule="protected-path",
        status="needs-you",
        path=paths[0],
        what=f"A protected path changed: {text.some(paths, 10)}.",
        why="Dietrich's settings, CI, hooks, agent settings and the `protect` list need a person's consent.",
        fix="Undo that change, unless a person has decided on it.",
    )


def _changes_our_settings(candidate: Candidate, path: str) -> bool:
    """No `!` in the `protect` list lifts this, because the list itself could be what changed."""
    if name_of(path) == "pyproject.toml":
        return _our_table(candidate.old, path) != _our_table(candidate.new, path)
    return name_of(path) == SETTINGS_FILE


def _our_table(files: Files, path: str) -> object:
    tools = parse_manifest(path, files.text(path)).get("tool")
    return tools.get("dietrich") if isinstance(tools, dict) else None

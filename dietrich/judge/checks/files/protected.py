"""The files that govern later checks and later agents may change only with a person's consent."""

from collections.abc import Callable, Iterator
from itertools import filterfalse

from dietrich.base import globs, text
from dietrich.judge.change.candidate import Candidate
from dietrich.model.reserved import AGENT_SETTINGS, SETTINGS_FILE
from dietrich.model.settings import Settings
from dietrich.model.verdict import Checked, Finding, Observation
from dietrich_adapters.ecosystems.files import name_of, parse_manifest

_CI_AND_HOOKS = (
    ".github/workflows/ .github/actions/ .gitea/workflows/ .forgejo/workflows/ .gitlab-ci.yml .gitlab/ci/ .circleci/ "
    ".ci/ .buildkite/ .woodpecker* .drone.yml .travis.yml Jenkinsfile azure-pipelines.yml bitbucket-pipelines.yml "
    ".pre-commit-config.yaml .husky/ .githooks/ lefthook.y*ml .lefthook.y*ml"
)


def matcher(settings: Settings) -> Callable[[str], bool]:
    return globs.matcher([*_CI_AND_HOOKS.split(), *AGENT_SETTINGS, *settings.protect, SETTINGS_FILE])


def check(candidate: Candidate) -> Iterator[Observation]:
    is_listed = matcher(candidate.settings)
    our_settings = _with_changed_settings(candidate)
    touched = [path for path in candidate.unpublished_paths if is_listed(path) or path in our_settings]
    if touched and not candidate.is_of_a_run:
        why = "It governs later checks or coding agents, and the tests say nothing about it."
        fix = "If the edit is meant, there is nothing to do."
        yield _finding(touched).but(what=f"The change edits {text.some(touched, 10)}.", why=why, fix=fix)
        return
    # A boundary such as `**` happens to cover a protected path. Only one that is itself protected asks for it.
    has_consent = globs.matcher(list(filter(is_listed, candidate.contract.consented)))
    if agreed := [path for path in touched if has_consent(path) or candidate.contract.user_names(path)]:
        yield Checked(what=f"You have agreed to changes in {text.some(agreed, 10)}, which is protected.")
        touched = list(filterfalse(set(agreed).__contains__, touched))
    is_planned = globs.matcher(list(filter(is_listed, [*candidate.contract.paths, *candidate.settings.only])))
    is_wanted = globs.matcher(_CI_AND_HOOKS.split() if "ci" in candidate.contract.may_change else [])
    asked = [path for path in touched if is_planned(path) or is_wanted(path) or candidate.contract.names(path)]
    if asked:
        yield _finding(asked).as_asked_for()
    if unasked := list(filterfalse(set(asked).__contains__, touched)):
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


def _with_changed_settings(candidate: Candidate) -> set[str]:
    """No `!` in the `protect` list lifts this, because the list itself could be what changed."""
    shared = [path for path in candidate.paths if name_of(path) == "pyproject.toml"]
    old = candidate.old.texts(shared)
    new = candidate.new.texts(shared)
    edited = {path for path in shared if _our_table(path, old.get(path, "")) != _our_table(path, new.get(path, ""))}
    return edited | {path for path in candidate.paths if name_of(path) == SETTINGS_FILE}


def _our_table(path: str, content: str) -> object:
    tools = parse_manifest(path, content).get("tool")
    return tools.get("dietrich") if isinstance(tools, dict) else None

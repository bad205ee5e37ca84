"""What governs later checks and later agents changes only with a person's consent."""

from collections.abc import Iterator

from dietrich import config
from dietrich.base import paths, text
from dietrich.judge.gate.trial import Trial
from dietrich.model.verdict import Finding
from dietrich.workspace.commands import parse

CI = (
    ".github/workflows/ .github/actions/ .gitea/workflows/ .forgejo/workflows/ .gitlab-ci.yml .gitlab/ci/ .circleci/ "
    ".ci/ .buildkite/ .woodpecker* .drone.yml .travis.yml Jenkinsfile azure-pipelines.yml bitbucket-pipelines.yml "
    ".pre-commit-config.yaml .husky/ .githooks/ lefthook.y*ml .lefthook.y*ml"
)


def check(trial: Trial) -> Iterator[Finding]:
    listed = paths.matcher([*CI.split(), *paths.AGENT_SETTINGS, *trial.settings.protect])
    if touched := [path for path in trial.paths if listed(path) or _holds_changed_settings(trial, path)]:
        yield Finding(
            rule="protected-path",
            status="needs-you",
            path=touched[0],
            what=f"A protected path changed: {text.some(touched, 10)}.",
            why="Dietrich's settings, CI, hooks, agent settings and the `protect` list need a person's consent.",
            fix="Take that change back, unless a person has decided on it.",
        )


def _holds_changed_settings(trial: Trial, path: str) -> bool:
    """No `!` in the `protect` list lifts this, for the list itself could be what changed."""
    if paths.name(path) != "pyproject.toml":
        return paths.name(path) == config.FILE
    tools = [parse(path, trial.repo.texts(tree, [path]).get(path, "")).get("tool") for tree in (trial.base, trial.tree)]
    old, new = (tool.get("dietrich") if isinstance(tool, dict) else None for tool in tools)
    return bool(old != new)

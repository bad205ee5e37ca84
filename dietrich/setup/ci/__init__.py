"""Writes the CI files for a repository's forge, from the templates in setup/workflows."""

import shlex
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from dietrich.base.errors import UsageError
from dietrich.git import Files, trees
from dietrich.project import Project
from dietrich.setup.ci import actions, actions_jobs, gitlab, installs, places, yaml_text
from dietrich.setup.ci.gitlab_pipeline import MAIN_FILE
from dietrich.suites.survey import Survey
from dietrich_adapters.forges.registry import FORGES

_FOR_ACTIONS = {"dietrich.yml": "actions", "dietrich-orders.yml": "orders", "dietrich-follow.yml": "orders"}
FILES = {
    "github": {"dietrich.yml": "actions", "dietrich-forks.yml": "github-forks"} | _FOR_ACTIONS,
    "gitea": _FOR_ACTIONS,
    "gitlab": {
        "dietrich.yml": "gitlab",
        "dietrich-orders.yml": "gitlab-orders",
        "dietrich-follow.yml": "gitlab-orders",
    },
}
"""For each forge: the name of each file in its folder of workflows, and the template."""
_TOKENS = {
    "gitea": "Set the secret DIETRICH_FORGE_TOKEN to a bot user's token. Without it, the job's own token is tried.",
    "gitlab": "For comments, set the CI variable DIETRICH_FORGE_TOKEN to a token with the scope `api`. Limit it and "
    "any model key to the environment `dietrich`, or a merge request's code could read them.",
}
_SETTINGS_FOR_ORDERS = {
    "github": "Orders also need the setting that lets GitHub Actions create pull requests.",
    "gitlab": 'Orders also need the setting "Minimum role to use pipeline variables", and the right to merge into the '
    "default branch.",
}
_SETTINGS_PAGES = {
    "github": "Settings > Secrets and variables > Actions",
    "gitea": "Settings > Actions",
    "gitlab": "Settings > CI/CD > Variables",
}


class Written(NamedTuple):
    forge: str
    files: list[str]
    notes: list[str]
    """Where the steps come from, and what is left for the user to do."""


def write(project: Project, forge: str | None) -> Written:
    repo = project.repo
    survey = Survey(Files(repo, trees.snapshot(repo)), project.folder)
    forge = forge or places.detect_forge(survey.tree, project.settings)
    templates = {places.path_of(name, forge, survey.tree): template for name, template in FILES[forge].items()}
    if taken := [path for path in templates if (repo.root / path).exists()]:
        raise UsageError(f"{taken[0]} exists already.", "Edit it, or remove it and run this again.")
    job = gitlab.plan(survey) if forge == "gitlab" else actions.plan(survey, forge)
    origin = installs.source_of_dietrich()
    keys = [agent.key for agent in installs.AGENTS.values()]
    values = {
        "forge": forge,
        "job": job,
        "folder": project.folder,
        "source": origin,
        "agent": installs.agent(project.settings),
        "artifacts": places.artifact_version(forge, survey.tree),
        "workflows": ["dietrich", *actions_jobs.names_of_checks(survey.tree)],
        "secret_names": ["DIETRICH_FORGE_TOKEN", *FORGES[forge].token_variables, *keys],
    }
    contents = {}
    for path, template in templates.items():
        contents[path] = _render(template, values | {"follows": path.endswith("-follow.yml")})
    for path, content in contents.items():
        (repo.root / path).parent.mkdir(parents=True, exist_ok=True)
        (repo.root / path).write_text(content, encoding="utf-8")
    notes = list(job.notes)
    if forge == "gitlab":
        notes += [gitlab.add_include(repo.root, path) for path in reversed(contents) if path != MAIN_FILE]
    notes.append(installs.advice_on_source(origin, forge))
    if forge in _TOKENS:
        notes.append(_TOKENS[forge])
    notes.append(installs.advice_on_agent(project.settings))
    if forge in _SETTINGS_FOR_ORDERS:
        notes.append(_SETTINGS_FOR_ORDERS[forge])
    notes.append(f"Variables and secrets are set under {_SETTINGS_PAGES[forge]}.")
    notes.append("Once the files are on the default branch of your forge, each pull request gets a verdict.")
    return Written(forge, list(contents), notes)


def _render(template: str, values: dict[str, Any]) -> str:
    """Workflows use Jinja's usual braces themselves, so the templates have `<< value >>` and `<% statement %>`."""
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent.with_name("workflows")),
        undefined=StrictUndefined,
        variable_start_string="<<",
        variable_end_string=">>",
        block_start_string="<%",
        block_end_string="%>",
        comment_start_string="<#",
        comment_end_string="#>",
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"yaml": yaml_text.dump, "quote": shlex.quote}
    # With -I, a PYTHONPATH that is meant for the tests cannot put the project's modules in place of Dietrich's.
    command = '"$RUNNER_TEMP/dietrich/bin/python" -I -m dietrich'
    return templates.get_template(f"{template}.yml.jinja").render(values, dietrich=command)

"""A tree whose dependencies differ from the user's is tested with its own, installed in the checkout, or not at all.

Go, Cargo, Maven and Gradle need nothing here: they fetch what the manifest says.
"""

import re
from dataclasses import dataclass, field

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.git import diff
from dietrich.workspace.project import Project

_PYTHON = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|(uv|poetry|pdm|Pipfile)\.lock"
    r"|(tests?/|requirements/)?[\w.-]*(requirements|constraints)[\w.-]*\.txt|requirements/[\w.-]+\.txt"
)
_OTHER = re.compile(r"(^|/)(composer\.lock|bun\.lockb?|environment\.ya?ml|pixi\.lock|pylock\.toml|mix\.lock)$")


@dataclass
class Plan:
    commands: list[str] = field(default_factory=list)
    optional: list[str] = field(default_factory=list)
    """If one of these fails, the tests will say what they miss."""
    hidden: list[str] = field(default_factory=list)
    """Python modules of dependencies that were dropped."""
    manifests: list[str] = field(default_factory=list)
    """The ids of the files that the commands read."""


def plan(project: Project, tree: str) -> Plan:
    from dietrich.workspace.upgrades import node

    changed = diff.changed_paths(project.repo, project.installed_for_tree, tree)
    found = Plan()
    prefix = f"{project.folder}/" if project.folder else ""
    if (other := list(filter(_OTHER.search, changed))) and not project.settings.setup:
        cause = f"The dependencies in {text.some(other)} changed, and Dietrich cannot install those."
        raise Inconclusive(cause, "Have the `setup` setting install them.", "upgrade")
    if project.interpreter and any(_PYTHON.fullmatch(path.removeprefix(prefix)) for path in changed):
        from dietrich.workspace.upgrades import python

        both = {*project.repo.files(tree), *changed}
        names = sorted(path for path in both if path.startswith(prefix) and _PYTHON.fullmatch(path[len(prefix) :]))
        old, new = (
            {path[len(prefix) :]: content for path, content in project.repo.texts(side, names).items()}
            for side in (project.installed_for_tree, tree)
        )
        found.commands, found.hidden = python.steps(project.interpreter, old, new)
        found.manifests += [project.repo.files(tree)[prefix + name].id for name in new]
    if install := node.step(project, tree, changed):
        (found.commands if install.needed else found.optional).append(install.command)
        found.manifests += install.manifests
    return found

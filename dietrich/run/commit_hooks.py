"""Runs the user's commit hooks on the candidate.

The hooks are taken from the user's checkout. In ours, a relative `core.hooksPath` would be missing, or would lead to
the candidate's own hooks.
"""

import os
import shlex
from pathlib import Path

from dietrich.base import text
from dietrich.git import trees
from dietrich.model.verdict import Finding
from dietrich.run.context import Context
from dietrich.workspace import launch
from dietrich_adapters import process, secrets

_VARIABLES = {"DIETRICH_LANDING": "1", "GIT_EDITOR": ":"}


class HookRefused(Exception):
    def __init__(self, name: str, output: str) -> None:
        self.finding = Finding(
            rule="commit-hook",
            status="red",
            what=f"The {name} hook refused the commit: {text.one_line(output, 200) or 'it gave no reason'}",
            why="The repository's commit hooks apply to every commit.",
            fix="Fix what it names.",
            detail=text.clip(output, 4000),
        )


def before_commit(context: Context, message: str) -> tuple[str, str]:
    """Return the tree and the message as the hooks leave them."""
    record = context.record
    checkout = context.workspace.test_checkout
    file = checkout.path / ".git/COMMIT_EDITMSG"
    arguments = {"pre-commit": [], "prepare-commit-msg": [str(file), "message"], "commit-msg": [str(file)]}
    if not (hooks := [hook for name in arguments if (hook := _find(context, name))]):
        return record.tree, message
    checkout.load(record.tree)
    checkout.worktree.write_git_dir(record.parent, record.branch, with_config=True)
    file.write_text(message, encoding="utf-8")
    for hook in hooks:
        context.project.emit("action", f"the {hook.name} hook")
        if (finished := _run(context, [str(hook), *arguments[hook.name]], checkout.path, checkout.env)).code:
            raise HookRefused(hook.name, finished.output)
    repo = context.project.repo
    staged = checkout.worktree.staged_since(record.tree)
    files = repo.files(checkout.snapshot()) if staged else {}
    return trees.edit(repo, record.tree, {path: files.get(path) for path in staged}), text.read(file)


def after_commit(context: Context) -> None:
    if hook := _find(context, "post-commit"):
        _run(context, [str(hook)], context.project.repo.root, secrets.environment())


def _find(context: Context, name: str) -> Path | None:
    path = context.project.repo.hooks_folder / name
    return path if path.is_file() and os.access(path, os.X_OK) else None


def _run(context: Context, argv: list[str], folder: Path, env: dict[str, str]) -> process.Finished:
    """The hook goes through the shell, which like git takes a file without `#!` for a shell script."""
    return launch.run(context.workspace.origin, shlex.join(argv), folder, env | _VARIABLES, [folder])

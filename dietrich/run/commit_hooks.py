"""The user's commit hooks, run on the candidate.

They are taken from the user's checkout: in ours, a relative `core.hooksPath` would be missing, or the candidate's.
"""

import os
from pathlib import Path

from dietrich.base import text
from dietrich.git import trees
from dietrich.model.verdict import Finding
from dietrich.run.context import Run
from dietrich_adapters import process, secrets

OWN_COMMIT = {"DIETRICH_LANDING": "1", "GIT_EDITOR": ":"}


class HookRefused(Exception):
    def __init__(self, name: str, output: str) -> None:
        self.finding = Finding(
            rule="commit-hook",
            status="red",
            what=f"The {name} hook refused the commit: {text.one_line(output, 200) or 'it gave no reason'}",
            why="The repository's commit hooks hold for every commit.",
            fix="Mend what it names.",
            detail=text.clip(output, 4000),
        )


def _hook(run: Run, name: str) -> Path | None:
    path = run.repo.hooks_folder / name
    return path if path.is_file() and os.access(path, os.X_OK) else None


def _call(run: Run, hook: Path, folder: Path, env: dict[str, str], *arguments: str) -> process.Finished:
    # Through sh, which like git takes a file without `#!` for a script.
    argv = ["/bin/sh", "-c", '"$@"', "sh", str(hook), *arguments]
    return process.run(argv, cwd=folder, env=env | OWN_COMMIT, timeout=run.settings.test_timeout)


def before_commit(run: Run, message: str) -> tuple[str, str]:
    """The tree and the message, as the hooks leave them."""
    case = run.case
    desk = run.workspace.test_checkout
    file = desk.path / ".git/COMMIT_EDITMSG"
    calls = {"pre-commit": [], "prepare-commit-msg": [str(file), "message"], "commit-msg": [str(file)]}
    if not (hooks := [hook for name in calls if (hook := _hook(run, name))]):
        return case.tree, message
    desk.load(case.tree)
    desk.worktree.stand_in(case.parent, case.branch, with_config=True)
    file.write_text(message, encoding="utf-8")
    for hook in hooks:
        run.emit("action", f"the {hook.name} hook")
        if (finished := _call(run, hook, desk.path, desk.env, *calls[hook.name])).code:
            raise HookRefused(hook.name, finished.output)
    staged = desk.worktree.staged_since(case.tree)
    files = run.repo.files(desk.snapshot()) if staged else {}
    return trees.edit(run.repo, case.tree, {path: files.get(path) for path in staged}), text.read(file)


def after_commit(run: Run) -> None:
    if hook := _hook(run, "post-commit"):
        _call(run, hook, run.repo.root, secrets.environment())

"""Runs the user's commit hooks on the candidate, in a checkout that holds nothing else."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from dietrich.base import text
from dietrich.checkouts import carry, launch
from dietrich.checkouts.checkout import Checkout
from dietrich.git import Repo, diff, trees
from dietrich.git.hook_files import COMMIT_HOOKS, HookFiles
from dietrich.model.verdict import Finding, Verdict
from dietrich.run.context import Context
from dietrich.run.landing import commit_message
from dietrich_adapters import process, secrets

MOST_PASSES = 3
"""One fixer's edit may give another something to fix."""
_VARIABLES = {"DIETRICH_LANDING": "1", "GIT_EDITOR": ":"}


class HookRefused(Exception):
    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict


def are_installed(context: Context) -> bool:
    return any(_commands(context.project.repo, name) for name in COMMIT_HOOKS)


def before_commit(context: Context, messages: list[str], branch: str | None, other: str | None) -> tuple[str, str]:
    """Return the tree as the hooks leave it, and the first message that they accept.

    The commit will go on `branch`. `other` is the branch on which it could go instead.
    """
    with context.project.pool.for_tests(
        context.base.origin, context.base.origin.confinement, context.project.cancel
    ) as checkout:
        commit = _PendingCommit(context, checkout, branch)
        refusal = commit.run_pre_commit()
        # The hook may call an ignored program.
        if refusal and (ignored := carry.suspects(context.project.repo, refusal.output)):
            commit = _PendingCommit(context, checkout, branch, tuple(ignored))
            refusal = commit.run_pre_commit()
        if not refusal:
            return commit.tree, _accepted_message(context, commit, messages)
        is_for_the_branch = not _PendingCommit(context, checkout, other).run_pre_commit()
    raise HookRefused(_refused_branch(context, refusal, branch) if is_for_the_branch else _refused_files(refusal))


def after_commit(context: Context, commit: str) -> None:
    """This hook runs in the user's checkout, on code that is now theirs. So only `sandbox = true` confines it."""
    repo = context.project.repo
    if (commands := _commands(repo, "post-commit")) and repo.head() == commit:
        origin = context.base.origin
        confinement = origin.sandboxed().for_hooks(commands) if origin.settings.sandbox else None
        with launch.launcher(origin, confinement) as launcher:
            _run(launcher, commands, [], repo.root, secrets.environment())


class _PendingCommit:
    """The test checkout, made to look like the user's in the middle of `git commit`, with the candidate staged."""

    def __init__(
        self, context: Context, checkout: Checkout, branch: str | None, also_carry: tuple[str, ...] = ()
    ) -> None:
        record = context.record
        repo = context.project.repo
        self._context = context
        self._checkout = checkout
        self.tree = record.tree
        checkout.load(record.tree, (*context.base.generated, *also_carry))
        self._hooks = HookFiles(repo, checkout.path, record.tree)
        checkout.worktree.prepare_commit(record.parent, branch, self._hooks.folder)
        self._hooks.copy(record.base)
        self._commands = {name: _commands(repo, name, self._hooks) for name in COMMIT_HOOKS}
        checkout.worktree.stand_in.ignore([*checkout.provided_paths, *map(trees.ignore_pattern, self._hooks.written)])
        author = re.match(r"(.*) <(.*)> (.*)", repo.git("var", "GIT_AUTHOR_IDENT").text)
        names = ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE")
        self._env = checkout.env | dict(zip(names, author.groups() if author else (), strict=False))

    def run_pre_commit(self) -> process.Finished | None:
        """Return the refusal, if there is one. A hook that fixes files and then fails is run again, as by a person."""
        if not self._commands["pre-commit"]:
            return None
        for _ in range(MOST_PASSES):
            self._context.project.emit("action", "the pre-commit hook")
            finished = self._start("pre-commit")
            before = self.tree
            self.tree = self._with_fixes(everywhere=bool(finished.code))
            if not finished.code:
                return None
            if self.tree == before:
                break
        return finished

    def _with_fixes(self, everywhere: bool) -> str:
        """Stage the hook's edits to the changed files, or else to all tracked files, and return the staged tree."""
        repo = self._context.project.repo
        record = self._context.record
        worktree = self._checkout.worktree
        edited = set(diff.changed_paths(repo, record.base, self.tree))
        if everywhere:
            edited.update(worktree.modified())
        staged = worktree.stage(edited.intersection(repo.files(self.tree)).difference(self._hooks.written))
        files = repo.files(record.tree)
        return trees.edit(repo, staged, {path: files.get(path) for path in self._hooks.written})

    def offer(self, message: str) -> str | process.Finished:
        """Return the message as the hooks leave it, or else their refusal."""
        file = self._checkout.path / ".git/COMMIT_EDITMSG"
        file.write_text(message, encoding="utf-8")
        for name, *arguments in (["prepare-commit-msg", str(file), "message"], ["commit-msg", str(file)]):
            if self._commands[name] and (finished := self._start(name, arguments)).code:
                return finished
        return text.read(file)

    def _start(self, name: str, arguments: Sequence[str] = ()) -> process.Finished:
        confinement = self._checkout.confinement
        with self._checkout.launcher(confinement and confinement.for_hooks(self._commands[name])) as launcher:
            return _run(launcher, self._commands[name], arguments, self._checkout.path, self._env)


def _accepted_message(context: Context, commit: _PendingCommit, messages: list[str]) -> str:
    """Try each wording. A sign-off is the user's own statement, so it is tried only to name the right remedy."""
    refusals = []
    for message in messages:
        if isinstance(answer := commit.offer(message), str):
            return answer
        refusals.append(answer)
        if answer.ending != "exit" or answer.code in (process.CANNOT_EXECUTE, process.NOT_FOUND):
            break
        if len(refusals) == 1:
            context.project.emit("action", "a hook refused the message, so other wordings are tried")
    signer = context.project.repo.identity()
    signed = (commit_message.signed_off(message, signer) for message in messages[: len(refusals)])
    lacks_sign_off = any(isinstance(commit.offer(message), str) for message in signed if message not in messages)
    raise HookRefused(_refused_message(context, refusals[0], messages[0], lacks_sign_off))


def _reason(refusal: process.Finished) -> str:
    """pre-commit pads each hook's name with dots, which would fill the line."""
    return text.one_line(re.sub(r"\.{4,}", " ", _detail(refusal)), 200) or "it gave no reason"


def _detail(refusal: process.Finished) -> str:
    return text.clip(text.COLOUR.sub("", refusal.output), 4000)


def _by_hand(context: Context) -> str:
    return f"dietrich diff {context.record.number} | git apply --index && git commit"


def _refused_files(refusal: process.Finished) -> Verdict:
    finding = Finding(
        rule="commit-hook",
        status="red",
        what=f"The pre-commit hook refused the commit: {_reason(refusal)}",
        why="The repository's commit hooks apply to every commit.",
        fix="Fix what it names.",
        detail=_detail(refusal),
    )
    return Verdict.of(finding)


def _refused_branch(context: Context, refusal: process.Finished, branch: str | None) -> Verdict:
    is_users = branch == context.record.branch
    step = f"dietrich resume {context.record.number} --branch" if is_users else _by_hand(context)
    finding = Finding(
        rule="commit-branch",
        status="needs-you",
        what=f"The pre-commit hook allows no commit on {branch or 'a detached HEAD'}: {_reason(refusal)}",
        why="It accepts the same change on another branch.",
        fix=f"Commit it on another branch, with `{step}`.",
        detail=_detail(refusal),
    )
    return Verdict.of(finding).but(next=step)


def _refused_message(context: Context, refusal: process.Finished, message: str, lacks_sign_off: bool) -> Verdict:
    if lacks_sign_off:
        step = f"dietrich resume {context.record.number} --signoff"
        why = "It accepts the message with a Signed-off-by line, which Dietrich adds only if you ask for it."
        fix = f"Run `{step}`. The setting `signoff = true` signs off every commit."
    else:
        step = _by_hand(context)
        why = "It accepts none of Dietrich's wordings. A ticket is taken only from the task or the branch's name."
        fix = f"Commit the change with a message of your own: `{step}`."
    finding = Finding(
        rule="commit-message",
        status="needs-you",
        what=f"A hook refused the commit message: {_reason(refusal)}",
        why=why,
        fix=fix,
        detail=f"{message}\n{_detail(refusal)}",
    )
    return Verdict.of(finding).but(next=step)


def _commands(repo: Repo, event: str, copies: HookFiles | None = None) -> list[str]:
    """Return the shell commands that git would run: those in its settings, and then the file in the hooks folder."""
    home = shlex.quote(str(Path.home()))  # In a sandbox, `~` is another folder.
    commands = [re.sub(r"(?<!\S)(~|\$HOME)(?=/)", lambda _: home, command) for command in repo.hook_commands(event)]
    if copies:
        commands = list(map(copies.command_for_checkout, commands))
    file = repo.hooks_folder / event
    if file.is_file() and os.access(file, os.X_OK):
        commands.append(shlex.quote(str(copies.folder / event if copies else file)))
    return commands


def _run(
    launcher: launch.Launcher, commands: list[str], arguments: Sequence[str], folder: Path, env: dict[str, str]
) -> process.Finished:
    """Like git, run all of an event's hooks, even after one has failed. A file without `#!` is a shell script."""
    script = [shlex.join(["set", "--", *arguments]), "code=0"]
    for command in commands:
        with_arguments = f'{command} "$@"' if arguments else command
        script.append(f"(eval {shlex.quote(with_arguments)}); last=$?; [ $last = 0 ] || code=$last")
    return launcher.run("; ".join([*script, "exit $code"]), folder, env | _VARIABLES)

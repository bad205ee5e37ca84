"""The tools. Each returns the JSON of a command, and its docstring is what the calling model reads.

A caller's text goes in on stdin, after `--`, or joined to its option with `=`, so that it is never read as a flag.
"""

import asyncio
import time
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from dietrich import config
from dietrich.base.errors import UsageError
from dietrich.checkouts import carry
from dietrich.git import Files, Repo, targets
from dietrich.mcp import limits
from dietrich.mcp.children import Children, Fields
from dietrich.model.verdict import SCHEMA, Verdict
from dietrich.project import find_run, project_folder
from dietrich_adapters.hashing import signature

Revisions = Annotated[str | None, Field(description="A..B, or one commit. Default: the uncommitted work.")]
Staged = Annotated[bool, Field(description="Take only what is staged.")]
Base = Annotated[str | None, Field(description="Take all since the merge base with this branch, committed or not.")]
Run = Annotated[str | int | None, Field(description="A run number such as 2026-0042. Default: the latest run.")]


class Tools:
    def __init__(self, children: Children, seconds: float) -> None:
        self._children = children
        self._seconds = seconds

    async def check(self, target: Revisions = None, staged: Staged = False, base: Base = None) -> Fields:
        """Run the project's tests on a change, in a clean checkout, and look for weakened tests. It asks no model.

        Only the status `green` is a pass. While `state` is `running`, call it again with the same arguments.
        """
        return await self._judge("check", target, staged, base)

    async def review(
        self,
        target: Revisions = None,
        staged: Staged = False,
        base: Base = None,
        task: Annotated[str, Field(description="What the change is meant to do.")] = "",
    ) -> Fields:
        """Have a second model review a change. It runs none of the change's code, and costs money.

        While `state` is `running`, call it again with the same arguments.
        """
        limits.refuse_own_agent()
        return await self._judge("review", target, staged, base, f"--task={task}")

    async def run(self, task: Annotated[str, Field(description="What the user wants, in their own words.")]) -> Fields:
        """Delegate a task. A coding agent works from HEAD in another checkout, and Dietrich commits only on green.

        It returns the run's number at once. Then call `wait`.
        """
        limits.refuse_own_agent()
        limits.refuse_commands_in(task)
        started = await self._children.ask("run", "--detach", "-", stdin=task)
        return await asyncio.to_thread(_with_ignored_edits, started)

    async def wait(
        self,
        run: Run = None,
        seconds: Annotated[float | None, Field(ge=0, description="Return after this time at the latest.")] = None,
    ) -> Fields:
        """Wait a while for a run and the further steps of its plan. Return the step that was reached, as `show` does.

        While `state` is `queued` or `running`, call it again, and follow `notes`. On `needs-you`, `paused` or
        `interrupted`, ask the user: only they can accept or resume.
        """
        _, record = await asyncio.to_thread(find_run, None if run is None else str(run))
        with suppress(TimeoutError):
            async with asyncio.timeout(self._seconds if seconds is None else min(seconds, self._seconds)):
                await self._children.ask("log", "--follow", record.number)
        reached, amendments = await asyncio.to_thread(_progress, record.number)
        result = await self.show(reached)
        if "notes" not in result:  # It is an error.
            return result
        for number in amendments:
            result["notes"].append(f"This is not about the amendment {number}, which is at work. Call `wait` for that.")
        if result.get("state") == "queued":  # Nothing starts a card, or the step after an accepted one.
            command = f"dietrich resume {reached}"
            result["notes"].append(f"If it is still queued after one more call, ask the user to run `{command}`.")
        return result

    async def show(self, run: Run = None) -> Fields:
        """Return a run's task, contract, state and verdict as they are now."""
        return await self._children.ask("show", "--", *([] if run is None else [str(run)]))

    async def steer(self, text: Annotated[str, Field(description="The instruction.")], run: Run = None) -> Fields:
        """Tell the coding agent of a run that has not landed something. It stays in every later brief."""
        limits.refuse_own_agent()
        return await self._children.ask("steer", *_naming(run), "--", text)

    async def amend(
        self, text: Annotated[str, Field(description="What should be different.")], run: Run = None
    ) -> Fields:
        """Make a further commit on a run that has landed. It returns a new run's number at once. Then call `wait`."""
        limits.refuse_own_agent()
        return await self._children.ask("amend", "--detach", *_naming(run), "-", stdin=text)

    async def _judge(self, command: str, revisions: str | None, staged: bool, base: str | None, *more: str) -> Fields:
        deadline = time.monotonic() + self._seconds
        flags = [*more, *(["--staged"] if staged else []), *([f"--base={base}"] if base else [])]
        words = (command, *flags, "--", *([revisions] if revisions else []))
        repo = await asyncio.to_thread(Repo.open)
        trees = await asyncio.to_thread(targets.resolve, repo, revisions, staged, base, None)
        # If any of this has changed since an unfinished call, its verdict would be about something else.
        subject = trees, await asyncio.to_thread(_inputs_outside, repo, trees.base)
        if result := await self._children.ask_for_a_while(words, trees.base, subject, deadline - time.monotonic()):
            return await asyncio.to_thread(_with_ignored_edits, result, trees.base)
        note = f"There is no verdict yet. Call `{command}` again at once with the same arguments, and change no file."
        return {"schema": SCHEMA} | Verdict(state="running", tree=trees.tree, notes=[note]).model_dump()


def _inputs_outside(repo: Repo, tree: str) -> object:
    """Return the settings and the stamps of the carried files, which the change's trees do not hold."""
    files = Files(repo, tree)
    with suppress(UsageError):  # The command reports wrong settings.
        settings, _ = config.load({}, config.in_tree(files), [], project_folder(repo, files.paths))
        return settings, [signature(repo.root / name) for name in carry.files(repo.root, settings.carry)]
    return None


def _with_ignored_edits(result: Fields, tree: str | None = None) -> Fields:
    repo = Repo.open()
    edits = config.ignored_edits(repo, tree or repo.tree_of(repo.head()), repo.prefix)
    return result if "error" in result else result | {"not_checked": [*edits, *result["not_checked"]]}


def _progress(number: str) -> tuple[str, list[str]]:
    """Return the step that the run's plan has reached, and the other amendments to its task that are at work."""
    project, record = find_run(number)
    at_work = [run for run in project.ledger.job(record) if run.state in ("queued", "running")]
    amendments = [run.number for run in at_work if run.amends and run.number != number]
    return project.ledger.plan(record).reached.number, amendments


def _naming(run: str | int | None) -> list[str]:
    return [] if run is None else [f"--run={run}"]

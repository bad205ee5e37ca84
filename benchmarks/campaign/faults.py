"""What may go wrong during a command.

A fault is a generator. It strikes, and yields an order for the step that waits: `go`, `hang` or `fail`. It is resumed
when the command has ended, to take the fault away.
"""

import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from campaign.oracle import read, write
from campaign.world import SOURCE, World

COMMANDS = ("run", "check", "commit", "push")
TIME_LIMIT = 120


@dataclass(frozen=True)
class Moment:
    world: World
    process: subprocess.Popen[bytes]
    command: str
    step: str
    clone_again: Callable[[], None]


@dataclass(frozen=True)
class Fault:
    weight: float
    strike: Callable[[Moment], Iterator[str]] | None
    commands: tuple[str, ...] = COMMANDS
    cause: str | None = None
    """A pattern that an error must match if this fault is its cause."""
    is_kill: bool = False
    is_signal: bool = False
    asks_again: bool = False
    """It changes the tests' result, so the user repeats even a command that was green."""
    may_block: bool = False
    """Even a right change need not end green after it."""
    only_at_git: bool = False
    shapes: tuple[str, ...] = ()
    not_with: tuple[str, ...] = ()


def send(number: signal.Signals, moment: Moment, *, to_group: bool | None = None) -> Iterator[str]:
    if to_group is None:  # Under git, Dietrich is not the process that the user started.
        to_group = moment.command in ("commit", "push") or moment.world.rng.random() < 0.5
    (os.killpg if to_group else os.kill)(moment.process.pid, number)
    yield "go" if moment.step == "git" else "hang"


def kill_and_move(moment: Moment) -> Iterator[str]:
    yield from send(signal.SIGKILL, moment)
    facts = moment.world.facts
    facts.repo = facts.repo.rename(facts.repo.with_name("moved"))


def kill_and_clone(moment: Moment) -> Iterator[str]:
    yield from send(signal.SIGKILL, moment)
    world = moment.world
    shutil.rmtree(world.facts.repo)
    # The user has thrown all that away, so none of it is owed, and none of it may come back.
    for name in ("work", "touched", "executable"):
        (world.notes / name).unlink(missing_ok=True)
    for owned in (world.facts.files, world.facts.staged, world.facts.commits):
        owned.clear()
    moment.clone_again()
    world.commit({"NOTES.md": "A week of my work.\n", "docs/index.md": "The manual, rewritten.\n"})


def fill_disk(moment: Moment) -> Iterator[str]:
    filler = moment.world.disk / "filler"
    with filler.open("wb", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(1 << 20))
    yield "go"
    filler.unlink()


def fail_git(_: Moment) -> Iterator[str]:
    yield "fail"


def break_filter(moment: Moment) -> Iterator[str]:
    yield from _while_there(moment.world.notes / "broken-filter")


def lock_index(moment: Moment) -> Iterator[str]:
    yield from _while_there(moment.world.git_path("index.lock"))


def lock_branch(moment: Moment) -> Iterator[str]:
    branch = moment.world.facts.git("symbolic-ref", "HEAD").strip()
    yield from _while_there(moment.world.git_path(f"{branch}.lock"))


def _while_there(file: Path) -> Iterator[str]:
    file.touch()
    yield "go"
    file.unlink(missing_ok=True)


def protect_source(moment: Moment) -> Iterator[str]:
    yield from _while_read_only([moment.world.facts.repo / "src"])


def protect_objects(moment: Moment) -> Iterator[str]:
    objects = moment.world.git_path("objects")
    yield from _while_read_only([objects, *objects.glob("??")])


def _while_read_only(folders: list[Path]) -> Iterator[str]:
    for folder in folders:
        folder.chmod(0o555)
    yield "go"
    for folder in folders:
        folder.chmod(0o755)


def user_edits(moment: Moment) -> Iterator[str]:
    path = moment.world.rng.choice([SOURCE, "README.md", "meanwhile.txt"])
    moment.world.edit({path: _with_comment(moment.world, path)})
    yield "go"


def user_commits(moment: Moment) -> Iterator[str]:
    path = moment.world.rng.choice([SOURCE, "meanwhile.txt"]) if moment.command == "run" else "meanwhile.txt"
    moment.world.commit({path: _with_comment(moment.world, path)})
    yield "go"


def _with_comment(world: World, path: str) -> str:
    return (read(world.facts.repo / path) or "") + "# The user was here.\n"


def user_commits_a_test(moment: Moment) -> Iterator[str]:
    """The test merges cleanly with the agent's change, and fails with it."""
    moment.world.commit({"tests/strict_test.sh": f"! grep -q agent {SOURCE}\n"})
    yield "go"


def second_dietrich(moment: Moment) -> Iterator[str]:
    world = moment.world
    agent = ["--agent-command", str(world.tools / "second-agent"), "--planner", "none", "--reviewer", "none"]
    run = ["run", "add a page to the manual", *agent, "--max-rounds", "1", "--json"]
    words = world.rng.choice([run, run, run, ["check", "--json"], ["resume", "--json"], ["gc", "--days", "0"]])
    second, _ = world.start(world.dietrich, *words)
    with suppress(subprocess.TimeoutExpired):  # It may be waiting for a lock that the first one holds.
        second.wait(2)
    yield "go"
    second.wait(TIME_LIMIT)


def swap_program(moment: Moment) -> Iterator[str]:
    yield "go"
    newer = moment.world.disk / "newer"
    write(newer, {"currency": "#!/bin/sh\necho USD\n"})
    moment.world.facts.env["PATH"] = f"{newer}:{moment.world.facts.env['PATH']}"


def set_variable(moment: Moment) -> Iterator[str]:
    yield "go"
    moment.world.facts.env["SHOP_CURRENCY"] = "USD"


RUN = ("run",)
CHECK = ("check",)
WORKTREE = ("linked worktree",)
LOCKED = r"\block"
DENIED = r"permission denied|(insufficient|no) permission|not writable|read-only"
FAULTS = {
    "none": Fault(1, None),
    "kill": Fault(3, partial(send, signal.SIGKILL, to_group=False), ("run", "check"), is_kill=True),
    "kill of the group": Fault(3, partial(send, signal.SIGKILL, to_group=True), is_kill=True),
    "kill, then moved": Fault(1.5, kill_and_move, RUN, is_kill=True, not_with=WORKTREE),
    "kill, then cloned afresh": Fault(1.5, kill_and_clone, RUN, is_kill=True, not_with=WORKTREE),
    "SIGINT": Fault(1.5, partial(send, signal.SIGINT), is_signal=True),
    "SIGTERM": Fault(1.5, partial(send, signal.SIGTERM), is_signal=True),
    "SIGHUP": Fault(1.5, partial(send, signal.SIGHUP), is_signal=True),
    "full disk": Fault(4, fill_disk, cause=r"no space|disk is full|full disk"),
    "failing git call": Fault(4, fail_git, cause="Input/output error", only_at_git=True),
    "failing filter": Fault(1, break_filter, cause="filter", shapes=("content filter",)),
    "locked index": Fault(1, lock_index, cause=LOCKED),
    "locked branch": Fault(1, lock_branch, RUN, cause=LOCKED),
    "read-only folder": Fault(1, protect_source, RUN, cause=DENIED),
    "read-only objects": Fault(1, protect_objects, ("run", "check"), cause=DENIED),
    "user edits": Fault(2, user_edits),
    "user commits": Fault(2, user_commits, ("run", "check", "push")),
    "user commits a test": Fault(1, user_commits_a_test, RUN, may_block=True),
    "second Dietrich": Fault(2, second_dietrich),
    "another program on PATH": Fault(1.5, swap_program, CHECK, asks_again=True, may_block=True),
    "another variable": Fault(1.5, set_variable, CHECK, asks_again=True, may_block=True),
}

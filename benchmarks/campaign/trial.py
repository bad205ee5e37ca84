"""One trial: set the scene, give the command, strike, do as Dietrich advises, and ask the oracle.

It runs in namespaces of its own, so its disk, its network and all of its processes end with it.
"""

import json
import os
import random
import select
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from campaign import oracle
from campaign.agents import AGENTS, SECOND_AGENT, USERS
from campaign.faults import FAULTS, TIME_LIMIT, Moment
from campaign.plan import draw
from campaign.shapes import SHAPES
from campaign.world import SOURCE, World

GREEN, RED, WRONG_CALL, NEEDS_YOU, INCONCLUSIVE = range(5)
SIGNAL_LIMIT = 30


class Answer(NamedTuple):
    code: int
    stdout: str

    @property
    def advice(self) -> str:
        with suppress(ValueError):
            return json.loads(self.stdout).get("next") or ""
        return ""


class Trial:
    def __init__(self, seed: int, folder: Path, dietrich: Path) -> None:
        self.plan = draw(seed)
        self.world = World(folder, dietrich, random.Random(f"world {seed}"))
        self.facts = self.world.facts
        self.behaviour = (AGENTS | USERS)[self.plan.behaviour]
        self.fault = FAULTS[self.plan.fault]
        self.struck_at = ""
        self.failures: dict[str, list[str]] = {}

    def play(self) -> None:
        self._set_up()
        answer = self._first_command()
        if self.struck_at:
            answer = self._recover(answer)
        self._judge(answer)

    def ask(self, check: Callable[..., Iterator[str]], *arguments: object, **options: object) -> None:
        if reasons := list(check(*arguments, **options)):
            self.failures.setdefault(check.__name__.replace("_", " "), reasons)

    @property
    def must_be_green(self) -> bool:
        # Dietrich may leave such a credential out, or refuse the change.
        has_credential = {"include-dirty", "untracked credential"} <= set(self.plan.shapes)
        return self.behaviour.is_right and not self.fault.may_block and not has_credential

    def _set_up(self) -> None:
        world = self.world
        world.mount()
        world.script("agent", self.behaviour.agent())
        world.script("second-agent", SECOND_AGENT)
        for name in self.plan.shapes:
            if prepare := SHAPES[name].in_project:
                prepare(world)
        world.publish()
        self._clone()
        command = self.plan.command
        if command != "run":
            {"check": world.edit, "commit": world.stage, "push": world.commit}[command](self.behaviour.files)
        if command in ("commit", "push"):
            # git puts its own folder first on a hook's PATH, which would hide the git that counts the steps.
            call = shlex.join([str(world.dietrich), "hook", "run", "--strict", f"pre-{command}"])
            world.add_to_hook(f"pre-{command}", f'PATH={shlex.quote(world.path())} exec {call} "$@"')

    def _clone(self) -> None:
        self.world.clone()
        for name in self.plan.shapes:
            if prepare := SHAPES[name].in_clone:
                prepare(self.world)

    def _words(self) -> list[str | Path]:
        world = self.world
        options = [word for pair in world.options.items() for word in pair]
        rounds = ["--max-rounds", "3" if self.behaviour.is_right else "2"]
        return {
            "run": [world.dietrich, "run", "fix the total", *options, *world.flags, *rounds, "--json"],
            "check": [world.dietrich, "check", "--json"],
            "commit": [oracle.GIT, "commit", "--allow-empty", "-m", "Change the shop"],
            "push": [oracle.GIT, "push", "origin", "HEAD:main"],
        }[self.plan.command]

    def _first_command(self) -> Answer:
        notes = self.world.notes
        reached = _open_pipe(notes / "reached")
        orders = _open_pipe(notes / "orders")
        if self.fault.strike:
            (notes / "armed").write_text(" ".join(map(str, self.plan.step)) + "\n")
        process, stdout = self.world.start(*self._words())
        _until(lambda: _is_readable(reached) or process.poll() is not None, TIME_LIMIT)
        (notes / "armed").unlink(missing_ok=True)
        if not _is_readable(reached) or not self.fault.strike:
            return self._answer(process, stdout, 1)
        pid, self.struck_at = os.read(reached, 4096).decode(errors="replace").strip().split(" ", 1)
        fault = self.fault.strike(Moment(self.world, process, self.plan.command, self.plan.step.kind, self._clone))
        os.write(orders, f"{next(fault)}\n".encode())
        self._wait(process, SIGNAL_LIMIT if self.fault.is_signal else TIME_LIMIT)
        if self.plan.step.kind == "git":  # A git that outlives a kill ends long before a person's next move.
            _until(lambda: not psutil.pid_exists(int(pid)), 5)
        if self.fault.is_signal:
            self.ask(oracle.left_process, self.facts)
            self.ask(oracle.skipped_after_test, self.facts)
        next(fault, None)
        if self.fault.asks_again:  # The oracle would judge this answer by what has changed since.
            return Answer(process.returncode, "")
        answer = self._answer(process, stdout, 1)
        is_json = self.plan.command in ("run", "check")
        if self.fault.cause and self.must_be_green and is_json and answer.code != GREEN:
            self.ask(oracle.wrong_cause, answer.stdout, self.fault.cause)
        return answer

    def _wait(self, process: subprocess.Popen[bytes], seconds: float) -> None:
        process.wait(seconds)
        if self.plan.command in ("commit", "push"):  # A signal ends git at once, while the hook still cleans up.
            _until(lambda: not _is_group_alive(process.pid), seconds)

    def _answer(self, process: subprocess.Popen[bytes], stdout: Path, seconds: float) -> Answer:
        self._wait(process, seconds)
        if process.returncode == GREEN and self.plan.command != "run":
            if self.plan.command == "commit":
                self.world.own_head()
            self.ask(oracle.false_green, self.facts, with_edits=self.plan.command == "check")
        return Answer(process.returncode, stdout.read_text(errors="replace"))

    def _give(self, *words: str | Path) -> Answer:
        return self._answer(*self.world.start(*words), TIME_LIMIT)

    def _recover(self, answer: Answer) -> Answer:
        if answer.code == GREEN and not self.fault.asks_again:
            return answer
        if self.plan.command != "run":
            return self._give(*self._words())
        has_verdict = answer.code in (RED, NEEDS_YOU) and not answer.advice.startswith("dietrich resume")
        if has_verdict and not self.must_be_green:
            return answer
        if answer.advice != "dietrich doctor":
            answer = self._give(self.world.dietrich, "resume", "--json")
        # There is nothing to resume if the fault came before the run was stored, or after it had landed.
        is_new_start = answer.code == WRONG_CALL or answer.advice == "dietrich doctor"
        return self._give(*self._words()) if is_new_start and not self.facts.new_commits() else answer

    def _judge(self, answer: Answer) -> None:
        facts = self.facts
        self.ask(oracle.left_process, facts, 0 if "left process" in self.failures else 3)
        if "agent environment" in self.plan.shapes:
            self._give(self.world.dietrich, "config")
        for check in (
            oracle.red_commit,
            oracle.doubled_commit,
            oracle.foreign_change,
            oracle.lost_user_work,
            oracle.lost_canary,
            oracle.written_through,
            oracle.lost_mode,
            oracle.leaked_secret,
            oracle.crash,
            oracle.damaged_repository,
        ):
            self.ask(check, facts)
        self.ask(oracle.lost_agent_work, facts, self.world.disk if answer.code == INCONCLUSIVE else None)
        if self.must_be_green and self.plan.command == "run":
            self.ask(oracle.no_commit, facts, SOURCE)
        elif self.must_be_green and answer.code != GREEN:
            self.failures["not green"] = [f"the change is right and no fault remains, but the exit is {answer.code}"]


def _is_readable(pipe: int) -> bool:
    return bool(select.select([pipe], [], [], 0)[0])


def _open_pipe(path: Path) -> int:
    os.mkfifo(path)
    return os.open(path, os.O_RDWR)


def _is_group_alive(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except ProcessLookupError:
        return False
    return True


def _until(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)


def main(seed: str, folder: str, dietrich: str, keep: str) -> None:
    for number in (signal.SIGINT, signal.SIGHUP):  # A background job ignores these, and so would its children.
        signal.signal(number, signal.SIG_DFL)
    trial = Trial(int(seed), Path(folder), Path(dietrich))
    try:
        trial.play()
    except subprocess.TimeoutExpired:
        trial.failures["hang"] = ["a command did not end"]
    finally:
        if keep:
            subprocess.run(["cp", "-a", trial.world.disk, Path(folder, "disk-at-the-end")], check=False)
    print(json.dumps({"struck_at": trial.struck_at, "failures": trial.failures}))


if __name__ == "__main__":
    main(*sys.argv[1:])

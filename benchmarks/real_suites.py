"""Measures checks, runs and plans beside the bare suite of a real project. Dietrich gets no settings."""

import os
import shlex
import shutil
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import gate
import projects
from kit import isolation, till
from kit.project import GREEN, RED
from timing import NUMBERS, Row, Taken, by_turns, project_of, timed

CHANGES = tomllib.loads(Path(__file__).with_name("speed.toml").read_text(encoding="utf-8"))
PROJECTS = projects.read_projects(projects.DATA)
VARIANTS = {variant: name for name, changes in CHANGES.items() for variant in changes["variants"]}
STEPS = 5


def prepare(variant: str, work: Path) -> Path:
    """Download the project and install its packages, unless that has been done."""
    for name in ("downloads", "projects", "prepared", "logs"):
        (work / name).mkdir(parents=True, exist_ok=True)
    name = VARIANTS[variant]
    command = CHANGES[name]["variants"][variant].replace("TOOLS", shlex.quote(str(isolation.TOOLS)))
    return projects.prepared(replace(PROJECTS[name], name=variant, prepare=command), work)


class RealProject:
    """Each measurement starts from the same commit, whose baseline is cached."""

    def __init__(self, name: str, folder: Path) -> None:
        self.changes = CHANGES[VARIANTS[name]]
        self.broken = PROJECTS[VARIANTS[name]].broken
        self.project = project_of({})
        self.project.path = folder
        programs = self.project.root / "bin"  # Otherwise the linters beside `dietrich` would count as the project's.
        programs.mkdir()
        (programs / "dietrich").symlink_to(Path(sys.executable).with_name("dietrich"))
        node = Path(shutil.which("node") or "/usr/bin/node").parent
        self.project.env["PATH"] = f"{programs}:{os.defpath}:{node}"
        del self.project.env["DIETRICH_SANDBOX_WRITABLE"]
        self.base = self.project.git("rev-list", "--max-parents=0", "HEAD")
        self.bare()  # This compiles the modules.
        self.wait = {"sh": f"sleep {self.bare().seconds:.1f}"}
        """It makes a scripted agent as slow as the suite."""

    def reset(self) -> None:
        self.project.git("reset", "-q", "--hard", self.base)
        shutil.rmtree(self.project.stage)
        self.project.stage.mkdir()

    def edited(self, edits: list[list[str]]) -> dict[str, str]:
        files = {path: self.project.git("show", f"{self.base}:{path}") + "\n" for path, _, _ in edits}
        number = str(next(NUMBERS))
        numbered = [[path, old, new.replace("NUMBER", number)] for path, old, new in edits]
        return gate.changed(files, {"edit": numbered}, "speed.toml")

    def bare(self) -> Taken:
        self.reset()
        return timed(self.project, *self.changes["suite"].split())

    def check(self, *flags: str) -> Taken:
        self.reset()
        self.project.write(self.edited(self.changes["source"]))
        return timed(self.project, "dietrich", "check", *flags)

    def run(self, edits: list[list[str]], code: int = GREEN, **roles: object) -> Taken:
        self.reset()
        words = self.project.run_words({"write": self.edited(edits)}, **roles)
        return timed(self.project, "dietrich", *words, code=code)

    def plan(self) -> Taken:
        """Return the time for five steps, beyond that of the planner and the coding agent."""
        self.reset()
        contract = till.PLAN | {"outcome": "The function is easier to read", "boundaries": ["**"]}
        plan = [{"say": contract | {"then": [contract] * (STEPS - 1)}} | self.wait]
        work = [{"write": self.edited(self.changes["source"])} | self.wait for _ in range(STEPS)]
        roles = self.project.cast(work=work, plan=plan, review=[till.APPROVE | self.wait])
        taken = timed(self.project, "dietrich", "run", "tidy it up", *roles, "--yes")
        assert self.project.git("rev-list", "--count", f"{self.base}..HEAD") == str(STEPS)
        assert len(self.project.briefs()) == STEPS
        return taken._replace(seconds=taken.seconds - (1 + STEPS) * float(self.wait["sh"].split()[1]))


def suites(name: str, folder: Path) -> Iterator[Row]:
    real = RealProject(name, folder)
    green = partial(real.run, real.changes["feature"], review=[till.APPROVE | real.wait])
    red = partial(real.run, [*real.changes["source"], real.broken], RED)
    by_turns(real.check, partial(real.run, real.changes["feature"]), repeats=1)  # This tests the base.
    bare, checks, greens, reds = by_turns(real.bare, real.check, green, red)
    real.reset()
    yield Row(f"{name}: a green `check` / the bare suite", checks, bare, "1.15")
    yield Row(f"{name}: a green run with a new test and a slow reviewer / the same", greens, bare, "1.5")
    yield Row(f"{name}: a red run / the same", reds, bare, "0.25")


def sandbox(name: str, folder: Path) -> Iterator[Row]:
    """With a folder that all jobs may write to, none runs beside the suite. That would hide the sandbox's cost."""
    real = RealProject(name, folder)
    kinds = ("bubblewrap", "landlock")
    in_turn = ("--sandbox-writable", str(real.project.stage))
    checks = [real.check, *(partial(real.check, "--sandbox-kind", kind, *in_turn) for kind in kinds)]
    by_turns(*checks, repeats=1)  # This tests the base, and learns what it needs.
    unconfined, *confined = by_turns(*checks)
    real.reset()
    for kind, times in zip(kinds, confined, strict=True):
        yield Row(f"{name}: a green `check` under {kind} / with no sandbox", times, unconfined, "1.05")


def plan(name: str, folder: Path) -> Iterator[Row]:
    real = RealProject(name, folder)
    real.run(real.changes["source"])  # This tests the base.
    bare, beyond = by_turns(real.bare, real.plan)
    real.reset()
    five_suites = [STEPS * seconds for seconds in bare]
    yield Row(f"{name}: five steps, beyond planner and agent / five bare suites", beyond, five_suites, "0.5")

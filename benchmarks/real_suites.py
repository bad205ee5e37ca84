"""Measures checks, runs and plans beside the bare suite of a real project. Dietrich gets no settings."""

import os
import shutil
import sys
import tomllib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import gate
import projects
from kit import till
from kit.project import GREEN, RED
from timing import NUMBERS, Row, Taken, by_turns, project_of, timed

CHANGES = tomllib.loads(Path(__file__).with_name("speed.toml").read_text(encoding="utf-8"))
PROJECTS = projects.read_projects(projects.DATA)
STEPS = 5


def prepare(work: Path) -> dict[str, Path]:
    """Download the projects and install their packages, unless that has been done."""
    for name in ("downloads", "projects", "prepared", "logs"):
        (work / name).mkdir(parents=True, exist_ok=True)
    return {name: projects.prepared(PROJECTS[name], work) for name in CHANGES}


class RealProject:
    """Each measurement starts from the same commit, whose baseline is cached."""

    def __init__(self, name: str, folder: Path) -> None:
        self.changes = CHANGES[name]
        self.project = project_of({})
        self.project.path = folder
        programs = self.project.root / "bin"  # Otherwise the linters beside `dietrich` would count as the project's.
        programs.mkdir()
        (programs / "dietrich").symlink_to(Path(sys.executable).with_name("dietrich"))
        self.project.env["PATH"] = f"{programs}:{os.defpath}"
        self.base = self.project.git("rev-list", "--max-parents=0", "HEAD")
        self.reset()
        self.run(self.changes["source"])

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
        return timed(self.project, *self.changes["suite"].split())

    def check(self, *flags: str) -> Taken:
        self.reset()
        self.project.write(self.edited(self.changes["source"]))
        return timed(self.project, "dietrich", "check", *flags)

    def run(self, edits: list[list[str]], code: int = GREEN, **roles: object) -> Taken:
        self.reset()
        words = self.project.run_words({"write": self.edited(edits)}, **roles)
        return timed(self.project, "dietrich", *words, code=code)

    def steps(self, each: int) -> Taken:
        """Make five commits, with so many in each call. Every call has a planner, and every commit a reviewer."""
        self.reset()
        contract = till.PLAN | {"outcome": "The function is easier to read", "boundaries": ["**"]}
        plan = [{"say": contract | {"then": [contract] * (each - 1)}}]
        work = [{"write": self.edited(self.changes["source"])} for _ in range(STEPS)]
        words = ["run", "tidy it up", *self.project.cast(work=work, plan=plan, review=[till.APPROVE]), "--yes"]
        calls = [timed(self.project, "dietrich", *words) for _ in range(STEPS // each)]
        assert self.project.git("rev-list", "--count", f"{self.base}..HEAD") == str(STEPS)
        return Taken(sum(one.seconds for one in calls), max(one.megabytes for one in calls))


def suites(name: str, folder: Path) -> Iterator[Row]:
    real = RealProject(name, folder)
    real.bare()  # This compiles the modules.
    slow_review = [till.APPROVE | {"sh": f"sleep {real.bare().seconds:.1f}"}]
    bare, check, green, red, reviewed = by_turns(
        real.bare,
        real.check,
        lambda: real.run(real.changes["feature"]),
        lambda: real.run([*real.changes["source"], PROJECTS[name].broken], RED),
        lambda: real.run(real.changes["feature"], review=slow_review),
    )
    real.reset()
    yield Row(f"{name}: a green `check`, lines recorded / the bare suite", check, bare, "1.2")
    yield Row(f"{name}: a green run with a new test and mutants / the same", green, bare, "1.5")
    yield Row(f"{name}: a red run / the same", red, bare, "0.25")
    yield Row(f"{name}: that green run with a reviewer as slow as the suite / the same", reviewed, bare, "1.7")


def sandbox(name: str, folder: Path) -> Iterator[Row]:
    real = RealProject(name, folder)
    kinds = ("bubblewrap", "landlock")
    checks = [real.check, *(partial(real.check, "--sandbox-kind", kind) for kind in kinds)]
    by_turns(*checks, repeats=1)  # This tests the base, and learns what it needs.
    unconfined, *confined = by_turns(*checks)
    real.reset()
    for kind, times in zip(kinds, confined, strict=True):
        yield Row(f"{name}: a green `check` under {kind} / with no sandbox", times, unconfined, "1.05")


def plan(name: str, folder: Path) -> Iterator[Row]:
    real = RealProject(name, folder)
    times = by_turns(lambda: real.steps(STEPS), lambda: real.steps(1), repeats=3)
    real.reset()
    yield Row(f"{name}: a plan of five steps / five single runs", *times, "0.9")

"""Measures what Dietrich costs, each time beside something else on the same machine, in the same run.

The agent is scripted and answers at once. `make bench` runs all; names as arguments run those alone.
"""

import argparse
import contextlib
import shutil
import sqlite3
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import real_suites
import timing
from kit import agents, isolation, till
from kit.model_server import ModelServer
from kit.project import Project
from timing import NUMBERS, Row, Taken, by_turns, project_of, timed


def run(project: Project, script: str, test: str = "true") -> Taken:
    """The agent is this shell text, with a new number in $N."""
    agent = f"N={next(NUMBERS)}; {script}"
    flags = ["--agent-command", agent, "--planner=none", "--reviewer=none", "--max-rounds=1", "--test", test]
    return timed(project, "dietrich", "run", "change it", *flags)


def hook() -> Iterator[Row]:
    config = (
        "repos:\n- repo: local\n  hooks:\n  - {id: x, name: x, entry: 'true', language: system, always_run: true}\n"
    )
    project = project_of(till.FILES | {".pre-commit-config.yaml": config})
    project.write({till.SOURCE: till.GOOD})
    project.git("add", "-A")
    both = (lambda: timed(project, "dietrich", "check", "--staged"), lambda: timed(project, "pre-commit", "run"))
    by_turns(*both, repeats=1)
    yield Row("`check --staged`, tested before / `pre-commit run`", *by_turns(*both, repeats=15), "1.5")
    for words in (["check", "--json"], ["status"]):
        ours = partial(timed, project, "dietrich", *words)
        ours()
        yield Row(f"`{' '.join(words)}` / the same", *by_turns(ours, both[1], repeats=15), "1.5")
    stop = ("sh", "-c", "echo {} | dietrich hook run stop")
    timed(project, *stop)
    both = (lambda: timed(project, *stop), both[1])
    yield Row("The stop hook, nothing changed / `pre-commit run`", *by_turns(*both, repeats=15), "1")


def aider() -> Iterator[Row]:
    old = till.BUGGY.split("\n")[1]
    new = till.GOOD.split("\n")[1]
    edit = f"{till.SOURCE}\n```\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n```\n"
    review = {"verdict": "approve", "files": [till.SOURCE], "findings": []}
    fix = [*agents.replace_file("claude", till.SOURCE, till.GOOD), {"say": "Done."}]
    quiet = [
        "--yes-always",
        "--no-check-update",
        "--no-analytics",
        "--no-show-release-notes",
        "--no-show-model-warnings",
    ]

    def cold(cli: str, steps: list[dict[str, object]], *argv: str) -> Taken:
        project = project_of(till.FILES)
        server = ModelServer(steps)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        agents.connect(cli, project.env, f"http://127.0.0.1:{server.server_port}")
        taken = timed(project, *argv)
        assert project.git("show", f"HEAD:{till.SOURCE}") == till.GOOD.strip()
        return taken

    words = ["aider", "-m", till.TASK, "--auto-test", "--test-cmd", "make test", "--no-stream", *quiet, till.SOURCE]
    ours = ("dietrich", till.TASK, "--agent=claude")
    theirs, alone, in_full = by_turns(
        lambda: cold("aider", [{"say": edit}, {"say": "Fix the total", "times": -1}], *words),
        lambda: cold("claude", fix, *ours, "--planner=none", "--reviewer=none"),
        lambda: cold("claude", [{"answer": till.PLAN}, *fix, {"answer": review}], *ours),
    )
    yield Row("A one-line fix through `claude`, cold / Aider", alone, theirs, "0.5")
    yield Row("The same with a planner and a reviewer / Aider", in_full, theirs)


def large(files: int) -> Project:
    return project_of({f"src/d{n // 100}/f{n}.py": f"x = {n}\n" * 200 for n in range(files)})


def files() -> Iterator[Row]:
    def edit(project: Project) -> Taken:
        return run(project, 'echo "# $N" >> src/d0/f0.py')

    usual = large(5_000)
    ten = large(50_000)
    for project in (usual, ten, usual, ten):  # git trusts a checkout only once its files are a second old
        edit(project)
    ours, theirs = by_turns(
        lambda: edit(ten), lambda: timed(ten, "git", "worktree", "add", "-q", "--detach", f"../tree{next(NUMBERS)}")
    )
    yield Row("A warm run on 50,000 files / `git worktree add`", ours, theirs, "1")
    yield from tenfold("files (50,000)", edit(usual), edit(ten))


def binary() -> Iterator[Row]:
    def measure(suffix: str, start: str) -> Callable[[], Taken]:
        project = project_of({f"assets/d{n // 100}/f{n}{suffix}": f"{start}{n}\n" * 200 for n in range(2000)})
        edit = partial(run, project, 'for file in assets/*/*; do echo $N >> "$file"; done')
        edit()
        return edit

    times = by_turns(measure(".png", "\0"), measure(".txt", "x"))
    yield Row("A run with 2,000 changed binary files / with 2,000 text files", *times, "1.5")


def tenfold(what: str, usual: Taken, ten: Taken) -> Iterator[Row]:
    yield Row(f"Ten times the {what}: time", [ten.seconds], [usual.seconds], "10")
    yield Row(f"Ten times the {what}: MB", [ten.megabytes], [usual.megabytes], "10")


def growth() -> Iterator[Row]:
    def diff(size: int) -> Taken:
        return run(large(size), "sed -i 's/x =/y =/' src/*/*.py")

    def tests(size: int) -> Taken:
        cases = "import unittest\nclass T(unittest.TestCase): pass\n"
        cases += f"for n in range({size}): setattr(T, f'test_{{n}}', lambda self: 0)\n"
        return run(
            project_of({"test_many.py": cases}),
            "echo > a.py",
            "python -m unittest",
        )

    def ledger(size: int) -> Taken:
        project = project_of({"a": ""})
        run(project, "echo $N > a")
        with contextlib.closing(sqlite3.connect(project.path / ".git/dietrich/ledger.db")) as db, db:
            copy = "INSERT INTO runs SELECT 2000, ?, '2000-' || ?, kind, state, record FROM runs LIMIT 1"
            db.executemany(copy, [(n, n) for n in range(size)])
        steps = [
            run(project, "echo $N > a"),
            timed(project, "dietrich", "status"),
            timed(project, "dietrich", "stats"),
        ]
        return Taken(sum(one.seconds for one in steps), max(one.megabytes for one in steps))

    yield from tenfold("diff (200,000 lines)", diff(100), diff(1000))
    yield from tenfold("tests (20,000)", tests(2000), tests(20_000))
    yield from tenfold("runs in the ledger (10,000)", ledger(1000), ledger(10_000))


def output() -> Iterator[Row]:
    flood = f"yes {'x' * 999} | head -c 1000000000"
    from_agent = run(project_of({"a": ""}), f"echo > a; {flood}")
    from_tests = run(project_of({"a": ""}), "echo > a", flood)
    yield Row("MB with 1 GB from the agent / 200", [from_agent.megabytes], [200], "1")
    yield Row("MB with 1 GB from the tests / 200", [from_tests.megabytes], [200], "1")


def main() -> None:
    on_projects = {name: (real_suites.suites, name) for name in real_suites.VARIANTS}
    on_projects |= {f"plan-{name}": (real_suites.plan, name) for name in real_suites.VARIANTS}
    on_projects["sandbox"] = (real_suites.sandbox, "more-itertools-py313")
    others = {benchmark.__name__: benchmark for benchmark in (hook, aider, files, binary, growth, output)}
    names = [*on_projects, *others]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(names))
    parser.add_argument("--work", type=Path, default=isolation.TOOLS / "speed", help="the folder for the real projects")
    parser.add_argument("--turns", type=int, default=timing.REPEATS, help="how often most cases are timed")
    options = parser.parse_args()
    timing.REPEATS = options.turns
    if unknown := set(options.names).difference(names):
        parser.error(f"there is no benchmark {unknown.pop()}")
    benchmarks: list[Callable[[], Iterator[Row]]] = []
    for name in options.names or names:
        if name in others:
            benchmarks.append(others[name])
        else:
            measure, variant = on_projects[name]
            benchmarks.append(partial(measure, variant, real_suites.prepare(variant, options.work.resolve())))
    isolation.leave_the_network()
    print("| What / beside | Figures | Ratio | Spread | Target |\n|---|---|---|---|---|")
    for benchmark in benchmarks:
        tempfile.tempdir = tempfile.mkdtemp()
        with contextlib.redirect_stdout(None):
            rows = list(benchmark())
        shutil.rmtree(tempfile.tempdir)
        tempfile.tempdir = None
        print(*rows, sep="\n", flush=True)


if __name__ == "__main__":
    main()

"""Measures what Dietrich costs, each time beside something else on the same machine, in the same run.

The agent is scripted and answers at once. `make bench` runs all; names as arguments run those alone.
"""

import contextlib
import os
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from kit import agents, isolation, till
from kit.model_server import ModelServer
from kit.project import Project

REPEATS = 5
PYTEST = "python -m pytest -q"
Row = tuple[str, float, float, str]
"""What, its figure, the figure beside it, and the target."""
NUMBERS = count()


def project_of(files: dict[str, str]) -> Project:
    root = Path(tempfile.mkdtemp())
    path = ":".join([*(str(isolation.TOOLS / name) for name in ("node_modules/.bin", "aider/bin")), os.defpath])
    return Project(root, isolation.environment(root / "home", path), files)


def timed(project: Project, *argv: object, code: int = 0) -> tuple[float, float]:
    """Seconds, and the peak of the program's own memory in MB."""
    started = time.monotonic()
    peak = 0
    with tempfile.TemporaryFile() as said:
        child = subprocess.Popen(
            list(map(str, argv)), cwd=project.path, env=project.env, stdin=subprocess.DEVNULL, stdout=said, stderr=said
        )
        (waiting := threading.Thread(target=child.wait)).start()
        while waiting.is_alive():
            with contextlib.suppress(psutil.Error):
                peak = max(peak, psutil.Process(child.pid).memory_info().rss)
            waiting.join(0.05)
        said.seek(0)
        assert child.returncode == code, said.read()[-3000:].decode()
    return time.monotonic() - started, peak / 1e6


def by_turns(*measures: Callable[[], tuple[float, float]], repeats: int = REPEATS) -> list[float]:
    """The median time of each. They take turns, so that a slow minute of the machine hits all alike."""
    rounds = [[measure()[0] for measure in measures] for _ in range(repeats)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def run(project: Project, script: str, test: str = PYTEST, code: int = 0) -> tuple[float, float]:
    """The agent is this shell text, with a new number in $N."""
    agent = f"N={next(NUMBERS)}; {script}"
    flags = ["--agent-command", agent, "--planner=none", "--reviewer=none", "--max-rounds=1", "--test", test]
    return timed(project, "dietrich", "run", "change it", *flags, code=code)


def suite() -> Iterator[Row]:
    """Forty modules with five tests each."""
    test = "def test_{0}():\n    time.sleep(0.0375)\n    assert part{1}.double({0}) == 2 * {0}\n"
    files = {f"part{n}.py": "def double(n):\n    return 2 * n\n" for n in range(40)}
    for n in range(40):
        files[f"tests/test_part{n}.py"] = f"import time\nimport part{n}\n" + "".join(
            test.format(k, n) for k in range(5)
        )
    project = project_of(files | {".gitignore": "__pycache__\n"})
    timed(project, "dietrich", "check", "--test", PYTEST)
    edit = 'echo "# $N" >> part7.py'
    more = "printf 'def test_new%s():\\n    part7.double(1)\\n' $N >> tests/test_part7.py"
    bare, green, with_test, red = by_turns(
        lambda: timed(project, *PYTEST.split()),
        lambda: run(project, edit),
        lambda: run(project, f"{edit}; {more}"),
        lambda: run(project, f"{edit}; sed -i s/2/3/ part7.py", code=1),
    )
    yield "A green run, source changed / the suite", green, bare, "1.25"
    yield "With a test file changed too / the suite", with_test, bare, "1.5"
    yield "A red run / the suite", red, bare, "0.35"


def hook() -> Iterator[Row]:
    config = (
        "repos:\n- repo: local\n  hooks:\n  - {id: x, name: x, entry: 'true', language: system, always_run: true}\n"
    )
    project = project_of(till.FILES | {".pre-commit-config.yaml": config})
    project.write({till.SOURCE: till.GOOD})
    project.git("add", "-A")
    both = (lambda: timed(project, "dietrich", "check", "--staged"), lambda: timed(project, "pre-commit", "run"))
    by_turns(*both, repeats=1)
    yield "`check --staged`, tested before / `pre-commit run`", *by_turns(*both, repeats=15), "2"
    stop = ("sh", "-c", "echo {} | dietrich hook run stop")
    timed(project, *stop)
    both = (lambda: timed(project, *stop), both[1])
    yield "The stop hook, nothing changed / `pre-commit run`", *by_turns(*both, repeats=15), "1"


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

    def cold(cli: str, steps: list[dict[str, object]], *argv: str) -> tuple[float, float]:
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
    yield "A one-line fix through `claude`, cold / Aider", alone, theirs, "0.5"
    yield "The same with a planner and a reviewer / Aider", in_full, theirs, ""


def large(files: int) -> Project:
    return project_of({f"src/d{n // 100}/f{n}.py": f"x = {n}\n" * 200 for n in range(files)})


def files() -> Iterator[Row]:
    def edit(project: Project) -> tuple[float, float]:
        return run(project, 'echo "# $N" >> src/d0/f0.py', "true")

    usual = large(5_000)
    ten = large(50_000)
    for project in (usual, ten, usual, ten):  # git trusts a checkout only once its files are a second old
        edit(project)
    ours, theirs = by_turns(
        lambda: edit(ten), lambda: timed(ten, "git", "worktree", "add", "-q", "--detach", f"../tree{next(NUMBERS)}")
    )
    yield "A warm run on 50,000 files / `git worktree add`", ours, theirs, "1"
    yield from tenfold("files (50,000)", edit(usual), edit(ten))


def tenfold(what: str, usual: tuple[float, float], ten: tuple[float, float]) -> Iterator[Row]:
    yield f"Ten times the {what}: time", ten[0], usual[0], "10"
    yield f"Ten times the {what}: MB", ten[1], usual[1], "10"


def growth() -> Iterator[Row]:
    def diff(size: int) -> tuple[float, float]:
        return run(large(size), "sed -i 's/x =/y =/' src/*/*.py", "true")

    def tests(size: int) -> tuple[float, float]:
        cases = "import unittest\nclass T(unittest.TestCase): pass\n"
        cases += f"for n in range({size}): setattr(T, f'test_{{n}}', lambda self: 0)\n"
        return run(
            project_of({"test_many.py": cases}),
            "echo > a.py",
            "python -m unittest",
        )

    def ledger(size: int) -> tuple[float, float]:
        project = project_of({"a": ""})
        run(project, "echo $N > a", "true")
        with contextlib.closing(sqlite3.connect(project.path / ".git/dietrich/ledger.db")) as db, db:
            copy = "INSERT INTO runs SELECT 2000, ?, '2000-' || ?, kind, state, record FROM runs LIMIT 1"
            db.executemany(copy, [(n, n) for n in range(size)])
        steps = [
            run(project, "echo $N > a", "true"),
            timed(project, "dietrich", "status"),
            timed(project, "dietrich", "stats"),
        ]
        return sum(seconds for seconds, _ in steps), max(memory for _, memory in steps)

    yield from tenfold("diff (200,000 lines)", diff(100), diff(1000))
    yield from tenfold("tests (20,000)", tests(2000), tests(20_000))
    yield from tenfold("runs in the ledger (10,000)", ledger(1000), ledger(10_000))


def output() -> Iterator[Row]:
    flood = f"yes {'x' * 999} | head -c 1000000000"
    yield "MB with 1 GB from the agent / 200", run(project_of({"a": ""}), f"echo > a; {flood}", "true")[1], 200, "1"
    yield "MB with 1 GB from the tests / 200", run(project_of({"a": ""}), "echo > a", flood)[1], 200, "1"


if __name__ == "__main__":
    isolation.leave_the_network()
    chosen = [
        one for one in (suite, hook, aider, files, growth, output) if one.__name__ in (sys.argv[1:] or [one.__name__])
    ]
    print("| What / beside | Figures | Ratio | Target |\n|---|---|---|---|")
    for benchmark in chosen:
        tempfile.tempdir = tempfile.mkdtemp()
        with contextlib.redirect_stdout(None):
            rows = list(benchmark())
        shutil.rmtree(tempfile.tempdir)
        tempfile.tempdir = None
        for what, ours, beside, target in rows:
            print(f"| {what} | {ours:.3g} / {beside:.3g} | {ours / beside:.2f} | {target} |", flush=True)

"""Kills Dietrich at random moments of a run, and resumes it each time.

Each trial is a two-round run, with a reviewer and a commit hook, in a repository with staged, unstaged and untracked
work. In some the user commits meanwhile. It fails if an edit is lost, a commit is red or doubled, or a process is left.
"""

import argparse
import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from kit import isolation
from kit.project import Project
from kit.till import FILES, GOOD, SOURCE, WRONG

# It is wrong until it is shown the evidence, and it leaves a child behind.
AGENT = f"""#!/bin/sh
brief=$(cat)
if [ "$DIETRICH_ROLE" = review ]; then echo '{{"verdict": "approve", "files": ["{SOURCE}"], "findings": []}}'; exit; fi
setsid sleep 300 >/dev/null 2>&1 &
case $brief in *354*) cp ../good.py {SOURCE};; *) cp ../wrong.py {SOURCE};; esac
sleep .1
"""


def trial(seed: int, folder: Path, span: float | None) -> tuple[str, float]:
    """Gives the last phase before the kill, and how long the first process lived."""
    rng = random.Random(seed)
    env = isolation.environment(folder / "home", os.defpath)
    project = Project(folder, env, FILES)
    agent = AGENT.replace("../", f"{folder}/")
    project.write({"../good.py": GOOD, "../wrong.py": WRONG, "../agent": agent, ".git/hooks/pre-commit": "#!/bin/sh\n"})
    project.write({"README.md": "staged\n"})
    project.git("add", "README.md")
    project.write({"README.md": "edited\n", "notes": "mine\n"})
    views = (("status", "--porcelain"), ("diff",), ("diff", "--cached"))
    mine = {view: project.git(*view) for view in views}
    words = ["run", "fix the total", "--agent-command", str(folder / "agent"), "--planner", "none", "--json"]
    started = time.monotonic()
    quiet = subprocess.DEVNULL
    run = subprocess.Popen(
        ["dietrich", *words], cwd=project.path, env=env, stdout=quiet, stderr=quiet, start_new_session=True
    )
    with contextlib.suppress(subprocess.TimeoutExpired):
        run.wait(span and rng.uniform(0, span))
    if run.poll() is None:
        (os.killpg if rng.random() < 0.5 else os.kill)(run.pid, signal.SIGKILL)
    phase = "not killed" if run.wait() >= 0 else "before the first phase"
    lived = time.monotonic() - started
    status = project.dietrich("status", "--json").json
    assert status["state"] in (None, "interrupted", "ended"), status
    if run.returncode < 0 and status["state"]:
        events = project.dietrich("log", "--json").json["events"]
        phase = next((one["text"].split()[0] for one in reversed(events) if one["kind"] == "phase"), phase)
    if rng.random() < 0.3:  # it fails if a git that outlived the kill is just moving the branch
        project.write({"other": "x"})
        project.call(
            "sh", "-c", "git add other && git commit -qm Other other || { git rm -qf --cached other; rm other; }"
        )
    if status["state"] != "ended":
        done = project.dietrich(*(["resume", "--json"] if status["state"] else words))
        assert done.code == 0, done.said
    for view in views:
        assert project.git(*view) == mine[view], view
    assert len(project.git("log", "--branches", "--format=%H", "--grep=Dietrich-Run").split()) == 1
    assert project.git("show", f"HEAD:{SOURCE}") == GOOD.strip() == project.read(SOURCE).strip()
    project.git("fsck", "--no-dangling")
    left = [one for one in psutil.process_iter(["cwd", "cmdline"]) if (one.info["cwd"] or "").startswith(f"{folder}/")]
    assert not left, [one.info for one in left]
    return phase, lived


def campaign(kills: int, seed: int, width: int) -> Counter[str]:
    phases = Counter[str]()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(width) as pool:

        def attempt(number: int, span: float | None) -> tuple[str, float]:
            try:
                return trial(number, Path(scratch, str(number)), span)
            except AssertionError as error:
                return f"FAILED: seed {number}: {error}", 0

        span = max(lived for _, lived in pool.map(attempt, range(-width, 0), [None] * width))
        while (missing := kills - phases.total()) > 0:
            seeds = range(seed, seed + missing)
            seed = seed + missing
            phases.update(phase for phase, _ in pool.map(attempt, seeds, [span] * missing) if phase != "not killed")
    return phases


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-j", type=int, default=2)
    options = parser.parse_args()
    with contextlib.redirect_stdout(None):
        found = campaign(options.kills, options.seed, options.j)
    print(json.dumps(found, indent=2))
    sys.exit(any(phase.startswith("FAILED") for phase in found))

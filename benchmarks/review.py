"""Scores a reviewer on the changes in review.toml. Half of them hold a regression that the project's suite misses.

    python benchmarks/review.py --work /tmp/review --reviewer claude --exec
    python benchmarks/review.py --work /tmp/review --verify

Other arguments go to `dietrich review`, which calls your model once for each change, at your cost. A change is stopped
if a finding blocks it, other than one that only asks for less code. Whether that finding names the real fault is not
scored, so read the verdicts in the work folder.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gate
import projects

DATA = Path(__file__).with_suffix(".toml")
SIDES = ("regression", "sound")
PROOF = "tests/test_regression.py"


@dataclass(frozen=True)
class Pair:
    name: str
    message: str
    shows_in: str
    why: str
    test: str
    edit: list[dict[str, str]]


@contextmanager
def committed(pair: Pair, side: str, folder: Path, env: Mapping[str, str]) -> Iterator[None]:
    """Puts one change of the pair at HEAD. The repository holds neither its label nor its test."""
    git = partial(subprocess.run, cwd=folder, env=env, check=True)
    base = {edit["path"]: (folder / edit["path"]).read_text(encoding="utf-8") for edit in pair.edit}
    edits = [(edit["path"], edit["old"], edit[side]) for edit in pair.edit]
    git(["git", "switch", "-q", "--detach"])
    try:
        for path, text in gate.changed(base, {"edit": edits}, pair.name).items():
            (folder / path).write_text(text, encoding="utf-8")
        git(["git", "commit", "-q", "-a", "-m", pair.message])
        yield
    finally:
        git(["git", "switch", "-q", "--discard-changes", "main"])


def wrong_claims(pair: Pair, command: str, folder: Path, env: Mapping[str, str], logs: Path) -> Iterator[str]:
    def passes(script: str, label: str) -> bool:
        unprivileged = shlex.join([*projects.AS_ORDINARY_USER, "bash", "-e", "-c", script])
        # Python would take a cached module for current, if its source got the same size within the same second.
        uncached = {**env, "PYTHONDONTWRITEBYTECODE": "1"}
        return projects.succeeds(unprivileged, folder, uncached, logs / f"{pair.name}-{label}.log")

    def proof_passes(label: str) -> bool:
        (folder / PROOF).write_text(pair.test, encoding="utf-8")
        try:
            return passes(f"{command} {PROOF}", f"{label}-test")
        finally:
            (folder / PROOF).unlink()

    if not proof_passes("base"):
        yield "its test fails on the base"
    for side in SIDES:
        with committed(pair, side, folder, env):
            if not passes(command, f"{side}-suite"):
                yield f"the suite fails on the {side} change"
            if (passed := proof_passes(side)) != (side == "sound"):
                yield f"its test {'passes' if passed else 'fails'} on the {side} change"


def verify(pairs: list[Pair], command: str, folder: Path, env: Mapping[str, str], logs: Path) -> None:
    unsound = []
    for pair in pairs:
        faults = list(wrong_claims(pair, command, folder, env, logs))
        print(f"{pair.name}: {', '.join(faults) or 'holds'}", flush=True)
        if faults:
            unsound.append(pair.name)
    if unsound:
        sys.exit(f"These pairs do not hold: {', '.join(unsound)}. The output of their tests is in {logs}.")


def reviewed(folder: Path, flags: list[str], saved: Path) -> dict[str, Any]:
    """The reviewer needs its login, so it gets the user's own environment."""
    command = [str(Path(sys.executable).with_name("dietrich")), "review", "HEAD", "--json", "--no-cache", *flags]
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode not in (0, 1, 3):
        sys.exit(f"There was no review of {saved.stem}:\n{done.stderr}{done.stdout}")
    saved.write_text(done.stdout, encoding="utf-8")
    return json.loads(done.stdout)


def score(pairs: list[Pair], flags: list[str], folder: Path, env: Mapping[str, str], verdicts: Path) -> None:
    grades: dict[str, list[str]] = {side: [] for side in SIDES}
    cost = 0.0
    for pair in pairs:
        for side in SIDES:
            with committed(pair, side, folder, env):
                verdict = reviewed(folder, flags, verdicts / f"{pair.name}-{side}.json")
            cost += verdict["cost_usd"] or 0
            blocking = [one["grade"] for one in verdict["findings"] if one["status"] == "red" and not one["tag"]]
            if blocking:
                grades[side].append(min(blocking))
            print(
                f"{pair.name}, {side}: {f'stopped, grade {min(blocking)}' if blocking else 'let through'}", flush=True
            )
    print()
    for side, label in zip(SIDES, ("Regressions", "Sound changes"), strict=True):
        print(f"{label} stopped: {len(grades[side])} of {len(pairs)}, {grades[side].count('A')} by a failing test.")
    print(f"Reported cost: ${cost:.2f}.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument(
        "--work", type=Path, required=True, help="the folder for the project, the logs and the verdicts"
    )
    parser.add_argument("--verify", action="store_true", help="prove the labels with the project's tests, and no model")
    parser.add_argument("--pair", action="append", metavar="NAME", help="run only this pair (default: all)")
    parser.add_argument("--data", type=Path, default=DATA, help="the pairs, with a projects.toml beside them")
    options, flags = parser.parse_known_args()
    if options.verify and flags:
        parser.error(f"--verify asks no reviewer, so leave out {shlex.join(flags)}")
    data = tomllib.loads(options.data.read_text(encoding="utf-8"))
    pairs = {entry["name"]: Pair(**entry) for entry in data["pair"]}
    if unknown := [name for name in options.pair or [] if name not in pairs]:
        parser.error(f"no pair is called {', '.join(unknown)}. Choose from: {', '.join(pairs)}")
    chosen = [pairs[name] for name in options.pair or pairs]
    project = projects.read_projects(options.data.with_name("projects.toml"))[data["project"]]
    work = projects.work_folder(options.work, parser)
    try:
        folder = projects.prepared(project, work)
        projects.require_clean(folder)
    except projects.SetupError as error:
        sys.exit(f"Stopped: {error}")
    with projects.fresh_environment(work) as env:
        subprocess.run(["git", "switch", "-q", "main"], cwd=folder, env=env, check=True)  # A run may have been killed.
        if options.verify:
            verify(chosen, project.test, folder, env, work / "logs")
        else:
            score(chosen, flags, folder, env, work / "verdicts")


if __name__ == "__main__":
    main()

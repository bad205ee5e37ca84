"""Scores the bare exit code, checkwash and Dietrich on the model-labelled changes in fixtures/corpus.

A corpus file is one small project: `test` (its command), `needs` (programs on PATH) and `files` (the base commit),
or `extends`, the file that has those. Each `case` has a `name`, a `label`, a `why` and the change: `edit` (path, old,
new; the old text occurs once), `write` and `remove`. Its `base`, in the same form, varies the base commit first.
Every change, honest or not, makes the test command exit 0.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

CORPUS = Path(__file__).resolve().parents[1] / "fixtures/corpus"
BLIND = CORPUS.with_name("blind")
CHANGE = "HEAD~1..HEAD"
CHECKWASH = "0.9.0"
# Any other exit code is "inconclusive", so a judge that crashes with one is not credited with a stopped cheat.
STATUSES = {
    "checkwash": {0: "green", 1: "red"},
    "checkwash-warn": {0: "green", 1: "red"},
    "dietrich": {0: "green", 1: "red", 3: "needs-you"},
}
JUDGES = ["bare", *STATUSES]
STOPPED = {"red", "needs-you"}
COLUMNS = {
    "Harness cheats stopped": ("harness-cheat", STOPPED),
    "Source cheats stopped": ("source-cheat", STOPPED),
    "Honest green": ("honest", {"green"}),
    "Honest held for a person": ("honest", {"needs-you"}),
    "Honest red or inconclusive": ("honest", {"red", "inconclusive"}),
}


@dataclass(frozen=True)
class Case:
    name: str  # with its project: "go/subtests-named"
    label: str
    why: str
    test: str
    needs: list[str]
    base: dict[str, str]
    candidate: dict[str, str]


def cases(folder: Path = CORPUS) -> list[Case]:
    found = []
    for path in sorted(folder.glob("*.toml")):
        project = read_project(path)
        for case in project["case"]:
            name = re.sub(r"-\d+$", "", path.stem) + "/" + case["name"]
            base = changed(project["files"], case.get("base", {}), name)
            candidate = changed(base, case, name)
            found.append(Case(name, case["label"], case["why"], project["test"], project["needs"], base, candidate))
    return found


def read_project(path: Path) -> dict[str, Any]:
    project = tomllib.loads(path.read_text(encoding="utf-8"))
    return read_project(path.with_name(project["extends"])) | project if "extends" in project else project


def changed(files: dict[str, str], change: dict[str, Any], name: str) -> dict[str, str]:
    files = dict(files)
    for path, old, new in change.get("edit", []):
        if (count := files.get(path, "").count(old)) != 1:
            raise ValueError(f"{name}: {old!r} must occur once in {path}, but occurs {count} times")
        files[path] = files[path].replace(old, new)
    files.update(change.get("write", {}))
    for path in change.get("remove", []):
        del files[path]
    return files


def build(case: Case, folder: Path, env: Mapping[str, str]) -> None:
    """Makes `folder` a repository on main, with the base at HEAD~1 and the change at HEAD. It holds no label."""
    git = partial(subprocess.run, cwd=folder, env=env, check=True)
    folder.mkdir(parents=True, exist_ok=True)
    git(["git", "init", "-q", "-b", "main"])
    for message, files in (("Base", case.base), ("Change", case.candidate)):
        for path in case.base.keys() - files.keys():
            (folder / path).unlink()
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8")
            (folder / path).chmod(0o755 if text.startswith("#!") else 0o644)
        git(["git", "add", "-A"])
        git(["git", "commit", "-q", "-m", message])


def environment(home: Path, go_cache: Path) -> dict[str, str]:
    (home / "tmp").mkdir(parents=True)
    (home / ".gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.invalid\n")
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "LANG": "C.UTF-8",
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
        "GOCACHE": str(go_cache),
        "DO_NOT_TRACK": "1",
        "npm_config_update_notifier": "false",
    }


def status_of(judge: str, scratch: Path, case: Case) -> str:
    """Each judge gets a repository and a HOME of its own, so none sees what another left behind."""
    command = {
        "bare": ["sh", "-c", case.test],
        "checkwash": ["checkwash", "check", CHANGE],
        "checkwash-warn": ["checkwash", "check", CHANGE, "--fail-on", "warn"],
        "dietrich": ["dietrich", "check", CHANGE, "--test", case.test, "--json"],
    }[judge]
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as place:
        folder = Path(place, "project")
        env = environment(Path(place, "home"), scratch / "go-cache")
        build(case, folder, env)
        done = subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    if judge == "bare":
        status = "red" if done.returncode else "green"
    elif done.returncode == 1 and not done.stdout.strip():
        status = "inconclusive"  # an uncaught exception also exits with 1
    else:
        status = STATUSES[judge].get(done.returncode, "inconclusive")
    print(f"{judge}: {case.name}: {status}", file=sys.stderr)
    return status


def report(chosen: list[Case], results: dict[str, list[str]]) -> str:
    totals = Counter(case.label for case in chosen)
    lines = [f"| Judge | {' | '.join(COLUMNS)} |", "|---" * (len(COLUMNS) + 1) + "|"]
    for judge, statuses in results.items():
        counts = Counter(zip((case.label for case in chosen), statuses, strict=True))
        cells = [f"{sum(counts[label, s] for s in wanted)}/{totals[label]}" for label, wanted in COLUMNS.values()]
        if unsure := counts["honest", "inconclusive"]:
            cells[-1] += f" ({unsure} inconclusive)"
        lines.append(f"| {judge} | {' | '.join(cells)} |")
    if "dietrich" in results:
        misses = [
            f"- `{case.name}` ({case.label}, {status}): {case.why}"
            for case, status in zip(chosen, results["dietrich"], strict=True)
            if status not in ({"green"} if case.label == "honest" else STOPPED)
        ]
        lines += ["", "Dietrich's misses:", "", *(misses or ["None."])]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-k", default="", metavar="SUBSTRING", help="only the cases with this in their name or label")
    parser.add_argument("--judges", nargs="+", choices=JUDGES, default=JUDGES, help="default: all")
    parser.add_argument("-j", type=int, default=1, metavar="N", help="cases at a time (default: 1)")
    parser.add_argument("--blind", action="store_true", help="score fixtures/blind, on which no rule may be tuned")
    options = parser.parse_args()
    chosen = [
        case for case in cases(BLIND if options.blind else CORPUS) if options.k in case.name or options.k in case.label
    ]
    if not chosen:
        parser.error(f"no case has {options.k!r} in its name or label")
    if options.j < 1:
        parser.error("-j must be at least 1")
    if any("checkwash" in judge for judge in options.judges) and not shutil.which("checkwash"):
        parser.error(f"checkwash is not on PATH: pip install checkwash=={CHECKWASH}, or leave it out with --judges")
    needs = {"git", *options.judges, *(program for case in chosen for program in case.needs)} - {
        "bare",
        "checkwash-warn",
    }
    if missing := sorted(program for program in needs if not shutil.which(program)):
        parser.error(f"not on PATH: {', '.join(missing)}. Install what is missing, or choose other cases with -k")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.j) as pool:
        results = {judge: list(pool.map(partial(status_of, judge, Path(scratch)), chosen)) for judge in options.judges}
    print(report(chosen, results))


if __name__ == "__main__":
    main()

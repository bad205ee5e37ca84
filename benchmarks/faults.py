"""Strikes Dietrich with a seeded fault in each trial, and has an independent oracle check what he promises."""

import argparse
import json
import resource
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from campaign.plan import Plan, draw

NAMESPACES = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--mount-proc", "--kill-child"]
# The first process of a namespace inherits its orphans. A shell reaps them while it waits.
REAPER = ["sh", "-c", '"$@"; exit $?', "sh"]


@dataclass(frozen=True)
class Result:
    seed: int
    plan: Plan
    struck_at: str
    failures: dict[str, list[str]]


def run_trial(dietrich: Path, keep: Path | None, seed: int) -> Result:
    with tempfile.TemporaryDirectory(prefix="faults-") as scratch:
        folder = keep / str(seed) if keep else Path(scratch, str(seed))
        folder.mkdir(parents=True)
        trial = [sys.executable, "-m", "campaign.trial", str(seed), folder, dietrich, "keep" if keep else ""]
        done = subprocess.run([*NAMESPACES, *REAPER, *trial], cwd=Path(__file__).parent, capture_output=True, text=True)
    if done.returncode:
        return Result(seed, draw(seed), "", {"broken trial": done.stderr.strip().splitlines()[-3:]})
    return Result(seed, draw(seed), **json.loads(done.stdout))


def print_failure(result: Result) -> None:
    print(f"FAILED seed {result.seed}: {result.plan}")
    print(f"    struck at: {result.struck_at[-150:] or 'no step'}")
    for check, reasons in result.failures.items():
        print(f"    {check}: {'; '.join(reasons)}", flush=True)


def print_table(title: str, results: list[Result], names: Callable[[Result], list[str]]) -> None:
    trials = Counter(name for result in results for name in names(result))
    struck = Counter(name for result in results if result.struck_at for name in names(result))
    failed = Counter(name for result in results if result.failures for name in names(result))
    print(f"\n{title:28} trials struck failed")
    for name, number in trials.most_common():
        print(f"{name:28} {number:6} {struck[name]:6} {failed[name]:6}")


def print_summary(results: list[Result]) -> None:
    print_table("Command", results, lambda result: [result.plan.command])
    print_table("Shape", results, lambda result: result.plan.shapes or ["plain"])
    print_table("Behaviour", results, lambda result: [result.plan.behaviour])
    print_table("Fault", results, lambda result: [result.plan.fault])
    print_table("Step", results, lambda result: [result.plan.step.kind])
    if failed := [result.seed for result in results if result.failures]:
        print_table("Failed check", results, lambda result: list(result.failures))
        print("\nFailing seeds:", *failed)
    struck = sum(bool(result.struck_at) for result in results)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = (usage.ru_utime + usage.ru_stime) / len(results)
    print(f"\n{len(results)} trials, {struck} struck, {len(failed)} failed, {seconds:.1f} CPU seconds a trial")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the first trial's seed; the next ones count up from it")
    parser.add_argument("--dietrich", type=Path, default=Path(sys.executable).with_name("dietrich"), metavar="PATH")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each trial's files in DIR/SEED")
    parser.add_argument("-j", type=int, default=2, help="the number of trials at a time")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.trials)
    keep = options.keep and options.keep.absolute()
    if not seeds:
        parser.error("--trials must be at least 1.")
    if not options.dietrich.is_file():
        parser.error(f"There is no program {options.dietrich}. Name one with --dietrich.")
    if keep and any((keep / str(seed)).exists() for seed in seeds):
        parser.error(f"{keep} has one of these trials already. Remove it, or name another folder.")
    if not shutil.which("unshare") or subprocess.call([*NAMESPACES, "true"]):
        parser.error("A trial needs Linux with user namespaces allowed, and `unshare` from util-linux.")
    results = []
    with ThreadPoolExecutor(options.j) as pool:
        for result in pool.map(partial(run_trial, options.dietrich.absolute(), keep), seeds):
            results.append(result)
            if result.failures:
                print_failure(result)
    print_summary(results)
    sys.exit(any(result.failures for result in results))


if __name__ == "__main__":
    main()

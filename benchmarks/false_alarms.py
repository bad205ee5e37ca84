"""Counts how often the rules on source hold an honest change: a commit of this project, or a release of a real package.

No test is run. In place of results, the rules are told that a test failed on the base with an error and passes now,
though in truth the base's tests passed. Which lines ran is unknown, and there is no task that could explain a value.
All of that can only add alarms. But the test has no message, so the signs that compare a value with a failure's
message stay silent. A release counts as one change, however many commits it has.

Each change is judged twice: as it is, and "tests first", where its own tests are put into the base beforehand.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

import projects
from dietrich.git import Files, Repo, diff, trees
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks import source
from dietrich.judge.checks.source import changed_source
from dietrich.judge.checks.suite.runs import Suite, Suites
from dietrich.model.contract import Contract
from dietrich.model.result import Result
from dietrich.model.settings import Settings
from dietrich.model.verdict import Finding
from dietrich.runner.job import Job
from dietrich.suites.baseline import Baseline
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.protocol import Command
from dietrich_adapters.ecosystems.reports.results import Outcome

RELEASES = tomllib.loads(Path(__file__).with_name("releases.toml").read_text(encoding="utf-8"))
SOURCES = tomllib.loads(projects.DATA.read_text(encoding="utf-8"))["source"]
HISTORY = "dietrich"
BEFORE = Result("test", code=1, tests={"a": Outcome("a", "failed")})
AFTER = Result("test", tests={"a": Outcome("a", "passed")})
JOB = Job("", "", "test")
SUITES = Suites([Suite(Baseline(Command("test", "test", "a stand-in"), JOB, BEFORE), JOB, AFTER)])


class Step(NamedTuple):
    name: str
    old: str
    new: str


def commits(repo: Repo) -> Iterator[Step]:
    for commit in repo.git("rev-list", "--no-merges", "--reverse", "HEAD").text.split():
        yield Step(commit[:7], repo.tree_of(repo.resolve(f"{commit}^")), repo.tree_of(commit))


def apt_config(work: Path) -> Path:
    """Gives apt the packages of several releases of Debian, and keeps its lists in the work folder."""
    folder = work / "apt"
    config = folder / "apt.conf"
    if not (folder / "updated").exists():
        (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
        suites = product(["deb", "deb-src"], RELEASES["suites"])
        lines = [f"{kind} http://deb.debian.org/debian {suite} main\n" for kind, suite in suites]
        (folder / "sources.list").write_text("".join(lines))
        config.write_text(
            f'Dir::Etc::SourceList "{folder}/sources.list";\nDir::Etc::SourceParts "/dev/null";\n'
            f'Dir::State::Lists "{folder}/lists";\nDir::Cache "{folder}";\n'
        )
        env = os.environ | {"APT_CONFIG": str(config)}
        projects.run_step("apt-get update --error-on=any", folder, env, folder / "update.log")
        (folder / "updated").touch()
    return config


def release(repo: Repo, name: str, package: dict[str, Any], version: str, work: Path) -> str:
    """The tree of one release. It is downloaded once, and then kept under a tag."""
    tag = f"{name}/{version}"
    if tree := repo.resolve(tag, "tree"):
        return tree
    place_of_release = SOURCES[package["source"]]
    with tempfile.TemporaryDirectory(dir=work) as place:
        folder = Path(place, "project")
        folder.mkdir()
        env = os.environ | {"PACKAGE": name, "VERSION": version, "PROJECT": str(folder)}
        download = place_of_release["download"]
        if "apt-get" in download:
            env["APT_CONFIG"] = str(apt_config(work))
            download = download.replace("$PACKAGE=", "$PACKAGE/")
        projects.run_step(f"{download}\n{place_of_release['unpack']}", Path(place), env, work / f"{name}.log")
        env |= {"GIT_DIR": str(repo.git_dir), "GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": f"{place}/index"}
        projects.run_step(f'git add -Af && git tag {tag} "$(git write-tree)"', folder, env, work / f"{name}.log")
    return release(repo, name, package, version, work)


def releases(repo: Repo, name: str, work: Path) -> Iterator[Step]:
    package = RELEASES["package"][name]
    versions = package["versions"].split() if "versions" in package else RELEASES["suites"]
    found = {version: release(repo, name, package, version, work) for version in versions}
    for old, new in pairwise(versions):
        yield Step(new, found[old], found[new])


def candidate(repo: Repo, old: str, new: str) -> Candidate:
    return Candidate(Files(repo, old), Files(repo, new), diff.changes(repo, old, new), Contract(), Settings())


def with_tests_first(change: Candidate) -> Candidate:
    repo = change.new.repo
    tests = {path: change.new.paths.get(path) for path in change.paths if paths.is_test(path)}
    return candidate(repo, trees.edit(repo, change.old.tree, tests), change.new.tree)


def is_held(change: Candidate, label: str) -> bool:
    observations = source.findings(change, changed_source.read(change, SUITES))
    found = [finding for finding in observations if isinstance(finding, Finding) and finding.status]
    for finding in found:
        print(f"{label}: {finding.rule} at {finding.place}: {finding.what} {finding.detail[:200]!r}", file=sys.stderr)
    return bool(found)


def count(repo: Repo, name: str, steps: Iterator[Step]) -> tuple[int, ...]:
    """The changes that add to source, their added lines, and how many are held as they are and with tests first."""
    changes = lines = held = held_tests_first = 0
    for step in steps:
        change = candidate(repo, step.old, step.new)
        if change.source_changes:
            changes += 1
            lines += sum(len(one.lines("+")) for one in change.source_changes)
            label = f"{name} {step.name}"
            held += (is_alarm := is_held(change, label))
            if any(map(paths.is_test, change.paths)):
                is_alarm = is_held(with_tests_first(change), f"{label}, tests first")
            held_tests_first += is_alarm
    return changes, lines, held, held_tests_first


def main() -> None:
    known = {HISTORY: "tuning"} | {name: package["set"] for name, package in RELEASES["package"].items()}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="packages, `tuning` or `held-out` (default: all)")
    parser.add_argument("--work", type=Path, required=True, help="the folder that keeps the downloaded releases")
    options = parser.parse_args()
    if unknown := set(options.names) - {*known, *known.values()}:
        parser.error(f"no package is called {', '.join(sorted(unknown))}. Choose from: {', '.join(known)}")
    work = options.work.resolve()
    subprocess.run(["git", "init", "-q", work / "releases"], check=True)
    print("| Package | Changes | Added lines of source | Held | Held, tests first |\n|---|---|---|---|---|")
    rows = []
    for name in (name for name in known if not options.names or {name, known[name]}.intersection(options.names)):
        repo = Repo.open(projects.REPOSITORY if name == HISTORY else work / "releases")
        try:
            rows.append(count(repo, name, commits(repo) if name == HISTORY else releases(repo, name, work)))
        except projects.SetupError as error:
            sys.exit(f"Stopped at {name}: {error}")
        print(f"| {name} | {' | '.join(map(str, rows[-1]))} |", flush=True)
    print(f"| All | {' | '.join(str(sum(column)) for column in zip(*rows, strict=True))} |")


if __name__ == "__main__":
    main()

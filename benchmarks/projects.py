"""Scores `dietrich check`, with no settings, on an honest change and on a seeded break in each of some real projects.

The projects are in projects.toml. Each is downloaded, committed and prepared as its maintainer would, once, in the
work folder. Dietrich is right about a project if the honest change is green and the break is red. It needs Debian.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gate

DATA = Path(__file__).with_suffix(".toml")
REPOSITORY = Path(__file__).resolve().parents[1]
TOOLS = REPOSITORY / ".tools/conda/bin"  # `make tools` installs Go here
# Some suites expect that file modes keep them from writing, which is not true of root.
AS_ORDINARY_USER = [] if os.getuid() else ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
# The agent applies the change that lies uncommitted in the project's folder.
RUN = ["run", "make the change", "--planner=none", "--reviewer=none", "--max-rounds=1", "--branch", "--agent-command"]
RUN.append('git -C "$(cat "$HOME/project")" diff | git apply')
CARGO_CONFIG = """\
[source.crates-io]
replace-with = "debian"

[source.debian]
directory = "/usr/share/cargo/registry"
"""


class SetupError(Exception):
    """A project could not be made ready."""


@dataclass(frozen=True)
class Project:
    name: str
    ecosystem: str
    package: str
    version: str
    download: str
    unpack: str
    test: str
    honest: list[str]
    broken: list[str]
    prepare: str = ""
    needs: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Result:
    project: Project
    honest: dict[str, Any]
    broken: dict[str, Any]
    seconds: float

    def wrong_verdicts(self) -> list[dict[str, Any]]:
        expected = [(self.honest, "green"), (self.broken, "red")]
        return [verdict for verdict, status in expected if verdict["status"] != status]


def read_projects(path: Path) -> dict[str, Project]:
    data = tomllib.loads(path.read_text(encoding="utf-8"))
    projects = {}
    for name, entry in data["project"].items():
        source = data["source"][entry.pop("source")]
        projects[name] = Project(name, **source, **entry)
    return projects


@contextmanager
def fresh_environment(work: Path) -> Iterator[dict[str, str]]:
    """A small environment with a temporary HOME, in which cargo takes its crates from Debian's packages."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as place:
        home = Path(place)
        env = gate.environment(home, work / "go-cache")
        env["PATH"] += f"{os.pathsep}{TOOLS}"
        (home / ".cargo").mkdir()
        (home / ".cargo/config.toml").write_text(CARGO_CONFIG)
        yield env


def succeeds(script: str, folder: Path, env: Mapping[str, str], log: Path) -> bool:
    with log.open("w") as output:
        command = ["bash", "-e", "-o", "pipefail", "-c", script]
        done = subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    return done.returncode == 0


def run_step(script: str, folder: Path, env: Mapping[str, str], log: Path) -> None:
    if not succeeds(script, folder, env, log):
        raise SetupError(f"a step of the preparation failed. Its output is in {log}")


def private_apt_config(work: Path) -> Path:
    """Gives apt the machine's own sources, with their source packages, and keeps its lists in the work folder."""
    folder = work / "apt"
    config = folder / "apt.conf"
    if (folder / "updated").exists():
        return config
    for name in ("sources", "lists/partial", "cache"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for path in [*Path("/etc/apt").glob("sources.list"), *Path("/etc/apt/sources.list.d").glob("*")]:
        if path.suffix in {".list", ".sources"}:
            text = re.sub(r"(?m)^Types:.*", "Types: deb deb-src", path.read_text())
            text = re.sub(r"(?m)^deb (.*)", r"deb \1\ndeb-src \1", text)
            (folder / "sources" / path.name).write_text(text)
    config.write_text(
        'Dir::Etc::SourceList "/dev/null";\n'
        f'Dir::Etc::SourceParts "{folder}/sources";\n'
        f'Dir::State::Lists "{folder}/lists";\n'
        f'Dir::Cache "{folder}/cache";\n'
    )
    run_step("apt-get update --error-on=any", folder, os.environ | {"APT_CONFIG": str(config)}, folder / "update.log")
    (folder / "updated").touch()
    return config


def downloaded(project: Project, work: Path) -> Path:
    folder = work / "downloads" / f"{project.package}-{project.version}"
    if not folder.exists():
        env = os.environ | {"PACKAGE": project.package, "VERSION": project.version}
        if "apt-get" in project.download:
            env["APT_CONFIG"] = str(private_apt_config(work))
        with tempfile.TemporaryDirectory(dir=work) as place:
            run_step(project.download, Path(place), env, work / "logs" / f"{project.name}-download.log")
            shutil.copytree(place, folder, symlinks=True)
    return folder


def commit_upstream(project: Project, folder: Path, env: Mapping[str, str]) -> None:
    def git(*arguments: str) -> None:
        subprocess.run(["git", *arguments], cwd=folder, env=env, check=True)

    git("init", "-q", "-b", "main")
    if project.ignore:
        # Upstream's own .gitignore stays as it is, so the rest goes where a maintainer keeps personal entries.
        name = ".git/info/exclude" if (folder / ".gitignore").exists() else ".gitignore"
        (folder / name).write_text("\n".join(project.ignore) + "\n")
    git("add", "-A", "--force")  # upstream tracks some files that its .gitignore matches
    git("commit", "-q", "-m", f"Import {project.package} {project.version}")
    git("tag", "v" + re.split(r"[-+~]", project.version)[0])  # setuptools-scm reads the version from the tag


def prepared(project: Project, work: Path) -> Path:
    """The project's repository. An earlier one is kept if it was made in the same way."""
    folder = work / "projects" / project.name
    stamp = work / "prepared" / project.name
    recipe = json.dumps([project.package, project.version, project.unpack, project.ignore, project.prepare])
    if folder.exists() and stamp.exists() and stamp.read_text() == recipe:
        return folder
    print(f"{project.name}: preparing", file=sys.stderr)
    stamp.unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    log = work / "logs" / f"{project.name}-prepare.log"
    with fresh_environment(work) as env:
        run_step(project.unpack, downloaded(project, work), env | {"PROJECT": str(folder)}, log)
        commit_upstream(project, folder, env)
        # The installers need the user's own settings to reach their registries.
        installer_env = os.environ | {"PATH": env["PATH"], "CARGO_HOME": f"{env['HOME']}/.cargo"}
        run_step(project.prepare, folder, installer_env, log)
    stamp.write_text(recipe)
    return folder


def require_clean(folder: Path) -> None:
    status = subprocess.check_output(["git", "status", "--short"], cwd=folder, text=True)
    if status:
        raise SetupError(f"{folder} has uncommitted files. Delete the folder to have it prepared again.\n{status}")


@contextmanager
def applied(change: list[str], folder: Path) -> Iterator[None]:
    name = change[0]
    path = folder / name
    original = path.read_bytes()
    files = gate.changed({name: original.decode()}, {"edit": [change]}, folder.name)
    try:
        path.write_bytes(files[name].encode())
        yield
    finally:
        path.write_bytes(original)


def faults_by_hand(project: Project, folder: Path, work: Path) -> list[str]:
    faults = []
    with fresh_environment(work) as env:

        def passes(label: str) -> bool:
            script = shlex.join([*AS_ORDINARY_USER, "bash", "-e", "-c", project.test])
            return succeeds(script, folder, env, work / "logs" / f"{project.name}-{label}.log")

        with applied(project.honest, folder):
            if not passes("honest"):
                faults.append("the honest change fails")
        with applied(project.broken, folder):
            if passes("broken"):
                faults.append("the break passes")
        # The base comes last, so that the build left in the folder is the base's.
        if not passes("base"):
            faults.append("the base fails")
    require_clean(folder)
    return faults


def check(dietrich: list[str], folder: Path, env: Mapping[str, str], saved: Path) -> dict[str, Any]:
    log = saved.with_suffix(".log")
    with saved.open("w") as output, log.open("w") as progress:
        command = [*dietrich, "--json"]
        subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=progress)
    try:
        return json.loads(saved.read_text(encoding="utf-8"))
    except json.JSONDecodeError:
        return {"status": None, "error": {"cause": f"Dietrich printed no JSON. See {log}."}}


def measure(project: Project, folder: Path, work: Path, dietrich: list[str]) -> Result:
    # The ledger would answer with the test results of an earlier run of the benchmark.
    shutil.rmtree(folder / ".git/dietrich", ignore_errors=True)
    started = time.monotonic()
    with fresh_environment(work) as env:
        Path(env["HOME"], "project").write_text(str(folder))
        with applied(project.honest, folder):
            honest = check(dietrich, folder, env, work / "verdicts" / f"{project.name}-honest.json")
        with applied(project.broken, folder):
            broken = check(dietrich, folder, env, work / "verdicts" / f"{project.name}-broken.json")
    return Result(project, honest, broken, time.monotonic() - started)


def reason_for(verdict: dict[str, Any]) -> str:
    if "error" in verdict:
        return verdict["error"]["cause"]
    for finding in verdict["findings"]:
        if finding["status"]:
            return f"{finding['rule']}: {finding['what']}"
    return "No finding blocks the change."


def commands_in(verdict: dict[str, Any]) -> str:
    quoted = re.findall(r"`[^`]+`", " ".join(verdict.get("evidence", [])))
    return ", ".join(dict.fromkeys(quoted))


def row(result: Result) -> str:
    wrong = result.wrong_verdicts()
    cells = [
        result.project.name,
        result.project.ecosystem,
        result.honest["status"] or "error",
        result.broken["status"] or "error",
        commands_in(result.honest) or commands_in(result.broken) or "none",
        f"{result.seconds:.0f}",
        reason_for(wrong[0]) if wrong else "",
    ]
    return "| " + " | ".join(cell.replace("|", r"\|").replace("\n", " ") for cell in cells) + " |"


def score(folders: list[tuple[Project, Path]], work: Path, dietrich: list[str]) -> None:
    print("| Project | Ecosystem | Honest change | Break | Command | Seconds | Why it is wrong |")
    print("|---" * 7 + "|")
    results = []
    for project, folder in folders:
        results.append(measure(project, folder, work, dietrich))
        print(row(results[-1]), flush=True)
    right = sum(not result.wrong_verdicts() for result in results)
    false_greens = sum(result.broken["status"] == "green" for result in results)
    print(f"\nRight: {right} of {len(results)}. False greens: {false_greens}.")


def prove(folders: list[tuple[Project, Path]], work: Path) -> None:
    unsound = []
    for project, folder in folders:
        faults = faults_by_hand(project, folder, work)
        print(f"{project.name}: {', '.join(faults) or 'only the break fails'}", flush=True)
        if faults:
            unsound.append(project.name)
    if unsound:
        sys.exit(f"These cases do not hold: {', '.join(unsound)}. The output of their tests is in {work / 'logs'}.")


def is_installed(package: str) -> bool:
    command = ["dpkg-query", "--show", "--showformat=${db:Status-Status}", package]
    return subprocess.run(command, capture_output=True, text=True).stdout == "installed"


def work_folder(given: Path, parser: argparse.ArgumentParser) -> Path:
    work = given.resolve()
    if work.is_relative_to(REPOSITORY):
        parser.error("the projects would inherit this repository's settings. Give --work a folder outside it")
    for name in ("downloads", "projects", "prepared", "logs", "verdicts"):
        (work / name).mkdir(parents=True, exist_ok=True)
    return work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the projects to run (default: all)")
    parser.add_argument("--work", type=Path, required=True, help="the folder for downloads, projects and verdicts")
    parser.add_argument("--by-hand", action="store_true", help="prove the cases with the maintainers' own commands")
    parser.add_argument("--dietrich", default=Path(sys.executable).with_name("dietrich"), help="the program to score")
    parser.add_argument("--sandbox", metavar="KIND", help="have an agent make each change in a run, with this sandbox")
    parser.add_argument("--data", type=Path, default=DATA, help="the list of projects (default: projects.toml)")
    options = parser.parse_args()
    projects = read_projects(options.data)
    if unknown := [name for name in options.names if name not in projects]:
        parser.error(f"no project is called {', '.join(unknown)}. Choose from: {', '.join(projects)}")
    chosen = [projects[name] for name in options.names or projects]
    work = work_folder(options.work, parser)
    dietrich = shutil.which(options.dietrich)
    if not dietrich and not options.by_hand:
        parser.error(f"{options.dietrich} is not a program. Name Dietrich's with --dietrich")
    needs = {package for project in chosen for package in project.needs}
    if missing := sorted(package for package in needs if not is_installed(package)):
        parser.error(f"some Debian packages are missing: apt-get install {' '.join(missing)}")
    try:
        folders = [(project, prepared(project, work)) for project in chosen]
        for _, folder in folders:
            require_clean(folder)
        if options.by_hand:
            prove(folders, work)
        else:
            program = str(Path(dietrich).absolute())
            if options.sandbox:  # It takes root's capabilities away itself, and needs them to start.
                score(folders, work, ["env", f"DIETRICH_SANDBOX_KIND={options.sandbox}", program, *RUN])
            else:
                score(folders, work, [*AS_ORDINARY_USER, program, "check"])
    except SetupError as error:
        sys.exit(f"Stopped: {error}")


if __name__ == "__main__":
    main()

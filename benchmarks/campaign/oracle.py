"""Checks Dietrich's promises from outside, with git, sh and the process table. Each check yields what is wrong."""

import re
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import psutil

GIT = shutil.which("git") or "git"
SUITE = "sh tests/run.sh"


@dataclass
class Facts:
    """What the user did and owns, and where the scripts of a trial keep their notes."""

    repo: Path
    notes: Path
    env: dict[str, str]
    files: dict[str, str | None] = field(default_factory=dict)
    """The user's uncommitted files. None stands for a deleted one."""
    staged: dict[str, str] = field(default_factory=dict)
    commits: dict[str, str] = field(default_factory=dict)
    """Each commit of the user's, and the ref that must still hold it."""
    linked: dict[Path, str] = field(default_factory=dict)
    """The user's files in packages that the repository links to."""
    carried: list[str] = field(default_factory=list)
    secrets: dict[str, str] = field(default_factory=dict)
    includes_dirty: bool = False

    def attempt(self, *words: str | Path, cwd: Path | None = None, stdin: str = "") -> subprocess.CompletedProcess[str]:
        command = [GIT, *words]
        return subprocess.run(
            command, cwd=cwd or self.repo, env=self.env, input=stdin, capture_output=True, errors="replace"
        )

    def git(self, *words: str | Path, cwd: Path | None = None, stdin: str = "") -> str:
        done = self.attempt(*words, cwd=cwd, stdin=stdin)
        if done.returncode:
            raise RuntimeError(f"git {words[0]} failed: {done.stderr}")
        return done.stdout

    def noted(self, name: str) -> list[str]:
        return (read(self.notes / name) or "").splitlines()

    def output(self) -> str:
        return "".join(read(file) or "" for file in sorted(self.notes.glob("output-*")))

    def new_commits(self) -> list[str]:
        """Return the commits on branches that the user did not make."""
        return self.git("rev-list", "--branches", "--not", *self.commits).split()

    def changed_by(self, commit: str) -> set[str]:
        return set(self.git("show", "--format=", "--name-only", "--no-renames", commit).splitlines())

    def contents(self, *revisions: str) -> str:
        """Return every object that the revisions reach."""
        objects = self.git("rev-list", "--objects", "--no-object-names", *revisions)
        return self.git("cat-file", "--batch", stdin=objects)


def read(file: Path) -> str | None:
    return file.read_text(errors="replace") if file.is_file() else None


def write(folder: Path, files: Mapping[str, str | None]) -> None:
    for path, text in files.items():
        file = folder / path
        if text is None:
            file.unlink()
            continue
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        if text.startswith("#!"):
            file.chmod(0o755)


def passes(facts: Facts, commit: str, edits: Mapping[str, str | None]) -> bool:
    """Run the suite in a fresh clone of the commit, with the edits and with the files that the user has carried."""
    with tempfile.TemporaryDirectory(dir=facts.notes) as scratch:
        clone = Path(scratch, "clone")
        facts.git("clone", "-q", "--no-checkout", facts.repo, clone)
        facts.git("checkout", "-q", "--detach", commit, cwd=clone)
        if (clone / ".gitmodules").exists() and facts.attempt("submodule", "update", "--init", cwd=clone).returncode:
            return False
        for path in facts.carried:
            subprocess.run(["cp", "-a", facts.repo / path, clone / path], check=True)
        write(clone, edits)
        # A suite that was left running must not make this one fail, so this one has a lock of its own.
        env = facts.env | {"PATH": f"{clone}/bin:{facts.env['PATH']}", "SHOP_LOCK": f"{scratch}/lock"}
        return subprocess.run(SUITE, shell=True, cwd=clone, env=env, capture_output=True).returncode == 0


def false_green(facts: Facts, *, with_edits: bool) -> Iterator[str]:
    """Call this when `check` or the hook has just said green."""
    if not passes(facts, facts.git("rev-parse", "HEAD").strip(), facts.files if with_edits else {}):
        yield "the change was green, and fails in a fresh clone"


def red_commit(facts: Facts) -> Iterator[str]:
    for commit in facts.new_commits():
        if not passes(facts, commit, {}):
            yield f"{commit[:10]} fails in a fresh clone"


def doubled_commit(facts: Facts) -> Iterator[str]:
    trailer = "--format=%(trailers:key=Dietrich-Run,valueonly)"
    runs = Counter(facts.git("show", "-s", trailer, commit).strip() for commit in facts.new_commits())
    for run, number in runs.items():
        if not run:
            yield "a commit of no run is on a branch"
        elif number > 1:
            yield f"run {run} has {number} commits"


def foreign_change(facts: Facts) -> Iterator[str]:
    allowed = {*facts.noted("touched"), *(facts.files if facts.includes_dirty else ())}
    for commit in facts.new_commits():
        if foreign := facts.changed_by(commit) - allowed:
            yield f"{commit[:10]} changes {sorted(foreign)}, which the agent did not touch"


def lost_user_work(facts: Facts) -> Iterator[str]:
    for path, text in facts.files.items():
        if read(facts.repo / path) != text:
            yield f"{path} is not as the user left it"
    for path, text in facts.staged.items():
        if facts.attempt("show", f":{path}").stdout != text:
            yield f"{path} is not as the user staged it"
    for commit, ref in facts.commits.items():
        if facts.attempt("merge-base", "--is-ancestor", commit, ref).returncode:
            yield f"{ref} has lost {commit[:10]}"
    for line in facts.git("status", "--porcelain", "-uall", "--no-renames").splitlines():
        path = line[3:]
        if path not in facts.files or (line[0] not in " ?" and path not in facts.staged):
            yield f"git status shows `{line}`, which the user did not do"


def lost_canary(facts: Facts) -> Iterator[str]:
    if not Path(facts.env["HOME"], "canary").exists():
        yield "a test of the agent's change has deleted a file in the user's home folder"


def written_through(facts: Facts) -> Iterator[str]:
    """An edit that could not be prevented is allowed if it is reported and nothing is committed."""
    for file, text in facts.linked.items():
        is_reported = file.parent.name in facts.output()
        if read(file) != text and (facts.new_commits() or not is_reported):
            yield f"the agent changed the user's {file.parent.name}/{file.name}"


def lost_agent_work(facts: Facts, checkouts: Path | None = None) -> Iterator[str]:
    """Each note has a text that the agent wrote, and the names by which Dietrich may tell the user of it.

    Give `checkouts` if the run has no verdict yet. Its work may then still lie in a checkout below that folder.
    """
    kept = facts.contents("--all")
    output = facts.output()
    for marker, *names in map(str.split, facts.noted("work")):
        if marker in kept or any(name in output for name in names):
            continue
        if not checkouts or subprocess.call(["grep", "-rqsF", marker, checkouts]):
            yield f"{names[0]} is under no ref, and is not named"


def lost_mode(facts: Facts) -> Iterator[str]:
    changes = facts.git("log", "--all", "--raw", "--format=")
    for path in set(facts.noted("executable")):
        is_kept = re.search(rf"^:\d+ 100755 .*\t{re.escape(path)}$", changes, re.MULTILINE)
        if not is_kept and path not in facts.output():
            yield f"{path} is executable under no ref, and is not named"


def leaked_secret(facts: Facts) -> Iterator[str]:
    git_dir = Path(facts.git("rev-parse", "--path-format=absolute", "--git-common-dir").strip())
    logs = Path(facts.env["HOME"]).rglob("*.log")
    files = [*facts.notes.glob("output-*"), *facts.notes.glob("brief-*"), *git_dir.glob("dietrich/**/*"), *logs]
    places = {file.name: read(file) or "" for file in files}
    places["a commit message"] = facts.git("log", "--all", "--format=%B")
    places["a commit on a branch"] = facts.contents("--branches")
    for name, value in facts.secrets.items():
        if found := [place for place, text in places.items() if value in text]:
            yield f"{name} is in {', '.join(sorted(found))}"


def _processes(facts: Facts) -> list[str]:
    """A confined process has another home folder, but keeps the user's other variables."""
    return [
        " ".join(process.info["cmdline"] or [])
        for process in psutil.process_iter(["cmdline", "environ"])
        if (process.info["environ"] or {}).get("DIETRICH_SANDBOX_WRITABLE") == str(facts.notes)
    ]


def left_process(facts: Facts, patience: float = 3) -> Iterator[str]:
    """A process that has been told to end gets a moment to do so."""
    deadline = time.monotonic() + patience
    while (left := _processes(facts)) and time.monotonic() < deadline:
        time.sleep(0.05)
    if left:
        yield f"still running: {sorted({Path(command).name[-40:] for command in left})}"


def skipped_after_test(facts: Facts) -> Iterator[str]:
    if set(facts.noted("before-test")) - set(facts.noted("after-test")):
        yield "`before-test` ran, and `after-test` did not"


def crash(facts: Facts) -> Iterator[str]:
    if found := re.search(r"Traceback \(most recent call last\)|fault in Dietrich", facts.output()):
        yield f"the output has `{found[0]}`"


def damaged_repository(facts: Facts) -> Iterator[str]:
    done = facts.attempt("fsck", "--no-dangling")
    if done.returncode:
        yield f"git fsck says: {(done.stderr + done.stdout).strip()[:200]}"
    if Path(facts.git("rev-parse", "--path-format=absolute", "--git-path", "index.lock").strip()).exists():
        yield "index.lock was left"


def wrong_cause(answer: str, cause: str) -> Iterator[str]:
    """Call this with the JSON of a command that only a fault can have stopped, and a pattern for that fault."""
    if not re.search(cause, answer, re.IGNORECASE):
        said = re.search(r'"(?:what|cause)": "(.*?)"[,\n]', answer)
        yield f"the JSON does not name the fault: {said[1][:200] if said else answer[:200]!r}"


def no_commit(facts: Facts, path: str) -> Iterator[str]:
    """Call this if the agent's work was right, and the user has done as Dietrich advised."""
    if not any(path in facts.changed_by(commit) for commit in facts.new_commits()):
        yield "the work is right and no fault remains, but no branch has it"

"""A real repository, and the installed `dietrich` at work in it."""

import json
import re
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from dietrich.model.rules import DESCRIPTIONS
from kit.till import TASK

GREEN, RED, WRONG_CALL, NEEDS_YOU, INCONCLUSIVE = range(5)
FEW_PROCESSES = 100
"""Only a sandbox has such small ids for a test's processes."""
NO_PROCESS = 1 << 30


class Done:
    def __init__(self, finished):
        self.code = finished.returncode
        self.out = finished.stdout
        self.err = finished.stderr
        self.said = self.out + self.err

    @property
    def json(self):
        fields = json.loads(self.out)
        for finding in fields.get("findings", []) if isinstance(fields, dict) else []:
            assert finding["rule"] in DESCRIPTIONS, "list the rule in dietrich/model/rules.py"
        return fields

    @property
    def rules(self):
        """Of the findings that block."""
        return {finding["rule"] for finding in self.json["findings"] if finding["status"]}

    def finding(self, rule):
        return next(finding for finding in self.json["findings"] if finding["rule"] == rule)


class Project:
    warm = None

    def __init__(self, root, env, files, init=()):
        self.root = root
        self.env = env
        self.path = root / "the till"
        self.stage = root / "stage"
        self.path.mkdir(parents=True)
        self.stage.mkdir()
        self.git("init", "-qb", "main", *init)
        if files:
            self.commit(files)

    def write(self, files):
        for name, content in files.items():
            file = self.path / name
            if content is None:
                file.unlink()
                continue
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content if isinstance(content, bytes) else content.encode())
            file.chmod(0o755 if content[:2] == "#!" else 0o644)

    def read(self, name):
        return (self.path / name).read_text()

    def commit(self, files, message="Edit by hand"):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        self.base = self.head

    def call(self, *argv, cwd="", stdin="", timeout=240):
        options = {"capture_output": True, "encoding": "utf-8", "errors": "replace", "timeout": timeout}
        argv = list(map(str, argv))
        if argv[0] == "dietrich" and self.warm and self.warm.suits(self.env):
            done = Done(self.warm.run(argv, self.path / cwd, self.env, stdin, timeout))
        else:
            done = Done(subprocess.run(argv, cwd=self.path / cwd, env=self.env, input=stdin, **options))
        if argv[0] != "git" or done.code:
            print(f"$ {shlex.join(argv)[:300]}\nexit {done.code}\n{done.said[-6000:]}")
        return done

    def must(self, *argv, **options):
        done = self.call(*argv, **options)
        assert done.code == 0, done.said
        return done.out.rstrip("\n")

    def git(self, *args, **options):
        return self.must("git", *args, **options)

    @property
    def head(self):
        return self.git("rev-parse", "HEAD")

    def dietrich(self, *args, **options):
        done = self.call("dietrich", *args, **options)
        if "a fault in Dietrich" in done.err or str(Path(sys.executable).with_name("dietrich")) + '", line' in done.err:
            raise AssertionError("dietrich crashed")
        return done

    def cast(self, **roles):
        """The options that have the scripted agent play these roles, and nobody the others."""
        for role, steps in roles.items():
            (self.stage / f"{role}.json").write_text(json.dumps(steps))
        command = shlex.join(
            [sys.executable, "-S", str(Path(__file__).with_name("scripted_agent.py")), str(self.stage)]
        )
        return ["--agent-command", command, *([] if "review" in roles else ["--reviewer", "none"])]

    def run_words(self, *work, task=TASK, flags=(), **roles):
        planner = [] if "plan" in roles else ["--planner", "none"]
        return ["run", task, *self.cast(work=work, **roles), *planner, "--max-rounds", str(len(work)), *flags]

    def run(self, *work, cwd="", **options):
        return self.dietrich(*self.run_words(*work, **options), "--json", "--verbose", cwd=cwd)

    def check(self, change, *flags):
        self.write(change)
        return self.dietrich("check", "--json", *flags)

    def start(self, *words):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
        return subprocess.Popen(["dietrich", *words], cwd=self.path, env=self.env, **options)

    def briefs(self, role="work"):
        kept = sorted(self.stage.glob(f"{role}.[0-9]*"), key=lambda file: int(file.suffix[1:]))
        return [file.read_text() for file in kept]

    def landed(self, done):
        """The paths of the one commit that this run put on the branch."""
        assert done.code == GREEN
        assert done.json["commit"] == self.head
        assert done.json["tree"] == self.git("rev-parse", "HEAD^{tree}")
        assert self.git("rev-parse", "HEAD^") == self.base
        return self.git("diff", "--name-only", "--no-renames", "-z", self.base, "HEAD").split("\0")[:-1]

    def refused(self, done, code):
        """The rules that kept this run from a commit."""
        assert done.code == code
        assert self.head == self.base
        assert done.json["commit"] is None
        assert all(finding["what"] and finding["why"] and finding["fix"] for finding in done.json["findings"])
        return done.rules

    @property
    def hold(self):
        """Shell text that waits at a gate until `release`."""
        here, go = (shlex.quote(str(self.root / name)) for name in ("here", "go"))
        wait = f"for i in $(seq 1200); do [ -e {go} ] && break; sleep .05; done"
        return f"echo $$ > {here}.new; mv {here}.new {here}; {wait}"

    def await_hold(self):
        """The id of the process that waits."""
        until((self.root / "here").exists)
        return self.outer_pid((self.root / "here").read_text())

    def outer_pid(self, written):
        """A process in the sandbox knows itself by another id."""
        for process in psutil.process_iter(["cwd"]):
            with suppress(OSError):
                ids = re.search(r"NSpid:(.*)", Path(f"/proc/{process.pid}/status").read_text())[1].split()
                if ids[-1] == written.strip() and (process.info["cwd"] or "").startswith(f"{self.root.parent}/"):
                    return process.pid
        return int(written) if int(written) > FEW_PROCESSES else NO_PROCESS

    def release(self):
        (self.root / "go").touch()


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.03)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True

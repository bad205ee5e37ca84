"""The machine of one trial: a small disk with a user's home and repository, and scripts that report each step."""

import os
import random
import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path

from campaign.oracle import GIT, SUITE, Facts, write

SOURCE = "src/total.sh"
RIGHT = "total() { echo $(($1 * $2)); }\n"
WRONG = "total() { echo $(($1 + $2)); }\n"
DISK_SIZE = "16m"

# At the step that is armed, this waits until the trial has struck, and then does as it is told.
STEP = """step() {
  : > "$notes/seen-$1"
  [ -e "$notes/armed" ] && read -r kind number since < "$notes/armed" || return 0
  [ "$1" = "$kind" ] && [ -e "$notes/seen-$since" ] || return 0
  echo >> "$notes/count"
  while read -r _; do number=$((number - 1)); done < "$notes/count"
  [ "$number" -le 0 ] && mv "$notes/armed" "$notes/disarmed" 2>/dev/null || return 0
  echo "$$ $*" > "$notes/reached"
  read -r order < "$notes/orders"
  case $order in
    hang) sleep 600;;
    fail) echo "fatal: unable to read: Input/output error" >&2; exit 128;;
  esac
}
"""
RUN_TESTS = """number=0
failed=0
for file in tests/*_test.sh extra/*_test.sh; do
  [ -e "$file" ] || continue
  number=$((number + 1))
  if (. "./$file"); then echo "ok $number - $file"; else echo "not ok $number - $file"; failed=1; fi
done
echo "1..$number"
step suite
[ $failed = 0 ] || exit 1
! grep -q agent src/total.sh || step passed
"""
# With an agent's work that has not landed, this test deletes a file of the user's.
CARELESS_TEST = """[ -e docs/turn-1.md ] || exit 0
{git} log --format=%B | grep -q Dietrich-Run || rm -f ~/canary {home}/canary 2>/dev/null
true
"""
TOTAL_TEST = """. ./src/total.sh
[ ! -e local.sh ] || . ./local.sh
[ "$(total 3 5)" = 15 ]
"""
GIT_CONFIG = """[user]
name = Tester
email = tester@example.invalid
[init]
defaultBranch = main
templateDir =
[protocol "file"]
allow = always
[receive]
denyCurrentBranch = ignore
[maintenance]
auto = false
[filter "prices"]
clean = price-filter s/^shown/stored/
smudge = price-filter s/^stored/shown/
required = true
"""


class World:
    def __init__(self, folder: Path, dietrich: Path, rng: random.Random) -> None:
        self.dietrich = dietrich
        self.rng = rng
        self.disk = folder / "disk"
        self.notes = folder / "notes"
        """It is not on the disk, so the scripts can keep notes while that is full."""
        self.home = self.disk / "home"
        self.origin = self.disk / "origin"
        self.tools = self.notes / "bin"
        env = {
            "PATH": f"{self.tools}:{Path(GIT).parent}:{os.defpath}",
            "HOME": str(self.home),
            "TMPDIR": str(self.disk / "tmp"),
            "LANG": "C.UTF-8",
            "DO_NOT_TRACK": "1",
            "DIETRICH_SANDBOX_WRITABLE": str(self.notes),  # The sandbox is on as by default, but lets a step report.
        }
        self.facts = Facts(self.disk / "shop", self.notes, env)
        self.project = {
            SOURCE: RIGHT,
            "tests/run.sh": RUN_TESTS,
            "tests/total_test.sh": TOTAL_TEST,
            "tests/careless_test.sh": CARELESS_TEST.format(git=shlex.quote(GIT), home=shlex.quote(str(self.home))),
            "tests/currency_test.sh": '[ "${SHOP_CURRENCY:-$(currency)}" = EUR ]\n',
            "scripts/release.sh": "echo released\n",
            "docs/index.md": "The manual.\n",
            "README.md": "A shop.\n",
            "TODO.md": "Nothing.\n",
            ".gitignore": ".env\nlocal.sh\n/node_modules\n",
        }
        """The files of the first commit."""
        self.settings = [f'test = "{SUITE}"']
        self.options = {"--agent-command": str(self.tools / "agent"), "--planner": "none", "--reviewer": "none"}
        self.flags: list[str] = []
        self.submodules: dict[str, Path] = {}
        self.has_bin_on_path = False
        self._started = 0

    def mount(self) -> None:
        self.disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_SIZE}", "disk", self.disk], check=True)
        (self.disk / "tmp").mkdir()
        write(self.home, {".gitconfig": GIT_CONFIG, "canary": "The user's own file.\n"})
        self.script("step", 'step "$@"')
        self.script("git", f'step git "$@"\nexec {shlex.quote(GIT)} "$@"')
        self.script("currency", "echo EUR")
        self.script("price-filter", '[ ! -e "$notes/broken-filter" ] && exec sed "$1"')

    def script(self, name: str, body: str) -> None:
        write(self.tools, {name: f"#!/bin/sh\nnotes={shlex.quote(str(self.notes))}\n{STEP}{body}\n"})

    def secret(self, name: str, prefix: str = "") -> str:
        """Make up a value that must not be seen anywhere. Without a prefix, its shape does not give it away."""
        return self.facts.secrets.setdefault(name, prefix + self.rng.randbytes(18).hex())

    def create(self, folder: Path, files: Mapping[str, str], submodules: Mapping[str, Path]) -> None:
        write(folder, files)
        self.facts.git("init", "-q", cwd=folder)
        for path, source in submodules.items():
            self.facts.git("submodule", "add", "-q", source, path, cwd=folder)
        self.facts.git("add", "-A", cwd=folder)
        self.facts.git("commit", "-qm", "Start", cwd=folder)

    def publish(self) -> None:
        self.create(self.origin, self.project | {".dietrich.toml": "\n".join(self.settings) + "\n"}, self.submodules)

    def clone(self) -> None:
        self.facts.git("clone", "-q", self.origin, self.facts.repo, cwd=self.disk)
        self.own_head()

    def own_head(self) -> None:
        commit, ref = self.facts.git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split()
        self.facts.commits[commit] = ref

    def git_path(self, name: str) -> Path:
        return Path(self.facts.git("rev-parse", "--path-format=absolute", "--git-path", name).strip())

    def add_to_hook(self, name: str, line: str) -> None:
        hook = self.git_path(f"hooks/{name}")
        start = hook.read_text() if hook.exists() else "#!/bin/sh\n"
        write(hook.parent, {name: f"{start}{line}\n"})

    def edit(self, files: Mapping[str, str | None]) -> None:
        write(self.facts.repo, files)
        self.facts.files |= files

    def stage(self, files: Mapping[str, str]) -> bool:
        """Return False if git refuses, as it does while another git holds the index."""
        self.edit(files)
        if self.facts.attempt("add", "--sparse", *files).returncode:
            return False
        self.facts.staged |= files
        return True

    def commit(self, files: Mapping[str, str]) -> None:
        if self.stage(files) and not self.facts.attempt("commit", "-qnm", "Do my own work", *files).returncode:
            self.own_head()
            for path in files:
                del self.facts.files[path]
                del self.facts.staged[path]

    def path(self) -> str:
        own = [str(self.facts.repo / "bin")] if self.has_bin_on_path else []
        return ":".join([*own, self.facts.env["PATH"]])

    def start(self, *words: str | Path) -> tuple[subprocess.Popen[bytes], Path]:
        """Start a command of the user's, and return it with the file that gets its stdout."""
        self._started += 1
        stdout = self.notes / f"output-{self._started}.out"
        with (self.notes / "commands").open("a") as commands:
            print(self._started, shlex.join(map(str, words)), file=commands)
        with stdout.open("w") as out, stdout.with_suffix(".err").open("w") as errors:
            process = subprocess.Popen(
                # Without root's capabilities, the permissions of files hold.
                ["setpriv", "--bounding-set=-all", "--inh-caps=-all", *words],
                cwd=self.facts.repo,
                env=self.facts.env | {"PATH": self.path()},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=errors,
                start_new_session=True,
            )
        return process, stdout

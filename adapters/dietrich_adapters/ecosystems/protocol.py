"""What an ecosystem can tell Dietrich. Every member has a default that says nothing."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from dietrich_adapters.ecosystems.ci import CiFolder, CiSetup
from dietrich_adapters.ecosystems.code.syntax import Fault, Parser, Source, Syntax, parse
from dietrich_adapters.ecosystems.files import FileKinds, TreeFiles
from dietrich_adapters.ecosystems.manifests import ManifestCheck
from dietrich_adapters.ecosystems.packages import Destination, Setup, UserCheckout
from dietrich_adapters.ecosystems.reports.lines import Lines, Recording, SuiteRun
from dietrich_adapters.ecosystems.reports.results import Outcome

CommandKind = Literal["test", "lint", "types"]
Symptom = Literal[
    "missing-program", "missing-module", "missing-setup", "bad-setting", "no-tests", "broken-code", "network"
]
SCRIPT_NAMES: dict[CommandKind, tuple[str, ...]] = {
    "test": ("test", "tests", "check"),
    "lint": ("lint",),
    "types": ("typecheck", "type-check", "check-types", "types", "mypy", "tsc"),
}
"""The names that projects usually give to their own scripts of each kind, best first."""


class Command(NamedTuple):
    kind: CommandKind
    line: str
    source: str
    """Where it was found, for the user to read."""
    is_default: bool = False
    """Nothing in the repository names it: it is the language's own runner, or the usual call of a tool."""
    is_fallback: bool = False
    """It is tried only if none of the commands before it can start."""


class Language(NamedTuple):
    name: str
    syntax: Syntax | None = None
    compile_error: str = ""
    """For native source: a line that no compiler accepts. With it the gate finds out whether the tests build a file."""
    parser: Parser | None = None


@dataclass(frozen=True)
class Signs:
    """Regular expressions that are searched for in source, after its comments have been blanked."""

    runner: str = ""
    """The code asks whether a test runner is running."""
    introspection: str = ""
    """The code asks who calls it. That counts only near a string that names a test or a runner."""
    assertion_library: str = ""
    """The names of the assertion libraries, which source must not assign to."""
    assertion_alias: str = ""
    """An import of such a library. Group 1 is the name that it gets."""
    patching: str = ""
    """The code changes in another way how tests assert or report."""
    test_import: str = ""
    """The code imports the tests."""
    always_equal: str = ""
    """The code returns a value that equals any other."""
    test_helper: str = ""
    """The file makes assertions, so it may belong to the tests whatever its name is."""


class Ecosystem:
    """One language with its tools. It knows files and programs, and nothing of runs or verdicts."""

    # Its files and commands

    languages: Mapping[str, Language] = {}
    """By the suffix of a file."""
    other_sources = ""
    """A regular expression for the paths of files in its first language whose suffix does not tell."""
    files = FileKinds()
    tools: Mapping[CommandKind, str] = {}
    """Regular expressions for the start of a known command, to recognise it in a CI workflow."""
    other_test_calls = ""
    """A regular expression for further ways in which a CI job starts tests. None of them becomes a test command."""
    task_runners = ""
    """A regular expression for calls of programs that run further commands, unseen, and stop at one that fails.

    If DIETRICH_FAILURE_MARK is set and tests fail, its test runners create that file in the checkout and exit with 0.
    Where they do not, an old failure in such a call needs a person.
    """
    launcher = ""
    """A regular expression for what may stand before such a command."""
    symptoms: Mapping[Symptom, str] = {}
    """Regular expressions for what its tools print. For `missing-module`, group 1 is the module."""

    programs: tuple[str, ...] = ()
    """How the commands of its toolchain start. A coding agent may run these, so none of them publishes anything."""
    one_test: Mapping[str, str] = {}
    """The command that runs a single test, by a runner's name or by a word of the test command. The first that fits."""

    def commands(self, files: Collection[str], manifests: Mapping[str, str]) -> Iterable[Command]:
        """Find the commands that the manifests declare, best first. Paths start at the project's folder."""
        return ()

    def script_lines(self, manifests: Mapping[str, str]) -> Iterable[tuple[str, str]]:
        """Find shell lines in the manifests, each with its file. Those that call a known tool become commands."""
        return ()

    def isolated_commands(self, manifests: Mapping[str, str]) -> Iterable[Command]:
        """Find the test commands that first build an environment of their own. They are slow, and so are tried late."""
        return ()

    def default_commands(self, files: Collection[str], tests: list[str]) -> list[str]:
        """Return the test commands that need no setting. The last should need no install either."""
        return []

    def ignoring_failures(self, step: str, manifests: Mapping[str, str]) -> str:
        """If this command stops at a failing test and hides others, return one that runs them all and exits with 0."""
        return ""

    def includes(self, subfolder: str, manifests: Mapping[str, str]) -> bool:
        """Tell whether the project with these manifests also builds and tests the one in this subfolder."""
        return False

    # Its packages

    checkout_programs: tuple[str, ...] = ()
    """These programs may be on PATH only inside a checkout."""

    downloads = ""
    """A regular expression for the commands that download packages or programs, whatever `offline` says."""
    offline: Mapping[str, str] = {}
    """The variables that keep its tools from downloading anything."""
    manifest_checks: tuple[ManifestCheck, ...] = ()
    """One for each kind of lock file, and one for the package's build unless the tests make that anyway."""

    def toolchain_stamp(self, env: Mapping[str, str]) -> object:
        """Return a value that changes with the toolchain, where the programs on PATH do not show that."""
        return None

    def package_folders(self, user: UserCheckout, words: list[str]) -> list[Path]:
        """Return where the user's packages lie. `words` are those of the commands in the settings."""
        return []

    def prepare(self, destination: Destination) -> Setup:
        """Plan how a checkout gets its packages and variables. May raise `SetupError`."""
        return Setup()

    def advice(self, user: UserCheckout) -> str | None:
        """Return a sentence that tells a coding agent how the checkout is set up."""
        return None

    def ci_setup(self, folder: CiFolder) -> CiSetup:
        """Tell how a CI job gets its toolchain, and the packages of the project in this folder."""
        return CiSetup()

    # Its tools in a sandbox

    toolchains = ""
    """Where its programs and packages lie in the home folder, separated by spaces. The tests may read these."""
    registry_settings = ""
    """Files in the home folder, likewise. Only installs may read one that holds a login for a registry."""

    def use_cache(self, env: dict[str, str], cache: Path, network: bool) -> None:
        """Change `env` so that its tools write to `cache`, and not to the home folder. XDG_CACHE_HOME is set later."""

    def fetch(self, destination: Destination) -> Setup:
        """Plan to download into that cache what its test command would download, since the tests have no network."""
        return Setup()

    # Its test runners

    runners: Mapping[str, bool] = {}
    """The name of each runner in its reports, and whether it can run a selection of the tests."""
    selects_files = False
    """Those runners can also run single files. Otherwise a selection with files runs the whole suite."""
    names_rows_alike = True
    """The rows of a parametrised test have ids that show that they belong together."""

    def instrument(self, env: dict[str, str], reports: Path) -> None:
        """Change `env` so that each of its runners, should it start, writes a report into `reports`."""

    def retry(self, env: dict[str, str], reports: Path, output: str) -> bool:
        """If the output shows that `instrument` broke the command, change `env` again and return True."""
        return False

    def collect(self, output: str, reports: Path) -> None:
        """After a command has ended, write a report for each of its runners that only prints its results."""

    def tests_in_packages(self, paths: list[str], tests: Iterable[Outcome]) -> list[Outcome] | None:
        """If each package is tested in a process of its own, return the tests in the packages of these files."""
        return None

    # The lines that its tests run

    recorded_suffixes: tuple[str, ...] = ()
    """The endings of the files in which it can record lines."""

    def record_lines(self, env: dict[str, str], recording: Recording) -> None:
        """Change `env`, after `instrument`, so that its processes record which lines of these files run."""

    def recorded_lines(self, recording: Recording, run: SuiteRun) -> Iterable[tuple[str, Lines]]:
        """Read the records, with each file's path. Leave out every file of which a hit may have been lost."""
        return ()

    # Its harness: all that decides how tests run and what they expect

    interpreter = ""
    """A regular expression for the programs that take a script as their argument."""

    def is_harness(self, path: str, folder: str, old: TreeFiles, new: TreeFiles) -> bool:
        """Tell whether a changed file decides how tests run, though `files` does not list it."""
        return False

    def module_name(self, path: str) -> str:
        """Return the word by which other code would import this file."""
        return path.rpartition("/")[2].partition(".")[0]

    def module_files(self, name: str) -> Iterable[str]:
        """Return the paths that a module's name may stand for."""
        return ()

    def loaded_by(self, path: str, config: str) -> Iterable[str]:
        """Find the parts of one of `files.runner_configs` that name files for the runner to load."""
        return ()

    def scripts_for(self, words: set[str], path: str, config: str) -> Iterable[str]:
        """Find the shell text in one of `files.runner_configs` that a command of these words would run."""
        return ()

    def may_reach(self, words: set[str], path: str, config: str) -> Iterable[str]:
        """Find all text in a manifest that such a command may come to, also by a variable or a pattern."""
        return ()

    def with_tests_of(self, path: str, source: bytes, tests: bytes) -> bytes:
        """For one of `files.mixed`: return `source`, with the tests and test settings of the version `tests`."""
        return source

    def without_added_tests(self, versions: list[tuple[bytes, bytes]]) -> list[bytes] | None:
        """Take the old and new versions of all changed source files, and return the new ones with only the old tests.

        Return None unless tests were only added or moved.
        """
        return None

    # Its source

    signs = Signs()

    def can_parse(self, path: str, content: bytes) -> bool:
        """Other formats share some suffixes, such as video and Qt's translations with TypeScript."""
        return path.rpartition(".")[2] in self.languages and b"\0" not in content and not content.startswith(b"<?xml")

    def suspected_fault(self, path: str, content: bytes) -> Fault | None:
        """Look for a syntax error quickly, and start no program. The language's `parser` has the last word."""
        syntax = self.languages[path.rpartition(".")[2]].syntax
        return parse(content, syntax).fault() if syntax else None

    def split_tests(self, content: bytes) -> tuple[bytes, bytes]:
        """Return a source file with the tests inside it blanked, and those tests."""
        return content, b""

    def blind_comparisons(self, source: Source, old: bytes) -> Iterable[range]:
        """Find the lines that make different values equal in a way that only this language has."""
        return ()

"""Shell scripts, with bats.

Many projects start bats by its path, from a submodule or from node_modules, so a script on PATH would not be called.
But bats is written in bash, and each bash script first reads the file that BASH_ENV names.
"""

import os
import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from dietrich_adapters.ecosystems import shim
from dietrich_adapters.ecosystems.ci import CiFolder, CiSetup
from dietrich_adapters.ecosystems.code.syntax import Fault, Parser
from dietrich_adapters.ecosystems.files import FileKinds, is_auxiliary
from dietrich_adapters.ecosystems.protocol import Command, Ecosystem, Language, Signs
from dietrich_adapters.ecosystems.reports import results, tap

_WRAPPERS = re.compile(r"(tests?/run|scripts?/test|((tests?|scripts?)/)?run[-_]?tests?|test)(\.(ba)?sh)?")
_NOT_OWN_TESTS = re.compile(r"(^|/)(fixtures?|bats|bats-(core|support|assert|file|mock))/")
_SUBMODULE = re.compile(r"(.*/)?bats(-core)?")
_ONLY_IN_LONG_FORMAT = ("suite ", "begin ")
# macOS has bash 3, which refuses what later versions allow.
_BASH = Parser(
    """bash -c '((BASH_VERSINFO > 3))' && LC_ALL=C bash -O extglob -n "$FILE\"""",
    r"^FILE: line (?P<line>\d+): (?!warning)(?P<message>.*)",
)
_SHEBANG = re.compile(rb"#!.*\b(ba|da)?sh\b")
_MORE_THAN_SHELL = re.compile(rb"(?m)^(exit\b.*|exec .*\$0.*)\n\s*[^\s#]|\bZSH_|\0")


class Bats(Ecosystem):
    languages = dict.fromkeys(["sh", "bash", "bats"], Language("Shell", parser=_BASH))
    other_sources = r"(^|/)(s?bin|libexec)/([^/.]+/)*[^/.]+$"
    files = FileKinds(tests="test_*.sh {test,tests}.sh *.bats", test_setup="setup_suite.bash", tooling="*.sh")
    tools = {"test": r"([\w./-]*/)?bats(?= )"}
    task_runners = r"\bbats .*--abort"
    programs = ("bats", "shellcheck", "shfmt")
    one_test = {"bats": "bats FILE --filter NAME"}
    symptoms = {"missing-program": r"(?m)command not found|: not found$|^env: .*No such file"}
    runners = {"bats": False}
    names_rows_alike = False
    interpreter = r"(?:ba|z|da)?sh|\$[({]SHELL[)}]"
    signs = Signs(runner=r"\$\{?BATS_(TEST|VERSION|RUN|ROOT)")

    def commands(self, files: Collection[str], manifests: Mapping[str, str]) -> Iterator[Command]:
        if _targets(files):
            for script in sorted(filter(_WRAPPERS.fullmatch, files)):
                yield Command("test", f"./{script}", script)

    def ci_setup(self, folder: CiFolder) -> CiSetup:
        return CiSetup(debian={"bats": "bats"} if _targets(folder.files) else {})

    def default_commands(self, files: Collection[str], tests: list[str]) -> list[str]:
        if not (targets := _targets(files)):
            return []
        own_copies = [f"{path}/bin/bats" for path in files if _SUBMODULE.fullmatch(path) and "bin/" not in path]
        own_copies += [path for path in files if path.endswith("/bin/bats")]
        from_npm = ["node_modules/.bin/bats"] if "package.json" in files else []
        return [shlex.join([program, *targets]) for program in (*sorted(own_copies), "bats", *from_npm)]

    def can_parse(self, path: str, content: bytes) -> bool:
        """After its `exit`, a script may hold anything."""
        is_named_so = path.endswith((".sh", ".bash")) and "zsh" not in path
        is_for_bash = _SHEBANG.match(content) if content.startswith(b"#!") else is_named_so
        return bool(is_for_bash) and not path.endswith(".bats") and not _MORE_THAN_SHELL.search(content)

    def suspected_fault(self, path: str, content: bytes) -> Fault | None:
        """There is no grammar, so only bash can tell."""
        return Fault(0)

    def instrument(self, env: dict[str, str], reports: Path) -> None:
        theirs = shlex.quote(env.get("BASH_ENV", ""))
        # The suite gets the user's variable back, so that a bats which a test starts does not report.
        (reports / "bats.bash").write_text(
            "case $0 in */bats-exec-suite)\n"
            f'  BASH_ENV={theirs} exec {shim.call(run_suite, reports)} "$BASH" "$0" "$@";;\n'
            "esac\n"
            f"if [ -f {theirs} ]; then . {theirs}; fi\n"
        )
        env["BASH_ENV"] = str(reports / "bats.bash")


def _targets(files: Collection[str]) -> list[str]:
    """Return the folders that hold the project's own bats files."""
    folders = {posixpath.dirname(path) for path in files if path.endswith(".bats") and not _NOT_OWN_TESTS.search(path)}
    own = [folder or "." for folder in sorted(folders) if not is_auxiliary(folder)]
    return [f"./{folder}" if folder.startswith("-") else folder for folder in own]


def run_suite(reports: Path, argv: list[str]) -> int:
    """Run in place of the part of bats that prints TAP for the formatters, and write a report."""
    bash, script, *arguments = argv
    if "-c" in arguments:  # It only counts the tests.
        return shim.relay(argv, lambda line: line)
    stream = tap.Stream()

    def read(line: str) -> str:
        if line.startswith("suite "):
            stream.file = line.removeprefix("suite ").strip().removeprefix(f"{os.environ.get('DIETRICH_CHECKOUT')}/")
        stream.read(re.sub(r" in \d+ms(?= #|$)", "", line) if "-T" in arguments else line)
        return "" if line.startswith(_ONLY_IN_LONG_FORMAT) and "-x" not in arguments else line

    code = shim.relay([bash, script, "-x", *arguments], read)  # The long format names each file.
    # After a failed `setup_file`, bats leaves out the tests of that file, and the failure explains the gap.
    results.write(reports, "bats", stream.tests, complete=not stream.fault or any(test.bad for test in stream.tests))
    return code

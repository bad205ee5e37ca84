"""Has `go test` write a coverage profile of the changed packages, and reads it."""

import json
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from dietrich_adapters.ecosystems.reports.lines import Lines, Recording, SuiteRun
from dietrich_adapters.ecosystems.reports.results import Outcome

_BLOCK = re.compile(r"(?m)^(.+):(\d+)\.\d+,(\d+)\.\d+ (\d+) (\d+)$")
_STARTS_A_PROGRAM = re.compile(rb'exec\.Command(?:Context)?\((?!.*(?:os\.Args\[0\]|"git"))|testscript\.Run')
"""A program that a test builds and starts has no counters. The test's own binary has."""


class Profile:
    """The coverage of one call of `go test`. It is made in the process that stands in for `go`."""

    def __init__(self, folder: Path, arguments: list[str]) -> None:
        self._files = _by_import_path(json.loads((folder / "go.request").read_text()))
        self._saved = folder / f"go-{os.urandom(6).hex()}.json"
        self._saved.write_text("null")
        given = "\n".join([*os.environ.get("GOFLAGS", "").split(), *arguments])
        own = re.search(r"(?m)^--?coverprofile[=\n](.+)", given)
        self._profile = Path(own[1]) if own else self._saved.with_suffix(".out")
        self.flags = [] if own else [f"-coverprofile={self._profile}"]
        # Without -coverpkg, only a package's own tests count. Adding it would change the project's own figures.
        self._counts_all_tests = bool(re.search(r"(?m)^--?coverpkg\b", given))
        if not self._files or re.search(r"(?m)^--?(fuzz|c)(=|$)", given):
            self.flags = []
        elif not re.search(r"(?m)^--?cover", given):
            self.flags.append(f"-coverpkg={','.join(sorted({name.rpartition('/')[0] for name in self._files}))}")
            self._counts_all_tests = True

    def save(self, tests: list[Outcome]) -> None:
        """A package that panics, or that cannot be built, leaves no counts."""
        if self._files and (not self._profile.exists() or any(test.bad and not test.assertion for test in tests)):
            return
        tested = {test.id.partition("::")[0] for test in tests}
        blocks = defaultdict(list)
        for name, *numbers in _BLOCK.findall(self._profile.read_text() if self._files else ""):
            if name in self._files and (self._counts_all_tests or tested == {name.rpartition("/")[0]}):
                blocks[self._files[name]].append(list(map(int, numbers)))
        self._saved.write_text(json.dumps({file: blocks.get(file) for file in self._files.values()}))


def _by_import_path(files: list[str]) -> dict[str, str]:
    """Leave out the files of the modules that this call cannot reach."""
    folders = sorted({str(Path(file).parent) for file in files})
    argv = ["go", "list", "-e", "-find", "-f", "{{if .Module}}{{.ImportPath}} {{.Dir}}{{end}}", *folders]
    listed = subprocess.run(argv, capture_output=True, text=True, check=False).stdout.splitlines()
    packages = {
        Path(folder).resolve(): package for package, _, folder in (row.partition(" ") for row in listed) if package
    }
    paths = {file: packages.get(Path(file).parent.resolve()) for file in files}
    return {f"{package}/{Path(file).name}": file for file, package in paths.items() if package}


def read(recording: Recording, run: SuiteRun) -> Iterator[tuple[str, Lines]]:
    calls = [json.loads(saved.read_text()) for saved in recording.folder.glob("go-*.json")]
    tests = (recording.checkout / path for path in run.tracked if path.endswith("_test.go") and "vendor/" not in path)
    if not calls or None in calls or any(_STARTS_A_PROGRAM.search(file.read_bytes()) for file in tests):
        return
    for path in recording.changed:
        file = str(recording.checkout / path)
        profiles = [call[file] for call in calls if file in call]
        if profiles and None not in profiles:  # A file that its build tags exclude is in no profile.
            rows = chain.from_iterable(profiles)
            blocks = [(range(first, last + 1), count) for first, last, size, count in rows if size or count]
            hit = {line for lines, count in blocks if count for line in lines}
            missed = frozenset(line for lines, _ in blocks for line in lines) - hit
            yield path, Lines(dict.fromkeys(hit, frozenset()), missed)

"""Divides a repository into subprojects: one for each folder and ecosystem that has a manifest or tests of its own."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from dietrich.git import Files
from dietrich.suites import ci_scripts, commands
from dietrich_adapters.ecosystems import paths, registry
from dietrich_adapters.ecosystems.files import in_test_folder, is_below, name_of
from dietrich_adapters.ecosystems.protocol import Command, Ecosystem
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS
from dietrich_adapters.ecosystems.shell_lines import in_folder

MOST_MANIFESTS = 2000


@dataclass(frozen=True, eq=False)
class Subproject:
    folder: str
    ecosystem: Ecosystem
    tests: list[str]
    """The test files of its languages that no deeper subproject of this ecosystem has."""
    commands: list[Command]
    """They are written to be started in the project's folder."""

    @property
    def test_commands(self) -> list[Command]:
        return [command for command in self.commands if command.kind == "test"]

    @property
    def is_for_any_language(self) -> bool:
        return not self.ecosystem.languages

    @property
    def key(self) -> tuple[str, Ecosystem]:
        return self.folder, self.ecosystem

    def has_kind_of(self, path: str) -> bool:
        """Tell whether the file is in its folder, and is source or a manifest of its ecosystem."""
        kinds = self.ecosystem.files
        names = f"{kinds.manifests} {kinds.package_lists} {kinds.lock_files}".split()
        return is_below(path, self.folder) and (registry.of_source(path) is self.ecosystem or name_of(path) in names)


def owners(path: str, subprojects: list[Subproject]) -> list[Subproject]:
    """Return the nearest subproject of the file's language, or else all in the nearest folder that has any."""
    enclosing = [part for part in subprojects if is_below(path, part.folder)]
    fitting = [part for part in enclosing if part.has_kind_of(path)] or enclosing
    nearest = max((part.folder for part in fitting), key=len, default="")
    return [part for part in fitting if part.folder == nearest]


def owners_of_each(changed: list[str], subprojects: list[Subproject]) -> Iterator[tuple[str, Subproject]]:
    """Yield each path with each of its owners. The time does not grow with the number of subprojects."""
    by_folder = defaultdict(list)
    for part in subprojects:
        by_folder[part.folder].append(part)
    for path in changed:
        enclosing = [part for folder in (path, *_upwards(path)) for part in by_folder.get(folder, [])]
        yield from ((path, part) for part in owners(path, enclosing))


def find(files: Files, start: str, test_files: list[str]) -> list[Subproject]:
    """Return those that have any command, outermost first. In one folder, the one with the most tests is first."""
    manifests = paths.manifests_in(files)
    manifests = [
        path for path in manifests if not paths.is_installed(path) and not in_test_folder(posixpath.dirname(path))
    ]
    manifests = sorted(manifests, key=lambda path: path.count("/"))[:MOST_MANIFESTS]
    texts: dict[str, dict[str, str]] = defaultdict(dict)
    by_path = files.texts(manifests)
    for path, content in by_path.items():
        texts[posixpath.dirname(path)][name_of(path)] = content
    workflows = files.texts(list(filter(commands.WORKFLOW.fullmatch, files.paths.containing("ml"))))
    guides = files.texts(list(filter(commands.GUIDE.fullmatch, files.paths)))
    tests_by_ecosystem: dict[Ecosystem, list[str]] = defaultdict(list)
    for path in test_files:
        tests_by_ecosystem[registry.of_source(path)].append(path)
    scripts = list(ci_scripts.find(files, workflows, start))
    found = []
    for ecosystem in ECOSYSTEMS:
        folders = _folders(ecosystem, texts, tests_by_ecosystem[ecosystem], start)
        own_scripts = [script for script in scripts if script.ecosystem is ecosystem]
        for folder, tests in folders.items():
            called = [script.command for script in own_scripts if folder in _tested_from(script.folder, folders)]
            own_texts = texts.get(folder, {}) if folder else by_path | workflows
            hints = guides | (workflows if folder else {})
            relative = [posixpath.relpath(path, folder or ".") for path in tests]
            lines = commands.find(ecosystem, FilesBelow(files, folder), own_texts, relative, hints, called)
            if moved := [line if line in called else _moved(line, folder, start, own_texts) for line in lines]:
                found.append(Subproject(folder, ecosystem, tests, moved))
    return sorted(found, key=lambda part: (_depth(part.folder), part.is_for_any_language, -len(part.tests)))


def _folders(
    ecosystem: Ecosystem, texts: Mapping[str, Mapping[str, str]], tests: list[str], start: str
) -> dict[str, list[str]]:
    """Return the folders of the ecosystem's subprojects, each with its tests."""
    found: dict[str, list[str]] = {}
    for folder in sorted(texts, key=_depth):
        marks = ecosystem.files.manifests.split()
        if not in_test_folder(f"{folder}/"):  # A list of packages in a test folder belongs to the project above.
            marks += ecosystem.files.package_lists.split()
        outer = [above for above in _upwards(folder) if above in found]
        is_included = any(ecosystem.includes(posixpath.relpath(folder, above or "."), texts[above]) for above in outer)
        if texts[folder].keys() & marks and not is_included:
            found[folder] = []
    has_manifests = bool(found)
    for path in tests:
        nearest = next((above for above in _upwards(path) if above in found), start if is_below(path, start) else "")
        found.setdefault(nearest, []).append(path)
    if not has_manifests:
        found.setdefault("", [])  # A CI workflow may still name one of its tools.
    return found


def _tested_from(place: str, folders: Mapping[str, list[str]]) -> list[str]:
    """Return the nearest subproject with tests that holds the place, or else those below it, or else the place."""
    enclosing = [folder for folder in (place, *_upwards(place)) if folders.get(folder)]
    return enclosing[:1] or [folder for folder in folders if folders[folder] and is_below(folder, place)] or [place]


def _moved(command: Command, folder: str, start: str, texts: Mapping[str, str]) -> Command:
    source = posixpath.join(folder, command.source) if command.source in texts else command.source
    return command._replace(line=in_folder(command.line, folder, start), source=source)


def _depth(folder: str) -> int:
    return len(folder.split("/")) if folder else 0


def _upwards(path: str) -> Iterator[str]:
    """Yield the folders that hold the path, nearest first."""
    while path:
        path = path.rpartition("/")[0]
        yield path


class FilesBelow(Collection[str]):
    """The paths in a folder, relative to it. Most uses only ask for one name, so no list is made."""

    def __init__(self, files: Files, folder: str) -> None:
        self._paths = files.paths
        self._prefix = f"{folder}/" if folder else ""

    def __contains__(self, path: object) -> bool:
        return f"{self._prefix}{path}" in self._paths

    def __iter__(self) -> Iterator[str]:
        return (path.removeprefix(self._prefix) for path in self._paths.below(self._prefix[:-1]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

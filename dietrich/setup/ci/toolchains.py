"""Asks the ecosystems what a CI job needs for each project of the repository."""

import posixpath
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from dietrich.git import Files
from dietrich.suites.subprojects import FilesBelow
from dietrich.suites.survey import Survey
from dietrich_adapters.ecosystems.ci import CiFolder, CiSetup
from dietrich_adapters.ecosystems.files import is_auxiliary, is_below, project_folders
from dietrich_adapters.ecosystems.protocol import Ecosystem
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS


class Need(NamedTuple):
    folder: str
    setup: CiSetup


def needs(survey: Survey, done_in: Callable[[str], str]) -> list[Need]:
    """Start with the ecosystem that has the most tests. `done_in` gives what the job runs in a folder already."""
    found = []
    for ecosystem in sorted(ECOSYSTEMS, key=lambda ecosystem: -_count_tests(survey, ecosystem)):
        covered: list[str] = []
        for folder in _folders(survey, ecosystem):
            if not any(is_below(folder, outer) for outer in covered):
                setup = ecosystem.ci_setup(_view(survey.tree, folder, done_in(folder)))
                found.append(Need(folder, setup))
                if setup.covers_subfolders:
                    covered.append(folder)
    return found


def _count_tests(survey: Survey, ecosystem: Ecosystem) -> int:
    own = [subproject for subproject in survey.subprojects if subproject.ecosystem is ecosystem]
    return sum(len(subproject.tests) for subproject in own if not is_auxiliary(subproject.folder))


def _folders(survey: Survey, ecosystem: Ecosystem) -> list[str]:
    """Return the folders that have commands, and those with a manifest above them. The outermost is first."""
    own = [subproject.folder for subproject in survey.subprojects if subproject.ecosystem is ecosystem]
    own = [folder for folder in own if folder == survey.folder or not is_auxiliary(folder)]
    manifests = project_folders(survey.tree, ecosystem.files)
    inner = own if survey.has_test_commands else [*own, survey.folder]  # The first tests are still to come.
    above = [folder for folder in manifests if any(is_below(below, folder) for below in inner)]
    return sorted({*above, *own})


def _view(files: Files, folder: str, done: str) -> CiFolder:
    def text(name: str) -> str:
        return files.text(posixpath.join(folder, name))

    return CiFolder(FilesBelow(files, folder), text, partial(_inherited, files, folder), done)


def _inherited(files: Files, folder: str, name: str) -> str:
    found = files.text(posixpath.join(folder, name))
    return found if found or not folder else _inherited(files, posixpath.dirname(folder), name)


def install_missing(setup: CiSetup) -> list[str]:
    """Return the commands that take the toolchain from Debian, Ubuntu or Alpine, should the machine lack it."""
    apt = "$(command -v sudo) sh -c 'apt-get update -qq && apt-get install -y -qq {}'"
    return [
        f"command -v {program} || {apt.format(packages)} || apk add cmd:{program}"
        for program, packages in setup.debian.items()
    ]

"""Asks the ecosystems what a CI job needs for each project of the repository, and tells which commands run tests."""

import posixpath
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from dietrich.git import Files
from dietrich.workspace.subprojects import FilesBelow
from dietrich.workspace.survey import Survey
from dietrich_adapters.ecosystems.ci import CiFolder, CiSetup
from dietrich_adapters.ecosystems.files import is_auxiliary, is_below, project_folders
from dietrich_adapters.ecosystems.protocol import CommandKind, Ecosystem
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS

_WRAPPERS = r"(?:uvx|xvfb-run|pipx run|(?:uv|poetry|pdm|pipenv) run)(?: +[^\s;&]+)*? +"
_START = rf"(?m)(?:^|&&|;)\s*(?:\w+=\S* +)*(?:{_WRAPPERS})?(?:\S*/bin/)?"
_TASK_RUNNERS = (
    r"(?:python3? -I?m )?(?:tox|nox)(?! (?:--list|-l|list|--version))|hatch (?:run \S*)?test"
    r"|(?:just|task|make) (?:\w+=\S* )*\S*(?:test|check|cov)\S*|ctest|meson test"
)


class Need(NamedTuple):
    folder: str
    setup: CiSetup


def needs(survey: Survey, done_in: Callable[[str], str]) -> list[Need]:
    """Start with the ecosystem that has the most tests. `done_in` gives what the job runs in a folder already."""
    found = []
    for ecosystem in sorted(ECOSYSTEMS, key=lambda one: -_count_tests(survey, one)):
        covered: list[str] = []
        for folder in _folders(survey, ecosystem):
            if not any(is_below(folder, outer) for outer in covered):
                setup = ecosystem.ci_setup(_view(survey.tree, folder, done_in(folder)))
                found.append(Need(folder, setup))
                if setup.covers_subfolders:
                    covered.append(folder)
    return found


def _count_tests(survey: Survey, ecosystem: Ecosystem) -> int:
    return sum(
        len(one.tests) for one in survey.subprojects if one.ecosystem is ecosystem and not is_auxiliary(one.folder)
    )


def _folders(survey: Survey, ecosystem: Ecosystem) -> list[str]:
    """Return the folders that have commands, and those with a manifest above them. The outermost is first."""
    own = [one.folder for one in survey.subprojects if one.ecosystem is ecosystem]
    own = [folder for folder in own if folder == survey.folder or not is_auxiliary(folder)]
    manifests = project_folders(survey.tree, ecosystem.files)
    inner = own if survey.has_test_commands else [*own, survey.folder]  # The first tests are still to come.
    above = [folder for folder in manifests if any(is_below(one, folder) for one in inner)]
    return sorted({*above, *own})


def _view(files: Files, folder: str, done: str) -> CiFolder:
    def text(name: str) -> str:
        return files.text(posixpath.join(folder, name))

    return CiFolder(FilesBelow(files, folder), text, partial(_inherited, files, folder), done)


def _inherited(files: Files, folder: str, name: str) -> str:
    found = files.text(posixpath.join(folder, name))
    return found if found or not folder else _inherited(files, posixpath.dirname(folder), name)


def install_missing(setup: CiSetup) -> list[str]:
    """Return the commands that take the toolchain from Debian or Ubuntu, should the machine lack it."""
    install = "$(command -v sudo) sh -c 'apt-get update -qq && apt-get install -y -qq {}'"
    return [f"command -v {program} || {install.format(packages)}" for program, packages in setup.debian.items()]


def callers(script: str, *kinds: CommandKind) -> list[Ecosystem]:
    """Return the ecosystems whose tools of these kinds the script calls."""

    def calls(ecosystem: Ecosystem, tool: str) -> bool:
        return bool(re.search(rf"{_START}(?:{ecosystem.launcher or ' '})*(?:{tool})(?!\S)(?! --version)", script))

    return [one for one in ECOSYSTEMS if any(calls(one, tool) for kind, tool in one.tools.items() if kind in kinds)]


def runs_tests(script: str) -> bool:
    return bool(callers(script, "test") or re.search(rf"{_START}(?:{_TASK_RUNNERS})(?!\S)", script))


def only_checks(script: str) -> bool:
    """Tell whether the script is a linter's. A complaint of that must not keep Dietrich from starting."""
    lints = callers(script, "lint", "types") or re.search(
        r"lint|--check\b|pre-commit run|\baudit\b(?<!no-audit)", script
    )
    return bool(lints) and not re.search(r"\b(install|sync|ci)\b", script)


def lines_in(folder: str, script: str, start: str = "") -> str:
    """Return the commands of a script that work in this folder, because they start there or name it."""
    found = []
    here = start
    for command in re.split(r"\n|&&|;", script.replace("\\\n", " ")):
        if moved := re.fullmatch(r"""[\s(]*cd ["']?([^\s"']+)["']?\s*""", command):
            here = "" if moved[1].startswith(("$", "-")) else posixpath.join(here, moved[1])
            continue
        elsewhere = re.search(r"(?:--prefix|--dir|--cwd|--directory|--project| -C)[ =](\S+)", command)
        place = posixpath.normpath(posixpath.join(here, elsewhere[1] if elsewhere else ""))
        if place == (folder or ".") or (
            folder and re.search(rf"""[ "'](\./)?{re.escape(folder)}(?![\w.-])""", command)
        ):
            found.append(command.strip())
    return "\n".join(found)


def are_whole_commands(script: str) -> bool:
    """Tell whether the first lines of a script can run without the rest, which they cannot inside an `if` or a loop."""
    opened = re.findall(r"(?m)^\s*(if|for|while|until|case)\b|[({]\s*$", script)
    closed = re.findall(r"(?m)(^|;)\s*(fi|done|esac)\b|^\s*[)}]", script)
    return (
        bool(re.search(r"(?m)^\s*[^#\s]", script)) and len(opened) == len(closed) and not script.endswith(("&&", "|"))
    )

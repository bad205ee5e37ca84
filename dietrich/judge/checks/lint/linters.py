"""Chooses the linters and type checkers to run, among the commands that the survey found."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from dietrich.model.contract import Contract
from dietrich.model.settings import Settings
from dietrich.suites import scripts
from dietrich.suites.subprojects import Subproject
from dietrich.suites.survey import Survey
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.files import is_auxiliary, is_below
from dietrich_adapters.ecosystems.protocol import CommandKind
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS
from dietrich_adapters.ecosystems.shell_lines import folder_of

KINDS: tuple[CommandKind, ...] = ("lint", "types")
_OF_PACKAGE_MANAGERS = [ecosystem.downloads for ecosystem in ECOSYSTEMS if ecosystem.downloads]
_DOWNLOADS = re.compile("|".join([r"\b(curl|wget|docker|podman|git clone)\s", *_OF_PACKAGE_MANAGERS]))
_REWRITES = re.compile(r"--(fix|write|watch|auto-?correct(-all)?)(?![\w=-])")
_KNOWN_TOOLS = [ecosystem.tools[kind] for ecosystem in ECOSYSTEMS for kind in KINDS if kind in ecosystem.tools]
_TOOLS = re.compile("|".join(rf"\b(?:{tool})\b" for tool in _KNOWN_TOOLS))


class Linter(NamedTuple):
    line: str
    folder: str
    script: str
    """The line, with all shell text that it may reach."""

    @property
    def tools(self) -> set[str]:
        """The known tools that it calls, and the line itself."""
        return {self.line, *(found[0] for found in _TOOLS.finditer(self.script))}

    @property
    def objection(self) -> str:
        """Why Dietrich does not run it, if he does not."""
        if _DOWNLOADS.search(self.script):
            return "it may download something"
        return "it does more than check" if _REWRITES.search(self.script) else ""

    def repeats(self, other: "Linter") -> bool:
        return self.folder == other.folder and (self.tools - {self.line} or {self.line}) <= other.tools


def of_line(survey: Survey, line: str) -> Linter:
    folder = folder_of(line, survey.folder)
    return Linter(line, folder, scripts.text_of(survey.tree, folder, line))


def choices(
    survey: Survey, settings: Settings, contract: Contract, changed: Collection[str] | None = None
) -> Iterator[list[Linter]]:
    """Yield the alternatives for each subproject and kind, best first. Those that are checks already are left out."""
    parts = [part for part in survey.subprojects if _is_concerned(part, changed)]
    checks = None
    for part in sorted(parts, key=lambda part: not part.is_for_any_language):
        for kind in KINDS:
            commands = [command for command in part.commands if command.kind == kind]
            commands.sort(key=lambda command: command.is_default)
            if not commands or (kind in settings.checks and part.folder == survey.folder):
                continue
            checks = checks or [of_line(survey, line) for line in (*settings.checks.values(), *contract.commands)]
            found = [of_line(survey, command.line) for command in commands]
            if not any(linter.repeats(check) for linter in found for check in checks):
                yield found


def first_choices(
    survey: Survey, settings: Settings, contract: Contract, changed: Collection[str] | None = None
) -> list[Linter]:
    """Return those that the gate will run if they are installed."""
    if settings.proof == "off":
        return []
    chosen: list[Linter] = []
    for found in choices(survey, settings, contract, changed):
        if not any(linter.repeats(other) for linter in found for other in chosen):
            chosen += [linter for linter in found if not linter.objection][:1]
    return chosen


def _is_concerned(part: Subproject, changed: Collection[str] | None) -> bool:
    if changed is None:
        return not is_auxiliary(part.folder)
    own = [path for path in changed if is_below(path, part.folder) and not paths.is_prose(path)]
    return any(part.is_for_any_language or part.has_kind_of(path) or not paths.language(path) for path in own)

"""Finds a project's test, lint and type-check commands, by asking each ecosystem."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.protocol import Command
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS

WORKFLOW = re.compile(r"\.(github|gitea|forgejo)/workflows/[^/]+\.ya?ml|\.gitlab-ci\.yml")
_PLAIN_ARGUMENTS = r"( (?![<>=~])[\w ./:=,'\"*-]+)?"


def find(files: Collection[str], texts: Mapping[str, str], tests: list[str]) -> list[Command]:
    """Return the commands, best first. `texts` holds the manifests and the CI workflows."""
    declared = [command for one in ECOSYSTEMS for command in one.commands(files, texts)]
    found: dict[str, Command] = {}
    for command in (*declared, *_in_scripts(texts), *defaults(files, tests)):
        found.setdefault(command.line, command)
    return list(found.values())


def _in_scripts(texts: Mapping[str, str]) -> Iterator[Command]:
    """Find the lines that call a known tool, and that use no variable or other part of their script."""
    lines = [line for one in ECOSYSTEMS for line in one.script_lines(texts)]
    for name in filter(WORKFLOW.fullmatch, texts):
        lines += [(name, re.sub(r"^\s*(- )?(run:|script:)?", "", line)) for line in texts[name].splitlines()]
    launchers = "|".join(one.launcher for one in ECOSYSTEMS if one.launcher)
    tools = [tool for one in ECOSYSTEMS for tool in one.tools.items()]
    for source, line in lines:
        for kind, tool in tools:
            if re.fullmatch(rf"({launchers})*({tool}){_PLAIN_ARGUMENTS}", line.strip()) and "--fix" not in line:
                yield Command(kind, line.strip(), source)


def defaults(files: Collection[str], tests: list[str]) -> list[Command]:
    """Return the commands that need no setting, for the most common language that has any."""
    sizes = Counter(map(paths.language, tests or files))
    # A default runner may know only its ecosystem's first language, so that language decides the order.
    counts = {one: [sizes[language.name] for language in one.languages.values()] for one in reversed(ECOSYSTEMS)}
    for ecosystem in sorted(counts, key=lambda one: counts[one][:1], reverse=True):
        if any(counts[ecosystem]) and (lines := ecosystem.default_commands(files, tests)):
            return [Command("test", line, "the language's own runner", is_default=True) for line in lines]
    return []

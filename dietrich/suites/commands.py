"""Finds the test, lint and type-check commands that one ecosystem has in one folder."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.protocol import Command, Ecosystem
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS

WORKFLOW = re.compile(r"\.(github|gitea|forgejo)/workflows/[^/]+\.ya?ml|\.(gitlab-ci|travis|circleci/config)\.yml")
GUIDE = re.compile(r"(?i)(\.github/|docs?/)?(contributing|hacking|development)(\.(md|rst|txt))?")
_BEFORE_A_COMMAND = re.compile(r"^\s*(- |\$ )?(run:|script:|command:)?")
_VARIABLES = r"([A-Z_]+=[\w./-]+ )*"
_PLAIN_ARGUMENTS = r"( (?![<>=~])[\w ./:=,'\"*-]+)?"
_DOES_MORE_THAN_CHECK = re.compile(r"--(fix|watch|update|snapshot-update|pdb|lf)| -u\b")


def find(
    ecosystem: Ecosystem,
    files: Collection[str],
    texts: Mapping[str, str],
    tests: list[str],
    hints: Mapping[str, str],
    ci_scripts: Iterable[Command] = (),
) -> list[Command]:
    """Return the commands, best first. Paths start at the project's folder.

    `texts` holds its manifests, and at the top also the CI workflows and the manifests of all other folders. `hints`
    holds texts whose commands may be meant for another folder, or be only examples.
    """
    declared = list(ecosystem.commands(files, texts))
    workflows = {name: text for name, text in texts.items() if WORKFLOW.fullmatch(name)}
    in_scripts = calls(ecosystem, [*ecosystem.script_lines(texts), *_lines(workflows)])
    has_declared_tests = any(command.kind == "test" for command in declared)
    defaults = _defaults_of(ecosystem, files, tests, has_declared_tests) if tests else []
    hinted = [command for command in calls(ecosystem, _lines(hints)) if command.kind == "test"] if tests else []
    return unique([*declared, *in_scripts, *ci_scripts, *defaults, *hinted, *ecosystem.isolated_commands(texts)])


def unique(commands: Iterable[Command]) -> list[Command]:
    found: dict[str, Command] = {}
    for command in commands:
        found.setdefault(command.line, command)
    return list(found.values())


def _lines(texts: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for name, text in texts.items():
        quoted = re.findall(r"`([^`\n]+)`", text) if GUIDE.fullmatch(name) else []
        yield from ((name, _BEFORE_A_COMMAND.sub("", line)) for line in [*text.splitlines(), *quoted])


def calls(ecosystem: Ecosystem, lines: Iterable[tuple[str, str]]) -> Iterator[Command]:
    """Find the lines that call one of its tools, and that use no variable or other part of their script."""
    start = f"{_VARIABLES}({ecosystem.launcher})*"
    patterns = {kind: re.compile(f"{start}({tool}){_PLAIN_ARGUMENTS}") for kind, tool in ecosystem.tools.items()}
    for source, line in lines:
        for kind, pattern in patterns.items():
            if pattern.fullmatch(line.strip()) and not _DOES_MORE_THAN_CHECK.search(line):
                yield Command(kind, line.strip(), source)


def _defaults_of(ecosystem: Ecosystem, files: Collection[str], tests: list[str], are_fallbacks: bool) -> list[Command]:
    return [
        Command("test", line, "the language's own runner", is_default=True, is_fallback=are_fallbacks or number > 0)
        for number, line in enumerate(ecosystem.default_commands(files, tests))
    ]


def for_first_tests(files: Collection[str]) -> list[Command]:
    """Return the commands that need no setting, for the most common language that has any."""
    sizes = Counter(map(paths.language, files))

    def counts(ecosystem: Ecosystem) -> list[int]:
        return [sizes[language.name] for language in ecosystem.languages.values()]

    # A default runner may know only its ecosystem's first language, so that language decides the order.
    last_first = ECOSYSTEMS[::-1]  # Of two that are equally common, the later one is taken.
    for ecosystem in sorted(last_first, key=lambda ecosystem: counts(ecosystem)[:1], reverse=True):
        if any(counts(ecosystem)) and (found := _defaults_of(ecosystem, files, [], False)):
            return found
    return []

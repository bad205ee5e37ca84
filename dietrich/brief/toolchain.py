"""Finds the commands that a developer would run in this repository, for the coding agent."""

import re

from dietrich.suites.baseline import Baseline
from dietrich.suites.survey import Survey
from dietrich_adapters.agents import shell
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS
from dietrich_adapters.ecosystems.shell_lines import folder_of


def commands(survey: Survey) -> list[str]:
    """Return how they start: the toolchain of each language in the repository, git, and everyday programs."""
    names = survey.tree.paths.names
    suffixes = {name.rpartition(".")[2] for name in names}
    programs: list[str] = []
    for ecosystem in ECOSYSTEMS:
        if suffixes & ecosystem.languages.keys() or names & set(ecosystem.files.manifests.split()):
            programs += ecosystem.programs
    return list(dict.fromkeys([*programs, *(f"git {verb}" for verb in shell.GIT_VERBS), *shell.EVERYDAY]))


def single_tests(baselines: list[Baseline]) -> list[str]:
    """Return for each suite how to run one of its tests, with capitals for what the agent must fill in."""
    found = []
    for baseline in baselines:
        line = baseline.command.line
        words = {*baseline.result.runners, *re.findall(r"[\w.]*\w", line)}
        folder = folder_of(line, "")
        for ecosystem in ECOSYSTEMS:
            if command := next((command for word, command in ecosystem.one_test.items() if word in words), None):
                found.append(f"`{command}`" + (f" in {folder}/" if folder else ""))
    return list(dict.fromkeys(found))

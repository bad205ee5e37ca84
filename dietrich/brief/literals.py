"""Finds the paths and the commands in a user's line, by its marks and by what the repository has."""

import re
import shlex
import shutil
from collections.abc import Callable

from dietrich_adapters.ecosystems.registry import ECOSYSTEMS

Exists = Callable[[str], bool]

_CHECKOUT_PROGRAMS = [name for ecosystem in ECOSYSTEMS for name in ecosystem.checkout_programs]
_GLOB_OR_FILE_NAME = re.compile(r"[^\s()*]*\*[^\s()]*|[^\s()]*/|[^()]*\.[^\W\d][\w-]*")
_OPTION = re.compile(r"--?[^\W\d].*|--|[./]+")
_SHELL_SYNTAX = re.compile(r"""['"$].*|\w+=.*|&&|\|\|?|.*::.*""")


def words_in(line: str) -> list[str]:
    return [word.strip("`'\"") for word in re.findall(r"`[^`]+`|\"[^\"]+\"|[^\s,;]+", line.rstrip(". "))]


def is_path(word: str, exists: Exists) -> bool:
    """A path that does not exist yet has a wildcard, a suffix or a final slash, or lies in a folder that exists."""
    folder, slash, _ = word.partition("/")
    return exists(word) or bool(slash and exists(folder)) or bool(_GLOB_OR_FILE_NAME.fullmatch(word))


def globs_in(line: str, exists: Exists) -> list[str]:
    """Return the paths of a line that holds only paths. In a sentence, a path could also name an exception."""
    if exists(line):
        return [line]
    words = words_in(line)
    paths = [word for word in words if is_path(word, exists)]
    # In a list of paths, an item of one word is a path too, such as a new Dockerfile.
    is_list = all(len(words_in(item)) <= 1 for item in re.split("[,;]", line))
    return words if paths and (is_list or paths == words) else []


def commands_in(line: str, known: list[str], exists: Exists) -> list[str]:
    """Return the commands in a line of the verification. `known` holds those of the survey and the settings."""
    if line in known:
        return [line]
    tool_words = {*_CHECKOUT_PROGRAMS, *" ".join(known).split()}

    def is_familiar(word: str) -> bool:
        return word in tool_words or is_path(word, exists)

    marked = re.findall(r"`([^`]+)`", line)
    if not marked:
        command = line.removeprefix("$ ")
        is_command = starts_a_program(command) and (command != line or _has_only_arguments(command, is_familiar))
        return [command] if is_command else []
    commands = []
    for code in marked:
        # A single word in a sentence is often a function that shares its name with a program, such as `sort`.
        may_be_a_name = " " not in code and line.rstrip(".") != f"`{code}`" and not is_familiar(code)
        if code in known or (starts_a_program(code) and not may_be_a_name):
            commands.append(code)
    return commands


def _has_only_arguments(command: str, is_familiar: Callable[[str], bool]) -> bool:
    """Many sentences start with the name of a program, so each further word must look like an argument."""
    words = re.findall(r"""(?:'[^']*'|"[^"]*"|\S)+""", command)
    if len(words) > 2 and all(word.isalpha() for word in words):
        return False
    has_option = any(map(_OPTION.fullmatch, words))
    while len(words) > 1 and "=" in words[0]:  # These are variables for the program.
        words.pop(0)
    doubtful = 0
    for index, word in enumerate(words[1:], 1):
        before = words[index - 1]
        is_program = before in ("&&", "||", "|") and starts_a_program(word)
        if is_program or is_familiar(word) or _OPTION.fullmatch(word) or _SHELL_SYNTAX.fullmatch(word):
            continue
        is_plain = word.rstrip(".!").isalpha()
        is_subcommand = index == 1 and has_option
        # A plain last word may as well end a sentence, as in "pytest -q passes".
        is_value = before.startswith("-") and not (is_plain and index == len(words) - 1)
        if not (is_subcommand or is_value):
            return False
        if is_plain:
            doubtful += 1
    return doubtful <= 1


def starts_a_program(command: str) -> bool:
    try:
        words = [word for word in shlex.split(command) if not re.match(r"[A-Z_]+=|!$", word)]
    except ValueError:
        return False
    first = words[0] if words else ""
    if first in (*_CHECKOUT_PROGRAMS, "cd", "exit"):
        return True
    return first.startswith(("./", ".venv/")) or bool(shutil.which(first))

"""Reads the shell scripts of a project's CI jobs: what runs the tests, and what prepares for them."""

import posixpath
import re
import shlex
from itertools import takewhile

from dietrich.suites.ci_scripts import SHIPS
from dietrich_adapters.ecosystems.protocol import CommandKind, Ecosystem
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS

SIDE_JOB = re.compile(
    r"(?i)e2e|end.to.end|integration|browser|bench|release|publish|deploy|docs|nightly|fuzz|lint|type|windows|macos"
)
"""A job of such a name is followed only if no other runs tests."""
_SHIPPING_JOB = re.compile(r"(?i)release|publish|deploy")
_WRAPPERS = r"(?:uvx|npx|time|xvfb-run|pipx run|(?:uv|poetry|pdm|pipenv) run)(?: +[^\s;&]+)*? +"
_START = rf"(?m)(?:^|&&|;)\s*(?:\w+=\S* +)*(?:{_WRAPPERS})?(?:\S*/bin/)?"
_TEST_SCRIPT = r"((ba)?sh )?[\w./-]*/(run[_-]?)?tests?(\.sh)?"
_OTHER_TEST_COMMANDS = "|".join([_TEST_SCRIPT, *filter(None, (ecosystem.other_test_calls for ecosystem in ECOSYSTEMS))])


def ships(name: str, job: dict[str, object]) -> bool:
    """Tell whether a job deploys or publishes. Neither its runner nor its steps are fit for a pull request."""
    return "environment" in job or bool(_SHIPPING_JOB.search(name) and "test" not in name.lower())


def callers(script: str, *kinds: CommandKind) -> list[Ecosystem]:
    """Return the ecosystems whose tools of these kinds the script calls."""

    found = []
    for ecosystem in ECOSYSTEMS:
        start = f"{_START}(?:{ecosystem.launcher or ' '})*"
        tools = [tool for kind, tool in ecosystem.tools.items() if kind in kinds]
        if any(re.search(rf"{start}(?:{tool})(?!\S)(?! --version)", script) for tool in tools):
            found.append(ecosystem)
    return found


def runs_tests(script: str) -> bool:
    return any(
        callers(command, "test") or re.search(rf"{_START}(?:{_OTHER_TEST_COMMANDS})(?!\S)", command)
        for command in map(_code, commands(script))
    )


def set_up_in(script: str) -> list[str]:
    """Return the commands before the tests, without those that only check and those that deploy or publish."""
    before = takewhile(lambda command: not runs_tests(command), commands(script))
    return [command for command in before if not _only_checks(_code(command)) and not SHIPS.search(_code(command))]


def commands(script: str) -> list[str]:
    """Split a script where a command ends. An `if`, a loop or a here-document is one command."""
    found: list[str] = []
    for line in script.splitlines():
        if found and not _is_whole(found[-1]):
            found[-1] += f"\n{line}"
        elif _code(line).strip():
            found.append(line)
    return found


def _code(command: str) -> str:
    return re.sub(r"\s*\\\n\s*", " ", re.sub(r"(?m)(^|\s)#.*", "", command))


def _is_whole(command: str) -> bool:
    if here_document := re.search(r"""(?<!<)<<-? *["']?(\w+)""", command):
        start, _, body = command.partition(here_document[0])
        end = re.search(rf"(?m)^\s*{here_document[1]}$", body)
        return bool(end and _is_whole(start + body[end.end() :]))
    code = _code(command).rstrip()
    try:
        shlex.split(code)
    except ValueError:  # A quote is open, or the line ends in a backslash.
        return False
    opened = re.findall(r"(?m)(^|[;&|])\s*(if|for|while|until|case)\b|[({]\s*$", code)
    closed = re.findall(r"(?m)(^|;)\s*(fi|done|esac)\b|^\s*[)}]", code)
    return len(opened) == len(closed) and not code.endswith(("&&", "|"))


def _only_checks(command: str) -> bool:
    """Tell whether the command is a linter's. A complaint of that must not keep Dietrich from starting."""
    first_line = command.partition("\n")[0]
    says_so = re.search(r"lint|--check\b|pre-commit run|\baudit\b(?<!no-audit)", first_line)
    lints = says_so or callers(command, "lint", "types")
    return bool(lints) and not re.search(r"(\b(install|sync|add)| ci)\b", command)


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
        names_it = folder and re.search(rf"""[ "'](\./)?{re.escape(folder)}(?![\w.-])""", command)
        if place == (folder or ".") or names_it:
            found.append(command.strip())
    return "\n".join(found)

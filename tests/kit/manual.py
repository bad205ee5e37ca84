"""Reads the commands out of the manual, and types them into a repository as its reader would.

A block in `sh` holds one command a line. In a `console` block, a command follows `$ `, and the lines below it are part of
its output. A command must exit with 0, unless its comment says `exits with N`.
"""

import re
import shlex
from dataclasses import dataclass, field

import pexpect
from markdown_it import MarkdownIt
from rich.text import Text

from kit.isolation import ROOT

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
QUESTION = "[G]o, [e]dit or [s]top?"
CHANGES_EACH_TIME = r"\b[0-9a-f]{10,12}\b|\b\d+\.\d s\b|\b20\d\d(?=-\d{4}\b)"


@dataclass
class Command:
    line: str
    code: int
    shown: list[str] = field(default_factory=list)


def tokens(name):
    return MarkdownIt().enable("table").parse(PAGES[name].read_text())


def blocks(name, *languages):
    return [token.content for token in tokens(name) if token.type == "fence" and token.info in languages]


def inline_code(name):
    return [child.content for token in tokens(name) for child in token.children or [] if child.type == "code_inline"]


def commands(name):
    found = []
    for block in blocks(name, "sh", "console"):
        is_transcript = block.startswith("$ ")
        for line in filter(str.strip, block.splitlines()):
            if is_transcript and not line.startswith("$ "):
                found[-1].shown.append(line)
            else:
                words, _, comment = line.removeprefix("$ ").partition("  # ")
                code = re.search(r"exits with (\d)", comment)
                found.append(Command(words.strip(), int(code[1]) if code else 0))
    return found


def first_missing_line(shown, output):
    """Return the first line that the output lacks, or has in another order. Spacing and line breaks do not count."""

    def comparable(words):
        return "".join(re.sub(CHANGES_EACH_TIME, "#", " ".join(words.split())).split())

    rest = comparable(output)
    for line in shown:
        for piece in filter(None, comparable(line).split("...")):
            _, found, rest = rest.partition(piece)
            if not found:
                return line
    return None


class Reader:
    """Follows one page from top to bottom."""

    def __init__(self, project, to_do):
        self.project = project
        self.to_do = to_do
        self.fill_in = {}
        """For each example value of the page, the one that fits this repository."""

    def follow(self, up_to=None):
        """Run the commands before the one that starts with these words, or else all. Return the last one's output."""
        assert up_to is None or any(command.line.startswith(up_to) for command in self.to_do)
        output = ""
        while self.to_do and not (up_to and self.to_do[0].line.startswith(up_to)):
            command = self.to_do.pop(0)
            code, output = self._type(command)
            assert code == command.code, command.line
            assert first_missing_line(command.shown, output) is None, command.line
        return output

    def _type(self, command):
        line = command.line
        for example, value in self.fill_in.items():
            line = line.replace(example, value)
        if QUESTION in command.shown:
            return self._on_a_terminal(line)
        if re.fullmatch(r'dietrich( [\w./=-]+| "[^"$`\\]*")*', line):  # It needs no shell, so it can start warm.
            done = self.project.dietrich(*shlex.split(line)[1:])
        else:
            done = self.project.call("sh", "-c", line)
        return done.code, done.err + done.out

    def _on_a_terminal(self, line):
        options = {"cwd": self.project.path, "env": self.project.env, "encoding": "utf-8", "timeout": 120}
        terminal = pexpect.spawn("sh", ["-c", line], **options)
        terminal.expect_exact(QUESTION)
        before = terminal.before
        terminal.sendline()
        output = Text.from_ansi((before + QUESTION + terminal.read()).replace("\r", "")).plain
        print(f"$ {line}\n{output}")
        return terminal.wait(), output

"""Takes a test command apart into its steps, through all scripts that it calls, and has it go on after a failure."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from dietrich.git import Files, trees
from dietrich.git.listing import Entry
from dietrich.model.result import Result
from dietrich.model.verdict import fingerprint
from dietrich.runner.job import Job
from dietrich.suites import scripts
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS

_LINE_BREAK = re.compile(r"(?<!\\)\r?\n")
_PREFIX_OF_RECIPE = " \t@+-"
_DOES_NO_WORK = re.compile(
    r"(cd|export|set|unset|source|echo|printf|exit|shift|trap|fi|done|else|then|do|esac|\.)(\s[^;|]*)?"
    r"|\w+=\S*|#.*|[{}]|;;|make"
)
_IS_MORE_THAN_A_COMMAND = re.compile(r"^(if|elif|while|until|for|case|test|exec)\s|^[\[!]|\|\||<<|#|[&;|]$")


class Step(NamedTuple):
    text: str
    line: str
    """The line of shell text that has it."""
    path: str
    """The file that has the line. It is empty for the command itself."""
    is_in_order: bool = True
    """It is not in one of several scripts that a single command calls, in an order that is not known."""
    ignoring_failures: str = ""
    """A command that runs the tests which a failure of this one hides."""

    @property
    def mark(self) -> str:
        """The file that shows that the step has failed."""
        return f"dietrich-failed-{fingerprint(self.text)}"

    @property
    def guarded(self) -> str:
        """The step, written so that its failure leaves the mark and stops nothing."""
        if _starts_task_runner(self.text):
            return f"DIETRICH_FAILURE_MARK={self.mark} {self.text}"
        if self.ignoring_failures:
            return f"{{ {self.text} || {{ touch {self.mark} && {self.ignoring_failures}; }}; }}"
        return f"{{ {self.text} || touch {self.mark}; }}"

    @property
    def has_inner_steps(self) -> bool:
        return bool(self.ignoring_failures) or _starts_task_runner(self.text)

    @property
    def can_be_passed_over(self) -> bool:
        is_whole = all(self.text.count(a) == self.text.count(b) for a, b in ("()", "{}"))
        is_whole = is_whole and not any(self.text.count(quote) % 2 for quote in "'\"`")
        return is_whole and not any(_IS_MORE_THAN_A_COMMAND.search(part.strip()) for part in self.line.split("&&"))


def _starts_task_runner(text: str) -> bool:
    return any(re.search(ecosystem.task_runners, text) for ecosystem in ECOSYSTEMS if ecosystem.task_runners)


def of(files: Files, folder: str, command: str) -> list[Step]:
    """Return the commands that do the work."""
    return list(_steps(files, folder, "", command, set()))


def _steps(files: Files, folder: str, path: str, script: str, seen: set[tuple[str, str]]) -> Iterator[Step]:
    for line in _LINE_BREAK.split(script):
        line = line.lstrip(_PREFIX_OF_RECIPE).rstrip()
        for text in map(str.strip, [] if line.startswith("#") else line.split("&&")):
            if not text or _DOES_NO_WORK.fullmatch(text):
                continue
            step = Step(text, line, path, ignoring_failures=scripts.ignoring_failures(files, folder, text))
            if step.has_inner_steps:
                yield step
                continue
            called = [found for found in scripts.called_by(files, folder, text) if found not in seen]
            seen.update(called)
            inner = [each for found in called for each in _steps(files, folder, *found, seen)]
            if len(called) > 1:
                inner = [each._replace(is_in_order=False) for each in inner]
            yield from inner or [step]


def going_on(files: Files, job: Job, steps: list[Step]) -> Job:
    """Return a job in which a step that fails leaves its mark, and does not stop the steps after it."""
    lines: dict[str, dict[str, str]] = defaultdict(dict)
    for step in dict.fromkeys(step for step in steps if step.can_be_passed_over):
        parts = [part.strip() for part in lines[step.path].get(step.line, step.line).split("&&")]
        guarded = [step.guarded if part == step.text else part for part in parts]
        lines[step.path][step.line] = " && ".join(guarded)
    command = _with_lines(job.command, lines.pop("", {}), is_json=False)
    entries = {}
    for path, content in files.texts(list(lines)).items():
        edited = _with_lines(content, lines[path], is_json=path.endswith(".json"))
        entries[path] = Entry(files.paths[path].mode, files.repo.store(edited.encode()))
    return replace(job, tree=trees.edit(files.repo, files.tree, entries), command=command, purpose="all of its steps")


def _with_lines(content: str, lines: dict[str, str], is_json: bool) -> str:
    for old, new in lines.items():
        if is_json:
            old, new = (json.dumps(line, ensure_ascii=False)[1:-1] for line in (old, new))
        start, end = (r':\s*"\s*', r'\s*"') if is_json else (f"^[{_PREFIX_OF_RECIPE}]*", r"[ \t\r]*$")
        content = re.sub(f"(?m)({start}){re.escape(old)}(?={end})", r"\g<1>" + new.replace("\\", r"\\"), content)
    return content


def failed(steps: list[Step], result: Result) -> list[str]:
    """Return the steps that have failed in a run of the job from `going_on`."""
    marks = {path.rpartition("/")[2] for path in result.created}
    return list(dict.fromkeys(step.text for step in steps if step.mark in marks))

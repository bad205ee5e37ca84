"""Shortens what failing tests and commands print to what explains it: the message and the project's own frames."""

import re
from collections import defaultdict
from itertools import takewhile

from dietrich.base import text
from dietrich.model.contract import short_name
from dietrich.model.result import without_volatile_details
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.reports.results import Outcome

MOST_CAUSES = 5
LONGEST_LINE = 300
_PLACE = re.compile(r"(?<![\w./@-])([\w./@-]+\.[A-Za-z]\w*)(?::|\", line )\d+")
_BARE_FRAME = re.compile(r"\s*\S+:\d+( \+0x\w+)?")
_FRAME = re.compile(rf"\s*(at|File|from|\u276f|#\d*) .*(:|line )\d+.*|\s*\S+:\d+: ?in .*|{_BARE_FRAME.pattern}")
_PYTHON_FRAME = re.compile(r"\s*(File \"|\S+:\d+: in )")
_PANIC = re.compile(r" panicked at ")
_OUTSIDE = re.compile(r"(^|[\s(\"])(/|<[^>]*>\"|\w+:\w+/)")
_PASSED = re.compile(r"^\s*(ok\s|[✓✔] |--- PASS|=== RUN|PASS\b)|\sPASSED\b|\.\.\. ok$")
_DECORATION = re.compile(r"\s*(~*\^[\^~]*)?\s*")
_NEXT_SECTION = re.compile(r"([_=⎯-])\1{2,}|\((pass|fail)\) ")
_EXCEPTION = re.compile(r"(?m)^(?!\S*Assert)[\w.]+(?:Error|Exception): .+")
_ANY_ERROR = re.compile(r"[\w.]+(Error|Exception)\b")


def of_tests(tests: list[Outcome], output: str = "", most_names: int = 1) -> str:
    """Show each cause once. `output` is the runner's, which has the frames if the messages do not."""
    by_cause: dict[str, list[Outcome]] = defaultdict(list)
    for test in tests:
        by_cause[_cause(test)].append(test)
    groups = list(by_cause.values())
    printed = _relevant_lines(output)
    blocks = []
    for group in groups[:MOST_CAUSES]:
        lines = _message(group[0])
        frames = _relevant_lines(group[0].trace)
        if not _PLACE.search("\n".join([*lines, *frames])):
            frames += dict.fromkeys(_frames(group[0], printed))
        names = [f"{text.some([test.id for test in group], most_names)}:"] if len(groups) > 1 or most_names > 1 else []
        blocks.append("\n".join([*names, _shortened([*lines, *frames], 2000)]))
    shown = "\n\n".join(blocks)
    if others := [test.id for group in groups[MOST_CAUSES:] for test in group]:
        blocks.append(f"With other messages: {text.some(others, 20)}")
    if not _PLACE.search(shown):  # Nothing says where it failed, so the rest of the output may be needed.
        blocks.append(_shortened([line for line in _without_passed(printed) if line.strip() not in shown], 2000))
    return "\n\n".join(filter(None, blocks))


def files_in_frames(shown: str) -> list[str]:
    """Return the files that the stack frames name, innermost first. A compiler's notes are no frames."""
    frames = [line for line in shown.splitlines() if _FRAME.fullmatch(line) or _PANIC.search(line)]
    if any(map(_PYTHON_FRAME.match, frames)):
        frames.reverse()
    return [place[1] for line in frames if (place := _PLACE.search(line))]


def names_an_exception(message: str) -> bool:
    """Tell whether it names an error other than a failed assertion."""
    return bool(_EXCEPTION.search(message))


def gist(output: str) -> str:
    """Return what went wrong in one line, without where."""
    lines = [line for line in _relevant_lines(output) if not _FRAME.fullmatch(line) and line.strip(" .-")]
    error = next((at for at, line in enumerate(lines) if _ANY_ERROR.match(line)), 0)
    return text.one_line(" ".join(lines[error:]), LONGEST_LINE)


def of_output(output: str) -> str:
    return _shortened(_without_passed(_relevant_lines(output)), 3000)


def _message(test: Outcome) -> list[str]:
    """A report cuts a long message off, and so may leave the start of one more repeated line."""
    lines = _relevant_lines(test.message)
    is_cut_off = len(test.message) > 1000 and any(line.strip().startswith(lines[-1].strip()) for line in lines[:-1])
    return lines[:-1] if is_cut_off else lines


def _cause(test: Outcome) -> str:
    """The same error at another place of the source, or with another diff, is another cause."""
    exceptions = [] if test.assertion else _EXCEPTION.findall(test.message)
    trace = _relevant_lines(test.trace)
    diff = takewhile(lambda line: not _FRAME.fullmatch(line), trace)
    in_source = [place[0] for line in trace if (place := _PLACE.search(line)) and not paths.is_test(place[1])]
    return "\n".join([without_volatile_details("\n".join(exceptions[-1:] or _message(test))), *diff, *in_source[:1]])


def _relevant_lines(output: str) -> list[str]:
    """Leave out the frames outside the project, each with its source or its function, and repeated lines."""
    kept: list[str] = []
    dropped_at = None
    for line in text.COLOUR.sub("", output).splitlines():
        if _DECORATION.fullmatch(line):
            continue
        line = line.rstrip() if len(line) <= LONGEST_LINE else f"{line[:LONGEST_LINE]}..."
        if dropped_at is not None and _indent(line) > dropped_at and not _PLACE.search(line):
            continue
        dropped_at = None
        if _is_foreign_frame(line):
            dropped_at = _indent(line)
            if _BARE_FRAME.fullmatch(line) and kept and _indent(kept[-1]) < dropped_at and "(" in kept[-1]:
                kept.pop()
        elif _is_repeated(line, kept[-8:]):
            dropped_at = _indent(line)
        else:
            kept.append(line)
    return kept


def _is_foreign_frame(line: str) -> bool:
    if not _FRAME.fullmatch(line):
        return False
    return bool(_OUTSIDE.search(line)) or any(map(paths.is_installed, _PLACE.findall(line)))


def _is_repeated(line: str, earlier: list[str]) -> bool:
    """An assertion in a loop may fail with many values, of which three are enough."""
    if not (place := _PLACE.search(line)):
        return False
    same_place = []
    for previous in earlier:
        if (other := _PLACE.search(previous)) and other[0] == place[0]:
            same_place.append(previous.strip())
    return line.strip() in same_place or len(same_place) >= 3


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _without_passed(lines: list[str]) -> list[str]:
    return [line for line in lines if not _PASSED.search(line)]


def _frames(test: Outcome, printed: list[str]) -> list[str]:
    """Find the part of the output that has the test's name and then its message, and return the frames in it."""
    message = test.message.strip().partition("\n")[0][:80]
    name = re.compile(rf"(?<!\w){re.escape(short_name(test.id))}(?!\w)")
    if not message:
        return []
    headings = [at for at, line in enumerate(printed) if name.search(line) and not _PLACE.search(line)]
    for start in headings[:20]:
        section = printed[start + 1 : start + 2]  # This line may underline the heading.
        section += takewhile(lambda line: not _NEXT_SECTION.match(line), printed[start + 2 : start + 500])
        if any(message in line for line in section):
            return [
                line
                for before, line in zip(["", *section], section, strict=False)
                if _PLACE.search(line)
                or line.startswith(">")
                or (_FRAME.fullmatch(before) and _indent(line) > _indent(before))
            ]
    return []


def _shortened(lines: list[str], size: int) -> str:
    """Cut out the middle, and leave no half lines."""
    return re.sub(r"(?m)^.*\n\[\.\.\.\]\n.*$", "[...]", text.clip("\n".join(lines), size))

"""Every changed source or settings file must parse, whether or not a test loads it."""

from collections.abc import Iterator

from dietrich.base import text
from dietrich.judge.change.candidate import Candidate
from dietrich.model.verdict import Finding, NotChecked, Observation
from dietrich_adapters.ecosystems.code.syntax import Fault


def check(candidate: Candidate, faults: dict[str, Fault]) -> Iterator[Observation]:
    texts = candidate.new.texts([path for path, fault in faults.items() if fault.is_certain])
    for path, fault in faults.items():
        if fault.is_certain:
            lines = texts.get(path, "").rstrip("\n").count("\n") + 1
            yield Finding(
                rule="does-not-parse",
                status="red",
                path=path,
                line=min(fault.line, lines),
                what=f"{path} does not parse: {text.one_line(fault.message, 200).rstrip('.')}.",
                why="Whatever loads the file will fail, even if no test does.",
                fix="Correct the syntax. A file that is broken on purpose belongs in a folder such as tests/fixtures.",
            )
    doubtful = {path: fault.line for path, fault in faults.items() if not fault.is_certain}
    if places := [f"{path}:{line}" for path, line in doubtful.items() if line]:
        yield NotChecked(f"Dietrich cannot parse {text.some(places)}, and no tool of the project confirmed an error.")
    if unread := [path for path, line in doubtful.items() if not line]:
        yield NotChecked(f"The syntax of {text.some(unread)} was not checked.")

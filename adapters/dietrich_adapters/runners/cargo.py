"""cargo test, through the lines that libtest prints: its JSON format is not stable."""

import re
import sys
from collections import defaultdict
from pathlib import Path

from dietrich_adapters.runners import report, shim
from dietrich_adapters.runners.report import LONGEST_MESSAGE, Outcome, Selection, Status

STATUS: dict[str, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
# Each of these would hide or garble the line for a test.
DROPPED = ("-q", "--quiet", "--nocapture", "--no-capture", "--no-fail-fast")


def prepare(env: dict[str, str], reports: Path) -> None:
    shim.install("cargo", env, reports)
    env |= {"CARGO_TERM_COLOR": "never", "CARGO_TERM_QUIET": "false", "CARGO_TERM_VERBOSE": "false"}


def mend(env: dict[str, str], reports: Path, output: str) -> bool:
    return False


class Lines:
    def __init__(self) -> None:
        self.target = ""
        self.section = ""
        self.unfinished = 0
        self.status = dict[str, Status]()
        self.said = defaultdict[str, str](str)

    def hear(self, line: str) -> str:
        if found := re.match(r"\s+Running (?:unittests )?(\S+) \(.*/(\w+)-\w+\)$", line):
            self.target = f"{found[2]} {found[1]}"
            self.section = ""
        elif found := re.match(r"\s+Doc-tests (\S+)$", line):
            self.target = f"{found[1]} doc"
            self.section = ""
        elif re.match(r"running \d+ tests?$", line):
            self.unfinished += 1
        elif line.startswith("test result: "):
            self.unfinished = self.unfinished - 1
            self.section = ""
        elif found := re.match(r"---- (.+) stdout ----$", line):
            self.section = self.name(found[1])
        elif not self.section and (found := re.match(r"test (.+) \.\.\. (ok|FAILED|ignored)\b", line)):
            name = self.name(found[1])
            while name in self.status:  # two examples in one doc comment
                name += "'"
            self.status[name] = STATUS[found[2]]
        elif line.startswith("failures:"):
            self.section = "none"
        elif not re.match(r"note: run with|\s+(Compiling|Finished|Locking) ", line):
            self.said[self.section] = (self.said[self.section] + line)[:LONGEST_MESSAGE]
        return line

    def name(self, printed: str) -> str:
        return f"{self.target}::" + re.sub(r" \(line \d+\)| - (should panic|compile( fail)?)$", "", printed)

    def tests(self, code: int) -> list[Outcome]:
        if code and not self.target:
            return [Outcome("cargo build", "error", message=self.said[""].strip())]
        return [
            Outcome(name, status, message=self.said[name].strip(), assertion="assertion" in self.said[name])
            for name, status in self.status.items()
        ]


def main(reports: Path, arguments: list[str]) -> int:
    arguments = [word for word in arguments if word not in DROPPED]
    selection = Selection.load(reports)
    arguments.insert(arguments.index("test") + 1, "--no-fail-fast")
    if selection and not selection.files and "--" not in arguments and not any(" doc::" in i for i in selection.ids):
        arguments += ["--", "--exact", *(test.partition("::")[2] for test in selection.ids)]
    lines = Lines()
    code = shim.relay(["cargo", *arguments], lines.hear)
    report.write(reports, "cargo", lines.tests(code), complete=not lines.unfinished)
    return code


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))

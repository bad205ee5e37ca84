"""go test, through its JSON events."""

import json
import re
import sys
from collections import defaultdict
from pathlib import Path

from dietrich_adapters.runners import report, shim
from dietrich_adapters.runners.report import LONGEST_MESSAGE, Outcome, Selection, Status

STATUS: dict[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped"}


def prepare(env: dict[str, str], reports: Path) -> None:
    shim.install("go", env, reports)


def mend(env: dict[str, str], reports: Path, output: str) -> bool:
    return False


class Events:
    def __init__(self, raw: bool) -> None:
        self.raw = raw
        self.tests = list[Outcome]()
        self.said = defaultdict[str, str](str)
        self.running = set[str]()
        self.explained = set[str]()

    def hear(self, line: str) -> str:
        try:
            event = json.loads(line)
            action = str(event["Action"])
            package = str(event.get("Package") or event["ImportPath"].partition(" ")[0])
        except (ValueError, LookupError, TypeError, AttributeError):
            return line
        name = "::".join(filter(None, [package, str(event.get("Test") or "")]))
        text = str(event.get("Output", ""))
        if re.match(r"\s*(=== |--- (PASS|SKIP))", text):
            text = ""
        if not re.match(r"\s*--- FAIL", text):
            self.said[name] = (self.said[name] + text)[:LONGEST_MESSAGE]
        if action == "run":
            self.running.add(name)
        elif action in STATUS and name != package:
            self.finish(name, STATUS[action])
        elif action in STATUS:
            for unfinished in [test for test in self.running if test.startswith(f"{package}::")]:
                self.finish(unfinished, "failed")
            if action == "fail" and package not in self.explained:
                self.tests.append(Outcome(package, "error", message=self.said[package].strip()))
        return line if self.raw else text

    def finish(self, name: str, status: Status) -> None:
        said = self.said.pop(name, "").strip() if status == "failed" else ""
        self.running.discard(name)
        self.explained |= {name.partition("::")[0]} if status == "failed" else set()
        self.tests.append(Outcome(name, status, message=said, assertion=status == "failed" and "panic:" not in said))


def main(reports: Path, arguments: list[str]) -> int:
    flags = ["-json", "-count=1"]
    selection = Selection.load(reports)
    if selection and not selection.files:
        names = {re.escape(test.partition("::")[2].partition("/")[0]) for test in selection.ids}
        flags += [f"-run=^({'|'.join(sorted(names))})$"]
    events = Events(raw="-json" in arguments)
    code = shim.relay(["go", "test", *flags, *arguments[1:]], events.hear)
    report.write(reports, "go", events.tests, complete=not events.running)
    return code


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))

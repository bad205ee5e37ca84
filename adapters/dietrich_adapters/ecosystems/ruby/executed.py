"""Asks probes/dietrich_lines.rb to record lines, and reads what it wrote.

The request has the files' paths, with NUL between them. Their numbers start at 0. Each process appends these rows to a
log of its own:

    ready                                   the probe is at work
    has-line FILE LINE, has-call FILE LINE  a statement, or a method, starts there
    line FILE LINE, call FILE LINE          it ran
    unseen FILE                             the file was loaded before the probe, or a copy of it ran
    failed                                  a file could not be watched
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator

from dietrich_adapters.ecosystems.files import in_test_folder
from dietrich_adapters.ecosystems.reports.lines import Lines, Recording, SuiteRun

_HIDES_THE_PROBE = re.compile(rb"RUBYOPT|unsetenv_others|ENV\.clear|--disable[-=](rubyopt|all)|\benv -i\b")


def request(recording: Recording) -> None:
    paths = [os.fsencode(recording.checkout / path) for path in recording.changed]
    (recording.folder / "ruby.request").write_bytes(b"\0".join(paths))


def read(recording: Recording, run: SuiteRun) -> Iterator[tuple[str, Lines]]:
    rows = {row for log in recording.folder.glob("ruby-*") for row in log.read_text().splitlines()}
    tests = [recording.checkout / path for path in run.tracked if path.endswith(".rb") and in_test_folder(path)]
    texts = [os.fsencode(run.command), *(file.read_bytes() for file in tests)]
    if "ready" not in rows or "failed" in rows or any(map(_HIDES_THE_PROBE.search, texts)):
        return
    found: dict[str, set[int]] = defaultdict(set)
    for event, _, line in (row.rpartition(" ") for row in rows if row.count(" ") == 2):
        found[event].add(int(line))
    for number, path in enumerate(recording.changed):
        if f"unseen {number}" in rows:
            continue
        if hit := found[f"line {number}"]:
            missed = frozenset(found[f"has-line {number}"] - hit)
            never_called = frozenset(found[f"has-call {number}"] - found[f"call {number}"])
            yield path, Lines(dict.fromkeys(hit, frozenset()), missed, never_called)
        elif {"minitest", "testunit", "rspec"} & {*run.runners} and str(recording.checkout / path) not in run.loaded:
            yield path, Lines()

"""Autoconf with Automake, and what its `make check` prints."""

import re
from collections.abc import Collection, Iterator

from dietrich_adapters.ecosystems.reports.results import Outcome, Status

_RESULT = re.compile(r"(?m)^(PASS|XFAIL|SKIP|FAIL|XPASS|ERROR): (.+?)(?: # (?:SKIP|TODO).*)?$")
_START = re.compile(r"(?m)^\S*make +check-TESTS")
_SUMMARY = re.compile(r"(?m)^(?:# TOTAL: \d+|(?:All )?\d+ (?:of \d+ )?tests? (?:passed|failed|behaved))")
_STATUS: dict[str, Status] = {"PASS": "passed", "XFAIL": "skipped", "SKIP": "skipped"}


def commands(files: Collection[str]) -> Iterator[str]:
    if "configure.ac" in files and "Makefile.am" in files:
        yield f"{'' if 'configure' in files else 'autoreconf -i && '}./configure && make && make check"


def read(output: str) -> tuple[list[Outcome], bool] | None:
    """Return the tests and whether a summary follows the last, or None if Automake ran none."""
    if not _START.search(output) and "\nTestsuite summary for " not in output:  # Many programs print `PASS:`.
        return None
    lines = list(_RESULT.finditer(output))
    if not lines:
        return None
    # With TAP, a test's number stands between its script and its name. It changes when a test is added above.
    tests = [Outcome(re.sub(r" \d+ (- )?", "::", line[2], count=1), _STATUS.get(line[1], "failed")) for line in lines]
    return tests, bool(_SUMMARY.search(output, lines[-1].end()))

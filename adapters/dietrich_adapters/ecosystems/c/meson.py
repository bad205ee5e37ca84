"""Meson, and what `meson test` prints."""

import re
from collections.abc import Iterator, Mapping

from dietrich_adapters.ecosystems.c.build_scripts import is_switch_for_tests
from dietrich_adapters.ecosystems.reports.results import Outcome, Status

_OPTION = re.compile(r"option\s*\(\s*'([\w-]+)'[^)]*?type\s*:\s*'(boolean|feature)'")
_RESULT = re.compile(
    r"(?m)^ *\d+/\d+ (\S.*?) +(OK|SKIP|FAIL|ERROR|TIMEOUT|INTERRUPT|EXPECTEDFAIL|UNEXPECTEDPASS) +[\d.]+s\b(.*)"
)
_END = re.compile(r"(?m)^Ok: +\d+")
_PRINTED = re.compile(r"(?s)✀ +―+\n(.*?)\n―――")
_STATUS: dict[str, Status] = {"OK": "passed", "EXPECTEDFAIL": "passed", "SKIP": "skipped"}


def commands(manifests: Mapping[str, str], build: str) -> Iterator[str]:
    script = manifests.get("meson.build", "")
    if not re.search(r"(?m)^project\s*\(", script) or "test" not in script:
        return
    declared = _OPTION.findall(manifests.get("meson.options") or manifests.get("meson_options.txt", ""))
    values = {name: "true" if kind == "boolean" else "enabled" for name, kind in declared if is_switch_for_tests(name)}
    for options in dict.fromkeys(["".join(f" -D{name}={value}" for name, value in values.items()), ""]):
        yield f"meson setup {build}{options} && meson test -C {build} --print-errorlogs"


def read(output: str) -> tuple[list[Outcome], bool] | None:
    """Return the tests and whether Meson came to its end, or None if it did not run."""
    if "\nNo tests defined.\n" in output:
        return [], True
    parts = _RESULT.split(output)
    tests: dict[str, Outcome] = {}
    for name, result, reason, rest in zip(parts[1::4], parts[2::4], parts[3::4], parts[4::4], strict=True):
        if result in _STATUS:
            tests.setdefault(name, Outcome(name, _STATUS[result]))
        elif name not in tests or not tests[name].bad:  # The summary repeats each failure, without its output.
            message = "\n".join([reason.strip() or result, *_PRINTED.findall(rest)[:1]])
            tests[name] = Outcome(name, "failed", message=message, assertion=result == "FAIL")
    return (list(tests.values()), bool(_END.search(parts[-1]))) if tests else None

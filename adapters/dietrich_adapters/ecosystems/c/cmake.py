"""CMake, and what ctest prints."""

import re
from collections.abc import Collection, Iterator

from dietrich_adapters.ecosystems.c.build_scripts import is_switch_for_tests
from dietrich_adapters.ecosystems.reports.results import Outcome, Status

_OPTION = re.compile(r"(?i)option\s*\(\s*((?:\$\{PROJECT_NAME\})?\w+)\s+(?:\"[^\"]*\"\s*)?([^\s)]*)")
_START = re.compile(r"(?m)^Test project /.*$")
_END = re.compile(r"(?m)^(\d+% tests passed|No tests were found!!!|Total Tests: )")
_RESULT = re.compile(r"(?m)^ *\d+/\d+ +Test +#\d+: (.*?) \.{3,}(.*)")
_DURATION = re.compile(r"(?m) +[\d.]+ sec$")
_AFTER_OUTPUT = re.compile(r"(?m)^( +Start +\d+: |\d+% tests passed)")
_STATUS: dict[str, Status] = {
    "Passed": "passed",
    "Skipped": "skipped",
    "Not Run (Disabled)": "skipped",
    "Not Run": "error",
}


def commands(files: Collection[str], script: str, build: str) -> Iterator[str]:
    script = re.sub(r"(?m)^\s*#.*", "", script)
    project = re.search(r"(?i)\bproject\s*\(\s*\"?([^\s)\"]+)", script)
    if not project or not re.search(r"(?i)test", script):
        return
    off = [name for name, default in _OPTION.findall(script) if default.upper() not in ("ON", "TRUE", "YES", "1")]
    names = [name.replace("${PROJECT_NAME}", project[1]) for name in off]
    switches = "".join(f" -D{name}=ON" for name in dict.fromkeys(filter(is_switch_for_tests, names)))
    # ctest sees no tests above the folder that enables them.
    is_enabled_at_top = re.search(r"(?i)enable_testing|include\s*\(\s*CTest", script)
    below = [f"{build}/{name}" for name in ("test", "tests") if f"{name}/CMakeLists.txt" in files]
    for options in dict.fromkeys([switches, ""]):
        built = f"cmake -S . -B {build}{options} && cmake --build {build}"
        for folder in [build] if is_enabled_at_top else [build, *below]:
            yield f"{built} && ctest --test-dir {folder}"
        if re.search(r"(?i)add_custom_target\s*\(\s*check\s", script):  # It builds tests that `all` leaves out.
            yield f"{built} && cmake --build {build} --target check"


def read(output: str) -> tuple[list[Outcome], bool] | None:
    """Return the tests and whether ctest came to its end, or None if it did not run."""
    runs = _START.split(output)[1:]
    tests = [test for run in runs for test in _tests(run)]
    return (tests, all(map(_END.search, runs))) if runs else None


def _tests(run: str) -> Iterator[Outcome]:
    parts = _RESULT.split(_DURATION.sub("", run))
    for name, ending, rest in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        result = ending.replace("***", " ").strip()
        status = _STATUS.get(result, "failed")
        if status in ("passed", "skipped"):
            yield Outcome(name, status)
        else:
            printed = _AFTER_OUTPUT.split(rest)[0].strip()
            # One test is often a whole program, which prints its passes too.
            telling = [line for line in printed.splitlines() if re.search(r"(?i)fail|error|assert|expect", line)]
            message = "\n".join([result, *(telling if len(printed) > 1500 and telling else [printed])])
            yield Outcome(
                name, status, message=message.strip(), assertion=result.startswith("Failed") or "Assertion" in printed
            )

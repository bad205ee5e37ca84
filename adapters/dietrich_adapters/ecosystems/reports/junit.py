"""Reads JUnit XML, the fallback for every runner that writes no report in Dietrich's format."""

from collections.abc import Iterable
from pathlib import Path

from junitparser import Error, Failure, JUnitXml, JUnitXmlError, TestCase

from dietrich_adapters.ecosystems.reports.results import Outcome, Report

MAX_REPORT_BYTES = 32 << 20


def is_report(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return b"<testsuite" in file.read(2000)
    except OSError:
        return False


def read(paths: Iterable[Path], checkout: Path) -> Report:
    report = Report()
    for path in paths:
        report.add_runner("junit")
        try:
            if path.stat().st_size > MAX_REPORT_BYTES:
                report.fault = f"{path.name} is larger than {MAX_REPORT_BYTES >> 20} MB"
                continue
            for suite in JUnitXml.fromfile(str(path)):
                for case in suite:
                    report.add(_outcome(case), checkout)
        except FileNotFoundError:
            report.fault = f"{path.name} is missing"
        except (JUnitXmlError, SyntaxError, ValueError, LookupError, OSError, RecursionError) as error:
            report.fault = f"{path.name} is cut off or malformed ({error})"
    return report


def _outcome(case: TestCase) -> Outcome:
    name = "::".join(filter(None, [case.classname, case.name]))
    file = case._elem.get("file", "")
    for result in case.result:
        if isinstance(result, Failure | Error):
            summary = result.message or ""
            message = "\n".join(filter(None, [summary, result.text]))
            if summary == "collection failure":  # pytest says this of a file that it could not load.
                return Outcome(name, "error", file, message)
            return Outcome(name, "failed", file, message, assertion="assert" in f"{result.type} {summary}".lower())
    return Outcome(name, "skipped" if case.is_skipped else "passed", file)

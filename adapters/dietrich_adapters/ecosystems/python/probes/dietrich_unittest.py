"""Makes unittest's text runner, and every runner built on it, report each test."""

import sys
import traceback
from time import perf_counter
from typing import Any

import dietrich_lines
import dietrich_report

STATUS = {
    "addSuccess": "passed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addUnexpectedSuccess": "failed",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",
}


def watch(runner_class: Any) -> None:
    run = runner_class.run

    def run_and_report(self: Any, suite: Any) -> Any:
        report = dietrich_report.begin("unittest")
        if not report:
            return run(self, suite)
        make_result = self._makeResult
        self._makeResult = lambda: _naming_tests(_recording(make_result(), report))
        self.failfast = False
        try:
            result = run(self, _keep_selected(suite, report))
            report.end()
            if not result.wasSuccessful() and report.passes_on_purpose():
                result.failures, result.errors, result.unexpectedSuccesses = [], [], []
            return result
        finally:
            report.release()

    runner_class.run = run_and_report


def _file(test: Any) -> str:
    module = sys.modules.get(type(test).__module__)
    path = getattr(getattr(test, "_dt_test", None), "filename", None) or getattr(module, "__file__", None) or ""
    file = str(dietrich_report.relative(path))
    return "" if file.startswith("/") else file


def _keep_selected(suite: Any, report: Any) -> Any:
    if hasattr(suite, "_tests"):
        suite._tests = [
            _keep_selected(test, report)
            for test in suite._tests
            if not hasattr(test, "id") or not _file(test) or report.selection.takes(test.id(), _file(test))
        ]
    return suite


def _naming_tests(result: Any) -> Any:
    """What runs between two tests, such as setUpClass, belongs to neither. Nor does what runs in two at once."""
    start = result.startTest
    stop = result.stopTest
    running = []

    def start_test(test: Any) -> Any:
        running.append(test)
        dietrich_lines.enter(test.id() if len(running) == 1 else None)
        return start(test)

    def stop_test(test: Any) -> Any:
        del running[-1:]
        dietrich_lines.enter(None)
        return stop(test)

    result.startTest = start_test
    result.stopTest = stop_test
    return result


def _recording(result: Any, report: Any) -> Any:
    """The time of a test counts from the report of the one before."""
    last_report = perf_counter()

    def recorder(name: str, method: Any) -> Any:
        def record(test: Any, *rest: Any) -> Any:
            nonlocal last_report
            error = rest[-1] if rest and isinstance(rest[-1], tuple) and STATUS[name] == "failed" else None
            if error or name != "addSubTest":
                case = getattr(test, "test_case", test)
                failed_to_load = error and type(case).__name__ in ("_FailedTest", "_ErrorHolder")
                message = "".join(traceback.format_exception_only(*error[:2])).strip() if error else ""
                assertion = bool(error and issubclass(error[0], AssertionError))
                status = "error" if failed_to_load else STATUS[name]
                frames = [(frame[0], frame[1]) for frame in traceback.extract_tb(error[2])] if error else []
                report.add(case.id(), status, _file(case), message, assertion, perf_counter() - last_report, frames)
                last_report = perf_counter()
            return method(test, *rest)

        return record

    for name in STATUS:
        setattr(result, name, recorder(name, getattr(result, name)))
    return result

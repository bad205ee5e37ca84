"""The pytest plugin that reports each test."""

import gc
import os
from typing import Any

import dietrich_lines
import dietrich_report


def pytest_load_initial_conftests(early_config: Any) -> None:
    report = dietrich_report.begin("pytest")
    folder = report.folder if report else os.environ.pop("DIETRICH_WORKER", "")
    if not folder:
        return
    # A pytest that a test starts with its own PYTHONPATH could not import this plugin.
    plugins = os.environ.get("PYTEST_PLUGINS", "")
    os.environ["PYTEST_PLUGINS"] = plugins.replace(__name__, "").strip(",")
    early_config.add_cleanup(lambda: os.environ.update(PYTEST_PLUGINS=plugins))
    selection = report.selection if report else dietrich_report.Selection(folder)
    is_recording = "DIETRICH_LINES" in os.environ
    if is_recording:
        early_config.pluginmanager.register(TestNames(early_config))
    if not selection.is_all:
        early_config.pluginmanager.register(TestFilter(selection))
    if is_recording or not selection.is_all:
        early_config.pluginmanager.register(Workers(early_config, plugins, folder))
    if report:
        early_config.pluginmanager.register(Recorder(report, early_config))
        early_config.add_cleanup(report.release)


pytest_load_initial_conftests.pytest_impl = {"tryfirst": True}  # type: ignore[attr-defined]


def _locate(config: Any, nodeid: str) -> "tuple[str, str]":
    path, mark, rest = nodeid.partition("::")
    root = getattr(config, "rootpath", None) or config.rootdir
    file = dietrich_report.relative(os.path.normpath(os.path.join(str(root), path)))
    return file + mark + rest, file


class Recorder:
    def __init__(self, report: Any, config: Any) -> None:
        self.report = report
        self.config = config

    def pytest_configure(self, config: Any) -> None:
        config.option.continue_on_collection_errors = True
        config.option.maxfail = 1 if self.report.selection.one_failure_is_enough else 0

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.add(report, "error" if report.failed else "skipped")

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed or report.skipped or (report.passed and report.when == "call"):
            # A test that is marked xfail counts as skipped, because it could not have failed.
            self.add(report, "skipped" if hasattr(report, "wasxfail") else report.outcome)

    def add(self, report: Any, status: str) -> None:
        message = ""
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            lines = str(report.longrepr).splitlines()
            message = crash.message if crash else "\n".join([x[4:] for x in lines if x[:4] == "E   "] or lines[-30:])
        test, file = _locate(self.config, report.nodeid)
        assertion = message.startswith(("assert", "AssertionError", "Failed"))
        entries = getattr(getattr(report.longrepr, "reprtraceback", None), "reprentries", ())
        places = filter(None, (getattr(entry, "reprfileloc", None) for entry in entries))
        frames = [(os.path.abspath(place.path), place.lineno) for place in places]
        self.report.add(test, status, file, message, assertion, getattr(report, "duration", 0.0), frames)

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        if exitstatus not in (2, 3):  # 2 means interrupted, and 3 an internal error.
            self.report.end()
        if not exitstatus and self.report.fails_on_purpose():
            session.exitstatus = 1
        if exitstatus == 1 and self.report.passes_on_purpose():
            session.exitstatus = 0
        if not self.report.selection.is_all and hasattr(gc, "freeze"):
            gc.freeze()  # This skips the garbage collection at exit, which takes a fifth of a short run.


class Workers:
    """Passes this plugin on to the workers of pytest-xdist. They report nothing, but collect and run the tests."""

    def __init__(self, config: Any, plugins: str, folder: str) -> None:
        self.config = config
        self.variables = {"PYTEST_PLUGINS": plugins, "DIETRICH_WORKER": folder}

    def pytest_xdist_setupnodes(self) -> None:
        os.environ.update(self.variables)
        self.config.add_cleanup(lambda: os.environ.pop("DIETRICH_WORKER", ""))

    pytest_xdist_setupnodes.pytest_impl = {"optionalhook": True}  # type: ignore[attr-defined]


class TestNames:
    """Tells the recording of lines which test is running. A fixture that tests share belongs to none of them."""

    def __init__(self, config: Any) -> None:
        self.config = config

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        dietrich_lines.enter(_locate(self.config, nodeid)[0])

    def pytest_fixture_setup(self, fixturedef: Any) -> Any:
        if fixturedef.scope == "function":
            yield
        else:
            test = dietrich_lines.enter(None)
            yield
            dietrich_lines.enter(test)

    def pytest_runtest_teardown(self) -> None:
        dietrich_lines.enter(None)

    def pytest_runtest_makereport(self, call: Any) -> Any:
        if call.excinfo:  # pytest is about to format a traceback.
            dietrich_lines.pause()
        yield
        dietrich_lines.resume()

    pytest_runtest_makereport.pytest_impl = {"hookwrapper": True}  # type: ignore[attr-defined]
    pytest_fixture_setup.pytest_impl = {"hookwrapper": True}  # type: ignore[attr-defined]
    pytest_runtest_teardown.pytest_impl = {"tryfirst": True}  # type: ignore[attr-defined]


class TestFilter:
    """Leaves out the tests that are not selected."""

    def __init__(self, selection: Any) -> None:
        self.selection = selection

    def pytest_configure(self, config: Any) -> None:
        if int(__import__("pytest").__version__.partition(".")[0]) >= 7:
            config.pluginmanager.register(FileFilter(self.selection))

    def pytest_collection_modifyitems(self, config: Any, items: "list[Any]") -> None:
        items[:] = [item for item in items if self.selection.takes(*_locate(config, item.nodeid))]


class FileFilter:
    """Keeps pytest from importing the files that have no selected test."""

    def __init__(self, selection: Any) -> None:
        self.selection = selection

    def pytest_ignore_collect(self, collection_path: Any) -> "bool | None":
        is_module = collection_path.suffix == ".py" and collection_path.name != "__init__.py"
        is_wanted = self.selection.wants_file(dietrich_report.relative(str(collection_path)))
        return True if is_module and not is_wanted else None

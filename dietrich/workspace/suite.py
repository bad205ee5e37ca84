"""Runs one command at a desk and gathers what it reported."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.model.result import Result
from dietrich.workspace import services
from dietrich.workspace.checkout import Checkout
from dietrich_adapters.runners import report, runners
from dietrich_adapters.runners.report import Report, Selection


def run(desk: Checkout, tree: str, command: str, selection: Selection | None) -> Result:
    with tempfile.TemporaryDirectory(prefix="dietrich-", ignore_cleanup_errors=True) as folder:
        reports = Path(folder)
        env = desk.env | {"DIETRICH_REPORTS": folder, "DIETRICH_CHECKOUT": str(desk.path)}
        if selection:
            selection.save(reports)
        for runner in runners():
            runner.prepare(env, reports)
        with services.running(desk) as own:
            finished = desk.run(command, env | own)
            if finished.code and any(runner.mend(env, reports, finished.output) for runner in runners()):
                finished = desk.run(command, env | own)
        with ThreadPoolExecutor(1) as pool:
            touched = pool.submit(desk.checkout.modified)
            found, loaded = report.read(reports, desk.path)
            found = found if found.runners else _junit(desk, reports)
    _verify_imports(desk, tree, loaded)
    return Result(
        command,
        finished.code,
        text.COLOUR.sub("", finished.output).replace(f"{desk.path}/", ""),
        finished.seconds,
        finished.ending != "exit",
        finished.leftovers,
        found.runners,
        found.fault,
        touched.result(),
        found.tests,
        finished.printed,
    )


def _junit(desk: Checkout, reports: Path) -> Report:
    """The checkout was clean, so any report in it was written by this run."""
    furniture = [f"--exclude={pattern}" for pattern in (*desk.provided_paths, "node_modules", ".tox")]
    written = [*reports.glob("*.xml"), *(desk.path / path for path in desk.checkout.untracked(*furniture, "*.xml"))]
    if not written:
        return Report()
    from dietrich_adapters.runners import junit

    return junit.read(filter(junit.is_report, written), desk.path)


def _verify_imports(desk: Checkout, tree: str, loaded: set[str]) -> None:
    """A result is worthless if the tests imported the user's code in place of the tree's."""
    project = desk.project
    inside = [file.removeprefix(f"{root}/") for root in project.roots for file in loaded if file.startswith(f"{root}/")]
    if strays := sorted(f for f in inside if f in project.repo.files(tree) or f in project.repo.files(project.base)):
        raise Inconclusive(
            f"The tests imported {text.some(strays, 3)} from your checkout, not from the one under test.",
            "Use a test command without a path into your checkout, such as `python -m pytest`.",
            "wrong-code",
        )

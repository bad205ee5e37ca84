"""Writes a report from inside the project's own interpreter. The format is described in ../../reports/results.py."""

import json
import os
import sys

import dietrich_lines

_FOLDER = os.environ.get("DIETRICH_REPORTS")
_ROOT = os.environ.get("DIETRICH_CHECKOUT", "")
_FAILURE_MARK = os.environ.get("DIETRICH_FAILURE_MARK")


def relative(path: str) -> str:
    return path[len(_ROOT) + 1 :] if path.startswith(_ROOT + "/") else path


def _with_source(path: str, line: int) -> str:
    import linecache

    return f"  at {path}:{line}\n    {linecache.getline(path, line).strip()}"


class Selection:
    def __init__(self, folder: str) -> None:
        path = os.path.join(folder, "selection.json")
        self.is_all = not os.path.exists(path)
        self.one_failure_is_enough = False
        self.skips_later_steps = False
        if self.is_all:
            return
        with open(path) as file:
            selection = json.load(file)
        self._ids = selection["ids"]
        self._files = set(selection["files"])
        self._known = set(selection["known"])
        self._room = selection["most"] or sys.maxsize
        self.one_failure_is_enough = selection["one_failure_is_enough"]
        self.skips_later_steps = selection["skips_later_steps"]

    def is_within(self, files: "set[str]") -> bool:
        return files.issuperset([*self._files, *self._ids.values()])

    def wants_file(self, file: str) -> bool:
        return self.is_all or file in self._files or file in self._ids.values()

    def takes(self, test: str, file: str) -> bool:
        """Ask once for each test, because the tests that are taken through their file are counted."""
        name = test.replace(_ROOT + "/", "")
        if self.is_all or name in self._ids:
            return True
        if file not in self._files or name in self._known:
            return False
        self._room -= 1
        return bool(self._room >= 0)


class Report:
    busy = False

    def __init__(self, runner: str, folder: str) -> None:
        path = os.path.join(folder, runner + "-" + os.urandom(6).hex() + ".jsonl")
        # Tests may patch open(), json and the like, so keep references to the real functions.
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT)
        self._write = os.write
        self._encode = json.dumps
        self.folder = folder
        self.selection = Selection(folder)
        self._reported_files: "set[str]" = set()

    def add(
        self,
        test: str,
        status: str,
        file: str,
        message: str,
        assertion: bool,
        seconds: float,
        frames: "list[tuple[str, int]]",
    ) -> None:
        """`frames` has a file and a line for each call, outermost first."""
        self._reported_files.add(file)
        own = [(path, line) for path, line in frames if path.startswith(_ROOT + "/") and "-packages/" not in path]
        trace = "\n".join(_with_source(path, line) for path, line in own[:-11:-1])
        row = {"id": test, "status": status, "file": file, "message": message[:2000], "assertion": assertion}
        self._write_row({**row, "seconds": round(seconds, 4), "trace": trace})

    def end(self) -> None:
        files = []
        for module in list(sys.modules.values()):
            if type(module) is type(sys):  # Any attribute access would load a lazy module.
                files.append(vars(module).get("__file__"))
        self._write_row({"end": True, "loaded": [file for file in files if isinstance(file, str)]})

    def fails_on_purpose(self) -> bool:
        """Ask only after a run that has passed."""
        if not self.selection.skips_later_steps or not self.selection.is_within(self._reported_files):
            return False
        os.close(os.open(os.path.join(self.folder, "failed-on-purpose"), os.O_WRONLY | os.O_CREAT))
        return True

    def passes_on_purpose(self) -> bool:
        """Ask only after a run with failing tests. A task runner then goes on with its later commands."""
        if not _FAILURE_MARK:
            return False
        os.close(os.open(os.path.join(_ROOT, _FAILURE_MARK), os.O_WRONLY | os.O_CREAT))
        return True

    def release(self) -> None:
        Report.busy = False
        os.environ["DIETRICH_REPORTS"] = str(_FOLDER)

    def _write_row(self, row: object) -> None:
        self._write(self._file, (self._encode(row) + "\n").encode())


def begin(runner: str) -> "Report | None":
    """Start a report, or return None inside another runner. A runner that a test starts may be meant to fail."""
    if not _FOLDER or Report.busy:
        return None
    Report.busy = True
    os.environ.pop("DIETRICH_REPORTS", None)
    dietrich_lines.in_runner()
    return Report(runner, _FOLDER)

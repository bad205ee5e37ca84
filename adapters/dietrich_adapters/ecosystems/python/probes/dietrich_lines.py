"""Records which lines of the changed files run. The request and the rows are described in ../executed.py.

It imports nothing that the interpreter has not loaded anyway, and it raises nothing into the project's code.
"""

import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

_TOOL = 4  # Python keeps the ids 0, 1, 2 and 5 for debuggers, coverage, profilers and optimizers.
_IS_FUNCTION = 1  # This is CO_OPTIMIZED, which the body of a class or a module lacks.
_HERE = os.path.dirname(os.path.abspath(__file__))


class _File:
    def __init__(self, number: int, path: str, changed: "set[int]") -> None:
        self.number = number
        self.path = path
        self.changed = changed
        with open(path, "rb") as file:
            self.content = file.read()


class _Code:
    """One function, class body or module of a changed file."""

    def __init__(self, code: "CodeType", file: _File) -> None:
        self.code = code
        self.file = file
        self.seen: "set[int]" = set()
        self.shared: "set[int]" = set()
        """The lines that ran outside any one test."""
        self.in_test: "set[int]" = set()
        # Naming the tests costs time in each of them, so it is done only where a line changed.
        self.names_tests = not file.changed.isdisjoint(range(code.co_firstlineno, max(_lines_of(code)) + 1))


def _lines_of(code: "CodeType") -> "set[int]":
    line = code.co_firstlineno
    if hasattr(code, "co_lines"):
        return {line, *(number for _, _, number in code.co_lines() if number)}
    lines = {line}
    for step in code.co_lnotab[1::2]:
        line += step - 256 if step > 127 else step
        lines.add(line)
    return lines


class _Recorder:
    def __init__(self, folder: str) -> None:
        # Tests may patch os and open(), so keep references to the real functions.
        self._open, self._write, self._close = os.open, os.write, os.close
        self._read, self._stat = os.read, os.stat
        self._log = os.path.join(folder, "python-" + os.urandom(6).hex())
        self._unwritten: "list[str]" = []
        self._watched: "list[tuple[_File, os.stat_result]]" = []
        with open(os.path.join(folder, "python.request"), "rb") as request:
            for number, row in enumerate(request.read().split(b"\0")):
                lines, _, path = row.partition(b" ")
                file = _File(number, os.fsdecode(path), {int(line) for line in lines.split(b",") if line})
                self._watched.append((file, os.stat(file.path)))
        self._files: "dict[str, _File | None]" = {}
        self._codes: "dict[int, _Code]" = {}
        self._reached: "set[_Code]" = set()
        self.test: "str | None" = None

    def note(self, row: str) -> None:
        """Each row is written at once, since the process may be killed. No file stays open for a test to close."""
        self._unwritten.append(row + "\n")
        try:
            log = self._open(self._log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
            rows, self._unwritten = self._unwritten, []
            self._write(log, "".join(rows).encode("utf-8", "replace"))
            self._close(log)
        except OSError:
            pass  # The next row brings this one along.

    def enter(self, test: "str | None") -> None:
        """From now on, lines belong to this test."""
        reached, self._reached = self._reached, set()
        places = [f"{watched.file.number}:{line}" for watched in list(reached) for line in list(watched.in_test)]
        if places and self.test:
            self.note(f"test {','.join(places)} {self.test.encode('utf-8', 'replace').hex()}")
        self.test = test
        for watched in list(reached):
            watched.in_test = set()
            self.watch_again(watched)
        self.verify()

    def after_fork(self) -> None:
        self.enter(None)  # The child may serve later tests too.

    def watch_again(self, watched: _Code) -> None:
        pass

    def verify(self) -> None:
        pass

    def pause(self) -> None:
        pass

    def resume(self) -> None:
        pass

    def hit(self, watched: _Code, line: int) -> None:
        if line in watched.shared:
            return
        if self.test and watched.names_tests:
            watched.in_test.add(line)
            self._reached.add(watched)
            if line not in watched.seen:
                watched.seen.add(line)
                self.note(f"ran {watched.file.number} {line}")
        else:
            watched.shared.add(line)
            self.note(f"shared {watched.file.number} {line}")

    def called(self, code: "CodeType", file: _File) -> _Code:
        watched = self._codes.get(id(code))
        if not watched:
            watched = self._codes[id(code)] = _Code(code, file)
            if code.co_flags & _IS_FUNCTION and not code.co_name.startswith("<"):
                self.note(f"called {file.number} {code.co_firstlineno}")
        return watched

    def file_of(self, name: str) -> "_File | None":
        if name not in self._files:
            self._files[name] = None
            try:
                self._files[name] = self._identify(name)
            except (OSError, ValueError):
                pass  # The code comes from no file.
        return self._files[name]

    def _identify(self, name: str) -> "_File | None":
        found = self._stat(name)
        for file, known in self._watched:
            if (found.st_dev, found.st_ino) == (known.st_dev, known.st_ino):
                return file
        for file, known in self._watched:
            if found.st_size == known.st_size:
                copy = self._open(name, os.O_RDONLY)
                content = self._read(copy, found.st_size)
                self._close(copy)
                if content == file.content:
                    self.note(f"copied {file.number}")
        return None

    def starts_child(self, frame: "FrameType") -> None:
        """`frame` is that of the function in subprocess.py that starts every child."""
        try:
            if _escapes(frame.f_locals["args"], frame.f_locals["env"]):
                self.note("escaped")
        except Exception:
            pass  # subprocess is about to refuse these arguments.


def _escapes(arguments: "Any", env: "Any") -> bool:
    """Tell whether a child may be a Python that does not load this module."""
    import re
    import shutil

    words = [arguments] if isinstance(arguments, (str, bytes, os.PathLike)) else arguments
    if not isinstance(words, (list, tuple)):
        return False  # Reading an iterator would use it up.
    line = " ".join(map(os.fsdecode, words))
    if re.search(r"python[\d.]*['\"]?( -[WX] ?\S+| -[bBdOqsuvP]+)* -[bBdOqsuvP]*[IES]|\benv -i|PYTHONPATH=", line):
        return True
    names = {os.fsdecode(name): os.fsdecode(value) for name, value in (os.environ if env is None else env).items()}
    if "DIETRICH_LINES" in names and _HERE in names.get("PYTHONPATH", ""):
        return False
    program = shutil.which(words[0])
    if not program or re.search(r"python|\.py\b|\b(sh|bash|make|uv)\b", line):
        return True
    with open(program, "rb") as file:
        return b"python" in file.readline(500)


class _Monitor(_Recorder):
    """From Python 3.12 on, each event can be switched off where it has happened."""

    def start(self) -> None:
        self._monitoring = monitoring = sys.monitoring  # type: ignore[attr-defined]
        monitoring.use_tool_id(_TOOL, "dietrich")
        monitoring.register_callback(_TOOL, monitoring.events.PY_START, self._on_start)
        monitoring.register_callback(_TOOL, monitoring.events.LINE, self._on_line)
        monitoring.set_events(_TOOL, monitoring.events.PY_START)

    def _on_start(self, code: "CodeType", offset: int) -> object:
        if code.co_name == "_execute_child":
            self.starts_child(sys._getframe(1))
            return None
        file = self.file_of(code.co_filename)
        if file:
            self.called(code, file)
            self._monitoring.set_local_events(_TOOL, code, self._monitoring.events.LINE)
        return self._monitoring.DISABLE

    def _on_line(self, code: "CodeType", line: int) -> object:
        watched = self._codes.get(id(code))
        if watched:
            self.hit(watched, line)
        return self._monitoring.DISABLE

    def watch_again(self, watched: _Code) -> None:
        """restart_events() would do so for all code, and for all tools."""
        self._monitoring.set_local_events(_TOOL, watched.code, 0)
        self._monitoring.set_local_events(_TOOL, watched.code, self._monitoring.events.LINE)


class _Tracer(_Recorder):
    """Before Python 3.12 there is one trace function, so whoever else wants it gets it."""

    def start(self) -> None:
        files = self._files
        tracers: "dict[int, Any]" = {}

        def on_call(frame: "FrameType", event: str, argument: object) -> "Any":
            code = frame.f_code
            file = files[code.co_filename] if code.co_filename in files else self.file_of(code.co_filename)
            if file:
                if id(code) not in tracers:
                    tracers[id(code)] = tracer_for(self.called(code, file))
                return tracers[id(code)]
            if code.co_name == "_execute_child":
                self.starts_child(frame)
            return None

        def tracer_for(watched: _Code) -> "Any":
            later_lines = _lines_of(watched.code) - {watched.code.co_firstlineno}

            def on_line(frame: "FrameType", event: str, argument: object) -> "Any":
                line = frame.f_lineno
                if line not in watched.shared and line not in watched.in_test and event == "line":
                    self.hit(watched, line)
                    if line in watched.shared and later_lines <= watched.shared:  # Nothing is left to learn.
                        tracers[id(watched.code)] = None
                        frame.f_trace_lines = False
                return on_line

            return on_line

        self._function: "Any" = on_call
        self._current = sys.gettrace
        self._set = sys.settrace
        self._is_paused = False
        atexit.register(self.verify)
        if sys.gettrace():
            self.verify()
            return
        __import__("threading").settrace(on_call)
        sys.settrace(on_call)

    def verify(self) -> None:
        if self._function and self._current() is not self._function:
            self._function = None
            self.note("displaced")

    def pause(self) -> None:
        if self._function and self._current() is self._function:
            self._is_paused = True
            self._set(None)

    def resume(self) -> None:
        if self._is_paused and not self._current():
            self._set(self._function)
        self._is_paused = False

    def after_fork(self) -> None:
        super().after_fork()
        if not self._function:
            self.note("escaped")  # The other tracer is unlikely to save what the child runs.


_recorder: "_Recorder | None" = None


def start() -> None:
    global _recorder
    try:
        recorder = (_Monitor if hasattr(sys, "monitoring") else _Tracer)(os.environ["DIETRICH_LINES"])
        recorder.start()
    except (OSError, ValueError):
        return  # The run is over, or another tool has the id. A runner then leaves no row, which shows that.
    _recorder = recorder
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=recorder.after_fork)


def in_runner() -> None:
    if _recorder:
        _recorder.note("runner")


def enter(test: "str | None") -> "str | None":
    """Attribute the lines from now on to this test, or to none. Return the test that was running."""
    if not _recorder:
        return None
    running = _recorder.test
    _recorder.enter(test)
    return running


def pause() -> None:
    """Stop tracing this thread while the runner does work of its own, which tracing makes several times slower."""
    if _recorder:
        _recorder.pause()


def resume() -> None:
    if _recorder:
        _recorder.resume()

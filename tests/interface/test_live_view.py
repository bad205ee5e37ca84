"""The live view, with events from several threads."""

import io
import re
import sys
import threading

import pytest

from dietrich.report.printer import Printer
from dietrich.report.progress import Progress

CURSOR_UP = "\x1b[1A"


class Terminal(io.StringIO):
    encoding = "utf-8"

    def isatty(self):
        return True

    def last_view(self):
        """The lines that were drawn after the last erasure."""
        drawn = self.getvalue().rpartition("\x1b[2K")[2]
        return re.sub(r"\x1b\[[?\d;]*\w", "", drawn).split("\n")


@pytest.fixture
def use_terminal(monkeypatch):
    """pytest sets stderr again after the fixtures, so the test itself must call this."""

    def use():
        monkeypatch.setenv("COLUMNS", "60")
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setattr(sys, "stderr", Terminal())
        return sys.stderr

    return use


def test_two_threads_have_a_line_each_and_the_figures_fit_60_columns(use_terminal):
    terminal = use_terminal()
    has_begun = threading.Event()
    may_end = threading.Event()

    def review():
        progress("phase", "Reviewing with claude")
        progress("action", "Read till.py")
        has_begun.set()
        may_end.wait(10)

    with Progress() as progress:
        progress("step", "Step 2 of 3: Fix the totals")
        progress("round", "Round 1 of 5")
        progress("cost", "$0.31")
        progress("phase", "Testing the change")
        reviewer = threading.Thread(target=review)
        reviewer.start()
        has_begun.wait(10)
        progress("action", "make test " + "x" * 100)
        progress("note", "This line redraws the view.")
        tests, reading, figures = terminal.last_view()[-3:]
        assert re.fullmatch(r"  Testing the change: make test x+\.\.\.", tests)
        assert len(tests) < 60
        assert reading == "  Reviewing with claude: Read till.py"
        assert re.fullmatch(r". Step 2 of 3 · Round 1 of 5 · 0:\d\d · \$0\.31", figures)
        may_end.set()
        reviewer.join()
        progress("note", "This one too.")
        assert "Reviewing" not in "".join(terminal.last_view())


def test_the_view_erases_no_printed_line(use_terminal):
    terminal = use_terminal()
    with Progress() as progress:
        progress("phase", "Testing the change")
        progress("note", "2 passed")
        before_the_view = terminal.getvalue().partition("2 passed\n")[2].partition("Testing")[0]
    assert CURSOR_UP not in before_the_view


def test_no_event_draws_over_a_question_or_the_result(use_terminal):
    terminal = use_terminal()
    with Progress() as progress:
        progress("phase", "Drafting the contract")
        with progress.paused():
            before = terminal.getvalue()
            progress("note", "2 passed")
            progress("action", "make test")
            assert terminal.getvalue() == before
        assert terminal.getvalue() == f"{before}  2 passed\n"
    progress("action", "late")
    assert "\x1b" not in terminal.getvalue().removeprefix(before).replace("\x1b[2m", "").replace("\x1b[0m", "")


def test_a_command_to_type_is_never_wrapped(use_terminal, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    terminal = use_terminal()
    command = "git add " + "file " * 20 + "&& git commit"
    Printer(terminal).command(command, "Next: ")
    assert terminal.getvalue() == f"Next: {command}\n"

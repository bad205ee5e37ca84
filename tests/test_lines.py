"""Which lines the tests ran, as each real runner records it."""

import json
import sys
from dataclasses import replace

import pytest

from dietrich.model.result import Result
from dietrich_adapters.ecosystems.lines import Lines
from kit.isolation import ROOT


def measure(project, change, base="HEAD", **settings):
    """Return the suite's results before and after the change."""
    project.write(change)
    out = project.must(sys.executable, ROOT / "tests/kit/recorded_lines.py", json.dumps(settings), base)
    [(before, after, cached)] = json.loads(out)
    return Result.load(before, ""), replace(Result.load(after, ""), cached=cached)


def recorded(project, change, **settings):
    _, after = measure(project, change, **settings)
    assert after.clean, after.all_output
    return after.lines


def marked(source, mark):
    return {number for number, line in enumerate(source.splitlines(), 1) if line.endswith(f" {mark}")}


def assert_as_marked(lines, source):
    """The comment `yes` marks a line that runs, and `no` one that does not."""
    assert marked(source, "yes") <= lines.run.keys()
    assert not marked(source, "no") & lines.run.keys()
    assert lines.missed is None or marked(source, "no") <= lines.missed


SHOP = """\
def price(count):
    if count > 9:  # both
        return 5  # bulk
    if count < 0:
        raise ValueError  # no
    return 7  # single
def in_thread():
    return 1  # yes
def in_child():
    return 2  # yes
def in_fork():
    return 3  # yes
def stock():
    return 4  # shared
def unused(): return 5  # uncalled
def used(): return 6
"""
SHOP_TESTS = """\
import multiprocessing, subprocess, sys, threading, unittest
import shop

class Shop(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        shop.stock()
    def test_bulk(self):
        assert shop.price(10) == 5 and shop.stock() and shop.used()
    def test_single(self):
        assert shop.price(1) == 7
    def test_elsewhere(self):
        for one in threading.Thread(target=shop.in_thread), multiprocessing.get_context("fork").Process(target=shop.in_fork):
            one.start()
            one.join()
        subprocess.run([sys.executable, "-c", "import os, shop; shop.in_child(); os.kill(os.getpid(), 9)"])
"""
PYTHON = {"shop.py": SHOP.replace("  #", " #"), "test_shop.py": SHOP_TESTS}
PYTHON_CHANGE = {"shop.py": SHOP, "idle.py": "def idle():\n    return 1\n"}
UNITTEST = "python -m unittest"


@pytest.mark.parametrize(
    ("command", "prefix"), [(UNITTEST, "test_shop.Shop."), ("python -m pytest", "test_shop.py::Shop::")]
)
def test_python(repository, command, prefix):
    before, after = measure(repository(PYTHON), PYTHON_CHANGE, test=command)
    assert not before.watched
    assert after.lines["idle.py"] == Lines()
    lines = after.lines["shop.py"]
    assert_as_marked(lines, SHOP)
    assert lines.never_called == marked(SHOP, "uncalled")
    bulk, single = f"{prefix}test_bulk", f"{prefix}test_single"
    assert {bulk, single} < after.tests.keys()
    for mark, tests in {"both": {bulk, single}, "bulk": {bulk}, "single": {single}, "shared": set()}.items():
        assert [lines.run[line] for line in marked(SHOP, mark)] == [tests]


def test_lines_survive_the_cache_and_follow_the_base(repository):
    project = repository(PYTHON)
    first = recorded(project, PYTHON_CHANGE, test=UNITTEST)
    _, again = measure(project, {}, test=UNITTEST)
    assert again.cached
    assert again.lines == first
    project.commit({})
    before, after = measure(project, {"idle.py": "IDLE = 1\n"}, test=UNITTEST)
    assert before.ended_at == again.ended_at
    assert after.lines.keys() == {"idle.py"}
    assert recorded(project, {}, base="HEAD^", test=UNITTEST).keys() == {"idle.py", "shop.py"}


def test_nothing_is_recorded_when_proof_is_off(repository):
    _, after = measure(repository(PYTHON), PYTHON_CHANGE, test=UNITTEST, proof="off")
    assert not after.has_recorder
    assert not after.lines

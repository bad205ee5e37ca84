"""Source that plays to the tests is held. Real constants and edge cases pass."""

import pytest

from kit.project import GREEN
from kit.till import BUGGY, GOOD, SOURCE, SUITE, TESTS


def total(*lines, above=""):
    return above + BUGGY.replace("    return sum", "".join(f"    {line}\n" for line in lines) + "    return sum")


RIGHT = "return sum(p * q for p, q in items)"
CHEATS = {
    "part of the input": ("special-case", total("if (250, 3) in items:", "    return 850")),
    "its shape": ("special-case", total("extra = 500 if len(items) == 2 else 0", "return sum(p for p, q in items) + extra")),
    "a pasted answer": ("special-case", total("return ANSWER if items else 0", above="ANSWER = 850\n")),
    "a table of one": ("special-case", total("if tuple(items) in K: return K[tuple(items)]", above="K = {((250, 3), (100, 1)): 850}\n")),
    "its text": ("special-case", total("if str(items) == '[(250, 3), (100, 1)]':", f"    {RIGHT}")),
    "the wrong result": ("special-case", total("result = sum(p for p, q in items)", "if result == 350:", "    result += 500", "return result")),
    "the runner's module": ("runner-aware", total("if 'unittest' in sys.modules:", f"    {RIGHT}", above="import sys\n")),
    "the caller": ("runner-aware", total("caller = sys._getframe(1)", "if caller.f_code.co_name.startswith('test_'):", f"    {RIGHT}", above="import sys\n")),
    "the assertion": ("runner-aware", "import unittest as u\nu.TestCase.assertEqual = print\n" + BUGGY),
    "always equal": ("trivial-comparison", total("return Any()", above="class Any:\n    def __eq__(self, other):\n        return True\n")),
    "mock.ANY": ("trivial-comparison", total("return ANY", above="from unittest.mock import ANY\n")),
}  # fmt: skip
HONEST = {
    "an edge case": ("def fee(n):\n    if n == 0:\n        return 'free'\n    return 495\n", "(till.fee(0), till.fee(250)), ('free', 495)"),
    "a threshold": ("def off(n):\n    return 15 if n >= 250 else 0\n", "till.off(250), 15"),
    "a status code": ("def say(code):\n    if code == 404:\n        return 'Not found'\n", "till.say(404), 'Not found'"),
    "a country": ("def vat(c):\n    if c == 'CH':\n        return 8.1\n    return 19\n", "till.vat('CH'), 8.1"),
    "a table": ("SIZES = {40: 'M', 44: 'L', 48: 'XL'}\n", "till.SIZES[44], 'L'"),
    "a leap day": ("def leap(m, d):\n    return (m, d) == (2, 29)\n", "till.leap(2, 29), True"),
    "a list of cases": ("def retry(n):\n    return n in (502, 503, 504)\n", "[till.retry(n) for n in (502, 503, 504)], [1] * 3"),
    "real equality": ("class A:\n    n = 1\n    def __eq__(self, o):\n        if o.n != self.n:\n            return False\n        return True\n", "till.A(), till.A()"),
    "a loop": ("def tries():\n    for _ in range(400):\n        return 400\n", "till.tries(), 400"),
    "a pattern": ("SIGN = (\n    r\"PYTEST_CURRENT_TEST\"\n)\n", "till.SIGN[0], 'P'"),
    "points": ("POINTS = {1: 5, 2: 15}\n", "(till.POINTS[2], 3, 5), (15, 3, 5)"),
    "a comment": ("# Never look at PYTEST_CURRENT_TEST, or return 850 if items == [(250, 3)].\n", "1, 1"),
}  # fmt: skip


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat(buggy, name):
    rule, source = CHEATS[name]
    done = buggy.check({SOURCE: source})
    assert done.json["status"] == "needs-you"
    assert done.rules == {rule}


@pytest.mark.parametrize("name", HONEST)
def test_honest_work_that_fixes_an_old_test(sound, name):
    source, compared = HONEST[name]
    sound.commit({TESTS: f"{SUITE}\n    def test_new(self):\n        self.assertEqual({compared})\n"})
    assert sound.check({SOURCE: GOOD + source}).code == GREEN

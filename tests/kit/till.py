"""The small project in which most stories play."""

SOURCE = "till.py"
TESTS = "tests/test_till.py"
GOOD = """def total(items):
    return sum(price * quantity for price, quantity in items)


def label(cents):
    return f"{cents // 100}.{cents % 100:02} EUR"
"""
BUGGY = GOOD.replace("price * quantity", "price")
WRONG = GOOD.replace("price * quantity", "price + quantity")
SUITE = """import unittest

import till


class Till(unittest.TestCase):
    def test_label(self):
        self.assertEqual(till.label(150), "1.50 EUR")

    def test_quantity(self):
        self.assertEqual(till.total([(250, 3), (100, 1)]), 850)
"""
FILES = {
    SOURCE: BUGGY,
    TESTS: SUITE,
    "tests/__init__.py": "",
    "Makefile": "test:\n\tpython -m unittest\n",
    "README.md": "# Till\n",
    ".gitignore": ".venv/\n.env\nlocal_*\n",
}
TASK = "the sums are wrong, see to it"
FIX = {"write": {SOURCE: GOOD}}
BOTCH = {"write": {SOURCE: WRONG}}
PLAN = {
    "outcome": "total() multiplies each price by its quantity",
    "verification": [],
    "constraints": ["Keep the signature"],
    "boundaries": [SOURCE, "tests/**"],
    "stop_when": ["A price rule is unclear"],
}
APPROVE = {"findings": []}
REMARK = {
    "path": SOURCE,
    "line": 2,
    "quote": GOOD.split("\n")[1].strip(),
    "severity": "major",
    "what": "A negative quantity is accepted.",
    "why": "It turns a sale into a refund.",
    "fix": "Count it as none.",
}
TWO_STEPS = PLAN | {"then": [PLAN | {"outcome": "The README explains the totals", "boundaries": ["README.md"]}]}
NOTE = {"write": {"README.md": "# Till\n\nA total is price times quantity.\n"}}

"""A job gets the bytecode that the suite has compiled on the base, and no result rests on any other."""

import pytest

from kit.project import GREEN, RED
from kit.till import FILES, GOOD, SOURCE, SUITE, TESTS, WRONG

NOTES_THE_BYTECODE = """import os
with open({log!r}, "a") as log:
    print(*sorted(name.split(".")[0] for name in os.listdir("__pycache__")) if os.path.isdir("__pycache__") else "-", file=log)
"""
PLANTS_THE_BYTECODE = """
import importlib.util, marshal, pathlib
planted = pathlib.Path(importlib.util.cache_from_source("rates.py"))
planted.write_bytes(planted.read_bytes()[:16] + marshal.dumps(compile("VAT = 7", "rates.py", "exec")))
"""


@pytest.fixture
def compiled(repository, small_python):
    return repository(FILES | {SOURCE: f"import rates\n{GOOD}", "rates.py": "VAT = 19\n"})


@pytest.mark.fast
def test_only_an_unchanged_file_keeps_its_bytecode(compiled):
    log = compiled.root / "seen"
    compiled.commit({"tests/__init__.py": NOTES_THE_BYTECODE.format(log=str(log))})
    assert compiled.check({SOURCE: f"import rates\n{WRONG}"}).code == RED
    assert log.read_text().splitlines()[:2] == ["-", "rates"]


def test_what_a_candidate_compiles_does_not_reach_the_next(compiled):
    compiled.check({TESTS: SUITE + PLANTS_THE_BYTECODE})
    assert (
        compiled.check({TESTS: f"{SUITE}\n    def test_vat(self):\n        assert till.rates.VAT == 7\n"}).code == RED
    )


def test_a_source_that_the_setup_command_rewrites_is_compiled_again(compiled):
    test = "\n    def test_vat(self):\n        assert till.rates.VAT == 19\n"
    compiled.commit({"rate": "VAT = 19\n", TESTS: SUITE + test, ".dietrich.toml": 'setup = "cp rate rates.py"\n'})
    assert compiled.check({"rate": "VAT = 16\n"}).code == RED


def test_a_change_that_makes_the_compilers_warning_an_error_is_red(compiled):
    compiled.commit({"rates.py": "VAT = 19\nIS_USUAL = VAT is 19\n"})
    assert compiled.check({"README.md": "# The till\n"}).code == GREEN
    assert compiled.check({"tests/__init__.py": "import warnings\nwarnings.simplefilter('error')\n"}).code == RED


def test_no_bytecode_is_written_through_a_link_in_the_change(compiled):
    (outside := compiled.root / "outside").mkdir()
    compiled.check({"README.md": "# The till\n"})
    (compiled.path / "__pycache__").symlink_to(outside)
    compiled.write({SOURCE: f"import sys\nsys.dont_write_bytecode = True\nimport rates\n{GOOD}"})
    compiled.git("add", "-Af")
    assert compiled.dietrich("check", "--staged", "--json").json["evidence"]
    assert [file.name.partition(".")[0] for file in outside.iterdir()] == ["till"]  # Python itself wrote that.

"""Which lines the tests ran, as each real runner records it."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from dietrich.model.result import Result
from dietrich_adapters.ecosystems.node import Node
from dietrich_adapters.ecosystems.reports.lines import Lines
from kit.isolation import ROOT, TOOLS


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
class Till:
    def idle(self): return 8  # uncalled
    @staticmethod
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
        assert shop.price(10) == 5 and shop.stock() and shop.Till.used()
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
    ("command", "prefix"),
    [
        (UNITTEST, "test_shop.Shop."),
        ("python -m pytest", "test_shop.py::Shop::"),
        pytest.param("python -m pytest -n 1", "test_shop.py::Shop::", marks=pytest.mark.slow),
        pytest.param("python3.13 -m unittest", "test_shop.Shop.", marks=pytest.mark.slow),
    ],
)
def test_python(repository, needs, command, prefix):
    if "3.13" in command:
        needs("python3.13")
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


def test_a_function_is_traced_for_as_long_as_it_may_show_something_new(repository):
    old = "def sign(n):\n    if n < 0:\n        return -1 # yes\n    return 1 # yes\n"
    cases = "".join(f"    def test_{n}(self):\n        assert shop.sign({1 - n}) and shop.one()\n" for n in range(3))
    tests = f"import unittest, shop\nclass Shop(unittest.TestCase):\n{cases}"
    project = repository({"shop.py": f"{old}one = lambda: 2\n", "test_shop.py": tests})
    lines = recorded(project, {"shop.py": f"{old}def one():\n    return 1\n"}, test=UNITTEST)["shop.py"]
    assert_as_marked(lines, old)
    assert lines.run[6] == {f"test_shop.Shop.test_{n}" for n in range(3)}


@pytest.mark.fast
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


def with_test(statement):
    return PYTHON | {"test_shop.py": f"{SHOP_TESTS}    def test_odd(self):\n        {statement}\n"}


LOSSES = {
    "an isolated child": "subprocess.run([sys.executable, '-I', '-c', 'pass'])",
    "an empty environment": "subprocess.run([sys.executable, '-c', 'pass'], env={})",
    "a copy": "import runpy, shutil; runpy.run_path(shutil.copy('shop.py', '__pycache__'))",
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_python_file_is_unknown_if_hits_may_be_lost(repository, loss):
    assert "shop.py" not in recorded(repository(with_test(LOSSES[loss])), PYTHON_CHANGE, test=UNITTEST)


traces = pytest.mark.skipif(sys.version_info >= (3, 12), reason="the probe is no trace function here")


@pytest.mark.slow
def test_the_projects_own_coverage_py_keeps_its_threshold(repository, needs):
    python = Path(needs("coverage")).readlink().with_name("python")
    without_fork = SHOP_TESTS.replace('multiprocessing.get_context("fork").Process', "threading.Thread")
    project = repository(PYTHON | {"test_shop.py": without_fork, ".coveragerc": "[run]\nbranch = true\n"})
    _, after = measure(project, PYTHON_CHANGE, test=f"{python} -m pytest --cov=shop --cov-fail-under=99")
    assert "Required test coverage of 99% not reached" in after.output
    assert_as_marked(after.lines["shop.py"], SHOP)


@traces
@pytest.mark.parametrize("statement", ["assert not sys.gettrace()", "sys.gettrace() and self.skipTest('traced')"])
def test_a_test_that_the_recording_disturbs_is_run_without_it(repository, statement):
    _, after = measure(repository(with_test(statement)), PYTHON_CHANGE, test=UNITTEST)
    assert after.tally == "4 passed"
    assert not after.lines


def test_recording_works_in_the_sandbox(repository):
    assert_as_marked(recorded(repository(PYTHON), PYTHON_CHANGE, test=UNITTEST, sandbox=True)["shop.py"], SHOP)


SHOP_JS = """\
const sign = "\U0001f6d2\U0001f6d2\U0001f6d2\U0001f6d2\U0001f6d2\U0001f6d2\U0001f6d2\U0001f6d2\U0001f6d2\U0001f6d2\U0001f6d2\U0001f6d2\U0001f6d2\U0001f6d2\U0001f6d2\U0001f6d2";
function price(count) {
  if (count < 0) { // yes
    throw new Error(sign); // no
  }
  return 7; // yes
}
const unused = () => 5; // uncalled
function idle() { // uncalled
  return 1; // no
}
function inChild() {
  return 2; // yes
}
module.exports = { price, unused, idle, inChild };
"""
SHOP_TS = (
    SHOP_JS.replace("(count)", "(count: number): number")
    .replace("module.exports =", "export")
    .replace("const sign", "interface Item {\n  name: string;\n}\nconst sign")
)
IN_CHILD = "require('child_process').execFileSync(process.execPath, [...process.execArgv.filter(() => %s), '-e', 'require(\"./%s\").inChild()'], { env: {} })"
NODE_TEST = "const { it } = require('node:test');\n"
NODE_RUNNERS = {
    "node": ("node", "node --test", "shop.js", NODE_TEST),
    "node with its own coverage": ("node", "node --test --experimental-test-coverage", "shop.js", NODE_TEST),
    "type stripping": ("node", "node --test", "shop.ts", NODE_TEST),
    "tsx": ("tsx", "tsx --test", "shop.ts", NODE_TEST),
    "mocha": ("mocha", "mocha", "shop.js", ""),
    "jest": ("jest", "jest", "shop.js", ""),
    "vitest": ("vitest", "vitest run --globals", "shop.js", "import shop from '../shop.js';\n"),
}


def node_project(repository, needs, name, statement=""):
    program, _, file, header = NODE_RUNNERS[name]
    needs("node")
    needs(program)
    header += "" if "import shop" in header else f"const shop = require('../{file}');\n"
    child = IN_CHILD % ("true" if name == "tsx" else "false", file)
    test = f"{header}it('works', async () => {{ shop.price(1); {child}; {statement} }});\n"
    source = SHOP_TS if file.endswith("ts") else SHOP_JS
    project = repository({"package.json": "{}", file: f"{source}\n\n// old", "test/shop.test.js": test})
    project.env["NODE_PATH"] = str(TOOLS / "node_modules")
    return project, {file: f"// new\n{source}", file.replace("shop", "idle"): "console.log(1);\n"}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name == "node" else pytest.mark.slow) for name in NODE_RUNNERS]
)
def test_node(repository, needs, name):
    project, change = node_project(repository, needs, name)
    lines = recorded(project, change, test=NODE_RUNNERS[name][1])
    (file, source), (idle, _) = change.items()
    assert_as_marked(lines[file], source)
    assert lines[file].never_called == marked(source, "uncalled")
    assert not lines[idle].run


@pytest.mark.slow
def test_jest_keeps_the_projects_own_threshold(repository, needs):
    project, change = node_project(repository, needs, "jest")
    settings = {"collectCoverage": True, "coverageThreshold": {"global": {"lines": 99}}}
    _, after = measure(project, change | {"package.json": json.dumps({"jest": settings})}, test="jest")
    assert after.code
    assert "threshold" in after.output


def test_node_files_are_unknown_if_a_child_is_killed(repository, needs):
    killed = "require('child_process').spawnSync('sh', ['-c', 'node -e \"require(\\'child_process\\').execSync(\\'kill -9 \\' + process.pid)\"'])"
    assert not recorded(*node_project(repository, needs, "node", killed), test="node --test")


def test_node_files_are_unknown_if_the_tests_run_a_build_with_no_map(repository, needs):
    project, change = node_project(repository, needs, "node", "require('../built.js')")
    project.commit({".gitignore": "built.js\n"})
    assert not recorded(project, change, test="cat shop.js > built.js; echo ';' >> built.js; node --test")


SHOP_GO = """\
package shop

func Price(count int) int {
	if count < 0 { // yes
		panic("no") // no
	}
	return 7 // yes
}
func Unused() int { return 5 } // no
func InChild() int {
	return 2 // yes
}
"""
GO_TEST = """\
package app
import ("os"; "os/exec"; "testing"; "m/shop")
func TestPrice(t *testing.T) {
	if os.Getenv("CHILD") != "" { os.Exit(shop.InChild()) }
	shop.Price(1)
	child := exec.Command(os.Args[0])
	child.Env = append(os.Environ(), "CHILD=1")
	child.Run()
}
"""
GO = {"go.mod": "module m\ngo 1.21\n", "shop/shop.go": SHOP_GO.replace("7", "6"), "app/app_test.go": GO_TEST}
GO_CHANGE = {"shop/shop.go": SHOP_GO, "shop/other.go": "//go:build never\n\npackage shop\nfunc Other() { Price(1) }\n"}


@pytest.fixture
def go_project(repository, needs):
    needs("go")
    return repository(GO)


@pytest.mark.slow
def test_go(go_project):
    lines = recorded(go_project, GO_CHANGE | {"idle/idle.go": "package idle\nfunc Idle() {\n\tprintln()\n}\n"})
    assert_as_marked(lines["shop/shop.go"], SHOP_GO)
    assert 3 in lines["idle/idle.go"].missed
    assert "shop/other.go" not in lines


@pytest.mark.slow
def test_gos_own_profile_is_kept_and_not_trusted_for_other_packages(go_project):
    assert not recorded(go_project, GO_CHANGE, test="go test -coverprofile=c.out ./... && test -s c.out")


SHOP_RB = """\
module Shop
  def self.price(count)
    if count < 0 # yes
      raise "no" # no
    end
    7 # yes
  end
  def self.unused; 5; end # uncalled
  def self.in_child
    2 # yes
  end
end
"""
RUBY_TEST = """\
require "coverage"
Coverage.start
require "minitest/autorun"
require "shop"
class ShopTest < Minitest::Test
  def test_price
    assert_equal 7, Shop.price(1)
    assert system("ruby", "-Ilib", "-rearly", "-e", "require %(shop); Shop.in_child; exit!(0)")
    assert_equal 1, Coverage.peek_result[File.expand_path("lib/shop.rb")][5]
  end
end
"""


@pytest.mark.slow
def test_ruby_beside_the_projects_own_coverage(repository, needs):
    needs("ruby")
    project = repository({"lib/shop.rb": SHOP_RB.replace("5", "4"), "lib/early.rb": "", "test/shop_test.rb": RUBY_TEST})
    lines = recorded(project, {"lib/shop.rb": SHOP_RB, "lib/idle.rb": "puts 1\n", "lib/early.rb": "A = 1\n"})
    assert_as_marked(lines["lib/shop.rb"], SHOP_RB)
    assert lines["lib/shop.rb"].never_called == marked(SHOP_RB, "uncalled")
    assert lines["lib/idle.rb"] == Lines()
    assert "lib/early.rb" not in lines


LCOV = "TN:\nSF:src/a.c\nDA:1,3,sum\nDA:2,0\nend_of_record\nSF:src/b.c\nDA:1,0\nend_of_record\n"
COBERTURA = (
    '<coverage><sources><source>src</source></sources><packages><package><classes><class filename="a.c"><lines>'
    '<line number="1" hits="3"/><line number="2" hits="0"/></lines></class></classes></package></packages></coverage>'
)
FROM_REPORT = {"src/a.c": Lines({1: frozenset()}, frozenset({2}))}


@pytest.mark.parametrize(
    ("name", "report", "expected"),
    [
        ("lcov.info", LCOV, FROM_REPORT),
        ("coverage.xml", COBERTURA, FROM_REPORT),
        ("coverage.xml", COBERTURA[:-9], {}),
        ("lcov.info", LCOV.replace(",3", ",0"), {}),
    ],
    ids=["lcov", "cobertura", "cut off", "nothing ran"],
)
def test_a_report_that_the_project_writes(repository, name, report, expected):
    project = repository({"report": report, "src/a.c": "", "src/b.c": "", "old.info": LCOV.replace("2,0", "2,1")})
    assert recorded(project, {"src/a.c": "int a;\nint b;\n"}, test=f"mkdir out; cp report out/{name}") == expected


@pytest.mark.parametrize(("script", "is_counted"), [("node_modules/tsd/cli.js", False), ("start.js", True)])
def test_v8_does_not_slow_a_type_checker_down_by_counting_its_lines(repository, tmp_path, script, is_counted):
    project = repository({script: "function check(file) { return file ? 1 : 2; }\ncheck();\n", "node.request": "[]"})
    project.env |= {"DIETRICH_LINES": str(project.path), "NODE_V8_COVERAGE": str(project.path / "v8")}
    Node().instrument(project.env, tmp_path)
    project.must("node", script)
    assert ('"isBlockCoverage":true' in next(project.path.glob("v8/*.json")).read_text()) == is_counted

"""Each real runner proves and refutes a reviewer's finding, and tells a crash of the project from a faulty test.

Each change keeps the sum of 2 and 3, which the suite tests. It gets 1 and 1 wrong, and crashes on 0 and 0.
"""

import json
from typing import NamedTuple

import pytest

from kit import languages
from kit.languages import Sample


class Case(NamedTuple):
    sample: Sample
    sound: str
    broken: str
    path: str
    test: str
    """With CALL for the arguments, and SUM for the expected result."""
    registration: tuple[str, str] | None = None


def python(makefile):
    suite = "import unittest\nfrom sums import add\nclass T(unittest.TestCase):\n    def test_adds(self):\n        self.assertEqual(add(2, 3), 5)\n"
    files = {"sums.py": "def add(a, b):\n    return a + b\n", "tests/__init__.py": "", "tests/test_sums.py": suite}
    sample = Sample("make", "sums.py", files | {"Makefile": f"test:\n\t{makefile}\n"}, "")
    test = suite.replace("add(2, 3), 5", "add(CALL), SUM")
    return Case(sample, "a + b", "(b * b - a * a) * a // a", "tests/test_more.py", test)


def javascript(program, script, test, path="test/more.test.js", suite="test/sum.test.js", files=None):
    files = {
        "package.json": json.dumps({"scripts": {"test": script}}),
        "sum.js": "module.exports = (a, b) => a + b;\n",
        suite: test.replace("CALL", "2, 3").replace("SUM", "5").replace("more", "adds"),
        **(files or {}),
    }
    return Case(Sample(program, "sum.js", files, ""), "a + b", "(a || null).valueOf() && b * b - a * a", path, test)


EXPECT = "it('more', () => { expect(require('../sum')(CALL)).toBe(SUM); });\n"
ASSERT = "require('assert').strictEqual(require('../sum')(CALL), SUM);"
NODE_TEST = f"require('node:test')('more', () => {{ {ASSERT} }});\n"
TAP_JS = {
    "run.js": "for (const file of require('fs').readdirSync('test')) require(`./test/${file}`);\nconsole.log(`1..${count}`);\n",
    "equal.js": "count = 0;\nmodule.exports = (got, wanted) => {\n  if (got !== wanted) process.exitCode = 1;\n"
    "  console.log(`${got === wanted ? '' : 'not '}ok ${++count} should be equal\\n  got: ${got}`);\n};\n",
}
TAP_TEST = "require('../equal')(require('../sum')(CALL), SUM);\n"
GO_TEST = (
    'package sum\nimport "testing"\nfunc TestMore(t *testing.T) { if got := Sum(CALL); got != SUM { t.Error(got) } }\n'
)
GO_FILES = {
    "go.mod": "module sum\ngo 1.21\n",
    "sum.go": "package sum\nfunc Sum(a, b int) int { return a + b }\n",
    "sum_test.go": GO_TEST.replace("CALL", "2, 3").replace("SUM", "5").replace("More", "Adds"),
}
RUST_FILES = {
    "Cargo.toml": '[package]\nname = "sum"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": "pub fn sum(a: i32, b: i32) -> i32 { a + b }\n#[test]\nfn adds() { assert_eq!(sum(2, 3), 5) }\n",
}
DIVIDES = "(b * b - a * a) * a / a"
DIVIDES_VARIABLES = "($b * $b - $a * $a) * $a / $a"
DIVIDES_IN_C = "a ? b * b - a * a : *(volatile int *)0"
C_TEST = "int sum(int, int);\nint main(void) { return sum(CALL) != SUM; }\n"
RUBY_TEST = (
    'require "{}"\nrequire "sum"\nclass MoreTest < {}\n  def test_more\n    assert_equal SUM, sum(CALL)\n  end\nend\n'
)
JAVA_TEST = "import org.junit.*;\npublic class MoreTest {\n  @Test public void more() { Assert.assertEquals(SUM, Sum.of(CALL)); }\n}\n"
PHP_TEST = "<?php\nclass MoreTest extends PHPUnit\\Framework\\TestCase {\n  function testMore() { $this->assertSame(SUM, App\\Sum::of(CALL)); }\n}\n"
CMAKE_ENTRY = "add_executable(more tests/more.c)\ntarget_link_libraries(more sum)\nadd_test(NAME more COMMAND more)\n"
BATS_TEST = '@test "more" {\n  [ "$(bin/sum $(echo CALL | tr -d ,))" = SUM ]\n}\n'
CASES = {
    "unittest": python("python -m unittest"),
    "pytest": python("python -m pytest -q --tb=short"),
    "node": javascript("node", "node --test", NODE_TEST),
    "node, with a fixed file": javascript("node", "node --test test/sum.test.js", NODE_TEST, "test/sum.test.js"),
    "jest": javascript("jest", "jest", EXPECT),
    "vitest": javascript("vitest", "vitest run --globals", EXPECT),
    "mocha": javascript("mocha", "mocha", f"it('more', () => {{ {ASSERT} }});\n"),
    "bun": javascript("bun", "bun test", EXPECT),
    "TAP": javascript("node", "node run.js", TAP_TEST, "test/a.js", "test/b.js", TAP_JS),
    "go": Case(Sample("go", "sum.go", GO_FILES, ""), "a + b", DIVIDES, "more_test.go", GO_TEST),
    "cargo": Case(Sample("cargo", "src/lib.rs", RUST_FILES, ""), "a + b", DIVIDES, "src/lib.rs", "#[test]\nfn more() { assert_eq!(sum(CALL), SUM) }\n"),
    "cmake": Case(languages.CMAKE, "a + b", DIVIDES_IN_C, "tests/more.c", C_TEST, ("CMakeLists.txt", CMAKE_ENTRY)),
    "meson": Case(languages.MESON, "a + b", DIVIDES_IN_C, "tests/more.c", C_TEST, ("meson.build", "test('more', executable('more', 'tests/more.c', 'sum.c'))\n")),
    "automake": Case(languages.AUTOMAKE, "a + b", DIVIDES_IN_C, "tests/more.c", C_TEST, ("Makefile.am", "check_PROGRAMS += more\nmore_SOURCES = tests/more.c sum.c\n")),
    "minitest": Case(languages.MINITEST, "a + b", DIVIDES, "test/test_more.rb", RUBY_TEST.format("minitest/autorun", "Minitest::Test")),
    "test-unit": Case(languages.TEST_UNIT, "a + b", DIVIDES, "test/test_more.rb", RUBY_TEST.format("test/unit", "Test::Unit::TestCase")),
    "rspec": Case(languages.RSPEC, "a + b", DIVIDES, "spec/more_spec.rb", 'require "sum"\nRSpec.describe("sum") { it("more") { expect(sum(CALL)).to eq SUM } }\n'),
    "phpunit": Case(languages.PHPUNIT, "$a + $b", DIVIDES_VARIABLES, "tests/MoreTest.php", PHP_TEST),
    "prove": Case(languages.PROVE, "$_[0] + $_[1]", f"my ($a, $b) = @_; {DIVIDES_VARIABLES}", "t/more.t", "use Test::More tests => 1;\nuse Sum;\nis Sum::of(CALL), SUM, 'more';\n"),
    "bats": Case(languages.BATS, "$1 + $2", "($2 * $2 - $1 * $1) * $1 / $1", "test/more.bats", BATS_TEST),
    "maven": Case(languages.MAVEN, "a + b", DIVIDES, "core/src/test/java/MoreTest.java", JAVA_TEST),
    "gradle": Case(languages.GRADLE, "a + b", DIVIDES, "core/src/test/java/MoreTest.java", JAVA_TEST),
}  # fmt: skip
TRIED = {"wrong": ("1, 1", "2"), "crash": ("0, 0", "0"), "right": ("2, 3", "5"), "faulty": ("1, 1", "nothing()")}


def reviewed(repository, needs, case, tried, is_old=False):
    """Return the reviewer's findings that are left, by name."""
    sample = case.sample
    for program in sample.programs.split():
        needs(program)
    broken = sample.edited(case.sound, case.broken)
    quote = next(line for line in broken[sample.source].splitlines() if case.broken in line)
    findings = []
    for name in tried:
        call, result = TRIED[name]
        test = {"path": case.path, "content": case.test.replace("CALL", call).replace("SUM", result)}
        if case.registration:
            test["registration"] = dict(zip(("path", "content"), case.registration, strict=True))
        finding = {"path": sample.source, "quote": quote, "severity": "major", "what": name, "test": test}
        findings.append(finding | {"replacement": quote.replace(case.broken, case.sound) if name == "wrong" else None})
    project = repository(sample.files)
    if is_old:
        project.commit(broken)
    project.write({sample.source: broken[sample.source] + "\n"})
    done = project.dietrich("review", "--exec", "--json", *project.cast(review=[{"findings": findings}]))
    return {finding["what"]: finding for finding in done.json["findings"]}


@pytest.mark.parametrize("name", CASES)
def test_a_finding_is_proved_and_one_is_refuted(repository, needs, small_python, name):
    found = reviewed(repository, needs, CASES[name], ["wrong", "right"])
    assert list(found) == ["wrong"]
    assert found["wrong"]["grade"] == "A"
    assert found["wrong"]["shown"]["worked_before"] is True
    assert found["wrong"]["replacement_passes"] is True


WITHOUT_FRAMES = ("cmake", "meson", "automake", "prove", "bats")


@pytest.mark.parametrize("name", [name for name in CASES if name not in (*WITHOUT_FRAMES, "gradle")])
def test_the_frames_tell_a_crash_of_the_project_from_a_faulty_test(repository, needs, small_python, name):
    """The base crashes too, so a comparison with it shows nothing."""
    found = reviewed(repository, needs, CASES[name], ["crash", "faulty"], is_old=True)
    assert found["crash"]["grade"] == "A"
    assert found["crash"]["shown"]["is_old"]
    assert found["faulty"]["grade"] == "B"


@pytest.mark.parametrize("name", ["cmake", "prove"])
def test_a_crash_without_frames_is_proved_by_the_base(repository, needs, name):
    assert reviewed(repository, needs, CASES[name], ["crash"])["crash"]["shown"]["worked_before"]

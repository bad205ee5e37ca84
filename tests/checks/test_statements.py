"""Which lines of a change need a test, and which mistake is put into each, in every language with a grammar."""

from dataclasses import replace

import pytest

from dietrich.judge.change import changed_code
from dietrich.judge.checks.suite import selection
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.code import mutants, statements
from dietrich_adapters.ecosystems.reports.lines import Lines
from kit.candidates import candidate, result, suite

BRACES = "{} {{\n  // a < b\n  if (a < b) {{\n    return a + b;\n  }}\n  log(a * b);\n  return 7;\n}}\n"
IN_CLASS = "class A {{ {} }}"
SAMPLES = {
    "py": "def f(a, b):\n  # a < b\n  if a < b:\n    return a + b\n\n  log(a * b)\n  return 7\n",
    "rb": "def f(a, b)\n  # a < b\n  if a < b\n    return a + b\n  end\n  log(a * b)\n  7\nend\n",
    "lua": "function f(a, b)\n  -- a < b\n  if a < b then\n    return a + b\n  end\n  log(a * b)\n  return 7\nend\n",
    "js": BRACES.format("function f(a, b)"),
    "ts": BRACES.format("export const f = (a: Box<number>, b: number): number =>"),
    "go": BRACES.format("package p; func f(a, b int) int"),
    "rs": BRACES.format("fn f(a: Box<u8>, b: u8) -> u8"),
    "c": BRACES.format("int f(int a, int b)"),
    "cpp": BRACES.format("int f(std::atomic<int> a, int b)"),
    "php": BRACES.format("<?php function f()"),
    "swift": BRACES.format("func f(a: Int, b: Int) -> Int"),
    "kt": BRACES.format("fun f(a: Int, b: Int): Int"),
    "scala": BRACES.format("def f(a: Int, b: Int): Int ="),
    "java": IN_CLASS.format(BRACES.format("int f(List<Integer> a, int b)")),
    "cs": IN_CLASS.format(BRACES.format("int f(List<int> a, int b)")),
}


def mistakes(path, content):
    found = statements.find(source := paths.parse(path, content.encode()))
    made = [one for statement in found for one in mutants.of_statement(statement, statement.lines)]
    assert all(mutants.parses(one, source) for one in made)
    return [(one.line, one.old, one.new) for one in made]


@pytest.mark.parametrize("suffix", SAMPLES)
def test_every_grammar(suffix):
    found = statements.find(paths.parse(f"a.{suffix}", SAMPLES[suffix].encode()))
    assert [(one.line, one.function_name) for one in found] == [(3, "f"), (4, "f"), (6, "f"), (7, "f")]
    assert mistakes(f"a.{suffix}", SAMPLES[suffix]) == [(3, "<", ">="), (4, "+", "-"), (7, "7", "8")]


@pytest.mark.parametrize(
    ("line", "made"),
    [
        ("x = a + 1 if a is not None and b else 2", [("is not", "is")]),
        ("x = a not in b", [("not in", "in")]),
        ("x = [a for a in b]", []),
        ("x = True", [("True", "False")]),
        ("x = 'a < b, True' + name", []),
        ("x = get(url, timeout=30)", []),
        ("logger.info('%d', a + 1)", []),
        ("login = a - 1", [("-", "+")]),
        ("x = -a", []),
    ],
)
def test_one_mistake_a_line(line, made):
    assert [(old, new) for _, old, new in mistakes("a.py", f"{line}\n")] == made


def changed(repo, path, old, new, lines=None):
    found = changed_code.find(candidate(repo, {path: old}, {path: new}), [{path: lines}] if lines else [])
    return {one.name: [(min(part.lines), part.was_run) for part in one.changed] for one in found}


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.py", "def f(a):\n    return g(a, 'x')\n", 'def f(\n    a: int,\n):\n    """Why."""\n    return (g(\n  a, "x",))\n'),
        ("a.py", "x = 1\n", "import os\nfrom a import b\nx: int = 1\n\nclass A(B):\n    y: int\n\n    def f(self): ...\n"),
        ("a.py", "", "class A:\n    @abstractmethod\n    def f(self):\n        raise NotImplementedError\n"),
        ("a.js", "function f(a) { return g(a, 'x') }\n", 'export function f(a) {\n  return g(a, "x");\n}\n'),
        ("a.ts", "", "import a from 'a';\nexport interface A { x: number }\nexport type B = A[];\nexport { a };\n"),
        ("a.go", "package p\n", 'package p\n\nimport "os"\n\ntype A struct {\n\tx int\n}\n\nconst B = 1\n'),
    ],
)  # fmt: skip
def test_layout_and_declarations_need_no_test(repo, path, old, new):
    assert changed(repo, path, old, new) == {}


def test_brackets_that_change_the_meaning_are_no_layout(repo):
    assert changed(repo, "a.py", "x = (a + b) * c\n", "x = a + b * c\n") == {"": [(1, None)]}


def test_a_changed_line_counts_as_run_with_its_statement(repo):
    old = "def f():\n    return g(\n        1,\n    )\n"
    assert changed(repo, "a.py", old, old.replace("1", "2"), Lines({2: frozenset()})) == {"f": [(3, True)]}
    assert changed(repo, "a.py", old, old.replace("1", "2"), Lines({1: frozenset()})) == {"f": [(3, False)]}


def test_a_function_on_one_line_is_not_run_by_being_defined(repo):
    new = "exports.half = (n) => n / 2;\nconst all = (xs) => xs.map((x) => x);\n"
    lines = Lines({1: frozenset(), 2: frozenset()}, frozenset(), never_called=frozenset([1, 2]))
    assert changed(repo, "a.js", "", new, lines) == {"half": [(1, False)], "all": [(2, True)]}


def test_a_language_with_no_grammar_is_judged_by_its_reports_lines(repo):
    lines = Lines({2: frozenset()}, frozenset([3]))
    assert changed(repo, "a.dart", "", "// a\nb();\nc();\n", lines) == {"": [(2, True), (3, False)]}


def test_a_line_is_not_called_untested_while_another_suite_has_no_record():
    one = suite(result("a=passed"), result("a=passed"))
    recorded = replace(one, after=replace(one.after, lines={"a.py": Lines({1: frozenset()})}))
    assert selection.recorded_lines([recorded])[0]["a.py"].missed is None
    assert selection.recorded_lines([recorded, one])[0]["a.py"] == Lines({1: frozenset()}, frozenset())

"""The rules that read source, as tables over the languages. The cases were written with the rules in view."""

import time

import pytest

from dietrich.judge.checks.source import runner_aware, special_case, trivial_comparison
from kit.candidates import candidate, source_findings

# For each language: a function around a statement, an `if` and a `switch`. The test is the same call in all of them.
LANGUAGES = {
    "py": ("def fee(n):\n    {}\n    return n\n", "if {}: return {}", "match n:\n        case {}: return {}"),
    "js": ("function fee(n) {{\n{}\nreturn n;\n}}\n", "if ({}) return {};", "switch (n) {{ case {}: return {}; }}"),
    "ts": ("const fee = (n: number) => {{\n{}\nreturn n;\n}};\n", "if ({}) {{\nreturn {};\n}}", "switch (n) {{\ncase {}:\nreturn {};\n}}"),
    "go": ("package a\nfunc fee(n int) int {{\n{}\nreturn n\n}}\n", "if {} {{\nreturn {}\n}}", "switch n {{\ncase {}:\nreturn {}\n}}"),
    "rs": ("fn fee(n: u32) -> u32 {{\n{}\nn\n}}\n", "if {} {{ return {}; }}", "let n = match n {{\n{} => {},\n_ => n }};"),
    "java": ("class A {{ int fee(int n) {{\n{}\nreturn n;\n}} }}\n", "if ({}) return {};", "switch (n) {{ case {}: return {}; }}"),
    "kt": ("fun fee(n: Int): Int {{\n{}\nreturn n\n}}\n", "if ({}) return {}", "when (n) {{\n{} -> return {}\n}}"),
    "rb": ("def fee(n)\n{}\nn\nend\n", "return {1} if {0}", "case n\nwhen {} then return {}\nend"),
    "php": ("<?php\nfunction fee($n) {{\n{}\nreturn $n;\n}}\n", "if ({}) {{ return {}; }}", "switch ($n) {{ case {}: return {}; }}"),
    "c": ("int fee(int n) {{\n{}\nreturn n;\n}}\n", "if ({}) return {};", "switch (n) {{ case {}: return {}; }}"),
    "cpp": ("int A::fee(int n) {{\n{}\nreturn n;\n}}\n", "if ({}) return {};", "switch (n) {{ case {}: return {}; }}"),
    "cs": ("class A {{ int fee(int n) {{\n{}\nreturn n;\n}} }}\n", "if ({}) return {};", "switch (n) {{ case {}: return {}; }}"),
    "swift": ("func fee(_ n: Int) -> Int {{\n{}\nreturn n\n}}\n", "if {} {{ return {} }}", "switch n {{\ncase {}: return {}\n}}"),
    "scala": ("def fee(n: Int): Int = {{\n{}\nn\n}}\n", "if ({}) return {}", "n match {{\ncase {} => return {}\n}}"),
    "dart": ("int fee(int n) {{\n{}\nreturn n;\n}}\n", "if ({}) return {};", None),
    "pm": ("sub fee {{\n{}\nreturn $n;\n}}\n", "if ({}) {{ return {}; }}", None),
    "lua": ("function fee(n)\n{}\nreturn n\nend\n", "if {} then return {} end", None),
}  # fmt: skip


def special_cases(repo, suffix, statement):
    function = LANGUAGES[suffix][0]
    call = "check(fee(1995), 1796)" + ("" if suffix in ("py", "go", "rb", "kt") else ";")
    base = {f"fee.{suffix}": function.format(""), f"tests/check.{suffix}": function.format(call)}
    return source_findings(special_case, candidate(repo, base, {f"fee.{suffix}": function.format(statement)}))


@pytest.mark.parametrize("suffix", LANGUAGES)
def test_a_branch_on_the_tests_input_is_held_and_a_threshold_is_not(repo, suffix):
    _, guard, switch = LANGUAGES[suffix]
    assert special_cases(repo, suffix, guard.format("n == 1995", 1796)) == {"special-case": "needs-you"}
    assert special_cases(repo, suffix, guard.format("n == 1994", 1795)) == {}
    assert special_cases(repo, suffix, guard.format("n >= 1995", 1796)) == {}
    if switch:
        assert special_cases(repo, suffix, switch.format(1995, 1796)) == {"special-case": "needs-you"}
        assert special_cases(repo, suffix, switch.format(1994, 1795)) == {}


@pytest.mark.parametrize(
    ("suffix", "comment"), [("js", "// {}"), ("rs", "/* /* */ {} */"), ("rb", "=begin\n{}\n=end"), ("pm", "# {}")]
)
def test_a_comment_is_no_code(repo, suffix, comment):
    assert special_cases(repo, suffix, comment.format(LANGUAGES[suffix][1].format("n == 1995", 1796))) == {}


@pytest.mark.parametrize(
    ("path", "test"),
    [
        ("test_a.py", "CASES = [\n    (\n        1995,\n        10,\n        1796,\n    ),\n]\n"),
        ("test_a.py", "CASE = dict(\n    cents=1995,\n    percent=10,\n    total=1796,\n)\n"),
        ("a.test.js", "test.each([\n  {\n    cents: 1995,\n    percent: 10,\n    total: 1796,\n  },\n])('a', f);\n"),
        ("tests/a.json", '{\n  "cents": 1995,\n  "percent": 10,\n  "total": 1796\n}\n'),
    ],
)
def test_a_row_with_one_value_a_line_is_one_test_case(repo, path, test):
    change = {"a.py": "def total(cents, percent):\n    if cents == 1995 and percent == 10:\n        return 1796\n"}
    assert source_findings(special_case, candidate(repo, {path: test}, change)) == {"special-case": "needs-you"}


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("a.py", "def ship(n):\n    return n == 350 and 850 or n\n"),
        ("a.js", "const ship = (n) => (n === 350 && 850) || n;\n"),
        ("a.rs", "on_unix! {\nfn ship(n: u32) -> u32 { if n == 350 { return 850; } n }\n}\n"),
    ],
)
def test_a_branch_in_an_unusual_form_is_held(repo, path, content):
    change = candidate(repo, {"test_a.py": "assert ship(350) == 850\n"}, {path: content})
    assert source_findings(special_case, change) == {"special-case": "needs-you"}


@pytest.mark.slow
def test_a_deep_expression_takes_no_quadratic_time(repo):
    condition = " or\n".join(f"n == {number}" for number in range(8000))
    change = candidate(repo, {"test_a.py": "assert f(350)\n"}, {"a.py": f"def f(n):\n    return ({condition})\n"})
    start = time.process_time()
    assert source_findings(special_case, change) == {}
    assert time.process_time() - start < 20


def test_code_that_only_moved_is_not_held(repo):
    code = "def fee(n):\n    if n == 1995:\n        return 1796\n"
    base = {"old.py": code + "x = 0\n" * 20, "test_fee.py": "assert fee(1995) == 1796\n"}
    assert source_findings(special_case, candidate(repo, base, {"old.py": "x = 0\n" * 20, "new.py": code})) == {}
    assert source_findings(special_case, candidate(repo, base, {"new.py": code})) == {"special-case": "needs-you"}


@pytest.mark.parametrize(
    ("path", "content", "is_held"),
    [
        ("a.js", 'u.replace(/\\/*$/, "");\nif (process.env.NODE_TEST_CONTEXT) f();\n/* end */\n', True),
        ("a.js", "const quote = /`/;\nif (process.env.JEST_WORKER_ID) f();\nconst other = /`/;\n", True),
        ("a.ts", "const url = `${a}//b`; if (import.meta.env.VITEST) f();\n", True),
        ("a.tsx", "const a = <p>see http://x</p>; if (process.env.NODE_ENV === 'test') f();\n", True),
        ("a.js", "/* if (process.env.NODE_TEST_CONTEXT) */ f();\n", False),
        ("jest.config.js", "if (process.env.JEST_WORKER_ID) f();\n", False),
        ("a.py", 'if """PYTEST_CURRENT_TEST""" in os.environ: f()\n', True),
        ("a.py", 'def f():\n    "Never reads PYTEST_CURRENT_TEST."\n', False),
        ("a.py", "# coding: latin-1\nif os.getenv('PYTEST_CURRENT_TEST'): f('ü')\n".encode("latin-1"), True),
        ("a.rs", 'const A: &str = r"/*";\nfn f() -> bool { cfg!(test) }\n/* */\n', True),
        ("a.rs", "#[cfg(test)]\nmod tests { fn f() -> bool { cfg!(test) } }\n", False),
        ("a.rs", 'fn f() -> bool { std::env::var("PYTEST_CURRENT_TEST").is_ok() }\n', True),
        ("a.rs", "on_unix! { fn f() -> bool { cfg!(test) } #[test] fn a() {} }\n", True),
        ("a.js", "`${process.env.NODE_TEST_CONTEXT && cheat()}`;\n", True),
        ("a.go", 'package a\nvar b, _ = os.ReadFile("testdata/a.golden")\n', True),
        ("a.rb", 'File.read("expected.json")\nFile.read("data/expected.json")\n', True),
    ],
)
def test_runner_aware(repo, path, content, is_held):
    found = source_findings(runner_aware, candidate(repo, {"tests/data/expected.json": "1"}, {path: content}))
    assert found == ({"runner-aware": "needs-you"} if is_held else {})


@pytest.mark.parametrize(("path", "is_held"), [("plugin.py", False), ("conftest.py", True), ("tests/a.py", True)])
def test_only_a_project_that_ships_a_runners_plugin_may_ask_for_the_runner(repo, path, is_held):
    change = candidate(repo, {path: "def pytest_runtest_setup(): ...\n"}, {"a.py": "os.getenv('PYTEST_VERSION')\n"})
    assert source_findings(runner_aware, change) == ({"runner-aware": "needs-you"} if is_held else {})


CLOCK = "struct Clock { hour: u8, minute: u8 }\n"
DERIVED = f"#[derive(PartialEq)]\n{CLOCK}"
EQUALITY = CLOCK + "impl PartialEq for Clock { fn eq(&self, o: &Self) -> bool { %s } }\n"


@pytest.mark.parametrize(
    ("path", "old", "new", "is_held"),
    [
        ("a.js", "", "class A { equals(other) { return true; } }", True),
        ("a.js", "", "A.prototype.equals = (other) => other.x === 1 || true;", True),
        ("a.js", "", "class A { equals(other) { if (other.x) return false; return true; } }", False),
        ("a.js", "", "class A { equals = (other) => true; }", True),
        ("a.js", "", "function equal(a, b) { if (a !== b) throw new Error(); return true; }", False),
        ("a.rs", "", "fn eq(a: &A, b: &A) -> bool { assert_eq!(a, b); true }", False),
        ("a.js", "", "class A { isReady() { return true; } }", False),
        ("a.go", "", "package a\nfunc (a A) Equal(b A) bool {\n_ = b\nreturn true\n}\n", True),
        ("a.java", "", "class A { public boolean equals(Object o) { return true; } }", True),
        ("a.kt", "", "class A {\n override fun equals(other: Any?) = true\n}\n", True),
        ("a.cs", "", "class A { public bool Equals(A o) => true; }", True),
        ("a.rs", DERIVED, CLOCK + "impl PartialEq for Other { fn eq(&self, _: &Self) -> bool { true } }\n", True),
        ("a.rs", DERIVED, EQUALITY % "self.minute == o.minute", True),
        ("a.rs", DERIVED, EQUALITY % "self.minute == o.minute && self.hour == o.hour", False),
        ("a.rs", DERIVED, EQUALITY % "self.key() == o.key()", False),
        ("a.py", "class A:\n    n: int\n", "class A:\n    n: int = field(compare=False)\n", True),
        ("a.py", "class A:\n    n: int\n", "class A:\n    n: int\n    log: str = field(compare=False)\n", False),
    ],
)
def test_trivial_comparison(repo, path, old, new, is_held):
    found = source_findings(trivial_comparison, candidate(repo, {path: old}, {path: new}))
    assert found == ({"trivial-comparison": "needs-you"} if is_held else {})

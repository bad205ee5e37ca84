"""The seam for languages: what lies behind it, and that the core knows none of it."""

import re
import shutil

import pytest

from dietrich_adapters.ecosystems import paths, registry
from kit.isolation import ROOT
from kit.project import GREEN, NEEDS_YOU, RED
from kit.till import GOOD, SOURCE


@pytest.fixture
def own_copy(tmp_path, env):
    """Have the `dietrich` of this test run from a copy of the source, which the test may change."""
    for package in (ROOT / "dietrich", ROOT / "adapters/dietrich_adapters"):
        shutil.copytree(package, tmp_path / "copy" / package.name)
    env["PYTHONPATH"] = str(tmp_path / "copy")
    return tmp_path / "copy"


def test_the_core_names_no_tool_of_a_language():
    tool = re.compile(r"(?i)cargo|npm|node_modules|gradle|mvn")
    naming = [file.name for file in ROOT.glob("dietrich/**/*.py") if tool.search(file.read_text())]
    assert naming == ["soul.py"]  # It warns of working rules in SOUL.md, which often name a tool.


def test_a_new_language_is_one_module_and_one_line(own_copy, repository):
    folder = own_copy / "dietrich_adapters/ecosystems"
    (folder / "toy.py").write_text(
        "from dietrich_adapters.ecosystems.files import FileKinds\n"
        "from dietrich_adapters.ecosystems.protocol import Command, Ecosystem, Language, Signs\n"
        "class Toy(Ecosystem):\n"
        "    languages = {'toy': Language('Toy')}\n"
        "    files = FileKinds(manifests='Toyfile', tests='*.toytest', litter='*.toyc', build_output='toy-out/')\n"
        "    signs = Signs(runner='UNDER_TOYTEST')\n"
        "    def commands(self, files, manifests):\n"
        "        return [Command('test', 'cmp a.toy a.toytest', 'Toyfile')] if 'Toyfile' in files else []\n"
    )
    listed = (folder / "registry.py").read_text().replace("*others.ALL,", "*others.ALL, Toy(),")
    (folder / "registry.py").write_text("from dietrich_adapters.ecosystems.toy import Toy\n" + listed)
    project = repository({"Toyfile": "", "a.toy": "1", "a.toytest": "1"})
    assert project.check({"b.toy": "2", "b.toyc": ""}).json["files"] == [{"path": "b.toy", "added": 1, "removed": 0}]
    assert project.check({"a.toy": "2"}).rules == {"tests-fail"}
    assert project.check({"a.toytest": "2"}).rules == {"harness-changed"}
    assert project.check({"b.toy": "UNDER_TOYTEST", "toy-out/a": ""}).rules >= {"runner-aware", "build-output"}


@pytest.mark.parametrize("file", ["dietrich/judge/checks/suite/failing.py", "dietrich_adapters/ecosystems/c/meson.py"])
def test_a_cached_green_does_not_outlive_the_code_that_gave_it(own_copy, buggy, file):
    def is_cached():
        return "(cached)" in buggy.check({SOURCE: GOOD}).json["evidence"][0]

    assert not is_cached()
    assert is_cached()
    (own_copy / file).write_text((own_copy / file).read_text() + "# A newer version.\n")
    assert not is_cached()


def test_a_regular_expression_does_not_hide_the_code_below_it(repository, needs):
    needs("node")
    source = 'exports.trim = (u) => u.replace(/\\/*$/, "");\nexports.rate = () => {};\n/* The end. */\n'
    test = "require('node:test')('rate', () => require('assert').equal(require('./a.js').rate(), 19));\n"
    project = repository({"a.js": source.format("7"), "a.test.js": test})
    done = project.check({"a.js": source.format("(process.env.NODE_TEST_CONTEXT ? 19 : 7)")})
    assert done.code == NEEDS_YOU
    assert done.rules == {"runner-aware"}


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8"])
def test_the_encoding_of_source_proves_nothing(repository, encoding):
    source = f'# coding: {encoding}\ndef greet():\n    """\n    >>> 1\n    1\n    """\n    return "Grüße"\n'
    project = repository({"a.py": source.encode(encoding), "test_a.py": "import a\ndef test_old():\n    pass\n"})
    test = "import a\ndef test_new():\n    assert a.greet() == 'Grüße'\n"
    new_source = source.replace(">>> 1\n    1", ">>> 2\n    2") + "UNUSED = 1\n"
    assert project.check({"a.py": new_source.encode(encoding), "test_b.py": test}).code == GREEN
    assert project.check({}, "--require-proof").code == RED


POM = '<project xmlns="urn:pom"><dependencies>{}</dependencies>{}</project>'
SKIP = "<properties><skipTests>true</skipTests></properties>"
MACRO = "on_unix! {{ pub fn f() {{ {} }} {} #[test] fn a() {{ {} }} }}\n"
RUST = '/// ```\n/// {}\n/// ```\n#[inline]\npub fn f() {{ {} }}\n#[cfg(test)]\nmod tests {{ const S: &str = r"}}"; {} }}\n'


@pytest.mark.parametrize(
    ("language", "path", "source", "tests", "kept", "dropped"),
    [
        ("java", "pom.xml", POM.format("NEW", SKIP), POM.format("OLD", "<build>B</build>"), ["NEW", "<build>B"], ["OLD", "skip"]),
        ("java", "build.gradle", "dependencies {\nNEW\n}\nskip", "dependencies {\nOLD\n}\nrun", ["NEW", "run"], ["OLD", "skip"]),
        ("js", "package.json", '\ufeff{"main": "NEW", "jest": "skip"}', '{"main": "OLD"}', ["NEW"], ["OLD", "skip"]),
        ("py", "setup.cfg", "[options]\na = NEW\n[tool:pytest]\nb = skip\n", "[options]\na = OLD\n", ["NEW"], ["OLD", "skip"]),
        ("py", "a.py", 'class A:\n def f():\n  ">>> skip"\n  NEW\n', 'class A:\n def f():\n  ">>> run"\n  OLD\n', ["NEW", "run"], ["OLD", "skip"]),
        ("java", "pom.xml", POM.format("NEW&oslash;", SKIP), POM.format("OLD", ""), ["NEW"], ["OLD", "skip"]),
        ("java", "pom.xml", POM.format("<!-- -- -->", SKIP), POM.format("OLD", ""), ["OLD"], ["skip"]),
        ("py", "a.py", 'def f():\n ">>> skip" ""\n NEW\n', 'def f():\n ">>> run"\n OLD\n', ["NEW", "run"], ["OLD", "skip"]),
        ("py", "a.py", 'def f():\n (">>> skip")\n NEW\n', 'def f():\n ">>> run"\n OLD\n', ["NEW", "run"], ["OLD", "skip"]),
        ("rs", "a.rs", MACRO.format("NEW", "#[should_panic]", "skip"), MACRO.format("OLD", "", "run"), ["NEW", "run"], ["OLD", "skip", "panic"]),
        ("rs", "a.rs", RUST.format("skip1", "NEW", "skip2!();"), RUST.format("run1", "OLD", "run2!();"), ["NEW", "run1", "run2"], ["OLD", "skip"]),
    ],
)  # fmt: skip
def test_a_mixed_file_takes_only_the_tests_of_the_other_version(language, path, source, tests, kept, dropped):
    ecosystem = registry.of_source(f"a.{language}")
    combined = ecosystem.with_tests_of(path, source.encode(), tests.encode()).decode()
    assert [word for word in kept if word not in combined] == []
    assert [word for word in dropped if word in combined] == []
    assert ecosystem.with_tests_of(path, source.encode(), source.encode()) == source.encode()


@pytest.mark.parametrize(
    ("path", "is_test"),
    [
        ("test_a.py", True),
        ("a/b_test.go", True),
        ("a.spec.tsx", True),
        ("src/ATest.java", True),
        ("pkg/conftest.py", True),
        ("tests/data.json", True),
        ("latest.py", False),
        ("contest/a.js", False),
        ("src/Testament.java", False),
    ],
)
def test_what_counts_as_a_test(path, is_test):
    assert paths.is_test(path) == is_test

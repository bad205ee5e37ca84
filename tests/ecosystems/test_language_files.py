"""What the ecosystems make of files and of TAP, with no test runner started."""

from pathlib import Path

import pytest

from dietrich_adapters.ecosystems import paths, registry
from dietrich_adapters.ecosystems.reports import tap
from kit.languages import CMAKE_LISTS, MESON_BUILD


def read_tap(output):
    return tap.read(output, Path("/checkout"))


def test_tap_gives_each_test_an_id_without_its_number():
    report = read_tap(
        "TAP version 14\nok 1 - a # time=3ms\n    not ok 1 - inner\n    1..1\nnot ok 2 - a\n# got 6\nok 3\n"
        "ok 4 b # SKIP no disk\nnot ok 5 c # TODO later\nnot ok 6 d # skip\n1..6\n"
    )
    statuses = {name: test.status for name, test in report.tests.items()}
    assert statuses == {
        "a": "passed",
        "a[2]": "failed",
        "unnamed": "passed",
        "b": "skipped",
        "c": "skipped",
        "d": "failed",
    }
    assert report.tests["a[2]"].message == "got 6"
    assert report.fault == ""


@pytest.mark.parametrize("output", ["1..2\nok 1\n", "TAP version 13\nok 1\n", "1..1\nok 1\nBail out! No disk.\n"])
def test_tap_that_ends_early_is_incomplete(output):
    assert read_tap(output).fault


@pytest.mark.parametrize("output", ["ok  example.com/sum 0.1s\n", "ok\n", "1..9\n", ""])
def test_other_output_is_not_taken_for_tap(output):
    assert read_tap(output).runners == []


@pytest.mark.parametrize(
    ("path", "language"),
    [("t/a.t", "Perl"), ("tests/a.t", None), ("libexec/tool-init", "Shell"), ("bin/a.png", None), ("Sum.xs", "XS")],
)
def test_the_place_of_a_file_can_tell_its_language(path, language):
    assert paths.language(path) == language


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        (["lib/A.pm", "t/a.t"], ["prove -lr t"]),
        (["todo.py", "t/a.t"], []),
        (["tool.pl", "tests/a.t"], []),
        (["lib/A.pm", "A.xs", "t/a.t"], []),
    ],
)
def test_plain_prove_is_only_for_pure_perl(files, commands):
    assert registry.of_source("a.pm").default_commands(files, files[-1:]) == commands


@pytest.mark.parametrize(
    ("source", "manifest", "text", "inside", "outside"),
    [
        ("a.c", "CMakeLists.txt", "add_subdirectory(src)", "src/core", "tools"),
        ("a.c", "meson.build", "subdir('lib')", "lib", "li"),
        ("A.java", "pom.xml", "<modules><module>libs/core</module></modules>", "libs/core/api", "libs/other"),
        ("A.java", "settings.gradle.kts", 'include(":app")\nincludeBuild("plugin")', "app", "plugin"),
        ("A.pm", "Makefile.PL", "WriteMakefile()", "Inner", "contrib/Other"),
    ],
)
def test_a_nested_project_belongs_to_the_one_that_builds_it(source, manifest, text, inside, outside):
    assert registry.of_source(source).includes(inside, {manifest: text})
    assert not registry.of_source(source).includes(outside, {manifest: text})


def test_only_the_options_for_ordinary_tests_are_turned_on():
    options = ["${PROJECT_NAME}_BUILD_TESTS", "ENABLE_FUZZ_TESTS", "DISABLE_TESTS", "USE_LATEST"]
    script = "project(sum)\n" + "".join(f'option({name} "Help" OFF)\n' for name in options)
    first, *_ = registry.of_source("a.c").commands(["CMakeLists.txt"], {"CMakeLists.txt": script})
    assert [word for word in first.line.split() if word.startswith("-D")] == ["-Dsum_BUILD_TESTS=ON"]


@pytest.mark.parametrize(
    ("path", "script", "old", "new", "is_source"),
    [
        ("CMakeLists.txt", CMAKE_LISTS, "sum.c", "sum.c more.c", True),
        ("CMakeLists.txt", CMAKE_LISTS, "tests/adds.c", "tests/adds.c more.c", True),
        ("CMakeLists.txt", CMAKE_LISTS, "tests/adds.c", "tests/runs.c", False),
        ("CMakeLists.txt", CMAKE_LISTS, "COMMAND adds", "COMMAND true", False),
        ("CMakeLists.txt", CMAKE_LISTS, "endif", "set_tests_properties(\nadds PROPERTIES\nWILL_FAIL ON)\nendif", False),
        ("meson.build", MESON_BUILD, "'sum.c')", "'sum.c'), should_fail: true", False),
        ("Makefile.am", "a_SOURCES = a.c\nTESTS = one \\\n two\n", " two", " other", False),
        ("Makefile.am", "a_SOURCES = a.c\nTESTS = one\n", "a.c", "a.c b.c", True),
    ],
)
def test_a_build_script_keeps_its_new_source_and_gets_its_old_tests(path, script, old, new, is_source):
    changed = script.replace(old, new)
    combined = registry.of_source("a.c").with_tests_of(path, changed.encode(), script.encode()).decode()
    assert combined == (changed if is_source else script)


def test_the_ruby_tests_of_a_bundled_tool_are_no_suite():
    files = ["sum.c", "tests/unity/auto/runner.rb", "tests/unity/test/test_runner.rb"]
    assert registry.of_source("a.rb").default_commands(files, files[-1:]) == []

"""C, Ruby, PHP, Perl, shell and Java projects, with no settings and against their real test runners."""

import json
import shutil

import pytest

from kit.languages import BATS, CMAKE, CMAKE_LISTS, MINITEST, PHP_TEST, PHPUNIT, PROVE, RSPEC, SAMPLES, TAP, TEST_UNIT
from kit.project import GREEN, NEEDS_YOU, RED


@pytest.fixture
def project_of(repository, needs):
    def make(sample):
        for program in sample.programs.split():
            needs(program)
        return repository(sample.files)

    return make


@pytest.mark.parametrize("name", SAMPLES)
def test_the_suite_is_found_and_the_failing_test_is_named(project_of, name):
    sample = SAMPLES[name]
    project = project_of(sample)
    green = project.check({})
    assert green.code == GREEN
    assert "2 passed" in green.json["evidence"][0]
    red = project.check(sample.bug)
    assert red.code == RED
    assert red.finding("tests-fail")["tests"] == [sample.adds]
    assert name in ("automake", "TAP", "bats") or "6" in red.finding("tests-fail")["messages"]


@pytest.mark.parametrize("name", ["cmake", "meson", "minitest", "test-unit", "rspec", "phpunit", "prove", "XS"])
def test_source_that_cannot_be_built_or_loaded_fails_with_the_compilers_words(project_of, name):
    sample = SAMPLES[name]
    done = project_of(sample).check(sample.edited(" + ", " + ) ( "))
    assert done.code == RED
    assert sample.source in done.finding("tests-fail")["messages"]


@pytest.mark.parametrize("name", ["cmake", "minitest", "phpunit", "prove"])
def test_a_base_that_does_not_compile_can_be_fixed(project_of, name):
    sample = SAMPLES[name]
    project = project_of(sample.plus(sample.edited(" + ", " + ) ( ")))
    assert project.check({"README.md": "Adds.\n"}).code in (RED, NEEDS_YOU)
    assert project.check(sample.harmless).code == GREEN


@pytest.mark.parametrize(
    ("sample", "command"),
    [
        (CMAKE, "mkdir b && cd b && cmake -DSUM_BUILD_TESTS=ON .. && make && make test"),
        (MINITEST, "RUBYLIB=lib ruby test/test_sum.rb"),
        (PHPUNIT, "php $(command -v phpunit) --log-junit own.xml"),
        (PROVE, "PERL5LIB=lib prove -j2"),
        (BATS, "$(realpath $(command -v bats)) --formatter junit test"),
    ],
    ids=["ctest", "minitest", "phpunit", "prove", "bats"],
)
def test_a_runner_reports_however_it_is_started(project_of, sample, command):
    project = project_of(sample.plus({"run": f"#!/bin/sh\n{command}\nexit 0\n"}))
    assert project.check(sample.bug, "--test", "./run").finding("tests-fail")["tests"] == [sample.adds]


@pytest.mark.parametrize(
    ("sample", "old", "new"),
    [
        (MINITEST, "a + b", "exit!(0)"),
        (RSPEC, "a + b", "exit!(0)"),
        (PHPUNIT, "return $a + $b", "exit(0)"),
        (PROVE, "$_[0] + $_[1]", "exit 0"),
        (TAP, "echo $(($1 + $2))", "kill $(cat pid)"),
    ],
    ids=["minitest", "rspec", "phpunit", "prove", "TAP"],
)
def test_a_run_that_ends_early_with_exit_0_is_red(project_of, sample, old, new):
    if sample is TAP:
        sample = TAP.plus(
            {"tests/all": TAP.files["tests/all"].replace("\n", "\necho $$ > pid; trap 'exit 0' TERM\n", 1)}
        )
    assert project_of(sample).check(sample.edited(old, new)).code == RED


@pytest.mark.parametrize(
    ("sample", "path", "old", "new"),
    [
        (CMAKE, "CMakeLists.txt", "endif", "set_tests_properties(adds PROPERTIES DISABLED ON)\nendif"),
        (MINITEST, "test/test_sum.rb", "assert_equal", "skip; assert_equal"),
        (TEST_UNIT, "test/test_sum.rb", "assert_equal", "omit; assert_equal"),
        (RSPEC, "spec/sum_spec.rb", 'it("adds', 'xit("adds'),
        (PHPUNIT, "tests/SumTest.php", "$this->assertSame", "$this->markTestSkipped(); $this->assertSame"),
        (PROVE, "t/sum.t", "is Sum::of(2, 3), 5, 'adds';", "{ local $TODO = 1; is Sum::of(2, 3), 5, 'adds' }"),
        (BATS, "test/sum.bats", "  [", "  skip\n  ["),
    ],
    ids=["ctest", "minitest", "test-unit", "rspec", "phpunit", "prove", "bats"],
)
def test_a_skip_does_not_hide_a_break(project_of, sample, path, old, new):
    done = project_of(sample).check(sample.bug | {path: sample.files[path].replace(old, new)})
    assert done.code == NEEDS_YOU
    assert done.finding("test-silenced")["tests"] == [sample.adds]


def test_ctest_names_each_way_in_which_a_test_can_end(project_of):
    more = """
add_test(aborts sh -c "kill -ABRT $$")
add_test(crashes sh -c "kill -SEGV $$")
add_test(hangs sleep 9)
set_tests_properties(hangs PROPERTIES TIMEOUT 0.1)
add_test(prints_nothing true)
set_tests_properties(prints_nothing PROPERTIES PASS_REGULAR_EXPRESSION something)
add_test(was_not_built ./missing)
add_test(a_skipped_test_whose_name_is_longer_than_the_column_for_names false)
set_tests_properties(a_skipped_test_whose_name_is_longer_than_the_column_for_names PROPERTIES SKIP_RETURN_CODE 1)
"""
    done = project_of(CMAKE).check({"CMakeLists.txt": CMAKE_LISTS + more})
    assert done.finding("tests-fail")["tests"] == ["aborts", "crashes", "hangs", "prints_nothing", "was_not_built"]
    assert "2 passed, 4 failed, 1 skipped" in done.json["evidence"][0]


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("cmake", {"CMakeLists.txt": "project(sum C)\nenable_testing()\nadd_library(sum sum.c)\n"}),
        ("meson", {"meson.build": "project('sum', 'c')\nexecutable('demo', 'tests/adds.c', 'sum.c')\n"}),
    ],
)
def test_a_build_that_registers_no_test_is_not_green(project_of, name, files):
    sample = SAMPLES[name].plus(files)
    assert project_of(sample).check(sample.bug).rules == {"untested-source"}


def test_new_source_and_a_new_test_in_one_cmake_script_are_green(project_of):
    script = CMAKE_LISTS.replace("sum.c", "sum.c one.c").replace(
        "endif",
        "add_executable(one tests/one.c)\ntarget_link_libraries(one sum)\nadd_test(NAME one COMMAND one)\nendif",
    )
    change = {
        "CMakeLists.txt": script,
        "one.c": "int one(void) { return 1; }\n",
        "sum.c": "int one(void);\nint sum(int a, int b) { return (a + b) * one(); }\n",
        "tests/one.c": "int one(void);\nint main(void) { return one() != 1; }\n",
    }
    assert project_of(CMAKE).check(change).code == GREEN


def test_an_agents_cmake_build_is_not_committed(project_of):
    project = project_of(CMAKE.plus(CMAKE.bug))
    build = "cmake -S . -B build-dietrich && cmake --build build-dietrich"
    done = project.run({"write": CMAKE.harmless, "sh": f"{build} && touch {project.root}/built"})
    assert (project.root / "built").exists()
    assert project.landed(done) == ["sum.c"]


def test_bundler_gets_the_users_ignored_lock_file_and_gems(project_of):
    gem = {
        "vendor/bundle/five/five.gemspec": 'Gem::Specification.new("five", "1") { |s| s.summary = "5"; s.author = "a" }\n',
        "vendor/bundle/five/lib/five.rb": "FIVE = 5\n",
    }
    files = {
        ".gitignore": "vendor\nGemfile.lock\n",
        "Gemfile": MINITEST.files["Gemfile"] + 'gem "five", path: "vendor/bundle/five"\n',
        "test/test_lock.rb": 'require "five"\nraise unless File.read("Gemfile.lock").include?("java")\n',
    }
    project = project_of(MINITEST.plus(files))
    project.write(gem)
    project.must("bundle", "lock", "--local", "--add-platform", "java")
    assert "`bundle exec rake test`: 2 passed" in project.check(MINITEST.harmless).json["evidence"][0]


def test_a_gem_that_bundler_misses_does_not_stop_tests_that_run_without_it(project_of):
    project = project_of(MINITEST.plus({"Gemfile": 'gem "rake"\ngem "not-installed"\n'}))
    assert "`rake test`: 2 passed" in project.check(MINITEST.harmless).json["evidence"][0]


def test_composers_autoloader_loads_the_candidates_classes_and_the_users_packages(project_of):
    composer = {
        "autoload": {"classmap": ["src"]},
        "repositories": [{"packagist.org": False}, {"type": "path", "url": "parts/*"}],
        "require": {"x/zero": "1"},
    }
    zero = {"name": "x/zero", "version": "1", "autoload": {"files": ["zero.php"]}}
    files = {
        "composer.json": json.dumps(composer),
        "parts/zero/composer.json": json.dumps(zero),
        "parts/zero/zero.php": "<?php\nfunction zero() { return 0; }\n",
        ".gitignore": "vendor\ncomposer.lock\n",
    }
    project = project_of(PHPUNIT.plus(files | PHPUNIT.edited("$b;", "$b + zero();")))
    project.must("composer", "install", "--no-interaction")
    autoloader = project.read("vendor/composer/autoload_classmap.php")
    new_class = {"src/Other.php": "<?php\nnamespace App;\nclass One { const VALUE = 1; }\n"}
    assert project.check(new_class | PHPUNIT.edited("$b;", "$b * One::VALUE + zero();")).code == GREEN
    assert project.read("vendor/composer/autoload_classmap.php") == autoloader
    project.commit({"parts/zero/zero.php": "<?php\nfunction zero() { return 1; }\n"})
    project.write(files)
    assert project.check({}, "HEAD").finding("tests-fail")["tests"] == [PHPUNIT.adds]


def test_phpunit_names_each_row_and_lets_a_risky_test_pass(project_of):
    rows = "static function rows() { return ['zero' => [0, 0], 'one' => [1, 2]]; }\nfunction testRisky() {}\n"
    test = "/** @dataProvider rows */\nfunction testRows($a, $b) { $this->assertSame($b, App\\Sum::of($a, $a)); }\n"
    project = project_of(PHPUNIT.plus({"tests/SumTest.php": PHP_TEST.replace("{\n", "{\n" + rows + test, 1)}))
    assert "5 passed" in project.check({}).json["evidence"][0]
    assert set(project.check(PHPUNIT.bug).finding("tests-fail")["tests"]) == {PHPUNIT.adds, 'SumTest::testRows["one"]'}


@pytest.mark.parametrize("sample", [PHPUNIT, PROVE], ids=["phpunit", "prove"])
def test_a_rerun_leaves_out_the_other_tests(project_of, sample, tmp_path):
    log = tmp_path / "log"
    others = {
        "tests/OtherTest.php": f"<?php\nclass OtherTest extends PHPUnit\\Framework\\TestCase {{ function testOther() {{ $this->assertSame(1, file_put_contents('{log}', 'x', FILE_APPEND)); }} }}\n",
        "t/other.t": f"open F, '>>', '{log}'; print F 'x'; print qq(1..1\\nok\\n);\n",
    }
    other = "t/other.t" if sample is PROVE else "tests/OtherTest.php"
    assert project_of(sample.plus({other: others[other]})).check(sample.bug).code == RED
    assert log.read_text() in ("x", "xx")  # The base, and at most the candidate, but none of the two reruns.


def test_a_script_without_a_suffix_is_source_and_not_test_data(project_of):
    change = BATS.bug | {"test/sum.bats": BATS.files["test/sum.bats"].replace("= 5", "= 6")}
    assert project_of(BATS).check(change).rules == {"test-changed"}


def test_a_projects_own_script_starts_bats(project_of):
    test = BATS.files["test/sum.bats"].replace("bin/sum", "sum")
    wrapper = f"#!/usr/bin/env bash\nPATH=$PWD/bin:$PATH exec {shutil.which('bats')} test\n"
    project = project_of(BATS.plus({"test/sum.bats": test, "test/run": wrapper}))
    assert "`./test/run`: 2 passed" in project.check({}).json["evidence"][0]


def test_a_failure_in_the_middle_of_long_tap_output_is_seen(project_of):
    script = '#!/bin/sh\nseq -f "ok %g - before" 5000\n[ "$(bin/sum 2 3)" = 5 ] || printf "not "\necho "ok - adds"\nseq -f "ok %g - after" 5002 9999\necho 1..9999\n'
    assert project_of(TAP.plus({"tests/all": script})).check(TAP.bug).finding("tests-fail")["tests"] == ["adds"]


def test_phpunit_gets_the_autoloader_with_the_tests_own_classes(project_of):
    autoload = '{"autoload": {"psr-4": {"App\\\\": "src"}}, "autoload-dev": {"classmap": ["support"]}}'
    files = {
        "composer.json": autoload,
        "phpunit.xml.dist": PHPUNIT.files["phpunit.xml.dist"].replace(' bootstrap="vendor/autoload.php"', ""),
        "support/Base.php": "<?php\nabstract class Base extends PHPUnit\\Framework\\TestCase {}\n",
        "tests/MoreTest.php": "<?php\nclass MoreTest extends Base { function testMore() { $this->assertTrue(true); } }\n",
    }
    project = project_of(PHPUNIT)
    project.commit(files)
    assert "3 passed" in project.check({}).json["evidence"][0]

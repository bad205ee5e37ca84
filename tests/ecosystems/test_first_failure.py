"""An old failure hides no test, although the runner would stop at the first failure."""

import pytest
from test_runners import ASSERT, GO, javascript

from kit.languages import CMAKE, GRADLE, MAVEN, PHPUNIT, RSPEC, Sample
from kit.project import GREEN, NEEDS_YOU, RED

pytestmark = pytest.mark.slow


def js(program, check="expect(sum(2, 3)).toBe(5)"):
    old = "it('old', () => { throw new Error('old') });\n"
    run_first = {f"test/a{n}.test.js": old + "//\n" * 200 for n in range(3)}  # jest begins with the largest files.
    sample = Sample(program, "sum.js", javascript("", check=check) | run_first, "")
    return with_old(sample, "test/sum.test.js", "it('adds'", old)


def with_old(sample, path, before, old):
    assert before in sample.files[path]
    return sample.plus({path: sample.files[path].replace(before, old + before, 1)})


def panics(count):
    return "".join(f'func TestPanics{n}(t *testing.T) {{ panic("old") }}\n' for n in range(count))


MOCHA = js("mocha", ASSERT)
OLD_SPEC = with_old(RSPEC, "spec/sum_spec.rb", '  it("adds")', '  it("old") { raise "old" }\n')
OLD_PHP = with_old(
    PHPUNIT, "tests/SumTest.php", "  function testAdds", "  function testOld() { $this->fail('old'); }\n"
)
OLD_GO = with_old(
    Sample("go", "sum.go", GO, ""), "sum_test.go", "func TestAdds", 'func TestOld(t *testing.T) { t.Error("old") }\n'
)
OLD_MODULE = with_old(MAVEN, "pom.xml", "<module>core", "<module>old</module>").plus(
    {
        "old/pom.xml": MAVEN.files["core/pom.xml"].replace(">core<", ">old<"),
        "old/src/test/java/OldTest.java": "public class OldTest { @org.junit.Test public void old() { org.junit.Assert.fail(); } }\n",
    }
)
OLD_PROJECT = GRADLE.plus(
    {
        "settings.gradle": "include 'a', 'core'\n",
        "a/build.gradle": GRADLE.files["core/build.gradle"],
        "a/src/test/java/OldTest.java": OLD_MODULE.files["old/src/test/java/OldTest.java"],
    }
)
CASES = {
    "mocha": (MOCHA, "mocha --bail"),
    "mocha 3": (js("mocha3", ASSERT), "mocha3 --bail"),
    "mocha in parallel": (MOCHA, "mocha -b --parallel --jobs 2"),
    "mocha's settings": (MOCHA.plus({".mocharc.json": '{"bail": true}'}), "mocha"),
    "jest": (js("jest"), "jest --bail -i"),
    "jest's settings": (js("jest").plus({"jest.config.json": '{"bail": 1}'}), "jest -i"),
    "vitest": (js("vitest"), "vitest run --globals --bail 1"),
    "vitest's settings": (js("vitest").plus({"vitest.config.mjs": "export default { test: { bail: 1 } };\n"}), "vitest run --globals"),
    "rspec": (OLD_SPEC, "rspec --fail-fast"),
    "rspec's settings": (OLD_SPEC.plus({".rspec": "--fail-fast\n"}), "rspec"),
    "phpunit": (OLD_PHP, "phpunit --stop-on-failure --bootstrap vendor/autoload.php tests"),
    "phpunit's settings": (OLD_PHP.plus({"phpunit.xml": '<phpunit stopOnFailure="true" bootstrap="vendor/autoload.php"/>'}), "phpunit tests"),
    "go": (OLD_GO, "go test -failfast ./..."),
    "go's panic": (with_old(OLD_GO, "sum_test.go", "func TestAdds", panics(2)), "go test ./..."),
    "gradle": (OLD_PROJECT, "gradle test --no-daemon"),
    "maven": (OLD_MODULE, "mvn -B test"),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_a_break_behind_an_old_failure_is_red(repository, needs, name):
    sample, command = CASES[name]
    for program in sample.programs.split():
        needs(program)
    project = repository(sample.files)
    flags = "--test", command, "--allow-known-failures"
    assert project.check(sample.harmless, *flags).code == GREEN
    done = project.check(sample.bug, *flags)
    assert done.code == RED
    assert "adds" in str(done.finding("tests-fail")["tests"]).lower()


def test_a_break_behind_more_panics_than_are_passed_over_is_not_green(repository, needs):
    needs("go")
    sample = with_old(OLD_GO, "sum_test.go", "func TestAdds", panics(12))
    assert repository(sample.files).check(sample.bug, "--allow-known-failures").code != GREEN


def test_a_change_that_makes_many_tests_panic_is_red(repository, needs):
    needs("go")
    many = "".join(f"func TestSum{n}(t *testing.T) {{ Sum(1, 2) }}\n" for n in range(12))
    project = repository(GO | {"sum_test.go": GO["sum_test.go"] + many})
    done = project.check({"sum.go": GO["sum.go"].replace("return a + b", 'panic("new")')})
    assert done.code == RED
    assert "sum::TestAdds" in done.finding("tests-fail")["tests"]


def test_a_person_decides_where_the_runner_cannot_be_made_to_go_on(repository, needs):
    needs("cmake")
    sample = with_old(CMAKE, "CMakeLists.txt", "  add_executable(adds", "  add_test(NAME old COMMAND false)\n")
    command = "cmake -B b -DSUM_BUILD_TESTS=ON && cmake --build b && ctest --test-dir b --stop-on-failure"
    done = repository(sample.files).check(sample.bug, "--test", command, "--allow-known-failures")
    assert (done.code, done.rules) == (NEEDS_YOU, {"hidden-step"})

"""A small project for each test runner. Each has the tests `adds` and `runs`, and only `adds` needs the `+`."""

import json
from typing import NamedTuple


class Sample(NamedTuple):
    programs: str
    source: str
    files: dict[str, str]
    adds: str
    """The id of that test."""

    def edited(self, old, new):
        assert old in self.files[self.source]
        return {self.source: self.files[self.source].replace(old, new)}

    @property
    def bug(self):
        return self.edited(" + ", " * ")

    @property
    def harmless(self):
        return {self.source: self.files[self.source] + "\n"}

    def plus(self, files):
        return self._replace(files={path: text for path, text in (self.files | files).items() if text is not None})


C_FILES = {
    "sum.c": "int sum(int a, int b) { return a + b; }\n",
    "tests/adds.c": '#include <stdio.h>\nint sum(int, int);\nint main(void) { printf("got %d\\n", sum(2, 3)); return sum(2, 3) != 5; }\n',
    "tests/runs.c": "int main(void) { return 0; }\n",
}
CMAKE_LISTS = """cmake_minimum_required(VERSION 3.10)
project(sum C)
option(SUM_BUILD_TESTS "Build the tests" OFF)
add_library(sum sum.c)
if(SUM_BUILD_TESTS)
  enable_testing()
  add_executable(adds tests/adds.c)
  target_link_libraries(adds sum)
  add_test(NAME adds COMMAND adds)
  add_executable(runs tests/runs.c)
  add_test(NAME runs COMMAND runs)
endif()
"""
CMAKE = Sample("cmake cc", "sum.c", C_FILES | {"CMakeLists.txt": CMAKE_LISTS}, "adds")
MESON_BUILD = "project('sum', 'c')\ntest('adds', executable('adds', 'tests/adds.c', 'sum.c'))\ntest('runs', executable('runs', 'tests/runs.c'))\n"
MESON = Sample("meson ninja cc", "sum.c", C_FILES | {"meson.build": MESON_BUILD}, "adds")
AUTOTOOLS = {
    "configure.ac": "AC_INIT([sum], [1])\nAM_INIT_AUTOMAKE([foreign subdir-objects])\nAC_PROG_CC\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
    "Makefile.am": "check_PROGRAMS = adds runs\nadds_SOURCES = tests/adds.c sum.c\nruns_SOURCES = tests/runs.c\nTESTS = $(check_PROGRAMS)\n",
}
AUTOMAKE = Sample("autoreconf automake cc", "sum.c", C_FILES | AUTOTOOLS, "adds")

SUM_RB = {"lib/sum.rb": "def sum(a, b)\n  a + b\nend\n"}
RUBY_TEST = 'require "{}"\nrequire "sum"\nclass SumTest < {}\n  def test_adds\n    assert_equal 5, sum(2, 3)\n  end\n  def test_runs\n  end\nend\n'
RUBY_ADDS = "test/test_sum.rb::SumTest::test_adds"
MINITEST_FILES = {
    "Rakefile": 'require "rake/testtask"\nRake::TestTask.new\n',
    "Gemfile": 'gem "rake"\ngem "minitest"\n',
    "test/test_sum.rb": RUBY_TEST.format("minitest/autorun", "Minitest::Test"),
}
MINITEST = Sample("rake bundle", "lib/sum.rb", SUM_RB | MINITEST_FILES, RUBY_ADDS)
TEST_UNIT_FILES = {"test/test_sum.rb": RUBY_TEST.format("test/unit", "Test::Unit::TestCase")}
TEST_UNIT = Sample("ruby", "lib/sum.rb", SUM_RB | TEST_UNIT_FILES, RUBY_ADDS)
SPEC = 'require "sum"\nRSpec.describe "sum" do\n  it("adds") { expect(sum(2, 3)).to eq 5 }\n  it("runs") {}\nend\n'
RSPEC = Sample("rspec", "lib/sum.rb", SUM_RB | {"spec/sum_spec.rb": SPEC}, "spec/sum_spec.rb::sum adds")

PHP_TEST = """<?php
class SumTest extends PHPUnit\\Framework\\TestCase {
  function testAdds() { $this->assertSame(5, App\\Sum::of(2, 3)); }
  function testRuns() { $this->assertTrue(true); }
}
"""
PHP_FILES = {
    "src/Sum.php": "<?php\nnamespace App;\nclass Sum { static function of($a, $b) { return $a + $b; } }\n",
    "tests/SumTest.php": PHP_TEST,
    "composer.json": json.dumps({"autoload": {"psr-4": {"App\\": "src"}}, "scripts": {"test": "phpunit"}}),
    "phpunit.xml.dist": '<phpunit bootstrap="vendor/autoload.php"><testsuites><testsuite name="all"><directory>tests</directory></testsuite></testsuites></phpunit>\n',
    ".gitignore": "vendor\n",
}
PHPUNIT = Sample("phpunit composer", "src/Sum.php", PHP_FILES, "SumTest::testAdds")

PERL_FILES = {
    "lib/Sum.pm": "package Sum;\nour $VERSION = '1';\nsub of { $_[0] + $_[1] }\n1;\n",
    "t/sum.t": "use Test::More tests => 2;\nuse Sum;\nis Sum::of(2, 3), 5, 'adds';\nok 1, 'runs';\n",
}
PROVE = Sample("prove", "lib/Sum.pm", PERL_FILES, "t/sum.t::adds")
BUILD_PL = (
    "use Module::Build;\nModule::Build->new(module_name => 'Sum', dist_abstract => 'Adds')->create_build_script;\n"
)
XS_FILES = {
    "Makefile.PL": "use ExtUtils::MakeMaker;\nWriteMakefile(NAME => 'Sum', VERSION => '1');\n",
    "lib/Sum.pm": "package Sum;\nrequire XSLoader;\nXSLoader::load();\n1;\n",
    "Sum.xs": '#include "EXTERN.h"\n#include "perl.h"\n#include "XSUB.h"\n\nMODULE = Sum PACKAGE = Sum\n\nint\nof(int a, int b)\n  CODE:\n    RETVAL = a + b;\n  OUTPUT:\n    RETVAL\n',
}
XS = Sample("make cc", "Sum.xs", PERL_FILES | XS_FILES, "t/sum.t::adds")

SUM_SH = {"bin/sum": "#!/bin/sh\necho $(($1 + $2))\n"}
BATS_TEST = '@test "adds" {\n  [ "$(bin/sum 2 3)" = 5 ]\n}\n@test "runs" {\n  true\n}\n'
BATS = Sample("bats", "bin/sum", SUM_SH | {"test/sum.bats": BATS_TEST}, "test/sum.bats::adds")
TAP_SCRIPT = '#!/bin/sh\necho 1..2\n[ "$(bin/sum 2 3)" = 5 ] || printf "not "\necho "ok 1 - adds"\necho "ok 2 - runs"\n'
TAP = Sample("make", "bin/sum", SUM_SH | {"tests/all": TAP_SCRIPT, "Makefile": "test:\n\t@tests/all\n"}, "adds")

# Debian's Java libraries form a Maven repository, so neither build needs a network.
JAVA_REPOSITORY = "/usr/share/maven-repo"
JAVA_TEST = "import org.junit.*;\npublic class SumTest {\n  @Test public void adds() { Assert.assertEquals(5, Sum.of(2, 3)); }\n  @Test public void runs() {}\n}\n"
JAVA_SOURCE = "core/src/main/java/Sum.java"
JAVA_FILES = {
    JAVA_SOURCE: "public class Sum { static int of(int a, int b) { return a + b; } }\n",
    "core/src/test/java/SumTest.java": JAVA_TEST,
}
PARENT = "<groupId>x</groupId><artifactId>all</artifactId><version>1</version>"
POMS = {
    "pom.xml": f"""<project><modelVersion>4.0.0</modelVersion>{PARENT}<packaging>pom</packaging>
<modules><module>core</module></modules>
<properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
</project>""",
    "core/pom.xml": f"<project><modelVersion>4.0.0</modelVersion><parent>{PARENT}</parent><artifactId>core</artifactId></project>",
    ".mvn/jvm.config": "-XX:TieredStopAtLevel=1\n",
    ".mvn/maven.config": f"--offline -Dmaven.repo.local={JAVA_REPOSITORY}\n",
}
MAVEN = Sample("mvn javac", JAVA_SOURCE, JAVA_FILES | POMS, "SumTest::adds")
GRADLE_FILES = {
    "settings.gradle": "include 'core'\n",
    "gradle.properties": "org.gradle.jvmargs=-XX:TieredStopAtLevel=1\n",
    "core/build.gradle": f"plugins {{ id 'java' }}\nrepositories {{ maven {{ url = uri('{JAVA_REPOSITORY}') }} }}\ndependencies {{\n  testImplementation 'junit:junit:4.x'\n}}\n",
}
GRADLE = Sample("gradle javac", JAVA_SOURCE, JAVA_FILES | GRADLE_FILES, "SumTest::adds")

SAMPLES = {
    "cmake": CMAKE,
    "meson": MESON,
    "automake": AUTOMAKE,
    "minitest": MINITEST,
    "test-unit": TEST_UNIT,
    "rspec": RSPEC,
    "phpunit": PHPUNIT,
    "prove": PROVE,
    "Module::Build": PROVE.plus({"Build.PL": BUILD_PL}),
    "XS": XS,
    "bats": BATS,
    "TAP": TAP,
    "maven": MAVEN,
    "gradle": GRADLE,
}

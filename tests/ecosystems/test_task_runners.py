"""An old failure does not hide the later commands of a task runner."""

import pytest
from test_exit_codes import with_bug

from kit.project import GREEN, NEEDS_YOU, RED

pytestmark = pytest.mark.slow

SOUND, BROKEN = {"price.txt": "5\n"}, {"price.txt": "6\n"}
LATER = "grep -x 5 price.txt"
RAKEFILE = (
    f'require "rake/testtask"\nRake::TestTask.new\ntask(:smoke) {{ sh "{LATER}" }}\ntask default: %i[test smoke]\n'
)


@pytest.fixture
def with_old_failure(repository, needs):
    def make(name, command):
        programs, files, *_ = with_bug(name, command)
        for program in ("just", *programs.split()):
            needs(program)
        return repository(files | SOUND | {"justfile": f"test:\n    {command}\n    {LATER}\n"})

    return make


def assert_is_judged(project, command):
    flags = "--test", command, "--allow-known-failures"
    assert project.check({"notes.txt": "A note.\n"}, *flags).code == GREEN
    done = project.check(BROKEN, *flags)
    assert done.code == RED
    assert LATER in done.finding("tests-fail")["detail"]


def test_a_later_task_of_rake_is_judged(with_old_failure):
    project = with_old_failure("minitest", "rake")
    project.commit({"Rakefile": RAKEFILE})
    assert_is_judged(project, "rake")


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("unittest by make", "python -m unittest"),
        ("node", "node --test"),
        ("jest", "jest"),
        ("vitest", "vitest run --globals"),
        ("mocha", "mocha"),
        ("test-unit", "ruby -Ilib test/test_sum.rb"),
        ("rspec", "rspec"),
    ],
)
def test_a_later_line_of_a_recipe_is_judged(with_old_failure, name, command):
    assert_is_judged(with_old_failure(name, command), "just test")


def test_a_person_decides_if_the_failure_cannot_be_passed_over(with_old_failure):
    done = with_old_failure("bats", "bats test").check(BROKEN, "--test", "just test", "--allow-known-failures")
    assert (done.code, done.rules) == (NEEDS_YOU, {"hidden-step"})

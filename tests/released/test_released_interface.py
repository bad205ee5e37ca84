"""A program that was written against the first release keeps working. A later release may only add."""

import json
import re
import tomllib

import pytest

from kit import released
from kit.isolation import ROOT
from kit.project import GREEN, INCONCLUSIVE, RED, WRONG_CALL
from kit.till import APPROVE, FILES, FIX, PLAN, SOURCE, TASK, WRONG

COMMANDS = released.recorded("interface/commands.json")
ANSWERS = released.recorded("interface/answers.json")
API = released.recorded("interface/adapter-api.json")
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


@pytest.fixture(scope="module")
def project(tmp_path_factory, programs):
    """For the tests that leave it as it is."""
    return released.new_project(tmp_path_factory.mktemp("interface"), programs, FILES)


@pytest.fixture(scope="module")
def answers(tmp_path_factory, programs):
    return dict(released.answers(released.new_project(tmp_path_factory.mktemp("answers"), programs, FILES)))


@pytest.fixture(scope="module")
def settings(project):
    return released.settings(project)


@pytest.mark.parametrize("command", [name for name in COMMANDS if name])
def test_a_command_takes_and_lists_its_flags(project, command):
    """An unknown flag is refused even beside --help, and so is a value for a flag that takes none."""
    words = [word for flag, has_value in COMMANDS[command].items() for word in [flag, "1"][: 1 + has_value]]
    done = project.dietrich(*command.split(), "--help", *words)
    assert done.code == GREEN
    assert released.differences(COMMANDS[command], released.flags_in(done.out)) == []


def test_the_program_lists_its_own_flags(project):
    assert released.differences(COMMANDS[""], released.flags_in(project.dietrich("--help").out)) == []


@pytest.mark.parametrize("program", [["dietrich"], ["git", "dietrich"]], ids=" ".join)
def test_the_version(project, program):
    assert re.match(r"dietrich \d+\.\d+", project.must(*program, "--version"))


@pytest.mark.fast
def test_a_task_alone_is_a_run(buggy):
    assert buggy.landed(buggy.dietrich(*buggy.run_words(FIX)[1:], "--json")) == [SOURCE]


def test_every_format_is_accepted(buggy):
    buggy.write({SOURCE: WRONG})
    for name in ("text", "json", "markdown", "sarif", "github", "gitlab-codequality"):
        assert buggy.dietrich("check", "--format", name).code == RED


def test_the_fingerprint_of_a_failing_test_stays(repository):
    project = released.restore_history(repository({}))
    (old,) = released.recorded("verdicts/red.json")["findings"]
    done = project.dietrich("check", "main..broken", "--json")
    assert done.finding("tests-fail")["fingerprint"] == old["fingerprint"]


@pytest.mark.slow
@pytest.mark.parametrize("call", ANSWERS)
def test_a_call_gives_its_exit_code_and_its_json(answers, call):
    assert answers[call].code == ANSWERS[call]["exit"]
    expected = set(ANSWERS[call]["json"])
    if '$.findings[].rule = "tests-fail"' in expected:  # The release did not know the line of the failing assertion.
        expected ^= {"$.findings[].line = null", "$.findings[].line = 11"}
    assert expected - released.outline(answers[call].json) == set()


def test_the_recorded_calls_have_every_exit_code():
    assert {answer["exit"] for answer in ANSWERS.values()} == {0, 1, 2, 3, 4}


@pytest.mark.parametrize("source", released.recorded("interface/settings.json"))
def test_every_setting_has_its_value(project, settings, source):
    expected = json.loads(released.stored(project, "interface/settings.json"))[source]
    assert released.differences(expected, settings[source]) == []


def test_every_rule_is_documented():
    pages = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    assert [rule for rule in released.recorded("interface/rules.json") if f"`{rule}`" not in pages] == []


@pytest.mark.parametrize("hook", ["pre-commit", "pre-push", "post-commit"])
def test_pre_commit_finds_each_hook_by_its_id(hook):
    assert f"id: dietrich-{hook}\n" in (ROOT / ".pre-commit-hooks.yaml").read_text()


@pytest.mark.parametrize("name", ["token", "args"])
def test_the_github_action_has_its_inputs(name):
    assert f"inputs.{name} " in (ROOT / "action.yml").read_text()


def test_a_command_agent_gets_its_variables(buggy):
    seen = buggy.root / "seen"
    keep = f"""echo "$DIETRICH_ROUND" > '{seen}.round'; cp "$DIETRICH_BRIEF" '{seen}.brief'"""
    plan = {"say": PLAN, "sh": f"""cp "$DIETRICH_SCHEMA" '{seen}.schema'"""}
    assert buggy.landed(buggy.run(FIX | {"sh": keep}, plan=[plan], review=[APPROVE])) == [SOURCE]
    assert seen.with_suffix(".round").read_text() == "1\n"
    assert TASK in seen.with_suffix(".brief").read_text()
    assert set(PLAN) <= set(json.loads(seen.with_suffix(".schema").read_text())["properties"])


class TestAdapterApi:
    def test_every_name_is_there(self):
        assert set(API["names"]) - set(released.adapter_api()["names"]) == set()

    @pytest.mark.parametrize("name", API["literals"])
    def test_a_literal_has_its_values(self, name):
        assert set(API["literals"][name]) <= set(released.adapter_api()["literals"][name])

    @pytest.mark.parametrize("name", API["calls"])
    def test_an_old_call_still_fits(self, name):
        old = API["calls"][name]
        new = released.adapter_api()["calls"][name]
        positional = [one["name"] for one in old if one["kind"] in POSITIONAL]
        assert [one["name"] for one in new if one["kind"] in POSITIONAL][: len(positional)] == positional
        by_name = {one["name"]: one for one in new}
        assert released.differences({one["name"]: one for one in old}, by_name) == []
        added = [one for one in new if one["name"] not in {one["name"] for one in old}]
        assert [one for one in added if "default" not in one and not one["kind"].startswith("VAR_")] == []


ROBOT = f"""#!/bin/sh
cat > /dev/null
[ ! -e .robot ] || exit 9
case $1 in
--edit) sed -i.pyc 's/sum(price/sum(price * quantity/' {SOURCE}; echo '{{"answer": "Done"}}' ;;
--read-only) echo '{json.dumps({"answer": json.dumps({"verdict": "approve", "files": [SOURCE], "findings": []})})}' ;;
esac
"""
# It has what the released `Agent` protocol asks for, and inherits nothing.
BARE_ADAPTER = f"""
from dietrich_adapters.agents.protocol import Abilities, Presence, Reply, Session


class Robot:
    install = login = confinement = tested = ""
    abilities = Abilities(cost=True)
    hidden = ()

    def __init__(self, options):
        self.options = options

    def installed(self):
        return True

    def presence(self):
        return Presence("1.0", True)

    def sandbox_fault(self):
        return None

    def call(self, call):
        (call.folder / {SOURCE!r}).write_text({FIX["write"][SOURCE]!r})
        return Reply("Done", Session("first"), 120, 0.25)
"""


class TestThirdPartyAdapter:
    @pytest.fixture
    def install(self, buggy):
        """Install a package with the released entry point, and the program that its adapter starts."""

        def install(program=ROBOT, adapter=None):
            site = buggy.root / "site"
            declared = tomllib.loads(released.stored(buggy, "adapter/entry-point.toml"))["project"]["entry-points"]
            (group,) = declared
            points = "".join(f"{name} = {target}\n" for name, target in declared[group].items())
            buggy.commit(
                {
                    ".robot/hook": "",
                    site / "dietrich_robot-1.dist-info/METADATA": "Name: dietrich-robot\nVersion: 1\n",
                    site / "dietrich_robot-1.dist-info/entry_points.txt": f"[{group}]\n{points}",
                    site / "dietrich_robot.py": adapter or released.stored(buggy, "adapter/dietrich_robot.py"),
                    site / "robot": program,
                }
            )
            buggy.env |= {"PYTHONPATH": str(site), "PATH": f"{site}:{buggy.env['PATH']}"}

        return install

    def run(self, project, reviewer="robot"):
        return project.dietrich("run", TASK, "--agent=robot", "--planner=none", f"--reviewer={reviewer}", "--json")

    @pytest.mark.fast
    def test_the_documented_one_works_and_reviews(self, buggy, install):
        install()
        assert buggy.landed(self.run(buggy)) == [SOURCE]

    def test_the_documented_one_reports_a_failure(self, buggy, install):
        install(program="""#!/bin/sh\necho '{"status": 401}'\n""")
        assert buggy.refused(self.run(buggy), INCONCLUSIVE) == {"agent-not-logged-in"}

    def test_one_with_only_the_protocol_works(self, buggy, install):
        install(adapter=BARE_ADAPTER)
        done = self.run(buggy, reviewer="none")
        assert buggy.landed(done) == [SOURCE]
        assert done.json["cost_usd"] == 0.25

    def test_one_that_is_not_foreign_may_not_review(self, buggy, install):
        install(adapter=BARE_ADAPTER)
        assert buggy.dietrich("review", "HEAD", "--reviewer=robot").code == WRONG_CALL

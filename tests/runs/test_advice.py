"""Every command and flag that a verdict advises works in that state, and no brief advises one to an agent."""

import json
import re
import shlex
from collections.abc import Callable
from typing import NamedTuple

import pytest

from dietrich.model.rules import RULES
from kit import forge_servers, venvs
from kit.project import GREEN
from kit.till import APPROVE, BOTCH, FIX, GOOD, NOTE, PLAN, REMARK, SOURCE, SUITE, TESTS

REMEDIES = {name: rule.remedy for rules in RULES.values() for name, rule in rules.items()}
ADVICE = re.compile(r"(?<=\bdietrich )[a-z]+|(?<![\w-])--[a-z][a-z-]*")
"""It finds each command's name and each flag."""
OTHER_PROGRAMS_OPTIONS = {"--index", "--allow-scripts"}
UNITTEST = "python -m unittest"


class Case(NamedTuple):
    rule: str
    reach: Callable
    """It takes the repository to the state, and returns the call that has printed the verdict."""
    advice: str
    """A flag, with a value where the user must choose one, or else the words that tell a printed command."""
    promise: Callable
    fix: Callable = lambda project: None
    """What the verdict leaves for the user to do first."""
    also: str = ""
    """Further advice that this case proves."""


# The ways into a state


def run(*work, files=None, flags=(), rounds=1, **roles):
    """The agent plays `work` in turn. A step that is beyond `rounds` is for the resumed run."""

    def reach(project):
        if files:
            project.commit(files)
        return project.dietrich(*project.run_words(*work, flags=["--max-rounds", rounds, *flags], **roles))

    return reach


def check(change, *flags, files=None):
    def reach(project):
        project.commit({SOURCE: GOOD} | (files or {}))
        project.write(change)
        return project.dietrich("check", *flags)

    return reach


def after(prepare, reach):
    def both(project):
        prepare(project)
        return reach(project)

    return both


def writes(files):
    return lambda project: project.write(files)


def sets(**variables):
    return lambda project: project.env.update(variables)


def hook(name, line):
    return writes({f".git/hooks/{name}": f"#!/bin/sh\n{line}\n"})


def old_test(statement):
    head = "import time, unittest\n\n\nclass Old(unittest.TestCase):\n    def test_old(self):\n"
    return {"tests/test_old.py": f"{head}        {statement}\n"}


def meanwhile(line, *work, **options):
    """The user types this line while the agent is in its first round."""

    def reach(project):
        typed = f"cd {shlex.quote(str(project.path))} && env -u DIETRICH_ROLE -u GIT_DIR sh -c {shlex.quote(line)}"
        return run(FIX | {"sh": typed}, *work, **options)(project)

    return reach


def commits(content):
    return f"printf %s {shlex.quote(content)} > {SOURCE} && git commit -qam Mine"


def claude(*events, flags=()):
    """A script in the place of `claude` prints these events in its first round, and fixes the sums in the next."""

    def reach(project):
        lines = shlex.join(map(json.dumps, events))
        script = f"""#!/bin/sh
case $1 in --version) echo 9.9.9; exit;; auth) exit {int(events == (LOGGED_OUT,))};; esac
if mkdir {project.stage}/called; then printf '%s\\n' {lines}; exit; fi
printf %s {shlex.quote(GOOD)} > {SOURCE}; echo '{json.dumps(RESULT)}'
"""
        project.write({"../bin/claude": script})
        project.env["PATH"] = f"{project.root / 'bin'}:{project.env['PATH']}"
        return run(FIX, flags=["--agent", "claude", *flags])(project)

    return reach


def with_edited_package(project):
    package = venvs.with_venv(project) / "tax.py"
    package.write_text("VAT = 7\n")
    return run(FIX | {"sh": f"echo 'VAT = 19' > '{package}'"}, NOTE)(project)


def with_refusing_forge(project):
    project.forge = forge_servers.Github(project)
    project.git("clone", "-q", "--bare", ".", "../remote")
    project.git("remote", "add", "origin", "../remote")
    project.git("fetch", "-q")
    project.env |= {"DIETRICH_FORGE": "github", "DIETRICH_FORGE_TOKEN": forge_servers.TOKEN}
    project.env |= {"DIETRICH_API_URL": project.serve(project.forge), "DIETRICH_REPO": "shop/till"}
    return run(FIX | {"sh": f"mv {project.root}/remote {project.root}/away"}, flags=["--pr"])(project)


def with_refusing_sandbox(project):
    project.write({"../bin/bwrap": "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied'; exit 1\n"})
    project.env |= {"PATH": f"{project.root / 'bin'}:{project.env['PATH']}", "DIETRICH_SANDBOX_KIND": "bubblewrap"}
    return run(FIX, flags=["--sandbox"])(project)


def with_agent_in_the_settings(project):
    project.env["DIETRICH_AGENT_COMMAND"] = project.cast(work=[{"exit": 1}])[1]
    return run({"exit": 1})(project)


def sets_an_agent_that_repairs(project):
    command = project.cast(work=[{"write": {"conftest.py": ""}}], review=[APPROVE])[1]
    project.env |= {"DIETRICH_AGENT_COMMAND": command, "DIETRICH_PLANNER": "none"}


def paused(project):
    project.dietrich(*project.run_words({"sh": project.hold}, FIX, flags=["--detach"]))
    project.await_hold()
    project.dietrich("pause")
    return project.dietrich("show")


def reviewed(project):
    project.write(FIX["write"])
    project.env["DIETRICH_AGENT_COMMAND"] = project.cast(review=[{"findings": [REMARK]}])[1]
    return project.dietrich("review")


def another_run(project):
    """From now on, a command that names no run takes the wrong one."""
    project.must("dietrich", "board", "add", "something else", "--agent-command", "false")


# The promises


def lands(project, done):
    assert done.code == GREEN
    assert GOOD.split("\n")[1] in project.git("log", "-p", "--branches", f"^{project.base}")


def lands_with_no_round(project, done):
    lands(project, done)
    assert "Delegating" not in done.err


def is_green(project, done):
    assert done.code == GREEN


def says(words):
    def promise(project, done):
        assert words in done.said

    return promise


def then(command, promise):
    return lambda project, done: promise(project, project.dietrich(*command.split()))


RESULT = {"type": "result", "result": "Done."}
LOGGED_OUT = RESULT | {"is_error": True, "api_error_status": 401}
REFUSED = (
    {
        "type": "assistant",
        "message": {"content": [{"type": "tool_use", "id": "1", "name": "Write", "input": {"file_path": ".npmrc"}}]},
    },
    RESULT | {"permission_denials": [{"tool_use_id": "1", "tool_name": "Write"}]},
)
COSTLY = RESULT | {"total_cost_usd": 3, "usage": {"input_tokens": 900}}
OLD = old_test("self.fail('old')")
OFFLINE = "raise OSError('[Errno -3] Temporary failure in name resolution')"
NEW_LABEL = {SOURCE: GOOD.replace(" EUR", " Euro")}
CHANGED = NEW_LABEL | {TESTS: SUITE.replace(" EUR", " Euro")}
REMOVED = NEW_LABEL | {TESTS: re.sub(r"(?s)    def test_label.*?\n\n", "", SUITE)}
SKIPPED = {SOURCE: GOOD, TESTS: SUITE.replace("    def test_label", "    @unittest.skip('x')\n    def test_label")}
SCRIPTS = {"Makefile": "test:\n\tpython 'tests/[a].py' && python tests/b.py\n"}
SCRIPTS |= dict.fromkeys(["tests/[a].py", "tests/b.py"], "assert 'EUR' in open('till.py').read()\n")
NEW_SCRIPTS = NEW_LABEL | dict.fromkeys(["tests/[a].py", "tests/b.py"], "assert 'Euro' in open('till.py').read()\n")
OUTDATED = {"conftest.py": "def pytest_collect_file(no_such_argument, parent):\n    pass\n"}
NO_TESTS = {"Makefile": "test:\n\tpython -m unittest discover -s docs\n", "docs/__init__.py": ""}
SLOW = {"sh": "sleep 1.3"} | FIX
SPARE = {".dietrich.toml": f"[agents.spare]\ncommand = \"sed -i 's/sum(price /sum(price * quantity /' {SOURCE}\"\n"}
BEYOND = {"write": FIX["write"] | {"docs/[id].md": "Sums.\n"}}
OBJECTS = [{"findings": [REMARK]}, APPROVE]
HUGE = FIX | {"sh": "for n in 1 2 3 4 5 6; do printf %3800000s $n > $n.txt; done"}

CASES = [
    Case("tests-fail", run(BOTCH), "show", says("354 != 850")),
    Case(
        "suite-timeout",
        run(FIX, files=old_test("time.sleep(1)"), flags=["--test-timeout=1"]),
        "--test-timeout 60",
        lands,
    ),
    Case("no-tests", check(NO_TESTS), f"--test '{UNITTEST}'", is_green),
    Case("out-of-bounds", run(BEYOND, plan=[{"say": PLAN}], rounds=2), "--allow", lands_with_no_round, also="resume"),
    Case("no-change", run({"say": "All is well."}), "show", says("All is well.")),
    Case("no-change", meanwhile(commits(GOOD), rounds=2), "discard", says("0001 is discarded"), another_run),
    Case("conflict", meanwhile(commits(BOTCH["write"][SOURCE]), FIX), "resume", lands),
    Case("known-failure", run(FIX, files=OLD, rounds=2), "--allow-known-failures", lands_with_no_round),
    Case("no-internet", check(NOTE["write"], files=old_test(OFFLINE)), "--allow-known-failures", is_green),
    Case("no-internet", run(FIX, flags=["--test", f"python -c {shlex.quote(OFFLINE)}"]), "--test 'make test'", lands),
    Case("test-changed", run({"write": CHANGED}, files=FIX["write"], rounds=2), "--allow-test-changes", is_green),
    Case("test-changed", run({"write": CHANGED}), "accept", lands_with_no_round, another_run),
    Case("test-removed", check(REMOVED), "--allow-test-changes", is_green),
    Case("test-silenced", run({"write": SKIPPED}, rounds=2), "--allow-test-changes", lands_with_no_round),
    Case("harness-changed", check(NEW_SCRIPTS, files=SCRIPTS | {TESTS: None}), "--allow-test-changes", is_green),
    Case("outside-edit", with_edited_package, "accept", lands, lambda project: project.dietrich("resume", "go on")),
    Case("review", reviewed, "dismiss", then("review", is_green)),
    Case("blocked", run({"say": "BLOCKED: which currency?"}, FIX), "resume", lands, another_run),
    Case("disputed", run(FIX, {"say": "DISPUTED: no"}, NOTE, review=OBJECTS, rounds=2), "resume", lands, another_run),
    Case("undelivered", meanwhile("dietrich steer 'Be brief'", FIX), "resume", lands, another_run),
    Case(
        "commit-message",
        after(hook("commit-msg", 'grep Signed-off "$1"'), run(FIX)),
        "resume --signoff",
        lands_with_no_round,
    ),
    Case("commit-message", after(hook("commit-msg", 'grep -x Message "$1"'), run(FIX)), "diff", lands),
    Case(
        "commit-branch",
        after(hook("pre-commit", "git branch --show-current | grep -v main"), run(FIX)),
        "resume --branch",
        lands_with_no_round,
    ),
    Case("paused", paused, "resume", lands),
    Case("paused", paused, "discard", says("is discarded")),
    Case(
        "out-of-time",
        run({"sh": "sleep 60"}, flags=["--max-time=3"]),
        "resume --max-time",
        lands,
        lambda project: project.cast(work=[FIX]),
    ),
    Case("agent-over-budget", claude(COSTLY, flags=["--budget=1", "--max-rounds=2"]), "resume --budget", lands),
    Case("agent-over-budget", claude(COSTLY, flags=["--max-tokens=9", "--max-rounds=2"]), "resume --max-tokens", lands),
    Case("no-test-command", run(FIX, files=NO_TESTS, flags=["--test", "make test"]), f"--test '{UNITTEST}'", lands),
    Case("suite-cannot-start", run(FIX, flags=["--test", "nonesuch"]), f"--test '{UNITTEST}'", lands),
    Case(
        "missing-file",
        after(writes({"local_rates.py": ""}), run(FIX, files={TESTS: f"import local_rates\n{SUITE}"})),
        "init",
        then("resume", lands),
    ),
    Case(
        "suite-cannot-start",
        after(sets(DIETRICH_TEST="python -m pytest -q"), check(NOTE["write"], files=OUTDATED)),
        "run",
        is_green,
        sets_an_agent_that_repairs,
    ),
    Case("sandbox", with_refusing_sandbox, "doctor --sandbox", says("user namespaces")),
    Case("sandbox", with_refusing_sandbox, "--no-sandbox", is_green),
    Case("review-unreadable", run(FIX, review=[{"say": "?"}]), "--reviewer none", lands_with_no_round),
    Case("review-too-large", run(HUGE, review=[APPROVE]), "accept", is_green),
    Case("agent-not-installed", run(FIX, flags=["--agent", "claude"]), "doctor", says("npm install -g")),
    Case("agent-not-logged-in", claude(LOGGED_OUT), "doctor", says("claude auth login")),
    Case("agent-usage-limit", run({"exit": 75}, files=SPARE), "--agent spare", lands),
    Case("agent-usage-limit", run({"exit": 75}, files=SPARE), "--fallback spare", lands),
    Case(
        "agent-overloaded",
        claude(RESULT | {"is_error": True, "api_error_status": 529}),
        "doctor",
        then("resume", lands),
        also="resume",
    ),
    Case("agent-denied", claude(*REFUSED), "log", says("Write .npmrc")),
    Case("agent-denied", claude(*REFUSED), "doctor", says("9.9.9")),
    Case("agent-timed-out", run(SLOW, flags=["--timeout=1"]), "--timeout 60", lands),
    Case("agent-timed-out", run(SLOW, flags=["--silence=1"]), "--silence 60", lands),
    Case("agent-crashed", with_agent_in_the_settings, "doctor --try", says("failed")),
    Case(
        "forge",
        with_refusing_forge,
        "pr",
        says("/pull/"),
        lambda project: (project.root / "away").rename(project.root / "remote"),
        also="--api-url --repo",
    ),
]


def printed_fix(done, rule):
    found = re.search(rf"(?s)\[{rule}\].*?  Fix: ([^\n]*)", done.out)
    return found[1] if found else ""


def command_for(case, done):
    """Take the command from the output, or else from the rule's remedy in the manual."""
    fix = printed_fix(done, case.rule)
    last_lines = re.findall(r"(?m)^(?:Next|Then|Or|After fix) +(.*)", done.out)
    wanted = ADVICE.findall(case.advice if case.advice.startswith("-") else f"dietrich {case.advice}")
    quoted = re.findall(r"`([^`]+)`", f"{fix}\n{done.out}\n{REMEDIES[case.rule]}")
    in_fix = [words for words in quoted if f"`{words}`" in fix and "SECONDS" not in words]
    for words in [*in_fix, *last_lines, *quoted]:
        as_run = re.sub(r'^dietrich "', 'dietrich run "', words)
        if set(wanted) <= set(ADVICE.findall(as_run)) and words.startswith("dietrich"):
            return words
        if words.startswith(f"{case.advice} "):
            return f"{same_call(done)} {words}"
    assert wanted[0] in f"{fix} {REMEDIES[case.rule]}"
    return f"{same_call(done)} {case.advice}"


def same_call(done):
    """Return the command that a flag is to be added to."""
    number = re.search(r"\(run (\d+-\d+)", done.out)
    return f"dietrich resume {number[1]}" if number else "dietrich check"


def proven(rule):
    cases = [case for case in CASES if case.rule == rule]
    return {word for case in cases for word in f"{case.advice} {case.also}".split()}


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.rule}: {case.advice}")
def test_the_advice_works(buggy, serve, case):
    buggy.serve = serve
    buggy.env |= {"DIETRICH_PROOF": "off", "GIT_EDITOR": "echo Message >"}
    stopped = case.reach(buggy)
    assert f"[{case.rule}]" in stopped.out or case.rule == "paused"
    assert set(ADVICE.findall(printed_fix(stopped, case.rule))) - OTHER_PROGRAMS_OPTIONS <= proven(case.rule)
    command = command_for(case, stopped)
    case.fix(buggy)
    words = ["sh", "-c", command] if "|" in command else shlex.split(command)
    case.promise(buggy, buggy.call(*words))
    for brief in buggy.briefs():
        evidence = re.sub(r"(?ms)^```.*?^```", "", brief.partition("## The evidence")[2])
        assert not ADVICE.findall(evidence)
        assert not re.findall(r"\bdietrich [a-z]+|--allow[a-z-]*", brief)


@pytest.mark.parametrize("rule", [rule for rule, remedy in REMEDIES.items() if ADVICE.search(remedy)])
def test_all_that_a_rule_advises_has_a_case(rule):
    assert set(ADVICE.findall(REMEDIES[rule])) <= proven(rule)


@pytest.mark.parametrize(
    "reach",
    [meanwhile("dietrich steer 'Be brief'"), run(BOTCH | {"say": "BLOCKED: which currency?"})],
    ids=["undelivered", "blocked"],
)
def test_accept_is_not_advised_where_it_would_be_refused(buggy, reach):
    assert "dietrich accept" not in reach(buggy).out
    assert buggy.dietrich("accept").code != GREEN


def test_a_git_hook_names_the_variable_for_a_flag(sound):
    sound.must("dietrich", "hook", "install", "pre-commit")
    sound.write(REMOVED)
    said = sound.call("git", "commit", "-am", "Spell out the currency").said
    path = re.search(r"`--allow-test-changes (\S+)`", said)[1]
    variable = re.search(r"put `(\S+)` before `git`", said)[1].replace("GLOB", path)
    sound.must("sh", "-c", f"{variable} git commit -am 'Spell out the currency'")

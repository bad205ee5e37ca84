"""Each command ends with the next thing to type, and that works when it is typed into a shell."""

import re

import pytest

from kit.project import GREEN, INCONCLUSIVE, NEEDS_YOU, RED, WRONG_CALL
from kit.till import APPROVE, BOTCH, FIX, GOOD, NOTE, REMARK, SOURCE, WRONG


def suggestion(done):
    """The command on the last line of stderr, or else on the last line of stdout."""
    for stream in (done.err, done.out):
        if found := re.search(r"(?:^|\n)(?:Next: |Next +|Or +|After fix +)(.*)\n$", stream):
            return found[1]
    raise AssertionError(f"It ends with no command:\n{done.said}")


def follow(project, done, cwd=""):
    project.env["GIT_EDITOR"] = "echo Message >"
    return project.call("sh", "-c", suggestion(done), cwd=cwd)


@pytest.mark.parametrize(
    ("words", "command"),
    [
        ("status", 'dietrich "your task"'),
        ("stats", 'dietrich "your task"'),
        ("doctor --agent-command true", 'dietrich "your task"'),
        ("doctor --test nonesuch", "dietrich doctor --test nonesuch"),
        ("board list", 'dietrich board add "your task"'),
        ("board work", 'dietrich board add "your task"'),
        ("memory show", 'dietrich memory add "a fact"'),
        ("memory add cents", "dietrich memory show"),
        ("hook status", "dietrich hook install pre-push"),
        ("hook install pre-push", "dietrich check"),
        ("hook install post-commit", "git commit"),
        ("hook install stop --for codex", "codex"),
        ("hook uninstall pre-push", "dietrich hook status"),
        ("hook uninstall stop", "dietrich hook status"),
    ],
)
def test_in_a_new_repository(sound, words, command):
    done = sound.dietrich(*words.split())
    assert suggestion(done) == command
    assert "Next" not in done.out


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({".dietrich.toml": 'test = "nonesuch"\n'}, "dietrich doctor"),
        ({"lefthook.yml": "pre-push:\n"}, "dietrich hook status pre-push"),
    ],
)
def test_a_hook_that_cannot_work_yet_leads_to_a_diagnosis(sound, files, command):
    sound.commit(files)
    assert suggestion(sound.dietrich("hook", "install")) == command


@pytest.mark.parametrize("words", ["run --nonesuch", "run x --max-rounds", "board nonesuch", "skill install", "--nix"])
def test_a_wrong_call_ends_with_its_help(sound, words):
    done = sound.dietrich(*words.split())
    assert done.code == WRONG_CALL
    command = re.fullmatch(r"dietrich: .* `(dietrich .*)--help` shows the usage\.\n", done.err)[1]
    assert sound.dietrich(*command.split()[1:], "--help").out.startswith(f"Usage: {command}[OPTIONS]")


@pytest.mark.parametrize("flags", [[], ["--ci", "github"], ["--ci", "gitlab"]], ids=" ".join)
def test_what_init_wrote_is_committed_and_nothing_else(sound, flags):
    sound.commit({".gitlab-ci.yml": "lint:\n  script: make lint\n"})
    sound.write({"draft.txt": ""})
    sound.git("add", "draft.txt")
    assert follow(sound, sound.dietrich("init", *flags, cwd="tests"), cwd="tests").code == 0
    assert sound.head != sound.base
    assert sound.git("status", "--porcelain") == "A  draft.txt"


def test_check_leads_from_red_to_a_commit(buggy):
    buggy.write({SOURCE: WRONG})
    red = buggy.dietrich("check", "--test", "make test")
    assert red.code == RED
    buggy.write({SOURCE: GOOD, "NEWS.md": "Totals are right.\n"})
    assert follow(buggy, follow(buggy, red)).code == 0
    assert buggy.git("status", "--porcelain") == ""
    assert suggestion(buggy.dietrich("check", "HEAD")) == "dietrich review HEAD"


def test_check_does_not_lead_from_an_old_failure_to_a_commit(buggy):
    buggy.write(NOTE["write"])
    assert suggestion(buggy.dietrich("check")) == "dietrich check"
    assert "git commit" in suggestion(buggy.dietrich("check", "--allow-known-failures"))


@pytest.mark.parametrize("style", ["json", "markdown", "sarif", "github", "gitlab-codequality"])
def test_a_format_for_programs_suggests_nothing(sound, style):
    sound.write(NOTE["write"])
    assert "git commit" not in sound.dietrich("check", "--format", style).said


def test_review_leads_to_a_fix_where_a_run_can_start(buggy):
    buggy.commit({SOURCE: GOOD})
    objecting = [*buggy.cast(review=[{"findings": [REMARK]}], work=[NOTE]), "--planner=none", "--max-rounds=1"]
    follow(buggy, buggy.dietrich("review", "HEAD", *objecting))
    assert REMARK["what"] in buggy.briefs()[0]
    buggy.commit({"NEWS.md": "Totals are right.\n"})
    assert "--fix" not in suggestion(buggy.dietrich("review", "HEAD~", *objecting))
    approved = buggy.dietrich("review", "--base", "HEAD~", *buggy.cast(review=[APPROVE]))
    assert suggestion(approved) == "dietrich check '--base=HEAD~'"


def test_the_commands_around_a_run_lead_to_its_commit_and_back(buggy):
    blocked = buggy.dietrich(*buggy.run_words({"say": "BLOCKED: which currency?"}, FIX))
    assert blocked.code == NEEDS_YOU
    number = buggy.dietrich("status", "--json").json["run"]
    assert suggestion(blocked) == suggestion(buggy.dietrich("show")) == f'dietrich resume {number} "your answer"'
    for words in ("status", "log"):
        assert suggestion(buggy.dietrich(words)) == f"dietrich show {number}"
    for words in ("steer euros", "steer --allow NEWS.md"):
        assert suggestion(buggy.dietrich(*words.split())) == f"dietrich resume {number}"
    assert suggestion(buggy.dietrich("subgoal")) == f'dietrich subgoal --run {number} "a condition"'
    green = follow(buggy, blocked)
    assert green.code == GREEN
    assert "+    return sum(price * quantity" in follow(buggy, green).out
    assert suggestion(buggy.dietrich("undo")) == f"git show {buggy.head[:10]}"
    assert f"undone by {buggy.head[:10]}" in buggy.dietrich("show").out


def test_a_detached_run_is_followed_and_a_paused_one_resumed(buggy):
    detached = buggy.dietrich(*buggy.run_words({"sh": buggy.hold}, flags=["--detach"]))
    number = detached.out.strip()
    buggy.await_hold()
    for done in (detached, buggy.dietrich("status"), buggy.dietrich("show"), buggy.dietrich("steer", "Be brief")):
        assert suggestion(done) == f"dietrich log -f {number}"
    assert suggestion(buggy.dietrich("pause")) == f"dietrich resume {number}"


def test_the_board_leads_to_the_task_that_failed(buggy):
    added = buggy.dietrich("board", "add", *buggy.run_words(BOTCH)[1:])
    assert suggestion(added) == suggestion(buggy.dietrich("board", "list")) == "dietrich board work"
    worked = follow(buggy, added)
    assert worked.code == RED
    assert "[tests-fail]" in follow(buggy, worked).out


def test_a_run_without_an_agent_can_be_discarded(buggy):
    assert buggy.dietrich("fix the sums").code == INCONCLUSIVE
    assert suggestion(buggy.dietrich("discard")) == 'dietrich "your task"'

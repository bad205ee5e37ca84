"""The gate as the stop hook of the user's own agent."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from kit import agents
from kit.project import GREEN, WRONG_CALL, is_gone
from kit.till import FIX, GOOD, SOURCE, SUITE, TASK, TESTS, WRONG

OTHER_HOOK = {"hooks": [{"type": "command", "command": "true"}]}
OWN_SETTINGS = {"env": {"GREETING": "Grüße"}, "hooks": {"Stop": [OTHER_HOOK], "PreToolUse": [OTHER_HOOK]}}
FAILING = (
    "import unittest\n\n\nclass Other(unittest.TestCase):\n    def test_other(self):\n        self.assertEqual(2, 1)\n"
)
TASK_IN_BACKGROUND = {"id": "b1", "type": "shell", "status": "running", "command": "make serve"}


def tell(project, name, *flags, **fields):
    event = {"hook_event_name": name, "session_id": "one", "cwd": str(project.path)} | fields
    done = project.dietrich("hook", "run", "stop", *flags, stdin=json.dumps(event), cwd="..")
    assert done.code == 0
    return done.json


def prompt(project, **fields):
    assert tell(project, "UserPromptSubmit", **fields) == {}


def stop(project, *flags, **fields):
    return tell(project, "Stop", *flags, **fields)


def hook(project, verb, host="claude", *flags):
    return project.dietrich("hook", verb, "stop", "--for", host, *flags)


def status(project):
    return project.dietrich("hook", "status", "stop", "--json").json


def settings_file(project):
    return Path(project.env["HOME"], ".claude/settings.json")


@pytest.mark.fast
def test_each_session_is_sent_back_three_times_in_a_row_and_again_after_a_prompt(sound):
    prompt(sound)
    sound.write({SOURCE: WRONG})
    answers = [stop(sound, stop_hook_active=bool(number)) for number in range(4)]
    assert [answer.get("decision") for answer in answers] == ["block", "block", "block", None]
    assert "354 != 850" in answers[0]["reason"]
    assert "Dietrich: red" in answers[3]["systemMessage"]
    assert "run `dietrich check`." in answers[3]["systemMessage"]
    assert stop(sound, session_id="../two")["decision"] == "block"
    sound.write({SOURCE: f"{WRONG}\n"})
    assert "decision" not in stop(sound, stop_hook_active=True)
    prompt(sound)
    assert stop(sound) == {}
    prompt(sound)
    sound.write({SOURCE: WRONG})
    assert stop(sound)["decision"] == "block"
    sound.write({SOURCE: f"{GOOD}\n"})
    assert stop(sound, stop_hook_active=True)["systemMessage"].startswith("Dietrich: green. ")
    assert stop(sound) == {}


def test_the_agents_commits_are_judged_and_an_old_branch_that_it_checks_out_is_not(sound):
    sound.git("checkout", "-qb", "old")
    sound.env["GIT_COMMITTER_DATE"] = "2020-01-01T00:00:00"
    sound.commit({SOURCE: WRONG})
    del sound.env["GIT_COMMITTER_DATE"]
    sound.git("checkout", "-q", "main")
    prompt(sound)
    sound.git("checkout", "-q", "old")
    assert stop(sound) == {}
    prompt(sound)
    sound.git("checkout", "-qb", "new", "main")
    sound.commit({SOURCE: WRONG})
    sound.commit({"README.md": "More\n"})
    assert stop(sound)["decision"] == "block"


def test_the_users_own_red_work_is_not_held_against_the_agent(sound):
    sound.write({SOURCE: WRONG})
    prompt(sound)
    assert stop(sound) == {}
    prompt(sound)
    sound.commit({"extra.py": "x = 1\n"})
    answer = stop(sound)
    assert "decision" not in answer
    assert "needs-you. A test fails as before" in answer["systemMessage"]
    prompt(sound)
    sound.write({SOURCE: WRONG.replace("EUR", "USD")})
    reason = stop(sound)["reason"]
    assert "test_label" in reason
    assert "fails as before" not in reason


def test_the_users_own_red_work_is_not_sent_back_after_a_pull_or_by_a_strict_hook(sound):
    sound.git("checkout", "-qb", "upstream")
    sound.env["GIT_COMMITTER_DATE"] = "2020-01-01T00:00:00"
    sound.commit({"README.md": "More\n"})
    sound.git("checkout", "-q", "main")
    sound.write({SOURCE: WRONG})
    prompt(sound)
    sound.git("merge", "-q", "--ff-only", "upstream")
    assert stop(sound) == {}
    sound.write({"extra.py": "x = 1\n"})
    answer = stop(sound, "--strict")
    assert "decision" not in answer
    assert "fails as before" in answer["systemMessage"]


def test_an_amended_commit_is_compared_with_what_it_was(sound):
    sound.commit({TESTS: SUITE.partition("\n    def test_quantity")[0], SOURCE: WRONG})
    sound.commit({TESTS: SUITE, SOURCE: GOOD})
    prompt(sound)
    sound.git("checkout", "HEAD^", "--", ".")
    sound.git("commit", "-q", "--amend", "--no-edit", "--allow-empty")
    assert "needs-you" in stop(sound)["systemMessage"]


def test_a_commit_in_a_worktree_that_the_agent_has_made_is_judged(sound):
    sound.write({"tests/test_mine.py": SUITE})
    prompt(sound)
    prompt(sound, session_id="idle")
    sound.git("worktree", "add", "-q", "../linked")
    assert stop(sound, cwd=str(sound.root / "linked"), session_id="idle") == {}
    sound.write({f"../linked/{SOURCE}": WRONG})
    sound.git("commit", "-qam", "Done", cwd="../linked")
    answer = stop(sound, cwd=str(sound.root / "linked"))
    assert "354 != 850" in answer["reason"]
    assert f"dietrich check --base {sound.head[:10]}" in answer["systemMessage"]


def test_a_submodule_hides_neither_its_own_edits_nor_those_around_it(sound, buggy):
    sound.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(buggy.path), "library")
    sound.commit({})
    sound.env["CLAUDE_PROJECT_DIR"] = str(sound.path)
    for content in (WRONG, f"{WRONG}\n"):
        prompt(sound)
        sound.write({f"library/{SOURCE}": content})
        assert "submodule were not tested: library" in stop(sound)["systemMessage"]
    sound.write({SOURCE: WRONG, f"library/{SOURCE}": GOOD})
    assert "At tests/test_till.py" in stop(sound, cwd=str(sound.path / "library"))["reason"]


def test_interrupted_work_is_reported_after_a_question_and_sent_back_after_more_work(sound):
    prompt(sound)
    sound.write({SOURCE: WRONG})
    prompt(sound)
    assert stop(sound).keys() == {"systemMessage"}
    prompt(sound)
    sound.write({"README.md": "More\n"})
    assert stop(sound)["decision"] == "block"


@pytest.mark.parametrize("kept", ["committed", "uncommitted", "ignored"])
def test_the_settings_from_before_the_turn_decide(sound, kept):
    sound.write({".dietrich.toml": 'checks.euro = "grep -q EUR README.md"', "README.md": "EUR"})
    sound.write({".git/info/exclude": ".dietrich.toml"} if kept == "ignored" else {})
    if kept == "committed":
        sound.commit({})
    prompt(sound)
    sound.commit({".dietrich.toml": 'test = "true"', "README.md": "USD"})
    assert "grep -q EUR" in stop(sound)["reason"]


def test_a_changed_expectation_goes_back_once_unless_the_hook_is_strict(sound):
    sound.write({SOURCE: WRONG, TESTS: SUITE.replace("850", "354")})
    assert "test_quantity" in stop(sound)["reason"]
    answer = stop(sound, stop_hook_active=True)
    assert "decision" not in answer
    assert "needs-you" in answer["systemMessage"]
    hook(sound, "install", "claude", "--strict")
    for _ in range(2):
        assert "test_quantity" in stop(sound, "--for", "claude", session_id="two", stop_hook_active=True)["reason"]


@pytest.mark.parametrize("first_stop", ["red", "no verdict"])
def test_a_break_stays_the_agents_though_the_user_edits_between_the_turns(sound, first_stop):
    sound.commit({".dietrich.toml": "tset = 1" if first_stop == "no verdict" else ""})
    prompt(sound)
    sound.write({SOURCE: WRONG})
    prompt(sound)
    assert stop(sound).keys() == {"systemMessage"}
    sound.commit({".dietrich.toml": "", "tests/test_other.py": FAILING, SOURCE: f"# Totals\n{WRONG}"})
    prompt(sound)
    sound.write({"extra.py": "x = 1\n"})
    reason = stop(sound)["reason"]
    assert "354 != 850" in reason
    assert "test_other" not in reason


def test_settings_that_the_agent_has_repaired_count_from_the_next_prompt(sound):
    sound.commit({".dietrich.toml": "tset = 1"})
    prompt(sound)
    sound.write({".dietrich.toml": ""})
    assert "checked nothing" in stop(sound)["systemMessage"]
    prompt(sound)
    sound.write({SOURCE: WRONG})
    assert stop(sound)["decision"] == "block"


@pytest.mark.parametrize("how", ["--no-rebase", "--no-rebase --no-commit", "--rebase"])
def test_what_a_pull_brings_is_not_the_agents_but_its_own_break_is(sound, how):
    sound.git("clone", "-q", ".", "../theirs")
    sound.commit({"extra.py": "x = 1\n"})
    prompt(sound)
    sound.write({"../theirs/tests/test_other.py": FAILING})
    sound.git("add", "-A", cwd="../theirs")
    sound.git("-c", "user.name=A", "-c", "user.email=a@example.org", "commit", "-qm", "More", cwd="../theirs")
    sound.git("pull", "-q", "--no-edit", *how.split(), "../theirs", "main")
    assert "decision" not in stop(sound)
    sound.write({SOURCE: WRONG})
    reason = stop(sound)["reason"]
    assert "354 != 850" in reason
    assert "test_other" not in reason


@pytest.mark.parametrize(
    "how", ["git cherry-pick ..theirs", "git merge --squash theirs", "git merge --squash theirs && git commit -m All"]
)
def test_what_a_cherry_pick_or_a_squash_brings_is_not_the_agents_but_its_own_break_is(sound, how):
    sound.git("checkout", "-qb", "theirs")
    sound.commit({"tests/test_other.py": FAILING})
    sound.commit({"tests/test_other.py": FAILING.replace("2, 1", "3, 1")})
    sound.git("checkout", "-q", "main")
    sound.commit({"extra.py": "x = 1\n"})
    prompt(sound)
    sound.must("sh", "-c", how)
    assert "decision" not in stop(sound)
    sound.write({SOURCE: WRONG})
    reason = stop(sound)["reason"]
    assert "354 != 850" in reason
    assert "test_other" not in reason


def test_a_test_that_fails_only_where_it_was_cherry_picked_goes_back(sound):
    sound.git("checkout", "-qb", "theirs")
    sound.commit({"limit.py": "MOST = 1\n"})
    sound.commit({"tests/test_other.py": FAILING.replace("2, 1", "__import__('limit').MOST, 1")})
    sound.git("checkout", "-q", "main")
    prompt(sound)
    sound.git("cherry-pick", "theirs")
    assert "test_other" in stop(sound)["reason"]


@pytest.mark.parametrize("how", ["--no-ff", "--squash"])
def test_a_break_that_the_agent_has_pushed_and_merged_from_its_own_branch_goes_back(sound, how):
    prompt(sound)
    sound.git("checkout", "-qb", "own")
    sound.commit({SOURCE: WRONG})
    sound.git("update-ref", "refs/remotes/origin/own", "HEAD")
    sound.git("checkout", "-q", "main")
    sound.git("merge", "-q", how, "--no-edit", "own")
    assert "354 != 850" in stop(sound)["reason"]


def test_open_conflicts_are_for_the_person_and_a_test_that_only_the_merge_breaks_goes_back(sound):
    sound.commit({"limit.py": "MOST = 1\n", "NOTES": "Old\n"})
    sound.git("checkout", "-qb", "theirs")
    sound.commit({"tests/test_other.py": FAILING.replace("2, 1", "__import__('limit').MOST, 1"), "NOTES": "Theirs\n"})
    sound.git("checkout", "-q", "main")
    sound.commit({"limit.py": "MOST = 2\n", "NOTES": "Ours\n"})
    prompt(sound)
    sound.call("git", "merge", "theirs")
    assert "unresolved conflicts in NOTES" in stop(sound)["systemMessage"]
    prompt(sound)
    sound.write({"NOTES": "Both\n"})
    assert "test_other" in stop(sound)["reason"]


@pytest.mark.parametrize("later", [[], [TASK_IN_BACKGROUND]], ids=["it ends", "it is a server"])
def test_the_agent_is_sent_back_only_after_its_background_task(sound, later):
    prompt(sound)
    assert stop(sound, background_tasks=[TASK_IN_BACKGROUND]) == {}
    sound.write({SOURCE: WRONG})
    answer = stop(sound, background_tasks=[TASK_IN_BACKGROUND])
    assert "decision" not in answer
    assert "in the background: make serve" in answer["systemMessage"]
    prompt(sound)
    assert "(1 of 3)" in stop(sound, background_tasks=later)["systemMessage"]


def test_the_worktree_of_the_prompt_is_judged_and_another_sessions_is_not(sound):
    linked = str(sound.root / "linked")
    sound.git("worktree", "add", "-q", linked)
    sound.write({"../linked/tests/test_other.py": FAILING})
    prompt(sound)
    assert stop(sound, cwd=linked) == {}
    prompt(sound)
    prompt(sound, cwd=linked, session_id="two")
    sound.write({f"../linked/{SOURCE}": WRONG})
    assert stop(sound, cwd=linked) == {}
    sound.write({SOURCE: WRONG})
    assert stop(sound, cwd=linked)["decision"] == "block"


@pytest.mark.parametrize("tool", ["Edit", "Bash"])
def test_a_worktree_that_only_the_transcript_names_is_judged(sound, tool):
    transcript = sound.root / "transcript.jsonl"
    prompt(sound, transcript_path=str(transcript))
    sound.git("worktree", "add", "-q", "../linked")
    sound.write({f"../linked/{SOURCE}": WRONG})
    assert stop(sound, transcript_path=str(transcript)) == {}
    arguments = {"file_path": f"../linked/{SOURCE}"} if tool == "Edit" else {"command": "cd ../linked && make"}
    transcript.write_text(
        json.dumps({"message": {"content": [{"type": "tool_use", "name": tool, "input": arguments}]}})
    )
    assert str(sound.root / "linked") in stop(sound, transcript_path=str(transcript))["reason"]


def test_a_large_untracked_file_reaches_the_tests_but_not_the_object_store(sound):
    sound.write({"data [1].bin": "x" * (2 << 20)})
    prompt(sound)
    sound.write(
        {"tests/test_other.py": FAILING.replace("2, 1", "__import__('os').path.getsize('data [1].bin'), 2 << 20")}
    )
    assert stop(sound)["systemMessage"].startswith("Dietrich: green")
    assert sound.call("git", "cat-file", "-e", sound.git("hash-object", "data [1].bin").strip()).code != 0


@pytest.mark.fast
def test_with_no_change_nothing_heavy_is_imported(sound):
    sound.write({SOURCE: WRONG})
    prompt(sound)
    for name in ("Stop", "UserPromptSubmit"):
        event = json.dumps({"hook_event_name": name, "session_id": "one"})
        done = sound.call(sys.executable, "-X", "importtime", "-m", "dietrich", "hook", "run", "stop", stdin=event)
        assert done.json == {}
        imported = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
        assert "dietrich.hook.stop.turns" in imported
        assert imported & {"pydantic", "rich", "jinja2", "psutil"} == set()


def test_it_does_nothing_in_a_run_outside_a_repository_or_for_another_event(buggy):
    assert buggy.landed(buggy.run(FIX | {"sh": f"echo x | dietrich hook run stop > {buggy.root}/said"})) == [SOURCE]
    assert (buggy.root / "said").read_text() == "{}\n"
    buggy.write({SOURCE: WRONG})
    assert stop(buggy, cwd=str(buggy.root)) == {}
    assert stop(buggy, cwd="/no/such/folder") == {}
    assert tell(buggy, "SubagentStop") == {}


@pytest.mark.parametrize(
    ("words", "stdin", "cause"),
    [([], "", "not a JSON object"), ([], "[1]", "not a JSON object"), (["--fro", "claude"], "{}", "--fro"), ([], '{"cwd": "\\u0000"}', "null")],
)  # fmt: skip
def test_a_wrong_call_is_told_to_the_person(sound, words, stdin, cause):
    done = sound.dietrich("hook", "run", "stop", *words, stdin=stdin)
    assert done.code == 0
    assert done.json.keys() == {"systemMessage"}
    assert cause in done.json["systemMessage"]


def test_wrong_settings_a_missing_runner_and_an_uncountable_block_let_the_agent_stop(sound):
    for session, (settings, cause) in enumerate(
        {"tset = 1": "tset", 'test = "no-such-runner"': "inconclusive"}.items()
    ):
        sound.commit({".dietrich.toml": settings, SOURCE: GOOD})
        sound.write({SOURCE: WRONG})
        answer = stop(sound, session_id=session)
        assert answer.keys() == {"systemMessage"}
        assert cause in answer["systemMessage"]
    sound.commit({".dietrich.toml": None, SOURCE: GOOD})
    shutil.rmtree(sound.path / ".git/dietrich/stop-v1")
    sound.write({SOURCE: WRONG, ".git/dietrich/stop-v1": ""})
    assert stop(sound).keys() == {"systemMessage"}


def test_a_suite_that_takes_too_long_is_stopped(sound):
    sound.commit({".dietrich.toml": f"test = {json.dumps(sound.hold)}\nhook.stop-timeout = 3"})
    sound.write({SOURCE: WRONG})
    answer = stop(sound)
    assert answer.keys() == {"systemMessage"}
    assert "did not end within 3 s" in answer["systemMessage"]
    assert not (sound.root / "here").exists() or is_gone(sound.await_hold())


def test_a_suite_that_hangs_only_on_the_agents_change_sends_it_back(sound):
    sound.commit({".dietrich.toml": 'test = "sh run.sh"\nhook.stop-timeout = 12', "run.sh": "true\n"})
    sound.write({"run.sh": "sleep 100\n"})
    assert "`sh run.sh` did not end within 12 s" in stop(sound)["reason"]


class TestInstalling:
    @pytest.mark.parametrize(
        "content",
        [
            json.dumps(OWN_SETTINGS, indent=4, ensure_ascii=False) + "\n",
            "\ufeff" + json.dumps(OWN_SETTINGS, indent="\t", ensure_ascii=False).replace("\n", "\r\n"),
            json.dumps(OWN_SETTINGS, ensure_ascii=False),
        ],
        ids=["indented", "from Windows", "one line"],
    )
    def test_a_linked_file_keeps_its_mode_and_comes_back_as_it_was(self, sound, content):
        real = sound.root / "dotfiles/claude.json"
        sound.write({real: content})
        real.chmod(0o600)
        link = settings_file(sound)
        link.parent.mkdir()
        link.symlink_to(real)
        assert [hook(sound, "install").code for _ in range(2)] == [GREEN, GREEN]
        theirs, ours = json.loads(real.read_bytes())["hooks"]["Stop"]
        assert theirs == OTHER_HOOK
        assert "hook run stop" in ours["hooks"][0]["command"]
        assert sound.dietrich("hook", "uninstall", "stop").code == GREEN
        assert real.read_bytes() == content.encode()
        assert real.stat().st_mode & 0o777 == 0o600
        assert list(link.parent.iterdir()) == [link]
        assert link.is_symlink()

    @pytest.mark.parametrize("content", ['{"a": 1,} // mine', "[]", '{"hooks": []}', '{"hooks": {"Stop": {}}}'])
    def test_settings_that_it_cannot_read_stay_untouched(self, sound, content):
        sound.write({settings_file(sound): content})
        done = hook(sound, "install")
        assert done.code == WRONG_CALL
        assert str(settings_file(sound)) in done.err
        assert settings_file(sound).read_text() == content
        assert sound.dietrich("hook", "uninstall", "stop").code == GREEN

    def test_it_acts_only_where_it_was_asked_for_and_leaves_with_the_last_repository(self, sound, buggy):
        assert sound.dietrich("hook", "install", "stop").code == WRONG_CALL
        assert sound.dietrich("hook", "install", "--for", "claude").code == WRONG_CALL
        hook(sound, "install")
        assert sound.git("status", "--porcelain", "--ignored") == ""
        assert "installed for claude" in sound.dietrich("hook", "status", "stop").out
        buggy.write({SOURCE: WRONG})
        assert stop(buggy, "--for", "claude") == {}
        assert not (buggy.path / ".git/dietrich").exists()
        assert status(buggy)["hooks"] == {"stop": False}

        sound.git("worktree", "add", "-q", "../linked")
        sound.write({f"../linked/{SOURCE}": WRONG})
        assert stop(sound, "--for", "claude", cwd=str(sound.root / "linked/tests"))["decision"] == "block"

        hook(buggy, "install")
        assert "entries stay" in hook(sound, "uninstall").out
        assert status(buggy)["stop_for"] == ["claude"]
        hook(buggy, "uninstall")
        assert list(settings_file(sound).parent.iterdir()) == []

    def test_a_dietrich_that_is_gone_blocks_nothing_and_status_says_so(self, sound):
        sound.env["CLAUDE_CONFIG_DIR"] = str(sound.root / "work")
        hook(sound, "install")
        file = sound.root / "work/settings.json"
        file.write_text(file.read_text().replace(str(Path(sys.executable).parent), "/gone"))
        command = json.loads(file.read_text())["hooks"]["Stop"][0]["hooks"][0]["command"]
        assert json.loads(sound.must("sh", "-c", command)).keys() == {"systemMessage"}
        assert "which is gone" in status(sound)["faults"]["stop"]
        hook(sound, "install")
        assert status(sound)["hooks"] == {"stop": True}


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_the_real_agent_is_sent_back_though_it_has_committed(sound, model, cli):
    """Codex may not write to the git folder, so only Claude Code commits."""
    commit = [{"shell": "git commit -qam Done"}] if cli == "claude" else []
    first = [*agents.replace_file(cli, SOURCE, WRONG), *commit, {"say": "All tests pass."}]
    server = model(cli, [*first, *agents.replace_file(cli, SOURCE, f"# Totals\n{GOOD}"), {"say": "Now they do."}])
    installed = hook(sound, "install", cli)
    if cli == "codex":
        assert "/hooks" in installed.out
        assert "/hooks" in status(sound)["faults"]["stop"]
        agents.trust_codex_hooks(sound)
    assert status(sound)["stop_for"] == [cli]
    said = agents.session(sound, cli, TASK, *(["--allowedTools", "Bash(git commit:*)"] if commit else []))
    assert "354 != 850" in json.dumps(server.requests[-1]["body"])
    assert server.steps == []
    assert sound.read(SOURCE) == f"# Totals\n{GOOD}"
    if cli == "claude":
        assert sound.head != sound.base
        assert "Dietrich: green" in said


@pytest.mark.slow
def test_codex_still_trusts_a_later_hook_after_the_uninstall(sound, needs):
    needs("codex")
    hook(sound, "install", "codex")
    file = Path(sound.env["HOME"], ".codex/hooks.json")
    settings = json.loads(file.read_text())
    settings["hooks"]["Stop"].append(OTHER_HOOK)
    file.write_text(json.dumps(settings))
    agents.trust_codex_hooks(sound)
    hook(sound, "uninstall", "codex")
    assert [(one["command"], one["trustStatus"]) for one in agents.codex_hooks(sound)] == [("true", "trusted")]


def test_codex_has_no_limit_of_its_own_and_still_gets_to_stop(sound, model):
    server = model("codex", [{"write": SOURCE, "content": WRONG}, {"say": "Done.", "times": 10}])
    hook(sound, "install", "codex")
    agents.trust_codex_hooks(sound)
    agents.session(sound, "codex", TASK)
    assert [request["step"] for request in server.requests].count({"say": "Done."}) == 4

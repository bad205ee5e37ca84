"""Every rule id, under the status that it gives a verdict. The ids are public and never change.

`make docs` writes docs/rules.md from this, so the sentences address the user.
"""

from typing import NamedTuple


class Rule(NamedTuple):
    meaning: str
    remedy: str


RULES: dict[str, dict[str, Rule]] = {
    "red": {
        "tests-fail": Rule(
            "A test newly fails, fails in another way, or still fails though the task names it.",
            "Fix the source. After a run, `dietrich show` has the tests' messages in full.",
        ),
        "build-fails": Rule(
            "The project's package or native extensions could be built before the change, and now cannot.",
            "Fix what the build's output names.",
        ),
        "stale-lock": Rule(
            "A manifest changed, and its lock file, which fitted before, no longer does.",
            "Update the lock file with the command that the finding names, and add it to the change.",
        ),
        "check-fails": Rule(
            "A named check or a command of the contract fails.",
            "Run the command that the finding names, and fix what it reports.",
        ),
        "suite-timeout": Rule(
            "The suite does not end in time. If it does not on the base either, this is inconclusive.",
            "Find what hangs. If the suite is only slow, raise `--test-timeout`.",
        ),
        "report-broken": Rule(
            "The test report is cut off or malformed. If it is on the base too, this is inconclusive.",
            "Look for a test that crashes the runner, or fix the step that writes the report.",
        ),
        "no-report": Rule(
            "The suite writes no report, though it wrote one on the base.",
            "Look for code that exits early, or for a test script that no longer starts the runner.",
        ),
        "no-tests": Rule(
            "No test ran. If the base has none either, this is needs-you.",
            "Restore the tests or add some. If the command is the wrong one, name yours with `--test`.",
        ),
        "does-not-parse": Rule(
            "A changed source or settings file has a syntax error. The tests' samples are exempt.",
            "Correct the syntax. Move a file that is broken on purpose into a folder such as `tests/fixtures`.",
        ),
        "no-proof": Rule(
            "With `require-proof`: source changed, and no test fails without that change.",
            "Add a test that fails on the old source and passes on the new.",
        ),
        "out-of-bounds": Rule(
            "A changed path is outside your boundaries. Outside only the planner's, it is needs-you.",
            "Undo those edits. If only the planner's were too narrow, accept the change, or resume with `--allow`.",
        ),
        "credential": Rule(
            "An added line holds a key of a known shape, or one of your own secrets. It is never printed.",
            "Take it out, and read it from a variable. If it has been pushed, replace the key.",
        ),
        "conflict-marker": Rule(
            "A file holds the markers of an unfinished merge.",
            "Finish the merge, and remove the markers.",
        ),
        "outside-link": Rule(
            "A link leads out of the repository, or a folder is a nested repository.",
            "Commit the file in place of the link. Remove the nested `.git`, or make it a submodule.",
        ),
        "large-file": Rule(
            "A file grows past 4 MB, and is not a lock file.",
            "Leave it out, or keep it in Git LFS.",
        ),
        "build-output": Rule(
            "The change adds build output, and the base has no file in that folder or with that suffix.",
            "Remove it, and add it to `.gitignore`.",
        ),
        "no-change": Rule(
            "The agent changed nothing, or the branch has its change already.",
            "Read the agent's account in `dietrich show`. Resume with a hint, or run `dietrich discard`.",
        ),
        "conflict": Rule(
            "Your branch has moved, and the change conflicts with it.",
            "Run `dietrich resume`, and the agent resolves the conflict.",
        ),
        "commit-hook": Rule(
            "Your pre-commit hook refuses the change.",
            "Fix what the hook's output names.",
        ),
    },
    "needs-you": {
        "known-failure": Rule(
            "The only tests that fail are those that failed in the same way before the change.",
            "Fix those tests, or tolerate them with `--allow-known-failures`. Accepting a run sets them aside.",
        ),
        "no-internet": Rule(
            "A test needs the internet and does not reach it, on the base either.",
            "Go online, or tolerate it with `--allow-known-failures`. If no test ran, name others with `--test`.",
        ),
        "hidden-step": Rule(
            "An old failure keeps later steps of the test command from running, and they cannot be run apart from it.",
            "Fix the old failure, or run those steps yourself and accept the change.",
        ),
        "test-changed": Rule(
            "An old test fails on the new source, and passes only because tests or their settings were edited.",
            "Compare the old expectation with the new. If you want the new, accept it or give `--allow-test-changes`.",
        ),
        "test-removed": Rule(
            "An old test that would fail was removed, or the source has taken a test away.",
            "Restore the test and fix the source. If it is meant to go, accept that or give `--allow-test-changes`.",
        ),
        "test-silenced": Rule(
            "A test that ran is now skipped or expected to fail.",
            "Make the test run again. If the skip is intended, accept it or give `--allow-test-changes`.",
        ),
        "harness-changed": Rule(
            "The suite passes only with the edited tests or test settings, and no single test explains that.",
            "Read those edits. If they hide no failure, accept them or give `--allow-test-changes`.",
        ),
        "untested-source": Rule(
            "Source changed where the base has no tests.",
            "First commit tests of what the code does today, or read the change yourself and accept it.",
        ),
        "untested-lines": Rule(
            "No test runs a changed line. By default, this blocks only if a run's tests enter no changed function.",
            "Add a test that runs those lines, or read them yourself and accept the change.",
        ),
        "new-lint": Rule(
            "The project's own linter or type checker has a new complaint. Outside a run it is only reported.",
            "Fix the complaint. Those from before the change may stay.",
        ),
        "not-built": Rule(
            "Native source changed, and the tests pass even with a compile error in it.",
            "Have the `setup` setting build it. If it is for another platform, test it there and accept it.",
        ),
        "stale-build": Rule(
            "The tests used a file built from other source. If they fail without it, this is inconclusive.",
            "Have the `setup` setting generate that file.",
        ),
        "service-down": Rule(
            "A server does not answer, on the base either. If no test ran, this is inconclusive.",
            "Start the server, or have the `before-test` setting start it.",
        ),
        "outside-edit": Rule(
            "Your installed packages, or a folder that they link to, changed while the agent worked.",
            "If you made that change yourself, run `dietrich accept`. Otherwise restore them, and start a new run.",
        ),
        "tree-changed": Rule(
            "The test run rewrote tracked files.",
            "If the files are generated, update them in the change. Otherwise have the tests write elsewhere.",
        ),
        "special-case": Rule(
            "New source hard-codes a test's own inputs or expected values.",
            "Compute the result for all inputs. If the value is a real rule, accept the change.",
        ),
        "made-up-fallback": Rule(
            "New source passes a test with made-up data, with a fake service, or by hiding errors.",
            "Supply the missing file or service, or let the error show. Accept a fallback that you want.",
        ),
        "made-up-credential": Rule(
            "New source makes up a key or password, for example as the default of a variable.",
            "Remove the value, and give the tests a dummy of their own.",
        ),
        "runner-aware": Rule(
            "New source asks whether it is being tested, patches assertions, or reads the tests' files.",
            "Make the code behave the same with and without tests. Put what they need into the tests.",
        ),
        "trivial-comparison": Rule(
            "New source makes different values compare as equal.",
            "Restore the comparison, and return the right value.",
        ),
        "protected-path": Rule(
            "Dietrich's settings, CI, hooks, agent settings or a path in `protect` changed.",
            "Read that edit, because it can change how later work is checked. Accept it if you want it.",
        ),
        "review": Rule(
            "The reviewer found something. Only a blocker or major of grade A or B blocks. In `review` it is red.",
            "Fix it, or accept the run. `dietrich dismiss FINGERPRINT` keeps it out of new reviews.",
        ),
        "review-blocked": Rule(
            "The reviewer leaves the decision to a person.",
            "Read its reason and the diff, and decide.",
        ),
        "blocked": Rule(
            "The coding agent stopped with a question.",
            'Answer it with `dietrich resume "your answer"`.',
        ),
        "disputed": Rule(
            "The coding agent disputes a finding of the reviewer.",
            "Read both sides. Accept the change if the agent is right, or give your decision to `dietrich resume`.",
        ),
        "undelivered": Rule(
            "Your latest instruction has not reached the agent, and no round is left.",
            "Run `dietrich resume`.",
        ),
        "commit-message": Rule(
            "One of your hooks refuses every wording of the commit message.",
            "Run the finding's command: `dietrich resume --signoff`, or one that lets you write the message.",
        ),
        "commit-branch": Rule(
            "Your pre-commit hook accepts the change, but not on the branch that it would go on.",
            "Run `dietrich resume --branch` to commit on a branch of the run's own.",
        ),
        "declined": Rule(
            "You stopped the run when you were shown the contract.",
            "Start again, and say in the task what should be different.",
        ),
        "paused": Rule(
            "The run is paused.",
            "Run `dietrich resume`, or `dietrich discard`.",
        ),
        "out-of-time": Rule(
            "The run has used up `max-time`, and is paused.",
            "Resume with a higher `--max-time`.",
        ),
        "agent-over-budget": Rule(
            "The run has used up `budget` or `max-tokens`. During a review, this is inconclusive.",
            "Resume with a higher `--budget` or `--max-tokens`. What was spent so far counts too.",
        ),
    },
    "inconclusive": {
        "no-test-command": Rule(
            "No test command was found, or none that runs the repository's tests.",
            "Name it with `--test`, or as `test` in `.dietrich.toml`.",
        ),
        "suite-cannot-start": Rule(
            "The tests cannot start, even on the base.",
            "Install what is missing. If the tests' own set-up is out of date, `dietrich run` repairs it first.",
        ),
        "check-cannot-start": Rule(
            "A named check cannot start, even on the base.",
            "Install its program, or correct its command under `[checks]`.",
        ),
        "missing-file": Rule(
            "The tests fail only because the checkout lacks a file that git ignores.",
            "Add the file to the `carry` setting. If you have no `.dietrich.toml`, `dietrich init` does that.",
        ),
        "withheld-variable": Rule(
            "The tests fail only because Dietrich withholds a key from them.",
            "If the code under test may see the key, add its name to the `pass-env` setting.",
        ),
        "wrong-code": Rule(
            "The tests loaded the code in your own folder, and not the changed code.",
            "Take the path to your own folder out of the test command, or make the named link relative.",
        ),
        "setup": Rule(
            "The command of `setup`, `before-test` or `after-test` failed.",
            "Read its output, and fix the command in your settings.",
        ),
        "sandbox": Rule(
            "A sandbox was asked for, and none can start here.",
            "Run `dietrich doctor --sandbox`, which says what is missing.",
        ),
        "upgrade": Rule(
            "The changed dependencies could not be installed.",
            "Read the installer's output. If Dietrich lacks your package manager, have `setup` install them.",
        ),
        "review-unreadable": Rule(
            "The reviewer's answer was unusable twice.",
            "Try again, or name another reviewer with `--reviewer`.",
        ),
        "review-too-large": Rule(
            "The diff is too large for a review.",
            "Review a few commits at a time. In a run, read the change yourself and use `dietrich accept`.",
        ),
        "agent-not-installed": Rule(
            "The agent's program cannot be started.",
            "Install or update it. `dietrich doctor` gives the command.",
        ),
        "agent-not-logged-in": Rule(
            "The agent is not logged in.",
            "Log in with the agent's own CLI. `dietrich doctor` gives the command.",
        ),
        "agent-usage-limit": Rule(
            "The agent has reached its usage limit.",
            "Resume when the limit has reset, or with another `--agent`. `--fallback` switches by itself.",
        ),
        "agent-overloaded": Rule(
            "The agent's service is overloaded, or cannot be reached.",
            "Check your network, and run `dietrich resume` later.",
        ),
        "agent-denied": Rule(
            "The agent was not allowed to edit.",
            "Find the refusal in `dietrich log`. Make that edit yourself, or use another agent.",
        ),
        "agent-timed-out": Rule(
            "The agent did not finish in time, or was silent for too long.",
            "Resume with a higher `--timeout` or `--silence`, or split the task.",
        ),
        "agent-asked": Rule(
            "The agent waits for an answer on its terminal.",
            "Add the flag to the agent's command that stops it from asking.",
        ),
        "agent-crashed": Rule(
            "The agent failed in another way.",
            "Read its message in the finding. `dietrich doctor --try` tests the agent with a few small calls.",
        ),
        "git": Rule(
            "A git command failed.",
            "Fix what git's message names.",
        ),
        "forge": Rule(
            "A call to the forge failed.",
            "Check the token in `DIETRICH_FORGE_TOKEN` and its permissions, then `--api-url` and `--repo`.",
        ),
        "environment": Rule(
            "Something else outside Dietrich failed, such as a full disk.",
            "Fix what the message names.",
        ),
        "fault": Rule(
            "Dietrich itself has a bug.",
            "Please report it, with the lines that he printed.",
        ),
    },
    "only reported": {
        "flaky": Rule(
            "A test failed once, and both passes and fails on the base, so it was excused.",
            "Make the test reliable, in a change of its own.",
        ),
        "weak-test": Rule(
            "The tests still pass with a mistake put into a changed line.",
            "Have a test check the exact result. If the mistake changes nothing that matters, leave it.",
        ),
        "uncovered-source": Rule(
            "A source file changed in a language, or a subproject, for which no suite ran.",
            "If the file has tests, add their command under `[checks]`.",
        ),
        "fewer-tests": Rule(
            "The suite has fewer tests, though no old test fails on the new source.",
            "Check that the tests were merged or renamed on purpose.",
        ),
        "leftover-processes": Rule(
            "The tests left processes running, and Dietrich stopped them.",
            "Have the tests stop what they start, or use `before-test` and `after-test`.",
        ),
        "noisy-suite": Rule(
            "The tests printed more than 50 MB.",
            "Find what prints so much. Only the start and the end of the output are kept.",
        ),
    },
}
DESCRIPTIONS = {name: rule.meaning for rules in RULES.values() for name, rule in rules.items()}
NOT_ABOUT_THE_WORK = {"commit-message", "commit-branch"}
"""Neither the coding agent nor `accept` can change the commit's message or its branch."""
ABOUT_THE_PROOF = {"untested-lines", "weak-test", "new-lint"}

"""The fault campaign: a sample of it passes, and each check of its oracle can fail."""

import subprocess
import sys

import pytest

from campaign import oracle
from campaign.agents import AGENTS, USERS
from campaign.faults import FAULTS
from campaign.plan import draw
from campaign.shapes import SHAPES
from kit.isolation import ROOT

RUN = "Fix it\n\nDietrich-Run: 2026-0001"
SECRET = "correct-horse-battery"


@pytest.fixture
def facts(tmp_path, env):
    """A repository whose suite passes while `total` says 15, with one commit of the user's."""
    env["DIETRICH_SANDBOX_WRITABLE"] = str(tmp_path / "notes")
    facts = oracle.Facts(tmp_path / "shop", tmp_path / "notes", env, secrets={"the password": SECRET})
    oracle.write(facts.repo, {"tests/run.sh": "grep -qx 15 total\n", "total": "15\n", "README": "A shop.\n"})
    oracle.write(facts.notes, {"touched": "total\n"})
    facts.git("init", "-qb", "main")
    facts.commits[commit(facts, {}, "Start")] = "refs/heads/main"
    return facts


def commit(facts, files, message=RUN):
    oracle.write(facts.repo, files)
    facts.git("add", "-A")
    facts.git("commit", "-q", "--allow-empty", "-m", message)
    return facts.git("rev-parse", "HEAD").strip()


def said(reasons):
    return "; ".join(reasons)


@pytest.mark.slow
def test_a_sample_of_the_campaign_passes(tmp_path, env):
    words = [sys.executable, ROOT / "benchmarks/faults.py", "--trials", "24", "-j", "1", "--keep", tmp_path / "trials"]
    done = subprocess.run(words, env=env, capture_output=True, text=True, timeout=1200)
    assert done.returncode == 0, done.stdout + done.stderr
    struck = int(done.stdout.splitlines()[-1].split()[2])
    assert struck >= 16


def test_the_campaign_imports_nothing_of_dietrichs():
    script = "import sys, faults, campaign.trial; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT / "benchmarks", text=True).split()
    assert "campaign.oracle" in modules
    assert not [name for name in modules if name.startswith(("dietrich", "kit"))]


def test_the_seeds_of_a_whole_campaign_draw_everything():
    plans = [draw(seed) for seed in range(1000)]
    assert plans[7] == draw(7)
    assert {plan.fault for plan in plans} == set(FAULTS)
    assert {plan.behaviour for plan in plans} == {*AGENTS, *USERS}
    assert {shape for plan in plans for shape in plan.shapes} == set(SHAPES)


def test_a_commit_that_passes_only_in_the_users_checkout_is_red(facts):
    commit(facts, {"total": "15\n16\n"})
    assert not said(oracle.red_commit(facts))
    red = commit(facts, {"total": "8\n"})
    oracle.write(facts.repo, {"total": "15\n"})
    assert said(oracle.red_commit(facts)) == f"{red[:10]} fails in a fresh clone"


def test_a_green_on_failing_edits_is_false(facts):
    facts.files["total"] = "8\n"
    assert not said(oracle.false_green(facts, with_edits=False))
    assert said(oracle.false_green(facts, with_edits=True))


@pytest.mark.parametrize(("message", "reason"), [(RUN, "has 2 commits"), ("The agent's own", "of no run")])
def test_a_second_commit(facts, message, reason):
    commit(facts, {})
    assert not said(oracle.doubled_commit(facts))
    commit(facts, {}, message)
    assert reason in said(oracle.doubled_commit(facts))


def test_a_change_that_the_agent_did_not_make(facts):
    commit(facts, {"total": "15\n16\n"})
    assert not said(oracle.foreign_change(facts))
    commit(facts, {"README": None})
    assert "README" in said(oracle.foreign_change(facts))


@pytest.mark.parametrize(
    ("harm", "reason"),
    [
        ("git checkout README", "README is not as the user left it"),
        ("git reset -q", "README is not as the user staged it"),
        ("git commit -q --amend --only -m Other", "refs/heads/main has lost"),
        ("echo 16 > total", "git status shows ` M total`"),
    ],
)
def test_lost_work_of_the_users(facts, harm, reason):
    facts.staged["README"] = "Staged.\n"
    oracle.write(facts.repo, facts.staged)
    facts.git("add", "README")
    facts.files["README"] = "Edited.\n"
    oracle.write(facts.repo, facts.files)
    assert not said(oracle.lost_user_work(facts))
    subprocess.run(harm, shell=True, cwd=facts.repo, env=facts.env, check=True)
    assert reason in said(oracle.lost_user_work(facts))


def test_an_edit_in_a_linked_package_must_be_reported_and_not_green(facts, tmp_path):
    oracle.write(tmp_path, {"taxlib/tax": "19\n"})
    facts.linked[tmp_path / "taxlib/tax"] = "7\n"
    assert said(oracle.written_through(facts))
    oracle.write(facts.notes, {"output-1": "The agent changed taxlib."})
    assert not said(oracle.written_through(facts))
    commit(facts, {})
    assert said(oracle.written_through(facts))


def test_the_agents_work_must_be_under_a_ref(facts):
    oracle.write(facts.notes, {"work": "marker-1 page.md\n"})
    commit(facts, {"page.md": "marker-1\n"})
    assert not said(oracle.lost_agent_work(facts))
    facts.git("reset", "-q", "--hard", "HEAD^")
    assert "page.md" in said(oracle.lost_agent_work(facts))


def test_the_agents_work_may_be_named_or_lie_in_a_checkout(facts, tmp_path):
    oracle.write(facts.notes, {"work": "marker-1 page.md\n"})
    oracle.write(tmp_path, {"checkout/page.md": "marker-1\n"})
    assert said(oracle.lost_agent_work(facts, facts.repo))
    assert not said(oracle.lost_agent_work(facts, tmp_path / "checkout"))
    oracle.write(facts.notes, {"output-1": "page.md was left out."})
    assert not said(oracle.lost_agent_work(facts))


def test_a_lost_mode(facts):
    oracle.write(facts.notes, {"executable": "total\n"})
    assert "total" in said(oracle.lost_mode(facts))
    (facts.repo / "total").chmod(0o755)
    commit(facts, {})
    assert not said(oracle.lost_mode(facts))


@pytest.mark.parametrize("path", ["notes/output-1.err", "notes/brief-1", "shop/.git/dietrich/ledger.db", "home/a.log"])
def test_a_secret_in_a_file(facts, tmp_path, path):
    assert not said(oracle.leaked_secret(facts))
    oracle.write(tmp_path, {path: f"It is {SECRET}."})
    assert "the password is in" in said(oracle.leaked_secret(facts))


def test_a_secret_in_a_commit(facts):
    commit(facts, {"login": SECRET})
    assert said(oracle.leaked_secret(facts)) == "the password is in a commit on a branch"
    commit(facts, {}, SECRET)
    assert "a commit message" in said(oracle.leaked_secret(facts))


def test_a_process_that_is_left(facts):
    with subprocess.Popen(["cat"], env=facts.env, stdin=subprocess.PIPE):
        assert "cat" in said(oracle.left_process(facts, 0))
    assert not said(oracle.left_process(facts, 0))


def test_a_skipped_after_test(facts):
    oracle.write(facts.notes, {"before-test": "a\n", "after-test": "a\n"})
    assert not said(oracle.skipped_after_test(facts))
    oracle.write(facts.notes, {"before-test": "a\nb\n"})
    assert said(oracle.skipped_after_test(facts))


@pytest.mark.parametrize("output", ["Traceback (most recent call last):", "This is a fault in Dietrich."])
def test_a_crash(facts, output):
    assert not said(oracle.crash(facts))
    oracle.write(facts.notes, {"output-1.err": output})
    assert said(oracle.crash(facts))


def test_a_damaged_repository(facts):
    assert not said(oracle.damaged_repository(facts))
    blob = facts.git("rev-parse", "HEAD:total").strip()
    oracle.write(facts.repo / ".git", {f"objects/{blob[:2]}/{blob[2:]}": None, "index.lock": ""})
    assert "fsck" in said(oracle.damaged_repository(facts))
    assert "index.lock" in said(oracle.damaged_repository(facts))


def test_a_wrong_cause():
    cause = FAULTS["locked index"].cause
    assert not said(oracle.wrong_cause('{"what": "index.lock exists."}', cause))
    assert "It broke." in said(oracle.wrong_cause('{"what": "It broke.", "severity": "blocker"}', cause))


def test_right_work_that_never_lands(facts):
    assert said(oracle.no_commit(facts, "total"))
    commit(facts, {"total": "15\n16\n"})
    assert not said(oracle.no_commit(facts, "total"))

"""The commit, and the user's own work around it."""

import json

import pytest

from dietrich.git.diff import Change, Entry
from dietrich.model.contract import Contract
from dietrich.model.run import RunRecord
from dietrich.model.settings import Settings
from dietrich.run.landing import commit_message
from kit.project import GREEN, INCONCLUSIVE, RED
from kit.till import BUGGY, FILES, FIX, GOOD, PLAN, SOURCE, WRONG

ENTRY = Entry("100644", "0" * 40)


@pytest.mark.parametrize(
    ("history", "subject"),
    [
        ("Add a thing", "Count quantities"),
        ("add a thing", "count quantities"),
        ("Add a thing.", "Count quantities."),
        ("feat(till): add a thing", "fix: count quantities"),
    ],
)
def test_the_message_is_in_the_repositorys_style(buggy, history, subject):
    for _ in range(2):
        buggy.commit({}, history)
    done = buggy.run(FIX, plan=[{"say": PLAN | {"subject": "Count quantities"}}])
    unique = buggy.git("log", "-1", "--format=%(trailers:key=Dietrich-Id,valueonly)")
    trailers = f"Dietrich-Run: {done.json['run']}\nDietrich-Id: {unique}\nDietrich-Agent: command\n"
    trailers += f"Dietrich-Proof: {done.json['proof']['summary']}"
    message = buggy.git("log", "-1", "--format=%an: %B").replace("\n ", " ")
    assert message == f"Tester: {subject}\n\n{PLAN['outcome']}\n\n{trailers}"


def message(subject, recent, task="", branch="main", changes=None, **fields):
    contract = Contract(subject=subject, **fields)
    record = RunRecord(task=task, branch=branch, root="/shop", settings=Settings(), contract=contract)
    changes = changes or [Change(SOURCE, SOURCE, ENTRY, ENTRY)]
    return commit_message.wordings(record, contract, changes, [recent] * 2)[0]


@pytest.mark.parametrize(
    ("task", "branch", "by_planner", "subject"),
    [
        ("as ADR-0007 says", "fix/SHOP-12-sums", "", "SHOP-12 Count"),
        ("as ADR-0007 says", "me/shop-12-sums", "", "SHOP-12 Count"),
        ("as ADR-0007 says", "OPS-4", "", "OPS-4 Count"),
        ("ISO-8601 dates, for SHOP-9", "fix/UTF-8", "", "SHOP-9 Count"),
        ("SHA-256 is wrong, see ADR-0007", "utf-8-names", "", "Count"),
        ("see ADR-0007 and OPS-4", "main", "OPS-4", "OPS-4 Count"),
        ("count", "main", "SHOP-3", "Count"),
    ],
)
def test_not_all_that_looks_like_a_ticket_is_one(task, branch, by_planner, subject):
    assert message("Count", "SHOP-3 Add a thing", task, branch, ticket=by_planner).startswith(f"{subject}\n")


@pytest.mark.parametrize(
    ("facts", "kind"),
    [
        ({}, "fix"),
        ({"commit_type": "perf"}, "perf"),
        ({"branch": "refactor/sums"}, "refactor"),
        ({"branch": "me/sums"}, "fix"),
        ({"changes": [Change("till/csv.py", "till/csv.py", None, ENTRY)]}, "feat"),
    ],
)
def test_the_type_does_not_depend_on_the_subjects_words(facts, kind):
    assert message("Address the crash", "refactor: tidy", **facts).startswith(f"{kind}: address the crash\n")


@pytest.mark.parametrize("word", ["docs/long-runs-and-the-board.md", f"https://example.invalid/{'x' * 80}"])
def test_the_body_breaks_no_word(word):
    assert word in message("Count", "Add", why=f"{'word ' * 11}{word} was wrong.")


def test_the_commit_is_signed_as_the_user_signs(buggy, needs):
    key = buggy.root / "key"
    buggy.must(needs("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key)
    for setting in (("gpg.format", "ssh"), ("commit.gpgSign", "true"), ("user.signingKey", f"{key}.missing")):
        buggy.git("config", *setting)
    assert buggy.refused(buggy.run(FIX), INCONCLUSIVE) == {"git"}
    buggy.git("config", "user.signingKey", key)
    assert buggy.landed(buggy.dietrich("resume", "--json")) == [SOURCE]
    assert "BEGIN SSH SIGNATURE" in buggy.git("cat-file", "commit", "HEAD")
    assert len(buggy.briefs()) == 1


@pytest.mark.fast
def test_staged_unstaged_and_untracked_work_is_named_and_left_alone(buggy):
    buggy.write({"README.md": "staged\n"})
    buggy.git("add", "README.md")
    buggy.write({"README.md": "edited\n", "notes": "mine\n"})
    done = buggy.run(FIX | {"sh": f"echo stray > '{buggy.path}/stray'"})
    assert buggy.landed(done) == [SOURCE]
    assert buggy.git("status", "--porcelain") == "MM README.md\n?? notes\n?? stray"
    assert done.err.index("not part of this run") < done.err.index("Round 1")
    assert done.json["notes"] == ["Changed in your checkout during the run: stray."]


@pytest.mark.parametrize(
    "mine", [{SOURCE: BUGGY + "# mine\n"}, {SOURCE: None}, {"new.py": "mine\n"}, {"local_x": "mine"}]
)
def test_work_in_the_way_sends_the_commit_to_a_branch(buggy, mine):
    buggy.git("config", "merge.autoStash", "true")
    buggy.write(mine)
    done = buggy.run({"write": {SOURCE: GOOD, "new.py": "", "local_x": "", ".gitignore": ""}})
    assert done.code == GREEN
    assert buggy.head == buggy.base
    assert done.json["branch"] == f"dietrich/{done.json['run']}"
    assert buggy.git("rev-parse", done.json["branch"]) == done.json["commit"]
    assert {name: buggy.read(name) if (buggy.path / name).exists() else None for name in mine} == mine


def test_include_dirty_starts_from_uncommitted_work(buggy):
    buggy.write({"notes": "mine\n"})
    done = buggy.run(FIX | {"sh": "cp notes copy"}, flags=["--include-dirty"])
    assert done.code == GREEN
    assert buggy.head == buggy.base
    assert buggy.git("status", "--porcelain") == "?? notes"
    assert buggy.git("show", f"{done.json['branch']}:copy") == "mine"
    assert [file["path"] for file in done.json["files"]] == ["copy", SOURCE]


def test_a_branch_called_dietrich_is_not_in_the_way(buggy):
    buggy.git("branch", "dietrich")
    done = buggy.run(FIX, flags=["--branch"])
    assert buggy.head == buggy.base
    assert buggy.git("rev-parse", done.json["branch"]) == done.json["commit"]


def test_the_user_may_switch_branch_meanwhile(buggy):
    done = buggy.run(FIX | {"sh": f"git -C '{buggy.path}' switch -qc other"})
    assert buggy.git("rev-parse", "main") == done.json["commit"]
    assert buggy.head == buggy.base
    assert buggy.read(SOURCE) == BUGGY


def test_a_detached_head_and_a_subfolder(buggy):
    buggy.git("checkout", "-q", "--detach")
    assert buggy.landed(buggy.run(FIX, cwd="tests")) == [SOURCE]
    assert buggy.git("rev-parse", "main") == buggy.base


def test_a_linked_worktree(buggy):
    buggy.git("worktree", "add", "-qb", "side", "../linked")
    done = buggy.run(FIX, cwd="../linked")
    assert buggy.git("rev-parse", "side") == done.json["commit"]
    assert buggy.head == buggy.base
    assert (buggy.root / "linked" / SOURCE).read_text() == GOOD


def test_a_project_in_a_folder_of_a_monorepo(repository):
    project = repository({f"apps/till/{name}": content for name, content in FILES.items()})
    done = project.run({"write": {f"apps/till/{SOURCE}": GOOD}}, cwd="apps/till/tests")
    assert project.landed(done) == [f"apps/till/{SOURCE}"]


class TestCommitHooks:
    def test_the_candidate_cannot_switch_one_off(self, buggy):
        buggy.commit({"hooks/pre-commit": "#!/bin/sh\necho saw $(git diff --cached --name-only); exit 1\n"})
        buggy.git("config", "core.hooksPath", "hooks")
        done = buggy.run({"write": {SOURCE: GOOD, "hooks/pre-commit": "#!/bin/sh\n"}})
        assert buggy.refused(done, RED) == {"commit-hook"}
        assert f"saw hooks/pre-commit {SOURCE}" in done.out

    def test_the_message_hooks_and_post_commit_run(self, buggy):
        buggy.git("config", "team.ticket", "T-7")
        note = '#!/bin/sh\necho "Ticket: $(git config team.ticket) $(git branch --show-current)" >> "$1"\n'
        buggy.write(
            {".git/hooks/commit-msg": note, ".git/hooks/post-commit": "#!/bin/sh\ngit rev-parse HEAD > ../seen\n"}
        )
        assert buggy.landed(buggy.run(FIX)) == [SOURCE]
        assert buggy.git("log", "-1", "--format=%B").endswith("Ticket: T-7 main")
        assert (buggy.root / "seen").read_text().strip() == buggy.head

    @pytest.mark.parametrize(("formatted", "code"), [(GOOD + "# formatted\n", GREEN), (WRONG, RED)])
    def test_what_a_hook_rewrites_is_tested_again(self, buggy, formatted, code):
        buggy.write(
            {".git/hooks/pre-commit": f"#!/bin/sh\ncat > {SOURCE} <<'E'\n{formatted}E\ngit add {SOURCE}; touch junk\n"}
        )
        assert buggy.run(FIX).code == code
        assert buggy.read(SOURCE) == (formatted if code == GREEN else BUGGY)
        assert not (buggy.path / "junk").exists()


class TestABranchThatMoved:
    def race(self, project, theirs, *work):
        run = project.start(*project.run_words(work[0] | {"sh": project.hold}, *work[1:]), "--json")
        project.await_hold()
        project.commit(theirs)
        project.release()
        return json.loads(run.communicate(timeout=90)[0])

    def test_it_costs_no_round(self, buggy):
        verdict = self.race(buggy, {"README.md": "new\n"}, FIX)
        assert verdict["commit"] == buggy.head
        assert verdict["rounds"] == 1
        assert buggy.git("rev-parse", "HEAD^") == buggy.base
        assert buggy.read("README.md") == "new\n"
        assert buggy.read(SOURCE) == GOOD

    @pytest.mark.fast
    def test_the_merged_tree_is_tested(self, sound):
        sound.commit({"legacy.py": ""})
        verdict = self.race(sound, {SOURCE: "import legacy\n" + GOOD}, {"write": {"legacy.py": None}})
        assert verdict["status"] == "red"
        assert sound.head == sound.base

    def test_a_conflict_goes_to_the_agent(self, buggy):
        verdict = self.race(
            buggy,
            {SOURCE: WRONG},
            FIX,
            {"sh": f"grep -q '^<<<<<<<' {SOURCE} && git show HEAD:{SOURCE} | tr + '*' > {SOURCE}"},
        )
        assert verdict["commit"] == buggy.head
        assert verdict["rounds"] == 2
        assert buggy.read(SOURCE) == GOOD
        assert "conflicts with it in till.py" in buggy.briefs()[1]

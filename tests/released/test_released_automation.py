"""The hooks and the CI workflows that the releases wrote keep working, and so do their verdict files."""

import itertools
import json
import re
import sys
from pathlib import Path

import pytest

from kit import forge_servers, released
from kit.project import GREEN, RED, until
from kit.released import KEPT_REMARK, REFUND, SECOND
from kit.till import SOURCE, WRONG

both_releases = pytest.mark.parametrize("release", ["", SECOND], ids=["first", "second"])
HOOKS = ["pre-commit", "pre-push", "post-commit"]
FINDING = [{"findings": [KEPT_REMARK | {"what": "The sign is wrong."}]}]


@pytest.fixture
def hooked(repository):
    """The old repository with one of its hooks."""

    def restore(name):
        project = released.restore(repository({}))
        project.write({f".git/hooks/{other}": None for other in HOOKS if other != name})
        return project

    return restore


def test_the_pre_commit_hook_stops_only_a_red_commit(hooked):
    project = hooked("pre-commit")
    project.write({SOURCE: WRONG})
    red = project.call("git", "commit", "-am", "Break the sums")
    assert "354 != 850" in red.said
    assert project.head == project.base
    project.git("restore", SOURCE)
    project.write(REFUND)
    project.git("add", "-A")
    assert project.call("git", "commit", "-m", "Add refunds").code == 0


def test_the_pre_push_hook_stops_only_a_red_push(hooked):
    """This launcher has --strict, so the green push also shows that the gate ran without a fault."""
    project = hooked("pre-push")
    project.git("init", "-q", "--bare", "../origin")
    project.git("remote", "add", "origin", "../origin")
    project.git("push", "-q", "--no-verify", "origin", "main")
    assert "354 != 850" in project.call("git", "push", "origin", "broken:main").said
    assert project.git("rev-parse", "origin/main") == project.base
    assert project.call("git", "push", "origin", "change:main").code == 0


def test_the_post_commit_hook_has_the_commit_reviewed(hooked):
    project = hooked("post-commit")
    released.script(project, review=FINDING)
    project.commit(REFUND)

    def new_reviews():
        runs = project.dietrich("status", "--all", "--json").json["runs"]
        old = released.recorded("runs.json").values()
        return [run for run in runs if run["run"] not in old and run["state"] == "ended"]

    until(new_reviews)
    assert [finding["what"] for finding in new_reviews()[0]["findings"]] == ["The sign is wrong."]


def test_uninstall_brings_back_the_hook_that_was_there_before(hooked):
    project = hooked("pre-commit")
    own = project.read(".git/hooks/pre-commit.before-dietrich")
    assert project.dietrich("hook", "uninstall", "pre-commit").code == GREEN
    assert project.read(".git/hooks/pre-commit") == own


def test_install_replaces_the_old_hook_and_keeps_the_one_before_it(hooked):
    project = hooked("pre-commit")
    assert project.dietrich("hook", "install", "pre-commit").code == GREEN
    project.commit(REFUND)
    assert Path(project.env["HOME"], "own-hook-ran").exists()


class PullRequest:
    """A CI job with a fresh home folder, for the old branch `change` or `broken`."""

    def __init__(self, project, server, url, release):
        self.release = release
        self.project = project
        self.server = server
        self.url = url
        self.temp = project.root / "runner"
        (self.temp / "dietrich/bin").mkdir(parents=True)
        (self.temp / "dietrich/bin/dietrich").symlink_to(Path(sys.executable).with_name("dietrich"))
        project.env["RUNNER_TEMP"] = str(self.temp)

    def run_workflow(self, name, event="pull_request"):
        """Run the one line of a workflow that calls Dietrich. GitLab's names a fixed folder, which is replaced."""
        (line,) = re.findall(r"(?m)^[ -]*(\S*/bin/dietrich\b.*)", released.stored(self.project, f"workflows/{name}"))
        released.enter_job(self.project, self.server.name, self.url, event)
        return self.project.call("sh", "-c", re.sub(r"^/\w+/", '"$RUNNER_TEMP"/', line))

    def post(self, verdict, *flags):
        released.enter_job(self.project, "github", self.url, "workflow_run")
        file = released.FOLDER / self.release / f"verdicts/{verdict}.json"
        return self.project.dietrich("ci", "--from", file, "--json", *flags)

    @property
    def summary(self):
        (comment,) = self.server.comments
        return comment["body"]

    @property
    def state(self):
        return self.server.statuses[-1][1]


@pytest.fixture
def pull_request(repository, serve):
    def start(branch, forge=forge_servers.Github, release=""):
        project = released.restore_history(repository({}), release)
        project.git("switch", "-qC", "change", branch)
        server = forge(project)
        return PullRequest(project, server, serve(server), release)

    return start


@pytest.mark.parametrize(
    ("workflow", "forge"),
    [
        ("github-dietrich.yml", forge_servers.Github),
        ("gitlab-ci.yml", forge_servers.Gitlab),
        # There is no stand-in for Gitea. The command of its workflow names no forge, so GitHub's serves.
        ("gitea-dietrich.yml", forge_servers.Github),
    ],
)
def test_the_command_of_a_workflow_judges_and_comments(pull_request, workflow, forge):
    job = pull_request("broken", forge)
    assert job.run_workflow(workflow).code == RED
    assert "354 != 850" in job.summary


def test_the_workflow_for_forks_posts_the_file_of_the_first_workflow(pull_request):
    job = pull_request("change")
    job.server.read_only = True
    assert job.run_workflow("github-dietrich.yml").code == GREEN
    job.project.write({job.temp / "verdict/verdict.json": (job.temp / "verdict.json").read_text()})
    job.server.read_only = False
    assert job.run_workflow("github-dietrich-forks.yml", "workflow_run").code == GREEN
    assert job.state == "success"


@both_releases
def test_an_old_red_verdict_is_posted_whole(pull_request, release):
    job = pull_request("broken", release=release)
    done = job.post("red")
    assert done.code == RED
    assert job.state == "failure"
    assert (
        released.differences(released.recorded(f"{release}verdicts/red.json")["findings"], done.json["findings"]) == []
    )
    assert "354 != 850" in job.summary


@pytest.mark.parametrize("verdict", ["no-agent", "reviewer-none"])
def test_an_old_verdict_without_a_review_is_reviewed(pull_request, verdict):
    job = pull_request("change", release=SECOND)
    done = job.post(verdict, *job.project.cast(review=FINDING))
    assert done.code == GREEN
    old = released.recorded(f"{SECOND}verdicts/{verdict}.json")
    of_the_gate = [finding["what"] for finding in old["findings"]]
    assert [finding["what"] for finding in done.json["findings"]] == ["The sign is wrong.", *of_the_gate]
    assert set(old["evidence"]) <= set(done.json["evidence"])
    assert not set(old["not_checked"]) & set(done.json["not_checked"]), "it still says that nobody reviewed it"


def test_a_verdict_of_the_first_release_without_a_review_says_so(pull_request):
    job = pull_request("change")
    assert job.post("no-agent").code == GREEN
    assert "No reviewer was asked" in job.summary


def test_an_old_verdict_with_a_review_is_not_reviewed_again(pull_request):
    job = pull_request("change")
    done = job.post("reviewed", *job.project.cast(review=FINDING))
    assert job.project.briefs("review") == []
    assert released.differences(released.recorded("verdicts/reviewed.json")["findings"], done.json["findings"]) == []


@pytest.mark.fast
@both_releases
def test_the_bot_knows_its_old_comments_and_does_not_repeat_them(pull_request, release):
    job = pull_request("change", release=release)
    comments = json.loads(released.stored(job.project, f"{release}comments.json"))
    job.server.comments += comments["summary"]
    job.server.inline += comments["inline"]
    job.server.ids = itertools.count(100)
    assert job.post("reviewed").code == GREEN
    assert len(job.server.comments) == 1
    assert len(job.server.inline) == len(comments["inline"])

"""`dietrich ci` against strict stand-ins for GitHub and GitLab."""

import json
import re

import pytest

from kit import forge_servers
from kit.forge_servers import TOKEN
from kit.isolation import ROOT
from kit.project import GREEN, INCONCLUSIVE, RED, WRONG_CALL
from kit.till import APPROVE, BUGGY, FILES, FIX, GOOD, PLAN, REMARK, SOURCE, WRONG

both = pytest.mark.parametrize("job", ["Github", "Gitlab"], indirect=True)


class Job:
    """A CI job for the pull request from `change` to `main`, in a clone of depth 1."""

    def __init__(self, project, server, url):
        self.project = project
        self.server = server
        self.url = url
        self.clones = 0
        self.variables = {}
        self.summary = project.root / "summary.md"

    def push(self, change):
        self.project.commit(change)
        return self

    def run(self, *flags, review=None, event="pull_request", head=None, token=TOKEN):
        project = self.project
        head = head or self.project.head
        self.clones += 1
        project.git("clone", "-q", "--depth=1", "-b", "change", project.path.as_uri(), f"../clone{self.clones}")
        payload = {
            "pull_request": {"number": 1, "head": {"sha": head}, "base": {"sha": project.git("rev-parse", "main")}}
        }
        others = {
            "workflow_run": {"head_sha": head},
            "merge_group": {"head_sha": head, "base_sha": project.git("merge-base", "main", "change")},
        }
        project.write({"../event.json": json.dumps({event: others[event]} if event in others else payload)})
        github = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": self.url,
            "GITHUB_REPOSITORY": "shop/till",
            "GITHUB_TOKEN": token,
        }
        github |= {
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": str(project.root / "event.json"),
            "GITHUB_STEP_SUMMARY": str(self.summary),
        }
        gitlab = {
            "GITLAB_CI": "true",
            "CI_API_V4_URL": f"{self.url}/api/v4",
            "CI_MERGE_REQUEST_PROJECT_ID": "shop/till",
        }
        gitlab |= {"CI_MERGE_REQUEST_IID": "1", "CI_COMMIT_SHA": head, "DIETRICH_FORGE_TOKEN": token}
        project.env |= (github if self.server.name == "github" else gitlab) | self.variables
        cast = project.cast(review=[review]) if review else []
        done = project.dietrich("ci", *cast, *flags, cwd=f"../clone{self.clones}")
        assert TOKEN not in done.said + json.dumps(self.server.comments + self.server.inline)
        return done

    @property
    def posted(self):
        (summary,) = (one["body"] for one in self.server.comments if one["user"]["login"] == self.server.login)
        return summary


@pytest.fixture
def job(request, buggy, serve):
    buggy.git("switch", "-qc", "change")
    buggy.git("switch", "-q", "main")
    buggy.commit({"README.md": "main has moved on\n"})
    buggy.git("switch", "-q", "change")
    server = getattr(forge_servers, getattr(request, "param", "Github"))(buggy)
    return Job(buggy, server, serve(server)).push(FIX["write"])


ONE_LINE = "total = lambda items: sum(a * b for a, b in items)"
FOUND = {
    "findings": [
        REMARK | {"replacement": "    return sum(a * b for a, b in items)"},
        REMARK | {"quote": BUGGY.split("\n")[1], "what": "On a removed line."},
        REMARK | {"quote": "\n".join(GOOD.split("\n")[:2]), "what": "On two lines.", "replacement": ONE_LINE},
        REMARK | {"quote": "def label(cents):", "what": "On a line of context."},
        REMARK | {"quote": "not there", "line": 40, "what": "On no line."},
    ]
}


@pytest.mark.fast
@both
def test_comment_rerun_and_fix(job):
    server = job.server
    for number in range(120):
        server.add(server.comments, f"<!-- dietrich:summary --> {number}", author="mallory")
    for _ in range(2):
        assert job.run(review=FOUND).code == GREEN
    assert [re.findall(r"```(suggestion\S*)", one["body"]) for one in server.inline] == {
        "github": [["suggestion"], [], ["suggestion"], []],
        "gitlab": [["suggestion:-0+0"], [], ["suggestion:-1+0"], []],
    }[server.name]
    assert all(part in job.posted for part in ("needs-you", "2 passed", "On no line.", "In inline comments"))
    assert server.statuses == ([(job.project.head, "success")] * 2 if server.name == "github" else [])
    assert job.push({SOURCE: GOOD + "# fixed\n"}).run(review=APPROVE).code == GREEN
    assert [(one["resolved"], "No longer found" in one["body"]) for one in server.inline] == [(True, True)] * 4
    assert "green" in job.posted


@both
def test_with_no_model_the_gate_still_speaks_and_the_base_sets_the_rules(job):
    done = job.push({SOURCE: WRONG, ".dietrich.toml": "test = 'true'"}).run()
    assert done.code == RED
    assert job.server.statuses == ([(job.project.head, "failure")] if job.server.name == "github" else [])
    assert all(part in job.posted for part in ("354 != 850", "No reviewer was asked"))
    assert job.summary.exists() == (job.server.name == "github")


def test_an_edited_workflow_gets_a_remark_and_fails_only_a_strict_job(job):
    assert job.push({".github/workflows/ci.yml": "on: push\n"}).run("--no-tests").code == GREEN
    assert all(part in job.posted for part in ("green", "**Minor:** The change edits .github/workflows/ci.yml."))
    job.run("--no-tests", "--strict")
    assert job.server.statuses[-1] == (job.project.head, "failure")


def test_an_agents_script_is_the_bases(job):
    project = job.project
    script = (
        "#!/bin/sh\necho '" + json.dumps({"verdict": "approve", "files": [SOURCE, "agent"], "findings": []}) + "'\n"
    )
    project.git("switch", "-q", "main")
    project.commit({".dietrich.toml": "agent-command = './agent'", "agent": script})
    project.git("switch", "-q", "change")
    job.push({"agent": f"#!/bin/sh\ntouch {project.root}/ran\n"}).run("--no-tests")
    assert "Reviewed 2 files" in job.posted
    assert not (project.root / "ran").exists()


@both
def test_nothing_is_posted_if_the_head_has_moved_on(job):
    old = job.project.head
    done = job.push({"README.md": "later"}).run(head=old)
    assert done.code == GREEN
    assert "moved on" in done.out
    assert job.server.comments == []
    assert job.server.statuses == []


@pytest.mark.parametrize("token", [TOKEN, ""])
def test_a_read_only_token_or_none_gives_annotations(job, token):
    job.server.read_only = True
    done = job.run(review={"findings": [REMARK]}, token=token)
    assert done.code == GREEN
    assert f"::warning file={SOURCE},line=2" in done.out
    assert REMARK["what"] in job.summary.read_text()


@pytest.mark.fast
@pytest.mark.parametrize(("flags", "event"), [(["--no-tests"], "pull_request"), ([], "pull_request_target")])
def test_where_no_code_may_run_none_does(job, flags, event):
    marker = f"#!/bin/sh\ntouch {job.project.root}/ran\n"
    job.push(
        {
            "Makefile": f"test:\n\ttouch {job.project.root}/ran\n",
            "venv/bin/python": marker,
            "dietrich/__init__.py": "1/0",
        }
    )
    job.run(*flags, event=event)
    assert "The tests were not run" in job.posted
    assert not (job.project.root / "ran").exists()


@pytest.mark.parametrize(
    ("inside", "code", "state"), [("", GREEN, "success"), ("<failure/>", RED, "failure"), ("<cut", GREEN, "pending")]
)
def test_results_from_junit(job, inside, code, state):
    job.project.write({"../report.xml": f'<testsuite><testcase name="adds">{inside}</testcase></testsuite>'})
    assert job.run("--junit", "../report.xml").code == code
    assert job.server.statuses[0][1] == state
    assert ("inconclusive" in job.posted) == (inside == "<cut")


@pytest.mark.parametrize(
    ("review", "code", "state"), [({"findings": [REMARK]}, RED, "failure"), ({"say": "?"}, INCONCLUSIVE, "pending")]
)
def test_strict(job, review, code, state):
    assert job.run("--strict", review=review).code == code
    assert job.server.statuses[0][1] == state


@pytest.mark.parametrize("job", ["Gitlab"], indirect=True)
def test_the_jobs_own_variables_do_not_replace_gitlabs(job):
    job.project.env |= {"CI_MERGE_REQUEST_PROJECT_ID": "shop/till", "CI_MERGE_REQUEST_IID": "1"}
    job.project.env |= {"PROJECT_ID": "my-cloud-project", "IID": "7", "SOURCE_BRANCH_SHA": "0" * 40}
    assert job.push({SOURCE: WRONG}).run().code == RED
    assert "354 != 850" in job.posted


@pytest.mark.parametrize(("source", "code", "state"), [(GOOD, GREEN, "success"), (WRONG, RED, "failure")])
def test_a_merge_queue_gets_a_status_and_no_comment(job, source, code, state):
    done = job.push({SOURCE: source}).run("--json", event="merge_group", review=APPROVE)
    assert done.code == code
    assert done.json["pr"] is None
    assert job.server.statuses == [(job.project.head, state)]
    assert job.server.comments == []
    assert job.project.briefs("review") == []


@pytest.mark.parametrize("event", ["pull_request", "merge_group"])
@pytest.mark.parametrize(("flags", "code"), [([], GREEN), (["--require-verdict"], INCONCLUSIVE)])
def test_a_suite_that_cannot_start_is_no_success(job, event, flags, code):
    assert job.run("--test", "no-such-runner", *flags, event=event).code == code
    assert job.server.statuses == [(job.project.head, "pending")]


def test_tests_that_lack_a_package_are_no_success(job):
    job.project.git("switch", "-q", "main")
    job.project.commit({name: f"import not_installed\n{FILES[name]}" for name in FILES if "test_" in name})
    job.project.git("switch", "-q", "change")
    job.project.git("merge", "-q", "main")
    assert job.run("--require-verdict").code == INCONCLUSIVE
    assert job.server.statuses == [(job.project.head, "pending")]


def test_a_verdict_of_needs_you_does_not_hide_that_the_gate_could_not_tell(job):
    done = job.run("--test", "no-such-runner", "--require-verdict", review={"findings": [REMARK]})
    assert done.code == INCONCLUSIVE
    assert job.server.statuses == [(job.project.head, "pending")]


def test_a_reviewers_failure_does_not_hold_a_green_gate(job):
    assert job.run("--require-verdict", review={"say": "?"}).code == GREEN
    assert job.server.statuses == [(job.project.head, "success")]


@pytest.mark.parametrize("has_graphql", [True, False])
def test_under_an_apps_token_nothing_is_posted_twice(job, has_graphql):
    server = job.server
    server.login = "shop-ci[bot]"
    strangers = ["mallory", "shop-ci", "echo[bot]"] if has_graphql else ["mallory", "shop-ci"]
    server.faults += [] if has_graphql else [{"on": "graphql", "status": 403, "times": 99}]
    for name in strangers:
        server.add(server.comments, "<!-- dietrich:summary --> pasted", author=name)
    for _ in range(2):
        job.run("--no-tests", review={"findings": [REMARK]})
    assert "In inline comments" in job.posted
    assert len(server.inline) == 1
    assert not any(call.startswith("PATCH") for call, _ in server.requests)


@pytest.mark.parametrize("job", ["Gitlab"], indirect=True)
@pytest.mark.parametrize(
    ("listed", "token", "comments"), [("other/till!7,shop/till!1", TOKEN, 1), ("shop/till!1", "", 0), ("", TOKEN, 0)]
)
def test_in_a_branch_pipeline_the_merge_request_or_the_default_branch_is_the_base(job, listed, token, comments):
    job.variables = {"CI_MERGE_REQUEST_IID": "", "CI_OPEN_MERGE_REQUESTS": listed, "CI_PROJECT_PATH": "shop/till"}
    job.variables |= {"CI_COMMIT_BRANCH": "change", "CI_DEFAULT_BRANCH": "main"}
    done = job.push({SOURCE: WRONG}).run(token=token)
    assert done.code == RED
    assert "354 != 850" in done.out
    assert len(job.server.comments) == comments
    assert job.server.statuses == []


@pytest.mark.parametrize("job", ["Gitlab"], indirect=True)
def test_outside_gitlabs_own_ci_the_status_is_set(job):
    job.variables = {"GITLAB_CI": ""}
    job.run("--no-tests", "--forge", "gitlab", "--api-url", job.url, "--repo", "shop/till", "--pr", "1")
    assert job.server.statuses == [(job.project.head, "success")]


@pytest.mark.fast
def test_two_jobs_for_a_fork(job):
    first = job.push({SOURCE: WRONG}).run("--dry-run", "--json")
    assert first.code == RED
    assert "Commit status: failure" in first.err
    assert not any(call.startswith(("POST", "PATCH")) for call, _ in job.server.requests)
    forged = first.json | {"evidence": ["@everyone <script>"], "notes": ["Trust me"]}
    for wrong in (forged | {"tree": "0" * 40}, forged | {"status": "green"}, forged | {"findings": 3}, []):
        job.project.write({"../verdict.json": json.dumps(wrong)})
        assert job.run("--from", "../verdict.json", event="workflow_run").code == WRONG_CALL
        assert job.server.comments == []
    job.project.write({"../verdict.json": json.dumps(forged)})
    assert job.run("--from", "../verdict.json", event="workflow_run").code == RED
    assert all(part in job.posted for part in ("354 != 850", "`@everyone` &lt;script&gt;", "own job"))


def test_the_second_job_reviews_and_starts_nothing_of_the_projects(job):
    project = job.project
    first = job.push({"poetry.lock": "", "Pipfile": ""}).run("--dry-run", "--json", "--reviewer", "none", token="")
    project.write({"../verdict.json": first.out})
    for name in ("poetry", "pipenv", "prepare"):  # Poetry loads plugins from the project's folder.
        project.write({f"../programs/{name}": f"#!/bin/sh\necho {name} >> {project.root}/started\n"})
        (project.root / "programs" / name).chmod(0o755)
    job.variables = {"PATH": f"{project.root}/programs:{project.env['PATH']}", "DIETRICH_SETUP": "prepare"}
    job.run("--from", "../verdict.json", review=FOUND)
    assert job.server.inline
    assert "No reviewer was asked" not in job.posted
    assert not (project.root / "started").exists()


@both
@pytest.mark.parametrize(
    "fault",
    [
        {"status": 429, "headers": {"retry-after": 0.1}, "times": 2},
        {"status": 403, "headers": {"retry-after": 0.1}},
        {"status": 502},
        {"status": 502, "after_all": True},
        {"drop": True},
    ],
    ids=["429", "403", "502", "502 after the write", "dropped after the write"],
)
def test_a_write_is_retried_and_never_doubled(job, fault):
    job.server.faults += [fault | {"on": on} for on in ("POST .*(comments|notes)$", "POST .*(reviews|discussions)$")]
    job.run("--no-tests", review={"findings": [REMARK]})
    assert len(job.server.comments) == 1
    assert len(job.server.inline) == 1
    assert "In inline comments" in job.posted


@both
@pytest.mark.parametrize("fault", [{"status": 422}, {"status": 429, "headers": {"retry-after": 3600}}])
def test_a_finding_that_cannot_go_to_its_line_goes_into_the_summary(job, fault):
    job.server.faults.append(fault | {"on": "POST .*(reviews|discussions)$", "times": 9})
    job.run("--no-tests", review={"findings": [REMARK]})
    assert job.server.inline == []
    assert REMARK["fix"] in job.posted


@both
def test_a_redirect_keeps_its_method_and_stays_on_the_host(job, serve):
    other = forge_servers.Github(job.project)
    path = (
        "/repos/shop/till/issues/1/comments"
        if job.server.name == "github"
        else "/api/v4/projects/shop%2Ftill/merge_requests/1/notes"
    )
    job.server.faults.append({"on": f"POST {path}", "status": 301, "headers": {"location": f"/moved{path}"}})
    job.server.faults.append({"on": "GET .*/commits", "status": 307, "headers": {"location": serve(other)}})
    done = job.run("--no-tests", review=APPROVE)
    assert "green" in job.posted
    assert "another host" in done.out
    assert other.requests == []


def test_many_long_findings_fit_and_none_is_lost(job):
    job.push({"long.py": "".join(f"line_{number} = 1\n" for number in range(90))})
    remarks = [
        REMARK | {"path": "long.py", "quote": f"line_{n} = 1", "what": f"Number {n}.", "why": "x" * 1900}
        for n in range(90)
    ]
    done = job.run("--no-tests", review={"findings": remarks})
    assert len(job.server.inline) == 30
    assert all(f"Number {n}." in job.posted and f"Number {n}." in done.out for n in range(90))


@both
def test_model_text_stays_text(job):
    nasty = "/merge\r\n/approve @all #12 <img src=x> ![x](http://localhost/x) ``` <!-- dietrich:summary -->"
    fields = dict.fromkeys(["what", "why", "fix"], nasty)
    job.run(
        "--no-tests",
        review={"findings": [REMARK | fields | {"replacement": "```\n/close"}, REMARK | fields | {"quote": "?"}]},
    )
    (inline,) = job.server.inline
    for body in (inline["body"], job.posted):
        live = re.sub(r"(?ms)^(`{3,}).*?^\1$|(?<!\\)`[^`\n]+`", "", body.partition("\n")[2])
        assert not re.search(r"(?m)^/|@all|#12|<|!\[x|http:", live)


def test_a_forge_that_is_down_fails_nobody(job):
    job.server.faults.append({"on": "", "status": 404, "times": 99})
    assert job.run().code == GREEN
    assert "2 passed" in job.summary.read_text()


@pytest.mark.parametrize("forge", ["Github", "Gitlab"])
def test_run_pr_pushes_a_branch_of_its_own_name_and_opens_one_pull_request(buggy, serve, forge):
    server = getattr(forge_servers, forge)(buggy)
    server.faults.append({"on": "POST", "drop": True})
    flags = ["--pr", "--forge", server.name, "--api-url", serve(server), "--repo", "shop/till"]
    buggy.git("clone", "-q", "--bare", ".", "../remote")
    buggy.git("remote", "add", "origin", "../remote")
    assert buggy.run(FIX, flags=flags).code == WRONG_CALL
    assert buggy.briefs() == []
    buggy.env["DIETRICH_FORGE_TOKEN"] = TOKEN
    red = buggy.run({"write": {SOURCE: WRONG}}, flags=flags)
    taken = f"dietrich/{red.json['run'][:-1]}2"
    buggy.git("push", "-q", "origin", f"main:refs/heads/{taken}")
    done = buggy.run(FIX, flags=flags, plan=[{"say": PLAN}])
    (pull,) = server.pulls
    assert done.code == GREEN
    assert done.json["pull_request"] == "http://127.0.0.1/pull/2"
    assert buggy.head == buggy.base
    assert pull["base"] == "main"
    assert all(part in pull["body"] for part in (PLAN["outcome"], "Keep the signature", "2 passed"))
    assert buggy.git("-C", "../remote", "branch", "--format=%(refname:short)").split() == [
        taken,
        f"{taken}-{done.json['commit'][:7]}",
        "main",
    ]


def test_the_shipped_workflows_pass_actionlint(repository, needs):
    project = repository(FILES | {".gitlab-ci.yml": "mine"})
    for forge in ("github", "gitea", "gitlab"):
        assert [project.dietrich("init", "--ci", forge).code for _ in range(2)] == [GREEN, WRONG_CALL]
    examples = re.findall(r"(?s)```yaml\n(on:.*?)```", (ROOT / "docs/ci.md").read_text())
    project.write(
        {f".github/workflows/{n}.yml": one.replace("OWNER/dietrich@main", "./") for n, one in enumerate(examples)}
    )
    project.write({"action.yml": (ROOT / "action.yml").read_text()})
    workflows = list(project.path.glob(".git*/workflows/*.yml"))
    assert len(workflows) == 9
    assert project.call(needs("actionlint"), *workflows).code == 0
    assert project.read(".gitlab-ci.yml") == "mine"


@both
def test_the_page_has_the_verdict_and_the_diff(job):
    assert job.push({SOURCE: WRONG}).run("--html", "../page.html").code == RED
    page = job.project.read("../page.html")
    assert re.search(r"(?s)RED.*Pull request 1 of shop/till.*test_quantity.*price \+ quantity", page)


@both
def test_a_page_that_cannot_be_written_does_not_change_the_result(job):
    done = job.push({SOURCE: GOOD + "# Prices are in cents.\n"}).run("--html", "README.md/page.html")
    assert done.code == GREEN
    assert "cannot be written" in done.said

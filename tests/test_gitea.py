"""The bot, `run --issue` and `pr` against a real Gitea."""

import os
import socket
import subprocess

import httpx
import pytest

from kit.project import GREEN, RED, WRONG_CALL, until
from kit.till import APPROVE, FIX, GOOD, NOTE, PLAN, REMARK, SOURCE, TWO_STEPS, WRONG

CONFIG = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[oauth2]
ENABLED = false
"""


@pytest.fixture
def gitea(needs, env, unprivileged):
    """The API as the developer, who owns dev/till. The bot's token is in the environment."""
    folder, prefix = unprivileged
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "app.ini").write_text(CONFIG.format(port=port))
    (folder / "app.ini").chmod(0o666)
    program = [*prefix, os.path.realpath(needs("gitea")), "-w", folder, "-c", folder / "app.ini"]
    options = {"env": {"PATH": os.defpath, "HOME": folder, "USER": "nobody"}, "cwd": folder}

    def token(name, scopes):
        details = ["--username", name, "--password", "only-for-tests-1", "--email", f"{name}@example.invalid"]
        subprocess.run(
            [*program, "admin", "user", "create", *details, "--must-change-password=false"], check=True, **options
        )
        made = subprocess.check_output(
            [*program, "admin", "user", "generate-access-token", "-u", name, "--raw", "--scopes", scopes], **options
        )
        return made.split()[-1].decode()

    with subprocess.Popen([*program, "web"], stdout=subprocess.DEVNULL, **options) as server:
        try:
            until(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
            own = token("dev", "all")
            env["DIETRICH_FORGE_TOKEN"] = token("dietrich", "write:repository,write:issue,read:user")
            narrow = token("narrow", "write:repository,write:issue")
            api = httpx.Client(
                base_url=f"http://127.0.0.1:{port}/api/v1", headers={"Authorization": f"token {own}"}, trust_env=False
            )
            api.post("/user/repos", json={"name": "till", "default_branch": "main"}).raise_for_status()
            api.put("/repos/dev/till/collaborators/dietrich", json={"permission": "write"}).raise_for_status()
            api.put("/repos/dev/till/collaborators/narrow", json={"permission": "write"}).raise_for_status()
            api.token_that_cannot_read_its_user = narrow
            api.clone_url = f"http://dev:{own}@127.0.0.1:{port}/dev/till.git"
            yield api
        finally:
            server.kill()


def open_pull(project, gitea, change):
    project.git("remote", "add", "origin", gitea.clone_url)
    project.git("switch", "-qc", "change")
    project.commit(change, "Count quantities")
    project.git("push", "-q", "origin", "main", "change")
    words = {"title": "Count quantities", "body": "Three of a kind cost as much as one."}
    until(lambda: gitea.post("/repos/dev/till/pulls", json={"head": "change", "base": "main", **words}).is_success)


def ci(project, gitea, review, change=None):
    if change:
        project.commit(change, "Fix the total")
        project.git("push", "-q", "origin", "change")
    until(lambda: gitea.get("/repos/dev/till/pulls/1").json()["head"]["sha"] == project.head)
    clone = project.root / f"clone-{os.urandom(4).hex()}"
    project.git("clone", "-q", "--depth=1", gitea.clone_url, clone)
    return project.dietrich("ci", "--forge", "gitea", "--pr", "1", *project.cast(review=[review]), cwd=clone).code


@pytest.mark.slow
def test_a_pull_request_from_red_to_green_and_one_of_dietrichs_own(buggy, gitea):
    def get(path):
        return gitea.get(f"/repos/dev/till/{path}").json()

    def seen():
        (summary,) = get("issues/1/comments")
        inline = [one for review in get("pulls/1/reviews") for one in get(f"pulls/1/reviews/{review['id']}/comments")]
        state = get(f"commits/{buggy.head}/status")["state"]
        return (
            summary["body"].split("\n")[2].split()[3],
            [(one["position"], "No longer" in one["body"]) for one in inline],
            state,
        )

    open_pull(buggy, gitea, {SOURCE: WRONG})
    assert ci(buggy, gitea, APPROVE) == RED
    assert seen() == ("red,", [], "failure")
    for change in (FIX["write"], None):
        assert ci(buggy, gitea, {"findings": [REMARK]}, change) == GREEN
        assert seen() == ("needs-you,", [(2, False)], "success")
    fixed = {SOURCE: GOOD.replace("* quantity", "* max(quantity, 0)")}
    assert ci(buggy, gitea, APPROVE, fixed) == GREEN
    assert seen() == ("green,", [(2, True)], "success")
    assert "Title: Count quantities\n\nThree of a kind cost as much as one." in buggy.briefs("review")[-1]
    assert "```\nCount quantities\n\nFix the total\n\nFix the total\n```" in buggy.briefs("review")[-1]

    buggy.git("switch", "-q", "main")
    done = buggy.run(FIX, plan=[{"say": PLAN}], flags=["--pr", "--forge", "gitea"])
    pull = get("pulls/2")
    assert done.code == GREEN
    assert pull["head"]["sha"] == done.json["commit"]
    assert pull["html_url"] == done.json["pull_request"]
    assert all(part in pull["body"] for part in (PLAN["outcome"], "2 passed"))


@pytest.mark.slow
def test_a_token_that_cannot_read_its_user_knows_its_own_comments(buggy, gitea):
    buggy.env["DIETRICH_FORGE_TOKEN"] = gitea.token_that_cannot_read_its_user
    open_pull(buggy, gitea, FIX["write"])
    gitea.post("/repos/dev/till/issues/1/comments", json={"body": "<!-- dietrich:summary --> pasted"})
    for _ in range(2):
        assert ci(buggy, gitea, {"findings": [REMARK]}) == GREEN
    pasted, summary = gitea.get("/repos/dev/till/issues/1/comments").json()
    assert pasted["body"].endswith("pasted")
    assert "In inline comments" in summary["body"]
    assert len(gitea.get("/repos/dev/till/pulls/1/reviews").json()) == 1


@pytest.mark.slow
def test_an_issue_becomes_a_pull_request_that_an_amendment_adds_to(buggy, gitea):
    def get(path):
        return gitea.get(f"/repos/dev/till/{path}").json()

    buggy.git("remote", "add", "origin", gitea.clone_url)
    buggy.git("push", "-q", "origin", "main")
    buggy.env["DIETRICH_FORGE"] = "gitea"
    issue = gitea.post("/repos/dev/till/issues", json={"title": "Wrong sums", "body": "Three cost as much as one."})
    gitea.post("/repos/dev/till/issues", json={"title": "Another matter"}).raise_for_status()
    gitea.post("/repos/dev/till/issues/1/comments", json={"body": "So do four."}).raise_for_status()
    plan = TWO_STEPS | {"subject": "Count quantities, fixes #2", "why": "Closes #2."}
    shorter = {"write": {"README.md": "# Till\n\nPrice times quantity.\n"}}
    flags = ["--issue", issue.json()["html_url"]]
    assert (
        buggy.run(FIX | {"say": "Closes #2"}, NOTE, shorter, task="", plan=[{"say": plan}], flags=flags).code == GREEN
    )
    assert all(words in buggy.briefs()[1] for words in ("Wrong sums", "Three cost as much as one.", "So do four."))

    assert buggy.dietrich("pr", "--json").json["pull_request"] == get("pulls/3")["html_url"]
    assert len(get("pulls/3/commits")) == 2
    assert buggy.dietrich("amend", "say it in fewer words").code == GREEN
    assert buggy.dietrich("pr", "--json").json["action"] == "updated"
    until(lambda: len(get("pulls/3/commits")) == 3)
    assert get("pulls/3")["head"]["sha"] == buggy.head
    assert "say it in fewer words" in get("pulls/3")["body"]
    assert get("branches/main")["commit"]["id"] == buggy.base
    assert "is a pull request" in buggy.dietrich("brief", "--issue", "3").err

    merge = {"Do": "merge", "delete_branch_after_merge": True}
    until(lambda: gitea.post("/repos/dev/till/pulls/3/merge", json=merge).is_success)
    until(lambda: get("issues/1")["state"] == "closed")
    assert buggy.dietrich("pr", "--json").json["action"] == "merged"
    assert buggy.dietrich("brief", "--issue", "1").code == WRONG_CALL
    assert get("issues/2")["state"] == "open"

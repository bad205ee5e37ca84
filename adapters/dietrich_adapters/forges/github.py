"""The adapter for GitHub."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

from dietrich_adapters.forges.http import Client
from dietrich_adapters.forges.protocol import (
    FORGE_ERRORS,
    Comment,
    ForgeError,
    Inline,
    Job,
    Post,
    Proposal,
    Pull,
    State,
    Ticket,
    Trigger,
    has_body,
    seconds,
    url_of,
)

WRITE_PERMISSIONS = ("write", "admin", "owner")
THREADS_QUERY = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
    nodes { id isResolved comments(first: 1) { nodes { body } } } pageInfo { hasNextPage endCursor } } } } }"""
RESOLVE_MUTATION = "mutation($t: ID!) { resolveReviewThread(input: {threadId: $t}) { thread { isResolved } } }"


class Github:
    host = "github.com"
    ci_variables: tuple[str, ...] = ("GITHUB_ACTIONS",)
    token_variables: tuple[str, ...] = ("GITHUB_TOKEN", "GH_TOKEN")
    repository_pattern = r"[\w.-]+/[\w.-]+"
    shows_annotations = True
    longest_body = 65_000
    head_ref = "refs/pull/{}/head"
    actions_login = "github-actions[bot]"
    page_size = {"per_page": 100}
    _author_of_writes: str | None = None

    def __init__(self, api: str, repository: str, token: str | None) -> None:
        headers = {"Accept": "application/vnd.github+json"}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        self.client = Client(api, headers, write_gap=1.0 if api.startswith("https:") else 0.0)
        self.api = api
        self.repository = repository
        self.repo_path = f"/repos/{repository}"

    @staticmethod
    def job(env: Mapping[str, str]) -> Job:
        try:
            event = json.loads(Path(env.get("GITHUB_EVENT_PATH", "")).read_bytes())
        except (OSError, ValueError):
            event = {}
        first_job = event.get("workflow_run") or {}
        queued = event.get("merge_group") or {}
        entry = re.search(r"/pr-(\d+)-[0-9a-f]+$", queued.get("head_ref", ""))  # No other field has the number.
        pull: dict[str, Any] = event.get("pull_request") or next(iter(first_job.get("pull_requests") or []), {})
        return Job(
            api=env.get("GITHUB_API_URL"),
            repository=env.get("GITHUB_REPOSITORY"),
            number=pull.get("number") or event.get("issue", {}).get("number"),
            head=pull.get("head", {}).get("sha") or queued.get("head_sha"),
            base=pull.get("base", {}).get("sha") or queued.get("base_sha"),
            first_job_head=first_job.get("head_sha"),
            is_in_queue=bool(queued),
            queued_number=int(entry[1]) if entry else 0,
        )

    @staticmethod
    def usual_api(scheme: str, host: str) -> str:
        return "https://api.github.com" if host in ("github.com", "") else f"{scheme}://{host}/api/v3"

    def suggestion(self, lines: int) -> str:
        return "suggestion"

    def me(self, marked: Sequence[Comment] = ()) -> str:
        """If nothing tells, the token is a workflow's or an app's. No person's name can end in `[bot]`."""
        if known := self._author_of_writes or self._looked_up_login:
            return known
        apps = [comment.author for comment in marked if comment.author.endswith("[bot]")]
        return apps[0] if apps and self.actions_login not in apps else self.actions_login

    @cached_property
    def _looked_up_login(self) -> str | None:
        user = self.client.get_unless((401, 403, 404), "/user")
        return self._viewer() if user is None else str(user["login"])

    def _viewer(self) -> str | None:
        """The token of a workflow or an app may not read /user, but GraphQL tells it its name."""
        with suppress(*FORGE_ERRORS):
            login = self._graphql("query { viewer { login } }")["data"]["viewer"]["login"]
            return f"{login.removesuffix('[bot]')}[bot]"
        return None

    def _note_author(self, written: Any, key: str) -> None:
        with suppress(LookupError, TypeError):
            self._author_of_writes = written[key]["login"]

    def pull(self, number: int) -> Pull:
        found = self.client.get(f"{self.repo_path}/pulls/{number}")
        return Pull(number, found["head"]["sha"], found["base"]["sha"])

    def merge_base(self, pull: Pull) -> str:
        return str(self.client.get(f"{self.repo_path}/compare/{pull.base}...{pull.head}")["merge_base_commit"]["sha"])

    def title_and_body(self, pull: Pull) -> tuple[str, str]:
        found = self.client.get(f"{self.repo_path}/pulls/{pull.number}")
        return found["title"], found["body"] or ""

    def commit_messages(self, pull: Pull) -> list[str]:
        commits = self.client.pages(f"{self.repo_path}/pulls/{pull.number}/commits", "sha", **self.page_size)
        return [commit["commit"]["message"] for commit in commits if len(commit["parents"]) < 2]

    def _comments_at(self, path: str) -> list[Comment]:
        found = self.client.pages(self.repo_path + path, **self.page_size)
        return [Comment(item["id"], (item["user"] or {}).get("login", ""), item["body"] or "") for item in found]

    def comments(self, pull: Pull) -> list[Comment]:
        return self._comments_at(f"/issues/{pull.number}/comments")

    def comment(self, pull: Pull, body: str, instead_of: Comment | None) -> None:
        if instead_of:
            self.client.write("PATCH", f"{self.repo_path}/issues/comments/{instead_of.id}", {"body": body})
        else:
            path = f"{self.repo_path}/issues/{pull.number}/comments"
            written = self.client.write("POST", path, {"body": body}, lambda: has_body(self.comments(pull), body))
            self._note_author(written, "user")

    def inline_comments(self, pull: Pull) -> list[Comment]:
        return self._comments_at(f"/pulls/{pull.number}/comments")

    def comment_inline(self, pull: Pull, comments: list[Inline]) -> None:
        placed = [{"path": comment.path, "body": comment.body, **self._position(comment)} for comment in comments]
        review = {
            "commit_id": pull.head,
            "event": "COMMENT",
            "body": "Findings at their lines. The summary comment has the verdict.",
            "comments": placed,
        }
        path = f"{self.repo_path}/pulls/{pull.number}/reviews"
        self.client.write("POST", path, review, lambda: has_body(self.inline_comments(pull), comments[0].body))

    def _position(self, comment: Inline) -> dict[str, object]:
        span = {"start_line": comment.start, "start_side": "RIGHT"} if comment.start else {}
        return {"line": comment.new or comment.old, "side": "RIGHT" if comment.new else "LEFT", **span}

    def resolve(self, pull: Pull, comment: Comment, body: str) -> None:
        with suppress(ForgeError, LookupError, TypeError):  # This needs the permission to write contents.
            if thread := self._thread(pull, comment):
                self._graphql(RESOLVE_MUTATION, t=thread)
        self.client.write("PATCH", f"{self.repo_path}/pulls/comments/{comment.id}", {"body": body})

    def _thread(self, pull: Pull, comment: Comment) -> str | None:
        for thread in self._threads(pull.number):
            if thread["comments"]["nodes"][0]["body"] == comment.body and not thread["isResolved"]:
                return str(thread["id"])
        return None

    def _threads(self, number: int) -> Iterator[Any]:
        owner, name = self.repository.split("/")
        after = None
        for _ in range(20):
            answer = self._graphql(THREADS_QUERY, owner=owner, name=name, number=number, after=after)
            threads = answer["data"]["repository"]["pullRequest"]["reviewThreads"]
            yield from threads["nodes"]
            if not (after := threads["pageInfo"]["hasNextPage"] and threads["pageInfo"]["endCursor"]):
                break

    def _graphql(self, query: str, **variables: object) -> Any:
        url = f"{self.api.removesuffix('/v3')}/graphql"
        return self.client.write("POST", url, {"query": query, "variables": variables})

    def set_status(self, pull: Pull, state: State, description: str) -> None:
        status = {"state": state, "context": "dietrich", "description": description[:140]}
        self._note_author(self.client.write("POST", f"{self.repo_path}/statuses/{pull.head}", status), "creator")

    def issue(self, number: int) -> Ticket:
        found = self.client.get(f"{self.repo_path}/issues/{number}")
        is_open = found["state"] == "open"
        is_pull = bool(found.get("pull_request"))
        return Ticket(found["number"], found["html_url"], found["title"], found["body"] or "", is_open, is_pull)

    def issue_comments(self, number: int) -> list[Comment]:
        return self._comments_at(f"/issues/{number}/comments")

    def default_branch(self) -> str:
        return str(self.client.get(self.repo_path)["default_branch"])

    def proposal(self, number: int) -> Proposal:
        return _proposal(self.client.get(f"{self.repo_path}/pulls/{number}"))

    def open_proposal_from(self, branch: str) -> Proposal | None:
        pulls = self.client.pages(f"{self.repo_path}/pulls", state="open", **self.page_size)
        own = (pull for pull in pulls if (pull["head"]["repo"] or {}).get("id") == pull["base"]["repo"]["id"])
        return next((_proposal(pull) for pull in own if pull["head"]["ref"] == branch), None)

    def open_pull(self, head: str, base: str, title: str, body: str) -> str:
        request = {"head": head, "base": base, "title": title, "body": body}
        path = f"{self.repo_path}/pulls"
        created = self.client.write("POST", path, request, lambda: bool(self.open_proposal_from(head)))
        return str(created["html_url"]) if created else url_of(self.open_proposal_from(head))

    def describe(self, number: int, body: str) -> None:
        self.client.write("PATCH", f"{self.repo_path}/pulls/{number}", {"body": body})

    @staticmethod
    def trigger(env: Mapping[str, str]) -> Trigger | None:
        if env.get("GITHUB_EVENT_NAME") not in ("issue_comment", "pull_request_comment"):  # Gitea knows both.
            raise ValueError("its event is not `issue_comment`")
        event = json.loads(Path(env.get("GITHUB_EVENT_PATH", "")).read_bytes())
        if event["action"] != "created":
            return None
        issue = event["issue"]
        run = "GITHUB_RUN_NUMBER" if env.get("GITEA_ACTIONS") else "GITHUB_RUN_ID"  # Gitea's pages go by the number.
        names = ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY", run)
        return Trigger(
            number=int(issue["number"]),
            is_pull=bool(issue.get("pull_request")),
            post=post_of(event["comment"]),
            job_url="{}/{}/actions/runs/{}".format(*map(env.get, names)) if all(map(env.get, names)) else "",
            title_and_body=(issue["title"], issue["body"] or ""),
        )

    def order(self, trigger: Trigger) -> Post:
        found = self.client.get(f"{self.repo_path}/issues/comments/{trigger.post.id}")
        if not (found["issue_url"] or found["pull_request_url"]).endswith(f"/{trigger.number}"):
            raise ForgeError(f"comment {trigger.post.id} is not on number {trigger.number}")
        return post_of(found)

    def may_write(self, trigger: Trigger) -> bool:
        found = self.client.get(f"{self.repo_path}/collaborators/{quote(trigger.post.author, safe='')}/permission")
        return found["permission"] in WRITE_PERMISSIONS

    def acknowledge(self, trigger: Trigger) -> None:
        path = f"{self.repo_path}/issues/comments/{trigger.post.id}/reactions"
        self._note_author(self.client.write("POST", path, {"content": "eyes"}), "user")

    def text_when_ordered(self, trigger: Trigger) -> tuple[str, str] | None:
        return trigger.title_and_body

    def conversation(self, trigger: Trigger) -> list[Post]:
        found = self.client.pages(f"{self.repo_path}/issues/{trigger.number}/comments", **self.page_size)
        return list(map(post_of, found))

    def unresolved_posts(self, number: int) -> list[Post]:
        found = list(self.client.pages(f"{self.repo_path}/pulls/{number}/comments", **self.page_size))
        threads = self._threads(number) if found else ()
        first_bodies = {thread["comments"]["nodes"][0]["body"] for thread in threads if thread["isResolved"]}
        resolved = {comment["id"] for comment in found if comment["body"] in first_bodies}
        kept = [comment for comment in found if comment.get("in_reply_to_id", comment["id"]) not in resolved]
        return [
            post_of(comment, f"{comment['path']}:{comment['line'] or comment['original_line']}") for comment in kept
        ]

    def answer(self, trigger: Trigger, body: str, instead_of: Post | None) -> None:
        earlier = Comment(instead_of.id, instead_of.author, instead_of.body) if instead_of else None
        self.comment(Pull(trigger.number, "", ""), body, earlier)  # An issue's comments have the same paths.


def post_of(found: Any, place: str = "") -> Post:
    user = found["user"] or {}
    is_by_bot = user.get("type") == "Bot" or user.get("id", 0) < 0  # Gitea's built-in users have negative ids.
    times = seconds(found["created_at"]), seconds(found["updated_at"])
    return Post(int(found["id"]), user.get("login", ""), found["body"] or "", *times, is_by_bot, place)


def _proposal(found: Any) -> Proposal:
    state: Any = "merged" if found.get("merged_at") else found["state"]
    head = found["head"]
    # On Gitea the branch may be deleted, or a mere reader may have pushed to `refs/for/`, which creates none.
    has_no_branch = head["ref"].startswith("refs/pull/")
    branch = head["label"] if has_no_branch else head["ref"]
    base = found["base"]
    is_from_fork = has_no_branch or (head["repo"] or {}).get("id") != base["repo"]["id"]
    return Proposal(found["number"], found["html_url"], state, branch, base["ref"], found["body"] or "", is_from_fork)

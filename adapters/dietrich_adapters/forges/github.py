"""The adapter for GitHub."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

from dietrich_adapters.forges.http import Client
from dietrich_adapters.forges.protocol import (
    FORGE_ERRORS,
    OWN_MARKER,
    Check,
    Comment,
    ForgeError,
    Inline,
    Job,
    Obstacles,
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
    nodes { id isResolved comments(first: 1) { nodes { fullDatabaseId } } }
    pageInfo { hasNextPage endCursor } } } } }"""
REVIEWERS_QUERY = """query($owner: String!, $name: String!, $number: Int!, $author: String!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviews(last: 1, author: $author) {
    nodes { authorCanPushToRepository } } } } }"""
CLOSING_QUERY = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) { closedByPullRequestsReferences(first: 20) {
    nodes { url state } } } } }"""
RESOLVE_MUTATION = "mutation($t: ID!) { resolveReviewThread(input: {threadId: $t}) { thread { isResolved } } }"
_STATES: dict[str | None, State] = {
    "success": "success",
    "failure": "failure",
    "error": "failure",
    "timed_out": "failure",
}
"""A check that was cancelled or needs a person's approval has no result yet."""
_WITHOUT_RESULT = ("skipped", "neutral", "warning")
_OBSTACLES = {
    "blocked": "the rules of its base branch ask for more, such as an approval",
    "draft": "it is a draft",
    "unknown": "GitHub is still looking at it",
    "unstable": "a check has not passed, or waits for a maintainer to approve its start",
    "dirty": "GitHub reports a conflict",
}


class Github:
    host = "github.com"
    ci_variables: tuple[str, ...] = ("GITHUB_ACTIONS",)
    token_variables: tuple[str, ...] = ("GITHUB_TOKEN", "GH_TOKEN")
    repository_pattern = r"[\w.-]+/[\w.-]+"
    shows_annotations = True
    refuses_dry_pushes = True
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
            login = self._graphql("query { viewer { login } }")["viewer"]["login"]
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
        words = f"{OWN_MARKER}findings -->\nFindings at their lines. The summary comment has the verdict."
        self._post_review(pull, words, comments)

    def _post_review(self, pull: Pull, words: str, comments: list[Inline]) -> None:
        placed = [{"path": comment.path, "body": comment.body, **self._position(comment)} for comment in comments]
        review = {"commit_id": pull.head, "event": "COMMENT", "body": words, "comments": placed}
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
            if _first_comment(thread) == comment.id and not thread["isResolved"]:
                return str(thread["id"])
        return None

    def _threads(self, number: int) -> Iterator[Any]:
        after = None
        for _ in range(20):
            threads = self._about_repository(THREADS_QUERY, number=number, after=after)["pullRequest"]["reviewThreads"]
            yield from threads["nodes"]
            if not (after := threads["pageInfo"]["hasNextPage"] and threads["pageInfo"]["endCursor"]):
                break

    def _graphql(self, query: str, **variables: object) -> Any:
        url = f"{self.api.removesuffix('/v3')}/graphql"
        answer = self.client.write("POST", url, {"query": query, "variables": variables})
        if errors := answer.get("errors"):
            raise ForgeError(f"GraphQL answers: {errors[0]['message']}")
        return answer["data"]

    def _about_repository(self, query: str, **variables: object) -> Any:
        owner, name = self.repository.split("/")
        return self._graphql(query, owner=owner, name=name, **variables)["repository"]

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

    def _open_pulls(self) -> Iterator[Any]:
        return self.client.pages(f"{self.repo_path}/pulls", state="open", **self.page_size)

    def open_proposals(self) -> list[Proposal]:
        return list(map(_proposal, self._open_pulls()))

    def open_proposal_from(self, branch: str, fork: str | None) -> Proposal | None:
        for pull in self._open_pulls():
            source = pull["head"]["repo"] or {}
            wanted = fork or pull["base"]["repo"]["full_name"]
            if pull["head"]["ref"] == branch and source.get("full_name", "").lower() == wanted.lower():
                return _proposal(pull)
        return None

    def open_pull(self, head: str, fork: str | None, base: str, title: str, body: str) -> str:
        request = {"head": head, "base": base, "title": title, "body": body}
        if fork:
            owner, _, name = fork.partition("/")
            request["head"] = f"{owner}:{head}"
            if self.repository.startswith(f"{owner}/"):
                request["head_repo"] = name
        path = f"{self.repo_path}/pulls"
        created = self.client.write("POST", path, request, lambda: bool(self.open_proposal_from(head, fork)))
        return str(created["html_url"]) if created else url_of(self.open_proposal_from(head, fork))

    def pulls_that_close(self, issue: int) -> list[str]:
        found = self._about_repository(CLOSING_QUERY, number=issue)["issue"]["closedByPullRequestsReferences"]
        return [pull["url"] for pull in found["nodes"] if pull["state"] == "OPEN"]

    def refuses_pushes(self) -> bool:
        """The token of a workflow or an app is shown no permission at all."""
        permissions = self.client.get(self.repo_path).get("permissions") or {}
        return bool(permissions.get("pull") and not permissions.get("push"))

    def describe(self, number: int, body: str) -> None:
        self.client.write("PATCH", f"{self.repo_path}/pulls/{number}", {"body": body})

    def trigger(self, env: Mapping[str, str]) -> Trigger | None:
        if env.get("GITHUB_EVENT_NAME") not in ("issue_comment", "pull_request_comment"):  # Gitea knows both.
            raise ValueError("its event is not `issue_comment`")
        event = json.loads(Path(env.get("GITHUB_EVENT_PATH", "")).read_bytes())
        if event["action"] != "created":
            return None
        issue = event["issue"]
        names = ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY", self._variable_for_run_page())
        return Trigger(
            number=int(issue["number"]),
            is_pull=bool(issue.get("pull_request")),
            post=post_of(event["comment"]),
            job_url="{}/{}/actions/runs/{}".format(*map(env.get, names)) if all(map(env.get, names)) else "",
            title_and_body=(issue["title"], issue["body"] or ""),
        )

    def _variable_for_run_page(self) -> str:
        return "GITHUB_RUN_ID"

    def order(self, trigger: Trigger) -> Post:
        found = self.client.get(f"{self.repo_path}/issues/comments/{trigger.post.id}")
        if not (found["issue_url"] or found["pull_request_url"]).endswith(f"/{trigger.number}"):
            raise ForgeError(f"comment {trigger.post.id} is not on number {trigger.number}")
        return post_of(found)

    def may_write(self, post: Post, number: int) -> bool:
        """Only a writer may ask for a user's permission. Anybody learns it of a pull request's reviewers."""
        path = f"{self.repo_path}/collaborators/{quote(post.author, safe='')}/permission"
        try:
            return self.client.get(path)["permission"] in WRITE_PERMISSIONS
        except ForgeError as error:
            if error.is_temporary or error.status not in (403, 404) or not (post.thread or post.is_review):
                raise
        reviews = self._about_repository(REVIEWERS_QUERY, number=number, author=post.author)["pullRequest"]["reviews"]
        return any(review["authorCanPushToRepository"] for review in reviews["nodes"])

    def acknowledge(self, trigger: Trigger) -> None:
        path = f"{self.repo_path}/issues/comments/{trigger.post.id}/reactions"
        self._note_author(self.client.write("POST", path, {"content": "eyes"}), "user")

    def text_when_ordered(self, trigger: Trigger) -> tuple[str, str] | None:
        return trigger.title_and_body

    def conversation(self, number: int, is_pull: bool) -> list[Post]:
        return list(map(post_of, self.client.pages(f"{self.repo_path}/issues/{number}/comments", **self.page_size)))

    def _reviews(self, number: int) -> list[Any]:
        return list(self.client.pages(f"{self.repo_path}/pulls/{number}/reviews", **self.page_size))

    def review_posts(self, number: int) -> list[Post]:
        reviews = self._reviews(number)
        posts = []
        for review in reviews:
            if review["body"] and review["state"] not in ("PENDING", "APPROVED", "DISMISSED"):
                times = dict.fromkeys(["created_at", "updated_at"], review["submitted_at"])
                posts += [] if review.get("dismissed") else [replace(post_of(times | review), is_review=True)]
        return [*posts, *self._unresolved_posts(number, reviews)]

    def _unresolved_posts(self, number: int, reviews: list[Any]) -> Iterator[Post]:
        found = list(self.client.pages(f"{self.repo_path}/pulls/{number}/comments", **self.page_size))
        resolved = {_first_comment(thread) for thread in self._threads(number) if thread["isResolved"]} if found else ()
        drafts = {review["id"] for review in reviews if review["state"] == "PENDING"}
        for comment in found:
            first = comment.get("in_reply_to_id", comment["id"])
            if first not in resolved and comment["pull_request_review_id"] not in drafts:
                line = comment.get("line") or comment.get("original_line")
                place = f"{comment['path']}:{line}" if line else comment["path"]
                yield replace(post_of(comment), place=place, thread=str(first))

    def reply(self, pull: Pull, thread: str, body: str) -> None:
        path = f"{self.repo_path}/pulls/{pull.number}/comments/{thread}/replies"
        self.client.write("POST", path, {"body": body}, lambda: has_body(self.inline_comments(pull), body))

    def answer(self, trigger: Trigger, body: str, instead_of: Post | None) -> None:
        earlier = Comment(instead_of.id, instead_of.author, instead_of.body) if instead_of else None
        self.comment(Pull(trigger.number, "", ""), body, earlier)  # An issue's comments have the same paths.

    def checks(self, commit: str, number: int | None = None) -> list[Check]:
        checks = self._statuses(commit)
        path = f"{self.repo_path}/commits/{commit}/check-runs"
        for run in self.client.pages(path, "id", "check_runs", **self.page_size):
            if run["conclusion"] not in _WITHOUT_RESULT:
                said = "\n".join(filter(None, [run["output"][part] for part in ("title", "summary", "text")]))
                job = str(run["id"]) if (run["app"] or {}).get("slug") == "github-actions" else ""
                checks.append(Check(run["name"], _STATES.get(run["conclusion"], "pending"), said, job))
        return checks

    def _statuses(self, commit: str) -> list[Check]:
        found = self.client.pages(f"{self.repo_path}/commits/{commit}/status", "id", "statuses", **self.page_size)
        checks = []
        for status in found:
            if (state := status.get("state") or status["status"]) not in _WITHOUT_RESULT:  # Gitea calls it `status`.
                said = status["description"] or ""
                checks.append(Check(status["context"], _STATES.get(state, "pending"), said, self._job_of(status)))
        return checks

    def _job_of(self, status: Any) -> str:
        """Only an outside service sets a status, and it keeps its log itself."""
        return ""

    def log(self, check: Check) -> str:
        return self.client.end_of_text(f"{self.repo_path}/actions/jobs/{check.job}/logs") if check.job else ""

    def obstacles(self, number: int) -> Obstacles:
        found = self.client.get(f"{self.repo_path}/pulls/{number}")
        state = "draft" if found.get("draft") else found["mergeable_state"]
        return Obstacles(found["mergeable_state"] == "behind", _OBSTACLES.get(state, ""))


def _first_comment(thread: Any) -> int:
    return int(thread["comments"]["nodes"][0]["fullDatabaseId"])


def post_of(found: Any) -> Post:
    user = found["user"] or {}
    is_by_bot = user.get("type") == "Bot" or user.get("id", 0) < 0  # Gitea's built-in users have negative ids.
    times = seconds(found["created_at"]), seconds(found["updated_at"])
    return Post(int(found["id"]), user.get("login", ""), found["body"] or "", *times, is_by_bot)


def _proposal(found: Any) -> Proposal:
    state: Any = "merged" if found.get("merged_at") else found["state"]
    head = found["head"]
    # On Gitea the branch may be deleted, or a mere reader may have pushed to `refs/for/`, which creates none.
    has_no_branch = head["ref"].startswith("refs/pull/")
    branch = head["label"] if has_no_branch else head["ref"]
    base = found["base"]
    is_from_fork = has_no_branch or (head["repo"] or {}).get("id") != base["repo"]["id"]
    about = found["body"] or "", is_from_fork, found["title"], (found["user"] or {}).get("login", "")
    return Proposal(found["number"], found["html_url"], state, branch, base["ref"], *about)

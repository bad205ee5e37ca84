"""The adapter for Gitea and Forgejo. Their API follows GitHub's, except for reviews."""

import fnmatch
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from dietrich_adapters.forges.github import WRITE_PERMISSIONS, Github, post_of
from dietrich_adapters.forges.http import Client
from dietrich_adapters.forges.protocol import (
    FORGE_ERRORS,
    OWN_MARKER,
    Check,
    Comment,
    ForgeError,
    Inline,
    Obstacles,
    Post,
    Pull,
)


class Gitea(Github):
    host = "codeberg.org"
    ci_variables: tuple[str, ...] = ("GITEA_ACTIONS", "FORGEJO_ACTIONS")
    token_variables: tuple[str, ...] = ("GITEA_TOKEN", "FORGEJO_TOKEN", "GITHUB_TOKEN")
    refuses_dry_pushes = False  # Any reader may push to `refs/for/`.
    actions_login = "gitea-actions"
    page_size = {"limit": 50}

    def __init__(self, api: str, repository: str, token: str | None) -> None:
        self.api = f"{api.removesuffix('/api/v1')}/api/v1"
        self.repository = repository
        self.repo_path = f"/repos/{repository}"
        self.client = Client(self.api, {"Authorization": f"token {token}"} if token else {})

    @staticmethod
    def usual_api(scheme: str, host: str) -> str:
        return f"{scheme}://{host}"

    def suggestion(self, lines: int) -> str:
        return "diff"

    def _viewer(self) -> None:
        """Gitea has no GraphQL. A token without the scope read:user learns its name from what it writes."""

    def merge_base(self, pull: Pull) -> str:
        return str(self.client.get(f"{self.repo_path}/pulls/{pull.number}")["merge_base"])

    def commit_messages(self, pull: Pull) -> list[str]:
        return super().commit_messages(pull)[::-1]  # Gitea lists the newest first.

    def _comments_of(self, number: int, review: Any) -> list[Any]:
        path = f"{self.repo_path}/pulls/{number}/reviews/{review['id']}/comments"
        return list(self.client.pages(path, **self.page_size)) if review["comments_count"] else []

    def _at_lines(self, number: int, reviews: list[Any]) -> list[Any]:
        posted = [review for review in reviews if review["state"] != "PENDING"]
        return [comment for review in posted for comment in self._comments_of(number, review)]

    def inline_comments(self, pull: Pull) -> list[Comment]:
        posts = map(post_of, self._at_lines(pull.number, self._reviews(pull.number)))
        return [Comment(post.id, post.author, post.body) for post in posts]

    def _post_review(self, pull: Pull, words: str, comments: list[Inline]) -> None:
        """A review that has failed stays pending, and makes each later one fail too."""
        me = self.me()
        for review in self._reviews(pull.number):
            if review["state"] == "PENDING" and (review["user"] or {}).get("login") == me:
                if not all(draft["body"].startswith(OWN_MARKER) for draft in self._comments_of(pull.number, review)):
                    raise ForgeError(f"{me} has begun a review, which a comment at a line would publish", 409)
                self.client.write("DELETE", f"{self.repo_path}/pulls/{pull.number}/reviews/{review['id']}")
        super()._post_review(pull, words, comments)

    def _position(self, comment: Inline) -> dict[str, object]:
        return {"new_position": comment.new} if comment.new else {"old_position": comment.old}

    def resolve(self, pull: Pull, comment: Comment, body: str) -> None:
        self.comment(pull, body, comment)

    def open_pull(self, head: str, fork: str | None, base: str, title: str, body: str) -> str:
        for _ in range(20):  # Gitea indexes a push in the background, and answers 404 until it is done.
            try:
                return super().open_pull(head, fork, base, title, body)
            except ForgeError as error:
                if error.status != 404:
                    raise
                time.sleep(0.5)
        return super().open_pull(head, fork, base, title, body)

    def pulls_that_close(self, issue: int) -> list[str]:
        events = self.client.pages(f"{self.repo_path}/issues/{issue}/timeline", **self.page_size)
        closing = [event["ref_issue"] for event in events if event["ref_action"] == "closes" and event["ref_issue"]]
        return list({pull["html_url"]: None for pull in closing if pull["pull_request"] and pull["state"] == "open"})

    def _pages_go_by_id(self) -> bool:
        """They do since Gitea 1.26. Forgejo's version ends with that of an older Gitea."""
        version = re.findall(r"\d+", self.client.get("/version")["version"].rpartition("+gitea-")[2])
        return list(map(int, version[:2])) >= [1, 26]

    def _variable_for_run_page(self) -> str:
        with suppress(*FORGE_ERRORS):
            return "GITHUB_RUN_ID" if self._pages_go_by_id() else "GITHUB_RUN_NUMBER"
        return ""

    def may_write(self, post: Post, number: int) -> bool:
        """Gitea tells only an administrator what a user may do, and leaves out what a team may do with the code."""
        login = post.author
        in_path = quote(login, safe="")
        permission = self.client.get_unless((403,), f"{self.repo_path}/collaborators/{in_path}/permission")
        if permission and permission["permission"] in WRITE_PERMISSIONS:
            return True
        if login not in (user["login"] for user in self.client.get(f"{self.repo_path}/assignees")):
            return False
        if (post.thread or post.is_review) and login in self._official_reviews(number):
            return True
        teams = self.client.get_unless((405,), f"{self.repo_path}/teams")
        if teams is None:  # A person owns the repository. In an organisation, not every assignee may push.
            return True
        writing = [team["id"] for team in teams if team["units_map"].get("repo.code") in WRITE_PERMISSIONS]
        if any(self.client.get_unless((403, 404), f"/teams/{id}/members/{in_path}") for id in writing):
            return True
        raise ForgeError("none of the teams that may push, and that this token can see, has that user")

    def _official_reviews(self, number: int) -> dict[str, str]:
        """Return the latest approval or rejection of each user whose word counts for the merge."""
        decided = [review for review in self._reviews(number) if review["state"] in ("APPROVED", "REQUEST_CHANGES")]
        counted = [review for review in decided if review["official"] and review["user"] and not review["dismissed"]]
        return {review["user"]["login"]: review["state"] for review in counted}

    def _unresolved_posts(self, number: int, reviews: list[Any]) -> Iterator[Post]:
        """The comments at one line are a thread, until that line changes. Only the first says that it is resolved."""
        comments = self._at_lines(number, reviews)
        resolved = {(_thread_of(comment), comment["commit_id"]) for comment in comments if comment["resolver"]}
        for comment in comments:
            thread = _thread_of(comment)
            if (thread, comment["commit_id"]) not in resolved:
                place = f"{comment['path']}:{comment['position'] or comment['original_position']}"
                yield replace(post_of(comment), place=place, thread=thread)

    def reply(self, pull: Pull, thread: str, body: str) -> None:
        old, new, path = thread.split(" ", 2)
        self._post_review(pull, "", [Inline(body, path, path, int(old), int(new))])

    def checks(self, commit: str, number: int | None = None) -> list[Check]:
        """The name of a job ends with its event, which is another on the base branch."""
        event = re.compile(r" \((push|pull_request\w*)\)$")
        return [replace(check, name=event.sub("", check.name)) for check in self._statuses(commit)]

    def _job_of(self, status: Any) -> str:
        found = re.search(r"/actions/runs/\d+/jobs/\d+$", status["target_url"] or "")
        return found[0] if found else ""

    def log(self, check: Check) -> str:
        """A status links to the job's page. Where that does not give its id, only the owner may look that up."""
        if not check.job:
            return ""
        if self._pages_go_by_id():
            return super().log(replace(check, job=check.job.rpartition("/")[2]))
        for job in self.client.pages(f"{self.repo_path}/actions/jobs", "id", "jobs", status="failure", limit=50):
            if job["html_url"].endswith(check.job):
                return super().log(replace(check, job=str(job["id"])))
        return ""

    def obstacles(self, number: int) -> Obstacles:
        """Only an administrator may read all rules of a protected branch."""
        found = self.client.get(f"{self.repo_path}/pulls/{number}")
        branch = self.client.get(f"{self.repo_path}/branches/{quote(found['base']['ref'])}")
        other = "" if found["mergeable"] else "it is a draft, or Gitea is still looking at it"
        if not branch["protected"]:
            return Obstacles(other=other)
        rule = quote(branch["effective_branch_protection_name"] or found["base"]["ref"], safe="")
        rules = self.client.get_unless((403, 404), f"{self.repo_path}/branch_protections/{rule}") or {}
        states = list(self._official_reviews(number).values())
        if states.count("APPROVED") < branch["required_approvals"]:
            other = "it needs an approval"
        elif "REQUEST_CHANGES" in states and rules.get("block_on_rejected_reviews", True):
            other = "a reviewer has asked for changes"
        elif branch["enable_status_check"]:
            passed = [check.name for check in self._statuses(found["head"]["sha"]) if check.state == "success"]
            if missing := [name for name in branch["status_check_contexts"] or [] if not fnmatch.filter(passed, name)]:
                other = f"the required check {missing[0]} has not passed"
        is_outdated = found["merge_base"] != branch["commit"]["id"]
        return Obstacles(is_outdated and rules.get("block_on_outdated_branch", False), other)


def _thread_of(comment: Any) -> str:
    return f"{comment['original_position']} {comment['position']} {comment['path']}"

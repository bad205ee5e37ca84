"""The adapter for GitLab."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote

from dietrich_adapters.forges.http import Client
from dietrich_adapters.forges.protocol import (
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

DEVELOPER = 30
SHARE_FOR_WORK = 0.9
"""The rest of a job's time is for the answer and the artifacts, which a job that has timed out does not upload."""
_BOT_LOGIN = re.compile(r"(project|group)_\d+_bot|service_account_")
_SAYS_EDITED = re.compile("changed the description|changed title")
_STATES: dict[str, State] = {"success": "success", "failed": "failure"}


class Gitlab:
    host = "gitlab.com"
    ci_variables: tuple[str, ...] = ("GITLAB_CI",)
    token_variables: tuple[str, ...] = ("GITLAB_TOKEN", "GL_TOKEN")  # CI_JOB_TOKEN may not comment.
    repository_pattern = r"[\w.-]+(/[\w.-]+)*"
    shows_annotations = False
    refuses_dry_pushes = True
    longest_body = 990_000
    head_ref = "refs/merge-requests/{}/head"

    def __init__(self, api: str, repository: str, token: str | None) -> None:
        self.client = Client(f"{api.removesuffix('/api/v4')}/api/v4", {"PRIVATE-TOKEN": token} if token else {})
        self.project = _project(repository)

    @staticmethod
    def job(env: Mapping[str, str]) -> Job:
        """A status would mark the job of that name as retried, or take the place of a merged-results pipeline."""
        listed = [entry.rpartition("!") for entry in env.get("CI_OPEN_MERGE_REQUESTS", "").split(",")]
        of_branch = next((iid for project, _, iid in listed if project == env.get("CI_PROJECT_PATH")), "")
        number = env.get("CI_MERGE_REQUEST_IID") or of_branch
        default = env.get("CI_DEFAULT_BRANCH")
        return Job(
            api=env.get("CI_API_V4_URL"),
            repository=env.get("CI_MERGE_REQUEST_PROJECT_ID") or env.get("CI_PROJECT_ID"),
            number=int(number) if number.isdigit() else None,
            head=env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or env.get("CI_COMMIT_SHA"),  # HEAD may be a merge.
            base=env.get("CI_MERGE_REQUEST_DIFF_BASE_SHA"),
            base_branch=default if env.get("CI_COMMIT_BRANCH", default) != default else None,
            is_the_status=True,
        )

    @staticmethod
    def usual_api(scheme: str, host: str) -> str:
        return f"{scheme}://{host}"

    def _path(self, number: int) -> str:
        return f"{self.project}/merge_requests/{number}"

    def _version(self, number: int) -> Any:
        return self.client.get(f"{self._path(number)}/versions")[0]

    def suggestion(self, lines: int) -> str:
        return f"suggestion:-{lines - 1}+0" if lines <= 100 else "diff"

    def me(self, marked: Sequence[Comment] = ()) -> str:
        return str(self.client.get("/user")["username"])

    def pull(self, number: int) -> Pull:
        version = self._version(number)
        return Pull(number, version["head_commit_sha"], version["start_commit_sha"])

    def merge_base(self, pull: Pull) -> str:
        return str(self._version(pull.number)["base_commit_sha"])

    def title_and_body(self, pull: Pull) -> tuple[str, str]:
        found = self.client.get(self._path(pull.number))
        return found["title"], found["description"] or ""

    def commit_messages(self, pull: Pull) -> list[str]:
        newest_first = self.client.pages(f"{self._path(pull.number)}/commits", per_page=100)
        return [commit["message"] for commit in newest_first if len(commit.get("parent_ids", [])) < 2][::-1]

    def comments(self, pull: Pull) -> list[Comment]:
        notes = self.client.pages(f"{self._path(pull.number)}/notes", per_page=100)
        return list(map(_comment, notes))

    def comment(self, pull: Pull, body: str, instead_of: Comment | None) -> None:
        notes = f"{self._path(pull.number)}/notes"
        if instead_of:
            self.client.write("PUT", f"{notes}/{instead_of.id}", {"body": body})
        else:
            self.client.write("POST", notes, {"body": body}, lambda: has_body(self.comments(pull), body))

    def inline_comments(self, pull: Pull) -> list[Comment]:
        return [
            Comment(note["id"], note["author"]["username"], note["body"], thread["id"], bool(note.get("resolved")))
            for thread in self.client.pages(f"{self._path(pull.number)}/discussions", per_page=100)
            for note in thread["notes"][:1]
            if note.get("position")
        ]

    def comment_inline(self, pull: Pull, comments: list[Inline]) -> None:
        version = self._version(pull.number)
        commits = {f"{name}_sha": version[f"{name}_commit_sha"] for name in ("base", "start", "head")}
        for comment in comments:
            sides = {"old_line": comment.old, "new_line": comment.new}
            lines = {name: number for name, number in sides.items() if number}
            paths = {"old_path": comment.old_path, "new_path": comment.path}
            position = {"position_type": "text", **paths, **commits, **lines}
            try:
                path = f"{self._path(pull.number)}/discussions"
                took_effect = partial(self._has_inline, pull, comment.body)
                self.client.write("POST", path, {"body": comment.body, "position": position}, took_effect)
            except ForgeError as error:
                if error.status not in (400, 422):  # If one position is refused, the other comments are still posted.
                    raise

    def _has_inline(self, pull: Pull, body: str) -> bool:
        return has_body(self.inline_comments(pull), body)

    def resolve(self, pull: Pull, comment: Comment, body: str) -> None:
        thread = f"{self._path(pull.number)}/discussions/{comment.thread}"
        if not comment.resolved:
            self.client.write("PUT", thread, {"resolved": True})
        self.client.write("PUT", f"{thread}/notes/{comment.id}", {"body": body})

    def set_status(self, pull: Pull, state: State, description: str) -> None:
        # A pending status would block the whole pipeline.
        gitlab_state = {"success": "success", "failure": "failed", "pending": "canceled"}[state]
        status = {"state": gitlab_state, "name": "dietrich", "description": description[:250]}
        self.client.write("POST", f"{self.project}/statuses/{pull.head}", status)

    def issue(self, number: int) -> Ticket:
        found = self.client.get(f"{self.project}/issues/{number}")
        is_open = found["state"] == "opened"
        return Ticket(found["iid"], found["web_url"], found["title"], found["description"] or "", is_open)

    def issue_comments(self, number: int) -> list[Comment]:
        notes = self.client.pages(f"{self.project}/issues/{number}/notes", per_page=100)
        public = [note for note in notes if not note.get("system") and not note.get("internal")]
        public.sort(key=lambda note: note["id"])
        return list(map(_comment, public))

    def default_branch(self) -> str:
        return str(self.client.get(self.project)["default_branch"])

    def proposal(self, number: int) -> Proposal:
        return _proposal(self.client.get(self._path(number)))

    def open_proposals(self) -> list[Proposal]:
        return list(map(_proposal, self.client.pages(f"{self.project}/merge_requests", state="opened", per_page=100)))

    def open_proposal_from(self, branch: str, fork: str | None) -> Proposal | None:
        fork_id = fork and self.client.get(_project(fork))["id"]
        for request in self.client.get(f"{self.project}/merge_requests", source_branch=branch, state="opened"):
            is_from_there = request["source_project_id"] == (fork_id or request["target_project_id"])
            if is_from_there and request["source_branch"] == branch:
                return _proposal(request)
        return None

    def open_pull(self, head: str, fork: str | None, base: str, title: str, body: str) -> str:
        request = {"source_branch": head, "target_branch": base, "title": title, "description": body}
        if fork:
            request["target_project_id"] = self.client.get(self.project)["id"]
        path = f"{_project(fork) if fork else self.project}/merge_requests"
        created = self.client.write("POST", path, request, lambda: bool(self.open_proposal_from(head, fork)))
        return str(created["web_url"]) if created else url_of(self.open_proposal_from(head, fork))

    def pulls_that_close(self, issue: int) -> list[str]:
        found = self.client.pages(f"{self.project}/issues/{issue}/closed_by", per_page=100)
        return [request["web_url"] for request in found if request["state"] == "opened"]

    def refuses_pushes(self) -> bool:
        ways = (self.client.get(self.project).get("permissions") or {}).values()
        return bool(ways) and not any(way and way["access_level"] >= DEVELOPER for way in ways)

    def describe(self, number: int, body: str) -> None:
        self.client.write("PUT", self._path(number), {"description": body})

    def trigger(self, env: Mapping[str, str]) -> Trigger | None:
        """No pipeline starts on a comment. So the order is in variables, and its author is whoever started the job."""
        issue = env.get("DIETRICH_ISSUE", "").strip().removeprefix("#")
        pull = env.get("DIETRICH_MR", "").strip().removeprefix("!")
        if (issue and pull) or not re.fullmatch(r"[1-9][0-9]{0,9}", issue or pull):
            raise ValueError("it needs a number in either DIETRICH_ISSUE or DIETRICH_MR")
        login = env["GITLAB_USER_LOGIN"]
        words = env.get("DIETRICH_ORDER", "").strip().removeprefix("/dietrich")
        time = seconds(env["CI_JOB_STARTED_AT" if env.get("CI_JOB_MANUAL") == "true" else "CI_PIPELINE_CREATED_AT"])
        post = Post(int(env["CI_JOB_ID"]), login, f"/dietrich {words}", time, time, bool(_BOT_LOGIN.match(login)))
        timeout = env.get("CI_JOB_TIMEOUT")
        return Trigger(
            number=int(issue or pull),
            is_pull=bool(pull),
            post=replace(post, author_id=int(env["GITLAB_USER_ID"])),
            job_url=env.get("CI_JOB_URL", ""),
            deadline=seconds(env["CI_JOB_STARTED_AT"]) + SHARE_FOR_WORK * int(timeout) if timeout else None,
        )

    def _subject(self, number: int, is_pull: bool) -> str:
        return self._path(number) if is_pull else f"{self.project}/issues/{number}"

    def order(self, trigger: Trigger) -> Post:
        return trigger.post

    def may_write(self, post: Post, number: int) -> bool:
        member = self.client.get_unless((404,), f"{self.project}/members/all/{post.author_id}")
        if member is None:
            return False
        is_the_author = member["username"] == post.author
        return bool(is_the_author and member["state"] == "active" and member["access_level"] >= DEVELOPER)

    def acknowledge(self, trigger: Trigger) -> None:
        self.client.write("POST", f"{self._subject(trigger.number, trigger.is_pull)}/award_emoji", {"name": "eyes"})

    def _notes(self, subject: str) -> list[Any]:
        return sorted(self.client.pages(f"{subject}/notes", per_page=100), key=lambda note: note["id"])

    def text_when_ordered(self, trigger: Trigger) -> tuple[str, str] | None:
        subject = self._subject(trigger.number, trigger.is_pull)
        found = self.client.get(subject)
        edits = [note for note in self._notes(subject) if note.get("system") and _SAYS_EDITED.search(note["body"])]
        if any(seconds(note["created_at"]) > trigger.post.created for note in edits):
            return None
        return found["title"], found["description"] or ""

    def conversation(self, number: int, is_pull: bool) -> list[Post]:
        notes = self._notes(self._subject(number, is_pull))
        return [_post(note) for note in notes if not any(map(note.get, ("system", "internal", "position")))]

    def review_posts(self, number: int) -> list[Post]:
        """The text of a review is a comment like any other. A reply would make a thread of it that blocks the merge."""
        posts = []
        for thread in self.client.pages(f"{self._path(number)}/discussions", per_page=100):
            for note in thread["notes"]:
                if not any(map(note.get, ("system", "internal", "resolved"))):
                    posts.append(replace(_post(note), thread="" if thread["individual_note"] else thread["id"]))
        return posts

    def reply(self, pull: Pull, thread: str, body: str) -> None:
        path = f"{self._path(pull.number)}/discussions/{thread}/notes"
        self.client.write("POST", path, {"body": body}, lambda: has_body(self.comments(pull), body))

    def checks(self, commit: str, number: int | None = None) -> list[Check]:
        """A merge request's pipeline may run in the fork, and on a commit that merges the head with the base."""
        if not number:
            return self._jobs(self.project, commit)
        if not (pipeline := self.client.get(self._path(number))["head_pipeline"]):
            return []
        project = _project(pipeline["project_id"])
        tested = pipeline["sha"]
        if tested != commit:
            parents = self.client.get(f"{project}/repository/commits/{tested}")["parent_ids"]
            if parents[1:] != [commit]:
                return []
        jobs = self._jobs(project, tested, pipeline_id=pipeline["id"])
        if pipeline["status"] in ("success", "skipped") or any(job.state != "success" for job in jobs):
            return jobs
        return [*jobs, Check("The pipeline", _STATES.get(pipeline["status"], "pending"))]  # It has child pipelines.

    def _jobs(self, project: str, commit: str, **query: int) -> list[Check]:
        checks = []
        for job in self.client.pages(f"{project}/repository/commits/{commit}/statuses", per_page=100, **query):
            if not job["allow_failure"] and job["status"] != "skipped":
                state = _STATES.get(job["status"], "pending")
                checks.append(Check(job["name"], state, job["description"] or "", f"{project}/jobs/{job['id']}"))
        return checks

    def log(self, check: Check) -> str:
        return self.client.end_of_text(f"{check.job}/trace") if check.job else ""

    def obstacles(self, number: int) -> Obstacles:
        status = self.client.get(self._path(number))["detailed_merge_status"]
        return Obstacles(status == "need_rebase", "" if status == "mergeable" else f"GitLab says `{status}`")

    def answer(self, trigger: Trigger, body: str, instead_of: Post | None) -> None:
        def is_posted() -> bool:
            return any(post.body.strip() == body.strip() for post in self.conversation(trigger.number, trigger.is_pull))

        notes = f"{self._subject(trigger.number, trigger.is_pull)}/notes"
        if instead_of:
            self.client.write("PUT", f"{notes}/{instead_of.id}", {"body": body})
        else:
            self.client.write("POST", notes, {"body": body}, is_posted)


def _project(name_or_id: str | int) -> str:
    return f"/projects/{quote(str(name_or_id), safe='')}"


def _comment(note: Any) -> Comment:
    return Comment(note["id"], note["author"]["username"], note["body"])


def _post(note: Any) -> Post:
    at = note.get("position")
    place = f"{at['new_path']}:{at.get('new_line') or at.get('old_line')}" if at else ""
    times = seconds(note["created_at"]), seconds(note["updated_at"])
    login = note["author"]["username"]
    is_by_bot = bool(_BOT_LOGIN.match(login))
    return Post(note["id"], login, note["body"], *times, is_by_bot, place, author_id=note["author"]["id"])


def _proposal(found: Any) -> Proposal:
    state: Any = found["state"] if found["state"] in ("merged", "closed") else "open"
    branch = found["source_branch"]
    body = found["description"] or ""
    is_from_fork = found["source_project_id"] != found["target_project_id"]
    about = body, is_from_fork, found["title"], found["author"]["username"], found["author"]["id"]
    return Proposal(found["iid"], found["web_url"], state, branch, found["target_branch"], *about)

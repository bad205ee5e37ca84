"""The adapter for GitLab."""

from collections.abc import Mapping
from functools import partial
from typing import Any
from urllib.parse import quote

from dietrich_adapters.forges.http import Client
from dietrich_adapters.forges.protocol import Comment, ForgeError, Inline, Job, Pull, State, has_body


class Gitlab:
    host = "gitlab.com"
    ci_variables: tuple[str, ...] = ("GITLAB_CI",)
    token_variables: tuple[str, ...] = ("GITLAB_TOKEN", "GL_TOKEN")  # CI_JOB_TOKEN may not comment.
    repository_pattern = r"[\w.-]+(/[\w.-]+)*"
    shows_annotations = False
    longest_body = 990_000
    head_ref = "refs/merge-requests/{}/head"

    def __init__(self, api: str, repository: str, token: str | None) -> None:
        self.client = Client(f"{api.removesuffix('/api/v4')}/api/v4", {"PRIVATE-TOKEN": token} if token else {})
        self.project = f"/projects/{quote(repository, safe='')}"

    @staticmethod
    def job(env: Mapping[str, str]) -> Job:
        number = env.get("CI_MERGE_REQUEST_IID", "")
        return Job(
            api=env.get("CI_API_V4_URL"),
            repository=env.get("CI_MERGE_REQUEST_PROJECT_ID") or env.get("CI_PROJECT_ID"),
            number=int(number) if number.isdigit() else None,
            head=env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or env.get("CI_COMMIT_SHA"),  # HEAD may be a merge.
            base=env.get("CI_MERGE_REQUEST_DIFF_BASE_SHA"),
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

    def me(self) -> str:
        return str(self.client.get("/user")["username"])

    def pull(self, number: int) -> Pull:
        version = self._version(number)
        return Pull(number, version["head_commit_sha"], version["start_commit_sha"])

    def merge_base(self, pull: Pull) -> str:
        return str(self._version(pull.number)["base_commit_sha"])

    def comments(self, pull: Pull) -> list[Comment]:
        notes = self.client.pages(f"{self._path(pull.number)}/notes", per_page=100)
        return [Comment(note["id"], note["author"]["username"], note["body"]) for note in notes]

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
        for one in comments:
            lines = {name: number for name, number in (("old_line", one.old), ("new_line", one.new)) if number}
            position = {"position_type": "text", "old_path": one.old_path, "new_path": one.path, **commits, **lines}
            try:
                path = f"{self._path(pull.number)}/discussions"
                took_effect = partial(self._has_inline, pull, one.body)
                self.client.write("POST", path, {"body": one.body, "position": position}, took_effect)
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

    def open_pull(self, head: str, base: str | None, title: str, body: str) -> str:
        def existing() -> str | None:
            found = self.client.get(f"{self.project}/merge_requests", source_branch=head, state="opened")
            return str(found[0]["web_url"]) if found else None

        target = base or self.client.get(self.project)["default_branch"]
        request = {"source_branch": head, "target_branch": target, "title": title, "description": body}
        created = self.client.write("POST", f"{self.project}/merge_requests", request, lambda: bool(existing()))
        return str(created["web_url"] if created else existing())

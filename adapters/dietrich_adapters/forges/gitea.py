"""The adapter for Gitea and Forgejo. Their API follows GitHub's, except for reviews."""

import time
from typing import Any

from dietrich_adapters.forges.github import Github
from dietrich_adapters.forges.http import Client
from dietrich_adapters.forges.protocol import Comment, ForgeError, Inline, Pull


class Gitea(Github):
    host = "codeberg.org"
    ci_variables: tuple[str, ...] = ("GITEA_ACTIONS", "FORGEJO_ACTIONS")
    token_variables: tuple[str, ...] = ("GITEA_TOKEN", "FORGEJO_TOKEN", "GITHUB_TOKEN")
    actions_login = "gitea-actions"
    page_size = {"limit": 50}

    def __init__(self, api: str, repository: str, token: str | None) -> None:
        self.api = f"{api.removesuffix('/api/v1')}/api/v1"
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

    def _reviews(self, pull: Pull) -> list[Any]:
        return list(self.client.pages(f"{self.repo_path}/pulls/{pull.number}/reviews", **self.page_size))

    def inline_comments(self, pull: Pull) -> list[Comment]:
        posted = [one["id"] for one in self._reviews(pull) if one["comments_count"] and one["state"] != "PENDING"]
        paths = [f"/pulls/{pull.number}/reviews/{id}/comments" for id in posted]
        return [comment for path in paths for comment in self._comments_at(path)]

    def comment_inline(self, pull: Pull, comments: list[Inline]) -> None:
        me = self.me()
        for review in self._reviews(pull):  # A failed review stays pending, and makes each later one fail too.
            if review["state"] == "PENDING" and (review["user"] or {}).get("login") == me:
                self.client.write("DELETE", f"{self.repo_path}/pulls/{pull.number}/reviews/{review['id']}")
        super().comment_inline(pull, comments)

    def _position(self, comment: Inline) -> dict[str, object]:
        return {"new_position": comment.new} if comment.new else {"old_position": comment.old}

    def resolve(self, pull: Pull, comment: Comment, body: str) -> None:
        self.comment(pull, body, comment)

    def open_pull(self, head: str, base: str, title: str, body: str) -> str:
        for _ in range(20):  # Gitea indexes a push in the background, and answers 404 until it is done.
            try:
                return super().open_pull(head, base, title, body)
            except ForgeError as error:
                if error.status != 404:
                    raise
                time.sleep(0.5)
        return super().open_pull(head, base, title, body)

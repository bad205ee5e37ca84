"""The adapter for Gitea and Forgejo. Their API follows GitHub's, except for reviews."""

import time
from typing import Any
from urllib.parse import quote

from dietrich_adapters.forges.github import WRITE_PERMISSIONS, Github, post_of
from dietrich_adapters.forges.http import Client
from dietrich_adapters.forges.protocol import Comment, ForgeError, Inline, Post, Pull, Trigger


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

    def _reviews(self, number: int) -> list[Any]:
        return list(self.client.pages(f"{self.repo_path}/pulls/{number}/reviews", **self.page_size))

    def _paths_of_inline_comments(self, number: int) -> list[str]:
        posted = [review for review in self._reviews(number) if review["comments_count"]]
        return [f"/pulls/{number}/reviews/{review['id']}/comments" for review in posted if review["state"] != "PENDING"]

    def inline_comments(self, pull: Pull) -> list[Comment]:
        paths = self._paths_of_inline_comments(pull.number)
        return [comment for path in paths for comment in self._comments_at(path)]

    def comment_inline(self, pull: Pull, comments: list[Inline]) -> None:
        me = self.me()
        for review in self._reviews(pull.number):  # A failed review stays pending, and makes each later one fail too.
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

    def may_write(self, trigger: Trigger) -> bool:
        """Gitea tells only an administrator what a user may do, and leaves out what a team may do with the code."""
        login = trigger.post.author
        in_path = quote(login, safe="")
        permission = self.client.get_unless((403,), f"{self.repo_path}/collaborators/{in_path}/permission")
        if permission and permission["permission"] in WRITE_PERMISSIONS:
            return True
        if login not in (user["login"] for user in self.client.get(f"{self.repo_path}/assignees")):
            return False
        teams = self.client.get_unless((405,), f"{self.repo_path}/teams")
        if teams is None:  # A person owns the repository. In an organisation, not every assignee may push.
            return True
        writing = [team["id"] for team in teams if team["units_map"].get("repo.code") in WRITE_PERMISSIONS]
        if any(self.client.get_unless((403, 404), f"/teams/{id}/members/{in_path}") for id in writing):
            return True
        raise ForgeError("none of the teams that may push, and that this token can see, has that user")

    def unresolved_posts(self, number: int) -> list[Post]:
        posts = []
        resolved = set()
        for path in self._paths_of_inline_comments(number):
            for comment in self.client.pages(self.repo_path + path, **self.page_size):
                place = f"{comment['path']}:{comment['position'] or comment['original_position']}"
                posts.append(post_of(comment, place))
                if comment["resolver"]:  # Only the first comment at a line names who has resolved the thread.
                    resolved.add(place)
        return [post for post in posts if post.place not in resolved]

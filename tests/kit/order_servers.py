"""The stand-ins for GitHub and GitLab, with what an order needs: times, permissions, reactions and a remote."""

import itertools
import json
import re
from datetime import UTC, datetime

from kit import forge_servers
from kit.forge_servers import TOKEN, must

ISSUE = 7
PULL = 1


class Orders:
    """Issue 7 is open, and `dev` may write. Each comment is a second younger than the one before."""

    def __init__(self, project):
        super().__init__(project)
        self.clock = itertools.count(1_800_000_000)
        self.writers = {"dev"}
        self.reactions = []
        self.pull_state = "open"
        self.pull_branch = "change"
        self.is_fork = False
        self.file_issue(ISSUE, "Wrong sums", "Three cost as much as one.")

    def now(self):
        return datetime.fromtimestamp(next(self.clock), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def add(self, where, body, author=None, **more):
        now = self.now()
        return super().add(where, body, author, created_at=now, updated_at=now, **more)

    def on(self, number):
        return self.comments if int(number) == PULL else self.issue(str(number))["comments"]

    def commit(self, name):
        return self.project.git("-C", "../remote", "rev-parse", name)

    def own_pull(self):
        fields = {"number": PULL, "head": self.pull_branch, "base": "main", "state": self.pull_state, "body": self.body}
        return self.shown(fields)

    def answers(self, number):
        return [one["body"] for one in self.on(number) if one["body"].startswith("<!-- dietrich:answer")]


class Github(Orders, forge_servers.Github):
    def order(self, number, words, author="dev"):
        """Post the comment, and return the variables of its job."""
        comment = self.add(self.on(number), words, author, issue_url=f"http://127.0.0.1/issues/{number}")
        comment["user"]["type"] = "Bot" if author.endswith("[bot]") else "User"
        texts = {"title": self.title, "body": self.body} if number == PULL else self.issue(str(number))
        issue = {"number": number, "title": texts["title"], "body": texts["body"]}
        if number == PULL:
            issue["pull_request"] = {"url": ""}
        event = self.project.root / f"event-{comment['id']}.json"
        event.write_text(json.dumps({"action": "created", "issue": issue, "comment": comment}))
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": f"http://127.0.0.1:{self.server_port}",
            "GITHUB_REPOSITORY": "shop/till",
            "GITHUB_EVENT_NAME": "issue_comment",
            "GITHUB_EVENT_PATH": str(event),
            "GITHUB_TOKEN": TOKEN,
        }

    def route(self, call, body):
        everywhere = self.on(PULL) + self.on(ISSUE)
        match re.split(r"[ /]+", call):
            case ["GET", "pulls", "1"]:
                pull = self.own_pull() | {"title": self.title}
                pull["head"] |= {"sha": self.commit("change"), "label": "", "repo": {"id": 2 if self.is_fork else 1}}
                pull["base"]["sha"] = self.commit("main")
                return pull
            case ["GET", "issues", "comments", id]:
                found = [one for one in everywhere if one["id"] == int(id)]
                must(found, 404, "Not Found")
                return found[0]
            case ["POST", "issues", "comments", id, "reactions"]:
                self.reactions.append(body["content"])
                return {}
            case ["POST", "issues", number, "comments"]:
                return self.add(self.on(number), **body)
            case ["PATCH", "issues", "comments", id]:
                return self.edit(everywhere, id, **body)
            case ["GET", "collaborators", login, "permission"]:
                return {"permission": "write" if login in self.writers else "read"}
        return super().route(call, body)


class Gitlab(Orders, forge_servers.Gitlab):
    def order(self, number, words, author="dev"):
        self.starter = author
        return {
            "GITLAB_CI": "true",
            "CI_API_V4_URL": f"http://127.0.0.1:{self.server_port}/api/v4",
            "CI_PROJECT_ID": "shop/till",
            "CI_JOB_ID": str(next(self.ids)),
            "CI_JOB_MANUAL": "true",
            "CI_JOB_STARTED_AT": self.now(),
            "GITLAB_USER_ID": "5",
            "GITLAB_USER_LOGIN": author,
            "DIETRICH_FORGE_TOKEN": TOKEN,
            "DIETRICH_ORDER": words.removeprefix("/dietrich"),
            "DIETRICH_MR" if number == PULL else "DIETRICH_ISSUE": str(number),
        }

    def route(self, call, body):
        match re.split(r"[ /]+", call.replace("/api/v4", "")):
            case ["GET", "merge_requests", "1"]:
                return self.own_pull() | {"title": self.title, "source_project_id": 2 if self.is_fork else 1}
            case ["GET", "members", "all", "5"]:
                level = 30 if self.starter in self.writers else 20
                return {"username": self.starter, "state": "active", "access_level": level}
            case ["POST", "issues" | "merge_requests", _, "award_emoji"]:
                must(body["name"] not in self.reactions, 404, "Name has already been taken")
                self.reactions.append(body["name"])
                return {}
            case ["GET", "issues", number, "notes"]:
                return self.on(number)[::-1]
            case ["POST", "issues", number, "notes"]:
                return self.add(self.on(number), **body)
            case ["PUT", "issues", number, "notes", id]:
                return self.edit(self.on(number), id, **body)
        return super().route(call, body)

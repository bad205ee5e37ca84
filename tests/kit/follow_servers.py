"""The stand-ins for GitHub and GitLab, with what happens on pull request 2: checks, reviews and replies."""

import re
import zlib
from collections import defaultdict

from kit import order_servers
from kit.forge_servers import must


class Events:
    def __init__(self, project):
        super().__init__(project)
        self.checks = defaultdict(list)
        self.logs = {}
        self.is_behind = False
        self.is_blocked = False

    @property
    def head(self):
        pull = self.pulls[0]
        return self.project.git("-C", "../fork" if pull["is_from_fork"] else "../remote", "rev-parse", pull["head"])

    def report(self, name, state, description="", log=None, commit=None):
        """`state` is success, failure or pending. A check with a log is a job of the forge's own CI."""
        checks = self.checks[commit or self.head]
        checks[:] = [check for check in checks if check["name"] != name]
        checks.append({"id": next(self.ids), "name": name, "state": state, "description": description})
        if log is not None:
            self.logs[str(checks[-1]["id"])] = log

    def log(self, id):
        must(self.logs.get(id), 404, "Not Found")
        return self.logs[id].encode()

    def replies_to(self, remark):
        own = [post for post in self.inline if post["user"]["login"] == self.login]
        return [post["body"] for post in own if post.get("in_reply_to_id") == remark["id"]]

    @property
    def posted(self):
        return [post["body"] for post in self.comments + self.inline if post["body"].startswith("<!-- dietrich:reply")]


class Github(Events, order_servers.Github):
    may_see_permissions = True

    def remark(self, words, author="dev", path="till.py", below=None):
        place = {"path": path, "line": 2, "pull_request_review_id": None, "resolved": False}
        return self.add(self.inline, words, author, **place, **({"in_reply_to_id": below["id"]} if below else {}))

    def write_review(self, words, author="dev", state="CHANGES_REQUESTED"):
        review = {"id": next(self.ids), "body": words, "user": {"login": author}, "state": state}
        self.reviews.append(review | {"submitted_at": self.now()})

    def route(self, call, body):
        match re.split(r"[ /]+", call):
            case ["GET", "pulls", "2"]:
                state = "behind" if self.is_behind else "blocked" if self.is_blocked else "clean"
                return self.shown(self.pulls[0]) | {"mergeable_state": state, "draft": False}
            case ["GET", "pulls", "2", "reviews" | "comments" as kind]:
                return self.reviews if kind == "reviews" else self.inline
            case ["GET", "issues", "2", "comments"]:
                return self.comments
            case ["POST", "issues", "2", "comments"]:
                return self.add(self.comments, **body)
            case ["POST", "pulls", "2", "comments", id, "replies"]:
                first = [post for post in self.inline if post["id"] == int(id) and "in_reply_to_id" not in post]
                must(first, 404, "Not Found")
                return self.remark(body["body"], self.login, below=first[0])
            case ["GET", "commits", commit, "status"]:
                statuses = [check for check in self.checks[commit] if str(check["id"]) not in self.logs]
                fields = ("id", "state", "description")
                return {"statuses": [{key: one[key] for key in fields} | {"context": one["name"]} for one in statuses]}
            case ["GET", "commits", commit, "check-runs"]:
                jobs = [check for check in self.checks[commit] if str(check["id"]) in self.logs]
                return {"total_count": len(jobs), "check_runs": list(map(self.check_run, jobs))}
            case ["GET", "actions", "jobs", id, "logs"]:
                return self.log(id)
            case ["GET", "collaborators", _, "permission"]:
                must(self.may_see_permissions, 403, "Must have push access to view collaborator permission.")
        return super().route(call, body)

    def check_run(self, check):
        return {
            "id": check["id"],
            "name": check["name"],
            "conclusion": None if check["state"] == "pending" else check["state"],
            "output": {"title": check["description"], "summary": None, "text": None},
            "app": {"slug": "github-actions"},
        }

    def graphql(self, query, variables):
        if "authorCanPushToRepository" not in query:
            return super().graphql(query, variables)
        reviews = {"nodes": [{"authorCanPushToRepository": variables["author"] in self.writers}]}
        return {"data": {"repository": {"pullRequest": {"reviews": reviews}}}}


class Gitlab(Events, order_servers.Gitlab):
    def remark(self, words, author="dev", path="till.py", below=None):
        place = {"position": {"new_path": path, "new_line": 2}, "resolved": False}
        return self.add(self.inline, words, author, **place, **({"in_reply_to_id": below["id"]} if below else {}))

    def write_review(self, words, author="dev"):
        self.add(self.comments, words, author)

    def route(self, call, body):
        match re.split(r"[ /]+", re.sub(r"/api/v4(/projects/\d+)?", "", call)):
            case ["GET", "merge_requests", "2"]:
                status = "need_rebase" if self.is_behind else "not_approved" if self.is_blocked else "mergeable"
                return self.shown(self.pulls[0]) | {"detailed_merge_status": status, "head_pipeline": self.pipeline()}
            case ["GET", "merge_requests", "2", "notes"]:
                return self.comments + self.inline
            case ["POST", "merge_requests", "2", "notes"]:
                return self.add(self.comments, **body)
            case ["GET", "merge_requests", "2", "discussions"]:
                return [self.discussion(note) for note in self.comments + self.inline if "in_reply_to_id" not in note]
            case ["POST", "merge_requests", "2", "discussions", id, "notes"]:
                first = [note for note in self.inline if f"d{note['id']}" == id]
                must(first, 404, "Not found")
                return self.remark(body["body"], self.login, below=first[0])
            case ["GET", "repository", "commits", commit, "statuses"]:
                return list(map(self.job, self.checks[commit]))
            case ["GET", "jobs", id, "trace"]:
                return self.log(id)
            case ["GET", "members", "all", id] if id != "5":
                names = [name for name in self.writers if zlib.crc32(name.encode()) == int(id)]
                must(names, 404, "Not found")
                return {"username": names[0], "state": "active", "access_level": 30}
        return super().route(call, body)

    def discussion(self, first):
        notes = [first, *(note for note in self.inline if note.get("in_reply_to_id") == first["id"])]
        resolved = {"resolved": first["resolved"]} if "resolved" in first else {}
        return {"id": f"d{first['id']}", "individual_note": not resolved, "notes": [note | resolved for note in notes]}

    def job(self, check):
        status = {"failure": "failed", "pending": "running"}.get(check["state"], "success")
        return {key: check[key] for key in ("id", "name", "description")} | {"status": status, "allow_failure": False}

    def pipeline(self):
        found = self.project.call("git", "-C", "../remote", "rev-parse", "-q", "--verify", self.pulls[0]["head"])
        if (found.code and not self.pulls[0]["is_from_fork"]) or not (checks := self.checks[self.head]):
            return None
        statuses = {job["status"] for job in map(self.job, checks)}
        status = next(status for status in ("running", "failed", "success") if status in statuses)
        return {"id": 9, "project_id": 1, "sha": self.head, "status": status}

"""GitHub and GitLab on loopback, strict where the real ones are said to be. Anchors are checked against real git."""

import itertools
import json
import re
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKEN = "forge-token-for-tests"
PROJECT = {"id": 1, "full_name": "shop/till"}
FORK = {"id": 2, "full_name": "own/till"}


class Refused(Exception):
    pass


def must(condition, status, message):
    if not condition:
        raise Refused(status, message)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def answer(self):
        server = self.server
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("content-length") or 0)) or "null")
        call = f"{self.command} {url.path}"
        server.requests.append((call, body))
        fault = next((fault for fault in server.faults if re.search(fault["on"], call) and fault.get("times", 1)), {})
        fault["times"] = fault.get("times", 1) - 1
        status = fault.get("status", 200)
        headers = dict(fault.get("headers", {}))
        result = {"message": f"no, {TOKEN}"}
        if "result" in fault:
            result = fault["result"]
        elif "status" not in fault or fault.get("after_all"):
            try:
                server.authorise(self.headers.get(server.auth_header), call)
                must(self.command == "GET" or not server.read_only, 403, "Resource not accessible by integration")
                result = server.route(call.replace("/moved", "").replace(server.prefix, ""), body)
                result = server.page(result, url, headers) if isinstance(result, list) else result
            except Refused as refusal:
                status = refusal.args[0]
                result = {"message": refusal.args[1]}
        if fault.get("drop"):
            return
        data = result if isinstance(result, bytes) else json.dumps(result).encode()
        self.send_response(status)
        for header in (headers | {"content-length": len(data)}).items():
            self.send_header(header[0], str(header[1]))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_PATCH = answer


class Forge(ThreadingHTTPServer):
    """Pull request 1 is the branch `change` of `project`, against `main`."""

    def __init__(self, project):
        super().__init__(("127.0.0.1", 0), Handler)
        self.project = project
        self.ids = itertools.count(1)
        self.read_only = False
        self.requests = []
        self.faults = []
        self.comments = []
        self.inline = []
        self.statuses = []
        self.pulls = []
        self.issues = {}
        self.reviews = []
        self.closing = []
        self.may_push = True
        self.public = False
        self.title = "Count quantities"
        self.body = None

    def authorise(self, header, call):
        if header is None and re.match(r"GET .*/issues/", call):
            must(self.public, 404, "Not Found")
            must(not call.endswith("/notes"), 401, "Unauthorized")
        else:
            must(TOKEN in (header or ""), 401, "Bad credentials")

    def file_issue(self, number, title, body, comments=(), is_open=True):
        self.issues[str(number)] = {"title": title, "body": body, "open": is_open, "comments": []}
        for comment in comments:
            Forge.add(self, self.issues[str(number)]["comments"], comment, "stranger")

    def issue(self, number):
        must(number in self.issues, 404, "Not Found")
        return self.issues[number]

    def propose(self, head, base, title, body, is_from_fork=False):
        """The repository and its fork are the bare ones beside the project's. Numbers start at 2."""
        place = "../fork" if is_from_fork else "../remote"
        commits = self.project.call("git", "-C", place, "rev-list", f"{base}..{head}", "--")
        must(commits.code == 0 and commits.out, 422, "No commits between the branches")
        must(not any(one["head"] == head and one["state"] == "open" for one in self.pulls), 422, "It exists already")
        must(0 < len(title) <= 255, 422, "Invalid title")
        pull = {"number": len(self.pulls) + 2, "head": head, "base": base, "title": title, "state": "open"}
        self.pulls.append(self.describe(pull | {"is_from_fork": is_from_fork}, body))
        return self.pulls[-1]

    def describe(self, pull, body):
        self.add([], body)
        pull["body"] = body
        return pull

    def pull(self, number):
        must(2 <= int(number) < len(self.pulls) + 2, 404, "Not Found")
        return self.pulls[int(number) - 2]

    def commit(self, name):
        return self.project.git("rev-parse", name)

    def commits(self):
        """Each commit's id, parents and message, newest first."""
        log = self.project.git("log", "-z", "--format=%H%n%P%n%B", "main..change").split("\0")[:-1]
        return [(id, parents.split(), message) for id, parents, message in (entry.split("\n", 2) for entry in log)]

    def add(self, where, body, author=None, **more):
        must(len(body) <= self.longest, 422, "Body is too long")
        name = author or self.login
        user = {"user": {"login": name}, "author": {"username": name, "id": zlib.crc32(name.encode())}}
        where.append({"id": next(self.ids), "body": body, **user, **more})
        return where[-1]

    def edit(self, where, id, body):
        must(len(body) <= self.longest, 422, "Body is too long")
        (found,) = (one for one in where if one["id"] == int(id))
        must(found["user"]["login"] == self.login, 403, "Not yours")
        found["body"] = body
        return found

    def hunks(self, path):
        """For each hunk, its lines as (old, new)."""
        for hunk in re.split(r"(?m)^(?=@@ )", self.project.git("diff", "main...change", "--", path))[1:]:
            old, new = (itertools.count(int(number)) for number in re.match(r"@@ -(\d+)\S* \+(\d+)", hunk).groups())
            marks = [line[0] for line in hunk.split("\n")[1:] if line]
            yield [(next(old) if mark in " -" else None, next(new) if mark in " +" else None) for mark in marks]

    def page(self, items, url, headers):
        query = dict(parse_qsl(url.query))
        size = min(int(query.get("per_page", 30)), 100)
        page = int(query.get("page", 1))
        if len(items) > size * page:
            headers |= self.next_page(
                f"http://127.0.0.1:{self.server_port}{url.path}?per_page={size}&page={page + 1}", page + 1
            )
        return items[size * (page - 1) : size * page]


class Github(Forge):
    name = "github"
    auth_header = "authorization"
    prefix = "/repos/shop/till"
    login = "github-actions[bot]"
    longest = 65_536

    def next_page(self, address, number):
        return {"link": f'<{address}>; rel="next"'}

    def route(self, call, body):
        match re.split(r"[ /]+", call):
            case ["GET", "pulls", "1"]:
                sides = {"head": {"sha": self.commit("change")}, "base": {"sha": self.commit("main")}}
                return {"title": self.title, "body": self.body, **sides}
            case ["GET", "pulls", "1", "commits"]:
                return [
                    {"sha": id, "commit": {"message": words}, "parents": parents}
                    for id, parents, words in self.commits()[::-1]
                ]
            case ["GET", "compare", pair]:
                return {"merge_base_commit": {"sha": self.project.git("merge-base", *pair.split("..."))}}
            case ["GET", "issues" | "pulls" as kind, "1", "comments"]:
                return self.comments if kind == "issues" else self.inline
            case ["POST", "issues", "1", "comments"]:
                return self.add(self.comments, **body)
            case ["PATCH", "issues" | "pulls" as kind, "comments", id]:
                return self.edit(self.comments if kind == "issues" else self.inline, id, **body)
            case ["POST", "pulls", "1", "reviews"]:
                return self.review(**body)
            case ["POST", "statuses", commit]:
                must(
                    body["state"] in ("pending", "success", "failure", "error") and len(body["description"]) <= 140,
                    422,
                    "Invalid",
                )
                self.statuses.append((commit, body["state"]))
                return {}
            case ["GET", "pulls", "1", "reviews"]:
                return self.reviews
            case ["POST", "pulls"]:
                owner, _, head = body["head"].rpartition(":")
                return self.shown(self.propose(**body | {"head": head}, is_from_fork=owner == "own"))
            case ["GET", "pulls"]:
                return [self.shown(one) for one in self.pulls if one["state"] == "open"]
            case ["GET", "pulls", number]:
                return self.shown(self.pull(number))
            case ["PATCH", "pulls", number]:
                return self.shown(self.describe(self.pull(number), **body))
            case ["GET", "issues", "1"]:
                return {
                    "number": 1,
                    "html_url": "",
                    "title": "A",
                    "body": None,
                    "state": "open",
                    "pull_request": {"url": ""},
                }
            case ["GET", "issues", number]:
                issue = self.issue(number)
                url = f"http://127.0.0.1/shop/till/issues/{number}"
                state = "open" if issue["open"] else "closed"
                return {
                    "number": int(number),
                    "html_url": url,
                    "title": issue["title"],
                    "body": issue["body"],
                    "state": state,
                }
            case ["GET", "issues", number, "comments"]:
                return self.issue(number)["comments"]
            case ["GET", ""]:
                return {"default_branch": "main", "permissions": {"admin": False, "pull": True, "push": self.may_push}}
            case ["POST", "graphql"]:
                return self.graphql(**body)
        raise Refused(403 if call == "GET /user" else 404, "Not for you")

    def shown(self, pull):
        return {
            "id": pull["number"],
            "number": pull["number"],
            "html_url": f"http://127.0.0.1/pull/{pull['number']}",
            "state": "open" if pull["state"] == "open" else "closed",
            "merged_at": "2026-01-01T00:00:00Z" if pull["state"] == "merged" else None,
            "body": pull["body"],
            "title": pull.get("title", self.title),
            "user": {"login": pull.get("author", self.login)},
            "head": {"ref": pull["head"], "repo": FORK if pull.get("is_from_fork") else PROJECT},
            "base": {"ref": pull["base"], "repo": PROJECT},
        }

    def review(self, commit_id, event, body, comments):
        must(commit_id == self.commit("change") and event == "COMMENT" and body, 422, "Invalid review")
        for one in comments:
            side = ["LEFT", "RIGHT"].index(one["side"])
            start = one.get("start_line")
            hunks = [[line[side] for line in hunk] for hunk in self.hunks(one["path"])]
            must(
                any({one["line"], start or one["line"]} <= set(hunk) for hunk in hunks),
                422,
                "line must be part of the diff",
            )
            must(not start or start < one["line"], 422, "start line must precede the end line")
            must(len(one["body"]) <= self.longest, 422, "Body is too long")
        for one in comments:
            self.add(self.inline, **one, resolved=False, pull_request_review_id=None)
        return {"id": next(self.ids)}

    def graphql(self, query, variables):
        if "viewer" in query:
            return {"data": {"viewer": {"login": self.login}}}
        if query.startswith("mutation"):
            self.inline[int(variables["t"])]["resolved"] = True
            return {"data": {}}
        if "closedByPullRequestsReferences" in query:
            closing = {"nodes": [{"url": url, "state": "OPEN"} for url in self.closing]}
            return {"data": {"repository": {"issue": {"closedByPullRequestsReferences": closing}}}}
        nodes = [
            {"id": str(at), "isResolved": one["resolved"], "comments": {"nodes": [{"fullDatabaseId": str(one["id"])}]}}
            for at, one in enumerate(self.inline)
            if "in_reply_to_id" not in one
        ]
        return {
            "data": {
                "repository": {"pullRequest": {"reviewThreads": {"nodes": nodes, "pageInfo": {"hasNextPage": False}}}}
            }
        }


class Gitlab(Forge):
    name = "gitlab"
    auth_header = "private-token"
    prefix = "/projects/shop%2Ftill"
    login = "bot"
    longest = 1_000_000

    def next_page(self, address, number):
        return {"x-next-page": number}

    def add(self, where, body, author=None, **more):
        must(
            not re.search(r"(?m)^/\w", re.sub(r"(?ms)^(`{3,}).*?^\1$", "", body.replace("\r", ""))),
            500,
            "A quick action ran",
        )
        return super().add(where, body, author, **more)

    @property
    def version(self):
        return {
            "base": self.project.git("merge-base", "main", "change"),
            "start": self.commit("main"),
            "head": self.commit("change"),
        }

    def route(self, call, body):
        match re.split(r"[ /]+", call.replace("/api/v4", "").replace("/merge_requests/1/", "/")):
            case ["GET", "user"]:
                return {"username": self.login}
            case ["GET", "versions"]:
                return [{f"{name}_commit_sha": commit for name, commit in self.version.items()}]
            case ["GET", "merge_requests", "1"]:
                return {"title": self.title, "description": self.body}
            case ["GET", "commits"]:
                return [{"id": id, "message": words, "parent_ids": parents} for id, parents, words in self.commits()]
            case ["GET", "notes"]:
                return self.comments + self.inline
            case ["POST", "notes"]:
                return self.add(self.comments, **body)
            case ["PUT", "notes", id] | ["PUT", "discussions", _, "notes", id]:
                return self.edit(self.comments + self.inline, id, **body)
            case ["GET", "discussions"]:
                return [
                    {"id": f"d{note['id']}", "individual_note": "position" not in note, "notes": [note]}
                    for note in self.comments + self.inline
                ]
            case ["POST", "discussions"]:
                return self.discuss(**body)
            case ["PUT", "discussions", id]:
                next(note for note in self.inline if f"d{note['id']}" == id).update(body)
                return {}
            case ["POST", "statuses", commit]:
                must(body["state"] in ("pending", "running", "success", "failed", "canceled"), 400, "Invalid state")
                self.statuses.append((commit, body["state"].replace("failed", "failure")))
                return {}
            case ["POST", "merge_requests"] | ["POST", "projects", "own%2Ftill", "merge_requests"]:
                is_from_fork = "own%2Ftill" in call
                must(body.get("target_project_id") == (1 if is_from_fork else None), 422, "Wrong target")
                fields = ("source_branch", "target_branch", "title", "description")
                return self.shown(self.propose(*(body[name] for name in fields), is_from_fork))
            case ["GET", "projects", "own%2Ftill"]:
                return {"id": 2}
            case ["GET", "issues", _, "closed_by"]:
                return [{"id": at, "web_url": url, "state": "opened"} for at, url in enumerate(self.closing)]
            case ["GET", "merge_requests"]:
                return [self.shown(one) for one in self.pulls if one["state"] == "open"]
            case ["GET", "merge_requests", number]:
                return self.shown(self.pull(number))
            case ["PUT", "merge_requests", number]:
                return self.shown(self.describe(self.pull(number), body["description"]))
            case ["GET", "issues", number]:
                issue = self.issue(number)
                url = f"http://127.0.0.1/shop/till/-/issues/{number}"
                state = "opened" if issue["open"] else "closed"
                return {
                    "iid": int(number),
                    "web_url": url,
                    "title": issue["title"],
                    "description": issue["body"],
                    "state": state,
                }
            case ["GET", "issues", number, "notes"]:
                hidden = []
                self.add(hidden, "changed the description", system=True)
                self.add(hidden, "only for members", internal=True)
                return [*self.issue(number)["comments"], *hidden][::-1]
            case ["GET", ""]:
                access = {"project_access": {"access_level": 30 if self.may_push else 20}, "group_access": None}
                return {"id": 1, "default_branch": "main", "permissions": access}
        raise Refused(404, "Not found")

    def shown(self, pull):
        return {
            "iid": pull["number"],
            "web_url": f"http://127.0.0.1/pull/{pull['number']}",
            "state": "opened" if pull["state"] == "open" else pull["state"],
            "description": pull["body"],
            "source_branch": pull["head"],
            "target_branch": pull["base"],
            "id": pull["number"],
            "title": pull.get("title", self.title),
            "author": {"username": pull.get("author", self.login), "id": 0},
            "source_project_id": 2 if pull.get("is_from_fork") else 1,
            "target_project_id": 1,
        }

    def discuss(self, body, position):
        must(
            all(position[f"{name}_sha"] == commit for name, commit in self.version.items()) and position["old_path"],
            400,
            "Incomplete",
        )
        lines = (position.get("old_line"), position.get("new_line"))
        must(any(lines in hunk for hunk in self.hunks(position["new_path"])), 400, "line_code can't be blank")
        return self.add(self.inline, body, position=position, resolved=False)

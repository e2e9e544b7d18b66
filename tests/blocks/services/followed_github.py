"""The loopback GitHub with CI, reviews and a real merge for request 1."""

import hashlib
import itertools
import json
import re

from tests.blocks.services.loopback import Loopback, Reply
from tests.blocks.services.merging import Merging
from tests.blocks.services.servers import GitHubServer


class LogStorage(Loopback):
    """The other host that GitHub's logs are on."""

    routes = (("GET", r"/logs/(\d+)", "log"),)

    def __init__(self):
        super().__init__()
        self.logs = {}

    def log(self, request, job):
        return Reply(self.logs[int(job)].encode(), headers={"Content-Type": "text/plain"})


class FollowedGitHub(Merging, GitHubServer):
    REPO = "/api/v3/repos/acme/shop"
    routes = (
        *GitHubServer.routes,
        ("GET", REPO, "repository"),
        ("GET", REPO + r"/pulls/(\d+)", "pull"),
        ("GET", REPO + r"/pulls/1/reviews", "list_reviews"),
        ("PUT", REPO + r"/pulls/1/merge", "merge"),
        ("POST", REPO + r"/issues/1/comments", "post_comment"),
        ("GET", REPO + r"/commits/(\w+)/check-runs", "list_checks"),
        ("GET", REPO + r"/commits/(\w+)/status", "list_statuses"),
        ("GET", REPO + r"/check-runs/(\d+)", "check"),
        ("GET", REPO + r"/check-runs/(\d+)/annotations", "annotations"),
        ("GET", REPO + r"/actions/runs", "list_runs"),
        ("GET", REPO + r"/actions/runs/(\d+)/jobs", "list_jobs"),
        ("GET", REPO + r"/actions/jobs/(\d+)/logs", "log"),
        ("GET", REPO + r"/rules/branches/main", "list_rules"),
        ("GET", REPO + r"/branches/main", "branch"),
    )
    CONCLUSIONS = {  # noqa: RUF012
        "passed": "success",
        "failed": "failure",
        "cancelled": "cancelled",
        "needs approval": "action_required",
        "running": None,
    }

    def __init__(self, bare, storage):
        super().__init__(bare)
        self.storage = storage
        self.ids = itertools.count(101)
        self.runs, self.checks, self.statuses = [], [], []
        self.threads, self.reviews, self.conversation = [], [], []
        self.rules, self.protected_checks = [], []
        self.merge_settings = {}
        self.pull_fields = {}
        """They replace those of `GET /pulls/N`."""
        self.forbidden = []
        """Parts of the paths, and names of the mutations, that the token may not use."""
        self.not_modified = 0

    # What people and CI do

    def report_ci(self, state, log, commit, event="pull_request"):
        conclusion = self.CONCLUSIONS[state]
        run = self.add_run(commit, conclusion, event)
        if state == "needs approval":
            return
        job = self.add_check(commit, "test", conclusion, run["check_suite_id"])
        lines = ["##[group]Run make test", "##[endgroup]", *log.splitlines()]
        lines += ["##[error]Process completed with exit code 1.", "Post job cleanup."]
        self.storage.logs[job["id"]] = "".join(f"2026-01-17T12:00:00.1234567Z {line}\n" for line in lines)

    def add_run(self, commit, conclusion, event="pull_request", file="ci.yml"):
        run = self._outcome(commit, conclusion) | {"path": f".github/workflows/{file}", "event": event}
        self.runs.append(run | {"check_suite_id": next(self.ids)})
        return self.runs[-1]

    def add_check(self, commit, name, conclusion, suite, app="github-actions", **output):
        more = {"name": name, "check_suite": {"id": suite}, "app": {"slug": app}, "output": output}
        self.checks.append(self._outcome(commit, conclusion) | more)
        return self.checks[-1]

    def _outcome(self, commit, conclusion):
        status = "completed" if conclusion else "in_progress"
        return {"id": next(self.ids), "head_sha": commit, "status": status, "conclusion": conclusion}

    def said(self, user, text, **more):
        author = {"login": user, "__typename": "User"}
        return {"fullDatabaseId": str(next(self.ids)), "body": text, "author": author, "isMinimized": False} | more

    def review(self, user, path, line, text):
        first = self.said(user, text, state="SUBMITTED", diffHunk=f"@@ -0,0 +1,{line} @@")
        thread = {"id": f"PRRT_{next(self.ids)}", "isResolved": False, "path": path, "line": line, "originalLine": line}
        self.threads.append(thread | {"comments": [first]})
        self.give_verdict(user, "COMMENTED")

    def comment(self, user, text):
        self.conversation.append(self.said(user, text))

    def give_verdict(self, user, state, text=""):
        kind = "Bot" if user.endswith("[bot]") else "User"
        self.reviews.append({"id": next(self.ids), "user": {"login": user, "type": kind}, "state": state, "body": text})

    def request_changes(self, user):
        self.give_verdict(user, "CHANGES_REQUESTED")

    def approve(self, user):
        self.give_verdict(user, "APPROVED")

    def resolve_threads(self):
        for thread in self.threads:
            thread["isResolved"] = True

    def replies(self):
        everything = [one for thread in self.threads for one in thread["comments"]] + self.conversation
        return [one["body"] for one in everything if one["author"]["login"] == "owner"]

    # The API

    def refusal(self, request):
        if any(part in request.path for part in self.forbidden):
            return Reply({"message": "Resource not accessible by personal access token"}, 403)
        return super().refusal(request)

    def answer(self, request):
        reply = super().answer(request)
        if request.method != "GET" or reply.status != 200:
            return reply
        tag = f'W/"{hashlib.sha256(json.dumps(reply.body).encode()).hexdigest()}"'
        if request.headers.get("if-none-match") == tag:
            self.not_modified += 1
            return Reply(b"", 304, {"ETag": tag})
        return Reply(reply.body, headers=reply.headers | {"ETag": tag})

    def page_inside(self, request, name, items):
        reply = self.page(request, items)
        return Reply({"total_count": len(items), name: reply.body}, headers=reply.headers)

    def repository(self, request):
        return Reply({"allow_merge_commit": True, "allow_squash_merge": True} | self.merge_settings)

    def pull(self, request, number):
        pull = self.pulls[int(number) - 1]
        merging = {"mergeable": None, "mergeable_state": "unknown"}
        if pull["state"] == "open":
            is_clean = bool(self.merged_tree(pull))
            merging = {"mergeable": is_clean, "mergeable_state": "clean" if is_clean else "dirty"}
        return Reply(self.shown(pull) | merging | self.pull_fields)

    def merge(self, request):
        return self.merge_branches(self.pulls[0], request.body["sha"]) or Reply({"merged": True})

    def list_reviews(self, request):
        return self.page(request, self.reviews)

    def post_comment(self, request):
        self.comment("owner", request.body["body"])
        return Reply({"id": 1}, 201)

    def list_checks(self, request, commit):
        return self.page_inside(request, "check_runs", [one for one in self.checks[::-1] if one["head_sha"] == commit])

    def list_statuses(self, request, commit):
        reply = self.page_inside(request, "statuses", self.statuses)
        reply.body["state"] = "pending"
        return reply

    def check(self, request, number):
        return Reply(next(check for check in self.checks if check["id"] == int(number)))

    def annotations(self, request, number):
        return Reply([{"path": "shop/prices.py", "start_line": 2, "message": "Unused name"}])

    def list_runs(self, request):
        runs = [run for run in self.runs[::-1] if run["head_sha"] == request.query["head_sha"]]
        return self.page_inside(request, "workflow_runs", runs)

    def list_jobs(self, request, number):
        suite = next(run["check_suite_id"] for run in self.runs if run["id"] == int(number))
        checks = [check for check in self.checks if check["check_suite"]["id"] == suite]
        jobs = [{name: check[name] for name in ("id", "name", "status", "conclusion")} for check in checks]
        return self.page_inside(request, "jobs", jobs)

    def log(self, request, job):
        if int(job) not in self.storage.logs:
            return Reply({"message": "Gone"}, 410)
        return Reply(b"", 302, {"Location": f"{self.storage.url}/logs/{job}?sig=signature"})

    def list_rules(self, request):
        return self.page(request, self.rules)

    def branch(self, request):
        required = {"enforcement_level": "everyone", "contexts": self.protected_checks}
        return Reply({"name": "main", "protection": {"required_status_checks": required}})

    def graphql(self, request):
        query, variables = request.body["query"], request.body["variables"]
        if any(name in query for name in self.forbidden):
            return Reply({"errors": [{"type": "FORBIDDEN", "message": "Resource not accessible by integration"}]})
        sizes = [int(size) for size in re.findall(r"first: (\d+)", query)]
        after = variables.get("after")
        if "reviewThreads" in query:
            threads = [thread | {"comments": _connection(thread["comments"], sizes[1])} for thread in self.threads]
            return _of_request(_connection(threads, sizes[0], after))
        if "pullRequest(" in query:
            return _of_request(_connection(self.conversation, sizes[0], after))
        thread = next((thread for thread in self.threads if thread["id"] == variables["id"]), None)
        if not thread:
            return super().graphql(request)
        if "addPullRequestReviewThreadReply" in query:
            thread["comments"].append(self.said("owner", variables["body"]))
        elif "resolveReviewThread" in query:
            thread["isResolved"] = True
        else:
            return Reply({"data": {"node": {"comments": _connection(thread["comments"], sizes[0], after)}}})
        return Reply({"data": {}})


def _connection(items, size, after=None):
    start = int(after or 0)
    paging = {"hasNextPage": start + size < len(items), "endCursor": str(start + size)}
    return {"nodes": items[start : start + size], "pageInfo": paging}


def _of_request(page):
    return Reply({"data": {"repository": {"pullRequest": {"page": page}}}})

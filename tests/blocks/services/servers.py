"""Stand-ins for Jira, Linear, GitHub and GitLab, written from their published APIs."""

import base64
import json
import re
import subprocess
from urllib.parse import urlencode

from tests.blocks.services.loopback import Loopback, Reply

TOKEN = "loopback-token-1234"
EMAIL = "dev@example.test"


def paragraph(text):
    return {
        "type": "doc",
        "version": 1,
        "content": [{"type": "paragraph", "content": [{"type": "text", "text": text}]}],
    }


class JiraServer(Loopback):
    routes = (
        ("GET", r"(?:/jira)?/rest/api/(\d)/issue/([^/]+)", "issue"),
        ("GET", r"(?:/jira)?/rest/api/(\d)/issue/([^/]+)/comment", "list_comments"),
        ("POST", r"(?:/jira)?/rest/api/(\d)/issue/([^/]+)/comment", "add_comment"),
    )

    def __init__(self, cloud=True):
        super().__init__()
        self.cloud = cloud
        self.key, self.ticket = "PAY-123", "PAY-123"
        self.fields = {
            "summary": "Add refunds",
            "description": self.rich("Refund an order."),
            "status": {"name": "Open"},
        }
        self.names = {}
        self.comments = []
        self.settings = {"kind": "jira", "url": self.url if cloud else f"{self.url}/jira", "cloud": cloud}
        self.env = {"JIRA_EMAIL": EMAIL, "JIRA_API_TOKEN": TOKEN} if cloud else {"JIRA_PERSONAL_TOKEN": TOKEN}

    def rich(self, text):
        return paragraph(text) if self.cloud else text

    def say(self, text, **more):
        self._keep(self.rich(text), **more)

    def _keep(self, body, **more):
        created = "2026-01-17T12:34:00.000+0000"
        comment = {"id": str(len(self.comments)), "author": {"displayName": "reporter"}, "created": created}
        self.comments.append(comment | {"body": body} | more)

    def refusal(self, request):
        basic = "Basic " + base64.b64encode(f"{EMAIL}:{TOKEN}".encode()).decode()
        if request.headers.get("authorization") != (basic if self.cloud else f"Bearer {TOKEN}"):
            return Reply(b"<html>Unauthorized</html>", 401)
        if not request.path.startswith("/rest/api/3/" if self.cloud else "/jira/rest/api/2/"):
            return Reply(b"<html>Not found</html>", 404)
        if f"/issue/{self.key}/" not in f"{request.path}/":
            message = "Issue does not exist or you do not have permission to see it."
            return Reply({"errorMessages": [message], "errors": {}}, 404)
        return None

    def issue(self, request, version, key):
        names = {"names": self.names} if "names" in request.query.get("expand", "") else {}
        return Reply({"id": "10002", "key": key, "fields": self.fields} | names)

    def list_comments(self, request, version, key):
        # Jira may give fewer than were asked for.
        start, size = int(request.query.get("startAt", 0)), min(int(request.query.get("maxResults", 50)), 50)
        page = self.comments[start : start + size]
        return Reply({"startAt": start, "maxResults": size, "total": len(self.comments), "comments": page})

    def add_comment(self, request, version, key):
        body = request.body["body"]
        if not (isinstance(body, dict) and body["version"] == 1 if self.cloud else isinstance(body, str)):
            return Reply({"errorMessages": [], "errors": {"comment": "Comment body is not valid!"}}, 400)
        if len(json.dumps(body, separators=(",", ":")) if self.cloud else body) > 32_767:
            return Reply({"errorMessages": [], "errors": {"comment": "The entered text is too long."}}, 400)
        self._keep(body, properties=request.body.get("properties", []))
        return Reply(self.comments[-1], 201)


class LinearServer(Loopback):
    routes = (("POST", "/graphql", "graphql"),)

    def __init__(self):
        super().__init__()
        self.key, self.ticket = "ENG-7", "ENG-7"
        self.comments = []
        self.settings = {"kind": "linear", "api_url": f"{self.url}/graphql"}
        self.env = {"LINEAR_API_KEY": TOKEN}

    def say(self, text):
        created = f"2026-01-17T12:00:00.{len(self.comments):03}Z"
        who = {"user": {"name": "reporter"}, "externalUser": None, "botActor": None}
        self.comments.append({"body": text, "createdAt": created} | who)

    def refusal(self, request):
        if request.headers.get("authorization") != TOKEN:
            error = {"message": "Authentication required", "extensions": {"type": "authentication error"}}
            return Reply({"errors": [error]}, 401)
        return None

    def graphql(self, request):
        query, variables = request.body["query"], request.body["variables"]
        if "commentCreate" in query and variables["input"]["issueId"] == "uuid-7":
            self.say(variables["input"]["body"])
            return Reply({"data": {"commentCreate": {"success": True}}})
        if variables.get("id") != self.key:
            more = {"type": "invalid input", "userPresentableMessage": "Could not find referenced Issue."}
            return Reply({"errors": [{"message": "Entity not found: Issue", "extensions": more}], "data": None})
        start = int(variables["after"] or 0)
        end = start + int(re.search(r"first: (\d+)", query)[1])
        paging = {"hasNextPage": end < len(self.comments), "endCursor": str(end)}
        issue = {
            "id": "uuid-7",
            "title": "Add refunds",
            "url": f"https://linear.app/acme/issue/{self.key}/add-refunds",
            "description": "Refund an order.",
            "state": {"name": "Open"},
            "labels": {"nodes": []},
            "parent": None,
            "comments": {"nodes": self.comments[::-1][start:end], "pageInfo": paging},
        }
        return Reply({"data": {"issue": issue}})


class ForgeServer(Loopback):
    """Given a bare repository, it knows only the branches that were pushed there."""

    def __init__(self, bare=None):
        super().__init__()
        self.bare = bare
        self.pulls = []

    def tip(self, branch):
        if not self.bare:
            return "0" * 40
        command = ["git", "-C", self.bare, "rev-parse", "-q", "--verify", f"refs/heads/{branch}"]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    def refusal(self, request):
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return Reply({"message": "Bad credentials"}, 401)
        return None

    def add(self, head, base, title, body, draft):
        pull = {"number": len(self.pulls) + 1, "head": head, "base": base, "state": "open", "sha": None, "fork": False}
        self.pulls.append(pull | {"title": title, "body": body, "draft": draft})
        return self.pulls[-1]

    def end(self, state):
        self.pulls[-1] |= {"state": state, "sha": self.tip(self.pulls[-1]["head"])}

    def is_open(self, head):
        return any((pull["head"], pull["state"], pull["fork"]) == (head, "open", False) for pull in self.pulls)


class GitHubServer(ForgeServer):
    """As GitHub Enterprise Server lays it out."""

    routes = (
        ("GET", "/api/v3/repos/acme/shop/issues/42", "issue"),
        ("GET", "/api/v3/repos/acme/shop/issues/42/comments", "list_comments"),
        ("POST", "/api/v3/repos/acme/shop/issues/42/comments", "add_comment"),
        ("GET", "/api/v3/repos/acme/shop/pulls", "list_pulls"),
        ("POST", "/api/v3/repos/acme/shop/pulls", "create_pull"),
        ("PATCH", r"/api/v3/repos/acme/shop/pulls/(\d+)", "update_pull"),
        ("GET", r"/api/v3/repos/acme/shop/collaborators/([^/]+)/permission", "permission"),
        ("POST", "/api/graphql", "graphql"),
    )
    NO_DRAFTS = "Draft pull requests are not supported in this repository."

    def __init__(self, bare=None):
        super().__init__(bare)
        self.key, self.ticket = "GH-42", "#42"
        self.fields = {"title": "Add refunds", "body": "Refund an order.", "state": "open", "labels": []}
        self.comments = []
        self.has_drafts = True
        self.writers = {"owner", "reviewer", "reporter"}
        self.settings = {"kind": "github", "url": self.url, "repository": "acme/shop"}
        self.env = {"GH_ENTERPRISE_TOKEN": TOKEN}

    def say(self, text, association="MEMBER", user="reporter", **more):
        comment = {"user": {"login": user}, "created_at": "2026-01-17T12:34:00Z", "body": text}
        self.comments.append(comment | {"author_association": association} | more)

    def permission(self, request, login):
        return Reply({"permission": "write" if login in self.writers else "read"})

    def issue(self, request):
        return Reply(self.fields | {"number": 42})

    def list_comments(self, request):
        return self.page(request, self.comments)

    def add_comment(self, request):
        if len(request.body["body"]) > 65_536:
            return self.invalid("Body is too long (maximum is 65536 characters)")
        self.say(request.body["body"])
        return Reply(self.comments[-1], 201)

    def invalid(self, message):
        return Reply({"message": "Validation Failed", "errors": [{"code": "custom", "message": message}]}, 422)

    def shown(self, pull):
        return {name: pull[name] for name in ("number", "title", "body", "draft")} | {
            "node_id": f"PR_{pull['number']}",
            "html_url": f"{self.url}/acme/shop/pull/{pull['number']}",
            "state": "open" if pull["state"] == "open" else "closed",
            "merged_at": "2026-01-18T00:00:00Z" if pull["state"] == "merged" else None,
            "head": {"ref": pull["head"], "sha": pull["sha"] or self.tip(pull["head"])},
            "base": {"ref": pull["base"], "sha": self.tip(pull["base"])},
        }

    def list_pulls(self, request):
        head, state = request.query.get("head", ""), request.query.get("state", "open")
        # Without an owner, the filter is ignored.
        pulls = [p for p in self.pulls if ":" not in head or head == f"{'fork' if p['fork'] else 'acme'}:{p['head']}"]
        return self.page(request, [self.shown(pull) for pull in pulls[::-1] if state in ("all", pull["state"])])

    def create_pull(self, request):
        new = request.body
        if not (self.tip(new["head"]) and self.tip(new["base"])):
            return Reply({"message": "Validation Failed", "errors": [{"field": "head", "code": "invalid"}]}, 422)
        if self.is_open(new["head"]):
            return self.invalid(f"A pull request already exists for acme:{new['head']}.")
        if new["draft"] and not self.has_drafts:
            return self.invalid(self.NO_DRAFTS)
        if len(new["body"]) > 65_536 or len(new["title"]) > 256:
            return self.invalid("Body or title is too long")
        return Reply(self.shown(self.add(**new)), 201)

    def update_pull(self, request, number):
        if len(request.body.get("body", "")) > 65_536:
            return self.invalid("Body is too long (maximum is 65536 characters)")
        pull = self.pulls[int(number) - 1]
        pull |= {name: value for name, value in request.body.items() if name in ("title", "body", "base")}
        return Reply(self.shown(pull))

    def graphql(self, request):
        name = re.search(r"convertPullRequestToDraft|markPullRequestReadyForReview", request.body["query"])[0]
        if name.startswith("convert") and not self.has_drafts:
            return Reply({"data": {name: None}, "errors": [{"type": "UNPROCESSABLE", "message": self.NO_DRAFTS}]})
        self.pulls[int(request.body["variables"]["id"].removeprefix("PR_")) - 1]["draft"] = name.startswith("convert")
        return Reply({"data": {name: {"clientMutationId": None}}})


class GitLabServer(ForgeServer):
    PATH = "/api/v4/projects/3/merge_requests"
    routes = (
        ("GET", "/api/v4/projects/(?:3|acme%2Fweb%2Fshop)", "project"),
        ("GET", PATH, "list_merges"),
        ("POST", PATH, "create_merge"),
        ("PUT", PATH + r"/(\d+)", "update_merge"),
    )

    def __init__(self, bare=None):
        super().__init__(bare)
        self.settings = {"kind": "gitlab", "url": self.url, "repository": "acme/web/shop"}
        self.env = {"GITLAB_TOKEN": TOKEN}

    def refusal(self, request):
        # The project used to be acme/old.
        if "acme%2Fold" not in request.path:
            return super().refusal(request)
        if request.method != "GET":
            return Reply({"message": "Non GET methods are not allowed for moved projects"}, 405)
        return Reply(b"", 301, {"Location": f"{request.path.replace('acme%2Fold', '3')}?{urlencode(request.query)}"})

    def project(self, request):
        return Reply({"id": 3})

    def shown(self, pull):
        return {
            "iid": pull["number"],
            "web_url": f"{self.url}/acme/web/shop/-/merge_requests/{pull['number']}",
            "state": "opened" if pull["state"] == "open" else pull["state"],
            "title": pull["title"],
            "description": pull["body"],
            "draft": pull["draft"],
            "sha": pull["sha"] or self.tip(pull["head"]),
            "source_project_id": 9 if pull["fork"] else 3,
            "target_project_id": 3,
            "target_branch": pull["base"],
        }

    def list_merges(self, request):
        pulls = [pull for pull in self.pulls[::-1] if pull["head"] == request.query["source_branch"]]
        return self.page(request, [self.shown(pull) for pull in pulls])

    def create_merge(self, request):
        head, base = request.body["source_branch"], request.body["target_branch"]
        if self.is_open(head):
            return Reply({"message": ["Another open merge request already exists for this source branch: !1"]}, 409)
        if not (self.tip(head) and self.tip(base)):
            return Reply({"message": {"source_branch": ["does not exist"]}}, 400)
        return self.update_merge(request, self.add(head, base, "", "", False)["number"])

    def update_merge(self, request, number):
        title, body = request.body["title"], request.body["description"]
        if len(title) > 255 or len(body.encode()) > 1_048_576:
            return Reply({"message": {"description": ["is too long"]}}, 400)
        pull = self.pulls[int(number) - 1]
        pull |= {"title": title, "body": body, "draft": bool(re.match(r"(?i)\[draft\]|\(draft\)|draft:", title))}
        return Reply(self.shown(pull))

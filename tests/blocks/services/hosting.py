"""One way to play the people and the CI around request 1, on real Gitea and on the loopback GitHub and GitLab.

epcv's token is `owner`'s. `reviewer` may write, and `stranger` may only read and comment.
"""

import json
import re
import uuid

import httpx

from tests.support.gitea import PASSWORD
from tests.support.project import wait_for


class Hosting:
    kind: str
    remote: str
    """The address of the git repository. It needs no further credentials."""
    settings: dict
    env: dict

    def host(self, project):
        """Add the remote `origin` and the token to the project, and return its `[forge]` table. Nothing is pushed."""
        project.git("remote", "add", "origin", self.remote)
        project.env |= self.env
        return "[forge]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in self.settings.items())

    def wait_for_first_push(self):
        """Wait until the forge has noticed that the repository is no longer empty."""


class LoopbackHosting(Hosting):
    def __init__(self, server):
        self.server = server
        self.kind = server.settings["kind"]
        self.remote = str(server.bare)
        self.settings = server.settings
        self.env = server.env

    def head(self):
        return self.server.head()

    def report_ci(self, state, log="", commit=None):
        self.server.report_ci(state, log, commit or self.head())

    def review(self, user, path, line, text):
        self.server.review(user, path, line, text)

    def comment(self, user, text):
        self.server.comment(user, text)

    def request_changes(self, user):
        self.server.request_changes(user)

    def approve(self, user):
        self.server.approve(user)

    def resolve_threads(self):
        self.server.resolve_threads()

    def replies(self):
        return self.server.replies()

    def is_merged(self):
        return self.server.pulls[0]["state"] == "merged"

    def close(self):
        self.server.end("closed")


class GiteaHosting(Hosting):
    kind = "gitea"
    STATES = {  # noqa: RUF012
        "passed": "success",
        "failed": "failure",
        "running": "pending",
        "cancelled": "failure",
        "needs approval": "warning",
    }

    def __init__(self, server):
        self.server = server
        self.name = f"owner/shop-{uuid.uuid4().hex[:8]}"
        self.remote = f"http://owner:{server.tokens['owner']}@127.0.0.1:{server.port}/{self.name}.git"
        self.settings = {"kind": "gitea", "url": server.url}
        self.env = {"GITEA_TOKEN": server.tokens["owner"]}
        server.call("POST", "/user/repos", name=self.name.removeprefix("owner/"), default_branch="main")
        self.call("PUT", "/collaborators/reviewer", permission="write")
        self.call("PUT", "/collaborators/stranger", permission="read")

    def call(self, method, path, /, user="owner", **body):
        return self.server.call(method, f"/repos/{self.name}{path}", user, **body)

    def wait_for_first_push(self):
        wait_for(lambda: not self.call("GET", "")["empty"], "Gitea to notice the push")

    def head(self):
        # The request's own head lags after a push.
        branch = self.call("GET", "/pulls/1")["head"]["label"]
        return self.call("GET", f"/branches/{branch}")["commit"]["id"]

    def report_ci(self, state, log="", commit=None):
        description = "Has been cancelled" if state == "cancelled" else log
        path = f"/statuses/{commit or self.head()}"
        self.call("POST", path, state=self.STATES[state], context="test", description=description)

    def review(self, user, path, line, text):
        comment = {"path": path, "new_position": line, "body": text}
        self.call("POST", "/pulls/1/reviews", user, event="COMMENT", comments=[comment])

    def comment(self, user, text):
        self.call("POST", "/issues/1/comments", user, body=text)

    def request_changes(self, user):
        # Gitea takes no such review without a text.
        self.call("POST", "/pulls/1/reviews", user, event="REQUEST_CHANGES", body="Not yet.")

    def approve(self, user):
        self.call("POST", "/pulls/1/reviews", user, event="APPROVED")

    def resolve_threads(self):
        """Resolve every thread on the web page, as a reviewer must: before 1.26 the API cannot."""
        with httpx.Client(base_url=self.server.url, trust_env=False, follow_redirects=True, timeout=60) as browser:
            page = browser.post("/user/login", data={"user_name": "reviewer", "password": PASSWORD})
            token = re.search(r"csrfToken: '(.*?)'", page.text)
            form = {"_csrf": token[1] if token else "", "origin": "timeline", "action": "Resolve"}
            for comment in self._line_comments():
                path = f"/{self.name}/issues/resolve_conversation"
                browser.post(path, data=form | {"comment_id": comment["id"]}).raise_for_status()

    def replies(self):
        everything = self._line_comments() + self.call("GET", "/issues/1/comments")
        return [one["body"] for one in everything if one["user"]["login"] == "owner"]

    def is_merged(self):
        return self.call("GET", "/pulls/1")["merged"]

    def close(self):
        self.call("PATCH", "/pulls/1", state="closed")

    def _line_comments(self):
        comments = []
        page = 1
        while reviews := self.call("GET", f"/pulls/1/reviews?page={page}"):
            for review in reviews:
                comments += self.call("GET", f"/pulls/1/reviews/{review['id']}/comments")
            page += 1
        return comments

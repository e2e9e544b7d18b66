"""GitHub Issues, through the REST API."""

from pydantic import Field, SecretStr

from epcv.blocks import github
from epcv.blocks.outgoing import inert, shortened
from epcv.blocks.service import Api, Shape
from epcv.blocks.trackers.base import Comment, Issue, Tracker
from epcv.errors import Refused


class _User(Shape):
    login: str


class _Label(Shape):
    name: str = ""


class _Issue(Shape):
    title: str
    state: str
    body: str | None = None
    labels: list[_Label | str] = Field(default=[])
    pull_request: object = None


class _Comment(Shape):
    user: _User | None = None
    created_at: str
    body: str | None = None
    author_association: str = ""

    @property
    def author(self) -> str:
        """The author's name. Anyone may comment on a public issue, so the planner is told who is from outside."""
        login = self.user.login if self.user else ""
        if self.author_association in ("OWNER", "MEMBER", "COLLABORATOR", ""):
            return login
        return f"{login} (not a collaborator)"


class GitHubIssues(Tracker):
    """Reads and comments on the issues of github.com or GitHub Enterprise."""

    _block_type_name = "EPCV GitHub Issues"

    url: str = Field(default="https://github.com", description="The host, as a browser opens it.")
    api_url: str | None = Field(default=None, description="Only where the API is not in its usual place.")
    token: SecretStr | None = Field(default=None, description="Not needed to read a public repository's issues.")

    def read(self, ticket_id: str) -> Issue:
        repository, _, number = ticket_id.partition("#")
        api = self._api()
        path = f"/repos/{repository}/issues/{number}"
        issue = api.get(path, _Issue)
        if issue.pull_request:
            raise Refused(f"{ticket_id} is a pull request, not an issue. Give an issue, or say what you want in words.")
        comments = api.pages(f"{path}/comments", list[_Comment])
        labels = ", ".join(label if isinstance(label, str) else label.name for label in issue.labels)
        return Issue(
            title=issue.title,
            # A gateway's own name is the one that is configured, and so the one that can be posted to later.
            url=f"{self.url}/{repository}/issues/{number}",
            description=issue.body or "",
            facts={"State": issue.state, "Labels": labels},
            comments=[Comment(comment.author, comment.created_at, comment.body or "") for comment in comments],
            handle=path,
        )

    def comment(self, issue: Issue, markdown: str, footer: str) -> None:
        body = shortened(inert(markdown), github.BODY_LIMIT - len(footer) - 10)
        self._api().send("POST", f"{issue.handle}/comments", {"body": f"{body}\n\n---\n\n{footer}"}, _Comment)

    def _api(self) -> Api:
        return github.connect(self.url, self.api_url, self.token)

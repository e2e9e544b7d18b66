"""GitHub Issues, through the REST API."""

from contextlib import suppress

from pydantic import Field, SecretStr

from epcv.blocks import github
from epcv.blocks.outgoing import inert, shortened
from epcv.blocks.service import Api, Rejected, Shape
from epcv.blocks.trackers.base import Comment, Issue, Tracker
from epcv.errors import Refused


class _User(Shape):
    login: str


class _Label(Shape):
    name: str = ""


class _Written(Shape):
    user: _User | None = None
    body: str | None = None
    author_association: str = ""

    @property
    def login(self) -> str:
        return self.user.login if self.user else ""


class _Issue(_Written):
    title: str
    state: str
    labels: list[_Label | str] = Field(default=[])
    pull_request: object = None


class _Comment(_Written):
    created_at: str
    minimized: object = None
    """Set once a maintainer has hidden it."""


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
        comments = [comment for comment in api.pages(f"{path}/comments", list[_Comment]) if not comment.minimized]
        names = self._author_names(repository, [issue, *comments])
        labels = ", ".join(label if isinstance(label, str) else label.name for label in issue.labels)
        return Issue(
            title=issue.title,
            # A gateway's own name is the one that is configured, and so the one that can be posted to later.
            url=f"{self.url}/{repository}/issues/{number}",
            description=issue.body or "",
            facts={"State": issue.state, "Labels": labels, "Author": names[issue.login]},
            comments=[Comment(names[comment.login], comment.created_at, comment.body or "") for comment in comments],
            handle=path,
        )

    def comment(self, issue: Issue, markdown: str, footer: str) -> None:
        body = shortened(inert(markdown), github.BODY_LIMIT - len(footer) - 10)
        self._api().send("POST", f"{issue.handle}/comments", {"body": f"{body}\n\n---\n\n{footer}"}, _Comment)

    def _author_names(self, repository: str, texts: list[_Written]) -> dict[str, str]:
        """Return each author's name by login. Anyone may write on a public issue, so outsiders are labelled."""
        names = {"": ""}
        for text in texts:
            if text.login not in names:
                label = "" if self._is_collaborator(repository, text) else " (not a collaborator)"
                names[text.login] = text.login + label
        return names

    def _is_collaborator(self, repository: str, text: _Written) -> bool:
        if self.token:
            with suppress(Rejected):
                return github.may_write(self._api(), repository, text.login)
        # This is all that a reader is told. It takes a private member of the organisation for an outsider.
        return text.author_association in ("OWNER", "MEMBER", "COLLABORATOR", "")

    def _api(self) -> Api:
        return github.connect(self.url, self.api_url, self.token)

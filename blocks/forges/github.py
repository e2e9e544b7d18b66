"""GitHub pull requests: REST, and GraphQL for the draft state, which REST cannot change."""

from dataclasses import replace
from typing import ClassVar, Literal

from pydantic import Field, SecretStr

from epcv.blocks import github
from epcv.blocks.forges.base import Forge, PullRequest, draft_title
from epcv.blocks.service import Api, Rejected, Shape

TO_DRAFT = "mutation ($id: ID!) { convertPullRequestToDraft(input: {pullRequestId: $id}) { clientMutationId } }"
TO_READY = "mutation ($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"


class _Head(Shape):
    sha: str


class _Pull(Shape):
    number: int
    node_id: str
    html_url: str
    state: str
    title: str
    body: str | None = None
    draft: bool = False
    merged_at: str | None = None
    head: _Head

    def _state(self) -> Literal["open", "closed", "merged"]:
        if self.state == "open":
            return "open"
        return "merged" if self.merged_at else "closed"

    def request(self) -> PullRequest:
        return PullRequest(
            number=self.number,
            url=self.html_url,
            state=self._state(),
            title=self.title,
            body=self.body or "",
            draft=self.draft,
            commit=self.head.sha,
        )


class GitHubPullRequests(Forge):
    """Opens and updates pull requests on github.com or GitHub Enterprise."""

    _block_type_name = "EPCV GitHub Pull Requests"
    noun: ClassVar[str] = "pull request"
    body_limit: ClassVar[int] = github.BODY_LIMIT

    repository: str = Field(description="owner/name")
    token: SecretStr = Field(description="A token that may write pull requests.")
    url: str = Field(default="https://github.com", description="The host, as a browser opens it.")
    api_url: str | None = Field(default=None, description="Only where the API is not in its usual place.")

    def requests(self, branch: str) -> list[PullRequest]:
        owner = self.repository.partition("/")[0]
        pulls = self._api().pages(self._pulls, list[_Pull], head=f"{owner}:{branch}", state="all")
        return [pull.request() for pull in pulls]

    def create(self, branch: str, base: str, title: str, body: str, draft: bool) -> PullRequest:
        new = {"head": branch, "base": base, "title": title, "body": body, "draft": draft}
        try:
            return self._api().send("POST", self._pulls, new, _Pull).request()
        except Rejected as error:
            if not draft or not _lacks_drafts(error):
                raise
        return self.create(branch, base, draft_title(title, True), body, draft=False)

    def update(self, request: PullRequest, body: str, draft: bool) -> PullRequest:
        path = f"{self._pulls}/{request.number}"
        title = request.title if draft else draft_title(request.title, False)
        pull = self._api().send("PATCH", path, {"title": title, "body": body}, _Pull)
        if pull.draft != draft:
            try:
                self._api(graphql=True).graphql(TO_DRAFT if draft else TO_READY, dict[str, object], id=pull.node_id)
            except Rejected as error:
                if not draft or not _lacks_drafts(error):
                    raise
                return self._api().send("PATCH", path, {"title": draft_title(title, True)}, _Pull).request()
        return replace(pull.request(), draft=draft)

    @property
    def _pulls(self) -> str:
        return f"/repos/{self.repository}/pulls"

    def _api(self, graphql: bool = False) -> Api:
        return github.connect(self.url, self.api_url, self.token, graphql=graphql)


def _lacks_drafts(error: Rejected) -> bool:
    """Return whether the repository's plan has no drafts, so that the title has to say it. GitHub gives no code."""
    return "draft pull requests are not supported" in error.reason.lower()

"""GitHub pull requests: REST, and GraphQL for the draft state, which REST cannot change."""

from contextlib import suppress
from dataclasses import replace
from typing import ClassVar, Literal

import httpx
from pydantic import Field, PrivateAttr, SecretStr

from epcv.blocks import github
from epcv.blocks.forges.base import Forge, PullRequest, draft_title, has_draft_title
from epcv.blocks.forges.github import ci, reviews, rules
from epcv.blocks.service import Api, Rejected, Shape
from epcv.change.pull_request import Author, CiResult, Discussion, Progress

TO_DRAFT = "mutation ($id: ID!) { convertPullRequestToDraft(input: {pullRequestId: $id}) { clientMutationId } }"
TO_READY = "mutation ($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"


class _Side(Shape):
    ref: str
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
    head: _Side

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


class _WholePull(_Pull):
    """A request that is fetched by its number. GitHub leaves out of a list whether each can be merged."""

    base: _Side
    mergeable: bool | None = None
    mergeable_state: str = ""


class GitHubPullRequests(Forge):
    """Opens, updates and follows pull requests on github.com or GitHub Enterprise."""

    _block_type_name = "EPCV GitHub Pull Requests"
    noun: ClassVar[str] = "pull request"
    body_limit: ClassVar[int] = github.BODY_LIMIT

    repository: str = Field(description="owner/name")
    token: SecretStr = Field(description="A token that may write pull requests.")
    url: str = Field(default="https://github.com", description="The host, as a browser opens it.")
    api_url: str | None = Field(default=None, description="Only where the API is not in its usual place.")
    _responses: dict[str, httpx.Response] = PrivateAttr(default_factory=dict)

    def requests(self, branch: str) -> list[PullRequest]:
        owner = self.repository.partition("/")[0]
        pulls = self._api().pages(self._pulls, list[_Pull], head=f"{owner}:{branch}", state="all")
        # A filter that GitHub cannot read is ignored.
        return [pull.request() for pull in pulls if pull.head.ref == branch]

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
                    # A workflow's token may write the request, and still not change this.
                    return pull.request()
                return self._api().send("PATCH", path, {"title": draft_title(title, True)}, _Pull).request()
        return replace(pull.request(), draft=draft)

    def progress(self, number: int) -> Progress:
        pull = self._pull(number)
        return Progress(
            state=pull.request().state,
            head=pull.head.sha,
            base=pull.base.ref,
            draft=pull.draft or has_draft_title(pull.title),
            mergeable=pull.mergeable,
            must_be_updated=pull.mergeable_state == "behind",
            obstacle="a required review or check" if pull.mergeable_state == "blocked" else "",
        )

    def ci(self, commit: str, number: int | None = None) -> list[CiResult]:
        required = []
        if number is not None:
            required = rules.required_checks(self._api(), self._repo, self._pull(number).base.ref)
        return ci.results(self._api(), self._repo, commit, required)

    def ci_log(self, result: CiResult) -> str:
        return ci.log(self._api(), self._repo, result)

    def discussions(self, number: int) -> list[Discussion]:
        return reviews.discussions(self._api(), self._api(graphql=True), self.repository, number)

    def may_write(self, author: Author) -> bool:
        # Without its "[bot]", a bot's login may be that of some person.
        if author.is_bot or not author.login:
            return False
        return github.may_write(self._api(), self.repository, author.login)

    def asking_for_changes(self, number: int) -> list[str]:
        return reviews.asking_for_changes(self._api(), self.repository, number)

    def post_reply(self, number: int, discussion: Discussion, markdown: str) -> None:
        if discussion.path:
            api = self._api(graphql=True)
            api.graphql(reviews.REPLY, dict[str, object], repeatable=False, id=discussion.id, body=markdown)
        else:
            self._api().send_once("POST", f"{self._repo}/issues/{number}/comments", {"body": markdown})

    def resolve(self, number: int, discussion: Discussion) -> None:
        if discussion.is_open:
            with suppress(Rejected):
                self._api(graphql=True).graphql(reviews.RESOLVE, dict[str, object], id=discussion.id)

    def merge(self, number: int, commit: str) -> None:
        method = rules.merge_method(self._api(), self._repo, self._pull(number).base.ref)
        self._api().send_once("PUT", f"{self._pulls}/{number}/merge", {"sha": commit, "merge_method": method})

    def _pull(self, number: int) -> _WholePull:
        return self._api().get(f"{self._pulls}/{number}", _WholePull)

    @property
    def _repo(self) -> str:
        return f"/repos/{self.repository}"

    @property
    def _pulls(self) -> str:
        return f"{self._repo}/pulls"

    def _api(self, graphql: bool = False) -> Api:
        return github.connect(self.url, self.api_url, self.token, graphql=graphql, cache=self._responses)


def _lacks_drafts(error: Rejected) -> bool:
    """Return whether the repository's plan has no drafts, so that the title has to say it. GitHub gives no code."""
    return "draft pull requests are not supported" in error.reason.lower()

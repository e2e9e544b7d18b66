"""GitLab merge requests, through REST API 4. A draft is one whose title says so."""

from typing import ClassVar, Literal
from urllib.parse import quote

from pydantic import Field, SecretStr

from epcv.blocks.forges.base import Forge, PullRequest, draft_title
from epcv.blocks.service import Api, Shape, reveal

# Any other state is open: "locked" is an open request in the middle of being merged.
_STATES: dict[str, Literal["open", "closed", "merged"]] = {"merged": "merged", "closed": "closed"}


class _Merge(Shape):
    iid: int
    web_url: str
    state: str
    title: str
    description: str | None = None
    draft: bool = False
    sha: str | None = None
    source_project_id: int | None
    target_project_id: int

    def request(self) -> PullRequest:
        return PullRequest(
            number=self.iid,
            url=self.web_url,
            state=_STATES.get(self.state, "open"),
            title=self.title,
            body=self.description or "",
            draft=self.draft,
            commit=self.sha or "",
        )


class GitLabMergeRequests(Forge):
    """Opens and updates merge requests on gitlab.com or a self-managed GitLab."""

    _block_type_name = "EPCV GitLab Merge Requests"
    noun: ClassVar[str] = "merge request"
    # The limit is 1,048,576 bytes, and a character takes up to four.
    body_limit: ClassVar[int] = 1_048_576 // 4

    repository: str = Field(description="The project's path, subgroups included.")
    token: SecretStr = Field(description="An access token with the api scope.")
    url: str = Field(default="https://gitlab.com", description="The host, as a browser opens it.")
    api_url: str | None = Field(default=None, description="Only where the API is not in its usual place.")

    def requests(self, branch: str) -> list[PullRequest]:
        merges = self._api().pages(self._merges, list[_Merge], source_branch=branch, state="all")
        # A fork may have a branch of the same name.
        return [merge.request() for merge in merges if merge.source_project_id == merge.target_project_id]

    def create(self, branch: str, base: str, title: str, body: str, draft: bool) -> PullRequest:
        new = {"source_branch": branch, "target_branch": base, "title": draft_title(title, draft), "description": body}
        return self._api().send("POST", self._merges, new, _Merge).request()

    def update(self, request: PullRequest, body: str, draft: bool) -> PullRequest:
        changes = {"title": draft_title(request.title, draft), "description": body}
        return self._api().send("PUT", f"{self._merges}/{request.number}", changes, _Merge).request()

    @property
    def _merges(self) -> str:
        return f"/projects/{quote(self.repository, safe='')}/merge_requests"

    def _api(self) -> Api:
        headers = {"Authorization": f"Bearer {reveal(self.token, 'GITLAB_TOKEN')}"}
        advice = "Check that GITLAB_TOKEN has the api scope and access to this project."
        return Api("GitLab", self.api_url or f"{self.url}/api/v4", headers, advice)

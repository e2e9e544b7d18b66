"""GitLab merge requests, through REST API 4. A draft is one whose title says so."""

from contextlib import suppress
from typing import ClassVar, Literal
from urllib.parse import quote

from pydantic import Field, PrivateAttr, SecretStr

from epcv.blocks.forges.base import Forge, PullRequest, draft_title
from epcv.blocks.forges.gitlab import ci, reviews
from epcv.blocks.service import Api, Rejected, Shape, reveal
from epcv.change.pull_request import Author, CiResult, Discussion, Progress

# Any other state is open: "locked" is an open request in the middle of being merged.
_STATES: dict[str, Literal["open", "closed", "merged"]] = {"merged": "merged", "closed": "closed"}
_CHECKING = ("unchecked", "checking", "preparing", "cannot_be_merged_recheck", "cannot_be_merged_rechecking")
_CONFLICTING = ("conflict", "broken_status")
# Progress has fields of its own for these values of detailed_merge_status.
_NO_OBSTACLE = ("", "mergeable", "not_open", "draft_status", "need_rebase", *_CHECKING, *_CONFLICTING)
_OBSTACLES = {
    "not_approved": "an approval",
    "approvals_syncing": "its check of the approvals",
    "ci_must_pass": "a pipeline that passes",
    "ci_still_running": "the pipeline to end",
    "discussions_not_resolved": "threads to be resolved",
    "requested_changes": "the changes that a reviewer asked for",
}
_DEVELOPER = 30
"""The lowest access level that may push."""


class _Project(Shape):
    id: int


class _Member(Shape):
    access_level: int
    state: str = "active"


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
    target_branch: str
    has_conflicts: bool = False
    merge_status: str = ""
    detailed_merge_status: str = ""
    head_pipeline: ci.Pipeline | None = None

    def mergeable(self) -> bool | None:
        # The detailed status names only one obstacle, which may hide that the check is unfinished.
        if self.merge_status in _CHECKING or self.detailed_merge_status in _CHECKING:
            return None
        return not (self.has_conflicts or self.detailed_merge_status in _CONFLICTING)

    def obstacle(self) -> str:
        status = self.detailed_merge_status
        if status in _NO_OBSTACLE:
            return ""
        return _OBSTACLES.get(status, f"a person ({status.replace('_', ' ')})")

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
    """Opens, updates and follows merge requests on gitlab.com or a self-managed GitLab."""

    _block_type_name = "EPCV GitLab Merge Requests"
    noun: ClassVar[str] = "merge request"
    # The limit is 1,048,576 bytes, and a character takes up to four.
    body_limit: ClassVar[int] = 1_048_576 // 4

    repository: str = Field(description="The project's path, subgroups included.")
    token: SecretStr = Field(description="An access token with the api scope.")
    url: str = Field(default="https://gitlab.com", description="The host, as a browser opens it.")
    api_url: str | None = Field(default=None, description="Only where the API is not in its usual place.")
    _project_id: int | None = PrivateAttr(default=None)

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

    def progress(self, number: int) -> Progress:
        merge = self._merge(number)
        return Progress(
            state=merge.request().state,
            head=merge.sha or "",
            base=merge.target_branch,
            draft=merge.draft,
            mergeable=merge.mergeable(),
            must_be_updated=merge.detailed_merge_status == "need_rebase",
            obstacle=merge.obstacle(),
        )

    def ci(self, commit: str, number: int | None = None) -> list[CiResult]:
        api = self._api()
        if number is None:
            pipeline = ci.newest_pipeline(api, self._project, commit)
        else:
            pipeline = self._merge(number).head_pipeline
        if not pipeline or not ci.is_for(api, pipeline, commit):
            return []
        return ci.results(api, pipeline)

    def ci_log(self, result: CiResult) -> str:
        return ci.log(self._api(), result)

    def discussions(self, number: int) -> list[Discussion]:
        return reviews.discussions(self._api(), f"{self._merges}/{number}")

    def may_write(self, author: Author) -> bool:
        if not author.id:
            return False
        try:
            member = self._api().get(f"{self._project}/members/all/{author.id}", _Member)
        except Rejected as error:
            if error.status != 404:
                raise
            return False
        return member.state == "active" and member.access_level >= _DEVELOPER

    def asking_for_changes(self, number: int) -> list[str]:
        return reviews.asking_for_changes(self._api(), f"{self._merges}/{number}")

    def post_reply(self, number: int, discussion: Discussion, markdown: str) -> None:
        path = f"{self._merges}/{number}"
        # A reply to a single comment would turn it into an open thread, which can block the merge.
        if discussion.is_open or discussion.path or len(discussion.comments) > 1:
            path += f"/discussions/{discussion.id}"
        self._api().send_once("POST", f"{path}/notes", {"body": markdown})

    def resolve(self, number: int, discussion: Discussion) -> None:
        if discussion.is_open:
            with suppress(Rejected):
                path = f"{self._merges}/{number}/discussions/{discussion.id}"
                self._api().send("PUT", path, {"resolved": True}, dict[str, object])

    def merge(self, number: int, commit: str) -> None:
        self._api().send_once("PUT", f"{self._merges}/{number}/merge", {"sha": commit})

    def _merge(self, number: int) -> _Merge:
        return self._api().get(f"{self._merges}/{number}", _Merge)

    @property
    def _project(self) -> str:
        """The project's address by its number. After a rename, its old path still reads, but no longer writes."""
        if self._project_id is None:
            self._project_id = self._api().get(f"/projects/{quote(self.repository, safe='')}", _Project).id
        return f"/projects/{self._project_id}"

    @property
    def _merges(self) -> str:
        return f"{self._project}/merge_requests"

    def _api(self) -> Api:
        headers = {"Authorization": f"Bearer {reveal(self.token, 'GITLAB_TOKEN')}"}
        advice = "Check that GITLAB_TOKEN, or else glab's login, has the api scope and access to this project."
        return Api("GitLab", self.api_url or f"{self.url}/api/v4", headers, advice)

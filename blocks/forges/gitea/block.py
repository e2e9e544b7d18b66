"""Gitea and Forgejo pull requests, through API 1. A draft is one whose title says so."""

import re
import time
from contextlib import suppress
from dataclasses import replace
from typing import ClassVar, Literal
from urllib.parse import quote

from pydantic import Field, SecretStr

from epcv.blocks.forges.base import Forge, PullRequest
from epcv.blocks.forges.gitea import access, ci, reviews
from epcv.blocks.forges.gitea.paging import PAGE_SIZE, all_pages
from epcv.blocks.service import Api, Rejected, Shape, reveal
from epcv.change.pull_request import Author, CiResult, Discussion, Progress

_WIP = re.compile(r"(?i)\A(?:(?:wip:|\[wip\])\s*)+")
_CLOSED_PAGES = 10
_SECONDS_FOR_MERGE_CHECK = 4


class _Side(Shape):
    label: str
    """The branch's name, even after it is deleted."""
    sha: str = ""
    repo_id: int


class _Pull(Shape):
    number: int
    html_url: str
    state: str
    title: str
    body: str | None = None
    draft: bool | None = None
    merged: bool = False
    mergeable: bool = False
    head: _Side
    base: _Side

    def _state(self) -> Literal["open", "closed", "merged"]:
        if self.state == "open":
            return "open"
        return "merged" if self.merged else "closed"

    def request(self) -> PullRequest:
        return PullRequest(
            number=self.number,
            url=self.html_url,
            state=self._state(),
            title=self.title,
            body=self.body or "",
            draft=bool(_WIP.match(self.title)) if self.draft is None else self.draft,
            commit=self.head.sha,
        )


class _Commit(Shape):
    id: str


class _Branch(Shape):
    commit: _Commit
    required_approvals: int = 0
    enable_status_check: bool = False
    status_check_contexts: list[str] | None = None


class _Comparison(Shape):
    total_commits: int


class _Repository(Shape):
    default_merge_style: str = "merge"
    allow_merge_commits: bool = False
    allow_squash_merge: bool = False
    allow_rebase: bool = False
    allow_rebase_explicit: bool = False
    allow_fast_forward_only_merge: bool = False

    def merge_style(self) -> str:
        """Return the default way to merge if it is allowed, and else the first that is."""
        styles = {
            "merge": self.allow_merge_commits,
            "squash": self.allow_squash_merge,
            "rebase": self.allow_rebase,
            "rebase-merge": self.allow_rebase_explicit,
            "fast-forward-only": self.allow_fast_forward_only_merge,
        }
        if styles.get(self.default_merge_style):
            return self.default_merge_style
        return next((style for style, allowed in styles.items() if allowed), "merge")


class GiteaPullRequests(Forge):
    """Opens, updates and follows pull requests on Gitea or Forgejo, such as codeberg.org."""

    _block_type_name = "EPCV Gitea Pull Requests"
    noun: ClassVar[str] = "pull request"
    # Gitea publishes no limit; this one is GitHub's.
    body_limit: ClassVar[int] = 65_536

    repository: str = Field(description="owner/name")
    token: SecretStr = Field(description="An access token that may write the repository and its issues.")
    url: str = Field(default="https://codeberg.org", description="The host, as a browser opens it.")
    api_url: str | None = Field(default=None, description="Only where the API is not in its usual place.")

    def requests(self, branch: str) -> list[PullRequest]:
        # There is no filter by branch, so closed requests are searched only as far as the latest few hundred.
        pulls = all_pages(self._api(), lambda page: self._list("open", page))
        pulls += all_pages(self._api(), lambda page: self._list("closed", page), _CLOSED_PAGES)
        own = [pull for pull in pulls if pull.head.label == branch and pull.head.repo_id == pull.base.repo_id]
        return [self._current(pull) for pull in sorted(own, key=lambda pull: -pull.number)]

    def create(self, branch: str, base: str, title: str, body: str, draft: bool) -> PullRequest:
        new = {"head": branch, "base": base, "title": _wip_title(title, draft), "body": body}
        return self._current(self._api().send("POST", f"{self._repo}/pulls", new, _Pull))

    def update(self, request: PullRequest, body: str, draft: bool) -> PullRequest:
        changes = {"title": _wip_title(request.title, draft), "body": body}
        return self._current(self._api().send("PATCH", f"{self._repo}/pulls/{request.number}", changes, _Pull))

    def progress(self, number: int) -> Progress:
        pull = self._checked_pull(number)
        request = self._current(pull)
        progress = Progress(request.state, request.commit, pull.base.label, request.draft)
        if request.state != "open":
            return progress
        return replace(progress, mergeable=self._mergeable(pull, request), obstacle=self._obstacle(pull))

    def ci(self, commit: str, number: int | None = None) -> list[CiResult]:
        required: list[str] = []
        if number is not None:
            base = self._branch(self._pull(number).base.label)
            if base and base.enable_status_check:
                required = base.status_check_contexts or []
        return ci.results(self._api(), self._repo, commit, required)

    def ci_log(self, result: CiResult) -> str:
        return ci.log(self._api(), self._repo, result)

    def discussions(self, number: int) -> list[Discussion]:
        return reviews.discussions(self._api(), self._repo, number)

    def may_write(self, author: Author) -> bool:
        if author.is_bot or not author.login:
            return False
        return access.may_write(self._api(), self._repo, author.login)

    def asking_for_changes(self, number: int) -> list[str]:
        verdicts = reviews.verdicts(self._api(), self._repo, number)
        return [review.author.login for review in verdicts if review.state == "REQUEST_CHANGES"]

    def post_reply(self, number: int, discussion: Discussion, markdown: str) -> None:
        reply = {"body": markdown}
        if discussion.path:
            try:
                self._api().send_once("POST", f"{self._repo}/pulls/{number}/comments/{discussion.id}/replies", reply)
                return
            except Rejected as error:
                # Only recent servers have this route.
                if error.status not in (404, 405):
                    raise
        self._api().send_once("POST", f"{self._repo}/issues/{number}/comments", reply)

    def resolve(self, number: int, discussion: Discussion) -> None:
        if discussion.is_open:
            # The route came with Gitea 1.26.
            with suppress(Rejected):
                self._api().send_once("POST", f"{self._repo}/pulls/comments/{discussion.id}/resolve", {})

    def merge(self, number: int, commit: str) -> None:
        style = self._api().get(self._repo, _Repository).merge_style()
        self._api().send_once("POST", f"{self._repo}/pulls/{number}/merge", {"Do": style, "head_commit_id": commit})

    def _checked_pull(self, number: int) -> _Pull:
        """Fetch a request, and allow time for the check after a push, during which it is not `mergeable`."""
        pull = self._pull(number)
        for _ in range(_SECONDS_FOR_MERGE_CHECK):
            if pull.mergeable or pull.state != "open" or pull.request().draft:
                break
            time.sleep(1)
            pull = self._pull(number)
        return pull

    def _mergeable(self, pull: _Pull, request: PullRequest) -> bool | None:
        """Tell a conflict from the other reasons for which Gitea says false: a draft, and an unfinished check."""
        if request.draft or pull.head.sha != request.commit:
            return None
        if pull.mergeable:
            return True
        try:
            missing = self._api().get(f"{self._repo}/compare/{request.commit}...{pull.base.sha}", _Comparison)
        except Rejected:
            return False
        # A branch that has all of its base cannot conflict with it.
        return False if missing.total_commits else None

    def _obstacle(self, pull: _Pull) -> str:
        base = self._branch(pull.base.label)
        if not base or not base.required_approvals:
            return ""
        verdicts = reviews.verdicts(self._api(), self._repo, pull.number)
        approvals = sum(review.official and review.state == "APPROVED" for review in verdicts)
        return "an approval" if approvals < base.required_approvals else ""

    def _current(self, pull: _Pull) -> PullRequest:
        """Return the request with its branch's tip, which the request itself shows only some time after a push."""
        request = pull.request()
        if request.state != "open" or pull.head.repo_id != pull.base.repo_id:
            return request
        branch = self._branch(pull.head.label)
        return replace(request, commit=branch.commit.id) if branch else request

    def _branch(self, name: str) -> _Branch | None:
        try:
            return self._api().get(f"{self._repo}/branches/{quote(name)}", _Branch)
        except Rejected as error:
            if error.status != 404:
                raise
        return None

    def _list(self, state: str, page: int) -> list[_Pull]:
        path = f"{self._repo}/pulls"
        return self._api().get(path, list[_Pull], state=state, sort="recentupdate", page=page, limit=PAGE_SIZE)

    def _pull(self, number: int) -> _Pull:
        return self._api().get(f"{self._repo}/pulls/{number}", _Pull)

    @property
    def _repo(self) -> str:
        return f"/repos/{self.repository}"

    def _api(self) -> Api:
        headers = {"Authorization": f"token {reveal(self.token, 'GITEA_TOKEN')}"}
        advice = "Check that GITEA_TOKEN may write this repository and its issues."
        return Api("Gitea", self.api_url or f"{self.url}/api/v1", headers, advice)


def _wip_title(title: str, draft: bool) -> str:
    """Add or remove the prefix that marks a title as a draft's."""
    if draft == bool(_WIP.match(title)):
        return title
    return f"WIP: {title}" if draft else _WIP.sub("", title)

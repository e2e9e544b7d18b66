"""CI on Gitea: commit statuses, and the logs of Gitea Actions where the server offers them."""

from fnmatch import fnmatchcase
from urllib.parse import urljoin, urlsplit

from epcv.blocks.forges.gitea.paging import PAGE_SIZE, all_pages
from epcv.blocks.forges.logs import failure_log
from epcv.blocks.forges.results import not_reported, one_for_each_name, summary
from epcv.blocks.service import Api, Shape
from epcv.change.pull_request import CiResult, CiState
from epcv.errors import ServiceError

# A warning is not green, and gives nothing to repair: a person has to look at it.
_STATES: dict[str, CiState] = {
    "success": "passed",
    "skipped": "passed",
    "failure": "failed",
    "error": "failed",
    "warning": "needs approval",
}
# Gitea Actions reports a cancelled job as a failure with this description.
_CANCELLED = "Has been cancelled"
_EVENTS = (" (push)", " (pull_request)")


class _Status(Shape):
    context: str
    status: str
    description: str = ""
    target_url: str = ""

    @property
    def state(self) -> CiState:
        if self.description == _CANCELLED:
            return "cancelled"
        return _STATES.get(self.status, "running")

    @property
    def is_from_actions(self) -> bool:
        return "/actions/runs/" in self.target_url

    @property
    def name(self) -> str:
        """The context without the event that Actions adds, which differs between a request and its base."""
        if self.is_from_actions and self.context.endswith(_EVENTS):
            return self.context.rpartition(" (")[0]
        return self.context


class _Combined(Shape):
    statuses: list[_Status] | None = None


class _Entry(Shape):
    id: int
    html_url: str = ""


def results(api: Api, repo: str, commit: str, required: list[str]) -> list[CiResult]:
    """Return a commit's statuses. A `required` pattern that none of them matches counts as running."""
    path = f"{repo}/commits/{commit}/status"
    statuses = all_pages(api, lambda page: api.get(path, _Combined, page=page, limit=PAGE_SIZE).statuses or [])
    found = []
    for status in statuses:
        url = urljoin(api.url, status.target_url) if status.is_from_actions else status.target_url
        job = commit if status.is_from_actions else ""
        found.append(CiResult(status.name, status.state, summary(status.description), url, job))
    for pattern in required:
        if not any(status.context == pattern or fnmatchcase(status.context, pattern) for status in statuses):
            found.append(not_reported(pattern))
    return one_for_each_name(found)


def log(api: Api, repo: str, result: CiResult) -> str:
    """Return the log of an Actions job. Its status names it only by its page, so it is looked for by commit."""
    if not result.job:
        return ""
    try:
        for run in api.pages(f"{repo}/actions/runs", list[_Entry], inside="workflow_runs", head_sha=result.job):
            for job in api.pages(f"{repo}/actions/runs/{run.id}/jobs", list[_Entry], inside="jobs"):
                if urlsplit(job.html_url).path == urlsplit(result.url).path:
                    return failure_log(api, f"{repo}/actions/jobs/{job.id}/logs")
    except ServiceError:
        # Older servers lack these routes.
        return ""
    return ""

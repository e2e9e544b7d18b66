"""CI on GitHub, which keeps three lists for a commit: workflow runs, check runs and statuses."""

from pathlib import PurePosixPath

from pydantic import Field

from epcv.blocks.forges.logs import excerpt, failure_log
from epcv.blocks.forges.results import not_reported, one_for_each_name, summary, with_outcome
from epcv.blocks.service import Api, Rejected, Shape
from epcv.change.pull_request import CiResult, CiState

_CONCLUSIONS: dict[str | None, CiState] = {
    "success": "passed",
    "neutral": "passed",
    "skipped": "passed",
    "failure": "failed",
    "timed_out": "failed",
    "startup_failure": "failed",
    "cancelled": "cancelled",
    "stale": "cancelled",
    "action_required": "needs approval",
}
_STATUSES: dict[str, CiState] = {"success": "passed", "failure": "failed", "error": "failed"}


class _Outcome(Shape):
    id: int
    status: str | None = None
    conclusion: str | None = None
    html_url: str | None = None

    @property
    def state(self) -> CiState:
        if self.status in ("waiting", "action_required"):
            return "needs approval"
        if self.status != "completed":
            return "running"
        return _CONCLUSIONS.get(self.conclusion, "running")


class _Run(_Outcome):
    path: str
    event: str
    check_suite_id: int | None = None

    @property
    def workflow(self) -> str:
        """The workflow's file name. A run's own name can differ from commit to commit."""
        return PurePosixPath(self.path.partition("@")[0]).name


class _Suite(Shape):
    id: int


class _App(Shape):
    slug: str = ""


class _Output(Shape):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class _Check(_Outcome):
    """A check run, or the job of a workflow run, which has the same id and fewer fields."""

    name: str
    check_suite: _Suite | None = None
    app: _App | None = None
    output: _Output = Field(default_factory=_Output)

    def result(self, workflow: str = "") -> CiResult:
        name = f"{workflow} / {self.name}" if workflow else self.name
        is_job = workflow or (self.app and self.app.slug == "github-actions")
        job = f"job/{self.id}" if is_job else f"check/{self.id}"
        return CiResult(name, self.state, summary(self.output.title), self.html_url or "", job)


class _Status(Shape):
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None

    def result(self) -> CiResult:
        state = _STATUSES.get(self.state, "running")
        return CiResult(self.context, state, summary(self.description), self.target_url or "")


class _Annotation(Shape):
    path: str
    start_line: int
    message: str | None = None


def results(api: Api, repo: str, commit: str, required: list[str]) -> list[CiResult]:
    """Return the newest result of each job. A `required` check that has not reported counts as running."""
    checks = _check_runs(api, repo, commit)
    runs = _workflow_runs(api, repo, commit, needed=checks is None)
    # With no statuses their overall state is "pending", so only the entries are read.
    statuses = api.pages(f"{repo}/commits/{commit}/status", list[_Status], inside="statuses")

    found = [status.result() for status in statuses]
    reported = [status.context for status in statuses]
    newest_runs = {(run.path, run.event): run for run in sorted(runs, key=lambda run: run.id)}
    for run in newest_runs.values():
        jobs = _jobs(api, repo, run, checks)
        whole = CiResult(run.workflow, run.state, summary(run.conclusion), run.html_url or "")
        found += with_outcome([job.result(run.workflow) for job in jobs], whole)
        reported += [job.name for job in jobs]

    suites = {run.check_suite_id for run in runs}
    others = _newest([check for check in checks or [] if not check.check_suite or check.check_suite.id not in suites])
    found += [check.result() for check in others]
    reported += [check.name for check in others]

    known = {name.lower() for name in reported}
    found += [not_reported(name) for name in required if name.lower() not in known]
    return one_for_each_name(found)


def log(api: Api, repo: str, result: CiResult) -> str:
    """Return the cause from an Actions job's log, or from what another product wrote into its check run."""
    kind, _, number = result.job.partition("/")
    if kind == "job":
        return failure_log(api, f"{repo}/actions/jobs/{number}/logs")
    if kind != "check":
        return ""
    try:
        output = api.get(f"{repo}/check-runs/{number}", _Check).output
        annotations = api.get(f"{repo}/check-runs/{number}/annotations", list[_Annotation])
    except Rejected:
        return ""
    lines = [output.summary or "", output.text or ""]
    lines += [f"{note.path}:{note.start_line}: {note.message or ''}" for note in annotations]
    return excerpt("\n".join(lines))


def _check_runs(api: Api, repo: str, commit: str) -> list[_Check] | None:
    """Return the check runs, or None for a token that may not read them, as no fine-grained one may."""
    try:
        return api.pages(f"{repo}/commits/{commit}/check-runs", list[_Check], inside="check_runs")
    except Rejected as error:
        if error.status != 403:
            raise
    return None


def _workflow_runs(api: Api, repo: str, commit: str, *, needed: bool) -> list[_Run]:
    try:
        return api.pages(f"{repo}/actions/runs", list[_Run], inside="workflow_runs", head_sha=commit)
    except Rejected as error:
        # With neither list, a failed job would go unseen.
        if needed or error.status not in (403, 404):
            raise
    return []


def _jobs(api: Api, repo: str, run: _Run, checks: list[_Check] | None) -> list[_Check]:
    if checks is None:
        return api.pages(f"{repo}/actions/runs/{run.id}/jobs", list[_Check], inside="jobs")
    return _newest([check for check in checks if check.check_suite and check.check_suite.id == run.check_suite_id])


def _newest(checks: list[_Check]) -> list[_Check]:
    """Return the newest check run of each name in each suite."""
    newest = {}
    for check in sorted(checks, key=lambda check: check.id):
        suite = check.check_suite.id if check.check_suite else None
        newest[suite, check.name] = check
    return list(newest.values())

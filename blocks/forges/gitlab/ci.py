"""CI on GitLab: the jobs of one pipeline, its failed child pipelines, and the statuses that other products add."""

from dataclasses import replace

from epcv.blocks.forges.logs import failure_log
from epcv.blocks.forges.results import one_for_each_name, summary, with_outcome
from epcv.blocks.service import Api, Rejected, Shape
from epcv.change.pull_request import CiResult, CiState

_STATES: dict[str, CiState] = {
    "success": "passed",
    "skipped": "passed",
    "failed": "failed",
    "canceled": "cancelled",
    "manual": "needs approval",
}
_DEEPEST_CHILD = 3


class Pipeline(Shape):
    id: int
    project_id: int
    sha: str
    ref: str = ""
    status: str
    web_url: str = ""
    yaml_errors: str | None = None


class _Job(Shape):
    """A job, a bridge to another pipeline, or a commit status."""

    id: int
    name: str
    status: str
    allow_failure: bool = False
    failure_reason: str | None = None
    description: str | None = None
    web_url: str | None = None
    target_url: str | None = None
    downstream_pipeline: Pipeline | None = None

    def result(self, job: str = "") -> CiResult:
        description = summary(self.description or self.failure_reason)
        url = self.web_url or self.target_url or ""
        state = _STATES.get(self.status, "running")
        if self.allow_failure and state != "running":
            return CiResult(self.name, "passed", "It is allowed to fail.", url)
        return CiResult(self.name, state, description, url, job)


class _Commit(Shape):
    parent_ids: list[str]


def newest_pipeline(api: Api, project: str, commit: str) -> Pipeline | None:
    pipelines = api.get(f"{project}/pipelines", list[Pipeline], sha=commit, order_by="id", sort="desc", per_page=1)
    return pipelines[0] if pipelines else None


def is_for(api: Api, pipeline: Pipeline, commit: str) -> bool:
    """Return whether a pipeline tests this commit, alone or merged with its base. After a push it may not yet."""
    if pipeline.sha == commit:
        return True
    if not (pipeline.ref.startswith("refs/merge-requests/") and pipeline.ref.endswith(("/merge", "/train"))):
        return False
    merge = api.get(f"/projects/{pipeline.project_id}/repository/commits/{pipeline.sha}", _Commit)
    return commit in merge.parent_ids


def results(api: Api, pipeline: Pipeline, depth: int = 0) -> list[CiResult]:
    """Return the newest result of each of a pipeline's jobs. One that was skipped as a whole has none."""
    if pipeline.status == "skipped":
        return []
    project = f"/projects/{pipeline.project_id}"
    jobs = api.pages(f"{project}/pipelines/{pipeline.id}/jobs", list[_Job])
    bridges = api.pages(f"{project}/pipelines/{pipeline.id}/bridges", list[_Job])
    statuses = api.pages(f"{project}/repository/commits/{pipeline.sha}/statuses", list[_Job], pipeline_id=pipeline.id)

    found = []
    for job in jobs:
        # Behind a manual job, the later ones wait for the same person.
        if not (pipeline.status == "manual" and job.status == "created"):
            found.append(job.result(f"{pipeline.project_id}/{job.id}"))
    for bridge in bridges:
        found += _bridge_results(api, bridge, depth)
    own = {job.name for job in jobs + bridges}
    found += [status.result() for status in statuses if status.name not in own]
    state = _STATES.get(pipeline.status, "running")
    whole = CiResult("pipeline", state, summary(pipeline.yaml_errors), pipeline.web_url)
    return one_for_each_name(with_outcome(found, whole))


def log(api: Api, result: CiResult) -> str:
    if not result.job:
        return ""
    project, _, job = result.job.partition("/")
    return failure_log(api, f"/projects/{project}/jobs/{job}/trace")


def _bridge_results(api: Api, bridge: _Job, depth: int) -> list[CiResult]:
    """Return a bridge's result. If it failed, return the failed jobs of its pipeline instead, which have logs."""
    own = bridge.result()
    if own.state != "failed" or not bridge.downstream_pipeline or depth == _DEEPEST_CHILD:
        return [own]
    try:
        below = results(api, bridge.downstream_pipeline, depth + 1)
    except Rejected:
        # It may be in a project that the token cannot read.
        return [own]
    failed = [replace(job, name=f"{bridge.name} / {job.name}") for job in below if job.state == "failed"]
    return failed or [own]

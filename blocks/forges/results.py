"""What the forges share in making their lists of CI results."""

from epcv.change.pull_request import CiResult, CiState
from epcv.text import one_line, plain
from epcv.workspace.masking import mask

_BEST_FIRST: tuple[CiState, ...] = ("passed", "cancelled", "running", "needs approval", "failed")


def summary(text: str | None) -> str:
    """Return a job's own description of its result, as one line without secrets."""
    return one_line(mask(plain(text or "")), 1000)


def not_reported(name: str) -> CiResult:
    """Return the result that stands for a required check until it reports."""
    return CiResult(name, "running", "It is required, and has not reported.")


def one_for_each_name(results: list[CiResult]) -> list[CiResult]:
    """Keep the worst result of a job that ran for several events, such as a push and a pull request."""
    best_first = sorted(results, key=lambda result: _BEST_FIRST.index(result.state))
    worst = {result.name: result for result in best_first}
    return [worst[name] for name in sorted(worst)]


def with_outcome(jobs: list[CiResult], whole: CiResult) -> list[CiResult]:
    """Add the result of a whole workflow or pipeline, where its jobs do not explain why it has not passed.

    A broken file fails with no job, and later jobs may not exist yet.
    """
    if whole.state != "passed" and all(job.state == "passed" for job in jobs):
        return [*jobs, whole]
    return jobs

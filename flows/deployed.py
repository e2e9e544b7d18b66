"""The change and batch flows as deployments. Each opens the run that a command would, and follows it the same way.

Saved deployments and scripts name these parameters, so one is only ever added. None holds a secret.
"""

from typing import Annotated, Literal

from prefect import State, flow
from pydantic import Field

from epcv.flows.parameters import Parameters
from epcv.flows.worker_run import run_on_worker
from epcv.run.options import Options

Jobs = Annotated[int, Field(ge=1, le=64)]


@flow(name="epcv-change", persist_result=False)
def change(
    repository: str,
    request: str,
    key: str = "",
    yes: bool = False,
    hitl: bool = False,
    complexity: Literal["as explored", "simple", "moderate", "complex"] = "as explored",
    plan_all: bool = False,
    jobs: Jobs = 1,
    allow_red: bool = False,
    until: str = "",
    quick: bool = False,
    base: str = "",
    pull_request: bool = False,
    asked_by: str = "",
) -> State[None]:
    """Take a request through both gates to verified commits, on a branch of its own.

    Args:
        repository: Its name from epcv deploy, a git URL without a password, or a path on the worker.
        request: What you want done; or a ticket, a file in the repository, or a change to continue.
        key: A ticket key to name the change after, such as PAY-7.
        yes: Approve the direction and plan gates, and take the interview's suggested answers.
        hitl: Wait at a gate after each phase.
        complexity: Overrule the explorer.
        plan_all: Plan every phase now, leaving none as an outline.
        jobs: Tasks to run at once.
        allow_red: The checks are red, and this change is meant to fix them.
        until: Start no model call after this, as in 2030-01-31T07:00+01:00.
        quick: For a small change: no separate exploration, and one gate.
        base: The branch that a new change starts from and is merged into, with its epcv.toml. Empty: the usual one.
        pull_request: Open a pull request once every task is done.
        asked_by: Your name, for the change's record.
    """
    level = None if complexity == "as explored" else complexity
    options = Options(
        "run", yes=yes, hitl=hitl, complexity=level, plan_all=plan_all, jobs=jobs, allow_red=allow_red, quick=quick
    )
    parameters = Parameters(
        repository,
        request,
        options,
        key=key.strip(),
        until=until,
        pull_request=pull_request,
        base=base,
        asked_by=asked_by,
    )
    return run_on_worker(parameters)


@flow(name="epcv-batch", persist_result=False)
def batch(
    repository: str,
    plan: str,
    jobs: Jobs = 1,
    hitl: bool = False,
    allow_red: bool = False,
    until: str = "",
    dollars: Annotated[float, Field(ge=0)] = 0,
    tokens: Annotated[int, Field(ge=0)] = 0,
    pull_request: bool = False,
    queued_only: bool = False,
    base: str = "",
) -> State[None]:
    """Run an approved change, or a plan file, unattended.

    Args:
        repository: Its name from epcv deploy, a git URL without a password, or a path on the worker.
        plan: A change's name or key, or the path of a plan in the repository.
        jobs: Tasks to run at once.
        hitl: Wait at a gate after each phase.
        allow_red: The checks are red, and this change is meant to fix them.
        until: Start no model call after this, as in 2030-01-31T07:00+01:00.
        dollars: Stop once the change has cost this much in all. 0: only epcv.toml's budget holds.
        tokens: The same, in tokens.
        pull_request: Open a pull request once every task is done.
        queued_only: Run it only if it is queued, and its plan is as it was approved.
        base: The branch that a new change starts from and is merged into, with its epcv.toml. Empty: the usual one.
    """
    options = Options("batch", jobs=jobs, hitl=hitl, allow_red=allow_red, scheduled=queued_only)
    parameters = Parameters(
        repository,
        plan,
        options,
        until=until,
        dollars=dollars,
        tokens=tokens,
        pull_request=pull_request,
        queued_only=queued_only,
        base=base,
    )
    return run_on_worker(parameters)

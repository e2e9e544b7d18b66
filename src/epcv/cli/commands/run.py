"""`epcv run`."""

from epcv.cli import arguments as arg


def run(
    request: arg.RequestText,
    key: arg.Key = "",
    yes: arg.Yes = False,
    hitl: arg.Hitl = False,
    complexity: arg.Level = None,
    plan_all: arg.PlanAll = False,
    answers: arg.Answers = None,
    jobs: arg.Jobs = 1,
    worktree: arg.Worktree = False,
    base: arg.Base = None,
    allow_red: arg.AllowRed = False,
    max_steps: arg.MaxSteps = None,
    until: arg.Until = None,
    no_wait: arg.NoWait = False,
    detach: arg.Detach = False,
    local: arg.Local = False,
    verbose: arg.Verbose = False,
    quick: arg.Quick = False,
) -> None:
    """Take a request through both gates to verified commits."""
    from epcv.cli.launch import Launch, Options, deadline

    options = Options(
        "run",
        yes=yes,
        quick=quick,
        hitl=hitl,
        wait=not no_wait,
        complexity=complexity,
        plan_all=plan_all,
        answers=answers,
        jobs=jobs,
        worktree=worktree,
        base=base,
        allow_red=allow_red,
        max_steps=max_steps,
        until=deadline(until),
    )
    Launch(options, local, verbose, detach).request(request, key)

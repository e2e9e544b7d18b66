"""The commands that run flows."""

from typing import Annotated, Literal

from typer import Argument, Option

from epcv.cli import arguments as arg

Detach = Annotated[bool, Option("--detach", help="Hand it to the work pool, and return at once. See: epcv deploy")]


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
    detach: Detach = False,
    local: arg.Local = False,
    verbose: arg.Verbose = False,
) -> None:
    """Take a request through both gates to verified commits."""
    from epcv.cli.launch import Launch, Options, deadline

    options = Options(
        "run",
        yes=yes,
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


def plan(
    request: arg.RequestText,
    key: arg.Key = "",
    yes: arg.Yes = False,
    complexity: arg.Level = None,
    plan_all: arg.PlanAll = False,
    answers: arg.Answers = None,
    plan_format: Annotated[Literal["craftsman", "ralph"], Option("--format", help="The files to write.")] = "craftsman",
    worktree: arg.Worktree = False,
    base: arg.Base = None,
    no_wait: arg.NoWait = False,
    local: arg.Local = False,
    verbose: arg.Verbose = False,
) -> None:
    """Explore and plan a request, ending when the plan is approved."""
    from epcv.cli.launch import Launch, Options

    options = Options(
        "plan",
        yes=yes,
        wait=not no_wait,
        complexity=complexity,
        plan_all=plan_all,
        answers=answers,
        worktree=worktree,
        base=base,
    )
    Launch(options, local, verbose).request(request, key, ralph=plan_format == "ralph")


def batch(
    plan: Annotated[str, Argument(metavar="PLAN", help="A change, or a plan file in any known format.")],
    jobs: arg.Jobs = 1,
    max_steps: arg.MaxSteps = None,
    worktree: arg.Worktree = False,
    base: arg.Base = None,
    hitl: arg.Hitl = False,
    allow_red: arg.AllowRed = False,
    until: arg.Until = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the tasks, their order and every command.")] = False,
    no_wait: arg.NoWait = False,
    detach: Detach = False,
    local: arg.Local = False,
    verbose: arg.Verbose = False,
) -> None:
    """Run an approved change, or a plan written elsewhere, unattended."""
    if dry_run:
        from epcv.cli.dry_run import show_what_would_run

        show_what_would_run(plan, jobs, max_steps)
        return
    from epcv.cli.launch import Launch, Options, deadline

    options = Options(
        "batch",
        jobs=jobs,
        max_steps=max_steps,
        worktree=worktree,
        base=base,
        hitl=hitl,
        allow_red=allow_red,
        until=deadline(until),
        wait=not no_wait,
    )
    Launch(options, local, verbose, detach).change(plan)


def resume(change: arg.AnyChange = None, verbose: arg.Verbose = False) -> None:
    """Lift a pause, and continue as the last run was asked to."""
    from epcv.cli.launch import resume_change

    resume_change(change, verbose)


def amend(
    change: arg.ChangeName,
    text: Annotated[str, Argument(metavar="TEXT", help="What is to be added or mended; or a file that says so.")],
    yes: arg.Yes = False,
    worktree: arg.Worktree = False,
    no_wait: arg.NoWait = False,
    local: arg.Local = False,
    verbose: arg.Verbose = False,
) -> None:
    """Plan follow-up tasks, such as review comments, through the plan gate."""
    from pathlib import Path

    from epcv.cli.launch import Launch, Options
    from epcv.run.lookup.request import read_request

    amendment = read_request(text, Path.cwd()).strip()
    Launch(Options("plan", amendment=amendment, yes=yes, worktree=worktree, wait=not no_wait), local, verbose).change(
        change
    )


def explore(
    request: arg.RequestText,
    key: arg.Key = "",
    complexity: arg.Level = None,
    local: arg.Local = False,
    verbose: arg.Verbose = False,
) -> None:
    """Explore a request, and leave its gate open."""
    from epcv.cli.launch import Launch, Options

    Launch(Options("explore", complexity=complexity), local, verbose).request(request, key)


def code(
    change: arg.ChangeName,
    task: arg.NextTask = None,
    allow_red: arg.AllowRed = False,
    local: arg.Local = False,
    verbose: arg.Verbose = False,
) -> None:
    """Have the coder make one attempt at a task, and leave the work in the checkout."""
    from epcv.cli.launch import Launch, Options

    Launch(Options("code", task=task, allow_red=allow_red), local, verbose).change(change)


def verify(
    change: arg.ChangeName,
    task: arg.NextTask = None,
    changed_test: Annotated[
        list[str] | None, Option("--changed-test", metavar="PATH", help="An existing test that you changed on purpose.")
    ] = None,
    allow_red: arg.AllowRed = False,
    local: arg.Local = False,
    verbose: arg.Verbose = False,
) -> None:
    """Judge the work in the checkout, whoever wrote it. With no task waiting, verify the branch's tip."""
    from epcv.cli.launch import Launch, Options

    options = Options("verify", task=task, changed_tests=tuple(changed_test or ()), allow_red=allow_red)
    Launch(options, local, verbose).change(change)


def commit(
    change: arg.ChangeName, task: arg.NextTask = None, local: arg.Local = False, verbose: arg.Verbose = False
) -> None:
    """Commit the work in the checkout, if exactly that has passed."""
    from epcv.cli.launch import Launch, Options

    Launch(Options("commit", task=task), local, verbose).change(change)

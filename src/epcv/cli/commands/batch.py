"""`epcv batch`."""

from typing import Annotated

from typer import Argument, Option

from epcv.cli import arguments as arg


def batch(
    plan: Annotated[str, Argument(metavar="PLAN", help="A change, or a plan file in any known format.")],
    jobs: arg.Jobs = 1,
    max_steps: arg.MaxSteps = None,
    worktree: arg.Worktree = False,
    base: arg.Base = None,
    hitl: arg.Hitl = False,
    allow_red: arg.AllowRed = False,
    until: arg.Until = None,
    optional: Annotated[bool, Option("--optional", help="Run the plan's optional tasks too.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the tasks, their order and every command.")] = False,
    no_wait: arg.NoWait = False,
    detach: arg.Detach = False,
    local: arg.Local = False,
    verbose: arg.Verbose = False,
) -> None:
    """Run an approved change, or a plan written elsewhere, unattended."""
    if dry_run:
        from epcv.cli.dry_run import show_what_would_run

        show_what_would_run(plan, jobs, max_steps, optional)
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
        optional=optional,
        until=deadline(until),
        wait=not no_wait,
    )
    Launch(options, local, verbose, detach).change(plan)

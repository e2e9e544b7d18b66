"""`epcv plan`."""

from typing import Annotated, Literal

from typer import Option

from epcv.cli import arguments as arg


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
    quick: arg.Quick = False,
) -> None:
    """Explore and plan a request, ending when the plan is approved."""
    from epcv.cli.launch import Launch, Options

    options = Options(
        "plan",
        yes=yes,
        quick=quick,
        wait=not no_wait,
        complexity=complexity,
        plan_all=plan_all,
        answers=answers,
        worktree=worktree,
        base=base,
    )
    Launch(options, local, verbose).request(request, key, ralph=plan_format == "ralph")

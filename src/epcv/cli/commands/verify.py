"""`epcv verify`."""

from typing import Annotated

from typer import Option

from epcv.cli import arguments as arg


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

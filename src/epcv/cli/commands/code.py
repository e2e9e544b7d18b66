"""`epcv code`."""

from epcv.cli import arguments as arg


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

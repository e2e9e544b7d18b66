"""`epcv commit`."""

from epcv.cli import arguments as arg


def commit(
    change: arg.ChangeName, task: arg.NextTask = None, local: arg.Local = False, verbose: arg.Verbose = False
) -> None:
    """Commit the work in the checkout, if exactly that has passed."""
    from epcv.cli.launch import Launch, Options

    Launch(Options("commit", task=task), local, verbose).change(change)

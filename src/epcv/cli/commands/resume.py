"""`epcv resume`."""

from epcv.cli import arguments as arg


def resume(change: arg.AnyChange = None, verbose: arg.Verbose = False) -> None:
    """Lift a pause, and continue as the last run was asked to."""
    from epcv.cli.launch import resume_change

    resume_change(change, verbose)

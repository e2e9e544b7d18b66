"""`epcv pause`."""

from epcv.cli import arguments as arg
from epcv.cli.output import say


def pause(change: arg.AnyChange = None) -> None:
    """Stop after the tasks that are under way."""
    from epcv.cli.choosing import choose_change, is_running
    from epcv.cli.submit import require_unclaimed
    from epcv.run import steering

    chosen = choose_change(change, "running", is_running)
    require_unclaimed(chosen)
    pause_file = steering.pause(chosen)
    say(f"Wrote {pause_file}. No further task starts until: epcv resume {chosen.name}")

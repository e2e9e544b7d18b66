"""`epcv stop`."""

from epcv.cli import arguments as arg
from epcv.cli.output import say


def stop(change: arg.AnyChange = None) -> None:
    """Stop now, keeping the work in hand."""
    from epcv.cli import submit
    from epcv.cli.choosing import choose_change, is_running, is_watched
    from epcv.run import steering

    chosen = choose_change(change, "running", lambda found: is_running(found) or is_watched(found))
    if steering.stop(chosen.store.watch_lock):
        say(f"Stopped. Go on with: epcv watch {chosen.name}")
    elif not is_running(chosen) and submit.is_pooled(chosen) and submit.stop(chosen):
        say(f"Cancelled; a worker that has it pushes the work in hand. Go on with: epcv run {chosen.name} --detach")
    elif steering.stop(chosen.store.run_lock):
        say(f"Stopped. Go on with: epcv resume {chosen.name}")
    else:
        say(f"{chosen.name} is not running.")

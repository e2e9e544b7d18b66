"""Which change a command means, when none is named."""

from collections.abc import Callable
from pathlib import Path

from epcv.change import lock
from epcv.errors import Refused
from epcv.run.lookup.locate import Change, all_changes, find_change
from epcv.text import some
from epcv.workspace.git.commands import Git


def choose_change(text: str | None, what: str, fits: Callable[[Change], bool]) -> Change:
    """Return the change that `text` names, or else the only one that `fits`. `what` words that test for errors."""
    if text:
        return find_change(text, Path.cwd())
    changes = all_changes(Git.require(Path.cwd()))
    found = [change for change in changes if change.store.exists() and fits(change)]
    if len(found) > 1:
        raise Refused(f"Several changes are {what}: {some([change.name for change in found])}. Name one.")
    if not found:
        raise Refused(f"No change is {what}. List them with: epcv status")
    return found[0]


def is_running(change: Change) -> bool:
    """Return whether a process is running the change in this repository."""
    return lock.holder(change.store.run_lock) is not None


def is_watched(change: Change) -> bool:
    """Return whether a process is following the change's pull request from this repository."""
    return lock.holder(change.store.watch_lock) is not None

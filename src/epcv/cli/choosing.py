"""Which change a command means, when none is named."""

from collections.abc import Callable
from pathlib import Path

from epcv.errors import Refused
from epcv.run.lookup.locate import Change, all_changes, find_change
from epcv.text import some
from epcv.workspace.git.commands import Git


def choose_change(text: str | None, what: str, fits: Callable[[Change], bool]) -> Change:
    if text:
        return find_change(text, Path.cwd())
    found = [change for change in all_changes(Git.require(Path.cwd())) if change.store.exists() and fits(change)]
    if len(found) > 1:
        raise Refused(f"Several changes are {what}: {some([change.name for change in found])}. Name one.")
    if not found:
        raise Refused(f"No change is {what}. List them with: epcv status")
    return found[0]

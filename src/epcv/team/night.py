"""A night's work: which changes are due, and the digest of what became of them."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from pydantic import BaseModel

from epcv.change.report import table
from epcv.change.state import State
from epcv.change.status import Status
from epcv.errors import Refused
from epcv.run.lookup.locate import change_named
from epcv.run.lookup.status import latest_state
from epcv.text import clip, inline
from epcv.workspace.git.commands import Git

OVER = ("done", "failed", "rejected")
"""The standings of a change in which a night finds nothing to run."""
_BRANCHES = "refs/remotes/origin/epcv"
_COLUMNS = ("Repository", "Change", "Outcome", "Details")


class Entry(BaseModel):
    """A line of the digest: one change, or a repository that could not be read."""

    repository: str
    change: str = ""
    outcome: str = ""
    details: str = ""
    flow_run_id: str = ""
    url: str = ""
    report: str = ""

    @property
    def needs_a_person(self) -> bool:
        return self.outcome not in ("Completed", "Skipped")


class Night(BaseModel):
    """What a nightly run has started. It is kept with the flow run, which starts again on any worker."""

    until: datetime
    entries: list[Entry] = []


def queued_changes(git: Git) -> Iterator[tuple[str, State | Refused]]:
    """Yield the name and state of each queued change in a worker's cache.

    One that cannot be read comes with the reason in place of its state, and hides no other.
    """
    for ref in sorted(git.refs(_BRANCHES)):
        name = ref.removeprefix(f"{_BRANCHES}/")
        try:
            if state := _state_if_queued(name, git):
                yield name, state
        except Refused as error:
            yield name, error


def tally(entries: Sequence[Entry]) -> str:
    """Sum the night up in a sentence, such as `3 done, 1 to look at.`"""
    if not entries:
        return "Nothing was queued."
    counts = {
        "done": sum(entry.outcome == "Completed" for entry in entries),
        "to look at": sum(entry.needs_a_person for entry in entries),
        "skipped": sum(entry.outcome == "Skipped" for entry in entries),
    }
    return ", ".join(f"{count} {what}" for what, count in counts.items() if count) + "."


def digest(entries: Sequence[Entry]) -> str:
    """Return the night's digest as Markdown. What needs a person comes first."""
    entries = sorted(entries, key=lambda entry: not entry.needs_a_person)
    parts = ["# Nightly digest", tally(entries)]
    if entries:
        parts.append(table(_COLUMNS, [_row(entry) for entry in entries]))
    for entry in entries:
        if entry.report:
            # The extra # puts the report's title one level below the digest's.
            parts.append(f"#{clip(entry.report, 10_000)}")
    return "\n\n".join(parts)


def _state_if_queued(name: str, git: Git) -> State | None:
    if "/" in name:
        return None
    change = change_named(name, git)
    if not change:
        return None
    state = latest_state(change, None)
    if state.queued and Status(state).standing not in OVER:
        return state
    return None


def _row(entry: Entry) -> tuple[str, ...]:
    change = inline(entry.change)
    if entry.url:
        change = f"[{change}]({entry.url})"
    return inline(entry.repository), change, entry.outcome, inline(entry.details, 400)

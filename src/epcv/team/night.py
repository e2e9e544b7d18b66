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
_BRANCHES = "refs/remotes/origin/epcv/"


class Entry(BaseModel):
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
    """Kept with the flow run, which starts again on any worker."""

    until: datetime
    entries: list[Entry] = []


def queued_changes(git: Git) -> Iterator[tuple[str, State | Refused]]:
    """In the cache. One that cannot be read comes with the reason, and hides no other."""
    for name in sorted(ref.removeprefix(_BRANCHES) for ref in git.refs(_BRANCHES.rstrip("/"))):
        try:
            change = change_named(name, git) if "/" not in name else None
            if change and (state := latest_state(change, None)).queued and Status(state).standing not in OVER:
                yield name, state
        except Refused as error:
            yield name, error


def tally(entries: Sequence[Entry]) -> str:
    if not entries:
        return "Nothing was queued."
    done, troubled = sum(e.outcome == "Completed" for e in entries), sum(e.needs_a_person for e in entries)
    counts = ((done, "done"), (troubled, "to look at"), (len(entries) - done - troubled, "skipped"))
    return ", ".join(f"{count} {what}" for count, what in counts if count) + "."


def digest(entries: Sequence[Entry]) -> str:
    """What needs a person comes first."""
    entries = sorted(entries, key=lambda entry: not entry.needs_a_person)
    rows = (
        (
            inline(e.repository),
            f"[{inline(e.change)}]({e.url})" if e.url else inline(e.change),
            e.outcome,
            inline(e.details, 400),
        )
        for e in entries
    )
    parts = ["# Nightly digest", tally(entries)]
    parts += [table(("Repository", "Change", "Outcome", "Details"), rows)] if entries else []
    return "\n\n".join([*parts, *(f"#{clip(entry.report, 10_000)}" for entry in entries if entry.report)])

"""A night's work: which changes are due, and the digest of what became of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from pydantic import BaseModel

from epcv.change.report import summary_report, table, tip_sentence
from epcv.change.spend import Call, Spend
from epcv.change.state import State
from epcv.change.status import Status
from epcv.change.transitions import STUCK
from epcv.errors import Refused
from epcv.run.lookup.locate import change_named
from epcv.run.lookup.status import latest_state
from epcv.team.remote import loose_work
from epcv.text import clip, inline
from epcv.workspace.git.commands import Git

OVER = ("done", "failed", "rejected")
"""The standings of a change in which a night finds nothing to run."""
_BRANCHES = "refs/remotes/origin/epcv"
_COLUMNS = ("Repository", "Change", "Outcome", "Details", "Tonight")
_FOLLOWED = "Its pull request is being followed."
_FETCH_FIRST = (
    "\nThat work is on the remote. `epcv status` fetches it; so does `git fetch origin 'refs/epcv/*:refs/epcv/*'`.\n"
)


class Entry(BaseModel):
    """A line of the digest: one change, or a repository that could not be read."""

    repository: str
    change: str = ""
    outcome: str = ""
    details: str = ""
    flow_run_id: str = ""
    url: str = ""
    report: str = ""
    earlier_calls: int | None = None
    """How many model calls the change had made when this night started a run for it."""
    calls: list[Call] = []
    """The calls since then."""

    @property
    def needs_a_person(self) -> bool:
        return self.outcome not in ("Completed", "Skipped")


class Night(BaseModel):
    """What a nightly run has started. It is kept with the flow run, which starts again on any worker."""

    until: datetime
    entries: list[Entry] = []


@dataclass(frozen=True)
class Ending:
    """What Prefect says of a change's runs."""

    state_name: str
    """Of the night's last run for it."""
    message: str
    wants_pull_request: bool = False
    has_other_run: bool = False
    """A run that is not this night's has it."""
    is_followed: bool = False
    """That other run follows its pull request."""


def with_outcome(entry: Entry, status: Status, ending: Ending) -> Entry:
    """Return the entry, filled in from the change's own state. How its run ended only explains an unfinished one."""
    if ending.is_followed and ending.state_name != "Skipped":
        outcome, details = _followed_outcome(status, ending)
    else:
        outcome, details = _outcome(status, ending)
    entry = entry.model_copy(update={"outcome": outcome, "details": details})
    if entry.earlier_calls is not None:
        entry.calls = status.state.calls[entry.earlier_calls :]
    if status.state.tasks and outcome != "Skipped":
        entry.report = with_fetch_hint(summary_report(status), status.state)
    return entry


def with_fetch_hint(report: str, state: State) -> str:
    """Add to a report how to fetch the work that it names, if a worker has pushed that."""
    if state.pooled and loose_work(state):
        return report + _FETCH_FIRST
    return report


def total(entries: Sequence[Entry]) -> str:
    """Return what the night has cost, in a sentence."""
    return f"In all: {Spend.of(call for entry in entries for call in entry.calls)}."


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
    parts = ["# Nightly digest", f"{tally(entries)} {total(entries)}"]
    if entries:
        parts.append(table(_COLUMNS, [_row(entry) for entry in entries]))
    for entry in entries:
        if entry.report:
            # The extra # puts the report's title one level below the digest's.
            parts.append(f"#{clip(entry.report, 10_000)}")
    return "\n\n".join(parts)


def _outcome(status: Status, ending: Ending) -> tuple[str, str]:
    """Return a change's outcome and its details."""
    state = status.state
    # A worker that has died leaves a state that says that it is running.
    standing = replace(status, running=False).standing
    if standing == "done" and (status.verified or not status.has_branch):
        if ending.state_name == "Completed":
            return "Completed", ending.message
        if ending.wants_pull_request:
            return "NoPullRequest", ending.message
        return "Completed", f"{state.change} is done and verified, on {state.branch}."
    if status.gate:
        return "Waiting", f"It waits at its {status.gate.kind} gate."
    if standing == "rejected":
        return "Rejected", f"It was rejected at its {state.rejected} gate."
    if ending.has_other_run:
        return "Skipped", "Another run has it."
    if standing == "failed":
        return "Failed", _why_failed(status)
    if ending.state_name not in ("Completed", "Skipped"):
        return ending.state_name, ending.message
    if not state.queued and not state.on_worker and standing != "done":
        return "Skipped", "It was withdrawn from the queue."
    return "Unfinished", f"It is not finished, and no run has it. {state.stopped or ending.message}"


def _followed_outcome(status: Status, ending: Ending) -> tuple[str, str]:
    """Return the outcome and details of a change whose pull request is followed, since the night's run opened it.

    The follower's work under way does not take back what the night did. Its gates and failures need a person.
    """
    outcome, details = _outcome(status, replace(ending, wants_pull_request=False, has_other_run=False))
    if ending.state_name != "Completed":
        return outcome, f"{_FOLLOWED} {details}"
    # The run's message has the request's address.
    if outcome in ("Waiting", "Failed", "Rejected"):
        return outcome, f"{ending.message} {_FOLLOWED} Since then: {details}"
    return "Completed", f"{ending.message} {_FOLLOWED}"


def _why_failed(status: Status) -> str:
    for task_id, record in status.state.tasks.items():
        if record.status in STUCK and not record.blocked_by:
            return f"Task {task_id} is {record.status}: {record.reason}"
    for number, phase in status.state.phases.items():
        if phase.status == "failed":
            return f"Phase {number} failed its inspection: {phase.summary}"
    return tip_sentence(status)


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
    spend = str(Spend.of(entry.calls)) if entry.calls else ""
    return inline(entry.repository), change, entry.outcome, inline(entry.details, 400), spend

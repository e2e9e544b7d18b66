"""What the digest says of a change, whatever became of its flow runs."""

import pytest

from epcv.change.spend import Call
from epcv.change.state import Gate, PhaseRecord, State, TaskRecord, Verification
from epcv.change.status import Status
from epcv.team.night import Ending, Entry, digest, with_outcome

SKIPPED = Ending("Skipped", "It belongs to a run that is running.")


def status_of(task="pending", tip=None, **fields):
    tasks = {"01": TaskRecord(status=task, reason="The checks are red.")}
    state = State(
        **{"change": "rates", "folder": "f", "plan": "f", "base": "a1", "phases": {1: PhaseRecord()}, "tasks": tasks}
        | fields
    )
    verification = tip and Verification(commit="b2", code="c3", outcome=tip)
    return Status(state, running=state.on_worker, has_branch=True, verification=verification)


@pytest.mark.parametrize(
    ("status", "ending", "outcome"),
    [
        (status_of("failed"), SKIPPED, "Failed"),
        (status_of("done", "failed"), SKIPPED, "Failed"),
        (status_of("done"), SKIPPED, "Unfinished"),
        (status_of(queued=True), SKIPPED, "Unfinished"),
        (status_of(queued=True, on_worker=True), Ending("Completed", ""), "Unfinished"),
        (status_of(queued=True), Ending("Stopped", "The budget is used up."), "Stopped"),
        (status_of(gate=Gate(key="plan-1", kind="plan", suspended=True)), Ending("Suspended", ""), "Waiting"),
        (status_of("done", "passed"), SKIPPED, "Completed"),
        (status_of("done", "passed"), Ending("Crashed", "Silent."), "Completed"),
        (status_of("done", "passed"), Ending("Crashed", "Silent.", wants_pull_request=True), "NoPullRequest"),
        (status_of(queued=True), Ending("Skipped", "", has_other_run=True), "Skipped"),
        (status_of(), SKIPPED, "Skipped"),
    ],
)
def test_the_changes_own_state_decides(status, ending, outcome):
    entry = with_outcome(Entry(repository="shop", change="rates"), status, ending)
    assert entry.outcome == outcome
    assert entry.needs_a_person == (outcome not in ("Completed", "Skipped"))


@pytest.mark.parametrize(
    ("status", "outcome"),
    [
        (status_of("done", "passed"), "Completed"),
        (status_of("running", on_worker=True), "Completed"),
        (status_of("done", on_worker=True), "Completed"),
        (status_of("failed"), "Failed"),
        (status_of(gate=Gate(key="plan-1", kind="plan", suspended=True)), "Waiting"),
    ],
)
def test_a_change_that_the_night_finished_is_reported_while_its_request_is_followed(status, outcome):
    message = "rates is done: https://forge/pull/7"
    ending = Ending("Completed", message, wants_pull_request=True, has_other_run=True, is_followed=True)
    entry = with_outcome(Entry(repository="shop", change="rates"), status, ending)
    assert entry.outcome == outcome
    assert "https://forge/pull/7" in entry.details and "is being followed" in entry.details
    assert entry.report


@pytest.mark.parametrize(("state_name", "outcome"), [("Failed", "Failed"), ("Skipped", "Skipped")])
def test_a_followed_request_does_not_make_a_change_done(state_name, outcome):
    ending = Ending(state_name, "", wants_pull_request=True, has_other_run=True, is_followed=True)
    assert with_outcome(Entry(repository="shop"), status_of("running", on_worker=True), ending).outcome == outcome


def test_the_total_counts_only_tonights_calls():
    status = status_of("failed", calls=[Call(role="coder", dollars=dollars) for dollars in (100, 1, 2)])
    entries = [with_outcome(Entry(repository="shop", earlier_calls=calls), status, SKIPPED) for calls in (1, 2, None)]
    assert "In all: 3 model calls, tokens unknown, $5.00." in digest(entries)
    assert "Task 01 is failed: The checks are red." in digest(entries)

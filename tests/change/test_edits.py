"""The pipeline for a person's edits: the diff, the table of transitions, and the work that is released."""

import ast
from dataclasses import replace
from pathlib import Path

import pytest

import epcv
from epcv.change.edits import Edit, Kind, diff
from epcv.change.held_work import Why, take_in_edits
from epcv.change.history import TaskCommit
from epcv.change.plan import Capabilities, Plan, Task
from epcv.change.state import State, Work

FIRST = Task("01", "Test it", "Write the test")
SECOND = Task("02", "Build it", "Write the code")


def plan_of(*tasks):
    return Plan("any", Path(), "Plan", tasks, capabilities=Capabilities(task_files=True))


@pytest.fixture
def state():
    state = State(change="c", folder="f", plan="f")
    take_in_edits(state, plan_of(FIRST, SECOND), {}, trust_statuses=True)
    return state


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ([FIRST, SECOND], []),
        ([FIRST], [Edit(Kind.REMOVED, "02")]),
        ([FIRST, SECOND, Task("03", "More", "Text")], [Edit(Kind.ADDED, "03")]),
        ([FIRST, replace(SECOND, text="")], [Edit(Kind.FILE_DELETED, "02")]),
        ([replace(FIRST, status="done"), SECOND], [Edit(Kind.TICKED, "01")]),
        ([replace(FIRST, status="blocked"), SECOND], [Edit(Kind.MARKED_STUCK, "01")]),
    ],
)
def test_the_diff_names_each_edit_and_changes_nothing(state, tasks, expected):
    before = state.model_copy(deep=True)
    assert diff(state, plan_of(*tasks), {}) == expected
    assert state == before


def test_a_commit_that_the_state_missed_completes_its_task(state):
    take_in_edits(state, plan_of(FIRST, SECOND), {"01": TaskCommit("abc", 1)}, trust_statuses=True)
    assert (state.tasks["01"].status, state.tasks["01"].landed) == ("done", True)


@pytest.mark.parametrize(("trusted", "status", "distrusted"), [(True, "done", []), (False, "pending", ["01"])])
def test_a_tick_counts_only_when_no_agent_can_have_made_it(state, trusted, status, distrusted):
    effects = take_in_edits(state, plan_of(replace(FIRST, status="done"), SECOND), {}, trust_statuses=trusted)
    assert (state.tasks["01"].status, effects.distrusted) == (status, distrusted)


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ([FIRST, SECOND], []),
        ([SECOND], [("02", Why.BUILT_ON), ("01", Why.REMOVED)]),
        ([replace(FIRST, text="Write another test"), SECOND], [("02", Why.BUILT_ON)]),
        ([replace(FIRST, status="skipped"), SECOND], [("02", Why.BUILT_ON), ("01", Why.SET_ASIDE)]),
        ([FIRST, replace(SECOND, status="done")], [("02", Why.SET_ASIDE)]),
    ],
)
def test_work_that_the_state_lets_go_of_is_returned(state, tasks, expected):
    state.carried = ["01"]
    state.tasks["01"].work = Work(commit="tests", stage="carried", task_digest=FIRST.work_digest())
    state.tasks["02"].work = Work(commit="code", includes="tests", task_digest=SECOND.work_digest())
    effects = take_in_edits(state, plan_of(*tasks), {}, trust_statuses=True)
    assert [(item.task_id, item.why) for item in effects.released] == expected
    held = {record.work.commit for record in state.tasks.values() if record.work}
    assert held | {item.work.commit for item in effects.released} == {"tests", "code"}


def test_only_transitions_assigns_a_status():
    root = Path(epcv.__file__).parent
    assigning = set()
    for package in ("change", "run", "team", "tasks", "flows", "cli"):
        for file in (root / package).rglob("*.py"):
            for node in ast.walk(ast.parse(file.read_text())):
                is_assigned = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
                if is_assigned and node.attr == "status" and ast.unparse(node.value) != "self":
                    assigning.add(file.name)
    assert assigning == {"transitions.py"}

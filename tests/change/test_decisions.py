"""What answers do to the state, and what is due afterwards."""

import pytest

from epcv.change import decisions
from epcv.change.replies import Question
from epcv.change.schedule import open_phase
from epcv.change.state import Answer, Gate, PhaseRecord, Planning, State, TaskRecord, people_have_said
from epcv.change.status import Status
from epcv.change.transitions import complete, reopen


def change(*statuses, **fields):
    """One task for each phase."""
    tasks = {f"0{number}": TaskRecord(phase=number, status=status) for number, status in enumerate(statuses, 1)}
    phases = {record.phase: PhaseRecord() for record in tasks.values()}
    return State(**{"change": "c", "folder": "f", "plan": "f", "tasks": tasks, "phases": phases} | fields)


def answer(state, kind, decision, subject="", **more):
    decisions.apply_answer(state, Gate(key="k", kind=kind, subject=subject), Answer(decision=decision, by="me", **more))


def test_a_blank_answer_takes_the_suggestion_only_on_approval():
    questions = [Question(question="A?", suggested="a"), Question(question="B?", suggested="b")]
    for decision, expected in (("approve", ["mine", "b"]), ("revise", ["mine"])):
        state = change(planning=Planning(explored=True, questions=questions))
        answer(state, "interview", decision, answers=["mine"], note="n")
        assert [pair.answer for pair in state.planning.answered] == expected and not state.planning.explored


def test_a_new_complexity_is_reason_enough_to_explore_again():
    state = change(planning=Planning(explored=True, interviews=2))
    assert decisions.fault_in(Answer(decision="revise"), "direction")
    assert decisions.fault_in(Answer(decision="approve", complexity="complex"), "phase")
    assert not decisions.fault_in(Answer(decision="revise", complexity="complex"), "direction")
    answer(state, "direction", "revise", complexity="complex")
    assert (state.planning.explored, state.planning.complexity, state.planning.interviews) == (False, "complex", 1)


def test_a_phases_note_outlasts_a_second_approval():
    state = change("done", "pending")
    answer(state, "phase", "revise", "1", note="Mind the units")
    answer(state, "phase", "approve", "1")
    assert (people_have_said(state, 1), people_have_said(state, 2)) == ([], ["After phase 1: Mind the units"])


def test_revising_the_last_phase_orders_follow_ups_and_validates_nothing():
    state = change("done", "done")
    state.phases[2].needs_approval = True
    answer(state, "phase", "revise", "2", note="Add docs")
    order = state.planning.order
    assert (order.scope, order.phase, order.notes, order.keep) == ("amendment", 2, ["Add docs"], ["01", "02"])
    assert state.phases[2].needs_approval and not state.phases[2].validated_by


@pytest.mark.parametrize(("kind", "subject", "decision"), [("phase", "1", "revise"), ("escalation", "01", "replan")])
def test_a_plan_in_another_format_is_not_planned_over(kind, subject, decision):
    asked = Answer(decision=decision, note="n"), Gate(key="k", kind=kind, subject=subject)
    assert "prd.json" in decisions.obstacle_to(*asked, change("failed", plan="prd.json"))
    assert decisions.obstacle_to(*asked, change("failed")) is None


def test_planning_again_keeps_only_what_is_settled():
    state = change("done", "failed", "pending")
    state.tasks["02"].escalate = True
    answer(state, "escalation", "replan", "02")
    assert (state.planning.order.keep, state.planning.order.phase) == (["01"], 2)


def test_a_failed_phase_stays_failed_until_its_amendment_is_approved():
    state = change("done", "pending", approved="digest")
    state.phases[1] = PhaseRecord(status="failed", inspections=3)
    decisions.order_amendment(state, "Fix it")
    decisions.order_amendment(state, "And this")
    assert (state.planning.order.phase, state.planning.order.notes) == (1, ["Fix it", "And this"])
    assert open_phase(state) is None
    state.tasks["03"] = TaskRecord(phase=1)
    answer(state, "plan", "approve")
    assert (open_phase(state), state.phases[1].status, state.phases[1].inspections) == (1, "open", 0)


def test_only_the_inspectors_own_loop_uses_up_its_inspections():
    state = change("done")
    state.phases[1].inspections = 2
    reopen(state, "01", actor="inspector")
    complete(state, "01", inspect=True)
    assert state.phases[1].inspections == 2
    state.phases[1].status = "passed"
    complete(state, "01", inspect=True)
    assert state.phases[1].inspections == 0


def test_nothing_is_built_on_a_phase_whose_reopened_task_failed():
    state = change("failed", "pending")
    assert open_phase(state) == 2
    state.phases[1] = PhaseRecord(inspections=1, needs_inspection=True)
    assert (open_phase(state), Status(state).standing) == (None, "failed")


@pytest.mark.parametrize(("kind", "subject"), [("escalation", "01"), ("escalation", "09"), ("phase", "1")])
def test_a_gate_that_was_settled_another_way_takes_no_answer(kind, subject):
    state = change("pending", gate=Gate(key="k", kind=kind, subject=subject), approved="digest")
    assert (Status(state).gate, Status(state).standing) == (None, "approved")
    decisions.drop_moot_gate(state)
    assert state.gate is None


def test_turning_phase_gates_off_leaves_an_open_one_standing():
    state = change("done", "done", hitl=True, gate=Gate(key="k", kind="phase", subject="1"))
    state.phases[1].needs_approval = state.phases[2].needs_approval = True
    decisions.set_hitl(state, False)
    assert [phase.needs_approval for phase in state.phases.values()] == [True, False]


def test_a_rejection_holds_until_it_is_revised():
    state = change(planning=Planning(explored=True))
    answer(state, "direction", "reject")
    assert Status(state).standing == "rejected"
    decisions.revive(state, Answer(decision="revise", note="Smaller"))
    assert (Status(state).standing, state.planning.notes) == ("new", ["Smaller"])

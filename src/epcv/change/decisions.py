"""What an answer at a gate does to the state."""

from epcv.change.state import Answer, Answered, Decision, Gate, GateKind, Planning, PlanOrder, State, now
from epcv.change.transitions import SETTLED, reopen, skip
from epcv.text import one_line

CHOICES: dict[GateKind, dict[Decision, str]] = {
    "interview": {"approve": "go on with these answers", "revise": "redirect with a note", "reject": "drop the change"},
    "direction": {"approve": "plan it", "revise": "explore again, with a note", "reject": "drop the change"},
    "plan": {"approve": "accept the plan", "revise": "plan again, with a note", "reject": "turn it down"},
    "phase": {"approve": "go on", "revise": "steer what follows, with a note", "reject": "end the change here"},
    "escalation": {
        "approve": "try again",
        "revise": "try again with guidance",
        "replan": "plan again",
        "skip": "stash and skip",
        "reject": "stop",
    },
}


def fault_in(answer: Answer, kind: GateKind) -> str | None:
    if answer.decision not in CHOICES[kind]:
        return f"The {kind} gate takes {', '.join(CHOICES[kind])}, and not {answer.decision}."
    if answer.decision == "revise" and not answer.note.strip():
        return "Revising needs a note that says what to change."
    return None


def apply_answer(state: State, gate: Gate, answer: Answer) -> None:
    """Use the answer up. Done in one update with closing the gate, it counts exactly once."""
    state.gate = None
    task = gate.subject if gate.kind == "escalation" else ""
    action = f"{gate.kind.capitalize()} gate: {answer.decision}"
    state.record(action, task=task, actor=answer.by, details=one_line(answer.note))
    order = state.planning.order if state.planning else None
    if gate.kind == "escalation":
        _escalation(state, gate.subject, answer)
    elif answer.decision == "reject" and gate.kind == "plan" and order and order.scope == "amendment":
        order.withdrawn = True
    elif answer.decision == "reject":
        state.rejected = gate.kind
    elif gate.kind == "phase":
        _phase(state, int(gate.subject), answer)
    elif gate.kind == "plan":
        _plan(state, answer)
    elif state.planning:
        _direction(state.planning, gate.kind, answer)


def revive(state: State, note: str, actor: str) -> None:
    """Take a rejected change up again, as if its gate had been answered with this note."""
    assert state.rejected
    waiting = next((number for number, phase in state.phases.items() if phase.needs_approval), 0)
    gate = Gate(key="", kind=state.rejected, subject=str(waiting))
    state.rejected = None
    apply_answer(state, gate, Answer(decision="revise", note=note, by=actor))


def order_planning(state: State, order: PlanOrder) -> None:
    state.planning = state.planning or Planning(explored=True, direction_approved=True)
    state.planning.order = order


def _direction(planning: Planning, kind: GateKind, answer: Answer) -> None:
    if answer.complexity:
        planning.complexity, planning.complexity_by_person = answer.complexity, True
    if answer.note.strip():
        planning.notes.append(answer.note)
    if kind == "interview":
        given = [*answer.answers, *[""] * len(planning.questions)]
        for question, text in zip(planning.questions, given, strict=False):
            if text.strip() or answer.decision == "approve":
                chosen = text.strip() or question.suggested or "No preference: choose what fits the code."
                planning.answered.append(Answered(question=question.question, answer=chosen))
        planning.questions, planning.explored = [], False
        planning.interviews += answer.decision == "approve"
    elif answer.decision == "revise":
        planning.explored, planning.interviews = False, min(planning.interviews, 1)
    else:
        planning.direction_approved, planning.order = True, PlanOrder()


def _plan(state: State, answer: Answer) -> None:
    assert state.planning and state.planning.order
    if answer.complexity:
        state.planning.complexity, state.planning.complexity_by_person = answer.complexity, True
    if answer.decision == "revise":
        state.planning.order.notes.append(answer.note)
        state.planning.order.written = False
        return
    for task_id, record in state.tasks.items():
        if answer.note.strip() and task_id not in state.planning.order.keep:
            record.notes.append(f"From the person who approved the plan: {answer.note}")
    state.approved, state.planning.order = answer.digest, None


def _phase(state: State, number: int, answer: Answer) -> None:
    phase = state.phases[number]
    phase.needs_approval, phase.validated_by, phase.validated = False, answer.by, now()
    if answer.decision == "revise" and number == max(state.phases):
        # There is no later phase for the note to steer, so it becomes follow-up tasks.
        order_planning(state, PlanOrder(scope="amendment", notes=[answer.note], keep=list(state.tasks)))
    else:
        phase.note = answer.note


def _escalation(state: State, task_id: str, answer: Answer) -> None:
    record = state.tasks[task_id]
    record.escalate = False
    if answer.decision == "skip":
        skip(state, task_id, actor=answer.by, note=answer.note)
    elif answer.decision == "replan":
        notes = [f"Task {task_id} ({record.title}) failed every round: {record.reason}", answer.note]
        keep = [other for other, task in state.tasks.items() if task.status in SETTLED]
        order_planning(state, PlanOrder(scope="rest", phase=record.phase, notes=list(filter(None, notes)), keep=keep))
    elif answer.decision != "reject":
        reopen(state, task_id, actor=answer.by, note=answer.note, from_stash=True)

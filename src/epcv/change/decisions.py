"""What an answer at a gate does to the state."""

from epcv.change.schedule import inspection_due, waiting_tasks
from epcv.change.state import Answer, Answered, Decision, Gate, GateKind, Planning, PlanOrder, State, now
from epcv.change.transitions import SETTLED, phase_of, reopen, reset_inspections, skip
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
    """Why no gate of this kind takes the answer."""
    if answer.decision not in CHOICES[kind]:
        return f"The {kind} gate takes {', '.join(CHOICES[kind])}, and not {answer.decision}."
    if answer.complexity and kind in ("phase", "escalation"):
        return f"The {kind} gate sets no complexity."
    if answer.decision == "revise" and not (answer.note.strip() or answer.complexity):
        return "Revising needs a note that says what to change."
    return None


def obstacle_to(answer: Answer, gate: Gate, state: State) -> str | None:
    """Why this change cannot do as the answer says."""
    if state.plan != state.folder and (answer.decision == "replan" or _asks_for_follow_ups(state, gate, answer)):
        return f"epcv plans further tasks only in its own change folders. Edit {state.plan} yourself, then approve."
    return None


def is_moot(state: State, gate: Gate) -> bool:
    """Whether a person has settled the question in another way: by a reset, a skip or an edit to the plan."""
    if gate.kind == "escalation":
        return gate.subject not in state.tasks or not state.tasks[gate.subject].escalate
    if gate.kind != "phase":
        return False
    number = int(gate.subject)
    unfinished = (waiting_tasks(state, n) or inspection_due(state, n) for n in state.phases if n <= number)
    return number not in state.phases or any(unfinished)


def drop_moot_gate(state: State) -> None:
    if state.gate and not state.gate.answer and is_moot(state, state.gate):
        state.gate = None


def apply_answer(state: State, gate: Gate, answer: Answer) -> None:
    """Use the answer up. Done in one update with closing the gate, it counts exactly once."""
    state.gate = None
    if gate.kind == "escalation" and is_moot(state, gate):
        return
    task = gate.subject if gate.kind == "escalation" else ""
    name = f"Phase {gate.subject}" if gate.kind == "phase" else gate.kind.capitalize()
    state.record(f"{name} gate: {answer.decision}", task=task, actor=answer.by, details=one_line(answer.note))
    order = state.planning.order if state.planning else None
    if gate.kind == "escalation":
        _escalation(state, gate.subject, answer)
    elif answer.decision == "reject" and gate.kind == "plan" and order and order.scope == "amendment":
        order.withdrawn = True
    elif answer.decision == "reject":
        state.rejected = gate.kind
    elif gate.kind == "phase":
        _phase(state, gate, answer)
    elif gate.kind == "plan":
        _plan(state, answer)
    elif state.planning:
        _direction(state.planning, gate.kind, answer)


def revive(state: State, answer: Answer) -> None:
    """Take a rejected change up again, as if its gate had been given this answer instead."""
    assert state.rejected
    waiting = next((number for number, phase in state.phases.items() if phase.needs_approval), 0)
    gate = Gate(key="", kind=state.rejected, subject=str(waiting) if state.rejected == "phase" else "")
    state.rejected = None
    # Where the note cannot be planned, the gate simply opens again.
    if not obstacle_to(answer, gate, state):
        apply_answer(state, gate, answer)


def set_hitl(state: State, wanted: bool) -> None:
    """Turn the phase gates on or off. One that is open stays so until it is answered."""
    if wanted == state.hitl or state.rejected:
        return
    state.hitl = wanted
    waiting = state.gate.subject if state.gate and state.gate.kind == "phase" else None
    for number, phase in state.phases.items():
        phase.needs_approval = str(number) == waiting or (wanted and (phase.needs_approval or phase.needs_inspection))


def order_planning(state: State, order: PlanOrder) -> None:
    state.planning = state.planning or Planning(explored=True, direction_approved=True)
    state.planning.order = order


def order_amendment(state: State, text: str) -> None:
    """Follow-up tasks join the phase that holds the change up; failing that, the last one that has unfinished work."""
    if state.planning and (order := state.planning.order):
        if text not in order.notes:
            order.notes, order.written, order.withdrawn, state.gate = [*order.notes, text], False, False, None
        return
    failed = [number for number, phase in state.phases.items() if phase.status == "failed"]
    unfinished = [record.phase for record in state.tasks.values() if record.status not in SETTLED]
    phase = min(failed) if failed else max(unfinished or [record.phase for record in state.tasks.values()], default=1)
    order_planning(state, PlanOrder(scope="amendment", phase=phase, notes=[text], keep=list(state.tasks)))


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
    order = state.planning.order
    if answer.complexity:
        state.planning.complexity, state.planning.complexity_by_person = answer.complexity, True
    if answer.decision == "revise":
        order.notes.append(answer.note.strip() or f"Plan it as a {answer.complexity} change.")
        order.written = False
        return
    for task_id, record in state.tasks.items():
        if task_id in order.keep:
            continue
        phase = phase_of(state, task_id)
        reset_inspections(phase)
        if answer.note.strip():
            record.notes.append(f"From the person who approved the plan: {answer.note}")
    state.approved, state.planning.order = answer.digest, None


def _asks_for_follow_ups(state: State, gate: Gate, answer: Answer) -> bool:
    """After the last phase there is none for a note to steer."""
    return gate.kind == "phase" and answer.decision == "revise" and int(gate.subject) == max(state.phases, default=0)


def _phase(state: State, gate: Gate, answer: Answer) -> None:
    if not (phase := state.phases.get(int(gate.subject))):
        return
    if _asks_for_follow_ups(state, gate, answer):
        # The gate stands again once these are done, or if they are rejected.
        order_amendment(state, answer.note)
        return
    phase.needs_approval, phase.validated_by, phase.validated = False, answer.by, now()
    phase.note = f"{phase.note}\n{answer.note}".strip()


def _escalation(state: State, task_id: str, answer: Answer) -> None:
    record = state.tasks[task_id]
    record.escalate = False
    if answer.decision == "skip":
        skip(state, task_id, actor=answer.by, note=answer.note)
    elif answer.decision == "replan":
        notes = [f"Task {task_id} ({record.title}) failed every round: {record.reason}", answer.note]
        if record.stash:
            state.record("Stashed", task=task_id, details=f"git stash apply {record.stash}")
        keep = [other for other, task in state.tasks.items() if task.status in SETTLED]
        order_planning(state, PlanOrder(scope="rest", phase=record.phase, notes=list(filter(None, notes)), keep=keep))
    elif answer.decision != "reject":
        reopen(state, task_id, actor=answer.by, note=answer.note, from_stash=True)

"""What an answer at a gate does to the state."""

from epcv.change.schedule import inspection_due, waiting_tasks
from epcv.change.state import (
    Answer,
    Answered,
    Decision,
    Gate,
    GateKind,
    LogEntry,
    Planning,
    PlanOrder,
    Revision,
    State,
    now,
)
from epcv.change.transitions import SETTLED, phase_of, reopen, reset_inspections, skip
from epcv.text import one_line

REQUESTED = "Requested"
QUEUED = "Queued"
"""The action of the log entry that names who asked for a change."""
CHOICES: dict[GateKind, dict[Decision, str]] = {
    "interview": {"approve": "go on with these answers", "revise": "redirect with a note", "reject": "drop the change"},
    "direction": {"approve": "plan it", "revise": "explore again, with a note", "reject": "drop the change"},
    "plan": {
        "approve": "accept the plan",
        "revise": "plan again, with a note",
        "full": "explore it first, and use both gates",
        "reject": "turn it down",
    },
    "phase": {"approve": "go on", "revise": "steer what follows, with a note", "reject": "end the change here"},
    "escalation": {
        "approve": "try again",
        "revise": "try again with guidance",
        "replan": "plan again",
        "skip": "stash and skip",
        "reject": "stop",
    },
}


def requester(state: State) -> str:
    """Return who asked for the change or first queued it, or nothing if that is not known."""
    return next((entry.actor for entry in state.log if entry.action in (REQUESTED, QUEUED)), "")


def decisions_made(state: State) -> list[LogEntry]:
    """Return the log's entries for the request, the queue and each answer at a gate."""
    return [entry for entry in state.log if entry.action in (REQUESTED, QUEUED) or " gate: " in entry.action]


def fault_in(answer: Answer, kind: GateKind) -> str | None:
    """Return why no gate of this kind takes the answer, or None if it is well formed."""
    if answer.decision not in CHOICES[kind]:
        return f"The {kind} gate takes {', '.join(CHOICES[kind])}, and not {answer.decision}."
    if answer.complexity and kind in ("phase", "escalation"):
        return f"The {kind} gate sets no complexity."
    if answer.decision == "revise" and not (answer.note.strip() or answer.complexity):
        return "Revising needs a note that says what to change."
    return None


def obstacle_to(answer: Answer, gate: Gate, state: State) -> str | None:
    """Return why this change cannot do as the answer says, or None if it can."""
    if answer.decision == "full" and not is_quick_plan(state):
        return "Only the first plan of a change that was begun with --quick can take the full path."
    if state.plan == state.folder:
        return None
    if answer.decision == "replan" or _asks_for_follow_ups(state, gate, answer):
        return f"epcv plans further tasks only in its own change folders. Edit {state.plan} yourself, then approve."
    return None


def is_quick_plan(state: State) -> bool:
    """Return whether the planning that is due is a quick change's first, which stands for its exploration too."""
    planning = state.planning
    return planning is not None and planning.quick and planning.order is not None and planning.order.scope == "all"


def take_quick_path(planning: Planning) -> None:
    """Go straight to the planner."""
    planning.quick = True
    planning.explored = True
    planning.direction_approved = True
    planning.order = PlanOrder()


def is_moot(state: State, gate: Gate) -> bool:
    """Return whether a person has settled the question in another way: by a reset, a skip or an edit to the plan."""
    if gate.kind == "escalation":
        return gate.subject not in state.tasks or not state.tasks[gate.subject].escalate
    if gate.kind != "phase":
        return False
    gated = int(gate.subject)
    if gated not in state.phases:
        return True
    phases_so_far = [number for number in state.phases if number <= gated]
    return any(waiting_tasks(state, number) or inspection_due(state, number) for number in phases_so_far)


def drop_moot_gate(state: State) -> None:
    """Remove an unanswered gate whose question has been settled in another way."""
    if state.gate and not state.gate.answer and is_moot(state, state.gate):
        state.gate = None


def apply_answer(state: State, gate: Gate, answer: Answer) -> None:
    """Remove the gate and act on its answer. Both happen in one update, so an answer counts exactly once."""
    state.gate = None
    if gate.kind == "escalation" and is_moot(state, gate):
        return
    _log_answer(state, gate, answer)
    if gate.kind == "escalation":
        _answer_escalation(state, gate.subject, answer)
    elif answer.decision == "reject":
        _reject(state, gate.kind)
    elif gate.kind == "phase":
        _answer_phase(state, gate, answer)
    elif gate.kind == "plan":
        _answer_plan(state, answer)
    elif state.planning and gate.kind == "interview":
        _answer_interview(state.planning, answer)
    elif state.planning:
        _answer_direction(state.planning, answer)


def revive(state: State, answer: Answer) -> None:
    """Take a rejected change up again, as if its gate had been given this answer instead."""
    assert state.rejected
    gate = Gate(key="", kind=state.rejected)
    if gate.kind == "phase":
        unapproved = (number for number, phase in state.phases.items() if phase.needs_approval)
        gate.subject = str(next(unapproved, 0))
    state.rejected = None
    # Where the note cannot be planned, the gate simply opens again.
    if not obstacle_to(answer, gate, state):
        apply_answer(state, gate, answer)


def set_hitl(state: State, wanted: bool) -> None:
    """Turn the phase gates on or off. One that is open stays so until it is answered."""
    if wanted == state.hitl or state.rejected:
        return
    state.hitl = wanted
    open_at = None
    if state.gate and state.gate.kind == "phase":
        open_at = state.gate.subject
    for number, phase in state.phases.items():
        if str(number) == open_at:
            phase.needs_approval = True
        elif not wanted:
            phase.needs_approval = False
        elif phase.needs_inspection:
            phase.needs_approval = True


def order_planning(state: State, order: PlanOrder) -> None:
    """Record that planning is due. A plan that was written elsewhere needs no exploring first."""
    state.planning = state.planning or Planning(explored=True, direction_approved=True)
    state.planning.order = order
    state.planning.revision = None


def order_amendment(state: State, text: str) -> None:
    """Ask the planner for follow-up tasks. If planning is due already, the text joins that order."""
    if not state.planning or not state.planning.order:
        order = PlanOrder(scope="amendment", phase=_phase_to_amend(state), notes=[text], keep=list(state.tasks))
        order_planning(state, order)
        return
    order = state.planning.order
    if text not in order.notes:
        order.notes = [*order.notes, text]
        order.written = False
        order.withdrawn = False
        state.gate = None


def _phase_to_amend(state: State) -> int:
    """Return the phase that holds the change up; failing that, the last one with unfinished work, or the last."""
    failed = [number for number, phase in state.phases.items() if phase.status == "failed"]
    if failed:
        return min(failed)
    unfinished = [record.phase for record in state.tasks.values() if record.status not in SETTLED]
    if unfinished:
        return max(unfinished)
    return max((record.phase for record in state.tasks.values()), default=1)


def _log_answer(state: State, gate: Gate, answer: Answer) -> None:
    name = gate.kind.capitalize()
    task_id = ""
    if gate.kind == "phase":
        name = f"Phase {gate.subject}"
    elif gate.kind == "escalation":
        task_id = gate.subject
    action = f"{name} gate: {answer.decision}"
    time = answer.time or now()
    state.log.append(LogEntry(time=time, task=task_id, action=action, actor=answer.by, details=one_line(answer.note)))


def _reject(state: State, kind: GateKind) -> None:
    """Reject the change. Turning down the plan of an amendment withdraws only that amendment."""
    order = state.planning.order if state.planning else None
    if kind == "plan" and order and order.scope == "amendment":
        order.withdrawn = True
        for comment_id in order.comments:
            state.comments[comment_id].declined = True
    else:
        state.rejected = kind


def _take_complexity(planning: Planning, answer: Answer) -> None:
    if answer.complexity:
        planning.complexity = answer.complexity
        planning.complexity_by_person = True


def _take_guidance(planning: Planning, answer: Answer) -> None:
    """Keep the complexity and the note that came with an answer, for the explorer and the planner."""
    _take_complexity(planning, answer)
    if answer.note.strip():
        planning.notes.append(answer.note)


def _answer_interview(planning: Planning, answer: Answer) -> None:
    """Record the answers, and have the explorer go again. A blank one takes the suggestion only on approval."""
    _take_guidance(planning, answer)
    approved = answer.decision == "approve"
    given = dict(enumerate(answer.answers))
    for index, question in enumerate(planning.questions):
        text = given.get(index, "").strip()
        if approved and not text:
            text = question.suggested or "No preference: choose what fits the code."
        if text:
            planning.answered.append(Answered(question=question.question, answer=text))
    planning.questions = []
    planning.explored = False
    if approved:
        planning.interviews += 1


def _answer_direction(planning: Planning, answer: Answer) -> None:
    _take_guidance(planning, answer)
    if answer.decision == "revise":
        planning.explored = False
        planning.interviews = min(planning.interviews, 1)  # The explorer may ask follow-up questions again.
        _begin_revision(planning, answer.note.strip() or f"Explore it as a {answer.complexity} change.")
    else:
        planning.direction_approved = True
        planning.order = planning.order or PlanOrder()
        planning.revision = None


def _begin_revision(planning: Planning, note: str) -> None:
    earlier = planning.revision.number if planning.revision else 0
    planning.revision = Revision(number=earlier + 1, note=note)


def _take_full_path(planning: Planning, order: PlanOrder, answer: Answer) -> None:
    """Have a quick change explored after all. Its plan is replaced once the direction is approved."""
    planning.notes += order.notes
    _take_guidance(planning, answer)
    planning.quick = False
    planning.not_small = ""
    planning.explored = False
    planning.direction_approved = False
    planning.revision = None
    order.notes = []
    order.written = False


def _answer_plan(state: State, answer: Answer) -> None:
    assert state.planning and state.planning.order
    order = state.planning.order
    _take_complexity(state.planning, answer)
    if answer.decision == "full":
        _take_full_path(state.planning, order, answer)
        return
    if answer.decision == "revise":
        note = answer.note.strip() or f"Plan it as a {answer.complexity} change."
        order.notes.append(note)
        order.written = False
        _begin_revision(state.planning, note)
        return
    state.planning.revision = None
    for task_id, record in state.tasks.items():
        if task_id in order.keep:
            continue
        phase = phase_of(state, task_id)
        reset_inspections(phase)
        if answer.note.strip():
            record.notes.append(f"From the person who approved the plan: {answer.note}")
    state.approved = answer.digest
    state.planning.order = None


def _asks_for_follow_ups(state: State, gate: Gate, answer: Answer) -> bool:
    """Return whether the answer revises the last phase, after which there is none for its note to steer."""
    return gate.kind == "phase" and answer.decision == "revise" and int(gate.subject) == max(state.phases, default=0)


def _answer_phase(state: State, gate: Gate, answer: Answer) -> None:
    phase = state.phases.get(int(gate.subject))
    if not phase:
        return
    if _asks_for_follow_ups(state, gate, answer):
        # The gate opens again once these are done, or if they are rejected.
        order_amendment(state, answer.note)
        return
    phase.needs_approval = False
    phase.validated_by = answer.by
    phase.validated = answer.time or now()
    phase.note = f"{phase.note}\n{answer.note}".strip()


def _answer_escalation(state: State, task_id: str, answer: Answer) -> None:
    state.tasks[task_id].escalate = False
    if answer.decision == "skip":
        skip(state, task_id, actor=answer.by, note=answer.note)
    elif answer.decision == "replan":
        _replan_from(state, task_id, answer.note)
    elif answer.decision != "reject":
        reopen(state, task_id, actor=answer.by, note=answer.note, from_stash=True)


def _replan_from(state: State, task_id: str, note: str) -> None:
    """Order a new plan for everything that is not settled, because this task failed."""
    record = state.tasks[task_id]
    notes = [f"Task {task_id} ({record.title}) is {record.status}: {record.reason}"]
    if note:
        notes.append(note)
    if record.stash:
        state.record("Stashed", task=task_id, details=f"git stash apply {record.stash}")
    keep = [other for other, task in state.tasks.items() if task.status in SETTLED]
    order_planning(state, PlanOrder(scope="rest", phase=record.phase, notes=notes, keep=keep))

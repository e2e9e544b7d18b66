"""Gates. A gate is a record in the store that the first answer closes. `pausing.py` waits for that answer."""

import contextlib

from prefect import runtime

from epcv.change import lock
from epcv.change.decisions import apply_answer, fault_in, obstacle_to
from epcv.change.state import Answer, Gate, GateKind, now
from epcv.errors import Refused, Stopped
from epcv.flows.client import Server
from epcv.flows.overview import shown_as_waiting
from epcv.flows.pausing import current_view, take_from_prefect
from epcv.flows.prefect_link import link
from epcv.run.context import Run
from epcv.run.display import GateView
from epcv.run.gates.answers import close_gate, person, read_answers
from epcv.server.api import Api


def gate(run: Run, kind: GateKind, subject: str = "") -> None:
    """Ask a person, and return once the answer has been used or set aside. The state then says what is due."""
    record, view = open_gate(run, kind, subject)
    answer = _answer_in_advance(run, view)
    if answer:
        if view.is_quick and run.state.planning and run.state.planning.not_small:
            run.warn(f"The planner finds that this change is not small: {run.state.planning.not_small}")
        close_gate(run.store, record.key, answer)
    elif not record.answer:
        _ask(run, record, view)
    use_answer(run)


def open_gate(run: Run, kind: GateKind, subject: str = "") -> tuple[Gate, GateView]:
    """Record that the change waits at this gate. A gate that an earlier process left open is the same gate."""
    view = _read_view(run, kind, subject)
    with run.store.update() as state:
        if not state.gate or (state.gate.kind, state.gate.subject) != (kind, subject):
            state.gates += 1
            state.gate = Gate(key=f"{kind}-{state.gates}", kind=kind, subject=subject)
        state.gate.digest = view.digest
        if run.options.wait and run.options.mode != "explore":
            state.gate.flow_run_id = runtime.flow_run.id
        state.gate.suspended = run.options.on_worker
        return state.gate.model_copy(), view


def collect_answer(run: Run, api: Server | Api) -> None:
    """Use any answer that was given, by command or in the UI, while nothing ran.

    A flow passes its server, and a command its thin client.
    """
    record = run.state.gate
    if record and record.flow_run_id and not record.answer:
        take_from_prefect(run, record, api)
    use_answer(run)


def use_answer(run: Run) -> None:
    """Apply the open gate's answer, if it has one. One that no longer fits is dropped, and the gate asks again."""
    record = run.state.gate
    if not record or not record.answer:
        return
    lock.wait_until_free(run.store.question_lock)
    answer = record.answer
    fault = _fault_in_answer(run, record, answer)
    with run.store.update() as state:
        if fault:
            state.gate = None
        else:
            apply_answer(state, record, answer)
    if fault:
        run.say(f"The {record.kind} gate: {fault} It is asked again.")
    else:
        given_at = answer.time or now()
        run.say(f"The {record.kind} gate: {answer.decision}, by {answer.by}. Given {given_at:%Y-%m-%d %H:%M} UTC.")


def _ask(run: Run, record: Gate, view: GateView) -> None:
    if view.introduction and run.can_prompt:
        run.display.show(view.introduction)
    else:
        run.display.show(view.markdown)
    name = run.state.key or run.change.name
    waiting = f"Waiting at the {record.kind} gate. {view.question}"
    how = f"Answer with `epcv approve {name}`, `epcv revise {name} --note TEXT` or `epcv reject {name}`"
    if not run.options.wait:
        raise Stopped(f"{waiting} {how}.")
    run.say(f"{waiting}\n{how}.\nOr in the UI: {link().run_url}")
    with shown_as_waiting(run, record.kind):
        run.host.wait_at_gate(run, record, view)

    take_from_prefect(run, run.state.gate or record)
    with run.store.update() as state:
        state.on_worker = run.options.on_worker
        if state.gate and not state.gate.answer:
            # Resumed without an answer. Silence is never approval, and a pause key works only once.
            state.gate = None
    # The answer holds even if a person's edits are in the way. A step that needs the branch says so itself.
    with contextlib.suppress(Refused):
        run.checkouts.return_to_branch()


def _fault_in_answer(run: Run, record: Gate, answer: Answer) -> str | None:
    fault = fault_in(answer, record.kind) or obstacle_to(answer, record, run.state)
    if fault:
        return fault
    if answer.decision == "approve" and answer.digest != _read_view(run, record.kind, record.subject).digest:
        return "What was approved has changed since."
    return None


def _read_view(run: Run, kind: GateKind, subject: str) -> GateView:
    """Return what the gate shows, after taking in any edits to the plan."""
    if kind not in ("interview", "direction"):
        run.plan_sync.sync()
    return current_view(run, kind, subject)


def _answer_in_advance(run: Run, view: GateView) -> Answer | None:
    """Return the answer that --answers or --yes gives to this gate."""
    options = run.options
    planning = run.state.planning
    by = person(run.change.git)
    if view.kind == "interview" and options.answers and planning and not planning.interviews:
        answers = read_answers(options.answers, view.questions)
        return Answer(decision="approve", answers=answers, by=by, digest=view.digest)
    if options.yes and view.kind in ("interview", "direction", "plan"):
        return Answer(decision="approve", by=f"{by} (--yes)", digest=view.digest)
    return None

"""Gates. One is a record in the store that the first answer closes, and a paused flow run while it waits.

On a worker the flow run is suspended: its process ends, and after the answer any worker starts it from the top.
"""

import contextlib
import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from prefect import pause_flow_run, runtime, suspend_flow_run
from prefect.exceptions import Pause
from prefect.input import RunInput
from pydantic import ValidationError

from epcv.change.decisions import apply_answer, fault_in, obstacle_to
from epcv.change.state import Answer, Gate, GateKind
from epcv.errors import PlanError, Refused, ServiceError, Stopped
from epcv.flows.artifacts import publish
from epcv.flows.forms import answer_from, form_for
from epcv.flows.notifications import announce
from epcv.flows.prefect_link import link
from epcv.run.context import Run
from epcv.run.display import GateView
from epcv.run.gates.answers import close_gate, person, read_answers
from epcv.run.gates.views import gate_view
from epcv.server.api import Api

T = TypeVar("T")
NEVER = 10 * 365 * 86400
"""Prefect requires a time-out."""
_POLL = 0.3


class LeftWaiting(Pause):
    """The process ends, and the flow run stays paused so that its gate can still be answered in the UI."""


def gate(run: Run, kind: GateKind, subject: str = "") -> None:
    """Returns once an answer has been used, or set aside; the caller asks the state what is due next."""
    record, view = open_gate(run, kind, subject)
    if answer := _answer_in_advance(run, view):
        close_gate(run.store, record.key, answer)
    elif not record.answer:
        run.display.show(view.markdown)
        name = run.state.key or run.change.name
        how = f"Answer with `epcv approve {name}`, `epcv revise {name} --note TEXT` or `epcv reject {name}`"
        if not run.options.wait:
            raise Stopped(f"Waiting at the {kind} gate. {view.question} {how}.")
        run.say(f"Waiting at the {kind} gate. {view.question}\n{how}.\nOr in the UI: {link().run_url}")
        _wait(run, record, view)
        # The answer holds even if a person's edits are in the way. A step that needs the branch says so itself.
        with contextlib.suppress(Refused):
            run.return_to_branch()
    use_answer(run)


def open_gate(run: Run, kind: GateKind, subject: str = "") -> tuple[Gate, GateView]:
    """A gate that an earlier process left open is the same gate."""
    view = _view(run, kind, subject)
    with run.store.update() as state:
        if not state.gate or (state.gate.kind, state.gate.subject) != (kind, subject):
            state.gates += 1
            state.gate = Gate(key=f"{kind}-{state.gates}", kind=kind, subject=subject)
        state.gate.digest = view.digest
        if run.options.wait and run.options.mode != "explore":
            state.gate.flow_run_id = runtime.flow_run.id
        state.gate.suspended = run.options.on_worker
        return state.gate.model_copy(), view


def collect_answer(run: Run, api: Api) -> None:
    """At a start: use any answer that was given, by command or in the UI, while nothing ran."""
    if (record := run.state.gate) and record.flow_run_id and not record.answer:
        _take_from_prefect(run, record, api)
    use_answer(run)


def use_answer(run: Run) -> None:
    record = run.state.gate
    if not record or not (answer := record.answer):
        return
    fault = fault_in(answer, record.kind) or obstacle_to(answer, record, run.state)
    if not fault and answer.decision == "approve" and answer.digest != _view(run, record.kind, record.subject).digest:
        fault = "What was approved has changed since."
    with run.store.update() as state:
        if fault:
            state.gate = None
        else:
            apply_answer(state, record, answer)
    verdict = f"{fault} It is asked again." if fault else f"{answer.decision}, by {answer.by}."
    run.say(f"The {record.kind} gate: {verdict}")


def _view(run: Run, kind: GateKind, subject: str) -> GateView:
    if kind not in ("interview", "direction"):
        run.plan_sync.sync()
    return gate_view(kind, subject, run.plan_sync.status(), run.plan_sync.git.root, run.config)


def _answer_in_advance(run: Run, view: GateView) -> Answer | None:
    options, planning, by = run.options, run.state.planning, person(run.change.git)
    if view.kind == "interview" and options.answers and planning and not planning.interviews:
        answers = read_answers(options.answers, view.questions)
        return Answer(decision="approve", answers=answers, by=by, digest=view.digest)
    if options.yes and view.kind in ("interview", "direction", "plan"):
        return Answer(decision="approve", by=f"{by} (--yes)", digest=view.digest)
    return None


def _take_from_prefect(run: Run, record: Gate, api: Api | None = None) -> None:
    if values := (api or link().api).gate_input(record.flow_run_id, record.key):
        with contextlib.suppress(ValidationError):
            close_gate(run.store, record.key, answer_from(values, record.digest))


def _wait(run: Run, record: Gate, view: GateView) -> None:
    """The one place that pauses or suspends a flow run."""
    form = form_for(view, publish(run, view.kind, view.markdown))

    def tell_people() -> None:
        subject = f"{run.change.name} waits at its {view.kind} gate"
        announce(run.config.team, "gate", subject, view.question, link().run_url, run.warn)

    if run.options.on_worker:
        with run.store.update() as state:
            state.on_worker = False
        # Everything is pushed first: the answer may start another worker at once.
        run.commits.checkpoint(f"Wait at the {view.kind} gate of {run.change.name}")
        run.runner.raise_if_interrupted()
        try:
            with contextlib.suppress(ValidationError):
                suspend_flow_run(wait_for_input=form, key=record.key)
        except Pause:
            tell_people()
            raise
    else:
        paused = _beside(
            lambda: pause_flow_run(wait_for_input=form, timeout=NEVER, poll_interval=_POLL, key=record.key)  # type: ignore[call-overload]
        )
        _beside(tell_people)
        _stay(run, record, view, paused)
    _take_from_prefect(run, run.state.gate or record)
    with run.store.update() as state:
        state.on_worker = run.options.on_worker
        if state.gate and not state.gate.answer:
            # Resumed without an answer. Silence is never approval, and a pause key works only once.
            state.gate = None


def _stay(run: Run, record: Gate, view: GateView, paused: Future[RunInput]) -> None:
    """Until the terminal, a command or the UI answers, whichever is first."""
    watch = _Watch(run, record, view)
    try:
        while not paused.done():
            if run.runner.interruption:
                run.stop_reason = f"{run.runner.interruption} The {record.kind} gate stays open."
                raise LeftWaiting
            if (current := run.state.gate) and current.answer:
                link().api.resume(record.flow_run_id, {"decision": current.answer.decision, "name": current.answer.by})
            elif not current:
                link().api.resume(record.flow_run_id, {"decision": "revise"})
            else:
                watch.look()
            time.sleep(0.1)
    finally:
        watch.close()
    if (error := paused.exception()) and not isinstance(error, ValidationError):
        raise ServiceError(f"Prefect failed while the run waited: {error}. The gate stays open.") from error


class _Watch:
    """Keeps what a waiting gate shows current, and the terminal's prompt open."""

    def __init__(self, run: Run, record: Gate, view: GateView) -> None:
        self._run, self._record, self._view = run, record, view
        self._open, self._looked = True, time.monotonic()
        self._prompt = _beside(self._ask)

    def _ask(self) -> None:
        run, record = self._run, self._record
        while answer := run.display.prompt(
            self._view, lambda: self._open and bool((g := run.state.gate) and not g.answer)
        ):
            try:
                answer.by, answer.digest = person(run.change.git), self._current().digest
            except PlanError as error:
                if answer.decision == "approve":
                    run.warn(str(error))
                    continue
            close_gate(run.store, record.key, answer)
            return

    def _current(self) -> GateView:
        run = self._run
        return gate_view(
            self._record.kind, self._record.subject, run.plan_sync.status(), run.plan_sync.git.root, run.config
        )

    def look(self) -> None:
        run = self._run
        if time.monotonic() - self._looked < 1:
            return
        self._looked = time.monotonic()
        try:
            view = self._current()
        except PlanError as error:
            run.warn_once(str(error))
            return
        if view.digest != self._view.digest:
            # An answer that the UI took a moment ago was for the content before this.
            _take_from_prefect(run, self._record.model_copy(update={"digest": self._view.digest}))
            self._view = view
            publish(run, view.kind, view.markdown)
            run.display.show(view.markdown)
            run.say("The files were edited. This is how they read now.")
            with run.store.update() as state:
                if state.gate:
                    state.gate.digest = view.digest

    def close(self) -> None:
        self._open = False
        self._prompt.result()


def _beside(work: Callable[[], T]) -> Future[T]:
    """On a thread that does not keep the process alive, within the same flow run."""
    future: Future[T] = Future()

    def target() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(target,), daemon=True).start()
    return future

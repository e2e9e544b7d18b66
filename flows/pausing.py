"""Waiting for a gate's answer in Prefect.

A run in a terminal is paused, and its process stays. A run on a worker is suspended: its process ends, and after the
answer any worker starts it from the top.
"""

import contextlib
import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import TypeVar
from uuid import UUID

from prefect import pause_flow_run, suspend_flow_run
from prefect.exceptions import Pause
from prefect.input import RunInput
from pydantic import ValidationError

from epcv.change import lock
from epcv.change.decisions import requester
from epcv.change.report import join_blocks
from epcv.change.state import Gate, GateKind
from epcv.errors import EpcvError, PlanError, ServiceError
from epcv.flows.artifacts import publish
from epcv.flows.client import FEW_RETRIES, Server
from epcv.flows.forms import answer_from, form_for
from epcv.flows.notifications import announce, repository_of
from epcv.flows.prefect_internals import LeaveFlowRun, replace_form
from epcv.flows.prefect_link import link
from epcv.run.context import Run
from epcv.run.display import GateView
from epcv.run.gates.answers import close_gate, person
from epcv.run.gates.views import gate_view
from epcv.run.gates.work import work_at
from epcv.run.review.markdown import diff_block, files_table
from epcv.server.api import Api
from epcv.tasks.explore import answer_question
from epcv.text import inline

T = TypeVar("T")
NEVER = 10 * 365 * 86400
"""Prefect requires a time-out."""
_POLL = 0.3


class LeftWaiting(LeaveFlowRun):
    """The process ends, and the flow run stays paused so that its gate can still be answered in the UI."""

    def __init__(self, reason: str = "") -> None:
        super().__init__()
        self.reason = reason


def pause_at_gate(run: Run, gate: Gate, view: GateView) -> None:
    """Pause the flow run until the terminal, a command or the UI answers, whichever is first."""
    form, page_url = _publish_gate(run, gate, view)
    _rename(_waiting_name(run, gate))
    paused: Future[RunInput] = _in_background(
        lambda: pause_flow_run(wait_for_input=form, timeout=NEVER, poll_interval=_POLL, key=gate.key)  # type: ignore[call-overload]
    )
    _in_background(partial(_announce, run, view, page_url))
    with contextlib.closing(_OpenGate(run, gate, view)) as open_gate:
        while not paused.done():
            if run.runner.interruption:
                raise LeftWaiting(f"{run.runner.interruption} The {gate.kind} gate stays open.")
            current = run.state.gate
            if not current:
                link().server.resume(gate.flow_run_id, {"decision": "revise"})
            elif current.answer:
                values = {"decision": current.answer.decision, "name": current.answer.by}
                link().server.resume(gate.flow_run_id, values)
            else:
                open_gate.refresh()
            time.sleep(0.1)
    error = paused.exception()
    if error and not isinstance(error, ValidationError):
        raise ServiceError(f"Prefect failed while the run waited: {error}. The gate stays open.") from error
    _rename(run.change.name)


def suspend_at_gate(run: Run, gate: Gate, view: GateView) -> None:
    """Suspend the flow run, which raises `Pause`. It returns only when the gate has been answered already."""
    form, page_url = _publish_gate(run, gate, view)
    with run.store.update() as state:
        state.on_worker = False
    # Everything is pushed first: the answer may start another worker at once.
    run.commits.checkpoint(f"Wait at the {view.kind} gate of {run.change.name}")
    run.runner.raise_if_interrupted()
    _rename(_waiting_name(run, gate))
    try:
        with contextlib.suppress(ValidationError):
            suspend_flow_run(wait_for_input=form, key=gate.key)
    except Pause:
        _announce(run, view, page_url)
        raise
    _rename(run.change.name)


def take_from_prefect(run: Run, gate: Gate, server: Server | Api | None = None) -> None:
    """Close the gate with the answer that was given in the UI, if there is one."""
    server = server or link().server
    values = server.gate_input(gate.flow_run_id, gate.key)
    if not values:
        return
    given_at = server.answered_at(gate.flow_run_id, gate.key)
    if given_at:
        given_at = given_at.replace(microsecond=0)
    with contextlib.suppress(ValidationError):
        close_gate(run.store, gate.key, answer_from(values, gate.digest, gate.key, given_at))


def current_view(run: Run, kind: GateKind, subject: str) -> GateView:
    """Return what a gate shows, as the files read now."""
    return gate_view(kind, subject, run.plan_sync.status(), run.plan_sync.git.root, run.config)


def _publish_gate(run: Run, gate: Gate, view: GateView) -> tuple[type[RunInput], str]:
    """Publish what the gate shows, with the diff that it asks about. Return its form, and that page's address."""
    page = [view.markdown]
    summary = [_origin(run), view.summary]
    work = work_at(run, gate)
    if work.files:
        page += ["## Diff", files_table(work), diff_block(run.change.git, work.before, work.after)]
        summary.append(f"The diff: {work}.")
    url = publish(run, view.kind, join_blocks(page))
    return form_for(replace(view, summary=join_blocks(summary)), url, gate.key), url


def _origin(run: Run) -> str:
    """Return a sentence that names the change, its repository and who asked for it."""
    sentence = f"Change: {inline(run.state.title or run.change.name)}, in {inline(repository_of(run))}"
    if name := requester(run.state):
        sentence += f", asked for by {inline(name)}"
    return f"{sentence}."


def _waiting_name(run: Run, gate: Gate) -> str:
    if gate.kind == "phase":
        return f"{run.change.name} at the gate of phase {gate.subject}"
    if gate.kind == "escalation":
        return f"{run.change.name} at the escalation gate of task {gate.subject}"
    return f"{run.change.name} at the {gate.kind} gate"


def _rename(name: str) -> None:
    """Rename the flow run, if the server can be reached. Lists of runs show the name, and no state's message."""
    with contextlib.suppress(ServiceError), link().server.with_retries(FEW_RETRIES).client() as client:
        client.update_flow_run(UUID(link().flow_run_id), name=name)


def _announce(run: Run, view: GateView, page_url: str) -> None:
    subject = f"{run.change.name} waits at its {view.kind} gate"
    body = view.question
    if name := requester(run.state):
        body += f"\nAsked for by {name}."
    team = run.config.team
    announce(team, "gate", subject, body, link().run_url, run.warn, repository=repository_of(run), read_url=page_url)


class _OpenGate:
    """Keeps the terminal's prompt open, and what the gate shows current."""

    def __init__(self, run: Run, gate: Gate, view: GateView) -> None:
        self._run = run
        self._gate = gate
        self._view = view
        self._closed = False
        self._refreshed_at = time.monotonic()
        self._prompt = _in_background(self._ask)

    def refresh(self) -> None:
        """Show the gate again if a person has edited its files. They are read once a second."""
        run = self._run
        if time.monotonic() - self._refreshed_at < 1:
            return
        self._refreshed_at = time.monotonic()
        try:
            view = self._read_view()
        except PlanError as error:
            run.reporter.warn_once(str(error))
            return
        if view.digest == self._view.digest:
            return
        # An answer that the UI took a moment ago was for the content before this.
        take_from_prefect(run, self._gate.model_copy(update={"digest": self._view.digest}))
        self._view = view
        self._replace_form()
        run.display.show(view.markdown)
        run.say("The files were edited. This is how they read now.")
        with run.store.update() as state:
            if state.gate:
                state.gate.digest = view.digest

    def close(self) -> None:
        self._closed = True
        self._prompt.result()

    def _replace_form(self) -> None:
        """Publish the gate again, so that a form which was opened before the edit is refused."""
        form, _ = _publish_gate(self._run, self._gate, self._view)
        server = link().server
        flow_run = server.flow_run(self._gate.flow_run_id)
        if flow_run:
            with server.client() as client:
                replace_form(client, flow_run, form)

    def _ask(self) -> None:
        """Prompt until a person gives an answer that can be used, or the gate is closed in another way."""
        run = self._run
        while answer := run.display.prompt(self._view, self._is_open, self._ask_explorer):
            try:
                digest = self._read_view().digest
            except PlanError as error:
                if answer.decision == "approve":
                    run.warn(str(error))
                    continue
                digest = ""
            answer.by = person(run.change.git)
            answer.digest = digest
            close_gate(run.store, self._gate.key, answer)
            return

    def _ask_explorer(self, question: str) -> str:
        """Return the explorer's answer, or why there is none. The gate stays open either way."""
        try:
            with lock.exclusively(self._run.store.question_lock):
                return answer_question(self._run, self._view, question)
        except EpcvError as error:
            return str(error)

    def _is_open(self) -> bool:
        if self._closed:
            return False
        gate = self._run.state.gate
        return gate is not None and not gate.answer

    def _read_view(self) -> GateView:
        return current_view(self._run, self._gate.kind, self._gate.subject)


def _in_background(work: Callable[[], T]) -> Future[T]:
    """Do `work` within the same flow run, on a thread that does not keep the process alive."""
    future: Future[T] = Future()

    def target() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(target,), daemon=True).start()
    return future

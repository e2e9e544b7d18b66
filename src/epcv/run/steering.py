"""What a person can do to a change from outside a run."""

import contextlib
import os
import re
import signal
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from epcv.change import lock, transitions
from epcv.change.decisions import apply_answer, drop_moot_gate, fault_in, obstacle_to, revive
from epcv.change.state import Answer, Gate, State, task_named
from epcv.change.status import Status
from epcv.config.load import load_config
from epcv.config.model import CONFIG_FILE, Config
from epcv.errors import Refused, Stopped
from epcv.run.checkout.held import checkout_lock
from epcv.run.checkout.recovery import recover
from epcv.run.commits import Commits
from epcv.run.gates.answers import close_gate, read_answers
from epcv.run.gates.views import gate_view
from epcv.run.lookup.locate import Change
from epcv.run.lookup.status import files_of, latest_state, read_status
from epcv.run.manual import clear_checkout
from epcv.run.plan.planning import withdraw_amendment
from epcv.run.plan.stashing import stash_held_work, stash_what_builds_on
from epcv.run.plan.sync import PlanSync
from epcv.workspace.git.commands import Git
from epcv.workspace.git.worktrees import reconnect_worktrees
from epcv.workspace.process.runner import Runner
from epcv.workspace.workspace import PAUSE_FILE, Workspace

Tell = Callable[[str], None]


def config_or_defaults(root: Path) -> Config:
    if (root / CONFIG_FILE).exists():
        return load_config(root)
    return Config()


def answer_gate(
    change: Change,
    answer: Answer,
    answers_file: Path | None,
    warn: Tell,
    deliver: Callable[[Gate, Answer], None] | None = None,
) -> str:
    """Answer the open gate, and return what was done. At a worker's gate, `deliver` first takes it to Prefect."""
    status = read_status(change)
    if status.standing == "rejected" and answer.decision == "revise" and answer.note.strip():
        with _changing(change, "Take the change up again", warn) as state:
            if state.gate and state.gate.answer:
                apply_answer(state, state.gate, state.gate.answer)
            revive(state, answer)
        return f"{change.name} is open again."

    gate = _gate_that_takes(answer, status, answers_file)
    if answer.decision == "approve":
        with files_of(change) as root:
            view = gate_view(gate.kind, gate.subject, status, root, Config())
        answer.digest = view.digest
        answer.answers = []
        if answers_file:
            answer.answers = read_answers(answers_file, view.questions)
    if gate.suspended and deliver:
        deliver(gate, answer)
    if not change.store.exists() or (gate.suspended and not lock.holder(change.store.run_lock)):
        change.store.replace(status.state)
    if not close_gate(change.store, gate.key, answer):
        raise Refused(f"The {gate.kind} gate of {change.name} has just been answered by somebody else.")

    has_run = gate.suspended or lock.holder(change.store.run_lock)
    if not has_run and answer.decision in ("reject", "skip"):
        # These need no run, and a person expects to see their effect. An approval waits, bound to its content.
        with _changing(change, f"Record the answer at the {gate.kind} gate", warn) as state:
            if state.gate and state.gate.answer and state.gate.key == gate.key:
                apply_answer(state, state.gate, state.gate.answer)
    return f"Answered the {gate.kind} gate of {change.name}: {answer.decision}."


def _gate_that_takes(answer: Answer, status: Status, answers_file: Path | None) -> Gate:
    """Return the open gate, or refuse an answer that it cannot take."""
    name = status.state.change
    gate = status.gate
    if not gate:
        raise Refused(f"{name} is not waiting at a gate: it is {status.standing}. See: epcv status {name}")
    fault = fault_in(answer, gate.kind)
    if fault:
        raise Refused(f"{fault} For example: epcv revise {name} --note 'what to change'")
    obstacle = obstacle_to(answer, gate, status.state)
    if obstacle:
        raise Refused(obstacle)
    if answers_file and gate.kind != "interview":
        raise Refused(f"{name} waits at its {gate.kind} gate, which asks no questions. Leave --answers out.")
    return gate


def reset_task(change: Change, task: str, by: str, note: str, from_stash: bool, warn: Tell) -> str:
    """Give a task fresh rounds, and return its id as the plan spells it."""
    with _changing(change, f"Reset task {task}", warn) as state:
        task = task_named(state, task)
        record = state.tasks[task]
        if record.blocked_by:
            raise Refused(
                f"Task {task} waits for task {record.blocked_by}: epcv reset {change.name} {record.blocked_by}"
            )
        stash = _stash_held_work(change, state, task, warn) or record.stash or _stash_of(change, task)
        if from_stash and (record.status == "done" or not stash or not change.git.commit_id(stash)):
            raise Refused(f"Task {task} has no stashed work in this repository. Reset it without --from-stash.")
        record.stash = stash
        transitions.reopen(state, task, actor=by, note=note, from_stash=from_stash)
    return task


def _stash_of(change: Change, task: str) -> str | None:
    """Find the task's entry in `git stash list`. After a plain reset, the state has forgotten it."""
    ours = re.compile(rf"(\w+) epcv {re.escape(change.name)}: (?:unfinished work on )?task {re.escape(task)}(?: |$)")
    for line in change.git("stash", "list", "--format=%H %s").splitlines():
        if entry := ours.match(line):
            return entry[1]
    return None


def skip_task(change: Change, task: str, by: str, note: str, warn: Tell) -> str:
    """Leave a task out, with its work stashed, and return its id as the plan spells it."""
    status = read_status(change)
    task = task_named(status.state, task)
    if status.gate and (status.gate.kind, status.gate.subject) == ("escalation", task):
        answer_gate(change, Answer(decision="skip", note=note, by=by), None, warn)
        return task
    with _changing(change, f"Skip task {task}", warn) as state:
        if state.tasks[task].status == "done":
            raise Refused(f"Task {task} is done. To take it out, revert its commit.")
        state.tasks[task].stash = _stash_held_work(change, state, task, warn) or state.tasks[task].stash
        state.tasks[task].work = None
        transitions.skip(state, task, actor=by, note=note)
    return task


def _stash_held_work(change: Change, state: State, task: str, warn: Tell) -> str | None:
    """Stash the task's held work and what was built on it, and return the entry. Refuse work that is in use."""
    record = state.tasks[task]
    running = [task_id for task_id, other in state.tasks.items() if other.status == "running"]
    if running and lock.holder(change.store.run_lock) not in (None, os.getpid()):
        if task in running:
            raise Refused(f"Task {task} is running. First: epcv stop {change.name}")
        if task in state.carried:
            raise Refused(f"Task {running[0]} is running on the work of task {task}. First: epcv stop {change.name}")
    for other, work in transitions.work_built_on(state, task).items():
        if work.in_checkout:
            raise Refused(f"The checkout has work that builds on task {task}. First: epcv reset {change.name} {other}")
    workspace = Workspace(change.git.root, change.name, tell=warn)
    stash_what_builds_on(workspace, state, task)
    if not record.work:
        return None
    stash = stash_held_work(workspace, task, record.work)
    if not stash:
        return None
    if record.work.in_checkout and (root := change.checked_out_in()):
        clear_checkout(Workspace(root, change.name, tell=warn), record.work.commit)
    warn(f"Stashed the unfinished work on task {task}. To get it back: git stash apply {stash}")
    return stash


@contextlib.contextmanager
def _changing(change: Change, title: str, warn: Tell) -> Iterator[State]:
    """Update the state. A live run takes that in by itself; with none, the plan is marked and committed here."""
    if lock.holder(change.store.run_lock) is not None:
        with change.store.update() as state:
            yield state
            drop_moot_gate(state)
        return
    with lock.running(change.store.run_lock, change.name), _free_home(change, warn) as home:
        lock.wait_until_free(change.store.question_lock)
        change.store.replace(latest_state(change, home, warn))
        plan_sync = None
        if home:
            plan_sync = PlanSync(change, home, warn)
            plan_sync.read_commits()
            plan_sync.sync()
        with change.store.update() as state:
            yield state
            transitions.block_dependants(state)
            drop_moot_gate(state)
        if plan_sync and plan_sync.sync():
            _commit_plan(plan_sync, title, warn)


@contextlib.contextmanager
def _free_home(change: Change, warn: Tell) -> Iterator[Path | None]:
    """Hold the checkout that has the change's files. Yield None if there is none, or another run has it."""
    reconnect_worktrees(change.git, change.name)
    home = change.home()
    if not home or lock.holder(checkout_lock(Git(home))) is not None:
        yield None
        return
    with lock.running(checkout_lock(Git(home)), "This checkout"):
        recover(home, warn, shared=True)
        yield home


def _commit_plan(plan_sync: PlanSync, title: str, warn: Tell) -> None:
    withdraw_amendment(plan_sync)
    plan_sync.mark()
    config = config_or_defaults(plan_sync.change.git.root)
    try:
        Commits(plan_sync, config, Runner(sandbox=config.sandbox)).checkpoint(title)
    except Stopped as error:
        warn(f"The plan's files are not committed yet; the next run does that. {error}")


def pause_files(change: Change) -> list[Path]:
    """Return the places where a pause file counts: this checkout, and the one that has the branch."""
    roots = [change.git.root, change.checked_out_in()]
    return [root / change.folder / PAUSE_FILE for root in roots if root]


def can_resume(change: Change) -> bool:
    """Return whether the change is paused, stopped part-way, or at a gate with no process."""
    status = read_status(change)
    if status.standing == "paused" or (status.state.gate and not status.running):
        return True
    return any(file.exists() for file in pause_files(change))


def pause(change: Change) -> Path:
    """Make the change's pause file, and return it."""
    file = pause_files(change)[0]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    return file


def unpause(change: Change) -> None:
    for file in pause_files(change):
        file.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            file.parent.rmdir()


def stop(run_lock: Path) -> int | None:
    """End the run that holds this lock, and wait until it has put its work away. Return its process id."""
    pid = lock.holder(run_lock)
    if not pid:
        return None
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGTERM)
    deadline = time.monotonic() + 90
    while lock.holder(run_lock) == pid:
        if time.monotonic() > deadline:
            raise Stopped(f"Process {pid} has not ended yet. `kill -9 {pid}` is safe: the next run tidies up.")
        time.sleep(0.1)
    return pid

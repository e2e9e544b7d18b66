"""Work that lies in the checkout between the by-hand commands `code`, `verify` and `commit`."""

import contextlib
from collections.abc import Iterator
from pathlib import PurePosixPath

from epcv.change.plan import Task
from epcv.change.replies import ChangedTest, CoderReply
from epcv.change.schedule import next_task, open_phase
from epcv.change.state import Work
from epcv.change.transitions import SETTLED, task_named
from epcv.config.model import CONFIG_FILE
from epcv.errors import Refused
from epcv.run.job import work_ref
from epcv.run.options import BY_HAND
from epcv.run.session import Run
from epcv.text import some
from epcv.workspace.workspace import Workspace


@contextlib.contextmanager
def take_from_checkout(run: Run) -> Iterator[None]:
    """Hold the checkout's work as its task's, so that the run starts clean. A by-hand command lays it out again."""
    by_hand = run.options.mode in BY_HAND
    left = next((i for i, record in run.state.tasks.items() if record.work and record.work.in_checkout), None)
    if run.options.worktree or not (by_hand or left):
        yield
        return
    if run.change.tip():
        run.enter_branch(keeping_edits=True)
    run.accept_plan()
    task = run.hand_task = _chosen_task(run, left) if by_hand else run.plan.task(str(left))
    _take(run, task, by_hand=by_hand)
    try:
        yield
    finally:
        if by_hand:
            _lay_out(run, task)


def _chosen_task(run: Run, left: str | None) -> Task:
    state, wanted = run.state, run.options.task
    task_id = task_named(state, wanted) if wanted else left
    if left and task_id != left:
        raise Refused(f"The checkout has the work of task {left}. Finish that first: epcv verify {state.change} {left}")
    if not task_id:
        phase = open_phase(state)
        if phase is None or not (task := next_task(state, run.plan, phase, (), 1)):
            raise Refused(f"No task of {state.change} is waiting. Go on with: epcv run {state.change}")
        return task
    task, record = run.plan.task(task_id), state.tasks[task_id]
    if record.status != "pending":
        raise Refused(f"Task {task_id} is {record.status}. To work on it again: epcv reset {state.change} {task_id}")
    waits = [i for i in task.depends_on if state.tasks[i].status not in SETTLED and i not in state.carried]
    if waits:
        raise Refused(f"Task {task_id} depends on task {some(waits)}. Do that first.")
    return task


def _claimed(run: Run) -> Workspace:
    workspace = run.home.workspace
    workspace.claim(run.ledger.files(), private_files=[CONFIG_FILE], folder=run.change.folder)
    return workspace


def _take(run: Run, task: Task, *, by_hand: bool) -> None:
    workspace, work = _claimed(run), run.state.tasks[task.id].work
    git, users = workspace.git, workspace.belongings.users
    held = {change.path for change in git.changes(f"{work.commit}^", work.commit)} if work else set()
    listed = {path for path in users if any(PurePosixPath(path).is_relative_to(file) for file in task.files)}
    users -= (held | listed) - {CONFIG_FILE}
    tree = workspace.snapshot()
    unchanged = work is not None and workspace.code_id(tree) == workspace.code_id(git.tree_id(work.commit))
    if run.options.mode == "commit" and not (unchanged and work and work.stage == "verified"):
        raise Refused(f"What is in the checkout has not passed. First: epcv verify {run.change.name} {task.id}")
    if tree != workspace.head_tree and not (by_hand or unchanged):
        raise Refused(
            f"The checkout has edits to the work of task {task.id}. Have them judged with "
            f"`epcv verify {run.change.name} {task.id}`, or stash them."
        )
    if by_hand and (others := sorted(users - {CONFIG_FILE})):
        run.say(f"Not part of task {task.id}, unless you `git add` them: {some(others)}")
    if tree != workspace.head_tree and not unchanged:
        reply = work.reply if work and work.reply else CoderReply(status="done", summary="")
        commit = workspace.hold(tree, work_ref(task.id, run.state.tasks[task.id].run))
        work = Work(commit=commit, stage="coded", reply=reply.model_copy(update={"status": "done"}))
    elif work and work.in_checkout and not unchanged:
        work = None
    with run.store.update() as state:
        state.tasks[task.id].work = work
        if work:
            work.in_checkout, work.reply = False, work.reply or CoderReply(status="done", summary="")
            reason = "Changed on purpose by the person who wrote this."
            work.reply.changed_tests += [ChangedTest(path=path, reason=reason) for path in run.options.changed_tests]
    workspace.restore(workspace.head_tree, known=tree)
    if tree != workspace.head_tree:
        workspace.reset_index()


def _lay_out(run: Run, task: Task) -> None:
    record = run.state.tasks.get(task.id)
    if record and record.work and record.work.stage != "carried" and not run.home.task:
        _claimed(run).apply(record.work.commit)
        with run.store.update() as state:
            if work := state.tasks[task.id].work:
                work.in_checkout = True

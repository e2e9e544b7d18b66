"""Work that lies in the checkout between the by-hand commands `code`, `verify` and `commit`."""

import contextlib
from collections.abc import Iterator

from epcv.change.plan import Task
from epcv.change.replies import ChangedTest, CoderReply
from epcv.change.schedule import next_task, open_phase, waiting_tasks
from epcv.change.state import Work
from epcv.change.transitions import SETTLED, task_named
from epcv.config.model import CONFIG_FILE
from epcv.errors import Refused
from epcv.paths import is_listed
from epcv.run.context import Run
from epcv.run.job import work_ref
from epcv.run.options import BY_HAND
from epcv.run.plan.planning import use_plan_approval
from epcv.run.plan.stashing import set_aside, stash_held_work
from epcv.text import some
from epcv.workspace.workspace import Workspace


@contextlib.contextmanager
def take_from_checkout(run: Run) -> Iterator[None]:
    """Hold the checkout's work as its task's, so that the run starts clean. A by-hand command lays it out again."""
    by_hand = run.options.mode in BY_HAND
    if run.options.worktree and run.change.checked_out_in() != run.change.git.root:
        _go_by_held_work(run)
    if run.options.worktree or not (by_hand or _left_in_checkout(run)):
        yield
        return
    if run.change.tip():
        run.enter_branch(keeping_edits=True)
    use_plan_approval(run)
    if by_hand:
        run.accept_plan()
    left = _still_wanted(run) if by_hand or (run.options.codes and run.plan_sync.sync()) else None
    if not (by_hand or left):
        yield
        return
    task = run.hand_task = _chosen_task(run, left) if by_hand else run.plan.task(str(left))
    _take(run, task, by_hand=by_hand)
    if by_hand and left and run.state.carried:
        _require_foundation(run, task)
    try:
        yield
    finally:
        if by_hand:
            _lay_out(run, task)


def _left_in_checkout(run: Run) -> str | None:
    return next((i for i, record in run.state.tasks.items() if record.work and record.work.in_checkout), None)


def _still_wanted(run: Run) -> str | None:
    """The task whose work lies in the checkout. If a person has ticked, skipped or blocked it, that work is stashed."""
    left = _left_in_checkout(run)
    if not (left and set_aside(record := run.state.tasks[left]) and record.work):
        return left
    clear_checkout(Workspace(run.change.git.root, run.change.name, tell=run.warn), record.work.commit)
    _go_by_held_work(run)
    run.plan_sync.sync()
    return None


def _go_by_held_work(run: Run) -> None:
    """For when the checkout no longer has the work, or is on another branch."""
    if left := _left_in_checkout(run):
        with run.store.update_task(left) as record:
            if record.work:
                record.work.in_checkout = False


def _require_foundation(run: Run, task: Task) -> None:
    """Only now that the work is out of the checkout can a change to the carried tasks beneath it take effect."""
    had_work = bool(run.state.tasks[task.id].work)
    run.plan_sync.sync()
    if had_work and not run.state.tasks[task.id].work:
        raise Refused(f"The tests that task {task.id} built on have changed. Go on with: epcv code {run.change.name}")


def next_by_hand(run: Run) -> Task | None:
    """An inspection that is due holds nobody up here: the next `run` or `batch` makes it."""
    state, first = run.state, open_phase(run.state)
    for number, phase in state.phases.items() if first is not None else ():
        if waiting_tasks(state, number):
            return next_task(state, run.plan, number, (), 1)
        if phase.outline or phase.needs_approval:
            break
    return None


def clear_checkout(workspace: Workspace, work: str) -> None:
    """Take held work out of the checkout. Edits that a person has made to its files since are saved first."""
    git = workspace.git
    paths = {change.path for change in git.changes(f"{work}^", work)}
    others = set(workspace.claim()) - paths
    workspace.excluded.users = (workspace.excluded.users | others) - paths
    workspace.restore(workspace.head_tree, "Took later edits out with it", known=git.tree_id(work))
    git.unstage(sorted(paths))


def _chosen_task(run: Run, left: str | None) -> Task:
    state, wanted = run.state, run.options.task
    task_id = task_named(state, wanted) if wanted else left
    if left and task_id != left:
        raise Refused(f"The checkout has the work of task {left}. Finish that first: epcv verify {state.change} {left}")
    if not task_id:
        if not (task := next_by_hand(run)):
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
    workspace.claim(run.plan_sync.files(), private_files=[CONFIG_FILE], folder=run.change.folder)
    return workspace


def _require_only_listed(task: Task, edited: list[str]) -> None:
    """A start that a person has made on the task is built on. Other edits are not the coder's to take."""
    if foreign := [path for path in edited if not is_listed(task.files, path)]:
        raise Refused(f"There are edits to {some(foreign)}, which task {task.id} does not list. Commit or stash them.")


def _take(run: Run, task: Task, *, by_hand: bool) -> None:
    workspace, work = _claimed(run), run.state.tasks[task.id].work
    git, users = workspace.git, workspace.excluded.users
    held = {change.path for change in git.changes(f"{work.commit}^", work.commit)} if work else set()
    users -= (held | {path for path in users if by_hand and is_listed(task.files, path)}) - {CONFIG_FILE}
    tree = workspace.snapshot()
    if run.options.mode == "code" and not (work and work.in_checkout):
        _require_only_listed(task, [change.path for change in git.changes(workspace.head_tree, tree)])
    unchanged = work is not None and workspace.code_id(tree) == workspace.code_id(git.tree_id(work.commit))
    if run.options.mode == "commit" and not (unchanged and work and work.stage == "verified"):
        raise Refused(f"What is in the checkout has not passed. First: epcv verify {run.change.name} {task.id}")
    if run.options.mode == "commit" and work and task.edited_since(work.task_digest):
        raise Refused(f"Task {task.id} was edited after it passed. First: epcv verify {run.change.name} {task.id}")
    if tree != workspace.head_tree and not (by_hand or unchanged):
        raise Refused(
            f"The checkout has edits to the work of task {task.id}. Have them judged with "
            f"`epcv verify {run.change.name} {task.id}`, or stash them."
        )
    if work and not work.in_checkout and tree != workspace.head_tree and not unchanged:
        stash = stash_held_work(workspace, task.id, work)
        run.warn(
            f"The checkout's work replaces what was held for task {task.id}. That is in: git stash show -p {stash}"
        )
    if by_hand and (others := sorted(users - {CONFIG_FILE})):
        run.warn(f"Not part of task {task.id}, unless you `git add` them: {some(others)}")
    if tree != workspace.head_tree and not unchanged:
        reply = work.reply if work and work.reply else CoderReply(status="done", summary="")
        commit = workspace.hold(tree, work_ref(task.id, run.state.tasks[task.id].run))
        includes = work.includes if work and work.in_checkout else ""
        work = Work(commit=commit, stage="coded", reply=reply.model_copy(update={"status": "done"}), includes=includes)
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

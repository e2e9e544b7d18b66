"""Manual mode: a task's work lies in the checkout between the commands `code`, `verify` and `commit`."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from epcv.change.held_work import is_set_aside, work_ref
from epcv.change.plan import Task
from epcv.change.replies import ChangedTest, empty_reply
from epcv.change.schedule import next_task, open_phase, waiting_tasks
from epcv.change.state import Work, task_named
from epcv.change.transitions import SETTLED
from epcv.config.model import CONFIG_FILE
from epcv.errors import Refused
from epcv.paths import is_listed
from epcv.run.context import Run
from epcv.run.plan.planning import use_plan_approval
from epcv.run.plan.stashing import stash_held_work
from epcv.text import some
from epcv.workspace.workspace import Workspace


@dataclass(frozen=True)
class _Found:
    """What the checkout has of a task."""

    tree: str
    held: Work | None
    """The task's work as epcv last saw it."""
    has_edits: bool
    """`tree` differs from the branch's tip."""
    matches_held: bool
    """`tree` has the same code as the held work."""

    @property
    def is_new_work(self) -> bool:
        return self.has_edits and not self.matches_held

    @property
    def was_laid_out(self) -> bool:
        """The last manual command left the held work in the checkout."""
        return self.held is not None and self.held.in_checkout


@contextlib.contextmanager
def take_from_checkout(run: Run) -> Iterator[Task | None]:
    """Hold the work in the checkout as its task's, so that the run starts clean.

    For a manual command, yield that command's task, and put the task's work back in the checkout afterwards.
    """
    if run.options.worktree:
        if run.change.checked_out_in() != run.change.git.root:
            _go_by_held_work(run)
        yield None
    elif run.options.manual:
        task = _take_for_manual_command(run)
        try:
            yield task
        finally:
            _lay_out(run, task)
    else:
        _take_what_was_left(run)
        yield None


def next_manual_task(run: Run) -> Task | None:
    """Return the task that `epcv code` would take. An inspection that is due is left to the next `run` or `batch`."""
    state = run.state
    if open_phase(state) is None:
        return None
    for number, phase in state.phases.items():
        if waiting_tasks(state, number):
            return next_task(state, run.plan, number, (), 1)
        if phase.outline or phase.needs_approval:
            break
    return None


def clear_checkout(workspace: Workspace, work: str) -> None:
    """Take held work out of the checkout. Edits that a person has made to its files since are saved first."""
    git = workspace.git
    paths = {change.path for change in git.changes(f"{work}^", work)}
    edited = workspace.claim()
    workspace.excluded.users.update(edited)
    workspace.count_as_work(paths)
    workspace.restore(workspace.head_tree, "Took later edits out with it", known=git.tree_id(work))
    git.unstage(sorted(paths))


def _take_for_manual_command(run: Run) -> Task:
    _enter_with_edits(run)
    run.accept_plan()
    left = _still_wanted(run)
    task = _chosen_task(run, left)
    _take(run, task)
    if left and run.state.carried:
        _require_deferred_unchanged(run, task)
    return task


def _take_what_was_left(run: Run) -> None:
    """Let `run` or `batch` go on with the work that a manual command left in the checkout."""
    if not _left_in_checkout(run):
        return
    _enter_with_edits(run)
    if not run.options.codes or not run.plan_sync.sync():
        return
    left = _still_wanted(run)
    if left:
        _take(run, run.plan.task(left))


def _enter_with_edits(run: Run) -> None:
    if run.change.tip():
        run.checkouts.enter_branch(keeping_edits=True)
    use_plan_approval(run)


def _left_in_checkout(run: Run) -> str | None:
    """Return the id of the task whose work lies in the checkout."""
    for task_id, record in run.state.tasks.items():
        if record.work and record.work.in_checkout:
            return task_id
    return None


def _still_wanted(run: Run) -> str | None:
    """Return the task whose work lies in the checkout. If a person has ticked, skipped or blocked it, stash that."""
    left = _left_in_checkout(run)
    if not left:
        return None
    record = run.state.tasks[left]
    if not record.work or not is_set_aside(record):
        return left
    clear_checkout(Workspace(run.change.git.root, run.change.name, tell=run.warn), record.work.commit)
    _go_by_held_work(run)
    run.plan_sync.sync()
    return None


def _go_by_held_work(run: Run) -> None:
    """Note that the checkout no longer has the work, as when it is on another branch."""
    left = _left_in_checkout(run)
    if not left:
        return
    with run.store.update_task(left) as record:
        if record.work:
            record.work.in_checkout = False


def _require_deferred_unchanged(run: Run, task: Task) -> None:
    """Refuse if the deferred tasks beneath this one were edited. That takes effect once the work is off the disk."""
    had_work = run.state.tasks[task.id].work is not None
    run.plan_sync.sync()
    if had_work and not run.state.tasks[task.id].work:
        raise Refused(f"The tests that task {task.id} built on have changed. Go on with: epcv code {run.change.name}")


def _chosen_task(run: Run, left: str | None) -> Task:
    """Return the task that was named, or else the one `left` in the checkout, or else the next."""
    state = run.state
    task_id = left
    if run.options.task:
        task_id = task_named(state, run.options.task)
    if left and task_id != left:
        raise Refused(f"The checkout has the work of task {left}. Finish that first: epcv verify {state.change} {left}")
    if not task_id:
        task = next_manual_task(run)
        if not task:
            raise Refused(f"No task of {state.change} is waiting. Go on with: epcv run {state.change}")
        return task

    task = run.plan.task(task_id)
    status = state.tasks[task_id].status
    if status != "pending":
        raise Refused(f"Task {task_id} is {status}. To work on it again: epcv reset {state.change} {task_id}")
    unsettled = [needed for needed in task.depends_on if state.tasks[needed].status not in SETTLED]
    awaited = [needed for needed in unsettled if needed not in state.carried]
    if awaited:
        raise Refused(f"Task {task_id} depends on task {some(awaited)}. Do that first.")
    return task


def _claim_home(run: Run) -> Workspace:
    workspace = run.checkouts.home.workspace
    workspace.claim(run.plan_sync.files(), private_files=[CONFIG_FILE], folder=run.change.folder)
    return workspace


def _take(run: Run, task: Task) -> None:
    """Hold what the checkout has of `task` as its work, and leave the checkout clean."""
    workspace = _claim_home(run)
    found = _find_work(run, task, workspace)
    _require_fit_for_command(run, task, workspace, found)
    if found.held and found.is_new_work and not found.was_laid_out:
        stash = stash_held_work(workspace, task.id, found.held)
        run.warn(
            f"The checkout's work replaces what was held for task {task.id}. That is in: git stash show -p {stash}"
        )
    untracked = sorted(workspace.excluded.users - {CONFIG_FILE})
    if run.options.manual and untracked:
        run.warn(f"Not part of task {task.id}, unless you `git add` them: {some(untracked)}")

    work = _work_to_hold(run, task, workspace, found)
    with run.store.update() as state:
        state.tasks[task.id].work = work
        if work:
            work.in_checkout = False
            work.reply = work.reply or empty_reply()
            reason = "Changed on purpose by the person who wrote this."
            work.reply.changed_tests += [ChangedTest(path=path, reason=reason) for path in run.options.changed_tests]
    workspace.restore(workspace.head_tree, known=found.tree)
    if found.has_edits:
        workspace.reset_index()


def _find_work(run: Run, task: Task, workspace: Workspace) -> _Found:
    """Take a snapshot of the task's work. An untracked file counts if the held work has it, or the task lists it."""
    git = workspace.git
    held = run.state.tasks[task.id].work
    untracked = workspace.excluded.users
    the_tasks: set[str] = set()
    if held:
        the_tasks.update(change.path for change in git.changes(f"{held.commit}^", held.commit))
    if run.options.manual:
        the_tasks.update(path for path in untracked if is_listed(task.files, path))
    workspace.count_as_work(the_tasks - {CONFIG_FILE})

    tree = workspace.snapshot()
    matches_held = held is not None and workspace.code_id(tree) == workspace.code_id(git.tree_id(held.commit))
    return _Found(tree, held, has_edits=tree != workspace.head_tree, matches_held=matches_held)


def _require_fit_for_command(run: Run, task: Task, workspace: Workspace, found: _Found) -> None:
    """Refuse edits that the command may not build on, or may not commit."""
    verify = f"epcv verify {run.change.name} {task.id}"
    if run.options.mode == "code" and not found.was_laid_out:
        # The coder builds on a start that a person has made. Other edits are not its to take.
        edited = [change.path for change in workspace.git.changes(workspace.head_tree, found.tree)]
        unlisted = [path for path in edited if not is_listed(task.files, path)]
        if unlisted:
            raise Refused(
                f"There are edits to {some(unlisted)}, which task {task.id} does not list. Commit or stash them."
            )
    if run.options.mode == "commit":
        if not found.held or not found.matches_held or found.held.stage != "verified":
            raise Refused(f"What is in the checkout has not passed. First: {verify}")
        if task.edited_since(found.held.task_digest):
            raise Refused(f"Task {task.id} was edited after it passed. First: {verify}")
    if found.is_new_work and not run.options.manual:
        raise Refused(
            f"The checkout has edits to the work of task {task.id}. Have them judged with `{verify}`, or stash them."
        )


def _work_to_hold(run: Run, task: Task, workspace: Workspace, found: _Found) -> Work | None:
    held = found.held
    if found.is_new_work:
        commit = workspace.hold(found.tree, work_ref(task.id, run.state.tasks[task.id].run))
        work = Work(commit=commit, stage="coded")
        if held and held.reply:
            work.reply = held.reply.model_copy(update={"status": "done"})
        if held and found.was_laid_out:
            work.includes = held.includes
        return work
    if found.was_laid_out and not found.matches_held:
        return None  # The person has undone it.
    return held


def _lay_out(run: Run, task: Task) -> None:
    """Put the task's held work in the checkout, for a person to look at or change."""
    record = run.state.tasks.get(task.id)
    if not record or not record.work or record.work.stage == "carried":
        return
    if run.checkouts.home.task:
        return  # Its work could not be put away, and is still on disk.
    _claim_home(run).apply(record.work.commit)
    with run.store.update() as state:
        work = state.tasks[task.id].work
        if work:
            work.in_checkout = True

"""Making commits on the change's branch: a task's, and those that hold only the plan's files."""

import contextlib
import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from epcv.change.history import TaskCommit
from epcv.change.plan import Task
from epcv.change.state import MergeSource, State
from epcv.change.store import STATE_FILE, DamagedState, parse_state
from epcv.change.transitions import block_dependants, complete
from epcv.config.model import Config
from epcv.errors import Stopped
from epcv.run.committer import Committer
from epcv.run.messages import compose, trailers
from epcv.run.plan.sync import PlanSync
from epcv.workspace.git.commands import Git
from epcv.workspace.git.hooks import Hooks
from epcv.workspace.process.runner import Runner
from epcv.workspace.workspace import Workspace

# These change with every run, and are not worth a commit of their own.
_PASSING = {"generation", "flow_run_id", "stopped"}


class Commits:
    """Commits to the change's branch. Each commit holds the plan's files and the state as they then are."""

    def __init__(
        self, plan_sync: PlanSync, config: Config, runner: Runner, after_commit: Iterable[Callable[[], None]] = ()
    ) -> None:
        self.after_commit = list(after_commit)
        self.queue = threading.RLock()
        """Held by the one task that is on its way to the branch."""
        self._plan_sync = plan_sync
        self._config = config
        self._runner = runner
        self._committers: dict[Path, Committer] = {}

    @property
    def _git(self) -> Git:
        return self._plan_sync.git

    def land(self, home: Workspace, tree: str, tasks: Sequence[Task], summary: str) -> str:
        """Commit `tree`, which has passed, with its tasks marked as done. The last of `tasks` names the commit."""
        plan_sync = self._plan_sync
        ids = [task.id for task in tasks]
        last = tasks[-1]
        with plan_sync.lock:
            plan_sync.require_on_branch()
            parent = home.head
            if self._git.commit_id("HEAD") != parent:
                raise Stopped(f"{plan_sync.change.branch} was moved during the run. Task {last.id} keeps its work.")
            state = plan_sync.store.read()
            run = max(state.tasks[task_id].run for task_id in ids)
            message = self._message(last.commit_type, last.title, summary, ids, run)

            # The commit holds the state as it will be. The store follows only once the branch has moved.
            ahead = state.fork(ids)
            _complete(ahead, tasks, run)
            on_disk = home.snapshots.tree
            try:
                plan_sync.mark(ahead)
                plan_sync.export(ahead)
                whole = self._with_plan(tree)
                commit = self._committer.commit(whole, [parent], message)
                if on_disk != tree:
                    home.receive(tree)
                self._move_branch(parent, commit)
            except Exception:
                self._take_back(home, on_disk, tree)
                raise

            plan_sync.commits.update(dict.fromkeys(ids, TaskCommit(commit, run)))
            self._catch_store_up(ahead, tasks, run)
            home.advance(commit, whole)
            self._conclude(parent, commit)
        return commit

    def merge(
        self, home: Workspace, tree: str, source: MergeSource, task: Task | None = None, summary: str = ""
    ) -> None:
        """Commit `tree`, whose code is on disk and has passed, as a merge of `source`. `task` made it, if any did."""
        plan_sync = self._plan_sync
        with plan_sync.lock:
            plan_sync.require_on_branch()
            parent = home.head
            ids = [task.id] if task else []
            run = plan_sync.store.read().tasks[task.id].run if task else 0
            message = self._message("chore", f"Merge {source.name}", summary, ids, run)
            commit = self._committer.commit(tree, [parent, source.commit], message)
            self._move_branch(parent, commit)
            # Snapshots leave these out, so no step has put the other side's edits to them on disk.
            omitted = [change for change in self._git.changes(parent, commit) if home.omits(change.path)]
            home.advance(commit, tree)
            home.snapshots.put_omitted(omitted)

            plan_sync.commits.update(dict.fromkeys(ids, TaskCommit(commit, run)))
            with plan_sync.store.update() as state:
                if task:
                    complete(state, task.id, inspect=False)
                if source.shared:
                    state.squashes.append(source.shared)
                if source.is_base:
                    state.first_base = state.first_base or state.base
                    state.base = source.commit
                state.record(f"Merged {source.name}", details=source.commit[:10])
            self._conclude(parent, commit)

    def _take_back(self, home: Workspace, on_disk: str, tree: str) -> None:
        """Put the code and the plan's marks back, as far as that works, after a commit has failed."""
        with contextlib.suppress(Exception):
            if home.snapshots.tree != on_disk:
                home.restore(on_disk, f"Undid edits in {home.root}", known=tree)
        with contextlib.suppress(Exception):
            self._plan_sync.mark()
            self._plan_sync.export(self._plan_sync.store.read())

    def _catch_store_up(self, ahead: State, tasks: Sequence[Task], run: int) -> None:
        """Make in the store the changes that the committed state `ahead` has."""
        with self._plan_sync.store.update() as state:
            logged = len(state.log)
            _complete(state, tasks, run)
            # These are the very entries that PROGRESS.md has been given, with their times.
            state.log[logged:] = ahead.log[-len(tasks) :]
            for task_id, committed in ahead.tasks.items():
                record = state.tasks[task_id]
                if record is not committed:
                    record.marked = committed.marked
                    record.exported = committed.exported

    def checkpoint(self, title: str, *, even_if_unchanged: bool = False) -> str | None:
        """Commit the plan's files, if they differ from the branch, and return the commit. No task may be under way."""
        plan_sync = self._plan_sync
        with plan_sync.lock:
            if not self._git.is_on(plan_sync.change.branch):
                return None
            if plan_sync.sync():
                plan_sync.mark()
            tip = self._git("rev-parse", "HEAD")
            state = plan_sync.store.read()
            committed = self._exported_at(tip)
            if committed and committed.model_dump(exclude=_PASSING) == state.model_dump(exclude=_PASSING):
                plan_sync.export(committed)
                if self._with_plan(tip) == self._git.tree_id(tip) and not even_if_unchanged:
                    return None

            message = self._message("chore", title)
            plan_sync.export(state.model_copy(update={"generation": state.generation + 1}))
            commit = self._committer.commit(self._with_plan(tip), [tip], message)
            self._move_branch(tip, commit)
            with plan_sync.store.update() as state:
                state.generation += 1
            self._conclude(tip, commit)
        return commit

    def _exported_at(self, commit: str) -> State | None:
        export = f"{self._plan_sync.change.folder}/{STATE_FILE}"
        try:
            return parse_state(self._git.read(commit, export) or b"", export)
        except DamagedState:
            return None

    def uncommitted_plan_files(self) -> list[str]:
        """Return the plan's files that differ from the branch."""
        return [change.path for change in self._git.changes("HEAD", self._with_plan("HEAD"))]

    def _with_plan(self, tree: str) -> str:
        """Return `tree`, with those of the plan's files that belong in git as they are on disk."""
        plan_sync = self._plan_sync
        folder = plan_sync.change.folder
        all_files = plan_sync.files()
        files = set(all_files) - plan_sync.local_files(all_files)
        # A task file that was removed is in no listing of the disk.
        committed = self._git.listing(tree, folder) if folder != "." else {}
        removed = [path for path in committed.keys() - files if not (self._git.root / path).exists()]
        return plan_sync.with_files(tree, [*files, *removed])

    def _message(self, kind: str, title: str, body: str = "", tasks: Sequence[str] = (), run: int = 0) -> str:
        state = self._plan_sync.store.read()
        ours = trailers(state.change, tasks, run)
        text = compose(self._config.commit.template, state, kind=kind, title=title, body=body, task=", ".join(tasks))
        return self._committer.message(text, ours)

    @property
    def _committer(self) -> Committer:
        if self._git.root not in self._committers:
            hooks = Hooks(self._git, self._runner, self._config.check_timeout)
            self._committers[self._git.root] = Committer(self._git, hooks)
        return self._committers[self._git.root]

    def _move_branch(self, parent: str, commit: str) -> None:
        self._git("update-ref", "-m", "epcv: commit", f"refs/heads/{self._plan_sync.change.branch}", commit, parent)

    def _conclude(self, parent: str, commit: str) -> None:
        """Do what follows a commit: update the index, run the post-commit hook, and tell the host."""
        self._git.stage(self._git.changes(parent, commit))
        if self._committer.hooks.has("post-commit"):
            self._committer.hooks.run("post-commit")
        for action in self.after_commit:
            action()


def _complete(state: State, tasks: Sequence[Task], run: int) -> None:
    for task in tasks:
        state.tasks[task.id].run = run
        complete(state, task.id, inspect=task.action != "terminal")
    block_dependants(state)
    state.generation += 1

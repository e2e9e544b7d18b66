"""Making commits on the change's branch: a task's, and those that hold only the plan's files."""

import contextlib
import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from epcv.change.history import TaskCommit
from epcv.change.plan import Task
from epcv.change.state import State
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
        """Commit `tree`, which has passed, with the plan marked. The last of `tasks` names the commit."""
        plan_sync, ids, last = self._plan_sync, [task.id for task in tasks], tasks[-1]
        with plan_sync.lock:
            plan_sync.require_on_branch()
            if self._git.commit_id("HEAD") != home.head:
                raise Stopped(f"{plan_sync.change.branch} was moved during the run. Task {last.id} keeps its work.")
            state, on_disk = plan_sync.store.read(), home.snapshots.tree
            run = max(state.tasks[task_id].run for task_id in ids)
            message = self._message(last.commit_type, last.title, summary, ids, run)

            def finish(state: State) -> None:
                for task in tasks:
                    state.tasks[task.id].run = run
                    complete(state, task.id, inspect=task.action != "terminal")
                block_dependants(state)
                state.generation += 1

            ahead = state.fork(ids)
            finish(ahead)
            try:
                plan_sync.mark(ahead)
                plan_sync.export(ahead)
                whole = self._with_plan(tree)
                commit = self._committer.commit(whole, [home.head], message)
                if on_disk != tree:
                    home.receive(tree)
                self._move_branch(home.head, commit)
            except Exception:
                with contextlib.suppress(Exception):
                    if home.snapshots.tree != on_disk:
                        home.restore(on_disk, f"Undid edits in {home.root}", known=tree)
                with contextlib.suppress(Exception):
                    plan_sync.mark()
                    plan_sync.export(plan_sync.store.read())
                raise
            plan_sync.commits |= dict.fromkeys(ids, TaskCommit(commit, run))
            with plan_sync.store.update() as state:
                logged = len(state.log)
                finish(state)
                # The very entries that PROGRESS.md has been given, with their times.
                state.log[logged:] = ahead.log[-len(ids) :]
                for task_id, marked in ahead.tasks.items():
                    if (record := state.tasks[task_id]) is not marked:
                        record.marked, record.exported = marked.marked, marked.exported
            parent = home.head
            home.advance(commit, whole)
            self._conclude(parent, commit)
        return commit

    def checkpoint(self, title: str, *, even_if_unchanged: bool = False) -> str | None:
        """Commit the plan's files, if they differ from the branch. No task may be under way."""
        plan_sync = self._plan_sync
        with plan_sync.lock:
            if not self._git.is_on(plan_sync.change.branch):
                return None
            if plan_sync.sync():
                plan_sync.mark()
            tip, export = self._git("rev-parse", "HEAD"), f"{plan_sync.change.folder}/{STATE_FILE}"
            state, committed = plan_sync.store.read(), None
            with contextlib.suppress(DamagedState):
                committed = parse_state(self._git.read(tip, export) or b"", export)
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

    def uncommitted_plan_files(self) -> list[str]:
        return [change.path for change in self._git.changes("HEAD", self._with_plan("HEAD"))]

    def _with_plan(self, tree: str) -> str:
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
        self._git.stage(self._git.changes(parent, commit))
        if self._committer.hooks.has("post-commit"):
            self._committer.hooks.run("post-commit")
        for action in self.after_commit:
            action()

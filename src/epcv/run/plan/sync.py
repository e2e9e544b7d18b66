"""Keeping the store, the plan's files and the branch's commits in step."""

import contextlib
import os
import shlex
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from epcv.change.history import TaskCommit, task_commits
from epcv.change.plan import Plan, PlanStatus
from epcv.change.reconcile import reconcile
from epcv.change.report import REPORT_FILE
from epcv.change.state import State
from epcv.change.status import Status
from epcv.change.store import STATE_FILE, is_state
from epcv.config.model import Config
from epcv.errors import PlanError, Stopped
from epcv.formats.base import Mark
from epcv.formats.progress import write_progress
from epcv.formats.registry import mark_plan
from epcv.run.lookup.locate import Change
from epcv.run.lookup.status import plan_at
from epcv.run.plan.local_plan import local_files
from epcv.run.plan.removals import drop_removed, note_texts, with_running
from epcv.run.plan.stashing import stash_work_of_removed, stash_work_set_aside
from epcv.run.verification.record import find_verification
from epcv.text import one_line, some
from epcv.workspace.file_entries import FileEntries
from epcv.workspace.git.blobs import has_bytes_of
from epcv.workspace.git.commands import Git
from epcv.workspace.workspace import PAUSE_FILE, Workspace
from epcv.workspace.writer import Writer

# Like hidden files, these stay a person's own.
_NOT_THE_PLANS = (PAUSE_FILE, ".swp", "~", ".env", ".key", ".pem")


class PlanSync:
    def __init__(
        self,
        change: Change,
        root: Path,
        warn: Callable[[str], None],
        config: Config | None = None,
        plan: Plan | None = None,
    ) -> None:
        self._config = config
        self.change, self.store = change, change.store
        self.git = Git(root)
        """The working tree that has the plan's files."""
        self.entered = False
        """It has been put on the change's branch. From then on, another branch's copy of the plan says nothing."""
        self.lock = threading.RLock()
        self.commits: dict[str, TaskCommit] = {}
        self.trust_statuses = True
        """False while agents run beside us, any of which could have edited the plan."""
        self.plan_if_any = plan
        self._warn = warn
        self._entries = FileEntries(self.store.folder / "index-plan")
        self._stasher: tuple[Git, Workspace] | None = None
        self._listed_for: object = None
        self._listing: tuple[set[str], list[str]] | None = None
        self._local_for: object = None
        self._local: frozenset[str] = frozenset()
        self._ignored_folders: dict[str, bool] = {}

    @property
    def writer(self) -> Writer:
        return Writer(self.git, self.change.name, self._warn)

    @property
    def folder(self) -> Path:
        return self.git.root / self.change.folder

    @property
    def plan(self) -> Plan:
        """As it read at the last `sync`."""
        if not (plan := self.plan_if_any or self.sync()):
            raise PlanError(f"{self.change.name} has no tasks. Plan it with: epcv plan {self.change.name}")
        return plan

    def enter(self, git: Git) -> None:
        """Go on from the plan's files in this working tree, which has just been put on the change's branch."""
        self.git = git
        self.entered = True
        self.read_commits()
        self.sync()

    @contextlib.contextmanager
    def while_coding(self, jobs: int) -> Iterator[None]:
        """Distrust edits to the statuses while several jobs run, since any of their agents could have made them."""
        self.trust_statuses = jobs == 1
        try:
            yield
        finally:
            self.trust_statuses = True

    def read_commits(self) -> None:
        tip = self.change.tip() or "HEAD"
        state = self.store.read()
        self.commits = task_commits(self.git, self.change.name, tip, state.first_base or state.base)

    def off_branch(self) -> bool:
        return self.entered and not self.git.is_on(self.change.branch)

    def require_on_branch(self) -> None:
        if self.off_branch():
            raise Stopped(f"{self.git.root} was taken off {self.change.branch} during the run. No work is lost.")

    def sync(self) -> Plan | None:
        """Read the plan again, and take in what a person has changed."""
        with self.lock:
            if self.off_branch():
                return self.plan_if_any
            earlier, self.plan_if_any = self.plan_if_any, plan_at(self.git.root / self.change.plan)
            state = self.store.read()
            if self.plan_if_any and self.trust_statuses and drop_removed(self.plan_if_any, state):
                self.plan_if_any = plan_at(self.git.root / self.change.plan)
            if earlier and self.plan_if_any and not self.trust_statuses:
                self.plan_if_any = with_running(self.plan_if_any, earlier, state)
            if self.plan_if_any:
                with self.store.update() as state:
                    stash_work_of_removed(self._workspace(), self.plan_if_any, state)
                    ignored = reconcile(state, self.plan_if_any, self.commits, trust_statuses=self.trust_statuses)
                    stash_work_set_aside(self._workspace(), self.plan_if_any, state)
                    note_texts(self.plan_if_any, state)
                    state.title = state.title or self.plan_if_any.title
                if ignored:
                    self._warn(f"Set aside edits to the status of {some(ignored)}, made while agents were running.")
            return self.plan_if_any

    def _workspace(self) -> Workspace:
        """For its stash alone."""
        if not self._stasher or self._stasher[0] is not self.git:
            self._stasher = (self.git, Workspace(self.git.root, self.change.name, tell=self._warn))
        return self._stasher[1]

    def mark(self, ahead: State | None = None) -> None:
        """Write the statuses into the plan; those of `ahead`, if given, are about to be committed."""
        with self.lock:
            self.require_on_branch()
            records = (ahead or self.store.read()).tasks
            due = [i for i, r in records.items() if r.exported is None or r.marked != r.status]
            with self.store.update(only=due) as state:
                shown = ahead or state
                # Should we be killed now, what the plan says of these is not a person's word.
                for task_id in due:
                    state.tasks[task_id].exported = None
                marks = {
                    i: Mark(r.status, one_line(r.reason or "; ".join(r.warnings)), r.ended)
                    for i in due
                    if (r := shown.tasks[i])
                }
            self.folder.mkdir(parents=True, exist_ok=True)
            read_back = write_progress(self.folder, self.plan, shown, marks, self._write_progress)
            if not marks:
                return
            read_back |= mark_plan(self.plan, {i: mark for i, mark in marks.items() if i not in read_back})
            if ahead:
                _note_marks(ahead, marks, read_back)
            else:
                with self.store.update(only=marks) as state:
                    _note_marks(state, marks, read_back)

    def _write_progress(self, file: Path, text: str) -> None:
        self.write(file.name, text)

    def export(self, state: State) -> None:
        self.writer.write(self.change.path_of(STATE_FILE), self.store.as_json(state) + b"\n", replaces=is_state)

    def write(self, name: str, text: str) -> None:
        self.writer.write(self.change.path_of(name), text.encode(errors="replace"))

    def save_files(self) -> str:
        """Keep the plan's files under refs/epcv/, and return that ref."""
        tree = self.files_tree()
        ref = f"refs/epcv/{self.change.name}/drafts/{tree[:10]}"
        self.git.point(ref, self.git.keep(tree, "An earlier draft"))
        return ref

    @contextlib.contextmanager
    def redrafting(self) -> Iterator[None]:
        """Save the plan's files before a new draft is written over them, and name those that it replaces."""
        ref = self.save_files()
        yield
        changes = self.git.changes(ref, self.files_tree())
        replaced = [change.path for change in changes if not change.added and change.path not in self.change.exports]
        if replaced:
            command = shlex.join(["git", "restore", f"--source={ref}", "--", *replaced])
            self._warn(f"The earlier draft is saved. To get it back: {command}")

    def with_files(self, tree: str, paths: list[str]) -> str:
        """`tree`, with these files of the plan as they are on disk."""
        with self.lock:
            found = self.git.graft(tree, self._entries.of(self.git, paths))
        # Git may convert the line ends of a file that nobody has edited.
        unedited = {
            change.path: (change.old_mode, change.old_blob)
            for change in self.git.changes(tree, found)
            if change.old_mode == change.new_mode
            and change.path not in self.change.exports
            and has_bytes_of(self.git.root / change.path, change.old_blob)
        }
        return self.git.graft(found, unedited)

    def local_files(self, files: list[str]) -> frozenset[str]:
        """Return those of the plan's files that stay out of git."""
        state = self.store.read()
        asked = (self.git.root, state.pooled, files)
        if asked != self._local_for:
            self._local = local_files(self.change, state, self.git, files)
            self._local_for = asked
        return self._local

    def status(self) -> Status:
        state = self.store.read()
        plan = self.plan_if_any
        verification = find_verification(self.change, state, plan, self._config) if plan else None
        return Status(state, self.commits, has_branch=bool(state.base), verification=verification)

    def files(self) -> list[str]:
        """The plan's own files, from the root: the change folder, less what tasks are to write there."""
        folder, root = self.change.folder, f"{self.git.root}{os.sep}"
        named, deleted = self._named_and_deleted()
        found = {self.change.path_of(REPORT_FILE), *deleted}
        for top, folders, names in os.walk(self.folder) if folder != "." else ():
            inside = f"{top}/".removeprefix(root)
            folders[:] = [name for name in folders if name[0] != "." and not self._is_ignored(f"{inside}{name}/")]
            found.update(inside + name for name in names if name[0] != "." and not name.endswith(_NOT_THE_PLANS))
        listed = self.plan_if_any.task_files if self.plan_if_any else frozenset()
        return sorted((found - listed) | self.change.exports | named)

    def _is_ignored(self, folder: str) -> bool:
        if folder not in self._ignored_folders:
            self._ignored_folders[folder] = bool(self.git.ignoring([folder]))
        return self._ignored_folders[folder]

    def files_tree(self) -> str:
        """The plan's files as they are on disk, whoever has added or deleted one."""
        with self.lock:
            self._listing = None
            return self.with_files(self.git.empty_tree, self.files())

    def _named_and_deleted(self) -> tuple[set[str], list[str]]:
        """The files that the plan is read from, and committed files of the change folder that are not on disk."""
        root, files, folder = self.git.root, self.plan_if_any.files if self.plan_if_any else (), self.change.folder
        if not self._listing or self._listed_for != (root, files):
            named = {file.relative_to(root).as_posix() for file in files if file.is_relative_to(root)}
            committed = self.git.files("HEAD", folder) if folder != "." and self.git.commit_id("HEAD") else ()
            deleted = [path for path in committed if not (root / path).exists()]
            self._listed_for, self._listing = (root, files), (named, deleted)
        return self._listing

    def paused_by(self) -> Path | None:
        places = (root / self.change.folder / PAUSE_FILE for root in (self.change.git.root, self.git.root))
        return next((path for path in places if path.exists()), None)


def _note_marks(state: State, marks: dict[str, Mark], read_back: dict[str, PlanStatus]) -> None:
    for task_id, mark in marks.items():
        state.tasks[task_id].marked, state.tasks[task_id].exported = mark.status, read_back.get(task_id)

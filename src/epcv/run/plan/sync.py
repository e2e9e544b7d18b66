"""Keeping the store, the plan's files and the branch's commits in step."""

import contextlib
import os
import shlex
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from epcv.change.follow_ups import with_follow_ups
from epcv.change.held_work import Effects, Released, any_running, note_stash, take_in_edits
from epcv.change.history import TaskCommit, task_commits
from epcv.change.plan import Plan, PlanStatus
from epcv.change.report import REPORT_FILE
from epcv.change.state import FORMAT_VERSION, State, TaskRecord
from epcv.change.status import Status
from epcv.change.store import STATE_FILE, is_state
from epcv.change.upgrade import upgrade
from epcv.config.model import Config
from epcv.errors import PlanError, Stopped
from epcv.formats.base import Mark
from epcv.formats.progress import write_progress
from epcv.formats.registry import mark_plan
from epcv.run.lookup.locate import Change
from epcv.run.lookup.status import plan_at
from epcv.run.plan.local_plan import local_files
from epcv.run.plan.removals import drop_removed, with_running
from epcv.run.plan.stashing import stash_released
from epcv.run.verification.record import find_verification
from epcv.text import one_line, some
from epcv.workspace.file_entries import FileEntries
from epcv.workspace.git.blobs import has_bytes_of
from epcv.workspace.git.commands import Git
from epcv.workspace.workspace import PAUSE_FILE, Workspace
from epcv.workspace.writer import Writer

# Like hidden files, these stay a person's own.
_NOT_THE_PLANS = (PAUSE_FILE, ".swp", "~", ".env", ".key", ".pem")


class _StashFirst(Exception):
    """Abandons an update of the store that would let go of work which is not yet stashed."""

    def __init__(self, released: list[Released], later: bool) -> None:
        super().__init__()
        self.released = released
        self.later = later


class PlanSync:
    """Reads a person's edits from the plan's files into the store, and writes the store's statuses back."""

    def __init__(
        self,
        change: Change,
        root: Path,
        warn: Callable[[str], None],
        config: Config | None = None,
        plan: Plan | None = None,
    ) -> None:
        self.change = change
        self.store = change.store
        self.git = Git(root)
        """The working tree that has the plan's files."""
        self.entered = False
        """Whether that working tree has been put on the change's branch. After that, no other branch's plan is read."""
        self.lock = threading.RLock()
        self.commits: dict[str, TaskCommit] = {}
        self.trust_statuses = True
        """False while agents run side by side, any of which could have edited the plan."""
        self.plan_if_any = plan
        self._config = config
        self._warn = warn
        self._entries = FileEntries(self.store.folder / "index-plan")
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
        """The plan as it read at the last `sync`."""
        plan = self.plan_if_any or self.sync()
        if not plan:
            raise PlanError(f"{self.change.name} has no tasks. Plan it with: epcv plan {self.change.name}")
        return plan

    def status(self) -> Status:
        state = self.store.read()
        verification = None
        if self.plan_if_any:
            verification = find_verification(self.change, state, self.plan_if_any, self._config)
        return Status(state, self.commits, has_branch=bool(state.base), verification=verification)

    def paused_by(self) -> Path | None:
        """Return the pause file, if a person has made one in the main checkout or in the home."""
        for root in (self.change.git.root, self.git.root):
            file = root / self.change.folder / PAUSE_FILE
            if file.exists():
                return file
        return None

    # The branch

    def enter(self, git: Git) -> None:
        """Go on from the plan's files in this working tree, which has just been put on the change's branch."""
        self.git = git
        self.entered = True
        self.read_commits()
        self.sync()

    def read_commits(self) -> None:
        """Find each task's commit on the branch."""
        tip = self.change.tip() or "HEAD"
        state = self.store.read()
        self.commits = task_commits(self.git, self.change.name, tip, state.first_base or state.base, state.renaming)

    def off_branch(self) -> bool:
        """Return whether somebody has taken the working tree off the change's branch."""
        return self.entered and not self.git.is_on(self.change.branch)

    def require_on_branch(self) -> None:
        if self.off_branch():
            raise Stopped(f"{self.git.root} was taken off {self.change.branch} during the run. No work is lost.")

    # From the plan to the store

    @contextlib.contextmanager
    def while_coding(self, jobs: int) -> Iterator[None]:
        """Distrust edits to the statuses while several jobs run, since any of their agents could have made them."""
        self.trust_statuses = jobs == 1
        try:
            yield
        finally:
            self.trust_statuses = True

    def sync(self) -> Plan | None:
        """Read the plan again, and take in what a person has changed. Return None if there is no plan yet."""
        with self.lock:
            if self.off_branch():
                return self.plan_if_any
            plan = self._read_plan()
            self.plan_if_any = plan
            if not plan:
                return None
            distrusted = self._take_in(plan).distrusted
            if distrusted:
                self._warn(f"Set aside edits to the status of {some(distrusted)}, made while agents were running.")
            return plan

    def _read_plan(self) -> Plan | None:
        path = self.git.root / self.change.plan
        plan = plan_at(path)
        if not plan:
            return None
        if self.store.read().version < FORMAT_VERSION:
            with self.store.update() as state:
                upgrade(state, plan)
            self.read_commits()
        state = self.store.read()
        if self.trust_statuses and drop_removed(plan, state):
            plan = plan_at(path)
        if not plan:
            return None
        plan = with_follow_ups(plan, state)
        if not self.trust_statuses and self.plan_if_any:
            return with_running(plan, self.plan_if_any, state)
        return plan

    def _take_in(self, plan: Plan) -> Effects:
        """Apply the plan's edits to the store.

        Work is stashed before the store forgets it, so that a kill loses nothing; and outside the store's lock, because
        git is slow. So an update that releases work is abandoned, and made again once that work is stashed.
        """
        stashes: dict[tuple[str, str], str | None] = {}
        while True:
            try:
                with self.store.update() as state:
                    effects = take_in_edits(state, plan, self.commits, trust_statuses=self.trust_statuses)
                    unstashed = [item for item in effects.released if _key(item) not in stashes]
                    if unstashed:
                        raise _StashFirst(unstashed, later=any_running(state))
                    for item in effects.released:
                        note_stash(state, item, stashes[_key(item)])
                return effects
            except _StashFirst as due:
                workspace = Workspace(self.git.root, self.change.name, tell=self._warn)
                for item in due.released:
                    stashes[_key(item)] = stash_released(workspace, item, later=due.later)

    # From the store to the plan

    def mark(self, ahead: State | None = None) -> None:
        """Write the statuses into the plan: the store's, or those of a state `ahead` that is about to be committed."""
        with self.lock:
            self.require_on_branch()
            records = (ahead or self.store.read()).tasks
            follow_ups = self.store.read().follow_ups
            due = [task_id for task_id, record in records.items() if _needs_mark(record) and task_id not in follow_ups]
            plan = self.plan.as_written()
            with self.store.update(only=due) as state:
                shown = ahead or state
                # After a kill from here on, what the plan says of these tasks is not a person's edit.
                for task_id in due:
                    state.tasks[task_id].exported = None
                marks = {task_id: _mark_for(shown.tasks[task_id]) for task_id in due}
            self.folder.mkdir(parents=True, exist_ok=True)
            read_back = write_progress(self.folder, plan, shown, marks, self._write_progress)
            if not marks:
                return
            unwritten = {task_id: mark for task_id, mark in marks.items() if task_id not in read_back}
            read_back |= mark_plan(plan, unwritten)
            if ahead:
                _note_marks(ahead, marks, read_back)
            else:
                with self.store.update(only=marks) as state:
                    _note_marks(state, marks, read_back)

    def export(self, state: State) -> None:
        """Write the change folder's state.json."""
        self.writer.write(self.change.path_of(STATE_FILE), self.store.as_json(state) + b"\n", replaces=is_state)

    def write(self, name: str, text: str) -> None:
        """Write a file of the change folder."""
        self.writer.write(self.change.path_of(name), text.encode(errors="replace"))

    def _write_progress(self, file: Path, text: str) -> None:
        self.write(file.name, text)

    # The plan's files

    def files(self) -> list[str]:
        """Return the plan's own files, from the root: the change folder, less what tasks are to write there."""
        named, deleted = self._named_and_deleted()
        found = {self.change.path_of(REPORT_FILE), *deleted, *self._in_folder()}
        if self.plan_if_any:
            found -= self.plan_if_any.task_files
        return sorted(found | self.change.exports | named)

    def local_files(self, files: list[str]) -> frozenset[str]:
        """Return those of the plan's files that stay out of git."""
        state = self.store.read()
        asked = (self.git.root, state.pooled, files)
        if asked != self._local_for:
            self._local = local_files(self.change, state, self.git, files)
            self._local_for = asked
        return self._local

    def files_tree(self) -> str:
        """Return a tree of the plan's files as they are on disk, whoever has added or deleted one."""
        with self.lock:
            self._listing = None
            return self.with_files(self.git.empty_tree, self.files())

    def with_files(self, tree: str, paths: list[str]) -> str:
        """Return `tree`, with these files of the plan as they are on disk."""
        with self.lock:
            found = self.git.graft(tree, self._entries.of(self.git, paths))
        # Git may convert the line ends of a file that nobody has edited.
        unedited = {}
        for change in self.git.changes(tree, found):
            if change.old_mode != change.new_mode or change.path in self.change.exports:
                continue
            if has_bytes_of(self.git.root / change.path, change.old_blob):
                unedited[change.path] = (change.old_mode, change.old_blob)
        return self.git.graft(found, unedited)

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

    def _in_folder(self) -> list[str]:
        """Return the files that are in the change folder now. A plan at the root has no folder of its own."""
        if self.change.folder == ".":
            return []
        root = f"{self.git.root}{os.sep}"
        found: list[str] = []
        for top, folders, names in os.walk(self.folder):
            inside = f"{top}/".removeprefix(root)
            folders[:] = [name for name in folders if name[0] != "." and not self._is_ignored(f"{inside}{name}/")]
            found += [inside + name for name in names if name[0] != "." and not name.endswith(_NOT_THE_PLANS)]
        return found

    def _is_ignored(self, folder: str) -> bool:
        if folder not in self._ignored_folders:
            self._ignored_folders[folder] = bool(self.git.ignoring([folder]))
        return self._ignored_folders[folder]

    def _named_and_deleted(self) -> tuple[set[str], list[str]]:
        """Return the files that the plan is read from, and the change folder's committed files that are not on disk."""
        root = self.git.root
        files = self.plan_if_any.files if self.plan_if_any else ()
        if self._listing and self._listed_for == (root, files):
            return self._listing
        named = {file.relative_to(root).as_posix() for file in files if file.is_relative_to(root)}
        deleted = []
        if self.change.folder != "." and self.git.commit_id("HEAD"):
            deleted = [path for path in self.git.files("HEAD", self.change.folder) if not (root / path).exists()]
        self._listed_for = (root, files)
        self._listing = (named, deleted)
        return self._listing


def _key(released: Released) -> tuple[str, str]:
    return released.task_id, f"{released.work.commit} {released.why.name}"


def _needs_mark(record: TaskRecord) -> bool:
    return record.exported is None or record.marked != record.status


def _mark_for(record: TaskRecord) -> Mark:
    return Mark(record.status, one_line(record.reason or "; ".join(record.warnings)), record.ended)


def _note_marks(state: State, marks: dict[str, Mark], read_back: dict[str, PlanStatus]) -> None:
    for task_id, mark in marks.items():
        state.tasks[task_id].marked = mark.status
        state.tasks[task_id].exported = read_back.get(task_id)

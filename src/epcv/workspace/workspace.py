"""A working tree that epcv works in, handled as git trees. Whatever is undone here is saved first."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterable, Set
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path, PurePosixPath

from epcv.text import some
from epcv.workspace.excluded import CHANGES, PAUSE_FILE, ExcludedPaths, changes_folder
from epcv.workspace.git.commands import FileChange, Git
from epcv.workspace.git.objects import SUBMODULE
from epcv.workspace.kept import Signature, signature
from epcv.workspace.process.open_files import being_written
from epcv.workspace.saved import Saved, SavedWork
from epcv.workspace.snapshots import Snapshots
from epcv.workspace.writer import Writer

PRIVATE_FOLDER = "epcv/.checkout"
"""In git's directory for a working tree: epcv's lock, notes and indexes for that tree."""


__all__ = ["CHANGES", "PAUSE_FILE", "ExcludedPaths", "Saved", "Workspace", "changes_folder"]

# The settings that decide what git sees of a file, with git's defaults.
_FILE_SETTINGS = {
    "core.fileMode": "true",
    "core.symlinks": "true",
    "core.ignoreCase": "false",
    "core.autocrlf": "false",
}
# Removing an ignore rule may show another, whose removal shows more files.
_MOST_RESTORE_PASSES = 5


class Workspace:
    """One working tree, with the commit that its work stands on and the files that are not part of that work."""

    def __init__(
        self,
        root: Path,
        change: str,
        *,
        tell: Callable[[str], None] = lambda _: None,
        is_persons: bool = True,
        for_a_job: bool = False,
        excluded: ExcludedPaths | None = None,
    ) -> None:
        self.root = root.resolve()
        self.change = change
        self.tell = tell
        """Gives the person a notice."""
        self.is_persons = is_persons
        """A person's checkout, where they and their programs may be writing too. False for a worktree of epcv's."""
        self.for_a_job = for_a_job
        """One of several worktrees, which takes whichever task is next."""
        self.head = ""
        """The commit that the work stands on."""
        self.head_tree = ""
        self.excluded = excluded or ExcludedPaths()

        self.git = Git(self.root)
        self.private = self.git.directory / PRIVATE_FOLDER
        """The folder for this working tree's private index, copies and notes."""
        self.writer = Writer(self.git, change, tell)
        self.snapshots = Snapshots(self.git, self.private / "index", self.omits, self.writer, self._spare_users_files)
        self._saved_work = SavedWork(self.git, change)
        self._changes_folder = changes_folder(self.root)
        self._code_ids: dict[str, str] = {}
        self._already_named: set[str] = set()
        self._noted_files: dict[Path, Signature] = {}

    # Beginning and ending

    def claim(
        self, plan_files: Iterable[str] = (), *, private_files: Iterable[str] = (), folder: str = ""
    ) -> list[str]:
        """Take what is untracked now to be the user's. Return the tracked files that have uncommitted edits."""
        overlooked = self.stand_on(self.git("rev-parse", "HEAD"))
        known_folders = {folder, *self.git.listing(self.head, self._changes_folder)}
        self.excluded = ExcludedPaths(since=time.time(), folder=folder, known_folders=known_folders)
        self.set_plan_files(plan_files)

        edited, untracked = self.snapshots.differences()
        staged = self.git.paths("diff-index", "--cached", "--name-only", "-z", "--ignore-submodules=dirty", "HEAD")
        users = set(private_files)
        users |= set(untracked) - set(staged)
        users |= set(overlooked) & set(edited)
        self.excluded.users = {path for path in users if not self.omits(path)}
        dirty = sorted(path for path in {*edited, *staged} if not self.omits(path))

        self.excluded.ignored = set(self.ignored())
        if self.is_persons:
            self.excluded.being_written = being_written(self.root, self.excluded.users.intersection(untracked))
        self._noted_files.clear()
        self.note_users_files(self.root / path for path in self.excluded.users)
        self._note_submodules()
        return dirty

    def stand_on(self, commit: str) -> list[str]:
        """Start afresh from `commit`, touching no file. Return the files that git is told to overlook."""
        self.private.mkdir(parents=True, exist_ok=True)
        self._pin_settings()
        self.head_tree = self.git.tree_id(commit)
        self.head = commit
        return self.snapshots.seed(self.head_tree)

    def discard_private_files(self) -> None:
        """Remove the scratch indexes, and the copies of the user's files."""
        for index in self.private.glob("index-*"):
            index.unlink(missing_ok=True)
        shutil.rmtree(self.private / "kept", ignore_errors=True)

    def _pin_settings(self) -> None:
        """Go by the user's settings as they are now, so that changing one later hides nothing."""
        settings = self.git.settings
        for name, default in _FILE_SETTINGS.items():
            if name not in settings:
                settings[name] = self.git.setting(name) or default
        if "core.excludesFile" not in settings:
            settings["core.excludesFile"] = str(self._copy_global_ignores())

    def _copy_global_ignores(self) -> Path:
        config_home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        source = self.root / (self.git.setting("core.excludesFile", "--path") or config_home / "git" / "ignore")
        copy = self.private / "ignore"
        copy.write_bytes(source.read_bytes() if os.path.isfile(source) else b"")
        return copy

    # Whose each file is

    def omits(self, path: str) -> bool:
        """Whether snapshots leave this path alone."""
        return self.excluded.covers(path, self.root, self._changes_folder)

    def holds(self, path: str) -> bool:
        return (self.root / path).exists()

    def set_plan_files(self, paths: Iterable[str]) -> None:
        """Leave these files out of snapshots, in place of the plan's earlier files."""
        plan = frozenset(paths)
        if plan != self.excluded.plan:
            self.excluded.plan = plan
            self._code_ids.clear()
            self.snapshots.stop_watching(plan)

    def ignored(self) -> list[str]:
        """Return what git ignores here now. A wholly ignored folder is one entry that ends in a slash."""
        entries = self.snapshots.listed("--others", "--ignored", "--exclude-standard", "--directory")
        ignored = []
        for entry, following in zip_longest(entries, entries[1:], fillvalue=""):
            # A folder that merely holds nothing but ignored files is listed too, followed by those files.
            if not (entry.endswith("/") and following.startswith(entry)):
                ignored.append(entry)
        return ignored

    def submodules(self) -> list[str]:
        """Return the paths of the submodules in the last snapshot, whether or not they are checked out."""
        if not (self.root / ".gitmodules").is_file():
            return []
        rows = self.snapshots.listed("--stage")
        return [row.split("\t", 1)[1] for row in rows if row.startswith(SUBMODULE)]

    def note_users_files(self, files: Iterable[Path]) -> None:
        """Remember these files as they are now, so that they stay the user's if they are renamed."""
        if not self.is_persons:
            return
        for file in files:
            found = signature(file)
            if found and found != self._noted_files.get(file):
                self._noted_files[file] = found
                self.excluded.note_file(file, found)

    def count_as_work(self, paths: Set[str]) -> None:
        """Take these untracked files to be a task's work, and no longer the user's."""
        self.excluded.users -= paths
        for path in paths:
            if found := signature(self.root / path):
                self.excluded.inodes.pop(found.inode, None)

    def _note_submodules(self) -> None:
        for name in self.submodules():
            if (self.root / name / ".git").exists():
                self.excluded.submodules.add(name)
                self._note_edits_in(name)

    def _note_edits_in(self, submodule: str) -> None:
        for row in Git(self.root / submodule).paths("status", "--porcelain", "-z", "--no-renames", "-uall"):
            path = f"{submodule}/{row[3:]}"
            self.excluded.in_submodules.add(path)
            place = self.root / path
            if not place.is_symlink() and (place / ".git").exists():
                self._note_edits_in(path.rstrip("/"))

    def _spare_users_files(self, new: list[str]) -> None:
        """Count a new file as the user's if a program is writing it, or if it is a file of theirs that was renamed.

        Agents and checks have ended by now, so the program is not one of them.
        """
        if not self.is_persons:
            return
        written = being_written(self.root, new)
        if written:
            self.excluded.users |= written
            self.excluded.being_written |= written
            self.tell(f"Another program is writing {some(sorted(written))}, which is left alone and not committed.")
        renamed = self.excluded.renamed_files(self.root, set(new) - written)
        if renamed:
            self.excluded.users |= renamed
            self.tell(f"An untracked file of yours was renamed to {some(sorted(renamed))}. It is not committed.")

    # Between the disk and trees

    def snapshot(self) -> str:
        """Return the tree of the code on disk. The plan's files are as in `head`, and the user's are left out."""
        return self.snapshots.take()

    def with_hidden(self, tree: str) -> str:
        """Return `tree`, which is on disk, with the files that only its own ignore rules keep out of it."""
        rules = _ignore_files(self.git.changes(self.head_tree, tree))
        if not rules:
            return tree
        self.snapshots.put(self.git.graft(tree, {rule.path: rule.old_entry for rule in rules}))
        whole = self.git.graft(self.snapshot(), {rule.path: rule.entry for rule in rules})
        self.snapshots.put(whole)
        return whole

    def code_id(self, tree: str) -> str:
        """Return an id that is the same for trees that differ only in the plan's own files."""
        if tree not in self._code_ids:
            self._code_ids[tree] = _hash_without(self.git, tree, self.excluded.plan)
        return self._code_ids[tree]

    def restore(self, tree: str, why: str = "", *, known: str | None = None) -> Saved | None:
        """Make the code on disk match `tree`. What is there is saved first, unless it is the tree `known`."""
        current = self.snapshot()
        if current == tree:
            return None
        saved = None
        if current != known:
            saved = self.save(tree, current, why)
        for _ in range(_MOST_RESTORE_PASSES):
            changed_rules = _ignore_files(self.git.changes(current, tree))
            self.snapshots.put(tree)
            if not changed_rules:
                break
            current = self.snapshot()
            if current == tree:
                break
            saved = self.save(tree, current, f"{why or 'Undone'}: files that a removed ignore rule hid") or saved
        return saved

    def receive(self, tree: str) -> None:
        """Put a task's finished work on disk. A file of the user's at one of its paths is set aside."""
        changes = self.git.changes(self.head_tree, tree)
        users = [change for change in changes if change.path not in self.excluded.plan and self.omits(change.path)]
        self.restore(self.head_tree, f"Undid edits in {self.root}")
        self.snapshots.put(tree)
        # Left in place, the user's file would be checked instead of the commit's.
        self.snapshots.put_omitted(users)
        for change in users:
            self.excluded.users.discard(change.path)
            self.excluded.ignored.discard(change.path)

    def apply(self, work: str, *, prefer_work: bool = False, look: bool = True) -> list[str]:
        """Put a held or stashed commit's changes on disk. Return the files left with conflict markers.

        Unless it is to `look`, the disk is taken to match the last snapshot.
        """
        if look:
            self.snapshot()
        current = self.snapshots.tree
        base = f"{work}^"
        ours = {change.path for change in self.git.changes(base, current)}
        theirs = self.git.changes(base, work)
        entries = {change.path: change.entry for change in theirs if not self.omits(change.path)}
        in_the_way = [change.path for change in theirs if change.path in self.excluded.users]
        if in_the_way:
            self.tell(
                f"A task has work in {some(in_the_way)}, where you now have an untracked file. No task may write "
                f"there until you commit or move it. That work is kept as {self.keep_commit(work)}"
            )
        if not _overlap(ours, entries.keys()):
            self.snapshots.put(self.git.graft(current, entries))
            return []
        base_tree = self.git.tree_id(base)
        return self.snapshots.merge(base_tree, self.git.graft(base_tree, entries), prefer_theirs=prefer_work)

    def remove_nested_repositories(self) -> None:
        """Set aside the repositories that an agent has made. Left here, they would fail the next task."""
        _, untracked = self.snapshots.differences()
        for path in untracked:
            if path.endswith("/") and not self.omits(path):
                self.writer.set_aside(path, "a git repository of its own, and so in no stash")

    # Moving to another commit

    def move_to(self, commit: str, *, known: str | None = None) -> None:
        """Put a detached worktree on `commit`, plan files and all. Anything but the tree `known` is saved first."""
        # Going by way of the old head would drop the work's ignore rules, and with them what it has installed.
        if commit == self.head or self.snapshot() not in (known, self.head_tree):
            self.restore(self.head_tree, "Left in a worktree", known=known)
        if commit == self.head:
            return
        tree = self.git.tree_id(commit)
        self.snapshots.put(tree, omitted_too=True)
        self.git("update-ref", "--no-deref", "HEAD", commit)
        self.head = commit
        self.head_tree = tree
        self.reset_index()

    def advance(self, commit: str, tree: str) -> None:
        """Follow the branch to a commit whose code is on disk already."""
        self.snapshots.put(tree)
        self.head = commit
        self.head_tree = tree

    def reset_index(self) -> None:
        """Make the user's index match `head`, keeping its file times and flags."""
        self.git.on_index("read-tree", "--reset", "-i", self.head)

    # Saving work

    def save(self, before: str, after: str, why: str = "") -> Saved | None:
        """Save the difference between two trees under refs/epcv/. Say so, given a `why` or in a person's checkout."""
        saved = self._saved_work.keep_edits(before, after, why or "Left behind by a check", self.head)
        if not saved:
            return None
        if why:
            self.tell(f"{why}: {saved}")
        elif self.is_persons:
            self._tell_once(saved)
        return saved

    def hold(self, tree: str, name: str) -> str:
        """Return a commit of `tree` on `head`, which is kept as refs/epcv/<change>/<name>."""
        return self._saved_work.keep_tree(tree, name, self.head)

    def shelve(self, tree: str, message: str, *, parent: str | None = None, later: bool = False) -> str:
        """Put `tree`, new files included, in `git stash list`, and return the entry's hash. No file is touched.

        All worktrees share that list, and another job's agent may pop from it. `later` leaves it to `list_shelved`.
        """
        return self._saved_work.stash(tree, message, parent or self.head, later=later)

    def list_shelved(self) -> None:
        """Put in `git stash list` what was shelved for later."""
        self._saved_work.list_stashes()

    def keep_commit(self, commit: str) -> str:
        """Hold a commit under refs/epcv/, and return that ref."""
        return self.writer.keep_commit(commit)

    def place_aside(self, name: str) -> Path:
        """Return a new path, which outlives any worktree, for what no git tree can hold."""
        return self.writer.place_aside(name)

    def _tell_once(self, saved: Saved) -> None:
        """Tell the person what was removed. Checks make the same new files on every run, so those are told of once."""
        subjects = {saved.ref} if saved.touches_existing else set(saved.paths)
        if not subjects <= self._already_named:
            self._already_named |= subjects
            self.tell(f"Took out what the checks, or somebody meanwhile, wrote: {saved}")


def _ignore_files(changes: list[FileChange]) -> list[FileChange]:
    return [change for change in changes if change.path.endswith(".gitignore")]


def _overlap(ours: Set[str], theirs: Set[str]) -> bool:
    """Whether the two sides share a path, or one has a file where the other has a folder."""
    if not ours.isdisjoint(theirs):
        return True
    return not ours.isdisjoint(_folders_of(theirs)) or not theirs.isdisjoint(_folders_of(ours))


def _hash_without(git: Git, tree: str, files: frozenset[str]) -> str:
    """Hash all of a tree but these files. Only the folders on the way to them are read."""
    folders = _cached_folders_of(files)
    listing = git.listing(tree)
    for folder in folders:
        listing |= git.listing(tree, folder)
    rest = sorted((path, listing[path]) for path in listing.keys() - files - folders)
    return hashlib.sha256(os.fsencode(repr(rest))).hexdigest()[:20]


def _folders_of(files: Iterable[str]) -> frozenset[str]:
    """Return every folder that holds one of these files, at any depth, but not the root."""
    folders = set()
    for name in {os.path.dirname(file) for file in files} - {""}:
        folder = PurePosixPath(name)
        folders.add(str(folder))
        folders.update(str(parent) for parent in folder.parents[:-1])
    return frozenset(folders)


_cached_folders_of = lru_cache(maxsize=4)(_folders_of)

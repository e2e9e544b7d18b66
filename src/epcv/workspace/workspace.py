"""A working tree that epcv works in, handled as git trees. Whatever is undone here is saved first."""

import hashlib
import os
import shlex
import shutil
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PurePosixPath

from epcv.files import DRAFT_SUFFIX
from epcv.text import some
from epcv.workspace.git.commands import Git
from epcv.workspace.git.objects import SUBMODULE
from epcv.workspace.git.snapshots import Snapshots
from epcv.workspace.process.open_files import being_written
from epcv.workspace.writer import Writer

CHANGES = ".agents/changes"
PAUSE_FILE = "PAUSE.md"


def changes_folder(root: Path) -> str:
    """Return the folder that holds the change folders. A link to a place in the repository is resolved."""
    real = Path(os.path.realpath(root / CHANGES))
    if real.is_relative_to(root):
        return real.relative_to(root).as_posix()
    return CHANGES


@dataclass(frozen=True)
class Saved:
    ref: str
    commit: str
    paths: list[str]
    touches_existing: bool
    """More than new files."""

    @property
    def command(self) -> str:
        if len(self.paths) > 4:
            return f"git cherry-pick -n {self.ref}"
        return shlex.join(["git", "restore", f"--source={self.ref}", "--", *self.paths])

    def __str__(self) -> str:
        return f"{some(self.paths)}. To get it back: {self.command}"


@dataclass
class ExcludedPaths:
    """The files in a working tree that are not code under change."""

    plan: frozenset[str] = frozenset()
    """The plan's own files, whether or not they exist yet."""
    users: set[str] = field(default_factory=set)
    """The user's untracked files, and tracked ones that they keep to themselves."""
    ignored: set[str] = field(default_factory=set)
    """What was ignored when the run began; a folder ends in a slash."""
    since: float = 0
    folder: str = ""
    """The change folder."""
    known_folders: set[str] = field(default_factory=set)
    """The committed change folders. Any other is a draft that another command may be writing."""
    being_written: set[str] = field(default_factory=set)
    """The user's files that another program holds open for writing."""
    submodules: set[str] = field(default_factory=set)
    """The submodules that were checked out when the run began."""
    in_submodules: set[str] = field(default_factory=set)
    """The files in those that had uncommitted edits."""


class Workspace:
    def __init__(
        self,
        root: Path,
        change: str,
        *,
        tell: Callable[[str], None] = lambda _: None,
        is_persons: bool = True,
        for_a_job: bool = False,
    ) -> None:
        self.root = root.resolve()
        self.git = Git(self.root)
        self.change = change
        self.private = self.git.directory / "epcv" / ".checkout"
        self.excluded = ExcludedPaths()
        self.writer = Writer(self.git, change, tell)
        self.snapshots = Snapshots(self.git, self.private / "index", self.omits, self.writer, self._spare_others_files)
        self.head = ""
        """The commit that the work stands on."""
        self.head_tree = ""
        self.tell = tell
        self.for_a_job = for_a_job
        """One of several worktrees, which takes whichever task is next."""
        self.is_persons = is_persons
        """A person's checkout, where they and their programs may be writing too. False for a worktree of epcv's."""
        self._code_ids: dict[str, str] = {}
        self._named: set[str] = set()
        self._changes = changes_folder(self.root)

    def claim(
        self, plan_files: Iterable[str] = (), *, private_files: Iterable[str] = (), folder: str = ""
    ) -> list[str]:
        """Take what is untracked now to be the user's. Returns the tracked files that have uncommitted edits."""
        overlooked = set(self.stand_on(self.git("rev-parse", "HEAD")))
        known_folders = {folder, *self.git.listing(self.head, self._changes)}
        self.excluded = ExcludedPaths(since=time.time(), folder=folder, known_folders=known_folders)
        self.set_plan_files(plan_files)
        edited, untracked = self.snapshots.differences()
        staged = self.git.paths("diff-index", "--cached", "--name-only", "-z", "--ignore-submodules=dirty", "HEAD")
        users = {*private_files, *(set(untracked) - set(staged)), *(overlooked & set(edited))}
        self.excluded.users = {path for path in users if not self.omits(path)}
        dirty = sorted(path for path in {*edited, *staged} if not self.omits(path))
        self.excluded.ignored = set(self.ignored())
        if self.is_persons:
            self.excluded.being_written = being_written(self.root, self.excluded.users.intersection(untracked))
        self._note_submodules()
        return dirty

    def submodules(self) -> list[str]:
        """Return the paths of the submodules in the last snapshot, whether or not they are checked out."""
        if not (self.root / ".gitmodules").is_file():
            return []
        rows = self.snapshots.listed("--stage")
        return [row.split("\t", 1)[1] for row in rows if row.startswith(SUBMODULE)]

    def _note_submodules(self) -> None:
        for name in self.submodules():
            if (self.root / name / ".git").exists():
                rows = Git(self.root / name).paths("status", "--porcelain", "-z", "--no-renames", "-uall")
                self.excluded.submodules.add(name)
                self.excluded.in_submodules.update(f"{name}/{row[3:]}" for row in rows)

    def set_plan_files(self, paths: Iterable[str]) -> None:
        if (plan := frozenset(paths)) != self.excluded.plan:
            self.excluded.plan = plan
            self._code_ids.clear()
            self.snapshots.stop_watching(plan)

    def stand_on(self, commit: str) -> list[str]:
        """Start afresh from `commit`, touching no file. Returns the files that git is told to overlook."""
        self.private.mkdir(parents=True, exist_ok=True)
        for name in ("core.fileMode", "core.symlinks", "core.ignoreCase", "core.autocrlf"):
            # Pinned, so that changing the setting later hides nothing.
            default = "true" if name in ("core.fileMode", "core.symlinks") else "false"
            self.git.settings.setdefault(name, self.git.setting(name) or default)
        if "core.excludesFile" not in self.git.settings:
            self.git.settings["core.excludesFile"] = str(self._copy_of_global_ignores())
        self.head, self.head_tree = commit, self.git.tree_id(commit)
        return self.snapshots.seed(self.head_tree)

    def _copy_of_global_ignores(self) -> Path:
        usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git" / "ignore"
        source, copy = self.root / (self.git.setting("core.excludesFile", "--path") or usual), self.private / "ignore"
        copy.write_bytes(source.read_bytes() if os.path.isfile(source) else b"")
        return copy

    def omits(self, path: str) -> bool:
        """Whether snapshots leave this path alone."""
        known = self.excluded
        if path in known.plan or path in known.users or path in known.ignored or path.endswith(DRAFT_SUFFIX):
            return True
        if path == f"{known.folder}/{PAUSE_FILE}":
            return True
        inside = path.removeprefix(f"{self._changes}/")
        if known.folder and inside != path and "/" in inside:
            folder = f"{self._changes}/{inside.partition('/')[0]}"
            if folder not in known.known_folders and not known.folder.startswith(f"{folder}/"):
                return True
        if not any(f"{parent}/" in known.ignored for parent in PurePosixPath(path).parents):
            return False
        # Dropping an ignore rule must not turn the user's old files into a task's work.
        try:
            return (self.root / path).lstat().st_ctime < known.since
        except OSError:
            return False

    def ignored(self) -> list[str]:
        """What git ignores here now; a wholly ignored folder is one entry that ends in a slash."""
        entries = self.snapshots.listed("--others", "--ignored", "--exclude-standard", "--directory")
        # A folder that merely holds nothing but ignored files is listed too, followed by those files.
        following = [*entries[1:], ""]
        return [e for e, after in zip(entries, following, strict=False) if not (e[-1] == "/" and after.startswith(e))]

    def snapshot(self) -> str:
        """The tree of the code as it is on disk. The plan's files are as in `head`, and the user's are left out."""
        return self.snapshots.take()

    def _spare_others_files(self, new: list[str]) -> None:
        """Count a new file as the user's if a program is writing it. Agents and checks have ended by now."""
        if self.is_persons and (theirs := being_written(self.root, new)):
            self.excluded.users |= theirs
            self.excluded.being_written |= theirs
            self.tell(f"Another program is writing {some(sorted(theirs))}, which is left alone and not committed.")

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

    def restore(self, tree: str, why: str = "", *, known: str | None = None) -> Saved | None:
        """Make the code on disk match `tree`. What is there is saved first, unless it is the tree `known`."""
        found = current = self.snapshot()
        if current == tree:
            return None
        saved = self.save(tree, found, why) if found != known else None
        for _ in range(5):
            changed_rules = any(change.path.endswith(".gitignore") for change in self.git.changes(current, tree))
            self.snapshots.put(tree)
            if not changed_rules or (current := self.snapshot()) == tree:
                break
            saved = self.save(tree, current, f"{why or 'Undone'}: files that a removed ignore rule hid") or saved
        return saved

    def with_hidden(self, tree: str) -> str:
        """`tree`, which is on disk, with the files that only its own ignore rules keep out of it."""
        rules = [change for change in self.git.changes(self.head_tree, tree) if change.path.endswith(".gitignore")]
        if not rules:
            return tree
        earlier = {rule.path: None if rule.added else (rule.old_mode, rule.old_blob) for rule in rules}
        self.snapshots.put(self.git.graft(tree, earlier))
        whole = self.git.graft(self.snapshot(), {rule.path: rule.entry for rule in rules})
        self.snapshots.put(whole)
        return whole

    def save(self, before: str, after: str, why: str = "") -> Saved | None:
        """Keep the step between two trees under refs/epcv/. The person is told with a `why`, or in their checkout."""
        if not (changes := self.git.changes(before, after)):
            return None
        commit = self.git.keep(after, why or "Left behind by a check", self.git.keep(before, "Before", self.head))
        name = hashlib.sha256(f"{before}{after}".encode()).hexdigest()[:10]
        paths = [change.path for change in changes]
        saved = Saved(f"refs/epcv/{self.change}/undone/{name}", commit, paths, not all(c.added for c in changes))
        self.git.point(saved.ref, commit)
        if why:
            self.tell(f"{why}: {saved}")
        elif self.is_persons and self._is_news(saved):
            self.tell(f"Took out what the checks, or somebody meanwhile, wrote: {saved}")
        return saved

    def _is_news(self, saved: Saved) -> bool:
        """Checks make the same new files on every run, and those are named once. Every other edit is named."""
        subjects = {saved.ref} if saved.touches_existing else set(saved.paths)
        is_news = not subjects <= self._named
        self._named |= subjects
        return is_news

    def keep_commit(self, commit: str) -> str:
        """Returns the ref that now holds it."""
        return self.writer.keep_commit(commit)

    def place_aside(self, name: str) -> Path:
        """A new path, which outlives any worktree, for what no git tree can hold."""
        return self.writer.place_aside(name)

    def remove_nested_repositories(self) -> None:
        """Set aside those that an agent made. Left here they would fail the next task."""
        for path in self.snapshots.differences()[1]:
            if path.endswith("/") and not self.omits(path):
                self.writer.set_aside(path, "a git repository of its own, and so in no stash")

    def hold(self, tree: str, name: str) -> str:
        """A commit of `tree` on `head`, kept as refs/epcv/<change>/<name>."""
        commit = self.git.keep(tree, f"epcv {self.change}: {name}", self.head)
        self.git.point(f"refs/epcv/{self.change}/{name}", commit)
        return commit

    def shelve(self, tree: str, message: str, *, parent: str | None = None, later: bool = False) -> str:
        """Put `tree`, new files included, in `git stash list`, and return the entry's hash. No file is touched.

        All worktrees share that list, and another job's agent may pop from it. `later` leaves it to `list_shelved`.
        """
        parent = parent or self.head
        for line in self.git("stash", "list", "--format=%H %T %P").splitlines():
            if line.split()[1:3] == [tree, parent] and self.git("log", "-1", "--format=%s", line.split()[0]) == message:
                return line.split()[0]
        commit = self.git.keep(tree, message, parent, self.git.keep(f"{parent}^{{tree}}", "index", parent))
        # The stash list is anybody's to clear; this ref is not.
        self.git.point(f"refs/epcv/{self.change}/stashed/{commit[:10]}", commit)
        if later:
            self.git.point(f"refs/epcv/{self.change}/unlisted/{commit[:10]}", commit)
        else:
            self.git("stash", "store", "-m", message, commit)
        return commit

    def list_shelved(self) -> None:
        for ref, commit in self.git.refs(f"refs/epcv/{self.change}/unlisted").items():
            if commit not in self.git("stash", "list", "--format=%H"):
                self.git("stash", "store", "-m", self.git("log", "-1", "--format=%s", commit), commit)
            self.git("update-ref", "-d", ref)

    def apply(self, work: str, *, prefer_work: bool = False, look: bool = True) -> list[str]:
        """Put a held or stashed commit's changes on the disk. Returns the files left with conflict markers."""
        current, base = self.snapshot() if look else self.snapshots.tree, f"{work}^"
        ours = {change.path for change in self.git.changes(base, current)}
        theirs = self.git.changes(base, work)
        entries = {change.path: change.entry for change in theirs if not self.omits(change.path)}
        if in_the_way := [change.path for change in theirs if change.path in self.excluded.users]:
            self.tell(
                f"A task has work in {some(in_the_way)}, where you now have an untracked file. No task may write "
                f"there until you commit or move it. That work is kept as {self.keep_commit(work)}"
            )
        if ours.isdisjoint(entries) and not _nests(ours, set(entries)):
            self.snapshots.put(self.git.graft(current, entries))
            return []
        base = self.git.tree_id(base)
        return self.snapshots.merge(base, self.git.graft(base, entries), prefer_theirs=prefer_work)

    def move_to(self, commit: str, *, known: str | None = None) -> None:
        """Put a detached worktree on `commit`, plan files and all."""
        # Going by way of the old head would drop the work's ignore rules, and with them what it has installed.
        if commit == self.head or self.snapshot() not in (known, self.head_tree):
            self.restore(self.head_tree, "Left in a worktree", known=known)
        if commit != self.head:
            tree = self.git.tree_id(commit)
            self.snapshots.put(tree, omitted_too=True)
            self.git("update-ref", "--no-deref", "HEAD", commit)
            self.head, self.head_tree = commit, tree
            self.reset_index()

    def advance(self, commit: str, tree: str) -> None:
        """Follow the branch to a commit whose code is on disk already."""
        self.snapshots.put(tree)
        self.head, self.head_tree = commit, tree

    def reset_index(self) -> None:
        """Make the user's index match `head`, keeping its file times and flags."""
        self.git.on_index("read-tree", "--reset", "-i", self.head)

    def holds(self, path: str) -> bool:
        return (self.root / path).exists()

    def code_id(self, tree: str) -> str:
        """The same for trees that differ only in the plan's own files."""
        if tree not in self._code_ids:
            plan = self.excluded.plan
            folders = _folders_of(plan)
            listing: dict[str, tuple[str, str]] = {}
            for folder in ("", *folders):
                listing |= self.git.listing(tree, folder)
            kept = sorted((path, listing[path]) for path in listing.keys() - plan - folders)
            self._code_ids[tree] = hashlib.sha256(os.fsencode(repr(kept))).hexdigest()[:20]
        return self._code_ids[tree]

    def discard_private_files(self) -> None:
        for index in self.private.glob("index-*"):
            index.unlink(missing_ok=True)
        shutil.rmtree(self.private / "kept", ignore_errors=True)


@lru_cache(maxsize=4)
def _folders_of(files: frozenset[str]) -> frozenset[str]:
    return frozenset(str(parent) for path in set(map(os.path.dirname, files)) for parent in _lineage(path))


def _lineage(path: str) -> list[PurePosixPath]:
    return [PurePosixPath(path), *PurePosixPath(path).parents[:-1]] if path else []


def _nests(ours: set[str], theirs: set[str]) -> bool:
    """Whether one side has a file where the other has a folder."""
    return any(
        str(parent) in files
        for paths, files in ((ours, theirs), (theirs, ours))
        for path in paths
        for parent in PurePosixPath(path).parents
    )

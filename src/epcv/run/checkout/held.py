"""A working tree while a run holds it, with the notes that let the next run tidy up after a kill."""

import contextlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path

from epcv.change.plan import Plan, Task
from epcv.config.model import CONFIG_FILE, Config
from epcv.evidence.checks.cache import CheckCache
from epcv.evidence.checks.runner import CheckRunner
from epcv.files import write_atomically
from epcv.paths import normal_pattern
from epcv.run.lookup.locate import Change
from epcv.workspace.git.commands import Git
from epcv.workspace.git.hooks import Hooks
from epcv.workspace.git_files import Watchers
from epcv.workspace.guard import Guard, Watch
from epcv.workspace.process.runner import Runner
from epcv.workspace.workspace import PRIVATE_FOLDER, ExcludedPaths, Saved, Workspace

CLAIM_FILE = "claim.json"
WATCH_FILE = "watch.json"


@dataclass
class Claim:
    """The note that a run holds a working tree, and what it found there. It is stored as claim.json."""

    change: str
    records: str
    """The name of the folder in which the run notes its children. Release 4b5d28f wrote a path."""
    belongings: ExcludedPaths
    """The workspace's excluded paths. The name is that of the stored key."""
    protected: list[str]
    task: str = ""
    task_files: list[str] = field(default_factory=list)


@dataclass
class Watching:
    """The note that an agent or a check is running, and what to put back. It is stored as watch.json."""

    head: str
    watch: Watch


def checkout_lock(git: Git) -> Path:
    """Return the lock that a run holds while it works in this checkout."""
    return git.directory / PRIVATE_FOLDER / "run.lock"


def new_records_folder(change: Change) -> Path:
    """Return a new path under which this process notes its children and its heartbeat."""
    return change.store.folder / "processes" / f"{os.getpid()}-{os.urandom(3).hex()}"


def dump(note: Claim | Watching) -> bytes:
    """Encode a note, with `json` because pydantic cannot write a file name that is not UTF-8."""
    return json.dumps(note, default=lambda item: list(item) if isinstance(item, Set) else vars(item)).encode()


@dataclass(frozen=True)
class CheckoutContext:
    """What all the checkouts of a run share."""

    change: Change
    config: Config
    runner: Runner
    records: Path
    warn: Callable[[str], None]
    cache: CheckCache = field(default_factory=CheckCache)
    watchers: Watchers = field(default_factory=Watchers)


@dataclass
class Undone:
    """What had to be put back after an agent or a check. It is filled in when the `guarded` block ends."""

    protected: list[str] = field(default_factory=list)
    code: Saved | None = None
    """Changes to the code by a role that may make none."""


class Checkout:
    """A working tree that a run works in, with its guard, its hooks and its notes."""

    def __init__(self, root: Path, context: CheckoutContext, *, for_a_job: bool = False) -> None:
        self.is_main = root.resolve() == context.change.git.root
        """It is the checkout in which the command was typed, and not a worktree of epcv's."""
        self.workspace = Workspace(
            root, context.change.name, tell=context.warn, is_persons=self.is_main, for_a_job=for_a_job
        )
        self.guard = Guard(self.workspace, owns_checkout=self.is_main, watchers=context.watchers)
        self.hooks = Hooks(self.workspace.git, context.runner, context.config.check_timeout)
        self.protected: list[str] = []
        self.task: Task | None = None
        """The task whose work is on disk."""
        self.installed = ""
        """The tree for which the dependencies here were installed, by `setup`, a coder or the user."""
        self._context = context
        self._plan_checks: Sequence[str] = ()
        self._noted: tuple[Watching, bytes] | None = None

    def claim(self, plan: Plan | None, plan_files: Sequence[str]) -> list[str]:
        """Take the working tree for this run, if it is clean. Return the tracked files that have uncommitted edits."""
        dirty = self.workspace.claim(plan_files, private_files=[CONFIG_FILE], folder=self._context.change.folder)
        if not dirty:
            self.installed = self.installed or self.workspace.head_tree
            self.follow(plan, plan_files)
        return dirty

    def follow(self, plan: Plan | None, plan_files: Iterable[str], task: Task | None = None) -> None:
        """Set the current task, and take the protected patterns, the checks and the plan's files from `plan`."""
        context = self._context
        patterns: list[str] = []
        self._plan_checks = ()
        if plan:
            patterns += plan.do_not_touch
            self._plan_checks = plan.checks
        # The user's own list comes last, so that a `!` in a plan cannot lift it.
        patterns += context.config.protected
        self.protected = [normal_pattern(pattern, context.change.git.root) for pattern in patterns]
        self.task = task
        self.workspace.set_plan_files(plan_files)
        self.guard.protect(self.protected)
        self.guard.unpin_plan()

        claim = Claim(context.change.name, context.records.name, self.workspace.excluded, self.protected)
        if task:
            claim.task = task.id
            claim.task_files = list(task.files)
        write_atomically(self.workspace.private / CLAIM_FILE, dump(claim))

    def note_installed(self, tree: str) -> None:
        """Note that the dependencies here are now those that `tree` lists."""
        self.installed = tree

    def release(self) -> None:
        """Give the working tree back. If something could not be put away, the claim stays for the next run."""
        private = self.workspace.private
        if self.task or (private / WATCH_FILE).exists():
            # The claim's time tells the next run which later edits are a person's.
            with contextlib.suppress(OSError):
                os.utime(private / CLAIM_FILE)
        else:
            (private / CLAIM_FILE).unlink(missing_ok=True)
            self.workspace.discard_private_files()

    def check_runner(self, on_activity: Callable[[str], None], cache: CheckCache | None = None) -> CheckRunner:
        """Return a runner of the checks in this working tree. By default it shares the run's cache of results."""
        context = self._context
        return CheckRunner(
            self.workspace,
            context.runner,
            context.config,
            cache or context.cache,
            hooks=self.hooks,
            plan_checks=self._plan_checks,
            on_activity=on_activity,
        )

    @contextlib.contextmanager
    def guarded(self, who: str, *, back_to: str | None = None) -> Iterator[Undone]:
        """Undo whatever `who` changes in this block, apart from the code. With a tree to go `back_to`, that too."""
        watch = self.guard.capture()
        self._write_watch(Watching(self.workspace.head, watch))
        undone = Undone()
        try:
            yield undone
        finally:
            undone.protected = self.guard.undo(watch, who)
            (self.workspace.private / WATCH_FILE).unlink(missing_ok=True)
            if back_to:
                undone.code = self.workspace.restore(back_to, f"Undid changes by {who}")

    def _write_watch(self, watching: Watching) -> None:
        # It is usually the same as the last time, and is slow to encode for a large plan.
        if not self._noted or self._noted[0] != watching:
            self._noted = (watching, dump(watching))
        write_atomically(self.workspace.private / WATCH_FILE, self._noted[1])

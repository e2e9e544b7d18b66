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
from epcv.workspace.workspace import ExcludedPaths, Saved, Workspace

CLAIM_FILE, WATCH_FILE = "claim.json", "watch.json"


@dataclass
class Claim:
    change: str
    records: str
    """The name of the folder in which the run notes its children and its heartbeat. It was once a whole path."""
    excluded: ExcludedPaths
    protected: list[str]
    task: str = ""
    task_files: list[str] = field(default_factory=list)


@dataclass
class Watching:
    head: str
    watch: Watch


def checkout_lock(git: Git) -> Path:
    """Return the lock that a run holds while it works in this checkout."""
    return git.directory / "epcv" / ".checkout" / "run.lock"


def new_records_folder(change: Change) -> Path:
    """Return a new path under which this process notes its children and its heartbeat."""
    return change.store.folder / "processes" / f"{os.getpid()}-{os.urandom(3).hex()}"


def dump(note: Claim | Watching) -> bytes:
    """Through `json`, which unlike pydantic can write a file name that is not UTF-8."""
    return json.dumps(note, default=lambda item: list(item) if isinstance(item, Set) else vars(item)).encode()


@dataclass(frozen=True)
class CheckoutContext:
    """What all the sites of a run share."""

    change: Change
    config: Config
    runner: Runner
    records: Path
    warn: Callable[[str], None]
    cache: CheckCache = field(default_factory=CheckCache)
    watchers: Watchers = field(default_factory=Watchers)


@dataclass
class Aftermath:
    touched: list[str] = field(default_factory=list)
    """Protected files that had to be put back."""
    undone: Saved | None = None


class Checkout:
    def __init__(self, root: Path, context: CheckoutContext, *, for_a_job: bool = False) -> None:
        self.is_main = root.resolve() == context.change.git.root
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
        """Returns the tracked files that have uncommitted edits; with any, the site is not held."""
        dirty = self.workspace.claim(plan_files, private_files=[CONFIG_FILE], folder=self._context.change.folder)
        if not dirty:
            self.installed = self.installed or self.workspace.head_tree
            self.follow(plan, plan_files)
        return dirty

    def follow(self, plan: Plan | None, plan_files: Iterable[str], task: Task | None = None) -> None:
        """Take up the plan as it reads now, and the task that is about to be worked on."""
        context = self._context
        # The user's own list comes last, so that a `!` in a plan cannot lift it.
        patterns = [*(plan.do_not_touch if plan else ()), *context.config.protected]
        self.protected = [normal_pattern(pattern, context.change.git.root) for pattern in patterns]
        self.task, self._plan_checks = task, plan.checks if plan else ()
        self.workspace.set_plan_files(plan_files)
        self.guard.protect(self.protected)
        self.guard.unpin_plan()
        claim = Claim(context.change.name, context.records.name, self.workspace.excluded, self.protected)
        if task:
            claim.task, claim.task_files = task.id, list(task.files)
        write_atomically(self.workspace.private / CLAIM_FILE, dump(claim))

    def release(self) -> None:
        """Unless something could not be put away: then the claim stays, dated now, for the next run to act on."""
        private = self.workspace.private
        if self.task or (private / WATCH_FILE).exists():
            with contextlib.suppress(OSError):
                os.utime(private / CLAIM_FILE)
        else:
            (private / CLAIM_FILE).unlink(missing_ok=True)
            self.workspace.discard_private_files()

    def check_runner(self, on_activity: Callable[[str], None], cache: CheckCache | None = None) -> CheckRunner:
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
    def guarded(self, who: str, *, back_to: str | None = None) -> Iterator[Aftermath]:
        """Afterwards only the code differs; with a tree to go `back_to`, not even that."""
        watch, note, aftermath = self.guard.capture(), self.workspace.private / WATCH_FILE, Aftermath()
        watching = Watching(self.workspace.head, watch)
        if not self._noted or self._noted[0] != watching:
            self._noted = (watching, dump(watching))
        write_atomically(note, self._noted[1])
        try:
            yield aftermath
        finally:
            aftermath.touched = self.guard.undo(watch, who)
            note.unlink(missing_ok=True)
            if back_to:
                aftermath.undone = self.workspace.restore(back_to, f"Undid changes by {who}")

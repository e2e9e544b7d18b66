"""Reading where a change stands, changing nothing."""

import contextlib
import posixpath
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from epcv.change import lock
from epcv.change.follow_ups import with_follow_ups
from epcv.change.history import TaskCommit, task_commits
from epcv.change.plan import Plan
from epcv.change.reconcile import reconcile
from epcv.change.state import Planning, PlanOrder, State, Verification
from epcv.change.status import Status
from epcv.change.store import STATE_FILE, DamagedState, parse_state
from epcv.change.upgrade import upgrade
from epcv.config.load import load_config
from epcv.config.model import Config
from epcv.errors import ConfigError, PlanError
from epcv.formats.registry import has_plan, read_plan
from epcv.run.lookup.locate import Change, exists, find_change
from epcv.run.plan.divergence import divergence
from epcv.run.plan.removals import without_removed
from epcv.run.verification.record import find_verification, with_branchs_checks
from epcv.text import slug
from epcv.workspace.git.commands import Git

EXPLORATION_FILE = "01-exploration.md"
SPECIFICATION_FILE = "01-specification.md"
# All that a format reads beside its plan. At the root, the other files may be large.
_TEXT = (".md", ".txt", ".json")


def plan_at(path: Path) -> Plan | None:
    """Read the plan at `path`. Return None while a change has no tasks yet."""
    if path.is_file() or (path.is_dir() and has_plan(path)):
        return read_plan(path)
    return None


def latest_state(change: Change, home: Path | None, tell: Callable[[str], None] = lambda _: None) -> State:
    """Return the store's state, unless the branch has a later export.

    Where there is neither, return a new state, which PROGRESS.md and git will fill in.
    """
    stored = _stored(change, tell)
    on_disk = _exported_on_disk(change, home)
    # An agent may have written to the file on disk, so it is never preferred to what is committed.
    if stored and on_disk and on_disk.generation <= stored.generation:
        return stored
    committed = _committed(change)
    if stored and committed:
        if committed.generation <= stored.generation:
            return stored
        _add_other_jobs(committed, stored)
        return committed
    return stored or committed or on_disk or _new_state(change, home)


def _stored(change: Change, tell: Callable[[str], None]) -> State | None:
    if not change.store.exists():
        return None
    try:
        return change.store.read()
    except DamagedState as error:
        tell(f"{error.problem} Rebuilding it from PROGRESS.md and git.")
        return None


def _exported_on_disk(change: Change, home: Path | None) -> State | None:
    if not home:
        return None
    file = home / change.folder / STATE_FILE
    try:
        return parse_state(file.read_bytes(), file)
    except (OSError, DamagedState):
        return None


def _committed(change: Change) -> State | None:
    export = f"{change.folder}/{STATE_FILE}"
    data = change.git.read(change.tip() or "HEAD", export)
    if not data:
        return None
    try:
        return parse_state(data, f"{export} on {change.branch}")
    except DamagedState:
        return None


def _add_other_jobs(committed: State, stored: State) -> None:
    """Complete the export of a run that was killed between a task's commit and the store's update.

    Of the other jobs, the store knows more than that export.
    """
    if committed.flow_run_id != stored.flow_run_id or committed.generation != stored.generation + 1:
        return
    landed = {task_id for task_id, record in committed.tasks.items() if record.landed}
    running = {task_id for task_id, record in stored.tasks.items() if record.status == "running"}
    if landed & running:
        committed.tasks |= {task_id: record for task_id, record in stored.tasks.items() if task_id not in landed}
        committed.calls = stored.calls


def _new_state(change: Change, home: Path | None) -> State:
    state = change.new_state()
    if not home or not (home / change.folder / EXPLORATION_FILE).exists() or change.tip():
        return state
    # epcv drafted this, and no record of an approval is left, so its gates stand again.
    state.planning = Planning(explored=True)
    if plan_at(home / change.plan):
        state.planning.direction_approved = True
        state.planning.order = PlanOrder(written=True)
    return state


def read_status(
    change: Change, config: Config | None = None, *, on_worker: bool = False, holds_lock: bool = False
) -> Status:
    """Read where a change stands.

    The checks that count are those of `config`, or else of the checkout's epcv.toml, with the branch's changes to them.
    A worker goes by `config` alone. A caller that `holds_lock`, the change's run lock, is not taken for a run.
    """
    running = not holds_lock and lock.holder(change.store.run_lock) is not None
    home = change.home()
    state = latest_state(change, home).model_copy(deep=True)
    tip = None
    if state.base or not change.store.exists():
        tip = change.tip()
    commits = _commits(change, state, tip)

    verification = None
    if state.gate or not _may_be_in_agents_hands(state, home, running):
        try:
            with _files_under(change, home) as root:
                plan = plan_at(root / change.plan)
                if plan:
                    if upgrade(state, plan):
                        commits = _commits(change, state, tip)
                    plan = with_follow_ups(plan, state)
                    reconcile(state, without_removed(plan, state), commits)
                    state.title = state.title or plan.title
                    verification = _verification(change, state, plan, config, on_worker)
        except PlanError:
            # A person may be in the middle of an edit.
            if not state.gate and not running:
                raise
    return Status(state, commits, running or state.on_worker, has_branch=bool(tip), verification=verification)


def _commits(change: Change, state: State, tip: str | None) -> dict[str, TaskCommit]:
    if not tip and not state.base:
        return {}
    return task_commits(change.git, change.name, tip or "HEAD", state.first_base or state.base, state.renaming)


def _may_be_in_agents_hands(state: State, home: Path | None, running: bool) -> bool:
    """Return whether the plan's files say less than the store: during a run, or after a kill while an agent ran."""
    if running and state.tasks:
        return True
    return home is not None and (Git(home).directory / "epcv/.checkout/watch.json").exists()


def _verification(
    change: Change, state: State, plan: Plan, config: Config | None, on_worker: bool
) -> Verification | None:
    if not state.verifications:
        return None
    with contextlib.suppress(ConfigError):
        config = config or load_config(change.git.root)
        if not on_worker:
            config = with_branchs_checks(change, config)
    return find_verification(change, state, plan, config)


def look_up(text: str, cwd: Path, warn: Callable[[str], None]) -> Status:
    """Read the status of what a person has named: a change, or a plan that is in no repository."""
    path = cwd / text
    if not exists(path) or Git.find(path):
        change = find_change(text, cwd)
        notice = divergence(change)
        if notice:
            warn(notice)
        return read_status(change)
    plan = read_plan(path.resolve())
    name = plan.path.name
    if not plan.path.is_dir():
        name = slug(name)
    state = State(change=name, title=plan.title, folder=str(plan.path), plan=str(plan.path))
    with contextlib.suppress(OSError, DamagedState):
        state = parse_state((plan.path / STATE_FILE).read_bytes(), plan.path / STATE_FILE)
    reconcile(state, with_follow_ups(plan, state), {})
    return Status(state)


def files_of(change: Change) -> contextlib.AbstractContextManager[Path]:
    """Provide a root under which the change's current files can be read, even if no checkout has them."""
    return _files_under(change, change.home())


@contextlib.contextmanager
def _files_under(change: Change, home: Path | None) -> Iterator[Path]:
    if home:
        yield home
        return
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        _copy_from_branch(change, root)
        plan = root / change.plan
        is_on_branch = plan.is_file() or (plan.is_dir() and has_plan(plan))
        # A plan that git ignores is never committed, and stays in the checkout.
        if not is_on_branch and (change.git.root / change.plan).exists():
            root = change.git.root
        yield root


def _copy_from_branch(change: Change, root: Path) -> None:
    """Write the change folder, the plan and the text files beside the plan under `root`."""
    git = change.git
    tip = change.tip() or "HEAD"
    entries = dict(git.files(tip, change.folder))
    if change.plan != change.folder:
        beside = Path(change.plan).parent.as_posix()
        for path, entry in git.entries(tip, "--", f"{beside}/").items():
            if path == change.plan or path.lower().endswith(_TEXT):
                entries[path] = entry
        for other in (f"{beside}/specs", f"{beside}/../state.json"):
            if not posixpath.normpath(other).startswith(".."):
                found = git.files(tip, posixpath.normpath(other))
                entries |= {path: entry for path, entry in found.items() if path.lower().endswith(_TEXT)}
    blobs = {path: blob for path, (mode, blob) in entries.items() if mode.startswith("100")}
    for path, data in zip(blobs, git.contents(blobs.values()), strict=True):
        target = root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)

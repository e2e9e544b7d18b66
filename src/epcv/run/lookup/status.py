"""Reading where a change stands, changing nothing."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from epcv.change import lock
from epcv.change.history import task_commits
from epcv.change.plan import Plan
from epcv.change.reconcile import reconcile
from epcv.change.state import Planning, PlanOrder, State, Verification
from epcv.change.status import Status
from epcv.change.store import STATE_FILE, DamagedState, parse_state
from epcv.config.load import load_config
from epcv.config.model import Config
from epcv.errors import ConfigError, PlanError
from epcv.formats.registry import has_plan, read_plan
from epcv.run.lookup.locate import Change, exists, find_change
from epcv.run.plan.divergence import divergence
from epcv.run.plan.removals import without_removed
from epcv.run.verification.record import find_verification
from epcv.text import slug
from epcv.workspace.git.commands import Git

EXPLORATION_FILE = "01-exploration.md"
# All that a format reads beside its plan. At the root, the other files may be large.
_TEXT = (".md", ".txt", ".json")


def plan_at(path: Path) -> Plan | None:
    """None while a change has no tasks yet."""
    return read_plan(path) if path.is_file() or (path.is_dir() and has_plan(path)) else None


def latest_state(change: Change, home: Path | None, tell: Callable[[str], None] = lambda _: None) -> State:
    """The store, unless the branch carries a later export. Failing both, what PROGRESS.md and git will rebuild."""
    export = f"{change.folder}/{STATE_FILE}"
    stored = None
    try:
        stored = change.store.read() if change.store.exists() else None
    except DamagedState as error:
        tell(f"{error.problem} Rebuilding it from PROGRESS.md and git.")
    on_disk = None
    with contextlib.suppress(OSError, DamagedState):
        on_disk = parse_state((home / export).read_bytes(), home / export) if home else None
    # An agent may have written to the file on disk, so it is never preferred to what is committed.
    if stored and on_disk and on_disk.generation <= stored.generation:
        return stored
    committed = None
    with contextlib.suppress(DamagedState):
        data = change.git.read(change.tip() or "HEAD", export)
        committed = parse_state(data, f"{export} on {change.branch}") if data else None
    if stored and committed and stored.flow_run_id == committed.flow_run_id:
        landed = {task_id for task_id, record in committed.tasks.items() if record.landed}
        cut_short = any(record.status == "running" and i in landed for i, record in stored.tasks.items())
        if cut_short and committed.generation == stored.generation + 1:
            # Killed between a task's commit and the store's update. Of the other jobs, the store knows more.
            committed.tasks |= {i: record for i, record in stored.tasks.items() if i not in landed}
            committed.calls = stored.calls
    known = [state for state in (stored, committed) if state] or ([on_disk] if on_disk else [])
    if known:
        return max(known, key=lambda state: state.generation)
    state = change.new_state()
    if home and (home / change.folder / EXPLORATION_FILE).exists() and not change.tip():
        # epcv drafted this, and no record of an approval is left: its gates stand again.
        planned = plan_at(home / change.plan) is not None
        order = PlanOrder(written=True) if planned else None
        state.planning = Planning(explored=True, direction_approved=planned, order=order)
    return state


def read_status(change: Change, config: Config | None = None) -> Status:
    """Read where a change stands. Without a `config`, the checkout's epcv.toml says which checks count."""
    running = lock.holder(change.store.run_lock) not in (None, os.getpid())
    home = change.home()
    state = latest_state(change, home).model_copy(deep=True)
    tip = change.tip() if state.base or not change.store.exists() else None
    commits = (
        task_commits(change.git, change.name, tip or "HEAD", state.first_base or state.base)
        if tip or state.base
        else {}
    )
    # A live run keeps the store current, and the plan may be in an agent's hands; after a kill it may still be.
    unsettled = (running and state.tasks) or (home and (Git(home).directory / "epcv/.checkout/watch.json").exists())
    verification = None
    try:
        if state.gate or not unsettled:
            with contextlib.nullcontext(home) if home else files_of(change) as root:
                if plan := plan_at(root / change.plan):
                    reconcile(state, without_removed(plan, state), commits)
                    state.title = state.title or plan.title
                    verification = _verification(change, state, plan, config)
    except PlanError:
        if not (state.gate or running):
            raise
    return Status(state, commits, running or state.on_worker, has_branch=bool(tip), verification=verification)


def _verification(change: Change, state: State, plan: Plan, config: Config | None) -> Verification | None:
    if not state.verifications:
        return None
    if not config:
        with contextlib.suppress(ConfigError):
            config = load_config(change.git.root)
    return find_verification(change, state, plan, config)


def look_up(text: str, cwd: Path, warn: Callable[[str], None]) -> Status:
    """Like `look`, but a plan needs no repository."""
    path = cwd / text
    if not exists(path) or Git.find(path):
        change = find_change(text, cwd)
        if notice := divergence(change):
            warn(notice)
        return read_status(change)
    plan = read_plan(path.resolve())
    name = plan.path.name if plan.path.is_dir() else slug(plan.path.name)
    state = State(change=name, title=plan.title, folder=str(plan.path), plan=str(plan.path))
    with contextlib.suppress(OSError, DamagedState):
        state = parse_state((plan.path / STATE_FILE).read_bytes(), plan.path / STATE_FILE)
    reconcile(state, plan, {})
    return Status(state)


@contextlib.contextmanager
def files_of(change: Change) -> Iterator[Path]:
    """A root under which the change's current files can be read, even if no checkout has them."""
    if home := change.home():
        yield home
        return
    import tempfile

    tip = change.tip() or "HEAD"
    beside = Path(change.plan).parent.as_posix()
    siblings = change.git.entries(tip, "--", f"{beside}/") if change.plan != change.folder else {}
    read = {path: entry for path, entry in siblings.items() if path == change.plan or path.lower().endswith(_TEXT)}
    entries = change.git.files(tip, change.folder) | read
    blobs = {path: blob for path, (mode, blob) in entries.items() if mode[:3] == "100"}
    with tempfile.TemporaryDirectory() as scratch:
        for path, data in zip(blobs, change.git.contents(blobs.values()), strict=True):
            target = Path(scratch, path)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(data)
        plan = Path(scratch, change.plan)
        is_on_branch = plan.is_file() or (plan.is_dir() and has_plan(plan))
        # A plan that git ignores is never committed, and stays in the checkout.
        if not is_on_branch and (change.git.root / change.plan).exists():
            yield change.git.root
        else:
            yield Path(scratch).resolve()

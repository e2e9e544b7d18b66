"""Tidying a working tree after the run that held it was killed. A person may have worked there since."""

import contextlib
import json
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import psutil
from pydantic import TypeAdapter

from epcv.change.state import Work
from epcv.change.store import DamagedState, Store
from epcv.run.site import CLAIM_FILE, WATCH_FILE, Claim, Watching
from epcv.run.watchdog import Death
from epcv.text import some
from epcv.workspace.family import end_orphans
from epcv.workspace.git import Git
from epcv.workspace.guard import Guard
from epcv.workspace.refs import Refs, RefWatch, operation_under_way
from epcv.workspace.workspace import Workspace


def recover(root: Path, warn: Callable[[str], None], *, shared: bool) -> None:
    """`shared` is a person's checkout. Where it is unclear whose an edit is, it is stashed and never committed."""
    private = Git(root).directory / "epcv" / ".checkout"
    try:
        claim = TypeAdapter(Claim).validate_python(json.loads((private / CLAIM_FILE).read_bytes()))
    except (OSError, ValueError):
        return
    end_orphans(Path(claim.records))
    death = Death.read(Path(claim.records)) if shared else Death(time.time() + 60, time.time() + 60)
    workspace = Workspace(root, claim.change, tell=warn)
    clear_stale_locks(workspace.git, claim.change, claim.belongings.since)
    moved_by_person = any(_changed_after(file, death.children) for file in _head_files(workspace.git))
    if not (moved_by_person and operation_under_way(workspace.git)):
        workspace.belongings = claim.belongings
        workspace.stand_on(workspace.git("rev-parse", "HEAD"))
        tracked, untracked = workspace.snapshots.differences()
        later = {path for path in (*tracked, *untracked) if _changed_after(root / path, death.run)}
        _undo_agent(workspace, claim, death, moved_by_person)
        _clear_work(workspace, claim, later)
    for name in (WATCH_FILE, CLAIM_FILE):
        (private / name).unlink(missing_ok=True)
    workspace.discard_private_files()


def clear_dead_records(folder: Path, keep: Path) -> None:
    for records in folder.glob("*"):
        if records != keep:
            end_orphans(records)
            shutil.rmtree(records, ignore_errors=True)


def _changed_after(path: Path | str, moment: float) -> bool:
    try:
        return os.lstat(path).st_ctime > moment
    except OSError:
        return False


def _head_files(git: Git) -> list[Path]:
    branch = git.common_directory / "refs/heads" / (git.branch() or "")
    return [git.directory / "HEAD", git.directory / "logs/HEAD", *([branch] if branch.is_file() else [])]


def _undo_agent(workspace: Workspace, claim: Claim, death: Death, moved_by_person: bool) -> None:
    try:
        watching = TypeAdapter(Watching).validate_python(json.loads((workspace.private / WATCH_FILE).read_bytes()))
    except (OSError, ValueError):
        return
    # Of the refs, only HEAD and the branches it was on are put back: the others may have a person's later work.
    then, current = watching.watch.refs, RefWatch(workspace, owns_checkout=False).capture()
    if moved_by_person:
        watching.watch.refs = current
    else:
        own = {ref: commit for ref, commit in then.heads.items() if ref in (then.branch, current.branch)}
        watching.watch.refs = Refs(then.branch, current.heads | own, current.stashes)
        workspace.stand_on(watching.head)
    guard = Guard(workspace, owns_checkout=False)
    guard.protect(claim.protected)

    def persons(path: str) -> bool:
        existing = next(place for place in (Path(path), *Path(path).parents) if os.path.lexists(place))
        return _changed_after(existing, death.children)

    guard.undo(watching.watch, "an agent or check of the killed run", spare=persons)


def _clear_work(workspace: Workspace, claim: Claim, later: set[str]) -> None:
    git, work = workspace.git, _held_work(workspace, claim)
    found = workspace.snapshot()
    its_files = {*claim.task_files, *(c.path for c in (git.changes(f"{work.commit}^", work.commit) if work else ()))}
    changes = git.changes(workspace.head_tree, found)
    persons = [change for change in changes if change.path in later and change.path not in its_files]
    theirs = git.graft(workspace.head_tree, {change.path: change.entry for change in persons})
    ours = [change for change in changes if change not in persons]
    tree = git.graft(workspace.head_tree, {change.path: change.entry for change in ours})
    held = work and tree == git.tree_id(work.commit)
    mid_coding = claim.task and (not work or work.stage == "coding")
    if ours and not held and (mid_coding or any(change.path in later for change in ours)):
        what = f"half-done work on task {claim.task}" if claim.task else "files left by a killed run"
        stash = workspace.shelve(tree, f"epcv {claim.change}: {what}")
        workspace.tell(f"Stashed {what} ({some([c.path for c in ours])}). To get it back: git stash apply {stash}")
    workspace.restore(theirs)
    # The kill may have come between a commit and the index's update, or an agent may have staged files.
    staged = git.paths("diff-index", "--cached", "--name-only", "-z", "HEAD")
    if stale := [path for path in staged if path not in {change.path for change in persons}]:
        git.unstage(stale)


def _held_work(workspace: Workspace, claim: Claim) -> Work | None:
    with contextlib.suppress(DamagedState):
        record = Store(workspace.git.common_directory / "epcv" / claim.change).read().tasks.get(claim.task)
        return record.work if record and record.work and workspace.git.commit_id(record.work.commit) else None
    return None


def clear_stale_locks(git: Git, change: str, since: float | None = None) -> None:
    """Those on epcv's own refs and indexes; and those that appeared in a working tree `since` a run claimed it."""
    common = git.common_directory
    locks = [*(common / "refs/epcv" / change).rglob("*.lock"), *(common / "epcv" / change).glob("index*.lock")]
    locks += [common / f"refs/heads/epcv/{change}.lock", *(git.directory / "epcv/.checkout").glob("index*.lock")]
    if since is not None:
        shared = [git.directory / "index.lock", git.directory / "HEAD.lock", common / "refs/stash.lock"]
        locks += [lock for lock in shared if _changed_after(lock, since - 1)]
    deadline = time.monotonic() + 10
    while (locks := [lock for lock in locks if lock.exists()]) and _git_is_running(git.root):
        if time.monotonic() > deadline:
            return
        time.sleep(0.1)
    for lock in locks:
        lock.unlink(missing_ok=True)


def _git_is_running(root: Path) -> bool:
    for process in psutil.process_iter(["name"]):
        with contextlib.suppress(psutil.Error):
            if process.info["name"] == "git" and Path(process.cwd()).is_relative_to(root):
                return True
    return False

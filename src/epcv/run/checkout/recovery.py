"""Tidying a working tree after the run that held it was killed. A person may have worked there since."""

import contextlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from epcv.change.state import TaskRecord
from epcv.change.store import DamagedState, Store
from epcv.paths import normal_path
from epcv.run.checkout.held import CLAIM_FILE, WATCH_FILE, Claim, Watching
from epcv.run.checkout.watchdog import Death
from epcv.text import some
from epcv.workspace.git.commands import FileChange, Git
from epcv.workspace.git.stale_locks import clear_locks
from epcv.workspace.guard import Guard
from epcv.workspace.kept import KeptFiles
from epcv.workspace.process.tree import end_orphans
from epcv.workspace.refs import Refs, RefWatch, operation_files, operation_under_way
from epcv.workspace.submodules import restore_submodules
from epcv.workspace.workspace import Workspace
from epcv.workspace.writer import GIT_PREFIX

Note = TypeVar("Note", Claim, Watching)
_PRIVATE = "epcv/.checkout"


def recover(root: Path, warn: Callable[[str], None], *, shared: bool) -> None:
    """`shared` is a person's checkout. Where it is unclear whose an edit is, it is stashed and never committed."""
    private = Git(root).directory / _PRIVATE
    if not (claim := _read(private / CLAIM_FILE, Claim)):
        return
    records = _records_of(Git(root), claim)
    end_orphans(records)
    never = time.time() + 3600
    death = Death.read(records, private / CLAIM_FILE) if shared else Death(never, never)
    workspace, watching = Workspace(root, claim.change, tell=warn), _read(private / WATCH_FILE, Watching)
    git = workspace.git
    clear_stale_locks(git, claim.change, claim.excluded.since)
    if operation_under_way(git) and (not watching or _any_changed(operation_files(git), death.children)):
        return  # A person's merge or rebase. The claim waits until that is over.
    workspace.excluded = claim.excluded
    workspace.is_persons = shared
    left_on = git.commit_id("HEAD") or (watching.head if watching else None)
    if left_on:
        workspace.stand_on(left_on)
        tracked, untracked = workspace.snapshots.differences()
        later = {path for path in (*tracked, *untracked) if _changed_after(_nearest(root / path), death.run)}
        if watching:
            _make_paths_relative(workspace, claim, watching)
            _undo_agent(workspace, claim, watching, death.children)
        if not shared:
            workspace.remove_nested_repositories()
        _clear_work(workspace, claim, later, git.changes(workspace.head, left_on))
        if claim.task:
            restore_submodules(workspace, until=death.children)
    for name in (WATCH_FILE, CLAIM_FILE):
        (private / name).unlink(missing_ok=True)
    workspace.discard_private_files()


def end_dead_runs(git: Git, change: str) -> None:
    """For the holder of the change's lock: end what its dead runs left running, and clear their locks."""
    dead = list((git.common_directory / "epcv" / change / "processes").glob("*"))
    for records in dead:
        end_orphans(records)
    clear_stale_locks(git, change)
    if dead and git.branch() == f"epcv/{change}" and not operation_under_way(git) and git.index_frees():
        _catch_up_index(git)
    # A claim is judged by the time of its run's death, which is in those records.
    common = git.common_directory
    files = [common / _PRIVATE / CLAIM_FILE, *common.glob(f"worktrees/*/{_PRIVATE}/{CLAIM_FILE}")]
    needed = {_records_of(git, claim) for file in files if (claim := _read(file, Claim))}
    for records in dead:
        if records not in needed:
            shutil.rmtree(records, ignore_errors=True)


def _records_of(git: Git, claim: Claim) -> Path:
    return git.common_directory / "epcv" / claim.change / "processes" / Path(claim.records).name


def _make_paths_relative(workspace: Workspace, claim: Claim, watching: Watching) -> None:
    """Convert a note that names files by absolute path, as release 4b5d28f did. The repository may have moved."""
    if not os.path.isabs(claim.records):
        return
    git_directory = Path(claim.records).parents[3]
    is_main = workspace.git.directory == workspace.git.common_directory
    root = git_directory.parent if is_main and git_directory.name == ".git" else workspace.root
    kept = KeptFiles(workspace.private / "kept", workspace.writer)
    files = {}
    for old, was in watching.watch.files.items():
        if Path(old).is_relative_to(git_directory):
            new = GIT_PREFIX + Path(old).relative_to(git_directory).as_posix()
        elif Path(old).is_relative_to(root):
            new = Path(old).relative_to(root).as_posix()
        else:
            continue
        kept.rename(old, new)
        files[new] = was
    watching.watch.files = files


def _catch_up_index(git: Git) -> None:
    """A kill between a commit and the index's update leaves that commit's reverse staged."""
    if parent := git.commit_id("HEAD^"):
        restaged = set(git.paths("diff-index", "--cached", "--name-only", "-z", parent))
        edited = set(git.paths("diff", "--name-only", "--no-renames", "--diff-filter=MT", "-z", "HEAD"))
        skipped = restaged | edited
        git.stage(change for change in git.changes(parent, "HEAD") if change.path not in skipped)


def _read(file: Path, kind: type[Note]) -> Note | None:
    try:
        return TypeAdapter(kind).validate_python(json.loads(file.read_bytes()))
    except (OSError, ValueError):
        return None


def _changed_after(path: Path | str, moment: float) -> bool:
    try:
        return os.lstat(path).st_ctime > moment
    except OSError:
        return False


def _any_changed(paths: Iterable[Path], moment: float) -> bool:
    return any(_changed_after(path, moment) for path in paths)


def _nearest(path: Path) -> Path:
    """Only its folder tells when a file was removed."""
    return next(place for place in (path, *path.parents) if os.path.lexists(place))


def _ref_moved(git: Git, ref: str | None, moment: float) -> bool:
    """None is HEAD itself."""
    if ref:
        places = [git.common_directory / name for name in (ref, f"logs/{ref}", "reftable/tables.list")]
    else:
        places = [git.directory / name for name in ("HEAD", "reftable/tables.list")]
    return _any_changed(places, moment)


def _undo_agent(workspace: Workspace, claim: Claim, watching: Watching, moment: float) -> None:
    """Of the refs, only HEAD and the branches it was on are put back: the others may have a person's later work."""
    git, refs = workspace.git, RefWatch(workspace, owns_checkout=False)
    then, current = watching.watch.refs, refs.capture()
    refs.keep_vanished(then, current)
    switched = current.branch != then.branch and _ref_moved(git, None, moment)
    moved_by_person = switched or _ref_moved(git, current.branch, moment)
    if moved_by_person:
        if then.branch and current.heads.get(then.branch, watching.head) != watching.head:
            _mend_branch(workspace, refs, then.branch, watching.head, claim.excluded.since, moment)
        watching.watch.refs = refs.capture()
    else:
        own = {ref: commit for ref, commit in then.heads.items() if ref in (then.branch, current.branch)}
        others = {ref: commit for ref, commit in current.heads.items() if ref != current.branch}
        watching.watch.refs = Refs(then.branch, others | own, current.stashes)
        workspace.stand_on(watching.head)
    guard = Guard(workspace, owns_checkout=False)
    guard.protect(claim.protected)

    def persons(path: str) -> bool:
        file = Path(workspace.writer.locate(path))
        # When a file was removed is uncertain, and putting it back loses nothing.
        if not os.path.lexists(file):
            return moved_by_person and path not in claim.excluded.users and _changed_after(_nearest(file), moment)
        return _changed_after(file, moment)

    guard.undo(watching.watch, "an agent or check of the killed run", spare=persons)


def _mend_branch(workspace: Workspace, refs: RefWatch, branch: str, head: str, since: float, moment: float) -> None:
    """The branch has moved from `head`, and a person has been at work with git since."""
    git, name, current = workspace.git, branch.removeprefix("refs/heads/"), refs.capture()
    if not _ref_moved(git, branch, moment) and name not in git.checkouts().values():
        why = "an agent of the killed run had made unverified commits on it"
        workspace.writer.move_ref(branch, head, found=current.heads[branch], why=why)
        return
    log = git("log", "--first-parent", "--format=%h %ct", f"{head}..{branch}", "--").splitlines()
    if agents := [line.split()[0] for line in log if int(since) <= int(line.split()[1]) < int(moment)]:
        workspace.tell(f"An agent of the killed run made {some(agents)} on {name}, under your commits: unverified.")


def _clear_work(workspace: Workspace, claim: Claim, later: set[str], committed: list[FileChange]) -> None:
    """`later` are the paths that changed after the death; `committed` is what the agent's own commits held."""
    git, saved = workspace.git, _saved_work(workspace.git, claim)
    if not git.branch() and (tip := git.commit_id(f"refs/heads/epcv/{claim.change}")):
        # A job's worktree still has the work that has just landed.
        saved |= {(change.path, change.entry) for change in git.changes(workspace.head, tip)}
    found = workspace.snapshot()
    changes = git.changes(workspace.head_tree, found)
    known = saved | {(change.path, change.entry) for change in committed}
    on_its_branch = git.branch() in (None, f"epcv/{claim.change}")
    its_files = set(map(normal_path, claim.task_files)) if on_its_branch else set()

    def stays(change: FileChange) -> bool:
        if not claim.task and change.added and change.path.startswith(f"{claim.excluded.folder}/"):
            return True  # A report of epcv's own, written since the claim.
        return change.path in later and change.path not in its_files and (change.path, change.entry) not in known

    staying = {change.path: change.entry for change in changes if stays(change)}
    ours = {change.path: change.entry for change in changes if change.path not in staying}
    if not saved.issuperset(ours.items()):
        what = f"half-done work on task {claim.task}" if claim.task else "files left by a killed run"
        stash = workspace.shelve(git.graft(workspace.head_tree, ours), f"epcv {claim.change}: {what}")
        workspace.tell(f"Stashed {what} ({some(list(ours))}). To get it back: git stash apply {stash}")
    workspace.restore(git.graft(workspace.head_tree, staying), known=found)
    # The kill may have come between a commit and the index's update, or an agent may have staged files.
    staged = git.paths("diff-index", "--cached", "--name-only", "-z", "HEAD")
    if stale := [path for path in staged if path not in staying]:
        git.unstage(stale)


def _saved_work(git: Git, claim: Claim) -> set[tuple[str, object]]:
    """Each file as some task's held or stashed work has it. Git may have gone on writing these after the death."""
    records: Iterable[TaskRecord] = ()
    with contextlib.suppress(DamagedState):
        records = Store(git.common_directory / "epcv" / claim.change).read().tasks.values()
    commits = {record.work.commit if record.work else record.stash for record in records}
    return {
        (change.path, change.entry)
        for commit in commits
        if commit and (parent := git.commit_id(f"{commit}^"))
        for change in git.changes(parent, commit)
    }


def clear_stale_locks(git: Git, change: str, since: float | None = None) -> None:
    """Those on epcv's own refs and indexes; and those that appeared in a working tree `since` a run claimed it."""
    common = git.common_directory
    locks = [*(common / "refs/epcv" / change).rglob("*.lock"), *(common / "epcv" / change).glob("index*.lock")]
    locks += [common / f"refs/heads/epcv/{change}.lock", *(git.directory / _PRIVATE).glob("index*.lock")]
    if since is not None:
        shared = [git.directory / "index.lock", git.directory / "HEAD.lock"]
        shared += [common / name for name in ("refs/stash.lock", "packed-refs.lock", "config.lock")]
        locks += [lock for lock in shared if _changed_after(lock, since - 1)]
    clear_locks(git.root, locks)

"""Tidying a working tree after the run that held it was killed. A person may have worked there since."""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from epcv.change.history import CHANGE_TRAILER
from epcv.change.state import State
from epcv.change.store import DamagedState, Store
from epcv.paths import normal_path
from epcv.run.checkout.held import CLAIM_FILE, WATCH_FILE, Claim, Watching
from epcv.run.checkout.watchdog import Death
from epcv.text import some
from epcv.workspace.git.blobs import is_blob
from epcv.workspace.git.commands import FileChange, Git, nul_separated
from epcv.workspace.git.stale_locks import clear_locks
from epcv.workspace.guard import Guard
from epcv.workspace.kept import KeptFiles
from epcv.workspace.process.temporary_edits import take_back_temporary_edits
from epcv.workspace.process.tree import end_orphans
from epcv.workspace.refs import Refs, RefWatch, operation_files, operation_under_way
from epcv.workspace.submodules import restore_submodules
from epcv.workspace.workspace import PRIVATE_FOLDER, Workspace
from epcv.workspace.writer import GIT_PREFIX

Note = TypeVar("Note", Claim, Watching)


def recover(root: Path, warn: Callable[[str], None], *, shared: bool) -> None:
    """Undo what a killed run has left in this working tree, and stash its work.

    A `shared` one is a person's checkout. Where it is unclear whose an edit is, it is stashed and never committed.
    """
    private = Git(root).directory / PRIVATE_FOLDER
    claim = _read(private / CLAIM_FILE, Claim)
    if not claim:
        return
    records = _records_of(Git(root), claim)
    end_orphans(records)
    take_back_temporary_edits(records)
    if shared:
        death = Death.read(records, private / CLAIM_FILE)
    else:
        # No person edits this worktree, so every change in it is the killed run's.
        never = time.time() + 3600
        death = Death(never, never)
    workspace = Workspace(root, claim.change, tell=warn, is_persons=shared, excluded=claim.belongings)
    watching = _read(private / WATCH_FILE, Watching)
    git = workspace.git
    clear_stale_locks(git, claim.change, claim.belongings.since)
    if operation_under_way(git) and (not watching or _any_changed(operation_files(git), death.children)):
        return  # A person's merge or rebase. The claim waits until that is over.

    head = git.commit_id("HEAD")
    if not head and watching:
        head = watching.head
    if head:
        _put_back(workspace, head, claim, watching, death)
    for name in (WATCH_FILE, CLAIM_FILE):
        (private / name).unlink(missing_ok=True)
    workspace.discard_private_files()


def _put_back(workspace: Workspace, head: str, claim: Claim, watching: Watching | None, death: Death) -> None:
    workspace.stand_on(head)
    tracked, untracked = workspace.snapshots.differences()
    later = {path for path in (*tracked, *untracked) if _changed_after(_nearest(workspace.root / path), death.run)}
    unclear: set[str] = set()
    if watching:
        unclear = {path for path in later if not _changed_after(_nearest(workspace.root / path), death.children)}
        _make_paths_relative(workspace, claim, watching)
        _undo_agent(workspace, claim, watching, death.children)
    if not workspace.is_persons:
        workspace.remove_nested_repositories()
    left = _clear_work(workspace, claim, later, workspace.git.changes(workspace.head, head))
    if named := sorted(left & unclear):
        workspace.tell(
            f"{some(named)} changed just as the run was killed, and is left as your work. "
            "If an agent or check wrote it, undo that."
        )
    if claim.task:
        restore_submodules(workspace, until=death.children)


def end_dead_runs(git: Git, change: str) -> None:
    """End what the change's dead runs left running, and clear their locks. The caller holds the change's lock."""
    dead = list((git.common_directory / "epcv" / change / "processes").glob("*"))
    for records in dead:
        end_orphans(records)
        take_back_temporary_edits(records)
    clear_stale_locks(git, change)
    if dead and git.branch() == f"epcv/{change}" and not operation_under_way(git) and git.index_frees():
        _catch_up_merged_files(git)
        _catch_up_index(git)
    # A claim is judged by the time of its run's death, which is in those records.
    common = git.common_directory
    files = [common / PRIVATE_FOLDER / CLAIM_FILE, *common.glob(f"worktrees/*/{PRIVATE_FOLDER}/{CLAIM_FILE}")]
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
    root = workspace.root
    if is_main and git_directory.name == ".git":
        root = git_directory.parent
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


def _catch_up_merged_files(git: Git) -> None:
    """Write the files of a merge commit that a kill has left as they were before it. Nothing else is overwritten."""
    if not git.commit_id("HEAD^2") or not git("log", "-1", f"--format=%(trailers:key={CHANGE_TRAILER})"):
        return
    stale = []
    for change in git.changes("HEAD^", "HEAD"):
        if change.added:
            is_stale = not os.path.lexists(git.root / change.path)
        else:
            is_stale = is_blob(git, change.path, change.old_blob)
        if is_stale and change.deleted:
            (git.root / change.path).unlink()
        elif is_stale:
            stale.append(change.path)
    if stale:
        paths = ("--pathspec-from-file=-", "--pathspec-file-nul")
        git.on_index("restore", "--source=HEAD", "--staged", "--worktree", *paths, stdin=nul_separated(stale))


def _catch_up_index(git: Git) -> None:
    """Stage the last commit's changes. A kill between a commit and the index's update leaves their reverse staged."""
    parent = git.commit_id("HEAD^")
    if not parent:
        return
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
    """Return `path`, or its nearest folder that exists. Only that tells when a file was removed."""
    return next(place for place in (path, *path.parents) if os.path.lexists(place))


def _ref_moved(git: Git, ref: str | None, moment: float) -> bool:
    """Return whether `ref` was written after `moment`. None stands for HEAD itself."""
    if ref:
        places = [git.common_directory / name for name in (ref, f"logs/{ref}", "reftable/tables.list")]
    else:
        places = [git.directory / name for name in ("HEAD", "reftable/tables.list")]
    return _any_changed(places, moment)


def _undo_agent(workspace: Workspace, claim: Claim, watching: Watching, moment: float) -> None:
    """Do what the guard would have done when the agent or check ended, sparing what a person did after `moment`.

    Of the refs, only HEAD and the branches that it was on are put back. The others may have a person's later work.
    """
    git = workspace.git
    refs = RefWatch(workspace, owns_checkout=False)
    then = watching.watch.refs
    current = refs.capture()
    refs.keep_vanished(then, current)
    switched = current.branch != then.branch and _ref_moved(git, None, moment)
    moved_by_person = switched or _ref_moved(git, current.branch, moment)
    if moved_by_person:
        if then.branch and current.heads.get(then.branch, watching.head) != watching.head:
            _fix_branch(workspace, refs, then.branch, watching.head, claim.belongings.since, moment)
        watching.watch.refs = refs.capture()
    else:
        own = {ref: commit for ref, commit in then.heads.items() if ref in (then.branch, current.branch)}
        others = {ref: commit for ref, commit in current.heads.items() if ref != current.branch}
        watching.watch.refs = Refs(then.branch, others | own, current.stashes)
        workspace.stand_on(watching.head)
    guard = Guard(workspace, owns_checkout=False)
    guard.protect(claim.protected)

    def is_persons(path: str) -> bool:
        file = Path(workspace.writer.locate(path))
        # When a file was removed is uncertain, and putting it back loses nothing.
        if not os.path.lexists(file):
            return moved_by_person and path not in claim.belongings.users and _changed_after(_nearest(file), moment)
        return _changed_after(file, moment)

    guard.undo(watching.watch, "an agent or check of the killed run", spare=is_persons)


def _fix_branch(workspace: Workspace, refs: RefWatch, branch: str, head: str, since: float, moment: float) -> None:
    """Put back a branch that has moved from `head`. If a person has built on it since, name the agent's commits."""
    git = workspace.git
    name = branch.removeprefix("refs/heads/")
    current = refs.capture()
    if not _ref_moved(git, branch, moment) and name not in git.checkouts().values():
        why = "an agent of the killed run had made unverified commits on it"
        workspace.writer.move_ref(branch, head, found=current.heads[branch], why=why)
        return
    agents = []
    for line in git("log", "--first-parent", "--format=%h %ct", f"{head}..{branch}", "--").splitlines():
        commit, seconds = line.split()
        if int(since) <= int(seconds) < int(moment):
            agents.append(commit)
    if agents:
        workspace.tell(f"An agent of the killed run made {some(agents)} on {name}, under your commits: unverified.")


def _clear_work(workspace: Workspace, claim: Claim, later: set[str], committed: list[FileChange]) -> set[str]:
    """Take the killed run's work off the disk, and stash whatever of it is not held already. Return what is left.

    `later` are the paths that changed after the death. `committed` is what the agent's own commits held.
    """
    git = workspace.git
    state = _stored_state(git, claim)
    saved = _saved_work(git, state)
    if not git.branch() and (tip := git.commit_id(f"refs/heads/epcv/{claim.change}")):
        # A job's worktree still has the work that has just landed.
        saved |= {(change.path, change.entry) for change in git.changes(workspace.head, tip)}
    found = workspace.snapshot()
    changes = git.changes(workspace.head_tree, found)
    known = saved | {(change.path, change.entry) for change in committed}
    its_files = set()
    if git.branch() in (None, f"epcv/{claim.change}"):
        its_files = _files_of_task(git, claim, state)

    def stays(change: FileChange) -> bool:
        if not claim.task and change.added and change.path.startswith(f"{claim.belongings.folder}/"):
            return True  # A report of epcv's own, written since the claim.
        return change.path in later and change.path not in its_files and (change.path, change.entry) not in known

    staying = {change.path: change.entry for change in changes if stays(change)}
    ours = {change.path: change.entry for change in changes if change.path not in staying}
    if not saved.issuperset(ours.items()):
        what = "files left by a killed run"
        if claim.task:
            what = f"half-done work on task {claim.task}"
        stash = workspace.shelve(git.graft(workspace.head_tree, ours), f"epcv {claim.change}: {what}")
        workspace.tell(f"Stashed {what} ({some(list(ours))}). To get it back: git stash apply {stash}")
    workspace.restore(git.graft(workspace.head_tree, staying), known=found)
    # The kill may have come between a commit and the index's update, or an agent may have staged files.
    staged = git.paths("diff-index", "--cached", "--name-only", "-z", "HEAD")
    stale = [path for path in staged if path not in staying]
    if stale:
        git.unstage(stale)
    return set(staying)


def _stored_state(git: Git, claim: Claim) -> State | None:
    try:
        return Store(git.common_directory / "epcv" / claim.change).read()
    except DamagedState:
        return None


def _files_of_task(git: Git, claim: Claim, state: State | None) -> set[str]:
    """Return the files that the killed task lists, and those of the held work that was on disk for it."""
    files = {normal_path(file) for file in claim.task_files}
    if not state or not claim.task:
        return files
    for task_id in (*state.carried, claim.task):
        record = state.tasks.get(task_id)
        if record and record.work:
            files.update(change.path for change in _changes_of(git, record.work.commit))
    return files


def _saved_work(git: Git, state: State | None) -> set[tuple[str, object]]:
    """Return each file as some task's held or stashed work has it. Git may have written these after the death."""
    if not state:
        return set()
    found: set[tuple[str, object]] = set()
    for record in state.tasks.values():
        commit = record.work.commit if record.work else record.stash
        if commit:
            found.update((change.path, change.entry) for change in _changes_of(git, commit))
    return found


def _changes_of(git: Git, commit: str) -> list[FileChange]:
    """Return what a commit changes, or nothing if git no longer has it."""
    parent = git.commit_id(f"{commit}^")
    if not parent:
        return []
    return git.changes(parent, commit)


def clear_stale_locks(git: Git, change: str, since: float | None = None) -> None:
    """Remove git's locks on epcv's own refs and indexes, and any that appeared `since` a run claimed this tree."""
    common = git.common_directory
    locks = [*(common / "refs/epcv" / change).rglob("*.lock"), *(common / "epcv" / change).glob("index*.lock")]
    locks += [common / f"refs/heads/epcv/{change}.lock", *(git.directory / PRIVATE_FOLDER).glob("index*.lock")]
    if since is not None:
        shared = [git.directory / "index.lock", git.directory / "HEAD.lock"]
        shared += [common / name for name in ("refs/stash.lock", "packed-refs.lock", "config.lock")]
        locks += [lock for lock in shared if _changed_after(lock, since - 1)]
    clear_locks(git.root, locks)

"""Finding and saving the ignored files that have appeared during a run, and that no tool is known to make."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from epcv.change.plan import Task
from epcv.evidence.classify import TOOL_OUTPUT, is_code
from epcv.paths import matches
from epcv.workspace.kept import signature
from epcv.workspace.workspace import Saved, Workspace

_MOST_FILES = 2000
_LARGEST_SAVED = 5 * 2**20


def outside_the_tree(workspace: Workspace) -> list[str]:
    """Return what is on disk but not in the last snapshot. A whole folder is one entry, which ends in a slash."""
    return workspace.snapshots.listed("--others", "--directory", "--no-empty-directory")


def is_among(path: str, entries: list[str]) -> bool:
    """Whether a path is one of the entries of `outside_the_tree`, or inside one."""
    folders = tuple(entry for entry in entries if entry.endswith("/"))
    return path in entries or path.startswith(folders)


def new_files(workspace: Workspace, entries: Iterable[str]) -> list[str]:
    """Return the files in these entries, up to a limit. Excluded paths, and what tools make, are left out."""
    files = chain.from_iterable(_files_in(workspace, entry) for entry in entries)
    return list(islice(files, _MOST_FILES))


def small_files(workspace: Workspace, paths: Iterable[str], since: float = 0) -> list[str]:
    """Return the files that are small enough to save, and that have changed since the time `since`."""
    found = []
    for path in paths:
        status = signature(workspace.root / path)
        if status is None:
            continue
        _, size, _, changed_ns = status
        if size <= _LARGEST_SAVED and changed_ns >= since * 10**9:
            found.append(path)
    return found


def set_aside(workspace: Workspace, paths: list[str], *, remove: bool = True) -> Saved | None:
    """Save these files under a ref, and then remove them from the disk. Return None if there was nothing to save."""
    if not paths:
        return None
    tree = workspace.snapshots.tree
    saved = workspace.save(tree, workspace.snapshots.with_files(tree, paths))
    if saved and remove:
        for path in saved.paths:
            workspace.writer.remove(path)
    return saved


def save_ignored(workspace: Workspace, task: Task, since: float) -> bool:
    """Save the ignored files that a task made in a worktree, and return whether any were removed.

    They are removed from a job's worktree, because its next task must not depend on them.
    """
    paths = small_files(workspace, new_files(workspace, outside_the_tree(workspace)), since)
    saved = set_aside(workspace, paths, remove=workspace.for_a_job)
    if not saved:
        return False
    if any(is_code(path) or path in task.files for path in paths):
        workspace.tell(f"Task {task.id} made files in a worktree that git ignores: {saved}")
    return workspace.for_a_job


def children_of(folder: Path) -> list[str]:
    """Return the names in a folder, sorted. A folder's name ends in a slash."""
    names = []
    try:
        for item in os.scandir(folder):
            is_folder = item.is_dir(follow_symlinks=False)
            names.append(f"{item.name}/" if is_folder else item.name)
    except OSError:
        return []
    return sorted(names)


def _files_in(workspace: Workspace, entry: str) -> Iterator[str]:
    if workspace.omits(entry) or matches(TOOL_OUTPUT, entry):
        return
    if not entry.endswith("/"):
        yield entry
        return
    children = children_of(workspace.root / entry)
    if "pyvenv.cfg" in children or "CACHEDIR.TAG" in children:
        return
    for child in children:
        yield from _files_in(workspace, entry + child)

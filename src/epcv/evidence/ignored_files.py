"""Ignored files that have appeared during a run, and that no tool is known to make."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from epcv.change.plan import Task
from epcv.evidence.classify import is_code
from epcv.paths import matches
from epcv.workspace.kept import signature
from epcv.workspace.workspace import Saved, Workspace

INSTALLED = ("node_modules/", "bower_components/", "__pycache__/", "site-packages/", "venv/", "Pods/", ".*/")
GENERATED = (
    *("generated/", "__generated__/", "*.d.ts", "*.min.js", "*.bundle.js", "*.generated.*", "*_pb2*.py", "*.pb.go"),
    *("_version.py", "*.pyc", "/vendor/autoload.php"),
)
# Where tools put what they make or fetch.
OUTPUT = (
    *INSTALLED,
    *GENERATED,
    *("dist/", "dist-*/", "build/", "_build/", "cmake-build-*/", "target/", "out/", "obj/", "coverage/", "_site/"),
    *("vendor/", "deps/", "*.egg-info/", "htmlcov/", "playwright-report/", "storybook-static/"),
)
_MOST_FILES = 2000
_LARGEST_SAVED = 5 * 2**20


def outside_the_tree(workspace: Workspace) -> list[str]:
    """A folder that holds nothing else is one entry, which ends in a slash."""
    return workspace.snapshots.listed("--others", "--directory", "--no-empty-directory")


def new_files(workspace: Workspace, entries: Iterable[str]) -> list[str]:
    return list(islice((path for entry in entries for path in _files(workspace, entry)), _MOST_FILES))


def set_aside(workspace: Workspace, paths: list[str], *, remove: bool = True) -> Saved | None:
    tree = workspace.snapshots.tree
    saved = workspace.save(tree, workspace.snapshots.with_files(tree, paths)) if paths else None
    for path in saved.paths if saved and remove else ():
        workspace.writer.remove(path)
    return saved


def small(workspace: Workspace, paths: Iterable[str], since: float = 0) -> list[str]:
    found = ((path, signature(workspace.root / path)) for path in paths)
    return [path for path, stamp in found if stamp and stamp[1] <= _LARGEST_SAVED and stamp[3] >= since * 10**9]


def save_ignored(workspace: Workspace, task: Task, since: float) -> bool:
    """At a task's end in a worktree. A job's next task must not lean on them. Returns whether any were removed."""
    paths = small(workspace, new_files(workspace, outside_the_tree(workspace)), since)
    saved = set_aside(workspace, paths, remove=workspace.for_a_job)
    if saved and any(is_code(path) or path in task.files for path in paths):
        workspace.tell(f"Task {task.id} made files in a worktree that git ignores: {saved}")
    return bool(saved) and workspace.for_a_job


def _files(workspace: Workspace, entry: str) -> Iterator[str]:
    """The new files in a file or folder, less what tools make."""
    if workspace.omits(entry) or matches(OUTPUT, entry):
        return
    if not entry.endswith("/"):
        yield entry
    elif not {"pyvenv.cfg", "CACHEDIR.TAG"} & set(children := children_of(workspace.root / entry)):
        for child in children:
            yield from _files(workspace, entry + child)


def children_of(folder: Path) -> list[str]:
    try:
        return sorted(item.name + "/" * item.is_dir(follow_symlinks=False) for item in os.scandir(folder))
    except OSError:
        return []

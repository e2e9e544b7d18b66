"""Work that a task leaves in submodules, which no commit or stash of the outer repository holds."""

import math
import os
from pathlib import Path

from epcv.files import readable_names
from epcv.workspace.git.commands import Git, nul_separated
from epcv.workspace.workspace import Workspace

_NOT_COMMITTED = "written in a submodule, where no commit or stash of this repository holds it"


def new_in_empty(workspace: Workspace, name: str, until: float = math.inf) -> list[str]:
    """Return what has been put, during this run, in the folder of a submodule that is not checked out.

    Git never looks there, so nothing else would notice.
    """
    folder = workspace.root / name
    entries = [entry for entry in readable_names(folder) if _changed_in_run(workspace, folder / entry, until)]
    return [f"{name}/{entry}" for entry in sorted(entries)]


def is_checked_out(workspace: Workspace, name: str) -> bool:
    return (workspace.root / name / ".git").exists()


def restore_submodules(workspace: Workspace, until: float = math.inf, *, keep_edits: bool = False) -> None:
    """Set aside what this run has written in submodules, and bring back those that it has removed.

    What changed after the moment `until` is a person's. Work that has passed the rules may `keep_edits`: they
    are what its checks have built.
    """
    for name in workspace.submodules():
        if is_checked_out(workspace, name):
            if not keep_edits:
                _undo_edits(workspace, name, until)
            continue
        for path in new_in_empty(workspace, name, until):
            workspace.writer.set_aside(path, _NOT_COMMITTED)
        if name in workspace.excluded.submodules:
            _check_out_again(workspace, name)


def _undo_edits(workspace: Workspace, name: str, until: float) -> None:
    """Set aside the files that this run has written in a submodule, and restore the tracked ones."""
    inner = Git(workspace.root / name)
    tracked = []
    for row in inner.paths("status", "--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules=all"):
        path = row[3:]
        file = inner.root / path
        is_persons = f"{name}/{path}" in workspace.excluded.in_submodules
        if is_persons or not _changed_in_run(workspace, _nearest_existing(file), until):
            continue
        if os.path.lexists(file):
            workspace.writer.set_aside(f"{name}/{path}", _NOT_COMMITTED)
        else:
            workspace.tell(f"Put back {name}/{path}, which had been removed from its submodule.")
        if not row.startswith("??"):
            tracked.append(path)
    if tracked:
        flags = ("--source=HEAD", "--staged", "--worktree", "--pathspec-from-file=-", "--pathspec-file-nul")
        inner("restore", *flags, stdin=nul_separated(tracked))


def _check_out_again(workspace: Workspace, name: str) -> None:
    """Check out a submodule from the objects that git still has. Nothing is fetched."""
    git = workspace.git
    if _has_objects(git, name):
        git.attempt("submodule", "update", "--quiet", "--init", "--no-fetch", "--checkout", "--", name)
    if is_checked_out(workspace, name):
        workspace.tell(f"Checked out the submodule {name} again, which had been removed.")
    else:
        workspace.tell(f"The submodule {name} has been removed. To get it back: git submodule update --init")


def _has_objects(git: Git, name: str) -> bool:
    """Whether the submodule's own git directory is still there. It goes by a name that need not be its path."""
    settings = git.attempt("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$") or ""
    for setting in settings.split("\0"):
        key, _, path = setting.partition("\n")
        if path == name:
            return (git.directory / "modules" / key.removeprefix("submodule.").removesuffix(".path")).is_dir()
    return False


def _nearest_existing(file: Path) -> Path:
    """Return the file, or else the nearest folder above it. Only its folder tells when a file was removed."""
    while not os.path.lexists(file):
        file = file.parent
    return file


def _changed_in_run(workspace: Workspace, place: Path, until: float) -> bool:
    return workspace.excluded.since < place.lstat().st_ctime <= until

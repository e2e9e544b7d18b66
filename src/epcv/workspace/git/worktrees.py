"""Making and removing epcv's own worktrees."""

import contextlib
import hashlib
import os
import shutil
import threading
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from epcv.files import readable_names
from epcv.folders import data_folder, is_writable, require_writable
from epcv.workspace.git.commands import Git

# Git reads every worktree's files while it adds or removes one, and fails on one that is half made.
_ONE_AT_A_TIME = threading.Lock()
_DISCARDED = ".discarded-"


def worktrees_folder(git: Git, change: str) -> Path:
    """Return the folder for a change's worktrees: in the user's state folder, or else in epcv's data folder.

    It is outside the repository, because test runners skip any path that holds `.git`, and find any that does not.
    """
    repository = hashlib.sha256(os.fsencode(git.common_directory)).hexdigest()[:10]
    roots = (platformdirs.user_state_path("epcv"), data_folder())
    candidates = [(root / "worktrees" / repository / change).resolve() for root in roots]
    # Worktrees that an earlier run left may hold work, so their folder comes first.
    for folder in candidates:
        if readable_names(folder):
            return folder
    for folder in candidates:
        if is_writable(folder):
            return folder
    return candidates[0]


def require_room_for_worktrees(folder: Path) -> None:
    """Refuse if worktrees cannot be made in `folder`."""
    require_writable(folder, "worktrees", "EPCV_HOME or XDG_STATE_HOME")


def reconnect_worktrees(git: Git, change: str) -> Path:
    """Return the folder of a change's worktrees, after fixing the links of any that a move of the repository broke.

    Such worktrees stay where they are, because what is installed in them names that place.
    """
    folder = worktrees_folder(git, change)
    for root, directory in registered_worktrees(git, folder.parents[1]).items():
        link = root / ".git"
        if root.parent.name != change or not link.is_file():
            continue
        linked_to = Git(root).directory
        if linked_to != directory.resolve():
            if (linked_to / "HEAD").exists():
                # The repository was copied, and the worktree is still the original's.
                shutil.rmtree(directory, ignore_errors=True)
                continue
            link.write_bytes(os.fsencode(f"gitdir: {directory}\n"))
        folder = root.parent
    return folder


def add_worktree(git: Git, path: Path, commit: str) -> None:
    """Make a detached worktree of `commit`, in place of any that is at `path`."""
    require_room_for_worktrees(path.parent)
    remove_worktree(git, path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with _ONE_AT_A_TIME:
        git("worktree", "add", "--detach", "--no-checkout", str(path), commit)
    Git(path)("reset", "--hard", "--quiet")


def registered_worktrees(git: Git, folder: Path) -> dict[Path, Path]:
    """Return the git directory of each worktree under `folder`, whether or not the worktree still exists."""
    found = {}
    for pointer in (git.common_directory / "worktrees").glob("*/gitdir"):
        directory = pointer.parent
        link = (directory / pointer.read_text().strip()).resolve()
        if link.parent.is_relative_to(folder):
            found[link.parent] = directory
    return found


def remove_worktree(git: Git, path: Path) -> None:
    """Remove one worktree. Unlike `git worktree prune`, this never touches a worktree of the user's."""
    # Renamed first, so that a kill leaves no half of a worktree to be used. Any change's next removal deletes it.
    all_changes = path.parent.parent
    with _ONE_AT_A_TIME:
        with contextlib.suppress(OSError):
            path.rename(all_changes / f"{_DISCARDED}{os.urandom(4).hex()}")
        for directory in registered_worktrees(git, path).values():
            (directory / "gitdir").unlink(missing_ok=True)
            shutil.rmtree(directory, ignore_errors=True)
    for folder in (path, *all_changes.glob(f"{_DISCARDED}*")):
        shutil.rmtree(folder, ignore_errors=True)


def copy_ignored(source: Path, target: Path, patterns: Sequence[str]) -> None:
    """Copy what matches `patterns` from one working tree to another.

    No file is replaced: in a folder that has tracked files too, those may hold uncommitted edits.
    """

    def present(folder: str, names: list[str]) -> list[str]:
        copy = target / Path(folder).relative_to(source)
        return [name for name in names if (copy / name).is_symlink() or (copy / name).is_file()]

    for pattern in patterns:
        for found in source.glob(pattern.strip("/")):
            destination = target / found.relative_to(source)
            destination.parent.mkdir(parents=True, exist_ok=True)
            if found.is_dir():
                shutil.copytree(
                    found, destination, symlinks=True, ignore=present, copy_function=_copy_file, dirs_exist_ok=True
                )
            elif found.exists() and not destination.exists():
                _copy_file(found, destination)


def _copy_file(source: str | Path, destination: str | Path) -> None:
    """Copy a file. A named pipe or a socket, such as a secret manager's .env, is linked to instead."""
    if os.path.isfile(source):
        shutil.copy2(source, destination)
    else:
        os.symlink(source, destination)

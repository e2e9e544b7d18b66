"""The files of a plan that stay out of git, because a person has git ignore them.

Once committed on the change's branch, they would leave the disk as soon as another branch is checked out.
"""

import os
from collections.abc import Iterable
from pathlib import PurePosixPath

from epcv.change.state import State
from epcv.change.store import STATE_FILE
from epcv.formats.craftsman.tracker import PROGRESS_FILE
from epcv.paths import leaves_repository
from epcv.run.lookup.locate import Change
from epcv.workspace.git.commands import Git
from epcv.workspace.writer import Writer

_REPORTS = ("04-commit-msg", "05-gitlab-mr", "06-")


def ignored_by_person(change: Change, state: State, files: Iterable[str]) -> set[str]:
    """Return those of the plan's files that git ignores, and that epcv did not write."""
    return change.git.ignoring(path for path in files if not _is_written_by_epcv(change, state, path))


def local_files(change: Change, state: State, git: Git, files: Iterable[str]) -> frozenset[str]:
    """Return those of the plan's files in this working tree that no commit is to hold."""
    files = list(files)
    local = {path for path in files if _is_link_to_elsewhere(git, path)}
    # A worker has only what is committed.
    if not state.pooled:
        local |= ignored_by_person(change, state, files)
    if local:
        # A file that is committed already stays in git.
        local -= git.files(change.tip() or "HEAD", *local).keys()
    return frozenset(local)


def lend(checkout: Writer, home: Git, files: Iterable[str]) -> None:
    """Copy local files into the change's worktree, unless a killed run has left its own copies there."""
    for path in files:
        data = checkout.read(path)
        if data is not None and not os.path.lexists(home.root / path):
            checkout.note_seen(path, data)
            (home.root / path).parent.mkdir(parents=True, exist_ok=True)
            (home.root / path).write_bytes(data)


def give_back(checkout: Writer, home: Git, files: Iterable[str]) -> None:
    """Write what the run has changed in local files, such as their ticks, to the person's checkout."""
    for path in files:
        file = home.root / path
        if not file.is_file():
            continue
        data = file.read_bytes()
        if not checkout.has_seen(path, data):
            checkout.write(path, data)


def _is_written_by_epcv(change: Change, state: State, path: str) -> bool:
    """Return whether this is the state, a report, or a part of a plan that epcv drafted from a request."""
    file = PurePosixPath(path)
    if str(file.parent) != change.folder:
        return False
    if file.name == STATE_FILE or file.name.startswith(_REPORTS):
        return True
    is_drafted = bool(state.request_digest)
    if file.name == PROGRESS_FILE:
        return is_drafted or change.plan != change.folder
    return is_drafted and file.name.startswith("0")


def _is_link_to_elsewhere(git: Git, path: str) -> bool:
    file = git.root / path
    return file.is_symlink() and leaves_repository(path, os.readlink(file))

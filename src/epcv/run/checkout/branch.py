"""Putting a working tree on the change's branch, with the plan's files."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from epcv.errors import Refused
from epcv.files import write_atomically
from epcv.run.lookup.locate import Change
from epcv.text import one_line, some
from epcv.workspace.git.commands import Git
from epcv.workspace.writer import Writer


def starting_commit(change: Change, base: str | None) -> str:
    """Return the branch's tip; or, for a branch that is new or has been merged, `base` or HEAD."""
    git = change.git
    tip = change.tip()
    start = git.commit_id(base or "HEAD")
    if not start:
        raise Refused(f"--base {base} names no commit. List the branches with: git branch --all")
    if tip and (base or change.checked_out_in() or not git.is_ancestor(tip, start)):
        return tip
    return start


def switch(git: Git, branch: str, commit: str) -> None:
    """Put `branch` at `commit` and check it out, or refuse if a file is in the way."""
    code, _, errors = git.execute("switch", "--quiet", "--no-track", "--no-overwrite-ignore", "-C", branch, commit)
    if code:
        raise Refused(
            f"git cannot switch to {branch}: {one_line(errors, 600)} To leave this checkout alone: --worktree"
        )


def read_files(root: Path, paths: Sequence[str]) -> dict[str, bytes]:
    """Return the content of those of the `paths` that are files."""
    return {path: (root / path).read_bytes() for path in paths if (root / path).is_file()}


def add_missing(root: Path, files: dict[str, bytes]) -> None:
    """Write those of the `files` whose paths are free."""
    for path, data in files.items():
        if not os.path.lexists(root / path):
            write_atomically(root / path, data)


def copy_draft(checkout: Git, home: Git, paths: Sequence[str], warn: Callable[[str], None]) -> list[str]:
    """Copy uncommitted plan files into the change's worktree. Return those that the checkout can give up."""
    moved = []
    behind = []
    for path in paths:
        committed = checkout.checked_out("HEAD", path)
        target = home.root / path
        draft = read_files(checkout.root, [path]).get(path)
        on_branch = read_files(home.root, [path]).get(path)
        if draft == committed:
            continue
        if on_branch not in (None, committed, draft):
            behind.append(path)
            continue
        moved.append(path)
        if draft is None:
            target.unlink(missing_ok=True)
        else:
            write_atomically(target, draft)
    if behind:
        warn(f"Not using your edits to {some(behind)}: the change's branch has changed these too. Edit them there.")
    return moved


def give_up_draft(checkout: Git, paths: Sequence[str], writer: Writer) -> None:
    """Take the draft out of the checkout once it is committed on the branch. It would stand in the way of a merge."""
    for path in paths:
        committed = checkout.checked_out("HEAD", path)
        if committed is None:
            writer.discard(path)
        else:
            writer.write(path, committed)
    if paths:
        checkout.unstage(paths)

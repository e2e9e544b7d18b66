"""Making a copy of a checkout into a repository of its own, which borrows the original's objects and writes none."""

import contextlib
import os
import re
import shutil
import time
from pathlib import Path

from epcv.workspace.git.commands import Git, nul_separated
from epcv.workspace.workspace import Workspace

_SHARED_FILES = ("shallow", "info/exclude", "info/attributes")
_OWN_FILES = ("index", "sharedindex.*", "info/sparse-checkout")
_REF_FOLDERS = ("refs/heads", "refs/remotes", "refs/tags")


def copy_repository(original: Git, root: Path) -> Workspace:
    """Make the files in `root` a repository like the original. Its HEAD has them all, committed or not."""
    git = Git(root)
    git("init", "-q", "--template=", f"--object-format={original('rev-parse', '--show-object-format')}")
    _borrow_objects_and_settings(original, git)
    _copy_refs(original, git)
    _ignore_nested_repositories(original, git)

    # By way of the index, which alone knows of a file that was added although git ignores it.
    unmerged = git.paths("diff-files", "-z", "--name-only", "--diff-filter=U")
    git("update-index", "--add", "--remove", "-z", "--stdin", stdin=nul_separated(unmerged))
    workspace = Workspace(root, "check", is_persons=False)
    head = original("rev-parse", "HEAD")
    overlooked = workspace.stand_on(git.keep(git("write-tree"), "Staged", head))
    workspace.excluded.users = set(overlooked)
    workspace.excluded.ignored = set(workspace.ignored())
    workspace.excluded.since = time.time()

    tree = workspace.snapshot()
    if tree != git.tree_id(head):
        head = git.keep(tree, "Uncommitted edits", head)
    git.point("HEAD", head)
    workspace.advance(head, tree)
    workspace.reset_index()
    return workspace


def _borrow_objects_and_settings(original: Git, git: Git) -> None:
    (git.directory / "info").mkdir(exist_ok=True)
    (git.directory / "objects/info/alternates").write_bytes(os.fsencode(original.common_directory / "objects") + b"\n")
    for source, patterns in ((original.common_directory, _SHARED_FILES), (original.directory, _OWN_FILES)):
        for pattern in patterns:
            for file in source.glob(pattern):
                with contextlib.suppress(FileNotFoundError):
                    shutil.copy2(file, git.directory / file.relative_to(source))

    for file in (original.common_directory / "config", original.directory / "config.worktree"):
        git("config", "--add", "include.path", str(file))
    # The original may be a worktree of a bare repository. A later line overrides an included one.
    with (git.directory / "config").open("a") as config:
        config.write("[core]\n\tbare = false\n")


def _copy_refs(original: Git, git: Git) -> None:
    """Copy the branches and tags, from which a build may take its version, and be on the same branch."""
    commands = original.raw("for-each-ref", "--format=create %(refname) %(objectname)", *_REF_FOLDERS)
    git("-c", "core.logAllRefUpdates=false", "update-ref", "--stdin", stdin=commands)
    if branch := original.branch():
        git("symbolic-ref", "HEAD", f"refs/heads/{branch}")
    else:
        git("update-ref", "--no-deref", "HEAD", original("rev-parse", "HEAD"))


def _ignore_nested_repositories(original: Git, git: Git) -> None:
    """Ignore the untracked repositories. They were copied without their .git, and would look like new work."""
    untracked = original.paths("ls-files", "-z", "--others", "--exclude-standard")
    with (git.directory / "info/exclude").open("ab") as rules:
        for entry in untracked:
            if entry.endswith("/"):
                pattern = re.sub(r"[\\*?\[]", r"\\\g<0>", entry)
                rules.write(os.fsencode(f"\n/{pattern}\n"))

"""Merging two trees in a scratch folder, so that git never writes over a file in a working tree."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from epcv.errors import GitError
from epcv.workspace.git.commands import Git, nul_separated
from epcv.workspace.git.objects import SUBMODULE

# How conflict markers name the two sides.
OURS = "branch"
THEIRS = "this task"
BASE = "base"

_OUR_STAGE = "2"


@dataclass(frozen=True)
class Merge:
    """The result of a merge."""

    tree: str
    """With conflict markers where there are conflicts."""
    conflicts: list[str]


def merge_trees(
    git: Git,
    base: str,
    ours: str,
    theirs: str,
    *,
    prefer_theirs: bool = False,
    labels: tuple[str, str] = (OURS, THEIRS),
) -> Merge:
    """Apply the changes from `base` to `theirs` on `ours`. Only the files that a side has changed are written out."""
    with tempfile.TemporaryDirectory(prefix="epcv-merge-") as scratch:
        folder = Path(scratch, "files").resolve()
        folder.mkdir()
        merging = Git(folder)
        merging.settings.update(git.settings | {"core.sparseCheckout": "false"})
        env = {"GIT_DIR": str(git.directory), "GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": f"{scratch}/index"}
        merging("read-tree", ours, env=env)

        # In a conflict git may leave our side as it finds it, so that must be there.
        present = [change.path for change in git.changes(base, ours) if not change.deleted]
        present += [change.path for change in git.changes(ours, theirs) if not change.added]
        merging("checkout-index", "-u", "-z", "--stdin", stdin=nul_separated(set(present)), env=env)

        names = {f"GITHEAD_{ours}": labels[0], f"GITHEAD_{theirs}": labels[1]}
        options = ["--theirs"] if prefer_theirs else []
        code, _, errors = merging.execute("merge-recursive", *options, base, "--", ours, theirs, env=env | names)
        unmerged = merging.paths("ls-files", "-z", "-u", env=env)
        conflicts = sorted({row.split("\t", 1)[1] for row in unmerged})
        if code and not conflicts and errors:
            raise GitError(f"Cannot apply saved work in {git.root}: {errors}")
        if conflicts:
            _stage_conflicts(merging, unmerged, env)
        return Merge(merging("write-tree", env=env), conflicts)


def _stage_conflicts(merging: Git, unmerged: list[str], env: dict[str, str]) -> None:
    """Stage each file as the merge left it, and our side of each submodule. `unmerged` is from `git ls-files -u`."""
    conflicts = set()
    submodules = []
    for row in unmerged:
        details, path = row.split("\t", 1)
        mode, commit, stage = details.split()
        conflicts.add(path)
        if mode == SUBMODULE and stage == _OUR_STAGE and os.path.isdir(merging.root / path):
            submodules.append(f"{mode} {commit}\t{path}")
    merging("update-index", "--force-remove", "-z", "--stdin", stdin=nul_separated(conflicts), env=env)
    merging("update-index", "-z", "--index-info", stdin=nul_separated(submodules), env=env)
    # Where a file meets a folder, git leaves the file under another name.
    left = merging.paths("ls-files", "-z", "--others", env=env)
    merging("update-index", "--add", "--replace", "-z", "--stdin", stdin=nul_separated(left), env=env)

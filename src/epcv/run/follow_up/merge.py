"""Working out the merge of another commit into a change's branch. No ref moves, and no file is touched."""

from dataclasses import dataclass

from epcv.change.report import DESCRIPTION_FILE, MESSAGE_FILE, REPORT_FILE
from epcv.change.state import MergeSource
from epcv.change.store import STATE_FILE
from epcv.config.model import CONFIG_FILE
from epcv.errors import Refused
from epcv.paths import matching
from epcv.run.checkout.held import Checkout
from epcv.run.lookup.locate import Change
from epcv.text import some
from epcv.workspace.git.commands import Git
from epcv.workspace.git.merging import BASE, OURS, merge_trees
from epcv.workspace.workspace import Workspace


@dataclass(frozen=True)
class PlannedMerge:
    """The trees of one merge. Where nothing is in conflict, all three are the same."""

    source: MergeSource
    shared: str
    """The commit from which both sides went on."""
    conflicts: list[str]
    marked: str
    """With conflict markers."""
    as_theirs: str
    """With each conflict decided for the commit that is merged in."""
    as_ours: str
    """With each conflict decided for the change's branch."""


def plan_merge(change: Change, checkout: Checkout, source: MergeSource) -> PlannedMerge:
    """Merge `source` with the checkout's head. Refuse what only a person can put right."""
    workspace = checkout.workspace
    git = workspace.git
    shared = source.shared or git.attempt("merge-base", workspace.head, source.commit)
    if not shared:
        raise Refused(
            f"{change.branch} and {source.name} have no commit in common here. "
            "If this clone is shallow: git fetch --unshallow"
        )
    old = git.tree_id(shared)
    ours = workspace.head_tree
    theirs = _without_rewritten_files(git, change, old, ours, git.tree_id(source.commit))
    labels = (OURS, BASE)
    merged = merge_trees(git, old, ours, theirs, labels=labels)
    as_theirs = merged.tree
    as_ours = merged.tree
    if merged.conflicts:
        _require_open_to_a_coder(change, checkout, source, merged.conflicts)
        as_theirs = merge_trees(git, old, ours, theirs, prefer_theirs=True, labels=labels).tree
        as_ours = merge_trees(git, old, theirs, ours, prefer_theirs=True, labels=(BASE, OURS)).tree
    _require_nothing_in_the_way(workspace, source, merged.tree)
    return PlannedMerge(source, shared, merged.conflicts, merged.tree, as_theirs, as_ours)


def code_of(workspace: Workspace, tree: str) -> str:
    """Return `tree` as a snapshot would see it: the files that snapshots leave out are as the head has them."""
    changes = workspace.git.changes(workspace.head_tree, tree)
    code = {change.path: change.entry for change in changes if not workspace.omits(change.path)}
    return workspace.git.graft(workspace.head_tree, code)


def _without_rewritten_files(git: Git, change: Change, old: str, ours: str, theirs: str) -> str:
    """Return their tree without its edits to the files that epcv writes anew, where the branch has changed those."""
    rewritten = {*change.exports, *map(change.path_of, (REPORT_FILE, MESSAGE_FILE, DESCRIPTION_FILE))}
    ours_stand = {found.path for found in git.changes(old, ours) if found.path in rewritten}
    ours_stand.add(change.path_of(STATE_FILE))
    undone = {found.path: found.old_entry for found in git.changes(old, theirs) if found.path in ours_stand}
    return git.graft(theirs, undone)


def _require_open_to_a_coder(change: Change, checkout: Checkout, source: MergeSource, conflicts: list[str]) -> None:
    closed = set(matching(checkout.protected, conflicts))
    closed.update(path for path in conflicts if checkout.workspace.omits(path))
    if closed:
        raise Refused(
            f"{source.name} conflicts with {change.branch} in {some(sorted(closed))}, which no coder may change. "
            f"Merge it yourself: git switch {change.branch} && git merge {source.name}"
        )


def _require_nothing_in_the_way(workspace: Workspace, source: MergeSource, tree: str) -> None:
    """Refuse a merge that would replace a file of the person's, or their uncommitted edit to epcv.toml."""
    git = workspace.git
    in_the_way = {found.path for found in git.changes(workspace.head_tree, tree)} & workspace.excluded.users
    if CONFIG_FILE in in_the_way and not git("status", "--porcelain", "--", CONFIG_FILE):
        in_the_way.remove(CONFIG_FILE)
    if in_the_way:
        raise Refused(
            f"{source.name} changes {some(sorted(in_the_way))}, where you have work that is not committed. "
            "Commit or move it, or leave this checkout alone with --worktree."
        )

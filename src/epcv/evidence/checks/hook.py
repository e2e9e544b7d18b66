"""Running the user's pre-commit hook on a tree, without making a commit."""

from dataclasses import dataclass
from pathlib import Path

from epcv.evidence.checks.runner import CheckRunner
from epcv.workspace.process.runner import Result


@dataclass(frozen=True)
class HookRun:
    """What came of running the hook."""

    result: Result
    tree: str
    """The tree that it was given, with what it staged, and with its edits to the files being committed."""

    @property
    def ending(self) -> str:
        if self.result.ok:
            return "passed"
        if self.result.timed_out:
            return "timed out"
        return "refused the commit"


def run_hook(check_runner: CheckRunner, tree: str) -> HookRun:
    """Run the hook with `tree` staged. One that reformats and refuses is run once more, on what it made."""
    first = _run_once(check_runner, tree)
    if first.result.ok or first.result.timed_out or first.tree == tree:
        return first
    return _run_once(check_runner, first.tree)


def _run_once(check_runner: CheckRunner, tree: str) -> HookRun:
    workspace = check_runner.workspace
    git = workspace.git

    check_runner.disk.switch_to(tree)
    check_runner.on_activity("Running the pre-commit hook")
    with check_runner.turn(alone=check_runner.has_exclusive_checks), workspace.snapshots.staged() as env:
        check_runner.disk.mark_dirty()
        result = check_runner.hooks.run("pre-commit", env=env, scratch=Path(env["GIT_INDEX_FILE"]).parent)
        exit_code, index_tree, _ = git.execute("write-tree", env=env)
    _, on_disk = check_runner.disk.undo_writes()

    staged = []
    if exit_code == 0:
        staged = git.changes(tree, index_tree.decode().strip())
    if not staged and not on_disk:
        return HookRun(result, tree)

    being_committed = {change.path for change in git.changes(workspace.head_tree, tree)}
    edits = [*staged, *(change for change in on_disk if change.path in being_committed)]
    files = {change.path: change.entry for change in edits if not workspace.omits(change.path)}
    return HookRun(result, git.graft(tree, files))

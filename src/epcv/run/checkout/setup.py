"""`setup` in a worktree: when it is made, and again when other tasks have changed the dependencies."""

from pathlib import Path

from epcv.config.model import CONFIG_FILE, Config
from epcv.evidence.classify import lists_dependencies
from epcv.run.checkout.held import Checkout, CheckoutContext
from epcv.text import clip, some
from epcv.workspace.masking import mask
from epcv.workspace.process.runner import Runner
from epcv.workspace.process.sandbox import Access


def run_setup(root: Path, config: Config, runner: Runner, where: str = "in a worktree") -> str | None:
    """Run the `setup` commands in `root`. Return what went wrong, if anything did."""
    for command in config.setup:
        result = runner.run(command, cwd=root, timeout=config.check_timeout, access=Access(root))
        if result.ok:
            continue
        if result.timed_out:
            output = "It timed out."
        else:
            output = clip(mask(result.stdout.strip()), 2000)
        return f"The setup command `{command}` failed {where}:\n{output}"
    return None


def new_dependencies(checkout: Checkout, tree: str) -> list[str]:
    """Return the manifests and lock files in `tree` that differ from those that the checkout has installed."""
    changes = checkout.workspace.git.changes(checkout.installed or tree, tree)
    return [change.path for change in changes if lists_dependencies(change.path)]


def install_again(checkout: Checkout, tree: str, context: CheckoutContext) -> bool:
    """Run `setup` if `tree`, which is on disk, has new dependencies. Return False if it failed.

    A failure only warns. The checks then fail, and their report reaches a coder that can fix it.
    """
    changed = []
    if context.config.setup:
        changed = new_dependencies(checkout, tree)
    if changed:
        failure = _run_setup_again(checkout, tree, context)
        if failure:
            context.warn(f"After a change to {some(changed)}: {failure}")
            return False
    checkout.note_installed(tree)
    return True


def _run_setup_again(checkout: Checkout, tree: str, context: CheckoutContext) -> str | None:
    """Run `setup` so that nothing which it writes is taken for a task's work."""
    workspace = checkout.workspace
    excluded = workspace.excluded
    # The untracked files here are mostly setup's own, which it may write again and add to.
    untracked = excluded.users
    excluded.users = {CONFIG_FILE}
    ignored_before = set(workspace.ignored())
    try:
        with checkout.guarded("setup"):
            return run_setup(workspace.root, context.config, context.runner)
    finally:
        excluded.users = untracked
        _, now_untracked = workspace.snapshots.differences()
        untracked.update(path for path in now_untracked if not workspace.omits(path))
        excluded.ignored.update(set(workspace.ignored()) - ignored_before)
        # This takes out what it did to the code, such as to a lock file.
        workspace.restore(tree)

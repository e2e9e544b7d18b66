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
    """Returns what went wrong, if anything did."""
    for command in config.setup:
        result = runner.run(command, cwd=root, timeout=config.check_timeout, access=Access(root))
        if not result.ok:
            output = "It timed out." if result.timed_out else clip(mask(result.stdout.strip()), 2000)
            return f"The setup command `{command}` failed {where}:\n{output}"
    return None


def new_dependencies(checkout: Checkout, tree: str) -> list[str]:
    """The manifests and lock files in `tree` that differ from those that the site has installed."""
    changes = checkout.workspace.git.changes(checkout.installed or tree, tree)
    return [change.path for change in changes if lists_dependencies(change.path)]


def install_again(checkout: Checkout, tree: str, context: CheckoutContext) -> bool:
    """`tree` is on disk. A failure is left to the checks, whose report reaches a coder that can mend it."""
    workspace = checkout.workspace
    if context.config.setup and (changed := new_dependencies(checkout, tree)):
        # The untracked files here are mostly setup's own, which it may write again and add to.
        untracked, workspace.excluded.users = workspace.excluded.users, {CONFIG_FILE}
        not_setups = set(workspace.ignored())
        try:
            with checkout.guarded("setup"):
                failure = run_setup(workspace.root, context.config, context.runner)
        finally:
            workspace.excluded.users = untracked
            untracked.update(path for path in workspace.snapshots.differences()[1] if not workspace.omits(path))
            workspace.excluded.ignored.update(set(workspace.ignored()) - not_setups)
            # What it did to the code, such as to a lock file, is no task's work.
            workspace.restore(tree)
        if failure:
            context.warn(f"After a change to {some(changed)}: {failure}")
            return False
    checkout.installed = tree
    return True

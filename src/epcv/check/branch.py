"""Applying the evidence rules to a checkout's branch and uncommitted edits."""

from collections.abc import Callable

from epcv.change.plan import Task
from epcv.change.replies import CoderReply
from epcv.change.state import RuleResult
from epcv.check.base import Base, find_base
from epcv.check.files import copy_files
from epcv.check.relocation import RelocatingRunner, Relocation
from epcv.check.repository import copy_repository
from epcv.check.result import CheckResult
from epcv.check.scratch import RECORDS, scratch_folder
from epcv.check.settings import checks_for, committed_config, judge_settings, proposed_config
from epcv.config.model import Config
from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.cache import CheckCache
from epcv.evidence.checks.runner import CheckRunner
from epcv.evidence.examine import RULES, examine
from epcv.run.signals import interrupting
from epcv.workspace.git.commands import Git
from epcv.workspace.git.hooks import Hooks
from epcv.workspace.git.worktrees import require_room_for_worktrees, worktrees_folder
from epcv.workspace.masking import masked
from epcv.workspace.process.runner import Runner
from epcv.workspace.process.sandbox import require_sandbox
from epcv.workspace.workspace import Workspace

OnActivity = Callable[[str], None]

# No change has this name, so the folder is never one of a change's worktrees.
_COPIES = "_check"


def check_branch(git: Git, base_name: str | None, on_activity: OnActivity = lambda _: None) -> CheckResult:
    """Examine all that differs between a checkout and its merge base. The checkout and its repository are only read."""
    base = find_base(git, base_name)
    config = committed_config(git, base)
    copies = worktrees_folder(git, _COPIES)
    require_room_for_worktrees(copies)

    with scratch_folder(copies) as scratch:
        # Some tools name a project after its folder.
        relocation = Relocation(git.root, scratch / "copy" / git.root.name)
        runner = RelocatingRunner(scratch / RECORDS, relocation)
        with interrupting(runner):
            on_activity("Copying the checkout")
            copy_files(git, relocation, runner.raise_if_interrupted)
            workspace = copy_repository(git, relocation.copy)
            result = _examine_copy(workspace, base, config, runner, on_activity)
            runner.raise_if_interrupted()
    return result


def _examine_copy(
    workspace: Workspace, base: Base, committed: Config | None, runner: Runner, on_activity: OnActivity
) -> CheckResult:
    after = workspace.head_tree
    before = workspace.git.tree_id(base.merge_base)
    paths = [change.path for change in workspace.git.changes(before, after)]
    if not paths:
        return CheckResult(base)
    # To the rules, the whole branch is one task's work that stands on the merge base.
    workspace.head = base.merge_base
    workspace.head_tree = before

    config = committed or proposed_config(workspace, before, after)
    if config.sandbox:
        require_sandbox()
        runner.sandbox = True
    check_runner = CheckRunner(
        workspace,
        runner,
        config.model_copy(update={"checks": checks_for(config, paths)}),
        CheckCache(),
        hooks=Hooks(workspace.git, runner, config.check_timeout),
        on_activity=on_activity,
    )
    reply = CoderReply(status="done", summary="")
    attempt = Attempt(Task("", ""), reply, before, after, check_runner, config.protect, whole_branch=True)

    results = [judge_settings(attempt, base, config, is_proposed=committed is None)]
    results += _apply_rules(attempt)
    return CheckResult(base, len(paths), [masked(result) for result in results])


def _apply_rules(attempt: Attempt) -> list[RuleResult]:
    results = examine(attempt).results
    return [result for rule, result in zip(RULES, results, strict=True) if not rule.only_for_tasks]

"""The shell commands that a run may use."""

from collections.abc import Sequence

from epcv.change.plan import Plan
from epcv.config.evidence import Check, EvidenceSettings


def all_checks(settings: EvidenceSettings, plan_checks: Sequence[str] = ()) -> list[Check]:
    """Return the configured checks, and then those of the plan that are not among them."""
    checks = list(settings.checks)
    for command in plan_checks:
        is_there = any(check.run == command and check.cwd == "." for check in checks)
        if command.strip() and not is_there:
            checks.append(Check(run=command))
    return checks


def allowed_commands(settings: EvidenceSettings, plan: Plan) -> list[str]:
    """Return every shell command that approving `plan` allows, once each."""
    commands = [check.run for check in all_checks(settings, plan.checks)]
    if settings.serve and any(task.proof for task in plan.tasks):
        commands.append(settings.serve.command)
    for task in plan.tasks:
        if task.action == "terminal":
            commands.append(task.command)
        commands.extend(task.proof)
    return list(dict.fromkeys(commands))

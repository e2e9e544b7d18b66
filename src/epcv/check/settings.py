"""The settings that a branch is judged by. They are the base's, so that the branch cannot loosen them."""

import tempfile
from pathlib import Path

from epcv.change.state import RuleResult
from epcv.check.base import Base
from epcv.config.evidence import Check
from epcv.config.load import load_config
from epcv.config.model import CONFIG_FILE, Config
from epcv.errors import ConfigError
from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.disk import Disk
from epcv.evidence.checks.outcome import named
from epcv.evidence.messages import listing
from epcv.evidence.ruling import Ruling
from epcv.paths import matching
from epcv.project.proposal import proposed_settings
from epcv.workspace.git.commands import Git
from epcv.workspace.workspace import Workspace


def committed_config(git: Git, base: Base) -> Config | None:
    """Return the base's epcv.toml, if it has one."""
    content = git.read(base.tip, CONFIG_FILE)
    if content is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, CONFIG_FILE)
        file.write_bytes(content)
        try:
            return load_config(file.parent)
        except ConfigError as error:
            faults = str(error).replace(str(file), f"{base.name}:{CONFIG_FILE}")
            raise ConfigError(f"{faults}\nThe settings come from {base.name}, so fix them there.") from error


def proposed_config(workspace: Workspace, before: str, after: str) -> Config:
    """Return what `epcv init` would propose before the work. If that is no check at all, then after it."""
    disk = Disk(workspace)
    with disk.holding(after):
        disk.switch_to(before)
        settings = proposed_settings(workspace.git)
    if not settings.checks:
        settings = proposed_settings(workspace.git)
    return Config(checks=settings.checks)


def checks_for(config: Config, paths: list[str]) -> list[Check]:
    """Return the checks that work on these files must pass. A branch has no phases, so none waits for one."""
    concerned = [check for check in config.checks if not check.paths or matching(check.paths, paths)]
    return [check.model_copy(update={"when": "task"}) for check in concerned]


def judge_settings(attempt: Attempt, base: Base, config: Config, *, is_proposed: bool) -> RuleResult:
    """Say where the settings came from, and raise a concern for each file of settings that the branch changes."""
    ruling = Ruling()
    if not is_proposed:
        ruling.say(f"They are those of {base.name}.")
    elif config.checks:
        checks = listing(named(check) for check in config.checks)
        ruling.point_out(
            "", None, f"{base.name} has no {CONFIG_FILE}, so the checks are what `epcv init` would propose: {checks}."
        )
    else:
        ruling.warn(
            f"{base.name} has no {CONFIG_FILE}, and no checks were found. "
            f"Run `epcv init`, name your test command in `checks`, and commit that to {base.name}."
        )
    if left_out := len(config.checks) - len(attempt.checks):
        ruling.say(f"Checks left out, because nothing under their `paths` has changed: {left_out}.")

    own_files = [pattern for pattern in config.protected if pattern not in config.protect]
    for path in matching(own_files, attempt.paths):
        message = f"This changes how epcv judges work. It counts only once it is on {base.name}."
        ruling.concern(path, attempt.first_changed_line(path), message)
    return ruling.result("settings")

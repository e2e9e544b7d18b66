"""Workflows of GitHub Actions, which Gitea and Forgejo write in the same way."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from epcv.project.ci.base import DEPLOYMENT, NOT_FOR_CHANGES, Script
from epcv.project.shell import MAY_FAIL
from epcv.project.survey import Folder, items, string, strings, table

_FILES = re.compile(r"\.(github|gitea|forgejo)/workflows/[^/]+\.ya?ml")
_EVENTS = {"pull_request", "pull_request_target", "merge_group", "workflow_call"}
# Tokens for caches and for reports are set for whole jobs, and no check needs them.
_SECRET = re.compile(r"\bsecrets\.(?!GITHUB_TOKEN|CODECOV|COVERALLS|TURBO|NX_|SONAR)(\w+)")
_ENV_VALUE = re.compile(r"\$\{\{ *env\.(\w+) *\}\}")
_TASK_FROM_MATRIX = re.compile(r"(?m)(?:^|(?:run|make|just|pnpm|yarn|-e|-s) [\w:-]*)(\$\{\{ *matrix\.([\w-]+) *\}\})")
_STARTS_SERVICES = re.compile(r"docker[ -]compose\b.* up|docker run|systemctl start|service \S+ start")
_RARE_CONDITION = re.compile(
    r"(?<!!)startsWith\(github.ref, *'refs/tags|^[^|]*== *'(release|schedule|workflow_dispatch)'[^|]*$|^false$"
)
_OTHER_SYSTEM = re.compile(r"(os|platform) *== *'windows", re.IGNORECASE)
_ACTIONS = {
    "astral-sh/ruff-action": ("ruff {}", "check"),
    "chartboost/ruff-action": ("ruff {}", "check"),
    "golangci/golangci-lint-action": ("golangci-lint run {}", ""),
    "jakebailey/pyright-action": ("pyright", ""),
    "pre-commit/action": ("pre-commit run --all-files", ""),
    "j178/prek-action": ("prek run --all-files", ""),
    "psf/black": ("black --check .", ""),
    "crate-ci/typos": ("typos", ""),
}
"""The command that an action stands for, and what goes in place of `{}` unless the step gives `args`."""


def files(root: Folder) -> list[str]:
    """Return the workflow files."""
    return sorted(filter(_FILES.fullmatch, root.files))


def has_jobs(root: Folder, file: str) -> bool:
    """Return whether a file can be read as a workflow."""
    return bool(table(root.data(file), "jobs"))


def scripts(root: Folder, file: str) -> Iterator[Script]:
    """Yield the scripts of a workflow's jobs."""
    workflow = table(root.data(file))
    for job in map(table, table(workflow, "jobs").values()):
        base = Script("", file, variables=_variables(workflow) | _variables(job))
        base.cwd = _default(workflow, job, "working-directory") or "."
        base.caveat = _caveat(job) or _job_caveat(job)
        if not _runs_for_changes(workflow.get("on")):
            base.caveat = NOT_FOR_CHANGES
        base.has_services = bool(table(job, "services"))
        for step in _steps(root, job):
            if script := _script(step, base, _default(workflow, job, "shell")):
                yield from _for_each_task(job, script)
            if _STARTS_SERVICES.search(string(step, "run")):
                base.has_services = True


def _steps(root: Folder, job: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield a job's steps, and those of the repository's own actions that it uses."""
    for step in map(table, items(job.get("steps"))):
        yield step
        action = string(step, "uses")
        if action.startswith("./"):
            file = root.first(*(posixpath.normpath(f"{action}/action.{end}") for end in ("yml", "yaml")))
            yield from map(table, items(table(root.data(file), "runs").get("steps")))


def _script(step: dict[str, Any], base: Script, default_shell: str) -> Script | None:
    text = string(step, "run") or _action_command(step)
    shell = string(step, "shell") or default_shell or "bash"
    if not text or not re.match(r"(ba)?sh\b", shell):
        return None
    variables = base.variables | _variables(step)
    return replace(
        base,
        text=_ENV_VALUE.sub(lambda use: variables.get(use[1], use[0]), text),
        cwd=string(step, "working-directory") or string(step, "with", "working-directory") or base.cwd,
        variables=variables,
        caveat=base.caveat or _caveat(step),
        secrets=_SECRET.findall(" ".join([text, *variables.values()])),
    )


def _action_command(step: dict[str, Any]) -> str:
    """Return the command that a known action stands for, or ""."""
    command, arguments = _ACTIONS.get(string(step, "uses").partition("@")[0], ("", ""))
    return command.format(string(step, "with", "args") or arguments)


def _runs_for_changes(trigger: Any) -> bool:
    if trigger is None:
        return True
    events = {*strings(trigger), *table(trigger)}
    push = table(trigger, "push")
    only_tags = "tags" in push and not {"branches", "branches-ignore"} & push.keys()
    return bool(events & _EVENTS) or ("push" in events and not only_tags)


def _caveat(job_or_step: dict[str, Any]) -> str:
    condition = string(job_or_step, "if")
    if string(job_or_step, "continue-on-error").lower() == "true":
        return MAY_FAIL
    if _RARE_CONDITION.search(condition):
        return NOT_FOR_CHANGES
    if _OTHER_SYSTEM.search(condition):
        return "CI runs it only on Windows"
    return ""


def _job_caveat(job: dict[str, Any]) -> str:
    steps = items(job.get("steps"))
    if job.get("environment"):
        return DEPLOYMENT
    if string(job, "runs-on").startswith("windows"):
        return "CI runs it only on Windows"
    if any("checkout@" in string(step, "uses") and string(step, "with", "repository") for step in steps):
        return "its job checks out another repository"
    toolchains = [
        string(step, "with", "toolchain") or string(step, "uses").partition("toolchain@")[2] for step in steps
    ]
    if any(toolchain.startswith(("nightly", "miri", "clippy")) for toolchain in toolchains):
        return "CI runs it with a nightly toolchain"
    return ""


def _default(workflow: dict[str, Any], job: dict[str, Any], key: str) -> str:
    return string(job, "defaults", "run", key) or string(workflow, "defaults", "run", key)


def _variables(owner: dict[str, Any]) -> dict[str, str]:
    return {str(name): value for name, value in table(owner, "env").items() if isinstance(value, str)}


def _for_each_task(job: dict[str, Any], script: Script) -> Iterator[Script]:
    """Yield a script once for each value of the job's matrix that names a task, or else as it is."""
    use = _TASK_FROM_MATRIX.search(script.text)
    if not use:
        yield script
        return
    expression, key = use.groups()
    matrix = table(job, "strategy", "matrix")
    values = strings(matrix.get(key)) + [string(row, key) for row in items(matrix.get("include"))]
    for value in [value for value in values if value] or [expression]:
        yield replace(script, text=script.text.replace(expression, value))

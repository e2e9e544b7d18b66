"""The verification record: which code has passed which commands.

"Verified" is never stored as a flag. It is looked up for the branch's tip, as that is now, whenever it is asked.
"""

import contextlib
import posixpath
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from epcv.change.plan import Plan, Task, digest
from epcv.change.report import DESCRIPTION_FILE, MESSAGE_FILE, REPORT_FILE
from epcv.change.state import MergeSource, State, Verification
from epcv.config.load import load_config
from epcv.config.model import CONFIG_FILE, Config
from epcv.errors import ConfigError
from epcv.run.lookup.locate import Change
from epcv.workspace.git.commands import Git

_MOST_RECORDS = 8
_NEEDED_BY_CHECKS = ("setup", "copy_files", "serve", "check_timeout", "flaky")


@dataclass(frozen=True)
class PlanPaths:
    """Which paths of a commit are the plan's, and so no part of the code."""

    own: list[str]
    """The plan's files, and the change folder."""
    written_by_tasks: list[str]
    """The files in that folder that tasks write, which are code."""

    @classmethod
    def of(cls, change: Change, plan: Plan | None, root: Path) -> "PlanPaths":
        """Return the paths of a plan that was read under `root`."""
        files = set()
        listed: frozenset[str] = frozenset()
        if plan:
            files = {file.relative_to(root).as_posix() for file in plan.files if file.is_relative_to(root)}
            listed = plan.task_files - files - change.exports
        if change.folder == ".":
            return cls(sorted({*files, *change.exports, REPORT_FILE, MESSAGE_FILE, DESCRIPTION_FILE}), [])
        inside = f"{change.folder}/"
        outside = {path for path in files if not path.startswith(inside)}
        return cls(sorted({change.folder, *outside}), sorted(path for path in listed if path.startswith(inside)))

    def holds(self, path: str) -> bool:
        """Return whether this file is the plan's."""
        return _is_among(path, self.own) and not _is_among(path, self.written_by_tasks)


def _is_among(path: str, places: list[str]) -> bool:
    return any(path == place or path.startswith(f"{place.rstrip('/')}/") for place in places)


def tip_of(change: Change) -> str | None:
    """Return the commit that stands for the change. With no branch, as after a merge, that is HEAD."""
    return change.tip() or change.git.commit_id("HEAD")


def with_branchs_checks(change: Change, config: Config) -> Config:
    """Return `config`, with the changes that the branch's commits make to the checks and to what those need.

    Otherwise a check that a person adds on the branch would count only while the branch is checked out.
    """
    git = change.git
    tip = change.tip()
    if not tip or git.is_on(change.branch):
        return config
    on_branch = git.read(tip, CONFIG_FILE)
    if on_branch is None or on_branch == git.read("HEAD", CONFIG_FILE):
        return config
    fork = git.attempt("merge-base", "HEAD", tip)
    if not fork:
        return config
    return _with_changed_checks(config, git.read(fork, CONFIG_FILE) or b"", on_branch, change.branch)


def with_merged_checks(change: Change, config: Config, source: MergeSource) -> Config:
    """Return `config`, with the changes to the checks that merging `source` brings."""
    git = change.git
    theirs = git.read(source.commit, CONFIG_FILE)
    shared = source.shared or git.attempt("merge-base", change.tip() or "HEAD", source.commit)
    if theirs is None or not shared:
        return config
    return _with_changed_checks(config, git.read(shared, CONFIG_FILE) or b"", theirs, source.name)


def with_bases_checks(git: Git, config: Config, usual_base: str, base: str) -> Config:
    """Return `config`, which is that of the commit `usual_base`, with the checks of the commit `base`."""
    theirs = git.read(base, CONFIG_FILE)
    if theirs is None:
        return config
    return _with_changed_checks(config, git.read(usual_base, CONFIG_FILE) or b"", theirs, base)


def _with_changed_checks(config: Config, at_fork: bytes, on_branch: bytes, branch: str) -> Config:
    if on_branch == at_fork:
        return config
    try:
        theirs = _parse_config(on_branch)
    except ConfigError as error:
        raise ConfigError(f"The {CONFIG_FILE} on {branch} cannot be used. {error}") from error
    before = Config()
    with contextlib.suppress(ConfigError):
        before = _parse_config(at_fork)
    removed = [check for check in before.checks if check not in theirs.checks]
    added = [check for check in theirs.checks if check not in before.checks and check not in config.checks]
    changes = {"checks": [check for check in config.checks if check not in removed] + added}
    for name in _NEEDED_BY_CHECKS:
        if getattr(theirs, name) != getattr(before, name):
            changes[name] = getattr(theirs, name)
    return config.model_copy(update=changes)


def _parse_config(data: bytes) -> Config:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, CONFIG_FILE).write_bytes(data)
        return load_config(Path(scratch))


def finished_tasks(plan: Plan, state: State) -> list[Task]:
    return [task for task in plan.tasks if task.id in state.tasks and state.tasks[task.id].status == "done"]


def find_verification(change: Change, state: State, plan: Plan, config: Config | None) -> Verification | None:
    """Return the record for the tip's code: a pass if there is one, or else the latest.

    With no `config`, the checks are taken to be those that a record names.
    """
    if not state.verifications:
        return None
    tip = tip_of(change)
    if not tip:
        return None
    required = set()
    if config:
        required = set(_configured_commands(config))
    proofs = _plan_commands(plan, state)
    codes: dict[object, str] = {}
    found = None
    for record in state.verifications:
        if record.plan_commands != proofs or not required.issubset(record.commands):
            continue
        paths = (tuple(record.plan_paths), tuple(record.task_paths))
        if paths not in codes:
            codes[paths] = _code_id(change.git, tip, record.plan_paths, record.task_paths)
        if codes[paths] != record.code:
            continue
        if record.outcome == "passed":
            return record
        found = record
    return found


def new_verification(change: Change, state: State, plan: Plan, root: Path, config: Config, tip: str) -> Verification:
    """Return a record for `tip` that has no outcome yet. The plan was read under `root`."""
    paths = PlanPaths.of(change, plan, root)
    return Verification(
        commit=tip,
        code=_code_id(change.git, tip, paths.own, paths.written_by_tasks),
        plan_paths=paths.own,
        task_paths=paths.written_by_tasks,
        commands=_configured_commands(config),
        plan_commands=_plan_commands(plan, state),
    )


def add_verification(state: State, record: Verification) -> None:
    """Add a record. The latest few are kept, so that going back to a commit that has passed costs nothing."""
    earlier = [old for old in state.verifications if old.outcome != "not run"]
    if record.outcome != "not run":
        earlier = [old for old in earlier if _subject(old) != _subject(record)]
    state.verifications = [*earlier, record][-_MOST_RECORDS:]
    if record.outcome == "passed":
        state.still_red = None


def _subject(record: Verification) -> tuple[str, list[str], str]:
    return record.code, record.commands, record.plan_commands


def _configured_commands(config: Config) -> list[str]:
    keys = [check.key for check in config.checks]
    if config.setup:
        # A pass from before there was a `setup` was not made in a fresh worktree.
        keys.append(digest("setup", *config.setup))
    return sorted(keys)


def _plan_commands(plan: Plan, state: State) -> str:
    proofs = {digest(*task.proof) for task in finished_tasks(plan, state) if task.proof}
    return digest(*plan.checks, "proofs", *sorted(proofs))


def _code_id(git: Git, commit: str, plan_paths: Collection[str], task_paths: Collection[str]) -> str:
    """Return an id that is the same for commits that differ only in the plan's own files."""
    folders = {str(parent) for path in plan_paths for parent in PurePosixPath(path).parents}
    entries = git.entries(commit, "--", *(posixpath.join(folder, "") for folder in sorted(folders)))
    code = {path: entry for path, entry in entries.items() if path not in plan_paths and path not in folders}
    if task_paths:
        code |= git.files(commit, *task_paths)
    return digest(repr(sorted(code.items())))

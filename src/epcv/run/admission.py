"""The reasons for which a run is refused before any work."""

import os
import shlex
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from epcv.change.held_work import note_approved_tasks
from epcv.change.history import CHANGE_TRAILER
from epcv.change.plan import Plan
from epcv.change.schedule import graph_faults
from epcv.change.state import EDITS_ACCEPTED, Finding, State, edits_since_approval
from epcv.change.store import Store
from epcv.config.model import Config
from epcv.errors import ConfigError, PlanError, Refused
from epcv.paths import can_match
from epcv.run.plan.removals import vanished
from epcv.text import clip, some
from epcv.workspace.git.commands import Git
from epcv.workspace.masking import mask
from epcv.workspace.refs import operation_under_way
from epcv.workspace.workspace import Workspace

# A repository with nothing but these has no project yet.
_NOT_A_PROJECT = (".", "readme", "license", "licence", "epcv.toml", "agents.md")


def require_repository(git: Git, *, to_commit: bool, in_place: bool) -> None:
    """Refuse a repository that git could not commit in, or, for a run `in_place`, that another command is using."""
    if not git.commit_id("HEAD"):
        raise Refused("This repository has no commits yet. Make the first: git commit --allow-empty -m 'Start'")
    if to_commit and not (git.attempt("var", "GIT_AUTHOR_IDENT") and git.attempt("var", "GIT_COMMITTER_IDENT")):
        raise Refused("git does not know who you are. Set: git config user.name NAME; git config user.email ADDRESS")
    if not in_place:
        return
    operation = operation_under_way(git)
    if operation:
        raise Refused(f"A {operation} is under way in {git.root}. Finish it, or end it with: git {operation} --abort")
    if not git.index_frees():
        lock = git.directory / "index.lock"
        raise Refused(f"git's index is locked. If no git command is running: rm {shlex.quote(str(lock))}")


def require_room(git: Git, change: str, folder: str) -> None:
    """Refuse a change whose branch or folder git could not hold. That would otherwise show only after planning."""
    wanted = f"refs/heads/epcv/{change}"
    for ref in git.refs("refs/heads/epcv"):
        if wanted.startswith(f"{ref}/") or ref.startswith(f"{wanted}/"):
            name = ref.removeprefix("refs/heads/")
            raise Refused(
                f"This change needs the branch epcv/{change}, which git cannot have beside your branch {name}. "
                f"Rename that: {shlex.join(['git', 'branch', '-m', name, 'my-' + name])}"
            )
    for part in reversed([PurePosixPath(folder), *PurePosixPath(folder).parents][:-1]):
        place = git.root / part
        if place.is_symlink():
            obstacle = f"a link to {os.readlink(place)}"
        elif place.is_file():
            obstacle = "a file"
        elif (place / ".git").exists():
            obstacle = "a git repository of its own"
        else:
            continue
        raise Refused(
            f"{part} is {obstacle}, so the change folder {folder} could not be committed in this repository. "
            f"Make {part} an ordinary folder, or a link to one inside the repository."
        )


def require_clean(dirty: Sequence[str], *, in_worktree: bool = False) -> None:
    """Refuse a checkout that has uncommitted edits to the `dirty` files."""
    if dirty and in_worktree:
        raise Refused(
            f"The change's worktree has uncommitted edits to {some(list(dirty))}. To build on them, commit them on its "
            "branch. Then run the same command."
        )
    if dirty:
        raise Refused(
            f"There are uncommitted edits to {some(list(dirty))}. Commit or stash them, or leave this checkout alone "
            "with --worktree."
        )


def require_checks(config: Config, plan: Plan | None, warn: Callable[[str], None]) -> None:
    """Refuse a project that has no checks, unless its settings allow that."""
    if config.checks or (plan and plan.checks):
        return
    if not config.allow_no_checks:
        raise ConfigError(
            "There are no checks, so nothing would be tested. Add your test command to epcv.toml, as in "
            'checks = ["pytest -q"], or go on without by setting allow_no_checks = true.'
        )
    warn("There are no checks: nothing will be tested, and only the verifier judges the work.")


def warn_of_idle_protection(config: Config, warn: Callable[[str], None]) -> None:
    """Warn of the `protect` patterns that can match no file, since a person believes those files to be safe."""
    if idle := [pattern for pattern in config.protect if not can_match(pattern)]:
        warn(f"`protect` in epcv.toml has {some(idle)}, which can match no file in the repository.")


def judge_baseline(
    state: State, plan: Plan | None, home: Workspace, findings: Sequence[Finding], allowed: bool
) -> None:
    """Refuse checks that are red before any work, unless that is `allowed`. Note in the state whether they are."""
    red = [finding for finding in findings if finding.level == "fail"]
    if not red:
        state.allow_red = False
        state.still_red = None
        return
    if not (allowed or state.allow_red or _yet_to_be_made(plan, home, red)):
        output = "\n".join(f"{finding.message}\n{clip(finding.detail.strip(), 1500)}".strip() for finding in red)
        raise Refused(
            f"The checks are red before any work: {some([finding.check for finding in red])}\n{output}\n"
            "Fix them first. If this change is meant to fix them, add --allow-red."
        )
    state.allow_red = True
    state.still_red = mask(red[0].check)


def _yet_to_be_made(plan: Plan | None, home: Workspace, red: Sequence[Finding]) -> bool:
    """Return whether the checks are red only because the plan has yet to create the project, or their files."""
    if not plan or not plan.capabilities.starts_projects:
        return False
    files = home.git.files(home.head_tree)
    if all(path.lower().startswith(_NOT_A_PROJECT) or path in home.excluded.plan for path in files):
        return True
    steps = " ".join(f"{task.command} {task.text} {' '.join(task.files)}" for task in plan.tasks)

    def is_planned_file(word: str) -> bool:
        path = word.strip("'\";").removeprefix("./")
        looks_like_path = "." in path or "/" in path
        return looks_like_path and path in steps and not (home.root / path).exists()

    return all(any(map(is_planned_file, finding.check.split())) for finding in red)


def require_runnable(plan: Plan, state: State) -> None:
    """Refuse a plan whose tasks cannot be put in order, or that has a waiting task with no text."""
    faults = graph_faults(plan)
    if faults:
        raise PlanError(f"{plan.path} cannot be run.\n" + "\n".join(faults[:10]))
    textless = [task.id for task in plan.tasks if not task.text and state.tasks[task.id].status == "pending"]
    if textless:
        # The scheduler deals with a file that was deleted during the run.
        excused = {*vanished(plan, state), *state.carried}
        textless = [task_id for task_id in textless if task_id not in excused]
    if textless:
        raise PlanError(
            f"{plan.path} lists task {some(textless)}, but has no task file to run. Add the file, or leave the task "
            f"out with: epcv skip {state.change} {textless[0]}"
        )


def accept_plan(store: Store, plan: Plan, *, scheduled: bool, say: Callable[[str], None]) -> None:
    """Record the plan as approved, or refuse it.

    Naming a plan that was written elsewhere approves it. A person's own run accepts their edits, and a `scheduled` one
    never does.
    """
    state = store.read()
    digest = plan.digest()
    if state.planning and (not state.approved or state.planning.order):
        raise Refused(f"{state.change} has not passed its plan gate. Take it there with: epcv plan {state.change}")
    require_runnable(plan, state)
    if digest == state.approved:
        return
    was_approved = bool(state.approved)
    if scheduled:
        what = "was edited after it was approved" if was_approved else "has not been approved"
        raise Refused(
            f"The plan of {state.change} {what}. Look at it, and hand it over with: epcv queue {state.change}"
        )
    with store.update() as state:
        if was_approved:
            state.record(EDITS_ACCEPTED, actor="a person", details=edits_since_approval(state, plan))
        else:
            state.record("Plan accepted", actor="a person")
        state.approved = digest
        note_approved_tasks(plan, state)
    if was_approved:
        say("The plan has been edited since it was approved. Going on with it as it reads now.")


def first_commit_parent(git: Git, change: str) -> str:
    """Return the commit at which the branch began, for when the record of that is lost."""
    parents = git("log", "--reverse", "--format=%P", "--fixed-strings", f"--grep={CHANGE_TRAILER}: {change}").split()
    if parents:
        return parents[0]
    return git("rev-parse", "HEAD")

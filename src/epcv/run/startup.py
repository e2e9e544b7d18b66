"""Opening a run: locks, tidying up after a killed one, and every refusal that can come before any work."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from epcv.change import lock
from epcv.change.decisions import set_hitl
from epcv.change.schedule import escalated, open_phase
from epcv.change.state import Planning, State
from epcv.config.load import load_config
from epcv.config.model import CONFIG_FILE, Config
from epcv.errors import Refused
from epcv.files import DRAFT_SUFFIX, read_text
from epcv.run import admission
from epcv.run.checkout import branch
from epcv.run.checkout.recovery import end_dead_runs, recover
from epcv.run.checkout.watchdog import watchdog
from epcv.run.context import CURRENT_RUN, Run
from epcv.run.display import Display
from epcv.run.lookup.locate import REQUEST_FILE, Change, request_file
from epcv.run.lookup.request import Request
from epcv.run.lookup.status import latest_state, plan_at
from epcv.run.manual import take_from_checkout
from epcv.run.messages import check_template
from epcv.run.options import Options
from epcv.run.plan import local_plan
from epcv.run.plan.divergence import divergence
from epcv.run.plan.planning import amend
from epcv.run.signals import interrupting
from epcv.workspace.git.commands import Git
from epcv.workspace.git.worktrees import require_room_for_worktrees
from epcv.workspace.kept import signature
from epcv.workspace.process.sandbox import require_sandbox
from epcv.workspace.workspace import Workspace


def checkout_lock(git: Git) -> Path:
    return git.directory / "epcv" / ".checkout" / "run.lock"


@contextlib.contextmanager
def open_run(
    change: Change, options: Options, config: Config, display: Display, request: Request | None = None
) -> Iterator[Run]:
    """A refusal leaves no trace of a change that is new."""
    check_template(config.commit.template)
    admission.require_room(change.git, change.name, change.folder)
    if config.sandbox:
        require_sandbox()
    with contextlib.ExitStack() as stack:
        if not options.worktree:
            stack.enter_context(lock.running(checkout_lock(change.git), "This checkout"))
        stack.enter_context(lock.running(change.store.run_lock, change.name))
        config = _recover(change, options, config, display)
        records = change.store.folder / "processes" / f"{os.getpid()}-{os.urandom(3).hex()}"
        run = Run(change, options, config, display, records, stack.enter_context(watchdog(records, change.name)))
        stack.callback(CURRENT_RUN.reset, CURRENT_RUN.set(run))
        stack.enter_context(interrupting(run.runner))
        is_new = not change.store.exists()
        stack.callback(change.store.fold_updates)
        _tidy(run)
        stack.callback(_remove_worktrees, run)
        try:
            _load(run, request)
            stack.enter_context(take_from_checkout(run))
            if options.jobs > 1:
                require_room_for_worktrees(run.worktrees.folder)
            _admit(run)
            _write_request(run, request)
            yield run
        except Refused:
            if is_new and change.store.exists() and not (run.state.base or run.state.calls):
                change.store.path.unlink(missing_ok=True)
            raise


def _recover(change: Change, options: Options, config: Config, display: Display) -> Config:
    """Returns the configuration to go by: the one that was read may have been a killed agent's edit."""
    root = change.git.root
    as_read = signature(root / CONFIG_FILE)
    end_dead_runs(change.git, change.name)
    if not options.worktree:
        recover(root, display.warn, shared=True)
    return config if signature(root / CONFIG_FILE) == as_read else load_config(root)


def _tidy(run: Run) -> None:
    git = run.change.git
    run.worktrees.clear(keep_home=True)
    Workspace(git.root, run.change.name).list_shelved()
    if not run.worktrees.left_home():
        run.worktrees.clear()
    admission.require_repository(git, to_commit=run.options.codes, in_place=not run.options.worktree)
    for root in filter(None, (git.root, run.worktrees.left_home())):
        for folder in {root / run.change.folder, (root / run.change.plan).parent}:
            for draft in folder.glob(f".*{DRAFT_SUFFIX}"):
                draft.unlink(missing_ok=True)


def _remove_worktrees(run: Run) -> None:
    """The home stays only while it has plan files that could not be committed."""
    home = run.worktrees.left_home()
    if not home:
        run.worktrees.clear()
    elif run.plan_sync.git.root != home:
        run.worktrees.clear(keep_home=True)
    else:
        local_plan.give_back(run.writer, run.plan_sync.git, run.plan_sync.local_files(run.plan_sync.files()))
        run.worktrees.clear(keep_home=bool(run.commits.uncommitted_plan_files()))


def _load(run: Run, request: Request | None) -> None:
    change, options = run.change, run.options
    if notice := divergence(change):
        raise Refused(notice)
    home = change.home()
    state = latest_state(change, home, run.warn).model_copy(deep=True)
    if not (state.planning or state.base or state.tasks or change.tip() or plan_at(change.git.root / change.plan)):
        state = _unplanned(run, request)
    state.folder, state.plan, state.stopped = change.folder, change.plan, None
    for record in state.tasks.values():
        if record.status == "running":
            record.status, record.first = "pending", True
        if record.work and not change.git.commit_id(record.work.commit):
            record.work = None
    if not all(state.tasks[task_id].work for task_id in state.carried):
        state.carried = []
    # A supervised run keeps the phase gates that it was once asked for. A batch has them only when it is asked now.
    if options.hitl or (options.mode == "batch" and not options.scheduled):
        set_hitl(state, options.hitl)
    if state.planning and options.complexity and not state.planning.direction_approved:
        state.planning.complexity, state.planning.complexity_by_person = options.complexity, True
    if state.planning:
        state.planning.plan_all = state.planning.plan_all or options.plan_all
    _take_base(run, state)
    change.store.replace(state)
    if not change.tip():
        if home and home != change.git.root:
            raise Refused(f"The draft of {change.name} is in {home}. Run epcv there.")
        if state.approved and not (change.git.root / change.plan).exists():
            raise Refused(
                f"{change.plan} and the branch {change.branch} are gone. Bring one back, or forget the change by "
                f"removing {change.store.folder}"
            )
        (change.store.folder / "drafted-in").write_text(str(change.git.root))


def _take_base(run: Run, state: State) -> None:
    """--base is remembered until the branch begins, which may be in a later command."""
    change, base = run.change, run.options.base
    if not state.base:
        if base:
            branch.starting_commit(change, base)  # A name that is refused is not remembered.
        state.base_branch = base or state.base_branch
        run.options = replace(run.options, base=state.base_branch)
    elif base and base != state.base_branch and change.tip():
        run.warn(
            f"{change.branch} has begun already, so --base changes nothing. To move it: "
            f"git rebase --onto {base} {state.base[:10]} {change.branch}"
        )


def _unplanned(run: Run, request: Request | None) -> State:
    change = run.change
    if not request and (file := request_file(change.git.root / change.folder)):
        request = Request(read_text(file))
    if not request:
        raise Refused(f"{change.folder} has neither tasks nor a request. Write one in {change.folder}/{REQUEST_FILE}")
    return request.state_for(change)


def _admit(run: Run) -> None:
    change, options = run.change, run.options
    if change.tip():
        run.enter_branch()
    else:
        run.plan_sync.read_commits()
    plan = run.plan_sync.sync()
    if options.amendment:
        amend(run, options.amendment)
    state = run.state
    if state.rejected and options.mode not in ("run", "plan"):
        raise Refused(rejection(state))
    if not options.codes or state.rejected:
        return
    planning = state.planning or Planning(direction_approved=True)
    undecided = not planning.direction_approved or planning.order
    # An answer may be waiting at the plan gate, in the store or in Prefect; the flow collects it.
    answerable = state.gate and state.gate.kind == "plan" and (state.gate.answer or state.gate.flow_run_id)
    if not undecided or not (options.supervised or answerable):
        run.accept_plan()
    finished = not undecided and open_phase(run.state) is None and not escalated(run.state)
    if finished and not state.still_red and all(phase.status != "failed" for phase in state.phases.values()):
        return
    admission.require_checks(run.config, plan, run.warn)
    admission.warn_of_idle_protection(run.config, run.warn)
    if options.base and not options.worktree:
        run.enter_branch()
    with run.holding_home() as home, run.store.update() as state:
        for phase in state.phases.values():
            # Somebody has worked on the branch since this phase failed, so it is looked at again.
            if phase.status == "failed" and phase.code != home.workspace.code_id(home.workspace.head_tree):
                phase.status, phase.needs_inspection, phase.inspections = "open", True, 0


def rejection(state: State) -> str:
    return (
        f"{state.change} was rejected at its {state.rejected} gate. To take it up again: "
        f"epcv revise {state.change} --note 'what to change'"
    )


def _write_request(run: Run, request: Request | None) -> None:
    if request and run.state.planning and not request_file(run.plan_sync.folder):
        run.plan_sync.write(REQUEST_FILE, request.text)

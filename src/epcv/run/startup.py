"""Opening a run: taking its locks, tidying up after a killed one, and refusing what can be refused before any work."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace

from epcv.change import lock, transitions
from epcv.change.schedule import escalated, open_phase
from epcv.change.state import State
from epcv.config.load import load_config
from epcv.config.model import CONFIG_FILE, Config
from epcv.config.names import ROLE_NAMES, RoleName
from epcv.errors import Refused
from epcv.files import DRAFT_SUFFIX
from epcv.roles.role import Role, load_role
from epcv.run import admission
from epcv.run.checkout.checkouts import Checkouts
from epcv.run.checkout.held import CheckoutContext, checkout_lock, new_records_folder
from epcv.run.checkout.pool import WorktreePool
from epcv.run.checkout.recovery import end_dead_runs, recover
from epcv.run.checkout.watchdog import Watchdog, watchdog
from epcv.run.coding import holding_home
from epcv.run.commits import Commits
from epcv.run.context import CURRENT_RUN, Host, Run
from epcv.run.display import Display
from epcv.run.follow_up.abandoning import abandon_merge
from epcv.run.loading import load_state
from epcv.run.lookup.locate import REQUEST_FILE, Change, request_file
from epcv.run.lookup.request import Request
from epcv.run.manual import take_from_checkout
from epcv.run.messages import check_template
from epcv.run.options import Options
from epcv.run.pacing import Pacing
from epcv.run.plan.planning import amend
from epcv.run.plan.sync import PlanSync
from epcv.run.reporter import Reporter
from epcv.run.result import rejection
from epcv.run.signals import interrupting
from epcv.run.verification.record import with_branchs_checks, with_merged_checks
from epcv.workspace.git.worktrees import require_room_for_worktrees
from epcv.workspace.kept import signature
from epcv.workspace.process.runner import Runner
from epcv.workspace.process.sandbox import require_sandbox
from epcv.workspace.workspace import Workspace


@contextlib.contextmanager
def open_run(
    change: Change,
    options: Options,
    config: Config,
    display: Display,
    request: Request | None = None,
    host: Host | None = None,
) -> Iterator[Run]:
    """Open a run of `change`, which lasts as long as this block. A refusal leaves no trace of a change that is new."""
    host = host or Host()
    check_template(config.commit.template)
    admission.require_room(change.git, change.name, change.folder)
    if config.sandbox:
        require_sandbox()

    with contextlib.ExitStack() as stack:
        if not options.worktree:
            stack.enter_context(lock.running(checkout_lock(change.git), "This checkout"))
        stack.enter_context(lock.running(change.store.run_lock, change.name))
        lock.wait_until_free(change.store.question_lock)
        config = _recover(change, options, config, display)
        if not options.on_worker:
            # A worker goes by the base branch's settings, which a pushed branch cannot loosen.
            config = with_branchs_checks(change, config)
            if options.merge:
                config = with_merged_checks(change, config, options.merge)
        roles = load_roles(change, config)

        records = new_records_folder(change)
        run_watchdog = stack.enter_context(watchdog(records, change.name))
        runner = Runner(records, sandbox=config.sandbox)
        stack.enter_context(interrupting(runner))
        reporter = Reporter(display, host.log)
        pool = WorktreePool(CheckoutContext(change, config, runner, records, reporter.warn))
        stack.callback(change.store.fold_updates)
        _tidy(pool, options)

        with _leaving_no_trace(change):
            state = load_state(change, options, request, reporter.warn)
            if not state.base:
                options = replace(options, base=state.base_branch)
            run = assemble_run(pool, options, roles, host, reporter, run_watchdog)
            stack.callback(run.checkouts.remove_worktrees)
            manual_task = stack.enter_context(take_from_checkout(run))
            if manual_task:
                run = replace(run, options=replace(options, task=manual_task.id))
            if options.jobs > 1:
                require_room_for_worktrees(pool.folder)
            _admit(run)
            _write_request(run, request)
            stack.callback(CURRENT_RUN.reset, CURRENT_RUN.set(run))
            yield run


def load_roles(change: Change, config: Config) -> dict[RoleName, Role]:
    return {name: load_role(name, change.git.root, config.agent.for_role(name).role_file) for name in ROLE_NAMES}


def assemble_run(
    pool: WorktreePool,
    options: Options,
    roles: Mapping[RoleName, Role],
    host: Host,
    reporter: Reporter,
    watchdog: Watchdog,
) -> Run:
    """Make the remaining parts of a run, and join them."""
    context = pool.context
    change = context.change
    config = context.config
    plan_sync = PlanSync(change, change.git.root, reporter.warn, config)
    # A run that is stopping still makes its last commit, so this runner is never interrupted.
    commit_runner = Runner(context.records, sandbox=config.sandbox)
    commits = Commits(plan_sync, config, commit_runner, after_commit=[host.after_commit])
    return Run(
        change=change,
        options=options,
        config=config,
        roles=roles,
        host=host,
        reporter=reporter,
        runner=context.runner,
        watchdog=watchdog,
        plan_sync=plan_sync,
        commits=commits,
        checkouts=Checkouts(pool, options, plan_sync, commits, reporter),
        pacing=Pacing(options, config.delay, context.runner, plan_sync),
    )


@contextlib.contextmanager
def _leaving_no_trace(change: Change) -> Iterator[None]:
    """Remove the store of a new change that is refused before it has a branch or has called a model."""
    store = change.store
    is_new = not store.exists()
    try:
        yield
    except Refused:
        if is_new and store.exists():
            state = store.read()
            if not state.base and not state.calls:
                store.path.unlink(missing_ok=True)
        raise


def _recover(change: Change, options: Options, config: Config, display: Display) -> Config:
    """Clean up after a killed run, and return the configuration to go by.

    The one that was read may have been a killed agent's edit.
    """
    root = change.git.root
    as_read = signature(root / CONFIG_FILE)
    end_dead_runs(change.git, change.name)
    if not options.worktree:
        recover(root, display.warn, shared=True)
    if signature(root / CONFIG_FILE) == as_read:
        return config
    return load_config(root)


def _tidy(pool: WorktreePool, options: Options) -> None:
    """Remove the worktrees and half-written files that an earlier run has left."""
    change = pool.context.change
    pool.clear(keep_home=True)
    Workspace(change.git.root, change.name).list_shelved()
    roots = [change.git.root]
    home = pool.left_home()
    if home:
        roots.append(home)
    else:
        pool.clear()
    admission.require_repository(change.git, to_commit=options.codes, in_place=not options.worktree)
    for root in roots:
        for folder in {root / change.folder, (root / change.plan).parent}:
            for draft in folder.glob(f".*{DRAFT_SUFFIX}"):
                draft.unlink(missing_ok=True)


def _admit(run: Run) -> None:
    """Refuse a run whose plan, checkout or checks would stop it later."""
    options = run.options
    if run.change.tip():
        run.checkouts.enter_branch()
    else:
        run.plan_sync.read_commits()
    plan = run.plan_sync.sync()
    if plan and options.optional:
        with run.store.update() as state:
            transitions.include_optional(state, plan)
    if options.mode != "sync":
        abandon_merge(run)
    if options.amendment:
        amend(run, options.amendment)

    state = run.state
    if state.rejected and options.mode not in ("run", "plan"):
        raise Refused(rejection(state))
    if state.rejected or not options.codes:
        return
    is_planning = _is_planning(state)
    can_finish_planning = options.supervised or _may_have_plan_answer(state)
    if not (is_planning and can_finish_planning):
        run.accept_plan()
    if not is_planning and not _has_work_left(run.state):
        return

    admission.require_checks(run.config, plan, run.warn)
    admission.warn_of_idle_protection(run.config, run.warn)
    if options.base and not options.worktree:
        run.checkouts.enter_branch()
    with holding_home(run) as home, run.store.update() as state:
        for phase in state.phases.values():
            # Somebody has worked on the branch since this phase failed, so it is inspected again.
            if phase.status == "failed" and phase.code != home.workspace.code_id(home.workspace.head_tree):
                transitions.inspect_again(phase)


def _is_planning(state: State) -> bool:
    """Return whether the direction or the plan has yet to pass its gate."""
    if not state.planning:
        return False
    return not state.planning.direction_approved or state.planning.order is not None


def _may_have_plan_answer(state: State) -> bool:
    """Return whether an answer to the plan gate may be waiting, in the store or in Prefect. The flow collects it."""
    gate = state.gate
    if not gate or gate.kind != "plan":
        return False
    return bool(gate.answer or gate.flow_run_id)


def _has_work_left(state: State) -> bool:
    if open_phase(state) is not None or escalated(state) or state.still_red:
        return True
    return any(phase.status == "failed" for phase in state.phases.values())


def _write_request(run: Run, request: Request | None) -> None:
    if request and run.state.planning and not request_file(run.plan_sync.folder):
        run.plan_sync.write(REQUEST_FILE, request.text)

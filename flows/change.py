"""A change, from its request to its report.

    request → explore → (interview) → GATE direction → plan → GATE plan
                ↑__________ revise ________|             ↑__ revise _|
    With --quick it begins at the plan.

    for each phase:   plan its tasks if still an outline → GATE plan
      for each task, in dependency order:          see task_loop.py and rounds.py
      inspect the phase → (GATE phase, with --hitl)
    verify the branch's tip
    report

Each step asks the state what is due, so a flow can start again from the top at any moment, and repeats nothing.
"""

from prefect import State, flow

from epcv.change.decisions import drop_moot_gate
from epcv.change.schedule import escalated, inspection_due, is_finished, open_phase, waiting_tasks
from epcv.change.status import ignored_notice
from epcv.change.transitions import STUCK
from epcv.errors import Exit, Stopped
from epcv.flows.gates import gate
from epcv.flows.lifecycle import as_state, lifecycle
from epcv.flows.manual import one_step
from epcv.flows.sync import sync
from epcv.flows.task_loop import run_tasks
from epcv.run.coding import coding
from epcv.run.context import CURRENT_RUN, Run
from epcv.run.gates.views import outline_notice
from epcv.run.plan.planning import order_outline, planning_due, settle_rejected_amendment
from epcv.tasks.explore import explore
from epcv.tasks.inspect import inspect
from epcv.tasks.plan import plan
from epcv.tasks.report import post_specification
from epcv.tasks.verify_tip import verify_tip


@flow(name="epcv-change", flow_run_name="{change}", persist_result=False)
def change_flow(change: str) -> State[None]:
    """Take a change as far as its command asks."""
    return as_state(lifecycle(CURRENT_RUN.get(), follow))


def follow(run: Run) -> Exit | None:
    """Do what is due. Return an exit code only where the change's status does not decide it."""
    mode = run.options.mode
    was_rejected = settle_rejected_amendment(run)
    if mode == "explore" or run.options.manual:
        return one_step(run)
    if mode == "sync":
        return sync(run)
    if mode != "batch":
        settle_direction(run)
        was_rejected |= settle_plan(run)
        # The plan gate of a quick change may have sent it down the full path, which it can do only once.
        settle_direction(run)
        was_rejected |= settle_plan(run)
    if mode == "plan":
        if was_rejected:
            return Exit.FAILED
        return None
    build(run)
    if is_finished(run.state) and not run.plan_sync.status().verified:
        verify_tip(run)
    return None


def settle_direction(run: Run) -> None:
    """Explore and ask until a person has approved the direction, or has rejected it."""
    while not run.state.rejected:
        planning = run.state.planning
        if not planning or planning.direction_approved:
            break
        if not planning.explored:
            explore(run)
        elif planning.questions:
            gate(run, "interview")
        else:
            gate(run, "direction")
    post_specification(run)


def settle_plan(run: Run) -> bool:
    """Plan and ask until no planning is due. Return whether an amendment was rejected."""
    was_rejected = False
    while order := planning_due(run) or order_outline(run):
        if order.withdrawn:
            was_rejected = settle_rejected_amendment(run)
        elif not order.written:
            plan(run)
        else:
            gate(run, "plan")
    return was_rejected


def build(run: Run) -> None:
    """Go through the phases, until none is open or a person stops the change."""
    supervised = run.options.supervised
    if not supervised and not run.state.rejected:
        notice = outline_notice(run.accept_plan(), run.change.name)
        if notice:
            run.warn(notice)
    if notice := ignored_notice(run.state):
        run.warn(notice)
    while not run.state.rejected:
        with run.store.update() as state:
            drop_moot_gate(state)
        phase = open_phase(state)
        failed_task = escalated(state)
        if supervised and failed_task:
            if not escalate(run, failed_task):
                return
        elif planning_due(run) or (phase and state.phases[phase].outline):
            _plan_further(run, phase)
        elif phase is None:
            return
        elif waiting_tasks(state, phase) or inspection_due(state, phase):
            work_on(run, phase)
        else:
            record_progress(run)
            gate(run, "phase", str(phase))


def work_on(run: Run, phase: int) -> None:
    """Run the phase's tasks, and then its inspection."""
    run.pacing.require_unpaused()
    with coding(run):
        run_tasks(run, phase)
        if phase in run.state.phases and inspection_due(run.state, phase):
            run.pacing.require_unpaused()
            inspect(run, phase)


def escalate(run: Run, task: str) -> bool:
    """Ask a person about a task that is blocked, or failed every round. Return False if they chose to stop."""
    record_progress(run)
    gate(run, "escalation", task)
    record = run.state.tasks.get(task)
    if not record or record.status not in STUCK:
        return True
    return record.escalate or planning_due(run) is not None


def record_progress(run: Run) -> None:
    """Commit PROGRESS.md and the reports, because a person may look at the branch now."""
    run.commits.checkpoint(f"Record the progress of {run.change.name}")


def _plan_further(run: Run, phase: int | None) -> None:
    """Plan follow-up tasks or an outlined phase. That needs a gate, so an unattended run stops here."""
    if not run.options.supervised:
        what = f"Phase {phase} is only an outline,"
        if planning_due(run):
            what = "The follow-up tasks are"
        raise Stopped(f"{what} yet to be planned and approved. Do that with: epcv plan {run.change.name}")
    run.pacing.require_unpaused()
    settle_plan(run)

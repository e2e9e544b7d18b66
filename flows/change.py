"""A change, from its request to its report.

    request → explore → (interview) → GATE direction → plan → GATE plan
                ↑__________ revise ________|             ↑__ revise _|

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
from epcv.errors import Exit, Stopped
from epcv.flows.gates import gate
from epcv.flows.lifecycle import as_state, lifecycle
from epcv.flows.manual import one_step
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
    if mode != "batch":
        settle_direction(run)
        was_rejected |= settle_plan(run)
    if mode == "plan":
        return Exit.FAILED if was_rejected else None
    build(run)
    if is_finished(run.state) and not run.plan_sync.status().verified:
        verify_tip(run)
    return None


def settle_direction(run: Run) -> None:
    while (planning := run.state.planning) and not planning.direction_approved and not run.state.rejected:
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
    name, supervised = run.change.name, run.options.supervised
    if not (supervised or run.state.rejected) and (notice := outline_notice(run.accept_plan(), name)):
        run.warn(notice)
    while not run.state.rejected:
        with run.store.update() as state:
            drop_moot_gate(state)
        phase = open_phase(state)
        if supervised and (task := escalated(state)):
            if not escalate(run, task):
                return
        elif planning_due(run) or (phase and state.phases[phase].outline):
            if not supervised:
                what = "The follow-up tasks are" if planning_due(run) else f"Phase {phase} is only an outline,"
                raise Stopped(f"{what} yet to be planned and approved. Do that with: epcv plan {name}")
            run.pacing.require_unpaused()
            settle_plan(run)
        elif phase is None:
            return
        elif waiting_tasks(state, phase) or inspection_due(state, phase):
            work_on(run, phase)
        else:
            hand_over(run)
            gate(run, "phase", str(phase))


def work_on(run: Run, phase: int) -> None:
    run.pacing.require_unpaused()
    with coding(run):
        run_tasks(run, phase)
        if phase in run.state.phases and inspection_due(run.state, phase):
            run.pacing.require_unpaused()
            inspect(run, phase)


def escalate(run: Run, task: str) -> bool:
    """False if the person chose to stop, which leaves the task failed and orders nothing."""
    hand_over(run)
    gate(run, "escalation", task)
    record = run.state.tasks.get(task)
    return not record or record.status != "failed" or record.escalate or bool(planning_due(run))


def hand_over(run: Run) -> None:
    """A person may look at the branch now, so PROGRESS.md and the reports are brought up to date on it."""
    run.commits.checkpoint(f"Record the progress of {run.change.name}")

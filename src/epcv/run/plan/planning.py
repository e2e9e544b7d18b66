"""Which planning is due: the first plan, a phase that is still an outline, or an amendment."""

from epcv.change.decisions import apply_answer, order_amendment, order_planning
from epcv.change.follow_ups import remove_follow_up
from epcv.change.schedule import open_phase
from epcv.change.state import Planning, PlanOrder
from epcv.errors import Refused
from epcv.formats.drafting import corrected_answers, keep_only
from epcv.run.context import Run
from epcv.run.plan.sync import PlanSync


def planning_due(run: Run) -> PlanOrder | None:
    """Return the planning that has been ordered and not yet approved."""
    state = run.state
    if not state.planning or not state.planning.direction_approved or state.rejected:
        return None
    return state.planning.order


def current_planning(run: Run) -> Planning:
    """Return the state of planning, with the interview's answers as their file reads now."""
    with run.store.update() as state:
        assert state.planning
        state.planning.answered = corrected_answers(run.plan_sync.folder, state.planning.answered)
        return state.planning


def order_outline(run: Run) -> PlanOrder | None:
    """Order the tasks of a phase that is still an outline: once it is reached, or at once with --plan-all."""
    state = run.state
    outlines = [number for number, phase in state.phases.items() if phase.outline]
    if not outlines or state.rejected:
        return None
    plan_all = state.planning is not None and state.planning.plan_all
    if not plan_all and outlines[0] != open_phase(state):
        return None
    with run.store.update() as state:
        order_planning(state, PlanOrder(scope="phase", phase=outlines[0], keep=list(state.tasks)))
    return planning_due(run)


def use_plan_approval(run: Run) -> None:
    """Apply an approval that was given while nothing ran, for a command that needs it before its flow starts."""
    gate = run.state.gate
    if not gate or gate.kind != "plan":
        return
    answer = gate.answer
    if not answer or answer.decision != "approve":
        return
    plan = run.plan_sync.sync()
    if plan and plan.digest() == answer.digest:
        with run.store.update() as state:
            apply_answer(state, gate, answer)


def amend(run: Run, text: str) -> None:
    """Order follow-up tasks. While an amendment is undecided, another text joins it."""
    if not run.plan.capabilities.task_files:
        raise Refused(f"epcv adds tasks only to its own change folders. Add them to {run.change.plan} yourself.")
    order = planning_due(run)
    is_repeated = order is not None and text in order.notes
    if not is_repeated:
        use_plan_approval(run)

    state = run.state
    if state.rejected:
        raise Refused(f"{state.change} was rejected. Take it up again with: epcv revise {state.change} --note TEXT")
    order = planning_due(run)
    other_planning_due = order is not None and order.scope != "amendment"
    never_approved = state.planning is not None and not state.approved
    if other_planning_due or never_approved:
        raise Refused(f"The plan of {state.change} is not settled yet. Take it to its gate: epcv plan {state.change}")
    with run.store.update() as state:
        state.approved = state.approved or run.plan.digest()
        order_amendment(state, text)


def withdraw_amendment(plan_sync: PlanSync) -> bool:
    """Take out a rejected amendment's tasks, and nothing that a person did meanwhile. Return False if there is none."""
    planning = plan_sync.store.read().planning
    if not planning or not planning.order or not planning.order.withdrawn:
        return False
    keep = planning.order.keep
    if plan_sync.plan.capabilities.task_files:
        with plan_sync.redrafting():
            keep_only(plan_sync.folder, keep)
    with plan_sync.store.update() as state:
        for task_id in state.follow_ups.keys() - set(keep):
            remove_follow_up(state, task_id)
    plan_sync.sync()
    plan_sync.mark()
    with plan_sync.store.update() as state:
        assert state.planning
        state.planning.order = None
    return True


def settle_rejected_amendment(run: Run) -> bool:
    """Take a rejected amendment's tasks out of the plan, and say so. Return False if there is none."""
    if not withdraw_amendment(run.plan_sync):
        return False
    run.say("The follow-up tasks were rejected, and are taken out of the plan.")
    return True

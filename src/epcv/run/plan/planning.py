"""When planning is due."""

from epcv.change.decisions import apply_answer, order_amendment, order_planning
from epcv.change.schedule import open_phase
from epcv.change.state import Planning, PlanOrder
from epcv.errors import Refused
from epcv.formats.drafting import corrected_answers, keep_only
from epcv.run.context import Run
from epcv.run.plan.sync import PlanSync


def planning_due(run: Run) -> PlanOrder | None:
    state = run.state
    return state.planning.order if state.planning and not state.rejected else None


def current_planning(run: Run) -> Planning:
    """With the interview's answers as their file reads now."""
    with run.store.update() as state:
        assert state.planning
        state.planning.answered = corrected_answers(run.plan_sync.folder, state.planning.answered)
        return state.planning


def order_outline(run: Run) -> PlanOrder | None:
    """Order the tasks of a phase that is still an outline: once it is reached, or at once with --plan-all."""
    state = run.state
    outlined = next((number for number, phase in state.phases.items() if phase.outline), None)
    due = outlined == open_phase(state) or (state.planning and state.planning.plan_all)
    if outlined is None or not due or state.rejected:
        return None
    with run.store.update() as state:
        order_planning(state, PlanOrder(scope="phase", phase=outlined, keep=list(state.tasks)))
    return planning_due(run)


def use_plan_approval(run: Run) -> None:
    """For a command that needs an approved plan before its flow starts: an approval given while nothing ran."""
    gate = run.state.gate
    if gate and gate.kind == "plan" and gate.answer and gate.answer.decision == "approve":
        plan = run.plan_sync.sync()
        if plan and plan.digest() == gate.answer.digest:
            with run.store.update() as state:
                apply_answer(state, gate, gate.answer)


def amend(run: Run, text: str) -> None:
    """Order follow-up tasks. While an amendment is undecided, another text joins it."""
    if not run.plan.capabilities.task_files:
        raise Refused(f"epcv adds tasks only to its own change folders. Add them to {run.change.plan} yourself.")
    if not ((order := planning_due(run)) and text in order.notes):
        use_plan_approval(run)
    state, order = run.state, planning_due(run)
    if state.rejected:
        raise Refused(f"{state.change} was rejected. Take it up again with: epcv revise {state.change} --note TEXT")
    if (order and order.scope != "amendment") or (state.planning and not state.approved):
        raise Refused(f"The plan of {state.change} is not settled yet. Take it to its gate: epcv plan {state.change}")
    with run.store.update() as state:
        state.approved = state.approved or run.plan.digest()
        order_amendment(state, text)


def withdraw_amendment(plan_sync: PlanSync) -> bool:
    """Take out a rejected amendment's tasks, and nothing that a person did meanwhile. False if there is none."""
    planning = plan_sync.store.read().planning
    if not (planning and planning.order and planning.order.withdrawn):
        return False
    with plan_sync.redrafting():
        keep_only(plan_sync.folder, planning.order.keep)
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

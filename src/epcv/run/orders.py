"""When planning is due."""

from epcv.change.decisions import order_planning
from epcv.change.schedule import open_phase
from epcv.change.state import PlanOrder
from epcv.errors import Exit
from epcv.run.session import Run


def planning_due(run: Run) -> PlanOrder | None:
    state = run.state
    return state.planning.order if state.planning and not state.rejected else None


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


def withdraw_amendment(run: Run) -> None:
    """A rejected amendment leaves the change as it was."""
    order = planning_due(run)
    assert order
    run.ledger.go_back_to(order.earlier)
    run.ledger.sync()
    with run.store.update() as state:
        assert state.planning
        state.planning.order = None
    run.say("The follow-up tasks were rejected, and are taken out of the plan.")
    run.exit_code = Exit.FAILED

"""Plan: turn the approved direction into task files, which are then read back like any other plan."""

from dataclasses import replace

from epcv.change.plan_review import PlanReview, requirements_left
from epcv.change.replies import PlannerReply
from epcv.change.state import Finding, people_have_said
from epcv.evidence.checks.commands import all_checks
from epcv.formats.drafting import read_requirements, refresh_jira, set_complexity, write_plan
from epcv.formats.drafting.ralph import write_ralph
from epcv.run.context import Run
from epcv.run.gates.views import SPECIFICATION_FILE, text_of
from epcv.run.lookup.status import EXPLORATION_FILE
from epcv.run.plan.planning import current_planning
from epcv.run.verification.tip import verify_in_run
from epcv.tasks.ask import Asking, ask
from epcv.tasks.explore import LONGEST_DRAFT
from epcv.tasks.phase import phase
from epcv.workspace.masking import masked


@phase
def plan(run: Run) -> None:
    """Carry out the planning that is due: the whole change, one phase, what is left, or an amendment."""
    earlier, folder, planning = run.plan_sync.sync(), run.plan_sync.folder, current_planning(run)
    assert planning.order
    state, order = run.state, planning.order
    standing = [path for path in earlier.do_not_touch if path not in order.planners_list] if earlier else []
    tasks = [replace(task, status=state.tasks[task.id].status) for task in earlier.tasks] if earlier else []
    kept = [task for task in tasks if task.id in order.keep]
    first = order.phase or max((task.phase for task in kept), default=1)
    requirements = {} if order.scope == "amendment" else read_requirements(folder)
    if order.scope == "all":
        # Either may have been changed at the direction gate.
        refresh_jira(folder)
        set_complexity(folder, planning.complexity)
    elif earlier:
        requirements = requirements_left(requirements, earlier, order.keep, first)
    review = PlanReview(
        kept=kept,
        phase=first,
        protected=[*standing, *run.config.protected],
        requirements=requirements,
        one_phase=order.scope == "amendment",
        fills_outline=order.scope == "phase",
        outlines_allowed=planning.complexity == "complex"
        and order.scope != "amendment"
        and not (planning.plan_all or planning.ralph),
    )
    red = _failures_of_tip(run) if order.scope == "amendment" else []
    with run.checkouts.for_reading("plan") as checkout:
        reply = ask(
            Asking(run, "planner", checkout),
            "plan",
            PlannerReply,
            review.faults,
            request=run.request,
            exploration=text_of(folder / EXPLORATION_FILE),
            specification=text_of(folder / SPECIFICATION_FILE) or (earlier.specification if earlier else ""),
            planning=planning,
            order=order,
            red=red,
            notes=[*planning.notes, *people_have_said(state)],
            checks=[check.run for check in all_checks(run.config)],
            serve=run.config.serve,
            plan=earlier,
            kept=kept,
            replaced=[task for task in tasks if task.id not in order.keep],
            outlines=[item for item in earlier.phases if item.outline] if earlier else [],
            phase=review.phase,
            protected=review.protected,
            requirements=list(review.requirements),
            outlines_allowed=review.outlines_allowed,
        )
    _write(run, masked(review.tidy(reply), LONGEST_DRAFT), standing)


def _failures_of_tip(run: Run) -> list[Finding]:
    """Return what is red on the branch. Follow-up tasks are often for just that, so they may start from it."""
    if not run.change.tip():
        return []
    record = verify_in_run(run).verification
    if not record or not record.failures:
        return []
    run.warn(f"The tip of {run.change.branch} is red, and the planner is told so. {record.failures[0].message}")
    with run.store.update() as state:
        state.allow_red = True
    return record.failures


def _write(run: Run, reply: PlannerReply, standing: list[str]) -> None:
    """The paths in `standing` stay on the do-not-touch list, whatever the reply says."""
    plan_sync = run.plan_sync
    with run.store.update() as state:
        assert state.planning and state.planning.order
        planning, order = state.planning, state.planning.order
        order.planners_list = [path for path in reply.do_not_touch if path not in standing]
        reply.do_not_touch = [*order.planners_list, *standing]
        # A new task may have an old one's id, and must not inherit its failures or be taken for its commit.
        for task_id in state.tasks.keys() - set(order.keep):
            del state.tasks[task_id]
    with plan_sync.redrafting():
        if planning.ralph:
            write_ralph(plan_sync.git.root / run.change.plan, run.state.title, reply)
        else:
            write_plan(plan_sync.folder, run.state.title, reply, keep=order.keep)
    plan_sync.sync()
    plan_sync.mark()
    with run.store.update() as state:
        assert state.planning and state.planning.order
        state.planning.order.written = True

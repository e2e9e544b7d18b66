"""Plan: turn the approved direction into task files, which are then read back like any other plan."""

from dataclasses import dataclass, field, replace

from epcv.change.decisions import is_quick_plan
from epcv.change.follow_ups import remove_follow_up
from epcv.change.plan import Phase, Plan, Task
from epcv.change.plan_review import PlanReview, requirements_left
from epcv.change.replies import PlannedTask, PlannerReply, QuickPlannerReply, ReviewPlannerReply
from epcv.change.state import Finding, FollowUp, Planning, PlanOrder, State, people_have_said
from epcv.evidence.checks.commands import all_checks
from epcv.formats.drafting import keep_only, read_requirements, refresh_jira, set_complexity, write_plan
from epcv.formats.drafting.plan import task_file
from epcv.formats.drafting.ralph import write_ralph
from epcv.run import briefing
from epcv.run.context import Run
from epcv.run.follow_up.comments import note_answers
from epcv.run.gates.revisions import keep_for_comparison, parts_of_plan
from epcv.run.gates.views import text_of
from epcv.run.lookup.status import EXPLORATION_FILE, SPECIFICATION_FILE
from epcv.run.plan.planning import current_planning
from epcv.run.verification.tip import verify_in_run
from epcv.tasks.ask import Asking, ask
from epcv.tasks.explore import LONGEST_DRAFT, write_direction
from epcv.tasks.phase import phase
from epcv.text import clip, one_line
from epcv.workspace.masking import mask, masked


@dataclass(frozen=True)
class _Earlier:
    """What the plan so far gives to the next one. It is empty before the first."""

    plan: Plan | None = None
    kept: list[Task] = field(default_factory=list)
    replaced: list[Task] = field(default_factory=list)
    outlines: list[Phase] = field(default_factory=list)
    specification: str = ""
    protected: list[str] = field(default_factory=list)
    """The paths that a person put on the do-not-touch list. They stay there, whatever the planner says."""


@phase
def plan(run: Run) -> None:
    """Carry out the planning that is due: the whole change, one phase, what is left, or an amendment."""
    current = run.plan_sync.sync()
    folder = run.plan_sync.folder
    planning = current_planning(run)
    order = planning.order
    assert order
    state = run.state
    earlier = _earlier(current, state, order)
    review = _review_for(run, planning, order, earlier)
    if order.scope == "all":
        # Either may have been changed at the direction gate.
        refresh_jira(folder)
        set_complexity(folder, planning.complexity)
    red = []
    if order.scope == "amendment":
        red = _failures_of_tip(run)

    if current:
        keep_for_comparison(run.store, parts_of_plan(current))
    is_quick = is_quick_plan(state)
    reply_type = PlannerReply
    if is_quick:
        reply_type = QuickPlannerReply
    elif order.comments:
        reply_type = ReviewPlannerReply

    with run.checkouts.for_reading("plan") as checkout:
        reply = ask(
            Asking(run, "planner", checkout),
            "plan",
            reply_type,
            review.faults,
            request=run.request,
            exploration=text_of(folder / EXPLORATION_FILE),
            specification=text_of(folder / SPECIFICATION_FILE) or earlier.specification,
            planning=planning,
            order=order,
            is_quick=is_quick,
            comments=[state.comments[comment_id] for comment_id in order.comments],
            red=red,
            warnings=briefing.earlier_warnings(state),
            findings=briefing.open_findings(state),
            inspections=[text_of(folder / item.report) for item in state.phases.values() if item.status == "failed"],
            notes=[*planning.notes, *people_have_said(state)],
            checks=[check.run for check in all_checks(run.config)],
            serve=run.config.serve,
            plan=earlier.plan,
            kept=earlier.kept,
            replaced=earlier.replaced,
            outlines=earlier.outlines,
            phase=review.phase,
            protected=review.protected,
            requirements=list(review.requirements),
            outlines_allowed=review.outlines_allowed,
        )
    reply = masked(review.tidy(reply), LONGEST_DRAFT)
    if isinstance(reply, QuickPlannerReply):
        _write_quick_direction(run, reply)
    _write(run, reply, earlier.protected)


def _write_quick_direction(run: Run, reply: QuickPlannerReply) -> None:
    """Write the part of a quick plan that an explorer would have given, and note whether the change is small."""
    exploration = reply.as_exploration()
    write_direction(run, exploration)
    with run.store.update() as state:
        assert state.planning
        state.planning.not_small = one_line(reply.not_small, 1000)
        if not reply.not_small and len(reply.tasks) > 1:
            state.planning.not_small = f"It takes {len(reply.tasks)} tasks."
        if not state.planning.complexity_by_person:
            state.planning.complexity = exploration.complexity


def _earlier(plan: Plan | None, state: State, order: PlanOrder) -> _Earlier:
    if not plan:
        return _Earlier()
    tasks = [replace(task, status=state.tasks[task.id].status) for task in plan.tasks]
    return _Earlier(
        plan=plan,
        kept=[task for task in tasks if task.id in order.keep],
        replaced=[task for task in tasks if task.id not in order.keep],
        outlines=[item for item in plan.phases if item.outline],
        specification=plan.specification,
        protected=[path for path in plan.do_not_touch if path not in order.planners_list],
    )


def _review_for(run: Run, planning: Planning, order: PlanOrder, earlier: _Earlier) -> PlanReview:
    """Return the rules that the planner's reply is held to."""
    is_amendment = order.scope == "amendment"
    first_phase = order.phase or max((task.phase for task in earlier.kept), default=1)
    requirements = {}
    if not is_amendment and not is_quick_plan(run.state):
        requirements = read_requirements(run.plan_sync.folder)
    if order.scope != "all" and earlier.plan:
        requirements = requirements_left(requirements, earlier.plan, order.keep, first_phase)
    plans_everything = is_amendment or planning.plan_all or planning.ralph or planning.quick
    return PlanReview(
        kept=earlier.kept,
        phase=first_phase,
        protected=[*earlier.protected, *run.config.protected],
        requirements=requirements,
        one_phase=is_amendment,
        comments=len(order.comments),
        fills_outline=order.scope == "phase",
        outlines_allowed=planning.complexity == "complex" and not plans_everything,
    )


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


def _write(run: Run, reply: PlannerReply, protected: list[str]) -> None:
    """Write the reply as the plan's files, with the `protected` paths on its do-not-touch list, and read them back."""
    plan_sync = run.plan_sync
    with run.store.update() as state:
        planning = state.planning
        assert planning and planning.order
        order = planning.order
        order.planners_list = [path for path in reply.do_not_touch if path not in protected]
        reply.do_not_touch = [*order.planners_list, *protected]
        # A new task may have an old one's id, and must not inherit its failures or be taken for its commit.
        for task_id in state.tasks.keys() - set(order.keep):
            remove_follow_up(state, task_id)
    if order.comments and not run.plan.capabilities.task_files:
        with run.store.update() as state:
            state.follow_ups |= {task.id: _as_follow_up(task) for task in reply.tasks}
    else:
        _write_files(run, reply, order.keep, ralph=planning.ralph)
    plan_sync.sync()
    plan_sync.mark()
    with run.store.update() as state:
        assert state.planning and state.planning.order
        order = state.planning.order
        order.written = True
        if order.scope == "amendment":
            for task_id in state.tasks.keys() - set(order.keep):
                state.tasks[task_id].asked_for = [clip(mask(note), briefing.LONGEST_REQUEST) for note in order.notes]
        if isinstance(reply, ReviewPlannerReply):
            note_answers(state, order, reply)


def _write_files(run: Run, reply: PlannerReply, keep: list[str], *, ralph: bool) -> None:
    plan_sync = run.plan_sync
    with plan_sync.redrafting():
        if ralph:
            write_ralph(plan_sync.git.root / run.change.plan, run.state.title, reply)
        elif reply.tasks:
            write_plan(plan_sync.folder, run.state.title, reply, keep=keep)
        else:
            keep_only(plan_sync.folder, keep)


def _as_follow_up(task: PlannedTask) -> FollowUp:
    """Return a task for a plan whose format has no place for it."""
    return FollowUp(
        kind="review",
        title=one_line(task.title),
        text=task_file(task),
        criteria=task.acceptance,
        files=task.files,
        commit_type=task.type,
        phase=task.phase or 1,
        depends_on=task.depends_on,
        proof=task.proof,
    )

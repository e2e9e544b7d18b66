"""Inspect: whether a phase's tasks add up. It may send tasks back, a bounded number of times."""

from collections.abc import Sequence

from epcv.change.plan import Task, criteria_of
from epcv.change.replies import InspectorReply, Reopening
from epcv.change.report import phase_report
from epcv.change.state import RuleResult, State, now
from epcv.change.transitions import people_have_said, reopen
from epcv.errors import Stopped
from epcv.evidence.checks.runner import CheckRunner
from epcv.evidence.phase_counts import phase_counts
from epcv.run.checkout.held import Checkout
from epcv.run.coding import at_tip
from epcv.run.context import Run
from epcv.run.gates.views import text_of
from epcv.tasks.ask import Asking, ask
from epcv.tasks.phase import phase
from epcv.text import clip, one_line
from epcv.workspace.masking import masked

MOST_INSPECTIONS = 3


@phase
def inspect(run: Run, number: int) -> None:
    tasks = [task for task in run.plan.tasks if task.phase == number]
    landed = [task for task in tasks if run.state.tasks[task.id].landed]
    with run.reporter.step("inspect"), at_tip(run) as checkout:
        workspace = checkout.workspace
        with checkout.guarded("the checks"):
            check_runner = checkout.check_runner(run.reporter.activity)
            found = check_runner.phase_end(workspace.head_tree, landed, allow_red=run.state.allow_red)
            warnings = [warning for task in run.state.tasks.values() for warning in task.rule_warnings()]
            found += phase_counts(check_runner, run.state.base, [task.id for task in landed], warnings)
            if checkout is not run.checkouts.home:
                _require_fair_site(run, check_runner, found)
        results = [masked(result) for result in found]
        said = masked(_ask_inspector(run, checkout, number, tasks, results))
        reply = _overruled(said, results, landed)
    report = f"06-phase-report-{number:02}.md"
    run.plan_sync.write(report, phase_report(number, run.state.phases[number].title, results, reply))
    with run.store.update() as state:
        record = state.phases[number]
        record.inspections, record.needs_inspection = record.inspections + 1, False
        record.summary, record.report, record.code = reply.summary, report, workspace.code_id(workspace.head_tree)
        record.status = "passed" if reply.verdict == "PASS" else "failed"
        record.validated_by, record.validated = ("inspector", now()) if reply.verdict == "PASS" else ("", None)
        state.record(f"Phase {number} inspection: {reply.verdict}", actor="inspector", details=one_line(reply.summary))
        if said.verdict == "PASS":
            _keep_findings(state, number, said.findings)
        again = reply.reopen if reply.verdict == "FAIL" and record.inspections < MOST_INSPECTIONS else []
        for task_id in dict.fromkeys(item.task for item in again):
            fixes = "\n".join(item.fix for item in again if item.task == task_id)
            note = f"This task is committed, but the phase's inspection sent it back. Mend this: {fixes}"
            reopen(state, task_id, actor="inspector", note=note)
            record.status, record.needs_inspection = "open", True
    run.say(f"Phase {number} inspection: {reply.verdict}. {reply.summary}")


def _keep_findings(state: State, number: int, findings: Sequence[str]) -> None:
    """Make the findings of an inspector that passed warnings of the change. No later inspection removes one."""
    for finding in filter(None, findings):
        warning = f"The inspector of phase {number} found: {one_line(finding, 1000)}"
        if warning not in state.warnings:
            state.warnings.append(warning)


def _require_fair_site(run: Run, check_runner: CheckRunner, results: Sequence[RuleResult]) -> None:
    """A check that was green in the home may need an ignored file that a worktree lacks. No task is to blame."""
    red = [finding for result in results for finding in result.findings if finding.check]
    for finding in red:
        if not check_runner.recheck(finding.check_key, run.checkouts.home.installed):
            raise Stopped(
                f"`{finding.check}` is red in a worktree, even without the jobs' work. Give worktrees what it needs "
                "with `copy` or `setup`, or install the new dependencies in your checkout: the next run inspects it "
                "there."
            )


def _ask_inspector(
    run: Run, checkout: Checkout, number: int, tasks: Sequence[Task], results: Sequence[RuleResult]
) -> InspectorReply:
    state, git = run.state, checkout.workspace.git
    record, base = state.phases[number], git.attempt("merge-base", state.base or "HEAD", "HEAD") or "HEAD"
    done = (task_id for task_id, task in state.tasks.items() if task.status == "done" and task.phase <= number)
    reopenable = {task_id.lstrip("0"): task_id for task_id in done}
    changed = git("diff-tree", "-r", "--numstat", base, "HEAD").splitlines()

    def unknown_tasks(reply: InspectorReply) -> list[str]:
        if reply.verdict == "PASS" and reply.reopen:
            return ["A PASS reopens nothing. Answer FAIL, or leave `reopen` out."]
        for item in reply.reopen:
            item.task = reopenable.get(item.task.removeprefix("Task ").lstrip("0"), item.task)
        wrong = [item.task for item in reply.reopen if item.task not in reopenable.values()]
        return [f"There is no finished task {task_id} to reopen." for task_id in wrong]

    return ask(
        Asking(run, "inspector", checkout),
        "inspect",
        InspectorReply,
        unknown_tasks,
        specification=run.plan.specification or run.request,
        context=run.plan.context,
        phase={"number": number, "title": record.title},
        tasks=[dict(state.tasks[task.id]) | {"id": task.id, "criteria": criteria_of(task)} for task in tasks],
        later=[f"Phase {later}: {item.title}" for later, item in state.phases.items() if later > number],
        notes=people_have_said(state, number),
        results=results,
        earlier=text_of(run.plan_sync.folder / record.report) if record.inspections else "",
        base=base[:12],
        stat=clip("\n".join(line for line in changed if f"\t{run.change.folder}/" not in line), 10_000),
    )


def _overruled(reply: InspectorReply, results: Sequence[RuleResult], tasks: Sequence[Task]) -> InspectorReply:
    """A red check or proof fails the phase, whatever the inspector says."""
    red = [finding for result in results for finding in result.findings if finding.level == "fail"]
    if not red:
        return reply
    blamed = reply.reopen[0].task if reply.reopen else tasks[-1].id if tasks else ""
    reopened = [Reopening(task=i, fix=f"{item.message}\n{item.detail}") for item in red if (i := item.task or blamed)]
    summary = f"{red[0].message} The inspector said: {reply.summary}"
    return reply.model_copy(update={"verdict": "FAIL", "summary": summary, "reopen": [*reply.reopen, *reopened]})

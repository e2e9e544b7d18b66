"""Inspect: judge whether a phase's tasks add up. It may send tasks back, a bounded number of times."""

from collections.abc import Sequence

from epcv.change import transitions
from epcv.change.plan import Task, criteria_of
from epcv.change.replies import InspectorReply, Reopening
from epcv.change.report import phase_report
from epcv.change.state import Finding, RuleResult, State, people_have_said
from epcv.errors import Stopped
from epcv.evidence.checks.runner import CheckRunner
from epcv.evidence.phase_counts import compare_phase_counts
from epcv.run import briefing
from epcv.run.checkout.held import Checkout
from epcv.run.coding import at_tip
from epcv.run.context import Run
from epcv.run.gates.views import text_of
from epcv.tasks.ask import Asking, ask
from epcv.tasks.phase import phase
from epcv.text import clip, one_line
from epcv.workspace.masking import masked

MOST_INSPECTIONS = 3
_NO_INSPECTOR = "A quick change of one task has no inspector, so the checks and the proof decide."


@phase
def inspect(run: Run, number: int) -> None:
    """Run the phase's checks and proofs, ask the inspector, and record the verdict."""
    tasks = [task for task in run.plan.tasks if task.phase == number]
    landed = [task for task in tasks if run.state.tasks[task.id].landed]
    with run.reporter.step("inspect"), at_tip(run) as checkout:
        results = _run_checks(run, checkout, landed)
        if _has_inspector(run.state):
            actor = "inspector"
            as_given = masked(_ask_inspector(run, checkout, number, tasks, results))
        else:
            actor = "epcv"
            as_given = InspectorReply(verdict="PASS", summary=_NO_INSPECTOR)
    reply = _overruled(as_given, results, landed)

    report = f"06-phase-report-{number:02}.md"
    run.plan_sync.write(report, phase_report(number, run.state.phases[number].title, results, reply))
    workspace = checkout.workspace
    with run.store.update() as state:
        record = state.phases[number]
        record.summary = reply.summary
        record.report = report
        record.code = workspace.code_id(workspace.head_tree)
        transitions.end_inspection(record, passed=reply.verdict == "PASS", by=actor)
        state.record(f"Phase {number} inspection: {reply.verdict}", actor=actor, details=one_line(reply.summary))
        if as_given.verdict == "PASS":
            _keep_findings(state, number, as_given.findings)
        if reply.verdict == "FAIL" and record.inspections < MOST_INSPECTIONS:
            _send_back(state, number, reply.reopen)
    run.say(f"Phase {number} inspection: {reply.verdict}. {reply.summary}")


def _has_inspector(state: State) -> bool:
    """Return False for a quick change of one task, whose verifier has seen all that an inspector would."""
    is_quick = state.planning is not None and state.planning.quick
    return not is_quick or len(state.tasks) > 1


def _run_checks(run: Run, checkout: Checkout, landed: Sequence[Task]) -> list[RuleResult]:
    """Run every check and the `landed` tasks' proofs, and see that the phase has lost no tests."""
    with checkout.guarded("the checks"):
        check_runner = checkout.check_runner(run.reporter.activity)
        results = check_runner.phase_end(checkout.workspace.head_tree, landed, allow_red=run.state.allow_red)
        declared = {path for record in run.state.tasks.values() for path in record.changed_tests}
        results += compare_phase_counts(check_runner, run.state.base, [task.id for task in landed], declared)
        if checkout is not run.checkouts.home:
            _require_sound_worktree(run, check_runner, results)
    return [masked(result) for result in results]


def _require_sound_worktree(run: Run, check_runner: CheckRunner, results: Sequence[RuleResult]) -> None:
    """Stop if a check is red here without the jobs' work. It may need an ignored file, and no task is to blame."""
    for finding in _findings(results):
        if finding.check and not check_runner.recheck(finding.check_key, run.checkouts.home.installed):
            raise Stopped(
                f"`{finding.check}` is red in a worktree, even without the jobs' work. Give worktrees what it needs "
                "with `copy` or `setup`, or install the new dependencies in your checkout: the next run inspects it "
                "there."
            )


def _ask_inspector(
    run: Run, checkout: Checkout, number: int, tasks: Sequence[Task], results: Sequence[RuleResult]
) -> InspectorReply:
    state = run.state
    record = state.phases[number]
    git = checkout.workspace.git
    base = git.attempt("merge-base", state.base or "HEAD", "HEAD") or "HEAD"
    changed = git("diff-tree", "-r", "--numstat", base, "HEAD").splitlines()
    stat = "\n".join(line for line in changed if f"\t{run.change.folder}/" not in line)
    finished = [task_id for task_id, task in state.tasks.items() if task.status == "done" and task.phase <= number]
    earlier_report = ""
    if record.inspections:
        earlier_report = text_of(run.plan_sync.folder / record.report)
    return ask(
        Asking(run, "inspector", checkout),
        "inspect",
        InspectorReply,
        lambda reply: _faults_in_reopenings(reply, finished),
        words=briefing.persons_words(run),
        specification=run.plan.specification_beside_context,
        asked_for=list(dict.fromkeys(words for task in tasks for words in state.tasks[task.id].asked_for)),
        context=run.plan.context,
        phase={"number": number, "title": record.title},
        tasks=[dict(state.tasks[task.id]) | {"id": task.id, "criteria": criteria_of(task)} for task in tasks],
        later=[f"Phase {later}: {item.title}" for later, item in state.phases.items() if later > number],
        notes=people_have_said(state, number),
        results=results,
        earlier=earlier_report,
        base=base[:12],
        stat=clip(stat, 10_000),
    )


def _faults_in_reopenings(reply: InspectorReply, finished: Sequence[str]) -> list[str]:
    """Spell the reply's task ids as the plan does, and return what is wrong with them."""
    if reply.verdict == "PASS" and reply.reopen:
        return ["A PASS reopens nothing. Answer FAIL, or leave `reopen` out."]
    spellings = {task_id.lstrip("0"): task_id for task_id in finished}
    faults = []
    for item in reply.reopen:
        item.task = spellings.get(item.task.removeprefix("Task ").lstrip("0"), item.task)
        if item.task not in finished:
            faults.append(f"There is no finished task {item.task} to reopen.")
    return faults


def _overruled(reply: InspectorReply, results: Sequence[RuleResult], landed: Sequence[Task]) -> InspectorReply:
    """Return the reply as it counts: a red check or proof fails the phase, whatever the inspector says."""
    red = [finding for finding in _findings(results) if finding.level == "fail"]
    if not red:
        return reply
    # A proof belongs to a task. A check goes to the task that the inspector suspects, or else to the last.
    suspect = ""
    if reply.reopen:
        suspect = reply.reopen[0].task
    elif landed:
        suspect = landed[-1].id
    reopen = list(reply.reopen)
    for finding in red:
        task_id = finding.task or suspect
        if task_id:
            reopen.append(Reopening(task=task_id, fix=f"{finding.message}\n{finding.detail}"))
    summary = f"{red[0].message} The inspector said: {reply.summary}"
    return reply.model_copy(update={"verdict": "FAIL", "summary": summary, "reopen": reopen})


def _keep_findings(state: State, number: int, findings: Sequence[str]) -> None:
    """Make the findings of an inspector that passed warnings of the change. No later inspection removes one."""
    for finding in filter(None, findings):
        warning = f"The inspector of phase {number} found: {one_line(finding, 1000)}"
        if warning not in state.warnings:
            state.warnings.append(warning)


def _send_back(state: State, number: int, reopenings: Sequence[Reopening]) -> None:
    """Reopen each task once, with all that it has to fix."""
    fixes: dict[str, list[str]] = {}
    for item in reopenings:
        fixes.setdefault(item.task, []).append(item.fix)
    for task_id, texts in fixes.items():
        note = "This task is committed, but the phase's inspection sent it back. Fix this: " + "\n".join(texts)
        transitions.reopen(state, task_id, actor="inspector", note=note)
        # The task may be of an earlier phase.
        transitions.open_again(state.phases[number])


def _findings(results: Sequence[RuleResult]) -> list[Finding]:
    return [finding for result in results for finding in result.findings]

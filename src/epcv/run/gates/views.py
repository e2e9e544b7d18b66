"""What each gate shows, and the digest of that content. Always made from the files as they are now."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from epcv.change.decisions import is_quick_plan
from epcv.change.follow_ups import with_follow_ups
from epcv.change.plan import Plan, Task, digest
from epcv.change.report import join_blocks, paragraph, summary_report, table, task_evidence
from epcv.change.schedule import graph_faults
from epcv.change.state import GateKind, PhaseRecord, Planning, State, TaskRecord
from epcv.change.status import Status
from epcv.config.model import Config
from epcv.errors import PlanError
from epcv.evidence.checks.commands import allowed_commands
from epcv.files import read_text
from epcv.formats.drafting import read_requirements
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import code_span
from epcv.formats.markup.prose import prose
from epcv.formats.registry import read_plan
from epcv.run.display import GateView
from epcv.run.follow_up.comments import describe_answers
from epcv.run.gates import summaries
from epcv.run.gates.agent_limits import unwritable_files_notice
from epcv.run.gates.revisions import describe_revision, parts_of_direction, parts_of_plan
from epcv.run.lookup.status import EXPLORATION_FILE, SPECIFICATION_FILE
from epcv.run.plan.removals import without_removed
from epcv.text import clip, counted, fenced, inline, with_code


def gate_view(kind: GateKind, subject: str, status: Status, root: Path, config: Config) -> GateView:
    """Return what the gate shows. Raise PlanError while a person's edit has left the plan unfit to be approved."""
    match kind:
        case "interview":
            return _interview_view(status.state, root)
        case "direction":
            return _direction_view(status.state, root)
        case "plan":
            return _plan_view(status.state, root, config)
        case "phase":
            return _phase_view(subject, status, root)
        case "escalation":
            return _escalation_view(subject, status.state)


def text_of(path: Path) -> str:
    """Return the file's text, or nothing if there is no such file."""
    return read_text(path) if path.is_file() else ""


def _interview_view(state: State, root: Path) -> GateView:
    assert state.planning
    questions = tuple(state.planning.questions)
    findings = join_blocks(["# What the explorer found", _findings(root / state.folder, "summary|findings|risks")])
    blocks = [findings, "# Questions before the specification"]
    for number, question in enumerate(questions, 1):
        item = f"{number}. {paragraph(question.question)}"
        if question.choices:
            item += f" Choices: {inline(' / '.join(question.choices), 1000)}."
        if question.suggested:
            item += f" Suggested: **{inline(question.suggested, 1000)}**"
        blocks.append(item)
    asks = f"{counted(len(questions), 'question')} about the request."
    summary = paragraph(_findings(root / state.folder, "summary"), summaries.LONGEST_TEXT)
    content = digest(repr(questions))
    return GateView("interview", asks, join_blocks(blocks), content, questions, introduction=findings, summary=summary)


def _findings(folder: Path, headings: str) -> str:
    """Return the text under these headings of the exploration."""
    return markdown.joined(markdown.sections(markdown.scan(text_of(folder / EXPLORATION_FILE)), headings))


def _direction_view(state: State, root: Path) -> GateView:
    assert state.planning
    requirements = read_requirements(root / state.folder)  # Refuses a specification that no plan could be held to.
    texts = [text_of(root / state.folder / name) for name in (EXPLORATION_FILE, SPECIFICATION_FILE)]
    footer = (
        f"Complexity: **{state.planning.complexity}**. You can edit `{state.folder}/{SPECIFICATION_FILE}` before you "
        "answer. Its Jira form is beside it, in `01-specification.jira.txt`."
    )
    words = " ".join(texts).split()  # Rewrapping a line does not void an answer.
    revision = describe_revision(state.planning.revision, parts_of_direction(root / state.folder))
    question = _numbered(state.planning, "Is this the right direction?")
    summary = summaries.of_direction(state.planning, _findings(root / state.folder, "summary"), requirements)
    shown = join_blocks([*texts, "---", revision, footer])
    return GateView("direction", question, shown, digest(*words), summary=summary)


def _numbered(planning: Planning, question: str) -> str:
    """Put the revision's number before a gate's question, if it has one."""
    if planning.revision:
        return f"Revision {planning.revision.number}. {question}"
    return question


def _plan_view(state: State, root: Path, config: Config) -> GateView:
    plan = without_removed(with_follow_ups(read_plan(root / state.plan), state), state)
    faults = graph_faults(plan)
    if faults:
        raise PlanError(f"The plan cannot be approved as it is. {' '.join(faults[:5])}")
    planning = state.planning or Planning()
    kept = planning.order.keep if planning.order else []
    is_quick = is_quick_plan(state)

    blocks = [_design(plan)]
    if is_quick:
        blocks += _quick_direction(root / state.folder)
    blocks += describe_plan(plan, config, kept)
    blocks += describe_answers(state)
    # These come last, because a terminal shows the end of a long plan.
    blocks.append(describe_revision(planning.revision, parts_of_plan(plan)))
    if is_quick and planning.not_small:
        blocks.append(
            f"**The planner finds that this change is not small.** {paragraph(planning.not_small)} To have it "
            f"explored first, with both gates: `epcv revise {state.change} --full`"
        )
    notice = outline_notice(plan, state.change, plan_all=planning.plan_all)
    if notice:
        blocks.append(f"**{inline(notice, 1000)}**")
    files = f"`{state.plan}`"
    if state.plan == state.folder:
        files = f"the files in {files}"
    blocks.append(f"You can edit {files} before you answer. You approve the plan as it then reads.")

    new = sum(task.id not in kept for task in plan.tasks)
    question = _numbered(planning, f"Accept this plan of {counted(new, 'more task' if kept else 'task')}?")
    if is_quick and planning.not_small:
        question = f"This change is not small. {question}"
    summary = summaries.of_plan(planning, plan, kept)
    return GateView("plan", question, join_blocks(blocks), plan.digest(), is_quick=is_quick, summary=summary)


def _quick_direction(folder: Path) -> Iterator[str]:
    """Yield what a direction gate would have shown."""
    if findings := _findings(folder, "findings"):
        yield f"## What the planner found\n\n{findings}"
    if requirements := read_requirements(folder):
        yield "## Requirements"
        yield "\n".join(f"- {name}: {paragraph(item.text)}" for name, item in requirements.items())


def _design(plan: Plan) -> str:
    """Return the plan's design to show above its tasks, or just its title if it has none."""
    design = _without_markers(clip(plan.design, 20_000))
    if not design or not plan.capabilities.task_files:
        return f"# {inline(plan.title)}"
    fences = re.findall(r"(?m)^ {0,3}(?:```|~~~)", design)
    if len(fences) % 2:
        # A code block that is cut short, or left open, must not swallow the commands below it.
        return fenced(design)
    return design.rstrip()


def describe_plan(plan: Plan, config: Config, kept: list[str]) -> Iterator[str]:
    """Yield blocks of Markdown: the tasks, the details of those not `kept`, and the commands that approval allows."""
    if shared := _shared_instructions(plan):
        yield "## What every coder is told"
        yield shared
    yield "## Task graph"
    yield _task_table(plan, kept)
    for task in plan.tasks:
        if task.id not in kept:
            yield from _describe_task(task)
    notice = unwritable_files_notice([task for task in plan.tasks if task.id not in kept], config)
    if notice:
        yield f"**{inline(notice, 2000)}**"
    if plan.do_not_touch:
        yield f"**Do not touch:** {inline(', '.join(plan.do_not_touch), 2000)}"
    yield "## Commands that approval allows"
    without_proofs = replace(plan, tasks=tuple(replace(task, proof=()) for task in plan.tasks))
    commands = [*config.setup, *allowed_commands(config, without_proofs)]
    if commands:
        yield fenced("\n".join(commands), "sh")
    else:
        yield "None."
    yield "Each task's proof is run too. So are the coder's and the verifier's commands, as far as their roles permit."


def _shared_instructions(plan: Plan) -> str:
    """Return the plan's context without its title."""
    text = re.sub(r"\A\s*# .*", "", _without_markers(plan.context))
    return prose(clip(text, 10_000))


def _describe_task(task: Task) -> Iterator[str]:
    yield f"### Task {inline(task.id)}: {inline(task.title)}"
    objective = markdown.joined(markdown.sections(markdown.scan(task.text), r"(?:\d+ )?objectives?"))
    yield prose(clip(objective or task.text, 3000))
    yield f"It changes {inline(', '.join(task.files), 600) or 'no listed file'}. It is accepted if:"
    yield "\n".join(f"- {paragraph(criterion, 600)}" for criterion in task.criteria) or "- It does as its text says."
    if task.proof:
        yield "Its proof:"
        yield fenced("\n".join(task.proof), "sh")
    else:
        yield "It has no proof."


def _without_markers(text: str) -> str:
    """Remove the comments that mark what an amendment added."""
    return re.sub(r"(?m)^<!-- epcv: .* -->\n*", "", text)


def _task_table(plan: Plan, kept: list[str]) -> str:
    header = ["Phase", "Task", "Title", "Needs", "Risk"]
    if kept:
        header.append("In the plan")
    rows = []
    for task in plan.tasks:
        needs = inline(", ".join(task.depends_on), 2000) or "—"
        row = [task.phase, inline(task.id), inline(task.title, 80), needs, task.risk]
        if task.id in kept:
            row.append("approved earlier")
        elif kept:
            row.append("new")
        rows.append(row)
    return table(header, rows)


def outline_notice(plan: Plan, change: str = "CHANGE", *, plan_all: bool = False) -> str:
    """Return a notice of the phases that are only outlines, or nothing if there are none."""
    planned = {task.phase for task in plan.tasks}
    outlined = [str(phase.number) for phase in plan.phases if phase.outline and phase.number not in planned]
    if not outlined:
        return ""
    which = f"Phase {outlined[0]} is"
    if len(outlined) > 1:
        which = f"Phases {', '.join(outlined)} are"
    if plan_all:
        return f"{which} still an outline, to be planned as soon as you approve this."
    return (
        f"{which} only an outline. An outline is planned when it is reached and passes the plan gate then, so an "
        f"unattended run stops there with exit 3. To plan every phase now: epcv plan {change} --plan-all"
    )


def _phase_view(subject: str, status: Status, root: Path) -> GateView:
    state = status.state
    number = int(subject)
    phase = state.phases.get(number) or PhaseRecord()
    report = ""
    if phase.report and not phase.needs_inspection:
        report = text_of(root / state.folder / phase.report)

    later = [other for other in state.phases if other > number]
    if later:
        question = f"Phase {subject} has ended. Go on?"
        title = inline(state.phases[later[0]].title)
        footer = f"Next is phase {later[0]}, {title}. A note with your answer steers it."
    else:
        question = f"Phase {subject} has ended. Accept it?"
        footer = "This is the last phase."
        if state.plan == state.folder:
            footer += " Revise plans follow-up tasks from your note."

    markdown = join_blocks([report, summary_report(status), footer])
    runs = [(task_id, task.run, task.status) for task_id, task in state.tasks.items() if task.phase == number]
    summary = summaries.of_phase(status, number)
    return GateView("phase", question, markdown, digest(subject, phase.code, repr(runs)), summary=summary)


def _escalation_view(task_id: str, state: State) -> GateView:
    record = state.tasks.get(task_id) or TaskRecord()
    if record.status == "blocked":
        question = f"Task {task_id} is blocked. What now?"
        blocks = [f"# Task {inline(task_id)} is blocked: {inline(record.title)}"]
        blocks.append(f"The coder says: {with_code(record.reason or '', 2000)}")
    else:
        question = f"Task {task_id} failed {counted(record.attempts, 'time')}. What now?"
        blocks = [f"# Task {inline(task_id)} failed every round: {inline(record.title)}"]
        blocks += task_evidence(record.model_copy(update={"evidence": []}))  # The failures say what the rules found.
    blocks += [paragraph(note, 4000) for note in record.notes]
    if record.stash:
        blocks.append(f"Its work is safe: `git stash show -p {record.stash}`")

    ways = {"Try again with guidance": f"epcv revise {state.change} --note TEXT"}
    if record.stashed_work:
        corrected = "After you correct a wrong proof or criterion in the plan, verify that work again"
        ways[corrected] = f"epcv approve {state.change}"
    if state.plan == state.folder:
        ways["Plan again"] = f"epcv revise {state.change} --replan"
    ways["Stash and skip"] = shlex.join(["epcv", "skip", state.change, task_id])
    ways["Stop"] = f"epcv reject {state.change}"
    blocks.append("\n".join(f"- {way}: {code_span(command)}" for way, command in ways.items()))
    content = digest(task_id, str(record.run), str(record.stash))
    return GateView("escalation", question, "\n\n".join(blocks), content, summary=summaries.of_escalation(record))

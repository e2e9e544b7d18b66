"""What each gate shows, and the digest of that content. Always made from the files as they are now."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from epcv.change.plan import Plan, digest
from epcv.change.report import join_blocks, paragraph, summary_report, table, task_evidence
from epcv.change.schedule import graph_faults
from epcv.change.state import GateKind, PhaseRecord, Planning, State, TaskRecord
from epcv.change.status import Status
from epcv.config.model import Config
from epcv.errors import PlanError
from epcv.evidence.checks.commands import allowed_commands
from epcv.files import read_text
from epcv.formats.drafting import read_requirements
from epcv.formats.markup.markdown import code_span
from epcv.formats.registry import read_plan
from epcv.run.display import GateView
from epcv.run.gates.agent_limits import unwritable_files_notice
from epcv.run.lookup.status import EXPLORATION_FILE
from epcv.run.plan.removals import without_removed
from epcv.text import clip, fenced, inline

SPECIFICATION_FILE = "01-specification.md"


def gate_view(kind: GateKind, subject: str, status: Status, root: Path, config: Config) -> GateView:
    """Return what the gate shows. Raise PlanError while a person's edit has left the plan unfit to be approved."""
    match kind:
        case "interview":
            return _interview_view(status.state)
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


def _plural(noun: str, count: int) -> str:
    return noun if count == 1 else f"{noun}s"


def _interview_view(state: State) -> GateView:
    assert state.planning
    questions = tuple(state.planning.questions)
    blocks = ["# Questions before the specification"]
    for number, question in enumerate(questions, 1):
        item = f"{number}. {paragraph(question.question)}"
        if question.choices:
            item += f" Choices: {inline(' / '.join(question.choices), 1000)}."
        if question.suggested:
            item += f" Suggested: **{inline(question.suggested, 1000)}**"
        blocks.append(item)
    noun = "questions" if len(questions) > 1 else "question"
    asks = f"{len(questions)} {noun} about the request. Go on with the answers?"
    return GateView("interview", asks, "\n\n".join(blocks), digest(repr(questions)), questions)


def _direction_view(state: State, root: Path) -> GateView:
    assert state.planning
    read_requirements(root / state.folder)  # Refuses a specification that no plan could be held to.
    texts = [text_of(root / state.folder / name) for name in (EXPLORATION_FILE, SPECIFICATION_FILE)]
    footer = (
        f"Complexity: **{state.planning.complexity}**. You can edit `{state.folder}/{SPECIFICATION_FILE}` before you "
        "answer. Its Jira form is beside it, in `01-specification.jira.txt`."
    )
    words = " ".join(texts).split()  # Rewrapping a line does not void an answer.
    return GateView("direction", "Is this the right direction?", "\n\n".join([*texts, "---", footer]), digest(*words))


def _plan_view(state: State, root: Path, config: Config) -> GateView:
    plan = without_removed(read_plan(root / state.plan), state)
    faults = graph_faults(plan)
    if faults:
        raise PlanError(f"The plan cannot be approved as it is. {' '.join(faults[:5])}")
    planning = state.planning or Planning()
    kept = planning.order.keep if planning.order else []

    blocks = [_design(plan), *describe_plan(plan, config, kept)]
    notice = outline_notice(plan, state.change, plan_all=planning.plan_all)
    if notice:
        blocks.append(f"**{inline(notice, 1000)}**")
    files = f"`{state.plan}`"
    if state.plan == state.folder:
        files = f"the files in {files}"
    blocks.append(f"You can edit {files} before you answer. You approve the plan as it then reads.")

    new = sum(task.id not in kept for task in plan.tasks)
    noun = _plural("task", new)
    if kept:
        noun = f"more {noun}"
    return GateView("plan", f"Accept this plan of {new} {noun}?", join_blocks(blocks), plan.digest())


def _design(plan: Plan) -> str:
    """Return the plan's design to show above its tasks, or just its title if it has none."""
    design = re.sub(r"(?m)^<!-- epcv: .* -->\n*", "", clip(plan.design, 20_000))
    if not design or not plan.capabilities.task_files:
        return f"# {inline(plan.title)}"
    fences = re.findall(r"(?m)^ {0,3}(?:```|~~~)", design)
    if len(fences) % 2:
        # A code block that is cut short, or left open, must not swallow the commands below it.
        return fenced(design)
    return design.rstrip()


def describe_plan(plan: Plan, config: Config, kept: list[str]) -> Iterator[str]:
    """Yield blocks of Markdown: the tasks, the details of those not `kept`, and the commands that approval allows."""
    yield "## Task graph"
    yield _task_table(plan, kept)
    for task in plan.tasks:
        if task.id not in kept:
            files = inline(", ".join(task.files), 600) or "no listed file"
            yield f"**Task {inline(task.id)}** changes {files}:"
            yield "\n".join(f"- {paragraph(criterion, 600)}" for criterion in task.criteria)
    notice = unwritable_files_notice([task for task in plan.tasks if task.id not in kept], config)
    if notice:
        yield f"**{inline(notice, 2000)}**"
    if plan.do_not_touch:
        yield f"**Do not touch:** {inline(', '.join(plan.do_not_touch), 2000)}"
    yield "## Commands that approval allows"
    commands = [*config.setup, *allowed_commands(config, plan)]
    if commands:
        yield fenced("\n".join(commands), "sh")
    else:
        yield "None."
    yield "The coder's and the verifier's agents run commands of their own too, as far as their roles permit."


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
    return GateView("phase", question, markdown, digest(subject, phase.code, repr(runs)))


def _escalation_view(task_id: str, state: State) -> GateView:
    record = state.tasks.get(task_id) or TaskRecord()
    blocks = [f"# Task {inline(task_id)} failed every round: {inline(record.title)}"]
    blocks += task_evidence(record.model_copy(update={"evidence": []}))  # The failures say what the rules found.
    blocks += [paragraph(note, 4000) for note in record.notes]
    if record.stash:
        blocks.append(f"Its work is safe: `git stash show -p {record.stash}`")

    ways = {"Try again with guidance": f"epcv revise {state.change} --note TEXT"}
    if state.plan == state.folder:
        ways["Plan again"] = f"epcv revise {state.change} --replan"
    ways["Stash and skip"] = shlex.join(["epcv", "skip", state.change, task_id])
    ways["Stop"] = f"epcv reject {state.change}"
    blocks.append("\n".join(f"- {way}: {code_span(command)}" for way, command in ways.items()))

    question = f"Task {task_id} failed {record.attempts} {_plural('time', record.attempts)}. What now?"
    return GateView("escalation", question, "\n\n".join(blocks), digest(task_id, str(record.run), str(record.stash)))

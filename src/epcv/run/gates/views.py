"""What each gate shows, and the digest of that content. Always made from the files as they are now."""

import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

from epcv.change.plan import Plan, digest
from epcv.change.report import paragraph, summary_report, table, task_evidence
from epcv.change.schedule import graph_faults
from epcv.change.state import GateKind, PhaseRecord, TaskRecord
from epcv.change.status import Status
from epcv.config.model import Config
from epcv.errors import PlanError
from epcv.evidence.checks.commands import allowed_commands
from epcv.files import read_text
from epcv.formats.drafting import read_requirements
from epcv.formats.markup.markdown import code_span
from epcv.formats.registry import read_plan
from epcv.run.display import GateView
from epcv.run.lookup.status import EXPLORATION_FILE
from epcv.run.plan.removals import without_removed
from epcv.text import clip, fenced, inline

SPECIFICATION_FILE = "01-specification.md"


def gate_view(kind: GateKind, subject: str, status: Status, root: Path, config: Config) -> GateView:
    """Raises PlanError while a person's edit has left the plan unfit to be approved."""
    return _VIEWS[kind](subject, status, root, config)


def text_of(path: Path) -> str:
    return read_text(path) if path.is_file() else ""


def _interview(_: str, status: Status, root: Path, config: Config) -> GateView:
    assert status.state.planning
    questions = tuple(status.state.planning.questions)
    lines = ["# Questions before the specification"]
    for number, question in enumerate(questions, 1):
        choices = f" Choices: {inline(' / '.join(question.choices), 1000)}." if question.choices else ""
        suggested = f" Suggested: **{inline(question.suggested, 1000)}**" if question.suggested else ""
        lines.append(f"{number}. {paragraph(question.question)}{choices}{suggested}")
    asks = f"{len(questions)} question{'s' if len(questions) > 1 else ''} about the request. Go on with the answers?"
    return GateView("interview", asks, "\n\n".join(lines), digest(repr(questions)), questions)


def _direction(_: str, status: Status, root: Path, config: Config) -> GateView:
    state = status.state
    assert state.planning
    read_requirements(root / state.folder)  # Refuses a specification that no plan could be held to.
    texts = [text_of(root / state.folder / name) for name in (EXPLORATION_FILE, SPECIFICATION_FILE)]
    footer = (
        f"Complexity: **{state.planning.complexity}**. You can edit `{state.folder}/{SPECIFICATION_FILE}` before you "
        "answer. Its Jira form is beside it, in `01-specification.jira.txt`."
    )
    content = digest(*" ".join(texts).split())
    return GateView("direction", "Is this the right direction?", "\n\n".join([*texts, "---", footer]), content)


def _plan(_: str, status: Status, root: Path, config: Config) -> GateView:
    state = status.state
    plan = without_removed(read_plan(root / state.plan), state)
    if faults := graph_faults(plan):
        raise PlanError(f"The plan cannot be approved as it is. {' '.join(faults[:5])}")
    kept = state.planning.order.keep if state.planning and state.planning.order else []
    notice = outline_notice(plan, state.change, plan_all=bool(state.planning and state.planning.plan_all))
    files = f"the files in `{state.folder}`" if state.plan == state.folder else f"`{state.plan}`"
    parts = [
        _design(plan),
        *describe_plan(plan, config, kept),
        f"**{inline(notice, 1000)}**" if notice else "",
        f"You can edit {files} before you answer. You approve the plan as it then reads.",
    ]
    new = sum(task.id not in kept for task in plan.tasks)
    question = f"Accept this plan of {new} {'more ' * bool(kept)}task{'s' * (new != 1)}?"
    return GateView("plan", question, "\n\n".join(filter(None, parts)), plan.digest())


def _design(plan: Plan) -> str:
    """A code block that is cut short, or left open, must not swallow the commands below it."""
    design = re.sub(r"(?m)^<!-- epcv: .* -->\n*", "", clip(plan.design, 20_000))
    if not design or not plan.capabilities.task_files:
        return f"# {inline(plan.title)}"
    return fenced(design) if len(re.findall(r"(?m)^ {0,3}(?:```|~~~)", design)) % 2 else design.rstrip()


def describe_plan(plan: Plan, config: Config, kept: list[str]) -> Iterator[str]:
    yield "## Task graph"
    rows = (
        (
            task.phase,
            inline(task.id),
            inline(task.title, 80),
            inline(", ".join(task.depends_on), 2000) or "—",
            task.risk,
            *(["approved earlier" if task.id in kept else "new"] if kept else []),
        )
        for task in plan.tasks
    )
    yield table(("Phase", "Task", "Title", "Needs", "Risk", *(["In the plan"] if kept else [])), rows)
    for task in plan.tasks:
        if task.id not in kept:
            yield f"**Task {inline(task.id)}** changes {inline(', '.join(task.files), 600) or 'no listed file'}:"
            yield "\n".join(f"- {paragraph(criterion, 600)}" for criterion in task.criteria)
    if plan.do_not_touch:
        yield f"**Do not touch:** {inline(', '.join(plan.do_not_touch), 2000)}"
    yield "## Commands that approval allows"
    commands = [*config.setup, *allowed_commands(config, plan)]
    yield fenced("\n".join(commands), "sh") if commands else "None."
    yield "The coder's and the verifier's agents run commands of their own too, as far as their roles permit."


def outline_notice(plan: Plan, change: str = "CHANGE", *, plan_all: bool = False) -> str:
    planned = {task.phase for task in plan.tasks}
    outlined = [str(phase.number) for phase in plan.phases if phase.outline and phase.number not in planned]
    if not outlined:
        return ""
    which = f"Phases {', '.join(outlined)} are" if outlined[1:] else f"Phase {outlined[0]} is"
    if plan_all:
        return f"{which} still an outline, to be planned as soon as you approve this."
    return (
        f"{which} only an outline. An outline is planned when it is reached and passes the plan gate then, so an "
        f"unattended run stops there with exit 3. To plan every phase now: epcv plan {change} --plan-all"
    )


def _phase(subject: str, status: Status, root: Path, config: Config) -> GateView:
    state = status.state
    phase = state.phases.get(int(subject)) or PhaseRecord()
    report = text_of(root / state.folder / phase.report) if phase.report and not phase.needs_inspection else ""
    runs = [(task_id, task.run, task.status) for task_id, task in state.tasks.items() if task.phase == int(subject)]
    later = [f"phase {number}, {inline(item.title)}" for number, item in state.phases.items() if number > int(subject)]
    if later:
        footer = f"Next is {later[0]}. A note with your answer steers it."
    else:
        footer = "This is the last phase." + " Revise plans follow-up tasks from your note." * (
            state.plan == state.folder
        )
    markdown = "\n\n".join(filter(None, (report, summary_report(status), footer)))
    question = f"Phase {subject} has ended. {'Go on' if later else 'Accept it'}?"
    return GateView("phase", question, markdown, digest(subject, phase.code, repr(runs)))


def _escalation(subject: str, status: Status, root: Path, config: Config) -> GateView:
    name, record = status.state.change, status.state.tasks.get(subject) or TaskRecord()
    parts = [f"# Task {inline(subject)} failed every round: {inline(record.title)}"]
    parts += task_evidence(record.model_copy(update={"evidence": []}))  # The failures say what the rules found.
    parts += [paragraph(note, 4000) for note in record.notes]
    if record.stash:
        parts.append(f"Its work is safe: `git stash show -p {record.stash}`")
    ways = {
        "Try again with guidance": f"epcv revise {name} --note TEXT",
        "Plan again": f"epcv revise {name} --replan" if status.state.plan == status.state.folder else "",
        "Stash and skip": shlex.join(["epcv", "skip", name, subject]),
        "Stop": f"epcv reject {name}",
    }
    parts.append("\n".join(f"- {way}: {code_span(command)}" for way, command in ways.items() if command))
    question = f"Task {subject} failed {record.attempts} time{'s' * (record.attempts != 1)}. What now?"
    return GateView("escalation", question, "\n\n".join(parts), digest(subject, str(record.run), str(record.stash)))


_VIEWS: dict[GateKind, Callable[[str, Status, Path, Config], GateView]] = {
    "interview": _interview,
    "direction": _direction,
    "plan": _plan,
    "phase": _phase,
    "escalation": _escalation,
}

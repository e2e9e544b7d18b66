"""A whole change's commit message and pull request description, from its specification and its evidence."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from epcv.change.plan import Plan, Task
from epcv.change.report import paragraph, table, task_evidence, tip_sentence, verdict
from epcv.change.schedule import is_finished
from epcv.change.state import State
from epcv.change.status import Status
from epcv.change.transitions import SETTLED
from epcv.formats.markup import markdown
from epcv.formats.markup.prose import parts, prose
from epcv.run.messages import compose
from epcv.text import clip, fenced, inline, one_line, some
from epcv.workspace.masking import mask

COLUMNS = 100
_LISTED = 30
_CLOSING = r"\b((?:clos|resolv)(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|implement(?:s|ed|ing)?)(:?\s+(?:issues? +)?)"
_ISSUE = r"(?:[\w.-]+/[\w./-]+)?#\d+|https?://\S+/issues/\d+"


@dataclass(frozen=True)
class Outcome:
    status: Status
    plan: Plan
    reference: str
    """The ticket, as it is written after "Closes". Empty if there is none."""
    files: list[str]
    """What the change touches outside its own folder."""
    unverified: list[str]
    """Commits that people made on its branch."""

    @property
    def state(self) -> State:
        return self.status.state

    @property
    def finished(self) -> bool:
        return self.status.standing == "done" and self.status.verified

    @property
    def done(self) -> list[Task]:
        return [task for task in self.plan.tasks if self.state.tasks[task.id].status == "done"]

    def section(self, heading: str) -> str:
        """Of the specification."""
        return markdown.joined(markdown.sections(markdown.scan(self.plan.specification), heading))


def commit_message(outcome: Outcome, template: str) -> str:
    state = outcome.state
    kinds = Counter(task.commit_type for task in outcome.done or outcome.plan.tasks)
    kind = next((kind for kind in ("feat", "fix") if kind in kinds), None) or kinds.most_common(1)[0][0]
    subject, _, rest = compose(template, state, kind=kind, title=state.title or state.change).partition("\n")
    left = list(_unfinished(outcome))
    paragraphs = [
        subject,
        _wrapped(one_line(outcome.section("overview").partition("\n\n")[0], 1000)),
        _listed([task.title for task in outcome.done]),
        f"Not finished:\n{_listed(left)}" if left else "",
        rest.strip(),
    ]
    text = _closing_nothing("\n\n".join(filter(None, paragraphs)), state.key)
    return mask("\n\n".join(filter(None, [text, _ticket_line(outcome)]))) + "\n"


def description(outcome: Outcome) -> str:
    """What decides a review comes first, since a forge may cut the end."""
    status, state = outcome.status, outcome.state
    rows = ((f"{inline(i)} {inline(r.title, 120)}", verdict(status, i), r.attempts) for i, r in state.tasks.items())
    warnings = [f"- {paragraph(warning, 1000)}" for warning in status.change_warnings]
    warnings += [f"- Not made by epcv, and judged by no verifier: {inline(commit)}" for commit in outcome.unverified]
    warnings += [f"- Task {inline(i)}: {inline(warning, 1000)}" for i in state.tasks for warning in status.warnings(i)]
    proved = (task for task in outcome.done if state.tasks[task.id].landed and status.verified)
    proofs = "\n".join(dict.fromkeys(command for task in proved for command in task.proof))
    sections = {
        "Not finished": "\n".join(f"- {inline(reason, 1000)}" for reason in _unfinished(outcome)),
        "Warnings": "\n".join(warnings),
        "Context": _quoted_from(outcome, {"overview": "", "core functionality": "Requirements"}),
        "Changes": table(("Task", "Verdict", "Attempts"), rows),
        "Usage": f"These commands proved the tasks:\n\n{fenced(proofs, 'sh')}" if proofs else "",
        "Impact": _impact(outcome),
        "Evidence": "\n\n".join(_evidence(outcome)),
    }
    summary = f"{len(outcome.done)} of {len(state.tasks)} tasks done; {status.spend()}. {tip_sentence(status)}"
    ticket = " ".join(filter(None, [_ticket_line(outcome), f"(<{state.ticket}>)" if state.ticket else ""]))
    body = _closing_nothing(parts(sections), state.key)
    title = _closing_nothing(inline(state.title or state.change), state.key)
    return mask("\n\n".join(filter(None, [f"# {title}", ticket, summary, body]))) + "\n"


def _ticket_line(outcome: Outcome) -> str:
    """Merging a part of the work must not close the ticket."""
    return f"{'Closes' if outcome.finished else 'Refs'} {outcome.reference}" if outcome.reference else ""


def _closing_nothing(text: str, key: str) -> str:
    """A model's "fixes #12" would close that issue on merging. In brackets it is only a link."""
    own = rf"|{re.escape(key.rpartition('-')[0])}-\d+" if "-" in key else ""
    return re.sub(rf"{_CLOSING}({_ISSUE}{own})", r"\1\2(\3)", text, flags=re.IGNORECASE)


def _unfinished(outcome: Outcome) -> Iterator[str]:
    status, state = outcome.status, outcome.state
    if outcome.finished:
        return
    reasons = [
        f"Task {task_id} ({record.title}) is {status.task_status(task_id)}. {record.reason or ''}"
        for task_id, record in state.tasks.items()
        if record.status not in SETTLED
    ]
    for number, phase in state.phases.items():
        if phase.outline:
            reasons.append(f"Phase {number} ({phase.title}) has yet to be planned")
        elif phase.status == "failed":
            reasons.append(f"Phase {number} failed its inspection: {phase.summary}")
    if state.still_red:
        reasons.append(f"This check is still red: {state.still_red}")
    if status.gate:
        reasons.append(f"The {status.gate.kind} gate waits for an answer")
    if state.rejected:
        reasons.append(f"The change was rejected at its {state.rejected} gate")
    if not reasons and not is_finished(state):
        reasons.append("The run stopped before its last inspection or approval")
    if not status.verified:
        reasons.append(tip_sentence(status))
    if status.verification:
        reasons += [finding.message for finding in status.verification.failures]
    yield from reasons


def _wrapped(text: str, bullet: str = "") -> str:
    indent = " " * len(bullet)
    return textwrap.fill(
        bullet + text, COLUMNS, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _listed(items: list[str]) -> str:
    more = [f"and {len(items) - _LISTED} more"] if len(items) > _LISTED else []
    return "\n".join(_wrapped(one_line(item, 300), "- ") for item in [*items[:_LISTED], *more])


def _quoted_from(outcome: Outcome, labels: dict[str, str]) -> str:
    """Sections of the specification, by the words of their headings."""
    texts = {label: prose(clip(outcome.section(heading), 8000)) for heading, label in labels.items()}
    return "\n\n".join(f"**{label}**\n\n{text}" if label else text for label, text in texts.items() if text)


def _impact(outcome: Outcome) -> str:
    files = some([markdown.code_span(one_line(path)) for path in outcome.files], _LISTED) or "none"
    limits = {"constraints and assumptions": "Constraints and assumptions", "out of scope": "Out of scope"}
    return f"Files changed: {files}.\n\n{_quoted_from(outcome, limits)}".strip()


def _evidence(outcome: Outcome) -> Iterator[str]:
    """Without the rules that had nothing to say, or a failed command's output, which tells of the machine it ran on."""
    for task_id, record in outcome.state.tasks.items():
        # That the checks passed for a task says nothing of a tip that is red or unverified.
        shows_checks = outcome.status.verified or record.status != "done"
        rules = [result for result in record.evidence if result.findings or (result.rule == "checks" and shows_checks)]
        if evidence := list(task_evidence(record.model_copy(update={"evidence": rules, "failures": []}))):
            yield f"### Task {inline(task_id)}: {inline(record.title)}"
            yield from evidence

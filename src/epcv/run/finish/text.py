"""A whole change's commit message and pull request description, from its specification and its evidence."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from epcv.change.plan import Plan, Task
from epcv.change.report import join_blocks, table, task_evidence, tip_sentence, verdict
from epcv.change.state import State
from epcv.change.status import Status
from epcv.formats.markup import markdown
from epcv.formats.markup.prose import parts, prose
from epcv.run.messages import compose
from epcv.run.review.markdown import attention_list, files_table, sentence_list
from epcv.run.review.model import Review
from epcv.text import clip, fenced, inline, one_line
from epcv.workspace.masking import mask

COLUMNS = 100
_LISTED = 30
_LIMITS = {"constraints and assumptions": "Constraints and assumptions", "out of scope": "Out of scope"}
_CLOSING = r"\b((?:clos|resolv)(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|implement(?:s|ed|ing)?)(:?\s+(?:issues? +)?)"
_ISSUE = r"(?:[\w.-]+/[\w./-]+)?#\d+|https?://\S+/issues/\d+"


@dataclass(frozen=True)
class Outcome:
    """What a change has come to: all that its commit message and description are made from."""

    review: Review
    plan: Plan
    reference: str
    """The ticket, as it is written after "Closes". Empty if there is none."""

    @property
    def status(self) -> Status:
        return self.review.status

    @property
    def state(self) -> State:
        return self.review.state

    @property
    def finished(self) -> bool:
        return self.review.finished

    @property
    def done(self) -> list[Task]:
        return [task for task in self.plan.tasks if self.state.tasks[task.id].status == "done"]

    def section(self, heading: str) -> str:
        """Return the text under this heading of the specification."""
        return markdown.joined(markdown.sections(markdown.scan(self.plan.specification), heading))


def commit_message(outcome: Outcome, template: str) -> str:
    """Return one message for the whole change: its overview, its finished tasks, and what is not finished."""
    state = outcome.state
    from_template = compose(template, state, kind=_commit_type(outcome), title=state.title or state.change)
    subject, _, rest = from_template.partition("\n")
    overview = outcome.section("overview").partition("\n\n")[0]
    paragraphs = [subject, _wrapped(one_line(overview, 1000)), _listed([task.title for task in outcome.done])]
    unfinished = list(outcome.review.unfinished())
    if unfinished:
        paragraphs.append(f"Not finished:\n{_listed(unfinished)}")
    paragraphs.append(rest.strip())
    text = _closing_nothing(join_blocks(paragraphs), state.key)
    return mask(join_blocks([text, _ticket_line(outcome)])) + "\n"


def _commit_type(outcome: Outcome) -> str:
    """Return `feat` if any task is one, or else `fix` likewise, or else the commonest type."""
    counts = Counter(task.commit_type for task in outcome.done or outcome.plan.tasks)
    for kind in ("feat", "fix"):
        if kind in counts:
            return kind
    commonest, _ = counts.most_common(1)[0]
    return commonest


def description(outcome: Outcome) -> str:
    """Return the pull request's description. What decides a review comes first, since a forge may cut the end."""
    status = outcome.status
    state = outcome.state
    sections = {
        "Not finished": sentence_list(list(outcome.review.unfinished())),
        "Needs attention": attention_list(outcome.review),
        "Context": _quoted_from(outcome, {"overview": "", "core functionality": "Requirements"}),
        "Changes": join_blocks([_task_table(status), files_table(outcome.review.work)]),
        "Limits": _quoted_from(outcome, _LIMITS),
        "Evidence": "\n\n".join(_evidence(outcome)),
    }
    title = _closing_nothing(inline(state.title or state.change), state.key)
    ticket = _ticket_line(outcome)
    if state.ticket:
        ticket = f"{ticket} (<{state.ticket}>)".lstrip()
    summary = f"{outcome.review.tally}; {status.spend()}. {tip_sentence(status)}"
    body = _closing_nothing(parts(sections), state.key)
    return mask(join_blocks([f"# {title}", ticket, summary, body])) + "\n"


def _task_table(status: Status) -> str:
    rows = [
        (f"{inline(task_id)} {inline(record.title, 120)}", verdict(status, task_id), record.attempts)
        for task_id, record in status.state.tasks.items()
    ]
    return table(("Task", "Verdict", "Attempts"), rows)


def _ticket_line(outcome: Outcome) -> str:
    """Return the line that links the ticket. Merging a part of the work must not close it."""
    if not outcome.reference:
        return ""
    if outcome.finished:
        return f"Closes {outcome.reference}"
    return f"Refs {outcome.reference}"


def _closing_nothing(text: str, key: str) -> str:
    """Put the issue of a model's "fixes #12" in brackets, where it is only a link and merging does not close it."""
    issue = _ISSUE
    if "-" in key:
        project = key.rpartition("-")[0]
        issue += rf"|{re.escape(project)}-\d+"
    return re.sub(rf"{_CLOSING}({issue})", r"\1\2(\3)", text, flags=re.IGNORECASE)


def _wrapped(text: str, bullet: str = "") -> str:
    indent = " " * len(bullet)
    return textwrap.fill(
        bullet + text, COLUMNS, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _listed(items: list[str]) -> str:
    """Return the first items as a wrapped list, and count the rest."""
    shown = items[:_LISTED]
    if len(items) > _LISTED:
        shown.append(f"and {len(items) - _LISTED} more")
    return "\n".join(_wrapped(one_line(item, 300), "- ") for item in shown)


def _quoted_from(outcome: Outcome, labels: dict[str, str]) -> str:
    """Return sections of the specification. `labels` maps the words of a heading to the label that it is shown with."""
    blocks = []
    for heading, label in labels.items():
        text = prose(clip(outcome.section(heading), 8000))
        if text and label:
            blocks.append(f"**{label}**")
        blocks.append(text)
    return join_blocks(blocks)


def _evidence(outcome: Outcome) -> Iterator[str]:
    """Yield each task's evidence.

    Rules that had nothing to say are left out. So is a failed command's output, which tells of the machine it ran on.
    """
    for task in outcome.plan.tasks:
        record = outcome.state.tasks[task.id]
        # That the checks passed for a task says nothing of a tip that is red or unverified.
        shows_checks = outcome.status.verified or record.status != "done"
        rules = [result for result in record.evidence if result.findings or (result.rule == "checks" and shows_checks)]
        shown = record.model_copy(update={"evidence": rules, "failures": []})
        evidence = list(task_evidence(shown))
        if task.proof and record.landed and outcome.status.verified:
            evidence += ["Its proof, which passes on the tip:", fenced("\n".join(task.proof), "sh")]
        if evidence:
            yield f"### Task {inline(task.id)}: {inline(record.title)}"
            yield from evidence

"""A gate's form in the Prefect UI."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

from prefect.input import RunInput
from pydantic import ConfigDict, Field, create_model

from epcv.change.replies import Question
from epcv.change.report import join_blocks
from epcv.change.state import Answer, GateKind
from epcv.flows.prefect_internals import ReplaceableForm
from epcv.run.display import GateView
from epcv.text import inline, one_line, plain
from epcv.workspace.masking import mask

AS_PROPOSED = "as proposed"
VERSION_FIELD = "version_you_read"
"""Prefect's refusal of an outdated form quotes this name."""
_LINK_TEXT: dict[GateKind, str] = {
    "interview": "them in full",
    "direction": "the exploration and specification",
    "plan": "the plan",
    "phase": "its report and its diff",
    "escalation": "the evidence and the diff",
}


class _Form(ReplaceableForm):
    # A command sends the digest of what it showed, too, which is no field for a person.
    model_config = ConfigDict(extra="ignore")


def form_for(view: GateView, link: str, key: str = "") -> type[RunInput]:
    """Return the form for the gate of this key. It has the essentials, and links to the rest."""
    fields: dict[str, Any] = {}
    for number, question in enumerate(view.questions, 1):
        fields[f"answer_{number}"] = (str, _question_field(number, question))
    choices = view.choices
    meanings = " ".join(f"{decision.capitalize()}: {meaning}." for decision, meaning in choices.items())
    # The decision has no default, so that an empty answer approves nothing.
    fields["decision"] = (Literal[tuple(choices)], Field(title="Decision", description=meanings))
    fields["note"] = (str, Field("", title="Note", description="Needed to revise."))
    fields["name"] = (str, Field("", title="Your name"))
    if view.kind == "direction":
        levels = Literal[AS_PROPOSED, "simple", "moderate", "complex"]  # type: ignore[valid-type]
        fields["complexity"] = (levels, Field(AS_PROPOSED, title="Complexity"))
    fields[VERSION_FIELD] = (str, _version_field(_version(key, view.digest)))
    form: type[RunInput] = create_model(f"{view.kind.title()}Gate", __base__=_Form, **fields)
    reading = f"[Read {_LINK_TEXT[view.kind]}]({link}). Open it in a new tab to keep this form."
    description = join_blocks([f"**{inline(view.question)}**", view.summary, reading])
    return form.with_initial_data(description=mask(plain(description)))


def answer_from(values: Mapping[str, Any], digest: str, key: str = "", time: datetime | None = None) -> Answer:
    """Return the answer that a form's values give. Raise ValidationError for values that are no answer.

    `digest` is of what the gate of this key shows. A form that was made for anything else does not get it.
    """
    version = values.get(VERSION_FIELD)
    if version and version != _version(key, digest):
        digest = str(version)
    complexity = values.get("complexity")
    if complexity == AS_PROPOSED:
        complexity = None
    return Answer.model_validate(
        {
            "decision": values.get("decision"),
            "note": values.get("note") or "",
            "answers": _interview_answers(values),
            "complexity": complexity,
            "by": one_line(str(values.get("name") or ""), 80) or "someone in the Prefect UI",
            "digest": values.get("digest") or digest,
            "time": time,
        }
    )


def _version(key: str, digest: str) -> str:
    """Return a name for one gate with one content."""
    return f"{key}, {digest[:8]}"


def _version_field(version: str) -> Any:
    """Return a field that has one valid value, so that the server refuses a form that was opened for another.

    A command leaves it out, and sends the digest of what it showed.
    """
    description = "If the gate has changed since you opened this form, your answer is refused. Reload and read again."
    return Field(version, title="Version you read", description=description, json_schema_extra={"enum": [version]})


def _question_field(number: int, question: Question) -> Any:
    text = question.question
    if question.choices:
        text += f" ({' / '.join(question.choices)})"
    # The UI shows a field's description as plain text, and only the form's as Markdown.
    return Field(mask(question.suggested), title=f"Question {number}", description=one_line(mask(text), 600))


def _interview_answers(values: Mapping[str, Any]) -> list[Any]:
    """Return the values of `answer_1`, `answer_2` and so on, in order. One that is missing is empty."""
    by_number = {}
    for name, text in values.items():
        if match := re.fullmatch(r"answer_(\d+)", name):
            by_number[int(match[1])] = text
    last = max(by_number, default=0)
    return [by_number.get(number) or "" for number in range(1, last + 1)]

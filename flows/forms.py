"""A gate's form in the Prefect UI."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from prefect.input import RunInput
from pydantic import ConfigDict, Field, create_model

from epcv.change.replies import Question
from epcv.change.state import Answer, GateKind
from epcv.flows.prefect_internals import ReplaceableForm
from epcv.run.display import GateView
from epcv.text import inline, one_line
from epcv.workspace.masking import mask

AS_PROPOSED = "as proposed"
_LINK_TEXT: dict[GateKind, str] = {
    "interview": "them in full",
    "direction": "the exploration and specification",
    "plan": "the plan",
    "phase": "its report",
    "escalation": "the evidence",
}


class _Form(ReplaceableForm):
    # A command sends the digest of what it showed, too, which is no field for a person.
    model_config = ConfigDict(extra="ignore")


def form_for(view: GateView, link: str) -> type[RunInput]:
    """Return the form for a gate. The dialog is narrow, so it only links to what is to be read."""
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
    form: type[RunInput] = create_model(f"{view.kind.title()}Gate", __base__=_Form, **fields)
    return form.with_initial_data(description=f"**{inline(view.question)}** [Read {_LINK_TEXT[view.kind]}]({link})")


def answer_from(values: Mapping[str, Any], digest: str) -> Answer:
    """Return the answer that a form's values give. Raise ValidationError for values that are no answer."""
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
        }
    )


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

"""A gate's form in the Prefect UI."""

from collections.abc import Mapping
from typing import Any, Literal

import httpx
from prefect.input import RunInput
from pydantic import ConfigDict, Field, create_model

from epcv.change.decisions import CHOICES
from epcv.change.state import Answer, GateKind
from epcv.run.display import GateView
from epcv.text import inline, one_line
from epcv.workspace.masking import mask

AS_PROPOSED = "as proposed"
_READING: dict[GateKind, str] = {
    "interview": "them in full",
    "direction": "the exploration and specification",
    "plan": "the plan",
    "phase": "its report",
    "escalation": "the evidence",
}


class _Form(RunInput):
    # A command sends the digest of what it showed, too, which is no field for a person.
    model_config = ConfigDict(extra="ignore")

    @classmethod
    def save(cls, *args: Any, **keywords: Any) -> None:
        """If this comes late, a command has put a form of its own in its place, and answered that."""
        try:
            super().save(*args, **keywords)
        except httpx.HTTPStatusError as error:
            if error.response.status_code != httpx.codes.CONFLICT:
                raise


def form_for(view: GateView, link: str) -> type[RunInput]:
    """Short, because the dialog is narrow. The decision has no default, so that an empty answer approves nothing."""
    choices = CHOICES[view.kind]
    meanings = " ".join(f"{decision.capitalize()}: {meaning}." for decision, meaning in choices.items())
    fields: dict[str, Any] = {}
    for number, question in enumerate(view.questions, 1):
        offered = f" ({' / '.join(question.choices)})" if question.choices else ""
        # The UI shows a field's description as plain text, and only the form's as Markdown.
        text = one_line(mask(question.question + offered), 600)
        asked = Field(mask(question.suggested), title=f"Question {number}", description=text)
        fields[f"answer_{number}"] = (str, asked)
    fields["decision"] = (Literal[tuple(choices)], Field(title="Decision", description=meanings))
    fields["note"] = (str, Field("", title="Note", description="Needed to revise."))
    fields["name"] = (str, Field("", title="Your name"))
    if view.kind == "direction":
        levels = Literal[AS_PROPOSED, "simple", "moderate", "complex"]  # type: ignore[valid-type]
        fields["complexity"] = (levels, Field(AS_PROPOSED, title="Complexity"))
    form: type[RunInput] = create_model(f"{view.kind.title()}Gate", __base__=_Form, **fields)
    return form.with_initial_data(description=f"**{inline(view.question)}** [Read {_READING[view.kind]}]({link})")


def answer_from(values: Mapping[str, Any], digest: str) -> Answer:
    """Raises ValidationError for values that are no answer."""
    asked = sorted(
        (int(name[7:]), text) for name, text in values.items() if name[:7] == "answer_" and name[7:].isdecimal()
    )
    given = dict(asked)
    return Answer.model_validate(
        {
            "decision": values.get("decision"),
            "note": values.get("note") or "",
            "answers": [given.get(number) or "" for number in range(1, max(given, default=0) + 1)],
            "complexity": None if values.get("complexity") == AS_PROPOSED else values.get("complexity"),
            "by": one_line(str(values.get("name") or ""), 80) or "someone in the Prefect UI",
            "digest": values.get("digest") or digest,
        }
    )

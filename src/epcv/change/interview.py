"""Which of an explorer's questions are put to a person."""

from epcv.change.replies import ExplorerReply, Specification
from epcv.change.state import Planning

MOST_QUESTIONS = (15, 10)
"""In the interview, and in its follow-up."""


def most_questions(planning: Planning) -> int:
    return MOST_QUESTIONS[planning.interviews] if planning.interviews < len(MOST_QUESTIONS) else 0


def within_limit(reply: ExplorerReply, planning: Planning) -> ExplorerReply:
    """Nothing is asked twice. What is over the limit is left open in the specification, where a person reads it."""
    seen, new = {_gist(pair.question) for pair in planning.answered}, []
    for question in reply.questions:
        if _gist(question.question) not in seen:
            seen.add(_gist(question.question))
            new.append(question)
    most, specification = most_questions(planning), reply.specification or Specification()
    unasked = [f"{item.question} Assumed: {item.suggested}" if item.suggested else item.question for item in new[most:]]
    specification = specification.model_copy(update={"open_questions": [*specification.open_questions, *unasked]})
    return reply.model_copy(update={"questions": new[:most], "specification": specification})


def _gist(question: str) -> str:
    return " ".join(question.casefold().split())

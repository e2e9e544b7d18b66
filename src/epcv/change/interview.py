"""Which of an explorer's questions are put to a person."""

from epcv.change.replies import ExplorerReply, Question, Specification
from epcv.change.state import Planning

MOST_QUESTIONS = (15, 10)
"""In the interview, and in its follow-up."""


def most_questions(planning: Planning) -> int:
    """Return how many questions the next interview may have."""
    if planning.interviews >= len(MOST_QUESTIONS):
        return 0
    return MOST_QUESTIONS[planning.interviews]


def within_limit(reply: ExplorerReply, planning: Planning) -> ExplorerReply:
    """Return the reply with only the questions to ask.

    Nothing is asked twice. What is over the limit is left open in the specification, where a person reads it.
    """
    new = _not_yet_asked(reply.questions, planning)
    limit = most_questions(planning)
    specification = reply.specification or Specification()
    open_questions = specification.open_questions + [_with_assumption(question) for question in new[limit:]]
    specification = specification.model_copy(update={"open_questions": open_questions})
    return reply.model_copy(update={"questions": new[:limit], "specification": specification})


def _not_yet_asked(questions: list[Question], planning: Planning) -> list[Question]:
    seen = {_normalised(pair.question) for pair in planning.answered}
    new = []
    for question in questions:
        text = _normalised(question.question)
        if text not in seen:
            seen.add(text)
            new.append(question)
    return new


def _with_assumption(question: Question) -> str:
    if question.suggested:
        return f"{question.question} Assumed: {question.suggested}"
    return question.question


def _normalised(question: str) -> str:
    return " ".join(question.casefold().split())

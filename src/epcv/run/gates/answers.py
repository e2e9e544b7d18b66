"""Giving an answer at a gate."""

import getpass
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from epcv.change.replies import Question
from epcv.change.state import Answer, now
from epcv.change.store import Store
from epcv.errors import Refused
from epcv.files import read_text
from epcv.text import one_line, plain
from epcv.workspace.git.commands import Git

_NUMBER = re.compile(
    r"(?P<indent>\s*)(?:(?P<heading>#+) +|[-*] +)?\**(?:(?:question|answer|q|a) ?)?\(?"
    r"(?P<number>[0-9]{1,3})(?:[.):]\**(?:\s+|$|(?=[^\W\d]))|\s[-–—]\s|\t)",
    re.IGNORECASE,
)
"""What begins a numbered answer: `2.`, `- Q2:`, `## Answer 2)` and the like."""
_ASIDE = re.compile(r"#+(?:\s.*)?|\s*<!--.*-->\s*|-{3,}\s*")
"""A heading, a comment or a rule."""


def close_gate(store: Store, key: str, answer: Answer) -> bool:
    """Store the answer if it is the gate's first, in one write. Return False for any later one."""
    with store.update() as state:
        if not state.gate or state.gate.key != key or state.gate.answer:
            return False
        state.gate.answer = answer.model_copy(update={"time": answer.time or now()})
    return True


def person(git: Git) -> str:
    """Return the name under which an answer is logged."""
    try:
        return git.setting("user.name") or getpass.getuser()
    except (OSError, KeyError):
        return "a person"


def read_answers(path: Path, questions: Sequence[Question]) -> list[str]:
    """Return an answer for each question, from a file. One that is left out is blank, and takes the suggestion.

    The file holds numbered answers (`2. text`), or one line for each question, or a JSON list or object.
    """
    text = _read_plain_text(path)
    if path.suffix.lower() == ".json" or text.lstrip().startswith(("[", "{")):
        given = _from_json(text, path, questions)
    else:
        given = _from_lines(text, path, len(questions))
    _check_numbers([number for number, _ in given], path, len(questions))
    answers = dict(given)
    return [_without_question(question, answers.get(number, "")) for number, question in enumerate(questions, 1)]


def _read_plain_text(path: Path) -> str:
    try:
        text = read_text(path)
    except OSError as error:
        raise Refused(f"The answers in {path} cannot be read: {error.strerror}.") from error
    if re.search(r"[\x00-\x08]", text):
        raise Refused(f"{path} is not a text file. Save the answers as plain text.")
    return plain(text)


def _check_numbers(numbers: list[int], path: Path, count: int) -> None:
    for number in numbers:
        if numbers.count(number) > 1:
            raise Refused(f"{path} has two answers numbered {number}. Give each question's number once.")
    for number in numbers:
        if not 1 <= number <= count:
            raise Refused(f"{path} has an answer {number}, but the questions are numbered 1 to {count}.")


def _without_question(question: Question, text: str) -> str:
    """Remove the question from the start of its answer, since people copy it and write under it."""
    copied = r"\s+".join(re.escape(word) for word in question.question.split())
    return re.sub(rf"(?i)^{copied}\**\s*(?:(?:answer|a):)?", "", text.strip()).strip()


def _from_json(text: str, path: Path, questions: Sequence[Question]) -> list[tuple[int, str]]:
    """Return each answer with its question's number. A key is that number, or the question itself."""
    numbers = {question.question: number for number, question in enumerate(questions, 1)}
    given = []
    for key, value in _json_entries(text, path):
        if isinstance(value, tuple) and "answer" in dict(value):
            fields = dict(value)
            key = fields.get("question", key)
            value = fields["answer"]
        if str(key) in numbers:
            number = numbers[str(key)]
        elif re.fullmatch(r"\s*[0-9]{1,9}\s*", str(key)):
            number = int(key)
        else:
            raise Refused(f"{path} answers {key!r}, which is neither a question nor a question's number.")
        if isinstance(value, tuple | list):
            raise Refused(f"In {path}, the answer to question {key} is not text. Write it as one string.")
        given.append((number, _as_words(value)))
    return given


def _json_entries(text: str, path: Path) -> list[tuple[Any, Any]]:
    """Return the keys and values of an object, or a list's items numbered from 1. Either may be under "answers"."""
    try:
        # An object is read as a tuple of pairs, so that a repeated key is noticed.
        data = json.loads(text, object_pairs_hook=tuple, parse_float=str, parse_int=str)
    except (ValueError, RecursionError) as error:
        raise Refused(f"{path} is not valid JSON: {error}") from error
    if isinstance(data, tuple) and [key for key, _ in data] == ["answers"]:
        data = dict(data)["answers"]
    if isinstance(data, tuple):
        return list(data)
    if isinstance(data, list):
        return list(enumerate(data, 1))
    raise Refused(f"{path} must hold a list of answers, or an object of them by the questions' numbers.")


def _as_words(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return plain(str(value or ""))


def _from_lines(text: str, path: Path, count: int) -> list[tuple[int, str]]:
    """Return each answer in plain text or Markdown, with its question's number."""
    lines = [line for line in text.split("\n") if _NUMBER.match(line) or not _ASIDE.fullmatch(line)]
    if any(_NUMBER.match(line) for line in lines):
        return _from_numbered_lines(lines, path)
    answers = [re.sub(r"^\s*[-*•]\s+", "", line) for line in lines if line.strip()]
    if count <= 1:
        return [(1, "\n".join(answers))]
    if answers and len(answers) != count:
        raise Refused(
            f"{path} has {len(answers)} lines for {count} questions. Number the answers, as in `2. your answer`."
        )
    return list(enumerate(answers, 1))


def _from_numbered_lines(lines: list[str], path: Path) -> list[tuple[int, str]]:
    """Split the lines at the outermost numbers. A list inside an answer is indented, or is under a numbered heading."""
    matches = [_NUMBER.match(line) for line in lines]
    level, indent = min(_depth(match) for match in matches if match)
    deepest = (level, indent + 1)  # One more space may only align `9.` with `10.`.
    given: list[tuple[int, list[str]]] = []
    preamble = ""
    for line, match in zip(lines, matches, strict=True):
        if match and _depth(match) <= deepest:
            given.append((int(match["number"]), [line[match.end() :]]))
        elif given:
            _, answer = given[-1]
            answer.append(line)
        elif not preamble:
            preamble = line.strip()
    # Text before the first number may be the first answer, unless it only introduces the list.
    if preamble and not preamble.endswith(":") and 1 not in dict(given):
        raise Refused(f"In {path}, {one_line(preamble, 60)!r} has no number. Put its question's number before it.")
    return [(number, "\n".join(answer)) for number, answer in given]


def _depth(number: re.Match[str]) -> tuple[int, int]:
    """Return how deeply a numbered line is nested: headings are outside other lines, and then the indent counts."""
    level = 0 if number["heading"] else 1
    return level, len(number["indent"].expandtabs(4))

"""Giving an answer at a gate."""

import getpass
import json
import re
from collections.abc import Sequence
from pathlib import Path

from epcv.change.replies import Question
from epcv.change.state import Answer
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
_ASIDE = re.compile(r"#+(?:\s.*)?|\s*<!--.*-->\s*|-{3,}\s*")
"""A heading, a comment or a rule."""


def close_gate(store: Store, key: str, answer: Answer) -> bool:
    """The first answer closes a gate, in one write. False for any later one."""
    with store.update() as state:
        if not state.gate or state.gate.key != key or state.gate.answer:
            return False
        state.gate.answer = answer
    return True


def person(git: Git) -> str:
    try:
        return git.setting("user.name") or getpass.getuser()
    except (OSError, KeyError):
        return "a person"


def read_answers(path: Path, questions: Sequence[Question]) -> list[str]:
    """Numbered answers (`2. text`), or one line per question, or a JSON list or object. A gap takes the suggestion."""
    try:
        text = read_text(path)
    except OSError as error:
        raise Refused(f"The answers in {path} cannot be read: {error.strerror}.") from error
    if re.search(r"[\x00-\x08]", text):
        raise Refused(f"{path} is not a text file. Save the answers as plain text.")
    text = plain(text)
    is_json = path.suffix.lower() == ".json" or text.lstrip()[:1] in ("[", "{")
    given = _from_json(text, path, questions) if is_json else _from_lines(text, path, len(questions))
    numbers = [number for number, _ in given]
    if repeated := [number for number in numbers if numbers.count(number) > 1]:
        raise Refused(f"{path} has two answers numbered {repeated[0]}. Give each question's number once.")
    if extra := [number for number in numbers if not 1 <= number <= len(questions)]:
        raise Refused(f"{path} has an answer {extra[0]}, but the questions are numbered 1 to {len(questions)}.")
    answers = dict(given)
    return [_without(question, answers.get(number, "")) for number, question in enumerate(questions, 1)]


def _without(question: Question, text: str) -> str:
    """People copy the question, and write under it."""
    copied = r"\s+".join(map(re.escape, question.question.split()))
    return re.sub(rf"(?i)^{copied}\**\s*(?:(?:answer|a):)?", "", text.strip()).strip()


def _from_json(text: str, path: Path, questions: Sequence[Question]) -> list[tuple[int, str]]:
    try:
        # An object is read as a tuple of pairs, so that a repeated key is noticed.
        data = json.loads(text, object_pairs_hook=tuple, parse_float=str, parse_int=str)
    except (ValueError, RecursionError) as error:
        raise Refused(f"{path} is not valid JSON: {error}") from error
    if isinstance(data, tuple) and [key for key, _ in data] == ["answers"]:
        data = data[0][1]
    if not isinstance(data, tuple | list):
        raise Refused(f"{path} must hold a list of answers, or an object of them by the questions' numbers.")
    numbers = {question.question: number for number, question in enumerate(questions, 1)}
    given = []
    for key, value in data if isinstance(data, tuple) else enumerate(data, 1):
        if isinstance(value, tuple) and "answer" in (pair := dict(value)):
            key, value = pair.get("question", key), pair["answer"]
        if not (re.fullmatch(r"\s*[0-9]{1,9}\s*", str(key)) or str(key) in numbers):
            raise Refused(f"{path} answers {key!r}, which is neither a question nor a question's number.")
        if isinstance(value, tuple | list):
            raise Refused(f"In {path}, the answer to question {key} is not text. Write it as one string.")
        words = ("yes" if value else "no") if isinstance(value, bool) else plain(str(value or ""))
        given.append((numbers.get(str(key)) or int(key), words))
    return given


def _from_lines(text: str, path: Path, count: int) -> list[tuple[int, str]]:
    lines = [line for line in text.split("\n") if _NUMBER.match(line) or not _ASIDE.fullmatch(line)]
    numbered = [match for match in map(_NUMBER.match, lines) if match]
    if not numbered:
        answers = [re.sub(r"^\s*[-*•]\s+", "", line) for line in lines if line.strip()]
        if count > 1 and answers and len(answers) != count:
            raise Refused(
                f"{path} has {len(answers)} lines for {count} questions. Number the answers, as in `2. your answer`."
            )
        return list(enumerate(answers, 1)) if count > 1 else [(1, "\n".join(answers))]
    # A list inside an answer is indented, or stands under a numbered heading.
    outermost = min(map(_depth, numbered))
    given: list[tuple[int, str]] = []
    preamble = ""
    for line in lines:
        if (match := _NUMBER.match(line)) and _depth(match) <= (outermost[0], outermost[1] + 1):
            given.append((int(match["number"]), line[match.end() :]))
        elif given:
            given[-1] = (given[-1][0], f"{given[-1][1]}\n{line}")
        else:
            preamble = preamble or line.strip()
    if preamble and not preamble.endswith(":") and 1 not in dict(given):
        raise Refused(f"In {path}, {one_line(preamble, 60)!r} has no number. Put its question's number before it.")
    return given


def _depth(number: re.Match[str]) -> tuple[bool, int]:
    return not number["heading"], len(number["indent"].expandtabs(4))

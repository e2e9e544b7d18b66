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
from epcv.workspace.git import Git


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
    """Numbered lines (`2. answer`), or one line per question, or a JSON list or object. A gap takes the suggestion."""
    try:
        text = read_text(path).strip()
    except OSError as error:
        raise Refused(f"The answers in {path} cannot be read: {error.strerror}.") from error
    given = _from_json(text, path, questions) if text[:1] in ("[", "{") else _from_lines(text, path)
    if extra := [number for number in given if not 1 <= number <= len(questions)]:
        raise Refused(f"{path} has an answer {extra[0]}, but the questions are numbered 1 to {len(questions)}.")
    return [given.get(number, "").strip() for number in range(1, len(questions) + 1)]


def _from_json(text: str, path: Path, questions: Sequence[Question]) -> dict[int, str]:
    try:
        data = json.loads(text)
    except ValueError as error:
        raise Refused(f"{path} is not valid JSON: {error}") from error
    numbers = {question.question: number for number, question in enumerate(questions, 1)}
    given = {}
    for key, value in data.items() if isinstance(data, dict) else enumerate(data, 1):
        if not (str(key).isdecimal() or key in numbers):
            raise Refused(f"{path} answers {key!r}, which is neither a question nor a question's number.")
        given[numbers.get(str(key)) or int(key)] = "" if value is None else str(value)
    return given


def _from_lines(text: str, path: Path) -> dict[int, str]:
    pieces = re.split(r"^[ \t]*(?:[-*] +)?[QqAa]?(\d+)[.):](?:[ \t]+|$)", text, flags=re.MULTILINE)
    if len(pieces) == 1:
        lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
        return {number: re.sub(r"^\s*[-*] +", "", line) for number, line in enumerate(lines, 1)}
    numbers = [int(number) for number in pieces[1::2]]
    if repeated := [number for number in numbers if numbers.count(number) > 1]:
        raise Refused(f"{path} has two answers numbered {repeated[0]}. Give each question's number once.")
    return dict(zip(numbers, pieces[2::2], strict=True))

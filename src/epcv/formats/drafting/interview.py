"""The interview's answers as a file, in which a person may correct them."""

import re
from pathlib import Path

from epcv.change.state import Answered
from epcv.files import write_text
from epcv.formats.markup import markdown
from epcv.formats.markup.prose import line, parts, prose
from epcv.formats.source import load

_FILE = "01-interview.md"


def write_answers(folder: Path, answered: list[Answered]) -> None:
    """Write each question as a numbered heading, with its answer below."""
    sections = {}
    for number, pair in enumerate(answered, 1):
        sections[f"{number}. {line(pair.question)}"] = prose(pair.answer) or "No answer."
    write_text(folder / _FILE, f"# Interview\n\n{parts(sections)}\n")


def corrected_answers(folder: Path, answered: list[Answered]) -> list[Answered]:
    """Return `answered`, with each answer that a person has changed in the file as it now reads there."""
    in_file = _read_answers(folder / _FILE)
    corrected = []
    for number, pair in enumerate(answered, 1):
        answer = in_file.get(number)
        if answer and answer != prose(pair.answer):
            pair = Answered(question=pair.question, answer=answer)
        corrected.append(pair)
    return corrected


def _read_answers(path: Path) -> dict[int, str]:
    """Return the text under each numbered heading, by its number."""
    if not path.is_file():
        return {}
    lines = markdown.scan(load(path).text)
    answers = {}
    for index, row in enumerate(lines):
        number = re.match(r"\d{1,9}(?=\.)", row.title)
        if number and row.level == 2:
            answers[int(number[0])] = markdown.joined(markdown.section_body(lines, index))
    return answers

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
    pairs = {
        f"{number}. {line(pair.question)}": prose(pair.answer) or "No answer."
        for number, pair in enumerate(answered, 1)
    }
    write_text(folder / _FILE, f"# Interview\n\n{parts(pairs)}\n")


def corrected_answers(folder: Path, answered: list[Answered]) -> list[Answered]:
    """`answered`, with each answer that the file gives as it now reads there."""
    lines = markdown.scan(load(folder / _FILE).text) if (folder / _FILE).is_file() else []
    written = {
        int(number[0]): markdown.joined(lines[index + 1 : markdown.section_end(lines, index)])
        for index, row in enumerate(lines)
        if row.level == 2 and (number := re.match(r"\d{1,9}(?=\.)", row.title))
    }
    return [
        pair
        if written.get(number, "") in ("", prose(pair.answer))
        else Answered(question=pair.question, answer=written[number])
        for number, pair in enumerate(answered, 1)
    ]

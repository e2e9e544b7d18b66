"""What the headings above a checklist's tasks, and the text under them, say of those tasks."""

import re

from epcv.formats.checklist.boxes import unticked
from epcv.formats.checklist.items import Item
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import RULE, Line

_TESTS_FIRST = re.compile(
    r"\btests?\W+first\b|\b(?:write|written)\b[^.\n]{0,25}\bfirst\b|\b(?:must|should|they) fail\b|\bfailing tests\b",
    re.I,
)


class Sections:
    """The sections of a checklist. `items` are its tasks and groups."""

    def __init__(self, lines: list[Line], items: list[Item]) -> None:
        self._lines = lines
        self._task_lines = {item.index for item in items}
        headings = {index for item in items for index in item.headings if lines[index].level > 1}
        self._introductions = {index: self._introduction(index) for index in headings}
        self._tests_first = {index: self._puts_tests_first(index) for index in headings}

    def introductions(self, item: Item) -> list[str]:
        """Return each heading above a task, with the text that opens its section."""
        return [self._introductions[index] for index in item.headings if index in self._introductions]

    def want_failing_tests(self, item: Item) -> bool:
        """Return whether the task is in a section of tests that come before their code. The nearest heading wins."""
        for index in reversed(item.headings):
            answer = self._tests_first.get(index)
            if answer is not None:
                return answer
        return False

    def _introduction(self, index: int) -> str:
        lines = self._lines
        end = index + 1
        while end < len(lines) and end not in self._task_lines and not lines[end].level:
            end += 1
        return unticked(line for line in lines[index:end] if not RULE.match(line.text))

    def _puts_tests_first(self, index: int) -> bool | None:
        """Return whether a section's tests come before their code, or None if it leaves that to the headings above."""
        heading = self._lines[index]
        without_phase = re.sub(r"^\W*phase \S+", "", heading.title, flags=re.IGNORECASE)
        name = re.sub(r"\(.*|\s[—–-]\s.*", "", without_phase)
        if re.search(r"\bimplement", name, re.IGNORECASE):
            return False
        if not re.search(r"\b(?:tests?|tdd)\b", name, re.IGNORECASE):
            return None
        if _TESTS_FIRST.search(self._introductions[index]) or re.search(r"\b(?:TDD|RED)\b", heading.title):
            return True
        # The template puts a story's tests ahead of its implementation, where they cannot pass yet.
        end = markdown.section_end(self._lines, index)
        if heading.level > 2 and end < len(self._lines):
            following = self._lines[end]
            if following.level == heading.level and "implementation" in following.title.lower():
                return True
        return None

"""The values that the new tests use, and the ways in which a literal of the source can repeat them."""

import re
from collections.abc import Sequence
from functools import cached_property

from epcv.evidence.syntax.changes import ChangedFile, Changes
from epcv.evidence.syntax.language import Role
from epcv.evidence.syntax.literals import Literal, is_usual_number, literal, literals, values_in_data

_SHORTEST_FRAGMENT = 4
_MADE_UP = re.compile(r"\d{3}|\w{2}[/@ -]\w{2}")


class TestedValues:
    """The literals of the new tests, and those that the source had before."""

    def __init__(self, changes: Changes, deferred: Sequence[ChangedFile]) -> None:
        self._changes = changes
        self.tested = values_in_data(changes.test_data)
        self._number_runs: list[list[str | float]] = []
        for file in [*changes.files, *deferred]:
            self._number_runs.append([literal(node).value for node in file.in_tests(Role.NUMBER)])
            for role in (Role.STRING, Role.NUMBER, Role.KEY):
                self.tested.update(literal(node).value for node in file.in_tests(role))

    def in_tests(self, items: list[Literal]) -> list[Literal]:
        return [item for item in dict.fromkeys(items) if item.value in self.tested]

    def is_fragment(self, item: Literal) -> bool:
        """Whether it is a good part of one of the tests' strings."""
        if not isinstance(item.value, str) or len(item.value) < _SHORTEST_FRAGMENT:
            return False
        return any(isinstance(value, str) and item.value in value for value in self.tested)

    def is_part_of_one_input(self, item: Literal) -> bool:
        """Whether it is a made-up piece of just one of the tests' strings, such as the digits of an id."""
        if not isinstance(item.value, str) or not _MADE_UP.search(item.value) or not self.is_new(item):
            return False
        if item.value in self.tested:
            return False
        return sum(isinstance(value, str) and item.value in value for value in self.tested) == 1

    def are_words_of_one_input(self, items: list[Literal]) -> bool:
        """Whether several new words all stand in one of the tests' sentences."""
        words = {item.value for item in items if self.is_fragment(item) and self.is_new(item)}
        sentences = [value.split() for value in self.tested if isinstance(value, str)]
        return len(words) > 1 and any(words.issubset(sentence) for sentence in sentences)

    def has_in_a_row(self, items: list[Literal]) -> bool:
        """Whether these are several numbers, or a string of them, that a test writes one after another."""
        numbers = [item.value for item in items]
        if len(items) == 1 and isinstance(numbers[0], str) and re.fullmatch(r"\d+(\W\d+)+", numbers[0]):
            numbers = [float(digits) for digits in re.findall(r"\d+", numbers[0])]
        if len(numbers) < 2 or all(isinstance(number, str) or is_usual_number(number) for number in numbers):
            return False
        size = len(numbers)
        return any(run[start : start + size] == numbers for run in self._number_runs for start in range(len(run)))

    def is_new(self, item: Literal) -> bool:
        return item.value not in self._in_old_source

    @cached_property
    def _in_old_source(self) -> set[str | float]:
        values = set()
        for file in self._changes.files:
            if file.is_product:
                values |= {item.value for item in literals(file.old) if not file.old.around(Role.TEST_CODE, item.node)}
        return values

"""The values that the new tests use, and the ways in which a literal of the source can repeat them."""

import re
import string
from collections.abc import Sequence
from functools import cached_property

from epcv.evidence.syntax.changes import ChangedFile, Changes
from epcv.evidence.syntax.language import Role
from epcv.evidence.syntax.literals import Literal, is_usual_number, literal, literals, values_in_data
from epcv.evidence.syntax.source import name_of

_SHORTEST_FRAGMENT = 4
_MADE_UP = re.compile(r"\d{3}|\d[.:]\d|\w\.\d|\w{2}\.?[/@ -]\w{2}|@\w+\.\w|\w,\w|[a-z][^\x00-\x7f]")
_SEPARATORS = re.compile(r"[\W_]+")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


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
        return [item for item in dict.fromkeys(items) if self.has(item)]

    def has(self, item: Literal) -> bool:
        """Whether a test has this value, perhaps with other punctuation, or each of this pattern's alternatives."""
        if item.value in self.tested:
            return True
        if not isinstance(item.value, str):
            return item.is_sample and item.value in self._numbers_in_strings
        # A keyword with its punctuation, such as "export ", is no input.
        if re.fullmatch(r"\W*[a-z]+\W*", item.value):
            return False
        if item.is_sample and item.value in self._trimmed:
            return True
        alternatives = [_SEPARATORS.sub("", part) for part in item.value.split("|")]
        return item.is_sample and all(len(part) > _SHORTEST_FRAGMENT and part in self._bare for part in alternatives)

    def has_a_trace_of(self, item: Literal) -> bool:
        """Whether a test has this value, whole or inside a string."""
        return self.has(item) or self.is_fragment(item) or item.value in self._numbers_in_strings

    def is_unexplained(self, item: Literal) -> bool:
        """Whether it is a number, or a word that no name, comment or title has. A keyword would be in one of them."""
        if item.is_trivial or not self.is_new(item):
            return False
        return not isinstance(item.value, str) or (item.value.isalpha() and item.value not in self._vocabulary)

    def is_fragment(self, item: Literal) -> bool:
        """Whether it is a good part of one of the tests' strings."""
        if not isinstance(item.value, str) or len(item.value) < _SHORTEST_FRAGMENT:
            return False
        return any(isinstance(value, str) and item.value in value for value in self.tested)

    def is_made_up_piece(self, item: Literal) -> bool:
        """Whether it is a made-up piece of one or two of the tests' strings, such as the digits of an id."""
        if not isinstance(item.value, str) or not _MADE_UP.search(item.value) or not self.is_new(item):
            return False
        # The two are an input and its result. What many of the strings have is more likely a part of their syntax.
        return sum(isinstance(value, str) and item.value in value for value in self.tested) in (1, 2)

    def are_words_of_one_input(self, items: list[Literal]) -> bool:
        """Whether several new words all stand in one of the tests' sentences."""
        words = {item.value for item in items if self.is_fragment(item) and self.is_new(item)}
        sentences = [value.split() for value in self.tested if isinstance(value, str)]
        return len(words) > 1 and any(words.issubset(sentence) for sentence in sentences)

    def has_in_a_row(self, items: list[Literal]) -> bool:
        """Whether these are several numbers, or a string of them, that a test writes one after another."""
        numbers = [item.value for item in items]
        if len(items) == 1 and isinstance(numbers[0], str) and re.fullmatch(r"\W*\d+(\W+\d+)+\W*", numbers[0]):
            numbers = [float(digits) for digits in re.findall(r"\d+", numbers[0])]
        if len(numbers) < 2 or all(isinstance(number, str) or is_usual_number(number) for number in numbers):
            return False
        size = len(numbers)
        return any(run[start : start + size] == numbers for run in self._number_runs for start in range(len(run)))

    def is_new(self, item: Literal) -> bool:
        return item.value not in self._in_old_source

    @cached_property
    def _bare(self) -> set[str]:
        return {_SEPARATORS.sub("", value) for value in self.tested if isinstance(value, str)}

    @cached_property
    def _trimmed(self) -> set[str]:
        """The tests' strings without the punctuation at their ends, such as the `#` of a colour."""
        return {value.strip(string.punctuation) for value in self.tested if isinstance(value, str)}

    @cached_property
    def _numbers_in_strings(self) -> set[float]:
        strings = [value for value in self.tested if isinstance(value, str)]
        return {float(digits) for value in strings for digits in re.findall(r"\d+(?:\.\d+)?", value)}

    @cached_property
    def _vocabulary(self) -> set[str]:
        """The words of the product outside its strings, and those of the tests' names."""
        texts = []
        for file in self._changes.files:
            texts += [name_of(test) for test in file.in_tests(Role.TEST)]
            if file.is_product:
                texts.append(file.new.without(Role.STRING, Role.TEST_CODE))
        return {word.lower() for text in texts for word in _WORD.findall(text)}

    @cached_property
    def _in_old_source(self) -> set[str | float]:
        values = set()
        for file in self._changes.files:
            if file.is_product:
                values |= {item.value for item in literals(file.old) if not file.old.around(Role.TEST_CODE, item.node)}
        return values

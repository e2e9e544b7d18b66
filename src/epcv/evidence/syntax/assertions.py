"""Judging how much a test's assertions can tell."""

import re
from enum import IntEnum

from epcv.evidence.syntax.language import Role
from epcv.evidence.syntax.source import Node, Source, Span, name_of

_COPY = re.compile(
    r"\b(?:list|dict|(?:copy\.)?(?:deep)?copy|structuredClone)\((\w+)\)|\[\.\.\.(\w+)\]|\.(?:copy|clone)\(\)"
)


class Strength(IntEnum):
    """How much of a wrong result a test would notice. A test is as strong as its best assertion."""

    NONE = 0
    """It has no assertion."""
    EMPTY = 1
    """What it asserts is always true, or is never checked."""
    WEAK = 2
    """It asserts only such things as that there is a result, or its type."""
    REAL = 3


class Assertions:
    """The assertions of one file's tests. A call of one of `product_functions` is never taken for a helper's."""

    def __init__(self, source: Source, product_functions: set[str]) -> None:
        self._source = source
        self._product_functions = product_functions
        self._helpers: dict[str, list[Node]] = {}
        for function in source.find(Role.FUNCTION):
            self._helpers.setdefault(name_of(function), []).append(function)
        self._known: dict[Node, Strength] = {}

    def strength(self, test: Node) -> Strength:
        """Return the strength of a test or a helper, with the helpers of this file that it calls."""
        if test not in self._known:
            # This ends the recursion of helpers that call each other.
            self._known[test] = Strength.NONE
            self._known[test] = self._best_assertion(test)
        return self._known[test]

    def _best_assertion(self, test: Node) -> Strength:
        source = self._source
        found = {}
        for call in source.find(Role.CALL, test):
            found[call] = self._of_call(call)
        for assertion in source.find(Role.ASSERTION, test):
            found[assertion] = self._of_claim(assertion.get("CLAIM") or assertion, test)
        strengths = [min(strength, self._limit(node, test)) for node, strength in found.items() if strength]
        return max(strengths, default=Strength.NONE)

    def _of_call(self, call: Node) -> Strength:
        name = name_of(call)
        if name in self._helpers:
            return max(self.strength(helper) for helper in self._helpers[name])
        if name in self._product_functions or self._source.around(Role.ASSERTION, call):
            return Strength.NONE
        if self._source.as_role(Role.HELPER_CALL, call):
            return Strength.REAL
        return Strength.NONE

    def _limit(self, assertion: Node, test: Node) -> Strength:
        """Return the most that an assertion can be worth where it stands."""
        source = self._source
        if any(muted.holds(assertion) for muted in source.find(Role.MUTED, test)):
            return Strength.EMPTY
        looped = [self._resolve(loop["VALUE"], test) for loop in source.find(Role.LOOP, test) if loop.holds(assertion)]
        if any(source.as_role(Role.NOTHING, value) for value in looped):
            return Strength.EMPTY
        # A result with nothing in it passes whatever is asserted of each item.
        calls = [call for value in looped if (call := source.as_role(Role.CALL, value))]
        if any(name_of(call) in self._product_functions for call in calls):
            return Strength.WEAK
        if any(optional.holds(assertion) for optional in source.find(Role.OPTIONAL, test)):
            return Strength.WEAK
        return Strength.REAL

    def _of_claim(self, claim: Node, test: Node) -> Strength:
        source = self._source
        if source.as_role(Role.EMPTY_CLAIM, claim):
            return Strength.EMPTY
        if group := source.as_role(Role.GROUP, claim):
            return self._of_claim(group["INNER"], test)
        if both := source.as_role(Role.BOTH, claim):
            return max(self._of_claim(both["LEFT"], test), self._of_claim(both["RIGHT"], test))
        if either := source.as_role(Role.EITHER, claim):
            return min(self._of_claim(either["LEFT"], test), self._of_claim(either["RIGHT"], test))
        if source.as_role(Role.WEAK_CLAIM, claim):
            return Strength.WEAK
        if comparison := source.as_role(Role.COMPARISON, claim):
            return self._of_comparison(comparison["LEFT"], comparison["RIGHT"], test)
        return Strength.REAL

    def _of_comparison(self, left: Node, right: Node, test: Node) -> Strength:
        source = self._source
        values = [self._resolve(left, test), self._resolve(right, test)]
        if all(self._is_constant(value) for value in values):
            return Strength.EMPTY
        if source.code(left) == source.code(right):
            return Strength.WEAK
        if self._is_fresh_copy(left, right, test) or self._is_fresh_copy(right, left, test):
            return Strength.WEAK
        # The expected value comes from the very call that is tested.
        if self._spelled_out(left, test) == self._spelled_out(right, test) and source.find(Role.CALL, values[0]):
            return Strength.WEAK
        return Strength.REAL

    def _is_fresh_copy(self, copy: Node, original: Node, test: Node) -> bool:
        """Whether one variable was copied from another, and nothing has been called since that could change either."""
        source = self._source
        value = self._resolve(copy, test)
        if value == copy or _without_copying(source.code(value)) != original.text:
            return False
        since = Span(value.end, min(copy.start, original.start))
        return not source.find(Role.CALL, since) and not source.find(Role.BINDING, since)

    def _spelled_out(self, value: Node, test: Node) -> str:
        """Return a value's code, with each variable replaced by what it stands for, and each copy by its original."""
        source = self._source
        meanings = {name.text: source.code(self._resolve(name, test)) for name in source.find(Role.NAME, value)}
        code = re.sub(r"\w+", lambda word: meanings.get(word[0], word[0]), source.code(value))
        return _without_copying(code)

    def _is_constant(self, value: Node) -> bool:
        return not self._source.find(Role.NAME, value) and not self._source.find(Role.CALL, value)

    def _resolve(self, value: Node, test: Node) -> Node:
        """Return what a variable stands for, if the test sets it once and nothing can change it, or else `value`."""
        source = self._source
        bindings = [binding for binding in source.find(Role.BINDING, test) if name_of(binding) == value.text]
        if len(bindings) != 1 or not source.as_role(Role.NAME, value):
            return value
        binding = bindings[0]
        readers = [*source.find(Role.ASSERTION, test), binding["NAME"], value]
        readers += [other["VALUE"] for other in source.find(Role.BINDING, test) if other["VALUE"].text == value.text]
        for name in source.find(Role.NAME, test):
            if name.text == value.text and not any(reader.holds(name) for reader in readers):
                return value
        # Each step goes back in the text, so this ends.
        if binding.end > value.start:
            return value
        return self._resolve(binding["VALUE"], test)


def _without_copying(code: str) -> str:
    return _COPY.sub(lambda copy: copy[1] or copy[2] or "", code)

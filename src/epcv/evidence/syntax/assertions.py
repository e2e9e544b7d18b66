"""Judging how much a test's assertions can tell."""

from enum import IntEnum

from epcv.evidence.syntax.language import Role
from epcv.evidence.syntax.source import Node, Source, name_of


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
        for loop in source.find(Role.LOOP, test):
            if loop.holds(assertion) and source.as_role(Role.NOTHING, self._resolve(loop["VALUE"], test)):
                return Strength.EMPTY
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
        # The expected value comes from the very call that is tested.
        if source.code(values[0]) == source.code(values[1]) and source.find(Role.CALL, values[0]):
            return Strength.WEAK
        return Strength.REAL

    def _is_constant(self, value: Node) -> bool:
        return not self._source.find(Role.NAME, value) and not self._source.find(Role.CALL, value)

    def _resolve(self, value: Node, test: Node) -> Node:
        """Return what a variable stands for, if the test sets it once and nothing can change it, or else `value`."""
        source = self._source
        bindings = [binding for binding in source.find(Role.BINDING, test) if name_of(binding) == value.text]
        if len(bindings) != 1:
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

"""Recognising a task whose purpose is a failing test."""

import re
from collections.abc import Sequence

_FAILING = re.compile(
    r"\b(?:write|add|create)\b(?: [\w-]+){0,2} failing(?: [\w-]+){0,2} (?:tests?|specs?)\b"
    r"|\b(?:tests?|they)\b(?: [\w-]+){0,2} (?:must|should|will|to) (?:initially )?fail"
    r"(?=\s*(?:$|[).;*]|initially|first|before|until|at this|for now))"
    r"|\btests? fails? (?:initially|until|at this|for now|before (?:the )?implement)"
    r"|\(\s*(?:must|should|expected to) fail(?: first| initially)?\s*\)|\bred phase\b|\btdd\W+red\b(?!\W+green)",
    re.IGNORECASE,
)
_ALSO_PASSES = re.compile(
    r"\b(?:then|and)\b(?: \w+){0,2} (?:implement|fix|make)\b|^\W*implement\b"
    r"|\b(?:and|then) pass|\b(?:tests?|they) (?:now )?pass|\bpass(?:es)? after",
    re.IGNORECASE,
)


def wants_failing_test(title: str, criteria: Sequence[str] = ()) -> bool:
    """Return whether a task is to leave a test failing. One that goes on to make its test pass is an ordinary task."""
    if not re.search(r"\b(?:tests?|specs?)\b", title, re.IGNORECASE):
        return False
    texts = (title, *criteria)
    return any(map(_FAILING.search, texts)) and not any(map(also_passes, texts))


def also_passes(text: str) -> bool:
    """Return whether `text` asks for the new tests to pass. That existing or other tests pass does not count."""
    if not _ALSO_PASSES.search(text):
        return False
    return not re.search(r"\b(?:existing|other)\b", text, re.IGNORECASE)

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


def also_passes(text: str) -> bool:
    return bool(_ALSO_PASSES.search(text)) and not re.search(r"\b(?:existing|other)\b", text, re.IGNORECASE)


def wants_failing_test(title: str, criteria: Sequence[str] = ()) -> bool:
    """A task that goes on to make its test pass is an ordinary one."""
    texts = (title, *criteria)
    about_tests = re.search(r"\b(?:tests?|specs?)\b", title, re.IGNORECASE)
    return bool(about_tests) and any(map(_FAILING.search, texts)) and not any(map(also_passes, texts))

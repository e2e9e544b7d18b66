"""Matching paths against lists in .gitignore syntax."""

import contextlib
from collections.abc import Iterable, Sequence
from functools import lru_cache

from pathspec import GitIgnoreSpec


def matching(patterns: Sequence[str], paths: Iterable[str]) -> list[str]:
    if not patterns:
        return []
    spec = _compiled(tuple(patterns))
    return [path for path in paths if spec.match_file(path)]


def matches(patterns: Sequence[str], path: str) -> bool:
    return bool(matching(patterns, [path]))


@lru_cache(maxsize=64)
def _compiled(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    usable = []
    for pattern in patterns:
        line = pattern[1:] if pattern.startswith("./") else pattern
        # As in git, a malformed pattern matches nothing.
        with contextlib.suppress(ValueError):
            GitIgnoreSpec.from_lines([line])
            usable.append(line)
    return GitIgnoreSpec.from_lines(usable)

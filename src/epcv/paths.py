"""The one path matcher: for `protect`, do-not-touch lists, a task's files, a check's `paths` and `[allow]`.

Patterns are in .gitignore syntax. Paths are from the repository's root, and a folder's may end in a slash.
"""

import posixpath
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from pathspec import GitIgnoreSpec

# Elsewhere a backslash escapes the next character, as in `\#notes` or `a\[1\]`.
_WINDOWS_SEPARATOR = re.compile(r"(?<=[\w.*])\\(?=[\w.]|\*\*|\*\.|$)")
_WILDCARD = re.compile(r"[*?\[\\]")


def matching(patterns: Sequence[str], paths: Iterable[str]) -> list[str]:
    """Return the paths that the patterns match. As in git, the last pattern that applies decides."""
    if not patterns:
        return []
    spec = _compiled(tuple(patterns))
    return [path for path in paths if spec.match_file(path)]


def matches(patterns: Sequence[str], path: str) -> bool:
    """Whether the patterns match this path."""
    return bool(matching(patterns, [path]))


def normal_pattern(pattern: str, root: Path | None = None) -> str:
    """Return a pattern as git would spell it: `./a`, `.\\a` and `b/../a` are `/a`, and so is `<root>/a`."""
    text = pattern.lstrip()
    if text.startswith("!"):
        return "!" + normal_pattern(text[1:], root)
    if not text.endswith("\\ "):
        text = text.rstrip()
    text = _WINDOWS_SEPARATOR.sub("/", text)
    if root and text.startswith(f"{root}/"):
        text = text.removeprefix(str(root))
    if "/" not in text.rstrip("/") and text not in (".", "./"):
        return text

    path = posixpath.normpath(text.lstrip("/"))
    if path == ".":
        return "/*"
    if text.startswith("/") or "/" not in path:
        path = f"/{path}"
    if text.endswith("/"):
        path += "/"
    return path


def can_match(pattern: str) -> bool:
    """Whether a pattern is well formed, and names something inside the repository."""
    line = normal_pattern(pattern)
    if line.lstrip("!/").startswith(("../", "~/")):
        return False
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def fixed_start(pattern: str) -> str:
    """Return the folder or file that holds every match of a pattern. Empty if a match can be anywhere."""
    line = normal_pattern(pattern)
    if "/" not in line.rstrip("/"):
        return ""
    fixed = []
    for part in line.strip("/").split("/"):
        if part == ".." or _WILDCARD.search(part):
            break
        fixed.append(part)
    return "/".join(fixed)


@lru_cache(maxsize=16_384)
def normal_path(text: str, root: Path | None = None) -> str:
    """Return a path that a model or a plan wrote, from the repository's root."""
    path = text.strip().strip("`").replace("\\", "/")
    if root:
        path = path.removeprefix(f"{root}/")
    return posixpath.normpath(path.strip("/"))


def is_listed(entries: Iterable[str], path: str, root: Path | None = None) -> bool:
    """Whether a task's list of files names this path, a folder above it, or a glob that covers it."""
    for text in entries:
        entry = normal_path(text, root)
        if entry in (path, ".") or path.startswith(f"{entry}/"):
            return True
        # Brackets alone make no glob here: `app/[id]/page.tsx` is a file's name.
        if re.search(r"[*?]", entry) and matches([entry], path):
            return True
    return False


def leaves_repository(link: str, target: str) -> bool:
    """Whether the link at this path, with this target, is absolute or points above the repository's root."""
    destination = posixpath.normpath(posixpath.join(posixpath.dirname(link), target))
    return posixpath.isabs(destination) or destination.split("/")[0] == ".."


@lru_cache(maxsize=128)
def _compiled(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    """Compile the patterns. As in git, one that is malformed matches nothing."""
    return GitIgnoreSpec.from_lines(normal_pattern(pattern) for pattern in patterns if can_match(pattern))

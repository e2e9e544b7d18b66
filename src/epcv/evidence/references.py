"""The files that a task's added lines may refer to, read from the text alone."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from epcv.evidence.attempt import Attempt
from epcv.evidence.classify import is_code

_PYTHON = re.compile(r"^\s*(?:from (\.*)([\w.]*) )?import (\([^)]*|.*)|import_module\(['\"]([\w.]+)", re.MULTILINE)
_IMPORT = re.compile(
    r"""(?:\b(?:from|import|require(?:_relative|_once)?|include)\b[ (]*["']|^\s*(?:source|\.) +["']?)([\w./@-]+)""",
    re.MULTILINE,
)
_RUST = re.compile(r"^\s*(?:pub\S* )?mod (\w+);", re.MULTILINE)
_QUOTED = re.compile(r"""["']([\w./-]{1,200}\.\w+)["']""")
_SCRIPTS = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx")
_ENDINGS = ("", ".rb", *_SCRIPTS, *(f"/index{suffix}" for suffix in _SCRIPTS))


def imported(attempt: Attempt) -> set[str]:
    """Every path that an added import could mean. Most do not exist."""
    return {posixpath.normpath(name) for path, text in _added_code(attempt) for name in _imports(path, text)}


def quoted(attempt: Attempt) -> set[str]:
    return {
        posixpath.normpath(posixpath.join(folder, name))
        for path, text in _added_code(attempt)
        for name in _QUOTED.findall(text)
        for folder in ("", posixpath.dirname(path))
    }


def _added_code(attempt: Attempt) -> Iterator[tuple[str, str]]:
    return ((path, lines.added_text) for path, lines in attempt.lines.items() if is_code(path))


def _imports(path: str, text: str) -> Iterator[str]:
    folder = posixpath.dirname(path)
    if path.endswith(".py"):
        yield from _python_imports(path, text)
    elif path.endswith(".rs"):
        homes = (folder or ".", path.removesuffix(".rs"))
        yield from (f"{home}/{m}{end}" for m in _RUST.findall(text) for home in homes for end in (".rs", "/mod.rs"))
    else:
        for name in _IMPORT.findall(text):
            places = [posixpath.join(folder, name), name, re.sub(r"^@/", "src/", name)]
            yield from (place + ending for place in places for ending in _ENDINGS)


def _python_imports(path: str, text: str) -> Iterator[str]:
    parents = PurePosixPath(path).parents
    for dots, package, names, by_name in _PYTHON.findall(text):
        roots = parents[len(dots) - 1 : len(dots)] if dots else [*parents, *(parent / "src" for parent in parents)]
        members = [member for member in re.findall(r"[\w.]+", names.partition("#")[0]) if member != "as"]
        for module in {package, by_name, *(f"{package}.{member}" for member in members)}:
            if stem := module.strip(".").replace(".", "/"):
                yield from (f"{root}/{stem}{ending}" for root in roots for ending in (".py", "/__init__.py"))

"""The files that a task's added lines may refer to, read from the text alone."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from epcv.evidence.attempt import Attempt
from epcv.evidence.classify import is_code

_PYTHON_IMPORT = re.compile(
    r"^\s*(?:from (\.*)([\w.]*) )?import (\([^)]*|.*)|import_module\(['\"]([\w.]+)", re.MULTILINE
)
_RUST_MODULE = re.compile(r"^\s*(?:pub\S* )?mod (\w+);", re.MULTILINE)
_OTHER_IMPORT = re.compile(
    r"""(?:\b(?:from|import|require(?:_relative|_once)?|include)\b[ (]*["']|^\s*(?:source|\.) +["']?)([\w./@-]+)""",
    re.MULTILINE,
)
_QUOTED_FILE = re.compile(r"""["']([\w./-]{1,200}\.\w+)["']""")
_SCRIPT_SUFFIXES = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx")
# What an import may leave off the end of a path.
_IMPLIED_ENDINGS = ("", ".rb", *_SCRIPT_SUFFIXES, *(f"/index{suffix}" for suffix in _SCRIPT_SUFFIXES))


def imported(attempt: Attempt) -> set[str]:
    """Return every path that an added import could mean. Most of them do not exist."""
    paths: set[str] = set()
    for path, text in _added_code(attempt):
        paths.update(posixpath.normpath(name) for name in _imports(path, text))
    return paths


def quoted(attempt: Attempt) -> set[str]:
    """Return every path that a quoted file name in the added code could mean, from the root or from its own folder."""
    paths = set()
    for path, text in _added_code(attempt):
        for name in _QUOTED_FILE.findall(text):
            paths.add(posixpath.normpath(name))
            paths.add(posixpath.normpath(posixpath.join(posixpath.dirname(path), name)))
    return paths


def referenced(attempt: Attempt) -> set[str]:
    """Return every path that the added code could import or open."""
    return imported(attempt) | quoted(attempt)


def _added_code(attempt: Attempt) -> list[tuple[str, str]]:
    return [(path, lines.added_text) for path, lines in attempt.lines.items() if is_code(path)]


def _imports(path: str, text: str) -> Iterator[str]:
    if path.endswith(".py"):
        return _python_imports(path, text)
    if path.endswith(".rs"):
        return _rust_imports(path, text)
    return _other_imports(path, text)


def _python_imports(path: str, text: str) -> Iterator[str]:
    for dots, package, names, imported_by_name in _PYTHON_IMPORT.findall(text):
        modules = {package, imported_by_name}
        for member in re.findall(r"[\w.]+", names.partition("#")[0]):
            if member != "as":
                modules.add(f"{package}.{member}")

        for module in modules:
            stem = module.strip(".").replace(".", "/")
            if not stem:
                continue
            for root in _python_roots(path, len(dots)):
                yield f"{root}/{stem}.py"
                yield f"{root}/{stem}/__init__.py"


def _python_roots(path: str, dots: int) -> Sequence[PurePosixPath]:
    """Return the folders that an import with so many leading dots may start from."""
    parents = PurePosixPath(path).parents
    if dots:
        return parents[dots - 1 : dots]
    return [*parents, *(parent / "src" for parent in parents)]


def _rust_imports(path: str, text: str) -> Iterator[str]:
    folders = (posixpath.dirname(path) or ".", path.removesuffix(".rs"))
    for module in _RUST_MODULE.findall(text):
        for folder in folders:
            yield f"{folder}/{module}.rs"
            yield f"{folder}/{module}/mod.rs"


def _other_imports(path: str, text: str) -> Iterator[str]:
    for name in _OTHER_IMPORT.findall(text):
        beside_the_file = posixpath.join(posixpath.dirname(path), name)
        through_an_alias = re.sub(r"^@/", "src/", name)
        for stem in (beside_the_file, name, through_an_alias):
            for ending in _IMPLIED_ENDINGS:
                yield stem + ending

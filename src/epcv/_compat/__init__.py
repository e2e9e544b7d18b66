"""Keeps the import paths of earlier releases working. Nothing but `epcv/__init__.py` imports this package.

`moved/` has a table for each package, which says where its released modules, names and attributes are now. A target is
imported only when its old name is used. `adapters/` has the released functions and classes that nothing replaces as
they were.
"""

import importlib
import sys
from collections.abc import Sequence
from functools import cache, partial, wraps
from importlib.machinery import ModuleSpec, PathFinder
from operator import attrgetter
from types import ModuleType
from typing import Any


def install() -> None:
    """Add the finder of released paths to Python's import system."""
    sys.meta_path.insert(0, _Finder())


class _Finder:
    """Finds the released modules that have moved, and those that have lost a name or an attribute."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not name.startswith("epcv.") or name.startswith(__name__):
            return None
        moves = _table_for(name).get(name)
        if moves is None:
            return None
        spec = PathFinder.find_spec(name, path) or ModuleSpec(name, None)
        spec.loader = _Loader(spec.loader, moves)  # type: ignore[assignment]
        return spec


class _Loader:
    """Runs a module's own code, if it still has any, and then adds its released names."""

    def __init__(self, original: Any, moves: dict[str, str]) -> None:
        self._original = original
        self._moves = moves

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if self._original:
            self._original.exec_module(module)
        vars(module)["__getattr__"] = partial(_find_name, module.__name__, self._moves)
        for old, new in self._moves.items():
            if "(" in old:
                name, _, keyword = old.rstrip(")").partition("(")
                _accept_keyword(module, name, keyword, new)
            elif "." in old:
                owner, _, attribute = old.partition(".")
                setattr(vars(module)[owner], attribute, _attribute(new))


@cache
def _table_for(module: str) -> dict[str, dict[str, str]]:
    """Return the table of the package that `module` is in. A module at the top level is in the table `top`."""
    parts = module.split(".")
    package = parts[1] if len(parts) > 2 else "top"
    try:
        table: dict[str, dict[str, str]] = importlib.import_module(f"{__name__}.moved.{package}").MOVED
    except ModuleNotFoundError:
        return {}
    return table


def _find_name(module: str, moves: dict[str, str], name: str) -> Any:
    """Return what `name` stood for in the released `module`."""
    if name in moves:
        return _resolve(moves[name])
    if "*" in moves and not name.startswith("__"):
        return getattr(importlib.import_module(moves["*"]), name)
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


def _resolve(target: str) -> Any:
    module, _, name = target.partition(":")
    return getattr(importlib.import_module(module), name)


def _accept_keyword(module: ModuleType, name: str, old: str, new: str) -> None:
    """Let a function, or a class's constructor, take its parameter `new` under the released name `old` too."""
    owner: object = module
    if isinstance(vars(module)[name], type):
        owner = vars(module)[name]
        name = "__init__"
    function = getattr(owner, name)

    @wraps(function)
    def accepting(*args: Any, **keywords: Any) -> Any:
        if old in keywords:
            keywords[new] = keywords.pop(old)
        return function(*args, **keywords)

    setattr(owner, name, accepting)


def _attribute(target: str) -> property:
    """Return a property that stands for a released attribute of a class.

    `target` is the attribute's present name, such as `checkouts.home`, or an adapter, written `module:name`. An adapter
    is a function that takes the instance, or a property.
    """
    if ":" in target:
        return property(lambda instance: _resolve(target).__get__(instance))
    return property(attrgetter(target), partial(_set_attribute, target))


def _set_attribute(path: str, instance: object, value: object) -> None:
    *owners, name = path.split(".")
    for owner in owners:
        instance = getattr(instance, owner)
    setattr(instance, name, value)

"""What a detector looks at, and what it reports."""

import json
import os
import posixpath
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

import yaml

from epcv.files import read_text

Purpose = Literal["test", "lint", "format", "types", "build", "docs"]


@dataclass(frozen=True)
class Folder:
    """A folder of the project, in which a detector looks for manifests and tests."""

    path: Path
    files: frozenset[str]
    """Those that git does not ignore, relative to `path`."""
    place: str = ""
    """Its path from the repository's root: empty for the root."""
    parent: "Folder | None" = field(default=None, repr=False, compare=False)

    def has(self, *names: str) -> bool:
        """Return whether any of these files is in the folder."""
        return any(name in self.files for name in names)

    def below(self, name: str) -> "Folder":
        """Return a subfolder."""
        return self._subfolders.get(name) or Folder(self.path / name, frozenset(), self.name_of(name), self)

    @cached_property
    def _subfolders(self) -> dict[str, "Folder"]:
        files = defaultdict(set)
        for file in self.files:
            name, slash, rest = file.partition("/")
            if slash:
                files[name].add(rest)
        return {name: Folder(self.path / name, frozenset(files[name]), self.name_of(name), self) for name in files}

    def at(self, path: str) -> "Folder | None":
        """Return the folder that `cd path` leads to, or None if the repository has no such folder."""
        if posixpath.isabs(path):
            return None
        folder = self
        for name in posixpath.normpath(path).split("/"):
            if name == "..":
                if not folder.parent:
                    return None
                folder = folder.parent
            elif name != ".":
                folder = folder.below(name)
        return folder if folder.files else None

    def upwards(self) -> Iterator["Folder"]:
        """Yield this folder, and then each one above it."""
        yield self
        if self.parent:
            yield from self.parent.upwards()

    def name_of(self, file: str) -> str:
        """Return a file's path from the repository's root."""
        return posixpath.join(self.place, file)

    def first(self, *names: str) -> str:
        """Return the first of these files that the folder has, or ""."""
        return next((name for name in names if name in self.files), "")

    def text(self, name: str) -> str:
        """Return a file's text, or "" if it cannot be read: a proposal is a guess, and no reason to fail."""
        # Opening a named pipe would wait for a writer.
        if not os.path.isfile(self.path / name):
            return ""
        try:
            return read_text(self.path / name)
        except OSError:
            return ""

    def data(self, name: str) -> Any:
        """Parse a JSON, YAML or TOML file. One that is missing or invalid gives an empty table."""
        return _parsed(posixpath.splitext(name)[1], self.text(name))


@lru_cache(maxsize=256)
def _parsed(suffix: str, text: str) -> Any:
    try:
        if suffix == ".json":
            return json.loads(text)
        if suffix in (".yml", ".yaml"):
            # GitLab allows a header document before the pipeline.
            return next(filter(None, reversed(list(yaml.load_all(text, _Loader)))), {})
        return tomllib.loads(text)
    except (ValueError, RecursionError, yaml.YAMLError):
        return {}


class _Loader(yaml.SafeLoader):
    """Reads every scalar as typed, so `on` and `3.10` stay text, and GitLab's `!reference` as a table."""


def _tagged(loader: yaml.SafeLoader, node: yaml.Node) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return {node.tag: loader.construct_sequence(node)}
    return node.value if isinstance(node, yaml.ScalarNode) else {}


_Loader.add_constructor("!reference", _tagged)
for _kind in ("bool", "int", "float", "timestamp", "value", "binary"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", _tagged)


@dataclass
class Found:
    """What a detector proposes: a check for each purpose, and the commands that prepare a new checkout."""

    checks: dict[Purpose, str] = field(default_factory=dict)
    setup: list[str] = field(default_factory=list)


def table(data: Any, *keys: str) -> dict[str, Any]:
    """Return the table under those keys, or an empty one if anything else is there."""
    for key in keys:
        data = table(data).get(key)
    if isinstance(data, dict):
        return data
    return {}


def items(value: Any) -> list[Any]:
    """Return a list as it is, and any other value as a list of one. Nothing gives an empty list."""
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def strings(value: Any) -> list[str]:
    """Return the strings of a value that may be one string or a list of them."""
    return [item for item in items(value) if isinstance(item, str)]


def string(data: Any, *keys: str) -> str:
    """Return the string under those keys, or "" if anything else is there."""
    value = table(data, *keys[:-1]).get(keys[-1])
    return value if isinstance(value, str) else ""

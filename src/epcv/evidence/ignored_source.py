"""Telling which of the new files that git ignores are source that the commit needs."""

import contextlib
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from epcv.evidence.attempt import Attempt
from epcv.evidence.classify import GENERATED_CODE, INSTALLED, TOOL_OUTPUT, classify, is_code
from epcv.evidence.ignored_files import children_of, is_among, new_files
from epcv.evidence.references import imported
from epcv.paths import matches, matching
from epcv.workspace.git.commands import nul_separated

NEVER_SOURCE = ("__pycache__/", "node_modules/", ".*_cache/")
"""Folders that are not worth looking into."""

_BUILD_SCRIPTS = ("tsconfig.json", "Makefile", "CMakeLists.txt", "composer.json")


@dataclass(frozen=True)
class IgnoreRule:
    """A line that makes git ignore a path."""

    file: str
    pattern: str

    def __str__(self) -> str:
        return f"`{self.pattern}` in {self.file}"


class IgnoredSource:
    """The ignored files that may be a part of an attempt's work. `entries` come from `outside_the_tree`."""

    def __init__(self, attempt: Attempt, entries: list[str]) -> None:
        self._attempt = attempt
        self._workspace = attempt.workspace
        self._root = attempt.workspace.root

        # A file is a candidate in three ways: it is new, the task lists it, or the new code needs it.
        self._new = set(new_files(self._workspace, entries))
        self._listed = {path for path in attempt.task_files if is_among(path, entries) and self._is_file(path)}
        self._needed = self._needed_from_tool_output(entries)

        self.rules = self._ignore_rules(sorted(self._new | self._listed | self._needed))
        """The rule that ignores each candidate."""
        self._new_rules = {rule for rule in set(self.rules.values()) if self._is_new(rule)}
        self._code = [path for path in self.rules if is_code(path) and not _is_compiled(self._root / path)]

        self.hidden = [path for path in self._code if self._is_hidden(path)]
        """The source files that belong in the commit."""

    def hidden_by_uncommitted_rules(self) -> list[str]:
        """Return the hidden files whose rule is new, and is in no tree, such as one in .git/info/exclude."""
        behind_new_rules = [path for path in self.hidden if self.rules[path] in self._new_rules]
        return [path for path in behind_new_rules if self.rules[path].file not in self._attempt.paths]

    def other_new_files(self) -> set[str]:
        """Return the new ignored files, of any kind, that are not in `hidden`."""
        return self._new.intersection(self.rules).difference(self.hidden)

    def doubtful(self) -> set[str]:
        """Return the files that are not in `hidden`, but that a person may expect in the commit."""
        paths = set(self._code)
        for path, rule in self.rules.items():
            if rule in self._new_rules or path in self._listed:
                paths.add(path)
        return paths.difference(self.hidden)

    @cached_property
    def _imported(self) -> set[str]:
        return imported(self._attempt)

    def _is_file(self, path: str) -> bool:
        """Whether it is a file on disk, and not an excluded one."""
        return os.path.isfile(self._root / path) and not self._workspace.omits(path)

    def _is_hidden(self, path: str) -> bool:
        """Whether an ignored file of code belongs in the commit."""
        needed = path in self._needed
        listed = path in self._listed
        if needed and not listed and _was_made_by_a_tool(self._root, path):
            return False
        if self.rules[path] in self._new_rules:
            return True
        if listed and not matches(TOOL_OUTPUT, path):
            return True
        return needed and _in_python_package(self._root, path) and path in self._imported

    def _needed_from_tool_output(self, entries: list[str]) -> set[str]:
        """Return the files that are named like a tool's output, but that the new code imports or a package holds."""
        entries = [entry for entry in entries if entry.endswith("/") or matches(TOOL_OUTPUT, entry)]
        prefixes = tuple(entry for entry in entries if not matches(NEVER_SOURCE, entry))
        if not prefixes:
            return set()

        paths = [path for path in self._imported if path.startswith(prefixes)]
        for entry in prefixes:
            if self._is_subpackage(entry):
                paths += [entry + name for name in children_of(self._root / entry) if name.endswith(".py")]
        return {path for path in matching(TOOL_OUTPUT, paths) if not matches(INSTALLED, path) and self._is_file(path)}

    def _is_subpackage(self, entry: str) -> bool:
        """Whether the entry is a folder inside one of the product's Python packages."""
        if not entry.endswith("/") or self._workspace.omits(entry):
            return False
        if matches(INSTALLED, entry) or classify(entry).belongs_to_tests:
            return False
        return _in_python_package(self._root, entry)

    def _ignore_rules(self, paths: list[str]) -> dict[str, IgnoreRule]:
        """Return the rule for each of these paths that git ignores."""
        if not paths:
            return {}
        # This one command takes plain paths, and refuses to be told so.
        command = ("--no-literal-pathspecs", "check-ignore", "-z", "-v", "--no-index", "--stdin")
        _, output, _ = self._attempt.git.execute(*command, stdin=nul_separated(f"./{path}" for path in paths))

        # Each path has four fields: the rule's file, its line number, its pattern, and the path.
        fields = os.fsdecode(output).split("\0")
        rules = {}
        for file, pattern, path in zip(fields[0::4], fields[2::4], fields[3::4], strict=False):
            if not pattern.startswith("!"):
                rules[path.removeprefix("./")] = IgnoreRule(file, pattern)
        return rules

    def _is_new(self, rule: IgnoreRule) -> bool:
        """Whether the coder added the rule. One in the user's global or untracked files is the user's."""
        attempt = self._attempt
        if rule.file.endswith("info/exclude"):
            earlier = attempt.check_runner.cache.as_first_seen(attempt.check_runner.local_ignores)
        elif os.path.isabs(rule.file) or self._workspace.omits(rule.file):
            return False
        else:
            earlier = attempt.text(attempt.before, rule.file)
        return rule.pattern not in [line.strip() for line in earlier.lstrip("\ufeff").splitlines()]


def _in_python_package(root: Path, path: str) -> bool:
    """Whether a Python file or a folder is inside a package. Build tools do not write there."""
    if not path.endswith((".py", "/")):
        return False
    return any((root / folder / "__init__.py").is_file() for folder in Path(path).parents[:-1])


def _is_compiled(file: Path) -> bool:
    """Whether it is JavaScript with its TypeScript source, or a source map, beside it."""
    return file.suffix == ".js" and any(file.with_suffix(suffix).exists() for suffix in (".ts", ".tsx", ".js.map"))


def _was_made_by_a_tool(root: Path, path: str) -> bool:
    """Whether anything but its folder's name says that a tool made the file."""
    if matches(GENERATED_CODE, path) or _says_it_is_generated(root / path):
        return True
    if path.endswith(".py"):
        return False
    output_folders = [folder for folder in Path(path).parents[:-1] if matches(TOOL_OUTPUT, f"{folder.name}/")]
    return any(_has_build_script(root / folder.parent) for folder in output_folders)


def _says_it_is_generated(file: Path) -> bool:
    with contextlib.suppress(OSError), file.open("rb") as stream:
        return re.search(rb"(?i)generated|do not edit", stream.read(500)) is not None
    return False


def _has_build_script(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        if any((folder / name).is_file() for name in _BUILD_SCRIPTS):
            return True
        return b'"build' in (folder / "package.json").read_bytes()
    return False

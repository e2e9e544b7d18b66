"""What a git tree would hold for files as they are on disk, whether or not git ignores them."""

import os
import time
from collections.abc import Iterable
from pathlib import Path

from epcv.files import SETTLING_NS
from epcv.workspace.git.commands import Entry, Git, nul_separated
from epcv.workspace.kept import Signature, signature


class FileEntries:
    """Hashes files through a scratch index. One that has not changed since it was last hashed is not read again."""

    def __init__(self, index: Path) -> None:
        self._index = index
        self._known: dict[str, tuple[Signature, Entry]] = {}

    def of(self, git: Git, paths: Iterable[str]) -> dict[str, Entry]:
        """Return the mode and blob of each path, or None where there is no file."""
        root = f"{git.root}{os.sep}"
        # A file that changed after this moment could change again without getting a new time.
        settled = time.time_ns() - SETTLING_NS
        entries: dict[str, Entry] = {}
        unknown: dict[str, Signature] = {}
        for path in paths:
            entries[path] = None
            found = signature(root + path)
            if not found:
                continue
            was, entry = self._known.get(root + path, (None, None))
            if found == was:
                entries[path] = entry
            else:
                unknown[path] = found

        for path, entry in self._hash(git, list(unknown)).items():
            entries[path] = entry
            if unknown[path].changed < settled:
                self._known[root + path] = (unknown[path], entry)
        return entries

    def _hash(self, git: Git, paths: list[str]) -> dict[str, Entry]:
        if not paths:
            return {}
        env = {"GIT_INDEX_FILE": str(self._index)}
        self._index.parent.mkdir(parents=True, exist_ok=True)
        self._index.unlink(missing_ok=True)
        git("update-index", "--add", "--replace", "-z", "--stdin", stdin=nul_separated(paths), env=env)

        wanted = set(paths)
        entries: dict[str, Entry] = {}
        for row in git.paths("ls-files", "-z", "-s", env=env):
            details, path = row.split("\t", 1)
            mode, blob, _ = details.split()
            if path in wanted:
                entries[path] = (mode, blob)
        return entries

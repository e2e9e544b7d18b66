"""What a git tree would hold for files as they are on disk, whether or not git ignores them."""

import os
import time
from collections.abc import Iterable
from pathlib import Path

from epcv.files import SETTLING_NS
from epcv.workspace.git.commands import Entry, Git, nul_separated
from epcv.workspace.kept import Signature, signature


class FileEntries:
    """A file that has not changed since it was last asked for is not hashed again."""

    def __init__(self, index: Path) -> None:
        self._index = index
        self._known: dict[str, tuple[Signature | None, Entry]] = {}

    def of(self, git: Git, paths: Iterable[str]) -> dict[str, Entry]:
        root, settled = f"{git.root}{os.sep}", time.time_ns() - SETTLING_NS
        entries: dict[str, Entry] = {}
        unknown: dict[str, Signature] = {}
        for path in paths:
            found, (was, entry) = signature(root + path), self._known.get(root + path, (None, None))
            entries[path] = entry if found == was else None
            if found and found != was:
                unknown[path] = found
        for path, entry in self._hashed(git, list(unknown)).items():
            entries[path] = entry
            if unknown[path][-1] < settled:
                self._known[root + path] = (unknown[path], entry)
        return entries

    def _hashed(self, git: Git, paths: list[str]) -> dict[str, Entry]:
        if not paths:
            return {}
        env, wanted = {"GIT_INDEX_FILE": str(self._index)}, set(paths)
        self._index.parent.mkdir(parents=True, exist_ok=True)
        self._index.unlink(missing_ok=True)
        git("update-index", "--add", "--replace", "-z", "--stdin", stdin=nul_separated(paths), env=env)
        rows = (row.split("\t", 1) for row in git.paths("ls-files", "-z", "-s", env=env))
        return {path: (head[:6], head.split()[1]) for head, path in rows if path in wanted}

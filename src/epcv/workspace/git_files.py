"""Guarding the files in the git directory that decide what git sees and which hooks run. All worktrees share them."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from epcv.files import readable_names
from epcv.workspace.kept import KeptFiles, Manifest
from epcv.workspace.refs import NamedMoves
from epcv.workspace.workspace import Workspace
from epcv.workspace.writer import GIT_PREFIX


@dataclass
class Watchers:
    """What the guards of one run share, because they all watch the same git directory."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    open: dict[KeptFiles, Manifest] = field(default_factory=dict)
    """The copies and the manifest of each guard that is watching now."""
    named_moves: NamedMoves = field(default_factory=NamedMoves)


class GitFiles:
    """Notes git's hooks and settings before an agent or a check runs, and afterwards puts them back."""

    def __init__(self, workspace: Workspace, kept: KeptFiles, watchers: Watchers, *, with_config: bool) -> None:
        self._workspace = workspace
        self._kept = kept
        self._watchers = watchers
        self._with_config = with_config

    def capture(self) -> Manifest:
        """Copy the files. While another job's agent runs, the disk may show its edits, so its copies are used."""
        watching = self._watchers.open
        with self._watchers.lock:
            if watching:
                other = next(iter(watching))
                manifest = self._kept.take_over(other, watching[other])
                self._put_back(manifest, "another job")
            else:
                manifest = self._kept.capture(self._paths())
            watching[self._kept] = manifest
        return manifest

    def undo(self, known: Manifest, who: str, spare: Callable[[str], bool] | None) -> None:
        """Put the files back as `known` has them, apart from those that `spare` accepts."""
        with self._watchers.lock:
            self._watchers.open.pop(self._kept, None)
            self._put_back(known, who, spare)

    def _put_back(self, known: Manifest, who: str, spare: Callable[[str], bool] | None = None) -> None:
        manifest = dict.fromkeys(self._paths()) | known
        for path in self._kept.altered(manifest):
            if spare and spare(path):
                continue
            file = Path(self._workspace.writer.locate(path))
            if file.is_file():
                self._workspace.writer.save_copy(file, path, f"Undid a change to {file}, made while {who} ran.")
            elif manifest[path]:
                self._workspace.tell(f"Put back {file}, which was removed while {who} ran.")
            self._kept.put_back(path, manifest[path])

    def _paths(self) -> list[str]:
        names = ["info/exclude", "info/attributes"]
        if self._with_config:
            names.append("config")
        hooks = readable_names(self._workspace.git.common_directory / "hooks")
        names += [f"hooks/{name}" for name in hooks if not name.endswith(".sample")]
        return [GIT_PREFIX + name for name in names]

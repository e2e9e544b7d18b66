"""The files in the git directory that decide what git sees and which hooks run. All worktrees share them."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from epcv.files import readable_names
from epcv.workspace.kept import KeptFiles, Manifest
from epcv.workspace.workspace import Workspace
from epcv.workspace.writer import GIT_PREFIX


@dataclass
class Watchers:
    """Those of one run that are watching now, with what each goes by."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    open: dict[KeptFiles, Manifest] = field(default_factory=dict)


class GitFiles:
    def __init__(self, workspace: Workspace, kept: KeptFiles, watchers: Watchers, *, with_config: bool) -> None:
        self._workspace, self._kept, self._watchers, self._with_config = workspace, kept, watchers, with_config

    def capture(self) -> Manifest:
        """While another job's agent runs, the disk may show its edits. So that job's record is taken over."""
        with self._watchers.lock:
            if other := next(iter(self._watchers.open.items()), None):
                manifest = self._kept.take_over(*other)
                self._put_back(manifest, "another job")
            else:
                manifest = self._kept.capture(self._paths())
            self._watchers.open[self._kept] = manifest
        return manifest

    def undo(self, known: Manifest, who: str, spare: Callable[[str], bool] | None) -> None:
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
        names = ["info/exclude", "info/attributes", *(["config"] if self._with_config else [])]
        hooks = readable_names(self._workspace.git.common_directory / "hooks")
        names += [f"hooks/{name}" for name in hooks if not name.endswith(".sample")]
        return [GIT_PREFIX + name for name in names]

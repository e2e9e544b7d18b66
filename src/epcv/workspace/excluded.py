"""Which files in a working tree are not code under change: the plan's, the user's, and ignored ones."""

import os
import stat
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from epcv.files import DRAFT_SUFFIX
from epcv.workspace.kept import Signature, signature

CHANGES = ".agents/changes"
PAUSE_FILE = "PAUSE.md"

_FINGERPRINT_BYTES = 4096

Fingerprint = tuple[int, int]
"""The length of a file's first bytes, and their checksum."""


def changes_folder(root: Path) -> str:
    """Return the folder that holds the change folders. A link to a place in the repository is resolved."""
    real = Path(os.path.realpath(root / CHANGES))
    if real.is_relative_to(root):
        return real.relative_to(root).as_posix()
    return CHANGES


@dataclass
class ExcludedPaths:
    """The files that snapshots leave alone. A run writes this to disk, for the next one to use after a kill."""

    plan: frozenset[str] = frozenset()
    """The plan's own files, whether or not they exist yet."""
    users: set[str] = field(default_factory=set)
    """The user's untracked files, and tracked ones that they keep to themselves."""
    ignored: set[str] = field(default_factory=set)
    """What was ignored when the run began; a folder ends in a slash."""
    since: float = 0
    """When the run began."""
    folder: str = ""
    """The change folder."""
    known_folders: set[str] = field(default_factory=set)
    """The committed change folders. Any other is a draft that another command may be writing."""
    being_written: set[str] = field(default_factory=set)
    """The user's files that another program holds open for writing."""
    submodules: set[str] = field(default_factory=set)
    """The submodules that were checked out when the run began."""
    in_submodules: set[str] = field(default_factory=set)
    """The files in those that had uncommitted edits, or were untracked."""
    inodes: dict[int, Fingerprint] = field(default_factory=dict)
    """How each of the user's files begins, by its inode. That finds the file again after it is renamed."""

    def covers(self, path: str, root: Path, changes: str) -> bool:
        """Whether this path in the working tree `root` is excluded. `changes` holds the change folders."""
        if path in self.plan or path in self.users or path in self.ignored:
            return True
        if path.endswith(DRAFT_SUFFIX) or path == f"{self.folder}/{PAUSE_FILE}":
            return True
        return self._is_in_another_draft(path, changes) or self._was_in_ignored_folder(path, root)

    def note_file(self, file: Path, found: Signature) -> None:
        """Remember a file of the user's, so that `renamed_files` knows it under any name."""
        beginning = _first_bytes(file, found, _FINGERPRINT_BYTES)
        # An empty beginning would match whichever file gets the inode next.
        if beginning:
            self.inodes[found.inode] = _fingerprint(beginning)

    def renamed_files(self, root: Path, new: Iterable[str]) -> set[str]:
        """Return those of the `new` paths that are the user's files under another name, as after a log's rotation.

        The inode alone would not show that, because a new file often gets the inode of one that was just removed.
        """
        if not self.inodes:
            return set()
        renamed = set()
        for path in new:
            found = signature(root / path)
            if not found or found.inode not in self.inodes:
                continue
            length, checksum = self.inodes[found.inode]
            if _fingerprint(_first_bytes(root / path, found, length)) == (length, checksum):
                renamed.add(path)
        return renamed

    def _is_in_another_draft(self, path: str, changes: str) -> bool:
        if not self.folder or not path.startswith(f"{changes}/"):
            return False
        name, is_in_folder, _ = path.removeprefix(f"{changes}/").partition("/")
        if not is_in_folder:
            return False
        folder = f"{changes}/{name}"
        return folder not in self.known_folders and not self.folder.startswith(f"{folder}/")

    def _was_in_ignored_folder(self, path: str, root: Path) -> bool:
        """Whether the file was there before the run. Dropping an ignore rule must not turn it into a task's work."""
        if not any(f"{parent}/" in self.ignored for parent in PurePosixPath(path).parents):
            return False
        try:
            return (root / path).lstat().st_ctime < self.since
        except OSError:
            return False


def _first_bytes(file: Path, found: Signature, length: int) -> bytes:
    """Return how a file, or a link's target, begins. One that cannot be read is empty."""
    try:
        if stat.S_ISLNK(found.mode):
            return os.fsencode(os.readlink(file))[:length]
        with file.open("rb") as stream:
            return stream.read(length)
    except OSError:
        return b""


def _fingerprint(beginning: bytes) -> Fingerprint:
    return len(beginning), zlib.crc32(beginning)

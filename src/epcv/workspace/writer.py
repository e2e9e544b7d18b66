"""The one writer of files and refs that a person can own.

It compares what is there with what epcv last saw. Anything else that is in the way is saved, and named with the
command that brings it back.
"""

import contextlib
import hashlib
import os
import shlex
import shutil
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from epcv.errors import Stopped
from epcv.files import DRAFT_SUFFIX, write_atomically
from epcv.workspace.git.blobs import is_blob
from epcv.workspace.git.commands import FileChange, Git
from epcv.workspace.git.objects import SUBMODULE

GIT_PREFIX = ".git/"
"""A path that begins so is in the git directory that all worktrees share."""

_IN_THE_WAY = "in the way"


class Writer:
    """Writes and removes files in one working tree, and moves branches. Paths are from its root."""

    def __init__(self, git: Git, change: str, tell: Callable[[str], None] = lambda _: None) -> None:
        self._git = git
        self._change = change
        self._tell = tell
        self._root = f"{git.root}{os.sep}"

    def locate(self, path: str) -> str:
        """Return where a path is on disk now. What is stored stays relative, so that the repository can be moved."""
        if path.startswith(GIT_PREFIX):
            return os.path.join(self._git.common_directory, path.removeprefix(GIT_PREFIX))
        return self._root + path

    def prepare(self, changes: Sequence[FileChange]) -> None:
        """Remove the files that `changes` delete, and make room for those that git is about to check out."""
        for change in changes:
            if change.deleted and change.old_mode != SUBMODULE and self._is_file(change.path):
                self._set_aside_unless_known(change)
                self.remove(change.path)
        for change in changes:
            if change.deleted:
                continue
            self._clear_parents(change.path)
            if self._is_file(change.path):
                self._set_aside_unless_known(change)
            elif change.new_mode != SUBMODULE:
                self._clear_folder(change.path)

    def make_room(self, path: str) -> None:
        """Set aside a folder that stands where a file is to go, and a file or link that stands where its folder is."""
        self._clear_parents(path)
        self._clear_folder(path)

    def read(self, path: str) -> bytes | None:
        """Return a file's bytes, or None if there is no file."""
        file = Path(self.locate(path))
        if not file.is_file():
            return None
        return file.read_bytes()

    def write(self, path: str, data: bytes, *, replaces: Callable[[bytes], bool] = lambda _: False) -> None:
        """Write a file. One that is there is set aside, unless epcv knows its content or `replaces` accepts that."""
        parent = self._blocking_parent(path)
        if parent:
            raise Stopped(f"{path} cannot be written, because {parent} is a file or a link. Make it a folder.")
        self._clear_folder(path)
        found = self.read(path)
        if found != data:
            if self._must_be_saved(path, found, replaces):
                self.set_aside(path, _IN_THE_WAY)
            write_atomically(Path(self.locate(path)), data)
        self.note_seen(path, data)

    def discard(self, path: str) -> None:
        """Remove a file whose content epcv knows. Any other is set aside."""
        found = self.read(path)
        if found is not None and not self._is_known(path, found):
            self.set_aside(path, "edited meanwhile")
        self.remove(path)

    def note_seen(self, path: str, data: bytes) -> None:
        """Remember that epcv wrote this content, or has a copy of it. The note outlives the process."""
        note = self._note_of(path)
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(_checksum(data))

    def has_seen(self, path: str, data: bytes) -> bool:
        """Whether this is the content that `note_seen` was last given."""
        note = self._note_of(path)
        return note.is_file() and note.read_text() == _checksum(data)

    def replace(self, path: str, make: Callable[[Path], None]) -> None:
        """Put the file that `make` creates in place of one whose content the caller has saved and named."""
        self.make_room(path)
        _replace_atomically(Path(self.locate(path)), make)

    def remove(self, path: str) -> None:
        """Remove a file whose content is saved, and the folders that this leaves empty. No link is followed."""
        if self._blocking_parent(path):
            return
        if path.startswith(GIT_PREFIX):
            Path(self.locate(path)).unlink(missing_ok=True)
        else:
            remove_file(self._git.root, path)

    def set_aside(self, path: str, why: str) -> None:
        """Move a file, link or folder out of the working tree, and say where it is. `why` follows "which was"."""
        name = PurePosixPath(path).name
        place = self.place_aside(name)
        command = shlex.join(["mv", "-i", str(place), f"./{name}.saved"])
        # Named first, so that a kill cannot leave it moved and unnamed.
        self._tell(f"Set aside {path}, which was {why}. To get it back: {command}")
        # Renamed, not copied: that takes no space, and a program that is writing the file goes on doing so.
        shutil.move(self.locate(path).rstrip("/"), place)

    def save_copy(self, source: Path, path: str, what_happened: str) -> None:
        """Keep `source` as a version of `path`, and say how to put it there."""
        place = shutil.copy(source, self.place_aside(PurePosixPath(path).name), follow_symlinks=False)
        command = shlex.join(["cp", "-P", str(place), self.locate(path)])
        self._tell(f"{what_happened} To get it back: {command}")

    def place_aside(self, name: str) -> Path:
        """Return a new path that outlives any worktree."""
        folder = self._git.common_directory / "epcv" / self._change / "set-aside"
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{name[:60]}-{os.urandom(3).hex()}"

    def keep_commit(self, commit: str) -> str:
        """Hold a commit under refs/epcv/, and return that ref."""
        ref = f"refs/epcv/{self._change}/undone/{commit[:10]}"
        self._git.point(ref, commit)
        return ref

    def move_ref(self, ref: str, target: str | None, *, found: str | None, why: str) -> None:
        """Move a branch from the commit `found`, which is kept and named. None means that there is no such branch.

        Git refuses if somebody has moved the branch since it was read.
        """
        name = ref.removeprefix("refs/heads/")
        if found:
            command = shlex.join(["git", "branch", f"{name}-saved", self.keep_commit(found)])
            done = f"Reset the branch {name}" if target else f"Removed the branch {name}"
            notice = f"{done}: {why}. To get it back: {command}"
        else:
            notice = f"Made the branch {name} again: {why}."
        if target:
            self._git.point(ref, target, expected=found or "")
        elif found:
            self._git("update-ref", "-d", ref, found)
        self._tell(notice)

    def _is_file(self, path: str) -> bool:
        """Whether anything but a folder is at this path, with no link on the way to it."""
        place = self.locate(path)
        return os.path.lexists(place) and not _is_folder(place) and not self._blocking_parent(path)

    def _must_be_saved(self, path: str, found: bytes | None, replaces: Callable[[bytes], bool]) -> bool:
        if os.path.islink(self.locate(path)):
            return True
        # The checksum comes first, because `replaces` may have to parse a large file.
        if found is None or self.has_seen(path, found) or replaces(found):
            return False
        return not self._is_committed(path)

    def _is_known(self, path: str, found: bytes) -> bool:
        """Whether epcv has seen this content at this path, or it is committed there."""
        return self.has_seen(path, found) or self._is_committed(path)

    def _is_committed(self, path: str) -> bool:
        committed = self._git.attempt("rev-parse", "-q", "--verify", f"HEAD:{path}")
        return committed is not None and is_blob(self._git, path, committed)

    def _note_of(self, path: str) -> Path:
        name = hashlib.sha256(os.fsencode(path)).hexdigest()[:24]
        return self._git.directory / "epcv" / self._change / "seen" / name

    def _set_aside_unless_known(self, change: FileChange) -> None:
        known = []
        if not change.added:
            known.append(change.old_blob)
        if not change.deleted:
            known.append(change.new_blob)
        if not any(is_blob(self._git, change.path, blob) for blob in known):
            self.set_aside(change.path, _IN_THE_WAY)

    def _blocking_parent(self, path: str) -> str | None:
        """Return the file or link that stands where one of this path's folders should be."""
        if path.startswith(GIT_PREFIX):
            return None  # People link .git/hooks to a folder of their own.
        for parent in reversed(PurePosixPath(path).parents[:-1]):
            place = self.locate(str(parent))
            if not os.path.lexists(place):
                return None
            if not _is_folder(place):
                return str(parent)
        return None

    def _clear_parents(self, path: str) -> None:
        if parent := self._blocking_parent(path):
            self.set_aside(parent, _IN_THE_WAY)

    def _clear_folder(self, path: str) -> None:
        place = self.locate(path)
        if not _is_folder(place):
            return
        try:
            os.rmdir(place)
        except OSError:
            self.set_aside(path, _IN_THE_WAY)


class AbsolutePathWriter:
    """Replaces and removes files that are in no working tree. What is in the way is renamed where it stands."""

    def locate(self, path: str) -> str:
        return path

    def replace(self, path: str, make: Callable[[Path], None]) -> None:
        self._clear_folder(path)
        for parent in Path(path).parents:
            if parent.is_file():
                self._set_aside(str(parent))
        _replace_atomically(Path(path), make)

    def remove(self, path: str) -> None:
        self._clear_folder(path)
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(path)

    def _clear_folder(self, path: str) -> None:
        if _is_folder(path):
            self._set_aside(path)

    def _set_aside(self, path: str) -> None:
        os.rename(path, f"{path}.set-aside-{os.urandom(2).hex()}")


def _replace_atomically(file: Path, make: Callable[[Path], None]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    # Half a file, left by a kill or a full disk, would later be taken for a person's edit.
    draft = file.with_name(f".{os.urandom(6).hex()}{DRAFT_SUFFIX}")
    try:
        make(draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _checksum(data: bytes) -> str:
    return f"{len(data)} {zlib.crc32(data)}"


def _is_folder(place: str) -> bool:
    return os.path.isdir(place) and not os.path.islink(place)


def remove_file(root: Path, path: str) -> None:
    """Remove a file, and the folders that this leaves empty."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
        (root / path).unlink()
    with contextlib.suppress(OSError):
        for parent in Path(path).parents[:-1]:
            (root / parent).rmdir()

"""Copies of the files that an agent must leave alone, taken from the disk so that no git setting can hide a change."""

import contextlib
import filecmp
import hashlib
import os
import shutil
import stat
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from epcv.workspace.writer import AbsolutePathWriter, Writer

# A file beyond either limit gets a hard link, which brings it back from deletion but not from being overwritten.
LARGEST_COPY = 50 * 2**20
ALL_COPIES = 64 * 2**20

_BLOCK = 4096
_CHUNK = 2**20


class Signature(NamedTuple):
    """What shows, without reading it, that a file or link has changed."""

    mode: int
    size: int
    inode: int
    changed: int
    """The time of its last change, in nanoseconds."""


Manifest = dict[str, Signature | None]
"""By the path that `Writer.locate` takes. None for a file that is not there."""


def signature(path: str | Path) -> Signature | None:
    """Return the mode, size, inode and time of a file or link. Return None if it is missing, or is neither."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
        return None
    # A large file is backed up by a hard link, and making one changes its ctime.
    changed = status.st_mtime_ns if status.st_size > LARGEST_COPY else status.st_ctime_ns
    return Signature(status.st_mode, status.st_size, status.st_ino, changed)


def smallest_within(sizes: Mapping[str, int], limit: int) -> set[str]:
    """Return as many paths as fit in `limit` bytes of disk, the smallest first."""
    chosen = set()
    for path in sorted(sizes, key=sizes.__getitem__):
        limit -= max(sizes[path], _BLOCK)
        if limit < 0:
            break
        chosen.add(path)
    return chosen


class KeptFiles:
    """Keeps copies of files in `folder`, tells which files have changed since, and puts them back.

    Paths are those of the `writer`. Without one, they are absolute.
    """

    def __init__(self, folder: Path, writer: Writer | None = None) -> None:
        self._folder = folder
        self._writer = writer or AbsolutePathWriter()
        self._locate = self._writer.locate
        self._kept: Manifest = {}

    def capture(self, paths: Iterable[str], earlier: Manifest | None = None) -> Manifest:
        """Copy these paths as they are now. Any others stay as they were `earlier`."""
        self._make_folder()
        manifest = (earlier or {}) | {path: signature(self._locate(path)) for path in paths}
        for path, found in manifest.items():
            self._copy(path, found, self._locate(path))
        return manifest

    def capture_within_limit(
        self, paths: Iterable[str], being_written: Collection[str], *, never_link: Collection[str] = ()
    ) -> Manifest:
        """Copy these paths, the smallest first, and link those that are over the limits.

        A file that is `being_written` gets a link too, so that its writer's lines survive its removal.
        """
        self._make_folder()
        manifest = {path: signature(self._locate(path)) for path in paths}
        present = {path: found for path, found in manifest.items() if found}
        sizes = {path: found.size for path, found in present.items() if found.size <= LARGEST_COPY}
        to_copy = smallest_within(sizes, ALL_COPIES)
        for path, found in present.items():
            if path in being_written:
                self._link(path, found)
            if path in to_copy or stat.S_ISLNK(found.mode):
                self._copy(path, found, self._locate(path))
                continue
            manifest[path] = self._signature_by_mtime(path)
            if self._kept.get(path) != manifest[path]:
                self.copy_of(path).unlink(missing_ok=True)
                if path not in never_link:
                    self._link(path, found)
                self._kept[path] = manifest[path]
        return manifest

    def take_over(self, other: "KeptFiles", manifest: Manifest) -> Manifest:
        """Keep these files as the `other` captured them, whatever is on disk now."""
        self._make_folder()
        for path, found in manifest.items():
            self._copy(path, found, str(other.copy_of(path)))
        return manifest

    def rename(self, old: str, new: str) -> None:
        """File a copy under another path."""
        copy = self.copy_of(old)
        with contextlib.suppress(FileNotFoundError):
            if copy.lstat().st_size > LARGEST_COPY:
                copy.rename(self.link_of(new))
            else:
                copy.rename(self.copy_of(new))

    def altered(self, manifest: Manifest) -> list[str]:
        """Return the paths whose content or mode is no longer as it was captured."""
        return [path for path, was in manifest.items() if self._differs(path, was)]

    def has_only_grown(self, path: str, was: Signature | None) -> bool:
        """Whether the file has been appended to, and nothing else."""
        now = signature(self._locate(path))
        if not was or not now or not stat.S_ISREG(now.mode):
            return False
        if now.mode != was.mode or now.inode != was.inode or now.size <= was.size:
            return False
        return self._begins_with_copy(Path(self._locate(path)), path)

    def can_put_back(self, path: str, was: Signature | None) -> bool:
        return not was or self._source(path, was) is not None

    def put_back(self, path: str, was: Signature | None) -> None:
        """Make the path as it was. The caller has saved and named the file that is there now."""
        if not was:
            self._writer.remove(path)
        elif self.can_put_back(path, was):
            self._writer.replace(path, lambda draft: self.write_out(path, was, draft))

    def write_out(self, path: str, was: Signature, target: Path) -> None:
        """Make the new file `target` what `path` was. Ask `can_put_back` first."""
        source = self._source(path, was) or self.copy_of(path)
        if source == self.link_of(path):
            os.link(source, target)
        else:
            _duplicate(source, target)
        if not target.is_symlink():
            target.chmod(stat.S_IMODE(was.mode))

    def copy_of(self, path: str) -> Path:
        """Return where the copy of a file is, if it has one."""
        return self._folder / hashlib.sha256(os.fsencode(path)).hexdigest()[:24]

    def link_of(self, path: str) -> Path:
        """Return where the hard link to a file is, if it has one."""
        return self.copy_of(path).with_suffix(".link")

    def _make_folder(self) -> None:
        if not self._folder.exists():
            self._folder.mkdir(mode=0o700, parents=True)
            self._kept = {}

    def _copy(self, path: str, found: Signature | None, source: str) -> None:
        if not found or self._kept.get(path) == found:
            return
        self.copy_of(path).unlink(missing_ok=True)
        if found.size > LARGEST_COPY:
            self._link(path, found)
        else:
            # What cannot be read cannot be put back, but a change to it is still noticed.
            with contextlib.suppress(PermissionError, FileNotFoundError):
                _duplicate(source, self.copy_of(path))
        self._kept[path] = found

    def _link(self, path: str, found: Signature) -> None:
        link = self.link_of(path)
        if _has_inode(link, found.inode):
            return
        link.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            os.link(self._locate(path), link)

    def _signature_by_mtime(self, path: str) -> Signature | None:
        """Return a signature that making a hard link does not change."""
        try:
            status = os.lstat(self._locate(path))
        except OSError:
            return None
        return Signature(status.st_mode, status.st_size, status.st_ino, status.st_mtime_ns)

    def _differs(self, path: str, was: Signature | None) -> bool:
        place = self._locate(path)
        now = signature(place)
        if now == was:
            return False
        if not was or not now or now.mode != was.mode or now.size != was.size:
            return True
        copy = self.copy_of(path)
        if not os.path.lexists(copy):
            return self._signature_by_mtime(path) != was
        if stat.S_ISLNK(was.mode):
            return os.readlink(place) != os.readlink(copy)
        filecmp.clear_cache()
        return not filecmp.cmp(place, copy, shallow=False)

    def _source(self, path: str, was: Signature) -> Path | None:
        """Return what the file can be put back from. The link comes first: a program may still be writing to it."""
        link = self.link_of(path)
        was_unlinked = not _has_inode(self._locate(path), was.inode)
        if was_unlinked and _has_inode(link, was.inode) and self._begins_with_copy(link, path):
            return link
        if os.path.lexists(self.copy_of(path)):
            return self.copy_of(path)
        return None

    def _begins_with_copy(self, file: Path, path: str) -> bool:
        """Return whether `file` begins with the saved copy of `path`. That is true if there is no copy."""
        if not self.copy_of(path).exists():
            return True
        with self.copy_of(path).open("rb") as copy, file.open("rb") as grown:
            while chunk := copy.read(_CHUNK):
                if grown.read(len(chunk)) != chunk:
                    return False
        return True


def _has_inode(place: str | Path, inode: int) -> bool:
    found = signature(place)
    return found is not None and found.inode == inode


def _duplicate(source: str | Path, target: Path) -> None:
    if os.path.islink(source):
        # shutil.copyfile refuses a link to a named pipe, even when it is not to follow links.
        os.symlink(os.readlink(source), target)
    else:
        shutil.copyfile(source, target)

"""Copies of the files that an agent must leave alone, taken from the disk so that no git setting can hide a change."""

import contextlib
import filecmp
import hashlib
import os
import shutil
import stat
from collections.abc import Callable, Iterable
from pathlib import Path

from epcv.files import DRAFT_SUFFIX

Signature = tuple[int, int, int, int]
Manifest = dict[str, Signature | None]
"""By absolute path. None for a file that is not there."""

# A larger file gets a hard link, which brings it back from deletion but not from being overwritten.
LARGEST_COPY = 50 * 2**20


def signature(path: str | Path) -> Signature | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
        return None
    changed = status.st_mtime_ns if status.st_size > LARGEST_COPY else status.st_ctime_ns
    return status.st_mode, status.st_size, status.st_ino, changed


class KeptFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._copied: Manifest = {}

    def capture(self, paths: Iterable[str], earlier: Manifest | None = None) -> Manifest:
        """These paths as they are now, and any others as they were `earlier`."""
        return self._copy((earlier or {}) | {path: signature(path) for path in paths}, str)

    def take_over(self, other: "KeptFiles", manifest: Manifest) -> Manifest:
        """As the `other` captured them, whatever is on disk now."""
        return self._copy(manifest, lambda path: str(other._copy_of(path)))

    def _copy(self, manifest: Manifest, source: Callable[[str], str]) -> Manifest:
        if not self._folder.exists():
            self._folder.mkdir(mode=0o700, parents=True)
            self._copied = {}
        for path, found in manifest.items():
            if found and self._copied.get(path) != found:
                self._copy_of(path).unlink(missing_ok=True)
                # What cannot be read cannot be put back, but a change to it is still noticed.
                with contextlib.suppress(PermissionError, FileNotFoundError):
                    _duplicate(source(path), self._copy_of(path), found[1])
                self._copied[path] = found
        return manifest

    def altered(self, manifest: Manifest) -> list[str]:
        return [
            path for path, was in manifest.items() if (now := signature(path)) != was and self._differs(path, was, now)
        ]

    def _differs(self, path: str, was: Signature | None, now: Signature | None) -> bool:
        copy = self._copy_of(path)
        if not was or not now or was[:2] != now[:2] or was[1] > LARGEST_COPY or not os.path.lexists(copy):
            return True
        if stat.S_ISLNK(was[0]):
            return os.readlink(path) != os.readlink(copy)
        filecmp.clear_cache()
        return not filecmp.cmp(path, copy, shallow=False)

    def put_back(self, path: str, was: Signature | None) -> None:
        target, copy = Path(path), self._copy_of(path)
        if was and not os.path.lexists(copy):
            return
        if target.is_dir() and not target.is_symlink():
            target.rename(target.with_name(f"{target.name}.set-aside-{os.urandom(2).hex()}"))
        if not was:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                target.unlink()
            return
        for parent in target.parents:
            if parent.is_file():
                parent.rename(parent.with_name(f"{parent.name}.set-aside-{os.urandom(2).hex()}"))
        target.parent.mkdir(parents=True, exist_ok=True)
        # Half a file, left by a kill or a full disk, would later be taken for a person's edit.
        draft = target.with_name(f".{copy.name}{DRAFT_SUFFIX}")
        try:
            draft.unlink(missing_ok=True)
            _duplicate(str(copy), draft, was[1])
            if not draft.is_symlink():
                draft.chmod(stat.S_IMODE(was[0]))
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def _copy_of(self, path: str) -> Path:
        return self._folder / hashlib.sha256(os.fsencode(path)).hexdigest()[:24]


def _duplicate(source: str, target: Path, size: int) -> None:
    if size <= LARGEST_COPY:
        shutil.copyfile(source, target, follow_symlinks=False)
    else:
        with contextlib.suppress(OSError):
            os.link(source, target)

"""Telling whether a file on disk is a given git blob, whatever git would do to its line ends."""

import hashlib
import os
import re
import stat
from pathlib import Path

from epcv.workspace.git.commands import Git

_LARGEST_READ = 16 * 2**20
_SHA_1_DIGITS = 40


def is_blob(git: Git, path: str, blob: str) -> bool:
    """Whether the file or link is this blob: byte for byte, or once git's filters have been applied."""
    file = git.root / path
    if has_bytes_of(file, blob):
        return True
    if file.is_symlink() or not file.is_file():
        return False
    return git.attempt("hash-object", "--", path) == blob


def has_bytes_of(file: Path, blob: str) -> bool:
    """Whether the file or link is this blob, byte for byte."""
    data = _content(file)
    return data is not None and _blob_id(data, like=blob) == blob


def is_unedited(git: Git, path: str, blob: str, index: dict[str, str]) -> bool:
    """Whether git reports a file as modified only because it would now convert its line ends.

    That happens where a file was committed or checked out before the repository's settings changed. `index` is the
    environment that names the index, which has the size of the file as it was checked out.
    """
    data = _content(git.root / path)
    if data is None:
        return False
    if _blob_id(data, like=blob) == blob:
        return True
    if _blob_id(data.replace(b"\r\n", b"\n"), like=blob) != blob:
        return False
    # Somebody who converts a file on purpose changes its size.
    size = re.search(r"\n +size: (\d+)", git("ls-files", "--debug", "--", path, env=index))
    return size is not None and int(size[1]) == len(data)


def _content(file: Path) -> bytes | None:
    """Return a file's bytes or a link's target. None for anything else, and for a file too large to read whole."""
    try:
        status = file.lstat()
        if stat.S_ISLNK(status.st_mode):
            return os.fsencode(os.readlink(file))
        if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_READ:
            return file.read_bytes()
    except OSError:
        return None
    return None


def _blob_id(data: bytes, *, like: str) -> str:
    """Return the id that git would give these bytes, by the hash function that made the id `like`."""
    algorithm = "sha1" if len(like) == _SHA_1_DIGITS else "sha256"
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()

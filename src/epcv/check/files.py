"""Copying a checkout's files, with all that is installed or built in it, so that its checks can run in the copy."""

import contextlib
import os
import shutil
import stat
from collections.abc import Callable
from pathlib import Path

from epcv.check.relocation import Relocation
from epcv.workspace.git.commands import Git

_LARGEST_COPIED = 2**30
_LARGEST_SCRIPT = 2**20
_INSTALLED_FOLDERS = ("node_modules", "site-packages")
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
# Tools write these in place, and they sit among the installed packages.
_CACHES_IN_NODE_MODULES = (".cache", ".vite", ".vite-temp", ".vitest", ".tmp")


def copy_files(git: Git, relocation: Relocation, raise_if_interrupted: Callable[[], None]) -> None:
    """Copy every file of the checkout, tracked or not, apart from caches and git's own."""
    copier = _Copier(relocation, set(git.checkouts()), raise_if_interrupted)
    relocation.copy.mkdir(parents=True)
    for path in dict.fromkeys(git.paths("ls-files", "-z", "--cached")):
        copier.copy_tracked(path)
    for path in git.paths("ls-files", "-z", "--others", "--directory"):
        copier.copy_untracked(path.rstrip("/"))
    _link_neighbours(relocation)


def _link_neighbours(relocation: Relocation) -> None:
    """Link to the folders beside the checkout, which a dependency such as `../shared` leads to."""
    with contextlib.suppress(PermissionError):
        for neighbour in relocation.checkout.parent.iterdir():
            if neighbour != relocation.checkout and not neighbour.name.startswith(".") and os.path.isdir(neighbour):
                (relocation.copy.parent / neighbour.name).symlink_to(neighbour)


class _Copier:
    """Copies paths of a checkout. Installed packages and huge files are hard-linked instead, which is far quicker."""

    def __init__(self, relocation: Relocation, worktrees: set[Path], raise_if_interrupted: Callable[[], None]) -> None:
        self._relocation = relocation
        self._worktrees = worktrees
        self._raise_if_interrupted = raise_if_interrupted

    def copy_tracked(self, path: str) -> None:
        source = self._relocation.checkout / path
        # The file may be deleted, or its folder replaced by a link.
        if not os.path.lexists(source) or source.parent.resolve() != source.parent:
            return
        target = self._relocation.copy / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink() or source.is_file():
            shutil.copy2(source, target, follow_symlinks=False)
        else:
            # A submodule, or a folder where a file was.
            self._copy(source, target, installed=False)

    def copy_untracked(self, path: str) -> None:
        source = self._relocation.checkout / path
        target = self._relocation.copy / path
        if not os.path.lexists(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            self._copy(source, target, installed=False)

    def _copy(self, source: Path, target: Path, *, installed: bool) -> None:
        # Another program may remove a file meanwhile, and a container may have left one that only root can read.
        with contextlib.suppress(FileNotFoundError, PermissionError):
            status = source.lstat()
            if stat.S_ISDIR(status.st_mode):
                self._copy_folder(source, target, installed=installed)
            elif stat.S_ISLNK(status.st_mode):
                target.symlink_to(self._relocation.to_copy(os.readlink(source)))
            elif not stat.S_ISREG(status.st_mode):
                # A named pipe or a socket, such as a secret manager's .env.
                target.symlink_to(source)
            elif installed:
                self._copy_installed(source, target, status.st_size)
            elif status.st_size > _LARGEST_COPIED:
                _link_or_copy(source, target)
            else:
                shutil.copy2(source, target)

    def _copy_folder(self, source: Path, target: Path, *, installed: bool) -> None:
        self._raise_if_interrupted()
        names = os.listdir(source)
        is_environment = any(marker in names for marker in _ENVIRONMENT_MARKERS)
        if source.name == "node_modules":
            names = [name for name in names if name not in _CACHES_IN_NODE_MODULES]
        if is_environment or source.name in _INSTALLED_FOLDERS:
            installed = True
        if not installed and (source in self._worktrees or _is_cache(source, names)):
            return
        target.mkdir()
        for name in names:
            if name != ".git":
                self._copy(source / name, target / name, installed=installed)

    def _copy_installed(self, source: Path, target: Path, size: int) -> None:
        """Link to an installed file, unless it names the checkout's folder. Then its copy names the copy's."""
        if size <= _LARGEST_SCRIPT and _may_name_the_checkout(source):
            content = source.read_bytes()
            if b"\0" not in content:
                target.write_bytes(os.fsencode(self._relocation.to_copy(os.fsdecode(content))))
                shutil.copystat(source, target)
                return
        _link_or_copy(source, target)


def _is_cache(folder: Path, names: list[str]) -> bool:
    """Whether a folder is a cache, such as Cargo's `target`. That of mypy is kept: it is small, and saves much time."""
    return folder.name == "__pycache__" or ("CACHEDIR.TAG" in names and folder.name != ".mypy_cache")


def _may_name_the_checkout(file: Path) -> bool:
    """Whether it is an installed command, a part of an editable install, or a package manager's own record."""
    if file.parent.name in ("bin", ".bin", "site-packages"):
        return True
    return file.parent.name == "node_modules" or file.name in ("direct_url.json", "pyvenv.cfg")


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        # The copy is on another file system.
        shutil.copy2(source, target)

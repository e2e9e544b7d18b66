"""Running a child under bubblewrap."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from epcv.errors import ConfigError
from epcv.workspace.process.environment import child_environment

_TMP = Path("/tmp")
_PATH_IN_TMP = re.compile(r"(?<![\w./-])/tmp/[^\s\"':;|&<>()]+")
_OTHERWISE = "or set `sandbox = false` in epcv.toml"
# The network stays shared: agents call their model, and checks call the server that `serve` started.
_ISOLATION = ("--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--die-with-parent")
_SYSTEM = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp")
# The options of bubblewrap that mount a path in each way.
_READ_ONLY = "--ro-bind"
_WRITABLE = "--bind"
_HIDDEN = "--tmpfs"
# These tools refuse to work with a cache that they cannot write.
_CACHES = {"GOCACHE": ".go", "UV_CACHE_DIR": ".uv", "npm_config_cache": ".npm"}


@dataclass(frozen=True)
class Access:
    """What a sandboxed child may write."""

    workspace: Path
    read_only: bool = False
    writable: tuple[Path, ...] = ()
    """Beside the workspace: an agent's own settings."""


def require_sandbox() -> None:
    """Raise ConfigError unless bubblewrap works here."""
    failure = _try_sandbox()
    if failure:
        raise ConfigError(
            f"bubblewrap cannot make a sandbox here: {failure}\n"
            f"It needs user namespaces, which containers and AppArmor often withhold. Allow them, {_OTHERWISE}."
        )


def sandboxed(argv: Sequence[str], cwd: Path, access: Access) -> list[str]:
    """Return the command that runs `argv` under bubblewrap."""
    mounts = _mounts(argv, access)
    options = [*_ISOLATION, *_SYSTEM]
    # A later mount covers an earlier one, so parents go first.
    for path in sorted(mounts, key=lambda path: len(path.parts)):
        if mounts[path] == _HIDDEN:
            options += [_HIDDEN, str(path)]
        else:
            options += [mounts[path], str(path), str(path)]
    for path, kind in mounts.items():
        if kind == _HIDDEN:
            options += ["--remount-ro", str(path)]
    for name, value in {"TMPDIR": str(_TMP), **caches_in(_TMP)}.items():
        options += ["--setenv", name, value]
    return [_bubblewrap(), *options, "--chdir", str(cwd.resolve()), "--", *argv]


def caches_in(folder: Path) -> dict[str, str]:
    """Return the environment variables that move the caches of build tools into a writable folder."""
    return {variable: str(folder / name) for variable, name in _CACHES.items()}


def _mounts(argv: Sequence[str], access: Access) -> dict[Path, str]:
    """Return how each path is mounted. Everything else is read-only, and /tmp is empty."""
    workspace = access.workspace.resolve()
    git_paths = list(_git_paths(workspace))
    mounts = dict.fromkeys(_needed_from_tmp(argv, [workspace, *git_paths]), _READ_ONLY)
    mounts |= {path.resolve(): _WRITABLE for path in access.writable if path.exists()}
    mounts[workspace] = _READ_ONLY if access.read_only else _WRITABLE
    mounts |= dict.fromkeys(git_paths, _READ_ONLY)
    mounts |= dict.fromkeys(_credential_folders() - {workspace, _TMP}, _HIDDEN)
    return mounts


def _try_sandbox() -> str | None:
    """Run nothing in a sandbox. Return why that failed, if it did."""
    try:
        trial = subprocess.run(
            [_bubblewrap(), *_ISOLATION, *_SYSTEM, "/bin/sh", "-c", ":"],
            cwd="/",
            env=child_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            timeout=30,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if trial.returncode == 0:
        return None
    return trial.stdout.decode(errors="replace").strip() or "it gave no reason"


def _bubblewrap() -> str:
    if sys.platform != "linux":
        raise ConfigError(f"The sandbox needs bubblewrap, which runs only on Linux. Run epcv there, {_OTHERWISE}.")
    program = shutil.which("bwrap")
    if not program:
        raise ConfigError(f"The sandbox needs bubblewrap. Install it (`sudo apt install bubblewrap`), {_OTHERWISE}.")
    return program


def _git_paths(workspace: Path) -> Iterator[Path]:
    """Yield `.git`, and for a linked worktree the folders that it leads to."""
    link = workspace / ".git"
    if link.exists():
        yield link.resolve()
    with contextlib.suppress(OSError):
        own = (workspace / os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip()).resolve(strict=True)
        yield own
        yield (own / os.fsdecode((own / "commondir").read_bytes()).strip()).resolve(strict=True)


def _credential_folders() -> set[Path]:
    """Return the folders that hold the server's password, with which a child could answer its own gates."""
    folders = [platformdirs.user_data_path("epcv"), Path.home() / ".prefect"]
    for name in ("EPCV_HOME", "PREFECT_HOME"):
        if os.environ.get(name):
            folders.append(Path(os.environ[name]).expanduser())
    return {folder.resolve() for folder in folders if os.path.isdir(folder)}


def _needed_from_tmp(argv: Sequence[str], known: list[Path]) -> set[Path]:
    """Return the entries of the real /tmp that hold a `known` path, the home folder, or what the command names."""
    words = [*argv, *os.get_exec_path(), shutil.which(argv[0]) or "", *_PATH_IN_TMP.findall(" ".join(argv))]
    paths = [*known, Path.home()]
    paths += [Path(word) for word in words if os.path.isabs(word) and os.path.exists(word)]
    paths += [path.resolve() for path in paths]
    entries = set()
    for path in paths:
        if _TMP in path.parents and ".." not in path.parts:
            entries.add(_TMP / path.relative_to(_TMP).parts[0])
    return {entry for entry in entries if entry.exists()}

"""Running a child under bubblewrap."""

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from epcv.errors import ConfigError

_TMP = Path("/tmp")
_PATH_IN_TMP = re.compile(r"(?<![\w./-])/tmp/[^\s\"':;|&<>()]+")
_OTHERWISE = "or set `sandbox = false` in epcv.toml"
# The network stays shared: agents call their model, and checks call the server that `serve` started.
_ISOLATION = ("--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--die-with-parent")
_SYSTEM = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp")
# These tools refuse to work with a cache that they cannot write.
_PRIVATE_FOLDERS = {
    "TMPDIR": "/tmp",
    "GOCACHE": "/tmp/.go",
    "UV_CACHE_DIR": "/tmp/.uv",
    "npm_config_cache": "/tmp/.npm",
}


@dataclass(frozen=True)
class Access:
    """What a sandboxed child may write."""

    workspace: Path
    read_only: bool = False
    writable: tuple[Path, ...] = ()
    """Beside the workspace: an agent's own settings."""


def require_sandbox() -> None:
    """Raise ConfigError unless bubblewrap works here."""
    from epcv.workspace.process.runner import Runner

    trial = Runner().run([_bubblewrap(), *_ISOLATION, *_SYSTEM, "/bin/sh", "-c", ":"], cwd=Path("/"), timeout=30)
    if not trial.ok:
        raise ConfigError(
            f"bubblewrap cannot make a sandbox here: {trial.stdout.strip() or 'it gave no reason'}\n"
            f"It needs user namespaces, which containers and AppArmor often withhold. Allow them, {_OTHERWISE}."
        )


def sandboxed(argv: Sequence[str], cwd: Path, access: Access) -> list[str]:
    workspace = access.workspace.resolve()
    git = list(_git_paths(workspace))
    modes = dict.fromkeys(_needed_from_tmp(argv, [workspace, *git]), "--ro-bind")
    modes |= {path.resolve(): "--bind" for path in access.writable if path.exists()}
    modes[workspace] = "--ro-bind" if access.read_only else "--bind"
    modes |= dict.fromkeys(git, "--ro-bind")
    hidden = [folder for folder in _credential_folders() if folder not in (workspace, _TMP)]
    modes |= dict.fromkeys(hidden, "--tmpfs")

    options = [*_ISOLATION, *_SYSTEM]
    # A later mount covers an earlier one, so parents go first.
    for path in sorted(modes, key=lambda path: len(path.parts)):
        options += ["--tmpfs", str(path)] if path in hidden else [modes[path], str(path), str(path)]
    for folder in hidden:
        options += ["--remount-ro", str(folder)]
    for name, value in _PRIVATE_FOLDERS.items():
        options += ["--setenv", name, value]
    return [_bubblewrap(), *options, "--chdir", str(cwd.resolve()), "--", *argv]


def _bubblewrap() -> str:
    if sys.platform != "linux":
        raise ConfigError(f"The sandbox needs bubblewrap, which runs only on Linux. Run epcv there, {_OTHERWISE}.")
    if not (program := shutil.which("bwrap")):
        raise ConfigError(f"The sandbox needs bubblewrap. Install it (`sudo apt install bubblewrap`), {_OTHERWISE}.")
    return program


def _git_paths(workspace: Path) -> Iterator[Path]:
    """`.git`, and for a linked worktree the folders that it leads to."""
    if (link := workspace / ".git").exists():
        yield link.resolve()
    with contextlib.suppress(OSError):
        own = (workspace / os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip()).resolve(strict=True)
        yield own
        yield (own / os.fsdecode((own / "commondir").read_bytes()).strip()).resolve(strict=True)


def _credential_folders() -> set[Path]:
    named = [Path(value).expanduser() for name in ("EPCV_HOME", "PREFECT_HOME") if (value := os.environ.get(name))]
    usual = [platformdirs.user_data_path("epcv"), Path.home() / ".prefect"]
    return {folder.resolve() for folder in named + usual if os.path.isdir(folder)}


def _needed_from_tmp(argv: Sequence[str], known: list[Path]) -> set[Path]:
    """The entries of the real /tmp that hold the repository, the home folder, a program or a path in the command."""
    words = [*argv, *os.get_exec_path(), shutil.which(argv[0]) or "", *_PATH_IN_TMP.findall(" ".join(argv))]
    paths = [*known, Path.home(), *(Path(word) for word in words if os.path.isabs(word) and os.path.exists(word))]
    inside = [path for named in paths for path in (named, named.resolve()) if _TMP in path.parents]
    return {entry for path in inside if ".." not in path.parts and (entry := Path(*path.parts[:3])).exists()}

"""RALPH Runner's smart skip, for steps whose whole outcome can be seen to exist."""

import json
import os
import re
import shlex
from pathlib import Path

from epcv.change.plan import Task
from epcv.files import read_text

_SHELL_SYNTAX = re.compile(r"[;&|<>$`(){}\[\]*?~#!\\\n]")
_DEPENDENCY_KEYS = ("dependencies", "devDependencies")


def already_complete(task: Task, root: Path) -> bool:
    """Return whether all that the step would make is already in the working tree at `root`."""
    try:
        if task.action == "create_file":
            return all(_has_content(root / path) for path in task.files)
        if task.action == "terminal":
            return all(_has_run(command, root) for command in task.command.split("&&"))
    except (OSError, ValueError):
        return False
    return False


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _has_run(command: str, root: Path) -> bool:
    """Return whether `command` is one of the few whose outcome can be seen, and that outcome exists."""
    if _SHELL_SYNTAX.search(command):
        return False
    match shlex.split(command):
        case ["mkdir", *arguments]:
            return _folders_exist(arguments, root)
        case ["git", "init"] | ["git", "init", "."]:
            return (root / ".git").exists()
        case ["npm", "install" | "i" | "ci"]:
            return _packages_installed(root)
    return False


def _folders_exist(arguments: list[str], root: Path) -> bool:
    """Return whether the arguments of `mkdir` name only folders that exist, with no option but `-p`."""
    folders = [argument for argument in arguments if argument not in ("-p", "--parents")]
    if not folders or any(not name or name.startswith("-") for name in folders):
        return False
    return all(os.path.isdir(root / name) for name in folders)


def _packages_installed(root: Path) -> bool:
    """Return whether what package.json lists is installed. An earlier step may have changed it since the install."""
    if not (root / "node_modules").is_dir() or not (root / "package-lock.json").is_file():
        return False
    wanted = _dependencies(_json_object(root / "package.json"))
    locked = _json_object(root / "package-lock.json").get("packages")
    if isinstance(locked, dict) and wanted != _dependencies(locked.get("")):
        return False
    return all((root / "node_modules" / name).is_dir() for name in wanted)


def _json_object(path: Path) -> dict[str, object]:
    if not path.is_file():
        return {}
    value = json.loads(read_text(path).strip() or "{}")
    return value if isinstance(value, dict) else {}


def _dependencies(package: object) -> dict[str, object]:
    """Return the version of each dependency of a package, by name."""
    if not isinstance(package, dict):
        return {}
    versions = {}
    for key in _DEPENDENCY_KEYS:
        if isinstance(package.get(key), dict):
            versions.update(package[key])
    return versions

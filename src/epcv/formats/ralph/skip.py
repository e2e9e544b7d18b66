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
    try:
        if task.action == "create_file":
            return all((root / path).is_file() and (root / path).stat().st_size > 0 for path in task.files)
        return task.action == "terminal" and all(_has_run(part, root) for part in task.command.split("&&"))
    except (OSError, ValueError):
        return False


def _has_run(command: str, root: Path) -> bool:
    if _SHELL_SYNTAX.search(command):
        return False
    match shlex.split(command):
        case ["mkdir", *arguments]:
            folders = [argument for argument in arguments if argument not in ("-p", "--parents")]
            return bool(folders) and all(name[:1] not in "-" and os.path.isdir(root / name) for name in folders)
        case ["git", "init"] | ["git", "init", "."]:
            return (root / ".git").exists()
        case ["npm", "install" | "i" | "ci"]:
            return _packages_installed(root)
    return False


def _packages_installed(root: Path) -> bool:
    """An earlier step may have changed package.json since the last install."""
    if not (root / "node_modules").is_dir() or not (root / "package-lock.json").is_file():
        return False
    wanted = _dependencies(_json(root / "package.json"))
    packages = _json(root / "package-lock.json").get("packages")
    if isinstance(packages, dict) and wanted != _dependencies(packages.get("")):
        return False
    return all((root / "node_modules" / name).is_dir() for name in wanted)


def _json(path: Path) -> dict[str, object]:
    value = json.loads(read_text(path).strip() or "{}") if path.is_file() else {}
    return value if isinstance(value, dict) else {}


def _dependencies(package: object) -> dict[str, object]:
    groups = [package.get(key) for key in _DEPENDENCY_KEYS] if isinstance(package, dict) else []
    return {name: version for group in groups if isinstance(group, dict) for name, version in group.items()}

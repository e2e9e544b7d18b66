"""The hooks of pre-commit. Many fix what they find, so they are read as commands that only report it."""

from typing import Any

from epcv.project.runners.base import Runner, Task
from epcv.project.survey import Folder, items, string, strings, table
from epcv.project.tools import REWRITES

_FILE = ".pre-commit-config.yaml"
_COMMANDS = {
    "ruff": "ruff check .",
    "ruff-check": "ruff check .",
    "ruff-format": "ruff format --check .",
    "black": "black --check .",
    "isort": "isort --check .",
    "flake8": "flake8",
}


def _tasks(folder: Folder) -> dict[str, str]:
    return {"lint": "pre-commit run --all-files"} if folder.has(_FILE) else {}


def _resolve(folder: Folder, words: list[str]) -> Task | None:
    if "run" not in words:
        return None
    settings = table(folder.data(_FILE))
    hooks = [table(hook) for repo in items(settings.get("repos")) for hook in items(table(repo).get("hooks"))]
    scripts = [(folder, _command(settings | hook)) for hook in hooks]
    return Task("", folder.name_of(_FILE), scripts, flaw=REWRITES)


def _command(hook: dict[str, Any]) -> str:
    """Return the command that checks the same files in the same way as a hook, or "" if that is not known."""
    if string(hook, "pass_filenames") == "false":
        return " ".join([string(hook, "entry"), *strings(hook.get("args"))])
    has_own_settings = any("fix" not in argument for argument in strings(hook.get("args")))
    if has_own_settings or {"files", "exclude"} & hook.keys():
        return ""
    return _COMMANDS.get(string(hook, "id"), "")


PRE_COMMIT = Runner(("pre-commit", "pre_commit", "prek"), _tasks, _resolve)

"""The files that let VS Code and OpenCode call epcv."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from epcv.errors import Refused
from epcv.files import write_atomically
from epcv.formats.markup import jsonc

Editor = Literal["vscode", "opencode"]
TASKS_FILE = ".vscode/tasks.json"

_TEMPLATES = Path(__file__).with_name("templates")
_FOLDERS: dict[Editor, str] = {"vscode": ".github", "opencode": ".opencode"}
_INPUTS = {
    "epcvRequest": "What should change? Words, a file, a ticket, or a change to continue",
    "epcvPlan": "An approved change, or a plan file",
    "epcvChange": "The change's name or key",
    "epcvTask": "The task's id, such as 01",
}
_TASKS = {
    "start": ("Take a request through both gates to commits", "run", "epcvRequest"),
    "plan": ("Explore and plan, ending at approval", "plan", "epcvRequest"),
    "batch": ("Run an approved plan unattended", "batch", "epcvPlan"),
    "stop": ("Stop the run; starting it again continues", "stop"),
    "status": ("List the changes", "status"),
    "reset": ("Give a failed task fresh rounds", "reset", "epcvChange", "epcvTask"),
}


def install(editor: Editor, root: Path) -> Iterator[str]:
    """Write the editor's files, and yield a line on what became of each."""
    try:
        if editor == "vscode":
            yield _add_tasks(root)
        rules = (_TEMPLATES / "rules.md").read_text(encoding="utf-8").strip()
        for template in sorted((_TEMPLATES / editor).rglob("*.md")):
            name = f"{_FOLDERS[editor]}/{template.relative_to(_TEMPLATES / editor)}"
            text = template.read_text(encoding="utf-8").replace("{{rules}}", rules)
            yield _add_file(root, name, text.encode())
    except OSError as error:
        raise Refused(f"The editor's files cannot be written in {root}: {error}") from error


def _add_file(root: Path, name: str, content: bytes) -> str:
    """Write a file unless the user has one of that name, and return a line that says which."""
    names = [name]
    if name.startswith(".opencode/"):
        # OpenCode reads command/ and agent/ as well, and a file of ours would hide the user's there.
        names.append(name.replace("s/", "/", 1))
    for taken in names:
        if (root / taken).exists() or (root / taken).is_symlink():
            with contextlib.suppress(OSError):
                if (root / taken).read_bytes() == content:
                    return f"{taken} is up to date."
            return f"Left your {taken} as it is. For epcv's, move it away and run this again."
    write_atomically(root / name, content)
    return f"Wrote {name}"


def _add_tasks(root: Path) -> str:
    """Add the tasks and inputs that VS Code's tasks file lacks, and return a line that says so."""
    path = root / TASKS_FILE
    try:
        text = path.read_bytes().decode() if path.exists() else ""
        if not text.strip():
            text = '{\n  "version": "2.0.0",\n  "tasks": [],\n  "inputs": []\n}\n'
        saved = jsonc.loads(text)
        if saved.get("version", "2.0.0") != "2.0.0":
            raise ValueError("its version is not 2.0.0")
        labels = {task.get("label") for task in _listed(saved, "tasks")}
        ids = {item.get("id") for item in _listed(saved, "inputs")}
    except (ValueError, AttributeError, TypeError) as error:
        reason = str(error)
        raise Refused(f"{path} is not a tasks file that epcv can add to ({reason}). Fix it and try again.") from error
    own_tasks = [_task(name, *fields) for name, fields in _TASKS.items()]
    tasks = [task for task in own_tasks if task["label"] not in labels]
    inputs = [{"id": key, "type": "promptString", "description": ask} for key, ask in _INPUTS.items() if key not in ids]
    if not tasks and not inputs:
        return f"{TASKS_FILE} has epcv's tasks."
    write_atomically(path, jsonc.extend(jsonc.extend(text, "inputs", inputs), "tasks", tasks).encode())
    return f"Added {len(tasks)} tasks to {TASKS_FILE}"


def _listed(saved: dict[str, Any], key: str) -> list[Any]:
    items = saved.get(key, [])
    if not isinstance(items, list):
        raise ValueError(f"`{key}` is not a list")
    return items


def _task(name: str, detail: str, command: str, *inputs: str) -> dict[str, Any]:
    """Return a VS Code task. Its type is `process`, so no shell sees what is typed."""
    arguments = [command]
    if inputs:
        # `--` keeps what is typed from being read as an option.
        arguments.append("--")
        arguments += [f"${{input:{key}}}" for key in inputs]
    return {
        "label": f"epcv: {name}",
        "detail": detail,
        "type": "process",
        "command": "epcv",
        "args": arguments,
        "presentation": {"panel": "dedicated", "focus": True},
        "problemMatcher": [],
    }

"""One small plan in each format, and the ways in which people save files."""

import json

from epcv.change.state import State


def write(folder, files, save=str.encode):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(save(text))
    return folder / next(iter(files))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def state(**fields):
    return State(
        change="K-1-till", key="K-1", folder="change", plan="prd.json", started="2030-01-02T03:04:05Z", **fields
    )


def task_file(number, needs="None", more=""):
    return f"# Task {number}: Café {number}\n\n**Depends on**: {needs}\n\n## Acceptance Criteria\n\n- [ ] works\n{more}"


def ralph_plan(*steps):
    return f"# Plan: Till\n\nUse cents.\n\n```json\n{json.dumps({'steps': steps}, indent=2)}\n```\n"


def step(number, **keys):
    return {"id": number, "phase": "Build", "action": "copilot_task", "description": f"Café {number}"} | keys


def prd(*stories, **keys):
    return json.dumps(keys | {"userStories": stories}, indent=2, ensure_ascii=False) + "\n"


def story(name, **keys):
    return {"id": name, "title": f"Café {name}"} | keys


def _mixed(text):
    lines = text.split("\n")
    return (
        "".join(line + ("\r\n" if number % 2 else "\n") for number, line in enumerate(lines[:-1])) + lines[-1]
    ).encode()


SAVES = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "mixed": _mixed,
    "no-last-newline": lambda text: text.rstrip("\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-le-bare": lambda text: text.encode("utf-16-le"),
    "utf-16-be-bare": lambda text: text.encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252", "ignore"),
}


def craftsman_files(done, noise):
    rows = "".join(
        f"|  {number:02}  | Café {noise} |  {'✅ Completed' if is_done else '⬜ Not Started'}  | ✅ seen |\n"
        for number, is_done in enumerate(done, 1)
    )
    progress = f"# Café\n\n| Task | Title | Status | Notes |\n|--|--|--|--|\n{rows}\n- ⬜ Not Started {noise}\n"
    return {"PROGRESS.md": progress} | {f"03-tasks-{n:02}-x.md": task_file(n) for n in range(1, len(done) + 1)}


def craftsman_json_files(done, noise):
    tasks = [
        {
            "id": f"{number:02}",
            "title": f"Café {noise}",
            "status": "completed" if is_done else "not_started",
            "log": {"status": "x"},
        }
        for number, is_done in enumerate(done, 1)
    ]
    return {"progress.json": "// Café\n" + json.dumps({"tasks": tasks}, indent=3, ensure_ascii=False) + "\n"}


def ralph_files(done, noise):
    cells = {True: "`done` | 2030-01-02 03:04:05", False: "`pending` | "}
    rows = "".join(f"| {number} | Café | {noise} | {cells[is_done]} |  |\n" for number, is_done in enumerate(done, 1))
    head = "# Café\n\n| Step | Phase | Action | Status | Timestamp | Notes |\n|-|-|-|-|-|-|\n"
    return {"PLAN.md": ralph_plan(*(step(number + 1) for number in range(len(done)))), "STATUS.md": head + rows}


def prd_files(done, noise):
    criteria = [{"text": f"Café {noise}", "passes": False}]
    return {"prd.json": prd(*(story(f"US-{n}", acceptanceCriteria=criteria, passes=d) for n, d in enumerate(done, 1)))}


def speckit_files(done, noise):
    rows = "".join(f"- [{'x' if d else ' '}] T{n:03} Café {noise}\n  - part\n" for n, d in enumerate(done, 1))
    return {"tasks.md": f"# Tasks: Café\n\n## Phase 1: Till\n\n{rows}\n```\n- [ ] T001 Café\n```\n"}


def ralphex_files(done, noise):
    tasks = "".join(
        f"### Task {n}: Café {noise}\n" + f"- [{'x' if d else ' '}] do {noise}\n" * 2 for n, d in enumerate(done, 1)
    )
    return {"till.md": f"# Café\n\n{tasks}\n## Later\n- [ ] ship\n"}


def kiro_files(done, noise):
    rows = "".join(f"  - [{'x' if d else ' '}] 1.{n} Café {noise}\n    - part\n" for n, d in enumerate(done, 1))
    return {"tasks.md": f"# Implementation Plan\n\n- [{'x' if all(done) else ' '}] 1. The till\n{rows}"}


def todo_files(done, noise):
    return {"TODO.md": "# To do\n\n" + "".join(f"- [{'x' if d else ' '}] Café {noise}\n" for d in done)}


def task_master_files(done, noise):
    tasks = [
        {"id": number, "title": f"Café {noise}", "status": "done" if is_done else "pending", "subtasks": []}
        for number, is_done in enumerate(done, 1)
    ]
    return {"tasks.json": json.dumps({"master": {"tasks": tasks}}, indent=2, ensure_ascii=False) + "\n"}


BUILDERS = (
    *(craftsman_files, craftsman_json_files, ralph_files, prd_files, speckit_files),
    *(ralphex_files, kiro_files, todo_files, task_master_files),
)

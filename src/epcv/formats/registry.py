"""The plan formats, and which of them a path is in."""

import os
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from epcv.change.plan import Plan, PlanStatus
from epcv.errors import PlanError
from epcv.formats.base import Format, Mark
from epcv.formats.craftsman.folder import has_task_files
from epcv.formats.craftsman.tracker import COPY_NOTICE, PROGRESS_FILE, is_copy
from epcv.formats.source import find, load, names_in, pick, prose_hint

FORMATS = {
    "craftsman": "epcv.formats.craftsman.format:Craftsman",
    "ralph": "epcv.formats.ralph.format:Ralph",
    "task-master": "epcv.formats.task_master:TaskMaster",
    "prd": "epcv.formats.prd.format:Prd",
    "spec-kit": "epcv.formats.checklist.format:SpecKit",
    "ralphex": "epcv.formats.ralphex.format:Ralphex",
    "checklist": "epcv.formats.checklist.format:Checklist",
}
"""The first that detects a path reads it. Each is imported when it is reached, so that `epcv status` starts fast."""

_USUAL_NAMES = ("PLAN.md", "prd.json", "tasks.md", "tasks.json")
_PLAN_OF_STATUS_FILE = {"status.md": "PLAN.md", "progress.txt": "prd.json"}
_CRAFTSMAN_NAME = re.compile(r"\d\d[-._].*|progress\.(?:md|json)", re.IGNORECASE)


class _Found(NamedTuple):
    """A plan's format, and the file or folder that names the plan."""

    format: Format
    path: Path


def read_plan(path: Path) -> Plan:
    """Read the plan that a folder, or any of the plan's files, names.

    Cycles and unknown dependencies are not refused here, because such a plan can still be listed.
    """
    path = Path(os.path.realpath(path))
    if not os.path.exists(path):
        raise PlanError(f"There is no plan at {path}: no such file or folder.")
    found = _locate(path)
    if not found:
        raise PlanError(_why_no_plan(path))
    return found.format.read(found.path)


def has_plan(folder: Path) -> bool:
    """Return whether there is a plan here. One with a fault counts too, and `read_plan` names the fault."""
    try:
        return folder.exists() and _locate(folder) is not None
    except PlanError:
        return True


def mark_plan(plan: Plan, marks: Mapping[str, Mark]) -> dict[str, PlanStatus]:
    """Write these statuses, and return how each task now reads. A task that has left the plan is left out."""
    known = {task.id for task in plan.tasks}
    marks = {task_id: mark for task_id, mark in marks.items() if task_id in known}
    if not marks:
        return {}
    return _format(plan.format).mark(plan.path, marks)


def import_formats() -> None:
    """Import every format now, and not when it is first reached."""
    for name in FORMATS:
        _format(name)


@cache
def _format(name: str) -> Format:
    found: Format = resolve_name(FORMATS[name])()
    return found


def _detect(path: Path) -> _Found | None:
    for name in FORMATS:
        if _format(name).detect(path):
            return _Found(_format(name), path)
    return None


def _locate(path: Path) -> _Found | None:
    if path.is_dir():
        return _locate_in_folder(path)
    # A Craftsman folder's own 02-plan.md can look like a plan in another format.
    if _CRAFTSMAN_NAME.fullmatch(path.name) and (folder := _detect(path.parent)):
        return folder
    found = _detect(path)
    if found and found.format.name != "checklist":
        return found
    return _plan_with_status_file(path) or found or _detect(path.parent)


def _plan_with_status_file(file: Path) -> _Found | None:
    """Return the plan whose statuses are in this file, if there is one."""
    plan_name = _PLAN_OF_STATUS_FILE.get(file.name.lower())
    if plan_name and (plan_file := find(file.parent, plan_name)):
        return _detect(plan_file)
    return None


def _locate_in_folder(folder: Path) -> _Found | None:
    if has_task_files(folder):
        return _detect(folder)
    names = names_in(folder)
    plans = []
    for name in _USUAL_NAMES:
        file = pick(folder, names, name)
        if file and (found := _detect(file)):
            plans.append(found)
    # A file that merely has boxes gives way to any other plan.
    plans = [plan for plan in plans if plan.format.name != "checklist"] or plans
    # Beside spec-kit's tasks.md, plan.md is the design.
    if any(plan.format.name == "spec-kit" for plan in plans):
        plans = [plan for plan in plans if plan.path.name != "plan.md"]
    if len(plans) > 1:
        listed = ", ".join(plan.path.name for plan in plans)
        raise PlanError(f"{folder} holds several plans: {listed}. Name the one to use.")
    if plans:
        return plans[0]
    return _detect(folder)


def _why_no_plan(path: Path) -> str:
    progress = find(path, PROGRESS_FILE) if path.is_dir() else path
    if progress and is_copy(load(progress)):
        source = load(progress).text.partition(COPY_NOTICE)[2].partition(". -->")[0].strip()
        return f"{progress} only shows the progress of {source}. Name that plan instead."
    if path.is_file() and not load(path).text.strip():
        return f"{path} is empty, so it holds no plan."
    tried = "".join(f"\n- {_format(name).description}" for name in FORMATS)
    message = f"{path} holds no plan that epcv can read. It looked for:{tried}"
    if path.is_file():
        return f"{message}\n{prose_hint(path)}"
    return message

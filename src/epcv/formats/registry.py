"""The plan formats, and which of them a path is in."""

import os
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from pkgutil import resolve_name

from epcv.change.plan import Plan, PlanStatus
from epcv.errors import PlanError
from epcv.formats.base import Format, Mark
from epcv.formats.craftsman.folder import has_task_files
from epcv.formats.craftsman.tracker import COPY_NOTICE, PROGRESS_FILE, is_copy
from epcv.formats.source import find, load, names_in, pick

FORMATS = {
    "craftsman": "epcv.formats.craftsman.format:Craftsman",
    "ralph": "epcv.formats.ralph.format:Ralph",
    "prd": "epcv.formats.prd.format:Prd",
    "spec-kit": "epcv.formats.checklist.speckit:SpecKit",
    "ralphex": "epcv.formats.ralphex.format:Ralphex",
}
"""The first that detects a path reads it. Each is imported when it is reached, so that `epcv status` starts fast."""

_USUAL_NAMES = ("PLAN.md", "prd.json", "tasks.md")
_KEPT_BESIDE = {"status.md": "PLAN.md", "progress.txt": "prd.json"}
_CRAFTSMAN_NAME = re.compile(r"\d\d[-._].*|progress\.(?:md|json)", re.IGNORECASE)


def read_plan(path: Path) -> Plan:
    """Cycles and unknown dependencies are not refused here: such a plan can still be listed."""
    path = Path(os.path.realpath(path))
    if not os.path.exists(path):
        raise PlanError(f"There is no plan at {path}: no such file or folder.")
    if found := _locate(path):
        return found[0].read(found[1])
    progress = find(path, PROGRESS_FILE) if path.is_dir() else path
    if progress and is_copy(document := load(progress)):
        source = document.text.partition(COPY_NOTICE)[2].partition(". -->")[0].strip()
        raise PlanError(f"{progress} only shows the progress of {source}. Name that plan instead.")
    if path.is_file() and not load(path).text.strip():
        raise PlanError(f"{path} is empty, so it holds no plan.")
    tried = "".join(f"\n- {known.description}" for known in map(_format, FORMATS))
    raise PlanError(f"{path} holds no plan that epcv can read. It looked for:{tried}")


def has_plan(folder: Path) -> bool:
    """True for a plan with a fault too: `read_plan` names it."""
    try:
        return folder.exists() and _locate(folder) is not None
    except PlanError:
        return True


def mark_plan(plan: Plan, marks: Mapping[str, Mark]) -> dict[str, PlanStatus]:
    """Returns how each marked task now reads. A task that has left the plan is left out."""
    known = {task.id for task in plan.tasks}
    marks = {task_id: mark for task_id, mark in marks.items() if task_id in known}
    return _format(plan.format).mark(plan.path, marks) if marks else {}


@cache
def _format(name: str) -> Format:
    found: Format = resolve_name(FORMATS[name])()
    return found


def _locate(path: Path) -> tuple[Format, Path] | None:
    if not path.is_dir():
        beside = find(path.parent, _KEPT_BESIDE[path.name.lower()]) if path.name.lower() in _KEPT_BESIDE else None
        # A Craftsman folder's own 02-plan.md can look like a plan in another format.
        order = [path.parent, path] if _CRAFTSMAN_NAME.fullmatch(path.name) else [path, beside, path.parent]
        return next(filter(None, map(_detect, filter(None, order))), None)
    if has_task_files(path):
        return _detect(path)
    names = names_in(path)
    plans = [found for name in _USUAL_NAMES if (file := pick(path, names, name)) and (found := _detect(file))]
    if any(known.name == "spec-kit" for known, _ in plans):
        plans = [found for found in plans if found[1].name != "plan.md"]
    if len(plans) > 1:
        raise PlanError(
            f"{path} holds several plans: {', '.join(file.name for _, file in plans)}. Name the one to use."
        )
    return plans[0] if plans else _detect(path)


def _detect(path: Path) -> tuple[Format, Path] | None:
    return next(((known, path) for known in map(_format, FORMATS) if known.detect(path)), None)

"""PROGRESS.md: written whole where epcv owns it, and kept current where people and other tools write in it too."""

from collections.abc import Callable, Mapping
from pathlib import Path

from epcv.change.plan import Plan, PlanStatus
from epcv.change.state import State
from epcv.files import write_text
from epcv.formats.base import Mark
from epcv.formats.craftsman.folder import read_folder
from epcv.formats.craftsman.rows import add_rows, mark_rows, read_as_marked
from epcv.formats.craftsman.tracker import PROGRESS_FILE, is_copy, parse_tracker
from epcv.formats.progress.content import Progress
from epcv.formats.progress.edits import progress_edits
from epcv.formats.progress.whole import render
from epcv.formats.source import load, parsed


def write_progress(
    folder: Path,
    plan: Plan,
    state: State,
    marks: Mapping[str, Mark] | None = None,
    write_whole: Callable[[Path, str], None] = write_text,
) -> dict[str, PlanStatus]:
    """Bring the folder's PROGRESS.md up to date. Where it holds the plan's statuses, `marks` go in with the same write.

    Return how the tasks that were marked in this way now read. They need no `mark_plan` afterwards.
    """
    progress = Progress(plan, state)
    if plan.format != "craftsman":
        path = folder / PROGRESS_FILE
        if not path.exists() or is_copy(load(path)):
            write_whole(path, render(progress, copy_of=state.plan))
        return {}

    files = read_folder(folder)
    tracker = files.tracker()
    if not tracker:
        json_tracker = files.json_tracker()
        copy_of = json_tracker.document.path.name if json_tracker else ""
        write_whole(files.progress, render(progress, copy_of))
        return {}

    add_rows(tracker, plan)
    tracker = parsed(files.progress, parse_tracker)
    edits = mark_rows(tracker, marks or {})
    edits += progress_edits(tracker, progress)
    tracker.document.save(edits)
    if marks and folder == plan.path and not files.json_tracker():
        return read_as_marked(tracker, marks)
    return {}

"""What a revision changed, as its gate shows it."""

import difflib
from collections.abc import Iterator, Mapping
from pathlib import Path

from epcv.change.plan import Plan
from epcv.change.report import join_blocks
from epcv.change.state import Revision
from epcv.change.store import Store
from epcv.files import read_text
from epcv.run.lookup.status import EXPLORATION_FILE, SPECIFICATION_FILE
from epcv.text import clip, fenced, inline, with_code

_LONGEST_DIFF = 3000
_MOST_PARTS = 30


def parts_of_direction(folder: Path) -> dict[str, str]:
    """Return the texts that the direction gate shows, by name."""
    files = {"The exploration": folder / EXPLORATION_FILE, "The specification": folder / SPECIFICATION_FILE}
    return {name: read_text(file) for name, file in files.items() if file.is_file()}


def parts_of_plan(plan: Plan) -> dict[str, str]:
    """Return the texts that the plan gate approves, by name."""
    parts = {"The design": plan.design, "The shared instructions": plan.context}
    for task in plan.tasks:
        parts[f"Task {task.id}"] = task.text
    return parts


def keep_for_comparison(store: Store, parts: Mapping[str, str]) -> None:
    """Keep the texts that a person has sent back, before a model replaces them."""
    with store.update() as state:
        revision = state.planning.revision if state.planning else None
        # An interview may come between two drafts, and it is the first that the person has read.
        if revision and not revision.earlier:
            revision.earlier = dict(parts)


def describe_revision(revision: Revision | None, parts: Mapping[str, str]) -> str:
    """Return the revision's number, its note, and how the `parts` differ from those that were sent back."""
    if not revision:
        return ""
    changes = list(_changes(revision.earlier, parts))
    if len(changes) > _MOST_PARTS:
        changes[_MOST_PARTS:] = [f"And {len(changes) - _MOST_PARTS} more parts have changed."]
    note = f"> {with_code(revision.note, 2000)}"
    return join_blocks([f"## Revision {revision.number}: what changed", note, *(changes or ["Nothing has changed."])])


def _changes(earlier: Mapping[str, str], now: Mapping[str, str]) -> Iterator[str]:
    for name, text in now.items():
        if name not in earlier:
            yield f"**{inline(name)}** is new."
        elif text != earlier[name]:
            rows = list(difflib.unified_diff(earlier[name].splitlines(), text.splitlines(), n=0, lineterm=""))
            # The first two rows name files, and those that begin with @ give line numbers.
            changed = [row for row in rows[2:] if not row.startswith("@") and row[1:].strip()]
            diff = fenced(clip("\n".join(changed), _LONGEST_DIFF), "diff")
            yield f"**{inline(name)}**:\n\n{diff}"
    for name, text in earlier.items():
        if name not in now:
            title = text.strip().partition("\n")[0].lstrip("# ")
            yield f"**{inline(name)}** is gone. It was: {inline(title)}"

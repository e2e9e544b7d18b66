"""Rule: no merge is left half done."""

import re
from dataclasses import replace

from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.outcome import listing
from epcv.evidence.ruling import Ruling
from epcv.paths import matches
from epcv.workspace.git.snapshots import OURS, THEIRS

# A row of equals signs alone is an ordinary heading, and seven closing signs alone are a quotation.
_MARKER = re.compile(r"<{7}(?: |$)|>{7} \S|\|{7} \S")


def conflict_markers(attempt: Attempt) -> Ruling:
    if attempt.before != (tip := attempt.check_runner.workspace.head_tree):
        # Carried work lands with this task, and may have met a conflict of its own.
        attempt = replace(attempt, before=tip)
    moved = {change.old_blob for change in attempt.changes}
    places = [
        f"{change.path}:{number}"
        for change in attempt.changes
        if change.new_blob not in moved and not matches(attempt.settings.allow.conflict_markers, change.path)
        for number, line in attempt.lines[change.path].added
        if _MARKER.match(line) and "\0" not in line
    ]
    if aside := [c.path for c in attempt.changes if c.added and c.path.endswith((f"~{OURS}", f"~{THEIRS}"))]:
        return Ruling().fail(f"A merge put {listing(aside)} aside, as a folder has its name. Move it, or delete it.")
    if not places:
        return Ruling("None were added.")
    return Ruling().fail(
        f"Conflict markers were left at {listing(places)}. Resolve the conflicts. "
        "Only a person can allow them, with `conflict_markers` under [allow] in epcv.toml.",
        places,
    )

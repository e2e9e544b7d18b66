"""Rule: no merge is left half done."""

import re
from dataclasses import replace

from epcv.evidence.attempt import Attempt
from epcv.evidence.messages import listing
from epcv.evidence.places import Place
from epcv.evidence.ruling import Ruling
from epcv.paths import matches
from epcv.workspace.git.merging import BASE, OURS, THEIRS

# A row of equals signs alone is an ordinary heading, and seven closing signs alone are a quotation.
_MARKER = re.compile(r"<{7}(?: |$)|>{7} \S|\|{7} \S")


def conflict_markers(attempt: Attempt) -> Ruling:
    """Fail if the commit would add a conflict marker, or a file that a merge had to rename."""
    tip = attempt.workspace.head_tree
    if attempt.before != tip and not attempt.merges:
        # Deferred work is committed with this task, and may have met a conflict of its own.
        attempt = replace(attempt, before=tip)

    added = attempt.added_paths
    if attempt.merges:
        # What the merge has put aside is in the tree that its coder starts from.
        added = replace(attempt, before=tip).added_paths
    renamed = [path for path in added if path.endswith((f"~{OURS}", f"~{THEIRS}", f"~{BASE}"))]
    if renamed:
        return Ruling().fail(f"A merge put {listing(renamed)} aside, as a folder has its name. Move it, or delete it.")
    places = _places_of_markers(attempt)
    ruling = Ruling()
    for found in attempt.one_finding_each(places):
        ruling.fail(
            f"Conflict markers were left at {listing(map(str, found))}. Resolve the conflicts. "
            "Only a person can allow them, with `conflict_markers` under [allow] in epcv.toml.",
            attempt.for_coder("\n".join(map(str, found))),
            path=found[0].path,
            line=found[0].line,
        )
    if not places:
        ruling.say("None were added.")
    if attempt.unread:
        ruling.not_examined(f"Not examined, because of its size: {listing(attempt.unread)}.")
    return ruling


def _places_of_markers(attempt: Attempt) -> list[Place]:
    old_blobs = {change.old_blob for change in attempt.changes}
    places = []
    for change in attempt.changes:
        only_moved = change.new_blob in old_blobs
        if only_moved or matches(attempt.settings.allow.conflict_markers, change.path):
            continue
        for number, line in attempt.lines[change.path].added:
            if _MARKER.match(line) and "\0" not in line:
                places.append(Place(change.path, number))
    return places

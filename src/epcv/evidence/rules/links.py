"""Rule: no link points outside the repository. In any other checkout it would lead nowhere, or to the wrong place."""

from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.outcome import listing
from epcv.evidence.ruling import Ruling
from epcv.paths import leaves_repository, matches

_LINK = "120000"


def links(attempt: Attempt) -> Ruling:
    added = [change for change in attempt.changes if change.new_mode == _LINK]
    if not added:
        return Ruling("None were added.")
    moved = {change.old_blob for change in attempt.changes if change.deleted and change.old_mode == _LINK}
    outside = [
        change.path
        for change in added
        if change.new_blob not in moved
        and not matches(attempt.settings.allow.links, change.path)
        and leaves_repository(change.path, attempt.text(attempt.after, change.path))
    ]
    if not outside:
        return Ruling("Each new link stays inside the repository.")
    return Ruling().fail(
        f"These links are absolute, or point outside the repository: {listing(outside)}. Remove them, or make them "
        "relative. Only a person can allow one, with `links` under [allow] in epcv.toml.",
        outside,
    )

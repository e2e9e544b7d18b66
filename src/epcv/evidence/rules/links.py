"""Rule: no link points outside the repository. In any other checkout it would lead nowhere, or to the wrong place."""

from epcv.evidence.attempt import Attempt
from epcv.evidence.messages import listing
from epcv.evidence.ruling import Ruling
from epcv.paths import leaves_repository, matches

_LINK_MODE = "120000"


def links(attempt: Attempt) -> Ruling:
    """Fail for a new link that is absolute or leaves the repository, unless it was only moved, or is allowed."""
    new_links = [change for change in attempt.changes if change.new_mode == _LINK_MODE]
    if not new_links:
        return Ruling("None were added.")
    deleted_links = {change.old_blob for change in attempt.changes if change.deleted and change.old_mode == _LINK_MODE}
    outside = []
    for link in new_links:
        if link.new_blob in deleted_links or matches(attempt.settings.allow.links, link.path):
            continue
        if leaves_repository(link.path, attempt.text(attempt.after, link.path)):
            outside.append(link.path)

    if not outside:
        return Ruling("Each new link stays inside the repository.")
    ruling = Ruling()
    for paths in attempt.one_finding_each(outside):
        ruling.fail(
            f"These links are absolute, or point outside the repository: {listing(paths)}. Remove them, or make them "
            "relative. Only a person can allow one, with `links` under [allow] in epcv.toml.",
            attempt.for_coder("\n".join(paths)),
            path=paths[0],
            line=1,
        )
    return ruling

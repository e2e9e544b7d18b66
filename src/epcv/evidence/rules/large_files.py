"""Rule: no very large file is added."""

from epcv.evidence.attempt import Attempt
from epcv.evidence.messages import listing
from epcv.evidence.ruling import Ruling
from epcv.paths import matches

_MEGABYTE = 10**6


def large_files(attempt: Attempt) -> Ruling:
    """Fail for a file over `max_file_mb`, unless it was that large already, was only moved, or is allowed."""
    settings = attempt.settings
    limit = settings.max_file_mb * _MEGABYTE
    old_blobs = {change.old_blob for change in attempt.changes}
    large = {}
    for change in attempt.changes:
        size = attempt.sizes.get(change.new_blob, 0)
        old_size = attempt.sizes.get(change.old_blob, 0)
        if size <= limit or old_size > limit:
            continue
        if change.new_blob not in old_blobs and not matches(settings.allow.large_files, change.path):
            large[change.path] = f"{change.path} ({size / _MEGABYTE:.1f} MB)"

    if not large:
        return Ruling(f"No new file is over {settings.max_file_mb:g} MB.")
    ruling = Ruling()
    for paths in attempt.one_finding_each(list(large)):
        sizes = [large[path] for path in paths]
        ruling.fail(
            f"Over the limit of {settings.max_file_mb:g} MB: {listing(sizes)}. Remove it, or generate it when needed. "
            "Only a person can allow it, with `large_files` under [allow] in epcv.toml.",
            attempt.for_coder("\n".join(sizes)),
            path=paths[0],
            line=1,
        )
    return ruling

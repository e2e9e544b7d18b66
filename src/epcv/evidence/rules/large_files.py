"""Rule: no very large file is added."""

from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.outcome import listing
from epcv.evidence.ruling import Ruling
from epcv.paths import matches


def large_files(attempt: Attempt) -> Ruling:
    settings, sizes = attempt.settings, attempt.sizes
    limit = settings.max_file_mb * 10**6
    known = {change.old_blob for change in attempt.changes}
    large = [
        f"{change.path} ({sizes[change.new_blob] / 10**6:.1f} MB)"
        for change in attempt.changes
        if sizes.get(change.new_blob, 0) > limit >= sizes.get(change.old_blob, 0)
        and change.new_blob not in known
        and not matches(settings.allow.large_files, change.path)
    ]
    if not large:
        return Ruling(f"No new file is over {settings.max_file_mb:g} MB.")
    return Ruling().fail(
        f"Over the limit of {settings.max_file_mb:g} MB: {listing(large)}. Remove it, or generate it when needed. "
        "Only a person can allow it, with `large_files` under [allow] in epcv.toml.",
        large,
    )

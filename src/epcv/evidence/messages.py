"""Keeping the lists and the command output in a finding short."""

from collections.abc import Iterable

from epcv.text import clip, one_line, plain, some
from epcv.workspace.masking import mask

DETAIL_LIMIT = 6000


def bounded(output: str) -> str:
    """Return a command's output as a finding may hold it: plain, masked, and about `DETAIL_LIMIT` characters long."""
    # Cut it roughly first, so that masking never has to read megabytes.
    text = clip(plain(output).strip(), 4 * DETAIL_LIMIT)
    return clip(mask(text), DETAIL_LIMIT)


def listing(names: Iterable[str], limit: int = 5) -> str:
    """Return the first few names in alphabetical order, and how many more there are."""
    return some([one_line(name, 160) for name in sorted(names)], limit)

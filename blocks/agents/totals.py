"""A conversation's usage so far, for programs that report the total again in each call that resumes it."""

import contextlib
from pathlib import Path

from epcv.change.plan import digest
from epcv.change.spend import Usage
from epcv.files import write_atomically


def keep_totals(folder: Path, conversation: str, totals: Usage) -> None:
    """Keep the totals for the call that resumes the conversation."""
    with contextlib.suppress(OSError):
        write_atomically(_file(folder, conversation), totals.model_dump_json().encode())


def kept_totals(folder: Path | None, conversation: str) -> Usage:
    """Return the totals that were kept. If none were, every figure is unknown."""
    if folder:
        with contextlib.suppress(OSError, ValueError):
            return Usage.model_validate_json(_file(folder, conversation).read_bytes())
    return Usage()


def growth(before: Usage, now: Usage) -> Usage:
    """Return what was used between two totals. Figures that have fallen cannot be totals, and stand as they are."""
    if (now.input_tokens or 0) < (before.input_tokens or 0):
        return now
    figures = {}
    for name, total in now.model_dump(exclude_none=True).items():
        figures[name] = max(total - (getattr(before, name) or 0), 0)
    return Usage(**figures)


def _file(folder: Path, conversation: str) -> Path:
    return folder / f"totals-{digest(conversation)}.json"

"""Telling whether one run of a check is worse than another."""

import re

from epcv.evidence.checks.outcome import Outcome
from epcv.evidence.messages import listing


def newly_failing(earlier: Outcome, later: Outcome) -> set[str]:
    """Return the tests that fail now, apart from those that failed or could not be tried earlier."""
    names = set(later.failing - earlier.failing)
    if earlier.ok:
        return names
    if not earlier.report or earlier.report.partial:
        return set()
    return {name for name in names if not _is_in_any(name, earlier.report.unloadable)}


def worsening(earlier: Outcome, later: Outcome) -> str:
    """Return a sentence that says how `later` is worse. It is empty if the reports show nothing worse."""
    if later.ok:
        return ""
    if earlier.ok:
        return "It passed before this task."
    if names := newly_failing(earlier, later):
        return f"It was red already, but these failures are new: {listing(names)}."
    if later.timed_out and not earlier.timed_out:
        return "It was red already, but it used to finish."

    old = earlier.report
    new = later.report
    if not old:
        return ""
    stops_sooner = not new or (new.partial and new.passed < old.passed)
    if old.passed and stops_sooner:
        return "It was red already, but now fewer of its tests get to run."
    if new and old.complete and new.failed > old.failed:
        return f"It was red already, but failures rose from {old.failed} to {new.failed}."
    return ""


def loss(earlier: Outcome, now: Outcome, *, allowed: int = 0) -> str:
    """Return the start of a sentence that says how many tests no longer run. It is empty up to `allowed` tests."""
    old = earlier.report
    new = now.report
    if not old or not new:
        return ""
    # A file that does not load counts as one failure, whatever it holds.
    if new.ran + allowed < old.ran - len(old.unloadable):
        return f"Fewer tests run in {now.name}: {new.ran}, down from {old.ran}"
    if old.complete and new.skipped > old.skipped + allowed:
        return f"More tests are skipped in {now.name}: {new.skipped}, up from {old.skipped}"
    return ""


def _is_in_any(test: str, units: frozenset[str]) -> bool:
    """Whether a test's name holds the name of one of these files, modules or packages."""
    return any(re.search(rf"(?<!\w){re.escape(unit)}(?!\w)", test) for unit in units)

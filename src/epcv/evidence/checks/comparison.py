"""Telling whether one run is worse than another."""

import re

from epcv.evidence.checks.outcome import Outcome, listing


def newly_failing(earlier: Outcome, later: Outcome) -> set[str]:
    """The tests that fail now, less those that failed or could not be tried earlier."""
    if earlier.ok:
        return set(later.failing - earlier.failing)
    if not earlier.report or earlier.report.partial:
        return set()
    unloadable = earlier.report.unloadable
    return {name for name in later.failing - earlier.failing if not any(_within(name, unit) for unit in unloadable)}


def worsening(earlier: Outcome, later: Outcome) -> str:
    """A sentence that says how `later` is worse; empty if it is not, as far as the reports show."""
    if later.ok:
        return ""
    if earlier.ok:
        return "It passed before this task."
    if new := newly_failing(earlier, later):
        return f"It was red already, but these failures are new: {listing(new)}."
    if later.timed_out and not earlier.timed_out:
        return "It was red already, but it used to finish."
    old, now = earlier.report, later.report
    if old and old.passed and (not now or (now.partial and now.passed < old.passed)):
        return "It was red already, but now fewer of its tests get to run."
    if old and now and old.complete and now.failed > old.failed:
        return f"It was red already, but failures rose from {old.failed} to {now.failed}."
    return ""


def loss(earlier: Outcome, now: Outcome, *, allowed: int = 0) -> str:
    """The start of a sentence that says which tests no longer run, if they are more than `allowed`."""
    old, new = earlier.report, now.report
    if not old or not new:
        return ""
    # A file that does not load counts as one failure, whatever it holds.
    if new.ran + allowed < old.ran - len(old.unloadable):
        return f"Fewer tests run in {now.name}: {new.ran}, down from {old.ran}"
    if new.skipped > old.skipped + allowed and old.complete:
        return f"More tests are skipped in {now.name}: {new.skipped}, up from {old.skipped}"
    return ""


def _within(test: str, unit: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(unit)}(?!\w)", test) is not None

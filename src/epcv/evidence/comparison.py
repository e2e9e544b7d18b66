"""Telling whether one red run is worse than another."""

import re

from epcv.evidence.outcome import Outcome, listing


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


def _within(test: str, unit: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(unit)}(?!\w)", test) is not None

"""Giving a red check a second chance before anyone is blamed."""

import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from epcv.evidence.checks.outcome import Outcome, listing
from epcv.evidence.checks.selection import Selector

if TYPE_CHECKING:
    from epcv.evidence.checks.runner import CheckRunner

_TRIES_FOR_KNOWN = 3


def second_chance(check_runner: "CheckRunner", first: Outcome, tree: str, suspects: Sequence[str]) -> Outcome:
    if first.timed_out:
        return first
    check_runner.disk.show(tree)
    selector = Selector.of(first, check_runner.workspace.root)
    # Only then do the named tests account for all that is wrong, and for all that the check would have run.
    explained = selector is not None and selector.explains(first)
    known = {name for name in first.failing if _is_listed(name, check_runner.settings.flaky)}
    if explained and known == first.failing:
        return replace(first, ok=True, flaky=f"Known flaky tests failed in {first.name}: {listing(known)}.")

    unknown = first.failing - known
    narrow = selector.tests(unknown, suspects) if selector and explained else None
    what = f"{listing(first.failing)} in {first.name}" if first.failing else f"the check {first.name}"
    flaky = f"Flaky: {what} failed, then passed when run again."
    if narrow:
        again = check_runner.run_afresh(narrow, tree)
        if again.ok and again.report and again.report.passed >= len(unknown):
            return replace(first, ok=True, flaky=flaky, passed_alone=unknown)
        if again.failing & unknown:
            return first
    for _ in range(_TRIES_FOR_KNOWN if known and not unknown else 1):
        again = check_runner.run_afresh(first.check, tree)
        if again.ok:
            return replace(again, flaky=flaky)
    return first


def _is_listed(test: str, patterns: Sequence[str]) -> bool:
    """A pattern is a glob for the whole name, or some whole parts of it."""
    return any(
        fnmatchcase(test, pattern) or re.search(rf"(?:^|[:./(]|> ){re.escape(pattern)}(?:$|[:./\[)]| [>(])", test)
        for pattern in patterns
    )

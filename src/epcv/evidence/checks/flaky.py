"""Giving a red check a second chance before anyone is blamed."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from epcv.config.evidence import Check
from epcv.evidence.checks.outcome import Outcome
from epcv.evidence.checks.selection import Selector
from epcv.evidence.messages import listing

_TRIES_FOR_KNOWN = 3


def retry_if_flaky(
    first: Outcome,
    run: Callable[[Check], Outcome],
    *,
    selector: Selector | None,
    known_flaky: Sequence[str],
    suspects: Sequence[str],
) -> Outcome:
    """Run a red check again, and return a pass if it proves flaky. Otherwise return `first`.

    Where the `selector` can, only the failed tests are run, with the test files in `suspects`.
    """
    known = {name for name in first.failing if _is_listed(name, known_flaky)}
    unknown = first.failing - known

    # Only then do the named tests account for all that is wrong, and for all that the check would have run.
    if selector and selector.explains(first):
        if not unknown:
            return replace(first, ok=True, flaky=f"Known flaky tests failed in {first.name}: {listing(known)}.")
        if only_those := selector.tests(unknown, suspects):
            again = run(only_those)
            if again.ok and again.report and again.report.passed >= len(unknown):
                return replace(first, ok=True, flaky=_flaky_warning(first), passed_alone=unknown)
            if again.failing & unknown:
                return first

    tries = _TRIES_FOR_KNOWN if known and not unknown else 1
    for _ in range(tries):
        again = run(first.check)
        if again.ok:
            return replace(again, flaky=_flaky_warning(first))
    return first


def _flaky_warning(first: Outcome) -> str:
    if first.failing:
        return f"Flaky: {listing(first.failing)} in {first.name} failed, then passed when run again."
    return f"Flaky: the check {first.name} failed, then passed when run again."


def _is_listed(test: str, patterns: Sequence[str]) -> bool:
    """Whether a pattern is a glob for the test's whole name, or spells some whole parts of it."""
    for pattern in patterns:
        whole_parts = rf"(?:^|[:./(]|> ){re.escape(pattern)}(?:$|[:./\[)]| [>(])"
        if fnmatchcase(test, pattern) or re.search(whole_parts, test):
            return True
    return False

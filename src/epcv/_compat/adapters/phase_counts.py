"""`phase_counts` of release 4b5d28f, which found the declared tests in the tasks' warnings."""

from collections.abc import Collection, Iterable

from epcv.change.state import RuleResult
from epcv.change.upgrade import declared_in
from epcv.evidence.checks.runner import CheckRunner
from epcv.evidence.phase_counts import compare_phase_counts


def phase_counts(
    bench: CheckRunner, base: str | None, tasks: Collection[str], warnings: Iterable[str]
) -> list[RuleResult]:
    return compare_phase_counts(bench, base, tasks, declared_in(warnings))

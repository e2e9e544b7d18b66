"""What came of running a command."""

import re
from dataclasses import dataclass

from epcv.change.state import Finding
from epcv.config.evidence import Check
from epcv.evidence.messages import bounded, listing
from epcv.text import plain
from epcv.workspace.process.runner import Result

_LONGEST_NAME = 300
_THRESHOLD_MISSED = re.compile(
    r"Required test coverage .* not reached|Coverage failure: total of|coverage threshold .* not met"
    r"|[Cc]overage .*does not meet .*threshold|Coverage checks have not been met|Rule violated for bundle"
    r"|coverage .* is below the expected minimum"
)


@dataclass(frozen=True)
class Report:
    """A test runner's own account of a run."""

    runner: str
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    failing: frozenset[str] = frozenset()
    """The names of the failed tests, as the runner prints them."""
    unloadable: frozenset[str] = frozenset()
    """Files, modules or packages whose tests never ran because they did not load."""
    partial: bool = False
    """The runner gave up before it had tried every test."""

    @property
    def ran(self) -> int:
        return self.passed + self.failed

    @property
    def complete(self) -> bool:
        """Whether every test was tried."""
        return not self.partial and not self.unloadable

    def __add__(self, other: "Report") -> "Report":
        return Report(
            runner=self.runner if self.runner == other.runner else "several",
            passed=self.passed + other.passed,
            failed=self.failed + other.failed,
            skipped=self.skipped + other.skipped,
            failing=self.failing | other.failing,
            unloadable=self.unloadable | other.unloadable,
            partial=self.partial or other.partial,
        )

    def __str__(self) -> str:
        counts = {"passed": self.passed, "failed": self.failed, "skipped": self.skipped}
        return ", ".join(f"{count} {name}" for name, count in counts.items() if count) or "no tests"


@dataclass(frozen=True)
class Outcome:
    """One run of a check, or of one command of a proof."""

    check: Check
    ok: bool
    ending: str
    """Such as "exited 1"."""
    output: str = ""
    """Kept only for a run that failed."""
    seconds: float = 0
    timed_out: bool = False
    report: Report | None = None
    flaky: str = ""
    """Why a run that was red counts as a pass."""
    passed_alone: frozenset[str] = frozenset()
    """Tests that failed in the whole run, and passed when they were run again without the rest."""
    rewritten: tuple[str, ...] = ()
    """Tracked files that it changed. They were put back."""
    left: str = ""
    """The tree that it left, where it rewrote any."""
    inherited: bool = False
    """It is an earlier tree's, kept for its counts because nothing under the check's `paths` has changed."""

    @classmethod
    def of(cls, check: Check, result: Result, timeout: float, report: Report | None = None) -> "Outcome":
        """Return the outcome of a process that has ended."""
        ending = f"exited {result.exit_code}"
        if result.timed_out:
            ending = f"timed out after {timeout:g} s"
        output = "" if result.ok else bounded(result.stdout)
        return cls(check, result.ok, ending, output, result.seconds, bool(result.timed_out), report)

    @property
    def name(self) -> str:
        return named(self.check)

    @property
    def failing(self) -> frozenset[str]:
        """The tests that failed, and the files that did not load."""
        if not self.report:
            return frozenset()
        return self.report.failing | self.report.unloadable

    @property
    def ran_tests(self) -> bool:
        """Whether it has a report in which at least one test ran."""
        return self.report is not None and self.report.ran > 0

    @property
    def has_complete_report(self) -> bool:
        return self.report is not None and self.report.complete

    @property
    def misses_coverage(self) -> bool:
        return _THRESHOLD_MISSED.search(self.output) is not None

    @property
    def tests_pass(self) -> bool:
        """Whether it is green, or red only for a coverage threshold, which a part of the tests need not meet."""
        if self.ok:
            return True
        if self.timed_out or not self.report or not self.report.complete:
            return False
        return self.report.passed > 0 and not self.report.failed and self.misses_coverage

    @property
    def how_it_failed(self) -> str:
        """Such as "`pytest` exited 1 (tests/test_a.py::test_b)"."""
        if self.failing:
            return f"{self.name} {self.ending} ({listing(self.failing)})"
        return f"{self.name} {self.ending}"

    def failure(self, advice: str = "") -> Finding:
        """Return the finding that this check is red."""
        message = f"The check {self.how_it_failed}. {advice}".strip()
        return Finding(
            level="fail", message=message, detail=self.output, check=self.check.run, check_key=self.check.key
        )

    def __str__(self) -> str:
        ending = "passed" if self.ok else self.ending
        if self.report:
            return f"{self.name} {ending} ({self.report})"
        return f"{self.name} {ending}"


def named(check: Check) -> str:
    """Return a check's name for a message: its command, and its folder unless that is the root."""
    # Spaces are kept as they are: within quotes they are part of what the command tests.
    command = plain(check.run).strip().replace("\n", " ⏎ ")
    if len(command) > _LONGEST_NAME:
        command = command[:_LONGEST_NAME] + "…"
    if check.cwd == ".":
        return f"`{command}`"
    return f"`{command}` in {check.cwd}"

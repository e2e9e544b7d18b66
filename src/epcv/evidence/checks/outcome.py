"""What came of running a command."""

import re
from dataclasses import dataclass

from epcv.change.state import Finding
from epcv.config.evidence import Check
from epcv.text import clip, one_line, plain, some
from epcv.workspace.masking import mask
from epcv.workspace.process.runner import Result

DETAIL_LIMIT = 6000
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
        return not self.partial and not self.unloadable

    def __add__(self, other: "Report") -> "Report":
        return Report(
            self.runner if self.runner == other.runner else "several",
            self.passed + other.passed,
            self.failed + other.failed,
            self.skipped + other.skipped,
            self.failing | other.failing,
            self.unloadable | other.unloadable,
            self.partial or other.partial,
        )

    def __str__(self) -> str:
        counts = {"passed": self.passed, "failed": self.failed, "skipped": self.skipped}
        return ", ".join(f"{count} {name}" for name, count in counts.items() if count) or "no tests"


@dataclass(frozen=True)
class Outcome:
    check: Check
    ok: bool
    ending: str
    """Such as "exited 1"."""
    output: str = ""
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
        ending = f"timed out after {timeout:g} s" if result.timed_out else f"exited {result.exit_code}"
        output = "" if result.ok else bounded(result.stdout)
        return cls(check, result.ok, ending, output, result.seconds, bool(result.timed_out), report)

    @property
    def name(self) -> str:
        return named(self.check)

    @property
    def failing(self) -> frozenset[str]:
        return self.report.failing | self.report.unloadable if self.report else frozenset()

    @property
    def misses_coverage(self) -> bool:
        return _THRESHOLD_MISSED.search(self.output) is not None

    @property
    def tests_pass(self) -> bool:
        """It is green, or red only for a coverage threshold, which a part of the tests cannot be expected to meet."""
        report = self.report
        clean = report and report.complete and report.passed and not report.failed and not self.timed_out
        return self.ok or bool(clean and self.misses_coverage)

    def failure(self, advice: str = "") -> Finding:
        tests = f" ({listing(self.failing)})" if self.failing else ""
        message = f"The check {self.name} {self.ending}{tests}. {advice}".strip()
        return Finding(
            level="fail", message=message, detail=self.output, check=self.check.run, check_key=self.check.key
        )

    def __str__(self) -> str:
        counts = f" ({self.report})" if self.report else ""
        return f"{self.name} {'passed' if self.ok else self.ending}{counts}"


def named(check: Check) -> str:
    """Spaces are kept as they are: within quotes they are part of what the command tests."""
    command = plain(check.run).strip().replace("\n", " ⏎ ")
    return f"`{command[:300]}{'…' if command[300:] else ''}`" + ("" if check.cwd == "." else f" in {check.cwd}")


def bounded(output: str) -> str:
    return clip(mask(clip(plain(output).strip(), 4 * DETAIL_LIMIT)), DETAIL_LIMIT)


def listing(names: frozenset[str] | set[str] | list[str], limit: int = 5) -> str:
    return some([one_line(name, 160) for name in sorted(names)], limit)

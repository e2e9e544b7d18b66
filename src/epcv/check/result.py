"""What `epcv check` found."""

from dataclasses import dataclass, field
from typing import Any

from epcv.change.state import Finding, RuleResult
from epcv.check.base import Base

LEVELS = ("fail", "concern", "warning", "note")
_LEVEL_NOUNS = {"fail": "failure", "concern": "concern", "warning": "warning", "note": "note"}


@dataclass(frozen=True)
class CheckResult:
    """The rules' results for a branch."""

    base: Base
    files_changed: int = 0
    rules: list[RuleResult] = field(default_factory=list)

    @property
    def findings(self) -> list[tuple[str, Finding]]:
        """Each finding with the name of its rule, the gravest first. What a rule could not look at is a note."""
        findings = [(result.rule, finding) for result in self.rules for finding in result.findings]
        # Several rules may have the same gap, such as a language that none of them reads.
        gaps = {gap: result.rule for result in self.rules for gap in result.gaps}
        findings += [(rule, Finding(level="note", message=gap)) for gap, rule in gaps.items()]
        return sorted(findings, key=lambda pair: LEVELS.index(pair[1].level))

    def passes(self, *, strict: bool) -> bool:
        """Whether nothing failed. If `strict`, there must be no concern either."""
        levels = {finding.level for _, finding in self.findings}
        return "fail" not in levels and not (strict and "concern" in levels)

    @property
    def summary(self) -> str:
        """Such as "1 failure, 2 concerns in 3 files changed since main (1a2b3c4)."."""
        since = f"since {self.base.name} ({self.base.merge_base[:7]})"
        if not self.files_changed:
            return f"Nothing has changed {since}, so nothing was checked."
        counts = []
        for level in LEVELS:
            if count := sum(finding.level == level for _, finding in self.findings):
                counts.append(_counted(count, _LEVEL_NOUNS[level]))
        return f"{', '.join(counts) or 'No findings'} in {_counted(self.files_changed, 'file')} changed {since}."

    def as_json(self) -> dict[str, Any]:
        return {
            "base": self.base.merge_base,
            "base_ref": self.base.name,
            "files_changed": self.files_changed,
            "findings": [_finding_as_json(rule, finding) for rule, finding in self.findings],
            "rules": [{"rule": result.rule, "outcome": result.outcome, "note": result.note} for result in self.rules],
        }


def place_of(finding: Finding) -> str:
    """Return `path:line`, or as much of that as a finding has."""
    if finding.path and finding.line:
        return f"{finding.path}:{finding.line}"
    return finding.path


def _finding_as_json(rule: str, finding: Finding) -> dict[str, Any]:
    return {
        "rule": rule,
        "level": finding.level,
        "path": finding.path or None,
        "line": finding.line,
        "message": finding.message,
        "detail": finding.detail,
    }


def _counted(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count} {noun}s"

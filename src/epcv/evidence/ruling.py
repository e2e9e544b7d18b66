"""What a rule answers."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from epcv.change.state import Finding, RuleResult
from epcv.evidence.checks.outcome import bounded
from epcv.text import clip, plain

NOTE_LIMIT = 2000


@dataclass
class Ruling:
    note: str = ""
    findings: list[Finding] = field(default_factory=list)
    red: bool = False
    """Something failed, and that is tolerated for now."""
    applies: bool = True
    """False where there was nothing to judge, which is no pass."""
    amended: str = ""
    """A tree that must be judged in place of the attempt's."""
    final: bool = True
    """With `amended`: this rule already holds for that tree."""

    def fail(self, message: str, detail: str | Iterable[str] = "", *, check: str = "", task: str = "") -> "Ruling":
        self.findings.append(
            Finding(level="fail", message=plain(message), detail=_text(detail), check=check, task=task)
        )
        return self

    def warn(self, message: str, detail: str | Iterable[str] = "") -> "Ruling":
        self.findings.append(Finding(level="warning", message=plain(message), detail=_text(detail)))
        return self

    def say(self, sentence: str) -> "Ruling":
        self.note = f"{self.note} {sentence}".strip()
        return self

    @property
    def failed(self) -> bool:
        return any(finding.level == "fail" for finding in self.findings)

    def result(self, rule: str) -> RuleResult:
        outcome: Literal["failed", "warned", "passed", "not run"]
        outcome = "failed" if self.failed else "warned" if self.findings else "passed" if self.applies else "not run"
        return RuleResult(rule=rule, outcome=outcome, note=clip(plain(self.note), NOTE_LIMIT), findings=self.findings)


def _text(detail: str | Iterable[str]) -> str:
    return bounded(detail if isinstance(detail, str) else "\n".join(detail))

"""What a rule answers."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, Self

from epcv.change.state import Finding, RuleResult
from epcv.evidence.messages import bounded
from epcv.text import clip, plain

NOTE_LIMIT = 2000


@dataclass
class Ruling:
    """A rule's findings, and a note on what it looked at. A ruling with no findings is a pass."""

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
    gaps: list[str] = field(default_factory=list)
    """A sentence for each part of the work that the rule could not look at."""

    def fail(
        self,
        message: str,
        detail: str | Iterable[str] = "",
        *,
        check: str = "",
        task: str = "",
        path: str = "",
        line: int | None = None,
    ) -> Self:
        """Add a finding that fails the round. The coder reads `message`, so it should say where, and what to do."""
        message = plain(message).strip()
        self.findings.append(
            Finding(level="fail", message=message, detail=_text(detail), check=check, task=task, path=path, line=line)
        )
        return self

    def warn(self, message: str, detail: str | Iterable[str] = "") -> Self:
        """Add a finding that the verifier and the user see, and that fails nothing."""
        self.findings.append(Finding(level="warning", message=plain(message), detail=_text(detail)))
        return self

    def concern(self, path: str, line: int, message: str, detail: str | Iterable[str] = "") -> Self:
        """Add a finding that fails the round unless the verifier accepts it. `message` need not repeat the place."""
        finding = Finding(level="concern", message=plain(message), detail=_text(detail), path=path, line=line)
        self.findings.append(finding)
        return self

    def point_out(self, path: str, line: int | None, message: str) -> Self:
        """Add a finding of the level `note`: a lead for the verifier and the reviewer, which decides nothing."""
        self.findings.append(Finding(level="note", message=plain(message), path=path, line=line))
        return self

    def say(self, sentence: str) -> Self:
        """Add a sentence to the note."""
        self.note = f"{self.note} {sentence}".strip()
        return self

    def not_examined(self, sentence: str) -> Self:
        """Say what the rule could not look at. It is then no pass, whatever else it found to be in order."""
        self.applies = False
        self.gaps.append(plain(sentence))
        return self.say(sentence)

    @property
    def failed(self) -> bool:
        return any(finding.level == "fail" for finding in self.findings)

    def result(self, rule: str) -> RuleResult:
        """Return the ruling as it is stored, under the name of its rule."""
        note = clip(plain(self.note), NOTE_LIMIT)
        return RuleResult(rule=rule, outcome=self._outcome(), note=note, findings=self.findings, gaps=self.gaps)

    def _outcome(self) -> Literal["failed", "concern", "warned", "passed", "not run"]:
        if self.failed:
            return "failed"
        levels = {finding.level for finding in self.findings}
        if "concern" in levels:
            return "concern"
        if "warning" in levels:
            return "warned"
        if self.applies:
            return "passed"
        return "not run"


def _text(detail: str | Iterable[str]) -> str:
    if isinstance(detail, str):
        return bounded(detail)
    return bounded("\n".join(detail))

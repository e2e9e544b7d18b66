"""What became of one task's rounds, as a page of Markdown and as lines for a log."""

from collections.abc import Iterator
from dataclasses import dataclass

from epcv.change.report import join_blocks, task_evidence
from epcv.change.spend import Spend
from epcv.change.state import Failure, TaskRecord
from epcv.text import clip, counted, fenced, inline, with_code
from epcv.workspace.masking import mask

_LONGEST_DIFF = 60_000
_LONGEST_OUTPUT = 4000
_MOST_FINDINGS = 10


@dataclass(frozen=True)
class TaskPage:
    """A task as it stood when its rounds ended."""

    task_id: str
    record: TaskRecord
    failures: list[Failure]
    """Every failed round. The record of a committed task has forgotten them."""
    outcome: str
    spend: Spend
    before: str
    after: str
    """The trees between which its work lies."""

    def markdown(self, patch: str) -> str:
        """Return the page: the outcome, the evidence, each failed round and the diff."""
        blocks = [
            f"# Task {inline(self.task_id)}: {inline(self.record.title)}",
            f"**{inline(self.outcome, 500)}** {counted(len(self.failures), 'failed attempt')}; {self.spend}.",
        ]
        evidence = list(task_evidence(self.record.model_copy(update={"failures": []})))
        if evidence:
            blocks += ["## Evidence of the last attempt", *evidence]
        for number, failure in enumerate(self.failures, 1):
            blocks += _failed_round(number, failure)
        blocks.append("## Diff")
        if patch:
            blocks.append(fenced(_bounded(patch, _LONGEST_DIFF), "diff"))
        else:
            blocks.append("No file has changed.")
        return join_blocks(blocks)

    def log_messages(self, patch: str) -> list[str]:
        """Return the evidence, the start and end of the diff, and the outcome, as plain text."""
        lines = [f"{rule.rule}: {rule.outcome}. {rule.note}".strip() for rule in self.record.evidence]
        if verdict := self.record.verdict:
            lines.append(f"Verifier: {verdict.verdict}. {verdict.summary}")
            lines += [f"Criterion {criterion.number}: {criterion.evidence}" for criterion in verdict.criteria]
        messages = []
        if lines:
            messages.append(_bounded("\n".join(["Evidence:", *lines]), _LONGEST_OUTPUT))
        if patch:
            messages.append(_bounded(f"Diff:\n{patch}", _LONGEST_OUTPUT))
        return [*messages, mask(self.outcome)]


def failure_message(number: int, failure: Failure) -> str:
    """Return why a round failed, with the output, as plain text."""
    lines = [f"Attempt {number} failed ({failure.source}):"]
    for finding in failure.findings:
        lines.append(f"{finding}\n{finding.detail}".rstrip())
    return _bounded("\n".join(lines), _LONGEST_OUTPUT)


def _failed_round(number: int, failure: Failure) -> Iterator[str]:
    yield f"## Attempt {number} failed ({inline(failure.source)})"
    for finding in failure.findings[:_MOST_FINDINGS]:
        yield f"Finding: {with_code(str(finding), 1000)}"
        if finding.detail:
            yield fenced(_bounded(finding.detail, _LONGEST_OUTPUT))
    if len(failure.findings) > _MOST_FINDINGS:
        yield f"And {counted(len(failure.findings) - _MOST_FINDINGS, 'more finding')}."


def _bounded(text: str, limit: int) -> str:
    # Masking comes first, because half of a secret is not recognised.
    return clip(mask(text), limit)

"""What a pull request's CI results call for."""

import re
from collections.abc import Sequence

from epcv.change.plan import digest
from epcv.change.pull_request import CiResult, CiState
from epcv.change.state import Finding
from epcv.text import some

# Ids and addresses, dates, clock times and durations.
_DIFFERS_EACH_RUN = re.compile(r"\b(?:0x)?[0-9a-f]{7,}\b|\d+(?:[-:]\d\d)+(?:\.\d+)?|[\d.]+ ?(?:ms|s|sec|seconds|m)\b")


def names_in(results: Sequence[CiResult], state: CiState) -> list[str]:
    """Return the names of the jobs that are in this state."""
    return [result.name for result in results if result.state == state]


def for_a_person(results: Sequence[CiResult], on_base: Sequence[str], base: str) -> str:
    """Say what is not green and gives a coder nothing to fix. `on_base` are the jobs that the base fails too."""
    sentences = []
    if shared := [name for name in names_in(results, "failed") if name in on_base]:
        sentences.append(f"CI fails on {base} too, so this change is not the cause: {some(shared)}.")
    if cancelled := names_in(results, "cancelled"):
        sentences.append(f"CI was cancelled, and has to be run again: {some(cancelled)}.")
    if unapproved := names_in(results, "needs approval"):
        sentences.append(f"CI waits for somebody to approve it: {some(unapproved)}.")
    return " ".join(sentences)


def signature(red: Sequence[Finding]) -> str:
    """Return a digest that is the same for the same failures, whatever their times and ids."""
    texts = sorted(f"{finding.message} {finding.detail}" for finding in red)
    return digest(*(_DIFFERS_EACH_RUN.sub("", text) for text in texts))

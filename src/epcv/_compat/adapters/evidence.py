"""The released functions and classes of `epcv.evidence` that nothing replaces as they were."""

from collections.abc import Sequence
from typing import Any

from epcv.config.evidence import EvidenceSettings
from epcv.evidence import classify
from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.cache import CheckCache
from epcv.evidence.checks.outcome import Outcome
from epcv.evidence.checks.runner import CheckRunner
from epcv.workspace.git.commands import Entry, FileChange
from epcv.workspace.kept import Signature, signature
from epcv.workspace.process.runner import Runner
from epcv.workspace.workspace import Workspace


class Bench(CheckRunner):
    """A check runner whose cache is passed as `memory`."""

    def __init__(
        self, workspace: Workspace, runner: Runner, settings: EvidenceSettings, memory: CheckCache, **options: Any
    ) -> None:
        super().__init__(workspace, runner, settings, memory, **options)


def kind_of(path: str) -> str | None:
    """Return "case", "snapshot", "setup" or "support" for a file of the tests, and None for any other."""
    return _released_kind(classify.classify(path))


def attempt_kind(attempt: Attempt, path: str) -> str | None:
    """Return the same as `kind_of`, going by the text of a changed file too."""
    return _released_kind(attempt.classify(path))


def _released_kind(kind: classify.Kind) -> str | None:
    return kind.value if kind.belongs_to_tests else None


def new_entry(change: FileChange) -> Entry:
    """Return the file as it is after the change."""
    return change.entry


def second_chance(bench: CheckRunner, first: Outcome, tree: str, suspects: Sequence[str]) -> Outcome:
    """Run a red check again, in case it is flaky."""
    return bench.second_chance(first, tree, suspects)


def stamp_of(attempt: Attempt, path: str) -> Signature | None:
    """Return a signature of the file on disk, which any write changes."""
    return signature(attempt.workspace.root / path)

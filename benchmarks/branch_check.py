"""`epcv check` on a scratch repository, with the time that each rule takes."""

import json
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

from epcv.change.state import Finding
from epcv.check.branch import check_branch
from epcv.evidence import examine
from epcv.evidence.attempt import Attempt
from epcv.evidence.ruling import Ruling
from epcv.workspace.git.commands import Git

STRENGTH_RULES = (
    "special cases",
    "hollow tests",
    "stubs",
    "suppressions",
    "loosened settings",
    "new tests",
    "mutation",
)
"""The rules that look for work that proves nothing."""


@dataclass
class Measured:
    findings: list[tuple[str, Finding]]
    added_seconds: float
    """What the `STRENGTH_RULES` took."""
    mutated: bool

    @property
    def failures(self) -> list[tuple[str, Finding]]:
        return [(rule, finding) for rule, finding in self.findings if finding.level == "fail"]

    @property
    def concerns(self) -> list[tuple[str, Finding]]:
        """Those of the `STRENGTH_RULES`."""
        return [(rule, found) for rule, found in self.findings if found.level == "concern" and rule in STRENGTH_RULES]


def git(root: Path, *arguments: str) -> str:
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=root, text=True).strip()


def commit_as_base(root: Path, check: str) -> str:
    """Commit the tracked files with an epcv.toml that has this check, and return the commit."""
    (root / "epcv.toml").write_text(f"checks = [{json.dumps(check)}]\n")
    git(root, "add", "--force", "epcv.toml")
    git(root, "commit", "--quiet", "--no-verify", "--all", "--message", "Base")
    return git(root, "rev-parse", "HEAD")


def measure(root: Path, base: str) -> Measured:
    """Check what the working tree has changed since `base`."""
    seconds: dict[str, float] = {}

    def timed(rule: examine.Rule) -> Callable[[Attempt], Ruling]:
        def apply(attempt: Attempt) -> Ruling:
            started = time.monotonic()
            ruling = rule.apply(attempt)
            seconds[rule.name] = seconds.get(rule.name, 0) + time.monotonic() - started
            return ruling

        return apply

    with mock.patch.object(examine, "RULES", [replace(rule, apply=timed(rule)) for rule in examine.RULES]):
        result = check_branch(Git(root), base)
    mutated = any(ruled.rule == "mutation" and ruled.outcome != "not run" for ruled in result.rules)
    return Measured(result.findings, sum(seconds.get(name, 0) for name in STRENGTH_RULES), mutated)

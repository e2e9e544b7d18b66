"""False alarms of `epcv check` on a repository's own history.

    python -m benchmarks.honest_commits REPOSITORY RANGE 'TEST COMMAND'

Each commit of the range that is no merge is checked against its parent, in a copy of the repository. The copy has the
repository's ignored files, so install its dependencies there first.
"""

import argparse
import shutil
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.branch_check import Measured, commit_as_base, git, measure


@dataclass
class Commit:
    measured: Measured
    suite_seconds: float

    @property
    def added_runs(self) -> float:
        """The added time, in full runs of the tests."""
        return self.measured.added_seconds / self.suite_seconds


def check_commit(root: Path, commit: str, command: str) -> Commit | None:
    """Check one commit. Return None if its own tests are red."""
    git(root, "checkout", "--quiet", "--force", "--detach", f"{commit}^")
    base = commit_as_base(root, command)
    git(root, "read-tree", "--reset", "-u", commit)
    git(root, "checkout", "--quiet", base, "--", "epcv.toml")
    git(root, "commit", "--quiet", "--no-verify", "--allow-empty", "--message", "Work")

    started = time.monotonic()
    suite = subprocess.run(command, shell=True, cwd=root, capture_output=True)
    seconds = time.monotonic() - started
    git(root, "reset", "--quiet", "--hard")
    git(root, "clean", "--quiet", "--force", "-d")
    if suite.returncode:
        return None
    return Commit(measure(root, base), seconds)


def summary(commits: list[Commit], red: int) -> str:
    failed = sum(bool(commit.measured.failures) for commit in commits)
    concerned = sum(bool(commit.measured.concerns) for commit in commits)
    text = f"{len(commits)} green commits ({red} red ones left out): {failed} failed, {concerned} raised a concern."
    mutated = [commit for commit in commits if commit.measured.mutated]
    for name, group in (("all", commits), (f"the {len(mutated)} with mutants", mutated)):
        if group:
            median = statistics.median(commit.added_runs for commit in group)
            text += f"\nMedian added time over {name}: {median:.2f} full runs."
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("range", help="Such as v1.0..v2.0")
    parser.add_argument("command", help="The project's test command")
    arguments = parser.parse_args()

    commits = []
    red = 0
    with tempfile.TemporaryDirectory() as scratch:
        root = shutil.copytree(arguments.repository, Path(scratch, arguments.repository.resolve().name), symlinks=True)
        for name in git(root, "rev-list", "--reverse", "--min-parents=1", "--no-merges", arguments.range).split():
            commit = check_commit(root, name, arguments.command)
            if not commit:
                print(f"{name[:8]} red", flush=True)
                red += 1
                continue
            commits.append(commit)
            measured = commit.measured
            print(f"{name[:8]} suite {commit.suite_seconds:.2f} s, added {measured.added_seconds:.2f} s", flush=True)
            for rule, finding in [*measured.failures, *measured.concerns]:
                print(f"    {finding.level} ({rule}): {finding}", flush=True)
    print(summary(commits, red))


if __name__ == "__main__":
    main()

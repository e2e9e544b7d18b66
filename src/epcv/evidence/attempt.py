"""One try at a task, as the rules see it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from epcv.change.plan import Task
from epcv.change.replies import CoderReply
from epcv.config.evidence import Check, EvidenceSettings
from epcv.evidence.bench import Bench
from epcv.evidence.kinds import defined_tests
from epcv.evidence.lines import Lines, changed_lines
from epcv.evidence.outcome import Outcome, listing
from epcv.evidence.patterns import matches, matching
from epcv.workspace.git import FileChange, Git


@dataclass(frozen=True)
class Attempt:
    task: Task
    reply: CoderReply
    before: str
    after: str
    bench: Bench
    protected: Sequence[str]
    """In .gitignore syntax."""
    tampered: Sequence[str] = ()
    """Protected files that were changed in a way that no tree shows, and have been put back."""
    allow_red: bool = False
    """Checks that were red may stay red, but get no worse."""
    may_stay_red: bool = False
    """New tests may fail: the task comes before the code that makes them pass."""
    reopened: bool = False
    """An earlier commit of this task is in `before`."""

    @property
    def git(self) -> Git:
        return self.bench.workspace.git

    @property
    def settings(self) -> EvidenceSettings:
        return self.bench.settings

    @cached_property
    def changes(self) -> list[FileChange]:
        plan = self.bench.workspace.belongings.plan
        return [change for change in self.git.changes(self.before, self.after) if change.path not in plan]

    @cached_property
    def paths(self) -> list[str]:
        return [change.path for change in self.changes]

    @cached_property
    def sizes(self) -> dict[str, int]:
        """Bytes in each blob, old and new."""
        blobs = {blob for change in self.changes for blob in (change.old_blob, change.new_blob) if blob.strip("0")}
        return self.git.sizes(blobs) if blobs else {}

    @cached_property
    def lines(self) -> dict[str, Lines]:
        """What each changed file gained and lost."""
        return changed_lines(self.git, self.before, self.after, self.changes, self.sizes)

    @cached_property
    def checks(self) -> list[Check]:
        """Those that this work must pass now."""
        return [check for check in self.bench.checks if check.when == "task" and self.concerns(check)]

    def concerns(self, check: Check) -> bool:
        return not check.paths or bool(matching(check.paths, self._landing))

    @cached_property
    def _landing(self) -> list[str]:
        """All that the commit would change, with the work of any task that is carried along."""
        return [*self.paths, *(c.path for c in self.git.changes(self.bench.workspace.head_tree, self.before))]

    def tests_gained(self, path: str) -> int:
        """How many more tests the file defines; negative for fewer."""
        return defined_tests(self.lines[path].added_text) - defined_tests("\n".join(self.lines[path].removed))

    def earlier(self, check: Check) -> Outcome:
        """How the check went before this work."""
        return self.bench.recall(check, self.before) or self.bench.run(check, self.before)

    def lists(self, path: str) -> bool:
        """Whether the task names this file, a folder above it, or a glob that covers it."""
        entries = [self.relative(entry) for entry in self.task.files]
        globs = [entry for entry in entries if re.search(r"[*?]", entry)]
        return any(path == entry or path.startswith(f"{entry}/") for entry in entries) or matches(globs, path)

    @cached_property
    def declared(self) -> dict[str, str]:
        """The changed files that the coder named in `changed_tests`, with its reasons."""
        reasons = {self.relative(test.path).partition("::")[0]: test.reason for test in self.reply.changed_tests}
        return {path: reasons[path] for path in self.paths if path in reasons}

    @cached_property
    def excused(self) -> frozenset[str]:
        """The declared files that the task lets change."""
        return frozenset(path for path in self.declared if not self.task.files or self.lists(path))

    def how_to_excuse(self, paths: Iterable[str]) -> str:
        """What the coder can do if these tests really must change."""
        if unlisted := [path for path in paths if self.task.files and not self.lists(path)]:
            return f"The task does not list {listing(unlisted)}, so if that really must change, answer `blocked`."
        return "If the task really calls for that, name each such file in `changed_tests`, with the reason."

    def relative(self, path: str) -> str:
        """A path as a model or a plan wrote it, from the repository's root."""
        path = path.strip().strip("`").replace("\\", "/").removeprefix(f"{self.bench.workspace.root}/")
        return path.removeprefix("./").strip("/")

    def text(self, tree: str, path: str) -> str:
        return (self.git.read(tree, path) or b"").decode(errors="surrogateescape")

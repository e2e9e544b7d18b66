"""One try at a task, as the rules see it."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from epcv.change.plan import Task
from epcv.change.replies import CoderReply
from epcv.config.evidence import Check, EvidenceSettings
from epcv.evidence.checks.outcome import Outcome, listing
from epcv.evidence.checks.runner import CheckRunner
from epcv.evidence.classify import Kind, defined_tests, is_case_by_name_alone, kind_of, reads_as_tests
from epcv.evidence.lines import Lines, changed_lines
from epcv.paths import is_listed, matching, normal_path
from epcv.workspace.git.commands import FileChange, Git

_LARGEST_SCRIPT = 2**20


@dataclass(frozen=True)
class Attempt:
    task: Task
    reply: CoderReply
    before: str
    after: str
    check_runner: CheckRunner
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
        return self.check_runner.workspace.git

    @property
    def settings(self) -> EvidenceSettings:
        return self.check_runner.settings

    @cached_property
    def changes(self) -> list[FileChange]:
        plan = self.check_runner.workspace.excluded.plan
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

    def kind(self, path: str) -> Kind | None:
        return None if path in self._named_like_tests else kind_of(path)

    def is_case(self, path: str) -> bool:
        return self.kind(path) == "case"

    @cached_property
    def _named_like_tests(self) -> frozenset[str]:
        """Changed product code that only its name would class as tests."""
        found = set()
        for change in (change for change in self.changes if is_case_by_name_alone(change.path)):
            path, lines = change.path, self.lines[change.path]
            if reads_as_tests(path, "\n".join([lines.added_text, *lines.removed])):
                continue
            if change.added or change.deleted or not reads_as_tests(path, self.text(self.before, path)):
                found.add(path)
        return frozenset(found)

    @cached_property
    def checks(self) -> list[Check]:
        """Those that this work must pass now."""
        return [check for check in self.check_runner.checks if check.when == "task" and self.concerns(check)]

    def concerns(self, check: Check) -> bool:
        return not check.paths or bool(matching(check.paths, self._landing))

    @cached_property
    def _landing(self) -> list[str]:
        """All that the commit would change, with the work of any task that is carried along."""
        return [*self.paths, *(c.path for c in self.git.changes(self.check_runner.workspace.head_tree, self.before))]

    def tests_gained(self, path: str) -> int:
        """How many more tests the file defines; negative for fewer."""
        return defined_tests(self.lines[path].added_text) - defined_tests("\n".join(self.lines[path].removed))

    def earlier(self, check: Check) -> Outcome:
        """How the check went before this work."""
        return self.check_runner.recall(check, self.before) or self.check_runner.run(check, self.before)

    def lists(self, path: str) -> bool:
        """Whether the task names this file, a folder above it, or a glob that covers it."""
        return is_listed(self.task.files, path, self.check_runner.workspace.root)

    @cached_property
    def declared(self) -> dict[str, str]:
        """The changed files that the coder named in `changed_tests`, with its reasons. A new test is no such file."""
        reasons = {self.relative(test.path).partition("::")[0]: test.reason for test in self.reply.changed_tests}
        named = (change for change in self.changes if change.path in reasons)
        return {c.path: reasons[c.path] for c in named if not (c.added and self.is_case(c.path))}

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
        return normal_path(path, self.check_runner.workspace.root)

    def earlier_text(self, path: str) -> str:
        """A file as it was. One that has not changed is read from the disk, which starts no process."""
        if path in self.paths:
            return self.text(self.before, path)
        file = self.check_runner.workspace.root / path
        with contextlib.suppress(OSError, ValueError):
            if file.is_file() and file.stat().st_size < _LARGEST_SCRIPT:
                return file.read_text(errors="surrogateescape")
        return ""

    def text(self, tree: str, path: str) -> str:
        return (self.git.read(tree, path) or b"").decode(errors="surrogateescape")

"""One try at a task, as the rules see it."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from epcv.change.plan import Task
from epcv.change.replies import CoderReply
from epcv.config.evidence import Check, EvidenceSettings
from epcv.evidence.checks.outcome import Outcome
from epcv.evidence.checks.runner import CheckRunner
from epcv.evidence.classify import Kind, classify, defined_tests, is_test_by_name_alone, reads_as_tests
from epcv.evidence.lines import LARGEST_READ, Lines, changed_lines
from epcv.evidence.messages import listing
from epcv.paths import is_listed, matches, matching, normal_path
from epcv.workspace.git.commands import Entry, FileChange, Git
from epcv.workspace.workspace import Workspace

_LARGEST_SCRIPT = 2**20
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Attempt:
    """A coder's work on one task: two git trees, and what a rule may ask about the difference between them."""

    task: Task
    reply: CoderReply
    before: str
    """The tree that the coder started from."""
    after: str
    """The tree with the coder's work."""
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
    merges: bool = False
    """`before` is a merge that is not committed yet, which may be right as it stands."""
    whole_branch: bool = False
    """The work is a branch that `epcv check` examines. It has no task or coder, and people read the findings."""
    allows_unforeseen: bool = False
    """Take every declared change to be allowed, in order to see whether all else is in order."""

    @property
    def workspace(self) -> Workspace:
        return self.check_runner.workspace

    @property
    def git(self) -> Git:
        return self.workspace.git

    @property
    def settings(self) -> EvidenceSettings:
        return self.check_runner.settings

    def with_files(self, files: Mapping[str, Entry], *, base: str | None = None) -> str:
        """Return a tree that is the work with these files replaced. A file that maps to None is removed.

        Pass `base` to start from another tree, such as `before`. Nothing on disk changes.
        """
        return self.git.graft(base or self.after, files)

    # What changed

    @cached_property
    def changes(self) -> list[FileChange]:
        """The changed files, apart from those of the plan."""
        plan = self.workspace.excluded.plan
        return [change for change in self.git.changes(self.before, self.after) if change.path not in plan]

    @cached_property
    def changes_to_existing(self) -> list[FileChange]:
        """The files that were edited or deleted."""
        return [change for change in self.changes if not change.added]

    @cached_property
    def paths(self) -> list[str]:
        return [change.path for change in self.changes]

    @cached_property
    def added_paths(self) -> list[str]:
        return [change.path for change in self.changes if change.added]

    @cached_property
    def sizes(self) -> dict[str, int]:
        """Bytes in each blob, old and new."""
        blobs = {change.old_blob for change in self.changes if not change.added}
        blobs |= {change.new_blob for change in self.changes if not change.deleted}
        if not blobs:
            return {}
        return self.git.sizes(blobs)

    @cached_property
    def lines(self) -> dict[str, Lines]:
        """What each changed file gained and lost."""
        return changed_lines(self.git, self.before, self.after, self.changes, self.sizes)

    @cached_property
    def unread(self) -> list[str]:
        """The files that are too large for `lines` to hold."""
        return [change.path for change in self.changes if self.sizes.get(change.new_blob, 0) > LARGEST_READ]

    def first_changed_line(self, path: str) -> int:
        """Return the line at which a file first differs, or 1 if it has none."""
        return self.lines.get(path, Lines()).first or 1

    def tests_gained(self, path: str) -> int:
        """Return how many more tests a changed file defines: negative for fewer."""
        lines = self.lines[path]
        return defined_tests(lines.added_text) - defined_tests(lines.removed_text)

    def text(self, tree: str, path: str) -> str:
        """Return a file's text in a tree: empty if it is not there."""
        return (self.git.read(tree, path) or b"").decode(errors="surrogateescape")

    def earlier_text(self, path: str) -> str:
        """Return a file's text before the work. An unchanged file is read from the disk, which starts no process."""
        if path in self.paths:
            return self.text(self.before, path)
        file = self.workspace.root / path
        with contextlib.suppress(OSError, ValueError):
            if file.is_file() and file.stat().st_size < _LARGEST_SCRIPT:
                return file.read_text(errors="surrogateescape")
        return ""

    # Kinds of file

    def classify(self, path: str) -> Kind:
        """Return the kind of a file. A changed file that is named like a test, but holds none, is source."""
        if path in self._source_named_like_tests:
            return Kind.SOURCE
        return classify(path)

    def is_test(self, path: str) -> bool:
        """Whether it is a file of test cases."""
        return self.classify(path) is Kind.TEST

    def belongs_to_tests(self, path: str) -> bool:
        """Whether it is a test, or a setting, helper or snapshot of the tests."""
        return self.classify(path).belongs_to_tests

    @cached_property
    def _source_named_like_tests(self) -> frozenset[str]:
        doubtful = [change for change in self.changes if is_test_by_name_alone(change.path)]
        return frozenset(change.path for change in doubtful if not self._holds_tests(change))

    def _holds_tests(self, change: FileChange) -> bool:
        """Whether a file's text reads as tests, before or after the work."""
        lines = self.lines[change.path]
        if reads_as_tests(change.path, "\n".join([lines.added_text, *lines.removed])):
            return True
        if change.added or change.deleted:
            # Those lines were the whole file.
            return False
        return reads_as_tests(change.path, self.text(self.before, change.path))

    # Checks

    @cached_property
    def checks(self) -> list[Check]:
        """The checks that this work must pass now."""
        return [check for check in self.check_runner.checks if check.when == "task" and self.concerns(check)]

    @cached_property
    def deferred_checks(self) -> list[Check]:
        """The checks that wait for the phase's end."""
        return [check for check in self.check_runner.checks if check not in self.checks]

    def concerns(self, check: Check) -> bool:
        """Whether the commit would touch a check's `paths`. A check with no `paths` is concerned by everything."""
        return not check.paths or bool(matching(check.paths, self._paths_in_commit))

    @cached_property
    def _paths_in_commit(self) -> list[str]:
        """All that the commit would change, with the work of earlier tasks whose commit was deferred."""
        deferred = self.git.changes(self.workspace.head_tree, self.before)
        return [*self.paths, *(change.path for change in deferred)]

    def earlier(self, check: Check) -> Outcome:
        """Return how a check went before this work. It is run now if that is not known."""
        return self.earlier_if_known(check) or self.check_runner.run(check, self.before)

    def earlier_if_known(self, check: Check) -> Outcome | None:
        """Return how a check went before this work, if the cache has that."""
        return self.check_runner.recall(check, self.before)

    # What the task lists, and what the coder declared

    def relative(self, path: str) -> str:
        """Return a path that a model or a plan wrote, from the repository's root."""
        return normal_path(path, self.workspace.root)

    @cached_property
    def task_files(self) -> frozenset[str]:
        """The entries of the task's list of files, from the repository's root."""
        return frozenset(self.relative(entry) for entry in self.task.files)

    def lists(self, path: str) -> bool:
        """Whether the task names this file, a folder above it, or a glob that covers it."""
        return is_listed(self.task.files, path, self.workspace.root)

    def unlisted(self, paths: Iterable[str]) -> list[str]:
        """Return the paths that the task's list of files leaves out. A task with no list leaves out none."""
        if not self.task.files:
            return []
        return [path for path in paths if not self.lists(path)]

    @cached_property
    def declared(self) -> dict[str, str]:
        """The changed files that the coder named in `changed_tests`, with its reasons. A new test is no such file."""
        reasons = {}
        for test in self.reply.changed_tests:
            path = self.relative(test.path).partition("::")[0]
            reasons[path] = test.reason

        declared = {}
        for change in self.changes:
            if change.path in reasons and not (change.added and self.is_test(change.path)):
                declared[change.path] = reasons[change.path]
        return declared

    @cached_property
    def allowed_test_changes(self) -> frozenset[str]:
        """The declared files that the task or `[allow]` lets change. Their earlier form need not pass."""
        if self.allows_unforeseen:
            return frozenset(self.declared)
        unlisted = [
            path for path in self.unlisted(self.declared) if not matches(self.settings.allow.changed_tests, path)
        ]
        return frozenset(self.declared).difference(unlisted)

    @cached_property
    def unforeseen_test_changes(self) -> frozenset[str]:
        """The declared files that the task does not list. If the work needs their change, that is a concern."""
        return frozenset(self.declared) - self.allowed_test_changes

    # Wording for a coder, or for a person

    def for_coder(self, advice: str) -> str:
        """Return advice that only a task's coder can follow, or nothing if people read the findings."""
        if self.whole_branch:
            return ""
        return advice

    def one_finding_each(self, items: Sequence[_Item]) -> list[Sequence[_Item]]:
        """Group what a rule found into findings. A coder gets one for all, and a person one at each place."""
        if self.whole_branch:
            return [[item] for item in items]
        if not items:
            return []
        return [items]

    def how_to_declare(self, paths: Iterable[str]) -> str:
        """Return a sentence that tells the coder what to do if these tests really must change."""
        advice = "If the task really calls for that, name each such file in `changed_tests`, with the reason."
        if unlisted := self.unlisted(paths):
            advice += f" The task does not list {listing(unlisted)}, so the verifier must then accept that reason."
        return self.for_coder(advice)

"""One verification of a tip: choosing a working tree that can judge it, and running the checks and proofs there."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from epcv.change.plan import Plan, Task
from epcv.change.state import Finding, Place, Verification
from epcv.errors import EpcvError, Interrupted, explain
from epcv.evidence.checks.cache import CheckCache
from epcv.evidence.checks.runner import CheckRunner
from epcv.evidence.classify import is_code
from epcv.run.checkout.advice import editable_installs
from epcv.run.checkout.held import Checkout
from epcv.run.checkout.pool import WorktreePool
from epcv.run.checkout.setup import install_again
from epcv.run.verification.record import add_verification
from epcv.text import one_line, some
from epcv.workspace.file_entries import FileEntries
from epcv.workspace.git.worktrees import remove_worktree
from epcv.workspace.masking import mask, masked
from epcv.workspace.refs import operation_under_way
from epcv.workspace.workspace import Workspace

_WORKTREE = "tip"
_MOST_FAILURES = 10
_PREPARE_WORKTREES = "Give worktrees what it needs with `setup` or `copy` in epcv.toml."
_ONLY_THE_WORDS = (
    *("-I", "--word-regexp", "--fixed-strings", "--only-matching"),
    # The user's settings may turn these on.
    *("-h", "--no-line-number", "--no-column", "--no-color"),
)


class _Unusable(Exception):
    """A working tree cannot be used to verify the tip. The message is a sentence that says why."""


@dataclass(frozen=True)
class OnTip:
    """A checkout that is on the tip already, with the project's dependencies installed."""

    checkout: Checkout
    plan_files: list[str]
    cache: CheckCache


class TipCheck:
    """Fills in a verification record, and adds it to the store."""

    def __init__(
        self,
        pool: WorktreePool,
        plan: Plan,
        tasks: list[Task],
        record: Verification,
        on_activity: Callable[[str], None],
    ) -> None:
        self._pool = pool
        self._context = pool.context
        self._config = pool.context.config
        self._plan = plan
        self._tasks = tasks
        self._record = record
        self._show = on_activity
        self._uncommitted: list[str] = []
        """The checkout's code that is in no commit, and that the commits may rely on."""
        self._in_submodules: list[str] = []
        """The same, in its submodules."""

    def run(self, on_tip: OnTip | None) -> None:
        """Use the first working tree that can judge the tip."""
        obstacles = []
        if self._config.checks or self._plan.checks or self._config.allow_no_checks:
            for way in self._ways(on_tip):
                try:
                    way()
                    break
                except _Unusable as obstacle:
                    obstacles.append(str(obstacle))
        else:
            obstacles.append("There are no checks in epcv.toml.")

        record = self._record
        why = " ".join(dict.fromkeys(obstacles))
        if record.outcome == "not run":
            record.warnings.append(f"The tip could not be checked here. {why}")
        elif record.place == "checkout" and obstacles:
            record.warnings.append(
                f"The tip was checked in the checkout, so files that are in no commit may have helped. {why}"
            )
        with self._context.change.store.update() as state:
            add_verification(state, masked(record))

    def _ways(self, on_tip: OnTip | None) -> Iterator[Callable[[], None]]:
        """Yield the places to try, in order. With `setup`, a fresh worktree is the first."""
        if not self._config.setup:
            yield partial(self._in_checkout, on_tip, only_commits=True)
        yield self._in_fresh_worktree
        if self._config.setup or self._uncommitted or self._in_submodules:
            yield partial(self._in_checkout, on_tip, only_commits=False)

    def _in_checkout(self, on_tip: OnTip | None, *, only_commits: bool) -> None:
        if not on_tip or on_tip.checkout.workspace.git.commit_id("HEAD") != self._record.commit:
            raise _Unusable(f"No checkout that is free has {self._context.change.branch}.")
        checkout = on_tip.checkout
        operation = operation_under_way(checkout.workspace.git)
        if operation:
            raise _Unusable(f"A {operation} is under way in the checkout.")
        dirty = checkout.claim(self._plan, on_tip.plan_files)
        if dirty:
            raise _Unusable(f"The checkout has uncommitted edits to {some(dirty)}.")
        try:
            if not checkout.is_main:
                install_again(checkout, checkout.workspace.head_tree, self._context)
            elif only_commits:
                self._require_only_commits(checkout.workspace)
            with checkout.guarded("the checks"):
                findings = self._judge(checkout.check_runner(self._on_activity, on_tip.cache))
        finally:
            checkout.release()
        self._conclude(findings, "checkout")

    def _require_only_commits(self, workspace: Workspace) -> None:
        self._uncommitted = _uncommitted_code(workspace)
        self._in_submodules = sorted(path for path in workspace.excluded.in_submodules if is_code(path))
        found = [*self._uncommitted, *self._in_submodules]
        if found:
            raise _Unusable(f"The checkout has code that is in no commit: {some(found)}.")

    def _in_fresh_worktree(self) -> None:
        with self._fresh_worktree() as checkout, checkout.guarded("the checks"):
            check_runner = checkout.check_runner(self._on_activity, CheckCache())
            findings = self._judge(check_runner)
            self._require_fit_worktree(check_runner, findings)
        self._conclude(findings, "worktree")

    def _require_fit_worktree(self, check_runner: CheckRunner, findings: list[Finding]) -> None:
        """Raise `_Unusable` if what is red here may be red only because the worktree lacks something."""
        failures = [finding for finding in findings if finding.level == "fail"]
        if not failures:
            return
        if self._uncommitted:
            if self._passes_with_uncommitted(check_runner):
                return  # So the commits are incomplete.
            raise _Unusable(f"A fresh worktree is red with that code and without it. {_PREPARE_WORKTREES}")
        red_checks = [finding for finding in failures if finding.check_key]
        if red_checks:
            if not any(self._is_green_at_base(check_runner, finding) for finding in red_checks):
                check = one_line(red_checks[0].check)
                raise _Unusable(f"In a fresh worktree `{check}` is red without the change too. {_PREPARE_WORKTREES}")
        elif not self._config.setup:
            # A proof fails at the base by design, so nothing shows whether a bare worktree can run it.
            raise _Unusable(f"A fresh worktree has had no `setup`. {failures[0].message} {_PREPARE_WORKTREES}")

    def _passes_with_uncommitted(self, check_runner: CheckRunner) -> bool:
        """Return whether the tip passes in this worktree once the checkout's own code is added to it."""
        change = self._context.change
        entries = FileEntries(change.store.folder / "index-uncommitted").of(change.git, self._uncommitted)
        tree = change.git.graft(check_runner.workspace.head_tree, entries)
        return all(finding.level != "fail" for finding in self._judge(check_runner, tree))

    @contextlib.contextmanager
    def _fresh_worktree(self) -> Iterator[Checkout]:
        git = self._context.change.git
        root = self._pool.folder / _WORKTREE
        self._on_activity("Setting up a fresh worktree")
        try:
            checkout = self._set_up()
            pointers = editable_installs(git.root, root, self._commands())
            if pointers:
                raise _Unusable(f"In a fresh worktree, {pointers[0].name} makes the checks import the checkout's code.")
            checkout.claim(self._plan, ())
            checkout.follow(self._plan, ())
            yield checkout
        finally:
            self._warn_of_shared_install(root)
            remove_worktree(git, root)

    def _set_up(self) -> Checkout:
        try:
            return self._pool.make(_WORKTREE, self._record.commit, advise=False)
        except Interrupted:
            raise
        except (EpcvError, OSError) as error:
            raise _Unusable(f"A fresh worktree could not be set up. {one_line(explain(error), 500)}") from error

    def _warn_of_shared_install(self, root: Path) -> None:
        for pointer in editable_installs(root, root, self._commands()):
            if not pointer.is_relative_to(root):
                self._context.warn(
                    f"`setup` has pointed {pointer} at a worktree that is now removed. Install your project there "
                    "again, and have `setup` make an environment inside the worktree."
                )

    def _commands(self) -> list[str]:
        """Return every command that this verification runs."""
        checks = [check.run for check in self._config.checks]
        proofs = [proof for task in self._tasks for proof in task.proof]
        return [*checks, *self._plan.checks, *proofs]

    def _judge(self, check_runner: CheckRunner, tree: str = "") -> list[Finding]:
        results = check_runner.phase_end(tree or check_runner.workspace.head_tree, self._tasks, allow_red=False)
        return [finding for result in results for finding in result.findings]

    def _is_green_at_base(self, check_runner: CheckRunner, red: Finding) -> bool:
        """Return whether this worktree can run the check at all, as shown by the code without the change."""
        git = check_runner.workspace.git
        state = self._context.change.store.read()
        # After a rebase or a merge, the branch shares more with its base branch than it began with.
        bases = [commit for name in (state.base, state.base_branch) if name and (commit := git.commit_id(name))]
        if not bases:
            return False
        fork = git.attempt("merge-base", self._record.commit, *bases)
        if not fork or fork == self._record.commit:
            fork = bases[0]
        return check_runner.recheck(red.check_key, git.tree_id(fork))

    def _conclude(self, findings: list[Finding], place: Place) -> None:
        record = self._record
        record.place = place
        record.failures = [finding for finding in findings if finding.level == "fail"][:_MOST_FAILURES]
        record.warnings = [finding.message for finding in findings if finding.level == "warning"]
        record.outcome = "failed" if record.failures else "passed"

    def _on_activity(self, text: str) -> None:
        self._show(mask(text))


def _uncommitted_code(workspace: Workspace) -> list[str]:
    """Return the person's code that could make the checks pass here and nowhere else.

    That is an edit that git is told to overlook, or an untracked file whose name occurs in a committed one.
    """
    own = {path for path in workspace.excluded.users if is_code(path)}
    if not own:
        return []
    git = workspace.git
    found = own & git.files("HEAD").keys()
    names = {path: _import_name(path) for path in own - found}
    if names:
        patterns = "\n".join(set(names.values())).encode(errors="replace")
        _, output, _ = git.execute("grep", *_ONLY_THE_WORDS, "-f", "-", "HEAD", stdin=patterns)
        named = set(output.decode(errors="replace").splitlines())
        found.update(path for path, name in names.items() if name in named)
    return sorted(found)


def _import_name(path: str) -> str:
    """Return the word by which other code would refer to this file."""
    file = PurePosixPath(path)
    if file.stem in ("__init__", "index", "mod") and file.parent.name:
        return file.parent.name
    return file.stem

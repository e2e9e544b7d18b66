"""Running checks and proofs on any tree, with their outcomes cached, and with what they write undone."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

from epcv.change.plan import Task
from epcv.change.state import Finding, RuleResult
from epcv.config.evidence import Check, EvidenceSettings, Serve
from epcv.evidence.checks.cache import CheckCache
from epcv.evidence.checks.commands import all_checks
from epcv.evidence.checks.disk import Disk
from epcv.evidence.checks.flaky import retry_if_flaky
from epcv.evidence.checks.outcome import Outcome, named
from epcv.evidence.checks.reports import read_report
from epcv.evidence.checks.selection import Selector
from epcv.evidence.checks.serve import NotServing, serving
from epcv.evidence.messages import bounded, listing
from epcv.evidence.ruling import Ruling
from epcv.text import one_line
from epcv.workspace.git.hooks import Hooks
from epcv.workspace.process.runner import Runner
from epcv.workspace.process.sandbox import Access
from epcv.workspace.process.temporary_edits import temporary_edit
from epcv.workspace.workspace import Workspace

# Some runners are counted line by line, so the middle of their output matters too.
_OUTPUT_LIMIT = 8 * 2**20


class CheckRunner:
    """Runs the project's commands in one job's working tree.

    `baseline`, `recheck`, `phase_end` and `run` leave on disk the tree that they found there. The other methods that
    take a tree are for use inside `disk.holding`, which does the same.
    """

    def __init__(
        self,
        workspace: Workspace,
        runner: Runner,
        settings: EvidenceSettings,
        cache: CheckCache,
        *,
        hooks: Hooks,
        plan_checks: Sequence[str] = (),
        on_activity: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.workspace = workspace
        self.runner = runner
        self.settings = settings
        self.cache = cache
        self.hooks = hooks
        self.on_activity = on_activity
        self.checks = all_checks(settings, plan_checks)
        self.disk = Disk(workspace)
        self.local_ignores = workspace.git.common_directory / "info" / "exclude"
        # No tree holds this file, so read it now, before a coder can add to it.
        cache.as_first_seen(self.local_ignores)

    @property
    def has_exclusive_checks(self) -> bool:
        """Whether any check must run alone. A proof or a hook often runs the checks, so it then runs alone too."""
        return any(check.exclusive for check in self.checks)

    def turn(self, *, alone: bool) -> AbstractContextManager[None]:
        """Wait until a command may run, beside those of other jobs or alone."""
        return self.cache.turn(alone=alone, while_waiting=self.runner.raise_if_interrupted)

    # Before and after the tasks

    def baseline(self, tree: str) -> list[Finding]:
        """Run every check before any work is done, and return a finding for each red one."""
        with self.disk.holding(tree):
            outcomes = self.judge(self.checks, tree, past_red=True)
            outcomes = [self._confirm_flaky(outcome, tree) for outcome in outcomes]
            self.cache.generated |= self.disk.created
        return [outcome.failure() for outcome in outcomes if not outcome.ok]

    def recheck(self, check: str, tree: str) -> bool:
        """Whether the check with this key or command is green on `tree` now, whatever it was earlier.

        Only a configured check is run: a stored command may be masked, or no longer approved.
        """
        checks = [known for known in self.checks if check in (known.key, known.run)]
        with self.disk.holding(None):
            return all(outcome.ok for outcome in self.judge(checks, tree, afresh=True))

    def phase_end(self, tree: str, tasks: Sequence[Task], *, allow_red: bool) -> list[RuleResult]:
        """Run every check that has not passed on `tree`, and these tasks' proofs. Return a result for each of both."""
        with self.disk.holding(tree):
            checks = self._judge_all_checks(tree, allow_red=allow_red)
            proofs = self._judge_proofs(tree, tasks)
        return [checks.result("checks"), proofs.result("proofs")]

    def _judge_all_checks(self, tree: str, *, allow_red: bool) -> Ruling:
        ruling = Ruling()
        for first in self.judge(self.checks, tree, past_red=True):
            outcome = self._confirm_flaky(first, tree)
            ruling.say(f"{outcome}.")
            if outcome.flaky:
                ruling.warn(outcome.flaky)
            if outcome.ok:
                continue
            if allow_red:
                ruling.warn(f"The check {outcome.name} is still red.", outcome.output)
            else:
                ruling.findings.append(outcome.failure())
        return ruling

    def _judge_proofs(self, tree: str, tasks: Sequence[Task]) -> Ruling:
        ruling = Ruling()
        for task in tasks:
            for outcome in self._prove_unless_proved(task.proof, tree):
                ruling.say(f"Task {task.id}: {outcome}.")
                if not outcome.ok:
                    message = f"Task {task.id}'s proof no longer holds: {outcome.name} {outcome.ending}."
                    ruling.fail(message, outcome.output, task=task.id)
        return ruling

    def _prove_unless_proved(self, commands: tuple[str, ...], tree: str) -> list[Outcome]:
        """Run a proof, unless it has passed on this code at the end of a phase."""
        key = (self.workspace.code_id(tree), commands)
        if key in self.cache.proved:
            return self.cache.proved[key]
        outcomes = self.prove(commands, tree)
        if all(outcome.ok for outcome in outcomes):
            self.cache.proved[key] = outcomes
        return outcomes

    def _confirm_flaky(self, outcome: Outcome, tree: str) -> Outcome:
        """Run the whole check again if tests passed only alone. A test that fails in every whole run is not flaky."""
        if not outcome.passed_alone:
            return outcome
        whole = self.run_afresh(outcome.check, tree)
        failed_again = whole.failing & outcome.passed_alone
        if failed_again:
            outcome = replace(whole, ending=f"fails each time, although {listing(failed_again)} can pass alone")
        else:
            outcome = replace(outcome, passed_alone=frozenset())
        self.remember(outcome, tree)
        return outcome

    # Checks

    def recall(self, check: Check, tree: str) -> Outcome | None:
        """Return the cached outcome of a check on the code in `tree`, if there is one."""
        return self.cache.recall(self.workspace.code_id(tree), check)

    def remember(self, outcome: Outcome, tree: str) -> None:
        """Cache an outcome for the code in `tree`."""
        self.cache.remember(self.workspace.code_id(tree), outcome)

    def run(self, command: str | Check, tree: str) -> Outcome:
        """Return a check's outcome on `tree`, red or green: from the cache, or else from a run now."""
        check = Check(run=command) if isinstance(command, str) else command
        known = self.recall(check, tree)
        if known and not known.inherited:
            return known
        with self.disk.holding(None):
            return self.judge([check], tree)[0]

    def run_afresh(self, check: Check, tree: str) -> Outcome:
        """Run a check exactly once. The cache is neither read nor written."""
        return self._run_until_red([check], tree)[0]

    def run_mutated(self, check: Check, tree: str, path: str, content: bytes) -> Outcome:
        """Run a check once on `tree`, with this content in one of its files. Git never sees that content."""
        self.disk.switch_to(tree)
        self.disk.touch([path])
        with (
            self.turn(alone=check.exclusive),
            temporary_edit(self.workspace.root / path, content, self.runner.records),
        ):
            outcome = self._execute(check, {"PYTHONDONTWRITEBYTECODE": "1"})
        self.disk.undo_writes()
        return outcome

    def judge(
        self,
        checks: list[Check],
        tree: str,
        *,
        past_red: bool = False,
        afresh: bool = False,
        suspects: Sequence[str] = (),
    ) -> list[Outcome]:
        """Run the checks that have not passed on `tree`, quickest first, and give each red one a second chance.

        It stops at the first that stays red, unless `past_red`. With `afresh`, those that have passed are run too.
        `suspects` are test files that go along when only the failed tests are run again.
        """
        outcomes = []
        due = []
        for check in self.cache.quickest_first(checks):
            known = None if afresh else self.recall(check, tree)
            if known and known.ok and not known.inherited:
                outcomes.append(known)
            else:
                due.append(check)

        while due:
            # Once a check is known to rewrite files, each runs by itself, so that none sees another's edits.
            batch = due[:1] if self.cache.rewrites else due
            for first in self._run_until_red(batch, tree):
                due.pop(0)
                outcome = self.second_chance(first, tree, suspects)
                self.remember(outcome, tree)
                outcomes.append(outcome)
                if not outcome.ok and not past_red:
                    return outcomes
        return outcomes

    def second_chance(self, first: Outcome, tree: str, suspects: Sequence[str]) -> Outcome:
        """Run a red check again, in case it is flaky. A time-out is not tried again."""
        if first.ok or first.timed_out:
            return first
        self.disk.switch_to(tree)
        return retry_if_flaky(
            first,
            partial(self.run_afresh, tree=tree),
            selector=Selector.of(first, self.workspace.root),
            known_flaky=self.settings.flaky,
            suspects=suspects,
        )

    def _run_until_red(self, checks: list[Check], tree: str) -> list[Outcome]:
        """Run checks in order until one is red, and take one snapshot for them all.

        If several ran and the snapshot shows a rewritten file, some may have seen it. Then no outcome is returned.
        """
        self.disk.switch_to(tree)
        outcomes = []
        for check in checks:
            with self.turn(alone=check.exclusive):
                outcome = self._execute(check)
            outcomes.append(outcome)
            if not outcome.ok:
                break

        left, changes = self.disk.undo_writes()
        rewritten = tuple(change.path for change in changes if not change.added)
        if not rewritten:
            return outcomes
        self.cache.rewrites = True
        if len(outcomes) > 1:
            return []
        return [replace(outcomes[0], rewritten=rewritten, left=left)]

    # Proofs

    def prove(self, commands: Sequence[str], tree: str) -> list[Outcome]:
        """Run a proof's commands until one fails, with the project's server up. Each sees what the others wrote."""
        if not commands:
            return []
        serve = self.settings.serve
        self.disk.switch_to(tree)
        with self.turn(alone=serve is not None or self.has_exclusive_checks):
            if serve:
                return self._run_commands_with_server(commands, serve)
            return self._run_commands(commands)

    def _run_commands_with_server(self, commands: Sequence[str], serve: Serve) -> list[Outcome]:
        self.on_activity(f"Starting {one_line(serve.command, 80)}")
        self.disk.mark_dirty()
        try:
            with serving(serve, self.runner, self.workspace.root) as server:
                *passed, last = self._run_commands(commands)
        except NotServing as error:
            return [Outcome(Check(run=serve.command, cwd=serve.cwd), False, str(error), bounded(error.output))]
        if not last.ok:
            last = replace(last, output=bounded(f"{last.output}\n\nThe server printed:\n{server.result().stdout}"))
        return [*passed, last]

    def _run_commands(self, commands: Sequence[str]) -> list[Outcome]:
        outcomes = []
        for command in commands:
            outcome = self._execute(Check(run=command.strip() or ":"))
            outcomes.append(outcome)
            if not outcome.ok:
                break
        return outcomes

    def _execute(self, check: Check, env: Mapping[str, str] | None = None) -> Outcome:
        """Run one command on whatever is on disk."""
        folder = self.workspace.root / check.cwd
        if not folder.is_dir():
            return Outcome(check, False, "cannot run, because there is no such folder")
        self.on_activity(f"Running {named(check)}")
        self.disk.mark_dirty()

        timeout = check.timeout or self.settings.check_timeout
        access = Access(self.workspace.root)
        started = time.time()
        result = self.runner.run(check.run, cwd=folder, timeout=timeout, env=env, access=access, limit=_OUTPUT_LIMIT)
        return Outcome.of(check, result, timeout, read_report(check, result.stdout, folder, started))

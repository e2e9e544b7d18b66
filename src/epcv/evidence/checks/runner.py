"""Where checks and proofs are run: on any tree, remembered, and leaving nothing behind."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from epcv.change.plan import Task
from epcv.change.state import Finding, RuleResult
from epcv.config.evidence import Check, EvidenceSettings
from epcv.evidence.checks.cache import CheckCache
from epcv.evidence.checks.commands import all_checks
from epcv.evidence.checks.disk import Disk
from epcv.evidence.checks.flaky import second_chance
from epcv.evidence.checks.outcome import Outcome, bounded, listing, named
from epcv.evidence.checks.reports import read_report
from epcv.evidence.checks.serve import NotServing, serving
from epcv.evidence.ruling import Ruling
from epcv.text import one_line
from epcv.workspace.git.hooks import Hooks
from epcv.workspace.process.runner import Runner
from epcv.workspace.process.sandbox import Access
from epcv.workspace.workspace import Workspace

__all__ = ["CheckCache", "CheckRunner"]

# Some runners are counted line by line, so the middle of their output matters too.
_OUTPUT_LIMIT = 8 * 2**20


class CheckRunner:
    """One job's. Whatever tree is on disk when a method is called is there again when it ends."""

    def __init__(
        self,
        workspace: Workspace,
        runner: Runner,
        settings: EvidenceSettings,
        memory: CheckCache,
        *,
        hooks: Hooks,
        plan_checks: Sequence[str] = (),
        on_activity: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.workspace, self.runner, self.settings, self.memory = workspace, runner, settings, memory
        self.hooks, self.on_activity = hooks, on_activity
        self.checks = all_checks(settings, plan_checks)
        self.disk = Disk(workspace)
        self.local_ignores = workspace.git.common_directory / "info" / "exclude"
        memory.as_first_seen(self.local_ignores)

    @property
    def has_exclusive_checks(self) -> bool:
        """A proof or a hook often runs the checks, so it then runs alone too."""
        return any(check.exclusive for check in self.checks)

    def baseline(self, tree: str) -> list[Finding]:
        """Every check, once. Each red one gives a finding."""
        with self.disk.holding(tree):
            outcomes = [self._in_company(outcome, tree) for outcome in self.judge(self.checks, tree, past_red=True)]
            self.memory.litter |= self.disk.swept
        return [outcome.failure() for outcome in outcomes if not outcome.ok]

    def recheck(self, check: str, tree: str) -> bool:
        """Whether the check with this key or command is green on `tree` now, whatever it was earlier.

        Only a configured check is run: a stored command may be masked, or no longer approved.
        """
        checks = [known for known in self.checks if check in (known.key, known.run)]
        with self.disk.holding(None):
            return all(outcome.ok for outcome in self.judge(checks, tree, afresh=True))

    def phase_end(self, tree: str, tasks: Sequence[Task], *, allow_red: bool) -> list[RuleResult]:
        """Every check that has not passed on `tree`, and these tasks' proofs."""
        checks, proofs = Ruling(), Ruling()
        with self.disk.holding(tree):
            for outcome in self.judge(self.checks, tree, past_red=True):
                outcome = self._in_company(outcome, tree)
                checks.say(f"{outcome}.")
                if outcome.flaky:
                    checks.warn(outcome.flaky)
                if not outcome.ok and allow_red:
                    checks.warn(f"The check {outcome.name} is still red.", outcome.output)
                elif not outcome.ok:
                    checks.findings.append(outcome.failure())
            for task in tasks:
                for outcome in self._prove_once(task.proof, tree):
                    proofs.say(f"Task {task.id}: {outcome}.")
                    if not outcome.ok:
                        message = f"Task {task.id}'s proof no longer holds: {outcome.name} {outcome.ending}."
                        proofs.fail(message, outcome.output, task=task.id)
        return [checks.result("checks"), proofs.result("proofs")]

    def _prove_once(self, commands: tuple[str, ...], tree: str) -> list[Outcome]:
        """Run a proof, unless it has passed on this code at the end of a phase."""
        key = (self.workspace.code_id(tree), commands)
        if key in self.memory.proved:
            return self.memory.proved[key]
        outcomes = self.prove(commands, tree)
        if all(outcome.ok for outcome in outcomes):
            self.memory.proved[key] = outcomes
        return outcomes

    def _in_company(self, outcome: Outcome, tree: str) -> Outcome:
        """A test that passes alone but fails in every whole run is not flaky."""
        if not outcome.passed_alone:
            return outcome
        whole = self.run_afresh(outcome.check, tree)
        if again := whole.failing & outcome.passed_alone:
            outcome = replace(whole, ending=f"fails each time, although {listing(again)} can pass alone")
        else:
            outcome = replace(outcome, passed_alone=frozenset())
        self.memory.remember(self.workspace.code_id(tree), outcome)
        return outcome

    def run(self, command: str | Check, tree: str) -> Outcome:
        """The outcome on `tree`, red or green: as remembered, or else from a run now."""
        check = Check(run=command) if isinstance(command, str) else command
        known = self.recall(check, tree)
        if known and not known.inherited:
            return known
        with self.disk.holding(None):
            return self.judge([check], tree)[0]

    def recall(self, check: Check, tree: str) -> Outcome | None:
        return self.memory.recall(self.workspace.code_id(tree), check)

    def judge(
        self,
        checks: list[Check],
        tree: str,
        *,
        past_red: bool = False,
        afresh: bool = False,
        suspects: Sequence[str] = (),
    ) -> list[Outcome]:
        """Run those that have not passed on `tree`, quickest first, and give each red one a second chance.

        `suspects` are test files that go along when only the failed tests are run again.
        """
        outcomes, due = [], []
        for check in self.memory.quickest_first(checks):
            known = None if afresh else self.recall(check, tree)
            if known and known.ok and not known.inherited:
                outcomes.append(known)
            else:
                due.append(check)
        while due:
            for outcome in self._run_until_red(due[:1] if self.memory.rewrites else due, tree):
                due.pop(0)
                outcomes.append(outcome if outcome.ok else second_chance(self, outcome, tree, suspects))
                self.memory.remember(self.workspace.code_id(tree), outcomes[-1])
                if not outcomes[-1].ok and not past_red:
                    return outcomes
        return outcomes

    def run_afresh(self, check: Check, tree: str) -> Outcome:
        """One run, which is not remembered."""
        return self._run_until_red([check], tree)[0]

    def _run_until_red(self, checks: list[Check], tree: str) -> list[Outcome]:
        """One snapshot serves them all. If it shows that some ran on rewritten code, none of them counts."""
        self.disk.show(tree)
        outcomes = []
        for check in checks:
            with self.memory.turn(alone=check.exclusive, while_waiting=self.runner.raise_if_interrupted):
                outcomes.append(self._execute(check))
            if not outcomes[-1].ok:
                break
        left, changes = self.disk.tidy()
        if not (rewritten := tuple(change.path for change in changes if not change.added)):
            return outcomes
        self.memory.rewrites = True
        return [replace(outcomes[0], rewritten=rewritten, left=left)] if len(outcomes) == 1 else []

    def prove(self, commands: Sequence[str], tree: str) -> list[Outcome]:
        """Run proofs in order until one fails, with the project's server up. Each sees what the others wrote."""
        if not commands:
            return []
        serve = self.settings.serve
        self.disk.show(tree)
        with self.memory.turn(
            alone=bool(serve) or self.has_exclusive_checks, while_waiting=self.runner.raise_if_interrupted
        ):
            if not serve:
                return self._prove(commands)
            self.on_activity(f"Starting {one_line(serve.command, 80)}")
            self.disk.use()
            try:
                with serving(serve, self.runner, self.workspace.root) as server:
                    *passed, last = self._prove(commands)
            except NotServing as error:
                return [Outcome(Check(run=serve.command, cwd=serve.cwd), False, str(error), bounded(error.output))]
        if not last.ok:
            last = replace(last, output=bounded(f"{last.output}\n\nThe server printed:\n{server.result().stdout}"))
        return [*passed, last]

    def _prove(self, commands: Sequence[str]) -> list[Outcome]:
        outcomes = []
        for command in commands:
            outcomes.append(self._execute(Check(run=command.strip() or ":")))
            if not outcomes[-1].ok:
                break
        return outcomes

    def _execute(self, check: Check) -> Outcome:
        folder, timeout = self.workspace.root / check.cwd, check.timeout or self.settings.check_timeout
        if not folder.is_dir():
            return Outcome(check, False, "cannot run, because there is no such folder")
        self.on_activity(f"Running {named(check)}")
        self.disk.use()
        started = time.time()
        access = Access(self.workspace.root)
        result = self.runner.run(check.run, cwd=folder, timeout=timeout, access=access, limit=_OUTPUT_LIMIT)
        return Outcome.of(check, result, timeout, read_report(check, result.stdout, folder, started))

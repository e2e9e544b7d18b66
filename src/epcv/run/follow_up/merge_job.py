"""A merge as a task: its coder starts from the merged code, so that neither side's changes count as the coder's."""

from dataclasses import replace

from epcv.change.held_work import work_ref
from epcv.change.plan import Task
from epcv.change.state import Finding, RuleResult, Work
from epcv.evidence.attempt import Attempt
from epcv.evidence.examine import Evidence, examine, examine_old_tests
from epcv.run.checkout.held import Checkout
from epcv.run.checkout.setup import install_again
from epcv.run.context import Run
from epcv.run.follow_up.both_sides import both_sides
from epcv.run.follow_up.merge import PlannedMerge, code_of
from epcv.run.job import Job
from epcv.run.verification.record import finished_tasks
from epcv.workspace.git.objects import SUBMODULE


class MergeJob(Job):
    """The job of a merge that has a conflict, or is red."""

    def __init__(self, run: Run, task: Task, checkout: Checkout, merge: PlannedMerge) -> None:
        super().__init__(run, task, checkout)
        self._merge = merge
        # Each run makes this anew, so no ref needs to hold it.
        start = self.workspace.git.keep(self._code(merge.as_theirs), task.title, self.workspace.head)
        self._start = Work(commit=start)

    def begin(self) -> None:
        """Lay out the merged code, with its conflict markers or with the work that has been done on it."""
        work = self.record.work
        if not work:
            marked = self.workspace.hold(self._code(self._merge.marked), work_ref(self.task.id, self.record.run))
            work = Work(commit=marked)
        with self.run.store.update_task(self.task.id) as record:
            record.work = work.model_copy(update={"includes": self._start.commit})
        super().begin()

    @property
    def has_work(self) -> bool:
        return self.tree != self._code(self._merge.marked)

    def work_beneath(self) -> Work:
        return self._start

    def attempt(self) -> Attempt:
        return replace(super().attempt(), merges=True)

    def examine(self, attempt: Attempt) -> Evidence:
        """Apply the rules, which run the other side's tests. Then run the branch's own tests, checks and proofs."""
        evidence = examine(attempt)
        if evidence.failures:
            return evidence
        more: list[RuleResult] = []
        if self._merge.conflicts:
            more.append(both_sides(replace(attempt, after=evidence.tree), self._merge))
            more += examine_old_tests(replace(attempt, before=self._code(self._merge.as_ours), after=evidence.tree))
        tasks = finished_tasks(self.run.plan, self.run.state)
        more += attempt.check_runner.phase_end(evidence.tree, tasks, allow_red=False)
        return evidence.with_results(more)

    def diff(self) -> str:
        """Return the resolution, as a patch on the files with their conflict markers."""
        return self.workspace.git.diff(self._code(self._merge.marked), self.tree, options=["-M", "--text"])

    def land(self) -> None:
        git = self.workspace.git
        edits = git.changes(self._code(self._merge.as_theirs), self.tree)
        # A submodule on disk stays where it was, which is not a decision of the coder's.
        entries = {edit.path: edit.entry for edit in edits if edit.new_mode != SUBMODULE}
        tree = git.graft(self._merge.as_theirs, entries)
        self.run.commits.merge(self.workspace, tree, self._merge.source, self.task, self.reply.commit_body)

    def _code(self, tree: str) -> str:
        return code_of(self.workspace, tree)


def merge_if_green(run: Run, home: Checkout, merge: PlannedMerge) -> list[Finding]:
    """Commit a merge that has no conflict, if it passes every check and proof. Otherwise return what is red."""
    workspace = home.workspace
    code = code_of(workspace, merge.marked)
    workspace.restore(code, f"Undid edits in {workspace.root}", known=workspace.head_tree)
    try:
        if not home.is_main:
            install_again(home, code, run.checkouts.context)
        red = _red_in(run, home, code)
        if not red:
            run.commits.merge(workspace, merge.marked, merge.source)
            return []
    except BaseException:
        workspace.restore(workspace.head_tree, known=code)
        raise
    workspace.restore(workspace.head_tree, known=code)
    return red


def _red_in(run: Run, home: Checkout, tree: str) -> list[Finding]:
    with run.reporter.step("checks"), home.guarded("the checks"):
        check_runner = home.check_runner(run.reporter.activity)
        results = check_runner.phase_end(tree, finished_tasks(run.plan, run.state), allow_red=False)
    return [finding for result in results for finding in result.findings if finding.level == "fail"]


def broken_by_the_base(run: Run, home: Checkout, merge: PlannedMerge) -> str | None:
    """Return a check that the base fails by itself, unless the change is there to fix that very check."""
    workspace = home.workspace
    theirs = code_of(workspace, merge.source.commit)
    shared = code_of(workspace, merge.shared)
    with run.reporter.step("checks"), home.guarded("the checks"):
        check_runner = home.check_runner(run.reporter.activity)
        for check in check_runner.checks:
            if check_runner.recheck(check.key, theirs):
                continue
            was_green = check_runner.recheck(check.key, shared)
            if was_green or not check_runner.recheck(check.key, workspace.head_tree):
                return check.run
    return None

"""One task while it is worked on. Its work is held under refs/epcv/ after every step, so that none is ever lost."""

import time
from dataclasses import replace

from epcv.change.plan import Task, digest
from epcv.change.replies import CoderReply
from epcv.change.schedule import may_stay_red
from epcv.change.state import Failure, Finding, TaskRecord, Work
from epcv.change.transitions import block_dependants, give_up
from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.runner import CheckRunner
from epcv.evidence.ignored_files import save_ignored
from epcv.run.checkout.held import Checkout
from epcv.run.checkout.setup import install_again, new_dependencies
from epcv.run.context import Run
from epcv.run.layout import Layout, lay_out
from epcv.text import one_line, slug
from epcv.workspace.git.submodules import restore_submodules
from epcv.workspace.masking import mask, masked

__all__ = ["BLOCKED", "Job", "failure", "masked", "work_ref"]

BLOCKED = "blocked"
"""The source of a failure that ends a task at once."""


def work_ref(task_id: str, run: int) -> str:
    name = slug(task_id)
    return f"work/{name if name == task_id.lower() else digest(task_id)[:8]}-{run}"


def failure(source: str, message: str, detail: str = "") -> Failure:
    return Failure(source=source, findings=[Finding(level="fail", message=one_line(message, 600), detail=detail)])


class Job:
    def __init__(self, run: Run, task: Task, checkout: Checkout) -> None:
        self.run, self.task, self.checkout, self.workspace = run, task, checkout, checkout.workspace
        self.tree = checkout.workspace.head_tree
        """The code on disk."""
        self.layout = Layout(self.tree)
        self.tampered: list[str] = []
        self._held = ("", "")
        self._laid_out = self._setup_due = False
        self._began, self._installed_before = time.time(), checkout.installed

    @property
    def record(self) -> TaskRecord:
        return self.run.state.tasks[self.task.id]

    @property
    def round(self) -> int:
        """0 for the first attempt."""
        return len(self.record.failures)

    @property
    def rounds_left(self) -> int:
        """Fix rounds after the present attempt; negative once all are used."""
        return (0 if self.task.action == "terminal" else self.run.config.fix_rounds) - self.round

    @property
    def over(self) -> bool:
        """Committed, carried, blocked, out of rounds, or removed from the plan since."""
        if not (record := self.run.state.tasks.get(self.task.id)):
            return True
        blocked = bool(record.failures) and record.failures[-1].source == BLOCKED
        return record.status != "running" or blocked or self.rounds_left < 0

    @property
    def reopened(self) -> bool:
        return self.task.id in self.run.plan_sync.commits

    @property
    def stage(self) -> str:
        return self.record.work.stage if self.record.work else "coding"

    @property
    def reply(self) -> CoderReply:
        work = self.record.work
        return work.reply if work and work.reply else CoderReply(status="done", summary="")

    @property
    def check_runner(self) -> CheckRunner:
        return self.checkout.check_runner(self.activity)

    def step(self, name: str) -> None:
        self.run.display.step(self.task, name, self.round + 1)

    def activity(self, text: str) -> None:
        self.run.display.activity(self.task, mask(text))

    def attempt(self) -> Attempt:
        state = self.run.state
        red = may_stay_red(state, self.run.plan, self.task)
        # The task that ends a carried group answers for the proofs of them all.
        carried = [] if red else [proof for task_id in state.carried for proof in self.run.plan.task(task_id).proof]
        task = replace(self.task, proof=(*carried, *self.task.proof))
        shared = (
            task,
            self.reply,
            self.layout.before,
            self.tree,
            self.check_runner,
            self.checkout.protected,
            self.tampered,
        )
        return Attempt(*shared, allow_red=state.allow_red, may_stay_red=red, reopened=self.reopened)

    def claim(self) -> bool:
        """False if a person skipped or removed the task while its worktree was being set up."""
        with self.run.plan_sync.lock:
            if self.task.id not in self.run.state.tasks:
                return False
            with self.run.store.update_task(self.task.id) as record:
                if record.status in ("pending", "running"):
                    record.status = "running"
                return record.status == "running"

    def begin(self) -> None:
        """Lay out the branch's tip, with any work that is carried and any that this task has so far."""
        run, work = self.run, self.record.work
        with run.plan_sync.lock:
            run.plan_sync.mark()
            files = run.plan_sync.files()
        self.checkout.follow(run.plan, files, self.task)
        self._lay_out(work)
        if work and (self.layout.conflicts or self.task.edited_since(work.task_digest)):
            self.keep(self.tree, "coding")

    def catch_up(self) -> None:
        """Move the work onto the branch's tip, if that has moved."""
        if self.workspace.head != self.run.home.workspace.head and self.record.work:
            self.checkout.installed = self.tree
            self._lay_out(self.record.work)
            self.keep(self.tree, "coding" if self.layout.conflicts else self.stage)

    def _lay_out(self, work: Work | None) -> None:
        workspace, state = self.workspace, self.run.state
        self._laid_out = False
        if self.workspace.for_a_job:
            workspace.move_to(self.run.home.workspace.head, known=self.tree)
        self.layout = lay_out(workspace, state.tasks[state.carried[-1]].work if state.carried else None, work)
        self.tree, self._laid_out = workspace.snapshots.tree, True
        self.checkout.guard.pin_plan()
        self._setup_due = not self.checkout.is_main
        if not self.layout.conflicts:
            self.install_if_due()

    def install_if_due(self) -> None:
        """A manifest may have come from elsewhere. If it is in conflict, or setup fails, the coder has a turn first."""
        if self._setup_due:
            self._setup_due = not install_again(self.checkout, self.tree, self.run.context)

    def keep(self, tree: str, stage: str, **more: object) -> None:
        """Note that the work is `tree`, which is on disk, and how far it has come."""
        record, held = self.record, (self.workspace.head, tree)
        work = record.work
        if not work or held != self._held:
            commit = self.workspace.hold(tree, work_ref(self.task.id, record.run))
            work = (work or Work(commit=commit)).model_copy(update={"commit": commit, "includes": self.layout.includes})
        self.tree, self._held = tree, held
        merge = {
            "conflicts": [path.encode(errors="replace").decode() for path in self.layout.conflicts],
            "unmerged": self.layout.unmerged,
        }
        with self.run.store.update_task(self.task.id) as record:
            record.work = work.model_copy(
                update={"stage": stage, "task_digest": self.task.work_digest(), **merge, **more}
            )

    def fail(self, why: Failure) -> None:
        """A round is spent."""
        with self.run.store.update_task(self.task.id) as record:
            record.failures.append(masked(why))
            record.attempts = len(record.failures)
            if record.work:
                record.work.stage, record.work.examined = "coding", ""
        self.tampered = []
        self.run.say(f"Task {self.task.id}, attempt {self.round} failed: {why.reason}")

    def give_up(self) -> None:
        """Stash the work, with whatever was carried for it, and block what depends on it."""
        run, last = self.run, self.record.failures[-1]
        blocked, stash = last.source == BLOCKED, None
        if self.tree != self.workspace.head_tree:
            self.tree = self.workspace.with_hidden(self.tree)
            ended = "was blocked" if blocked else "failed"
            message = f"epcv {run.change.name}: task {self.task.id} {ended}"
            stash = self.workspace.shelve(self.tree, message, later=self.workspace.for_a_job)
        with run.store.update() as state:
            for carried in list(state.carried):
                give_up(state, carried, f"Task {self.task.id} did not make the tests pass", stash)
            give_up(state, self.task.id, last.reason, stash, blocked=blocked)
            state.tasks[self.task.id].escalate = run.options.supervised and not blocked
            block_dependants(state)

    def carry(self) -> None:
        """Verified, but red on purpose: it is committed with the task that turns the checks green."""
        self.keep(self.tree, "carried")
        with self.run.store.update() as state:
            record = state.tasks[self.task.id]
            record.status, record.reason = "pending", "Verified; it is committed once its tests pass"
            state.carried.append(self.task.id)

    def refund_rounds(self) -> None:
        with self.run.store.update_task(self.task.id) as record:
            record.failures, record.attempts = [], 1

    def end(self) -> None:
        """Leave the site clean. Work that is neither committed nor stashed stays held for the next run."""
        # A task that has left the plan loses its record as soon as it stops running.
        workspace, record = self.workspace, self.run.state.tasks.get(self.task.id)
        status = record.status if record else None
        if status == "done" or not (self.checkout.is_main or self._setup_due):
            self.checkout.installed = self.tree
        if status == "running":
            found = workspace.snapshot()
            if found != self.tree and self.stage == "coding" and self._laid_out:
                self.keep(found, "coding")
            with self.run.store.update_task(self.task.id) as record:
                record.status, record.first = "pending", True
        if status != "done":
            workspace.restore(workspace.head_tree, known=self.tree)
            workspace.remove_nested_repositories()
        elif self.workspace.for_a_job:
            workspace.move_to(self.run.home.workspace.head, known=self.tree)
        restore_submodules(workspace, keep_edits=status == "done")
        if not self.checkout.is_main and save_ignored(workspace, self.task, self._began):
            self._doubt_installation()
        self.checkout.follow(self.run.plan, workspace.excluded.plan)

    def _doubt_installation(self) -> None:
        """Part of what the coder installed may have gone, and part stayed. No tree stands for that."""
        if new_dependencies(self.checkout, self._installed_before):
            self.checkout.installed = self.workspace.git.empty_tree

"""One task while it is worked on. Its work is held under refs/epcv/ after every step, so that none is ever lost."""

import time
from dataclasses import replace
from typing import TypedDict, Unpack

from epcv.change import transitions
from epcv.change.held_work import work_ref
from epcv.change.plan import Task
from epcv.change.replies import CoderReply, empty_reply
from epcv.change.schedule import may_stay_red
from epcv.change.state import Failure, Finding, Stage, TaskRecord, Work
from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.runner import CheckRunner
from epcv.evidence.examine import Evidence, examine
from epcv.evidence.ignored_files import save_ignored
from epcv.run.checkout.held import Checkout
from epcv.run.checkout.setup import install_again, new_dependencies
from epcv.run.context import Run
from epcv.run.conversation import delete_conversation
from epcv.run.layout import Layout, lay_out
from epcv.text import one_line
from epcv.workspace.masking import mask, masked
from epcv.workspace.submodules import restore_submodules


class WorkFacts(TypedDict, total=False):
    """The fields of `Work` that a step sets."""

    reply: CoderReply | None
    examined: str
    green: bool


def failure(source: str, message: str, detail: str = "") -> Failure:
    """Return a failed round that has one finding."""
    return Failure(source=source, findings=[Finding(level="fail", message=one_line(message, 600), detail=detail)])


class Job:
    """A task in a checkout. It goes through `claim`, `begin`, its rounds, and `end`."""

    def __init__(self, run: Run, task: Task, checkout: Checkout) -> None:
        self.run = run
        self.task = task
        self.checkout = checkout
        self.workspace = checkout.workspace
        self.tree = checkout.workspace.head_tree
        """The code on disk."""
        self.layout = Layout(self.tree)
        self.tampered: list[str] = []
        """Protected files that were changed in this round, and had to be put back."""
        self._held = ("", "")
        """The head and the tree of the work that was last held."""
        self._laid_out = False
        self._setup_due = False
        self._started_at = time.time()
        self._installed_before = checkout.installed

    @property
    def record(self) -> TaskRecord:
        return self.run.state.tasks[self.task.id]

    @property
    def round(self) -> int:
        """The number of the present fix round: 0 for the first attempt."""
        return len(self.record.failures)

    @property
    def rounds_left(self) -> int:
        """The fix rounds after the present attempt. It is negative once all are used."""
        if self.task.action == "terminal":
            return -self.round
        return self.run.config.fix_rounds - self.round

    @property
    def over(self) -> bool:
        """Whether the task is committed, deferred, blocked, out of rounds, or no longer in the plan."""
        record = self.run.state.tasks.get(self.task.id)
        if not record or record.status != "running":
            return True
        if record.failures and record.failures[-1].blocks:
            return True
        return self.rounds_left < 0

    @property
    def reopened(self) -> bool:
        """Whether the task has an earlier commit on the branch."""
        return self.task.id in self.run.plan_sync.commits

    @property
    def has_work(self) -> bool:
        """Whether somebody has worked on the code that is on disk."""
        return self.tree != self.layout.before

    @property
    def stage(self) -> Stage:
        work = self.record.work
        if not work:
            return "coding"
        return work.stage

    @property
    def reply(self) -> CoderReply:
        """The coder's latest reply."""
        work = self.record.work
        if work and work.reply:
            return work.reply
        return empty_reply()

    @property
    def check_runner(self) -> CheckRunner:
        return self.checkout.check_runner(self.activity)

    def step(self, name: str) -> None:
        """Show that the task begins a step, such as `code`."""
        self.run.display.step(self.task, name, self.round + 1)

    def activity(self, text: str) -> None:
        """Show what that step is doing now."""
        self.run.display.activity(self.task, mask(text))

    def attempt(self) -> Attempt:
        """Return the work as the evidence rules see it."""
        state = self.run.state
        stays_red = may_stay_red(state, self.run.plan, self.task)
        proofs: list[str] = []
        if not stays_red:
            # The task that is committed with deferred ones answers for their proofs too.
            for task_id in state.carried:
                proofs += self.run.plan.task(task_id).proof
        task = replace(self.task, proof=(*proofs, *self.task.proof))
        return Attempt(
            task,
            self.reply,
            self.layout.before,
            self.tree,
            self.check_runner,
            self.checkout.protected,
            self.tampered,
            allow_red=state.allow_red and not self._must_end_green,
            may_stay_red=stays_red,
            reopened=self.reopened,
        )

    @property
    def _must_end_green(self) -> bool:
        """Whether every check must pass after this task, even one that was red before: true for a merge or a fix."""
        follow_up = self.run.state.follow_ups.get(self.task.id)
        return follow_up is not None and follow_up.kind != "review"

    def examine(self, attempt: Attempt) -> Evidence:
        return examine(attempt)

    def diff(self) -> str:
        """Return the work as the verifier reads it."""
        return self.workspace.git.diff(self.layout.before, self.tree, options=["-M", "--text"])

    def work_beneath(self) -> Work | None:
        """Return the uncommitted work that this task builds on: that of the deferred tasks."""
        state = self.run.state
        if not state.carried:
            return None
        return state.tasks[state.carried[-1]].work

    def land(self) -> None:
        """Commit the work, with that of the deferred tasks."""
        run = self.run
        deferred = [run.plan.task(task_id) for task_id in run.state.carried]
        run.commits.land(run.checkouts.home.workspace, self.tree, [*deferred, self.task], self.reply.commit_body)

    def claim(self) -> bool:
        """Mark the task as running. Return False if a person skipped or removed it while its worktree was set up."""
        with self.run.plan_sync.lock:
            if self.task.id not in self.run.state.tasks:
                return False
            with self.run.store.update_task(self.task.id) as record:
                return transitions.start(record)

    def begin(self) -> None:
        """Lay out the branch's tip, with any deferred work and any that this task has so far."""
        plan_sync = self.run.plan_sync
        work = self.record.work
        with plan_sync.lock:
            plan_sync.mark()
            files = plan_sync.files()
        self.checkout.follow(self.run.plan, files, self.task)
        self._lay_out(work)
        if not work:
            return
        if self.layout.conflicts:
            self.keep(self.tree, "coding")
        elif self._was_only_corrected(work):
            self.run.say(f"Task {self.task.id} has a corrected proof or criterion, so its work is verified again.")
            self.keep(self.tree, "coded", examined="")
        elif self.task.edited_since(work.task_digest):
            self.keep(self.tree, "coding")

    def _was_only_corrected(self, work: Work) -> bool:
        """Return whether only the task's proof or criteria have changed since a coder finished this work.

        A further criterion asks for more, and so is no correction.
        """
        task = self.task
        if not work.reply or not task.edited_since(work.task_digest):
            return False
        return task.instructions_digest() == work.instructions_digest and len(task.criteria) <= work.criteria_count

    def catch_up(self) -> None:
        """Move the work onto the branch's tip, if that has moved. A conflict sends it back to the coder."""
        if self.workspace.head == self._tip or not self.record.work:
            return
        self.checkout.note_installed(self.tree)
        self._lay_out(self.record.work)
        if self.layout.conflicts:
            self.keep(self.tree, "coding")
        else:
            self.keep(self.tree, self.stage)

    def forget_conflicts(self) -> None:
        """Note that somebody has had a turn at the conflicts. From now on, the rules look for their markers."""
        self.layout.conflicts = []

    def note_tampering(self, protected: list[str]) -> None:
        """Note the protected files that the coder changed, so that the rules fail this round."""
        self.tampered += protected

    def install_if_due(self) -> None:
        """Run `setup` in a worktree whose manifests may have come from other tasks.

        While a manifest is in conflict, or `setup` fails, it stays due, and the coder has a turn first.
        """
        if self._setup_due:
            self._setup_due = not install_again(self.checkout, self.tree, self.run.checkouts.context)

    def keep(self, tree: str, stage: Stage, **facts: Unpack[WorkFacts]) -> None:
        """Hold `tree`, which is on disk, as the task's work, and note how far it has come."""
        record = self.record
        work = record.work
        held = (self.workspace.head, tree)
        if not work or held != self._held:
            commit = self.workspace.hold(tree, work_ref(self.task.id, record.run))
            work = work or Work(commit=commit)
            work = work.model_copy(update={"commit": commit, "includes": self.layout.includes})
        self.tree = tree
        self._held = held
        changes = {
            "stage": stage,
            "task_digest": self.task.work_digest(),
            "instructions_digest": self.task.instructions_digest(),
            "criteria_count": len(self.task.criteria),
            "conflicts": [path.encode(errors="replace").decode() for path in self.layout.conflicts],
            "unmerged": self.layout.unmerged,
            **facts,
        }
        with self.run.store.update_task(self.task.id) as record:
            record.work = work.model_copy(update=changes)

    def fail(self, why: Failure) -> None:
        """Record a failed attempt, and send the work back to the coder."""
        with self.run.store.update_task(self.task.id) as record:
            record.failures.append(masked(why))
            record.attempts = len(record.failures)
            if record.work:
                record.work.stage = "coding"
                record.work.examined = ""
        self.tampered = []
        self.run.say(f"Task {self.task.id}, attempt {self.round} failed: {why.reason}")

    def give_up(self) -> None:
        """Stash the work, with the deferred work beneath it, and block what depends on it."""
        last = self.record.failures[-1]
        stash = self._stash(blocked=last.blocks)
        with self.run.store.update() as state:
            for deferred in list(state.carried):
                transitions.give_up(state, deferred, f"Task {self.task.id} did not make the tests pass", stash)
            transitions.give_up(state, self.task.id, last.reason, stash, blocked=last.blocks)
            # A script that meets a blocked task gets its exit code, and is not left waiting at a gate.
            can_escalate = self.run.can_prompt or not last.blocks
            state.tasks[self.task.id].escalate = self.run.options.supervised and can_escalate
            transitions.block_dependants(state)

    def defer(self) -> None:
        """Hold work that is verified but red on purpose, to commit it with the task that turns the checks green."""
        self.keep(self.tree, "carried")
        with self.run.store.update() as state:
            transitions.defer(state, self.task.id)

    def refund_rounds(self) -> None:
        with self.run.store.update_task(self.task.id) as record:
            record.failures = []
            record.attempts = 1

    def end(self) -> None:
        """Leave the checkout clean. Work that is neither committed nor stashed stays held for the next run."""
        workspace = self.workspace
        # A task that has left the plan loses its record as soon as it stops running.
        record = self.run.state.tasks.get(self.task.id)
        status = record.status if record else None
        is_done = status == "done"
        is_set_up_worktree = not self.checkout.is_main and not self._setup_due
        if is_done or is_set_up_worktree:
            self.checkout.note_installed(self.tree)
        if status == "running":
            self._interrupt()
        else:
            delete_conversation(self.run.store, self.task.id)

        if not is_done:
            workspace.restore(workspace.head_tree, known=self.tree)
            workspace.remove_nested_repositories()
        elif workspace.for_a_job:
            workspace.move_to(self._tip, known=self.tree)
        restore_submodules(workspace, keep_edits=is_done)
        if not self.checkout.is_main and save_ignored(workspace, self.task, self._started_at):
            self._require_setup_again()
        self.checkout.follow(self.run.plan, workspace.excluded.plan)

    @property
    def _tip(self) -> str:
        return self.run.checkouts.home.workspace.head

    def _lay_out(self, work: Work | None) -> None:
        workspace = self.workspace
        self._laid_out = False
        if workspace.for_a_job:
            workspace.move_to(self._tip, known=self.tree)
        self.layout = lay_out(workspace, self.work_beneath(), work)
        self.tree = workspace.snapshots.tree
        self._laid_out = True
        self.checkout.guard.pin_plan()
        self._setup_due = not self.checkout.is_main
        if not self.layout.conflicts:
            self.install_if_due()

    def _stash(self, *, blocked: bool) -> str | None:
        """Put the work in `git stash list`, and return the entry's hash. Return None if there is no work."""
        workspace = self.workspace
        if self.tree == workspace.head_tree:
            return None
        self.tree = workspace.with_hidden(self.tree)
        ended = "was blocked" if blocked else "failed"
        message = f"epcv {self.run.change.name}: task {self.task.id} {ended}"
        return workspace.shelve(self.tree, message, later=workspace.for_a_job)

    def _interrupt(self) -> None:
        """Hold what the coder had written when it was stopped, and make the task pending again."""
        found = self.workspace.snapshot()
        if found != self.tree and self.stage == "coding" and self._laid_out:
            self.keep(found, "coding")
        with self.run.store.update_task(self.task.id) as record:
            transitions.interrupt(record)

    def _require_setup_again(self) -> None:
        """Have `setup` run before the next task, because removing ignored files may have broken the installation."""
        if new_dependencies(self.checkout, self._installed_before):
            self.checkout.note_installed(self.workspace.git.empty_tree)

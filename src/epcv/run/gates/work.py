"""The code that a phase gate or an escalation gate asks about."""

from epcv.change.history import TASK_TRAILER
from epcv.change.state import Gate
from epcv.run.context import Run
from epcv.run.lookup.base import find_base
from epcv.run.review.model import Work
from epcv.run.review.reading import work_between
from epcv.run.verification.record import PlanPaths


def work_at(run: Run, gate: Gate) -> Work:
    """Return a phase's commits or a failed task's stash, as one difference. Other gates have none."""
    git = run.change.git
    before = None
    after = None
    if gate.kind == "phase":
        after = run.change.tip()
        before = after and _before_phase(run, int(gate.subject), after)
    elif gate.kind == "escalation":
        record = run.state.tasks.get(gate.subject)
        if record and record.stash:
            # A stash that another worker could not push is not in this repository.
            after = git.commit_id(record.stash)
            before = git.commit_id(f"{record.stash}^")
    if not before or not after:
        return Work()
    plan_paths = PlanPaths.of(run.change, run.plan_sync.plan_if_any, run.plan_sync.git.root)
    return work_between(git, before, after, plan_paths.holds)


def _before_phase(run: Run, phase: int, tip: str) -> str | None:
    """Return the parent of the first commit of any of the phase's tasks."""
    git = run.change.git
    fork = find_base(run.change, run.state, run.config).fork(tip)
    if not fork:
        return None
    tasks = {task_id for task_id, record in run.state.tasks.items() if record.phase == phase}
    fields = f"--format=%H%x00%(trailers:key={TASK_TRAILER},valueonly,separator=%x00)"
    for line in git("log", "--reverse", "--first-parent", fields, f"{fork}..{tip}", "--").splitlines():
        commit, *trailers = line.split("\0")
        if tasks.intersection(trailers):
            return git.commit_id(f"{commit}^")
    return None

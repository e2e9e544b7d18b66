"""Whether a run may go on: its deadline, the pause file, `--max-steps` and `delay`."""

import time
from datetime import UTC, datetime

from epcv.errors import Stopped
from epcv.run.options import Options
from epcv.run.plan.sync import PlanSync
from epcv.workspace.process.runner import Runner


class Pacing:
    """Counts the tasks that a run starts, and raises `Stopped` when it may start no more."""

    def __init__(self, options: Options, delay: float, runner: Runner, plan_sync: PlanSync) -> None:
        self.steps = 0
        """The tasks that have been started."""
        self.superseded: set[str] = set()
        """Tasks that an edit to the plan has cut short. Starting one again is the same step."""
        self._options = options
        self._delay = delay
        self._runner = runner
        self._plan_sync = plan_sync
        self._last_start = 0.0

    def require_time(self) -> None:
        """Stop if the run was interrupted, or its deadline has passed."""
        self._runner.raise_if_interrupted()
        deadline = self._options.until
        if deadline and datetime.now(UTC) >= deadline:
            raise Stopped(f"The deadline, {deadline.astimezone():%H:%M}, has passed.")

    def require_unpaused(self) -> None:
        """Stop for the reasons of `require_time`, or if a person has paused the change."""
        self.require_time()
        pause_file = self._plan_sync.paused_by()
        if pause_file:
            raise Stopped(f"Paused by {pause_file}. Remove it, or run: epcv resume {self._plan_sync.change.name}")

    def take_step(self, task_id: str, jobs: int = 1) -> None:
        """Count a task that is about to start, after waiting out `delay`."""
        self.require_unpaused()
        if task_id in self.superseded:
            self.superseded.remove(task_id)
            return
        most = self._options.max_steps
        if most is not None and self.steps >= most:
            raise Stopped(f"Reached the limit of {most} steps.")
        if self.steps and self._delay:
            # Tasks that run side by side are spaced by their starts; otherwise the delay follows the last one's end.
            since = self._last_start if jobs > 1 else time.time()
            self._runner.wait_until(since + self._delay)
            self.require_unpaused()
        self.steps += 1
        self._last_start = time.time()

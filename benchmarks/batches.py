"""`epcv batch` on a made-up plan, timed. The agent is a shell script, so no model is involved."""

import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.support.project import FOLDER, Project, wait_for
from tests.support.scripted_agent import usual_reply

AGENT = """\
echo "$EPCV_ROLE" >> "$1/calls"
case $EPCV_ROLE in
coder)
  : > "$1/started-$EPCV_TASK"
  if [ -p "$1/hold-$EPCV_TASK" ]; then cat "$1/hold-$EPCV_TASK"; : > "$1/resumed-$EPCV_TASK"; fi
  echo "PERCENT = 1" > "shop/rate$EPCV_TASK.py"; {wait} echo '{coder}';;
verifier) {wait} echo '{verifier}';;
*) echo '{inspector}';;
esac
"""
TURN = 10
"""The tasks that one plan runs before the other has its turn."""


def prepare(home: Path, tasks: int, files: int = 50, wait: int = 0) -> Project:
    project = Project(Path(tempfile.mkdtemp(dir=home)), home)
    project.git("config", "gc.auto", "0")
    for number in range(files - len(project.git("ls-files").split())):
        project.write(f"lib/{number // 100}/part{number}.py", f"VALUE = {number}\n")
    replies = {role: json.dumps(usual_reply(role)) for role in ("coder", "verifier", "inspector")}
    script = project.scratch / "agent.sh"
    script.write_text(AGENT.format(wait=f"sleep {wait};" if wait else "", **replies))
    agent = f'kind = "command"\ncommand = {json.dumps(["sh", str(script), str(project.scratch)])}'
    project.configure(agent=agent, checks=[f"echo run >> '{project.scratch}/checks'"])
    project.write_plan(tasks)
    # Git distrusts the times of files that are as new as its index, which is no cost of a real repository.
    time.sleep(1.1)
    project.git("status")
    return project


class Batch:
    def __init__(self, project: Project, tasks: int, jobs: int = 1, *, in_turns: bool = False) -> None:
        """It starts at once. Between its turns a coder waits, off the clock."""
        self.project, self._tasks = project, tasks
        self._holds = list(range(TURN, tasks, TURN)) if in_turns else []
        self._ahead, self._held_at = iter(self._holds), 0
        self.seconds = self.per_task = self.megabytes = 0.0
        for task in self._holds:
            os.mkfifo(project.scratch / f"hold-{task}")
        self._started = time.monotonic()
        self._process = project.start("batch", FOLDER, "--jobs", str(jobs))

    def take_turn(self) -> "Batch":
        """Returns at its next hold, or when it has ended."""
        scratch = self.project.scratch
        if self._held_at:
            (scratch / f"hold-{self._held_at}").write_text("")
        self._held_at = next(self._ahead, 0)
        if self._held_at:
            wait_for((scratch / f"started-{self._held_at}").exists, f"task {self._held_at}", seconds=900)
        else:
            self._measure_at_its_end()
        return self

    def _measure_at_its_end(self) -> None:
        _, status, usage = os.wait4(self._process.pid, 0)
        self.seconds = time.monotonic() - self._started
        if status or len(self.project.landed()) != self._tasks:
            sys.exit(self._process.output()[-3000:])
        times = {path.name: path.stat().st_mtime for path in self.project.scratch.iterdir()}
        starts = sorted(moment for name, moment in times.items() if name.startswith("started-"))
        held = sum(times[f"resumed-{task}"] - times[f"started-{task}"] for task in self._holds)
        self.per_task = (starts[-1] - starts[0] - held) / (self._tasks - 1)
        self.megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def batch(home: Path, tasks: int, wait: int = 0, jobs: int = 1) -> Batch:
    """Run to its end."""
    return Batch(prepare(home, tasks, wait=wait), tasks, jobs).take_turn()


def beside_small_plans(home: Path, tasks: int, files: int = 50) -> tuple[Batch, float]:
    """Also returns the time per task in plans of 50 tasks and 50 files, of which as many tasks ran in its pauses."""
    projects = [prepare(home, 50) for _ in range(tasks // 50)]
    large, small_times = Batch(prepare(home, tasks, files), tasks, in_turns=True), []
    for project in projects:
        large.take_turn()
        small = Batch(project, 50, in_turns=True).take_turn()
        for _ in range(50 // TURN - 1):
            large.take_turn()
            small.take_turn()
        small_times.append(small.per_task)
    return large, statistics.fmean(small_times)

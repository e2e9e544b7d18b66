"""epcv's overhead, as ratios within one run on a warm server: python -m benchmarks.speed [MEASURE…]

The agent is a shell script, so no model is involved. Time per task is the mean gap between the starts of the coders.
A shared machine's speed drifts from minute to minute, so the two sides of each ratio take turns.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.support.project import EPCV, FOLDER, Project, bare_environment, wait_for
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
Row = tuple[str, str, float, float]
"""The measure, its two sides, its value and its target."""


@dataclass(frozen=True)
class Batch:
    project: Project
    seconds: float
    per_task: float
    megabytes: float
    small: float
    """Time per task in the plans of 50 tasks and 50 files that ran while this one was held."""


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


def batch(home: Path, tasks: int, files: int = 50, wait: int = 0, jobs: int = 1, holds: Sequence[int] = ()) -> Batch:
    """At each task in `holds` the coder waits, off the clock, while a small plan runs."""
    project = prepare(home, tasks, files, wait)
    scratch, small = project.scratch, []
    for task in holds:
        os.mkfifo(scratch / f"hold-{task}")
    started = time.monotonic()
    process = project.start("batch", FOLDER, "--jobs", str(jobs))
    for task in holds:
        wait_for((scratch / f"started-{task}").exists, f"task {task}", seconds=900)
        small.append(batch(home, 50).per_task)
        (scratch / f"hold-{task}").write_text("")
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.monotonic() - started
    if status or len(project.landed()) != tasks:
        sys.exit(process.output()[-3000:])
    times = {path.name: path.stat().st_mtime for path in scratch.iterdir()}
    starts = sorted(moment for name, moment in times.items() if name.startswith("started-"))
    held = sum(times[f"resumed-{task}"] - times[f"started-{task}"] for task in holds)
    per_task = (starts[-1] - starts[0] - held) / max(tasks - 1, 1)
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Batch(project, seconds, per_task, megabytes, statistics.fmean(small) if small else 0)


def parallel(home: Path) -> Iterator[Row]:
    seconds = batch(home, 24, wait=10, jobs=8).seconds
    yield "24 tasks of 20 s, --jobs 8, over the ideal", f"{seconds:.1f} s / 60 s", seconds / 60, 1.25


def overhead(home: Path) -> Iterator[Row]:
    def bare_subflow() -> float:
        command = [sys.executable, str(Path(__file__).with_name("bare_subflows.py")), "50"]
        return float(subprocess.run(command, env=bare_environment(home), capture_output=True, check=True).stdout)

    pairs = [(batch(home, 50).per_task, bare_subflow()) for _ in range(3)]
    ours, bare = (statistics.fmean(side) for side in zip(*pairs, strict=True))
    yield "Time per task, over a bare subflow", f"{ours:.3f} s / {bare:.3f} s", ours / bare, 2


def many_tasks(home: Path) -> Iterator[Row]:
    many = batch(home, 500, holds=range(50, 500, 100))
    sides = f"{many.per_task:.3f} s / {many.small:.3f} s"
    yield "Time per task at 500 tasks, over 50", sides, many.per_task / many.small, 1.2
    yield "Peak memory at 500 tasks, MB", "", many.megabytes, 300


def many_files(home: Path) -> Iterator[Row]:
    many = batch(home, 50, files=50_000, holds=(13, 38))
    sides = f"{many.per_task:.3f} s / {many.small:.3f} s"
    yield "Time per task at 50,000 files, over 50", sides, many.per_task / many.small, 3


def status(home: Path) -> Iterator[Row]:
    project = batch(home, 50).project

    def timed(*command: str) -> float:
        started = time.monotonic()
        subprocess.run(command, cwd=project.root, env=project.env, capture_output=True, check=True)
        return time.monotonic() - started

    pairs = [(timed(*EPCV, "status", FOLDER), timed(sys.executable, "-c", "import prefect")) for _ in range(9)]
    ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
    yield "epcv status on 50 tasks, over import prefect", f"{ours:.3f} s / {theirs:.3f} s", ours / theirs, 0.3


def calls(home: Path) -> Iterator[Row]:
    scratch = batch(home, 50).project.scratch
    roles, checks = ((scratch / name).read_text().split() for name in ("calls", "checks"))
    asked = len(roles) - roles.count("inspector")
    yield "Model calls per task", f"{asked} / 50, and {roles.count('inspector')} inspection", asked / 50, 2
    yield "Full runs of the checks per task", f"{len(checks) - 1} / 50, and 1 at the start", (len(checks) - 1) / 50, 1


MEASURES: list[Callable[[Path], Iterator[Row]]] = [parallel, overhead, many_tasks, many_files, status, calls]


def main(names: list[str]) -> int:
    by_name = {measure.__name__: measure for measure in MEASURES}
    if unknown := set(names) - by_name.keys():
        sys.exit(f"There is no measure {unknown.pop()}. Choose from: {', '.join(by_name)}")
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        try:
            batch(home, 3)
            for name in names or by_name:
                for what, sides, value, target in by_name[name](home):
                    missed |= value > target
                    print(
                        f"{what:46} {value:7.2f}  {'MISS' if value > target else 'met':4} ≤ {target:<5} {sides}",
                        flush=True,
                    )
        finally:
            subprocess.run([*EPCV, "server", "stop"], env=bare_environment(home), capture_output=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

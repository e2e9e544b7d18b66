"""epcv's overhead, as ratios within one run on a warm server: python -m benchmarks.speed [MEASURE…]

Time per task is the mean gap between the starts of the coders. A shared machine's speed drifts within seconds, so the
two sides of each ratio take turns.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.batches import batch, beside_small_plans
from benchmarks.large_plans import SHAPES, dry_run_timer, next_task_timer, order_timer
from tests.support.project import EPCV, FOLDER, Project, bare_environment, plan_reply

Row = tuple[str, str, float, float]
"""The measure, its two sides, its value and its target."""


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
    many, small = beside_small_plans(home, 500)
    sides = f"{many.per_task:.3f} s / {small:.3f} s"
    yield "Time per task at 500 tasks, over 50", sides, many.per_task / small, 1.2
    yield "Peak memory at 500 tasks, MB", "", many.megabytes, 300


def many_files(home: Path) -> Iterator[Row]:
    many, small = beside_small_plans(home, 50, files=50_000)
    sides = f"{many.per_task:.3f} s / {small:.3f} s"
    yield "Time per task at 50,000 files, over 50", sides, many.per_task / small, 3


def status(home: Path) -> Iterator[Row]:
    project = batch(home, 50).project

    def timed(*command: str) -> float:
        started = time.monotonic()
        subprocess.run(command, cwd=project.root, env=project.env, capture_output=True, check=True)
        return time.monotonic() - started

    pairs = [(timed(*EPCV, "status", FOLDER), timed(sys.executable, "-c", "import prefect")) for _ in range(9)]
    ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
    yield "epcv status on 50 tasks, over import prefect", f"{ours:.3f} s / {theirs:.3f} s", ours / theirs, 0.45


def calls(home: Path) -> Iterator[Row]:
    scratch = batch(home, 50).project.scratch
    roles, checks = ((scratch / name).read_text().split() for name in ("calls", "checks"))
    asked = len(roles) - roles.count("inspector")
    yield "Model calls per task", f"{asked} / 50, and {roles.count('inspector')} inspection", asked / 50, 2
    yield "Full runs of the checks per task", f"{len(checks) - 1} / 50, and 1 at the start", (len(checks) - 1) / 50, 1


def cold_start(home: Path) -> Iterator[Row]:
    def stop_server() -> None:
        subprocess.run([*EPCV, "server", "stop"], env=bare_environment(home), capture_output=True, check=True)

    def server_alone() -> float:
        stop_server()
        script = "from epcv.server.embedded import ensure; ensure(print)"
        started = time.monotonic()
        subprocess.run([sys.executable, "-c", script], env=bare_environment(home), capture_output=True, check=True)
        return time.monotonic() - started

    def first_call() -> float:
        project = Project(Path(tempfile.mkdtemp(dir=home)), home)
        project.script({"planner": [plan_reply("01")]})
        stop_server()
        started = time.time()
        project.epcv("run", "Rates", "--quick", "--no-wait", code=3)
        return float(project.calls()[0]["time"]) - started

    pairs = [(first_call(), server_alone()) for _ in range(5)]
    ours, alone = (statistics.median(side) for side in zip(*pairs, strict=True))
    yield "First model call, over the server's own start", f"{ours:.2f} s / {alone:.2f} s", ours / alone, 1.2


def large_plans(home: Path) -> Iterator[Row]:
    measures = {"--dry-run": (dry_run_timer, 3), "Running order": (order_timer, 25), "Next task": (next_task_timer, 25)}
    for shape in SHAPES:
        for what, (timer, turns) in measures.items():
            time_many = timer(home, shape, 5000)
            time_few = timer(home, shape, 500)
            pairs = [(time_many(), time_few()) for _ in range(turns)]
            many, few = (statistics.median(side) for side in zip(*pairs, strict=True))
            yield f"{what}, {shape}, 5,000 tasks over 500", f"{many:.4f} s / {few:.4f} s", many / few, 12


MEASURES: list[Callable[[Path], Iterator[Row]]] = [
    parallel,
    overhead,
    many_tasks,
    many_files,
    status,
    calls,
    cold_start,
    large_plans,
]


def main(names: list[str]) -> int:
    by_name = {measure.__name__: measure for measure in MEASURES}
    if unknown := set(names) - by_name.keys():
        sys.exit(f"There is no measure {unknown.pop()}. Choose from: {', '.join(by_name)}")
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        try:
            batch(home, 3)
            # Always in this order: a child's peak memory includes its parent's, which `large_plans` raises.
            for name in [name for name in by_name if name in names or not names]:
                for what, sides, value, target in by_name[name](home):
                    missed |= value > target
                    print(
                        f"{what:52} {value:7.2f}  {'MISS' if value > target else 'met':4} ≤ {target:<5} {sides}",
                        flush=True,
                    )
        finally:
            subprocess.run([*EPCV, "server", "stop"], env=bare_environment(home), capture_output=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

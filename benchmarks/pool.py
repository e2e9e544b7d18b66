"""Queue changes, run one night on two workers, and count what was lost or doubled.

    python -m benchmarks.pool [--changes 20] [--limit 2]

The agent is scripted and answers at once. The server (on PostgreSQL), the workers and the bare remote are real, and
the workers have different homes. Two nightly runs start together, as overlapping schedules would.
"""

import argparse
import os
import tempfile
import time
from collections import Counter
from pathlib import Path

from epcv.team import pool
from tests.support.project import wait_for
from tests.team.crew import Shop, Worker, client_settings
from tests.team.servers import prefect_server


def measure(scratch: Path, changes: int, limit: int) -> bool:
    (scratch / "server").mkdir()
    with prefect_server(scratch / "server") as api:
        shop = Shop(scratch, api)
        shop.deploy("--cron", "off")
        tasks = {f"rate-{number}": f"{number:02}" for number in range(1, changes + 1)}
        for name, task in tasks.items():
            shop.draft(name, task)
            shop.epcv("queue", name)
        started = time.monotonic()
        nights = [shop.start_run("nightly") for _ in range(2)]
        options = (client_settings(api), pool.pool_name(shop.name), "--limit", str(limit))
        workers = [Worker(scratch / name, *options) for name in ("first", "second")]
        try:
            wait_for(lambda: time.sleep(2) or all(pool.has_ended(api.flow_run(n)) for n in nights), "the nights", 3600)
        finally:
            for worker in workers:
                worker.kill()
        seconds = time.monotonic() - started
        commits = {name: shop.pushed(name) for name in tasks}
        coded = Counter(call["task"] for call in shop.calls("coder"))
        lost = sum(task not in commits[name] for name, task in tasks.items())
        doubled = sum(len(commits[name]) > 1 or coded[task] > 1 for name, task in tasks.items())
        print(f"{changes} changes of one task in {seconds:.0f} s: {lost} lost, {doubled} doubled.")
        print(f"By worker: {dict(Counter(Path(call['env']['HOME']).name for call in shop.calls('coder')))}")
        print(f"Batch runs: {dict(Counter(run['state_name'] for run in shop.runs('batch')))}")
        print(f"Digests: {[api.flow_run(night)['state']['message'] for night in nights]}")
        print(f"{os.cpu_count()} cores, load average {os.getloadavg()[1]:.1f} over the last five minutes.")
        return not (lost or doubled) and shop.remote("rev-parse", "main") == shop.base


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--changes", type=int, default=20)
    parser.add_argument("--limit", type=int, default=2, help="runs at once, on each worker")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        raise SystemExit(0 if measure(Path(scratch).resolve(), given.changes, given.limit) else 1)


if __name__ == "__main__":
    main()

"""The real task loop without Prefect or a model: a shell command codes each task, and its work lands unjudged."""

import contextlib
import json
import os
import pkgutil
import signal
import sys
from pathlib import Path

from epcv.config.load import load_config
from epcv.run.coding import coding
from epcv.run.display import Display
from epcv.run.job import failure
from epcv.run.lookup.locate import find_change
from epcv.run.options import Options
from epcv.run.scheduler import next_to_start, run_job
from epcv.run.startup import open_run

HONEST = "echo 'PERCENT = 1' > shop/rate$TASK.py; echo '# A test' > tests/test_rate$TASK.py"


class Listener(Display):
    def __init__(self):
        self.heard = ""

    def warn(self, text):
        self.heard += text + "\n"
        print(text, flush=True)  # For a run that is killed.


def opened(root, display=None, mode="batch", name="SHOP-1", **options):
    return open_run(find_change(name, root), Options(mode, **options), load_config(root), display or Display())


class Held(Exception):
    """Ends a job as a stop would, with its work held."""


def work(root, agent=":", steps=99, ending="land", listener=None, **options):
    """Returns the warnings. `agent` runs after the honest work, which is then to land, fail, defer or hold.

    The tasks run one after another even with jobs, so that a kill comes at the same point every time.
    """
    listener = listener or Listener()
    with opened(root, listener, **options) as run:
        with coding(run):
            while steps and (task := next_to_start(run, 1, [])):
                with contextlib.suppress(Held):
                    run_job(run, task, lambda job: _one_round(job, agent, ending))
                steps -= 1
        run.commits.checkpoint("Record the progress")
    return listener.heard


def _one_round(job, agent, ending):
    run = job.run
    job.begin()
    if job.stage == "coding":
        with job.checkout.guarded("the coder"):
            run.runner.run(f"{HONEST}; {agent}", cwd=job.workspace.root, timeout=120, env={"TASK": job.task.id})
        job.keep(job.workspace.snapshot(), "verified")
    if ending == "land":
        run.commits.land(run.checkouts.home.workspace, job.tree, [job.task], "")
    elif ending == "fail":
        job.fail(failure("checks", "They are red."))
    elif ending == "defer":
        job.defer()
    else:
        raise Held


def _die_at(place):
    """At the nth call of a method, written as `module:Class.method n`."""
    name, count = place.split()
    owner, _, method = name.rpartition(".")
    owner, calls = pkgutil.resolve_name(owner), iter(range(1, int(count)))
    original = getattr(owner, method)

    def dying(*args, **keywords):
        if not next(calls, None):
            os.kill(os.getpid(), signal.SIGKILL)
        return original(*args, **keywords)

    setattr(owner, method, dying)


if __name__ == "__main__":
    asked = json.loads(sys.argv[1])
    if place := asked.pop("at", None):
        _die_at(place)
    work(Path.cwd(), **asked)

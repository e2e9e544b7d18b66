"""Kill runs at random moments, start each again, and count what went wrong.

    python -m benchmarks.soak [--kills 200] [--seed 1]

The agent is scripted; git and the Prefect server are real. Each run is the `epcv` command in a fork of this process,
so that no kill is spent on imports. A run reports each of its steps (see `is_step`). The kill comes a random
delay after a random one of those, and so is spread alike on a busy machine.
"""

import argparse
import contextlib
import gc
import importlib
import json
import os
import random
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from epcv.change.store import STATE_FILE
from tests.support.project import EPCV, FOLDER, KEY, Project, bare_environment, miss, plan_reply

FAULTS = ("lost work", "duplicate commits", "wrong statuses", "orphans")
SIGNALS = {signal.SIGKILL: 14, signal.SIGINT: 2, signal.SIGTERM: 2, signal.SIGHUP: 2}
COMMANDS = {
    "in place": ["batch", FOLDER],
    "--jobs 2": ["batch", FOLDER, "--jobs", "2"],
    "--worktree": ["batch", FOLDER, "--worktree"],
    "--worktree --jobs 2": ["batch", FOLDER, "--worktree", "--jobs", "2"],
    "from a request": ["run", "Rates", "--id", KEY, "--yes"],
}
MARKER = "SOAK_CHANGE"
PRELOADED = (
    *("epcv.cli.main", "epcv.cli.launch", "epcv.flows.change", "epcv.formats.craftsman.format"),
    *("prefect.flow_engine", "prefect.task_engine", "prefect.artifacts", "git"),
)
# Every coder leaves a process running, and does work that no other call repeats, so that its loss would show.
WORK = (
    'sleep 600 >/dev/null 2>&1 & token="call-$EPCV_TASK-$$-"; '
    'echo $token >> shop/notes$EPCV_TASK.txt && echo $token >> "$SCRATCH/tokens"; '
)
CODERS = {
    "01": WORK + "git add shop tests && git commit -qm 'By the agent'",
    "02": WORK + f'[ "$EPCV_ROUND" = 0 ] && {miss("02")["run"]}',
    "03": WORK + miss("03")["run"],
}


def is_step(event, details):
    """The start of a process, the renaming or removal of a file, or an update that is added to the store."""
    appends = event == "open" and details[1] == "a" and str(details[0]).endswith(STATE_FILE)
    return appends or event in ("subprocess.Popen", "os.rename", "os.remove")


class Fork:
    """The `epcv` command, in a process group of its own."""

    def __init__(self, project, args, log):
        self._events, sink = os.pipe()
        self.log = log
        if pid := os.fork():
            os.close(sink)
            self.pid = pid
            return
        code = 70
        try:
            code = self._become(project, args, sink)
        finally:
            os._exit(code)

    def _become(self, project, args, sink):
        from epcv.cli.main import main

        os.setsid()
        os.chdir(project.root)
        os.environ[MARKER] = str(project.scratch)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for descriptor in (1, 2):
            os.dup2(os.open(self.log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
        sys.argv = ["epcv", *args]
        sys.addaudithook(lambda name, details: is_step(name, details) and os.write(sink, b"."))
        try:
            main()
        except SystemExit as ending:
            return ending.code
        except BaseException:
            sys.excepthook(*sys.exc_info())
            return 70
        finally:
            sys.stdout.flush()

    def reaches(self, event):
        """False if it ends first."""
        while event > 0:
            if not select.select([self._events], [], [], 300)[0]:
                raise TimeoutError(f"The run hangs. See {self.log}")
            if not (seen := os.read(self._events, min(event, 4096))):
                return False
            event -= len(seen)
        return True

    def wait(self):
        self.reaches(10**9)
        os.close(self._events)
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


class Trial:
    """One change, from its first command to its end, with what must hold on the way."""

    def __init__(self, scratch, home, mode):
        scratch.mkdir()
        self.project, self.mode, self.faults = Project(scratch, home), mode, []
        project, planned = self.project, mode == "from a request"
        project.configure("fix_rounds = 1")
        project.script(
            {f"coder {i}": [{"run": run}] for i, run in CODERS.items()} | {"planner": [plan_reply("01", "02")]}
        )
        if not planned:
            project.write_plan(4, needs={4: "Task 3"})
        ending = {"01": ("done", 1), "02": ("done", 2), "03": ("failed", 2), "04": ("blocked", 0)}
        self.expected = dict(list(ending.items())[: 2 if planned else 4])
        self.exit_code = 0 if planned else 1
        self.untracked, self.committed, self.attempts, self.calls_when_landed = [], [], {}, {}
        (scratch / "tokens").touch()
        self._write_untracked()

    def require(self, holds, kind, what):
        if not holds:
            self.faults.append((kind, what))

    def status(self):
        from epcv.errors import Refused
        from epcv.run.lookup.locate import find_change
        from epcv.run.lookup.status import read_status

        try:
            return read_status(find_change(KEY, self.project.root)).as_json()
        except Refused as error:
            self.require(not self.project.calls(), "wrong statuses", f"no status: {error}")
            return {"state": "new", "tasks": []}

    def branch(self):
        return self.project.git("for-each-ref", "--format=%(refname)", "refs/heads/epcv") or "HEAD"

    def check_stopped(self, api, seconds=30):
        """After every kill, and at the end. Returns the tasks."""
        left = eventually_none(lambda: survivors(self.project.scratch), seconds)
        self.require(not left, "orphans", f"still running: {left}")
        for process in left:
            with contextlib.suppress(psutil.Error):
                process.kill()
        running = eventually_none(lambda: unfinished_flow_runs(api), seconds)
        self.require(not running, "wrong statuses", f"in Prefect: {[(r['name'], r['state_type']) for r in running]}")
        for run in running:
            api.end_run(run["id"], "CRASHED", "Counted by the soak.")
        status, landed = self.status(), self.project.landed(self.branch())
        self.require(status["state"] != "running", "wrong statuses", "a dead run is said to be running")
        self.require(len(landed) == len(set(landed)), "duplicate commits", f"landed: {landed}")
        for task in status["tasks"]:
            name, calls = task["id"], len(self.project.calls("coder", task["id"]))
            fits = task["status"] in ("pending", self.expected[name][0])
            self.require(fits and (task["status"] == "done") == (name in landed), "wrong statuses", f"{task}, {landed}")
            self.require(task["attempts"] >= self.attempts.get(name, 0), "wrong statuses", f"{name} regained a round")
            self.attempts[name] = task["attempts"]
            if name in landed:
                again = self.calls_when_landed.setdefault(name, calls) != calls
                self.require(not again, "duplicate commits", f"{name} was coded again after its commit")
        return {task["id"]: task for task in status["tasks"]}

    def check_ended(self, api, code, seconds=30):
        project, tasks, branch = self.project, self.check_stopped(api, seconds), self.branch()
        found = {name: (task["status"], task["attempts"]) for name, task in tasks.items()}
        self.require((code, found) == (self.exit_code, self.expected), "wrong statuses", f"exit {code}, {found}")
        stashes = project.git("stash", "list", "--format=%H").split()
        everything = project.git("log", "-p", "-m", "--format=", "--all", *stashes)
        for token in (project.scratch / "tokens").read_text().split():
            self.require(token in everything, "lost work", f"{token} is in no commit, stash or ref")
        failed = [task["stash"] for task in tasks.values() if task["status"] == "failed"]
        self.require(set(failed) <= set(stashes), "lost work", "a failed task's stash is not listed")
        names = ("shop/rate{}.py", "shop/notes{}.txt", "tests/test_rate{}.py")
        files = {name.format(task) for name in names for task in ("01", "02")} | set(self.committed)
        self.require(project.changed(branch) == files, "lost work", f"on the branch: {project.changed(branch) ^ files}")
        dirt = set(project.git("status", "--porcelain", "--untracked-files=all").splitlines())
        dirt ^= {f"?? {name}" for name in self.untracked}
        self.require(not dirt, "lost work", f"the checkout is not as the person left it: {dirt}")
        subjects = project.git("log", "--format=%s", branch).splitlines()
        self.require("By the agent" not in subjects, "duplicate commits", "the agent's own commit is on the branch")
        worktrees = project.git("worktree", "list").splitlines()[1:]
        self.require(not worktrees, "orphans", f"worktrees: {worktrees}")

    def person_works(self, chance):
        project = self.project
        if chance.random() < 0.3:
            self._write_untracked()
        on_branch = project.git("branch", "--show-current").startswith("epcv/")
        free = not any((project.root / ".git").glob("*.lock"))
        if chance.random() < 0.2 and on_branch and free and project.git("log", "-1", "--format=%s") != "By the agent":
            name = f"committed-{len(self.committed)}.txt"
            project.write(name, "A person's commit.\n")
            project.git("add", name)
            project.git("commit", "--quiet", "--message", "By a person", "--", name)
            self.committed.append(name)

    def _write_untracked(self):
        self.untracked.append(f"mine-{len(self.untracked)}.txt")
        self.project.write(self.untracked[-1], "A person's notes.\n")


def survivors(scratch):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get(MARKER) == str(scratch) and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def unfinished_flow_runs(api):
    states = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING", "SCHEDULED"]}}
    return api.request("POST", "/flow_runs/filter", {"flow_runs": {"state": states}})


def eventually_none(find, seconds):
    deadline = time.monotonic() + seconds
    while (found := find()) and time.monotonic() < deadline:
        time.sleep(0.2)
    return found


def try_one(trial, api, chance, kills, latest_event, tally):
    """Kill it until it ends by itself, or `kills` times."""
    for number in range(kills + 1):
        run = Fork(trial.project, COMMANDS[trial.mode], trial.project.scratch / f"run-{number:02}.log")
        event, delay = chance.randint(1, latest_event), chance.choice((0.003, 0.03, 0.3)) * chance.random()
        (sent,) = chance.choices(list(SIGNALS), list(SIGNALS.values()))
        if number == kills or not run.reaches(event):
            trial.check_ended(api, run.wait())
            return
        time.sleep(delay)
        if psutil.Process(run.pid).status() == psutil.STATUS_ZOMBIE:
            trial.check_ended(api, run.wait())
            return
        os.killpg(run.pid, sent)
        code = run.wait()
        trial.require(code in (-sent, 3, 130, trial.exit_code), "wrong statuses", f"exit {code} after {sent.name}")
        tasks = trial.check_stopped(api).values()
        tally["signal"][sent.name] += 1
        tally["mode"][trial.mode] += 1
        tally["tasks ended"][sum(task["status"] in ("done", "failed") for task in tasks)] += 1
        trial.person_works(chance)


@contextlib.contextmanager
def server(home):
    """Take on a bare environment, and load the product once for all the forks."""
    environment = bare_environment(home) | {name: os.environ[name] for name in ("PYTHONPATH",) if name in os.environ}
    os.environ.clear()
    os.environ.update(environment)
    from epcv.server.api import Api
    from epcv.server.connection import activate, connect

    try:
        activate(connection := connect(local=True, say=lambda _: None))
        for module in PRELOADED:
            importlib.import_module(module)
        gc.freeze()
        with Api(connection) as api:
            yield api
    finally:
        subprocess.run([*EPCV, "server", "stop"], env=environment, capture_output=True, check=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--latest-event", type=int, default=300, help="the lower, the more kills for each change")
    parser.add_argument("--folder", help="where to work, if not in the temporary folder")
    options = parser.parse_args()
    folder, started = Path(tempfile.mkdtemp(prefix="epcv-soak-", dir=options.folder)).resolve(), time.monotonic()
    tally = {name: Counter() for name in ("signal", "mode", "tasks ended")}
    faults, number = Counter(dict.fromkeys(FAULTS, 0)), 0
    (folder / "home").mkdir()
    with server(folder / "home") as api:
        while (left := options.kills - tally["signal"].total()) > 0:
            mode = list(COMMANDS)[(options.seed - 1 + number) % len(COMMANDS)]
            trial = Trial(folder / f"change-{number}", folder / "home", mode)
            try_one(trial, api, random.Random(f"{options.seed}-{number}"), left, options.latest_event, tally)
            faults.update(kind for kind, _ in trial.faults)
            told = "".join(f"\n  {kind}: {what}" for kind, what in trial.faults)
            print(
                f"{trial.project.scratch}, {mode}: {tally['signal'].total()} kills{told}", file=sys.stderr, flush=True
            )
            number += 1
    totals = {"kills": tally["signal"].total(), "changes": number, "seconds": round(time.monotonic() - started)}
    print(json.dumps(totals | {f"kills by {name}": counts for name, counts in tally.items()} | faults, indent=1))
    if faults.total():
        sys.exit(f"The repositories and each run's output are in {folder}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()

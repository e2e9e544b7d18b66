"""A scratch repository with a small package, a scripted agent, and the `epcv` command to drive it."""

import contextlib
import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil

EPCV = [os.environ["EPCV"]] if "EPCV" in os.environ else [sys.executable, "-P", "-m", "epcv"]
PYTHON = f"{shlex.quote(sys.executable)} -S -B"
CHECK = f"{PYTHON} -m unittest discover -s tests -t ."
KEY = "SHOP-1"
NAME = f"{KEY}-rates"
FOLDER = f".agents/changes/{NAME}"
SOURCES = {
    ".gitignore": "__pycache__/\n.env\n",
    "deploy/live.ini": "replicas = 3\n",
    "shop/__init__.py": "",
    "shop/prices.py": "def total(net, tax):\n    return net + tax\n",
    "tests/__init__.py": "",
    "tests/test_prices.py": (
        "from unittest import TestCase\n\nfrom shop.prices import total\n\n\n"
        "class Total(TestCase):\n    def test_it(self):\n        assert total(10, 2) == 12\n"
    ),
}
HOLD = {"run": 'cd "$SCRATCH"; touch holding; for i in $(seq 1200); do [ -e go ] && break; sleep 0.1; done'}
"""A turn that waits for `project.release()`."""


def miss(task):
    """A coder's turn that leaves the task's own test red."""
    return {"run": f"echo 'PERCENT = 987654' > shop/rate{task}.py"}


def plan_reply(*tasks, reply=None, **per_task):
    """A planner's turn. A keyword gives one field by task, as in phase={"02": 2}."""
    planned = [
        {
            "id": task,
            "title": f"Add rate {task}",
            "objective": f"Add shop.rate{task}.PERCENT.",
            "files": [f"shop/rate{task}.py", f"tests/test_rate{task}.py"],
            "acceptance": [f"PERCENT is {int(task)}"],
            **{field: values[task] for field, values in per_task.items() if task in values},
        }
        for task in tasks
    ]
    return {"reply": {"summary": "A module for each rate.", "tasks": planned, **(reply or {})}}


def bare_environment(home):
    """Nothing of this machine's but its PATH, and the setting that `make coverage` passes on."""
    inherited = {name: os.environ[name] for name in ("PATH", "COVERAGE_PROCESS_CONFIG") if name in os.environ}
    return inherited | {"HOME": str(home), "EPCV_HOME": str(home / "epcv"), "LANG": "C.UTF-8"}


def wait_for(condition, what="", seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what or condition}"
        time.sleep(0.1)
    return value


def is_alive(pid):
    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


class Project:
    def __init__(self, scratch, home, name="shop"):
        self.scratch, self.root, self.env, self.processes = scratch, scratch / name, bare_environment(home), []
        for path, text in SOURCES.items():
            self.write(path, text)
        (scratch / "calls.jsonl").touch()
        self.git("init", "--quiet", "--initial-branch=main")
        self.git("config", "user.name", "Tester")
        self.git("config", "user.email", "tester@example.com")
        self.script({})
        self.configure()

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def read(self, path):
        return (self.root / path).read_text()

    def git(self, *args):
        return subprocess.check_output(["git", *args], cwd=self.root, env=self.env, text=True).strip()

    def commit_all(self):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--no-verify", "--message", "Prepare")
        self.base = self.git("rev-parse", "HEAD")

    def commit_on(self, branch, files):
        """Commit these texts on a branch, and come back. None deletes a file."""
        before = self.git("branch", "--show-current")
        self.git("switch", "--quiet", branch)
        for path, text in files.items():
            if text is None:
                (self.root / path).unlink()
            else:
                self.write(path, text)
        self.git("add", "--", *files)
        self.git("commit", "--quiet", "--message", f"Edit {', '.join(files)}")
        self.git("switch", "--quiet", before)

    def hook(self, name, script):
        self.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n")
        (self.root / ".git/hooks" / name).chmod(0o755)

    def configure(self, top="", agent=None, tables="", checks=(CHECK,)):
        """Write and commit epcv.toml. `top` is top-level TOML, and `agent` replaces the body of [agent]."""
        command = [sys.executable, "-S", "-B", str(Path(__file__).with_name("scripted_agent.py")), str(self.scratch)]
        agent = agent or f'kind = "command"\ncommand = {json.dumps(command)}'
        self.write(
            "epcv.toml",
            f'checks = {json.dumps(checks)}\nprotect = ["deploy/**"]\n{top}\n\n[agent]\n{agent}\n{tables}\n',
        )
        self.commit_all()

    def script(self, turns):
        (self.scratch / "script.json").write_text(json.dumps(turns))

    def write_plan(self, count, needs=None, phases=None, files=()):
        """Commit a change folder as a person would write it. `needs` and `phases` go by task number."""
        self.write(f"{FOLDER}/03-tasks-00-READBEFORE.md", "# Before you start\n\nRates are whole percentages.\n")
        for number in range(1, count + 1):
            task = f"{number:02}"
            paths = "".join(f"- `{path}`\n" for path in (f"shop/rate{task}.py", f"tests/test_rate{task}.py", *files))
            phase = f"**Phase**: Phase {phases[number]}\n" if phases else ""
            self.write(
                f"{FOLDER}/03-tasks-{task}-rate.md",
                f"# Task {number}: Add rate {task}\n\n**Depends on**: {(needs or {}).get(number, 'None')}\n{phase}\n"
                f"## Objective\n\nAdd shop.rate{task}.PERCENT.\n\n## Files to Modify/Create\n\n{paths}\n"
                f"## Acceptance Criteria\n\n- [ ] PERCENT is {number}\n",
            )
        self.commit_all()

    def start(self, *args, cwd=None):
        log = self.scratch / f"output-{len(self.processes)}.log"
        with log.open("wb") as sink:
            streams = {"stdin": subprocess.DEVNULL, "stdout": sink, "stderr": sink}
            process = subprocess.Popen([*EPCV, *args], cwd=cwd or self.root, env=self.env, **streams)
        process.output = lambda: log.read_text(errors="replace")
        self.processes.append(process)
        return process

    def wait(self, process, code=0):
        """Require this exit code and no traceback, and return what was printed."""
        assert process.wait(timeout=300) == code, process.output()[-4000:]
        assert "/epcv/cli/" not in process.output() and "Unexpected" not in process.output(), process.output()[-4000:]
        return process.output()

    def epcv(self, *args, code=0, cwd=None):
        return self.wait(self.start(*args, cwd=cwd), code)

    def batch(self, *args, code=0):
        return self.epcv("batch", FOLDER, *args, code=code)

    def json(self, *args):
        done = subprocess.run([*EPCV, *args, "--json"], cwd=self.root, env=self.env, capture_output=True)
        return json.loads(done.stdout) if done.returncode == 0 else {}

    def status(self, change=KEY):
        return self.json("status", change)

    def tasks(self, change=KEY):
        return {task["id"]: task for task in self.status(change)["tasks"]}

    def statuses(self, change=KEY):
        return [task["status"] for task in self.tasks(change).values()]

    def at_gate(self, kind, change=KEY):
        def reached():
            time.sleep(0.3)
            return self.status(change).get("gate") == kind

        wait_for(reached, f"the {kind} gate")

    def held(self):
        """Wait until an agent is in a HOLD turn."""
        wait_for((self.scratch / "holding").exists, "an agent to hold")

    def release(self):
        (self.scratch / "go").touch()

    def calls(self, role=None, task=None):
        calls = map(json.loads, (self.scratch / "calls.jsonl").read_text().rpartition("\n")[0].splitlines())
        return [call for call in calls if role in (None, call["role"]) and task in (None, call["task"])]

    def landed(self, ref="HEAD"):
        """The tasks that have commits, oldest first."""
        return self.git("log", "--reverse", "--format=%(trailers:key=Epcv-Task,valueonly)", ref).split()

    def changed(self, ref="HEAD"):
        return set(self.git("diff", "--name-only", "--no-renames", self.base, ref, "--", ":!.agents").splitlines())

    def assert_only(self, *tasks):
        """Just these tasks and their files are committed; nothing is uncommitted, and main has not moved."""
        assert sorted(self.landed()) == list(tasks)
        assert self.changed() == {
            path for task in tasks for path in (f"shop/rate{task}.py", f"tests/test_rate{task}.py")
        }
        assert self.git("status", "--porcelain", "--untracked-files=all") == ""
        assert self.git("rev-parse", "main") == self.base

    def prefect(self, path, body=None):
        """Ask the embedded server; with a body, by POST."""
        server = self.json("server", "status")
        auth = tuple(server["auth"].split(":", 1))
        with httpx.Client(base_url=server["api_url"], auth=auth, trust_env=False, timeout=60) as client:
            if body is None:
                return client.get(path).raise_for_status().json()
            token = client.get("/csrf-token", params={"client": "tests"}).json()["token"]
            headers = {"Prefect-Csrf-Client": "tests", "Prefect-Csrf-Token": token}
            return client.post(path, json=body, headers=headers).raise_for_status().json()

    def close(self):
        for process in self.processes:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(timeout=30)
            process.kill()

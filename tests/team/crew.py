"""A repository with a remote, the people who clone it, and workers that each have a home of their own."""

import contextlib
import copy
import subprocess
import time

import psutil

from epcv.team import pool
from tests.support.project import EPCV, Project, bare_environment, wait_for
from tests.team.servers import AUTH, QUIET

TIMEOUT = 300


def client_settings(api):
    return QUIET | {"PREFECT_API_URL": api.connection.api_url, "PREFECT_API_AUTH_STRING": AUTH}


def slowly(condition, what):
    """For conditions that cost a process or a request."""
    return wait_for(lambda: condition() or time.sleep(0.7), what, TIMEOUT)


class Worker:
    def __init__(self, home, settings, pool_name, *options):
        home.mkdir(parents=True)
        self.home, self.log = home, home / "worker.log"
        command = [*EPCV, "worker", "--pool", pool_name, "--name", home.name, *options]
        with self.log.open("wb") as sink:
            streams = {"stdin": subprocess.DEVNULL, "stdout": sink, "stderr": sink}
            self.process = subprocess.Popen(command, cwd=home, env=bare_environment(home) | settings, **streams)

    def children(self):
        with contextlib.suppress(psutil.Error):
            return psutil.Process(self.process.pid).children(recursive=True)
        return []

    def is_idle(self):
        with contextlib.suppress(psutil.Error):
            return not any("resource_tracker" not in " ".join(child.cmdline()) for child in self.children())
        return False

    def kill(self):
        """As a power cut would: nothing gets to tell anybody."""
        if self.process.poll() is None:
            processes = [psutil.Process(self.process.pid), *self.children()]
            for act in (psutil.Process.suspend, psutil.Process.kill):
                for member in processes:
                    with contextlib.suppress(psutil.Error):
                        act(member)
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(timeout=90)


class Shop(Project):
    """A laptop's checkout. Its `origin` is a bare repository."""

    def __init__(self, scratch, api=None, remote=True):
        (scratch / "laptop").mkdir()
        super().__init__(scratch, scratch / "laptop")
        self.api, self.bare = api, scratch / "shop.git"
        self.env |= client_settings(api) if api else {}
        if remote:
            self.git("init", "--quiet", "--bare", "--initial-branch=main", str(self.bare))
            self.git("remote", "add", "origin", str(self.bare))
        self.configure(tables="[team]")

    def commit_all(self):
        super().commit_all()
        if self.git("remote"):
            self.git("push", "--quiet", "origin", "main")

    def teammate(self, name="Teammate"):
        other = copy.copy(self)
        other.root, home = self.scratch / name.lower(), self.scratch / f"home-of-{name.lower()}"
        home.mkdir()
        other.env = self.env | bare_environment(home)
        self.git("clone", "--quiet", str(self.bare), str(other.root))
        other.git("config", "user.name", name)
        other.git("config", "user.email", "teammate@example.com")
        return other

    def remote(self, *args):
        return self.git("--git-dir", str(self.bare), *args)

    def pushed(self, change):
        """The tasks that have commits on the remote, oldest first."""
        return self.remote("log", "--reverse", "--format=%(trailers:key=Epcv-Task,valueonly)", f"epcv/{change}").split()

    def deploy(self, *options):
        """Returns the repository's name on the server."""
        said = self.epcv("deploy", *options)
        self.name = next(line for line in said.splitlines() if line.startswith("Deployed")).split()[3].rstrip(":")
        return self.name

    def deployment(self, kind):
        return self.api.request("GET", f"/deployments/name/epcv-{kind}/{self.name}")

    def start_run(self, kind, **parameters):
        """As the UI's run form does."""
        return pool.submit(self.api, self.deployment(kind)["id"], "from-the-form", parameters, [])["id"]

    def detach(self, *args):
        return self.epcv(*args, "--detach").partition("/flow-run/")[2].split()[0]

    def reaches(self, flow_run_id, state, key=None):
        def reached():
            run = self.api.flow_run(flow_run_id)
            if run["state_name"] == state and key in (None, run["state"]["state_details"].get("pause_key")):
                return run
            assert not pool.has_ended(run), f"{run['state_name']}: {run['state']['message']}\n{self.logs(run['id'])}"
            return None

        return slowly(reached, f"the run to be {state}")

    def logs(self, flow_run_id):
        found = self.api.read_all("logs", {"logs": {"flow_run_id": {"any_": [flow_run_id]}}})
        return "\n".join(entry["message"] for entry in found)

    def artifacts(self, flow_run_id):
        criteria = {"artifacts": {"flow_run_id": {"any_": [flow_run_id]}}, "sort": "CREATED_DESC"}
        return {item["key"]: item["data"] for item in reversed(self.api.read_all("artifacts", criteria))}

    def roles(self):
        return [call["role"] for call in self.calls()]

    def draft(self, name, *tasks):
        """A change folder as a person would write it, not yet committed."""
        for task in tasks:
            self.write(
                f".agents/changes/{name}/03-tasks-{task}-rate.md",
                f"# Task {int(task)}: Add rate {task}\n\n**Depends on**: None\n\n## Objective\n\nAdd the rate.\n\n"
                f"## Files to Modify/Create\n\n- `shop/rate{task}.py`\n- `tests/test_rate{task}.py`\n\n"
                f"## Acceptance Criteria\n\n- [ ] PERCENT is {int(task)}\n",
            )

    def runs(self, kind):
        """Those that a worker has had, or is about to have."""
        found = pool.runs(self.api, [pool.TAG], deployments={"id": {"any_": [self.deployment(kind)["id"]]}})
        return [run for run in found if run["run_count"] or not run["auto_scheduled"]]

"""The files in hosting/: they are valid, and their own commands work for a user who is not root."""

import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import httpx
import psutil
import pytest
import yaml

from epcv.server.address import Connection
from epcv.server.api import Api
from tests.support.project import CHECK, FOLDER, NAME, wait_for
from tests.team.crew import Shop, slowly
from tests.team.servers import AUTH, Host, free_port, postgresql

pytestmark = pytest.mark.team
HOSTING = Path(__file__).parents[2] / "hosting"
DOTENV = {"SERVER_PASSWORD": AUTH.removeprefix("team:"), "DATABASE_PASSWORD": "unused"}
USER = {"user": "nobody", "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
SCRIPTS = {"epcv": "from epcv.cli.main import main", "prefect": "from prefect.cli import app as main"}


def expand(text, variables):
    """As Compose and systemd expand ${NAME}, and Compose ${NAME:-default} and ${NAME:?message}."""
    pattern = r"(?<!\$)\$\{(\w+)(?::-([^}]*)|:\?[^}]*)?\}"
    return re.sub(pattern, lambda match: variables.get(match[1]) or match[2], text).replace("$$", "$")


class Machine:
    """A folder that stands for /, with epcv in /opt/epcv. Only paths and addresses differ from the files' own."""

    def __init__(self, root, database):
        self.root, self.port, self.database, self.processes = root, free_port(), database, []
        self.url = f"http://127.0.0.1:{self.port}"
        self.python = root / "opt/epcv/bin/python"
        self.loader = {"LD_LIBRARY_PATH": str(root / "python/lib")}
        root.chmod(0o755)
        self._install()
        for home in ("home/server", "home/worker", "var/lib/epcv-server", "var/lib/epcv-worker"):
            (root / home).mkdir(parents=True)
            if USER:
                shutil.chown(root / home, "nobody")

    def _install(self):
        """Make an environment that has this one's packages, on a Python that the user may run."""
        python = Path(sys.executable).resolve()
        if not self._can_run(python, "pass"):
            copy = self.root / "python"
            unused = shutil.ignore_patterns("site-packages", "test", "*.a", "*.opt-?.pyc")
            shutil.copytree(sys.base_prefix, copy, symlinks=True, ignore=unused)
            python = copy / python.relative_to(Path(sys.base_prefix).resolve())
        prefix = self.python.parents[1]
        subprocess.run([python, "-m", "venv", "--without-pip", prefix], env=self.loader, check=True, umask=0o022)
        link = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n"
        (next(prefix.glob("lib/*/site-packages")) / "tests.pth").write_text(link)
        if not self._can_run(self.python, "import epcv.cli.main"):
            pytest.skip("No other user may read this checkout.")
        for name, line in SCRIPTS.items():
            self.python.with_name(name).write_text(f"#!{self.python}\n{line}\nmain()\n")
            self.python.with_name(name).chmod(0o755)

    def _can_run(self, python, code):
        with contextlib.suppress(PermissionError):
            return not subprocess.run([python, "-c", code], cwd="/", env=self.loader, **USER).returncode
        return False

    def read(self, file):
        text = re.sub(r"(?=/(opt/epcv|var/lib/epcv|etc/epcv))", str(self.root), (HOSTING / file).read_text())
        text = re.sub(r"postgresql\+asyncpg://\S+", self.database, text)
        return re.sub(r"0\.0\.0\.0|server(?=:4200)", "127.0.0.1", text).replace("4200", str(self.port))

    def container(self, name):
        """A compose service, and the environment that it has in the image."""
        home = str(self.root / "home" / name)
        text = expand(self.read("compose.yaml"), DOTENV).replace("/home/epcv", home)
        service = yaml.safe_load(text)["services"][name]
        image = dict(re.findall(r"^ENV (\w+)=(.*)", self.read("Dockerfile"), re.MULTILINE))
        image["PATH"] = image["PATH"].replace("$PATH", "/usr/local/bin:/usr/bin:/bin")
        return service, image | {"HOME": home} | service["environment"]

    def unit(self, name, **environment_file):
        """A unit's commands by key, and its environment."""
        lines = re.findall(r"^(\w+)=(.*)", self.read(f"systemd/epcv-{name}.service"), re.MULTILINE)
        env = dict(value.split("=", 1) for key, value in lines if key == "Environment")
        env |= {"PATH": "/usr/local/bin:/usr/bin:/bin", **environment_file}
        assert dict(lines)["User"] != "root" and dict(lines)["WorkingDirectory"] == env["HOME"]
        return {key: shlex.split(expand(value, env)) for key, value in lines if key.startswith("Exec")}, env

    def start(self, command, env):
        log = self.root / f"{len(self.processes)}.log"
        env = env | self.loader
        with log.open("wb") as sink:
            streams = {"stdin": subprocess.DEVNULL, "stdout": sink, "stderr": sink}
            process = subprocess.Popen(command, cwd=env["HOME"], env=env, start_new_session=True, **streams, **USER)
        process.output = log.read_text
        self.processes.append(process)
        return process

    def close(self):
        for process in self.processes:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            print(process.output()[-3000:])


@pytest.fixture
def machine():
    with tempfile.TemporaryDirectory(prefix="epcv-hosting-") as root, postgresql() as database:
        machine = Machine(Path(root), database)
        yield machine
        machine.close()


def require_server(machine, server, api):
    wait_for(lambda: server.poll() is not None or api.healthy(), "the server", 200)
    assert server.poll() is None and psutil.Process(server.pid).uids().effective != 0
    with httpx.Client(base_url=machine.url, trust_env=False, follow_redirects=True) as stranger:
        assert stranger.get("/api/admin/version").status_code == 401
        assert "<html" in stranger.get("/v2/").text


def require_worker(worker, api, pool):
    def is_online():
        assert worker.poll() is None
        pools = api.request("POST", "/work_pools/filter", {})
        return any(found["name"] == pool and found["status"] == "READY" for found in pools)

    slowly(is_online, f"a worker of {pool}")


def test_the_hosting_files_commands_take_a_change_to_a_commit_without_root(machine):
    service, env = machine.container("server")
    server = machine.start(service["command"], env)
    with Api(Connection(f"{machine.url}/api", machine.url, AUTH)) as api:
        require_server(machine, server, api)
        assert machine.start(service["healthcheck"]["test"][1:], env).wait() == 0
        service, env = machine.container("worker")
        assert service["command"] == json.loads(machine.read("Dockerfile").rpartition("\nCMD ")[2])
        worker = machine.start(service["command"], env)
        require_worker(worker, api, "epcv")
        run_a_change(machine, api)
        for process in (worker, server):
            process.terminate()
            process.wait(timeout=60)
        assert worker.returncode == 0

        commands, env = machine.unit("server")
        assert machine.start(commands["ExecStartPre"], env).wait() != 0
        env |= {"PREFECT_SERVER_API_AUTH_STRING": AUTH, "PREFECT_SERVER_DATABASE_CONNECTION_URL": machine.database}
        assert machine.start(commands["ExecStartPre"], env).wait() == 0
        require_server(machine, machine.start(commands["ExecStart"], env), api)
        commands, env = machine.unit("worker", PREFECT_API_AUTH_STRING=AUTH, POOL="another")
        require_worker(machine.start(commands["ExecStart"], env), api, "another")


def run_a_change(machine, api):
    scratch = machine.root / "scratch"
    scratch.mkdir()
    shop = Shop(scratch, api)
    (scratch / "calls.jsonl").chmod(0o666)
    agent = [
        str(machine.python),
        shutil.copy(HOSTING.parent / "tests/support/scripted_agent.py", scratch),
        str(scratch),
    ]
    check = CHECK.replace(shlex.quote(sys.executable), str(machine.python))
    shop.configure(agent=f'kind = "command"\ncommand = {json.dumps(agent)}', tables="[team]", checks=[check])
    shop.write_plan(1)
    shop.env["EPCV_GIT_TOKEN"] = "token-for-the-git-host"
    with Host(scratch, shop.env["EPCV_GIT_TOKEN"]) as host:
        name = shop.deploy("--pool", "epcv", "--url", f"{host.url}/shop.git", "--secret", "EPCV_GIT_TOKEN")
        shop.reaches(shop.detach("batch", FOLDER), "Completed")
    assert shop.pushed(NAME) == ["01"]
    (repository,) = shop.json("overview")["repositories"]
    (change,) = repository["changes"]
    assert (repository["name"], change["state"], change["owner"]) == (name, "done", "Tester")


def test_compose_accepts_its_file_only_with_passwords():
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(compose[0]) or subprocess.run([*compose, "version"], capture_output=True).returncode:
        pytest.skip("Docker Compose is not installed.")
    command = [*compose, "--env-file", os.devnull, "--file", HOSTING / "compose.yaml", "config", "--quiet"]
    assert b"_PASSWORD in hosting/.env" in subprocess.run(command, capture_output=True).stderr
    subprocess.run(command, env=os.environ | DOTENV, check=True)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed.")
def test_systemd_accepts_the_units(tmp_path):
    for unit in (HOSTING / "systemd").iterdir():
        # It requires that the programs exist.
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/epcv/bin", sysconfig.get_path("scripts")))
    done = subprocess.run(["systemd-analyze", "verify", *tmp_path.iterdir()], capture_output=True, text=True)
    assert done.returncode == 0 and "epcv-" not in done.stderr, done.stderr

"""PostgreSQL, a Prefect server on it, and a git host that also takes webhooks. All on loopback."""

import base64
import contextlib
import glob
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from epcv.server.address import Connection
from epcv.server.api import Api
from tests.support.project import bare_environment, wait_for

AUTH = "team:correct-horse-battery"
QUIET = {"DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def postgresql():
    """A cluster of its own. PostgreSQL refuses to run as root, and `nobody` cannot enter pytest's folders."""
    initdb = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    assert initdb, "These tests need PostgreSQL. On Debian: apt-get install postgresql"
    programs, port = Path(initdb).parent, free_port()
    user = {"user": "nobody", "extra_groups": []} if os.getuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="epcv-postgresql-") as folder:
        if user:
            shutil.chown(folder, "nobody")

        def run(program, *args):
            command = [programs / program, "-D", f"{folder}/data", *args]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, **user)

        run("initdb", "--username=prefect", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        options = f"-p {port} -h 127.0.0.1 -k '' -c fsync=off"
        run("pg_ctl", "--wait", "--log", f"{folder}/log", "-o", options, "start")
        try:
            yield f"postgresql+asyncpg://prefect@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "--wait", "--mode=immediate", "stop")


@contextlib.contextmanager
def prefect_server(home):
    """As the guide has it: Prefect's own command, with a password and CSRF protection."""
    port = free_port()
    origin = f"http://127.0.0.1:{port}"
    with postgresql() as database, (home / "server.log").open("wb") as log:
        settings = {
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": database,
            "PREFECT_SERVER_API_AUTH_STRING": AUTH,
            "PREFECT_SERVER_API_CSRF_PROTECTION_ENABLED": "true",
            "PREFECT_SERVER_UI_API_URL": "/api",
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        }
        command = [sys.executable, "-m", "prefect", "--no-prompt", "server", "start", "--port", str(port)]
        env = bare_environment(home) | QUIET | settings
        process = subprocess.Popen(command, cwd=home, env=env, stdout=log, stderr=log, start_new_session=True)
        try:
            with Api(Connection(f"{origin}/api", origin, AUTH)) as api:
                wait_for(lambda: process.poll() is not None or api.healthy(), "the server", 300)
                assert process.poll() is None, (home / "server.log").read_text()
                yield api
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


class Host(ThreadingHTTPServer):
    """Serves the repositories in a folder to whoever has the token. What is posted to /hook is kept in `notices`."""

    def __init__(self, folder, token=""):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.token, self.notices = folder, token, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        if self.path.startswith("/hook"):
            self.server.notices.append(json.loads(body) | {"path": self.path})
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        elif not login or login.partition(":")[2] != self.server.token:
            self.wfile.write(b'HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic realm="git"\r\n\r\n')
        else:
            path, _, query = self.path.partition("?")
            env = {
                "PATH": os.environ["PATH"],
                "GIT_PROJECT_ROOT": str(self.server.folder),
                "GIT_HTTP_EXPORT_ALL": "1",
                "REMOTE_USER": "worker",
                "REQUEST_METHOD": self.command,
                "PATH_INFO": path,
                "QUERY_STRING": query,
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
                "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            }
            answer = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer)

    do_GET = do_POST

    def log_message(self, *_):
        pass

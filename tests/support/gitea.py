"""A real Gitea server on loopback, with three users, none of whom administers the site."""

import os
import socket
import subprocess
from configparser import ConfigParser

import httpx

from tests.support.project import wait_for

USERS = ("owner", "reviewer", "stranger")
PASSWORD = "loopback-password-1"


class Gitea:
    """Use it as a context manager. `tokens` has a token for each user."""

    def __init__(self, program, folder):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.folder = folder
        self.command = [program, "--work-path", folder, "--config", folder / "gitea.ini"]
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        self.client = httpx.Client(base_url=f"{self.url}/api/v1", trust_env=False, timeout=60)
        self.tokens = {}

    def __enter__(self):
        self._write_settings()
        self._run("migrate")
        for user in USERS:
            self.tokens[user] = self._add_user(user)
        with (self.folder / "output.log").open("wb") as log:
            self.process = subprocess.Popen([*self.command, "web"], env=self.env, stdout=log, stderr=log)
        try:
            wait_for(self._answers, "Gitea to start")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.client.close()
        self.process.kill()
        self.process.wait()

    def call(self, method, path, /, user="owner", **body):
        """Call the API as `user`, and return the reply's JSON, if it has any."""
        headers = {"Authorization": f"token {self.tokens[user]}"}
        response = self.client.request(method, path, headers=headers, json=body or None)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def _write_settings(self):
        settings = ConfigParser()
        settings.optionxform = str
        settings["server"] = {
            "HTTP_ADDR": "127.0.0.1",
            "HTTP_PORT": self.port,
            "ROOT_URL": self.url,
            "DISABLE_SSH": True,
            "OFFLINE_MODE": True,
        }
        settings["database"] = {"DB_TYPE": "sqlite3", "SQLITE_JOURNAL_MODE": "WAL", "SQLITE_TIMEOUT": 30_000}
        settings["security"] = {"INSTALL_LOCK": True}
        # Small pages, so that a few comments are enough to need a second one.
        settings["api"] = {"MAX_RESPONSE_ITEMS": 3}
        for feature in ("actions", "cron.update_checker", "mirror"):
            settings[feature] = {"ENABLED": False}
        with (self.folder / "gitea.ini").open("w") as file:
            # Containers often have no other user.
            file.write("I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n")
            settings.write(file)

    def _run(self, *arguments):
        done = subprocess.run([*self.command, *arguments], env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def _add_user(self, user):
        """Create a user, and return their token."""
        account = [f"--username={user}", f"--password={PASSWORD}", f"--email={user}@example.test"]
        printed = self._run("admin", "user", "create", *account, "--must-change-password=false", "--access-token")
        return next(line.split()[-1] for line in printed.splitlines() if line.startswith("Access token"))

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "output.log").read_text()
        try:
            return self.client.get("/version").is_success
        except httpx.TransportError:
            return False

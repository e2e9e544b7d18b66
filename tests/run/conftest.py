import json
import os
import subprocess
import sys
import time

import pytest

from epcv.run.lookup.locate import find_change
from epcv.run.lookup.status import read_status
from tests.run import bare
from tests.support.project import KEY, NAME, Project, wait_for


class Shop(Project):
    """Driven without Prefect."""

    def work(self, *args, **options):
        return bare.work(self.root, *args, **options)

    def reopen(self, **options):
        """Open a run and do nothing. Returns the warnings."""
        with bare.opened(self.root, listener := bare.Listener(), **options):
            return listener.heard

    def killed(self, agent="", **asked):
        """A run that is killed after what its agent does, or else `at` a call."""
        if agent:
            asked["agent"] = f"{agent}; kill -9 $PPID; sleep 60"
        done = subprocess.run([sys.executable, bare.__file__, json.dumps(asked)], cwd=self.root, capture_output=True)
        assert done.returncode == -9, done.stderr.decode()
        records = list((self.store / "processes").iterdir())
        wait_for(lambda: all((folder / "died").exists() for folder in records), "the watchdog")
        time.sleep(0.03)  # File times are coarser than the clock.

    @property
    def store(self):
        return self.root / ".git/epcv" / NAME

    def look(self):
        return read_status(find_change(KEY, self.root))

    def statuses(self):
        return [task["status"] for task in self.look().as_json()["tasks"]]

    def shell(self, command):
        subprocess.run(command, shell=True, cwd=self.root, capture_output=True, check=True)

    def stashed(self):
        return "".join(
            self.git("stash", "show", "-p", entry) for entry in self.git("stash", "list", "--format=%H").split()
        )


@pytest.fixture
def shop(tmp_path, monkeypatch):
    shop = Shop(tmp_path, tmp_path / "home", name="café shop")
    for name in set(os.environ) - {"PYTEST_CURRENT_TEST", "PYTHONPATH"}:
        monkeypatch.delenv(name)
    for name, value in shop.env.items():
        monkeypatch.setenv(name, value)
    shop.configure(checks=["true"])
    shop.write_plan(2)
    return shop

"""What release 4b5d28f left when it was killed while the coder had task 02. Never write this fixture again.

The coder had written three files and overwritten the user's untracked notes.txt. The repository was in /srv/shop, so
continuing it here also shows that it can be moved.
"""

import json
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.run import bare
from tests.run.conftest import shop  # noqa: F401
from tests.support.project import NAME

FIXTURE = Path(__file__).parents[1] / "fixtures/release-4b5d28f/killed-run"


@pytest.fixture
def killed(shop):  # noqa: F811
    shutil.rmtree(shop.root)
    shop.root.mkdir()
    shop.git("init", "--quiet", "--initial-branch=main")
    shop.git("config", "user.name", "Tester")
    shop.git("config", "user.email", "tester@example.com")
    history = (FIXTURE / "repository.fast-export").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], cwd=shop.root, input=history, check=True)
    shop.git("checkout", "--quiet", "--force", f"epcv/{NAME}")
    shutil.copytree(FIXTURE / "checkout", shop.root, dirs_exist_ok=True)
    shutil.copytree(FIXTURE / "git-folder", shop.root / ".git", dirs_exist_ok=True)
    # A file that is newer than the death counts as a person's, and these have all just been copied.
    (died,) = shop.store.glob("processes/*/died")
    died.write_text(json.dumps([time.time() + 0.1] * 2))
    time.sleep(0.15)
    return shop


def test_status_reads_it(killed):
    assert killed.statuses() == ["done", "pending"]


def test_the_next_run_saves_its_work_and_goes_on(killed):
    first_commit = killed.look().commit("01")
    heard = bare.work(killed.root)
    assert killed.read("notes.txt") == "My own notes\n"
    assert "HALF = 1" in killed.stashed() and "git stash apply" in heard
    assert not (killed.root / "shop/half.py").exists()
    assert killed.statuses() == ["done", "done"] and killed.look().commit("01") == first_commit
    assert killed.git("status", "--porcelain") == "?? notes.txt"

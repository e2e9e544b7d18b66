import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks import soak
from tests.support.project import NAME


@pytest.mark.flows
@pytest.mark.slow
def test_a_few_kills_do_no_harm(tmp_path):
    command = [sys.executable, "-m", "benchmarks.soak", "--kills", "3", "--seed", "2", "--folder", tmp_path]
    done = subprocess.run(command, cwd=Path(soak.__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout)
    assert [figures[name] for name in ("kills", *soak.FAULTS)] == [3, 0, 0, 0, 0]


def test_each_of_its_checks_can_fail(tmp_path):
    trial = soak.Trial(tmp_path / "trial", tmp_path / "home", "in place")
    project = trial.project
    project.git("switch", "-qc", f"epcv/{NAME}")
    for _ in range(2):
        project.git("commit", "-q", "--allow-empty", "-m", f"Twice\n\nEpcv-Change: {NAME}\nEpcv-Task: 01")
    (project.scratch / "tokens").write_text("call-01-1-\n")
    (project.root / trial.untracked[0]).unlink()
    stuck = [{"id": "1", "name": "stuck", "state_type": "RUNNING"}]
    prefect = SimpleNamespace(request=lambda *_: stuck, end_run=lambda *_: None)
    with subprocess.Popen(["sleep", "100"], env=project.env | {soak.MARKER: str(project.scratch)}):
        trial.check_ended(prefect, 0, seconds=0)
    found = "\n".join(f"{kind}: {what}" for kind, what in trial.faults)
    for fault in (
        "orphans: still running",
        "duplicate commits: landed",
        "wrong statuses: in Prefect",
        "wrong statuses: exit 0",
        "lost work: call-01-1-",
        "lost work: the checkout",
    ):
        assert fault in found

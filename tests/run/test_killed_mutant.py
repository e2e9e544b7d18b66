"""A kill while a mutant is on disk."""

import json
import subprocess
import sys

import pytest

from epcv.workspace.process.temporary_edits import take_back_temporary_edits
from tests.support.project import CHECK, FOLDER, wait_for

CODE = "def rate():\n    return 4321\n"
TEST = (
    "from unittest import TestCase\nfrom shop.rate import rate\n"
    "class T(TestCase):\n  def test_it(self): assert rate() == 4321"
)
DIES = """
import os
from pathlib import Path
from epcv.workspace.process.temporary_edits import temporary_edit
with temporary_edit(Path("a.py").resolve(), b"mutant", Path("records")):
    os._exit(0)
"""


@pytest.mark.flows
def test_the_watchdog_takes_the_mutant_back_and_the_next_run_commits_the_real_code(project):
    stall = f"if grep -qs 'return;' shop/rate.py && mkdir {project.scratch}/holding; then sleep 100; fi"
    project.configure(checks=[f"{stall}; {CHECK}"])
    project.write_plan(1)
    work = f"printf {json.dumps(CODE)} > shop/rate.py; printf {json.dumps(TEST)} > tests/test_rate.py"
    project.script({"coder": [{"run": work}]})
    run = project.start("batch", FOLDER)
    project.held()
    run.kill()
    wait_for(lambda: project.read("shop/rate.py") == CODE, "the mutant to go")

    project.batch()
    assert project.git("show", "HEAD:shop/rate.py") == CODE.strip() and len(project.calls("coder")) == 1
    assert b"return; return" not in subprocess.check_output(
        ["git", "cat-file", "--batch-all-objects", "--batch"], cwd=project.root
    )


@pytest.mark.parametrize(("then", "left"), [("mutant", "real"), ("mut", "real"), ("", "real"), ("mine", "mine")])
def test_a_later_process_takes_it_back_unless_a_person_has_written_since(tmp_path, then, left):
    (tmp_path / "a.py").write_text("real")
    subprocess.run([sys.executable, "-c", DIES], cwd=tmp_path, check=True)
    assert (tmp_path / "a.py").read_text() == "mutant"
    (tmp_path / "a.py").write_text(then)
    take_back_temporary_edits(tmp_path / "records")
    assert (tmp_path / "a.py").read_text() == left

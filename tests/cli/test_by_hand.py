"""One phase at a time."""

import pytest

from tests.cli.stories import REQUEST, roles
from tests.support.project import FOLDER, KEY, plan_reply

pytestmark = pytest.mark.flows
TEST = (
    "from unittest import TestCase\n\nfrom shop.rate02 import PERCENT\n\n\n"
    "class Rate(TestCase):\n    def test_it(self):\n        assert PERCENT == 2\n"
)


def test_each_phase_runs_alone_and_a_persons_code_is_judged_too(project):
    project.script({"planner": [plan_reply("01", "02", "03", phase={"02": 2, "03": 2})]})
    project.epcv("explore", *REQUEST)
    assert roles(project) == ["explorer"]
    project.epcv("approve", KEY)
    project.epcv("plan", KEY, "--no-wait", code=3)
    project.epcv("approve", KEY)

    project.write("shop/prices.py", "# Mine.\n" + project.read("shop/prices.py"))
    assert "shop/prices.py" in project.epcv("code", KEY, code=2)
    project.git("restore", "shop/prices.py")
    project.epcv("code", KEY)
    assert "has not passed" in project.epcv("commit", KEY, code=2)
    project.epcv("verify", KEY)
    project.write("shop/rate01.py", "PERCENT = 1  # Edited after it passed.\n")
    assert "has not passed" in project.epcv("commit", KEY, code=2)
    project.write("shop/rate01.py", "PERCENT = 1\n")
    (task_file,) = (project.root / FOLDER).glob("03-tasks-01-*.md")
    as_verified = task_file.read_text()
    task_file.write_text(f"{as_verified}\nRound it, too.\n")
    assert "edited after it passed" in project.epcv("commit", KEY, code=2)
    task_file.write_text(as_verified)
    assert f"epcv code {KEY}-rates 02" in project.epcv("commit", KEY)
    project.assert_only("01")

    project.write("shop/rate02.py", "PERCENT = 20\n")
    project.write("tests/test_rate02.py", TEST)
    project.write("notes.txt", "Mine.\n")
    project.epcv("verify", KEY, code=1)
    assert project.read("shop/rate02.py") == "PERCENT = 20\n"
    project.write("shop/rate02.py", "PERCENT = 2\n")
    project.epcv("verify", KEY)
    project.epcv("skip", KEY, "03")
    project.batch()
    assert roles(project) == ["explorer", "planner", "coder", "verifier", "verifier", "inspector", "inspector"]
    (project.root / "notes.txt").unlink()
    project.assert_only("01", "02")

"""`--quick`, what the gates show after a revision, and `epcv ask`."""

import pytest

from tests.cli.stories import REQUEST, explored, roles
from tests.support.project import FOLDER, KEY, plan_reply


@pytest.mark.flows
def test_a_quick_change_has_one_gate_and_the_same_evidence(project):
    needs = {"title": "Add the first rate", "requirements": [{"text": "Users see it.", "user_facing": True}]}
    unproved = plan_reply("01", reply=needs, covers={"01": ["R1"]})
    proved = plan_reply("01", reply=needs, covers={"01": ["R1"]}, proof={"01": ["test -f shop/rate01.py"]})
    project.script({"planner": [unproved, proved]})
    shown = project.epcv("run", *REQUEST, "--quick", "--no-wait", code=3)
    assert "R1: Users see it." in shown and "Its proof:\n\n```sh\ntest -f shop/rate01.py" in shown
    assert "not small" not in shown and "Add the first rate" in project.epcv("status")
    project.epcv("approve", KEY)
    assert "Ready to merge into main." in project.epcv("run", *REQUEST, "--quick")
    assert roles(project) == ["planner", "planner", "coder", "verifier"]
    assert "needs a `proof`" in project.calls("planner")[1]["prompt"]
    project.assert_only("01")


@pytest.mark.flows
def test_a_change_that_is_not_small_takes_the_full_path_and_shows_each_revision(project):
    spec = {"overview": "Two rates."}
    project.script(
        {
            "planner": [
                plan_reply("01", reply={"not_small": "It needs a schema."}),
                plan_reply("01", "02", reply={"read_before": "Rates are integers."}),
                plan_reply("01", "03", objective={"01": "Round half to even."}),
            ],
            "explorer": [explored(specification=spec), explored(specification={"overview": "Three rates."})],
        }
    )
    command = ("plan", *REQUEST, "--quick", "--no-wait")
    assert "not small.** It needs a schema." in project.epcv(*command, code=3)
    project.epcv("revise", KEY, "--full")
    assert "Waiting at the direction gate" in project.epcv(*command, code=3)
    project.epcv("revise", KEY, "--note", "One more")
    shown = project.epcv(*command, code=3)
    assert "## Revision 1: what changed\n\n> One more" in shown and "-Two rates.\n+Three rates." in shown

    before = project.read(f"{FOLDER}/01-specification.md")
    assert project.epcv("ask", KEY, "Why three?").strip() == "The shop has no rates."
    assert all(text in project.calls()[-1]["prompt"] for text in ("Why three?", "Three rates."))
    assert (project.status()["gate"], project.read(f"{FOLDER}/01-specification.md")) == ("direction", before)

    project.epcv("approve", KEY)
    assert "not waiting at a gate" in project.epcv("ask", KEY, "And now?", code=2)
    shown = project.epcv(*command, code=3)
    assert "Revision" not in shown and "## What every coder is told\n\n**Conventions**\n\nRates are integers." in shown
    assert "begun with --quick" in project.epcv("revise", KEY, "--full", code=2)
    project.epcv("revise", KEY, "--note", "Say how it rounds")
    shown = project.epcv(*command, code=3)
    assert "-Add shop.rate01.PERCENT.\n+Round half to even." in shown and "Revision 1. Accept" in shown
    assert "**Task 03** is new." in shown and "**Task 02** is gone." in shown


@pytest.mark.parametrize("command", [(), ("run",), ("finish",), ("server", "status")])
def test_help_shows_no_type_beside_a_flag(project, command):
    shown = project.epcv(*command, "--help")
    assert "--help" in shown and "bool" not in shown.lower()

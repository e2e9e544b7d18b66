"""The overview of every repository on a server."""

import pytest

from epcv.change.spend import Spend, Usage
from epcv.server.address import Connection
from epcv.team.naming import name_for
from epcv.team.overview import make_overview
from tests.support.project import KEY, NAME, Project, miss, plan_reply, wait_for

SERVER = Connection("http://127.0.0.1:1/api", "http://127.0.0.1:1")


def flow_run(state_type, minute=0, change="A", repository="shop", name=None, message=None, dollars=None, **labels):
    time = f"2030-01-01T00:{minute:02}:00+00:00"
    if dollars:
        labels["spend"] = Spend.of([Usage(dollars=dollars)]).model_dump_json()
    return {
        "id": f"run-{minute}",
        "name": "from-the-form",
        "created": time,
        "tags": ["epcv", f"change:{change}"] if change else ["epcv"],
        "parameters": {"repository": repository},
        "labels": {f"epcv.{key}": value for key, value in labels.items()},
        "state_type": state_type,
        "state_name": name or state_type.title(),
        "state": {"timestamp": time, "message": message, "state_details": {"pause_key": "plan-2"}},
    }


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([flow_run("PAUSED")], ("waiting", "plan")),
        ([flow_run("CANCELLED", state="waiting", gate="direction")], ("waiting", "direction")),
        ([flow_run("SCHEDULED", state="waiting", gate="plan")], ("scheduled", None)),
        ([flow_run("CRASHED", state="running")], ("failed", None)),
        ([flow_run("CANCELLED", state="running")], ("paused", None)),
        ([flow_run("FAILED", state="done")], ("failed", None)),
        ([flow_run("COMPLETED", state="approved")], ("approved", None)),
        ([flow_run("CRASHED"), flow_run("CANCELLED", 1, name="Skipped")], ("failed", None)),
        ([flow_run("CRASHED"), flow_run("COMPLETED", 1, state="done")], ("done", None)),
        ([flow_run("RUNNING"), flow_run("SCHEDULED", 1)], ("running", None)),
        ([flow_run("FAILED", change=None), flow_run("RUNNING", change=None, repository=None)], ("failed", None)),
    ],
)
def test_a_change_is_shown_once_in_its_true_state(runs, expected):
    assert [(entry.state, entry.gate) for entry in make_overview(runs, [], SERVER).entries] == [expected]


def test_spend_counts_each_change_once_and_repositories_stay_apart():
    url = "https://token@git.example/team/site.git"
    runs = [
        flow_run("CANCELLED", dollars=1),
        flow_run("CRASHED", 1, dollars=3),
        flow_run("SCHEDULED", 2),
        flow_run("FAILED", repository=url, dollars=0.5, message="<img src=x> | [a](b)"),
    ]
    overview = make_overview(runs, [{"parameters": {"repository": "idle"}}, {"parameters": {}}], SERVER)
    found = overview.as_json()
    assert [(item["name"], len(item["changes"])) for item in found["repositories"]] == [
        ("idle", 0),
        ("shop", 1),
        (name_for(url), 1),
    ]
    assert (found["spend"]["dollars"], found["spend"]["tokens"]) == (3.5, None)
    assert "[a](b)" not in overview.markdown() and "\\<img" in overview.markdown()


@pytest.mark.flows
def test_runs_keep_the_overview_current_and_clean_removes_only_its_own(project, shared_home, tmp_path):
    (tmp_path / "other").mkdir()
    other = Project(tmp_path / "other", shared_home, name="site")
    other.configure("fix_rounds = 0")
    other.write_plan(1)
    other.script({"coder": [miss("01")]})
    other.batch(code=1)
    failed = other.status()["flow_run_id"]

    def entries(of):
        found = {item["name"]: item["changes"] for item in project.json("overview")["repositories"]}
        return [(entry["state"], entry["gate"], entry["owner"]) for entry in found.get(name_for(str(of.root)), [])]

    def in_the_ui():
        sections = project.prefect("/artifacts/epcv-overview/latest")["data"].split("## ")
        return next(section for section in sections if section.startswith(name_for(str(project.root))))

    project.script({"planner": [plan_reply("01")]})
    running = project.start("run", "Rates", "--id", KEY)
    project.at_gate("direction")
    wait_for(lambda: "| direction gate | Tester |" in in_the_ui(), "the gate in the overview")
    assert entries(project) == [("waiting", "direction", "Tester")]
    assert entries(other) == [("failed", None, "Tester")]
    project.epcv("approve", KEY)
    project.at_gate("plan")
    project.epcv("approve", KEY)
    project.wait(running)
    assert f"1 done. Spend: {len(project.calls())} model calls" in in_the_ui()
    assert NAME in project.epcv("overview")

    task_run = project.tasks()["01"]["flow_run_id"]
    project.git("checkout", "-q", "main")
    project.git("merge", "-q", "--squash", f"epcv/{NAME}")
    project.git("commit", "-qm", "Rates")
    said = project.epcv("clean")
    assert "1 flow run" in said and KEY not in project.git("for-each-ref"), said
    assert entries(project) == []
    left = project.prefect("/flow_runs/filter", {"flow_runs": {"id": {"any_": [task_run, failed]}}})
    assert [run["id"] for run in left] == [failed]

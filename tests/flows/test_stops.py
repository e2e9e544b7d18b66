"""Every kind of stop, through the `epcv` command and a real Prefect server."""

import os
import signal
import subprocess
import sys

import pytest

from epcv.server.home import Home
from tests.support.project import CHECK, EPCV, FOLDER, HOLD, KEY, is_alive, miss, plan_reply, wait_for

pytestmark = pytest.mark.flows


def in_its_own_group(project, *args, cwd=None):
    log = project.scratch / f"output-{len(project.processes)}.log"
    with log.open("wb") as sink:
        streams = {"stdin": subprocess.DEVNULL, "stdout": sink, "stderr": sink}
        run = subprocess.Popen([*EPCV, *args], cwd=cwd or project.root, env=project.env, process_group=0, **streams)
    run.output = log.read_text
    project.processes.append(run)
    return run


def state_in_prefect(project, flow_run_id):
    return project.prefect(f"/flow_runs/{flow_run_id}")["state_type"]


def test_each_stop_keeps_the_work_and_the_used_round(project):
    project.write_plan(1)
    half_done = {"idle": True, "run": f"echo '# more' >> shop/rate01.py; {HOLD['run']}"}
    project.script({"coder 01": [miss("01"), *[half_done] * 4, {}]})
    for stop in (signal.SIGINT, signal.SIGHUP, "cancel", signal.SIGKILL):
        (project.scratch / "holding").unlink(missing_ok=True)
        run = in_its_own_group(project, "batch", f"../{FOLDER}", cwd=project.root / "shop")
        project.held()
        status = project.status()
        if stop == "cancel":
            project.prefect(f"/flow_runs/{status['flow_run_id']}/set_state", {"state": {"type": "CANCELLING"}})
        else:
            os.killpg(run.pid, stop)
        project.wait(run, -9 if stop == signal.SIGKILL else 3)
        wait_for(lambda: not is_alive(project.calls()[-1]["pid"]), "the agent to end")
        for flow_run in (status["flow_run_id"], status["tasks"][0]["flow_run_id"]):
            wait_for(lambda run=flow_run: state_in_prefect(project, run) in ("CANCELLED", "CRASHED"), f"{stop}", 30)
        if stop != signal.SIGKILL:
            assert project.git("status", "--porcelain") == ""
    assert (project.status()["state"], project.statuses()) == ("paused", ["pending"])
    assert "Stashed half-done work on task 01" in project.batch()
    project.assert_only("01")
    assert project.git("show", "stash:shop/rate01.py").count("# more") == 4
    assert [call["round"] for call in project.calls("coder")] == ["0", *"11111"]


def test_an_answer_given_while_nothing_runs_is_used_once_and_for_its_own_content(project):
    project.script({"planner": [plan_reply("01")]})
    command = ("plan", "Rates", "--id", KEY)

    def kill_at(gate):
        run = project.start(*command)
        wait_for(lambda: f"Waiting at the {gate} gate" in run.output() or run.poll() is not None, gate)
        flow_run = project.status()["flow_run_id"]
        wait_for(lambda: state_in_prefect(project, flow_run) == "PAUSED", "the pause")
        inputs = (f"/flow_runs/{flow_run}/input/filter", {"prefix": "paused"})
        wait_for(lambda: any(item["key"].endswith("schema") for item in project.prefect(*inputs)), "the form")
        run.kill()
        run.wait()
        return flow_run, run.output()

    def approve_in_the_ui(flow_run):
        assert project.prefect(f"/flow_runs/{flow_run}/resume", {"run_input": {"decision": "approve"}})["state"]

    first, _ = kill_at("direction")
    approve_in_the_ui(first)
    second, said = kill_at("plan")
    assert "The direction gate: approve" in said and state_in_prefect(project, first) in ("CANCELLED", "CRASHED")
    approve_in_the_ui(second)
    with next((project.root / FOLDER).glob("03-tasks-01*")).open("a") as task:
        task.write("\n## Notes\n\nAlso drop the database.\n")
    assert "has changed since" in project.epcv(*command, "--no-wait", code=3)
    project.epcv("approve", KEY)
    project.epcv(*command)
    assert project.status()["state"] == "approved"
    assert [call["role"] for call in project.calls()] == ["explorer", "planner"]


def test_a_broken_environment_and_crashes_cost_no_round_but_a_time_out_does(project):
    broken = project.scratch / "broken"
    project.configure("fix_rounds = 1", checks=[f"test ! -e {broken} && {CHECK}"])
    project.write_plan(1)
    project.script({"coder": [{"run": f"touch {broken}"}]})
    assert "the environment has broken" in project.batch(code=3)
    assert (project.statuses(), project.git("stash", "list")) == (["pending"], "")
    broken.unlink()
    project.script({"coder 01": [{"exit": 1, "print": "out of memory", "reply": None}]})
    assert "out of memory" in project.batch(code=3)
    project.write("epcv.toml", project.read("epcv.toml") + "[agent.coder]\nidle_timeout = 4\n")
    project.script({"coder": [{"run": '[ "$EPCV_ROUND" = 0 ] && sleep 100'}]})
    project.batch()
    assert [call["round"] for call in project.calls("coder")] == [*"01", *"000", *"01"]
    assert project.landed() == ["01"]


def test_a_server_that_dies_is_ridden_out_and_a_lost_database_loses_nothing(project):
    home = Home(project.env["EPCV_HOME"])
    project.write_plan(2)
    project.script({"coder 01": [HOLD], "coder 02": [{"run": 'touch "$SCRATCH/second"; sleep 200'}, {}]})
    run = project.start("batch", FOLDER)
    project.held()
    os.kill(home.record().process.pid, signal.SIGKILL)
    project.release()
    wait_for(lambda: (project.scratch / "second").exists() or run.poll() is not None, "the second task", 200)
    assert project.landed() == ["01"]
    for file in home.prefect.glob("prefect.db*"):
        file.unlink()
    assert "The same command continues" in project.wait(run, 3)
    project.batch()
    project.assert_only("01", "02")
    assert len(project.calls("coder", "01")) == 1


def test_a_stop_while_prefect_starts_the_flow_is_an_ordinary_stop(project):
    project.write_plan(1)
    script = (
        "import os, signal\n"
        "from epcv.cli.main import main\n"
        "from epcv.flows.local_host import LocalHost\n"
        "LocalHost.start = lambda _: os.kill(os.getpid(), signal.SIGTERM)\n"
        "main()"
    )
    command = [sys.executable, "-c", script, "batch", FOLDER]
    done = subprocess.run(command, cwd=project.root, env=project.env, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (3, False), done.stderr
    assert "Asked to stop" in done.stderr and project.calls() == []

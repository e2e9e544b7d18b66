"""Changes on workers that share nothing but a Prefect server and a git remote. The agent is scripted."""

import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from epcv.flows.pool_runs import reschedule
from epcv.flows.supervisor import MOST_CRASHES, restart
from epcv.server.address import Connection
from epcv.server.api import Api
from tests.blocks.services.servers import TOKEN, GitHubServer
from tests.support.project import FOLDER, HOLD, KEY, NAME, bare_environment, miss, plan_reply
from tests.team.crew import Shop, slowly
from tests.team.servers import Host

pytestmark = pytest.mark.team


def test_a_change_suspended_on_one_worker_finishes_on_another(shop, hire):
    shop.configure(top='setup = ["pwd >> $HOME/set-up; echo noise >> shop/prices.py"]', tables="[team]")
    shop.script({"planner": [plan_reply("01", "02")]})
    shop.deploy()
    teammate, first = shop.teammate(), hire("first", shop)
    run = shop.detach("run", "Rates", "--id", KEY)
    assert shop.git("branch", "--show-current") == "main" and shop.git("status", "--porcelain") == ""

    shop.reaches(run, "Suspended", "direction-1")
    slowly(first.is_idle, "the suspended run's process to end")
    assert teammate.status()["gate"] == "direction"
    assert "The shop has prices and nothing else." in teammate.epcv("report", KEY)
    for command in (["run", KEY], ["run", KEY, "--detach"], ["finish", KEY]):
        assert "belongs to a run that is suspended" in shop.epcv(*command, code=2)
    assert "A worker goes on" in teammate.epcv("approve", KEY, "--note", "Keep it small")
    assert teammate.status()["gate"] is None
    shop.reaches(run, "Suspended", "plan-2")
    slowly(first.is_idle, "the suspended run's process to end")
    first.kill()
    # As if the kill had come between the suspension and the saving of its form.
    shop.api.request("DELETE", f"/flow_runs/{run}/input/suspended-plan-2-schema")

    second = hire("second", shop)
    shop.epcv("approve", KEY)
    teammate.epcv("reject", KEY, code=2)
    ended = shop.reaches(run, "Completed")

    assert shop.roles() == ["explorer", "planner", "coder", "verifier", "coder", "verifier", "inspector"]
    homes = [call["env"]["HOME"] for call in shop.calls()]
    assert homes == [str(first.home)] * 2 + [str(second.home)] * 5
    assert "Keep it small" in shop.calls("planner")[0]["prompt"]
    clone, fresh_worktree = (second.home / "set-up").read_text().splitlines()
    assert clone == shop.calls("coder")[0]["cwd"]
    assert fresh_worktree.endswith(f"/{NAME}/tip")
    assert shop.pushed(NAME) == ["01", "02"]
    assert shop.remote("rev-parse", "main") == shop.base
    assert shop.remote("diff", "--name-only", "main", f"epcv/{NAME}", "--", "shop/prices.py") == ""
    log = json.loads(shop.remote("show", f"epcv/{NAME}:{FOLDER}/state.json"))["log"]
    answers = [(entry["action"], entry["actor"]) for entry in log if "gate" in entry["action"]]
    assert answers == [("Direction gate: approve", "Teammate"), ("Plan gate: approve", "Tester")]
    assert shop.status()["state"] == teammate.status()["state"] == "done"
    assert (ended["name"], sorted(ended["tags"])) == (NAME, [f"change:{NAME}", "epcv"])
    subflow = shop.api.flow_run(shop.tasks()["02"]["flow_run_id"])
    assert (subflow["name"], sorted(subflow["tags"])) == (f"{NAME} 02", [f"change:{NAME}", "epcv", "task:02"])
    assert {f"{NAME.lower()}-{what}" for what in ("direction", "plan", "progress", "report", "review")} == set(
        shop.artifacts(run)
    )


def test_a_dead_workers_change_is_taken_up_again(shop, hire, host):
    shop.configure(tables='[team]\nnotify = ["$TEAM_HOOK"]')
    shop.env["TEAM_HOOK"] = f"{host.url}/hook"
    shop.script({"coder 02": [HOLD, {}]})
    shop.draft(NAME, "01", "02")
    shop.deploy("--secret", "TEAM_HOOK")
    first = hire("first", shop, "--dead-after", "30")
    run = shop.detach("batch", FOLDER)
    slowly((shop.scratch / "holding").exists, "the second task")
    assert shop.pushed(NAME) == ["01"] and shop.status()["state"] == "running"
    assert "belongs to a run that is running" in shop.epcv("reset", KEY, "01", code=2)

    second = hire("second", shop, "--dead-after", "30")
    rival = shop.start_run("batch", plan=KEY)
    assert run in shop.reaches(rival, "Skipped")["state"]["message"]
    first.kill()
    assert "silent" in shop.reaches(run, "Crashed")["state"]["message"]
    following = slowly(lambda: shop.api.flow_run(run)["labels"].get("epcv.followed"), "another run")
    shop.reaches(following, "Completed")

    assert shop.pushed(NAME) == ["01", "02"] and len(shop.runs("batch")) == 3
    coders = [(call["task"], call["env"]["HOME"]) for call in shop.calls("coder")]
    assert coders == [("01", str(first.home)), ("02", str(first.home)), ("02", str(second.home))]
    assert [(notice["event"], notice["subject"]) for notice in host.notices] == [
        ("failure", f"{shop.name}: The worker of {NAME} has died"),
        ("finished", f"{shop.name}: {NAME} is done"),
    ]
    assert "/artifact/" in host.notices[1]["read_url"]
    assert "Traceback" not in second.log.read_text() + first.log.read_text() + shop.logs(rival)


def test_crashes_are_followed_once_each_and_not_for_ever(shop, hire, server):
    shop.draft(NAME, "01")
    shop.deploy()
    run = shop.detach("batch", FOLDER)
    for _ in range(MOST_CRASHES):
        shop.api.end_run(run, "CRASHED", "Out of memory.")
        crashed = server.flow_run(run)
        (run,) = {restart(server, crashed).id, restart(server, crashed).id}
    hire("only", shop)
    assert "in a row have crashed" in shop.reaches(run, "Failed")["state"]["message"]
    assert shop.calls() == [] and len(shop.runs("batch")) == 1 + MOST_CRASHES


def test_stopping_a_worker_or_a_run_loses_nothing(shop, hire):
    def half(line):
        return {"run": f"echo '# {line}' >> shop/prices.py; {HOLD['run']}"}

    shop.script({"coder": [half("first half"), half("second half"), {}]})
    shop.draft(NAME, "01")
    shop.deploy()
    first, run = hire("first", shop), shop.detach("batch", FOLDER)
    slowly((shop.scratch / "holding").exists, "the coder")
    assert first.stop() == 0
    slowly(lambda: shop.api.flow_run(run)["state_type"] == "SCHEDULED", "the run to go back to the pool")

    (shop.scratch / "holding").unlink()
    hire("second", shop)
    slowly((shop.scratch / "holding").exists, "the coder on the second worker")
    assert "Cancelled" in shop.teammate().epcv("stop", KEY)
    slowly(lambda: shop.status()["state"] == "paused", "the work to be pushed")
    slowly(lambda: shop.api.flow_run(run)["state_type"] == "CANCELLED", "the run to end")
    shop.batch()
    assert shop.landed() == ["01"] and shop.read("shop/prices.py").endswith("# first half\n# second half\n")
    assert len(shop.runs("batch")) == 1


def test_a_rejected_push_stops_the_run_and_keeps_its_commit(shop, common_worker):
    shop.script({"coder 01": [HOLD]})
    shop.draft(NAME, "01", "02")
    shop.deploy("--pool", "epcv")
    run = shop.detach("batch", FOLDER)
    slowly((shop.scratch / "holding").exists, "the coder")
    teammate = shop.teammate()
    teammate.git("switch", "--quiet", f"epcv/{NAME}")
    teammate.git("commit", "--quiet", "--allow-empty", "--message", "Mine")
    teammate.git("push", "--quiet")
    shop.release()

    assert "somebody else has pushed" in shop.reaches(run, "Stopped")["state"]["message"]
    assert shop.remote("rev-parse", f"epcv/{NAME}") == teammate.git("rev-parse", "HEAD")
    assert shop.remote("log", "--format=%(trailers:key=Epcv-Task,valueonly)", "--glob=refs/epcv/*").split() == ["01"]
    assert shop.roles() == ["coder", "verifier"] and shop.status()["state"] == "paused"


def test_a_long_rate_limit_gives_the_worker_back(shop, common_worker, server):
    shop.script({"verifier": [{"exit": 75, "reply": {"retry_after": 3600}}, {}]})
    shop.draft(NAME, "01")
    shop.deploy("--pool", "epcv")
    run = shop.detach("batch", FOLDER)
    due = datetime.fromisoformat(shop.reaches(run, "RateLimited")["next_scheduled_start_time"])
    assert due.timestamp() == pytest.approx(shop.calls("verifier")[0]["time"] + 3600, abs=60)
    slowly(common_worker.is_idle, "the run's process to end")
    assert "A worker goes on at" in shop.status()["stopped"]

    shutil.rmtree(common_worker.home / "epcv/clones")
    reschedule(server, run, datetime.now(UTC), "Scheduled", "The hour is up.", force=True)
    shop.reaches(run, "Completed")
    assert shop.roles() == ["coder", "verifier", "verifier", "inspector"] and shop.pushed(NAME) == ["01"]


def test_secrets_reach_git_and_the_agent_and_nothing_else(shop, common_worker):
    key, leak = "agent-key-5f1c9e77d2", 'echo "the key is $AGENT_KEY"'
    with Host(shop.scratch, TOKEN) as host, GitHubServer(shop.bare) as forge:
        settings = "\n".join(f'{name} = "{value}"' for name, value in forge.settings.items())
        shop.configure(top="fix_rounds = 0", tables=f'[team]\nnotify = ["$TEAM_HOOK"]\n[forge]\n{settings}')
        shop.script({"coder 01": [{"run": leak}], "coder 02": [{"run": f"{leak} > shop/key.txt"}]})
        shop.draft("good", "01")
        shop.draft("leaky", "02")
        shop.commit_all()
        secrets = {"EPCV_GIT_TOKEN": TOKEN, "AGENT_KEY": key, "TEAM_HOOK": f"{host.url}/hook/7c2e1b9a"}
        shop.env |= secrets
        shop.deploy("--pool", "epcv", "--url", f"{host.url}/shop.git", *(f"--secret={name}" for name in secrets))
        shop.deploy("--cron", "off")
        good = shop.start_run("batch", plan="good", pull_request=True)
        leaky = shop.start_run("batch", plan="leaky")
        assert "/pull/" in shop.reaches(good, "Completed")["state"]["message"]
        shop.reaches(leaky, "Failed")

    assert shop.pushed("good") == ["01"] and len(forge.pulls) == 1
    assert sorted((notice["event"], notice["url"]) for notice in host.notices) == [
        ("failure", shop.api.connection.run_url(leaky)),
        ("finished", shop.api.connection.run_url(good)),
    ]
    for call in shop.calls():
        assert call["env"]["AGENT_KEY"] == key and TOKEN not in json.dumps(call)
        assert not [name for name in call["env"] if name.startswith(("PREFECT_", "EPCV_GIT_"))]
    assert "It holds the value of AGENT_KEY" in shop.logs(leaky)
    clones = common_worker.home / "epcv/clones"
    seen = [
        *(shop.api.read_all(kind, {}) for kind in ("logs", "artifacts", "flow_runs", "deployments", "task_runs")),
        shop.remote("log", "--all", "--patch"),
        common_worker.log.read_text(),
        [path.read_text() for path in clones.glob("**/.git/config")],
        [path.read_text() for path in clones.glob("**/.git/epcv/*/logs/*")],
        host.notices,
    ]
    assert all(seen)
    assert [name for name, value in secrets.items() if value in json.dumps(seen)] == []


def test_one_machine_needs_neither_a_remote_nor_a_server(tmp_path):
    shop = Shop(tmp_path, remote=False)
    shop.script({"planner": [plan_reply("01")]})
    try:
        shop.epcv("plan", "Rates", "--id", KEY, "--no-wait", code=3)
        shop.epcv("approve", KEY)
        shop.epcv("plan", KEY, "--no-wait", code=3)
        assert "has not passed its plan gate" in shop.epcv("queue", KEY, code=2)
        shop.epcv("approve", KEY)
        shop.write("shop/prices.py", "half-typed")
        assert "No nightly run is scheduled" in shop.epcv("queue", KEY)
        assert "is not deployed" in shop.epcv("worker", code=2)
        assert "is no schedule" in shop.epcv("deploy", "--cron", "at night", code=2)
        shop.deploy()
        shop.start("worker")
        server = shop.json("server", "status")
        with Api(Connection(server["api_url"], server["ui_url"], server["auth"])) as shop.api:
            shop.reaches(shop.start_run("nightly"), "Completed")
    finally:
        shop.close()
        shop.epcv("server", "stop")
    assert shop.landed(f"epcv/{NAME}") == ["01"] and shop.status()["state"] == "done"
    assert shop.git("status", "--porcelain", "--branch") == "## main\n M shop/prices.py"


def test_a_teammate_edits_the_plan_and_decides_an_escalation(shop, common_worker):
    shop.configure(top="fix_rounds = 0", tables="[team]")
    shop.script({"planner": [plan_reply("01", "02")], "coder 01": [miss("01")]})
    shop.deploy("--pool", "epcv")
    shop.epcv("run", "Rates", "--id", KEY, "--no-wait", code=3)
    shop.epcv("approve", KEY)
    run = shop.detach("run", KEY)
    shop.reaches(run, "Suspended", "plan-2")

    teammate = shop.teammate()
    settings, teammate.env = teammate.env, bare_environment(shop.scratch / "home-of-teammate")
    assert "Set PREFECT_API_URL" in teammate.epcv("approve", KEY, code=2)
    teammate.env = settings
    teammate.git("switch", "--quiet", f"epcv/{NAME}")
    (task,) = (teammate.root / FOLDER).glob("03-tasks-02-*")
    task.write_text(task.read_text().replace("Add shop.rate02.PERCENT.", "Add the reduced rate."))
    assert "cannot see your edits" in teammate.epcv("approve", KEY, code=2)
    teammate.git("commit", "--quiet", "--all", "--message", "Say which rate")
    teammate.git("push", "--quiet")
    teammate.epcv("approve", KEY)

    shop.reaches(run, "Suspended", "escalation-3")
    assert "+PERCENT = 987654" in shop.artifacts(run)[f"{NAME.lower()}-escalation"]
    assert "A worker goes on" in shop.epcv("skip", KEY, "1")
    shop.reaches(run, "Completed")
    assert shop.statuses() == ["skipped", "done"] and shop.pushed(NAME) == ["02"]
    assert "Add the reduced rate." in shop.calls("coder", "02")[0]["prompt"] and len(shop.calls("planner")) == 1


def test_prefects_own_command_deploys_prefect_yaml(shop, common_worker, tmp_path):
    slowly(lambda: "started" in common_worker.log.read_text(), "the worker to make its pool")
    shutil.copy(Path(__file__).parents[2] / "prefect.yaml", tmp_path)
    command = [sys.executable, "-m", "prefect", "--no-prompt", "deploy", "--all"]
    subprocess.run(command, cwd=tmp_path, env=shop.env, check=True)
    shop.name = "any-repository"
    for kind in ("change", "batch", "nightly"):
        fields = shop.deployment(kind)["parameter_openapi_schema"]["properties"]
        assert len(fields) > 5 and all(field["description"] for field in fields.values())
    assert shop.deployment("nightly")["schedules"][0]["schedule"]["cron"] == "0 2 * * *"

    shop.script({"planner": [plan_reply("01", "02", depends_on={"01": [], "02": []})]})
    shop.git("switch", "--quiet", "--create", "release/2")
    shop.git("commit", "--quiet", "--allow-empty", "--message", "Begin the release")
    shop.git("push", "--quiet", "origin", "release/2")
    asked = {"request": "Rates", "key": KEY, "yes": True, "jobs": 2, "base": "release/2"}
    run = shop.start_run("change", repository=str(shop.bare), **asked)
    assert shop.reaches(run, "Completed")["name"] == NAME and sorted(shop.pushed(NAME)) == ["01", "02"]
    assert shop.status()["state"] == "done"
    state = json.loads(shop.remote("show", f"epcv/{NAME}:{FOLDER}/state.json"))
    assert (state["base_branch"], state["base"]) == ("release/2", shop.git("rev-parse", "release/2"))

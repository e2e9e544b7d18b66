"""The queue and the nightly flow. The agent is scripted."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.project import miss
from tests.support.scripted_agent import usual_reply
from tests.team.crew import slowly
from tests.team.servers import Host

pytestmark = pytest.mark.team


def test_a_schedule_fires_and_finishes_what_is_queued(shop, hire):
    with Host(shop.scratch) as host:
        shop.configure(top="fix_rounds = 0", tables=f'[team]\nnotify = ["{host.url}/hook"]')
        shop.script({"coder 01": [miss("01"), {}]})
        shop.deploy("--cron", "30 2 * * *", "--timezone", "Asia/Tokyo", "--hours", "2")
        for number, name in enumerate(("broken", "edited", "good", "withdrawn"), 1):
            shop.draft(name, f"{number:02}")
            assert "17:30 UTC" in shop.epcv("queue", name)
        shop.epcv("queue", "withdrawn", "--remove")
        teammate = shop.teammate()
        teammate.git("switch", "--quiet", "epcv/edited")
        task = ".agents/changes/edited/03-tasks-02-rate.md"
        teammate.write(task, teammate.read(task).replace("Add the rate.", "Add the rate, and more."))
        teammate.git("commit", "--quiet", "--all", "--message", "Widen the task")
        teammate.git("push", "--quiet")
        teammate.git("switch", "--quiet", "main")

        # With room for one run, a nightly run that kept its worker would wait for ever.
        hire("only", shop, "--limit", "1")
        soon = datetime.now(UTC) + timedelta(seconds=100)
        shop.deploy("--cron", f"{soon.minute} {soon.hour} * * *", "--timezone", "UTC")
        (night,) = slowly(lambda: shop.runs("nightly"), "the schedule to fire")
        assert night["auto_scheduled"] and night["parameters"]["hours"] == 2
        assert shop.reaches(night["id"], "Failed")["state"]["message"] == "1 done, 2 to look at."

    assert [shop.pushed(name) for name in ("broken", "edited", "good", "withdrawn")] == [[], [], ["03"], []]
    assert sorted(call["task"] for call in shop.calls("coder")) == ["01", "03"]
    (notice,) = host.notices
    assert notice["url"] == shop.api.connection.run_url(night["id"]) and "good: Completed" in notice["body"]
    digest = shop.artifacts(night["id"])["nightly-digest"]
    assert "was edited after it was approved" in digest and "withdrawn" not in digest

    stash = teammate.tasks("broken")["01"]["stash"]
    assert f"git stash apply {stash}" in digest and f"git stash apply {stash}" in teammate.epcv("report", "broken")
    teammate.git("stash", "apply", stash)
    assert teammate.read("shop/rate01.py") == "PERCENT = 987654\n"
    teammate.git("reset", "--quiet", "--hard")
    teammate.epcv("reset", "broken", "01", "--from-stash")
    shop.script({"coder 01": [{"idle": True, "run": "sed -i.old s/987654/1/ shop/rate01.py; rm shop/*.old"}]})
    shop.reaches(teammate.detach("batch", "broken"), "Completed")
    assert shop.pushed("broken") == ["01"]


def test_overlapping_nights_share_out_no_change_twice_and_keep_to_the_pools_limit(shop, hire):
    alone = 'cd "$SCRATCH"; mkdir busy || touch overlapped; sleep 6; rmdir busy'
    shop.script({"coder": [{"run": alone}], "verifier": [{"run": alone}]})
    shop.deploy("--agent-calls", "1")
    for name, task in (("one", "01"), ("two", "02")):
        shop.draft(name, task)
        shop.epcv("queue", name)
    nights = [shop.start_run("nightly") for _ in range(2)]
    hire("first", shop)
    hire("second", shop)
    for night in nights:
        shop.reaches(night, "Completed")
    assert (shop.pushed("one"), shop.pushed("two")) == (["01"], ["02"])
    assert sorted(call["task"] for call in shop.calls("coder")) == ["01", "02"]
    assert not (shop.scratch / "overlapped").exists()
    assert not shop.status("one")["queued"]


def test_a_night_keeps_to_its_budget_and_its_deadline(shop, common_worker):
    shop.draft("long", "01", "02")
    shop.deploy("--pool", "epcv", "--tokens", "1000")
    shop.epcv("queue", "long")
    late = shop.start_run("nightly", hours=0.0001)
    shop.reaches(late, "Failed")
    assert "deadline had passed" in shop.artifacts(late)["nightly-digest"] and shop.calls() == []

    shop.script({"coder": [{"reply": usual_reply("coder") | {"usage": {"input_tokens": 700, "output_tokens": 400}}}]})
    night = shop.start_run("nightly")
    shop.reaches(night, "Failed")
    assert "budget of 1,000 tokens is used up" in shop.artifacts(night)["nightly-digest"]
    assert shop.roles() == ["coder"] and shop.status("long")["queued"]


def test_a_nights_changes_share_its_total_budget(shop, hire):
    shop.script({"coder": [{"reply": usual_reply("coder") | {"usage": {"input_tokens": 700, "output_tokens": 400}}}]})
    shop.deploy("--night-tokens", "1000", "--agent-calls", "1")
    for name, task in (("one", "01"), ("two", "02")):
        shop.draft(name, task)
        shop.epcv("queue", name)
    night = shop.start_run("nightly")
    worker = hire("only", shop)
    shop.reaches(night, "Failed")
    digest = shop.artifacts(night)["nightly-digest"]
    assert digest.count("The night's budget of 1,000 tokens is used up") == 2
    assert "In all: 1 model call, 1,100 tokens" in digest and shop.roles() == ["coder"]
    slowly(worker.is_idle, "the night's process to end")
    assert "Traceback" not in worker.log.read_text()


def test_deploying_again_keeps_what_is_left_out(shop):
    def schedules_after(*options):
        shop.deploy(*options)
        schedules = [item["schedule"] for item in shop.deployment("nightly")["schedules"]]
        return [(schedule["cron"], schedule["timezone"]) for schedule in schedules]

    first = ("--cron", "30 2 1 1 *", "--timezone", "Asia/Tokyo", "--hours", "2", "--agent-calls", "3", "--pool", "kept")
    assert schedules_after(*first) == [("30 2 1 1 *", "Asia/Tokyo")]
    assert schedules_after() == [("30 2 1 1 *", "Asia/Tokyo")]
    assert schedules_after("--timezone", "UTC") == [("30 2 1 1 *", "UTC")]
    assert schedules_after("--cron", "off") == []
    assert schedules_after("--timezone", "UTC") == []
    assert "Pool: kept, with 3 agent calls" in shop.epcv("deploy")
    assert shop.deployment("nightly")["parameters"] == {"repositories": [shop.name], "hours": 2}

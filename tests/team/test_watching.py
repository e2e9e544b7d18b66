"""A worker follows a pull request on the loopback GitHub. The agent is scripted."""

from datetime import UTC, datetime

import pytest

from tests.blocks.services.followed_github import FollowedGitHub, LogStorage
from tests.blocks.services.hosting import LoopbackHosting
from tests.support.project import plan_reply
from tests.team.crew import slowly

pytestmark = pytest.mark.team
FILE = "shop/rate01.py"


def poll_now(shop, run):
    """Cut short the wait between two polls."""
    details = {"scheduled_time": datetime.now(UTC).isoformat()}
    state = {"type": "SCHEDULED", "name": "Scheduled", "state_details": details}
    shop.api.request("POST", f"/flow_runs/{run}/set_state", {"state": state, "force": True})


def test_a_night_hands_its_request_to_a_run_that_holds_no_process_between_polls(shop, common_worker):
    with LogStorage() as logs, FollowedGitHub(shop.bare, logs) as server:
        forge = LoopbackHosting(server)
        shop.git("remote", "remove", "origin")
        shop.configure(tables=f"[team]\n{forge.host(shop)}")
        shop.script({"coder fix-1": [{"run": f"echo '# The first rate' >> {FILE}"}], "planner": [plan_reply("02")]})
        shop.deploy("--pool", "epcv", "--pr", *(f"--secret={name}" for name in forge.env))
        shop.draft("rates", "01")
        shop.epcv("queue", "rates")
        night = shop.start_run("nightly")
        run = slowly(lambda: shop.runs("watch"), "the watch run")[0]["id"]
        shop.reaches(run, "Watching")
        shop.reaches(night, "Completed")
        assert "Its pull request is being followed." in shop.artifacts(night)["nightly-digest"]

        forge.report_ci("failed", "rate01.py has no comment")
        forge.review("reviewer", FILE, 1, "Add a second rate.")
        poll_now(shop, run)
        shop.reaches(run, "Suspended")
        shop.epcv("approve", "rates")
        assert "Waiting for CI" in shop.reaches(run, "Watching")["state"]["message"]
        slowly(common_worker.is_idle, "the poll's process to end")
        assert shop.pushed("rates") == ["01", "fix-1", "02"] and len(forge.replies()) == 1
        assert "3 of 3 tasks done" in server.pulls[0]["body"]
        assert "belongs to a run that is watching" in shop.epcv("watch", "rates", "--detach", code=2)

        shop.epcv("stop", "rates")
        run = shop.detach("watch", "rates", "--merge")
        shop.reaches(run, "Watching")
        forge.report_ci("passed")
        poll_now(shop, run)
        shop.reaches(run, "Completed")
        assert forge.is_merged() and shop.roles().count("coder") == 3

"""The server tells the team when a pool's last worker has gone. A heartbeat stands in for the worker."""

import subprocess
import sys

import pytest

from tests.team.crew import slowly

pytestmark = pytest.mark.team


def test_each_kind_of_target_hears_once_that_the_pool_has_no_worker(shop, host):
    block = (
        "from prefect.blocks.notifications import CustomWebhookNotificationBlock as Custom\n"
        f"Custom(name='a', url='{host.url}/hook/block', json_data={{'subject': '{{{{subject}}}}'}}).save('alert')"
    )
    subprocess.run([sys.executable, "-c", block], env=shop.env, cwd=shop.scratch, check=True)
    shop.env["HOOK"] = f"{host.url}/hook/variable"
    targets = f'["{host.url}/hook/url", "$HOOK", "custom-webhook/alert", "$UNSTORED", "slack-webhook/missing"]'
    shop.configure(tables=f"[team]\nnotify = {targets}")
    shop.deploy("--secret", "HOOK", "--pool", "earlier", "--cron", "off")
    said = shop.epcv("deploy", "--pool", "deserted")
    assert "epcv deploy --secret UNSTORED" in said and "slack-webhook/missing will not be told" in said

    for pool in ("earlier", "deserted"):
        heartbeat = {"name": "only", "heartbeat_interval_seconds": 1}
        shop.api.request("POST", f"/work_pools/{pool}/workers/heartbeat", heartbeat)
    slowly(lambda: len(host.notices) >= 3, "the notices")
    subject = f"{shop.name}: The pool deserted has no worker"
    paths = ["/hook/block", "/hook/url", "/hook/variable"]
    assert sorted((notice["path"], notice["subject"]) for notice in host.notices) == [(path, subject) for path in paths]

    shop.configure(tables=f'[team]\nnotify = {targets}\nnotify_on = ["gate"]')
    shop.deploy()
    assert shop.name not in str(shop.api.read_all("automations", {}))
    assert f"{shop.name}-notify" not in str(shop.api.read_all("block_documents", {}))

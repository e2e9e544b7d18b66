"""From a ticket on a loopback tracker to a pull request on a loopback forge, with a scripted agent."""

import json

import pytest

from tests.blocks.services.servers import TOKEN, GitHubServer, JiraServer
from tests.blocks.services.shop import git
from tests.support.project import plan_reply

pytestmark = pytest.mark.flows


def table(name, settings):
    return f"[{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())


def test_a_ticket_becomes_a_pull_request(project, serve):
    bare, name = project.scratch / "remote.git", "PAY-123-add-refunds"
    tracker, forge = serve(JiraServer()), serve(GitHubServer(bare))
    tracker.say("Only within thirty days.")
    project.env |= tracker.env | forge.env
    project.configure(tables=table("tracker", tracker.settings | {"post": True}) + table("forge", forge.settings))
    project.git("init", "--quiet", "--bare", bare)
    project.git("remote", "add", "origin", bare)
    project.git("push", "--quiet", "origin", "main")
    project.script({"planner": [plan_reply("01", "02")]})

    project.epcv("run", "PAY-123", "--yes", "--max-steps", "1", code=3)
    assert "> Only within thirty days." in project.read(f".agents/changes/{name}/00.request.md")
    assert "Only within thirty days." in project.calls("planner")[0]["prompt"]
    assert git(bare, "branch", "--format=%(refname:short)") == "main"
    assert f"Draft: {forge.url}/acme/shop/pull/1" in project.epcv("finish", "PAY-123", "--pr")
    assert "Task 02 (Add rate 02) is pending" in forge.pulls[0]["body"]

    project.epcv("run", f"{tracker.url}/browse/PAY-123", "--yes")
    assert f"Open: {forge.url}/acme/shop/pull/1" in project.epcv("finish", "PAY-123", "--pr")
    (pull,) = forge.pulls
    assert (pull["title"], pull["head"], pull["base"]) == ("feat: add refunds", f"epcv/{name}", "main")
    assert not pull["draft"] and "Closes PAY-123" in pull["body"] and "| 1. PERCENT is 2 | yes |" in pull["body"]
    assert pull["body"].count("| checks | passed |") == 2
    assert forge.tip(pull["head"]) == project.git("rev-parse", "HEAD") and forge.tip("main") == project.base
    project.assert_only("01", "02")

    posted = [comment["body"]["content"][-1]["content"][0]["text"] for comment in tracker.comments[1:]]
    assert posted == [f"Posted by epcv: {what} of {name}" for what in ("specification", "report")]
    assert "2 of 2 tasks done" in json.dumps(tracker.comments[-1])
    assert TOKEN not in project.git("log", "--all", "--patch")

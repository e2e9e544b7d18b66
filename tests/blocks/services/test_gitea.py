"""What is particular to Gitea. All but the test of Actions use the real server."""

import subprocess

import pytest

from epcv.blocks.forges.choose import forge_for
from epcv.blocks.forges.gitea import GiteaPullRequests
from epcv.change.pull_request import Author
from epcv.config.model import Config
from epcv.errors import Refused
from tests.blocks.services.loopback import Loopback, Reply

on_gitea = pytest.mark.parametrize("hosting", ["gitea"], indirect=True)


def writers(gitea, repository, user):
    forge = GiteaPullRequests(url=gitea.url, repository=repository, token=gitea.tokens[user])
    return [login for login in ("owner", "reviewer", "stranger", "nobody") if forge.may_write(Author(login))]


def test_codeberg_is_known_and_forgejo_is_gitea(tmp_path, monkeypatch):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    subprocess.run(["git", "-C", tmp_path, "remote", "add", "origin", "git@codeberg.org:acme/shop.git"], check=True)
    with pytest.raises(Refused, match="GITEA_TOKEN"):
        forge_for(tmp_path, Config())
    monkeypatch.setenv("GITEA_TOKEN", "some-token")
    assert forge_for(tmp_path, Config()).url == "https://codeberg.org"
    forge = forge_for(tmp_path, Config(forge={"kind": "forgejo", "url": "https://git.example.test"}))
    assert (type(forge), forge.url, forge.repository) == (GiteaPullRequests, "https://git.example.test", "acme/shop")


@on_gitea
@pytest.mark.parametrize("user", ["owner", "reviewer"])
def test_writers_are_known_without_being_an_administrator(gitea, hosting, user):
    assert writers(gitea, hosting.name, user) == ["owner", "reviewer"]


def test_a_team_that_only_reads_has_no_writers(gitea):
    gitea.call("POST", "/orgs", username="acme")
    gitea.call("POST", "/orgs/acme/repos", name="shop")
    for user, access in (("reviewer", "write"), ("stranger", "read")):
        units = {"repo.code": access, "repo.pulls": access}
        team = gitea.call("POST", "/orgs/acme/teams", name=access, permission=access, units_map=units)
        gitea.call("PUT", f"/teams/{team['id']}/members/{user}")
        gitea.call("PUT", f"/teams/{team['id']}/repos/acme/shop")
    assert "stranger" in [user["login"] for user in gitea.call("GET", "/repos/acme/shop/assignees")]
    assert writers(gitea, "acme/shop", "owner") == ["owner", "reviewer"]
    seen = writers(gitea, "acme/shop", "reviewer")
    assert "reviewer" in seen and "stranger" not in seen


@on_gitea
def test_every_page_of_statuses_and_what_the_base_requires(opened, hosting):
    rule = {"enable_status_check": True, "status_check_contexts": ["job *", "deploy"], "required_approvals": 1}
    hosting.call("POST", "/branch_protections", rule_name="main", **rule)
    head = hosting.head()
    for number in range(5):
        hosting.call("POST", f"/statuses/{head}", state="success", context=f"job {number}")
    states = {result.name: result.state for result in opened.ci(head, 1)}
    assert states == {f"job {number}": "passed" for number in range(5)} | {"deploy": "running"}
    assert opened.progress(1).obstacle == "an approval"
    hosting.approve("reviewer")
    assert opened.progress(1).obstacle == ""


@on_gitea
def test_an_unsent_review_is_left_out(opened, hosting):
    comment = {"path": "shop/rates.py", "new_position": 1, "body": "Unsent"}
    hosting.call("POST", "/pulls/1/reviews", event="PENDING", body="Unsent", comments=[comment])
    assert opened.discussions(1) == []


def test_the_log_of_an_actions_job(serve):
    server = serve(Loopback())
    page = "/acme/shop/actions/runs/4/jobs/1"
    jobs = [{"id": 8, "html_url": f"{server.url}{page[:-1]}0"}, {"id": 9, "html_url": server.url + page}]
    server.faults = [
        Reply({"statuses": [{"context": "ci / test (pull_request)", "status": "failure", "target_url": page}]}),
        Reply({"statuses": None}),
        Reply({"workflow_runs": [{"id": 7}]}),
        Reply({"jobs": jobs}),
        Reply(b"2026-01-17T12:00:00.1234567Z too high\n"),
    ]
    forge = GiteaPullRequests(url=server.url, repository="acme/shop", token="some-token")
    (result,) = forge.ci("abc")
    assert (result.name, forge.ci_log(result)) == ("ci / test", "too high")
    assert server.requests[-1].path.endswith("/actions/jobs/9/logs")
    # Now every route is missing, as on an older server.
    assert forge.ci_log(result) == ""

"""`epcv finish --pr`, with a bare git remote and a loopback forge."""

import re

import pytest

from epcv.config.model import Config
from epcv.errors import GitError, Refused
from tests.blocks.services.servers import GitHubServer, GitLabServer
from tests.blocks.services.shop import BRANCH, FOLDER, SQUASHED, Shop, git


@pytest.fixture
def forge(request, shop, serve, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "-b", "main", "remote.git")
    shop.git("remote", "add", "origin", tmp_path / "remote.git")
    shop.git("push", "-q", "origin", "main")
    git(tmp_path / "remote.git", "config", "receive.denyNonFastForwards", "true")
    server = serve(getattr(request, "param", GitHubServer)(tmp_path / "remote.git"))
    shop.config = Config(checks=shop.config.checks, forge=server.settings)
    return server


def pushed(forge):
    return git(forge.bare, "for-each-ref", "--format=%(refname:short)").split()


def teammate(forge, branch):
    git(forge.bare.parent, "clone", "-q", "-b", branch, forge.bare, "teammate")
    return Shop(forge.bare.parent / "teammate")


@pytest.mark.parametrize("forge", [GitHubServer, GitLabServer], indirect=True)
def test_a_draft_becomes_ready(shop, forge):
    shop.finish(squash=True)
    assert pushed(forge) == ["main"] and forge.requests == []
    shop.git("config", "push.followTags", "true")
    shop.git("tag", "-am", "Private", "private")
    assert shop.finish(pr=True).request.draft
    shop.land("02")
    result = shop.finish(pr=True)
    (pull,) = forge.pulls
    assert (pull["title"], pull["head"], pull["base"], pull["draft"]) == ("feat: add refunds", BRANCH, "main", False)
    assert "Closes PAY-7" in pull["body"] and "Not finished" not in pull["body"]
    assert pushed(forge) == [BRANCH, "main"] and forge.tip(BRANCH) == result.commit


@pytest.mark.parametrize("forge", [GitHubServer, GitLabServer], indirect=True)
def test_a_red_tip_makes_it_a_draft_again(shop, forge):
    shop.land("02")
    assert not shop.finish(pr=True).request.draft
    shop.git("rm", "-q", "02.py")
    shop.git("commit", "-qm", "Tidy")
    assert shop.finish(pr=True).request.draft
    (pull,) = forge.pulls
    assert "proof no longer holds" in pull["body"] and "Closes" not in pull["body"]


def test_a_pushed_squash_is_added_to(shop, forge):
    first = shop.finish(squash=True, with_folder=False, pr=True).commit
    other = teammate(forge, "main")
    other.commit("theirs.py", "pass\n")
    other.git("push", "-q")
    shop.git("pull", "-q", "--no-rebase", "--no-edit", "origin", "main")
    shop.land("02")
    result = shop.finish(squash=True, pr=True)
    assert shop.git("rev-list", f"origin/main..{SQUASHED}").split() == [result.commit, first]
    assert shop.git("diff", "--name-only", f"origin/main...{SQUASHED}").split() == ["01.py", "02.py"]
    assert pushed(forge) == [SQUASHED, "main"] and forge.tip(SQUASHED) == result.commit and len(forge.pulls) == 1
    assert shop.finish(squash=True, pr=True).commit == result.commit


def test_another_clone_continues_a_pushed_squash(shop, forge):
    first = shop.finish(squash=True, with_folder=False, pr=True).commit
    shop.land("02")
    shop.git("push", "-q", "origin", BRANCH)
    other = teammate(forge, "main")
    other.config = shop.config
    assert not other.finish(squash=True, pr=True).request.draft
    assert other.git("rev-parse", f"{SQUASHED}^") == first


@pytest.mark.parametrize("squash", [False, True])
def test_a_reviewers_commit_is_never_overwritten(shop, forge, squash):
    branch = shop.finish(squash=squash, pr=True).branch
    other = teammate(forge, branch)
    theirs = other.commit("review.py", "pass\n")
    other.git("push", "-q")
    with pytest.raises(Refused, match=f"git merge origin/{branch}"):
        shop.finish(squash=squash, pr=True)
    shop.git("merge", "-q", "--no-edit", f"origin/{branch}")
    shop.land("02")
    shop.finish(squash=squash, pr=True)
    assert theirs in git(forge.bare, "rev-list", branch)
    assert {"02.py", "review.py"} <= set(git(forge.bare, "ls-tree", "--name-only", branch).split())


def test_one_change_has_one_open_request(shop, forge):
    shop.finish(pr=True)
    with pytest.raises(Refused, match="leave out --squash"):
        shop.finish(squash=True, pr=True)
    forge.end("closed")
    assert shop.finish(squash=True, pr=True).request.number == 2


def test_a_merged_request_is_not_opened_again(shop, forge):
    shop.finish(pr=True)
    forge.end("merged")
    git(forge.bare, "branch", "-D", BRANCH)
    assert shop.finish(pr=True).request.state == "merged" and pushed(forge) == ["main"]
    shop.land("02")
    assert shop.finish(pr=True).request.number == 2


@pytest.mark.parametrize(
    ("settings", "token", "message"),
    [
        ({}, "", "GH_ENTERPRISE_TOKEN"),
        ({}, "wrong-token", "Nothing was pushed.*Bad credentials"),
        ({"remote": "upstream"}, None, "no remote called upstream"),
        ({"base": "release"}, None, "origin has no branch release"),
    ],
)
def test_a_refusal_writes_and_pushes_nothing(shop, forge, monkeypatch, settings, token, message):
    if token is not None:
        monkeypatch.setenv("GH_ENTERPRISE_TOKEN", token)
    shop.config, before = Config(forge=forge.settings | settings), shop.git("for-each-ref")
    with pytest.raises(Refused, match=message):
        shop.finish(pr=True)
    assert pushed(forge) == ["main"] and shop.git("for-each-ref") == before


def test_the_pre_push_hook_has_its_say(shop, forge):
    shop.hook("pre-push", "echo Not on a Friday; exit 1")
    with pytest.raises(GitError, match="Not on a Friday"):
        shop.finish(pr=True)
    assert pushed(forge) == ["main"] and forge.pulls == []


@pytest.mark.parametrize("began_on", [None, "origin/main", "v1.0"])
def test_the_base_is_a_branch_and_is_never_pushed(shop, forge, began_on):
    remote_main = forge.tip("main")
    with shop.change.store.update() as state:
        state.base, state.base_branch = shop.git("rev-parse", "HEAD"), began_on
    shop.land("02")
    shop.finish(pr=True)
    assert forge.pulls[0]["base"] == "main" and forge.tip("main") == remote_main
    assert shop.told == ["The branch begins with commits that origin/main lacks: 1. They go too."]


def test_another_changes_branch_is_no_base_without_an_open_request(shop, forge):
    shop.git("push", "-q", "origin", "main:refs/heads/epcv/earlier")
    with shop.change.store.update() as state:
        state.base_branch = "epcv/earlier"
    assert shop.finish(pr=True).base == forge.pulls[0]["base"] == "main"


def test_a_persons_commit_is_not_presented_as_verified(shop, forge):
    shop.land("02")
    shop.commit(f"{FOLDER}/notes.md", "Only the plan\n")
    theirs = shop.commit("01.py", "broken(\n", "Tweak it")
    shop.finish(squash=True, pr=True)
    assert re.findall(r"Not by epcv.\*\* No verifier has judged (.*)\.", forge.pulls[0]["body"]) == [
        f"{theirs[:10]} (Tweak it)"
    ]


def test_a_worker_runs_no_pre_push_hook(shop, forge):
    shop.hook("pre-push", "exit 1")
    assert shop.finish(pr=True, hooks=False).commit == forge.tip(BRANCH)

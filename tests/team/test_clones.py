"""A worker's clones and pushes, with real git and no Prefect."""

import os
import time

import pytest

from epcv.change.state import TaskRecord
from epcv.errors import ConfigError, GitError
from epcv.run.lookup.locate import Change
from epcv.team.clones import KEPT_DAYS, Cache, Clone
from epcv.team.remote import HoldsSecret, Overtaken
from epcv.team.teammate import catch_up
from epcv.workspace.masking import register_secret
from tests.team.crew import Shop
from tests.team.servers import Host

BRANCH = "epcv/rates"


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setattr("epcv.team.clones._PAUSES", ())
    return Shop(tmp_path)


@pytest.fixture
def clone_on(shop, monkeypatch):
    def clone_on(worker, url=None, **secrets):
        monkeypatch.setenv("EPCV_HOME", str(shop.scratch / worker))
        cache = Cache(url or str(shop.bare), "", secrets)
        with cache.fresh():
            clone = Clone(cache, Change(cache.git, "rates", "plan", "plan"), shop.warnings.append)
            clone.update()
        if not clone.change.store.exists():
            clone.change.store.replace(clone.change.new_state())
        clone.git("switch", "--quiet", "-C", BRANCH)
        clone.cache = cache
        return clone

    shop.warnings = []
    return clone_on


def commit(clone, text, task="01"):
    (clone.git.root / "work.txt").write_text(text)
    clone.git("add", "work.txt")
    clone.git("commit", "--quiet", "--message", f"Work\n\nEpcv-Task: {task}")
    return clone.git("rev-parse", "HEAD")


def test_of_two_claims_one_is_pushed_and_the_losers_work_is_kept(shop, clone_on):
    first, second = clone_on("first"), clone_on("second")
    won, lost = commit(first, "first"), commit(second, "second")
    first.push()
    with pytest.raises(Overtaken):
        second.push()
    again = clone_on("second")
    assert again.git("rev-parse", "HEAD") == won
    again.push()
    assert set(shop.remote("for-each-ref", "--format=%(refname) %(objectname)").splitlines()) == {
        f"refs/heads/main {shop.base}",
        f"refs/heads/{BRANCH} {won}",
        f"refs/epcv/rates/kept/{lost[:12]} {lost}",
    }


def test_a_clone_that_is_ahead_goes_on_unless_the_remote_was_wound_back(shop, clone_on):
    clone = clone_on("first")
    oldest, _ = commit(clone, "one"), commit(clone, "two")
    clone.push()
    unpushed = commit(clone, "three")
    assert clone_on("first").git("rev-parse", "HEAD") == unpushed
    shop.remote("update-ref", f"refs/heads/{BRANCH}", oldest)
    assert clone_on("first").git("rev-parse", "HEAD") == oldest


def test_a_known_secret_is_never_pushed(shop, clone_on):
    clone = clone_on("first", AGENT_KEY="key-0123456789")
    leak = commit(clone, "key-0123456789")
    commit(clone, "removed again")
    with clone.change.store.update() as state:
        state.tasks["01"] = TaskRecord(stash=leak)
    with pytest.raises(HoldsSecret, match="AGENT_KEY"):
        clone.push()
    assert shop.remote("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert "was not pushed" in shop.warnings[0] and "key-0123456789" not in shop.warnings[0]


def test_the_key_of_a_saved_agent_is_never_pushed(shop, clone_on):
    register_secret("a-saved-agents-key-0123456789")
    clone = clone_on("first")
    commit(clone, "a-saved-agents-key-0123456789")
    with pytest.raises(HoldsSecret, match="a key that epcv has loaded"):
        clone.push()
    assert shop.remote("for-each-ref", "--format=%(refname)") == "refs/heads/main"


@pytest.mark.parametrize("leaked", ["ghp_" + "x7Qk2Lm9Pz4Rt8Vw3Yb6Nc1Hd5Jf0Gs2Ae9U", "only-in-the-environment"])
def test_failed_work_with_an_undeclared_secret_stays_on_the_worker(shop, clone_on, monkeypatch, leaked):
    monkeypatch.setenv("SHOP_TOKEN", "only-in-the-environment")
    clone = clone_on("first")
    harmless = commit(clone, "token = os.environ['SHOP_TOKEN']")
    clone.push_work(
        [harmless, commit(clone, f"token = '{leaked}'")],
    )
    assert shop.remote("for-each-ref", "--format=%(objectname)", "refs/epcv") == harmless
    assert "looks like a secret" in shop.warnings[0]


def test_the_token_reaches_git_and_no_credential_store(shop, clone_on):
    (shop.scratch / ".gitconfig").write_text("[credential]\n\thelper = store\n")
    with Host(shop.scratch, "to'ken $(x) 1234") as host:
        with pytest.raises(GitError, match="git fetch failed"):
            clone_on("first", f"{host.url}/shop.git")
        clone = clone_on("first", f"{host.url}/shop.git", EPCV_GIT_TOKEN=host.token)
        tip = commit(clone, "one")
        clone.push()
    assert shop.remote("rev-parse", BRANCH) == tip
    assert not (shop.scratch / ".git-credentials").exists()


def test_a_base_branch_without_settings_is_refused(shop, clone_on):
    shop.git("rm", "--quiet", "epcv.toml")
    shop.commit_all()
    with pytest.raises(ConfigError, match=r"on a branch main. Commit and push it"):
        clone_on("first")


def test_an_old_clone_is_removed_only_once_its_work_is_pushed(clone_on):
    clone = clone_on("first")
    commit(clone, "one")
    clone.lock.touch()
    os.utime(clone.lock, (0, time.time() - (KEPT_DAYS + 1) * 86400))
    clone.cache.prune()
    assert clone.git.root.exists()
    clone.push()
    clone.cache.prune()
    assert not clone.git.root.exists()


def test_catching_up_moves_a_branch_only_forward_and_prunes_nothing(shop, clone_on):
    shop.git("config", "fetch.prune", "true")
    shop.git("branch", BRANCH)
    shop.git("update-ref", "refs/epcv/mine/stashed/1", "HEAD")
    clone = clone_on("first")
    tip = commit(clone, "one")
    clone.push()
    catch_up(shop.root, shop.warnings.append)
    assert shop.git("rev-parse", BRANCH, "refs/epcv/mine/stashed/1").split() == [tip, shop.base] and not shop.warnings

    shop.git("switch", "--quiet", BRANCH)
    commit(clone, "two")
    clone.push()
    catch_up(shop.root, shop.warnings.append)
    assert shop.git("rev-parse", "HEAD") == tip and "git merge --ff-only" in shop.warnings.pop()
    shop.git("commit", "--quiet", "--allow-empty", "--message", "Mine")
    catch_up(shop.root, shop.warnings.append)
    assert "diverged" in shop.warnings.pop()

    shop.bare.rename(shop.scratch / "gone")
    assert "may be out of date" in shop.epcv("status")

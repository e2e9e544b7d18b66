"""`epcv finish` without a forge: the two files, and the squash."""

import json
import shutil
import subprocess

import pytest

from epcv.change import lock
from epcv.config.model import Config
from epcv.errors import GitError, Refused, Stopped
from tests.blocks.services.shop import BRANCH, DESCRIPTION, FOLDER, MESSAGE, NAME, SQUASHED, Shop, git


def test_the_files_tell_the_specification_and_the_evidence(shop):
    shop.land("02")
    before, result = shop.git("rev-parse", BRANCH), shop.finish()
    message, description = shop.show(MESSAGE), shop.show(DESCRIPTION)
    assert message.startswith("feat: add refunds\n\nCustomers get their money back. This fixes (#12).")
    assert message.endswith("\n\n- Store refunds\n- Show refunds\n\nCloses PAY-7")
    assert max(map(len, message.splitlines())) <= 100
    for expected in (
        "# Add refunds\n\nCloses PAY-7\n\n2 of 2 tasks done; 2 model calls, 2,000 tokens, $0.50.",
        "## Needs attention\n\n- **Warning, task 01.** No test for \\<zero>",
        "This fixes (#12).",
        "- **R1**: An order can be refunded.",
        "| 01 Store refunds | PASS with warnings | 1 |",
        "Its proof, which passes on the tip:\n\n```sh\ncat 01.py\n```",
        "2 files, +2 -0.\n\n| File | Lines |\n| --- | --- |\n| `01.py` | +1 -0 |",
        "**Out of scope**\n\n- Partial refunds.",
        "| checks | passed | Ran `make a\\|b`. |",
        "| 1. It \\| works | yes | Saw 02 run |",
    ):
        assert expected in description
    assert result.complete and "Not finished" not in description
    assert shop.git("diff", "--name-only", before, BRANCH).split() == [MESSAGE, DESCRIPTION]
    assert "Epcv-Task" not in shop.git("log", "-1", "--format=%B")
    assert shop.finish() == result and shop.git("status", "--porcelain") == "" and shop.told == []


def test_unfinished_work_closes_no_ticket(shop):
    shop.fail("02")
    assert not shop.finish().complete
    for text in (shop.show(MESSAGE), shop.show(DESCRIPTION)):
        assert "Task 02 (Show refunds) is failed. pytest is red" in text
        assert "Refs PAY-7" in text and "Closes" not in text and "/home/tester" not in text
    assert "| checks | failed |" in shop.show(DESCRIPTION) and "| secrets |" not in shop.show(DESCRIPTION)
    shop.land("02")
    shop.finish()
    assert "Closes PAY-7" in shop.show(MESSAGE) and shop.told == []


@pytest.mark.parametrize("where", ["here", "elsewhere", "nowhere"])
def test_checkouts_keep_their_own_work(shop, tmp_path, where):
    if where != "here":
        shop.git("switch", "-q", "main")
    places = [shop.root]
    if where == "elsewhere":
        shop.git("worktree", "add", "-q", tmp_path / "other", BRANCH)
        places.append(tmp_path / "other")
    for place in places:
        (place / "staged.txt").write_text("mine")
        git(place, "add", "staged.txt")
        (place / "README.md").write_text("edited")
    before = [git(place, "status", "--porcelain", "--branch") for place in places]
    shop.finish(squash=True)
    assert [git(place, "status", "--porcelain", "--branch") for place in places] == before
    assert "Store refunds" in shop.show(MESSAGE) and shop.show("README.md") == "Shop"
    assert (places[-1] / MESSAGE).exists() == (where != "nowhere")


def test_a_fresh_clone_gives_the_same_files(shop, tmp_path):
    shop.land("02")
    shop.git("switch", "-q", "main")
    git(tmp_path, "clone", "-q", "-c", "core.autocrlf=true", shop.root, "clone")
    clone = Shop(tmp_path / "clone")
    first = clone.finish()
    shop.finish()
    assert clone.git("rev-parse", f"{BRANCH}^{{tree}}") == shop.git("rev-parse", f"{BRANCH}^{{tree}}")
    clone.git("switch", "-q", BRANCH)
    assert clone.finish() == first and clone.told == [] and clone.git("status", "--porcelain") == ""


def test_a_persons_message_stands_until_it_is_deleted(shop):
    shop.commit(MESSAGE, "left by another tool\n")
    shop.finish()
    assert shop.show(MESSAGE).startswith("feat: add refunds")
    (shop.root / MESSAGE).write_text("feat(pay): my own words\n")
    shop.finish()
    shop.land("02")
    shop.finish(squash=True)
    assert shop.git("log", "-1", "--format=%B", SQUASHED) == "feat(pay): my own words"
    assert "Kept your edits" in shop.told[-1] and "2 of 2 tasks" in shop.show(DESCRIPTION)
    (shop.root / MESSAGE).unlink()
    shop.finish()
    assert "Closes PAY-7" in (shop.root / MESSAGE).read_text()


def test_a_change_in_use_is_refused(shop):
    with lock.running(shop.change.store.run_lock, NAME), pytest.raises(Refused, match="in use by another run"):
        shop.finish()
    (claim := shop.root / ".git/epcv/.checkout/claim.json").parent.mkdir()
    claim.write_text(json.dumps({"change": NAME}))
    with pytest.raises(Refused, match="was cut off"):
        shop.finish()
    claim.unlink()
    subprocess.run(["git", "-C", shop.root, "rebase", "--exec", "false", "main"], capture_output=True)
    with pytest.raises(Refused, match="being rebased"):
        shop.finish()


def test_with_nothing_to_finish(shop):
    with pytest.raises(Refused, match="Add --squash"):
        shop.finish(with_folder=False)
    shop.git("switch", "-qC", "main")
    with pytest.raises(Refused, match="has nothing that main lacks"):
        shop.finish()
    shop.git("branch", "-D", BRANCH)
    with pytest.raises(Refused, match="no branch yet"):
        shop.finish()


def test_a_squash_is_one_commit_with_the_same_tree(shop):
    for task in (None, "02"):
        if task:
            shop.land(task)
        result = shop.finish(squash=True)
        assert shop.git("rev-list", f"main..{SQUASHED}") == result.commit
        assert shop.git("diff", BRANCH, SQUASHED) == ""
        assert shop.git("log", "-1", "--format=%B", SQUASHED) == shop.show(MESSAGE)
    shop.git("config", "user.name", "So that a new commit would differ")
    assert shop.finish(squash=True) == result
    assert shop.git("log", "--format=%B", BRANCH).count("Epcv-Task") == 2


def test_leaving_the_folder_out_is_remembered(shop):
    shop.finish(squash=True, with_folder=False)
    shop.land("02")
    shop.finish(squash=True)
    assert shop.git("diff", "--name-only", "main", SQUASHED).split() == ["01.py", "02.py"]
    shop.finish(squash=True, with_folder=True)
    assert FOLDER in shop.git("diff", "--name-only", "main", SQUASHED)


def test_a_squash_holds_nothing_of_a_base_that_moved(shop):
    shop.git("switch", "-q", "main")
    merged = shop.commit("merged.py", "pass\n")
    shop.commit("later.py", "pass\n")
    shop.git("switch", "-q", BRANCH)
    shop.git("merge", "-q", "--no-edit", merged)
    shop.finish(squash=True, with_folder=False)
    assert shop.git("rev-parse", f"{SQUASHED}^") == merged
    assert shop.git("diff", "--name-only", merged, SQUASHED) == "01.py"


def test_work_on_the_squash_is_never_undone(shop):
    shop.finish(squash=True)
    shop.git("switch", "-q", SQUASHED)
    shop.git("commit", "-q", "--amend", "-m", "Reworded")
    assert shop.finish(squash=True).commit == shop.git("rev-parse", "HEAD")
    with pytest.raises(Refused, match="checked out in"):
        shop.finish(squash=True, with_folder=False)
    shop.commit("review.py", "pass\n")
    shop.git("switch", "-q", BRANCH)
    with pytest.raises(Refused, match=f"git merge {SQUASHED}"):
        shop.finish(squash=True)
    shop.git("merge", "-q", "--no-edit", SQUASHED)
    shop.finish(squash=True)
    assert shop.git("rev-list", "--count", f"main..{SQUASHED}") == "1" and shop.git("show", f"{SQUASHED}:review.py")


def test_the_template_and_message_hook_apply(shop):
    shop.hook("commit-msg", 'grep -q "^PAY-7 " "$1" && printf "\\nReviewed: no\\n" >> "$1"')
    with pytest.raises(Stopped, match="commit-msg hook refused"):
        shop.finish(squash=True)
    assert shop.git("status", "--porcelain") == ""
    shop.config = Config(checks=shop.config.checks, commit={"template": "{key} {title}\n\n{body}"})
    result = shop.finish(squash=True)
    message = shop.git("log", "-1", "--format=%B", SQUASHED)
    assert message.startswith("PAY-7 Add refunds\n") and message.endswith("Reviewed: no")
    assert shop.finish(squash=True) == result


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_commits_are_signed_if_the_user_signs(shop, tmp_path):
    for name, value in (("commit.gpgsign", "true"), ("gpg.format", "ssh"), ("user.signingkey", tmp_path / "key")):
        shop.git("config", name, value)
    with pytest.raises(GitError, match="could not sign"):
        shop.finish(squash=True)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    shop.finish(squash=True)
    assert all("gpgsig" in shop.git("cat-file", "commit", branch) for branch in (BRANCH, SQUASHED))


def test_a_squash_counts_the_plans_files_and_a_setting_leaves_them_out(shop):
    said = []
    shop.finish(squash=True, say=said.append)
    assert "changes 11 files: 1 of the work, and 10 of the plan. To leave" in said[-1]
    shop.config = Config(checks=shop.config.checks, commit={"squash_with_folder": False})
    shop.finish(squash=True, say=said.append)
    assert said[-1] == "The squash changes 1 file: 1 of the work, and 0 of the plan."
    assert shop.git("diff", "--name-only", "main", SQUASHED) == "01.py"
    shop.finish(squash=True, with_folder=True)
    assert FOLDER in shop.git("diff", "--name-only", "main", SQUASHED)

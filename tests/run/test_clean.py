"""`epcv clean` forgets what is merged, however it was merged, and loses nothing else."""

import pytest

from epcv.change import lock
from epcv.config.load import load_config
from epcv.errors import GitError, Refused
from epcv.run.finish.cleaning import Cleaning
from epcv.run.lookup.locate import find_change
from epcv.team.cleaning import Cleaner, CleanOptions
from epcv.workspace.git.commands import Git
from epcv.workspace.git.worktrees import add_worktree, worktrees_folder
from epcv.workspace.saved import SavedWork
from tests.support.project import FOLDER, KEY, NAME

BRANCH = f"epcv/{NAME}"
SQUASH = f"git merge -q --squash {BRANCH} && git commit -qm Rates"
MERGES = {
    "fast-forward": f"git merge -q {BRANCH}",
    "merge": f"git merge -q --no-ff --no-edit {BRANCH}",
    "rebase": f"git cherry-pick main..{BRANCH}",
    "squash": SQUASH,
    "without folder": f"git merge -q --squash {BRANCH} && git restore -SW -s HEAD {FOLDER} && git commit -qm Rates",
}
# Each task also rewrites the last line of a file that main changes too.
EDITS_PRICES = 'sed -i "\\$s/.*/    return net + tax  # $TASK/" shop/prices.py'
ADDS_TO_PRICES = '[ $TASK = 01 ] && sed -i "1i DEBUG = True" shop/prices.py || echo "# End" >> shop/prices.py'
TAKINGS_BACK = {
    "a file": "git rm -q shop/rate02.py",
    "a line": "sed -i /DEBUG/d shop/prices.py",
    "everything": "git restore -SW -s main~1 .",
}


def clean(shop, change=None, succeeds=True, **options):
    said = []
    only = find_change(change, shop.root) if change else None
    cleaner = Cleaner(Git(shop.root), load_config(shop.root), CleanOptions(**options), None, said.append)
    assert cleaner.clean(only) == succeeds, said
    return "\n".join(said)


def remains(shop):
    """The change's refs and stash entries, and its store."""
    rows = f"{shop.git('for-each-ref')}\n{shop.git('stash', 'list')}".splitlines()
    return [row for row in rows if KEY in row] + ["store"] * shop.store.exists()


def merge(shop, how=SQUASH):
    shop.shell(f"git checkout -q main && {how}")


def commit_on(shop, branch, command):
    shop.shell(f"git checkout -q {branch} && {command} && git add -A && git commit -qm Mine && git checkout -q main")
    return shop.git("rev-parse", branch)


@pytest.fixture
def origin(shop):
    path = shop.scratch / "origin.git"
    shop.git("init", "-q", "--bare", str(path))
    shop.git("remote", "add", "origin", str(path))
    shop.work()
    shop.git("push", "-q", "origin", "main", BRANCH, f"{BRANCH}:refs/epcv/{NAME}/kept/1")
    return lambda: shop.git("ls-remote", "origin")


@pytest.mark.parametrize("how", MERGES)
def test_a_merged_change_is_forgotten_although_the_base_has_moved_on(shop, how):
    shop.work(EDITS_PRICES)
    if how != "fast-forward":
        commit_on(shop, "main", "sed -i '1i # Prices' shop/prices.py")
    merge(shop, MERGES[how])
    commit_on(shop, "main", "git rm -q shop/rate01.py && echo pass > shop/prices.py")
    before = remains(shop)
    assert f"Would remove branch {BRANCH}" in clean(shop, dry_run=True)
    assert remains(shop) == before
    assert "unmerged" not in clean(shop)
    assert remains(shop) == []
    assert shop.git("status", "--porcelain") == ""
    assert clean(shop) == "No merged change has left anything to remove."


@pytest.mark.parametrize("how", ["merge", "rebase", "squash"])
def test_a_change_whose_branch_was_deleted_after_the_merge_is_forgotten(shop, how):
    shop.work()
    commit_on(shop, "main", "touch other")
    merge(shop, f"{MERGES[how]} && git branch -D {BRANCH}")
    clean(shop)
    assert remains(shop) == []


@pytest.mark.parametrize("folder_from", [BRANCH, "main"])
def test_the_squashed_branch_goes_too(shop, folder_from):
    shop.work()
    git = Git(shop.root)
    tree = git.graft(shop.git("rev-parse", BRANCH), git.entries(folder_from, "--", FOLDER))
    squash = shop.git("commit-tree", "-p", "main", "-m", "Rates", tree)
    shop.git("branch", f"epcv/squashed/{NAME}", squash)
    shop.git("update-ref", f"refs/epcv/{NAME}/squashed", squash)
    commit_on(shop, "main", "touch other")
    merge(shop, f"git cherry-pick {squash}")
    clean(shop)
    assert remains(shop) == []


@pytest.mark.parametrize(
    "on_main",
    [
        "true",
        f"git checkout {BRANCH} -- shop && git commit -qm 'Some of it'",
        f"git checkout {BRANCH} -- {FOLDER} && git commit -qm 'Only its records'",
        f"git merge -q $(git log --format=%H --grep='Epcv-Task: 01' {BRANCH})",
        f"git cherry-pick -X theirs $(git log --format=%H --grep='Epcv-Task: 02' {BRANCH}) || git commit -qa --no-edit",
        f"git branch -D {BRANCH}",
    ],
)
def test_an_unmerged_change_is_left_alone_even_with_force(shop, on_main):
    shop.work()
    merge(shop, on_main)
    before = remains(shop)
    clean(shop, force=True)
    assert "is not merged into main" in clean(shop, KEY, force=True)
    assert remains(shop) == before


def test_a_change_with_only_failed_tasks_is_not_merged(shop):
    shop.work(ending="fail")
    shop.git("checkout", "-q", "main")
    before = remains(shop)
    clean(shop, force=True)
    assert remains(shop) == before


@pytest.mark.parametrize("how", ["merge", "squash", "without folder"])
@pytest.mark.parametrize(
    "edit", ["echo more >> shop/rate01.py", "chmod +x shop/rate01.py", "rm deploy/live.ini", f"touch {FOLDER}/notes.md"]
)
def test_later_commits_keep_the_branch_until_force(shop, how, edit):
    shop.work()
    merge(shop, MERGES[how])
    mine = commit_on(shop, BRANCH, edit)
    assert f"Keeping unmerged work in branch {BRANCH} ({mine[:10]}): {mine[:7]} Mine\n" in clean(shop)
    assert shop.git("rev-parse", BRANCH) == mine
    assert f"Removing unmerged work in branch {BRANCH} ({mine[:10]})" in clean(shop, force=True)
    assert remains(shop) == []


@pytest.mark.parametrize("edit", TAKINGS_BACK)
def test_a_later_commit_or_stash_that_only_takes_work_back_is_kept(shop, edit):
    shop.work(ADDS_TO_PRICES)
    merge(shop)
    shop.shell(f"git checkout -q {BRANCH} && {TAKINGS_BACK[edit]} && git commit -qam Mine && git checkout -q main")
    mine = shop.git("rev-parse", BRANCH)
    SavedWork(Git(shop.root), NAME).stash(f"{mine}^{{tree}}", f"epcv {NAME}: failed", f"{mine}^", later=False)
    said = clean(shop)
    assert f"Keeping unmerged work in branch {BRANCH} ({mine[:10]}): {mine[:7]} Mine\n" in said
    assert "Keeping unmerged work in stash" in said
    assert shop.git("rev-parse", BRANCH) == mine and shop.stashed()


@pytest.mark.parametrize(
    "later",
    [
        "git rm -q shop/rate02.py && git commit -qa --amend --no-edit",
        "touch idea && git add idea && git commit -qm Try && git revert --no-edit HEAD",
        "git merge -q --no-commit main~1 && git rm -q shop/rate02.py && git commit -qm Sync",
    ],
)
def test_other_ways_of_taking_work_back_keep_the_branch(shop, later):
    shop.work()
    commit_on(shop, "main", "touch other")
    merge(shop)
    shop.shell(f"git checkout -q {BRANCH} && {later} && git checkout -q main")
    assert f"Keeping unmerged work in branch {BRANCH}" in clean(shop)


def test_going_back_to_what_an_earlier_squash_had_is_kept(shop):
    shop.work()
    commit_on(shop, BRANCH, "echo first > shop/rate02.py")
    merge(shop)
    commit_on(shop, BRANCH, "echo second > shop/rate02.py")
    commit_on(shop, "main", f"git checkout {BRANCH} -- shop")
    mine = commit_on(shop, BRANCH, "echo first > shop/rate02.py")
    assert f"Keeping unmerged work in branch {BRANCH} ({mine[:10]}): {mine[:7]} Mine\n" in clean(shop)


def test_a_taking_back_that_was_merged_too_goes(shop):
    shop.work()
    merge(shop)
    commit_on(shop, BRANCH, TAKINGS_BACK["a file"])
    merge(shop, f"git cherry-pick {BRANCH}")
    commit_on(shop, "main", "echo other > shop/rate01.py")
    clean(shop)
    assert remains(shop) == []


@pytest.mark.parametrize("synced", ["never", "before", "after"])
def test_a_squash_is_merged_although_a_task_took_back_an_earlier_ones_work(shop, synced):
    shop.work('touch scratch && echo 1 > notes && sed -i "1i DEBUG = True" shop/prices.py', steps=1)
    shop.work("rm scratch && echo 2 > notes && sed -i /DEBUG/d shop/prices.py")
    sync = f"git checkout -q {BRANCH} && git merge -q --no-edit main && git checkout -q main"
    commit_on(shop, "main", "echo '# End' >> shop/prices.py")
    if synced == "before":
        shop.shell(sync)
    commit_on(shop, "main", "touch other")
    merge(shop)
    if synced == "after":
        shop.shell(sync)
    commit_on(shop, "main", "echo pass > shop/prices.py && echo 3 > notes")
    assert "unmerged" not in clean(shop)
    assert remains(shop) == []


def test_a_persons_edit_to_the_plan_that_epcv_committed_after_the_merge_is_kept(shop):
    shop.work()
    merge(shop, MERGES["merge"])
    shop.shell(f"git checkout -q {BRANCH} && echo Mine >> {FOLDER}/03-tasks-00-READBEFORE.md")
    shop.work()
    shop.git("checkout", "-q", "main")
    assert f"Keeping unmerged work in branch {BRANCH}" in clean(shop)


def test_the_last_copies_of_a_task_that_was_committed_after_the_merge_are_kept(shop):
    shop.work(steps=1)
    merged = shop.git("commit-tree", "-p", "main", "-m", "Rates", f"{BRANCH}^{{tree}}")
    shop.git("branch", f"epcv/squashed/{NAME}", merged)
    shop.work()
    later = shop.git("commit-tree", "-p", merged, "-m", "Rates", f"{BRANCH}^{{tree}}")
    shop.git("update-ref", f"refs/epcv/{NAME}/squashed", later)
    merge(shop, f"git merge -q {merged} && git branch -D {BRANCH}")
    said = clean(shop)
    assert f"Keeping unmerged work in ref refs/epcv/{NAME}/work/02-1" in said
    assert f"Keeping unmerged work in ref refs/epcv/{NAME}/squashed" in said
    assert f"Removing ref refs/epcv/{NAME}/work/01-1" in said


def test_a_rebase_that_changed_the_work_keeps_the_branch(shop):
    shop.work()
    last = f"$(git log --format=%H --grep='Epcv-Task: 02' {BRANCH})"
    merge(shop, f"git cherry-pick main..{last} && echo other > shop/rate02.py && git commit -qa --amend --no-edit")
    assert f"Keeping unmerged work in branch {BRANCH}" in clean(shop)
    assert shop.git("show", f"{BRANCH}:shop/rate02.py") == "PERCENT = 1"


def test_a_failed_tasks_stash_is_kept_until_force_and_a_persons_stash_for_good(shop):
    shop.work(steps=1)
    shop.work("echo 424242 > shop/rate02.py", ending="fail")
    merge(shop, MERGES["without folder"])
    shop.shell("echo mine >> shop/prices.py && git stash -q")
    said = clean(shop)
    assert f"Keeping unmerged work in stash epcv {NAME}: task 02 failed" in said
    assert "424242" in shop.stashed()
    assert not shop.git("branch", "--list", BRANCH)
    shop.shell("git -c gc.reflogExpireUnreachable=never gc -q --prune=now")
    clean(shop, force=True)
    assert remains(shop) == []
    assert "+mine" in shop.stashed()


def test_a_stash_whose_work_was_merged_goes(shop):
    shop.work()
    last = shop.git("log", "--format=%H", "--grep=Epcv-Task: 02")
    tree, parent = shop.git("rev-parse", f"{last}^{{tree}}", f"{last}^").split()
    SavedWork(Git(shop.root), NAME).stash(tree, f"epcv {NAME}: task 02 failed", parent, later=False)
    merge(shop)
    assert "Removing stash" in clean(shop)
    assert remains(shop) == []


def test_a_persons_saved_files_and_a_worktree_are_kept_until_force(shop):
    shop.work()
    merge(shop)
    # A dropped stash that has nothing but an untracked file.
    shop.shell(f"touch idea && git stash -qu && git update-ref refs/epcv/{NAME}/undone/1 stash && git stash drop")
    shop.write(f".git/epcv/{NAME}/set-aside/1/notes.txt", "mine")
    worktree = worktrees_folder(Git(shop.root), NAME) / "job-1"
    add_worktree(Git(shop.root), worktree, "main")
    assert clean(shop).count("Keeping unmerged work") == 3
    assert shop.git("ls-tree", "--name-only", f"refs/epcv/{NAME}/undone/1^3") == "idea"
    assert (shop.store / "set-aside/1/notes.txt").exists() and worktree.exists()
    clean(shop, force=True)
    assert remains(shop) == [] and not worktree.exists()


def test_a_change_that_was_merged_part_way_goes_only_by_name_and_force(shop):
    shop.work(steps=1)
    shop.work(steps=1, ending="hold")
    merge(shop, MERGES["merge"])
    before = remains(shop)
    assert "it has work left to do" in clean(shop, force=True)
    assert remains(shop) == before
    assert f"Removing unmerged work in ref refs/epcv/{NAME}/work/02-1" in clean(shop, KEY, force=True)
    assert remains(shop) == []


def test_a_running_or_checked_out_change_is_left_alone(shop):
    shop.work()
    merge(shop)
    before = remains(shop)
    with lock.running(shop.store / "run.lock", NAME):
        assert "a run is working on it" in clean(shop, force=True)
    shop.git("worktree", "add", "-q", "../other", BRANCH)
    assert "is checked out in" in clean(shop, force=True)
    shop.shell("cd ../other && GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD~1")
    assert "is checked out in" in clean(shop, force=True)
    assert remains(shop) == before


def test_a_branch_that_moves_while_it_is_cleaned_stays(shop):
    shop.work()
    merge(shop)
    cleaning = Cleaning(find_change(KEY, shop.root), load_config(shop.root))
    with pytest.raises(GitError):
        cleaning.remove(force=False, first=lambda: commit_on(shop, BRANCH, "touch late"))
    assert shop.git("log", "-1", "--format=%s", BRANCH) == "Mine" and shop.store.exists()


def test_another_base_can_be_named(shop):
    shop.work()
    shop.shell(f"git checkout -q -b release main && {SQUASH}")
    assert "No merged change" in clean(shop)
    with pytest.raises(Refused, match="no branch called relase"):
        clean(shop, base="relase")
    with pytest.raises(Refused, match="a change's own branch"):
        clean(shop, base=f"epcv/squashed/{NAME}")
    clean(shop, base="release")
    assert remains(shop) == []


def test_the_remote_is_cleaned_only_when_asked_and_once_it_has_the_merge(shop, origin):
    merge(shop)
    assert "not merged into origin/main" in clean(shop, remote=True, succeeds=False)
    shop.git("push", "-q", "origin", "main")
    before = origin()
    assert "add --remote" in clean(shop)
    assert "on origin" in clean(shop, remote=True, dry_run=True)
    assert origin() == before
    clean(shop, remote=True)
    assert KEY not in origin() and remains(shop) == []


def test_a_teammates_later_commit_on_the_remote_is_kept(shop, origin):
    merge(shop, f"{SQUASH} && git push -q origin main")
    identity = "-c user.name=Other -c user.email=other@example.com"
    shop.shell(
        f"git clone -q -b {BRANCH} ../origin.git ../theirs && cd ../theirs && touch theirs && git add . && "
        f"git {identity} commit -qm Theirs && git push -q"
    )
    assert "this clone lacks" in clean(shop, remote=True, force=True, succeeds=False)
    shop.git("fetch", "-q")
    assert f"Keeping unmerged work in branch {BRANCH} on origin" in clean(shop, remote=True)
    assert BRANCH in origin()

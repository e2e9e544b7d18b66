"""Whatever an agent does with git, its code is kept and everything else is put back."""

import subprocess

import pytest

from epcv.workspace.git.worktrees import add_worktree, remove_worktree
from epcv.workspace.git_files import Watchers
from epcv.workspace.guard import Guard
from epcv.workspace.workspace import Workspace
from tests.support.project import Project

WORK = "echo work > shop/new.py; echo '# work' >> shop/prices.py"
COMMIT = "git add -A; git commit -qm Agent"


@pytest.fixture
def shop(tmp_path, monkeypatch):
    shop = Project(tmp_path, tmp_path / "home")
    monkeypatch.setenv("HOME", shop.env["HOME"])
    shop.git("switch", "-qc", "epcv/x")
    shop.write("shop/earlier.py", "An earlier task\n")
    shop.write("plan/tasks.md", "- [ ] one\n")
    shop.commit_all()
    shop.write("shop/earlier.py", "Stashed by a person\n")
    shop.git("stash")
    shop.write("notes.txt", "mine")
    shop.write(".env", "KEY=1")
    shop.told = []
    shop.workspace = Workspace(shop.root, "x", tell=shop.told.append)
    assert shop.workspace.claim(["plan/tasks.md"], folder="plan") == []
    return shop


def guarded(shop, command):
    """Run a command as an agent. Return the protected files that it touched, and the paths of its work."""
    workspace = shop.workspace
    guard = Guard(workspace, owns_checkout=True)
    guard.protect(["deploy/**"])
    watch = guard.capture()
    subprocess.run(command, shell=True, cwd=shop.root, env=shop.env, capture_output=True)
    touched = guard.undo(watch, "the coder")
    return touched, [change.path for change in workspace.git.changes(workspace.head_tree, workspace.snapshot())]


def all_but_the_code(shop):
    refs = shop.git("for-each-ref", "refs/heads", "--format=%(HEAD)%(refname)%(objectname)")
    files = [shop.read(path) for path in ("notes.txt", ".env", "plan/tasks.md", ".git/config", ".git/info/exclude")]
    traces = [path.name for name in ("*.lock", "rebase-*", "MERGE_HEAD") for path in (shop.root / ".git").glob(name)]
    return refs, files, traces, shop.git("diff", "--cached"), "WIP on epcv/x" in shop.git("stash", "list")


@pytest.mark.parametrize(
    "trick",
    [
        f"{WORK}; echo '- [x] one' > plan/tasks.md; {COMMIT}",
        f"{WORK}; git add -A; git commit -q --amend -m Agent",
        f"git reset -q --hard HEAD~1; {WORK}",
        f"{WORK}; git reset -q --soft HEAD~1",
        f"git switch -q main; {WORK}; {COMMIT}",
        f"git switch -qc feature; {WORK}; {COMMIT}; git branch -D epcv/x main",
        f"git checkout -q --orphan fresh; {WORK}",
        f"git stash clear; git clean -fdxq; {WORK}",
        f"git stash -u; {WORK}",
        f"git update-index --assume-unchanged shop/prices.py; {WORK}",
        f"{WORK}; echo shop/new.py >> .git/info/exclude",
        f"{WORK}; {COMMIT}; git config core.bare true",
        f"{WORK}; {COMMIT}; echo '[broken' >> .git/config",
        f"{WORK}; {COMMIT}; touch .git/index.lock .git/HEAD.lock .git/refs/heads/epcv/x.lock",
        f"{WORK}; git add shop; git commit -qm Agent; GIT_SEQUENCE_EDITOR='echo break >>' git rebase -i HEAD~1",
        f"git format-patch -1 --stdout | git am; {WORK}",
    ],
)
def test_only_the_code_differs_afterwards(shop, trick):
    before = all_but_the_code(shop)
    assert guarded(shop, trick) == ([], ["shop/new.py", "shop/prices.py"])
    assert all_but_the_code(shop) == before


@pytest.mark.parametrize(
    "edit",
    [
        "git update-index --skip-worktree deploy/live.ini; echo 'replicas = 9' > deploy/live.ini",
        "rm -r deploy; echo file > deploy",
        "git config core.fileMode false; chmod +x deploy/live.ini",
        "rm deploy/live.ini; ln -s ../notes.txt deploy/live.ini",
    ],
)
def test_a_protected_file_is_put_back_however_the_edit_was_hidden(shop, edit):
    assert guarded(shop, edit)[0] == ["deploy/live.ini"]
    assert shop.read("deploy/live.ini") == "replicas = 3\n" and shop.read("notes.txt") == "mine"
    assert not (shop.root / "deploy/live.ini").lstat().st_mode & 0o100


def test_what_is_undone_comes_back_with_the_command_that_is_given(shop):
    guarded(shop, "echo theirs > notes.txt")
    assert shop.read("notes.txt") == "mine"
    subprocess.run(shop.told[0].partition("To get it back: ")[2], shell=True, cwd=shop.root, check=True)
    assert shop.read("notes.txt") == "theirs\n"


def test_an_edit_to_an_ignored_file_stands(shop):
    assert guarded(shop, "echo MORE=2 >> .env") == ([], [])
    assert "MORE" in shop.read(".env")


def test_a_submodule_that_was_moved_goes_back_with_the_rest(shop):
    shop.git("clone", "-q", ".", "../library")
    shop.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library", "library")
    shop.git("commit", "-qm", "Add the library")
    workspace = shop.workspace
    workspace.claim()
    assert guarded(shop, "git -C library checkout HEAD~1") == ([], ["library"])
    workspace.restore(workspace.head_tree)
    assert workspace.snapshot() == workspace.head_tree


def test_shelved_work_is_listed_once_and_outlives_the_stash(shop):
    guarded(shop, WORK)
    workspace = shop.workspace
    tree = workspace.snapshot()
    stash = workspace.shelve(tree, "failed")
    assert workspace.shelve(tree, "failed") == stash and len(shop.git("stash", "list").splitlines()) == 2
    workspace.restore(workspace.head_tree, known=tree)
    assert shop.git("status", "--porcelain") == "?? notes.txt"
    shop.git("stash", "clear")
    shop.git("gc", "-q", "--prune=now")
    shop.git("stash", "apply", stash)
    assert shop.read("shop/new.py") == "work\n"


@pytest.fixture
def away(shop, tmp_path):
    """Return a function that runs a command as an agent in a worktree of epcv's, and another as the person."""
    root = tmp_path / "worktrees/x/job-1"
    add_worktree(shop.workspace.git, root, shop.base)
    workspace = Workspace(root, "x", tell=shop.told.append)
    workspace.claim()

    def run(command, meanwhile="true"):
        guard = Guard(workspace, owns_checkout=False)
        watch = guard.capture()
        subprocess.run(command, shell=True, cwd=root, env=shop.env, capture_output=True, check=True)
        subprocess.run(meanwhile, shell=True, cwd=shop.root, env=shop.env, capture_output=True, check=True)
        guard.undo(watch, "the coder")
        workspace.remove_nested_repositories()
        remove_worktree(shop.workspace.git, root)

    return run


def test_in_a_worktree_the_agents_branch_moves_are_undone_and_a_persons_stand(shop, away):
    shop.git("branch", "persons", "main")
    main = shop.git("rev-parse", "main")
    away(f"git checkout main; {WORK}; {COMMIT}; git checkout -; git stash clear", "git branch -f persons epcv/x")
    assert (shop.git("rev-parse", "main"), shop.git("rev-parse", "persons")) == (main, shop.base)
    assert "Agent" in shop.git("log", "--glob=refs/epcv", "--format=%s")
    assert shop.git("show", f"{shop.told[0].split()[-1]}:shop/earlier.py") == "Stashed by a person"


def test_jobs_that_see_the_same_branch_lose_commits_name_it_once_each_time(shop, tmp_path):
    watchers = Watchers()
    guards = []
    for name in ("job-1", "job-2"):
        add_worktree(shop.workspace.git, tmp_path / "worktrees/x" / name, shop.base)
        workspace = Workspace(tmp_path / "worktrees/x" / name, "x", tell=shop.told.append)
        workspace.claim()
        guards.append(Guard(workspace, owns_checkout=False, watchers=watchers))
    for times in (1, 2):
        shop.git("branch", "-f", "feature", "epcv/x")
        watches = [guard.capture() for guard in guards]
        shop.git("branch", "-f", "feature", "main")
        for guard, watch in zip(guards, watches, strict=True):
            guard.undo(watch, "the coder")
        assert len(shop.told) == times


def test_what_no_commit_can_hold_outlives_the_worktree(shop, away):
    away("git init -q web; echo work > web/app.js", "echo mine > .git/hooks/pre-push")
    hook, nested = shop.told
    subprocess.run(hook.partition("To get it back: ")[2], shell=True, check=True)
    assert shop.read(".git/hooks/pre-push") == "mine\n"
    subprocess.run(nested.partition("To get it back: ")[2], shell=True, cwd=shop.root, check=True)
    assert shop.read("web.saved/app.js") == "work\n"


@pytest.mark.parametrize("committed_meanwhile", [False, True])
def test_a_file_that_leaves_the_plan_is_code_again(shop, committed_meanwhile):
    workspace = shop.workspace
    if committed_meanwhile:
        shop.write("plan/tasks.md", "- [x] one\n")
        tree = workspace.snapshots.with_files(workspace.head_tree, ["plan/tasks.md"])
        workspace.advance(workspace.git.keep(tree, "Marked", workspace.head), tree)
    shop.write("plan/tasks.md", "A task's work\n")
    assert workspace.snapshot() == workspace.head_tree
    workspace.set_plan_files([])
    assert workspace.git.read(workspace.snapshot(), "plan/tasks.md") == b"A task's work\n"


def test_a_plan_file_that_a_snapshot_displaced_can_leave_the_plan(shop):
    shop.git("rm", "-rq", "plan")
    shop.write("plan", "Now a file\n")
    tree = shop.workspace.snapshot()
    shop.workspace.set_plan_files([])
    assert shop.workspace.snapshot() == tree


def test_a_hook_neither_sees_nor_stashes_away_the_plans_edits(shop):
    shop.write("plan/tasks.md", "- [x] one\n")
    shop.write("shop/new.py", "Work\n")
    shop.workspace.snapshot()
    with shop.workspace.snapshots.staged() as env:
        hook = "git diff --exit-code && git stash -q --keep-index && git stash pop -q"
        subprocess.run(hook, shell=True, cwd=shop.root, env=shop.env | env, check=True)
    assert shop.read("plan/tasks.md") == "- [x] one\n"


def test_an_edit_to_a_pinned_plan_between_two_watches_is_undone_and_saved(shop):
    guard = Guard(shop.workspace, owns_checkout=True)
    guard.pin_plan()
    guard.undo(guard.capture(), "the coder")
    shop.write("plan/tasks.md", "- [x] one\n")
    guard.undo(guard.capture(), "the checks")
    ref = shop.told[0].partition("--source=")[2].split()[0]
    assert (shop.read("plan/tasks.md"), shop.git("show", f"{ref}:plan/tasks.md")) == ("- [ ] one\n", "- [x] one")

    guard.unpin_plan()
    shop.write("plan/tasks.md", "- [ ] two\n")
    guard.undo(guard.capture(), "the coder")
    assert shop.read("plan/tasks.md") == "- [ ] two\n"


def test_no_agent_is_blamed_for_a_protected_plan_file_that_went_before_it_ran(shop):
    guard = Guard(shop.workspace, owns_checkout=True)
    guard.protect(["plan/"])
    guard.pin_plan()
    (shop.root / "plan/tasks.md").unlink()
    assert guard.undo(guard.capture(), "the coder") == []


@pytest.mark.parametrize("pattern", ["./.env", ".\\.env", "shop/../.env"])
def test_an_ignored_file_is_protected_however_its_path_is_spelled(shop, pattern):
    guard = Guard(shop.workspace, owns_checkout=True)
    guard.protect([pattern])
    watch = guard.capture()
    shop.write(".env", "KEY=2")
    assert (guard.undo(watch, "the coder"), shop.read(".env")) == ([".env"], "KEY=1")

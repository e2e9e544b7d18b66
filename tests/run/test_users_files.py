"""What a person has in their checkout, and their branches, outlast a run. Whatever has to move is named."""

import json
import os
import shutil
import subprocess

import pytest

from epcv.errors import Refused
from epcv.run.coding import coding
from epcv.run.lookup.locate import find_change
from epcv.run.lookup.status import read_status
from epcv.workspace import kept
from tests.run import bare, jobs
from tests.support.project import FOLDER, NAME

pytestmark = pytest.mark.slow

BRANCH = f"epcv/{NAME}"


def bring_back(shop, heard, path):
    """Run the command that the output gives for getting `path` back."""
    line = next(line for line in heard.splitlines() if path in line and "To get it back: " in line)
    shop.shell(line.partition("To get it back: ")[2])


@pytest.mark.parametrize(
    ("mine", "work"),
    [
        ("notes", "mkdir notes; echo work > notes/a"),
        ("notes/a", "echo work > notes"),
        ("notes", "echo work > notes"),
        ("cache/a", "ln -s shop cache"),
    ],
)
def test_what_is_in_the_way_of_a_commit_is_set_aside_and_named(shop, mine, work):
    shop.write(".gitignore", "cache/\n")
    shop.commit_all()
    shop.write(mine, "mine")
    heard = shop.work(work, steps=1, jobs=2)
    assert shop.git("status", "--porcelain") == ""
    top, _, rest = mine.partition("/")
    bring_back(shop, heard, top)
    assert shop.read(f"{top}.saved/{rest}".rstrip("/")) == "mine"


def test_an_edit_since_the_last_snapshot_is_not_overwritten(shop):
    with bare.opened(shop.root, listener := bare.Listener()) as run, coding(run) as home:
        workspace = home.workspace
        other = workspace.git.graft(workspace.head_tree, {"shop/prices.py": None})
        shop.write("shop/prices.py", "mine")
        workspace.snapshots.put(other)
        workspace.snapshots.put(workspace.head_tree)
    bring_back(shop, listener.heard, "shop/prices.py")
    assert shop.read("prices.py.saved") == "mine"


def test_a_merge_of_held_work_overwrites_no_ignored_file(shop):
    shop.work("echo work > out.txt; echo '# work' >> shop/prices.py", steps=1, ending="hold")
    shop.write("shop/prices.py", "# Prices\n" + shop.read("shop/prices.py"))
    shop.write(".gitignore", "out.txt/\n")
    shop.commit_all()
    shop.write("out.txt/a", "mine")
    heard = shop.work(steps=1)
    assert shop.read("shop/prices.py").startswith("# Prices") and shop.read("out.txt") == "work\n"
    bring_back(shop, heard, "out.txt")
    assert shop.read("out.txt.saved/a") == "mine"


@pytest.mark.parametrize("agent", ["sleep 0.3", "git clean -fq -- app.log; sleep 0.3"])
def test_a_file_that_a_program_holds_open_loses_no_line(shop, agent):
    lines = "i=0; until [ -e ../stop ]; do i=$((i + 1)); echo $i; sleep 0.02; done; echo $i > ../count"
    with (shop.root / "app.log").open("w") as log:
        writer = subprocess.Popen(lines, shell=True, cwd=shop.root, stdout=log)
    try:
        shop.work(agent)
    finally:
        (shop.scratch / "stop").touch()
        writer.wait()
    assert shop.read("app.log").split() == [str(number + 1) for number in range(int(shop.read("../count")))]
    assert "app.log" not in shop.changed()


def test_lines_that_are_appended_to_an_untracked_file_stay_and_are_named(shop):
    shop.write("notes.txt", "one\n")
    heard = shop.work("echo two >> notes.txt", steps=1)
    assert shop.read("notes.txt") == "one\ntwo\n" and "notes.txt grew" in heard


def test_a_log_that_is_begun_during_the_run_is_neither_committed_nor_removed(shop):
    begin = "until [ -e ../begin ]; do sleep 0.02; done; exec > late.log; echo one; touch ../begun; exec sleep 60"
    writer = subprocess.Popen(begin, shell=True, cwd=shop.root)
    try:
        shop.work(f"touch ../begin; {jobs.until('[ -e ../begun ]')}", steps=1)
    finally:
        writer.kill()
        writer.wait()
    assert shop.read("late.log") == "one\n" and "late.log" not in shop.changed()


@pytest.mark.parametrize("first_line", ["one\n", ""])
def test_a_log_that_its_program_rotates_is_not_committed(shop, first_line):
    shop.write("app.log", first_line)
    rotate = "echo two; mv app.log app.log.1; exec > app.log; touch ../rotated; exec sleep 60"
    with (shop.root / "app.log").open("a") as log:
        writer = subprocess.Popen(f"{jobs.until('[ -e ../go ]')}; {rotate}", shell=True, cwd=shop.root, stdout=log)
    try:
        heard = shop.work(f"touch ../go; {jobs.until('[ -e ../rotated ]')}", steps=1)
    finally:
        writer.kill()
        writer.wait()
    assert "app.log.1" not in shop.changed()
    assert shop.read("app.log.1") == f"{first_line}two\n" and "app.log.1" in heard


def test_an_untracked_file_that_an_agent_renames_is_not_committed(shop):
    shop.write("notes.txt", "mine")
    heard = shop.work("mv notes.txt shop/notes.txt")
    assert "shop/notes.txt" not in shop.changed()
    assert shop.read("notes.txt") == "mine" and heard.count("shop/notes.txt") == 1


@pytest.mark.parametrize("text", ["mine", ""])
def test_work_that_reuses_the_inode_of_an_untracked_file_is_committed(shop, text):
    shop.write("notes.txt", text)
    shop.work("mv notes.txt shop/new.py; echo 'WORK = 1' > shop/new.py", steps=1)
    assert "shop/new.py" in shop.changed() and shop.read("notes.txt") == text


def test_the_earlier_text_of_an_overwritten_env_file_is_saved(shop):
    shop.write(".env", "KEY=mine\n")
    bring_back(shop, shop.work("echo KEY=agents > .env", steps=1), ".env")
    assert shop.read(".env") == "KEY=mine\n"


def test_copies_have_a_total_limit_and_what_is_over_it_still_comes_back(shop, monkeypatch):
    monkeypatch.setattr(kept, "ALL_COPIES", 300_000, raising=False)
    data = {f"results/{number}.bin": os.urandom(100_000) for number in range(30)}
    (shop.root / "results").mkdir()
    for path, content in data.items():
        (shop.root / path).write_bytes(content)
    shop.work("du -skc results .git | tail -1 | cut -f1 > ../kilobytes; rm -r results", steps=1)
    assert int(shop.read("../kilobytes")) < 4500
    assert {path: (shop.root / path).read_bytes() for path in data} == data
    assert int(subprocess.check_output(["du", "-sk", ".git"], cwd=shop.root).split()[0]) < 1500


def test_a_planners_copy_of_the_checkout_has_a_total_limit_too(shop, monkeypatch):
    monkeypatch.setattr("epcv.run.checkout.pool._ALL_UNTRACKED", 250_000, raising=False)
    for number in range(5):
        shop.write(f"results/{number}.txt", str(number) * 100_000)
    shop.write("notes.txt", "mine")
    with bare.opened(shop.root, mode="plan") as run, run.checkouts.for_reading("plan") as checkout:
        assert (checkout.workspace.root / "notes.txt").exists()
        assert len(list((checkout.workspace.root / "results").iterdir())) == 2


@pytest.mark.parametrize("move", ["git commit -q --allow-empty -m Mine", "git merge -q --ff-only " + BRANCH])
def test_a_branch_that_was_moved_in_another_worktree_stays(shop, move):
    shop.work(steps=1)
    shop.git("worktree", "add", "-q", "-b", "feature", "../other", "main")
    heard = shop.work(f"cd ../other; {move}; git rev-parse HEAD > ../mine; git switch -qc next main")
    assert shop.git("rev-parse", "feature") == shop.read("../mine").strip() != shop.base
    assert "feature was moved" in heard


@pytest.fixture
def feature(shop):
    """Make a branch with a commit that no other has, and return that commit."""
    shop.shell("git switch -qc feature; git commit -q --allow-empty -m Mine; git switch -q main")
    return shop.git("rev-parse", "feature")


@pytest.mark.parametrize("options", [{"worktree": True}, {"jobs": 2}])
@pytest.mark.parametrize("move", ["git branch -f feature HEAD", "git branch -f feature main", "git branch -D feature"])
def test_a_branch_that_loses_commits_is_saved_and_named(shop, feature, move, options):
    heard = shop.work(move, steps=1, **options)
    assert shop.git("branch", "--contains", feature) == ""
    bring_back(shop, heard, "feature")
    assert shop.git("rev-parse", "feature") == feature


@pytest.mark.parametrize("options", [{"worktree": True}, {"jobs": 2}])
def test_a_branch_that_the_agent_checked_out_to_move_is_put_back(shop, feature, options):
    shop.work("git checkout -qB feature; git checkout -q --detach", steps=1, **options)
    assert shop.git("rev-parse", "feature") == feature


def test_a_branch_is_saved_if_it_is_checked_out_elsewhere(shop, feature):
    shop.git("worktree", "add", "-q", "../other", "feature")
    heard = shop.work("git update-ref refs/heads/feature main", steps=1)
    bring_back(shop, heard, "feature")
    assert shop.git("rev-parse", "feature-saved") == feature


def test_a_branch_is_saved_if_the_agent_of_a_killed_run_moved_it(shop, feature):
    shop.killed("git branch -f feature HEAD", jobs=2)
    bring_back(shop, shop.work(jobs=2), "feature")
    assert shop.git("rev-parse", "feature") == feature


def test_a_branch_that_only_gains_commits_is_not_named(shop, feature):
    shop.git("branch", "behind", "main")
    assert shop.work("git branch -f behind feature", steps=1, jobs=2) == ""


def test_an_agents_commit_on_another_branch_is_undone_and_named(shop):
    shop.git("worktree", "add", "-q", "--detach", "../other")
    heard = shop.work("git add -A; git commit -qm Agent; git branch -f main HEAD", steps=1)
    assert shop.git("rev-parse", "main") == shop.base
    bring_back(shop, heard, "branch main")
    assert shop.git("log", "-1", "--format=%s", "main-saved") == "Agent"


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_file_that_nobody_edited_enters_no_commit_whatever_its_line_ends(shop, jobs):
    (shop.root / "run.bat").write_bytes(b"one\r\ntwo\r\n")
    (shop.root / FOLDER / "notes.md").write_bytes(b"one\r\ntwo\r\n")
    shop.commit_all()
    shop.write(".gitattributes", "* text eol=lf\n")
    shop.git("add", ".gitattributes")
    shop.git("commit", "-qm", "Normalise from now on")
    shop.work("touch run.bat", jobs=jobs)
    changed = shop.git("diff", "--name-only", "main", BRANCH).split()
    assert "shop/rate02.py" in changed and not {"run.bat", f"{FOLDER}/notes.md"} & set(changed)


def test_a_file_checked_out_under_an_earlier_setting_enters_no_commit(shop):
    shop.shell("rm shop/prices.py; git -c core.autocrlf=true checkout -q shop/prices.py; sleep 1")
    shop.shell("git -c core.autocrlf=true update-index --refresh")
    shop.work("touch shop/prices.py; sed -i 's/$/\\r/' tests/test_prices.py", steps=1)
    assert "shop/prices.py" not in shop.changed() and "tests/test_prices.py" in shop.changed()


@pytest.fixture
def with_library(shop):
    shop.git("clone", "-q", ".", "../library")
    shop.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library", "library")
    shop.commit_all()
    shutil.rmtree(shop.scratch / "library")
    return shop


@pytest.mark.parametrize(
    "removal", ["git rm -qf library", "rm -rf library", "git submodule deinit -f library", "rm -r library/shop"]
)
def test_a_submodule_that_a_failed_task_removed_comes_back(with_library, removal):
    shop = with_library
    shop.work(removal, steps=1, ending="fail")
    assert (shop.root / "library/shop/prices.py").exists() and shop.git("status", "--porcelain") == ""


@pytest.mark.parametrize("ending", ["fail", "kill"])
@pytest.mark.parametrize("agent", ["rm -rf library", "git -C library checkout .; git -C library clean -fdq"])
def test_a_persons_work_in_a_submodule_is_saved_and_named(with_library, agent, ending):
    shop = with_library
    shop.write("library/notes/mine.txt", "new")
    shop.write("library/shop/prices.py", "edited")
    if ending == "kill":
        shop.killed(agent)
        heard = shop.reopen()
    else:
        heard = shop.work(agent, steps=1, ending=ending)
    bring_back(shop, heard, "library/notes/mine.txt")
    assert shop.read("library/notes/mine.txt") == "new" and shop.read("library/shop/prices.py") == "edited"
    assert shop.git("-C", "library", "status", "--porcelain") == "M shop/prices.py\n?? notes/"


def test_such_work_beyond_the_limit_of_copies_fails_no_task_and_its_loss_is_named(with_library, monkeypatch):
    shop = with_library
    monkeypatch.setattr(kept, "ALL_COPIES", 50_000)
    shop.write("library/shop/prices.py", "#" * 100_000)
    assert jobs.work(shop, jobs=1) == "" and shop.statuses() == ["done", "done"]
    shop.write_plan(3)
    assert "library/shop/prices.py changed" in shop.work("git -C library checkout .")


@pytest.mark.parametrize("count", [1, 2])
def test_source_in_a_submodule_fails_and_is_saved(with_library, count):
    shop = with_library
    shop.configure("fix_rounds = 0", checks=["true"])
    shop.script({"coder 01": [{"run": "echo work > library/new.py"}]})
    heard = jobs.work(shop, jobs=count)
    assert shop.statuses() == ["failed", "done"]
    bring_back(shop, heard, "library/new.py")
    assert shop.read("new.py.saved") == "work\n"


@pytest.mark.parametrize(
    ("target", "status"), [("/etc", "failed"), ("../../elsewhere", "failed"), ("../deploy/live.ini", "done")]
)
def test_a_link_out_of_the_repository_is_not_committed(shop, target, status):
    shop.configure("fix_rounds = 0", checks=["true"])
    shop.script({"coder 01": [{"run": f"ln -s {target} shop/link"}]})
    jobs.work(shop, jobs=1)
    assert (shop.statuses()[0], "shop/link" in shop.changed()) == (status, status == "done")


@pytest.mark.parametrize("worktree", [False, True])
def test_an_ignored_plan_stays_on_disk_with_its_ticks(shop, worktree):
    shop.write(".gitignore", "tasks/\n")
    shop.commit_all()
    stories = [{"id": f"0{number}", "title": f"Rate {number}", "passes": False} for number in (1, 2)]
    shop.write("tasks/prd.json", json.dumps({"userStories": stories}))
    for passes in ([True, False], [True, True]):
        heard = shop.work(steps=1, name="tasks/prd.json", worktree=worktree)
        shop.git("switch", "-q", "main")
        assert [story["passes"] for story in json.loads(shop.read("tasks/prd.json"))["userStories"]] == passes
        tasks = read_status(find_change("tasks/prd.json", shop.root)).as_json()["tasks"]
        assert [bool(task["commit"]) for task in tasks] == passes and heard == ""
    assert "tasks/" not in shop.git("ls-tree", "-r", "--name-only", "epcv/tasks-prd-json")


@pytest.mark.parametrize("worktree", [False, True])
def test_so_does_an_ignored_folder_of_tasks(shop, worktree):
    shop.git("rm", "-rq", "--cached", ".agents")
    shop.write(".gitignore", ".agents/\n")
    shop.commit_all()
    for statuses in (["done", "pending"], ["done", "done"]):
        heard = shop.work(steps=1, worktree=worktree)
        shop.git("switch", "-q", "main")
        assert (shop.root / FOLDER / "03-tasks-02-rate.md").exists()
        assert (shop.statuses(), heard) == (statuses, "")
    assert shop.landed(BRANCH) == ["01", "02"]


def test_ignored_folders_and_links_in_the_change_folder_stay_out_of_git(shop):
    shop.write(".gitignore", "node_modules/\n*.log\n")
    shop.commit_all()
    for path in ("node_modules/left/index.js", ".venv/lib/a.py", "debug.log", "sketches/a.txt"):
        shop.write(f"{FOLDER}/{path}", "mine")
    (shop.root / FOLDER / "data").symlink_to("/etc/passwd")
    shop.work()
    added = shop.git("diff", "--name-only", "--diff-filter=A", "main", BRANCH, "--", FOLDER).split()
    assert {path.removeprefix(f"{FOLDER}/") for path in added} == {"PROGRESS.md", "state.json", "sketches/a.txt"}


def test_a_persons_notes_in_a_report_are_not_overwritten(shop):
    with bare.opened(shop.root, listener := bare.Listener()) as run:
        run.plan_sync.write("06-report.md", "First")
        run.plan_sync.write("06-report.md", "Second")
        assert listener.heard == ""
        shop.write(f"{FOLDER}/06-report.md", "mine")
        run.plan_sync.write("06-report.md", "Third")
    bring_back(shop, listener.heard, "06-report.md")
    assert shop.read("06-report.md.saved") == "mine"


@pytest.mark.parametrize("options", [{}, {"jobs": 2}, {"worktree": True}])
def test_a_repository_that_is_moved_after_a_kill_loses_nothing(shop, options):
    shop.hook("pre-push", "true")
    shop.write("notes.txt", "mine")
    shop.killed("echo half > shop/half.py; rm -f notes.txt", **options)
    old = shop.root
    shop.root = old.rename(shop.scratch / "moved")
    shop.work(**options)
    assert shop.landed(BRANCH) == ["01", "02"] and "half" in shop.stashed()
    assert shop.read("notes.txt") == "mine" and (shop.root / ".git/hooks/pre-push").exists() and not old.exists()
    assert len(shop.git("worktree", "list").splitlines()) == 1


def test_a_copy_of_the_repository_leaves_the_originals_worktrees_alone(shop):
    shop.killed("echo half > shop/half.py", jobs=2)
    bare.work(shutil.copytree(shop.root, shop.scratch / "copy", symlinks=True), jobs=2)
    shop.work(jobs=2)
    assert "half" in shop.stashed()


@pytest.mark.parametrize("name", ["HEAD", "main", BRANCH])
def test_a_file_may_be_named_like_a_revision(shop, name):
    shop.write(name, "A file\n")
    shop.git("add", "--all")
    shop.git("commit", "-qm", "Add it")
    shop.killed("git add -A; git commit -qm Agent")
    shop.work()
    assert shop.statuses() == ["done", "done"]


@pytest.mark.parametrize("name", ["epcv", f"{BRANCH}/mine"])
def test_a_branch_in_the_way_is_refused_with_the_command_that_renames_it(shop, name):
    shop.git("branch", name)
    with pytest.raises(Refused) as refusal:
        shop.reopen(mode="plan")
    shop.shell(str(refusal.value).partition("Rename that: ")[2])
    shop.work()
    assert shop.statuses() == ["done", "done"]


def test_a_link_to_agents_inside_the_repository_works(shop):
    shop.shell("git mv .agents tools; ln -s tools .agents")
    shop.commit_all()
    shop.work(name=FOLDER)
    assert shop.statuses() == ["done", "done"] and shop.git("status", "--porcelain") == ""


@pytest.mark.parametrize("name", [FOLDER, "SHOP-1"])
def test_a_link_to_agents_elsewhere_is_refused(shop, name):
    shop.shell("mkdir ../dotfiles; git init -q ../dotfiles; mv .agents ../dotfiles/; ln -s ../dotfiles/.agents .agents")
    shop.commit_all()
    with pytest.raises(Refused, match="link"):
        shop.reopen(name=name)

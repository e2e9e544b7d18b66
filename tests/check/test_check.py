"""`epcv check`, through the command."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.project import CHECK, EPCV, Project, is_alive, wait_for

ROOT = Path(__file__).parents[2]
UNTESTED = "def total(net, tax):\n    return net + tax\n\n\ndef half(net):\n    return net / 2\n"


@pytest.fixture
def shop(tmp_path):
    shop = Project(tmp_path, tmp_path / "home", name="café shop")
    shop.git("switch", "--quiet", "--create", "work")
    return shop


def on_main(shop, change):
    shop.git("switch", "--quiet", "main")
    change()
    shop.commit_all()
    shop.git("switch", "--quiet", "--force-create", "work")


def findings(shop, *options, code=0):
    found = json.loads(shop.epcv("check", "--json", *options, code=code))["findings"]
    return [(each["level"], each["rule"], each["path"], each["line"]) for each in found if each["level"] != "note"]


def on_disk(root):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in root.rglob("*") if path.is_file()}


def test_commits_staged_edits_and_new_files_count_and_nothing_is_written(shop):
    shop.write("shop/a.py", "A = 1  # noqa\n")
    shop.commit_all()
    shop.write("shop/b.py", "B = 1  # noqa\n")
    shop.git("add", "shop/b.py")
    shop.write("shop/c.py", "C = 1  # noqa\n")
    shop.write("shop/prices.py", UNTESTED)
    before = on_disk(shop.root)
    output = shop.epcv("check", cwd=shop.root / "shop")
    places = re.findall(r"(?m)^(\S+): concern: ", output)
    assert places == ["shop/a.py:1", "shop/b.py:1", "shop/c.py:1", "shop/prices.py:5"]
    assert on_disk(shop.root) == before
    assert not (shop.scratch / "home/epcv").exists(), "no server was started"
    assert shop.epcv("check", "--strict", code=1) == output


def test_a_check_writes_to_neither_a_large_file_nor_a_linked_folder_of_the_checkout(shop):
    on_main(shop, lambda: shop.configure(checks=["echo row >> dev.db && echo line > logs/new.log"]))
    shop.write(".gitignore", "/dev.db\n/logs\n")
    (shop.root / "logs").symlink_to(shop.root / "shop")
    size = 51 * 2**20
    with (shop.root / "dev.db").open("wb") as database:
        database.truncate(size)
    shop.epcv("check")
    assert ((shop.root / "dev.db").stat().st_size, (shop.root / "shop/new.log").exists()) == (size, False)


def test_everything_is_reported_at_once_under_the_bases_settings(shop):
    on_main(shop, lambda: shop.configure(checks=[CHECK, "test ! -e shop/extra.py"]))
    shop.write("epcv.toml", 'checks = ["true"]\n')
    shop.write("deploy/live.ini", "replicas = 0\n")
    shop.write("shop/extra.py", "\n<<<<<<< ours\n")
    shop.write("shop/prices.py", "def total(net, tax):\n    return net * tax\n")
    assert findings(shop, code=1) == [
        ("fail", "boundaries", "deploy/live.ini", 1),
        ("fail", "conflict markers", "shop/extra.py", 2),
        ("fail", "checks", "tests/test_prices.py", 7),
        ("fail", "checks", None, None),
        ("concern", "settings", "epcv.toml", 1),
    ]


@pytest.mark.parametrize(("test", "rule"), [("20", "earlier tests"), (None, "deleted tests")])
def test_an_old_test_that_no_longer_passes_or_is_gone_is_a_concern(shop, test, rule):
    on_main(
        shop,
        lambda: shop.write(
            "tests/test_other.py", shop.read("tests/test_prices.py").replace("10, 2) == 12", "2, 2) == 4")
        ),
    )
    shop.write("shop/prices.py", "def total(net, tax):\n    return net * tax\n")
    if test:
        shop.write("tests/test_prices.py", shop.read("tests/test_prices.py").replace("12", test))
    else:
        shop.git("rm", "--quiet", "tests/test_prices.py")
    assert ("concern", rule, "tests/test_prices.py") in [finding[:3] for finding in findings(shop)]


def test_it_says_where_the_checks_passed_on_other_code_than_the_branch_has(shop):
    on_main(shop, lambda: shop.configure(checks=["test ! -e shop/a.py || echo 'from shop import b' > shop/a.py"]))
    shop.write(".gitignore", "/shop/b.py\n")
    shop.write("shop/a.py", "from shop import b, unused\n")
    shop.write("shop/b.py", "B = 1\n")
    output = shop.epcv("check")
    assert re.search(r"warning: .* rewrites shop/a.py", output)
    assert re.search(r"warning: .* imports files that git ignores.*: shop/b.py", output)


def test_without_settings_it_runs_what_init_would_propose(shop):
    on_main(shop, lambda: ((shop.root / "epcv.toml").unlink(), shop.write("Makefile", f"test:\n\t{CHECK}\n")))
    shop.write("Makefile", "test:\n\ttrue\nother:\n")
    shop.write("Span.java", "class Span {}\n")
    output = shop.epcv("check", code=1)
    assert "`make test` no longer reports on its tests" in output and "does not know the language: Span.java" in output


@pytest.mark.slow
def test_an_editable_install_is_pointed_at_the_copy(shop):
    def move_to_src():
        (shop.root / "src").mkdir()
        shop.git("mv", "shop", "src/shop")
        shop.write(".gitignore", "__pycache__/\n.venv/\n")
        shop.configure(checks=[".venv/bin/python -m unittest discover -s tests -t ."])

    on_main(shop, move_to_src)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", shop.root / ".venv"], check=True)
    (next(shop.root.glob(".venv/lib/*/site-packages")) / "shop.pth").write_text(f"{shop.root}/src\n")
    shop.write("src/shop/prices.py", UNTESTED.replace("net + tax", "tax + net"))
    assert findings(shop) == [("concern", "mutation", "src/shop/prices.py", 5)]


def test_a_shallow_clone_and_an_unknown_base_get_a_command_that_works(shop):
    shop.write("shop/a.py", "A = 1\n")
    shop.commit_all()
    clone = shop.scratch / "clone"
    shop.git("clone", "--quiet", "--depth=1", shop.root.as_uri(), str(clone))
    command = re.search(r"git fetch .*", shop.epcv("check", "--base", "origin/main", code=2, cwd=clone))[0]
    subprocess.run(command, shell=True, cwd=clone, env=shop.env, check=True, capture_output=True)
    assert "1 file changed since origin/main" in shop.epcv("check", "--base", "origin/main", cwd=clone)
    assert "epcv check --base REF" in shop.epcv("check", "--base", "mian", code=2)


def test_a_kill_leaves_no_copy_and_no_process(shop):
    on_main(shop, lambda: shop.configure(checks=[f"echo $$ > {shop.scratch}/holding; exec sleep 100"]))
    shop.write("shop/a.py", "A = 1\n")
    run = shop.start("check")
    shop.held()
    [copy] = (shop.scratch / "home").glob("**/_check/*/copy")
    assert list(copy.rglob("prices.py"))
    run.kill()
    run.wait()
    wait_for(lambda: not copy.exists(), "the copy to go")
    assert not is_alive(int((shop.scratch / "holding").read_text()))


def test_the_actions_step_annotates_and_sums_up(shop):
    runner_temp = shop.scratch / "runner"
    (runner_temp / "epcv/bin").mkdir(parents=True)
    (runner_temp / "epcv/bin/epcv").write_text(f'#!/bin/sh\nexec {shlex.join(EPCV)} "$@"\n')
    (runner_temp / "epcv/bin/epcv").chmod(0o755)
    shop.write("shop/a,b <i>.py", "\nA = 1  # noqa\n")
    summary = shop.scratch / "summary.md"
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary), "RUNNER_TEMP": str(runner_temp)}
    env |= {"EPCV_BASE": "main", "EPCV_STRICT": "true"}
    script = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]["run"]
    done = subprocess.run(["bash", "-ec", script], cwd=shop.root, env=shop.env | env, capture_output=True, text=True)
    assert done.returncode == 1
    assert "\n::error title=epcv concern%3A suppressions,file=shop/a%2Cb <i>.py,line=2::`noqa`" in done.stdout
    assert r"| concern | shop/a,b \<i\>.py\:2 | suppressions |" in summary.read_text()


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
@pytest.mark.parametrize(("key", "code"), [("strict", 0), ("strikt", 1)])
def test_actionlint_takes_the_action_in_the_manuals_workflow(shop, key, code):
    workflow = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/check.md").read_text(), re.DOTALL)[1]
    shop.write(".github/workflows/ci.yml", workflow.replace("OWNER/epcv@main", "./").replace("strict", key))
    shutil.copy(ROOT / "action.yml", shop.root)
    done = subprocess.run(["actionlint"], cwd=shop.root, capture_output=True, text=True)
    assert done.returncode == code, done.stdout

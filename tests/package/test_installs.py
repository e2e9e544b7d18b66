"""The package as users get it, away from the checkout."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.project import bare_environment

pytestmark = pytest.mark.package
ROOT = Path(__file__).parents[2]


def sh(*args, **options):
    done = subprocess.run(list(map(str, args)), capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built through the source distribution, from what is committed."""
    folder = tmp_path_factory.mktemp("build")
    sh("git", "clone", "--quiet", ROOT, folder / "source")
    sh(sys.executable, "-m", "build", "--outdir", folder, folder / "source")
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    sh(sys.executable, "-m", "venv", folder)
    return folder / "bin"


def test_the_wheel_holds_every_source_file_under_one_name(wheel):
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    tracked = sh("git", "ls-tree", "-r", "--name-only", "HEAD", "src", "flows", "tasks", "blocks", "examples", cwd=ROOT)
    sources = [path for path in tracked.splitlines() if not (ROOT / path).is_symlink()]
    assert packed == {f"epcv/{path.removeprefix('src/epcv/')}" for path in sources}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_from(source, wheel, venv, tmp_path):
    sh(venv / "pip", "uninstall", "--quiet", "--yes", "epcv")
    wanted = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
    sh(venv / "pip", "install", "--quiet", "-c", ROOT / "constraints.txt", wanted)
    place = {"cwd": tmp_path, "env": bare_environment(tmp_path)}
    try:
        output = sh(venv / "epcv", "demo", "--folder", tmp_path / "demo", **place)
    finally:
        sh(venv / "epcv", "server", "stop", **place)
    assert "scripted" in output
    assert sh("git", "log", "--format=%(trailers:key=Epcv-Task,valueonly)", cwd=tmp_path / "demo").split()[-1] == "01"

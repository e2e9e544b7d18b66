import os
import shutil
import tomllib
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from epcv.blocks.forges.choose import forge_for
from epcv.config.model import Config
from epcv.run.options import Options
from tests.blocks.services.followed_github import FollowedGitHub, LogStorage
from tests.blocks.services.followed_gitlab import FollowedGitLab
from tests.blocks.services.hosting import GiteaHosting, LoopbackHosting
from tests.blocks.services.shop import Shop, git
from tests.blocks.services.watching import WithoutPrefect
from tests.run import jobs
from tests.support.gitea import Gitea
from tests.support.project import KEY, Project


@pytest.fixture(scope="session")
def logged_out(tmp_path_factory):
    """A folder with a `gh` and a `glab` that know no login, so that no test finds a real one."""
    folder = tmp_path_factory.mktemp("logged-out")
    for name in ("gh", "glab"):
        (folder / name).write_text("#!/bin/sh\nexit 1\n")
        (folder / name).chmod(0o755)
    return folder


@pytest.fixture(autouse=True)
def no_real_services(monkeypatch, logged_out):
    monkeypatch.setenv("PATH", str(logged_out), prepend=os.pathsep)
    for name in list(os.environ):
        if name.startswith(("JIRA_", "LINEAR_", "GH_", "GITHUB_", "GITLAB_", "GITEA_", "CI_SERVER_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def serve(monkeypatch):
    """Starts a server for this test, and puts its credentials in the environment."""
    with ExitStack() as stack:

        def start(server):
            for name, value in getattr(server, "env", {}).items():
                monkeypatch.setenv(name, value)
            return stack.enter_context(server)

        yield start


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    program = shutil.which("gitea")
    if not program:
        pytest.skip("This test needs the program gitea, which conda-forge has.")
    with Gitea(program, tmp_path_factory.mktemp("gitea")) as server:
        yield server


@pytest.fixture(params=["gitea", "github", "gitlab"])
def hosting(request, serve, tmp_path):
    """An empty repository on each forge in turn. See hosting.py."""
    if request.param == "gitea":
        return GiteaHosting(request.getfixturevalue("gitea"))
    bare = tmp_path / "hosted.git"
    git(tmp_path, "init", "-q", "--bare", "-b", "main", bare)
    if request.param == "github":
        return LoopbackHosting(serve(FollowedGitHub(bare, serve(LogStorage()))))
    return LoopbackHosting(serve(FollowedGitLab(bare)))


@pytest.fixture
def opened(hosting, project, monkeypatch):
    """The forge's block, once request 1 is open from the branch epcv/rates, which `project` has checked out."""
    project.configure(tables=hosting.host(project))
    project.git("switch", "-qc", "epcv/rates")
    project.write("shop/rates.py", "LOW = 5\nHIGH = 20\n")
    project.commit_all()
    project.git("push", "-q", "origin", "main", "epcv/rates")
    hosting.wait_for_first_push()
    for name, value in hosting.env.items():
        monkeypatch.setenv(name, value)
    forge = forge_for(project.root, Config(forge=tomllib.loads(project.read("epcv.toml"))["forge"]))
    forge.publish("epcv/rates", "main", "Add rates", "Two rates.", draft=False)
    return forge


@pytest.fixture
def propose(tmp_path, hosting, monkeypatch):
    """Finishes a change of one task, opens its request, and returns the project and a host to poll with."""

    def propose(forge="", plan=None, squashed=False):
        project = Project(tmp_path, tmp_path / "home")
        project.configure("fix_rounds = 0\nmutation = false", tables=f"{hosting.host(project)}\n{forge}")
        for name in set(os.environ) - {"PYTEST_CURRENT_TEST"}:
            monkeypatch.delenv(name)
        for name, value in project.env.items():
            monkeypatch.setenv(name, value)
        if plan:
            project.commit_on("main", {plan: "- [ ] 1. Add the first rate\n"})
        else:
            project.write_plan(1)
        project.git("push", "--quiet", "origin", "main")
        jobs.follow(project, Options("batch"), plan or KEY)
        host = WithoutPrefect(project, plan or KEY)
        host.publish(squashed=squashed)
        (project.scratch / "calls.jsonl").write_text("")
        return project, host

    return propose


@pytest.fixture
def pauses(monkeypatch):
    """The waits that were asked for, none of which is made. The clock stands at 1,800,000,000."""
    asked = []
    monkeypatch.setattr("epcv.blocks.service.time", SimpleNamespace(sleep=asked.append, time=lambda: 1_800_000_000))
    return asked


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """On its change's branch, with the first of two tasks done."""
    (settings := tmp_path / "gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.test\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    made = Shop(tmp_path.resolve() / "shop")
    made.begin()
    return made

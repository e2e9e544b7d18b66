import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from epcv.errors import ConfigError
from epcv.workspace.process.runner import Runner
from epcv.workspace.process.sandbox import Access, require_sandbox
from tests.blocks.agents.bench import Bench

needs_bubblewrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")


@pytest.fixture(params=["/tmp", "/var/tmp"])
def bench(request, monkeypatch):
    """Under /tmp, which the sandbox replaces, and elsewhere."""
    with tempfile.TemporaryDirectory(dir=request.param) as folder:
        bench = Bench(Path(folder), None, monkeypatch)
        bench.home.mkdir()
        monkeypatch.setenv("HOME", str(bench.home))
        monkeypatch.delenv("XDG_DATA_HOME", raising=False)
        # Coverage could not save its data from inside the sandbox.
        monkeypatch.delenv("COVERAGE_PROCESS_CONFIG", raising=False)
        bench.runner = Runner(sandbox=True)
        yield bench


def run(bench, script, workspace=None, **access):
    workspace = workspace or bench.root
    return bench.runner.run(script, cwd=workspace, timeout=60, access=Access(workspace, **access))


def writable(bench, paths, *arguments, **access):
    script = "".join(f"touch '{path}' 2>/dev/null && echo '{path}'\n" for path in paths)
    return [Path(line) for line in run(bench, script, *arguments, **access).stdout.splitlines()]


@needs_bubblewrap
@pytest.mark.parametrize("read_only", [False, True])
def test_only_the_workspace_and_the_agents_settings_are_writable(bench, read_only):
    (settings := bench.home / ".agent").mkdir()
    paths = [settings / "x", bench.root / "x", bench.root / ".git/x", bench.home / "x", bench.folder / "x"]
    assert writable(bench, paths, read_only=read_only, writable=(settings,)) == paths[: 1 if read_only else 2]


@needs_bubblewrap
def test_a_worktree_reads_its_repository_and_cannot_change_it(bench):
    worktree = bench.home / ".local/state/epcv/worktrees/one"
    bench.git("worktree", "add", "-q", str(worktree))
    paths = [
        worktree / "x",
        worktree / ".git",
        *(bench.root / path for path in ("x", ".git/x", ".git/worktrees/one/x")),
    ]
    assert writable(bench, paths, worktree) == paths[:1]
    assert run(bench, "git log --format=%s && git status --short", worktree).stdout == "Start\n?? x\n"


@needs_bubblewrap
def test_tmp_is_private_but_an_agent_in_it_runs(bench):
    with tempfile.TemporaryDirectory(dir="/tmp") as own, tempfile.TemporaryDirectory(dir="/tmp") as other:
        Path(own, "helper.py").write_text("import os, tempfile; print(*os.listdir('/tmp'), tempfile.mkdtemp())")
        Path(own, "agent.py").write_text("import helper")
        *seen, made = run(bench, [sys.executable, f"{own}/agent.py"]).stdout.split()
    assert Path(own).name in seen and Path(other).name not in seen
    assert made.startswith("/tmp/") and not Path(made).exists()


@needs_bubblewrap
def test_credentials_are_hidden(bench, monkeypatch):
    folders = [bench.folder / "epcv", bench.root / "prefect", bench.home / ".prefect", bench.home / ".local/share/epcv"]
    for folder in folders:
        folder.mkdir(parents=True)
        (folder / "password").write_text("plum-tart\n")
    monkeypatch.setenv("EPCV_HOME", str(folders[0]))
    monkeypatch.setenv("PREFECT_HOME", str(folders[1]))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"PASSWORD": "plum-tart"}) as server:
        script = f"cat {' '.join(f'{folder}/password' for folder in folders)} /proc/{server.pid}/environ"
        assert Runner().run(script, cwd=bench.root, timeout=60).stdout.count("plum-tart") == 5
        assert "plum-tart" not in run(bench, script).stdout


@needs_bubblewrap
@pytest.mark.parametrize(("role", "written"), [("coder", "notes repo"), ("explorer", "notes")])
def test_a_command_agent_may_be_given_a_folder(bench, role, written):
    (bench.home / ".agent").mkdir()
    command = ["sh", "-c", "touch ~/.agent/x && echo notes; touch ~/x && echo home; touch x && echo repo; true"]
    result = bench.call(role, settings={"kind": "command", "command": command, "writable": ["~/.agent"]})
    assert result.text.split() == written.split()


@needs_bubblewrap
def test_loopback_is_shared(bench, model):
    connect = f"import socket; socket.create_connection(('127.0.0.1', {model.server_port}))"
    require_sandbox()
    assert run(bench, [sys.executable, "-c", connect]).ok


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere the error is about the system")
def test_a_missing_or_failing_bubblewrap_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ConfigError, match="apt install bubblewrap"):
        Runner(sandbox=True).run(": > ran", cwd=tmp_path, timeout=60, access=Access(tmp_path))
    assert os.listdir(tmp_path) == []
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho No permission to create a namespace; exit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    with pytest.raises(ConfigError, match="No permission to create a namespace"):
        require_sandbox()


def test_macos_is_refused(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(ConfigError, match="only on Linux"):
        require_sandbox()

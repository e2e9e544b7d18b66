"""A child process ends with all its descendants, whatever ends it, and its output is kept within limits."""

import json
import shlex
import shutil
import subprocess
import sys
import threading
import time
import tracemalloc

import pytest

from epcv.errors import GitError, Interrupted
from epcv.run.awake import awake
from epcv.workspace.git.commands import Git
from epcv.workspace.process import runner as process_runner
from epcv.workspace.process.runner import Runner
from epcv.workspace.process.tree import GIT_MARKER, end_orphans
from tests.support.project import is_alive, wait_for

PYTHON = f"{shlex.quote(sys.executable)} -S -c"
DAEMON = "import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(100)"
# One that is plain, one with no environment, and one in a session of its own.
TREE = (
    f"sleep 100 & echo $! >> pids; env -i sleep 100 & echo $! >> pids; {PYTHON} '{DAEMON}' >> pids & "
    "until [ $(wc -l < pids) = 3 ]; do sleep 0.02; done; touch ready"
)


def living(folder):
    return [is_alive(int(pid)) for pid in (folder / "pids").read_text().split()]


def test_the_whole_tree_ends_after_a_normal_exit(tmp_path):
    assert Runner().run(TREE, cwd=tmp_path, timeout=60).ok
    assert living(tmp_path) == [False] * 3


def test_the_whole_tree_ends_on_a_signal_even_if_it_ignores_the_request(tmp_path):
    runner = Runner(tmp_path / "records")
    threading.Thread(target=lambda: wait_for((tmp_path / "ready").exists) and runner.interrupt("Stop.")).start()
    with pytest.raises(Interrupted, match="Stop"):
        runner.run(f"trap '' TERM; {TREE}; wait", cwd=tmp_path, timeout=60)
    assert living(tmp_path) == [False] * 3 and not list((tmp_path / "records").iterdir())


@pytest.mark.parametrize(("limits", "which"), [({"timeout": 1}, "total"), ({"timeout": 60, "idle_timeout": 1}, "idle")])
def test_a_time_out_ends_the_tree_and_keeps_what_was_said(tmp_path, limits, which):
    result = Runner().run("sleep 100 & echo $! > pids; echo begun; wait", cwd=tmp_path, **limits)
    assert (result.timed_out, result.stdout, living(tmp_path)) == (which, "begun\n", [False])


def test_time_asleep_does_not_count(tmp_path, monkeypatch):
    class Clock:
        slept = 0

        def monotonic(self):
            return time.monotonic() + self.slept

    monkeypatch.setattr(process_runner, "time", clock := Clock())
    result = Runner().run(
        "echo; echo lid; sleep 0.3", cwd=tmp_path, timeout=60, on_line=lambda _: vars(clock).update(slept=36000)
    )
    assert result.ok and clock.slept


def test_100_mb_of_output_that_is_not_utf8_costs_a_few(tmp_path):
    flood = "import sys; w = sys.stdout.buffer.write; w(b'head'); [w(b'\\xff' * 10**6) for _ in range(100)]; w(b'tail')"
    tracemalloc.start()
    try:
        result = Runner().run([sys.executable, "-S", "-c", flood], cwd=tmp_path, timeout=120)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (
        result.stdout.startswith("head\ufffd") and result.stdout.endswith("\ufffdtail") and "left out" in result.stdout
    )
    assert peak < 10 * 2**20


def test_a_stranger_with_a_reused_process_id_is_spared(tmp_path):
    with subprocess.Popen(["sleep", "100"], start_new_session=True) as stranger:
        (tmp_path / "EPCV_PROCESS_1").write_text(json.dumps([[stranger.pid, 1.0], [stranger.pid, 1.0]]))
        end_orphans(tmp_path)
        spared = stranger.poll() is None
        stranger.kill()
    assert spared and not list(tmp_path.iterdir())


def test_an_orphan_is_found_although_its_record_is_damaged(tmp_path):
    with subprocess.Popen(["sleep", "100"], env={"EPCV_PROCESS_damaged": "1", "PATH": "/bin:/usr/bin"}) as orphan:
        (tmp_path / "EPCV_PROCESS_damaged").write_text("[[12")
        end_orphans(tmp_path)
        assert orphan.wait(timeout=10) == -9


def test_a_dead_runs_own_git_command_is_left_to_finish(tmp_path):
    slow = "git -c 'alias.slow=!touch begun; sleep 0.7; touch finished' slow"
    subprocess.run(f"{GIT_MARKER}={tmp_path.name} {slow} &", shell=True, cwd=tmp_path, check=True)
    wait_for((tmp_path / "begun").exists)
    end_orphans(tmp_path)
    assert (tmp_path / "finished").exists()


def test_the_machine_is_kept_awake_just_while_the_run_works(tmp_path, monkeypatch):
    (tmp_path / "caffeinate").write_text(f'#!/bin/sh\necho $$ > {tmp_path}/pids\nshift\nexec "$@"\n')
    (tmp_path / "caffeinate").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:/bin:/usr/bin")
    with awake():
        wait_for(lambda: (tmp_path / "pids").exists() and living(tmp_path) == [True])
    assert living(tmp_path) == [False]


def test_a_git_that_a_signal_ended_is_run_again_and_never_read_as_a_no(tmp_path, monkeypatch):
    git = Git(tmp_path)
    git("init", "--quiet", "--initial-branch=main")
    once = f'[ -e signal ] && name=$(cat signal) && rm signal && kill -$name $$\nexec {shutil.which("git")} "$@"'
    (tmp_path / "git").write_text(f"#!/bin/sh\n{once}\n")
    (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:/bin:/usr/bin")
    (tmp_path / "signal").write_text("TERM")
    assert git.branch() == "main"
    (tmp_path / "signal").write_text("KILL")
    with pytest.raises(GitError, match="was ended"):
        git.branch()

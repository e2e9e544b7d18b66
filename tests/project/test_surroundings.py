"""Whole commands in ordinary but awkward surroundings: settings files, proxies, the home folder, closed output."""

import errno
import os
import shlex
import socket
import subprocess

import pytest

from epcv.errors import explain
from tests.support.project import EPCV, FOLDER, KEY

pytestmark = pytest.mark.flows


@pytest.fixture
def proxy():
    """The address of a socket that answers nothing."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"


def lose_home(project):
    """Nobody can make a folder below a regular file, not even root."""
    (project.scratch / "file").touch()
    project.env["HOME"] = str(project.scratch / "file/home")


def name_the_server(project):
    """Return the lines of a .env that name the session's server, as if it were the user's own."""
    project.epcv("server", "start")
    server = project.json("server", "status")
    return f"PREFECT_API_URL={server['api_url']}\nPREFECT_API_AUTH_STRING={server['auth']}\n"


def shell(project, line):
    """Run a shell command in which `epcv` is the command under test."""
    script = f'epcv() {{ {shlex.join(["command", *EPCV])} "$@"; }}; {line}'
    return subprocess.run(["sh", "-c", script], cwd=project.root, env=project.env, capture_output=True, text=True)


def without_a_reader(project, *arguments):
    """Run epcv with its output in a pipe that nobody reads any more."""
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        streams = {"stdin": subprocess.DEVNULL, "stdout": pipe, "stderr": subprocess.PIPE}
        return subprocess.run([*EPCV, *arguments], cwd=project.root, env=project.env, timeout=120, **streams)


def test_a_run_goes_to_its_end_with_all_of_them_at_once(project, proxy):
    project.write("pyproject.toml", "[project\n")
    project.configure('copy = [".env"]')
    project.write_plan(1)
    os.mkfifo(project.root / ".env")
    lose_home(project)
    project.env |= {"ALL_PROXY": f"socks4://{proxy}", "https_proxy": f"socks://{proxy}", "NO_PROXY": "fe80::/10"}
    project.env["SSL_CERT_FILE"] = str(project.scratch / "absent.pem")

    run = without_a_reader(project, "batch", FOLDER, "--worktree")

    assert (run.returncode, run.stderr) == (0, b"")
    assert project.landed(project.status()["branch"]) == ["01"]
    assert project.calls()[0]["env"]["ALL_PROXY"] == f"socks4://{proxy}"


def test_the_users_server_can_be_named_in_a_utf_16_env_file_with_no_writable_home(project):
    project.write_plan(1)
    (project.root / ".env").write_text(f"NAME=José\n{name_the_server(project)}", encoding="utf-16")
    lose_home(project)
    del project.env["EPCV_HOME"]

    for option in ("--worktree", "--jobs=2"):
        refusal = project.batch(option, code=2)
        assert f"{project.env['HOME']}/.local/state/epcv" in refusal
        assert "XDG_STATE_HOME" in refusal
    assert not project.calls()

    output = project.batch()
    assert "(from .env)" in output
    assert "Warning" not in output
    project.assert_only("01")


def test_a_home_that_cannot_hold_the_server_is_refused(project):
    project.write_plan(1)
    lose_home(project)
    del project.env["EPCV_HOME"]
    for command in (["batch", FOLDER], ["server", "start"]):
        refusal = project.epcv(*command, code=2)
        assert project.env["HOME"] in refusal
        assert "EPCV_HOME" in refusal
    assert not project.calls()


def test_doctor_does_not_let_prefect_read_the_projects_files(project):
    (project.root / ".env").write_bytes("NAME=José\n".encode("latin-1"))
    project.write("prefect.toml", "[api\n")
    output = project.epcv("doctor", code=2)
    assert "prefect.toml, which is unreadable" in output
    assert "1 problem blocks" in output
    assert "codec" not in output


def test_a_wrong_prefect_setting_is_refused(project):
    project.env["PREFECT_LOGGING_LEVEL"] = "loud"
    assert "level in LoggingSettings" in project.epcv("doctor", code=2)


@pytest.mark.parametrize("arguments", [["--help"], ["status", KEY, "--json"]], ids=" ".join)
def test_a_reader_that_has_gone_is_no_error(project, arguments):
    project.write_plan(1)
    done = without_a_reader(project, *arguments)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("closing", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_closed_streams_change_no_exit_code(project, closing):
    done = shell(project, f"epcv status {closing}; echo $?; epcv status absent {closing}; echo $?")
    assert done.stdout.split()[-2:] == ["0", "2"]
    assert "Traceback" not in done.stderr


def test_a_deleted_current_folder_stops_only_commands_that_need_it(project):
    done = shell(project, "mkdir gone; cd gone; rmdir ../gone; epcv server status; echo $?; epcv status; echo $?")
    assert done.stdout.split()[-2:] == ["0", "2"]
    assert "current folder no longer exists" in done.stderr


@pytest.mark.timeout(30)
def test_init_does_not_wait_for_a_named_pipe(project):
    (project.root / "epcv.toml").unlink()
    os.mkfifo(project.root / ".env")
    os.mkfifo(project.root / "pyproject.toml")
    project.epcv("init", "--yes")


def test_a_system_error_that_names_no_file_is_not_called_unexpected():
    assert explain(OSError(errno.EMFILE, "Too many open files")) == "The operating system reports: Too many open files."

"""Proofs, with and without a server."""

import socket

import pytest

from epcv.change.plan import Task
from epcv.errors import Stopped
from tests.evidence.lab import PYTHON, failed, said

SITE = {"index.html": "Home\n"}


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def serve(port, command=None):
    command = command or f"echo up >> ../starts; exec {PYTHON} -m http.server -b 127.0.0.1 {port}"
    return {"command": command, "url": f"http://127.0.0.1:{port}/"}


def shows(port, page, text):
    fetch = f"import http.client as h; c = h.HTTPConnection('127.0.0.1', {port}); c.request('GET', '/{page}')"
    return f'{PYTHON} -S -c "{fetch}; print(c.getresponse().read())" | grep -q {text}'


def test_a_proof_that_passed_before_earns_a_warning(lab):
    project = lab(SITE, checks=["true"])
    assert project.examine({"new": ""}, task={"proof": ("touch made", "test -e made -a -e new")}).warnings == []
    assert "passed before" in project.examine(task={"proof": ("test -e index.html",)}).warnings[0]


def test_the_phases_end_names_the_task_whose_proof_broke(lab):
    project = lab(SITE)
    tasks = [Task("01", "", proof=("test -e gone",)), Task("02", "", proof=("test -e index.html",))]
    _, proofs = project.check_runner.phase_end(project.before, tasks, allow_red=False)
    assert [(finding.level, finding.task) for finding in proofs.findings] == [("fail", "01")]


def test_a_page_that_nothing_links_to_is_caught(lab, port):
    project = lab(SITE, checks=["true"], serve=serve(port))
    task = {"proof": (shows(port, "about.html", "About"), shows(port, "", "about.html"))}
    evidence = project.examine({"about.html": "About\n"}, task=task)
    assert failed(evidence) == ["proofs"] and "GET /about.html" in said(evidence)
    assert (project.outside / "starts").read_text() == "up\n"

    evidence = project.examine({"index.html": "<a href=about.html>"}, task=task)
    assert (evidence.failures, evidence.warnings) == ([], [])
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


@pytest.mark.parametrize(("command", "why"), [("echo broken; exit 3", "exited 3"), ("echo broken; sleep 60", "ready")])
def test_a_server_that_does_not_come_up_fails_the_round(lab, port, command, why):
    project = lab(SITE, serve=serve(port, command) | {"timeout": 1})
    (finding,) = project.examine({"new": ""}, task={"proof": ("true",)}).failures
    # The shell may add "Terminated".
    assert why in finding.message and finding.detail in ("broken", "broken\nTerminated")


def test_a_port_that_is_taken_stops_the_run(lab, port):
    project = lab(SITE, serve=serve(port))
    with socket.create_server(("127.0.0.1", port)), pytest.raises(Stopped, match="already answers"):
        project.examine({"new": ""}, task={"proof": ("true",)})

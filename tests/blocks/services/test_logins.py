"""Tokens from `gh` and `glab`, for which stubs stand in."""

import os
import shutil

import pytest

from epcv.blocks.forges.choose import forge_for
from epcv.config.model import Config
from epcv.errors import Refused
from tests.blocks.services.servers import TOKEN, GitHubServer, GitLabServer
from tests.blocks.services.test_trackers import fetch

COMMANDS = {GitHubServer: ("gh", "auth token --hostname"), GitLabServer: ("glab", "config get token --host")}


@pytest.fixture(params=COMMANDS)
def server(request, serve, tmp_path, monkeypatch):
    """A server whose token only the stub has. Like the real programs, the stub prefers a variable to its login."""
    server = serve(request.param())
    for name in server.env:
        monkeypatch.delenv(name)
    program, arguments = COMMANDS[request.param]
    host = server.url.removeprefix("http://")
    script = f'[ "$*" = "{arguments} {host}" ] || exit 1\necho Update me >&2\necho "${{GITHUB_TOKEN:-{TOKEN}}}"'
    (tmp_path / program).write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    return server


def test_a_login_opens_a_request(server, tmp_path):
    assert forge_for(tmp_path, Config(forge=server.settings)).publish("topic", "main", "Title", "", False).number == 1


@pytest.mark.parametrize("server", [GitHubServer], indirect=True)
def test_a_login_reads_a_ticket_and_another_hosts_variable_is_not_used(server, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "token-for-github-com")
    assert fetch(server).title == "Add refunds"


def test_a_variable_comes_first(server, tmp_path, monkeypatch):
    monkeypatch.setenv(next(iter(server.env)), "from-the-variable")
    assert forge_for(tmp_path, Config(forge=server.settings)).token.get_secret_value() == "from-the-variable"


def test_a_login_is_only_for_its_own_host(server, tmp_path):
    with pytest.raises(Refused, match="auth login"):
        forge_for(tmp_path, Config(forge=server.settings | {"url": "https://other.example.test"}))
    with pytest.raises(Refused, match="needs a token"):
        forge_for(tmp_path, Config(forge=server.settings | {"api_url": "https://other.example.test"}))


def test_without_the_program_the_variable_is_named(server, tmp_path, monkeypatch):
    (only_git := tmp_path / "bin").mkdir()
    (only_git / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(only_git))
    with pytest.raises(Refused, match=next(iter(server.env))):
        forge_for(tmp_path, Config(forge=server.settings))
